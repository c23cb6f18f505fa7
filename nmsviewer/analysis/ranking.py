"""From a ranked list to AP, one row at a time."""

from dataclasses import dataclass

import numpy as np

from nmsviewer.evaluation import Verdict, match
from nmsviewer.model import Dataset, Outcome, Scoring
from nmsviewer.model.arrays import rank


@dataclass(frozen=True)
class Row:
    """A kept box, and the figures of the list that ends with it."""

    candidate: int
    score: float
    hit: bool
    precision: float
    recall: float
    ap_all_points: float
    ap_11_points: float


def ranked_list(dataset: Dataset, outcome: Outcome, scoring: Scoring) -> list[Row]:
    """The kept boxes of all classes, best first, but for those that are neither right nor wrong.

    Empty when there is no object to find, since recall is then undefined.
    """
    if dataset.truth is None or not (objects := int((~dataset.truth.ignored).sum())):
        return []
    verdicts = match(dataset, outcome, scoring).verdict
    order = [k for k in rank(outcome.scores).tolist() if verdicts[k] != Verdict.IGNORED]
    # envelope[h] is the best precision so far with h hits or more.
    envelope = np.zeros(objects + 1)
    hits_at_tenths = np.searchsorted(np.arange(objects + 1) / objects, np.arange(11) / 10)
    rows, hits, areas = [], 0, (0.0, 0.0)
    for length, k in enumerate(order, 1):
        if hit := bool(verdicts[k] == Verdict.HIT):
            hits += 1
            envelope[: hits + 1] = np.maximum(envelope[: hits + 1], hits / length)
            areas = float(envelope[1:].mean()), float(envelope[hits_at_tenths].mean())
        candidate, score = int(outcome.keep[k]), float(outcome.scores[k])
        rows.append(Row(candidate, score, hit, hits / length, hits / objects, *areas))
    return rows
