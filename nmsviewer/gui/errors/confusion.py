"""The confusion matrix, whose cells keep their size and open their crops."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence

import numpy as np
from PySide6.QtCore import QAbstractTableModel, QRect, Qt, Signal
from PySide6.QtGui import QColor, QKeyEvent, QPainter
from PySide6.QtWidgets import QHeaderView, QTableView

from nmsviewer.diagnosis.errors import MatrixAgreement, matrix_agreement
from nmsviewer.evaluation import MatchStatus
from nmsviewer.gui.errors.filters import OpenCrops, class_pairs
from nmsviewer.gui.errors.findings import Findings
from nmsviewer.gui.errors.pages import FindingsPage
from nmsviewer.gui.state.store import State
from nmsviewer.gui.text import tooltip
from nmsviewer.gui.theme import faded
from nmsviewer.gui.widgets import ui
from nmsviewer.gui.widgets.table import ROOT, DataRole, Index, TableView, ViewColumn
from nmsviewer.present.looks import THEMES, Theme
from nmsviewer.present.tables import agreement_table, from_a_to_b

_NAME_WIDTH = 110


class _MatrixModel(QAbstractTableModel):
    counts: Mapping[tuple[int, int], int] = {}
    """By row and column, for the cells that are not empty."""
    of_a: Mapping[tuple[int, int], int] | None = None
    names: Sequence[str] = ()
    theme = THEMES["dark"]
    most = 1

    def rowCount(self, parent: Index = ROOT) -> int:
        return len(self.names)

    columnCount = rowCount

    def headerData(self, section: int, orientation: Qt.Orientation, role: int = 0) -> object:
        if role == DataRole.ToolTipRole:
            return tooltip(self.names[section])
        return self.names[section] if role == DataRole.DisplayRole else None

    def data(self, index: Index, role: int = 0) -> object:
        gt, detected = index.row(), index.column()
        number = self.counts.get((gt, detected), 0)
        of_a = number if self.of_a is None else self.of_a.get((gt, detected), 0)
        if role == DataRole.DisplayRole:
            return str(number or "") if of_a == number else f"{of_a}→{number}"
        if role == DataRole.TextAlignmentRole:
            return Qt.AlignmentFlag.AlignCenter
        if role == DataRole.ToolTipRole:
            count = f"{number:,}" if self.of_a is None else from_a_to_b(of_a, number)
            return tooltip(f"{self.names[gt]} detected as {self.names[detected]}: {count}")
        if role == DataRole.BackgroundRole and number:
            colour = self.theme.accent if gt == detected else self.theme.second
            return faded(colour, 0.15 + 0.5 * float(np.log1p(number) / np.log1p(self.most)))
        return None


class _UprightNames(QHeaderView):
    def paintSection(self, painter: QPainter, rect: QRect, section: int) -> None:
        name = str(self.model().headerData(section, self.orientation(), DataRole.DisplayRole))
        name = self.fontMetrics().elidedText(name, Qt.TextElideMode.ElideRight, rect.height() - 8)
        painter.save()
        painter.translate(rect.bottomLeft())
        painter.rotate(-90)
        painter.setPen(QColor(self.property("colour")))
        painter.drawText(
            QRect(4, 0, rect.height(), rect.width()), Qt.AlignmentFlag.AlignVCenter, name
        )
        painter.restore()


class ConfusionView(QTableView):
    """Shows a confusion matrix: true classes down, and detected ones across."""

    opened = Signal(int, int)
    """The true and the detected label of a cell with errors, by a click or by Enter."""

    def __init__(self) -> None:
        super().__init__(wordWrap=False)
        self.setTabKeyNavigation(False)
        self._model = _MatrixModel(self)
        ui.named(self, "confusion", "Confusion matrix")
        self.setHorizontalHeader(_UprightNames(Qt.Orientation.Horizontal, self))
        self.setModel(self._model)
        self.setSelectionMode(self.SelectionMode.SingleSelection)
        self.horizontalHeader().setFixedHeight(ui.font_scaled(_NAME_WIDTH) - 10)
        self.verticalHeader().setFixedWidth(ui.font_scaled(_NAME_WIDTH))
        self.verticalHeader().setTextElideMode(Qt.TextElideMode.ElideRight)
        self.verticalHeader().setDefaultSectionSize(self.fontMetrics().height() + 7)
        self._labels: list[int] = []
        self.clicked.connect(self._open)

    def fill(
        self, sides: Sequence[Mapping[tuple[int, int], int]], classes: Sequence[str], theme: Theme
    ) -> None:
        """Show the counts of B, and of any A, by true and detected label. -1 is the background."""
        self._labels = sorted({-1, *(label for side in sides for cell in side for label in cell)})
        place = {label: position for position, label in enumerate(self._labels)}
        model = self._model
        reshaped = len(self._labels) != len(model.names)
        if reshaped:
            model.beginResetModel()
        placed = [{(place[gt], place[of]): n for (gt, of), n in side.items()} for side in sides]
        model.counts, model.of_a = placed[0], placed[1] if len(sides) > 1 else None
        model.names = ["(background)", *(classes[label] for label in self._labels[1:])]
        model.theme, model.most = theme, max(model.counts.values(), default=1)
        if reshaped:
            model.endResetModel()
        header = self.horizontalHeader()
        header.setProperty("colour", theme.muted)
        widest = "→".join([f"{model.most:03}"] * len(sides))
        header.setDefaultSectionSize(self.fontMetrics().horizontalAdvance(widest) + 12)
        for part in (self, header, self.verticalHeader()):
            part.viewport().update()

    def cells(self) -> Iterator[list[object]]:
        """Yield a header, and a row for each cell that is not empty."""
        names = self._model.names
        yield ["truth", "detected", "count"]
        for (gt, detected), count in sorted(self._model.counts.items()):
            yield [names[gt], names[detected], count]

    def keyPressEvent(self, event: QKeyEvent) -> None:
        if event.key() in (Qt.Key.Key_Return, Qt.Key.Key_Enter):
            self._open(self.currentIndex())
        else:
            super().keyPressEvent(event)

    def _open(self, index: Index) -> None:
        gt, detected = index.row(), index.column()
        if gt != detected and (gt, detected) in self._model.counts:
            self.opened.emit(self._labels[gt], self._labels[detected])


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
        self._view = ConfusionView()
        self.cells = self._view.cells
        self._view.opened.connect(lambda *pair: open_crops(pair=pair))
        self._difference = ui.label(wrap=True, name="confusion difference")
        self._counts = TableView("causes and matrix", "The causes and the matrix", sortable=False)
        self._side = ui.holding(ui.column(self._difference, self._counts, ui.STRETCH))
        self._side.setMaximumWidth(ui.font_scaled(_SIDE_WIDTH))
        hint = ui.label(_MATRIX_HINT, "muted", wrap=True, name="confusion hint")
        self.setLayout(ui.column(hint, (ui.row((self._view, 1), (self._side, 1), spacing=10), 1)))

    def draw(self, findings: Findings) -> None:
        counts = [*map(_confusions, filter(None, (findings, findings.of_a)))]
        self._view.fill(counts, findings.run.dataset.classes.names, self.state.now.theme)
        assert findings.errors is not None
        if agreement := matrix_agreement(findings.errors):
            self._show_agreement(agreement)
        self._side.setVisible(agreement is not None)

    def _show_agreement(self, agreement: MatrixAgreement) -> None:
        table = agreement_table(agreement)
        self._difference.setText(agreement.sentence)
        self._counts.fill(*(ViewColumn.of(column, widest="00,000") for column in table.columns))
        self._counts.fit_rows(len(table))


def _confusions(findings: Findings) -> dict[tuple[int, int], int]:
    """Return the cells that are not empty, counted from the very items that they open."""
    items = findings.items
    once = items.is_object | (items.columns.confused_with < 0)
    errors = class_pairs(items)[once & items.is_error]
    tp = np.bincount(findings.run.outcome.labels[findings.run.matches.status == MatchStatus.TP])
    diagonal = {(label, label): count for label, count in enumerate(tp.tolist()) if count}
    return diagonal | Counter(zip(*errors.T.tolist(), strict=True))
