"""The shape of a candidate, as the methods see it: which others are near, and by what overlap."""

from typing import Any, NamedTuple

import numpy as np

from nmsviewer.model import Array, Candidates
from nmsviewer.model.geometry import upright_corners
from nmsviewer.runtime.jit import inlined, kernel
from nmsviewer.suppression.overlap import KernelParams, box_at, intersection, overlap
from nmsviewer.suppression.polygons import (
    NO_POLYGONS,
    gaussian,
    most_shared,
    probiou,
    probiou_reach,
    quadrilateral_area,
    shared_area,
)
from nmsviewer.suppression.spatial_index import SpatialIndex, search


class Shapes(NamedTuple):
    """What the overlap is measured on."""

    boxes: Array
    """float32 x1 y1 x2 y2. With `corners`, two candidates can only matter if these touch."""
    corners: Array
    """Empty where boxes are compared upright."""


def shapes_of(boxes: Array, corners: Array | None, params: KernelParams) -> Shapes:
    """Return the shapes that `params` compare, of boxes that may be rotated."""
    if params.probiou:
        corners = upright_corners(boxes) if corners is None else corners
        boxes = np.empty((len(corners), 4), np.float32)
        _around_gaussians(corners, probiou_reach(params.least_iou), boxes)
        probiou.load()
    elif params.hull or corners is None:
        return Shapes(boxes, NO_POLYGONS)
    else:
        most_shared.load()
        shared_area.load()
    outwards = np.array([-2e-7, -2e-7, 2e-7, 2e-7], np.float32)  # float32 may have rounded inwards
    return Shapes(boxes + np.abs(boxes) * outwards, corners)


@kernel
def _around_gaussians(corners: Array, reach: float, boxes: Array) -> None:
    for row in range(len(corners)):
        x, y, xx, yy, _ = gaussian(corners[row])
        across, down = reach * np.sqrt(xx), reach * np.sqrt(yy)
        boxes[row, 0], boxes[row, 1] = x - across, y - down
        boxes[row, 2], boxes[row, 3] = x + across, y + down


@inlined
def near(
    params: KernelParams,
    tree: SpatialIndex,
    boxes: Array,
    corners: Array,
    one: int,
    least: float,
) -> int:
    """Write to `tree.found` all whose IoU with `one` may pass `least`, and count them."""
    box = box_at(boxes, one)
    touching = search(tree, box, 0.0 if len(corners) else least)
    if not len(corners) or params.probiou:
        return touching
    # The IoU of two hulls is no bound on that of the boxes in them, but their intersection is.
    count, own_area = 0, quadrilateral_area(corners[one])
    for other in tree.found[:touching]:  # with no branch, waits for memory run side by side
        area = quadrilateral_area(corners[other])
        most = min(own_area, area, intersection(box, box_at(boxes, other)))
        tree.found[count] = other
        count += most > _least_shared(least, own_area, area)
    return count


@inlined
def _least_shared(iou: float, area_a: float, area_b: float) -> float:
    """Return the intersection that this IoU takes, less some room for rounding."""
    return 0.999 * iou / (1 + iou) * (area_a + area_b)


@inlined
def overlap_of(
    params: KernelParams, boxes: Array, corners: Array, a: int, b: int, least: float
) -> Any:
    """Return the float32 overlap of two candidates. An IoU of `least` or less may come out as 0."""
    if not len(corners):
        return overlap(params, box_at(boxes, a), box_at(boxes, b))
    if params.probiou:
        return np.float32(probiou(corners[a], corners[b]))
    area_a, area_b = quadrilateral_area(corners[a]), quadrilateral_area(corners[b])
    smaller, needed = min(area_a, area_b), _least_shared(least, area_a, area_b)
    if smaller <= needed or most_shared(corners[a], corners[b]) <= needed:
        return np.float32(0)
    shared = min(shared_area(corners[a], corners[b]), smaller)
    return np.float32(shared / (smaller if params.ios else area_a + area_b - shared))


def pair_overlaps(shapes: Shapes, params: KernelParams, a: Array, b: Array) -> Array:
    """Return the kernels' own overlap of row `a[k]` with row `b[k]`, for each k."""
    values = np.empty(len(a), np.float32)
    _pair_overlaps(shapes, params, a.astype(np.uint32), b.astype(np.uint32), values)
    values[np.isnan(values)] = 0  # boxes with no area
    return values


@kernel
def _pair_overlaps(shapes: Shapes, params: KernelParams, a: Array, b: Array, out: Array) -> None:
    for k in range(len(out)):
        out[k] = overlap_of(params, shapes.boxes, shapes.corners, a[k], b[k], 0.0)


def overlaps_with(candidates: Candidates, params: KernelParams, one: int, others: Array) -> Array:
    """Return the overlap of `one` with `others`; NaN where the classes never meet."""
    shapes = shapes_of(candidates.boxes, candidates.corners, params)
    values = pair_overlaps(shapes, params, np.full(len(others), one), others)
    if params.apart:
        group = params.group[candidates.labels]
        values[group[others] != group[one]] = np.nan
    return values
