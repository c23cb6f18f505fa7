"""Ranking thresholds by a goal.

Counts here are (units, stats, choices): for each unit of images and each choice of thresholds, TP,
FP and, where the goal needs it, the sum of the images' count errors.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from nmsviewer.evaluation.evaluator import per_hour
from nmsviewer.model import Array, Goal, Settings
from nmsviewer.model.goal import LOWER_IS_BETTER, Limit

MIN_UNITS = 5
"""With fewer units, their scatter says nothing."""

_OPTIMISM, _OPTIMISM_BY_CLASS = 0.42, 0.7
"""The best of many cells looks better than it is, by about this many standard errors. Scores for
k classes add the second figure times the root of k. Both were set by benchmarks/floors.py."""


class Star(NamedTuple):
    """The best thresholds for a metric, as a heat map marks them, and the metric there."""

    settings: Settings
    value: float


class Units(NamedTuple):
    """What each unit of images holds, and the slice that it lies in."""

    objects: Array
    images: Array
    slices: Array

    def take(self, rows: Array | slice) -> "Units":
        """Return some of the units."""
        return Units(*(column[rows] for column in self))


def ranking(shortfall: Array, cost: Array, second: Array, distance: Array) -> Array:
    """Return the choices, best first. This is the one rule for the best cell.

    The least `shortfall` from the limits wins, then the least `cost`, then the most of a `second`
    metric, and then the least `distance` from the current thresholds.
    """
    return np.lexsort((distance, -second, cost, shortfall))


@dataclass(frozen=True)
class Objective:
    """Ranks choices of thresholds for a goal, with the margins that its confidence needs."""

    goal: Goal
    frame_rate: float | None = None
    own_scores: int = 0
    """How many classes have a score fitted to the counts of one pooled limit."""
    groups: int = 1
    """In how many classes or slices the limits must all hold. They share the risk."""
    margin_in_slices: bool = False
    """Each slice has units enough for a bound of its own. If not, the bound is of all together."""

    def measure(self, name: str, tp: Array, fp: Array, objects: Array, images: Array) -> Array:
        """Return a metric of counts, and 0 where it is undefined. The count error needs more."""
        if name in ("fp_per_image", "fp_per_hour"):
            return fp / images * self._scale(name)
        if name == "cost":
            return np.asarray((fp + (self.goal.miss_cost or 0) * (objects - tp)) / images)
        total = {"precision": tp + fp, "recall": objects, "F1": (tp + fp + objects) / 2}[name]
        return np.asarray(tp / np.where(total, total, 1))

    def pooled(self, name: str, counts: Array, units: Units) -> Array:
        """Return a metric of all the units together, for each choice."""
        totals, images = counts.sum(axis=0), units.images.sum()
        if name == "count_error":
            return np.asarray(totals[2] / images)
        return self.measure(name, totals[0], totals[1], units.objects.sum(), images)

    def loss(self, counts: Array, units: Units) -> Array:
        """Return the goal's target for each choice, with the sign that makes less better."""
        target = self.pooled(self.goal.target, counts, units)
        return target if self.goal.target in LOWER_IS_BETTER else -target

    def bound(self, limit: Limit, counts: Array, units: Units) -> Array:
        """Return each choice's value of a limit's metric or, with a confidence, its worst case."""
        goal, tp, fp = self.goal, counts[:, 0], counts[:, 1]
        if not goal.confidence:
            return self.pooled(limit.metric, counts, units)
        risk = (1 - goal.confidence) / self.groups / len(goal.limits)
        if not limit.is_floor:
            most = _most_per_image(fp, units.images[:, None], risk, self.own_scores)
            return most * self._scale(limit.metric)
        trials = tp + fp if limit.metric == "precision" else units.objects[:, None]
        return _least_share(tp, trials, risk, self.own_scores)

    def shortfall(self, counts: Array, units: Units) -> Array:
        """Return how far each choice falls short of the limits, and 0 if it keeps them."""
        shares = [
            objective._short_of(limit, counts[rows], units.take(rows))
            for limit in self.goal.limits
            for objective, rows in self._parts(units)
        ]
        short = np.mean(shares, axis=0) if shares else np.zeros(counts.shape[2])
        if shares and units.objects.any():
            short[counts[:, 0].sum(axis=0) == 0] = 1  # keeping nothing is no way to meet a goal
            # With too few images every choice fails alike, so the order among them stays.
            short += self.has_too_few(units)
        return np.asarray(short)

    def has_too_few(self, units: Units) -> bool:
        """Return whether the goal needs a bound, and too few units hold an object to give one."""
        return bool(self.goal.confidence and np.count_nonzero(units.objects) < MIN_UNITS)

    def without_margin(self) -> "Objective":
        """Return the objective of keeping the limits on these images alone."""
        return replace(self, goal=replace(self.goal, confidence=None))

    def best_first(self, counts: Array, units: Units, distance: Array | None = None) -> Array:
        """Return the choices, best first. Those that miss a limit rank by how near they get."""
        goal, short, loss = self.goal, self.shortfall(counts, units), self.loss(counts, units)
        floors = (limit.metric for limit in goal.limits if limit.is_floor)
        second = self.pooled(next((m for m in floors if m != goal.target), "F1"), counts, units)
        distance = np.zeros(len(short)) if distance is None else distance
        order = ranking(short, loss, second, distance)
        if not goal.count:
            return order
        # Misses and false boxes cancel in a count, so of the counts that are as good as the best,
        # the one with the most right boxes wins.
        is_worse = ~_within_noise_of(counts[:, 2], order[0])
        return np.lexsort((distance, loss, -self.pooled("F1", counts, units), is_worse, short))

    def _scale(self, metric: str) -> float:
        return per_hour(self.frame_rate or 0) if metric == "fp_per_hour" else 1

    def _parts(self, units: Units) -> Iterator[tuple["Objective", Array | slice]]:
        """Yield each set of units in which the limits must hold, and the objective for that set."""
        slices = np.unique(units.slices)
        if self.margin_in_slices:
            in_slice = replace(self, groups=self.groups * len(slices))
        else:
            in_slice = self.without_margin()
            yield self, slice(None)
        if self.margin_in_slices or len(slices) > 1:
            yield from ((in_slice, np.flatnonzero(units.slices == one)) for one in slices)

    def _short_of(self, limit: Limit, counts: Array, units: Units) -> Array:
        """Return how far each choice is past one limit, from 0 to 1."""
        if limit.is_floor and not units.objects.any():  # only keeping a box can fail here
            keeps_some = (counts[:, 1].sum(axis=0) > 0) & (limit.metric == "precision")
            return np.where(keeps_some, limit.value, 0)
        bound = self.bound(limit, counts, units)
        excess: Array = np.maximum(limit.excess(bound), 0)
        return excess if limit.is_floor else np.asarray(excess / np.where(bound, bound, 1))


def _least_share(successes: Array, trials: Array, risk: float, own_scores: int) -> Array:
    """Return, for each column, a share that as many new units fall below with probability `risk`.

    The rows are units. The bound is Wilson's, at the number of independent trials that would
    scatter as much as the units do. `own_scores` classes had their scores chosen on these units.
    """
    share, size, z = _as_independent(successes, trials, risk, own_scores, is_share=True)
    margin = z * np.sqrt(share * (1 - share) / size + (z / size / 2) ** 2)
    bound: Array = np.maximum((share + z * z / size / 2 - margin) / (1 + z * z / size), 0)
    return bound


def _most_per_image(events: Array, images: Array, risk: float, own_scores: int) -> Array:
    """Like `_least_share`, but the upper bound of a rate, by the score interval for counts."""
    rate, size, z = _as_independent(events, images, risk, own_scores, is_share=False)
    bound: Array = rate + z * z / size / 2 + z * np.sqrt(rate / size + (z / size / 2) ** 2)
    return bound


def _as_independent(
    events: Array, trials: Array, risk: float, own_scores: int, is_share: bool
) -> tuple[Array, Array, Array]:
    """Return the rate of events, the equivalent number of independent trials, and the z value."""
    from scipy.special import stdtrit

    trials = np.broadcast_to(trials, events.shape).astype(float)
    total = np.maximum(trials.sum(axis=0), 1)
    rate = events.sum(axis=0) / total
    # Kish's effective number of units: a few crowded images tell less than many even ones.
    units = np.maximum(total**2 / np.maximum(np.square(trials).sum(axis=0), 1), 2)
    scatter = np.square(events - rate * trials).sum(axis=0) * units / (units - 1)
    expected = total * rate * (1 - rate if is_share else 1)
    size = total / np.maximum(scatter / np.maximum(expected, 1e-12), 1)
    degrees, place = np.unique(np.rint(units) - 1, return_inverse=True)
    # The new set is as noisy as this one, which doubles the variance of their difference.
    z = np.sqrt(2) * stdtrit(degrees, 1 - risk)[place]
    return rate, size, z + _OPTIMISM + _OPTIMISM_BY_CLASS * np.sqrt(own_scores)


def _within_noise_of(values: Array, column: int) -> Array:
    """Return which columns of (units, choices) exceed `column` by a standard error at most."""
    units, excess = len(values), values - values[:, [column]]
    if units < MIN_UNITS:
        return np.asarray(excess.sum(axis=0) <= 0)
    error = excess.std(axis=0, ddof=1) / np.sqrt(units)
    return np.asarray(excess.mean(axis=0) <= error)
