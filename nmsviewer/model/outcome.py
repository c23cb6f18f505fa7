"""What suppression did to every candidate."""

from dataclasses import dataclass, replace
from enum import IntEnum

import numpy as np

from nmsviewer.model.arrays import Array
from nmsviewer.model.boxes import Candidates
from nmsviewer.model.geometry import xyxy_to_xywh
from nmsviewer.model.text import ShowsItself


class Fate(IntEnum):
    """What became of a candidate: it was kept, or the step that removed it."""

    KEPT = 0
    NOT_BEST_CLASS = 1
    FILTERED = 2
    LOW_SCORE = 3
    TOP_K = 4
    SUPPRESSED = 5
    DECAYED = 6
    FUSED = 7
    MAX_DET = 8


_PREFILTERED = (Fate.NOT_BEST_CLASS, Fate.FILTERED, Fate.LOW_SCORE, Fate.TOP_K)


@dataclass(frozen=True, eq=False, repr=False)
class Outcome(ShowsItself):
    """The kept boxes, best first, and the fate of each input box."""

    keep: Array
    """Indices into the input."""
    boxes: Array
    """x1 y1 x2 y2 of the kept boxes, after any fusion."""
    scores: Array
    """The scores of the kept boxes, after any rescoring."""
    labels: Array
    fate: Array
    """A `Fate` for each input box."""
    by: Array
    """For each input box, the box that removed it or decayed it most; otherwise -1."""
    overlap: Array
    """The value that was compared with the threshold; NaN where `by` is -1."""
    offsets: Array
    """Internal: image i of a dataset owns the kept boxes `offsets[i]:offsets[i + 1]`."""
    comparisons: int
    """Internal: how many overlaps were computed."""
    in_tile: Array
    """For each input box, whether it was suppressed within its tile, before the method."""
    filtered_last: Array
    """For each input box, whether `min_size` or `zone` made it `FILTERED`, and not its class."""
    corners: Array | None = None
    """K x 4 x 2 of the kept boxes, if they are rotated. `boxes` are then their upright hulls."""

    @property
    def reached_method(self) -> Array:
        """Internal: for each input box, whether its class, score and rank let it into NMS."""
        reached: Array = ~np.isin(self.fate, _PREFILTERED) | self.filtered_last
        return reached

    @property
    def shapes(self) -> Array:
        """Internal: the `corners` of rotated boxes, or else `boxes`."""
        return self.boxes if self.corners is None else self.corners

    def kept(self, candidates: Candidates, first: int = 0, end: int | None = None) -> Candidates:
        """Internal: return the kept boxes of the images `first:end` as a table.

        The rows are those of `candidates`, with the boxes and scores that NMS left them.
        """
        offsets = self.offsets[first : None if end is None else end + 1]
        rows = slice(offsets[0], offsets[-1])
        kept, boxes = candidates.take(self.keep[rows], offsets - offsets[0]), self.boxes[rows]
        if kept.xywh is not None:
            moved = np.flatnonzero(boxes != kept.boxes) // 4
            kept.xywh[moved] = xyxy_to_xywh(boxes[moved])
        return replace(kept, boxes=boxes, scores=self.scores[rows])

    def place_before_nms(self, candidate: int) -> int:
        """Internal: return a candidate's rank, from 1, among those that `top_k` chooses from."""
        chosen_from = (self.reached_method | (self.fate == Fate.TOP_K.value)) & ~self.in_tile
        return int(np.count_nonzero(chosen_from[:candidate])) + 1
