"""Piles: each kept box with the boxes that it suppressed, and the hue that they share."""

from typing import NamedTuple

import numpy as np

from nmsviewer.model import Array, Dataset, Outcome
from nmsviewer.present.looks import PILE_COLOURS
from nmsviewer.runtime.jit import kernel

_MOST_KEPT_APART = 1000
"""With more kept boxes than this, overlapping ones may share a hue."""
_MARGIN, _LEAST_IOU = 0.25, 0.02
"""Boxes are neighbours if, grown on each side by this share of their size, they pass this IoU."""


class Piles(NamedTuple):
    """The piles of one image. A pile is known by its winner's position among the kept boxes."""

    pile: Array
    """For each candidate, the pile that it is in, or -1."""
    size: Array
    """For each kept box, how many boxes it suppressed."""
    hue: Array
    """For each kept box, a position in `PILE_COLOURS`."""


def piles_of(image: Dataset, outcome: Outcome) -> Piles:
    """Return the piles that NMS made of one image's candidates.

    Under Fast NMS a suppressed box can suppress another. Both are then in the first one's pile.
    """
    keep, by = outcome.keep, outcome.by
    pile = np.full(len(by) + 1, -1, np.int32)  # the last is read where `by` is -1
    pile[keep] = np.arange(len(keep))
    pile[:-1] = pile.take(by)  # nearly every box was suppressed by a kept one
    pile[keep] = np.arange(len(keep))
    waiting = np.flatnonzero((pile[:-1] < 0) & (by >= 0))
    while (known := (found := pile[by[waiting]]) >= 0).any():
        pile[waiting] = found
        waiting = waiting[~known]
    size = np.bincount(pile + 1, minlength=len(keep) + 1)[1:] - 1
    # A video's rows change from frame to frame, and hues that followed them would flicker.
    hues = image.candidates.ids[keep] * (image.images[0].frame is None) % len(PILE_COLOURS)
    if len(keep) <= _MOST_KEPT_APART:
        boxes = outcome.boxes.astype(float)
        margins = np.tile(boxes[:, 2:] - boxes[:, :2], 2) * (-_MARGIN, -_MARGIN, _MARGIN, _MARGIN)
        _keep_apart(np.ascontiguousarray(boxes + margins), hues, np.zeros(len(PILE_COLOURS)))
    return Piles(pile[:-1], size, hues)


@kernel
def _keep_apart(boxes: Array, hues: Array, costs: Array) -> None:
    """Give each box the hue that the better boxes around it use least, or else leave it its own."""
    for box in range(len(boxes)):
        x1, y1, x2, y2 = boxes[box, 0], boxes[box, 1], boxes[box, 2], boxes[box, 3]
        costs[:] = 0
        for other in range(box):
            left, top = boxes[other, 0], boxes[other, 1]
            right, bottom = boxes[other, 2], boxes[other, 3]
            shared = max(min(x2, right) - max(x1, left), 0) * max(min(y2, bottom) - max(y1, top), 0)
            union = (x2 - x1) * (y2 - y1) + (right - left) * (bottom - top) - shared
            if shared > _LEAST_IOU * union:
                costs[hues[other]] += (shared / union) ** 2
        wish = hues[box]
        for step in range(len(costs)):
            if costs[(wish + step) % len(costs)] < costs[hues[box]]:
                hues[box] = (wish + step) % len(costs)
