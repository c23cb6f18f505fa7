from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings

from nmsviewer import InputError, Settings, evaluate
from nmsviewer.evaluation import MatchStatus, match
from nmsviewer.model import Candidates, Scoring, Truth
from nmsviewer.model.geometry import xywh_to_xyxy
from nmsviewer.runtime.task import Cancelled, Task
from nmsviewer.suppression import suppress_dataset
from tests.evaluation.reference import COCO_METRICS, coco_matches, coco_metrics, run_pycocotools
from tests.evaluation.scenes import (
    UNSUPPRESSED,
    all_settings,
    awkward_dataset,
    evaluate_outcome,
    every_box,
    in_small_chunks,
    match_ious,
    seeds,
    with_truth,
)
from tests.scenes import dataset_of, generated_dataset

A, B = [0, 0, 10, 10], [50, 50, 60, 60]


def metrics_of(*images, **options):
    return evaluate(dataset_of(*images), UNSUPPRESSED, **options).metrics


def assert_same_metrics(metrics, run):
    ours = {name: metrics[name] for name in COCO_METRICS}
    assert ours == pytest.approx(coco_metrics(run), abs=1e-12)


def assert_same_matches(dataset, outcome, match_iou):
    matches = match(dataset, outcome, Scoring(match_iou=match_iou))
    expected = coco_matches(dataset, outcome, match_iou)
    assert matches.object.tolist() == [matched for matched, _ in expected]
    assert matches.status.tolist() == [
        MatchStatus.IGNORED if ignored else MatchStatus.FP if matched < 0 else MatchStatus.TP
        for matched, ignored in expected
    ]
    tps = {matched: box for box, (matched, ignored) in enumerate(expected) if not ignored}
    found_by = np.array([tps.get(k, -1) for k in range(len(dataset.truth))])
    assert np.array_equal(matches.found_by, found_by)
    assert np.array_equal(matches.missed, (found_by < 0) & ~dataset.truth.crowd)

    metrics = evaluate_outcome(dataset, outcome, Scoring(match_iou=match_iou, eval_cap=1)).metrics
    assert metrics["kept"] == len(expected)
    assert metrics["tp"] == (found_by >= 0).sum()
    assert metrics["fp"] == sum(matched < 0 for matched, _ in expected)
    assert metrics["fn"] == matches.missed.sum()


@settings(max_examples=60)
@given(seeds)
def test_metrics_equal_pycocotools(seed):
    dataset = awkward_dataset(seed, crowd=0.15)
    evaluation = evaluate(dataset, UNSUPPRESSED)
    run = run_pycocotools(dataset, every_box(dataset))
    assert_same_metrics(evaluation.metrics, run)
    by_class = run.eval["precision"][:, :, :, 0, 2].mean(axis=(0, 1))
    expected = np.where(by_class < 0, np.nan, by_class)
    np.testing.assert_allclose(evaluation.per_class["AP"], expected, atol=1e-12)


@settings(max_examples=30)
@given(seeds, all_settings())
def test_metrics_are_those_of_the_boxes_that_the_settings_keep(seed, chosen):
    dataset, chosen = generated_dataset(seed), chosen.unfiltered()  # pycocotools has no such thing
    run = run_pycocotools(dataset, suppress_dataset(dataset, chosen))
    with in_small_chunks():
        assert_same_metrics(evaluate(dataset, chosen, ap_over="kept").metrics, run)


@settings(max_examples=60)
@given(seeds, match_ious)
def test_matches_and_counts_equal_pycocotools(seed, match_iou):
    dataset = awkward_dataset(seed, crowd=0.15)
    with in_small_chunks():
        assert_same_matches(dataset, every_box(dataset), match_iou)


@pytest.mark.parametrize("match_iou", [0, 0.1, 0.5])
def test_a_dense_image_equals_pycocotools(match_iou):
    dataset = awkward_dataset(4, images=2, classes=1, objects=700, side=60, crowd=0.01)
    assert np.diff(dataset.truth.offsets).min() > 300  # so each image has a grid of many cells
    outcome = suppress_dataset(dataset, Settings(method="none", score=0.8))
    assert_same_matches(dataset, outcome, match_iou)


def test_the_cap_equals_pycocotools_where_it_binds():
    dataset = awkward_dataset(4, images=2, classes=2, objects=90, side=12, crowd=0.05)
    evaluation = evaluate(dataset, UNSUPPRESSED)
    assert_same_metrics(evaluation.metrics, run_pycocotools(dataset, every_box(dataset)))
    raised = evaluate(dataset, UNSUPPRESSED, eval_cap=120).metrics
    run = run_pycocotools(dataset, every_box(dataset), maxDets=[1, 10, 120])
    assert raised["AP"] == pytest.approx(run.eval["precision"][:, :, :, 0, 2].mean(), abs=1e-12)
    assert raised["AR100"] == pytest.approx(coco_metrics(run)["AR100"], abs=1e-12)
    assert raised["AR100"] > evaluation.metrics["AR100"]


def test_the_cap_limits_ap_and_ar_but_not_the_counts():
    dataset = dataset_of(([[*B, 0.9, 0], [*B, 0.8, 0], [*A, 0.7, 0], [*A, 0.6, 1]], [[*A, 0]]))
    capped, whole = (evaluate(dataset, UNSUPPRESSED, eval_cap=cap) for cap in (2, 3))
    assert (capped.metrics["AP"], capped.metrics["AR10"], capped.metrics["tp"]) == (0, 0, 1)
    assert whole.metrics["AP"] == pytest.approx(1 / 3)


def test_perfect_boxes_give_exactly_one():
    metrics = metrics_of(([[*A, 0.9, 0], [*B, 0.8, 0]], [[*A, 0], [*B, 0]]))
    assert metrics["AP"] == metrics["F1"] == metrics["accuracy"] == 1


def test_raising_the_cap_keeps_the_headline_metric():
    assert metrics_of(([[*A, 0.9, 0]], [[*A, 0]]), eval_cap=300)["AP"] == 1


def test_an_image_without_boxes_counts():
    assert metrics_of(([[*A, 0.8, 0]], [[*A, 0]]), ([], [[*A, 0]]))["AP"] == 51 / 101


def test_a_class_without_objects_has_no_ap_but_its_boxes_are_fps():
    evaluation = evaluate(dataset_of(([[*A, 0.8, 0], [*B, 0.9, 1]], [[*A, 0]])))
    metrics = evaluation.metrics
    assert (metrics["AP"], metrics["APm"], metrics["APl"], metrics["fp"]) == (1, None, None, 1)
    np.testing.assert_array_equal(evaluation.per_class["AP"], [1, np.nan])
    np.testing.assert_array_equal(evaluation.per_class["precision"], [1, 0])
    np.testing.assert_array_equal(evaluation.per_class["recall"], [1, np.nan])


@pytest.mark.parametrize(
    ("matched", "protocol", "ap"),
    [(1, "coco", 11 / 101), (1, "voc", 0.1), (7, "coco", 70 / 101), (3, "voc07", 4 / 11)],
)
def test_the_curve_ends_at_the_recall_reached(matched, protocol, ap):
    boxes = [[20 * k, 0, 20 * k + 10, 10] for k in range(10)]
    image = [[*box, 0.9, 0] for box in boxes[:matched]], [[*box, 0] for box in boxes]
    assert metrics_of(image, protocol=protocol)["AP"] == pytest.approx(ap)


def test_ratios_come_from_the_counts():
    objects = [[*A, 0], [*B, 0], [*B, 1]]
    metrics = metrics_of(([[*A, 0.9, 0], [*A, 0.8, 0]], objects))
    assert [metrics[name] for name in ("kept", "tp", "fp", "fn")] == [2, 1, 1, 2]
    ratios = [metrics[name] for name in ("precision", "recall", "F1", "accuracy")]
    assert ratios == pytest.approx([1 / 2, 1 / 3, 2 / 5, 1 / 4])
    assert {type(value) for value in metrics.values()} == {int, float, type(None)}


@pytest.mark.parametrize("protocol", ["coco", "voc", "voc07"])
def test_undefined_metrics_are_none(protocol):
    unfound = metrics_of(([], [[*A, 0]]), protocol=protocol)
    assert [unfound[name] for name in ("precision", "recall", "F1", "AP")] == [None, 0, 0, 0]
    unreal = metrics_of(([[*A, 0.9, 0]], []), protocol=protocol)
    assert [unreal[name] for name in ("precision", "recall", "F1", "AP")] == [0, None, 0, None]
    empty = dataset_of(([], []))
    for nothing in (empty, empty.part(0, 0)):
        metrics = evaluate(nothing, protocol=protocol).metrics
        of_images = ["count_error", "count_bias", "fp_per_image"] * len(nothing)
        counts = {"kept", "tp", "fp", "fn", *of_images}
        assert {name for name in metrics if metrics[name] is not None} == counts


def test_a_difficult_object_excuses_any_number_of_boxes():
    dataset = dataset_of(([[*B, 0.9, 0], [*B, 0.8, 0], [*A, 0.7, 0]], [[*A, 0], [*B, 0]]))
    metrics = evaluate(with_truth(dataset, difficult=[False, True]), UNSUPPRESSED).metrics
    assert [metrics[name] for name in ("kept", "tp", "fp", "fn", "AP")] == [3, 1, 0, 0, 1]


def test_the_digits_of_the_file_decide_unless_the_box_moved():
    # In float32 the first box is exactly half of the object; as written it is just under.
    xywh = np.array([[0, 0, 100, 49.9999999999], [0, 0, 100, 90]])
    candidates = Candidates.ranked(xywh_to_xyxy(xywh), [0.9, 0.3], [0, 0], np.array([0, 2]), xywh)
    truth = Truth.plain([[0, 0, 100, 100]], [0], np.array([0, 1]))
    dataset = replace(dataset_of(([], [])), candidates=candidates, truth=truth)
    rounded = replace(dataset, candidates=replace(candidates, xywh=None))
    assert evaluate(rounded).metrics["tp"] == 1
    assert evaluate(dataset).metrics["tp"] == 0
    assert evaluate(dataset, Settings(method="merge", score=0.5)).metrics["tp"] == 0
    assert evaluate(dataset, Settings(method="merge")).metrics["tp"] == 1


def test_bad_input_names_the_cause():
    dataset = generated_dataset(0)
    with pytest.raises(InputError, match="ground truth"):
        evaluate(replace(dataset, truth=None))
    with pytest.raises(InputError, match="dataset must be"):
        evaluate("candidates/")
    with pytest.raises(InputError, match="settings must be"):
        evaluate(dataset, {"score": 0.1})
    for option, value in {"protocol": "yolo", "match_iou": 50, "eval_cap": 0}.items():
        with pytest.raises(InputError, match=option):
            evaluate(dataset, **{option: value})


def test_it_can_be_cancelled():
    task = Task(lambda *_: task.cancel())
    with in_small_chunks(), task, pytest.raises(Cancelled):
        evaluate(generated_dataset(0))
