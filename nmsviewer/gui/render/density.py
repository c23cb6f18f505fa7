"""Draw any number of box outlines in about the same time.

An outline is a filled box minus a smaller one, and a filled box is four corners in a table of
differences. One running sum then gives each pixel the colour of all the outlines that cross it,
which shows density where lines drawn over each other would be a smear.
Rotated outlines have no such short cut, and are added pixel by pixel.

Two channels share an int64, which halves the additions. A difference may borrow from the upper
half, but each finished sum is positive and fits its own.
"""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache, cached_property, partial

import numpy as np
from PySide6.QtGui import QColor, QImage, QPainter

from nmsviewer.gui.render.figure import polygon_of
from nmsviewer.gui.render.shapes import has_corners
from nmsviewer.gui.render.viewport import Projection
from nmsviewer.model import Array
from nmsviewer.runtime.jit import inlined, is_cached, kernel

# Each further thousand outlines in view makes one count for less, so that piles do not saturate.
_OUTLINES_PER_DIMMING = 1000
_HALF_WAY = 3
"""The weight at which a few outlines are half opaque."""
_LOWER = 0xFFFFFFFF
_plain = threading.Event()


class Density:
    """Renders outlines. Given the same boxes again, it redraws only those whose kind changed."""

    def __init__(self) -> None:
        self._memory = self._table = self._boxes = self._kinds = np.zeros(0)
        self._look: object = None
        self._in_view = 0
        self._reach: tuple[Array | None, tuple[float, float]] = None, (0, 0)

    @cached_property
    def spare(self) -> "Density":
        """Another, for boxes that are drawn only once."""
        return Density()

    def reach(self, boxes: Array) -> tuple[float, float]:
        """Return the least and the greatest x of some shapes."""
        if boxes is not self._reach[0]:
            xs = boxes.reshape(-1)[::2]
            self._reach = boxes, (float(xs.min(initial=np.inf)), float(xs.max(initial=-np.inf)))
        return self._reach[1]

    def render(
        self,
        view: Projection,
        ratio: float,
        boxes: Array,
        kinds: Array,
        rgbas: Array,
        *,
        bold: bool,
        thick_from: int = 256,
    ) -> QImage:
        """Return the outlines of N shapes, as a transparent image the size of the view.

        `rgbas[kind]` is red, green, blue and a weight, which is 0 to leave a box out.
        `bold` lines are opaque and twice as thick. Kinds from `thick_from` on are that thick too.
        """
        width, height = round(view.width * ratio), round(view.height * ratio)
        image = QImage(width, height, QImage.Format.Format_ARGB32_Premultiplied)
        image.setDevicePixelRatio(ratio)
        if _plain.is_set() and len(boxes):  # `warm_up` has no boxes, and must reach the kernels
            _draw_plainly(image, view, boxes, rgbas[kinds.astype(int)])
            return image
        thick_from, colours = 0 if bold else thick_from, _packed(rgbas)
        look = view, ratio, thick_from, rgbas.tobytes()
        add = partial(_add_shapes, view=view, ratio=ratio, thick_from=thick_from)
        if boxes is self._boxes and look == self._look:
            changed = np.flatnonzero(kinds != self._kinds)
            redo = partial(add, self._table, boxes.take(changed, axis=0))
            self._in_view += redo(kinds[changed], colours) - redo(self._kinds[changed], -colours)
        else:
            shape = height + 1, width + 1, 2
            if len(self._memory) < np.prod(shape):  # new memory is slow to write to at first
                self._memory = np.empty(np.prod(shape), np.int64)
            self._table = self._memory[: np.prod(shape)].reshape(shape)
            self._table.fill(0)
            self._in_view = add(self._table, boxes, kinds, colours)
        self._boxes, self._kinds, self._look = boxes, kinds, look

        pixels = np.frombuffer(image.bits(), np.uint32).reshape(height, width)
        dimmed = _HALF_WAY + self._in_view / _OUTLINES_PER_DIMMING
        most, half_way = (1.0, 0.0) if bold else (0.9, dimmed)
        columns, sums = np.zeros(2 * (width + 1), np.int64), np.empty((2, width), np.int64)
        table = self._table.reshape(height + 1, -1)
        _sum_into_pixels(table, has_corners(boxes), columns, sums, pixels, most, half_way)
        return image


def is_compiled() -> bool:
    """Return whether the window has drawn outlines on this computer before."""
    return is_cached(_sum_into_pixels)


@contextmanager
def drawn_plainly() -> Iterator[None]:
    """Meanwhile, outlines are drawn one by one with Qt, which needs nothing compiled."""
    _plain.set()
    try:
        yield
    finally:
        _plain.clear()


def _draw_plainly(image: QImage, view: Projection, boxes: Array, rgbas: Array) -> None:
    """Draw each box in its row of `rgbas`."""
    image.fill(0)
    corners = view.corners(boxes)
    with QPainter(image) as painter:
        for row in np.flatnonzero(rgbas[:, 3]).tolist():
            red, green, blue, weight = rgbas[row].tolist()
            painter.setPen(QColor(red, green, blue, 255 * weight // (weight + _HALF_WAY)))
            painter.drawConvexPolygon(polygon_of(corners[row]))


@cache
def warm_up(*, rotated: bool) -> None:
    """Compile or load the loops, so that the GUI thread never has to."""
    view = Projection(1.0, 0.0, 0.0, 1, 1)
    boxes = np.zeros((0, 4, 2) if rotated else (0, 4))
    Density().render(view, 1.0, boxes, np.zeros(0), np.zeros((1, 4)), bold=False)


def _packed(rgbas: Array) -> Array:
    """Return red with green and blue with the weight, the colours multiplied by it."""
    weighted = rgbas.astype(np.int64)
    weighted[..., :3] *= weighted[..., 3:]
    packed: Array = weighted[..., ::2] << 32 | weighted[..., 1::2]
    return packed


def _add_shapes(
    table: Array,
    boxes: Array,
    kinds: Array,
    colours: Array,
    *,
    view: Projection,
    ratio: float,
    thick_from: int,
) -> int:
    """Add outlines to the table, and return how many are in view."""
    if rotated := has_corners(boxes):
        # Going down the screen keeps the pixels that are added to in the cache.
        rows = np.clip(boxes[:, 0, 1] * view.scale + view.dy, 0, view.height).astype(np.uint16)
        order = np.argsort(rows, kind="stable")
        boxes, kinds = boxes.take(order, axis=0), kinds.take(order)
    return (_add_polygons if rotated else _add_outlines)(
        table,
        np.require(boxes, np.float64 if rotated else np.float32, ("C", "W")),
        np.require(kinds, np.uint8, ("C", "W")),
        colours,
        (view.scale * ratio, view.dx * ratio, view.dy * ratio),
        np.rint(ratio * (1 + (np.arange(len(colours)) >= thick_from))).astype(np.int64),
    )


@kernel
def _add_outlines(
    differences: Array,
    boxes: Array,
    kinds: Array,
    rgbas: Array,
    transform: tuple[float, float, float],
    thickness: Array,
) -> int:
    height, width = differences.shape[0] - 1, differences.shape[1] - 1
    scale, dx, dy = transform
    drawn = 0
    for i in range(len(boxes)):
        red_green, blue_weight = rgbas[kinds[i], 0], rgbas[kinds[i], 1]
        if blue_weight == 0:
            continue
        left, right = boxes[i, 0] * scale + dx, boxes[i, 2] * scale + dx + 1
        top, bottom = boxes[i, 1] * scale + dy, boxes[i, 3] * scale + dy + 1
        if right < 0 or bottom < 0 or left > width or top > height:
            continue
        drawn += 1
        for inset, sign in ((0, 1), (thickness[kinds[i]], -1)):
            x1, x2 = int(min(max(left + inset, 0), width)), int(min(max(right - inset, 0), width))
            y1, y2 = int(min(max(top + inset, 0), height)), int(min(max(bottom - inset, 0), height))
            if x1 < x2 and y1 < y2:
                _add(differences, x1, y1, sign * red_green, sign * blue_weight)
                _add(differences, x2, y1, -sign * red_green, -sign * blue_weight)
                _add(differences, x1, y2, -sign * red_green, -sign * blue_weight)
                _add(differences, x2, y2, sign * red_green, sign * blue_weight)
    return drawn


@kernel
def _add_polygons(
    totals: Array,
    corners: Array,
    kinds: Array,
    rgbas: Array,
    transform: tuple[float, float, float],
    thickness: Array,
) -> int:
    size = totals.shape[1] - 1, totals.shape[0] - 1
    scale, dx, dy = transform
    drawn = 0
    for i in range(len(corners)):
        colour = rgbas[kinds[i], 0], rgbas[kinds[i], 1]
        seen = False
        for k in range(4 if colour[1] else 0):
            start = corners[i, k - 1, 0] * scale + dx, corners[i, k - 1, 1] * scale + dy
            end = corners[i, k, 0] * scale + dx, corners[i, k, 1] * scale + dy
            seen |= _add_line(totals, size, start, end, thickness[kinds[i]], colour)
        drawn += seen
    return drawn


@inlined
def _add_line(
    totals: Array,
    size: tuple[int, int],
    start: tuple[float, float],
    end: tuple[float, float],
    thickness: int,
    colour: tuple[int, int],
) -> bool:
    """Add a line, stepping along its longer axis u. Return whether any of it is in view."""
    steep = abs(end[1] - start[1]) > abs(end[0] - start[0])
    (u0, v0), (u1, v1) = (start[::-1], end[::-1]) if steep else (start, end)
    length, breadth = size[::-1] if steep else size
    if u0 == u1 or max(v0, v1) < 0 or min(v0, v1) > breadth:
        return False
    slope, seen = (v1 - v0) / (u1 - u0), False
    first, last = min(max(min(u0, u1) + 0.5, 0), length), min(max(max(u0, u1) + 0.5, 0), length)
    for u in range(int(first), int(last)):
        edge = v0 + slope * (u + 0.5 - u0) - (thickness - 1) / 2
        if 0 <= edge < breadth - thickness + 1:
            seen = True
            for v in range(int(edge), int(edge) + thickness):
                _add(totals, v if steep else u, u if steep else v, colour[0], colour[1])
    return seen


@inlined
def _add(differences: Array, x: int, y: int, red_green: int, blue_weight: int) -> None:
    differences[np.uint32(y), np.uint32(x), 0] += red_green
    differences[np.uint32(y), np.uint32(x), 1] += blue_weight


@kernel
def _sum_into_pixels(
    table: Array,
    summed: bool,
    columns: Array,
    sums: Array,
    pixels: Array,
    most: float,
    half_way: float,
) -> None:
    """Fill `pixels` from a table of differences, or from one that is `summed` already.

    Opacity tends to `most`, and is half of it at a weight of `half_way`.
    """
    height, width = pixels.shape
    for y in range(height):
        if summed:
            for x in range(width):
                sums[0, x], sums[1, x] = table[y, 2 * x], table[y, 2 * x + 1]
        else:
            for k in range(len(columns)):
                columns[k] += table[y, k]
            red_green = blue_weight = 0
            for x in range(width):
                red_green += columns[2 * x]
                blue_weight += columns[2 * x + 1]
                sums[0, x], sums[1, x] = red_green, blue_weight
        for x in range(width):  # apart from the running sum, this loop is vectorised
            red, green = np.float32(sums[0, x] >> 32), np.float32(sums[0, x] & _LOWER)
            blue, weight = np.float32(sums[1, x] >> 32), np.float32(sums[1, x] & _LOWER)
            share = np.float32(most) / (max(weight, np.float32(1)) + np.float32(half_way))
            alpha = np.float32(255) * weight
            pixel = np.int32(alpha * share) << 24 | np.int32(red * share) << 16
            pixels[y, x] = pixel | np.int32(green * share) << 8 | np.int32(blue * share)
