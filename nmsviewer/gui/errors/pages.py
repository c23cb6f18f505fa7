"""The tables and the histograms in the tabs beside the gallery. A row or a bar opens its crops."""

from collections.abc import Callable, Iterable
from operator import attrgetter
from typing import NamedTuple

import numpy as np
from PySide6.QtWidgets import QLineEdit

from nmsviewer.diagnosis.gains import neighbour_overlaps, recall_ceiling
from nmsviewer.gui.errors.filters import OpenCrops, Predicate
from nmsviewer.gui.errors.findings import FINDINGS, Findings
from nmsviewer.gui.errors.items import KEPT, MISS, Items
from nmsviewer.gui.panels.lists import counts_by_image
from nmsviewer.gui.panels.panel import Panel
from nmsviewer.gui.state.computations import threshold_of
from nmsviewer.gui.state.fields import Computation
from nmsviewer.gui.state.snapshot import Snapshot
from nmsviewer.gui.state.store import State
from nmsviewer.gui.widgets import ui
from nmsviewer.gui.widgets.plot import Histogram
from nmsviewer.gui.widgets.table import TableView, ViewColumn
from nmsviewer.model import METHODS, Array
from nmsviewer.model.arrays import image_of_row
from nmsviewer.model.text import pluralize
from nmsviewer.present.sentences import setting_title
from nmsviewer.present.tables import format_cell


class FindingsPage(Panel):
    """A view of the findings, in a tab beside the gallery."""

    title: str
    truth: bool | None = None
    """Whether the page is for data with ground truth, or without. None is for both."""
    cells: Callable[[], Iterable[list[object]]] | None = None
    """Gives the page's table for Export CSV, if it has one."""

    def __init__(self, state: State, open_crops: OpenCrops) -> None:
        super().__init__(state)
        self.open_crops = open_crops
        self.follow(self.refresh, FINDINGS, "theme")

    def refresh(self, now: Snapshot) -> None:
        """Draw the findings, if there are any."""
        if findings := now[FINDINGS]:
            self.draw(findings)

    def draw(self, findings: Findings) -> None:
        """Show the findings."""
        raise NotImplementedError


_WIDEST = "00,000,000"


class ImagesPage(FindingsPage):
    """Lists the images with their counts. Next and Previous follow its order."""

    title = "Images"

    def __init__(self, state: State, open_crops: OpenCrops) -> None:
        super().__init__(state, open_crops)
        self._table = TableView("image table", "Images")
        self.cells = self._table.cells
        self._table.chosen.connect(lambda image: state.set(image=image))
        self._table.activated.connect(lambda _: state.set(workspace="photo"))
        self._table.horizontalHeader().sortIndicatorChanged.connect(self._share_order)
        self._search = QLineEdit(placeholderText="Search by name", clearButtonEnabled=True)
        ui.named(self._search, "image search", "Search the images")
        self._search.setFixedWidth(ui.font_scaled(240))
        self._search.textChanged.connect(lambda _: self.refresh(state.now))
        self._hint = ui.ElidedLabel("image table hint", "muted")
        self.setLayout(
            ui.column(ui.row(self._search, (self._hint, 1), spacing=10), (self._table, 1))
        )
        state.watch(lambda now: self._table.mark(now.image), "current")
        state.watch(lambda _: self._search.clear(), "loaded")

    def draw(self, findings: Findings) -> None:
        names = np.array([info.name for info in findings.run.dataset.images], object)
        wanted = self._search.text().strip().casefold()
        found = np.flatnonzero([wanted in name.casefold() for name in names])
        of_a = counts_by_image(findings.of_a.run) if findings.of_a else {}
        columns = [
            ViewColumn(k, values, "count", _WIDEST, _SHOWS.get(k), of_a=of_a.get(k))
            for k, values in counts_by_image(findings.run).items()
        ]
        self._table.fill(ViewColumn("Image", names), *columns, order=found)
        hint = "Enter opens one. Next and Previous follow this order."
        self._hint.setText(f"{pluralize(len(found), 'image')}. {hint}")
        self._share_order()

    def _share_order(self) -> None:
        order = self._table.order
        in_file_order = np.array_equal(order, np.arange(len(self.state.now.dataset)))
        self.state.set(image_order=None if in_file_order else tuple(order.tolist()))


_SHOWS = {"Count error": lambda value: f"{value:+,}" if value else "0"}


class ClassesPage(FindingsPage):
    """Lists each class's kept boxes, for data without ground truth. Enter opens their crops."""

    title = "Classes"
    truth = False

    def __init__(self, state: State, open_crops: OpenCrops) -> None:
        super().__init__(state, open_crops)
        self._table = TableView("class table", "Kept boxes by class")
        self.cells = self._table.cells
        self._table.activated.connect(lambda at: self._open(int(self._table.order[at.row()])))
        self.setLayout(
            ui.column(ui.label("Enter opens a class's kept boxes.", "muted"), (self._table, 1))
        )

    def _open(self, label: int) -> None:
        self.open_crops(kind=KEPT, label=label)

    def draw(self, findings: Findings) -> None:
        dataset, outcome = findings.run.dataset, findings.run.outcome
        classes = len(dataset.classes)
        candidates = np.bincount(dataset.candidates.labels, minlength=classes)
        kept = np.bincount(outcome.labels, minlength=classes)
        a = findings.of_a
        of_a = np.bincount(a.run.outcome.labels, minlength=classes) if a else None
        cells = np.unique(image_of_row(outcome.offsets).astype(np.int64) * classes + outcome.labels)
        images = np.bincount(cells % max(classes, 1), minlength=classes)
        scores = np.bincount(outcome.labels, outcome.scores, classes) / np.where(kept, kept, np.nan)
        self._table.fill(
            ViewColumn.of_texts("Class", dataset.classes.names),
            ViewColumn("Candidates", candidates, "count", _WIDEST),
            ViewColumn("Kept", kept, "count", _WIDEST, of_a=of_a),
            ViewColumn("In images", images, "count", _WIDEST),
            ViewColumn("Mean score", scores, "ratio", _WIDEST),
            order=np.argsort(-kept, kind="stable"),
        )


_CEILING = (
    "The ceiling is the recall of a perfect one-to-one choice among the candidates. "
    "It rises only with a better detector, or other scoring, such as clipping to the image."
)


class _HistogramPage(FindingsPage):
    """A histogram over a line that describes it, or the bar that is pointed at."""

    def __init__(
        self, state: State, open_crops: OpenCrops, histogram: Histogram, hint: str, *above: ui.Part
    ) -> None:
        super().__init__(state, open_crops)
        self._histogram = histogram
        line = ui.ElidedLabel("histogram hint", "muted")
        self.setLayout(ui.column(*above, (histogram, 1), line))
        histogram.pointed.connect(lambda bar: line.setText(hint if bar is None else self._say(bar)))
        histogram.chosen.connect(self._open)
        state.watch(lambda now: histogram.set_theme(now.theme), "theme")

    def _span(self, bar: int) -> str:
        low, high = self._histogram.edges[bar : bar + 2]
        return f"{low:.2f} to {high:.2f}"

    def _say(self, bar: int) -> str:
        """Return what a bar counts, in words."""
        raise NotImplementedError

    def _open(self, bar: int) -> None:
        """Open the crops of a bar."""
        raise NotImplementedError


class _Limits(NamedTuple):
    ceiling: float | None
    overlaps: Array
    """Each object's largest overlap with another; 0 for an object that is ignored."""


def _measure(now: Snapshot) -> _Limits:
    run = now.runs["B"]
    overlaps = np.zeros(len(truth := run.truth))
    overlaps[~truth.ignored] = neighbour_overlaps(run)
    return _Limits(recall_ceiling(run), overlaps)


_OF_LIMITS = attrgetter(
    "dataset",
    "scoring_in_force",
    "settings.classes",
    "settings.groups",
    "settings.overlap",
)
_LIMITS = Computation(_measure, _OF_LIMITS, subject=_OF_LIMITS)


class OverlapsPage(_HistogramPage):
    """Shows the recall that the candidates allow, and how much the objects overlap."""

    title = "Overlaps"
    truth = True

    def __init__(self, state: State, open_crops: OpenCrops) -> None:
        title = "Overlaps between ground-truth objects"
        histogram = Histogram("overlaps", title, "Overlap with the nearest other object", "Objects")
        hint = (
            "Objects that overlap another, with the missed ones in colour. Click a bar to see them."
        )
        line = ui.ElidedLabel("ceiling", "heading")
        super().__init__(
            state, open_crops, histogram, hint, line, ui.label(_CEILING, "muted", wrap=True)
        )
        self._line = line
        self.follow(self.refresh, _LIMITS)

    def draw(self, findings: Findings) -> None:
        settings, truth = findings.run.settings, findings.run.truth
        ceiling, overlaps = self.state.now[_LIMITS] or _Limits(None, np.zeros(len(truth)))
        missed = findings.run.matches.missed
        counted = ~truth.ignored
        recall = 1 - missed[counted].mean() if counted.any() else None
        self._line.setText(
            f"Recall is {format_cell(recall)}, of a ceiling of {format_cell(ceiling)}"
        )
        shown = counted & (overlaps > 0)  # the zeros would dwarf the rest
        self._histogram.draw(overlaps[shown], missed[shown], self.state.now.theme.second)
        thresholded = "iou" in METHODS[settings.method].parameters
        iou = threshold_of(self.state.now, "iou")
        self._histogram.draw_threshold(setting_title("iou", settings), iou if thresholded else None)

    def _say(self, bar: int) -> str:
        objects, missed = self._histogram.counts[bar], self._histogram.coloured_counts[bar]
        return f"Overlap {self._span(bar)}: {pluralize(objects, 'object')}, {missed:,} missed"

    def _open(self, bar: int) -> None:
        if (limits := self.state.now[_LIMITS]) is None:
            return
        overlaps = limits.overlaps
        in_bar = (self._histogram.bar_of(overlaps) == bar) & (overlaps > 0)

        def holds(items: Items) -> Array:
            starts = items.dataset.require_truth().offsets[items.columns.image]
            held: Array = items.is_object & np.isin(starts + items.columns.row, in_bar.nonzero())
            return held

        self.open_crops(kind=MISS, subset=Predicate(f"overlap {self._span(bar)}", holds))


class ScoresPage(_HistogramPage):
    """Shows the scores of the kept boxes."""

    title = "Scores"
    truth = False

    def __init__(self, state: State, open_crops: OpenCrops) -> None:
        histogram = Histogram("scores", "Scores of the kept boxes", "Score", "Kept boxes")
        super().__init__(state, open_crops, histogram, "Click a bar to see its boxes.")

    def draw(self, findings: Findings) -> None:
        scores = findings.run.outcome.scores
        self._histogram.draw(scores, np.ones(len(scores), bool), self.state.now.theme.accent)
        self._histogram.draw_threshold("Score threshold", threshold_of(self.state.now, "score"))

    def _say(self, bar: int) -> str:
        return f"Score {self._span(bar)}: {pluralize(self._histogram.counts[bar], 'kept box')}"

    def _open(self, bar: int) -> None:
        inner = self._histogram.edges[1:-1]

        def holds(items: Items) -> Array:
            return np.asarray(np.searchsorted(inner, items.columns.score, "right") == bar)

        self.open_crops(kind=KEPT, subset=Predicate(f"score {self._span(bar)}", holds))
