"""Precision and recall as the score threshold falls."""

from dataclasses import dataclass

import numpy as np

from nmsviewer.evaluation.claims import Verdict
from nmsviewer.evaluation.judge import Judgement
from nmsviewer.evaluation.protocols import ANY
from nmsviewer.model import Array

MOST_POINTS = 2000


@dataclass(frozen=True, eq=False)
class Curve:
    """A point for each score, best first: the figures of the boxes that score as much or more.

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


def curve_of(judgement: Judgement, label: int | None = None) -> Curve:
    """At the match IoU, of one class or of all pooled. Empty if there is no object to find."""
    by_class = judgement.judge.objects[ANY]
    first, end = (0, len(by_class)) if label is None else (label, label + 1)
    boxes, verdicts, hits, _ = judgement.ranking
    rows = slice(boxes.offsets[first], boxes.offsets[end])
    scores = boxes.scores[rows][verdicts[rows] != Verdict.IGNORED.value]
    objects = by_class[first:end].sum()
    if objects == 0 or len(scores) == 0:
        return Curve(*np.empty((5, 0)))
    scores.sort()
    return _curve(scores, np.sort(hits.scores[hits.offsets[first] : hits.offsets[end]]), objects)


def _curve(scores: Array, hits: Array, objects: int) -> Curve:
    """Both `scores`, of the hits and false positives, and `hits`, of the hits alone, ascend."""

    def counts(levels: Array) -> tuple[Array, Array]:
        return len(hits) - hits.searchsorted(levels), len(scores) - scores.searchsorted(levels)

    tp, boxes = counts(hits)
    # Precision only falls between hits, so the best that is still to come is at a hit.
    to_come = np.maximum.accumulate(np.append(0, tp / boxes))
    levels = np.unique(_thinned(scores, hits, f1=tp / (boxes + objects)))[::-1]

    tp, boxes = counts(levels)
    envelope = np.maximum(tp / boxes, to_come[len(hits) - tp])
    return Curve(levels, tp / boxes, tp / objects, envelope, 2 * tp / (boxes + objects))


def _thinned(scores: Array, hits: Array, f1: Array) -> Array:
    """The scores to plot: even steps in recall and in score, both ends, and the best F1."""
    if len(scores) <= MOST_POINTS:
        return scores
    steps = MOST_POINTS // 3 - 1
    teeth = hits[:: len(hits) // steps + 1]
    before_teeth = scores.searchsorted(teeth, side="right")  # these keep the sawtooth's shape
    even = np.linspace(float(scores[0]), float(scores[-1]), steps).astype(scores.dtype)
    rows = np.concatenate([before_teeth, scores.searchsorted(even)])
    best = hits[[int(f1.argmax())]] if len(hits) else hits
    return np.concatenate([scores.take(rows, mode="clip"), teeth, best])
