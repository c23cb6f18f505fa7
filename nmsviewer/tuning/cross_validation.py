"""What tuning gains on images that had no say in it."""

import math
from dataclasses import dataclass

import numpy as np

from nmsviewer.model import Array, Goal, Settings
from nmsviewer.runtime import task
from nmsviewer.tuning.bootstrap import resampled_weights
from nmsviewer.tuning.objective import rate
from nmsviewer.tuning.search import Search
from nmsviewer.tuning.standing import FOLDS

_RESAMPLES = 2000
_WIDENING = math.sqrt(1 + FOLDS / (FOLDS - 1))
"""Nadeau and Bengio's correction. Resampling takes the folds' thresholds as given, though they
were tuned on each other's images, and alone it gives too narrow an interval."""


@dataclass(frozen=True)
class HeldOut:
    """The gain over the current settings on held-out images, with its 95% interval."""

    gain: float
    """For the count error, by how much it falls."""
    interval: tuple[float, float]
    held: float
    """The metric that has the floor."""


def cross_validate(search: Search, current: Settings, goal: Goal, unit: Array) -> HeldOut:
    """Score each fold with thresholds tuned on the others, then resample the images by `unit`."""
    tally = search.tally
    objects, tuned = tally.objects_by_image, np.empty((2, len(unit)), int)
    for left_out in np.unique(tally.fold).tolist():
        task.report("Cross-validating", left_out, FOLDS)
        images = tally.fold == left_out
        tuned[:, images] = tally.by_image(search.best(without=left_out))[:, images]
    before = tally.by_image(current)
    fall = np.abs(before.sum(axis=0) - objects) - np.abs(tuned.sum(axis=0) - objects)
    counts = np.vstack([tuned, before, objects, fall, np.ones(len(unit))])

    def gain(totals: Array) -> Array:
        tp, fp, old_tp, old_fp, total, fall, images = totals
        if goal.count:
            return np.asarray(fall / images)
        gains: Array = rate(goal.target, tp, fp, total) - rate(goal.target, old_tp, old_fp, total)
        return gains

    gains = gain(np.transpose([counts @ w for w in resampled_weights(unit, _RESAMPLES)]))
    totals = counts.sum(axis=1)
    centre = float(gain(totals))
    low, high = (centre + _WIDENING * (np.quantile(gains, [0.025, 0.975]) - centre)).tolist()
    return HeldOut(centre, (low, high), float(rate(goal.constraint or "F1", *totals[[0, 1, 4]])))
