"""Boxes as they are drawn: a shape is x1 y1 x2 y2 or, if it is rotated, 4 x 2 corners.

The painter takes either kind, one or N of them, so that its callers need not know which.
"""

import numpy as np
from PySide6.QtCore import QPointF
from PySide6.QtGui import QPolygonF

from nmsviewer.model import Array, Candidates, Outcome, Truth
from nmsviewer.model.geometry import hulls, polygon_area


def shapes(table: Candidates | Outcome | Truth) -> Array:
    """Return a table's corners if it is rotated, and otherwise its boxes."""
    return table.boxes if table.corners is None else table.corners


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
    """Return the area of one shape, or of K x 2 corners."""
    if has_corners(box):
        return float(polygon_area(box[None])[0])
    return float(np.prod(box[2:] - box[:2], dtype=float))


def polygon_of(corners: Array) -> QPolygonF:
    """Return K x 2 corners as Qt's polygon."""
    return QPolygonF([QPointF(x, y) for x, y in corners.tolist()])


def intersection(a: Array, b: Array) -> Array:
    """Return the xyxy box that `a` and `b` share, with no area if they are apart."""
    low = np.maximum(a[..., :2], b[..., :2])
    return np.concatenate([low, np.maximum(low, np.minimum(a[..., 2:], b[..., 2:]))], axis=-1)


def shared_polygon(a: Array, b: Array) -> Array:
    """Return the K x 2 corners of what two convex polygons share; none if they are apart."""
    for side in range(len(b)):  # Sutherland and Hodgman's clipping
        inside, points = _inside_sides(b[None], a[:, None])[:, side], []
        for k in range(len(a)):
            if inside[k - 1] * inside[k] < 0:
                points.append(a[k] + (a[k - 1] - a[k]) * inside[k] / (inside[k] - inside[k - 1]))
            if inside[k] >= 0:
                points.append(a[k])
        a = np.reshape(points, (-1, 2))
    return a


def shared_box(a: Array, b: Array) -> Array:
    """Return the xyxy box around what two shapes share; a point between them if that is nothing."""
    if not has_corners(a):
        return intersection(a, b)
    shared = shared_polygon(a, b)
    points = shared if len(shared) else (a + b).mean(axis=0, keepdims=True) / 2
    return np.concatenate([points.min(axis=0), points.max(axis=0)])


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


def _inside_sides(corners: Array, points: Array) -> Array:
    """Return a point's distance from each side of N polygons, positive towards the inside."""
    sides, spokes = np.roll(corners, -1, axis=1) - corners, points - corners
    own = corners - corners[:, :1]
    turn = (own[..., 0] * sides[..., 1] - own[..., 1] * sides[..., 0]).sum(axis=1, keepdims=True)
    cross = sides[..., 0] * spokes[..., 1] - sides[..., 1] * spokes[..., 0]
    lengths = np.hypot(sides[..., 0], sides[..., 1])
    far = np.full(cross.shape, np.finfo(np.float32).max, float)  # a side of no length cuts nothing
    distances: Array = np.divide(np.where(turn < 0, -cross, cross), lengths, far, where=lengths > 0)
    return distances
