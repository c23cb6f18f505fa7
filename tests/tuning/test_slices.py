"""Subsets, filters and limits, judged by separate runs and by loops over every threshold."""

from dataclasses import replace
from itertools import product

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image, ImageDraw

import nmsviewer as nv
from nmsviewer.diagnosis.explanation import explain_run
from nmsviewer.evaluation import Run
from nmsviewer.model import Goal, Scoring, Settings
from nmsviewer.model.slices import selected, slices_of
from nmsviewer.suppression import suppress_dataset
from nmsviewer.tuning.comparison import compare_methods, compare_models
from nmsviewer.tuning.grid import Grid
from tests.evaluation.scenes import all_settings, awkward_dataset, scorings, seeds
from tests.scenes import dataset_of, generated_dataset

SIZE = 260, 240
NOTCHED = [(0.1, 0.1), (0.9, 0.15), (0.85, 0.95), (0.5, 0.4), (0.05, 0.9)]


def on_cameras(dataset, cameras):
    """The cameras take turns, so that no slice is a run of neighbouring images."""
    images = (
        replace(image, name=f"cam{k % cameras}_{k:04}.jpg", size=SIZE)
        for k, image in enumerate(dataset.images)
    )
    return replace(dataset, images=tuple(images))


CAMERAS = on_cameras(generated_dataset(3, images=36, classes=2), 6)


@settings(max_examples=40)
@given(seeds, all_settings(), scorings, st.integers(1, 3))
def test_a_slice_equals_a_separate_run_on_its_images(seed, chosen, scoring, cameras):
    dataset = on_cameras(awkward_dataset(seed, images=6, crowd=0.1, difficult=0.1), cameras)
    options = vars(Run(dataset, chosen, scoring).scoring)
    sliced = nv.evaluate(dataset, chosen, **options | {"by": "prefix"})
    assert sliced.metrics == nv.evaluate(dataset, chosen, **options).metrics
    assert [*sliced.slices] == [f"cam{k}" for k in range(cameras)]
    for k, (name, metrics) in enumerate(sliced.slices.items()):
        alone = dataset.take(np.arange(k, 6, cameras))
        assert metrics == nv.evaluate(alone, chosen, **options).metrics
        where = selected(dataset, (("prefix", name),))
        assert metrics == nv.evaluate(where, chosen, **vars(scoring)).metrics


def test_the_filters_drop_what_a_painted_mask_and_a_ruler_would():
    mask, scale = Image.new("1", (SIZE[0] * 20, SIZE[1] * 20)), np.multiply(SIZE, 20)
    ImageDraw.Draw(mask).polygon([tuple(corner * scale) for corner in np.array(NOTCHED)], 1)
    image = CAMERAS.image(2).candidates
    boxes = np.concatenate([image.boxes, CAMERAS.candidates.boxes])
    scores = np.random.default_rng(0).random(len(boxes))
    plain = Settings(score=0, iou=0.8, max_det=200)
    before = nv.suppress(boxes, scores, settings=plain)
    filters = replace(plain, min_size=90, zone=NOTCHED)
    after = nv.suppress(boxes, scores, settings=filters, image_size=SIZE)
    expected = [
        k
        for k, (x1, y1, x2, y2) in zip(before.keep, before.boxes, strict=True)
        if max(x2 - x1, y2 - y1) >= 90 and mask.getpixel((int(10 * (x1 + x2)), int(10 * (y1 + y2))))
    ]
    assert 20 < len(expected) < 150 and after.keep.tolist() == expected
    assert set(after.fate[np.setdiff1d(before.keep, expected)]) == {nv.Fate.FILTERED}
    assert after.by.tolist() == before.by.tolist()  # a box that is dropped has still suppressed
    with pytest.raises(nv.InputError, match="image_size="):
        nv.suppress(boxes, scores, settings=filters)


def test_a_rotated_box_is_measured_along_its_own_side():
    diagonal = [[50, 50, 60, 4, np.pi / 4]]  # its hull is 45 pixels wide
    kept = [len(nv.suppress(diagonal, [1], settings=Settings(min_size=n)).keep) for n in (59, 61)]
    assert kept == [1, 0]


def test_an_object_that_fails_is_ignored_and_one_whose_box_fails_is_missed():
    boxes = [[0, 0, 52, 52, 0.9, 0], [100, 0, 148, 48, 0.9, 0], [0, 100, 9, 109, 0.9, 0]]
    objects = [[0, 0, 48, 48, 0], [100, 0, 152, 52, 0], [200, 0, 210, 10, 0]]
    dataset, chosen = dataset_of((boxes, objects)), Settings(min_size=50)
    metrics = nv.evaluate(dataset, chosen).metrics
    assert [metrics[name] for name in ("kept", "tp", "fp", "fn")] == [1, 0, 0, 1]
    assert nv.explain(dataset, chosen).misses["filtered"] == 1


@pytest.mark.parametrize(
    ("zone", "words"),
    [("0,0 1,1", "3 to"), ("0,0 640,0 640,480", "fractions"), ("0,0 .5,.5 1,1", "area")],
)
def test_a_zone_that_is_none_is_refused(zone, words):
    with pytest.raises(nv.InputError, match=words):
        Settings(zone=zone)


@pytest.fixture(scope="module")
def every_cell():
    """The metrics of all the cameras, and then of each, at every threshold that tune tries."""
    chosen = Settings(min_size=40, zone=NOTCHED)
    grid = Grid.fine(CAMERAS, chosen, low_scores=True)
    parts = [CAMERAS, *(CAMERAS.take(np.arange(k, 36, 6)) for k in range(6))]
    swept = [nv.sweep(part, chosen, scores=grid.scores, ious=grid.values).metrics for part in parts]
    return chosen, {name: np.array([one[name] for one in swept]) for name in swept[0]}


@pytest.mark.parametrize("by", [None, "prefix"])
@pytest.mark.parametrize(
    "goal",
    [
        {"max_fp_per_image": 0.5},
        {"max_fp_per_image": 1, "min_precision": 0.5},
        {"min_recall": 0.3, "min_precision": 0.3},
        {"miss_cost": 4},
        {"miss_cost": 4, "max_fp_per_image": 0.5},
    ],
)
def test_tune_finds_the_best_cell_that_keeps_the_limits(every_cell, goal, by):
    chosen, cells = every_cell
    tuned = nv.tune(CAMERAS, chosen, **goal, confidence=None, by=by)
    held = {name: values if by else values[:1] for name, values in cells.items()}
    keeps = held["fp_per_image"] <= goal.get("max_fp_per_image", np.inf)
    for name in ("precision", "recall"):
        keeps &= np.nan_to_num(held[name]) >= goal.get(f"min_{name}", 0)
    keeps = keeps.all(axis=0)
    assert tuned.met and keeps.any()
    if "miss_cost" in goal:
        least = (cells["fp"][0] + 4 * cells["fn"][0])[keeps].min()
        assert tuned.metrics["fp"] + 4 * tuned.metrics["fn"] == least
        assert tuned.metrics["cost"] == pytest.approx(least / 36)
    else:
        assert tuned.objective == ("F1" if "min_recall" in goal else "recall")
        assert tuned.metrics[tuned.objective] == cells[tuned.objective][0][keeps].max()


def test_each_slice_gets_the_thresholds_that_it_would_get_alone():
    tuned = nv.tune(CAMERAS, Settings(), by="prefix")
    assert len(tuned.own_best) == len(tuned.slices) == 6
    for name, own in tuned.own_best.items():
        alone = nv.tune(selected(CAMERAS, (("prefix", name),)), Settings())
        assert own.value == pytest.approx(alone.metrics["F1"])
        assert own.value >= tuned.slices[name]["F1"]


def test_the_slice_that_cannot_keep_a_floor_is_named():
    good, blind = ([[0, 0, 9, 9, 0.9, 0]], [[0, 0, 9, 9, 0]]), ([], [[0, 0, 9, 9, 0]])
    dataset = on_cameras(dataset_of(*[good, good, blind] * 4), 3)
    assert nv.tune(dataset, min_recall=0.6, confidence=None).met
    tuned = nv.tune(dataset, min_recall=0.6, confidence=None, by="prefix")
    assert not tuned.met and "cam2 has a recall of 0.00" in tuned.sentences[0]


def noisy_images(seed, count, false_boxes):
    """One object with its box, and false boxes of any score, `false_boxes` on average."""
    random = np.random.default_rng(seed)

    def image(k):
        scores = random.random(random.poisson(false_boxes[k % len(false_boxes)]))
        rows = [[20 * n + 20, 0, 20 * n + 29, 9, score, 0] for n, score in enumerate(scores)]
        return [[0, 0, 9, 9, random.random(), 0], *rows], [[0, 0, 9, 9, 0]]

    return on_cameras(dataset_of(*map(image, range(count))), len(false_boxes))


@pytest.mark.parametrize(("by", "false_boxes"), [(None, [3]), ("prefix", [1, 4])])
def test_a_limit_on_false_alarms_holds_on_new_images(by, false_boxes):
    held = {0.95: 0, None: 0}
    for seed, confidence in product(range(12), held):
        seen, unseen = (noisy_images(k, 120, false_boxes) for k in (seed, 100 + seed))
        start = Settings(method="none")
        tuned = nv.tune(seen, start, max_fp_per_image=1, confidence=confidence, by=by)
        assert tuned.met and tuned.metrics["recall"] > 0
        slices = nv.evaluate(unseen, tuned.settings, by="prefix").slices.values()
        held[confidence] += all(one["fp_per_image"] <= 1 for one in slices)
    assert held[0.95] >= 11 and held[None] <= 9


def test_an_hour_is_the_frames_of_an_hour():
    video = replace(CAMERAS, frame_rate=10)
    hourly = nv.tune(video, max_fp_per_hour=18_000, confidence=None)
    assert hourly.settings == nv.tune(video, max_fp_per_image=0.5, confidence=None).settings
    assert hourly.metrics["fp_per_hour"] == pytest.approx(hourly.metrics["fp"] / 36 * 36_000)
    with pytest.raises(nv.InputError, match="needs a video"):
        nv.tune(CAMERAS, max_fp_per_hour=10)


def test_intervals_resample_whole_slices():
    """B finds all that A misses, but only on one camera of six: that may be luck."""

    def side(finds):
        images = (([[0, 0, 9, 9, 0.9, 0]] * finds(k % 6), [[0, 0, 9, 9, 0]]) for k in range(120))
        return on_cameras(dataset_of(*images), 6)

    sides = side(lambda camera: camera > 0), side(lambda _: True)
    for by, is_noise in ((None, False), ("prefix", True)):
        comparison = compare_models(*(Run(one, Settings(), Scoring(by=by)) for one in sides))
        assert comparison.difference["recall"].within_noise == is_noise


def test_advice_keeps_a_limit_in_every_slice():
    goal = Goal(max_fp_per_image=0.5, confidence=None)
    start = nv.tune(CAMERAS, max_fp_per_image=0.5, confidence=None, by="prefix").settings
    worst = {}
    for by in (None, "prefix"):
        suggestion = explain_run(Run(CAMERAS, start, Scoring(by=by)), goal).suggestion
        slices = nv.evaluate(CAMERAS, suggestion.settings if suggestion else start, by="prefix")
        worst[by] = max(one["fp_per_image"] for one in slices.slices.values())
    assert worst["prefix"] <= 0.5 < worst[None]


def test_the_variants_include_ios_and_the_class_modes():
    *_, ios, agnostic, crossing = compare_methods(Run(CAMERAS.part(0, 8), Settings()))
    assert (ios.settings.overlap, ios.title) == ("ios", "Overlap: IoS")
    assert [one.settings.classes for one in (agnostic, crossing)] == ["agnostic", "cross-class"]
    assert ios.f1 == nv.evaluate(CAMERAS.part(0, 8), ios.settings).metrics["F1"]


def test_slices_come_in_natural_order_and_filters_survive_a_higher_score():
    assert slices_of(on_cameras(CAMERAS, 12), "PREFIX")[0][1:3] == ["cam1", "cam2"]
    low = Run(CAMERAS, Settings(score=0.1, min_size=90, only_classes=[0]))
    high = replace(low.settings, score=0.6)
    cut, whole = low.at_higher_score(high).outcome, suppress_dataset(CAMERAS, high)
    assert whole.filtered_last.any()
    for name in ("keep", "fate", "filtered_last"):
        assert getattr(cut, name).tolist() == getattr(whole, name).tolist()
