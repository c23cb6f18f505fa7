"""Choose thresholds, and say how much of the gain would hold on other images."""

import math
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from nmsviewer.evaluation import Run
from nmsviewer.model import Advice, Array, Goal, Notice, Scoring, Settings
from nmsviewer.model.goal import LOWER_IS_BETTER
from nmsviewer.model.text import ShowsItself
from nmsviewer.runtime import task
from nmsviewer.tuning import verdict
from nmsviewer.tuning.grid import Grid
from nmsviewer.tuning.search import OwnBest, Search
from nmsviewer.tuning.units import FOLDS, Resampling
from nmsviewer.tuning.verdict import HeldOut

_RESAMPLES = 2000
_WIDENING = math.sqrt(1 + FOLDS / (FOLDS - 1))
"""Nadeau and Bengio's correction. Resampling takes the folds' thresholds as given, though they
were tuned on each other's images, and alone it gives too narrow an interval."""


@dataclass(frozen=True, repr=False)
class Tuning(ShowsItself):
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
    run: Run = field(compare=False)
    """Internal: the run under `settings`."""
    grid: Grid = field(compare=False)
    meets: Array = field(compare=False)
    """Which cells of `grid` meet the floor, pooled over the classes, as (values, scores)."""
    own_best: dict[str, OwnBest] = field(compare=False)
    """Under `by`, the thresholds that each slice would choose for itself."""

    @property
    def slices(self) -> dict[str, dict[str, Any]]:
        """Under `by`, the `metrics` for each value of that tag."""
        return {name: self.goal.with_cost(one.metrics) for name, one in self.run.slices.items()}

    @property
    def per_class(self) -> dict[str, Array]:
        """What `evaluate` gives for each class under `settings`."""
        return self.run.evaluation.per_class

    @property
    def objective(self) -> str:
        """The metric that was improved: `F1`, `recall`, `precision`, `cost` or `count_error`."""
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
    search, resampling = Search(run, goal), Resampling.of(run)
    best, tally = search.best(), search.tally
    with task.without_progress():
        tuned = run.changed(best)
        before, after = (goal.with_cost(one.evaluation.metrics) for one in (run, tuned))
    held_out = _cross_validate(search, resampling) if resampling.has_enough else None
    failure, advice = verdict.failure(tally, best, search.is_reachable())
    sentences = (
        *filter(None, [failure]),
        verdict.choice(tally, best, before, after),
        *([] if failure else verdict.promise(tally, best)),
        *verdict.cancelling(tally, best),
        *([] if failure else verdict.class_thresholds(best, goal)),
        *verdict.evidence(tally, resampling, not failure, held_out),
    )
    return Tuning(
        best,
        after,
        before,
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
        own_best=search.best_of_slices(),
    )


def _cross_validate(search: Search, resampling: Resampling) -> HeldOut:
    """Score each fold with thresholds tuned on the others, and then resample the images."""
    tally, goal, fold = search.tally, search.tally.goal, search.tally.partition.fold
    objects, tuned = tally.objects_by_image, np.empty((2, len(fold)), int)
    for left_out in np.unique(fold).tolist():
        task.report("Cross-validating", left_out, FOLDS)
        images = fold == left_out
        tuned[:, images] = tally.by_image(search.best(without=left_out))[:, images]
    before = tally.by_image(tally.run.settings)
    fall = np.abs(before.sum(axis=0) - objects) - np.abs(tuned.sum(axis=0) - objects)
    counts = np.vstack([tuned, before, objects, fall, np.ones(len(fold))])

    def gain(totals: Array) -> Array:
        tp, fp, old_tp, old_fp, total, fall, images = totals
        if goal.count:
            return np.asarray(fall / images)
        new = tally.pooled.measure(goal.target, tp, fp, total, images)
        old = tally.pooled.measure(goal.target, old_tp, old_fp, total, images)
        return np.asarray(old - new if goal.target in LOWER_IS_BETTER else new - old)

    gains = gain(np.transpose([counts @ w for w in resampling.weights(_RESAMPLES)]))
    centre = gain(counts.sum(axis=1))
    low, high = resampling.interval(centre, gains, _WIDENING).tolist()
    return HeldOut(float(centre), (low, high), tuned)
