"""The kernels' own arithmetic on chosen pairs, so that an explanation agrees to the last bit."""

from typing import NamedTuple

import numpy as np

from nmsviewer.model import Array, Candidates
from nmsviewer.suppression.compiled import kernel
from nmsviewer.suppression.rules import Rules, box_at, decay, overlap, threshold


class Meetings(NamedTuple):
    overlaps: Array
    """The compared value; NaN where the classes never meet."""
    hits: Array
    """Whether it passes the threshold."""
    factors: Array
    """What Soft-NMS would multiply the tested box's score by."""


def meet(candidates: Candidates, rules: Rules, picks: Array | int, tested: Array | int) -> Meetings:
    """What each pick does to the box that it tests. Either side may be a single candidate."""
    pairs = np.stack(np.broadcast_arrays(picks, tested), axis=1).astype(np.int64)
    count = len(pairs)
    meetings = Meetings(
        np.full(count, np.nan, np.float32), np.zeros(count, bool), np.ones(count, np.float32)
    )
    _meet(candidates.boxes, candidates.labels, rules, pairs, meetings)
    return meetings


@kernel
def _meet(boxes: Array, labels: Array, rules: Rules, pairs: Array, meetings: Meetings) -> None:
    for pair in range(len(pairs)):
        pick, other = pairs[pair, 0], pairs[pair, 1]
        if rules.apart and rules.group[labels[pick]] != rules.group[labels[other]]:
            continue
        value = overlap(rules, box_at(boxes, pick), box_at(boxes, other))
        meetings.overlaps[pair] = 0 if np.isnan(value) else value  # NaN: boxes with no area
        if value > threshold(rules, labels[pick], labels[other]):
            meetings.hits[pair] = True
            meetings.factors[pair] = decay(rules, value)
