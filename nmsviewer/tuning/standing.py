"""How one set of settings stands against a goal: counted by independent units of images."""

from copy import copy
from dataclasses import replace
from functools import partial
from typing import NamedTuple, Self

import numpy as np

from nmsviewer.evaluation import MatchStatus, Run
from nmsviewer.model import Advice, Array, Dataset, Goal, InputError, Option, Settings
from nmsviewer.model.goal import Limit
from nmsviewer.model.slices import only_in
from nmsviewer.runtime import task
from nmsviewer.tuning.objective import Objective, Units
from nmsviewer.tuning.units import Partition

MIN_OBJECTS = 30
"""A class needs this many objects to get a score of its own, unless a floor demands one."""
MAX_CLASSES = 2000
"""The most classes for which a floor can be held one by one."""


class Breach(NamedTuple):
    """A limit that is broken on these images, and the value that breaks it."""

    limit: Limit
    value: float
    group: str | None
    """The slice, or other group of images, that has the value. None for all the images."""


class Standing(NamedTuple):
    """What some settings reach, pooled over the classes, and how that stands against a goal."""

    tp: int
    fp: int
    metrics: dict[str, float]
    """Precision, recall, F1 and the goal's own metrics; 0 where undefined."""
    met: bool
    """Whether the limits hold as `tune` requires, with any margin for new images."""
    excess: Array
    """By how much the worst slice is past each limit. It is negative where there is room."""
    breach: Breach | None
    """How a limit is broken on these images, or in one of their slices."""


def require_objects(run: Run) -> None:
    """Refuse to tune where there is nothing to find."""
    if run.dataset.truth is None or run.truth.ignored.all():
        where = " that passes the least size and the zone" if run.settings.has_filters else ""
        cause = f"Choosing thresholds needs ground truth with at least one object{where}"
        raise InputError(cause, code="no_truth")


def meets_goal(run: Run, goal: Goal) -> bool:
    """Return whether a run keeps the goal's limits, by the test behind `Tuning.met`."""
    require_objects(run)
    return Tally(run, goal).standing(run.settings).met


class Tally:
    """Counts objects, TP and FP by unit and by column.

    The units are those of `partition`. Each class that is tuned apart has a column, and the rest
    share the last.
    """

    def __init__(self, run: Run, goal: Goal) -> None:
        self.run, self.goal, dataset = run, goal, run.dataset
        if goal.max_fp_per_hour is not None and not dataset.frame_rate:
            options = Option("images"), Option("max_fp_per_image")
            advice = Advice("Set {} to it, or use {}.", *options)
            raise InputError("A limit for an hour needs a video", code="no_video", advice=advice)
        self._counts: dict[Settings, tuple[Array, Array]] = {}
        self.objects_by_image = run.truth.objects_by_image
        self.apart = _tuned_apart(dataset, run.settings, goal)
        """The label of each column but the last."""
        columns = len(self.apart) + 1
        self.column = np.full(len(dataset.classes), columns - 1)
        self.column[self.apart] = np.arange(columns - 1)
        self.partition = parts = Partition.of(run, columns, bool(goal.confidence or goal.count))
        self.objects = np.zeros((parts.unit.max() + 1, columns), int)
        places = parts.unit[run.truth.image], self.column[run.truth.labels]
        np.add.at(self.objects, places, ~run.truth.ignored)
        slice_of_unit = parts.slice[np.unique(parts.unit, return_index=True)[1]]
        self.units = Units(self.objects.sum(axis=1), np.bincount(parts.unit), slice_of_unit)
        self.pooled = Objective(goal, dataset.frame_rate, margin_in_slices=parts.margin_in_slices)
        """The objective of one score for all classes."""
        if goal.each_class:
            classes = max(int(self.objects.any(axis=0).sum()), 1)
            self.objective = replace(self.pooled, groups=classes)
        else:
            self.objective = replace(self.pooled, own_scores=len(self.apart))

    def of_run(self, run: Run) -> Self:
        """Return the tally of another run that has the same objects to find."""
        tally = copy(self)
        tally.run, tally._counts = run, {}
        return tally

    @property
    def untested(self) -> Array:
        """For each slice, whether a floor cannot be tested there, since it has no object."""
        is_empty: Array = np.bincount(self.partition.slice, self.objects_by_image) == 0
        return is_empty & any(limit.is_floor for limit in self.goal.limits)

    @property
    def place(self) -> str:
        """Where the limits are judged, to follow a verdict: " in every slice by prefix"."""
        only = only_in(self.run.dataset)
        if len(self.partition.slices) < 2:
            return only
        tested = " that has objects" if self.untested.any() else ""
        return f" in every slice by {self.run.scoring.by}{tested}{only and ','}{only}"

    def units_of(self, column: int) -> Units:
        """Return the units with only the objects of one column."""
        return self.units._replace(objects=self.objects[:, column])

    def by_image(self, settings: Settings) -> Array:
        """Return TP and FP as (2, images)."""
        return self._count(settings)[0]

    def by_unit(self, settings: Settings) -> Array:
        """Return TP and FP as (units, 2, columns)."""
        return self._count(settings)[1]

    def bound(self, limit: Limit, settings: Settings) -> float:
        """Return a limit's metric over all classes or, with a confidence, its worst case."""
        counts = self.by_unit(settings).sum(axis=2, keepdims=True)
        return float(self._objective_of(settings).bound(limit, counts, self.units)[0])

    def class_shortfalls(self, settings: Settings, rows: Array | slice = slice(None)) -> Array:
        """Return how far each class of `apart` falls short of the limits, in some units."""
        counts, shortfall = self.by_unit(settings)[rows], self.objective.shortfall
        columns = range(len(self.apart))
        return np.ravel([shortfall(counts[..., [k]], self.units_of(k).take(rows)) for k in columns])

    def standing(self, settings: Settings) -> Standing:
        """Return how `settings` stand against the goal."""
        by_image, together = self.by_image(settings), np.zeros(len(self.run.dataset), int)
        metrics = {name: float(v[0]) for name, v in self.in_groups(by_image, together).items()}
        if self.goal.each_class:
            short = self.class_shortfalls(settings)
        else:
            counts = self.by_unit(settings).sum(axis=2, keepdims=True)
            short = self._objective_of(settings).shortfall(counts, self.units)
        (tp, fp), parts = by_image.sum(axis=1).tolist(), self.partition
        excess = np.array([each.max() for each in self.excesses(by_image, parts.slice).values()])
        breach = self.breach(by_image, parts.slices, parts.slice)
        return Standing(tp, fp, metrics, not short.any(), excess, breach)

    def in_groups(self, by_image: Array, group: Array) -> dict[str, Array]:
        """Return the metrics of a `Standing` in each group of images, from TP and FP by image."""
        objects, images = self.objects_by_image, np.bincount(group)
        tp, fp, total = (np.bincount(group, counts) for counts in (*by_image, objects))
        errors = np.bincount(group, np.abs(by_image.sum(axis=0) - objects)) / images
        measure = partial(self.pooled.measure, tp=tp, fp=fp, objects=total, images=images)
        names = "precision", "recall", "F1", *self.goal.metrics
        return {name: errors if name == "count_error" else measure(name) for name in names}

    def excesses(self, by_image: Array, group: Array) -> dict[Limit, Array]:
        """Return by how much each group of images is past each limit; 0 or less if it is not."""
        metrics, objects = self.in_groups(by_image, group), self.objects_by_image
        is_defined = {
            "precision": np.bincount(group, objects + by_image[1]) > 0,
            "recall": np.bincount(group, objects) > 0,
        }
        return {
            limit: limit.excess(metrics[limit.metric]) * is_defined.get(limit.metric, True)
            for limit in self.goal.limits
        }

    def breach(self, by_image: Array, names: list[str], group: Array) -> Breach | None:
        """Return the first limit that some group of images breaks, with the worst such group."""
        for limit, excess in self.excesses(by_image, group).items():
            if excess[worst := int(excess.argmax())] > 0:
                value = self.in_groups(by_image, group)[limit.metric][worst]
                return Breach(limit, float(value), names[worst] if names else None)
        return None

    def _objective_of(self, settings: Settings) -> Objective:
        return self.objective if settings.class_score else self.pooled

    def _count(self, settings: Settings) -> tuple[Array, Array]:
        if settings not in self._counts:
            run, unit = self.run.changed(settings), self.partition.unit
            with task.without_progress():
                counted = run.matches.status != MatchStatus.IGNORED
            boxes, is_fp = run.kept[counted], run.matches.status[counted]
            image, label = boxes.image, boxes.labels
            by_image = np.zeros((2, len(unit)), int)
            by_unit = np.zeros((len(self.objects), 2, self.objects.shape[1]), int)
            np.add.at(by_image, (is_fp, image), 1)
            np.add.at(by_unit, (unit[image], is_fp, self.column[label]), 1)
            self._counts[settings] = by_image, by_unit
        return self._counts[settings]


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
