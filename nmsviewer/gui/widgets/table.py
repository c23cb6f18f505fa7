"""A sortable table over columns of numpy arrays: no Python object for a row that is not in view."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Self

import numpy as np
from PySide6.QtCore import QAbstractTableModel, QModelIndex, QPersistentModelIndex, Qt, Signal
from PySide6.QtGui import QKeyEvent, QResizeEvent
from PySide6.QtWidgets import QTableView

from nmsviewer.gui.text import tooltip
from nmsviewer.gui.widgets import ui
from nmsviewer.model import Array
from nmsviewer.present.tables import CellKind, Column, format_cell, format_change

Index = QModelIndex | QPersistentModelIndex
DataRole = Qt.ItemDataRole
SaveTable = Callable[[str, Iterable[list[object]]], None]
"""Asks for a file, offering a name, and saves a header and its rows there as CSV."""
ROOT = QModelIndex()
_PLAIN = Qt.ItemFlag.ItemIsEnabled | Qt.ItemFlag.ItemIsSelectable
_TICKABLE, _EDITABLE = _PLAIN | Qt.ItemFlag.ItemIsUserCheckable, _PLAIN | Qt.ItemFlag.ItemIsEditable
_LEFT = Qt.AlignmentFlag.AlignLeft | Qt.AlignmentFlag.AlignVCenter
_RIGHT = Qt.AlignmentFlag.AlignRight | Qt.AlignmentFlag.AlignVCenter


@dataclass(frozen=True, eq=False)
class ViewColumn:
    """A column as a `TableView` shows it. `tip` takes a row's index."""

    title: str
    values: Array
    kind: CellKind = "text"
    widest: str = "0.000"
    """Text as wide as the column should be. The first column takes what is left."""
    show: Callable[[Any], str] | None = None
    """Gives a value's text, in place of `format_cell`."""
    tip: Callable[[int], str] | None = None
    ticked: Array | None = None
    edit: Callable[[int, Any], object] | None = None
    """Takes a row's index and the text typed in its cell or, with `ticked`, its new tick."""
    of_a: Array | None = None
    """While comparing, A's values. A cell then gives A, B and the change, by which it sorts."""

    @classmethod
    def of(cls, column: Column, **looks: Any) -> Self:
        """Return a column of a result's table, with any further fields."""
        values = np.array(column.values, object if column.kind == "text" else None)
        return cls(column.title, values, column.kind, **looks)

    @classmethod
    def of_texts(cls, title: str, texts: Iterable[str], **looks: Any) -> Self:
        """Return a column of words, with any further fields."""
        return cls(title, np.array([*texts], object), **looks)

    @property
    def is_text(self) -> bool:
        """Whether the column holds words, which stand on the left, and not numbers."""
        return self.kind == "text"

    def text_at(self, row: int) -> str:
        """Return what a row's cell says."""
        show = self.show or partial(format_cell, kind=self.kind)
        text = show(self.values[row])
        if self.of_a is None or (of_a := show(self.of_a[row])) == text:
            return text
        return f"A {of_a}\nB {text}\n{format_change(self.of_a[row], self.values[row], self.kind)}"

    def apart(self) -> list["ViewColumn"]:
        """Return this column or, while comparing, one each for A, for B and for the change."""
        if self.of_a is None:
            return [self]
        change = replace(self, show=partial(format_change, 0, kind=self.kind), widest="+00.000")
        parts = ("A", self, self.of_a), ("B", self, self.values), ("B − A", change, self.sort_keys)
        return [
            replace(column, title=f"{self.title}, {side}", values=values, of_a=None)
            for side, column, values in parts
        ]

    @property
    def sort_keys(self) -> Array:
        return self.values if self.of_a is None else self.values - self.of_a


class _ColumnsModel(QAbstractTableModel):
    def __init__(self, parent: QTableView) -> None:
        super().__init__(parent)
        self.columns: Sequence[ViewColumn] = ()
        self.order: Array = np.zeros(0, int)

    def rowCount(self, parent: Index = ROOT) -> int:
        return len(self.order)

    def columnCount(self, parent: Index = ROOT) -> int:
        return len(self.columns)

    def headerData(self, section: int, orientation: Qt.Orientation, role: int = 0) -> object:
        if orientation == Qt.Orientation.Vertical or section >= len(self.columns):
            return None
        if role == DataRole.TextAlignmentRole:
            return _LEFT if self.columns[section].is_text else _RIGHT
        return self.columns[section].title if role == DataRole.DisplayRole else None

    def data(self, index: Index, role: int = 0) -> object:
        column, row = self.columns[index.column()], int(self.order[index.row()])
        if role in (DataRole.DisplayRole, DataRole.EditRole):
            return column.text_at(row)
        if role == DataRole.TextAlignmentRole:
            return _LEFT if column.is_text else _RIGHT
        if role == DataRole.CheckStateRole and column.ticked is not None:
            return Qt.CheckState.Checked if column.ticked[row] else Qt.CheckState.Unchecked
        if role == DataRole.ToolTipRole and column.is_text:
            return tooltip(column.tip(row) if column.tip else column.text_at(row))
        return None

    def flags(self, index: Index) -> Qt.ItemFlag:
        if not (index.isValid() and (column := self.columns[index.column()]).edit):
            return _PLAIN
        return _EDITABLE if column.ticked is None else _TICKABLE

    def setData(self, index: Index, value: object, role: int = 0) -> bool:
        if edit := self.columns[index.column()].edit:
            edit(int(self.order[index.row()]), value)
        return True


class TableView(QTableView):
    """A table of `ViewColumn`s. A row is named by its index in them, however it is sorted."""

    chosen = Signal(int)
    """A row was chosen: by a click, by Enter, or by moving there with the keys."""

    def __init__(self, name: str, title: str, *, sortable: bool = True) -> None:
        super().__init__(showGrid=False, wordWrap=False)
        self.setTabKeyNavigation(False)
        ui.named(self, name, title)
        self._model = _ColumnsModel(self)
        self._marked: int | None = None
        self.setModel(self._model)
        self.setSelectionBehavior(self.SelectionBehavior.SelectRows)
        self.setSelectionMode(self.SelectionMode.SingleSelection)
        self.setTextElideMode(Qt.TextElideMode.ElideMiddle)
        self.setMinimumHeight(60)
        self.verticalHeader().hide()
        self.verticalHeader().setMinimumSectionSize(1)
        header = self.horizontalHeader()
        header.setHighlightSections(False)
        header.setSectionsClickable(sortable)
        header.setSortIndicatorShown(sortable)
        header.setSortIndicatorClearable(True)
        header.setSortIndicator(-1, Qt.SortOrder.AscendingOrder)
        header.sortIndicatorChanged.connect(self._resort)
        self.clicked.connect(self._choose)

    @property
    def columns(self) -> Sequence[ViewColumn]:
        return self._model.columns

    @property
    def order(self) -> Array:
        """The rows that are shown, from top to bottom."""
        return self._model.order

    def fill(self, *columns: ViewColumn, order: Array | None = None) -> None:
        """Show columns. `order` lists the rows to show, until the user sorts them otherwise."""
        model, rows = self._model, len(columns[0].values) if columns else 0
        self._unsorted = np.arange(rows) if order is None else order
        # Resetting the model would lose the scroll position at every move of a slider.
        reshaped = (len(self._unsorted), len(columns)) != (len(model.order), len(model.columns))
        old, new = ([(one.title, one.widest) for one in own] for own in (model.columns, columns))
        if reshaped:
            model.beginResetModel()
        model.columns = columns
        model.order = self._sorted()
        if reshaped:
            model.endResetModel()
        lines = 3 if any(column.of_a is not None for column in columns) else 1
        self.verticalHeader().setDefaultSectionSize(lines * self.fontMetrics().height() + 7)
        if reshaped or old != new:
            self._size_columns()
        self.horizontalHeader().viewport().update()
        self.viewport().update()
        self.mark(self._marked, scroll=False)

    def mark(self, row: int | None, *, scroll: bool = True) -> None:
        """Select a row without emitting `chosen`."""
        self._marked = row
        shown = [] if row is None else np.flatnonzero(self._model.order == row).tolist()
        if not shown:
            self.clearSelection()
            return
        self.setAutoScroll(scroll)
        self.setCurrentIndex(self._model.index(shown[0], max(self.currentIndex().column(), 0)))
        self.setAutoScroll(True)

    def fit_rows(self, rows: int) -> None:
        """Fix the height at so many rows."""
        header = self.fontMetrics().height() + 14
        self.setFixedHeight(header + rows * self.verticalHeader().defaultSectionSize())

    def cells(self) -> Iterator[list[object]]:
        """Yield the header and the rows as sorted, with numbers unrounded."""
        columns = [part for column in self.columns for part in column.apart()]
        yield [column.title for column in columns]
        for row in self._model.order:
            yield [c.text_at(row) if c.is_text else c.values[row].item() for c in columns]

    def keyPressEvent(self, event: QKeyEvent) -> None:
        before = self.currentIndex().row()
        super().keyPressEvent(event)
        entered = event.key() in (Qt.Key.Key_Return, Qt.Key.Key_Enter)
        if self.currentIndex().isValid() and (entered or self.currentIndex().row() != before):
            event.accept()
            self._choose(self.currentIndex())

    def _choose(self, index: Index) -> None:
        self._marked = int(self._model.order[index.row()])
        self.chosen.emit(self._marked)

    def _resort(self) -> None:
        if self.columns:
            self.fill(*self.columns, order=self._unsorted)

    def _sorted(self) -> Array:
        header = self.horizontalHeader()
        if not 0 <= header.sortIndicatorSection() < len(self.columns):
            return self._unsorted
        values = self.columns[header.sortIndicatorSection()].sort_keys[self._unsorted]
        order = np.argsort(values, kind="stable")
        if header.sortIndicatorOrder() == Qt.SortOrder.DescendingOrder:
            defined = np.count_nonzero(values == values)  # NaN stays last
            order[:defined] = order[:defined][::-1]
        return self._unsorted[order]

    def _size_columns(self) -> None:
        header, measure = self.horizontalHeader(), self.fontMetrics().horizontalAdvance
        for index, column in enumerate(self.columns):
            header.resizeSection(index, max(measure(column.title), measure(column.widest)) + 14)
        if self.columns:
            self._fit_first_column()

    def resizeEvent(self, event: QResizeEvent) -> None:
        super().resizeEvent(event)
        self._fit_first_column()

    def _fit_first_column(self) -> None:
        """Give the first column what is left. A table that is too narrow for that scrolls."""
        header = self.horizontalHeader()
        spare = self.viewport().width() - header.length() + header.sectionSize(0)
        widest = self.fontMetrics().horizontalAdvance(self.columns[0].widest) if self.columns else 0
        header.resizeSection(0, max(spare, widest + 14, 9 * self.fontMetrics().averageCharWidth()))
