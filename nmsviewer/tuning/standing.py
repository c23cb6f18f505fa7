"""How one set of settings stands against a goal: counted by independent units of images."""

import re
from typing import NamedTuple

import numpy as np

from nmsviewer.evaluation import MatchStatus, Run
from nmsviewer.model import Advice, Array, Dataset, Goal, InputError, Option, Settings
from nmsviewer.runtime import task
from nmsviewer.tuning.bootstrap import resampling_units
from nmsviewer.tuning.objective import MIN_UNITS, Objective, objects_to_find, rate

FOLDS = 10
MIN_OBJECTS = 30
"""A class needs this many objects to get a score of its own, unless a floor demands one."""
MAX_CLASSES = 2000
"""The most classes for which a floor can be held one by one."""

_NUMBER = re.compile(r"[-_ ./]?\d+(\.\w+)?$")


class Standing(NamedTuple):
    """What some settings reach, pooled over the classes."""

    tp: int
    fp: int
    target: float
    """The metric that the goal improves."""
    constraint: float
    """The metric that has the floor, or else F1."""
    shortfall: float
    """0 if the floor is met as `tune` would have it. Under `each_class`, a sum over the classes."""


def meets_goal(run: Run, goal: Goal) -> bool:
    """Return whether a run keeps the goal's floor, by the test behind `Tuning.met`."""
    return not Tally(run, goal).standing(run.settings).shortfall


class Tally:
    """Counts objects, TP and FP by unit and by column.

    A unit is a run of images within a fold: the whole fold, unless the goal needs the scatter
    between smaller ones. Each class that is tuned apart has a column, and the rest share the last.
    """

    def __init__(self, run: Run, goal: Goal) -> None:
        self.run, self.goal, dataset = run, goal, run.dataset
        self._counts: dict[Settings, tuple[Array, Array]] = {}
        self.objects_by_image = objects_to_find(dataset)
        self.apart = _tuned_apart(dataset, run.settings, goal)
        """The label of each column but the last."""
        columns = len(self.apart) + 1
        self.column = np.full(len(dataset.classes), columns - 1)
        self.column[self.apart] = np.arange(columns - 1)
        if goal.confidence or goal.count:
            # Up to 20 units a fold, as long as a grid's counts stay near 100 MB.
            parts = min(max(800 // columns, 2), 20)
            group = independent_units(dataset, self.objects_by_image)[0]
        else:
            parts, group = 1, resampling_units(dataset)
        self.fold, self.unit = _split(group, self.objects_by_image, parts)
        self.objects = np.zeros((self.unit.max() + 1, columns), int)
        places = self.unit[run.truth.image], self.column[run.truth.labels]
        np.add.at(self.objects, places, ~run.truth.ignored)
        if goal.each_class:
            self.objective = Objective(goal, floors=int(self.objects.any(axis=0).sum()))
        else:
            self.objective = Objective(goal, own_scores=len(self.apart))

    def by_image(self, settings: Settings) -> Array:
        """Return TP and FP as (2, images)."""
        return self._count(settings)[0]

    def by_unit(self, settings: Settings) -> Array:
        """Return TP and FP as (units, 2, columns)."""
        return self._count(settings)[1]

    def lower_bound(self, settings: Settings) -> float:
        """Return what is held against a pooled floor: the metric, or its lower bound."""
        return float(self._objective_of(settings).lower_bound(*self._pooled(settings))[0])

    def class_shortfalls(self, settings: Settings, units: Array | slice = slice(None)) -> Array:
        """Return how far each class of `apart` falls short of the floor."""
        counts, objects = self.by_unit(settings)[units], self.objects[units]
        columns = range(len(self.apart))
        return np.ravel(
            [self.objective.shortfall(counts[..., [c]], objects[:, c]) for c in columns]
        )

    def standing(self, settings: Settings) -> Standing:
        """Return how `settings` stand against the goal."""
        goal, by_image, objects = self.goal, self.by_image(settings), self.objects_by_image
        tp, fp = by_image.sum(axis=1)
        if goal.count:
            target = np.abs(by_image.sum(axis=0) - objects).mean()
        else:
            target = rate(goal.target, tp, fp, objects.sum())
        if goal.each_class:
            short = self.class_shortfalls(settings)
        else:
            short = self._objective_of(settings).shortfall(*self._pooled(settings))
        held = rate(goal.constraint or "F1", tp, fp, objects.sum())
        return Standing(int(tp), int(fp), float(target), float(held), float(short.sum()))

    def _objective_of(self, settings: Settings) -> Objective:
        return self.objective if settings.class_score else Objective(self.goal)

    def _pooled(self, settings: Settings) -> tuple[Array, Array]:
        return self.by_unit(settings).sum(axis=2, keepdims=True), self.objects.sum(axis=1)

    def _count(self, settings: Settings) -> tuple[Array, Array]:
        if settings not in self._counts:
            run = self.run.changed(settings)
            with task.without_progress():
                counted = run.matches.status != MatchStatus.IGNORED
            boxes, is_fp = run.kept[counted], run.matches.status[counted]
            image, label = boxes.image, boxes.labels
            by_image = np.zeros((2, len(self.unit)), int)
            by_unit = np.zeros((len(self.objects), 2, self.objects.shape[1]), int)
            np.add.at(by_image, (is_fp, image), 1)
            np.add.at(by_unit, (self.unit[image], is_fp, self.column[label]), 1)
            self._counts[settings] = by_image, by_unit
        return self._counts[settings]


def named_groups(dataset: Dataset) -> tuple[list[str], Array]:
    """Return the groups that the images' names plainly form, and each image's group.

    `MOT17-04_000007.jpg` is in the group `MOT17-04`. Unless there are several groups, with two
    images each on average, there are none.
    """
    prefixes = [_NUMBER.sub("", image.name) for image in dataset.images]
    names, group = np.unique(prefixes, return_inverse=True)
    return (names.tolist() if 1 < len(names) <= len(dataset) / 2 else []), group


def independent_units(dataset: Dataset, objects: Array) -> tuple[Array, str]:
    """Return the unit of each image, from 0, and what to call the units.

    One camera's images share their errors, so where there are enough groups each is one unit.
    """
    names, group = named_groups(dataset)
    if names and len(np.unique(group[objects > 0])) >= MIN_UNITS:
        return group, "groups"
    unit = resampling_units(dataset)
    return unit, "runs of frames" if unit[-1] + 1 < len(dataset) else "images"


def _tuned_apart(dataset: Dataset, settings: Settings, goal: Goal) -> Array:
    """Return the labels that may get a score of their own."""
    truth, classes = dataset.require_truth(), len(dataset.classes)
    objects = np.bincount(truth.labels[~truth.ignored], minlength=classes)
    if not goal.each_class:
        return np.flatnonzero(goal.per_class & (objects >= MIN_OBJECTS))
    present = objects + np.bincount(dataset.candidates.labels, minlength=classes) > 0
    if only := list(settings.only_classes):
        present &= np.isin(dataset.classes.ids, only)
    if (count := np.count_nonzero(present)) > MAX_CLASSES:
        cause = f"A floor for each of {count:,} classes is over the limit of {MAX_CLASSES:,}"
        raise InputError(cause, code="limit", advice=Advice("Set {}.", Option("only_classes")))
    return np.flatnonzero(present)


def _split(group: Array, objects: Array, parts: int) -> tuple[Array, Array]:
    """Return each image's fold and unit: runs of neighbours, in which each `group` stays whole."""
    seen = np.cumsum(np.bincount(group, objects) > 0)
    fold = np.maximum(seen - 1, 0) * FOLDS // seen[-1]
    place, size = np.arange(len(fold)) - np.searchsorted(fold, fold), np.bincount(fold)[fold]
    unit = np.unique(fold * parts + place * parts // size, return_inverse=True)[1]
    return fold[group], unit[group]
