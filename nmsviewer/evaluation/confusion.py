"""Which classes are taken for which."""

from dataclasses import replace

import numpy as np

from nmsviewer.evaluation.claims import claim
from nmsviewer.evaluation.kept import Kept
from nmsviewer.evaluation.matching import Matches, Verdict, extra_pixel, match, truth_of
from nmsviewer.evaluation.objects import arrange
from nmsviewer.evaluation.protocols import counting_lane
from nmsviewer.model import Array, Dataset, Outcome, Scoring, Truth


def confusion_matrix(dataset: Dataset, outcome: Outcome, scoring: Scoring) -> Array:
    """Counts of shape (classes + 1, classes + 1): rows true, columns predicted, background last.

    The diagonal is `tp`. The false positives then compete, best first, for the missed objects of
    other classes. So a class's row adds up to its objects, and its column to `tp + fp`.
    """
    return confusions(dataset, Kept.of(dataset, outcome), match(dataset, outcome, scoring), scoring)


def confusions(dataset: Dataset, kept: Kept, matches: Matches, scoring: Scoring) -> Array:
    truth, background = truth_of(dataset), len(dataset.classes)
    false = kept.take(np.flatnonzero(matches.verdict == Verdict.FALSE.value))
    missed = _without_classes(truth, np.flatnonzero(matches.missed))
    lanes = counting_lane(scoring)
    objects = arrange(missed, lanes, extra_pixel(truth, scoring))
    unlabelled = false._replace(labels=np.zeros_like(false.labels))
    mistaken = claim(dataset, unlabelled, objects, lanes).object

    boxes = np.flatnonzero(mistaken >= 0)
    true, predicted = truth.labels[matches.missed][mistaken[boxes]], false.labels[boxes]
    differ = true != predicted  # under VOC, a duplicate may reach a missed object of its own class
    matrix = np.zeros((background + 1, background + 1), np.int64)
    np.add.at(matrix, (true[differ], predicted[differ]), 1)

    def count(labels: Array) -> Array:
        return np.bincount(labels, minlength=background + 1)

    matrix[:, background] = count(truth.labels[matches.missed]) - count(true[differ])
    matrix[background] = count(false.labels) - count(predicted[differ])
    np.fill_diagonal(matrix, count(truth.labels[matches.found_by >= 0]))
    return matrix


def _without_classes(truth: Truth, rows: Array) -> Truth:
    """The ordinary objects at `rows`, as one class."""
    offsets = np.searchsorted(rows, truth.offsets)
    plain = Truth.plain(truth.boxes[rows], np.zeros(len(rows)), offsets)
    return replace(plain, xywh=truth.xywh[rows])
