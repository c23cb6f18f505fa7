"""Write labels beside boxes, where they hide neither each other nor a small box."""

from collections.abc import Sequence
from itertools import product
from typing import Any

import numpy as np
from PySide6.QtCore import QRect, Qt
from PySide6.QtGui import QColor, QPainter, QRegion

from nmsviewer.gui.render.figure import font_of
from nmsviewer.gui.render.shapes import has_corners, upright
from nmsviewer.gui.render.viewport import OFF_SCREEN, Projection
from nmsviewer.model import Array
from nmsviewer.present.looks import letters_on, on_light

_MOST_LABELS = 150
_SMALLEST_LABELLED = 7
_COVERED_BELOW = 48
"""A label would hide too much of a box that is narrower or lower than this on the screen."""
_ROOMY = 6
"""A rotated box has its count in its middle, if its hull has this many times the count's area."""
_FAR = 100_000
"""So far outside the view, a hull is cut without bringing its middle into sight."""
_WIDEST_LABEL = 20
"""The width at which a label is cut short, in font sizes."""
_ONE_CENTRED_LINE = Qt.AlignmentFlag.AlignCenter | Qt.TextFlag.TextSingleLine


class Labeller:
    """Writes the labels of one frame. For `large` and `light`, see `BoxPainter`."""

    def __init__(self, painter: QPainter, view: Projection, *, large: bool, light: bool) -> None:
        self._qt, self._view, self._light = painter, view, light
        self.covered, self._small_boxes = QRegion(), QRegion()
        """Where the labels lie, and the boxes that labels keep off."""
        self.chips: list[tuple[QRect, Any]] = []
        """The labels that can be pointed at, each with what it stands for. The last lies on top."""
        font_size = 15 if large else 11
        painter.setFont(font_of(font_size, bold=True))
        self._widest = _WIDEST_LABEL * font_size
        self._font_metrics = painter.fontMetrics()
        self._line_height = self._font_metrics.height() + 2

    def worth_labelling(self, boxes: Array) -> list[int]:
        """Return the indices of the first few boxes in view that are big enough for a label."""
        big_enough = np.flatnonzero(self._view.shows(boxes, _SMALLEST_LABELLED))
        return list(big_enough[:_MOST_LABELS].tolist())

    def write(
        self, box: Array, text: str, colour: str, short: str | None = None, *, centred: bool = False
    ) -> QRect | None:
        """Label a box and return where, if a place is free. A narrow box gets the `short` text."""
        x1, y1, x2, y2 = self._on_screen(upright(box)[0] if has_corners(box) else box)
        height = self._line_height
        text, width = self._fitted(text, self._widest)
        room = (1 if centred else 1.4) * (x2 - x1) + 2
        if short is not None and width > room:
            text, width = self._fitted(short, self._widest)
        if not text or x2 < 0 or x1 > self._view.width:
            return None
        if centred and (y2 < 0 or y1 > self._view.height):
            return None
        if centred:
            left, middle = (x1 + x2 - width) // 2, (y1 + y2 - height) // 2
            tops = [middle, middle + height + 1, middle - height - 1]
        else:
            left, tops = x1 - 1, [y1 - height, y1, y2, y2 - height]
        for top in tops:
            if has_corners(box) and not centred:  # at its highest corner, or its lowest
                end = box[:, 1].argmin() if top in (y1 - height, y1) else box[:, 1].argmax()
                x, y = self._corner(box, end)
                if not self._view.bounds.contains(x, y):
                    continue
                left = min(max(x - width // 2, x1), max(x2 - width, x1))
            chip = QRect(max(0, min(left, self._view.width - width)), top, width, height)
            is_taken = self._small_boxes.intersects(chip) or self.covered.intersects(chip)
            if 0 <= top <= self._view.height - height and not is_taken:
                self._chip(chip, text, self._shade(colour))
                return chip
        return None

    def keep_clear(self, boxes: Array) -> None:
        """Keep later labels off those of the boxes that are small."""
        for rect in self._view.rects(boxes):
            if min(rect.width(), rect.height()) < _COVERED_BELOW:
                self._small_boxes += rect

    def tally(
        self, boxes: Array, texts: Sequence[str], colours: Sequence[str]
    ) -> list[QRect | None]:
        """Write a few letters beside each box or else in it. Return where, if a place was free."""
        chips, height = list[QRect | None](), self._line_height - 3
        hulls = self._view.rects(boxes, margin=_FAR if has_corners(boxes) else OFF_SCREEN)
        for rect, text, colour in zip(hulls, texts, colours, strict=True):
            width = self._font_metrics.horizontalAdvance(text) + 2
            chips.append(chip := self._place(rect, width, height, rotated=has_corners(boxes)))
            if chip:
                self._chip(chip, text, self._shade(colour))
        return chips

    def _place(self, box: QRect, width: int, height: int, *, rotated: bool) -> QRect | None:
        """Return a free place beside a box or else, unless that would hide the box, in it."""
        x1, y1, x2, y2 = box.x(), box.y(), box.x() + box.width(), box.y() + box.height()
        lefts, tops = [x1 - 1, x2 - width + 1], [y1, y2 - height]
        if rotated:  # the corners of its hull may lie on other boxes
            lefts, tops = [(x1 + x2 - width) // 2], [(y1 + y2 - height) // 2]
        beside = [*product(lefts, (y1 - height, y2)), *product((x1 - width, x2), tops)]
        has_room = box.width() * box.height() >= 1.5 * width * height
        if rotated and box.width() * box.height() >= _ROOMY * width * height:
            beside = []  # that far from its middle, a label would pass for a neighbour's
        for place in [*beside, *product(lefts, tops * has_room)]:
            chip = QRect(*place, width, height)
            is_taken = place in beside and self._small_boxes.intersects(chip)
            if not (is_taken or self.covered.intersects(chip)) and self._view.bounds.contains(chip):
                return chip
        return None

    def forget(self) -> None:
        """Free every place, once the labels so far have been painted over."""
        self.covered, self._small_boxes = QRegion(), QRegion()

    def keep_in_circle(self) -> None:
        """Keep later labels within the largest circle that fits the view."""
        bounds = self._view.bounds
        self.covered += QRegion(bounds) - QRegion(bounds, QRegion.RegionType.Ellipse)

    def heading(self, text: str, colour: str) -> None:
        """Write a line of text in the top left corner of the view."""
        text, width = self._fitted(text, self._view.width - 32)
        self._chip(QRect(8, 8, width + 8, self._line_height + 6), text, colour)

    def _shade(self, colour: str) -> str:
        return on_light(colour) if self._light else colour

    def _on_screen(self, box: Array) -> list[int]:
        view, most = self._view, max(self._view.width, self._view.height) + OFF_SCREEN
        shifted = zip(box.tolist(), (view.dx, view.dy) * 2, strict=True)
        return [round(min(max(v * view.scale + d, -OFF_SCREEN), most)) for v, d in shifted]

    def _corner(self, corners: Array, index: np.intp) -> list[int]:
        return self._on_screen(np.tile(corners[index], 2))[:2]

    def _fitted(self, text: str, most: int) -> tuple[str, int]:
        """Return the text, shortened if need be, and the width of its chip."""
        width = self._font_metrics.horizontalAdvance(text)
        if width > most:
            text = self._font_metrics.elidedText(text, Qt.TextElideMode.ElideMiddle, most)
        return text, min(width, most) + 6

    def _chip(self, chip: QRect, text: str, colour: str) -> None:
        self.covered += chip
        self._qt.fillRect(chip, QColor(colour))
        self._qt.setPen(QColor(letters_on(colour)))
        self._qt.drawText(chip, _ONE_CENTRED_LINE, text)
