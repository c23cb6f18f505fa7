from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings

from nmsviewer.evaluation import Run, confusion_matrix
from nmsviewer.evaluation.confusion import confusion_cells
from nmsviewer.model import Classes, InputError, Scoring
from tests.evaluation.scenes import (
    UNSUPPRESSED,
    awkward_dataset,
    evaluate_outcome,
    every_box,
    scorings,
    seeds,
    with_truth,
)
from tests.scenes import dataset_of

A, B, C = [0, 0, 10, 10], [50, 50, 60, 60], [100, 100, 110, 110]


def matrix_of(dataset, **scoring):
    return confusion_matrix(Run(dataset, UNSUPPRESSED, Scoring(**scoring))).tolist()


def test_rows_are_true_and_columns_predicted():
    boxes = [[*A, 0.9, 0], [*B, 0.8, 1], [200, 0, 210, 10, 0.7, 1]]
    dataset = dataset_of((boxes, [[*A, 0], [*B, 0], [*C, 1]]))
    assert matrix_of(dataset) == [[1, 1, 0], [0, 0, 1], [0, 1, 0]]


def test_an_object_found_under_its_own_class_is_not_confused():
    assert matrix_of(dataset_of(([[*A, 0.9, 1], [*A, 0.3, 0]], [[*A, 0]]))) == [
        [1, 0, 0],
        [0, 0, 0],
        [0, 1, 0],
    ]


def test_the_best_wrong_box_takes_the_object():
    matrix = matrix_of(dataset_of(([[*A, 0.5, 1], [*A, 0.9, 2]], [[*A, 0]])))
    assert (matrix[0], matrix[3]) == ([0, 0, 1, 0], [0, 1, 0, 0])


def test_crowds_and_their_boxes_are_left_out():
    dataset = with_truth(dataset_of(([[*A, 0.9, 0], [*A, 0.8, 1]], [[*A, 0]])), crowd=[True])
    assert matrix_of(dataset) == [[0, 0, 0], [0, 0, 0], [0, 1, 0]]


def test_a_duplicate_under_voc_is_background():
    first, second = [0, 0, 100, 100], [20, 0, 120, 100]
    dataset = dataset_of(([[*first, 0.9, 0], [*first, 0.8, 0]], [[*first, 0], [*second, 0]]))
    assert matrix_of(dataset, protocol="voc") == [[1, 1], [1, 0]]


def test_many_classes_have_cells_but_no_whole_matrix():
    dataset = dataset_of(([[*A, 0.9, 0], [*B, 0.8, 1], [*C, 0.7, 1]], [[*A, 0], [*B, 0]]))
    ids = tuple(range(20_000))
    dataset = replace(dataset, classes=Classes(ids, tuple(map(str, ids))))
    cells = confusion_cells(Run(dataset, UNSUPPRESSED))
    assert np.transpose(cells).tolist() == [[0, 0, 1], [0, 1, 1], [20_000, 1, 1]]
    with pytest.raises(InputError, match="at most 5,000 classes"):
        matrix_of(dataset)


@settings(max_examples=50)
@given(seeds, scorings)
def test_it_adds_up_to_the_counts(seed, scoring):
    dataset = awkward_dataset(seed, crowd=0.1, difficult=0.1)
    matrix = confusion_matrix(Run(dataset, UNSUPPRESSED, scoring))
    counts = evaluate_outcome(dataset, every_box(dataset), scoring).per_class
    assert np.array_equal(matrix.diagonal(), [*counts["tp"], 0])
    assert np.array_equal(matrix.sum(axis=1)[:-1], counts["objects"])
    assert np.array_equal(matrix.sum(axis=0)[:-1], counts["tp"] + counts["fp"])
