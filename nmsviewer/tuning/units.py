"""Which images go together: in a resample, in a fold, and in a bound on new images."""

from collections.abc import Iterator
from typing import NamedTuple, Self

import numpy as np

from nmsviewer.evaluation import Run
from nmsviewer.model import Advice, Array, Dataset, InputError, Option
from nmsviewer.model.dataset import Frames
from nmsviewer.model.slices import plain_tag, slices_of
from nmsviewer.runtime import task
from nmsviewer.tuning.objective import MIN_UNITS

FOLDS = 10
MIN_IMAGES = 20
"""With fewer images that hold an object, an interval over images would not mean what it says."""

_SHORTEST_RUN, _RUNS = 20, 50
"""A run of frames is at least so long, and longer where that still leaves so many runs."""
_MOST_PARTS, _MOST_TABLES = 20, 20_000
"""A fold or a slice is cut into so many units at most, and the search keeps a table of 16 kB for
each unit and class."""


def resampling_units(dataset: Dataset) -> Array:
    """Return for each image the unit with which it is resampled, ascending from 0.

    A photo is a unit alone. Neighbouring frames share their errors, so they go in runs.
    """
    frames = Frames.of(dataset)
    goes_on = np.diff(frames.sequence) == 0
    since_first = frames.number - frames.number[np.searchsorted(frames.sequence, frames.sequence)]
    # Frames without boxes say nothing, and must not lengthen the runs of the rest.
    with_boxes = np.diff(dataset.candidates.offsets) > 0
    length = max(np.count_nonzero(with_boxes[1:] & goes_on) // _RUNS, _SHORTEST_RUN)
    return np.cumsum(np.append(False, ~goes_on | (np.diff(since_first // length) != 0)))


def _noun_of(unit: Array) -> str:
    return "runs of frames" if unit[-1] + 1 < len(unit) else "images"


class Resampling(NamedTuple):
    """How an interval is drawn: over photos, over runs of frames, or over whole slices."""

    unit: Array
    """Each image's unit, from 0."""
    noun: str
    """What a sentence calls the units."""
    needed: int
    """How many units must hold an object for there to be an interval."""
    present: int

    @classmethod
    def of(cls, run: Run) -> Self:
        """Return the resampling of a run's images."""
        if run.scoring.by:
            unit, noun, needed = slices_of(run.dataset, run.scoring.by)[1], "slices", MIN_UNITS
        else:
            unit = resampling_units(run.dataset)
            noun, needed = _noun_of(unit), MIN_IMAGES
        return cls(unit, noun, needed, len(np.unique(unit[run.truth.objects_by_image > 0])))

    @property
    def has_enough(self) -> bool:
        return self.present >= self.needed

    def weights(self, resamples: int) -> Iterator[Array]:
        """Yield how often each image is drawn, for the same seeded resamples each time."""
        random, units = np.random.default_rng(0), int(self.unit.max()) + 1
        for done in range(resamples):
            task.report("Resampling", done, resamples)
            yield np.bincount(random.integers(units, size=units), minlength=units)[self.unit]

    def interval(self, value: Array, samples: Array, widening: float = 1) -> Array:
        """Return the 95% interval of a value, from its resamples along the first axis.

        A handful of slices scatter less in resamples than new ones would, so Student's t widens it.
        """
        from scipy.special import ndtri, stdtrit

        if (few := self.present) < MIN_IMAGES:
            widening *= stdtrit(few - 1, 0.975) / ndtri(0.975) * np.sqrt(few / (few - 1))
        ends: Array = np.nanquantile(samples, [0.025, 0.975], axis=0)
        return ends if widening == 1 else value + widening * (ends - value)


class Partition(NamedTuple):
    """The images as the search counts them. A unit lies within one fold and one slice."""

    fold: Array
    unit: Array
    slice: Array
    """Each image's position in `slices`; 0 if there are none."""
    slices: list[str]
    noun: str = "images"
    """What the units stand for: images, runs of frames, groups or slices."""
    margin_in_slices: bool = False

    @classmethod
    def of(cls, run: Run, columns: int, needs_scatter: bool) -> Self:
        """Return the partition of a run's images, for a search that counts so many classes apart.

        A unit is a whole fold or slice, unless the goal `needs_scatter` between smaller ones.
        """
        dataset, objects = run.dataset, run.truth.objects_by_image
        group = resampling_units(dataset)
        noun, parts = _noun_of(group), min(max(800 // columns, 2), _MOST_PARTS)
        if run.scoring.by:
            return cls._by_slice(run, group, columns, needs_scatter)
        if needs_scatter and (tag := plain_tag(dataset)):  # one camera's images share their errors
            cameras = slices_of(dataset, tag)[1]
            if len(np.unique(cameras[objects > 0])) >= MIN_UNITS:
                group, noun = cameras, "groups"
        fold = _folds(group, objects)
        unit = _cut(fold, group, parts if needs_scatter else 1)
        return cls(fold, unit, np.zeros(len(dataset), int), [], noun)

    @classmethod
    def _by_slice(cls, run: Run, group: Array, columns: int, needs_scatter: bool) -> Self:
        names, slice_ = slices_of(run.dataset, run.scoring.by or "")
        if not (parts := min(_MOST_TABLES // (len(names) * columns), _MOST_PARTS)):
            cause = f"{len(names):,} slices of {columns:,} classes are over the limit"
            advice = Advice("Set {} or {}.", Option("only_classes"), Option("where"))
            raise InputError(f"{cause} of {_MOST_TABLES:,} pairs", code="limit", advice=advice)
        objects, smallest = run.truth.objects_by_image, _cut(slice_, group, len(group))
        fold = _folds(slice_, objects)
        in_each = np.bincount(slice_[np.unique(smallest, return_index=True)[1]])
        has_margins = bool(parts >= MIN_UNITS and in_each.min() >= MIN_IMAGES)
        has_many = len(np.unique(slice_[objects > 0])) >= MIN_UNITS
        if not needs_scatter or (has_many and not has_margins):
            return cls(fold, slice_, slice_, names, "slices")
        return cls(fold, _cut(slice_, group, parts), slice_, names, _noun_of(group), has_margins)


def _folds(group: Array, objects: Array) -> Array:
    """Return each image's fold: a run of neighbouring groups, each of which stays whole."""
    seen = np.cumsum(np.bincount(group, objects) > 0)
    fold: Array = np.maximum(seen - 1, 0) * FOLDS // max(seen[-1], 1)
    return fold[group]


def _cut(whole: Array, group: Array, parts: int) -> Array:
    """Return each image's unit, with every `whole` cut into up to `parts` runs of its groups."""
    pairs, pair = np.unique(whole * (group.max() + 1) + group, return_inverse=True)
    owner = pairs // (group.max() + 1)
    place, size = np.arange(len(owner)) - np.searchsorted(owner, owner), np.bincount(owner)[owner]
    return np.unique(owner * parts + place * parts // size, return_inverse=True)[1][pair]
