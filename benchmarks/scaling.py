"""Suppression beside itself: at ten times the usual size, and on awkward scenes. Needs no peers."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial

from benchmarks import scenes
from benchmarks.harness import DATA, Row, coco, timed
from nmsviewer import Settings, suppress
from nmsviewer.model import METHODS
from nmsviewer.suppression import suppress_dataset

USUAL = 200_000
STANDARD = Settings(score=0, iou=0.5)
IN_STEP = 0.5
"""Growth counts as linear if ten times the input takes at most twenty times as long."""
NO_CLIFF = 0.1
"""An awkward scene may take ten times as long. A quadratic loop would take a thousand."""


def run() -> Iterator[Row]:
    scene = scenes.clustered(USUAL)
    usual = _scene_time(scene, STANDARD)
    large = _scene_time(scenes.clustered(10 * USUAL), STANDARD)
    yield Row(f"{10 * USUAL:,} boxes", large, f"10 × {USUAL:,} boxes", 10 * usual, IN_STEP)
    many, few = _images_time(50_000), _images_time(5_000)
    yield Row("50,000 images of 100 boxes", many, "10 × 5,000 images", 10 * few, IN_STEP)

    awkward = {
        "all identical": (scenes.identical(USUAL), STANDARD),
        "none overlapping": (scenes.disjoint(USUAL), STANDARD),
        "tiny under a few huge": (scenes.tiny_under_huge(USUAL), STANDARD),
        "one very far away": (scenes.one_far_away(USUAL), STANDARD),
        "NMS IoU 0.05": (scene, replace(STANDARD, iou=0.05)),
        "NMS IoU 0.95": (scene, replace(STANDARD, iou=0.95)),
        "500 classes": (scenes.clustered(USUAL, classes=500), STANDARD),
    }
    for name, case in awkward.items():
        yield Row(f"{USUAL:,} boxes, {name}", _scene_time(*case), "in clusters", usual, NO_CLIFF)

    for method in METHODS.values():
        if method.name != STANDARD.method:
            seconds = _scene_time(scene, replace(STANDARD, method=method.name, score=0.001))
            yield Row(f"{USUAL:,} boxes, `{method.name}`", seconds, "`standard`", usual)

    if DATA.is_dir():
        settings = Settings(score=0.001, iou=0.65)
        few, many = (_warm(partial(suppress_dataset, coco(n), settings)) for n in (2, 24))
        yield Row("4,944 real images", many, "12 × 412 images", 12 * few, IN_STEP)


def _scene_time(scene: scenes.Scene, settings: Settings) -> float:
    return _warm(partial(suppress, *scene, settings))


def _images_time(images: int) -> float:
    dataset = scenes.clustered(100 * images, classes=80, side=600).dataset(images)
    return _warm(partial(suppress_dataset, dataset, STANDARD))


def _warm(work: Callable[[], object]) -> float:
    work()
    return timed(work, budget=0.5)
