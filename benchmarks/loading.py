"""`load` beside hotcoco on one large file, and beside a loop of numpy's readers on small ones."""

import io
import json
from collections.abc import Iterator
from contextlib import redirect_stdout
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import hotcoco
import numpy as np

from benchmarks import scenes
from benchmarks.harness import DATA, Row, coco, require, timed
from nmsviewer import Settings, evaluate, load
from nmsviewer.evaluation.protocols import protocol_of
from nmsviewer.io.writers import write_kept
from nmsviewer.model import Array, Dataset, Scoring
from nmsviewer.model.geometry import xyxy_to_xywh
from nmsviewer.suppression.pipeline import suppress_dataset

COPIES = 24
FILES = 50_000
CANDIDATES, OBJECTS = 20, 5
"""In each small file."""
SIDE = 640


def run() -> Iterator[Row]:
    generated = (_npz_files, _yolo_files)
    for case in (_coco_results, *generated) if DATA.is_dir() else generated:
        with TemporaryDirectory() as folder:
            yield case(Path(folder))


def _coco_results(folder: Path) -> Row:
    results, truth = write_coco(folder)

    def ours() -> list[float]:
        dataset = load(results, truth)
        metrics = evaluate(dataset, Settings(method="none", score=0)).metrics
        return [metrics[name] for name in protocol_of(Scoring()).metrics]

    def theirs() -> list[float]:
        with redirect_stdout(io.StringIO()):
            objects = hotcoco.COCO(str(truth))
            evaluation = hotcoco.COCOeval(objects, objects.load_res(str(results)), "bbox")
            evaluation.evaluate()
            evaluation.accumulate()
            evaluation.summarize()
        return list(evaluation.stats)

    require(np.allclose(ours(), theirs(), rtol=0, atol=1e-9), "COCO's metrics")
    work = f"`load` and `evaluate`, {len(load(results).candidates):,} COCO results in JSON"
    return Row(work, timed(ours, budget=5), "hotcoco", timed(theirs, budget=5), goal=0.7)


def write_coco(folder: Path) -> tuple[Path, Path]:
    """Save the real candidates after NMS, and their truth, both repeated as further images."""
    results, truth = folder / "results.json", folder / "truth.json"
    dataset = coco(COPIES)
    write_kept(
        results, dataset, suppress_dataset(dataset, Settings(score=0.001, iou=0.65, max_det=100))
    )

    file = json.loads((DATA / "coco" / "instances.json").read_bytes())
    images = sorted(file["images"], key=lambda image: image["id"])
    ids = {image["id"]: id for id, image in enumerate(images, 1)}
    rows = [
        row | {"image_id": ids[row["image_id"]] + copy * len(images)}
        for copy in range(COPIES)
        for row in file["annotations"]
    ]
    file["annotations"] = [row | {"id": id} for id, row in enumerate(rows, 1)]
    file["images"] = [
        image | {"id": id, "file_name": f"{id:012}.jpg"}
        for id, image in enumerate(images * COPIES, 1)
    ]
    truth.write_text(json.dumps(file))
    return results, truth


def _npz_files(folder: Path) -> Row:
    write_npz(folder)

    def loop() -> list[Array]:
        arrays = []
        for path in sorted(folder.iterdir()):
            with np.load(path) as file:
                arrays.append((file["boxes"], file["scores"], file["labels"]))
        return [np.concatenate(column) for column in zip(*arrays, strict=True)]

    ours = partial(load, folder)
    require(_has_candidates(ours(), *loop()), "the boxes of the .npz files")
    work = f"`load`, {FILES:,} .npz files of {CANDIDATES} boxes"
    return Row(work, timed(ours), "a loop of `np.load`", timed(loop))


def write_npz(folder: Path) -> None:
    """Save generated candidates, a file for each image."""
    for image, (boxes, scores, labels) in enumerate(_images(FILES)):
        np.savez(folder / f"{image:06}.npz", boxes=boxes, scores=scores, labels=labels)


def _yolo_files(folder: Path) -> Row:
    predictions, labels = write_yolo(folder)

    def loop() -> list[Array]:
        return [
            np.concatenate([np.loadtxt(path, ndmin=2) for path in sorted(role.iterdir())])
            for role in (predictions, labels)
        ]

    ours = partial(load, predictions, labels, image_size=SIDE)
    dataset, (det, gt) = ours(), loop()
    require(_has_candidates(dataset, _corners(det), det[:, 5], det[:, 0]), "the YOLO candidates")
    assert dataset.truth is not None
    require(np.allclose(dataset.truth.boxes, _corners(gt)), "the YOLO truth")
    work = f"`load`, {FILES:,} YOLO files, half of {CANDIDATES} boxes and half of {OBJECTS} objects"
    return Row(work, timed(ours), "a loop of `np.loadtxt`", timed(loop))


def write_yolo(folder: Path) -> tuple[Path, Path]:
    """Save generated candidates and truth as Ultralytics does, a file of each for each image."""
    predictions, labels = folder / "predictions", folder / "labels"
    predictions.mkdir()
    labels.mkdir()
    for image, scene in enumerate(_images(FILES // 2)):
        xywh = xyxy_to_xywh(scene.boxes.clip(0, SIDE)) / SIDE
        centres = xywh[:, :2] + xywh[:, 2:] / 2
        rows = np.column_stack([scene.labels, centres, xywh[:, 2:], scene.scores])
        np.savetxt(predictions / f"{image:06}.txt", rows, "%g")
        np.savetxt(labels / f"{image:06}.txt", rows[:OBJECTS, :5], "%g")
    return predictions, labels


def _images(count: int) -> Iterator[scenes.Scene]:
    scene = scenes.clustered(count * CANDIDATES, classes=80, side=SIDE)
    return map(scenes.Scene, *(np.split(column, count) for column in scene))


def _corners(rows: Array) -> Array:
    centres, halves = rows[:, 1:3], rows[:, 3:5] / 2
    return np.hstack([centres - halves, centres + halves]) * SIDE


def _has_candidates(dataset: Dataset, boxes: Array, scores: Array, labels: Array) -> bool:
    """Whether a dataset holds just these, which are in the order of their files."""
    own = dataset.candidates
    rows = own.ids + own.offsets[:-1].repeat(CANDIDATES)
    return (
        len(own) == len(scores)
        and np.allclose(own.boxes, boxes[rows], rtol=0, atol=1e-3)
        and np.array_equal(own.scores, scores[rows].astype(np.float32))
        and np.array_equal(np.take(dataset.classes.ids, own.labels), labels[rows])
    )
