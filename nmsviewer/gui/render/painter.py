"""Draw boxes and labels that stay legible on any image."""

from collections.abc import Sequence
from functools import cache
from typing import cast

import numpy as np
from PySide6.QtCore import QLine, QLineF, QPoint, QRect, Qt
from PySide6.QtGui import QColor, QFont, QImage, QPainter, QPen, QPolygonF, QRegion

from nmsviewer.gui.render.density import Density
from nmsviewer.gui.render.shapes import as_rows, has_corners, polygon_of, upright
from nmsviewer.gui.render.viewport import Projection
from nmsviewer.gui.theme import HALO, faded, on_light
from nmsviewer.model import Array

# Past this many boxes in view, strokes are too slow and too fine to tell apart.
MOST_STROKES = 250
_MOST_THIN_STROKES = 600
# Up to this many, there is room to draw and label even the faint ones.
FEW = 24
_MOST_LABELS = 60
_SMALLEST_LABELLED = 14
_OFF_SCREEN = 8
_BADGE, _SMALL_BADGE = 13, 7
_CORNER = 7
_WIDEST_LABEL = 20
"""In font sizes."""
_ONE_CENTRED_LINE = Qt.AlignmentFlag.AlignCenter | Qt.TextFlag.TextSingleLine


@cache
def rgba(colour: str, weight: int = 1) -> tuple[int, int, int, int]:
    """Return a colour's red, green and blue, and the `weight` that one outline has in a density."""
    parsed = QColor(colour)
    return parsed.red(), parsed.green(), parsed.blue(), weight


@cache
def _chip_colours(colour: str) -> tuple[QColor, QColor]:
    red, green, blue, _ = rgba(colour)
    is_light = 0.3 * red + 0.59 * green + 0.11 * blue > 128
    return QColor(colour), QColor("#101318" if is_light else "white")


class BoxPainter:
    """Paints boxes, upright or rotated `shapes` in image pixels, and keeps their labels apart.

    `large` lines and text are for a scene, and `light` says that the ground is light.
    `density` may be handed on from frame to frame, and then spares most of their work.
    """

    def __init__(
        self,
        painter: QPainter,
        view: Projection,
        ratio: float,
        *,
        large: bool = False,
        light: bool = False,
        density: Density | None = None,
    ) -> None:
        self.qt, self.view, self._ratio = painter, view, ratio
        self.large, self.light = large, light
        self.bounds = QRect(0, 0, view.width, view.height)
        self._density = density or Density()
        self._taken = QRegion()
        self._kept_clear: Array | None = None
        set_font(painter, font_size := 15 if large else 11, bold=True)
        self._widest = _WIDEST_LABEL * font_size
        self._font_metrics = painter.fontMetrics()
        self._line_height = self._font_metrics.height() + 2

    def shade(self, colour: str) -> str:
        """Return a box's colour as it is drawn on this ground."""
        return on_light(colour) if self.light else colour

    def in_view(self, boxes: Array, smallest: float = 0) -> Array:
        """Return which boxes reach into the view, and are `smallest` screen pixels wide or more."""
        left, top, right, bottom = self.view.boxes(boxes).T
        inside = (right >= 0) & (bottom >= 0) & (left <= self.view.width)
        visible: Array = inside & (top <= self.view.height) & (right - left >= smallest)
        return visible

    def rects(self, boxes: Array) -> list[QRect]:
        """Return boxes, or the hulls of rotated ones, as rectangles on the screen."""
        # Dashes along an edge that runs far off screen would take long to lay out.
        most = [self.view.width + _OFF_SCREEN, self.view.height + _OFF_SCREEN] * 2
        corners = np.clip(self.view.boxes(boxes), -_OFF_SCREEN, most).round().astype(int)
        return [QRect(x1, y1, x2 - x1, y2 - y1) for x1, y1, x2, y2 in corners.tolist()]

    def polygons(self, corners: Array) -> list[QPolygonF]:
        """Return N x K x 2 corners as polygons on the screen."""
        return [*map(polygon_of, self.view.points(corners))]

    def _figures(self, boxes: Array) -> Sequence[QRect | QPolygonF]:
        return self.polygons(boxes) if has_corners(boxes) else self.rects(boxes)

    def _draw(self, figures: Sequence[QRect | QPolygonF]) -> None:
        """Draw figures of one kind with the current pen and brush."""
        if figures and isinstance(figures[0], QRect):
            self.qt.drawRects(cast(list[QRect], figures))
            return
        self.qt.save()
        self.qt.setRenderHint(QPainter.RenderHint.Antialiasing)
        for polygon in cast(list[QPolygonF], figures):
            self.qt.drawConvexPolygon(polygon)
        self.qt.restore()

    def density(
        self,
        boxes: Array,
        kinds: Array,
        labels: Array,
        rgbas: Array,
        *,
        bold: bool = False,
        recurring: bool = False,
    ) -> None:
        """Draw many outlines at once, box i in `rgbas[kinds[i], labels[i]]`: RGB and a weight.

        `recurring` says that the next frame will draw the same boxes.
        """
        density = self._density if recurring else Density()
        image = density.render(self.view, self._ratio, boxes, kinds, labels, rgbas, bold=bold)
        self.qt.drawImage(0, 0, image)

    def outline(
        self,
        boxes: Array,
        colours: str | Sequence[str],
        which: Array | None = None,
        *,
        width: int = 2,
        style: Qt.PenStyle = Qt.PenStyle.SolidLine,
    ) -> None:
        """Outline boxes in one colour, or box i in `colours[which[i]]`."""
        boxes = as_rows(boxes)
        palette = [*map(self.shade, [colours] if isinstance(colours, str) else colours)]
        which = np.zeros(len(boxes), np.int32) if which is None else which
        visible = self.in_view(boxes)
        if np.count_nonzero(visible) > (MOST_STROKES if width > 1 else _MOST_THIN_STROKES):
            rgbas = np.array([[rgba(colour) for colour in palette]])
            self.density(boxes, np.zeros(len(boxes), np.uint8), which, rgbas, bold=width > 1)
            return
        figures, which = self._figures(boxes[visible]), which[visible]
        if self.large:
            width += width > 1 or style == Qt.PenStyle.SolidLine
        if not self.light:
            self._halo(figures, width)
        for index in np.unique(which).tolist():
            own = [figures[i] for i in np.flatnonzero(which == index).tolist()]
            self._stroke(own, palette[index], width, style)

    def corners(self, boxes: Array, colour: str) -> None:
        """Mark only the four corners of each box, unless too many are in view."""
        boxes = boxes[self.in_view(boxes)]
        if len(boxes) > MOST_STROKES:
            return
        lines = (self._slanting_arms if has_corners(boxes) else self._upright_arms)(boxes)
        for pen, shift in ((HALO, 1), (self.shade(colour), 0)):
            self.qt.setPen(QColor(pen))
            self.qt.drawLines([line.translated(shift, shift) for line in lines])

    def _upright_arms(self, boxes: Array) -> list[QLine]:
        lines = []
        for rect in self.rects(boxes):
            across, down = min(_CORNER, rect.width() // 3), min(_CORNER, rect.height() // 3)
            for x, dx in ((rect.left(), across), (rect.right() + 1, -across)):
                for y, dy in ((rect.top(), down), (rect.bottom() + 1, -down)):
                    lines += [QLine(x, y, x + dx, y), QLine(x, y, x, y + dy)]
        return lines

    def _slanting_arms(self, corners: Array) -> list[QLine]:
        starts = self.view.points(corners)
        sides = np.stack([np.roll(starts, step, axis=1) for step in (1, -1)]) - starts
        lengths = np.linalg.norm(sides, axis=-1, keepdims=True)
        ends = starts + sides * _CORNER / np.maximum(lengths, 3 * _CORNER)
        arms = np.concatenate(np.broadcast_arrays(starts, ends), axis=-1).reshape(-1, 4)
        return [QLineF(*arm).toLine() for arm in arms.tolist()]

    def fill(self, boxes: Array, colour: str, opacity: float) -> None:
        """Tint boxes, unless too many are in view."""
        boxes = as_rows(boxes)
        boxes, tint = boxes[self.in_view(boxes)], faded(self.shade(colour), opacity)
        if len(boxes) <= MOST_STROKES:
            self.qt.setPen(Qt.PenStyle.NoPen)
            self.qt.setBrush(tint)
            self._draw(self._figures(boxes))
            self.qt.setBrush(Qt.BrushStyle.NoBrush)

    def spotlight(self, boxes: Sequence[Array], dimming: float, background: QImage | None) -> None:
        """Dim all but the boxes. Given the bare `background`, also erase what is inside them."""
        lit = QRegion()
        for box in boxes:
            (figure,) = self._figures(as_rows(box))
            if isinstance(figure, QPolygonF):  # a region holds each of its rows
                figure = figure.intersected(QPolygonF(self.bounds.toRectF()))
            lit = lit.united(QRegion(figure if isinstance(figure, QRect) else figure.toPolygon()))
        self.qt.setClipRegion(QRegion(self.bounds).subtracted(lit))
        self.qt.fillRect(self.bounds, QColor.fromRgbF(0.04, 0.05, 0.07, dimming))
        if background is not None:
            self.qt.setClipRegion(lit)
            self.qt.drawImage(0, 0, background)
        self.qt.setClipping(False)
        self._taken = QRegion()

    def crosses(self, boxes: Array, colour: str, *, small: bool = False) -> None:
        """Draw a cross in the bottom right corner of each box, or beside that of a tiny one."""
        boxes = boxes[self.in_view(boxes)][:MOST_STROKES]
        for box, rect in zip(boxes, self.rects(boxes), strict=True):
            room = min(rect.width(), rect.height())
            side = _SMALL_BADGE if small or room < 2 * _BADGE else _BADGE + 5 * self.large
            inset = side - 1 if room >= 2 * side else 0
            badge = QRect(rect.right() - inset, rect.bottom() - inset, side, side)
            if has_corners(box):  # the corner of its hull may lie on another box
                badge.moveCenter(QPoint(*self._corner(box, box.sum(axis=1).argmax())))
            draw_cross(self.qt, badge, self.shade(colour))

    def keep_clear(self, boxes: Array | None) -> None:
        """From now on, label a box only above it, within its width, and over none of `boxes`."""
        self._kept_clear = None if boxes is None else self.view.boxes(boxes).round()

    def worth_labelling(self, boxes: Array) -> list[int]:
        """Return the indices of the first few boxes in view that are big enough for a label."""
        big_enough = np.flatnonzero(self.in_view(boxes, _SMALLEST_LABELLED))
        return list(big_enough[:_MOST_LABELS].tolist())

    def label(
        self, box: Array, text: str, colour: str, short: str | None = None, *, centred: bool = False
    ) -> None:
        """Put a label where no other is, or not at all. A narrow box gets the `short` text."""
        x1, y1, x2, y2 = self._on_screen(upright(box)[0] if has_corners(box) else box)
        height = self._line_height
        text, width = self._fitted(text, self._widest)
        crowded = self._kept_clear is not None
        room = (1 if crowded or centred else 1.4) * (x2 - x1) + 2
        if short is not None and width > room:
            text, width = self._fitted(short, self._widest)
        if not text or (crowded and width > room) or x2 < 0 or x1 > self.view.width:
            return
        if centred and (y2 < 0 or y1 > self.view.height):
            return
        if centred:
            left, middle = (x1 + x2 - width) // 2, (y1 + y2 - height) // 2
            tops = [middle, middle + height + 1, middle - height - 1]
        else:
            left, tops = x1 - 1, [y1 - height] if crowded else [y1 - height, y1, y2, y2 - height]
        for top in tops:
            if has_corners(box) and not centred:  # at its highest corner, or its lowest
                end = box[:, 1].argmin() if top in (y1 - height, y1) else box[:, 1].argmax()
                left = min(max(self._corner(box, end)[0] - width // 2, x1), max(x2 - width, x1))
            chip = QRect(max(0, min(left, self.view.width - width)), top, width, height)
            if 0 <= top <= self.view.height - height and self._is_free(chip):
                self._chip(chip, text, self.shade(colour))
                return

    def _is_free(self, chip: QRect) -> bool:
        if self._kept_clear is not None:
            x1, y1, x2, y2 = self._kept_clear.T
            beside = (x1 >= chip.right()) | (x2 <= chip.left())
            if not (beside | (y1 >= chip.bottom()) | (y2 <= chip.top())).all():
                return False
        return not self._taken.intersects(chip)

    def heading(self, text: str, colour: str) -> None:
        """Write a line of text in the top left corner of the view."""
        text, width = self._fitted(text, self.view.width - 32)
        self._chip(QRect(8, 8, width + 8, self._line_height + 6), text, colour)

    def _on_screen(self, box: Array) -> list[int]:
        view, most = self.view, max(self.view.width, self.view.height) + _OFF_SCREEN
        shifted = zip(box.tolist(), (view.dx, view.dy) * 2, strict=True)
        return [round(min(max(v * view.scale + d, -_OFF_SCREEN), most)) for v, d in shifted]

    def _corner(self, corners: Array, index: np.intp) -> list[int]:
        return self._on_screen(np.tile(corners[index], 2))[:2]

    def _fitted(self, text: str, most: int) -> tuple[str, int]:
        """Return the text, shortened if need be, and the width of its chip."""
        width = self._font_metrics.horizontalAdvance(text)
        if width > most:
            text = self._font_metrics.elidedText(text, Qt.TextElideMode.ElideMiddle, most)
        return text, min(width, most) + 8

    def _chip(self, chip: QRect, text: str, colour: str) -> None:
        self._taken = self._taken.united(chip)
        paper, letters = _chip_colours(colour)
        self.qt.fillRect(chip, paper)
        self.qt.setPen(letters)
        self.qt.drawText(chip, _ONE_CENTRED_LINE, text)

    def _halo(self, figures: Sequence[QRect | QPolygonF], width: int) -> None:
        if width > 1:
            self._stroke(figures, HALO, width + 2)
        else:  # a shadow on one side only: wide pens are slow, and hide more
            self._stroke([figure.translated(1, 1) for figure in figures], HALO, 1)

    def _stroke(
        self,
        figures: Sequence[QRect | QPolygonF],
        colour: str,
        width: int,
        style: Qt.PenStyle = Qt.PenStyle.SolidLine,
    ) -> None:
        cap, join = Qt.PenCapStyle.FlatCap, Qt.PenJoinStyle.MiterJoin
        self.qt.setPen(QPen(QColor(colour), width, style, cap, join))
        self.qt.setBrush(Qt.BrushStyle.NoBrush)
        self._draw(figures)


def set_font(painter: QPainter, pixels: int, *, bold: bool = False) -> None:
    """Set the size and weight of the painter's font."""
    font = QFont(painter.font())
    font.setPixelSize(pixels)
    font.setWeight(QFont.Weight.DemiBold if bold else QFont.Weight.Normal)
    painter.setFont(font)


def draw_cross(painter: QPainter, badge: QRect, colour: str) -> None:
    """Draw a white cross on a coloured square: the mark of a false positive."""
    painter.save()
    painter.fillRect(badge, QColor(colour))
    painter.setPen(QPen(QColor("white"), badge.width() / 8 + 0.1))
    painter.setRenderHint(QPainter.RenderHint.Antialiasing)
    inset = badge.width() / 4
    arms = badge.toRectF().adjusted(inset, inset, -inset, -inset)
    painter.drawLine(arms.topLeft(), arms.bottomRight())
    painter.drawLine(arms.topRight(), arms.bottomLeft())
    painter.restore()
