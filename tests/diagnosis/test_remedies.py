from dataclasses import replace

import numpy as np
import pytest

from nmsviewer.diagnosis.remedies import remedies, remedies_of_each
from nmsviewer.evaluation import Run, evaluate
from nmsviewer.evaluation import run as run_module
from nmsviewer.evaluation.causes import MISS_CAUSES
from nmsviewer.io import from_arrays, load
from nmsviewer.model import CLASS_MODES, METHODS, Scoring, Settings
from tests.diagnosis.misses import (
    AWAY,
    BESIDE,
    CROWD,
    HERE,
    MISSES,
    alone,
    awkward_dataset,
    awkward_settings,
    people,
)
from tests.scenes import dataset_of


def offered(dataset, settings):
    return [
        remedy.description for remedy in remedies(Run(dataset, settings, Scoring(clip=False)), 0, 0)
    ]


@pytest.mark.parametrize(
    ("scene", "description"),
    [
        ("behind a neighbour", "Raise the NMS IoU to 0.65"),
        (
            "faint, behind a neighbour",
            "Lower the score threshold to 0.199, and raise the NMS IoU to 0.65",
        ),
        ("top_k", "Raise the cap before NMS to 2"),
        ("max_det", "Raise the cap after NMS to 2"),
        ("neighbour", "Raise the NMS IoU to 0.65"),
        ("neighbour", "Switch to the variant “Soft, linear”"),
        ("decayed", "Lower the score threshold to 0.365"),
        ("decayed", "Raise sigma to 0.561"),
        ("moved", "Switch to the variant “Standard”"),
        ("other class", "Suppress within each class only"),
        ("cross-class", "Raise the threshold between classes to 0.65"),
        ("grouped", "Dissolve the group of person"),
        ("low score", "Lower the score threshold to 0.199"),
        ("best class", "Keep every class of each box"),
    ],
)
def test_each_cause_has_its_remedy(scene, description):
    assert description in offered(MISSES[scene].dataset, MISSES[scene].settings)


@pytest.mark.parametrize(
    "scene", ["wrong class", "no candidate", "badly placed", "neighbour's spare"]
)
def test_nothing_is_offered_where_the_detector_is_at_fault(scene):
    assert offered(MISSES[scene].dataset, MISSES[scene].settings) == []


def test_nothing_is_offered_for_an_object_that_is_found():
    assert offered(CROWD, Settings(iou=0.7)) == []


def test_a_class_with_its_own_threshold_has_that_one_changed():
    remedy = remedies(
        Run(CROWD, Settings(iou=0.9, class_iou={3: 0.5, 7: 0.2}), Scoring(clip=False)), 0, 0
    )[0]
    assert remedy.description == "Raise the NMS IoU for person to 0.65"
    assert remedy.settings == Settings(iou=0.9, class_iou={3: 0.65, 7: 0.2})


def test_two_obstacles_take_two_changes_and_no_more():
    assert offered(CROWD, Settings(top_k=1, max_det=50, best_class=True)) == [
        "Raise the cap before NMS to 2, and raise the NMS IoU to 0.65"
    ]


def test_a_low_score_is_offered_a_change_of_nms_only_if_nms_would_remove_the_box():
    assert offered(CROWD, Settings(score=0.88)) == [
        "Lower the score threshold to 0.849, and raise the NMS IoU to 0.65"
    ]
    assert offered(alone([*HERE, 0.2, 0]), Settings(method="wbf")) == [
        "Lower the score threshold to 0.199"
    ]


def test_truth_off_the_frame_is_offered_clipping():
    [remedy] = remedies(
        Run(MISSES["off frame"].dataset, Settings(), Scoring(protocol="voc", clip=False)), 0, 0
    )
    assert (remedy.settings, remedy.scoring) == (
        Settings(),
        Scoring(protocol="voc", eval_cap=100, clip=True),
    )
    assert (remedy.extra_tp, remedy.extra_fp, remedy.worthwhile) == (1, -1, True)


def test_a_costly_remedy_is_not_worthwhile_and_comes_last():
    # A higher NMS IoU spares four duplicates, which Soft-NMS decays below the threshold.
    duplicates = [[300, 0, 400, 55, 0.3, label] for label in range(4)]
    winners = [[*AWAY, 0.9, label] for label in range(4)]
    pair = [[*BESIDE, 0.9, 0], [*HERE, 0.8, 0]]
    dataset = dataset_of(([*pair, *winners, *duplicates], [[*HERE, 0], [*BESIDE, 0]]), classes=4)
    *good, costly = remedies(Run(dataset, Settings(), Scoring(clip=False)), 0, 0)
    assert costly.description == "Raise the NMS IoU to 0.65"
    assert (costly.extra_tp, costly.extra_fp, costly.worthwhile) == (1, 4, False)
    assert good and all(remedy.worthwhile for remedy in good)


def test_negative_scores_are_never_given_to_a_method_that_refuses_them():
    dataset = alone([0, 0, 100, 39, -1, 0], [0, 0, 100, 60, -2, 0])
    assert offered(dataset, Settings(score=-3)) == ["Raise the NMS IoU to 0.65"]


def test_the_cost_is_counted_beyond_the_object():
    dataset = people([[*AWAY, 0.22, 1], [*HERE, 0.2, 0]], [[*HERE, 0]])
    [remedy] = remedies(Run(dataset, Settings(), Scoring(clip=False)), 0, 0)
    assert (remedy.extra_tp, remedy.extra_fp) == (1, 1)


def check(dataset, settings, index, real):
    found, before = (
        remedies(Run(dataset, settings, Scoring(clip=False)), index, real),
        evaluate(dataset, settings, clip=False),
    )
    for remedy in found:
        new, scoring = remedy.settings, remedy.scoring or Scoring(clip=False)
        after = evaluate(dataset, new, clip=scoring.clip)
        assert not Run(dataset.image(index), new, scoring).matches.missed[real]
        assert remedy.extra_tp == after.metrics["tp"] - before.metrics["tp"]
        assert remedy.extra_fp == after.metrics["fp"] - before.metrics["fp"]
        values = [new.score, new.iou, new.sigma, *new.class_score.values(), *new.class_iou.values()]
        assert values == [round(value, 3) for value in values]
    return found


@pytest.mark.parametrize("method", METHODS)
def test_every_remedy_works_and_costs_what_it_says(method):
    offers = 0
    for mode in CLASS_MODES:
        seed = [*f"{method}{mode}".encode()]
        dataset, settings = awkward_dataset(seed), awkward_settings(seed, method, mode)
        index = int(np.diff(dataset.candidates.offsets).argmax())
        missed = Run(dataset.image(index), settings, Scoring(clip=False)).matches.missed
        offers += sum(len(check(dataset, settings, index, k)) for k in np.flatnonzero(missed)[:3])
    assert offers


def test_a_pedestrian_lost_to_nms_comes_back_at_the_nearest_iou(data):
    dataset = load(data / "crowd/yolox", truth=data / "crowd/instances.json")
    index = int(Run(dataset, Settings(), Scoring(clip=False)).diagnosis.lost_to_nms.argmax())
    image = dataset.image(index)
    causes = Run(image, Settings(), Scoring(clip=False)).diagnosis.miss_cause
    lost = np.flatnonzero(causes == [*MISS_CAUSES].index("suppressed"))
    assert len(lost)
    for real in lost:
        found = check(dataset, Settings(), index, real)
        [raised] = [remedy.settings for remedy in found if remedy.settings.iou > 0.5]
        nearer = replace(raised, iou=raised.iou - 0.001)
        assert Run(image, nearer, Scoring(clip=False)).matches.missed[real]


def test_the_misses_of_an_image_share_their_runs(monkeypatch):
    boxes = np.array(
        [[x, 0, x + 100, 100] for far in range(4) for x in (far * 500, far * 500 + 20)]
    )
    dataset = from_arrays(None, boxes, [0.9, 0.8] * 4, truth=(boxes, [0] * 8))
    runs, real = [], run_module.suppress_dataset
    monkeypatch.setattr(run_module, "suppress_dataset", lambda *a: runs.append(a) or real(*a))
    alone = [remedies(Run(dataset, Settings(), Scoring(clip=False)), 0, gt) for gt in range(8)]
    assert [*map(bool, alone)] == [False, True] * 4
    apart, runs[:] = len(runs), []
    assert (
        list(remedies_of_each(Run(dataset, Settings(), Scoring(clip=False)), 0, range(8))) == alone
    )
    assert len(runs) < apart / 3


def test_a_remedy_says_when_it_keeps_another_candidate_than_the_one_explained():
    # The neighbour's box overlaps the better candidate by 2/3, and the worse by 3/7.
    boxes = [[x, 0, x + 100, 100, score, 0] for x, score in ((40, 0.9), (20, 0.8), (0, 0.7))]
    image = people(boxes, [[0, 0, 100, 100, 0], [40, 0, 140, 100, 0]])
    expected = "Raise the NMS IoU to 0.429, to keep another candidate"
    assert expected in offered(image, Settings(iou=0.3))
    assert "Raise the NMS IoS to 0.601" in " ".join(
        offered(image, Settings(iou=0.3, overlap="ios"))
    )
