"""The ground truth, with the user's edits, as COCO JSON or YOLO text."""

import json
from collections.abc import Iterator
from itertools import chain
from pathlib import Path

import numpy as np

from nmsviewer.io import writers
from nmsviewer.io.common.atomic import NO_INPUTS, Guard, inputs_of, write_atomically, write_folder
from nmsviewer.model import Dataset, Notice
from nmsviewer.model.edits import unedited
from nmsviewer.model.geometry import polygon_area
from nmsviewer.model.text import pluralize


def write_truth(path: Path, dataset: Dataset, guard: Guard = NO_INPUTS) -> list[Notice]:
    """Write `.json` as COCO, or else a folder of YOLO text. Return what the format cannot hold."""
    truth, guard = dataset.require_truth(), guard.including(inputs_of(unedited(dataset)))
    if path.suffix.lower() == ".json" and not path.is_dir():
        write_atomically(path, json.dumps(_coco(dataset)).encode("ascii"), guard)
        upright = "nmsviewer reads this file's rotated boxes, but other tools score them upright."
        return [Notice(upright, True, code="not_written")] if truth.is_rotated else []
    writers.check_folder(path, dataset, guard, "the truth is written as .json (COCO)")
    names = writers.names_file(dataset.classes)
    write_folder(path, chain([names], _yolo_files(dataset)), guard)
    places = np.column_stack([truth.image, truth.boxes])[truth.ignored]
    notices = writers.renamed_files(dataset.images)
    if ignored := len(np.unique(places, axis=0)):
        cause = f"YOLO text has no ignored regions, so it lacks {pluralize(ignored, 'box')}."
        notices.append(Notice(cause, True, code="not_written"))
    return notices


def _coco(dataset: Dataset) -> dict[str, object]:
    """A rotated object is its upright `bbox`, with corners as `segmentation` and `obb_corners`."""
    truth, classes = dataset.require_truth(), dataset.classes
    images = [
        {"id": image.id, "file_name": image.name}
        | dict(zip(("width", "height"), image.size or (), strict=False))
        for image in dataset.images
    ]
    areas = truth.area if truth.corners is None else polygon_area(truth.corners)
    columns = truth.image, truth.labels, truth.xywh, areas, truth.ignored
    annotations = [
        {"id": number, "image_id": dataset.images[image].id, "category_id": classes.ids[label]}
        | {"bbox": box, "area": area, "iscrowd": int(ignored)}
        for number, (image, label, box, area, ignored) in enumerate(
            zip(*(column.tolist() for column in columns), strict=True), 1
        )
    ]
    if truth.corners is not None:
        for one, corners in zip(annotations, truth.corners.reshape(-1, 8).tolist(), strict=True):
            one |= {"segmentation": [corners], "obb_corners": corners}
    absent = classes.not_in_truth - {classes.ids[label] for label in truth.labels.tolist()}
    names = zip(classes.ids, classes.names, strict=True)
    categories = [{"id": id, "name": name} for id, name in names if id not in absent]
    return {"info": {}, "images": images, "categories": categories, "annotations": annotations}


def _yolo_files(dataset: Dataset) -> Iterator[tuple[str, bytes]]:
    """Yield a file for each image. Ultralytics refuses a box beyond the image, so each is cut."""
    truth, indices = dataset.require_truth(), writers.yolo_indices(dataset.classes)
    truth = truth[~truth.ignored]
    for image, name in enumerate(writers.text_files(dataset.images)):
        own = truth.part(image, image + 1)
        size = writers.size_for_yolo(dataset.images[image]) if len(own) else 1
        points = (own.boxes.reshape(-1, 2, 2) if own.corners is None else own.corners) / size
        points = points.clip(0, 1)
        if own.corners is None:
            points = np.stack([points.mean(axis=1), points[:, 1] - points[:, 0]], axis=1)
        rows = zip(own.labels.tolist(), points.reshape(-1, 2 * points.shape[1]), strict=True)
        lines = (f"{indices[k]} {' '.join(f'{x:.6f}' for x in box)}\n" for k, box in rows)
        yield name, "".join(lines).encode()
