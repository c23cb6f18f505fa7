"""The kept boxes, in the form that matching reads."""

from typing import NamedTuple, Self

import numpy as np

from nmsviewer.model import Array, Dataset, Outcome
from nmsviewer.model.boxes import xyxy_to_xywh
from nmsviewer.model.dataset import corners_at


class KeptBoxes(NamedTuple):
    """Kept boxes, grouped by image, and best first within each."""

    xyxy: Array
    """float32."""
    xywh: Array
    """float64, to be used instead; empty if the input held no more digits than `xyxy`."""
    scores: Array
    labels: Array
    offsets: Array
    ignore_if_unmatched: Array
    """As in `Candidates`; empty if there are none."""
    corners: Array | None = None

    @classmethod
    def of(cls, dataset: Dataset, outcome: Outcome, first: int = 0, end: int | None = None) -> Self:
        """Return what `outcome` keeps in the dataset's images `first:end`."""
        offsets = np.asarray(outcome.offsets[first : None if end is None else end + 1], np.int64)
        rows, candidates = slice(offsets[0], offsets[-1]), dataset.candidates
        xyxy = np.ascontiguousarray(outcome.boxes[rows], np.float32)
        xywh = np.empty((0, 4))
        if candidates.xywh is not None:
            xywh = candidates.xywh.take(outcome.keep[rows], axis=0)
            changed = xyxy != candidates.boxes.take(outcome.keep[rows], axis=0)
            moved = np.flatnonzero(changed) // 4
            xywh[moved] = xyxy_to_xywh(xyxy[moved])
        scores = np.asarray(outcome.scores[rows], np.float32)
        labels = np.asarray(outcome.labels[rows], np.int32)
        ignore_if_unmatched = candidates.ignore_if_unmatched
        ignore_if_unmatched = (
            np.empty(0, bool)
            if ignore_if_unmatched is None
            else ignore_if_unmatched.take(outcome.keep[rows])
        )
        corners = None if outcome.corners is None else outcome.corners[rows]
        return cls(xyxy, xywh, scores, labels, offsets - offsets[0], ignore_if_unmatched, corners)

    def take(self, rows: Array) -> Self:
        """Return the boxes at `rows`, which ascend."""
        return type(self)(
            self.xyxy.take(rows, axis=0),
            self.xywh.take(rows, axis=0) if len(self.xywh) else self.xywh,
            self.scores[rows],
            self.labels[rows],
            np.searchsorted(rows, self.offsets),
            self.ignore_if_unmatched[rows]
            if len(self.ignore_if_unmatched)
            else self.ignore_if_unmatched,
            corners_at(self.corners, rows),
        )
