import pytest

from nmsviewer.evaluation import Run, evaluate
from nmsviewer.model import METHODS, Goal, Settings
from nmsviewer.tuning.comparison import compare_methods
from nmsviewer.tuning.sweep import sweep
from tests.diagnosis.misses import HERE, alone
from tests.scenes import generated_dataset


def test_each_method_gets_a_row_at_its_best():
    dataset = generated_dataset(0, images=12)
    rows = list(compare_methods(Run(dataset, Settings(classes="agnostic", max_det=5))))[
        : len(METHODS)
    ]
    assert [row.settings.method for row in rows] == [*METHODS]
    for row in rows:
        metrics = evaluate(dataset, row.settings).metrics
        assert (row.f1, row.ap) == (metrics["F1"], metrics["AP"])
        assert (row.settings.classes, row.settings.max_det) == ("agnostic", 5)
        assert (row.comparisons > 0) == (row.settings.method != "none")
        assert row.seconds > 0
        rivals = sweep(dataset, row.settings, scores=[0.1, 0.3, 0.5], ious=[0.3, 0.6])
        assert row.f1 == pytest.approx(max(row.f1, rivals.metrics["F1"].max()))


def test_each_method_is_tuned_for_the_goal():
    dataset, goal = generated_dataset(0, images=12), Goal(min_precision=0.6, confidence=None)
    rows = list(compare_methods(Run(dataset, Settings()), goal))
    for row in rows:
        metrics = evaluate(dataset, row.settings).metrics
        assert (row.met, row.value) == (metrics["precision"] >= 0.6, metrics["recall"])
    assert any(row.met for row in rows)


def test_negative_scores_leave_out_the_methods_that_refuse_them():
    rows = compare_methods(Run(alone([*HERE, -2.5, 0]), Settings()))
    f1 = {row.settings.method: row.f1 for row in rows}
    assert f1 == dict.fromkeys(["none", "standard", "diou", "fast", "merge"], 1)
