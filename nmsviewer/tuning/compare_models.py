"""Two models, or two sets of settings, on the same images: B against the baseline A."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from nmsviewer.evaluation import Evaluation, evaluate_settings, match
from nmsviewer.evaluation.metrics import settings_for_ap
from nmsviewer.model import Array, Dataset, Goal, Scoring, Settings
from nmsviewer.runtime import task
from nmsviewer.suppression import suppress_dataset
from nmsviewer.tuning.bootstrap import (
    METRICS,
    RATIOS,
    Difference,
    WeightedMetrics,
    differences,
    is_gain,
    resampling_units,
)


class Side(NamedTuple):
    """A model's candidates and its settings, after `align` and `prepare`."""

    name: str
    dataset: Dataset
    settings: Settings


@dataclass(frozen=True, eq=False)
class Comparison:
    """The result of `compare_models`. A difference is B minus A."""

    a: Side
    b: Side
    evaluations: tuple[Evaluation, Evaluation]
    """Of A and of B."""
    difference: dict[str, Difference]
    """In each of `METRICS`."""
    by_class: list[dict[str, Difference]]
    """The same for each label."""
    gained: Array
    """The rows of the truth that only B finds."""
    lost: Array

    def verdict(self, goal: Goal | None = None) -> str:
        """Return which side is better at the goal's metric, or else at F1.

        Where that is within noise and AP is not, a second sentence gives AP.
        """
        metric = goal.target if goal else "F1"
        of_ap = self.difference["AP"]
        if self.difference[metric].within_noise and of_ap.interval and not of_ap.within_noise:
            return f"{self._verdict_in(metric)} But {self._verdict_in('AP')}"
        return self._verdict_in(metric)

    def _verdict_in(self, metric: str) -> str:
        value, interval = difference = self.difference[metric]
        if value is None:
            return f"{metric} is undefined for one of the two, so they cannot be ranked by it."
        sides = zip("AB", (self.a, self.b), self.evaluations, strict=True)
        named = [(f"{letter} ({side.name})", of.metrics[metric]) for letter, side, of in sides]
        (behind, low), (ahead, high) = named[::-1] if is_gain(metric, -value) else named
        values = f"{metric.replace('_', ' ')}, {high:.3f} against {low:.3f}"
        if interval is None and value == 0:
            return f"{ahead} and {behind} are level in {values}."
        if interval is None:
            return (
                f"{ahead} leads in {values}, but there are too few images to tell that from luck."
            )
        change = f"B − A is {value:+z.3f}, 95% interval {interval[0]:+.3f} to {interval[1]:+.3f}"
        if difference.within_noise:
            return f"{ahead} and {behind} are within noise in {values} ({change})."
        return f"{ahead} is better than {behind} in {values} ({change})."


def shown_metrics(goal: Goal | None) -> tuple[str, ...]:
    """Return the metrics of a table of differences: the count error only if it is the goal."""
    return METRICS if goal and goal.count else RATIOS


def compare_models(a: Side, b: Side, scoring: Scoring) -> Comparison:
    """Return how B differs from A, with intervals from resampling the same images for both."""
    evaluations, weighted, found = [], [], []
    with task.without_progress():
        for _, dataset, settings in (a, b):
            outcome = suppress_dataset(dataset, settings)
            of_ap = settings_for_ap(settings, scoring)
            ranked = outcome if of_ap == settings else suppress_dataset(dataset, of_ap)
            evaluations.append(evaluate_settings(dataset, settings, scoring))
            weighted.append(WeightedMetrics(dataset, outcome, scoring, ranked))
            found.append(match(dataset, outcome, scoring).found_by >= 0)
    *by_class, overall = differences(weighted[0], weighted[1], resampling_units(b.dataset))
    gained, lost = np.flatnonzero(found[1] & ~found[0]), np.flatnonzero(found[0] & ~found[1])
    return Comparison(a, b, (evaluations[0], evaluations[1]), overall, by_class, gained, lost)
