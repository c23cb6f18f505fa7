"""Whole datasets, and raising the score threshold without suppressing again."""

import json
from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from nmsviewer import Settings, suppress
from nmsviewer.io import load
from nmsviewer.model import METHODS
from nmsviewer.runtime import threads
from nmsviewer.suppression import can_raise_score, raise_score, suppress_dataset
from tests.suppression.awkward import awkward_scene, awkward_settings, dataset_of_scenes, pick

KEPT = ("keep", "boxes", "scores", "labels", "offsets")
FATES = ("fate", "by", "overlap")


def cases(method, count):
    for seed in range(count):
        random = np.random.default_rng(seed)
        scenes = [awkward_scene(random, pick(random, [0, 1, 15, 40]), method) for _ in range(5)]
        yield scenes, awkward_settings(random, method=method)


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("on_threads", [False, True])
def test_a_dataset_is_its_images_one_by_one(method, on_threads, monkeypatch):
    if on_threads:
        monkeypatch.setattr(threads, "SMALL", 0)
        monkeypatch.setattr(threads, "CHUNK", 20)
    for scenes, settings in cases(method, 20):
        dataset = dataset_of_scenes(scenes)
        whole = suppress_dataset(dataset, settings)
        rows, starts = dataset.candidates.ids, dataset.candidates.offsets
        for image, scene in enumerate(scenes):
            alone = suppress(*scene, settings)
            kept, own = slice(*whole.offsets[image : image + 2]), slice(*starts[image : image + 2])
            assert_array_equal(rows[whole.keep[kept]], alone.keep)
            assert_array_equal(whole.boxes[kept], alone.boxes)
            assert_array_equal(whole.scores[kept], alone.scores)
            assert_array_equal(np.take(dataset.classes.ids, whole.labels[kept]), alone.labels)
            assert_array_equal(whole.fate[own], alone.fate[rows[own]])
            assert_array_equal(whole.overlap[own], alone.overlap[rows[own]])
            by = whole.by[own]
            assert_array_equal(np.where(by < 0, -1, rows[by]), alone.by[rows[own]])
            assert (by[by >= 0] >= own.start).all()


@pytest.mark.parametrize("method", METHODS)
def test_a_dataset_of_no_images(method):
    dataset = dataset_of_scenes(next(cases(method, 1))[0]).part(0, 0)
    outcome = suppress_dataset(dataset, Settings(method=method, best_class=True, max_det=1))
    assert (len(outcome.keep), outcome.offsets.tolist()) == (0, [0])


@pytest.mark.parametrize("method", [name for name, row in METHODS.items() if not row.fuses])
def test_raising_the_score_equals_suppressing_again(method):
    promised = [case for case in cases(method, 60) if can_raise_score(case[1])]
    assert any(settings.class_score for _, settings in promised)
    for scenes, settings in promised:
        dataset = dataset_of_scenes(scenes)
        low = suppress_dataset(dataset, settings)
        for score in (settings.score, 0.3, 0.7, 9):
            raised = replace(settings, score=score)
            quick, again = raise_score(low, dataset, raised), suppress_dataset(dataset, raised)
            for name in KEPT if METHODS[method].decays else KEPT + FATES:
                assert_array_equal(getattr(quick, name), getattr(again, name), name)


@pytest.mark.parametrize(
    ("change", "labels"),
    [
        ({"method": "vote"}, [0, 0]),
        ({"method": "wbf"}, [0, 0]),
        ({"method": "merge"}, [0, 0]),
        ({"class_score": {1: 0.1}, "classes": "agnostic"}, [1, 0]),
        ({"class_score": {1: 0.1}, "classes": "cross-class"}, [1, 0]),
        ({"class_score": {1: 0.1}, "groups": [[0, 1]]}, [1, 0]),
        ({"class_score": {1: 0.1}, "top_k": 1}, [1, 0]),
        ({"class_score": {1: 0.1}, "max_det": 1}, [1, 0]),
    ],
)
def test_where_no_prefix_is_promised_none_would_do(change, labels):
    scores = [0.9, 0.3] if labels == [0, 0] else [0.2, 0.3]
    dataset = dataset_of_scenes([([[0, 0, 10, 9], [0, 0, 10, 10]], scores, labels)])
    low, high = (Settings(score=score, **change) for score in (0.1, 0.4))
    assert not can_raise_score(low)
    quick = raise_score(suppress_dataset(dataset, low), dataset, high)
    assert quick.boxes.tolist() != suppress_dataset(dataset, high).boxes.tolist()


def test_real_data_keeps_as_many_boxes_as_torchvision(data):
    runs = json.loads((data / "expected.json").read_text())
    datasets = {name: load(data / name) for name in {run["candidates"] for run in runs}}
    for run in runs:
        outcome = suppress_dataset(datasets[run["candidates"]], Settings(**run["settings"]))
        assert len(outcome.keep) == run["expected"]["kept"]
