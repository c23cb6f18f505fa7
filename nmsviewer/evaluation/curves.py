"""Precision and recall as the score threshold falls."""

from dataclasses import dataclass

import numpy as np

from nmsviewer.evaluation.claims import Verdict
from nmsviewer.evaluation.judge import Judgement
from nmsviewer.evaluation.matching import Batch
from nmsviewer.evaluation.protocols import ANY
from nmsviewer.model import Array
from nmsviewer.model.arrays import rank

MOST_POINTS = 2000


@dataclass(frozen=True, eq=False)
class Curve:
    """One point for each box, best first, thinned to `MOST_POINTS`. Every point is exact."""

    scores: Array
    precision: Array
    recall: Array
    envelope: Array
    """The best precision at this point or any later one."""
    f1: Array

    def __len__(self) -> int:
        return len(self.scores)


def pooled_curve(judgement: Judgement, batches: list[Batch]) -> Curve:
    scores = np.concatenate([batch.kept.scores for batch in batches])
    verdicts = np.concatenate([batch.verdict for batch in batches])
    order = rank(scores)
    return _curve(scores[order], verdicts[order], judgement.judge.objects[ANY].sum())


def class_curve(judgement: Judgement, label: int) -> Curve:
    ranking, objects = judgement.ranking, judgement.judge.objects[ANY][label]
    run = slice(ranking.boxes.offsets[label], ranking.boxes.offsets[label + 1])
    return _curve(ranking.boxes.scores[run], ranking.verdicts[run], objects)


def _curve(scores: Array, verdicts: Array, objects: int) -> Curve:
    if objects == 0:
        return Curve(*np.empty((5, 0)))
    counted = verdicts != Verdict.IGNORED.value
    scores, hits = scores[counted], np.flatnonzero(verdicts[counted] == Verdict.HIT.value)
    found = np.arange(1, len(hits) + 1)
    shown = _thin(scores, hits, f1=found / (hits + 1 + objects))

    tp = np.searchsorted(hits, shown, side="right")
    precision = tp / (shown + 1)
    # Precision only falls between hits, so the best that is still to come is at a hit.
    to_come = np.maximum.accumulate(np.append(found / (hits + 1), 0)[::-1])[::-1]
    envelope = np.maximum(precision, to_come[tp])
    return Curve(scores[shown], precision, tp / objects, envelope, 2 * tp / (shown + 1 + objects))


def _thin(scores: Array, hits: Array, f1: Array) -> Array:
    """The boxes to plot: even steps in recall and in score, both ends, and the best F1."""
    if len(scores) <= MOST_POINTS:
        return np.arange(len(scores))
    steps = MOST_POINTS // 3 - 1
    teeth = hits[:: len(hits) // steps + 1]  # with the box before each, these keep the sawtooth
    levels = np.linspace(float(scores[-1]), float(scores[0]), steps).astype(scores.dtype)
    by_score = len(scores) - 1 - np.searchsorted(scores[::-1], levels)
    best = hits[[int(f1.argmax()), -1]] if len(hits) else hits
    return np.unique(np.concatenate([[0], teeth, teeth - 1, by_score, best]).clip(0))
