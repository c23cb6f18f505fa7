"""Boxes as they are drawn: a shape is x1 y1 x2 y2 or, if it is rotated, 4 x 2 corners.

The painter takes either kind, one or N of them, so that its callers need not know which.
"""

import numpy as np
from PySide6.QtCore import QPointF

from nmsviewer.gui.render.figure import polygon_of
from nmsviewer.model import Array
from nmsviewer.model.geometry import hulls, polygon_area
from nmsviewer.present.figure import Rect, polygon


def has_corners(boxes: Array) -> bool:
    """Return whether one shape, or several, are rotated."""
    return bool(boxes.shape[-1] == 2)


def as_rows(boxes: Array) -> Array:
    """Return one shape, or several, as N x 4 or N x 4 x 2."""
    return boxes.reshape((-1, 4, 2) if has_corners(boxes) else (-1, 4))


def upright(boxes: Array) -> Array:
    """Return the upright box around each shape, N x 4."""
    return hulls(as_rows(boxes)) if has_corners(boxes) else as_rows(boxes)


def area_of(box: Array) -> float:
    """Return the area of one shape."""
    return float(polygon_area(polygon(box)[None])[0])


def shared_polygon(a: Array, b: Array) -> Array:
    """Return the K x 2 corners of what two shapes share; none if they are apart."""
    shared = polygon_of(polygon(a)).intersected(polygon_of(polygon(b)))
    return np.reshape([(point.x(), point.y()) for point in shared.toList()], (-1, 2))


def shared_box(a: Array, b: Array) -> Array:
    """Return the xyxy box around what two shapes share; a point between them if that is nothing."""
    shared = shared_polygon(a, b)
    return np.array(Rect.around(shared if len(shared) else Rect.around([a, b]).centre))


def depth(boxes: Array, point: QPointF, reach: float) -> Array:
    """Return how far inside each of N shapes a point is: negative outside, rough past `reach`."""
    x1, y1, x2, y2 = upright(boxes).T
    x, y = point.x(), point.y()
    inside: Array = np.minimum(np.minimum(x - x1, x2 - x), np.minimum(y - y1, y2 - y))
    if has_corners(boxes):
        near = inside >= -reach
        of_sides = _inside_sides(boxes[near], np.array([x, y])).min(axis=1)
        inside[near] = np.minimum(inside[near], of_sides)
    return inside


def _inside_sides(corners: Array, point: Array) -> Array:
    """Return a point's distance from each side of N polygons, positive towards the inside."""
    sides, spokes = np.roll(corners, -1, axis=1) - corners, point - corners
    own = corners - corners[:, :1]
    turn = (own[..., 0] * sides[..., 1] - own[..., 1] * sides[..., 0]).sum(axis=1, keepdims=True)
    cross = sides[..., 0] * spokes[..., 1] - sides[..., 1] * spokes[..., 0]
    lengths = np.hypot(sides[..., 0], sides[..., 1])
    far = np.full(cross.shape, np.finfo(np.float32).max, float)  # a side of no length is no edge
    distances: Array = np.divide(np.where(turn < 0, -cross, cross), lengths, far, where=lengths > 0)
    return distances
