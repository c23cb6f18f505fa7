"""The thresholds that `sweep`, `tune` and the heat map try, and running NMS at each of them."""

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import repeat
from typing import Self, TypeVar

import numpy as np

from nmsviewer.evaluation import MatchStatus
from nmsviewer.evaluation.evaluator import KeptGetter, kept_by
from nmsviewer.evaluation.match_kernel import match_all
from nmsviewer.evaluation.matching import as_scored, extra_pixel
from nmsviewer.evaluation.protocols import default_config
from nmsviewer.evaluation.run import Run
from nmsviewer.model import METHODS, PARAMETERS, Array, Candidates, Dataset, Fate, Settings
from nmsviewer.model.boxes import place_in_image
from nmsviewer.model.slices import passes_filters
from nmsviewer.runtime import task
from nmsviewer.runtime.threads import map_images
from nmsviewer.suppression import can_raise_score
from nmsviewer.suppression.batch import make_batches
from nmsviewer.suppression.inputs import check_shapes
from nmsviewer.suppression.methods.greedy import suppress_multi_iou
from nmsviewer.suppression.pipeline import kernel_params
from nmsviewer.suppression.prefilter import prefilter

_SCORE = PARAMETERS["score"]
_Result = TypeVar("_Result")
_IOUS_PER_PASS = 31
"""A candidate has a bit for each IoU, in an int32."""


def score_span(scores: Array) -> tuple[int, int]:
    """Return 0 and 1, or the whole numbers around scores such as logits or percentages."""
    highest = scores.max(initial=1) - 0.01  # a sigmoid may overshoot
    return math.floor(scores.min(initial=0)), math.ceil(highest)


def score_grid(dataset: Dataset, steps: Iterable[float] = _SCORE.sweep) -> tuple[float, ...]:
    """Return `steps`, which lie in 0 to 1, stretched over the `score_span` of the candidates."""
    low, high = score_span(dataset.candidates.scores)
    return tuple(round(low + step * (high - low), 3) for step in steps)


def sweep_axis(settings: Settings) -> tuple[str | None, tuple[float, ...]]:
    """Return the parameter that is varied beside the score, if there is one, and its values."""
    axis = METHODS[settings.method].axis
    return axis, PARAMETERS[axis].sweep if axis else (settings.iou,)


@dataclass(frozen=True, eq=False)
class Grid:
    """Thresholds to try on `base`, its own among them. A cell is a flat index (value, score)."""

    base: Settings
    axis: str | None
    values: Array
    scores: Array

    @classmethod
    def fine(cls, dataset: Dataset, base: Settings, low_scores: bool = False) -> Self:
        """Return the sweep's grid with the axis's extremes. Scores under 0.01 are optional."""
        steps = [s for s in (*_SCORE.sweep, *_SCORE.extremes) if low_scores or s >= 0.01]
        axis, values = sweep_axis(base)
        return cls._of(dataset, base, steps, values + PARAMETERS[axis].extremes if axis else ())

    @classmethod
    def coarse(cls, dataset: Dataset, base: Settings) -> Self:
        """Return a grid that is quick enough to try for every method."""
        axis, values = sweep_axis(base)
        return cls._of(dataset, base, _SCORE.coarse, (axis and PARAMETERS[axis].coarse) or values)

    @classmethod
    def _of(
        cls, dataset: Dataset, base: Settings, steps: Iterable[float], values: Iterable[float]
    ) -> Self:
        # The plain steps stay, or one stray score of 50 would leave two steps for all the rest.
        scores = np.unique([*steps, *score_grid(dataset, steps), base.score])
        axis = METHODS[base.method].axis
        return cls(base, axis, np.unique([*values, getattr(base, axis)] if axis else [0]), scores)

    def __len__(self) -> int:
        return len(self.values) * len(self.scores)

    def __getitem__(self, cell: int) -> Settings:
        row, column = divmod(cell, len(self.scores))
        return self.base.at(self.scores[column], self.axis, self.values[row])

    def distances(self, settings: Settings) -> Array:
        """Return how far each cell lies from the thresholds of `settings`."""
        across = np.abs(self.values - (getattr(settings, self.axis) if self.axis else 0))
        distances: Array = np.add.outer(across, np.abs(self.scores - settings.score)).ravel()
        return distances


def measure_grid(
    dataset: Dataset, grid: Grid, measure: Callable[[KeptGetter, Dataset], _Result], what: str
) -> Iterator[tuple[int, slice, _Result]]:
    """Cover the grid with as few runs of NMS as will do, and `measure` the kept boxes of each.

    Yields a row, the span of its scores that the run answers for, and the measurement. Within the
    span, a higher score only removes kept boxes. Usually one run answers for a whole row.
    `measure` is also given the dataset with only the candidates that the run has to look at.
    """
    thresholds = grid.scores.astype(np.float32)
    dataset = _above_lowest_threshold(dataset, grid[0])
    at_lowest_score: Iterator[KeptGetter | None] = repeat(None)
    if grid.axis == "iou" and _has_multi_iou(grid.base):
        at_lowest_score = greedy_multi_iou(dataset, grid[0], grid.values.tolist())
    for row in range(len(grid.values)):
        first, left = 0, dataset
        while first < len(thresholds):
            task.report(what, cell := row * len(thresholds) + first, len(grid))
            settings = grid[cell]
            with task.without_progress():
                known = None if first else next(at_lowest_score)
                left = _above_lowest_threshold(left, settings) if first else left
                result, limit = _measured(left, settings, known or kept_by(left, settings), measure)
            end = max(first + 1, int(np.count_nonzero(thresholds < limit)))
            yield row, slice(first, end), result
            first = end
    task.report(what, len(grid), len(grid))


def _measured(
    dataset: Dataset,
    settings: Settings,
    kept_in: KeptGetter,
    measure: Callable[[KeptGetter, Dataset], _Result],
) -> tuple[_Result, float]:
    """Return the measurement of one run, and the `_score_limit` of its kept boxes."""
    limits = []

    def noting_limit(first: int, end: int) -> Candidates:
        kept = kept_in(first, end)
        limits.append(_score_limit(dataset, settings, kept))
        return kept

    return measure(noting_limit, dataset), min(limits)


def grid_counts(
    run: Run, grid: Grid, unit: Array, column: Array, what: str, objects: Array | None = None
) -> Array:
    """Return counts of shape (units, 2, columns, cells), where the 2 are TP and FP.

    `unit` sorts the images and `column` the labels into the parts that are counted apart. Given
    each image's `objects`, and one column, the sum of the count errors follows TP and FP.
    """
    dataset, width = run.dataset, len(grid.scores)
    units, columns = unit.max(initial=0) + 1, column.max(initial=0) + 1
    stats = 2 if objects is None else 3
    counts = np.zeros((units, stats, columns, len(grid.values), width), np.int32)
    own_score = np.isin(dataset.classes.ids, list(grid.base.class_score))
    configs, pixel = default_config(run.scoring), extra_pixel(run.truth, run.scoring)

    def match_chunk(kept_in: KeptGetter, first: int, end: int) -> Array:
        kept = kept_in(first, end)
        scored = as_scored(dataset.part(first, end), kept, run.scoring)
        status = match_all(*scored, configs, pixel).status
        passed = np.searchsorted(grid.scores.astype(np.float32), kept.scores)
        passed[own_score[kept.labels]] = width
        boxes = first + kept.image, status == MatchStatus.FP, column[kept.labels], passed
        return np.compress(status != MatchStatus.IGNORED, boxes, axis=1)

    def matched(kept_in: KeptGetter, left: Dataset) -> Array:
        """Return each TP's and FP's image, kind and column, and how many scores it passes."""
        return np.hstack(map_images(partial(match_chunk, kept_in), left))

    for row, span, (image, is_fp, own_column, passed) in measure_grid(dataset, grid, matched, what):
        parts = unit[image], is_fp, own_column
        tp_fp = _at_each_score(parts, (units, 2, columns), passed, width)
        counts[:, :2, :, row, span] = tp_fp[..., span]
        if objects is not None:
            boxes = _at_each_score((image,), objects.shape, passed, width)[:, span]
            np.add.at(counts[:, 2, 0, row, span], unit, np.abs(boxes - objects[:, None]))
    return counts.reshape(*counts.shape[:3], len(grid))


def _at_each_score(
    parts: tuple[Array, ...], shape: tuple[int, ...], passed: Array, width: int
) -> Array:
    """Count the boxes of each part at each of `width` scores, given how many each box `passed`."""
    bins = np.ravel_multi_index((*parts, width - passed), (*shape, width + 1))
    added = np.bincount(bins, minlength=math.prod(shape) * (width + 1))
    return added.reshape(*shape, -1).cumsum(axis=-1)[..., -2::-1]


def _above_lowest_threshold(dataset: Dataset, settings: Settings) -> Dataset:
    """Return `dataset` without the candidates that pass none of the score thresholds."""
    lowest = np.float32(min([settings.score, *settings.class_score.values()]))
    rows = np.flatnonzero(dataset.candidates.scores > lowest)
    if len(rows) == len(dataset.candidates):
        return dataset
    return replace(dataset, candidates=dataset.candidates[rows])


def _score_limit(dataset: Dataset, settings: Settings, kept: Candidates) -> float:
    """Return the score below which raising `settings.score` only removes boxes from `kept`.

    `kept` is what `settings` keep of some or all images of `dataset`.
    """
    if can_raise_score(settings):
        return math.inf
    if METHODS[settings.method].fuses:
        return -math.inf
    # What can come back is a box of a class with its own threshold, once a better one has gone.
    lowest_own = np.float32(min(settings.class_score.values()))
    most = np.diff(dataset.candidates.offsets).max(initial=0)
    if not can_raise_score(replace(settings, max_det=None, top_k=None)) or (
        settings.has_filters or (settings.top_k and settings.top_k < most)
    ):
        return float(lowest_own)
    # Only `max_det` holds such a box back, and only in an image that is full of better ones.
    image = kept.image
    better = np.bincount(image[kept.scores > lowest_own], minlength=len(kept.offsets))
    is_full = better >= (settings.max_det or math.inf)
    has_own = np.isin(dataset.classes.ids, list(settings.class_score))
    return float(kept.scores[is_full[image] & ~has_own[kept.labels]].min(initial=math.inf))


def _has_multi_iou(settings: Settings) -> bool:
    """Return whether `greedy_multi_iou` can stand in for the method."""
    return METHODS[settings.method].run == "greedy.run" and settings.tile_iou is None


def greedy_multi_iou(
    dataset: Dataset, settings: Settings, ious: Sequence[float]
) -> Iterator[KeptGetter]:
    """Yield the kept boxes at each of `ious`, from one pass of greedy NMS for them all."""
    for start in range(0, len(ious), _IOUS_PER_PASS):
        ascending, bits = np.unique(ious[start : start + _IOUS_PER_PASS], return_inverse=True)
        run_chunk = partial(_kept_at, dataset, settings, ascending)
        kept_at = np.concatenate(map_images(run_chunk, dataset))
        for bit in bits.tolist():
            yield partial(_kept, dataset, kept_at, 1 << bit, settings)


def _kept_at(dataset: Dataset, settings: Settings, ascending: Array, first: int, end: int) -> Array:
    """Return for each candidate of the images `first:end` a bit for each IoU that keeps it."""
    candidates = dataset.part(first, end).candidates
    check_shapes(candidates, settings)
    params = kernel_params(dataset, replace(settings, iou=1))
    varies = ~np.isin(dataset.classes.ids, list(settings.class_iou))
    fate = prefilter(candidates, settings, params)
    kept_at: Array = (fate == Fate.KEPT.value) * np.int32((1 << len(ascending)) - 1)
    widest = params._replace(least_iou=min(params.least_iou, ascending[0]))
    suppress_multi_iou(*make_batches(candidates, fate, widest), params, ascending, varies, kept_at)
    task.current().check()
    return kept_at


def _kept(
    dataset: Dataset, kept_at: Array, bit: int, settings: Settings, first: int, end: int
) -> Candidates:
    part, offsets = dataset.part(first, end), dataset.candidates.offsets
    kept = part.candidates[kept_at[offsets[first] : offsets[end]] & bit != 0]
    if settings.max_det:
        kept = kept[place_in_image(kept.offsets) < settings.max_det]
    return kept[passes_filters(kept, part.image_sizes, settings)] if settings.has_filters else kept
