"""Rotated boxes from real files to metrics, against shapely, Ultralytics and DOTA's devkit."""

import json
from functools import cache

import numpy as np
import pytest

import nmsviewer as nv
from nmsviewer.suppression import suppress_dataset

load = cache(nv.load)
AS_THEIRS = {"ap_over": "kept", "clip": False}


@pytest.mark.parametrize("candidates", ["one-view", "eight-views", "task1/merged", "task1/tiles"])
def test_the_reference_runs(data, candidates):
    folder = data / "aerial"
    runs = json.loads((folder / "expected.json").read_text())
    runs = [run for run in runs if run["candidates"] == candidates]
    assert runs
    for run in runs:
        dataset = load(folder / candidates, folder / run["truth"])
        settings = nv.Settings(**{"only_classes": dataset.classes.ids} | run["settings"])
        expected = run["expected"]
        slack = settings.method == "fast"  # Ultralytics' ProbIoU is float32, with epsilons
        for protocol, key in (("voc07", "AP50_voc07"), ("voc", "AP50_all")):
            metrics = nv.evaluate(dataset, settings, protocol=protocol, **AS_THEIRS).metrics
            assert (metrics["tp"], metrics["fn"]) == (expected["tp"], expected["fn"]), settings
            assert abs(metrics["kept"] - expected["kept"]) <= slack, settings
            assert abs(metrics["fp"] - expected["fp"]) <= slack, settings
            assert metrics["AP"] == pytest.approx(expected[key], abs=5e-4), settings
        if "kept_per_image" in expected:
            kept = np.diff(suppress_dataset(dataset, settings).offsets)
            assert np.abs(kept - expected["kept_per_image"]).sum() <= slack


@pytest.mark.parametrize(("name", "count"), [("P0706", 2679), ("P0706-top300", 300)])
def test_raw_heads_decode_to_the_saved_candidates(data, name, count):
    folder, size = data / "aerial", None if count > 300 else 1024
    images = folder / "images" / "P0706.png"
    head = nv.load(folder / "raw-head" / f"{name}.npy", None, images, input_size=size)
    decoded, saved = head.candidates, load(folder / "one-view" / "P0706.npz").candidates
    assert len(decoded) == count
    ranked = decoded.scores > decoded.scores[-1]  # the top 300 end among equal scores
    np.testing.assert_allclose(decoded.corners[ranked], saved.corners[:count][ranked], atol=1e-3)
    indices = np.array(head.classes.ids)[decoded.labels]
    np.testing.assert_array_equal(indices[ranked], saved.labels[:count][ranked])


def test_yolo_labels_are_the_same_as_dotas(data):
    folder = data / "aerial"
    yolo, dota = (load(None, folder / name, folder / "images") for name in ("labels", "truth"))
    assert len(yolo.truth) == 1150
    for k in np.flatnonzero(np.diff(yolo.truth.offsets)):
        expected = dota.image(k).truth.corners
        np.testing.assert_allclose(yolo.image(k).truth.corners, expected, atol=1e-3)
