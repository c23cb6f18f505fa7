from collections import Counter
from dataclasses import replace

import numpy as np
import pytest

from nmsviewer.diagnosis.errors import error_table, list_errors, matrix_agreement
from nmsviewer.evaluation import Run, confusion_matrix
from nmsviewer.evaluation.causes import FP_CAUSES, MISS_CAUSES
from nmsviewer.io import from_arrays, load
from nmsviewer.model import METHODS, Scoring, Settings
from tests.diagnosis.misses import AWAY, BESIDE, HERE, awkward_dataset, harder, people


def errors_of(dataset, **settings):
    return list_errors(Run(dataset, Settings(**settings), Scoring(clip=False)))


def test_a_row_holds_both_boxes_and_the_position_in_the_input():
    image = people([[*AWAY, 0.5, 0], [*BESIDE, 0.75, 1]], [[600, 0, 700, 90, 1], [*HERE, 0]])
    image = replace(image, truth=replace(image.truth, visibility=np.float32([np.nan, 0.25])))
    errors = errors_of(image)
    assert errors.row.tolist() == [0, 1, 1, 0]
    assert errors[np.array([3, 2])].score.tolist() == [0.5, 0.75]
    header, rows = error_table(image, errors)
    assert header[:4] == ["image", "kind", "cause", "class"]
    assert [list(row[1:]) for row in rows] == [
        ["FN", "no_candidate", "dog", 600, 0, 700, 90, *[None] * 8],
        ["FN", "wrong_class", "person", *HERE, 0.75, 0.25, "dog", *BESIDE, "dog"],
        ["FP", "wrong_class", "dog", *BESIDE, 0.75, 0.25, "person", *HERE, "person"],
        ["FP", "background", "person", *AWAY, 0.5, *[None] * 7],
    ]


def test_a_rotated_row_ends_in_the_corners_of_both_boxes():
    ship, found = [[50, 0], [90, 40], [80, 50], [40, 10]], [[51, 0], [91, 40], [81, 50], [41, 10]]
    image = from_arrays(None, [found], [0.1], truth=([ship], [0]))
    header, [row] = error_table(image, errors_of(image, score=0.5))
    assert header[-16:-13] == ["corner1_x", "corner1_y", "corner2_x"]
    assert list(row[-16:]) == np.ravel([ship, found]).tolist()


@pytest.mark.parametrize(
    ("candidates", "objects"), [([], []), ([], [[*HERE, 0]]), ([[*HERE, 0.9, 0]], [])]
)
def test_either_side_may_be_empty(candidates, objects):
    image = people(candidates, objects)
    assert len(error_table(image, errors_of(image))[1]) == len(candidates) + len(objects)


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize(
    "scoring", [Scoring(clip=False), Scoring(protocol="voc", match_iou=0.3, clip=True)]
)
def test_the_rows_number_the_causes_and_the_confusion_cells(method, scoring):
    seed = [*method.encode()]
    dataset = harder(awkward_dataset(seed, images=12), seed)
    run = Run(dataset, Settings(method=method, score=0.5), scoring)
    diagnosis, errors = run.diagnosis, list_errors(run)
    fns, fps = errors[errors.is_miss], errors[~errors.is_miss]
    assert Counter(np.array([*MISS_CAUSES])[fns.cause]) == Counter(diagnosis.misses)
    assert Counter(np.array([*FP_CAUSES])[fps.cause]) == Counter(diagnosis.false_positives)
    assert np.array_equal(fns.box, dataset.truth.boxes[dataset.truth.offsets[fns.image] + fns.row])

    matrix = confusion_matrix(run)
    np.fill_diagonal(matrix, 0)
    of_fns, of_fps = np.zeros((2, *matrix.shape), int)
    np.add.at(of_fns, (fns.label, fns.confused_with), 1)
    np.add.at(of_fps, (fps.confused_with, fps.label), 1)
    assert np.array_equal(of_fns[:-1], matrix[:-1])
    assert np.array_equal(of_fps[:, :-1], matrix[:, :-1])


def test_the_agreement_accounts_for_a_second_box_of_the_wrong_class():
    image = people([[*HERE, 0.9, 1], [*BESIDE, 0.8, 1]], [[*HERE, 0]])
    errors = errors_of(image, method="none")
    sentence, rows = matrix_agreement(errors)
    assert "one FP at most" in sentence
    assert rows == [
        ("Cause is wrong class", 1, 2),
        ("less: nothing left to pair with", 0, 1),
        ("Between classes in the matrix", 1, 1),
    ]
    assert "agree" in matrix_agreement(errors[errors.label == 0]).sentence
    assert matrix_agreement(errors_of(people([[*HERE, 0.9, 0]], [[*HERE, 0]]))) is None


def test_trucks_on_found_cars_are_the_difference(data):
    dataset = load(data / "coco/yolox", truth=data / "coco/instances.json")
    errors = errors_of(dataset)
    _, rows = matrix_agreement(errors[errors.label == dataset.classes.names.index("truck")])
    false_positives = {title: count for title, _, count in rows if count}
    assert [*false_positives.values()] == [2, 2, 9]
