"""Piles: each kept box with the boxes that it suppressed, and the hue that they share."""

from typing import NamedTuple

import numpy as np

from nmsviewer.model import Array, Dataset, Outcome
from nmsviewer.present.looks import PILE_COLOURS

_MOST_KEPT_APART = 400
"""With more kept boxes than this, overlapping ones may share a hue."""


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
    pile = np.full(len(by) + 1, -1)  # the last is read where `by` is -1
    pile[keep] = np.arange(len(keep))
    waiting = np.flatnonzero((pile[:-1] < 0) & (by >= 0))
    while (known := (found := pile[by[waiting]]) >= 0).any():
        pile[waiting] = found
        waiting = waiting[~known]
    size = np.bincount(pile + 1, minlength=len(keep) + 1)[1:] - 1
    # A video's rows change from frame to frame, and hues that followed them would flicker.
    wishes = image.candidates.ids[keep] * (image.images[0].frame is None) % len(PILE_COLOURS)
    return Piles(pile[:-1], size, _kept_apart(outcome.boxes, wishes))


def _kept_apart(boxes: Array, wishes: Array) -> Array:
    """Give each box the hue that it wishes for, unless a better box that it touches has that."""
    if len(boxes) > _MOST_KEPT_APART:
        return wishes
    x1, y1, x2, y2 = boxes.T
    reaches = (x1[:, None] <= x2) & (y1[:, None] <= y2)
    touches, hues, count = np.tril(reaches & reaches.T, -1), wishes.copy(), len(PILE_COLOURS)
    for box in np.flatnonzero(touches.any(axis=1)).tolist():
        taken, wish = hues[touches[box]].tolist(), int(hues[box])
        hues[box] = min(((wish + step) % count for step in range(count)), key=taken.count)
    return hues
