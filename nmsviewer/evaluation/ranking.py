"""Judged boxes, ranked by score within each class over the whole dataset.

A lower score never changes the verdict on a higher one, so a score threshold only cuts each
ranking short, and one ranking answers for every threshold. Precision peaks at hits, so AP needs
only each hit's score and the number of false positives above it.
"""

from typing import NamedTuple

import numpy as np

from nmsviewer.model import Array
from nmsviewer.suppression.compiled import kernel


class Runs(NamedTuple):
    """Runs of descending scores: one for each class, or for each lane and class."""

    scores: Array
    offsets: Array

    def above(self, thresholds: Array, lanes: range = range(1)) -> Array:
        """How many scores exceed `thresholds` (cuts, classes), as (cuts, lanes, classes)."""
        cuts, classes = thresholds.shape
        counts = np.empty((cuts, len(lanes), classes), np.int64)
        _count_above(self.scores, self.offsets[lanes.start * classes :], thresholds, counts)
        return counts

    def where(self, chosen: Array) -> "Runs":
        rows = np.flatnonzero(chosen)
        return Runs(self.scores[rows], np.searchsorted(rows, self.offsets))


class Ranking(NamedTuple):
    boxes: Runs
    """Every kept box, by class."""
    verdicts: Array
    """For each of `boxes`."""
    hits: Runs
    """By lane and class."""
    false_above: Array
    """For each of `hits`, the false positives that outrank it."""

    def average_precision(
        self, lanes: range, found: Array, objects: Array, recall_points: Array
    ) -> Array:
        """AP (cuts, classes) over `lanes`, given the hits `found` above each cut."""
        sums = np.zeros((len(found), len(objects)))
        starts = self.hits.offsets[lanes.start * len(objects) :]
        scratch = np.empty((2, objects.max(initial=0)))
        _sum_precisions(self.false_above, starts, found, objects, recall_points, scratch, sums)
        points = len(recall_points) or np.maximum(objects, 1)
        return sums / (points * len(lanes))


@kernel
def _count_above(scores: Array, offsets: Array, thresholds: Array, counts: Array) -> None:
    cuts, lanes, classes = counts.shape
    for lane in range(lanes):
        for label in range(classes):
            run = lane * classes + label
            for cut in range(cuts):
                low, high = offsets[run], offsets[run + 1]
                while low < high:
                    middle = (low + high) // 2
                    if scores[middle] > thresholds[cut, label]:
                        low = middle + 1
                    else:
                        high = middle
                counts[cut, lane, label] = low - offsets[run]


@kernel
def _sum_precisions(
    false_above: Array,
    starts: Array,
    found: Array,
    objects: Array,
    recall_points: Array,
    scratch: Array,
    sums: Array,
) -> None:
    """Add up the best precision at or beyond each recall point, or else at each hit."""
    cuts, lanes, classes = found.shape
    points, precision = scratch[0], scratch[1]
    for label in range(classes):
        point = 0
        for hit in range(objects[label]):
            reached = point
            while point < len(recall_points) and recall_points[point] <= (hit + 1) / objects[label]:
                point += 1
            points[hit] = point - reached if len(recall_points) else 1

        for lane in range(lanes):
            run = lane * classes + label
            for hit in range(starts[run + 1] - starts[run]):
                precision[hit] = (hit + 1) / (hit + 1 + false_above[starts[run] + hit])
            for cut in range(cuts):
                best = total = 0.0
                for hit in range(found[cut, lane, label] - 1, -1, -1):
                    best = max(best, precision[hit])
                    total += best * points[hit]
                sums[cut, label] += total
