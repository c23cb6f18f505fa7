"""The grid of crops. It holds no Python object for an item that is out of view."""

from collections.abc import Callable

import numpy as np
from PySide6.QtCore import QEvent, QRect, QRectF, QSize, QStringListModel, Qt, Signal
from PySide6.QtGui import (
    QColor,
    QKeyEvent,
    QPainter,
    QPaintEvent,
    QPen,
    QPixmap,
    QPixmapCache,
    QResizeEvent,
)
from PySide6.QtWidgets import QListView, QStyle, QStyledItemDelegate, QStyleOptionViewItem

from nmsviewer.gui.errors.crops import CropLoader, CropRequest, draw_badge, draw_crop, draw_line
from nmsviewer.gui.errors.detail import SELECTED
from nmsviewer.gui.errors.filters import FILTER
from nmsviewer.gui.errors.items import Item, Items, Shift
from nmsviewer.gui.state.store import State
from nmsviewer.gui.text import tooltip
from nmsviewer.gui.widgets import ui
from nmsviewer.gui.widgets.table import DataRole, Index
from nmsviewer.model import Array
from nmsviewer.present.looks import THEMES

_LEAST_WIDTH, _CROP_SIDE, _PADDING = 120, 144, 4
_CACHE_MEGABYTES = 96
_BADGES = {
    Shift.NEW: ("new", THEMES["dark"].second),
    Shift.MENDED: ("mended", THEMES["dark"].good),
    Shift.LOST: ("lost", THEMES["dark"].second),
    Shift.GAINED: ("gained", THEMES["dark"].good),
}
_OWN_KEYS = (Qt.Key.Key_PageUp, Qt.Key.Key_PageDown)
"""The gallery keeps these keys from the menus, where they would change the image."""


class _CropsModel(QStringListModel):
    """A row for each crop. Empty strings let Qt lay out 100,000 rows without calling Python."""

    _items: Items | None = None
    order: Array = np.zeros(0, int)

    def item(self, row: int) -> Item:
        assert self._items is not None
        return self._items[int(self.order[row])]

    def data(self, index: Index, role: int = 0) -> object:
        if role not in (DataRole.DisplayRole, DataRole.ToolTipRole) or not index.isValid():
            return None
        item = self.item(index.row())
        text = f"{item.title}: {item.cause.title}, in {item.info.name}"
        return tooltip(f"{text}. {item.frames}".rstrip()) if role == DataRole.ToolTipRole else text

    def replace(self, items: Items | None, order: Array) -> None:
        """Show other items. Rows come and go at the end, since a reset would scroll to the top."""
        before, after = len(self.order), len(order)
        if after < before:
            self.removeRows(after, before - after)
        self._items, self.order = items, order
        if after > before:
            self.insertRows(before, after - before)


class _Delegate(QStyledItemDelegate):
    def __init__(self, view: QListView, draw: Callable[[QPainter, QRect, int, bool], None]) -> None:
        super().__init__(view)
        self._view, self._draw = view, draw

    def sizeHint(self, option: QStyleOptionViewItem, index: Index) -> QSize:
        return self._view.gridSize()

    def paint(self, painter: QPainter, option: QStyleOptionViewItem, index: Index) -> None:
        painter.save()
        selected = QStyle.StateFlag.State_Selected in option.state
        self._draw(painter, option.rect, index.row(), selected)
        painter.restore()


class Gallery(QListView):
    """Shows items as crops with captions. One is selected whenever there are any."""

    opened = Signal()
    """The selected crop was opened, by Enter or a double click."""

    def __init__(self, state: State) -> None:
        super().__init__()
        self._state, self._model, self._empty_text = state, _CropsModel(self), ""
        self._replacing = False
        self.crops = CropLoader(self, state, _CACHE_MEGABYTES)
        ui.named(self, "gallery", "Gallery")
        self.setFlow(self.Flow.LeftToRight)
        self.setWrapping(True)
        self.setUniformItemSizes(True)
        self.setSelectionMode(self.SelectionMode.ExtendedSelection)
        self.setResizeMode(self.ResizeMode.Adjust)
        self.setEditTriggers(self.EditTrigger.NoEditTriggers)
        self.setVerticalScrollMode(self.ScrollMode.ScrollPerPixel)
        self.setVerticalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOn)
        self.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.setMinimumSize(2 * _LEAST_WIDTH, _LEAST_WIDTH)
        self._fit_grid()
        self.setModel(self._model)
        self.setItemDelegate(_Delegate(self, self._draw))
        self.doubleClicked.connect(self.opened)
        self.crops.loaded.connect(self.viewport().update)
        self.verticalScrollBar().valueChanged.connect(self._want_crops)
        state.watch(lambda _: self.viewport().update(), "marks", "theme")

    @property
    def current(self) -> Item | None:
        row = self.currentIndex().row()
        return self._model.item(row) if 0 <= row < len(self._model.order) else None

    @property
    def chosen(self) -> list[Item]:
        """The selected crops: Shift, Ctrl and Ctrl+A select several."""
        rows = sorted(index.row() for index in self.selectedIndexes())
        return [*map(self._model.item, rows)] or [*filter(None, [self.current])]

    def fill(self, items: Items | None, order: Array, empty_text: str, *, from_top: bool) -> None:
        """Show the items that `order` lists, or else `empty_text`.

        Unless `from_top`, the selected item stays selected, and in view if it was.
        """
        before, index = self.current, self.currentIndex()
        place = self.visualRect(index)
        row, first = 0, min(one.row() for one in (index, *self.selectedIndexes()))
        if before and items is not None and not from_top:
            same = np.flatnonzero(items.key[order] == before.key)
            # An edit of the truth numbers its objects anew, so the key may be another's.
            is_there = len(same) and items.dataset.edits == before.items.dataset.edits
            row = int(same[0]) if is_there else min(first, len(order) - 1)
        self._empty_text, self._replacing = empty_text, True
        self.setAutoScroll(False)
        self._model.replace(items, order)
        self.clearSelection()
        self.setCurrentIndex(self._model.index(row))
        self.setAutoScroll(True)
        self.executeDelayedItemsLayout()
        self._replacing = False
        bar = self.verticalScrollBar()
        if from_top:
            bar.setValue(0)
        elif bar.value() and place.intersects(self.viewport().rect()):
            bar.setValue(bar.value() + self.visualRect(self.currentIndex()).y() - place.y())
        self.viewport().update()
        self._want_crops()
        self._state.set({SELECTED: self.current})

    def currentChanged(self, current: Index, previous: Index) -> None:
        super().currentChanged(current, previous)
        if not self._replacing:
            self._state.set({SELECTED: self.current})

    def event(self, event: QEvent) -> bool:
        overriding = event.type() == QEvent.Type.ShortcutOverride
        if overriding and isinstance(event, QKeyEvent) and event.key() in _OWN_KEYS:
            event.accept()
            return True
        return super().event(event)

    def keyPressEvent(self, event: QKeyEvent) -> None:
        if event.key() in (Qt.Key.Key_Return, Qt.Key.Key_Enter):
            self.opened.emit()
        else:
            super().keyPressEvent(event)

    def keyboardSearch(self, search: str) -> None:
        """Do nothing: Qt would read the caption of every row."""

    def resizeEvent(self, event: QResizeEvent) -> None:
        self._fit_grid()
        super().resizeEvent(event)
        self._want_crops()

    def updateGeometries(self) -> None:
        super().updateGeometries()
        self.verticalScrollBar().setSingleStep(self.gridSize().height() // 4)

    def paintEvent(self, event: QPaintEvent) -> None:
        super().paintEvent(event)
        if not len(self._model.order):
            with QPainter(self.viewport()) as painter:
                painter.setPen(QColor(self._state.now.theme.muted))
                flags = Qt.AlignmentFlag.AlignCenter | Qt.TextFlag.TextWordWrap
                painter.drawText(self.viewport().rect(), flags, self._empty_text)

    @property
    def _columns(self) -> int:
        return max(self.viewport().width() // ui.font_scaled(_LEAST_WIDTH), 1)

    def _fit_grid(self) -> None:
        width = (self.viewport().width() - 1) // self._columns
        self.setGridSize(QSize(width, width + 2 * self.fontMetrics().height() + 2))

    def _request(self, item: Item) -> CropRequest:
        side = round(_CROP_SIDE * self.devicePixelRatioF())
        return CropRequest(item.info, item.bounds, side, side)

    def _want_crops(self) -> None:
        """Ask for the crops in view, and for the next line."""
        top, height = self.verticalScrollBar().value(), self.gridSize().height()
        first, end = top // height, (top + self.viewport().height()) // height + 2
        rows = range(first * self._columns, min(end * self._columns, len(self._model.order)))
        self.crops.want(self._request(self._model.item(row)) for row in rows)

    def _thumbnail(self, item: Item, side: int) -> QPixmap:
        """Return a crop with its boxes. Drawing them takes most of a frame, so it is cached."""
        own, *others = item.outlines
        outlines = [own, *others[-1:]]  # three boxes are too many at this size
        crop, ratio = self.crops.get(self._request(item)), self.devicePixelRatioF()
        pixels = crop.pixels.cacheKey() if crop and crop.pixels else crop is None
        key = str(
            (pixels, side, ratio, item.bounds, [(o.corners.tolist(), o.look) for o in outlines])
        )
        if not QPixmapCache.find(key, pixmap := QPixmap()):
            pixmap = QPixmap(QSize(side, side) * ratio)
            pixmap.setDevicePixelRatio(ratio)
            pixmap.fill(Qt.GlobalColor.transparent)
            with QPainter(pixmap) as painter:
                draw_crop(painter, QRectF(0, 0, side, side), outlines, crop)
            QPixmapCache.insert(key, pixmap)
        return pixmap

    def _draw(self, painter: QPainter, cell: QRect, row: int, selected: bool) -> None:
        now, item = self._state.now, self._model.item(row)
        painter.setRenderHint(QPainter.RenderHint.Antialiasing)
        painter.setFont(ui.resized(self.font(), 0.9))
        if selected:
            painter.setPen(QPen(QColor(now.theme.accent), 2 if self.hasFocus() else 1))
            painter.setBrush(QColor(now.theme.selected))
            painter.drawRoundedRect(cell.adjusted(1, 1, -1, -1), 7, 7)
        side = cell.width() - 2 * _PADDING
        square = QRectF(cell.x() + _PADDING, cell.y() + _PADDING, side, side)
        painter.drawPixmap(square.topLeft(), self._thumbnail(item, side))
        if item.change in _BADGES:
            draw_badge(painter, square, *_BADGES[item.change], top=True)
        if now.marks and (mark := item.mark) and mark in now.marks:
            draw_badge(painter, square, mark.kind.replace("_", " "), "white", top=False)
        elif item.info.frame is not None and not now[FILTER].every_frame and item.frames:
            draw_badge(painter, square, item.frames.partition(", ")[0], "white", top=False)

        line = QRectF(square.x() + 2, square.bottom() + 3, side - 4, painter.fontMetrics().height())
        draw_line(painter, line, item.title, now.theme.text)
        draw_line(painter, line.translated(0, line.height()), item.reason, now.theme.muted)
