"""Draw boxes that stay legible on any image."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import groupby
from typing import cast

import numpy as np
from pyqtgraph import arrayToQPath
from PySide6.QtCore import QLineF, QRect, Qt
from PySide6.QtGui import QColor, QImage, QPainter, QPen, QPolygonF, QRegion

from nmsviewer.gui.render.density import Density
from nmsviewer.gui.render.figure import STYLES, paint_figure, polygon_of, text_width
from nmsviewer.gui.render.labeller import Labeller
from nmsviewer.gui.render.shapes import as_rows, has_corners
from nmsviewer.gui.render.viewport import Projection
from nmsviewer.gui.theme import faded
from nmsviewer.model import Array
from nmsviewer.model.scene import Scene
from nmsviewer.present.figure import Figure
from nmsviewer.present.looks import HALO_OPACITY, THEMES, Look, on_light, rgb
from nmsviewer.present.scene import draw_silhouettes

# Past this many boxes in view, strokes are too slow and too fine to tell apart.
MOST_STROKES = 250
_MOST_THIN_STROKES = 600
# Up to this many, there is room to draw and label even the faint ones.
FEW = 24
_FAINT = 0.45
_BADGE, _SMALLEST_BADGE = 13, 5
_CORNER = 7
_CARD, _MOST_CARDS = 3, 5
_HALO = faded("#000000", HALO_OPACITY)


def rgba(colour: str, weight: int = 1) -> tuple[int, ...]:
    """Return a colour's red, green and blue, and the `weight` that one outline has in a density."""
    return *rgb(colour), weight


class BoxPainter:
    """Paints boxes, given in image pixels as xyxy or as corners.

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
        self._density = density or Density()
        self.labels = Labeller(painter, view, large=large, light=light)

    def shade(self, colour: str) -> str:
        """Return a box's colour as it is drawn on this ground."""
        return on_light(colour) if self.light else colour

    def _outlines(self, boxes: Array) -> Sequence[QRect | QPolygonF]:
        if has_corners(boxes):
            return [*map(polygon_of, self.view.points(boxes))]
        return self.view.rects(boxes)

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
        visible = self.view.shows(boxes)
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
        boxes, (colour, _, dashes, _) = boxes[self.view.shows(boxes)], look.value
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
        boxes = boxes[self.view.shows(boxes)]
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
        boxes, tint = boxes[self.view.shows(boxes)], faded(self.shade(colour), opacity)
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
                outline = outline.intersected(QPolygonF(self.view.bounds.toRectF()))
            lit = lit.united(
                QRegion(outline if isinstance(outline, QRect) else outline.toPolygon())
            )
        self.qt.fillRect(self.view.bounds, QColor.fromRgbF(0.04, 0.05, 0.07, 0.6))
        # The clipping is done apart: in an SVG, Qt would never return to the picture's own clip.
        cut_out = QImage(background.size(), QImage.Format.Format_ARGB32_Premultiplied)
        cut_out.setDevicePixelRatio(background.devicePixelRatio())
        cut_out.fill(0)
        with QPainter(cut_out) as on_cut_out:
            on_cut_out.setClipRegion(lit.intersected(self.view.bounds))
            on_cut_out.drawImage(0, 0, background)
        self.qt.drawImage(0, 0, cut_out)
        self.labels.forget()

    def flag(self, boxes: Array) -> None:
        """Put a “!” in the bottom right corner of each box, unless too many are in view."""
        boxes = boxes[self.view.shows(boxes)]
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
