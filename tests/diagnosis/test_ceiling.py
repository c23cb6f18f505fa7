from dataclasses import replace

import numpy as np
import pytest
from scipy.optimize import linear_sum_assignment

from nmsviewer.diagnosis.gains import neighbour_overlaps, recall_ceiling
from nmsviewer.evaluation import Run, evaluate
from nmsviewer.model import Scoring, Settings
from nmsviewer.model.geometry import box_iou
from tests.diagnosis.misses import AWAY, BESIDE, HERE, awkward_dataset, iou, people


def test_a_perfect_choice_beats_the_greedy_one():
    """The best box takes the only object that the second fits."""
    dataset = people([[*HERE, 0.9, 0], [0, 0, 100, 150, 0.8, 0]], [[*HERE, 0], [*BESIDE, 0]])
    assert evaluate(dataset, Settings(method="none")).metrics["recall"] == 0.5
    assert recall_ceiling(Run(dataset)) == 1


@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize("protocol", ["coco", "voc"])
def test_the_ceiling_is_that_of_the_hungarian_algorithm(seed, protocol):
    dataset, found = awkward_dataset(seed), 0
    for image in map(dataset.image, range(len(dataset))):
        truth, candidates = image.truth, image.candidates
        ious = [iou(a, b, protocol != "coco") for a in truth.boxes for b in candidates.boxes]
        fits = np.reshape(ious, (len(truth), len(candidates))) >= 0.6
        fits &= (truth.labels[:, None] == candidates.labels) & ~truth.ignored[:, None]
        found += fits[linear_sum_assignment(fits, maximize=True)].sum()
    scoring = Scoring(protocol=protocol, match_iou=0.6)
    assert recall_ceiling(Run(dataset, scoring=scoring)) == found / np.sum(~dataset.truth.ignored)


@pytest.mark.parametrize(("candidates", "recall"), [(900, 1), (15, 0.5), (0, 0)])
def test_a_pile_is_shared_out_one_each(candidates, recall):
    assert recall_ceiling(Run(people([[*HERE, 0.5, 0]] * candidates, [[*HERE, 0]] * 30))) == recall


def test_without_objects_there_is_no_ceiling():
    dataset = people([[*HERE, 0.5, 0]], [])
    assert recall_ceiling(Run(dataset)) is None
    assert len(neighbour_overlaps(Run(dataset, Settings()))) == 0


@pytest.mark.parametrize(
    ("settings", "overlap"),
    [
        (Settings(), 0),
        (Settings(classes="agnostic"), 0.65),
        (Settings(classes="cross-class"), 0.65),
        (Settings(groups=[[3, 7]], overlap="ios"), 1),
    ],
)
def test_neighbours_are_those_that_nms_lets_meet(settings, overlap):
    dataset = people([], [[*HERE, 0], [*BESIDE, 1], [*AWAY, 0], [*AWAY, 0]])
    dataset = replace(dataset, truth=replace(dataset.truth, crowd=np.arange(4) == 3))
    assert neighbour_overlaps(Run(dataset, settings)) == pytest.approx([overlap, overlap, 0])


@pytest.mark.parametrize("kind", ["iou", "ios"])
def test_neighbour_overlaps_are_those_of_a_full_matrix(kind):
    dataset, expected = awkward_dataset(1, images=8), []
    for image in map(dataset.image, range(len(dataset))):
        boxes = image.truth.boxes[~image.truth.ignored]
        matrix = box_iou(boxes, boxes, kind) * (1 - np.eye(len(boxes)))
        expected += matrix.max(axis=1, initial=0).tolist()
    settings = Settings(classes="agnostic", overlap=kind)
    assert neighbour_overlaps(Run(dataset, settings)) == pytest.approx(expected)
