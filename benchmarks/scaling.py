"""Suppression beside itself: at ten times the usual size, and on awkward scenes. Needs no peers."""

import tracemalloc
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
    yield from _tenfold(_boxes, USUAL, "boxes")
    yield from _tenfold(_images, 5_000, "images of 100 boxes")

    scene = scenes.clustered(USUAL)
    usual = _scene_time(scene, STANDARD)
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


def _tenfold(prepare: Callable[[int], Callable[[], object]], size: int, what: str) -> Iterator[Row]:
    small, large = prepare(size), prepare(10 * size)
    work, beside = f"{10 * size:,} {what}", f"10 × {size:,}"
    yield Row(work, _warm(large), beside, 10 * _warm(small), IN_STEP)
    yield Row(f"{work}, memory", _megabytes(large), beside, 10 * _megabytes(small), IN_STEP, "MB")


def _boxes(count: int) -> Callable[[], object]:
    return partial(suppress, *scenes.clustered(count), STANDARD)


def _images(count: int) -> Callable[[], object]:
    dataset = scenes.clustered(100 * count, classes=80, side=600).dataset(count)
    return partial(suppress_dataset, dataset, STANDARD)


def _megabytes(work: Callable[[], object]) -> float:
    """The most that `work` holds at once. Kernels allocate nothing, so Python sees it all."""
    tracemalloc.start()
    work()
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    return peak / 1e6


def _warm(work: Callable[[], object]) -> float:
    work()
    return timed(work, budget=0.5)
