"""The true objects, arranged so that a box quickly finds those that it overlaps.

The objects of one image and class lie together: cut into strips from left to right, and within
a strip sorted from top to bottom. Strips, and the blocks within them, know their bounds, so a box
passes over all that it cannot touch, and a dense image costs far less than boxes × objects.
"""

from typing import NamedTuple

import numpy as np

from nmsviewer.evaluation.protocols import Lanes
from nmsviewer.model import Array, Truth
from nmsviewer.model.arrays import owners, to_corners
from nmsviewer.suppression.compiled import inlined

_BLOCK = 16
_STRIP = 256


class Objects(NamedTuple):
    rows: Array
    """Each one's index in the truth."""
    corners: Array
    sizes: Array
    """The areas of their boxes, as the overlap counts them."""
    labels: Array
    crowd: Array
    reusable: Array
    """Crowds and difficult objects, which excuse any number of boxes."""
    counted: Array
    """The lanes in which each has to be found."""
    offsets: Array
    blocks: Array
    strips: Array
    pixel: float
    """Added to each width and height: 1 where pixels are inclusive."""


def arrange(truth: Truth, lanes: Lanes, pixel: float) -> Objects:
    corners = truth.boxes if lanes.best_only else to_corners(truth.xywh)
    sides = corners[:, 2:] - corners[:, :2] + pixel if lanes.best_only else truth.xywh[:, 2:]
    images = owners(truth.offsets)
    groups = images * (np.int64(1) + truth.labels.max(initial=0)) + truth.labels
    rows = np.argsort(groups)
    if np.diff(truth.offsets).max(initial=0) > _STRIP:  # fewer are quicker to try than to sort
        rows = np.lexsort((corners[:, 0], groups))
        strips = np.arange(len(rows)) // _STRIP
        rows = rows[np.lexsort((corners[rows, 1], strips, groups[rows]))]

    corners, ignored, area = corners[rows], truth.ignored[rows], truth.area[rows, None]
    in_span = (lanes.areas.low <= area) & (area <= lanes.areas.high)
    return Objects(
        rows=rows,
        corners=corners,
        sizes=(sides[:, 0] * sides[:, 1])[rows],
        labels=truth.labels[rows],
        crowd=truth.crowd[rows],
        reusable=ignored,
        counted=np.where(ignored, 0, in_span @ lanes.areas.lanes),
        offsets=truth.offsets,
        blocks=_bounds(corners, _BLOCK),
        strips=_bounds(corners, _STRIP),
        pixel=pixel,
    )


def _bounds(corners: Array, length: int) -> Array:
    starts = np.arange(0, len(corners), length)
    bounds = np.minimum.reduceat(corners, starts)
    bounds[:, 2:] = np.maximum.reduceat(corners[:, 2:], starts)
    return bounds


Box = tuple[float, float, float, float]
"""x, y, width and height."""


@inlined
def find_near(
    objects: Objects, first: int, end: int, box: Box, least: float, near: Array, overlaps: Array
) -> int:
    """List in `near` the objects `first:end` that `box` overlaps by `least` or more; count them."""
    pixel = objects.pixel
    size = (box[2] + pixel) * (box[3] + pixel)
    must_touch = least > 0
    count, k = 0, first
    while k < end:
        if must_touch and k % _BLOCK == 0:
            if k % _STRIP == 0 and _shared(objects.strips, k // _STRIP, box, pixel) == 0:
                k += _STRIP
                continue
            if _shared(objects.blocks, k // _BLOCK, box, pixel) == 0:
                k += _BLOCK
                continue
        overlap = shared = _shared(objects.corners, k, box, pixel)
        if shared > 0:
            overlap /= size if objects.crowd[k] else size + objects.sizes[k] - shared
        if overlap >= least:
            near[count], overlaps[count] = k, overlap
            count += 1
        k += 1
    return count


@inlined
def _shared(corners: Array, k: int, box: Box, pixel: float) -> float:
    """The area that `box` shares with `corners[k]`."""
    x, y, w, h = box
    width: float = min(x + w, corners[k, 2]) - max(x, corners[k, 0]) + pixel
    height: float = min(y + h, corners[k, 3]) - max(y, corners[k, 1]) + pixel
    return max(width, 0.0) * max(height, 0.0)
