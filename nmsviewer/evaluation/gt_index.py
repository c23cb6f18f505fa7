"""The float64 spatial index and overlap that matching and diagnosis share.

The index knows only upright hulls. It files each group of objects in a grid, by their top left
corners. The grid wraps around, so its size depends on their number, however far apart they lie.
Only areas and `exact_overlap` use a box's shape, and only `_window` needs it to fill its hull.
A box's `polygon` is 1 x K x 2 if it and the objects are rotated, and otherwise has no rows.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from nmsviewer.model import Array, geometry
from nmsviewer.runtime.jit import inlined, kernel
from nmsviewer.suppression.polygons import NO_POLYGONS, polygon_area, shared_area

Xywh = tuple[float, float, float, float]

_FEW = 8
"""So few objects are quicker to try one by one."""
_CELLS = 16
"""A grid has fewer cells than this for each object, and at least a quarter as many."""


class GtIndex(NamedTuple):
    """Ground truth objects, in groups of consecutive rows that are searched one at a time."""

    hulls: Array
    """float64 x1 y1 x2 y2."""
    areas: Array
    crowd: Array
    pixel: float
    """Added to each width and height: 1 where pixels are inclusive."""
    grids: Array
    """At a group's first row: the cells on a side, the cells in a pixel, and the longest side."""
    heads: Array
    """From `_CELLS` times that row: the first object of each cell, then the first crowd; or -1."""
    following: Array
    """For each object, the next in its list, or -1."""
    corners: Array
    """The polygons of the objects, or none if they are upright."""


def make_index(
    hulls: Array,
    sides: Array,
    crowd: Array,
    starts: Array,
    pixel: float,
    corners: Array | None = None,
) -> GtIndex:
    """Return an index of the groups `starts[g]:starts[g + 1]`.

    `sides` are widths and heights. Polygons, if `corners` gives them, get no extra pixel.
    """
    count, areas = len(hulls), (sides[:, 0] + pixel) * (sides[:, 1] + pixel)
    if corners is not None:
        areas, pixel = geometry.polygon_area(corners), 0
        shared_area.load()
    lists = np.empty(_CELLS * count, np.int32), np.empty(count, np.int32)
    index = GtIndex(
        hulls, areas, crowd, float(pixel), np.empty((count, 3)), *lists, polygons(corners)
    )
    _fill_grids(index, starts)
    return index


def polygons(corners: Array | None) -> Array:
    """Return the `corners` of some boxes in the form that kernels read."""
    return NO_POLYGONS if corners is None else corners


@inlined
def exact_area(box: Xywh, polygon: Array) -> Any:
    """Return the area of a box."""
    return polygon_area(polygon[0]) if len(polygon) else box[2] * box[3]


@inlined
def exact_overlap(index: GtIndex, k: int, box: Xywh, polygon: Array) -> float:
    """Return the IoU of `box` with object `k`, or for a crowd the share of `box` inside it."""
    (x, y, w, h), hulls, pixel = box, index.hulls, index.pixel
    width = min(x + w, hulls[k, 2]) - max(x, hulls[k, 0]) + pixel
    height = min(y + h, hulls[k, 3]) - max(y, hulls[k, 1]) + pixel
    shared, area = max(width, 0.0) * max(height, 0.0), (w + pixel) * (h + pixel)
    if len(polygon):
        area = polygon_area(polygon[0])
        shared = shared and min(shared_area(polygon[0], index.corners[k]), area, index.areas[k])
    if shared > 0:
        return float(shared / (area if index.crowd[k] else area + index.areas[k] - shared))
    return 0.0


@inlined
def find_overlapping(
    index: GtIndex,
    first: int,
    end: int,
    box: Xywh,
    polygon: Array,
    least: float,
    near: Array,
    overlaps: Array,
) -> int:
    """List in `near` those of the group `first:end` that overlap `box` by `least`; count them."""
    of_hulls = min(least, 1e-12) if len(polygon) else least
    count = 0
    for n in range(_list_nearby(index, first, end, box, of_hulls, near)):
        k = near[n]
        near[count], overlaps[count] = k, exact_overlap(index, k, box, polygon)
        count += overlaps[count] >= least
    return count


@inlined
def _list_nearby(index: GtIndex, first: int, end: int, box: Xywh, least: float, near: Array) -> int:
    """List in `near` those of the group whose hull may overlap `box` by `least`; count them."""
    if end - first > _FEW and least > 0:
        grid = index.grids[first]
        side, scale, longest = int(grid[0]), grid[1], grid[2]
        left, right = _window(box[0], box[2] + index.pixel, least, longest, scale, side)
        top, bottom = _window(box[1], box[3] + index.pixel, least, longest, scale, side)
        if (right - left) * (bottom - top) < 2 * (end - first):
            count = 0
            for row in range(top, bottom):
                for column in range(left, right):
                    cell = first * _CELLS + _cell(row, column, side)
                    count = _list_cell(index, cell, near, count)
            return _list_cell(index, first * _CELLS + side * side, near, count)  # the crowds
    for n in range(end - first):
        near[n] = end - 1 - n
    return end - first


@inlined
def _list_cell(index: GtIndex, cell: int, near: Array, count: int) -> int:
    """Append the objects of a cell to the first `count` of `near`, and return the new count."""
    k = index.heads[cell]
    while k >= 0:
        near[count], k = k, index.following[k]
        count += 1
    return count


@kernel
def _fill_grids(index: GtIndex, starts: Array) -> None:
    hulls = index.hulls
    for group in range(len(starts) - 1):
        first, end = starts[group], starts[group + 1]
        if end - first <= _FEW:
            continue
        side, log_size, longest = 1, 0.0, 0.0
        while 4 * side * side < _CELLS * (end - first):
            side *= 2
        for k in range(first, end):
            size = max(hulls[k, 2] - hulls[k, 0], hulls[k, 3] - hulls[k, 1], 1e-9) + index.pixel
            log_size += math.log(size)
            longest = longest if index.crowd[k] else max(longest, size)
        scale = math.exp(-log_size / (end - first))  # a geometric mean is robust to one huge box
        index.grids[first, 0], index.grids[first, 1], index.grids[first, 2] = side, scale, longest
        heads = index.heads[first * _CELLS :]
        heads[: side * side + 1] = -1
        for k in range(first, end):
            cell = _cell(_step(hulls[k, 1], scale), _step(hulls[k, 0], scale), side)
            cell = side * side if index.crowd[k] else cell  # no window bounds where a crowd starts
            index.following[k], heads[cell] = heads[cell], k


@inlined
def _window(
    start: float, length: float, least: float, longest: float, scale: float, side: int
) -> tuple[int, int]:
    """Return the steps, along one axis, at which an object can start and reach an IoU of `least`.

    Two upright boxes overlap no more than their extents on an axis do, which gives both bounds.
    With a `least` near 0, the window holds every hull that touches.
    """
    least *= 0.999  # room for rounding
    if length * least > longest:
        return 0, 0
    first = _step(start - min(length / least - length, longest), scale)
    return first, min(_step(start + length - length * least, scale) + 1, first + side)


@inlined
def _step(position: float, scale: float) -> int:
    return math.floor(min(max(position * scale, -1e15), 1e15))


@inlined
def _cell(row: int, column: int, side: int) -> int:
    return (row & (side - 1)) * side + (column & (side - 1))
