"""The formats whose schemas take a few lines each."""

from itertools import zip_longest
from typing import Any

from nmsviewer.io.common.raw_boxes import Numbering
from nmsviewer.io.readers.records.schema import Schema, all_of, first_of, image_named
from nmsviewer.io.readers.shapes import Shape, quadrilateral


def _bdd_labels(frame: Any) -> Any:
    """Results have a record for each box, and the first release had a file for each image."""
    if "box2d" in frame:
        return [frame]
    return frame["frames"][0]["objects"] if "frames" in frame else frame.get("labels") or []


def _bdd_shape(label: Any) -> Shape:
    if "box2d" not in label:
        return Shape(None, None, note="lanes and areas left out")
    box, flags = label["box2d"], label.get("attributes") or {}
    corners = all_of(box, "x1 y1 x2 y2") if isinstance(box, dict) else box
    crowd = bool(flags.get("crowd") or flags.get("ignored"))
    return Shape(label["category"], corners, label.get("score"), crowd=crowd)


_BDD100K = Schema(
    "BDD100K JSON",
    signs=(r'"box2d"\s*:', r'"category"\s*:', r'"name"\s*:'),
    records=lambda value: [value] if "name" in value else value["frames"],
    image=lambda frame: image_named(frame["name"]),
    items=lambda frame, _: _bdd_labels(frame),
    shape=_bdd_shape,
    sign_of_truth=r'"(occluded|manualShape)"\s*:\s*true',
)

_CREATE_ML = Schema(
    "Create ML JSON",
    signs=(r"\A\s*\[", r'"annotations?"\s*:\s*\[', r'"coordinates"\s*:\s*\{'),
    image=lambda record: image_named(first_of(record, "image", "imagefilename", "imagePath")),
    items=lambda record, _: first_of(record, "annotations", "annotation") or [],
    shape=lambda item: Shape(
        item["label"], all_of(item["coordinates"], "x y width height"), item.get("confidence")
    ),
    fmt="cxcywh",
)


def _hugging_face_objects(objects: Any) -> Any:
    """Parallel lists, as `datasets` writes them."""
    labels = first_of(objects, "category", "categories", "label", "labels", "category_id")
    return zip_longest(labels or [], objects["bbox"], first_of(objects, "score", "scores") or [])


_HUGGING_FACE = Schema(
    "Hugging Face metadata",
    signs=(r'"file_name"\s*:', r'"objects"\s*:\s*\{[^{}]*"bbox"\s*:\s*\['),
    image=lambda row: image_named(row["file_name"], row.get("width"), row.get("height")),
    items=lambda row, _: _hugging_face_objects(row["objects"]),
    shape=lambda item: Shape(*item),
    fmt="xywh",
    has_columns=True,
)

_DARKNET = Schema(
    "Darknet JSON",
    signs=(r'"frame_id"\s*:', r'"relative_coordinates"\s*:|"objects"\s*:\s*\[\s*\]'),
    image=lambda frame: image_named(first_of(frame, "filename", "frame_id")),
    items=lambda frame, _: frame["objects"],
    shape=lambda item: Shape(
        item["class_id"],
        all_of(item["relative_coordinates"], "center_x center_y width height"),
        item["confidence"],
        name=item.get("name"),
    ),
    fmt="cxcywh",
    normalised=True,
    numbering=Numbering.INDICES,
)

_MEGADETECTOR = Schema(
    "MegaDetector JSON",
    signs=(r'"images"\s*:\s*\[', r'"file"\s*:', r'"detections"\s*:', r'"conf"\s*:'),
    records=lambda value: value["images"],
    names=lambda value: value.get("detection_categories") or {},
    image=lambda image: image_named(image["file"], image.get("width"), image.get("height")),
    items=lambda image, _: image.get("detections"),
    shape=lambda item: Shape(item["category"], item["bbox"], item["conf"]),
    fmt="xywh",
    normalised=True,
    numbering=Numbering.IDS,
)

_ULTRALYTICS_OBB = Schema(
    "Ultralytics' oriented boxes",
    signs=(r'\A\s*\[\s*\{(?![^{}]*"bbox")', r'"rbox"\s*:\s*\[', r'"poly"\s*:\s*\['),
    image=lambda row: image_named(row.get("file_name") or row["image_id"])._replace(
        id=row["image_id"]
    ),
    items=lambda row, _: [row],
    shape=lambda row: quadrilateral(row["category_id"], row["poly"], score=row["score"]),
    numbering=Numbering.IDS,
    lists_images=False,
)

SCHEMAS = (_BDD100K, _CREATE_ML, _HUGGING_FACE, _DARKNET, _MEGADETECTOR, _ULTRALYTICS_OBB)
