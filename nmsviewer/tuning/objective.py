"""Ranking thresholds by a goal.

Counts here are (units, stats, choices): for each unit of images and each choice of thresholds, TP,
FP and, where the goal needs it, the sum of the images' count errors. `objects` is (units,).
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from nmsviewer.model import Array, Dataset, Goal, InputError, Settings

MIN_UNITS = 5
"""With fewer units, their scatter says nothing."""

_OPTIMISM, _OPTIMISM_BY_CLASS = 0.42, 0.7
"""The best of many cells looks better than it is, by about this many standard errors. Scores for
k classes add the second figure times the root of k. Both were set by benchmarks/floors.py."""


class Star(NamedTuple):
    """The best thresholds for a metric, as a heat map marks them, and the metric there."""

    settings: Settings
    value: float


def objects_to_find(dataset: Dataset) -> Array:
    """Return how many objects count in each image. Refuse a dataset that has none."""
    truth = dataset.truth
    if truth is None or truth.ignored.all():
        cause = "Choosing thresholds needs ground truth with at least one object"
        raise InputError(cause, code="no_truth")
    return truth.objects_by_image


def rate(name: str, tp: Array, fp: Array, objects: Array | int) -> Array:
    """Return precision, recall or F1 of counts, and 0 where it is undefined."""
    total = {"precision": tp + fp, "recall": objects, "F1": (tp + fp + objects) / 2}[name]
    rates: Array = tp / np.where(total, total, 1)
    return rates


def ranking(shortfall: Array, cost: Array, second: Array, distance: Array) -> Array:
    """Return the choices, best first. This is the one rule for the best cell.

    The least `shortfall` from a floor wins, then the least `cost`, then the most of a `second`
    metric, and then the least `distance` from the current thresholds.
    """
    return np.lexsort((distance, -second, cost, shortfall))


@dataclass(frozen=True)
class Objective:
    """A goal, with what its confidence has to allow for."""

    goal: Goal
    own_scores: int = 0
    """How many classes have a score fitted to the counts of one pooled floor."""
    floors: int = 1
    """How many floors must all hold. They share the risk that the confidence leaves."""

    def lower_bound(self, counts: Array, objects: Array) -> Array:
        """Return for each choice what must reach the floor: the metric, or its lower bound."""
        goal, tp, fp = self.goal, counts[:, 0], counts[:, 1]
        if not goal.confidence:
            return rate(goal.constraint or "F1", tp.sum(axis=0), fp.sum(axis=0), objects.sum())
        trials = tp + fp if goal.constraint == "precision" else objects[:, None]
        return _wilson_bound(tp, trials, (1 - goal.confidence) / self.floors, self.own_scores)

    def shortfall(self, counts: Array, objects: Array) -> Array:
        """Return how far each choice falls short of the floor, and 0 if it meets the floor."""
        tp, fp = counts[:, :2].sum(axis=0)
        if self.goal.constraint is None:
            return np.zeros(len(tp))
        if not objects.any():  # a class with nothing to find can only fail by keeping boxes
            return np.where((fp > 0) & (self.goal.constraint == "precision"), self.goal.floor, 0)
        short: Array = np.maximum(self.goal.floor - self.lower_bound(counts, objects), 0)
        short[tp == 0] = 1
        # With too few images every choice fails alike, so the order among them stays.
        return short + 1 if self.has_too_few(objects) else short

    def has_too_few(self, objects: Array) -> bool:
        """Return whether the goal needs a bound, and too few units hold an object to give one."""
        return bool(self.goal.confidence and np.count_nonzero(objects) < MIN_UNITS)

    def best_first(self, counts: Array, objects: Array, distance: Array | None = None) -> Array:
        """Return the choices, best first. Those that miss the floor rank by how near they get."""
        goal, (tp, fp) = self.goal, counts[:, :2].sum(axis=0)
        short = self.shortfall(counts, objects)
        second = rate(goal.constraint or "F1", tp, fp, objects.sum())
        distance = np.zeros(len(tp)) if distance is None else distance
        if not goal.count:
            return ranking(short, -rate(goal.target, tp, fp, objects.sum()), second, distance)
        # Misses and false boxes cancel in a count, so of the counts that are as good as the best,
        # the one with the most right boxes wins.
        errors = counts[:, 2]
        least = ranking(short, errors.sum(axis=0), second, distance)[0]
        is_worse = ~_within_noise_of(errors, least)
        f1 = rate("F1", tp, fp, objects.sum())
        return np.lexsort((distance, errors.sum(axis=0), -f1, is_worse, short))


def _wilson_bound(successes: Array, trials: Array, risk: float, own_scores: int) -> Array:
    """Return, for each column, a share that as many new units fall below with probability `risk`.

    The rows are units. The bound is Wilson's, at the number of independent trials that would
    scatter as much as the units do. `own_scores` classes had their scores chosen on these units.
    """
    from scipy.special import stdtrit

    trials = np.broadcast_to(trials, successes.shape).astype(float)
    total = np.maximum(trials.sum(axis=0), 1)
    share = successes.sum(axis=0) / total
    # Kish's effective number of units: a few crowded images tell less than many even ones.
    units = np.maximum(total**2 / np.maximum(np.square(trials).sum(axis=0), 1), 2)
    scatter = np.square(successes - share * trials).sum(axis=0) * units / (units - 1)
    size = total / np.maximum(scatter / np.maximum(total * share * (1 - share), 1e-12), 1)
    degrees, place = np.unique(np.rint(units) - 1, return_inverse=True)
    # The new set is as noisy as this one, which doubles the variance of their difference.
    z = np.sqrt(2) * stdtrit(degrees, 1 - risk)[place]
    z += _OPTIMISM + _OPTIMISM_BY_CLASS * np.sqrt(own_scores)
    margin = z * np.sqrt(share * (1 - share) / size + (z / size / 2) ** 2)
    bound: Array = np.maximum((share + z * z / size / 2 - margin) / (1 + z * z / size), 0)
    return bound


def _within_noise_of(values: Array, column: int) -> Array:
    """Return which columns of (units, choices) exceed `column` by a standard error at most."""
    units, excess = len(values), values - values[:, [column]]
    if units < MIN_UNITS:
        return np.asarray(excess.sum(axis=0) <= 0)
    error = excess.std(axis=0, ddof=1) / np.sqrt(units)
    return np.asarray(excess.mean(axis=0) <= error)
