"""TP and FP at every cell of a grid of thresholds."""

import math

import numpy as np

from nmsviewer.evaluation import MatchStatus, match
from nmsviewer.model import Array, Dataset, Outcome, Scoring, Settings
from nmsviewer.model.arrays import image_of_row
from nmsviewer.runtime import task
from nmsviewer.suppression import suppress_dataset
from nmsviewer.tuning.grid import Grid
from nmsviewer.tuning.score_reuse import above_lowest_threshold, score_limit


def grid_counts(
    dataset: Dataset,
    grid: Grid,
    scoring: Scoring,
    unit: Array,
    column: Array,
    what: str,
    objects: Array | None = None,
) -> Array:
    """Return counts of shape (units, 2, columns, cells), where the 2 are TP and FP.

    `unit` sorts the images and `column` the labels into the parts that are counted apart. Given
    each image's `objects`, and one column, the sum of the count errors follows TP and FP.
    """
    shape = (unit.max(initial=0) + 1, 2, column.max(initial=0) + 1)
    width = len(grid.scores)
    counts = np.zeros(
        (shape[0], 2 + (objects is not None), shape[2], len(grid.values), width), np.int32
    )
    thresholds = grid.scores.astype(np.float32)
    own_score = np.isin(dataset.classes.ids, list(grid.base.class_score))

    def count(dataset: Dataset, outcome: Outcome) -> Array:
        """Count what one run keeps at each score of the grid, if the score only cuts a prefix."""
        status = match(dataset, outcome, scoring).status
        passed = np.searchsorted(thresholds, outcome.scores)
        passed[own_score[outcome.labels]] = width
        counted = status != MatchStatus.IGNORED
        image, passed = image_of_row(outcome.offsets)[counted], passed[counted]
        parts = unit[image], status[counted] == MatchStatus.FP, column[outcome.labels[counted]]
        tp_fp = _at_each_score(parts, shape, passed, width)
        if objects is None:
            return tp_fp
        errors = np.abs(_at_each_score((image,), objects.shape, passed, width) - objects[:, None])
        by_unit = np.zeros((shape[0], width), int)
        np.add.at(by_unit, unit, errors)
        return np.concatenate([tp_fp, by_unit[:, None, None]], axis=1)

    dataset = above_lowest_threshold(dataset, grid[0])
    for row in range(len(grid.values)):
        first, left = 0, dataset
        while first < width:
            task.report(what, row * width + first, len(grid))
            settings = grid[row * width + first]
            left = above_lowest_threshold(left, settings)
            with task.without_progress():
                outcome = suppress_dataset(left, settings)
                counts[..., row, first:] = count(left, outcome)[..., first:]
            limit = score_limit(left, settings, outcome)
            first = max(first + 1, int(np.count_nonzero(thresholds < limit)))
    return counts.reshape(*counts.shape[:3], len(grid))


def _at_each_score(
    parts: tuple[Array, ...], shape: tuple[int, ...], passed: Array, width: int
) -> Array:
    """Count the boxes of each part at each of `width` scores, given how many each box `passed`."""
    bins = np.ravel_multi_index((*parts, width - passed), (*shape, width + 1))
    added = np.bincount(bins, minlength=math.prod(shape) * (width + 1))
    return added.reshape(*shape, -1).cumsum(axis=-1)[..., -2::-1]


def matched_boxes(
    dataset: Dataset, settings: Settings, scoring: Scoring
) -> tuple[Array, Array, Array]:
    """Return the image, the label and the `MatchStatus` of each box that `settings` keep."""
    with task.without_progress():
        outcome = suppress_dataset(dataset, settings)
        return (
            image_of_row(outcome.offsets),
            outcome.labels,
            match(dataset, outcome, scoring).status,
        )


def counts_by_image(dataset: Dataset, settings: Settings, scoring: Scoring) -> Array:
    """Return TP and FP under one set of settings, as (2, images)."""
    image, _, status = matched_boxes(dataset, settings, scoring)
    kinds = MatchStatus.TP, MatchStatus.FP
    return np.array([np.bincount(image[status == kind], minlength=len(dataset)) for kind in kinds])
