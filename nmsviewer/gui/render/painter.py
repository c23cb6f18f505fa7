"""Draw boxes and labels that stay legible on any image."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import groupby, product
from typing import cast

import numpy as np
from pyqtgraph import arrayToQPath
from PySide6.QtCore import QLineF, QRect, Qt
from PySide6.QtGui import QColor, QImage, QPainter, QPen, QPolygonF, QRegion

from nmsviewer.gui.render.density import Density
from nmsviewer.gui.render.figure import (
    STYLES,
    font_of,
    paint_figure,
    polygon_of,
    text_width,
)
from nmsviewer.gui.render.shapes import as_rows, has_corners, upright
from nmsviewer.gui.render.viewport import Projection
from nmsviewer.gui.theme import faded
from nmsviewer.model import Array
from nmsviewer.model.scene import Scene
from nmsviewer.present.figure import Figure
from nmsviewer.present.looks import HALO_OPACITY, THEMES, Look, letters_on, on_light, rgb
from nmsviewer.present.scene import draw_silhouettes

# Past this many boxes in view, strokes are too slow and too fine to tell apart.
MOST_STROKES = 250
_MOST_THIN_STROKES = 600
# Up to this many, there is room to draw and label even the faint ones.
FEW = 24
_MOST_LABELS = 150
_SMALLEST_LABELLED = 7
_OFF_SCREEN = 8
_FAINT = 0.45
_BADGE, _SMALLEST_BADGE = 13, 5
_CORNER = 7
_COVERED_BELOW = 48
"""A label would hide too much of a box that is narrower or lower than this on the screen."""
_CARD, _MOST_CARDS = 3, 5
_WIDEST_LABEL = 20
"""The width at which a label is cut short, in font sizes."""
_HALO = faded("#000000", HALO_OPACITY)
_ONE_CENTRED_LINE = Qt.AlignmentFlag.AlignCenter | Qt.TextFlag.TextSingleLine


def rgba(colour: str, weight: int = 1) -> tuple[int, ...]:
    """Return a colour's red, green and blue, and the `weight` that one outline has in a density."""
    return *rgb(colour), weight


class BoxPainter:
    """Paints boxes, given in image pixels as xyxy or as corners, and keeps their labels apart.

    `large` lines and text are for a scene, and `light` says that the ground is light.
    Pass the same `density` for each frame: it then redraws only the boxes that have changed.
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
        self.qt, self.view, self.ratio = painter, view, ratio
        self.large, self.light = large, light
        self.bounds = QRect(0, 0, view.width, view.height)
        self._density = density or Density()
        self.labelled, self._small_boxes = QRegion(), QRegion()
        """Where the labels lie, and the boxes that labels keep off."""
        self.chips: list[tuple[QRect, int]] = []
        """Each label of a kept box, with that box's row in the input."""
        font_size = 15 if large else 11
        painter.setFont(font_of(font_size, bold=True))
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

    def _rects(self, boxes: Array) -> list[QRect]:
        """Return boxes, or the hulls of rotated ones, as rectangles on the screen."""
        # Dashes along an edge that runs far off screen would take long to lay out.
        most = [self.view.width + _OFF_SCREEN, self.view.height + _OFF_SCREEN] * 2
        corners = np.clip(self.view.boxes(boxes), -_OFF_SCREEN, most).round().astype(int)
        return [QRect(x1, y1, x2 - x1, y2 - y1) for x1, y1, x2, y2 in corners.tolist()]

    def _outlines(self, boxes: Array) -> Sequence[QRect | QPolygonF]:
        if has_corners(boxes):
            return [*map(polygon_of, self.view.points(boxes))]
        return self._rects(boxes)

    def _draw(self, outlines: Sequence[QRect | QPolygonF]) -> None:
        """Draw outlines of one kind with the current pen and brush."""
        if outlines and isinstance(outlines[0], QRect):
            self.qt.drawRects(cast(list[QRect], outlines))
            return
        self.qt.save()
        self.qt.setRenderHint(QPainter.RenderHint.Antialiasing)
        for polygon in cast(list[QPolygonF], outlines):
            self.qt.drawConvexPolygon(polygon)
        self.qt.restore()

    def density(
        self,
        boxes: Array,
        kinds: Array,
        rgbas: Array,
        *,
        bold: bool = False,
        recurring: bool = False,
        thick_from: int = 256,
    ) -> None:
        """Draw many outlines at once, box i in `rgbas[kinds[i]]`: RGB and a weight.

        `recurring` says that the next frame will draw the same boxes. See `Density.render`.
        """
        density = self._density if recurring else self._density.spare
        # The time goes with the pixels, so leave out the columns beside the boxes.
        view, reach = self.view, np.multiply(density.reach(boxes), self.view.scale) + self.view.dx
        left, right = np.add(reach, (-4, 8)).clip(0, view.width).astype(int).tolist()
        left -= left % 4  # a whole number of pixels, at ratios such as 1.25
        if right > left:
            part = replace(view, dx=view.dx - left, width=right - left)
            image = density.render(
                part, self.ratio, boxes, kinds, rgbas, bold=bold, thick_from=thick_from
            )
            self.qt.drawImage(left, 0, image)

    def outline(
        self,
        boxes: Array,
        colours: str | Sequence[str],
        which: Array | None = None,
        *,
        width: int = 2,
        style: Qt.PenStyle = Qt.PenStyle.SolidLine,
    ) -> None:
        """Outline boxes in one colour, or box i in `colours[which[i]]`. The last lies on top."""
        boxes = as_rows(boxes)
        palette = [*map(self.shade, [colours] if isinstance(colours, str) else colours)]
        which = np.zeros(len(boxes), np.int32) if which is None else which
        visible = self.in_view(boxes)
        if np.count_nonzero(visible) > (MOST_STROKES if width > 1 else _MOST_THIN_STROKES):
            bold = width > 1 and self.has_room_for_bold(boxes[visible])
            rgbas = np.array([rgba(colour, 1 if bold else 4) for colour in palette])
            self.density(boxes, which, rgbas, bold=bold)
            return
        outlines, which = self._outlines(boxes[visible]), which[visible]
        if self.large:
            width += width > 1 or style == Qt.PenStyle.SolidLine
        if not self.light:
            self._halo(outlines, width)
        for index, run in groupby(range(len(which)), which.tolist().__getitem__):
            own = [outlines[i] for i in run]
            self._stroke(own, QColor(palette[index]), width, style)

    def has_room_for_bold(self, boxes: Array) -> bool:
        """Return whether bold outlines of these boxes would leave gaps, and not make a blot."""
        x1, y1, x2, y2 = self.view.boxes(boxes).T
        return bool(4 * (x2 - x1 + y2 - y1).sum() < 0.6 * self.view.width * self.view.height)

    def thin_outline(self, boxes: Array, colour: str) -> None:
        """Outline boxes thinly: solid if they are few, or else brighter where they pile up."""
        if len(boxes) <= FEW:
            self.outline(boxes, colour, width=1)
        else:
            self.density(boxes, np.zeros(len(boxes)), np.array([rgba(self.shade(colour), 6)]))

    def winners(
        self,
        boxes: Array,
        colours: Sequence[str],
        which: Array | None = None,
        *,
        small: bool = False,
    ) -> None:
        """Outline kept boxes in the boldest line. `small` is for a view of small boxes."""
        self.outline(boxes, colours, which, width=int(Look.KEPT.value.width) - small)

    def stacks(self, boxes: Array, cards: Array, colours: Sequence[str], which: Array) -> None:
        """Draw the edges of up to `cards[i]` boxes under box i, as of a stack of cards.

        A stack is at most about a third as deep as its box is wide.
        """
        corners = self.view.corners(boxes)
        sides = np.roll(corners, -1, axis=1) - corners
        lengths = np.linalg.norm(sides, axis=2).clip(1e-6)
        cards = np.minimum(cards, np.clip(lengths.min(axis=1) // (3 * _CARD), 1, _MOST_CARDS))
        box, card = np.nonzero(np.arange(_MOST_CARDS) < cards[:, None])
        # Of a card, the two sides at the lowest corner show, and a little of the other two.
        around = (corners.sum(axis=2).argmax(axis=1)[:, None] + np.arange(-1, 2)) % 4
        first, lowest, last = np.take_along_axis(corners, around[..., None], 1).transpose(1, 0, 2)
        ahead, back = (
            _CARD * (end - lowest) / np.linalg.norm(end - lowest, axis=1)[:, None].clip(1e-6)
            for end in (first, last)
        )
        edge = np.stack([first + back, first, lowest, last, last + ahead], axis=1)
        points = edge[box] - (ahead + back)[box, None] * (card[:, None, None] + 1.2)
        self.qt.save()
        self.qt.setRenderHint(QPainter.RenderHint.Antialiasing, has_corners(boxes))
        for index in np.unique(which[box]).tolist():
            x, y = points[which[box] == index].reshape(-1, 2).T
            self.qt.setPen(faded(self.shade(colours[index]), 0.85))
            self.qt.drawPath(arrayToQPath(x, y, np.arange(len(x)) % 5 < 4, finiteCheck=False))
        self.qt.restore()

    def mark(self, boxes: Array, look: Look, *, small: bool = False) -> None:
        """Draw N shapes of one kind. `small` is for a view of small boxes."""
        colour, width, dashes, _ = look.value
        if not len(boxes):
            return
        if look is Look.REGION:
            self._mark_corners(boxes, colour)
        else:
            self.outline(boxes, colour, width=max(int(width) - small, 1), style=STYLES[dashes])
        if look is Look.FP:
            self.flag(boxes)

    def faint(self, boxes: Array, look: Look) -> None:
        """Draw shapes in a thin, half transparent line of their kind, unless they are too many."""
        boxes, (colour, _, dashes, _) = boxes[self.in_view(boxes)], look.value
        if len(boxes) <= _MOST_THIN_STROKES:
            self._stroke(self._outlines(boxes), faded(colour, _FAINT), 1, STYLES[dashes])

    def figure(self) -> Figure:
        """Return an empty figure in screen pixels, for this ground. `paint_figure` draws it."""
        return Figure(THEMES["light" if self.light else "dark"], measure=text_width)

    def silhouettes(self, scene: Scene) -> None:
        """Draw the silhouettes of a scene's objects."""
        draw_silhouettes(figure := self.figure(), scene, self.view.points)
        paint_figure(self.qt, figure)

    def _mark_corners(self, boxes: Array, colour: str) -> None:
        """Mark only the four corners of each box, unless too many are in view."""
        boxes = boxes[self.in_view(boxes)]
        if len(boxes) > MOST_STROKES:
            return
        starts = self.view.corners(boxes)
        sides = np.stack([np.roll(starts, step, axis=1) for step in (1, -1)]) - starts
        lengths = np.linalg.norm(sides, axis=-1, keepdims=True)
        ends = starts + sides * _CORNER / np.maximum(lengths, 3 * _CORNER)
        arms = np.concatenate(np.broadcast_arrays(starts, ends), axis=-1).reshape(-1, 4).round()
        for pen, shift in ((_HALO, 1), (QColor(self.shade(colour)), 0)):
            self.qt.setPen(pen)
            self.qt.drawLines([QLineF(*arm) for arm in (arms + shift).tolist()])

    def fill(self, boxes: Array, colour: str, opacity: float) -> None:
        """Tint boxes, unless too many are in view."""
        boxes = as_rows(boxes)
        boxes, tint = boxes[self.in_view(boxes)], faded(self.shade(colour), opacity)
        if len(boxes) <= MOST_STROKES:
            self.qt.setPen(Qt.PenStyle.NoPen)
            self.qt.setBrush(tint)
            self._draw(self._outlines(boxes))
            self.qt.setBrush(Qt.BrushStyle.NoBrush)

    def spotlight(self, boxes: Sequence[Array], background: QImage) -> None:
        """Dim all but the boxes, and leave only the bare `background` inside them."""
        lit = QRegion()
        for box in boxes:
            (outline,) = self._outlines(as_rows(box))
            if isinstance(outline, QPolygonF):  # a region holds each of its rows
                outline = outline.intersected(QPolygonF(self.bounds.toRectF()))
            lit = lit.united(
                QRegion(outline if isinstance(outline, QRect) else outline.toPolygon())
            )
        self.qt.fillRect(self.bounds, QColor.fromRgbF(0.04, 0.05, 0.07, 0.6))
        self.qt.save()
        self.qt.setClipRegion(lit.intersected(self.bounds))
        self.qt.drawImage(0, 0, background)
        self.qt.restore()
        self.labelled, self._small_boxes = QRegion(), QRegion()

    def flag(self, boxes: Array) -> None:
        """Put a “!” in the bottom right corner of each box, unless too many are in view."""
        boxes = boxes[self.in_view(boxes)]
        if not 0 < len(boxes) <= _MOST_THIN_STROKES:
            return
        screen = self.view.boxes(boxes)
        room = (screen[:, 2:] - screen[:, :2]).min(axis=1, keepdims=True)
        sides = np.clip(room // 4 * 2 + 3, _SMALLEST_BADGE, _BADGE + 4 * self.large)
        starts = screen[:, 2:] - sides
        if has_corners(boxes):  # the corner of a hull may lie on another box
            lowest = boxes[np.arange(len(boxes)), boxes.sum(axis=2).argmax(axis=1)]
            starts = self.view.points(lowest) - sides / 2
        red, white = self.shade(Look.FP.value.colour), "white"
        parts = (red, 0, 0, 1, 1), (white, 0.41, 0.15, 0.2, 0.45), (white, 0.41, 0.72, 0.2, 0.15)
        self.qt.setPen(Qt.PenStyle.NoPen)
        for colour, *part in parts:
            rects = (sides * part).round() + np.hstack([starts.round(), 0 * starts])
            self.qt.setBrush(QColor(colour))
            self.qt.drawRects([QRect(*rect) for rect in rects.astype(int).tolist()])
        self.qt.setBrush(Qt.BrushStyle.NoBrush)

    def worth_labelling(self, boxes: Array) -> list[int]:
        """Return the indices of the first few boxes in view that are big enough for a label."""
        big_enough = np.flatnonzero(self.in_view(boxes, _SMALLEST_LABELLED))
        return list(big_enough[:_MOST_LABELS].tolist())

    def label(
        self, box: Array, text: str, colour: str, short: str | None = None, *, centred: bool = False
    ) -> QRect | None:
        """Label a box and return where, if a place is free. A narrow box gets the `short` text."""
        x1, y1, x2, y2 = self._on_screen(upright(box)[0] if has_corners(box) else box)
        height = self._line_height
        text, width = self._fitted(text, self._widest)
        room = (1 if centred else 1.4) * (x2 - x1) + 2
        if short is not None and width > room:
            text, width = self._fitted(short, self._widest)
        if not text or x2 < 0 or x1 > self.view.width:
            return None
        if centred and (y2 < 0 or y1 > self.view.height):
            return None
        if centred:
            left, middle = (x1 + x2 - width) // 2, (y1 + y2 - height) // 2
            tops = [middle, middle + height + 1, middle - height - 1]
        else:
            left, tops = x1 - 1, [y1 - height, y1, y2, y2 - height]
        for top in tops:
            if has_corners(box) and not centred:  # at its highest corner, or its lowest
                end = box[:, 1].argmin() if top in (y1 - height, y1) else box[:, 1].argmax()
                left = min(max(self._corner(box, end)[0] - width // 2, x1), max(x2 - width, x1))
            chip = QRect(max(0, min(left, self.view.width - width)), top, width, height)
            is_taken = self._small_boxes.intersects(chip) or self.labelled.intersects(chip)
            if 0 <= top <= self.view.height - height and not is_taken:
                self._chip(chip, text, self.shade(colour))
                return chip
        return None

    def keep_clear(self, boxes: Array) -> None:
        """Keep later labels off those of the boxes that are small."""
        for rect in self._rects(boxes):
            if min(rect.width(), rect.height()) < _COVERED_BELOW:
                self._small_boxes += rect

    def tally(
        self, boxes: Array, texts: Sequence[str], colours: Sequence[str]
    ) -> list[QRect | None]:
        """Write a few letters beside each box or else in it. Return where, if a place was free."""
        chips, height = list[QRect | None](), self._line_height - 3
        for rect, text, colour in zip(self._rects(boxes), texts, colours, strict=True):
            width = self._font_metrics.horizontalAdvance(text) + 2
            chips.append(chip := self._place(rect, width, height, rotated=has_corners(boxes)))
            if chip:
                self._chip(chip, text, self.shade(colour))
        return chips

    def _place(self, box: QRect, width: int, height: int, *, rotated: bool) -> QRect | None:
        """Return a free place beside a box or else, unless that would hide the box, in it."""
        x1, y1, x2, y2 = box.x(), box.y(), box.x() + box.width(), box.y() + box.height()
        lefts, tops = [x1 - 1, x2 - width + 1], [y1, y2 - height]
        if rotated:  # the corners of its hull may lie on other boxes
            lefts, tops = [(x1 + x2 - width) // 2], [(y1 + y2 - height) // 2]
        beside = [*product(lefts, (y1 - height, y2)), *product((x1 - width, x2), tops)]
        has_room = box.width() * box.height() >= 1.5 * width * height
        for place in [*beside, *product(lefts, tops * has_room)]:
            chip = QRect(*place, width, height)
            is_taken = place in beside and self._small_boxes.intersects(chip)
            if not (is_taken or self.labelled.intersects(chip)) and self.bounds.contains(chip):
                return chip
        return None

    def keep_labels_in_circle(self) -> None:
        """Keep later labels within the largest circle that fits the view."""
        self.labelled += QRegion(self.bounds) - QRegion(self.bounds, QRegion.RegionType.Ellipse)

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
        return text, min(width, most) + 6

    def _chip(self, chip: QRect, text: str, colour: str) -> None:
        self.labelled += chip
        self.qt.fillRect(chip, QColor(colour))
        self.qt.setPen(QColor(letters_on(colour)))
        self.qt.drawText(chip, _ONE_CENTRED_LINE, text)

    def _halo(self, outlines: Sequence[QRect | QPolygonF], width: int) -> None:
        if width > 1:
            self._stroke(outlines, _HALO, width + 2)
        else:  # a shadow on one side only: wide pens are slow, and hide more
            self._stroke([outline.translated(1, 1) for outline in outlines], _HALO, 1)

    def _stroke(
        self,
        outlines: Sequence[QRect | QPolygonF],
        colour: QColor,
        width: int,
        style: Qt.PenStyle = Qt.PenStyle.SolidLine,
    ) -> None:
        cap, join = Qt.PenCapStyle.FlatCap, Qt.PenJoinStyle.MiterJoin
        self.qt.setPen(QPen(colour, width, style, cap, join))
        self.qt.setBrush(Qt.BrushStyle.NoBrush)
        self._draw(outlines)
