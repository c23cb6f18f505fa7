"""JSON that lists images, each with its annotations: one reader, and a schema for each format."""

import math
import re
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, replace
from itertools import zip_longest
from typing import Any

from nmsviewer.io.common.raw_boxes import BoxFormat, ImageRef, LabelKind, RawBoxes, Role
from nmsviewer.io.readers import json_text, keyed
from nmsviewer.io.readers.annotations import Annotation, AnnotationList, quadrilateral
from nmsviewer.io.readers.base import (
    BoxFile,
    Format,
    ReadRequest,
    Sniffed,
    size_from,
    with_benchmark_rules,
)

_OPENING = 1 << 18
_SCORE = r'"(score|conf|confidence)"\s*:\s*"?[-\d]'


@dataclass(frozen=True)
class Schema:
    """Where a format keeps its images and boxes.

    The functions just index what they are given. Whatever makes one fail is left out, with a
    warning.
    """

    name: str
    signs: tuple[str, ...]
    """Patterns that all occur near the start of such a file."""
    image: Callable[[Any], ImageRef]
    """From a record to its image."""
    items: Callable[[Any, Role], Iterable[Any] | None]
    """From a record to its annotations, or to None if nobody has looked at the image."""
    shape: Callable[[Any], Annotation]
    records: Callable[[Any], Iterable[Any]] = lambda value: [value]
    """From each of `values` to the records in it."""
    values: Callable[[BoxFile, list[str]], Iterable[Any]] = json_text.values
    names: Callable[[Any], Mapping[Any, str]] = lambda value: {}
    """From each of `values` to the class names that it lists."""
    fmt: BoxFormat = "xyxy"
    normalised: bool = False
    numbering: LabelKind = LabelKind.EITHER
    lists_images: bool = True
    has_columns: bool = False
    """Whether files differ in their box format, so that the user may name it."""
    sign_of_truth: str | None = None
    """A pattern that shows a file to be truth, even if it has scores."""
    suffixes: tuple[str, ...] = json_text.SUFFIXES
    rules: tuple[str, str] | None = None
    """How a benchmark's own evaluation differs from ours, and a few words for a heading."""

    @property
    def format(self) -> Format[RawBoxes]:
        return Format(self.name, self.suffixes, self._sniff, self._read, self.has_columns)

    def _sniff(self, document: BoxFile) -> Sniffed | None:
        opening = document.text[:_OPENING]
        if not all(re.search(sign, opening) for sign in self.signs):
            return None
        is_truth = self.sign_of_truth and re.search(self.sign_of_truth, opening)
        own_image = rf':\s*"([^"]*[/\\])?{re.escape(document.path.stem)}(\.\w+)?"'
        scored = not is_truth and re.search(_SCORE, opening)
        return Sniffed(bool(scored), one_image=bool(re.search(own_image, opening)))

    def _read(self, documents: Iterable[BoxFile], request: ReadRequest) -> RawBoxes:
        found = AnnotationList(request)
        for document in documents:
            for count, record in enumerate(self._records(document, found), 1):
                with found.attempt(f"{document.path}, record {count}"):
                    self._add(record, found, document, request.role)
        raw = found.build(self.fmt, self.numbering)
        raw = replace(raw, normalised=self.normalised, lists_images=self.lists_images)
        if self.rules:
            raw = with_benchmark_rules(raw, request, *self.rules)
        return keyed.with_box_format(raw, request) if self.has_columns else raw

    def _records(self, document: BoxFile, found: AnnotationList) -> Iterable[Any]:
        for count, value in enumerate(self.values(document, found.left_out), 1):
            records = []
            with found.attempt(f"{document.path}, record {count}"):
                records = list(self.records(value))
                found.names.update(self.names(value))
            yield from records

    def _add(self, record: Any, found: AnnotationList, document: BoxFile, role: Role) -> None:
        if (items := self.items(record, role)) is None:
            return
        ref = self.image(record)._replace(file=document.path)
        found.start_image(ref)
        for count, item in enumerate(items, 1):
            with found.attempt(f"{document.path}, box {count} of image {ref.name or ref.id}"):
                found.add(self.shape(item))


def image_named(name: Any, width: Any = None, height: Any = None) -> ImageRef:
    """Return the image of a name or, if it is written as a number, of an id."""
    if not isinstance(name, str | int) or name == "":
        raise ValueError("it names no image")
    size = size_from(width, height)
    return ImageRef(name, size=size) if isinstance(name, str) else ImageRef(id=name, size=size)


def first_of(record: Mapping[str, Any], *keys: str) -> Any:
    """Return the value of the first of `keys` that has one, or None."""
    return next((record[key] for key in keys if record.get(key) is not None), None)


def all_of(record: Mapping[str, Any], keys: str) -> list[Any]:
    """Return the values of keys that are separated by spaces."""
    return [record[key] for key in keys.split()]


def _crowdhuman_boxes(record: Any, role: Role) -> Any:
    keys = ("gtboxes", "dtboxes")
    return first_of(record, *(keys if role == "truth" else keys[::-1])) or []


def _crowdhuman_shape(item: Any) -> Annotation:
    box = first_of(item, "fbox", "box")
    if "score" in item:
        return Annotation("person", box, item["score"])
    ignored = item.get("tag", "person") != "person" or (item.get("extra") or {}).get("ignore")
    return Annotation(
        "person", box, crowd=bool(ignored), visibility=_visibility(box, item.get("vbox"))
    )


def _visibility(full: Any, visible: Any) -> float:
    try:
        return min(float(visible[2] * visible[3] / (full[2] * full[3])), 1)
    except (TypeError, LookupError, ArithmeticError):
        return math.nan


CROWDHUMAN = Schema(
    "CrowdHuman",
    signs=(r'"ID"\s*:', r'"[gd]tboxes"\s*:\s*\['),
    image=lambda record: image_named(record["ID"], record.get("width"), record.get("height")),
    items=_crowdhuman_boxes,
    shape=_crowdhuman_shape,
    fmt="xywh",
    suffixes=(".odgt", *json_text.SUFFIXES),
    rules=(
        "CrowdHuman's full-body boxes are read, with masks and ignored people as crowds. Its own "
        "AP is at IoU 0.5 alone.",
        "full-body boxes",
    ),
).format


def _bdd_labels(frame: Any) -> Any:
    """Return a frame's labels. Results have a record a box, and old releases a file an image."""
    if "box2d" in frame:
        return [frame]
    return frame["frames"][0]["objects"] if "frames" in frame else frame.get("labels") or []


def _bdd_shape(label: Any) -> Annotation:
    if "box2d" not in label:
        return Annotation(None, None, note="lanes and areas left out")
    box, flags = label["box2d"], label.get("attributes") or {}
    corners = all_of(box, "x1 y1 x2 y2") if isinstance(box, dict) else box
    crowd = bool(flags.get("crowd") or flags.get("ignored"))
    return Annotation(label["category"], corners, label.get("score"), crowd=crowd)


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
    shape=lambda item: Annotation(
        item["label"], all_of(item["coordinates"], "x y width height"), item.get("confidence")
    ),
    fmt="cxcywh",
)


def _hugging_face_objects(objects: Any) -> Any:
    """Return each class, box and score, from the parallel lists that `datasets` writes."""
    labels = first_of(objects, "category", "categories", "label", "labels", "category_id")
    return zip_longest(labels or [], objects["bbox"], first_of(objects, "score", "scores") or [])


_HUGGING_FACE = Schema(
    "Hugging Face metadata",
    signs=(r'"file_name"\s*:', r'"objects"\s*:\s*\{[^{}]*"bbox"\s*:\s*\['),
    image=lambda row: image_named(row["file_name"], row.get("width"), row.get("height")),
    items=lambda row, _: _hugging_face_objects(row["objects"]),
    shape=lambda item: Annotation(*item),
    fmt="xywh",
    has_columns=True,
)

_DARKNET = Schema(
    "Darknet JSON",
    signs=(r'"frame_id"\s*:', r'"relative_coordinates"\s*:|"objects"\s*:\s*\[\s*\]'),
    image=lambda frame: image_named(first_of(frame, "filename", "frame_id")),
    items=lambda frame, _: frame["objects"],
    shape=lambda item: Annotation(
        item["class_id"],
        all_of(item["relative_coordinates"], "center_x center_y width height"),
        item["confidence"],
        name=item.get("name"),
    ),
    fmt="cxcywh",
    normalised=True,
    numbering=LabelKind.INDICES,
)

_MEGADETECTOR = Schema(
    "MegaDetector JSON",
    signs=(r'"images"\s*:\s*\[', r'"file"\s*:', r'"detections"\s*:', r'"conf"\s*:'),
    records=lambda value: value["images"],
    names=lambda value: value.get("detection_categories") or {},
    image=lambda image: image_named(image["file"], image.get("width"), image.get("height")),
    items=lambda image, _: image.get("detections"),
    shape=lambda item: Annotation(item["category"], item["bbox"], item["conf"]),
    fmt="xywh",
    normalised=True,
    numbering=LabelKind.IDS,
)

_ULTRALYTICS_OBB = Schema(
    "Ultralytics' oriented boxes",
    signs=(r'\A\s*\[\s*\{(?![^{}]*"bbox")', r'"rbox"\s*:\s*\[', r'"poly"\s*:\s*\['),
    image=lambda row: image_named(row.get("file_name") or row["image_id"])._replace(
        id=row["image_id"]
    ),
    items=lambda row, _: [row],
    shape=lambda row: quadrilateral(row["category_id"], row["poly"], score=row["score"]),
    numbering=LabelKind.IDS,
    lists_images=False,
)


NESTED = tuple(
    schema.format
    for schema in (_BDD100K, _CREATE_ML, _HUGGING_FACE, _DARKNET, _MEGADETECTOR, _ULTRALYTICS_OBB)
)
