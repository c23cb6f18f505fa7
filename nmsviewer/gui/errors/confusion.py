"""The page with the confusion matrix, whose cells open their crops."""

from collections import Counter
from collections.abc import Iterable

import numpy as np

from nmsviewer.diagnosis.errors import MatrixAgreement
from nmsviewer.diagnosis.errors import matrix_agreement
from nmsviewer.evaluation import MatchStatus
from nmsviewer.gui.errors.filters import class_pairs
from nmsviewer.gui.errors.findings import Findings
from nmsviewer.gui.errors.page import Page
from nmsviewer.gui.state.store import State
from nmsviewer.gui.text import format_count
from nmsviewer.gui.widgets import ui
from nmsviewer.gui.widgets.matrix import ConfusionView
from nmsviewer.gui.widgets.table import Column, Table

_HINT = "Rows are true classes, and columns detected ones. Click an error's cell to see its crops."
_SIDE_WIDTH = 380


class ConfusionPage(Page):
    """Shows the confusion matrix, and why its counts are not those of the causes."""

    title = "Confusion"

    def __init__(self, state: State) -> None:
        super().__init__(state)
        self._view = ConfusionView()
        self._view.opened.connect(lambda *pair: self.narrowed.emit({"pair": pair}))
        self._difference = ui.label(wrap=True, name="confusion difference")
        self._counts = Table("causes and matrix", "The causes and the matrix", sortable=False)
        self._side = ui.holding(ui.column(self._difference, self._counts, ui.STRETCH))
        self._side.setMaximumWidth(ui.font_scaled(_SIDE_WIDTH))
        hint = ui.label(_HINT, "muted", wrap=True, name="confusion hint")
        self.set_parts(hint, (ui.row((self._view, 1), (self._side, 1), spacing=10), 1))

    def draw(self, findings: Findings, label: int | None) -> None:
        counts = {cell: n for cell, n in _count(findings).items() if label is None or label in cell}
        self._view.fill(counts, findings.dataset.classes.names, self.state.now.theme)
        assert findings.errors is not None
        if agreement := matrix_agreement(findings.errors, label):
            self._show_agreement(agreement)
        self._side.setVisible(agreement is not None)

    def _show_agreement(self, agreement: MatrixAgreement) -> None:
        titles, misses, false_positives = map(np.array, zip(*agreement.rows, strict=True))
        self._difference.setText(agreement.sentence)
        self._counts.fill(
            Column(self.state.now.class_name or "All classes", titles, text=True),
            Column("FN", misses, format_count, "00,000"),
            Column("FP", false_positives, format_count, "00,000"),
        )
        self._counts.fit_rows(len(titles))

    def cells(self) -> Iterable[list[object]]:
        return self._view.cells()


def _count(findings: Findings) -> dict[tuple[int, int], int]:
    """Return the cells that are not empty, counted from the very items that they open."""
    assert findings.diagnosis is not None
    items = findings.items
    once = items.is_object | (items.columns.confused_with < 0)
    errors = class_pairs(items)[once & items.columns.is_error]
    tp = np.bincount(findings.outcome.labels[findings.diagnosis.matches.status == MatchStatus.TP])
    diagonal = {(label, label): count for label, count in enumerate(tp.tolist()) if count}
    return diagonal | Counter(zip(*errors.T.tolist(), strict=True))
