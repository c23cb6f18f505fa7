"""Which classes are taken for which."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from nmsviewer.evaluation.match_kernel import MatchStatus, match_all
from nmsviewer.evaluation.matching import as_scored, extra_pixel
from nmsviewer.evaluation.protocols import default_config
from nmsviewer.evaluation.run import Run
from nmsviewer.model import Array, InputError

MOST_DENSE_CLASSES = 5000
"""The whole matrix of this many classes takes 200 MB."""


class ConfusionCells(NamedTuple):
    """The cells of a confusion matrix that are not zero, row by row."""

    true: Array
    """A label or, for the background, the number of classes. So is `predicted`."""
    predicted: Array
    counts: Array


def confusion_matrix(run: Run) -> Array:
    """Return counts (classes + 1, classes + 1): rows true, columns predicted, background last.

    The diagonal is `tp`, a class's row adds up to its objects, and its column to `tp + fp`.
    """
    if (classes := len(run.dataset.classes)) > MOST_DENSE_CLASSES:
        cause = f"A whole confusion matrix is made for at most {MOST_DENSE_CLASSES:,} classes"
        raise InputError(f"{cause}, and there are {classes:,}", code="too_many_classes")
    matrix, cells = np.zeros((classes + 1, classes + 1), np.int64), confusion_cells(run)
    matrix[cells.true, cells.predicted] = cells.counts
    return matrix


def confusion_cells(run: Run) -> ConfusionCells:
    """Return the cells of `confusion_matrix` that are not zero, for any number of classes."""
    truth, matches, background = run.truth, run.matches, len(run.dataset.classes)
    objects, boxes = confused_pairs(run)
    found_as = np.where(matches.missed, background, truth.labels)
    found_as[objects] = run.outcome.labels[boxes]
    on_background = np.setdiff1d(np.flatnonzero(matches.status == MatchStatus.FP), boxes)
    true = np.append(truth.labels[~truth.ignored], np.full(len(on_background), background))
    predicted = np.append(found_as[~truth.ignored], run.outcome.labels[on_background])
    cells, counts = np.unique(true * (background + 1) + predicted, return_counts=True)
    return ConfusionCells(cells // (background + 1), cells % (background + 1), counts)


def confused_pairs(run: Run) -> tuple[Array, Array]:
    """Return the missed objects and the FPs that the matrix pairs, one to one, as their rows.

    The FPs compete, best first, for the missed objects of other classes.
    """
    missed = np.flatnonzero(run.matches.missed)
    false = np.flatnonzero(run.matches.status == MatchStatus.FP)
    truth, fps = as_scored(run.dataset, run.kept[false], run.scoring)
    fns = truth[missed]
    taken = match_all(
        replace(fns, labels=np.zeros_like(fns.labels)),
        replace(fps, labels=np.zeros_like(fps.labels)),
        default_config(run.scoring),
        extra_pixel(run.truth, run.scoring),
    ).object
    boxes = np.flatnonzero(taken >= 0)
    # Under VOC a duplicate may reach a missed object of its own class, which is no confusion.
    boxes = boxes[fns.labels[taken[boxes]] != fps.labels[boxes]]
    return missed[taken[boxes]], false[boxes]
