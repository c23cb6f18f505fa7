"""`evaluate` and `sweep` beside the fastest chain of other libraries, and beside themselves."""

import io
from collections.abc import Callable, Iterator
from contextlib import redirect_stdout
from dataclasses import replace
from functools import partial
from itertools import pairwise

import hotcoco
import numpy as np
import powerboxes

from benchmarks import scenes
from benchmarks.harness import DATA, Row, coco, require, timed
from benchmarks.scaling import IN_STEP, NO_CLIFF, USUAL
from nmsviewer import Settings, evaluate, sweep, tune
from nmsviewer.evaluation.protocols import protocol_of
from nmsviewer.model import Array, Dataset, Scoring, Truth
from nmsviewer.model.arrays import image_of_row
from nmsviewer.model.geometry import xyxy_to_xywh

REAL = Settings(score=0.001, iou=0.65)
_CHAIN = "powerboxes + hotcoco"
METRIC_NAMES = tuple(protocol_of(Scoring()).metrics)


def run() -> Iterator[Row]:
    if DATA.is_dir():
        yield _by_default(coco(24))
        yield from _beside_the_chain(coco(24))
        yield from _by_slice(coco(25))
        yield from _harder_sweeps(coco())

    few, many = (_time(_small_images(images), Settings(score=0)) for images in (5_000, 50_000))
    yield Row("`evaluate`, 50,000 images of 100 boxes", many, "10 × 5,000", 10 * few, IN_STEP)

    keep_all = Settings(method="none", score=0)
    sparse = _time(_small_images(USUAL // 100), keep_all)
    dense = _time(_with_objects(scenes.clustered(USUAL).dataset()), keep_all)
    work = f"`evaluate`, one image: {USUAL:,} kept boxes, {USUAL // scenes.PER_OBJECT:,} objects"
    yield Row(work, dense, f"in {USUAL // 100:,} images", sparse, NO_CLIFF)


def _by_default(dataset: Dataset) -> Row:
    """By default AP is over all scores, and the counts at the score threshold come on top."""
    chain, ours = _chain(dataset, Settings(score=0)), partial(evaluate, dataset)
    _require_same(ours().metrics, chain())
    work = f"`evaluate` with the default settings, {len(dataset):,} real images"
    return Row(work, timed(ours, budget=3), _CHAIN, timed(chain, budget=10), 8)


def _require_same(metrics: dict[str, float], theirs: list[float]) -> None:
    same = np.allclose([metrics[name] for name in METRIC_NAMES], theirs, rtol=0, atol=1e-9)
    require(same, "COCO's metrics")


def _beside_the_chain(dataset: Dataset) -> Iterator[Row]:
    chain = _chain(dataset, REAL)
    ours, grid = partial(evaluate, dataset, REAL), partial(sweep, dataset, REAL)
    metrics, swept = ours().metrics, grid()
    _require_same(metrics, chain())
    cell = swept.values.tolist().index(REAL.iou), swept.scores.tolist().index(REAL.score)
    in_cell = [swept.metrics[name][cell] for name in metrics]
    require(np.allclose(in_cell, [*metrics.values()], rtol=0, atol=1e-12), "the sweep's cell")

    seconds = timed(chain, budget=10)
    images = f"{len(dataset):,} real images"
    yield Row(f"`evaluate`, {images}", timed(ours, budget=3), _CHAIN, seconds, 8)
    size = f"{len(swept.values)} × {len(swept.scores)}"
    yield Row(f"`sweep`, {size}, {images}", timed(grid), f"one run of {_CHAIN}", seconds, 0.5)


def _by_slice(dataset: Dataset) -> Iterator[Row]:
    """The slices take turns from image to image, which is the worst order for them."""
    images = (replace(one, tags={"camera": str(k % 50)}) for k, one in enumerate(dataset.images))
    dataset = replace(dataset, images=tuple(images))
    works: dict[str, Callable[..., object]] = {
        "evaluate": partial(evaluate, dataset),
        "tune": lambda by=None: tune(dataset, max_fp_per_image=1, by=by).slices,
    }
    for name, work in works.items():
        sliced, plain = timed(partial(work, by="camera"), budget=5), timed(work, budget=5)
        yield Row(
            f"`{name}`, {len(dataset):,} real images in 50 slices", sliced, "no slices", plain, 0.5
        )


def _harder_sweeps(dataset: Dataset) -> Iterator[Row]:
    """Settings as a preset and a per-class tuning leave them, where one run is not a whole row."""
    plain = timed(partial(sweep, dataset), budget=2)
    for method, sweeps in (("standard", 5), ("vote", 20), ("wbf", 20)):
        settings = Settings(method=method, max_det=100, class_score={1: 0.4})
        grid = sweep(dataset, settings)
        cell = evaluate(
            dataset, replace(settings, iou=grid.values[-1], score=grid.scores[50]), ap_over="kept"
        )
        require(abs(grid.metrics["AP"][-1, 50] - cell.metrics["AP"]) < 1e-12, "the sweep's cell")
        work = f"`sweep` of {len(dataset)} real images, `{method}`, `max_det`, one `class_score`"
        yield Row(
            work, timed(partial(sweep, dataset, settings)), "a plain sweep", plain, 1 / sweeps
        )


def _chain(dataset: Dataset, settings: Settings) -> Callable[[], list[float]]:
    """NMS for each image and class, then COCO's metrics. Like ours, the input is loaded already."""
    candidates, truth = dataset.candidates, _as_hotcoco(dataset)
    boxes, scores = candidates.boxes.astype(np.float64), candidates.scores.astype(np.float64)
    images = image_of_row(candidates.offsets)

    def suppress(start: int, end: int) -> Iterator[Array]:
        rows = start + np.flatnonzero(candidates.scores[start:end] > settings.score)
        rows = rows[np.argsort(candidates.labels[rows], kind="stable")]
        for own in np.split(rows, np.flatnonzero(np.diff(candidates.labels[rows])) + 1):
            if len(own):
                yield own[powerboxes.nms(boxes[own], scores[own], settings.iou, 0)]

    def chain() -> list[float]:
        spans = pairwise(candidates.offsets.tolist())
        keep = np.concatenate([rows for span in spans for rows in suppress(*span)])
        columns = images[keep], xyxy_to_xywh(boxes[keep]), scores[keep], candidates.labels[keep]
        with redirect_stdout(io.StringIO()):
            evaluation = hotcoco.COCOeval(truth, truth.load_res(np.column_stack(columns)), "bbox")
            evaluation.evaluate()
            evaluation.accumulate()
            evaluation.summarize()
        return list(evaluation.stats)

    return chain


def _as_hotcoco(dataset: Dataset) -> hotcoco.COCO:
    truth = dataset.truth
    assert truth is not None
    columns = {
        "id": np.arange(1, len(truth) + 1),
        "image_id": image_of_row(truth.offsets),
        "category_id": truth.labels,
        "bbox": truth.xywh,
        "area": truth.area,
        "iscrowd": truth.crowd.astype(int),
    }
    rows = zip(*(column.tolist() for column in columns.values()), strict=True)
    return hotcoco.COCO(
        {
            "images": [{"id": i, "width": 640, "height": 640} for i in range(len(dataset))],
            "categories": [{"id": k, "name": name} for k, name in enumerate(dataset.classes.names)],
            "annotations": [dict(zip(columns, row, strict=True)) for row in rows],
        }
    )


def _small_images(images: int) -> Dataset:
    return _with_objects(scenes.clustered(100 * images, classes=80, side=600).dataset(images))


def _with_objects(dataset: Dataset) -> Dataset:
    """Take the first candidate of each cluster as its true object."""
    candidates = dataset.candidates
    rows = np.flatnonzero(candidates.ids % scenes.PER_OBJECT == 0)
    offsets = rows.searchsorted(candidates.offsets)
    truth = Truth.plain(candidates.boxes[rows], candidates.labels[rows], offsets)
    return replace(dataset, truth=truth)


def _time(dataset: Dataset, settings: Settings) -> float:
    work = partial(evaluate, dataset, settings, eval_cap=USUAL)
    require(work().metrics["tp"] > 0, "no object was found")
    return timed(work)
