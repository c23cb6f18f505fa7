from dataclasses import replace
from unittest.mock import patch

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from nmsviewer import InputError, Settings, evaluate, sweep
from nmsviewer.evaluation import Run, evaluator
from nmsviewer.model import METHODS
from nmsviewer.model.geometry import xyxy_to_xywh
from nmsviewer.runtime.task import Cancelled, Task
from nmsviewer.suppression import suppress_dataset
from nmsviewer.tuning.grid import Grid, greedy_multi_iou, grid_counts, sweep_axis
from nmsviewer.tuning.sweep import HEAT_METRICS, sweep_rows
from tests.evaluation.scenes import (
    all_settings,
    awkward_dataset,
    in_small_chunks,
    scores,
    scorings,
    seeds,
)
from tests.scenes import generated_dataset

DATASET = generated_dataset(1)


@pytest.mark.parametrize("method", METHODS)
@settings(max_examples=20)
@given(st.data(), seeds, scorings, st.lists(scores, min_size=2, max_size=4))
def test_each_cell_equals_evaluate(method, draws, seed, scoring, cuts):
    dataset = awkward_dataset(seed, crowd=0.1, difficult=0.1)
    chosen = draws.draw(all_settings([method]))
    axis = sweep_axis(chosen)[0]
    options = {
        name: value for name, value in vars(scoring).items() if name not in ("ap_over", "by")
    }
    values = {f"{axis}s": [0.7, 0.2]} if axis else {}
    grid = sweep(dataset, chosen, scores=cuts, **values, **options)
    for row, value in enumerate(grid.values):
        for column, score in enumerate(cuts):
            at = replace(chosen, score=score, **{axis: value} if axis else {})
            expected = evaluate(dataset, at, **options, ap_over="kept").metrics
            assert expected["fp_per_image"] == expected["fp"] / len(dataset)
            cell = {name: table[row, column] for name, table in grid.metrics.items()}
            assert {name: None if np.isnan(x) else x for name, x in cell.items()} == expected


@pytest.mark.parametrize("method", ["standard", "soft-linear"])
@pytest.mark.parametrize("limits", [{"max_det": 4}, {"max_det": 4, "top_k": 9999}, {"top_k": 12}])
def test_a_class_with_its_own_score_takes_the_room_that_others_leave(method, limits):
    dataset, own = generated_dataset(1, objects=20), 0
    chosen, cuts = Settings(method=method, class_score={own: 0.1}, **limits), np.arange(20) / 20
    expected = [evaluate(dataset, replace(chosen, score=cut), ap_over="kept") for cut in cuts]
    assert expected[-1].per_class["kept"][0] > expected[0].per_class["kept"][0]
    swept = sweep(dataset, chosen, scores=cuts, ious=[chosen.iou]).metrics
    for name in ("kept", "tp", "AP"):
        assert swept[name][0].tolist() == [one.metrics[name] for one in expected]

    grid = Grid(chosen, "iou", np.array([chosen.iou]), cuts)
    images, labels = np.zeros(len(dataset), int), np.zeros(len(dataset.classes), int)
    tp, fp = grid_counts(Run(dataset, grid.base), grid, images, labels, "")[0, :, 0]
    assert (tp.tolist(), fp.tolist()) == (swept["tp"][0].tolist(), swept["fp"][0].tolist())


@settings(max_examples=25)
@given(seeds, all_settings(), scorings, st.integers(0, 2))
def test_the_rows_of_one_class_equal_its_figures(seed, chosen, scoring, label):
    dataset, axis, cuts = awkward_dataset(seed, crowd=0.1), sweep_axis(chosen)[0], [0.1, 0.5]
    with in_small_chunks():
        [row] = sweep_rows(
            Run(dataset, chosen, scoring),
            Grid(chosen, axis, np.array([0.4]), np.array(cuts)),
            label,
        )
    for column, score in enumerate(cuts):
        at = replace(chosen, score=score, **{axis: 0.4} if axis else {})
        per_class = evaluate(dataset, at, **vars(scoring) | {"ap_over": "kept"}).per_class
        for name in row.keys() - {"fp_per_image"}:
            np.testing.assert_equal(row[name][column], per_class[name][label], name)


@pytest.mark.parametrize(
    ("method", "axis", "rows"),
    [("standard", "iou", 19), ("matrix", "sigma", 20), ("none", None, 1)],
)
def test_the_default_grid_follows_the_method(method, axis, rows):
    grid = sweep(DATASET, Settings(method=method))
    scores = (0.001, *(k / 100 for k in range(1, 100)))
    assert (grid.axis, len(grid.values), tuple(grid.scores)) == (axis, rows, scores)
    assert {grid.metrics[name].shape for name in HEAT_METRICS if name != "cost"} == {(rows, 100)}
    assert grid.notices == ()


def test_many_scores_in_any_order_stay_in_their_columns():
    cuts = np.random.default_rng(0).random(300)
    [kept] = sweep(DATASET, Settings(method="none"), scores=cuts).metrics["kept"]
    assert kept.tolist() == [(DATASET.candidates.scores > cut).sum() for cut in cuts]


def test_a_row_costs_at_most_one_suppression():
    with patch.object(evaluator, "suppress_dataset", wraps=evaluator.suppress_dataset) as suppress:
        sweep(DATASET, Settings(method="soft-linear"), ious=np.array([0.3, 0.6]))
        assert suppress.call_count == 2
        sweep(DATASET, ious=[0.3, 0.6])
        assert suppress.call_count == 2


def assert_ladder_equals_suppression(dataset, chosen, ious):
    for iou, kept_in in zip(ious, greedy_multi_iou(dataset, chosen, ious), strict=True):
        expected = suppress_dataset(dataset, replace(chosen, iou=iou)).kept(dataset.candidates, 1)
        np.testing.assert_equal(vars(kept_in(1, len(dataset))), vars(expected))


@settings(max_examples=60)
@given(seeds, all_settings(["standard", "diou"]), st.sampled_from(["iou", "ios"]))
def test_the_ladder_keeps_the_boxes_of_each_iou(seed, chosen, overlap):
    ious = [0.5, 1, 0.25, 0, 0.6, 0.5, 0.8]
    with in_small_chunks():
        chosen = replace(chosen, overlap=overlap)
        assert_ladder_equals_suppression(awkward_dataset(seed), chosen, ious)


def test_a_long_ladder_on_a_dense_image():
    dataset = awkward_dataset(4, images=2, classes=1, objects=900, side=30)
    assert np.diff(dataset.candidates.offsets).min() > 1500
    more_digits = replace(dataset.candidates, xywh=xyxy_to_xywh(dataset.candidates.boxes) + 1e-9)
    dataset = replace(dataset, candidates=more_digits)
    assert_ladder_equals_suppression(dataset, Settings(score=0), [k / 40 for k in range(41)])


def test_notices_tell_of_an_unread_axis():
    grid = sweep(DATASET, Settings(method="soft-gaussian"), ious=[0.3, 0.6])
    assert np.array_equal(*grid.metrics["kept"])
    (unread,) = grid.notices
    assert "does not read iou" in unread.text


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"scores": []}, "scores must be a list"),
        ({"scores": 0.5}, "scores must be a list"),
        ({"scores": "0.5"}, "scores must be a list"),
        ({"scores": [0.1, np.nan]}, "score must be a finite number"),
        ({"ious": [0.5, 50]}, "iou must be between"),
        ({"sigmas": [0]}, "sigma must be above"),
        ({"ious": [0.5], "sigmas": [0.5]}, "not both"),
    ],
)
def test_a_bad_grid_names_the_cause(options, cause):
    with pytest.raises(InputError, match=cause):
        sweep(DATASET, **options)


def test_progress_counts_rows():
    heard = []
    with in_small_chunks(), Task(lambda *progress: heard.append(progress)):
        sweep(DATASET, scores=[0.1], ious=[0.3, 0.6])
    assert heard == [("Sweeping", done, 2) for done in range(3)]


def test_rows_come_one_at_a_time_and_can_be_cancelled():
    with Task() as task:
        rows = sweep_rows(
            Run(DATASET), Grid(Settings(), "iou", np.array([0.3, 0.6]), np.array([0.1, 0.2]))
        )
        assert next(rows)["F1"].shape == (2,)
        task.cancel()
        with pytest.raises(Cancelled):
            next(rows)
