"""Choose thresholds, and say how much of the gain would hold on other images."""

import math
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from nmsviewer.evaluation import Run
from nmsviewer.model import Advice, Array, Goal, Notice, Scoring, Settings
from nmsviewer.runtime import task
from nmsviewer.tuning import verdict
from nmsviewer.tuning.bootstrap import has_enough_units, resampled_weights, resampling_units
from nmsviewer.tuning.grid import Grid
from nmsviewer.tuning.objective import rate
from nmsviewer.tuning.search import Search
from nmsviewer.tuning.standing import FOLDS
from nmsviewer.tuning.verdict import HeldOut

_RESAMPLES = 2000
_WIDENING = math.sqrt(1 + FOLDS / (FOLDS - 1))
"""Nadeau and Bengio's correction. Resampling takes the folds' thresholds as given, though they
were tuned on each other's images, and alone it gives too narrow an interval."""


@dataclass(frozen=True)
class Tuning:
    """The result of `tune`."""

    settings: Settings
    metrics: dict[str, Any]
    """What `evaluate` gives for `settings`."""
    before: dict[str, Any]
    """What `evaluate` gives for `start`."""
    start: Settings
    """The settings that tuning started from."""
    goal: Goal
    scoring: Scoring
    """The scoring that was used, with the cap and the clipping decided."""
    met: bool
    """Whether the floor holds as it was asked for. If not, `settings` come as near as any."""
    advice: Advice | None
    """If the floor is not met, what would meet it."""
    gain: float | None
    """In `objective`, on images that had no say in the thresholds. None with too few images."""
    interval: tuple[float, float] | None
    """The gain's 95% interval."""
    sentences: tuple[str, ...]
    """The verdict, which says so if the floor is not met; then the details and the evidence."""
    notices: tuple[Notice, ...]
    run: Run = field(compare=False, repr=False)
    """Internal: the run under `settings`."""
    grid: Grid = field(compare=False, repr=False)
    meets: Array = field(compare=False, repr=False)
    """Which cells of `grid` meet the floor, pooled over the classes, as (values, scores)."""

    @property
    def per_class(self) -> dict[str, Array]:
        """What `evaluate` gives for each class under `settings`."""
        return self.run.evaluation.per_class

    @property
    def objective(self) -> str:
        """The metric that was improved: `F1`, `recall`, `precision` or `count_error`."""
        return self.goal.target

    @property
    def summary(self) -> str:
        """All the sentences."""
        return " ".join(self.sentences)

    @property
    def details(self) -> tuple[str, ...]:
        """The sentences after those on a missed floor and on the chosen thresholds."""
        return self.sentences[1 if self.met else 2 :]

    @property
    def within_noise(self) -> bool:
        """Whether the gain cannot be told from 0."""
        return self.interval is None or self.interval[0] <= 0 <= self.interval[1]


def tune_thresholds(run: Run, goal: Goal) -> Tuning:
    """Return the thresholds that serve `goal` best, under the run's other settings.

    The settings and the goal are taken as they are: `deploy.tuning` first fits them to `goal.for_`.
    """
    search, unit = Search(run, goal), resampling_units(run.dataset)
    best, tally = search.best(), search.tally
    with task.without_progress():
        before, after = run.evaluation, (tuned := run.changed(best)).evaluation
    has_enough = has_enough_units(unit, tally.objects_by_image)
    held_out = _cross_validate(search, unit) if has_enough else None
    failure, advice = verdict.failure(tally, best, search.is_reachable())
    sentences = (
        *filter(None, [failure]),
        verdict.choice(goal, best, before.metrics, after.metrics),
        *([] if failure else verdict.promise(tally, best)),
        *verdict.cancelling(tally, best),
        *([] if failure else verdict.class_thresholds(best, goal)),
        *verdict.evidence(run.dataset, goal, before.metrics, not failure, held_out),
    )
    return Tuning(
        best,
        after.metrics,
        before.metrics,
        run.settings,
        goal,
        run.scoring,
        met=not failure,
        advice=advice,
        gain=held_out.gain if held_out else None,
        interval=held_out.interval if held_out else None,
        sentences=sentences,
        notices=run.notices,
        run=tuned,
        grid=search.grid,
        meets=search.meets(),
    )


def _cross_validate(search: Search, unit: Array) -> HeldOut:
    """Score each fold with thresholds tuned on the others, then resample the images by `unit`."""
    tally, goal = search.tally, search.tally.goal
    objects, tuned = tally.objects_by_image, np.empty((2, len(unit)), int)
    for left_out in np.unique(tally.fold).tolist():
        task.report("Cross-validating", left_out, FOLDS)
        images = tally.fold == left_out
        tuned[:, images] = tally.by_image(search.best(without=left_out))[:, images]
    before = tally.by_image(tally.run.settings)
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
