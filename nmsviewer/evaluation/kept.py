"""The boxes to be judged."""

from typing import NamedTuple, Self

import numpy as np

from nmsviewer.model import Array, Dataset, Outcome
from nmsviewer.model.arrays import to_xywh


class Kept(NamedTuple):
    """Grouped by image, and best first within each."""

    corners: Array
    """float32."""
    xywh: Array
    """float64, to be used instead; empty if the input held no more digits than `corners`."""
    scores: Array
    labels: Array
    offsets: Array

    @classmethod
    def of(cls, dataset: Dataset, outcome: Outcome) -> Self:
        candidates = dataset.candidates
        corners = np.ascontiguousarray(outcome.boxes, np.float32)
        xywh = np.empty((0, 4))
        if candidates.xywh is not None:
            xywh = candidates.xywh.take(outcome.keep, axis=0)
            changed = corners != candidates.boxes.take(outcome.keep, axis=0)
            moved = np.flatnonzero(changed) // 4
            xywh[moved] = to_xywh(corners[moved])
        scores = np.asarray(outcome.scores, np.float32)
        labels = np.asarray(outcome.labels, np.int32)
        return cls(corners, xywh, scores, labels, np.asarray(outcome.offsets, np.int64))

    def take(self, rows: Array) -> Self:
        """The boxes at `rows`, which ascend."""
        return type(self)(
            self.corners.take(rows, axis=0),
            self.xywh.take(rows, axis=0) if len(self.xywh) else self.xywh,
            self.scores[rows],
            self.labels[rows],
            np.searchsorted(rows, self.offsets),
        )
