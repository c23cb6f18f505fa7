"""The tables beside the gallery: of images, of classes, and the confusion matrix."""

from collections import Counter

import numpy as np
from PySide6.QtWidgets import QLineEdit

from nmsviewer.diagnosis.agreement import Agreement, matrix_agreement
from nmsviewer.evaluation import MatchStatus
from nmsviewer.gui.errors.filters import OpenCrops, class_pairs
from nmsviewer.gui.errors.findings import FINDINGS, KEPT, Findings
from nmsviewer.gui.panels.panel import Panel
from nmsviewer.gui.state.snapshot import Snapshot
from nmsviewer.gui.state.store import State
from nmsviewer.gui.text import format_count, format_metric
from nmsviewer.gui.theme import class_colour
from nmsviewer.gui.widgets import ui
from nmsviewer.gui.widgets.matrix import ConfusionView
from nmsviewer.gui.widgets.table import Column, Table
from nmsviewer.model import Array
from nmsviewer.model.arrays import image_of_row
from nmsviewer.model.text import pluralize


class FindingsPage(Panel):
    """A view of the findings, in a tab beside the gallery."""

    title: str
    truth: bool | None = None
    """Whether the page is for data with ground truth, or without. None is for both."""
    table: Table | ConfusionView | None = None
    """What Export CSV saves."""

    def __init__(self, state: State, open_crops: OpenCrops) -> None:
        super().__init__(state)
        self.open_crops = open_crops
        self.follow(self.refresh, FINDINGS, "class_filter", "theme")

    def set_parts(self, *parts: ui.Item) -> None:
        """Lay the page out, from top to bottom."""
        self.setLayout(layout := ui.column(*parts))
        layout.setContentsMargins(0, 8, 0, 0)

    def refresh(self, now: Snapshot) -> None:
        """Draw the findings, if there are any."""
        if findings := now[FINDINGS]:
            self.draw(findings, now.class_filter)

    def draw(self, findings: Findings, label: int | None) -> None:
        """Show the findings about class `label`, or about all."""
        raise NotImplementedError


_WIDEST = "00,000,000"


class ImagesPage(FindingsPage):
    """Lists the images with their counts. Next and Previous follow its order."""

    title = "Images"

    def __init__(self, state: State, open_crops: OpenCrops) -> None:
        super().__init__(state, open_crops)
        self.table = self._table = Table("image table", "Images")
        self._table.chosen.connect(lambda image: state.set(image=image))
        self._table.activated.connect(lambda _: state.set(workspace="photo"))
        self._table.horizontalHeader().sortIndicatorChanged.connect(self._share_order)
        self._search = QLineEdit(placeholderText="Search by name", clearButtonEnabled=True)
        ui.named(self._search, "image search", "Search the images")
        self._search.setFixedWidth(ui.font_scaled(240))
        self._search.textChanged.connect(lambda _: self.refresh(state.now))
        self._hint = ui.ElidedLabel("image table hint", "muted")
        self.set_parts(ui.row(self._search, (self._hint, 1), spacing=10), (self._table, 1))
        state.watch(lambda now: self._table.mark(now.image), "current")
        state.watch(lambda _: self._search.clear(), "loaded")

    def draw(self, findings: Findings, label: int | None) -> None:
        names = np.array([info.name for info in findings.setup.dataset.images], object)
        wanted = self._search.text().strip().casefold()
        found = np.flatnonzero([wanted in name.casefold() for name in names])
        columns = [
            Column(title, values, _signed if title == "Count error" else format_count, _WIDEST)
            for title, values in _counts_by_image(findings, label).items()
        ]
        self._table.fill(Column("Image", names, text=True), *columns, order=found)
        hint = "Enter opens one. Next and Previous follow this order."
        self._hint.setText(f"{pluralize(len(found), 'image')}. {hint}")
        self._share_order()

    def _share_order(self) -> None:
        order = self._table.order
        in_file_order = np.array_equal(order, np.arange(len(self.state.now.dataset)))
        self.state.set(image_order=None if in_file_order else tuple(order.tolist()))


def _counts_by_image(findings: Findings, label: int | None) -> dict[str, Array]:
    dataset, outcome = findings.setup.dataset, findings.outcome

    def count(offsets: Array, labels: Array, where: Array | bool = True) -> Array:
        counted = np.broadcast_to(where & (label is None or labels == label), len(labels))
        return np.bincount(image_of_row(offsets)[counted], minlength=len(dataset))

    kept = count(outcome.offsets, outcome.labels)
    if findings.diagnosis is None or (truth := dataset.truth) is None:
        candidates = count(dataset.candidates.offsets, dataset.candidates.labels)
        return {"Candidates": candidates, "Kept": kept}
    status = findings.diagnosis.matches.status
    objects = count(truth.offsets, truth.labels, ~truth.ignored)
    tp = count(outcome.offsets, outcome.labels, status == MatchStatus.TP)
    fp = count(outcome.offsets, outcome.labels, status == MatchStatus.FP)
    counts = {"Objects": objects, "Kept": kept, "TP": tp, "FP": fp, "Ignored": kept - tp - fp}
    return counts | {"FN": objects - tp, "Count error": tp + fp - objects}


def _signed(value: int) -> str:
    return f"{value:+,}" if value else "0"


class ClassesPage(FindingsPage):
    """Lists each class's kept boxes, for data without ground truth. Enter opens their crops."""

    title = "Classes"
    truth = False

    def __init__(self, state: State, open_crops: OpenCrops) -> None:
        super().__init__(state, open_crops)
        self.table = self._table = Table("class table", "Kept boxes by class")
        self._table.activated.connect(lambda at: self._open(int(self._table.order[at.row()])))
        self.set_parts(ui.label("Enter opens a class's kept boxes.", "muted"), (self._table, 1))

    def _open(self, label: int) -> None:
        self.state.set(class_filter=label)
        self.open_crops(kind=KEPT)

    def draw(self, findings: Findings, label: int | None) -> None:
        dataset, outcome = findings.setup.dataset, findings.outcome
        classes = len(dataset.classes)
        candidates = np.bincount(dataset.candidates.labels, minlength=classes)
        kept = np.bincount(outcome.labels, minlength=classes)
        cells = np.unique(image_of_row(outcome.offsets).astype(np.int64) * classes + outcome.labels)
        images = np.bincount(cells % max(classes, 1), minlength=classes)
        scores = np.bincount(outcome.labels, outcome.scores, classes) / np.where(kept, kept, np.nan)
        self._table.fill(
            Column(
                "Class", np.array(dataset.classes.names, object), text=True, colour=class_colour
            ),
            Column("Candidates", candidates, format_count, _WIDEST),
            Column("Kept", kept, format_count, _WIDEST),
            Column("In images", images, format_count, _WIDEST),
            Column("Mean score", scores, format_metric, _WIDEST),
            order=np.argsort(-kept, kind="stable") if label is None else np.array([label]),
        )


_MATRIX_HINT = (
    "Rows are true classes, and columns detected ones. Click an error's cell to see its crops."
)
_SIDE_WIDTH = 380


class ConfusionPage(FindingsPage):
    """Shows the confusion matrix, and why its counts are not those of the causes."""

    title = "Confusion"
    truth = True

    def __init__(self, state: State, open_crops: OpenCrops) -> None:
        super().__init__(state, open_crops)
        self.table = self._view = ConfusionView()
        self._view.opened.connect(lambda *pair: open_crops(pair=pair))
        self._difference = ui.label(wrap=True, name="confusion difference")
        self._counts = Table("causes and matrix", "The causes and the matrix", sortable=False)
        self._side = ui.holding(ui.column(self._difference, self._counts, ui.STRETCH))
        self._side.setMaximumWidth(ui.font_scaled(_SIDE_WIDTH))
        hint = ui.label(_MATRIX_HINT, "muted", wrap=True, name="confusion hint")
        self.set_parts(hint, (ui.row((self._view, 1), (self._side, 1), spacing=10), 1))

    def draw(self, findings: Findings, label: int | None) -> None:
        counts = {
            cell: n for cell, n in _confusions(findings).items() if label is None or label in cell
        }
        self._view.fill(counts, findings.setup.dataset.classes.names, self.state.now.theme)
        assert findings.errors is not None
        if agreement := matrix_agreement(findings.errors, label):
            self._show_agreement(agreement)
        self._side.setVisible(agreement is not None)

    def _show_agreement(self, agreement: Agreement) -> None:
        titles, misses, false_positives = map(np.array, zip(*agreement.rows, strict=True))
        self._difference.setText(agreement.sentence)
        self._counts.fill(
            Column(self.state.now.class_name or "All classes", titles, text=True),
            Column("FN", misses, format_count, "00,000"),
            Column("FP", false_positives, format_count, "00,000"),
        )
        self._counts.fit_rows(len(titles))


def _confusions(findings: Findings) -> dict[tuple[int, int], int]:
    """Return the cells that are not empty, counted from the very items that they open."""
    assert findings.diagnosis is not None
    items = findings.items
    once = items.is_object | (items.columns.confused_with < 0)
    errors = class_pairs(items)[once & items.columns.is_error]
    tp = np.bincount(findings.outcome.labels[findings.diagnosis.matches.status == MatchStatus.TP])
    diagonal = {(label, label): count for label, count in enumerate(tp.tolist()) if count}
    return diagonal | Counter(zip(*errors.T.tolist(), strict=True))
