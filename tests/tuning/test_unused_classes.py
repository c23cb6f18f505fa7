"""Classes that are listed and never used change no figure, and need next to no memory."""

import tracemalloc
from dataclasses import replace

import numpy as np

from nmsviewer import Settings, evaluate, sweep
from nmsviewer.evaluation import Run
from nmsviewer.model import Classes
from nmsviewer.tuning.comparison import compare_models
from tests.scenes import generated_dataset

FEW = generated_dataset(0, images=30)
LABELS = np.int32([5, 1700, 2999])
MANY = replace(
    FEW,
    classes=Classes.from_names({k: f"class {k}" for k in range(3000)}),
    candidates=replace(FEW.candidates, labels=LABELS[FEW.candidates.labels]),
    truth=replace(FEW.truth, labels=LABELS[FEW.truth.labels]),
)


def with_peak(work):
    tracemalloc.start()
    try:
        return work(), tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


def compare(dataset):
    return compare_models(Run(dataset, Settings(iou=0.3)), Run(dataset, Settings(iou=0.8)))


def test_compare():
    few, (many, peak) = compare(FEW), with_peak(lambda: compare(MANY))
    assert many.difference == few.difference and few.difference["F1"].interval
    assert [many.by_class[label] for label in LABELS] == few.by_class
    assert many.by_class[0]["F1"] == (None, None)
    assert peak < 20e6  # the resamples of every class would take 120 MB


def test_sweep_and_evaluate():
    few, (many, peak) = sweep(FEW, ious=[0.5]), with_peak(lambda: sweep(MANY, ious=[0.5]))
    np.testing.assert_equal(many.metrics, few.metrics)
    assert peak < 20e6  # the tables of every class would take 60 MB
    expected = evaluate(FEW).per_class
    for name, values in evaluate(MANY).per_class.items():
        np.testing.assert_equal(values[LABELS], expected[name])
