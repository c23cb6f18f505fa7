"""The geometry of boxes: their formats, areas, overlaps and clipping.

An upright box is x1 y1 x2 y2. A rotated box is its `corners`: float64 4 x 2, convex, in order
around the box either way.
"""

from itertools import combinations

import numpy as np

from nmsviewer.model.arrays import Array

Size = tuple[int, int]
"""Width and height."""


def xyxy_to_xywh(boxes: Array) -> Array:
    """Return N x 4 boxes as float64 x y w h."""
    converted = np.array(boxes, np.float64)
    converted[:, 2:] -= converted[:, :2]
    return converted


def xywh_to_xyxy(boxes: Array) -> Array:
    """Return N x 4 boxes as float64 x1 y1 x2 y2."""
    converted = np.array(boxes, np.float64)
    converted[:, 2:] += converted[:, :2]
    return converted


def clip_boxes(xyxy: Array, xywh: Array | None, sizes: Array) -> tuple[Array, Array | None]:
    """Return boxes, in both formats, clipped to images of `sizes` (N x 2; infinite if unknown).

    A box that lies inside keeps its very numbers.
    """
    high = np.tile(sizes, 2)
    low = np.where(np.isfinite(high), 0, -np.inf)
    clipped = xyxy.clip(low, high).astype(xyxy.dtype)
    if xywh is None:
        return clipped, None
    changed = (clipped != xyxy).any(axis=1, keepdims=True)
    return clipped, np.where(changed, xyxy_to_xywh(xywh_to_xyxy(xywh).clip(low, high)), xywh)


def box_area(boxes: Array) -> Array:
    """Return the area of each x1 y1 x2 y2 box."""
    area: Array = (boxes[..., 2] - boxes[..., 0]) * (boxes[..., 3] - boxes[..., 1])
    return area


def box_iou(a: Array, b: Array, kind: str = "iou") -> Array:
    """Return the IoU, or for `kind="ios"` the intersection over the smaller area, of every pair.

    Boxes are x1 y1 x2 y2. The result is float64, `len(a)` x `len(b)`, and 0 for an empty box.
    """
    rows = np.asarray(a, np.float64).reshape(-1, 1, 4)
    columns = np.asarray(b, np.float64).reshape(1, -1, 4)
    width = np.minimum(rows[..., 2], columns[..., 2]) - np.maximum(rows[..., 0], columns[..., 0])
    height = np.minimum(rows[..., 3], columns[..., 3]) - np.maximum(rows[..., 1], columns[..., 1])
    intersection = width.clip(min=0) * height.clip(min=0)
    if kind == "ios":
        whole = np.minimum(box_area(rows), box_area(columns))
    else:
        whole = box_area(rows) + box_area(columns) - intersection
    ratios: Array = np.divide(intersection, whole, out=np.zeros_like(whole), where=intersection > 0)
    return ratios


BOX_SHAPES = "N x 4 (x1 y1 x2 y2) or, if rotated, N x 5 (cx cy w h angle) or N x 4 x 2"

_STRAIGHT = 1e-6
"""A corner that turns by less than this share of its box's squared size does not turn."""


def is_rotated(boxes: Array) -> bool:
    """Return whether an array has the shape of rotated boxes: N x 5, or N x 4 x 2."""
    return boxes.shape[1:] in ((5,), (4, 2))


def angle_fault(boxes: Array, scores: Array | None) -> str | None:
    """Return why N x 5 boxes are not rotated, if they are upright ones with their scores."""
    if boxes.shape[1:] != (5,) or not boxes[:, 4].any():
        return None
    last = boxes[:, 4]
    are_scores = (last >= 0) & (last <= 1) if scores is None else last.astype(np.float32) == scores
    if not (are_scores.all() and (boxes[:, 2:4] >= boxes[:, :2]).all()):
        return None
    return "boxes of N x 5 are cx cy w h angle, but these look like x1 y1 x2 y2 score"


def angle_doubt(boxes: Array) -> str | None:
    """Return a warning if N x 5 boxes turn so far, past two full turns, as to suggest degrees."""
    if boxes.shape[1:] != (5,):
        return None
    largest = np.abs(boxes[:, 4]).max(initial=0, where=np.isfinite(boxes[:, 4]))
    return (
        "Angles are read as radians, but these look like degrees." if largest > 4 * np.pi else None
    )


def to_corners(boxes: Array) -> Array:
    """Return the corners of N x 5 boxes, or a copy of N x 4 x 2 corners.

    The five are cx cy w h angle: radians, from +x towards +y, with w along the angle.
    """
    if boxes.ndim == 3:
        return np.array(boxes, np.float64, order="C")
    x, y, width, height, angle = np.array(boxes.T, np.float64, order="C")
    cos, sin = np.cos(angle) / 2, np.sin(angle) / 2
    corners = np.empty((len(boxes), 4, 2))
    halves = (x, width * cos, -height * sin), (y, width * sin, height * cos)
    for axis, (centre, along, across) in enumerate(halves):
        corners[:, 0, axis], corners[:, 1, axis] = centre - along - across, centre + along - across
        corners[:, 2, axis], corners[:, 3, axis] = centre + along + across, centre - along + across
    return corners


def upright_corners(boxes: Array) -> Array:
    """Return the corners of x1 y1 x2 y2 boxes."""
    return to_corners(boxes[:, [0, 1, 2, 1, 2, 3, 0, 3]].reshape(-1, 4, 2))


def hulls(corners: Array) -> Array:
    """Return the upright box around each rotated one, as float64 x1 y1 x2 y2."""
    boxes = np.empty((len(corners), 4))
    for axis in (0, 1):  # several times quicker than a reduction along so short an axis
        a, b, c, d = corners[:, :, axis].T
        boxes[:, axis] = np.minimum(np.minimum(a, b), np.minimum(c, d))
        boxes[:, axis + 2] = np.maximum(np.maximum(a, b), np.maximum(c, d))
    return boxes


def polygon_area(corners: Array) -> Array:
    """Return the area of each of N x K x 2 polygons."""
    spokes = corners[:, 1:] - corners[:, :1]
    area: Array = np.abs(_cross(spokes[:, :-1], spokes[:, 1:]).sum(axis=1)) / 2
    return area


def smallest_rectangles(corners: Array) -> Array:
    """Return the rectangle of least area around each four points, as cx cy w h angle."""
    best, least = np.zeros((len(corners), 5)), np.full(len(corners), np.inf)
    points = corners[..., 0] + 1j * corners[..., 1]
    for a, b in combinations(range(4), 2):  # one of its sides runs through two of the points
        angle = np.angle(points[:, b] - points[:, a])
        turned = (points - points[:, :1]) * np.exp(-1j * angle)[:, None]
        x1, y1, x2, y2 = hulls(np.stack([turned.real, turned.imag], axis=2)).T
        centre = points[:, 0] + (x1 + x2 + 1j * (y1 + y2)) / 2 * np.exp(1j * angle)
        area = (x2 - x1) * (y2 - y1)
        better = area < least * (1 - 1e-9)  # of equals, w runs from the first corner to the second
        best[better] = np.column_stack([centre.real, centre.imag, x2 - x1, y2 - y1, angle])[better]
        least[better] = area[better]
    return best


def make_convex(corners: Array) -> Array:
    """Replace each crossed or concave outline by its smallest rectangle. Return their rows."""
    sides = np.roll(corners, -1, axis=1) - corners
    turns = _cross(sides, np.roll(sides, -1, axis=1))
    slack = _STRAIGHT * np.einsum("nkd,nkd->n", sides, sides)[:, None]
    rows = np.flatnonzero((turns > slack).any(axis=1) & (turns < -slack).any(axis=1))
    if len(rows):
        corners[rows] = to_corners(smallest_rectangles(corners[rows]))
    return rows


def clip_corners(corners: Array, sizes: Array) -> Array:
    """Return the part of each box inside its image, as N x 20 x 2 polygons with repeated points.

    `sizes` is N x 2, and infinite if unknown. Each side is cut where it crosses the line of an
    edge of the image, and what then lies outside is pressed flat against that edge.
    """
    high = sizes[:, None]
    low = np.where(np.isfinite(high), 0, -np.inf)
    sides = np.roll(corners, -1, axis=1) - corners
    with np.errstate(divide="ignore", invalid="ignore"):
        cuts = np.dstack([(low - corners) / sides, (high - corners) / sides, 0 * sides[..., 0]])
    cuts = np.sort(np.nan_to_num(cuts).clip(0, 1), axis=2)
    points = corners[:, :, None] + cuts[..., None] * sides[:, :, None]
    clipped: Array = points.reshape(-1, 20, 2).clip(low, high)
    return clipped


def _cross(a: Array, b: Array) -> Array:
    cross: Array = a[..., 0] * b[..., 1] - a[..., 1] * b[..., 0]
    return cross
