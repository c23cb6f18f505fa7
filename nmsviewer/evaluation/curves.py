"""Precision and recall as the score threshold falls."""

from dataclasses import dataclass

import numpy as np

from nmsviewer.evaluation.evaluator import Accumulated
from nmsviewer.evaluation.match_kernel import MatchStatus
from nmsviewer.evaluation.protocols import ANY
from nmsviewer.model import Array

MOST_POINTS = 2000


@dataclass(frozen=True, eq=False)
class Curve:
    """A point for each score, best first: the metrics of the boxes that score as much or more.

    A long curve leaves points out, to have at most `MOST_POINTS`. Those that stay are exact.
    """

    scores: Array
    precision: Array
    recall: Array
    envelope: Array
    """The best precision at this score or any lower one."""
    f1: Array

    def __len__(self) -> int:
        return len(self.scores)


def pr_curve(accumulated: Accumulated, label: int | None = None) -> Curve:
    """Return the curve at the match IoU, of one class or all pooled. With no object it is empty."""
    by_class = accumulated.evaluator.objects[ANY]
    first, end = (0, len(by_class)) if label is None else (label, label + 1)
    boxes, statuses, tps, _ = accumulated.ranking
    rows = slice(boxes.offsets[first], boxes.offsets[end])
    scores = boxes.scores[rows][statuses[rows] != MatchStatus.IGNORED.value]
    objects = by_class[first:end].sum()
    if objects == 0 or len(scores) == 0:
        return Curve(*np.empty((5, 0)))
    scores.sort()
    return _curve(scores, np.sort(tps.scores[tps.offsets[first] : tps.offsets[end]]), objects)


def _curve(scores: Array, tps: Array, objects: int) -> Curve:
    """Return the curve, from the ascending `scores` of TPs and FPs, and `tps` of the TPs alone."""

    def counts(levels: Array) -> tuple[Array, Array]:
        return len(tps) - tps.searchsorted(levels), len(scores) - scores.searchsorted(levels)

    tp, boxes = counts(tps)
    # Precision only falls between TPs, so the best that is still to come is at a TP.
    to_come = np.maximum.accumulate(np.append(0, tp / boxes))
    levels = np.unique(_thinned(scores, tps, f1=tp / (boxes + objects)))[::-1]

    tp, boxes = counts(levels)
    envelope = np.maximum(tp / boxes, to_come[len(tps) - tp])
    return Curve(levels, tp / boxes, tp / objects, envelope, 2 * tp / (boxes + objects))


def _thinned(scores: Array, tps: Array, f1: Array) -> Array:
    """Return the scores to plot: even steps in recall and in score, both ends, and the best F1."""
    if len(scores) <= MOST_POINTS:
        return scores
    steps = MOST_POINTS // 3 - 1
    teeth = tps[:: len(tps) // steps + 1]
    before_teeth = scores.searchsorted(teeth, side="right")  # these keep the sawtooth's shape
    even = np.linspace(float(scores[0]), float(scores[-1]), steps).astype(scores.dtype)
    rows = np.concatenate([before_teeth, scores.searchsorted(even)])
    best = tps[[int(f1.argmax())]] if len(tps) else tps
    return np.concatenate([scores.take(rows, mode="clip"), teeth, best])
