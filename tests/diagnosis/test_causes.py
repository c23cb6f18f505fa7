from dataclasses import replace

import pytest

from nmsviewer.evaluation import Run, evaluate, match, prepare
from nmsviewer.evaluation.causes import BLAMES, FP_CAUSES, MISS_CAUSES
from nmsviewer.io import load
from nmsviewer.model import CLASS_MODES, METHODS, PROTOCOLS, InputError, Scoring, Settings
from nmsviewer.suppression import suppress_dataset
from tests.diagnosis.misses import MISSES, awkward_dataset, awkward_settings, framed, harder
from tests.diagnosis.textbook import Textbook
from tests.evaluation.scenes import evaluate_outcome
from tests.scenes import dataset_of


def name(table, index):
    return None if index < 0 else [*table][index]


@pytest.mark.parametrize("miss", MISSES.values(), ids=MISSES)
def test_each_cause_of_a_miss_has_a_scene(miss):
    diagnosis = Run(miss.dataset, miss.settings, Scoring(clip=False)).diagnosis
    assert diagnosis.misses == dict.fromkeys(MISS_CAUSES, 0) | {miss.cause: 1}
    assert name(MISS_CAUSES, diagnosis.miss_cause[0]) == miss.cause
    assert name(BLAMES, diagnosis.blame[0]) == miss.blame
    assert (diagnosis.candidate[0], diagnosis.culprit[0]) == (miss.candidate, miss.culprit)
    assert diagnosis.lost_to_nms.tolist() == [miss.cause == "suppressed"]


@pytest.mark.parametrize(
    ("row", "cause", "concerned"),
    [
        ([0, 0, 100, 50, 0.5, 0], "duplicate", 0),
        ([0, 0, 100, 50, 0.5, 1], "cross_class_duplicate", 0),
        ([300, 0, 400, 50, 0.5, 1], "wrong_class", 1),
        ([0, -150, 100, 100, 0.5, 0], "off_frame", 0),
        ([0, 0, 100, 49, 0.5, 0], "localisation", 0),
        ([0, 0, 100, 10, 0.5, 0], "localisation", 0),
        ([0, 0, 100, 9, 0.5, 0], "background", -1),
        ([0, 0, 100, 49, 0.5, 1], "background", -1),
    ],
)
def test_each_cause_of_a_false_positive_has_a_scene(row, cause, concerned):
    objects = [[0, 0, 100, 100, 0], [300, 0, 400, 100, 0]]
    dataset = framed(dataset_of(([[0, 0, 100, 100, 0.9, 0], row], objects)), 500, 500)
    diagnosis = Run(dataset, Settings(method="none"), Scoring(clip=False)).diagnosis
    assert diagnosis.false_positives == dict.fromkeys(FP_CAUSES, 0) | {cause: 1}
    assert diagnosis.fp_object.tolist() == [-1, concerned]


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("mode", CLASS_MODES)
@pytest.mark.parametrize("protocol", PROTOCOLS)
def test_causes_add_up_and_follow_their_definitions(method, mode, protocol):
    for run, match_iou in enumerate((0.5, 0.75, 0.05, 0.5)):
        seed = [run, *f"{method}{mode}{protocol}".encode()]
        dataset, settings = (
            harder(awkward_dataset(seed), seed),
            awkward_settings(seed, method, mode),
        )
        only = ["dog", "cat"] if run == 1 else []
        dataset, settings, _ = prepare(dataset, replace(settings, only_classes=only))
        scoring = Scoring(protocol=protocol, match_iou=match_iou, clip=run == 3)
        result = Run(dataset, settings, scoring)
        whole, metrics = (
            result.diagnosis,
            evaluate_outcome(dataset, result.outcome, scoring).metrics,
        )
        assert sum(whole.misses.values()) == metrics["fn"]
        assert sum(whole.false_positives.values()) == metrics["fp"]
        assert sum(whole.blames.values()) == whole.lost_to_nms.sum() == whole.misses["suppressed"]

        parts = [judged(dataset.image(k), settings, scoring) for k in range(len(dataset))]
        for column in ("miss_cause", "fp_cause", "blame"):
            joined = [value for part in parts for value in getattr(part, column)]
            assert getattr(whole, column).tolist() == joined


def judged(image, settings, scoring):
    run = Run(image, settings, scoring)
    found = run.diagnosis
    textbook = Textbook(image, run.outcome, run.matches, scoring)

    def is_usable(gt, faint):
        if METHODS[settings.method].fuses:
            return image.candidates.scores[faint].max() > 0.05
        lowered = replace(settings, score=0.05, class_score={})
        return not match(image, suppress_dataset(image, lowered), scoring).missed[gt]

    for gt in run.matches.missed.nonzero()[0]:
        cause, candidates = textbook.miss(gt, is_usable)
        assert (name(MISS_CAUSES, found.miss_cause[gt]), found.candidate[gt]) == (
            cause,
            min(candidates),
        )
    for position in textbook.fps:
        cause, objects = textbook.false_positive(position)
        assert name(FP_CAUSES, found.fp_cause[position]) == cause
        assert found.fp_object[position] in objects
    return found


@pytest.mark.parametrize(
    ("folder", "counts"),
    [
        ("crowd", [0, 0, 23, 29, 62, 0, 60, 6, 129]),
        ("coco", [0, 0, 21, 0, 56, 52, 224, 0, 729]),
        ("video", [0, 0, 32, 0, 32, 0, 35, 21, 131]),
    ],
)
def test_the_causes_on_real_data(data, folder, counts):
    dataset = load(data / folder / "yolox", truth=data / folder / "instances.json")
    assert [*Run(dataset, Settings(), Scoring(clip=False)).diagnosis.misses.values()] == counts


def test_the_score_threshold_is_blamed_only_for_what_a_usable_one_recovers(data):
    dataset = load(data / "coco/yolov8n", truth=data / "coco/instances.json")
    misses = Run(dataset, Settings()).diagnosis.misses
    now, lowered = (evaluate(dataset, Settings(score=score)).metrics for score in (0.25, 0.05))
    assert 250 < misses["low_score"] <= min(651 - 337, lowered["tp"] - now["tp"])


def test_a_match_iou_of_0_reaches_boxes_that_do_not_touch_only_under_coco():
    dataset = dataset_of(([[500, 500, 600, 600, 0.1, 0]], [[0, 0, 100, 100, 0]]))
    assert Run(dataset, Settings(), Scoring(match_iou=0)).diagnosis.misses["low_score"] == 1
    assert Run(dataset, Settings(), Scoring(match_iou=0, protocol="voc")).diagnosis.misses[
        "no_candidate"
    ]


def test_images_may_lack_candidates_or_objects():
    dataset = dataset_of(([], []), ([[0, 0, 9, 9, 0.9, 0]], []), ([], [[0, 0, 9, 9, 0]]))
    diagnosis = Run(dataset, Settings()).diagnosis
    assert diagnosis.misses["no_candidate"] == diagnosis.false_positives["background"] == 1
    assert not any(Run(dataset.image(0), Settings()).diagnosis.misses.values())


def test_it_needs_truth():
    with pytest.raises(InputError, match="ground truth"):
        _ = Run(replace(dataset_of(([], [])), truth=None)).diagnosis
