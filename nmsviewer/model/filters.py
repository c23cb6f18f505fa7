"""The last step of the settings: which boxes are large enough, and lie in the zone."""

import numpy as np

from nmsviewer.model.arrays import Array
from nmsviewer.model.boxes import Boxes
from nmsviewer.model.messages import Advice, InputError, Option
from nmsviewer.model.settings import Settings, Zone


def passes_filters(boxes: Boxes, image_sizes: Array, settings: Settings) -> Array:
    """Return which boxes pass `min_size` and `zone`, given each image's width and height."""
    passes = np.ones(len(boxes), bool)
    if settings.min_size:
        passes &= longer_sides(boxes) >= settings.min_size
    if settings.zone:
        sizes = image_sizes[boxes.image]
        if not np.isfinite(sizes).all():
            cause = "A zone is in fractions of the image, and the size of some image is unknown"
            advice = Advice("Set {}.", Option("image_size"))
            raise InputError(cause, code="unknown_size", advice=advice)
        xyxy = boxes.boxes.astype(np.float64)
        passes &= is_inside((xyxy[:, :2] + xyxy[:, 2:]) / 2 / sizes, settings.zone)
    return passes


def longer_sides(boxes: Boxes) -> Array:
    """Return each box's longer side in pixels. That of a rotated box is its own, not its hull's."""
    if boxes.corners is None:
        sides = boxes.exact_xywh[:, 2:]
    else:
        sides = np.linalg.norm(boxes.corners - np.roll(boxes.corners, 1, axis=1), axis=2)
    # In float32, so that a side of exactly `min_size` does not fail by its last bit.
    return np.asarray(sides.max(axis=1, initial=0), np.float32)


def zone_edges(zone: Zone) -> list[tuple[float, float, float, float]]:
    """Return each edge that is not level: its first x and y, its last y, and its dx / dy."""
    edges = zip(zone, (*zone[1:], zone[0]), strict=True)
    return [(x1, y1, y2, (x2 - x1) / (y2 - y1)) for (x1, y1), (x2, y2) in edges if y1 != y2]


def is_inside(points: Array, zone: Zone) -> Array:
    """Return which of N x 2 points have an odd number of the zone's edges to their right."""
    (x, y), inside = points.T, np.zeros(len(points), bool)
    for x1, y1, y2, slope in zone_edges(zone):
        inside ^= ((y1 > y) != (y2 > y)) & (x < x1 + (y - y1) * slope)
    return inside
