"""JSON that lists images, each with its annotations: one reader, and a schema for each format."""

import json
import math
import os
import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import zip_longest
from pathlib import PureWindowsPath
from typing import Any
from urllib.parse import unquote

import msgspec
import numpy as np

from nmsviewer.io.common.files import is_image
from nmsviewer.io.common.raw_boxes import ImageRef, LabelKind
from nmsviewer.io.common.video import is_video
from nmsviewer.io.readers import annotations as shapes
from nmsviewer.io.readers import base
from nmsviewer.io.readers.annotations import NO_AREA, Annotation, AnnotationList, as_float
from nmsviewer.io.readers.base import JSON_SUFFIXES, BoxFile, Format, Sniffed, size_from
from nmsviewer.io.readers.cells import is_set, rows_of, separator_of

_OPENING = 1 << 18
_SCORE = r'"(score|conf|confidence)"\s*:\s*"?[-\d]'


@dataclass(frozen=True)
class _Schema:
    """Where a format keeps its images and boxes.

    The functions just index what they are given. Whatever makes one fail is left out, with a
    warning.
    """

    signs: tuple[str, ...]
    """Patterns that all occur near the start of such a file."""
    image: Callable[[Any], ImageRef]
    """From a record to its image."""
    items: Callable[[Any, bool], Iterable[Any] | None]
    """From a record, and whether it is truth, to its annotations. None if nobody has looked."""
    shape: Callable[[Any], Annotation]
    records: Callable[[Any], Iterable[Any]] = lambda value: [value]
    """From each of `values` to the records in it."""
    values: Callable[[BoxFile, list[str]], Iterable[Any]] = BoxFile.values
    names: Callable[[Any], Mapping[Any, str]] = lambda value: {}
    """From each of `values` to the class names that it lists."""
    sign_of_truth: str | None = None
    """A pattern that shows a file to be truth, even if it has scores."""

    def format(self, **fields: Any) -> Format:
        """Return the format, whose boxes have these `fields`."""
        return Format(JSON_SUFFIXES, self._sniff, shapes.collector(self._add, **fields))

    def _sniff(self, document: BoxFile) -> Sniffed | None:
        opening = document.text[:_OPENING]
        if not all(re.search(sign, opening) for sign in self.signs):
            return None
        is_truth = self.sign_of_truth and re.search(self.sign_of_truth, opening)
        own_image = rf':\s*"([^"]*[/\\])?{re.escape(document.path.stem)}(\.\w+)?"'
        scored = not is_truth and re.search(_SCORE, opening)
        return Sniffed(bool(scored), one_image=bool(re.search(own_image, opening)))

    def _add(self, document: BoxFile, found: AnnotationList) -> None:
        for count, record in enumerate(self._records(document, found), 1):
            with found.attempt(f"{document.path}, record {count}"):
                if (items := self.items(record, found.is_truth)) is None:
                    continue
                found.start_image(ref := self.image(record)._replace(file=document.path))
                for box, item in enumerate(items, 1):
                    with found.attempt(f"{document.path}, box {box} of image {ref.name or ref.id}"):
                        found.add(self.shape(item))

    def _records(self, document: BoxFile, found: AnnotationList) -> Iterator[Any]:
        for count, value in enumerate(self.values(document, found.left_out), 1):
            with found.attempt(f"{document.path}, record {count}"):
                yield from list(self.records(value))
                found.names.update(self.names(value))


def _image(name: Any, width: Any = None, height: Any = None) -> ImageRef:
    """Return the image of a name or, if it is written as a number, of an id."""
    if not isinstance(name, str | int) or name == "":
        raise ValueError("it names no image")
    size = size_from(width, height)
    return ImageRef(name, size=size) if isinstance(name, str) else ImageRef(id=name, size=size)


def _first(record: Mapping[str, Any], *keys: str) -> Any:
    """Return the value of the first of `keys` that has one, or None."""
    return next((record[key] for key in keys if record.get(key) is not None), None)


def _numbers(record: Mapping[str, Any], keys: str) -> list[float]:
    """Return the numbers under keys that are separated by spaces."""
    return [as_float(record[key]) for key in keys.split()]


def _crowdhuman_shape(item: Any) -> Annotation:
    box, seen, visibility = _first(item, "fbox", "box"), item.get("vbox"), None
    if "score" in item:
        return Annotation("person", box, item["score"])
    with suppress(TypeError, LookupError, ArithmeticError):
        visibility = min(seen[2] * seen[3] / (box[2] * box[3]), 1)
    ignored = item.get("tag", "person") != "person" or (item.get("extra") or {}).get("ignore")
    return Annotation("person", box, crowd=bool(ignored), visibility=visibility)


_BOX_LISTS = ("dtboxes", "gtboxes")
_CROWDHUMAN = _Schema(
    signs=(r'"ID"\s*:', r'"[gd]tboxes"\s*:\s*\['),
    image=lambda record: _image(record["ID"], record.get("width"), record.get("height")),
    items=lambda record, is_truth: _first(record, _BOX_LISTS[is_truth], *_BOX_LISTS) or [],
    shape=_crowdhuman_shape,
)
_CROWDHUMAN_RULES = base.own_rules(
    "full-body boxes",
    "CrowdHuman's full-body boxes are read, with masks and ignored people as crowds. Its own AP is "
    "at IoU 0.5 alone.",
)


def _bdd_labels(frame: Any, is_truth: bool) -> Any:
    """Return a frame's labels. Results have a record a box, and old releases a file an image."""
    if "box2d" in frame:
        return [frame]
    return frame["frames"][0]["objects"] if "frames" in frame else frame.get("labels") or []


def _bdd_shape(label: Any) -> Annotation:
    if "box2d" not in label:
        return Annotation(None, None, note="lanes and areas left out")
    box, flags = label["box2d"], label.get("attributes") or {}
    corners = _numbers(box, "x1 y1 x2 y2") if isinstance(box, dict) else box
    crowd = bool(flags.get("crowd") or flags.get("ignored"))
    return Annotation(label["category"], corners, label.get("score"), crowd=crowd)


_BDD100K = _Schema(
    signs=(r'"box2d"\s*:', r'"category"\s*:', r'"name"\s*:'),
    records=lambda value: [value] if "name" in value else value["frames"],
    image=lambda frame: _image(frame["name"]),
    items=_bdd_labels,
    shape=_bdd_shape,
    sign_of_truth=r'"(occluded|manualShape)"\s*:\s*true',
)
_CREATE_ML = _Schema(
    signs=(r"\A\s*\[", r'"annotations?"\s*:\s*\[', r'"coordinates"\s*:\s*\{'),
    image=lambda record: _image(_first(record, "image", "imagefilename", "imagePath")),
    items=lambda record, _: _first(record, "annotations", "annotation") or [],
    shape=lambda item: Annotation(
        item["label"], _numbers(item["coordinates"], "x y width height"), item.get("confidence")
    ),
)
_HUGGING_FACE = _Schema(
    signs=(r'"file_name"\s*:', r'"objects"\s*:\s*\{[^{}]*"bbox"\s*:\s*\['),
    image=lambda row: _image(row["file_name"], row.get("width"), row.get("height")),
    items=lambda row, _: zip_longest(
        _first(row["objects"], "category", "categories", "label", "labels", "category_id") or [],
        row["objects"]["bbox"],
        _first(row["objects"], "score", "scores") or [],
    ),
    shape=lambda item: Annotation(*item),
)
_DARKNET = _Schema(
    signs=(r'"frame_id"\s*:', r'"relative_coordinates"\s*:|"objects"\s*:\s*\[\s*\]'),
    image=lambda frame: _image(_first(frame, "filename", "frame_id")),
    items=lambda frame, _: frame["objects"],
    shape=lambda item: Annotation(
        item["class_id"],
        _numbers(item["relative_coordinates"], "center_x center_y width height"),
        item["confidence"],
        name=item.get("name"),
    ),
)
_MEGADETECTOR = _Schema(
    signs=(r'"images"\s*:\s*\[', r'"file"\s*:', r'"detections"\s*:', r'"conf"\s*:'),
    records=lambda value: value["images"],
    names=lambda value: value.get("detection_categories") or {},
    image=lambda image: _image(image["file"], image.get("width"), image.get("height")),
    items=lambda image, _: image.get("detections"),
    shape=lambda item: Annotation(item["category"], item["bbox"], item["conf"]),
)
_ULTRALYTICS_OBB = _Schema(
    signs=(r'\A\s*\[\s*\{(?![^{}]*"bbox")', r'"rbox"\s*:\s*\[', r'"poly"\s*:\s*\['),
    image=lambda row: _image(row.get("file_name") or row["image_id"])._replace(id=row["image_id"]),
    items=lambda row, _: [row],
    shape=lambda row: shapes.quadrilateral(row["category_id"], row["poly"], score=row["score"]),
)

_STUDIO_LABELS = ("rectanglelabels", "polygonlabels", "ellipselabels", "labels")
_SERVER = re.compile(r"^(\w+://[^/]*)?/(data/(upload/\d+/|local-files/\?d=))?|\?.*")


def _studio_regions(task: Any, is_truth: bool) -> list[Any] | None:
    """Return the regions of a task's first annotation or, as candidates, of its last prediction."""
    if "data" not in task:  # JSON-MIN
        items = (item for value in task.values() if isinstance(value, list) for item in value)
        return [item for item in items if isinstance(item, dict) and "original_width" in item]
    begun = _first(task, "annotations", "completions") or []
    made = [annotation for annotation in begun if not annotation.get("was_cancelled")]
    made.sort(key=lambda annotation: not annotation.get("ground_truth"))
    predicted = [item for item in task.get("predictions") or [] if isinstance(item, dict)]
    if not (chosen := made if is_truth else predicted[-1:] or made):
        return None
    regions: dict[object, Any] = {}
    for position, result in enumerate(chosen[0]["result"]):
        # A region's box and its label may be two results with one id.
        region = regions.setdefault(result.get("id") or position, {"score": chosen[0].get("score")})
        region |= result | (result.get("value") or {})
    return [region for region in regions.values() if region.get("type") != "relation"]


def _studio_image(task: Any) -> ImageRef:
    data = task.get("data", task)
    paths = {key: unquote(_SERVER.sub("", v)) for key, v in data.items() if isinstance(v, str)}
    if any(map(is_video, paths.values())):
        raise ValueError("Label Studio's video tasks are not read")
    name = next(filter(is_image, paths.values()), paths.get("image"))
    regions = _studio_regions(task, True) or _studio_regions(task, False) or []
    sized: Any = next((region for region in regions if "original_width" in region), {})
    return _image(name, sized.get("original_width"), sized.get("original_height"))


def _studio_shape(region: Any) -> Annotation:
    """Return a region, whose numbers are percentages, as fractions of its image."""
    label, score = (_first(region, *_STUDIO_LABELS) or [None])[0], region.get("score")
    if "points" in region:
        points = np.array(region["points"], float) / 100
        return shapes.polygon(label, [*points.flat], score=score)
    ellipse = "radiusX" in region
    if not (ellipse or "height" in region or "rectanglelabels" in region):
        return NO_AREA
    keys = "x y radiusX radiusY" if ellipse else "x y width height"
    x, y, width, height = (value / 100 for value in _numbers(region, keys))
    degrees = as_float(region.get("rotation") or 0)
    if not (degrees or ellipse):
        return Annotation(label, [x, y, x + width, y + height], score)
    scale = np.tile(_numbers(region, "original_width original_height"), 2)
    x, y, width, height = scale * [x, y, width, height]
    if ellipse:
        return Annotation(label, shapes.around_ellipse(x, y, width, height, degrees) / scale, score)
    corners = np.reshape(shapes.turned_corners(0, 0, width, height, degrees), (4, 2))
    corners += (x, y) - corners[0]  # it turns about its top left corner
    return shapes.quadrilateral(label, [*(corners / scale[:2]).flat], score=score)


_LABEL_STUDIO = _Schema(
    signs=(r'"(rectangle|polygon|ellipse)labels"\s*:|"from_name"\s*:', r'"(x|points)"\s*:'),
    image=_studio_image,
    items=_studio_regions,
    shape=_studio_shape,
    sign_of_truth=r'"(annotations|completions)"\s*:\s*\[\s*\{|"annotator"\s*:',
)


def _via_shape(region: Any) -> Annotation:
    """Return a region. Its class is the attribute with the likeliest name, or else the first."""
    outline, attributes = region["shape_attributes"], region.get("region_attributes") or {}
    filled = {key.lower(): v for key, v in attributes.items() if v not in ("", {}, None)}
    keys = ("class", "label", "category", "type", "name", *filled)
    label = filled.get(key := next((key for key in keys if key in filled), ""))
    if isinstance(label, dict):  # check boxes
        label = next((option for option in label if label[option]), None)
    note = f"classes from the attribute {key!r}" if len(filled) > 1 else ""
    if outline["name"] == "rect":
        x, y, width, height = _numbers(outline, "x y width height")
        return Annotation(label, [x, y, x + width, y + height], note=note)
    if outline["name"] in ("polygon", "polyline"):
        points = zip(outline["all_points_x"], outline["all_points_y"], strict=True)
        return shapes.polygon(label, [value for point in points for value in point], note=note)
    if outline["name"] not in ("circle", "ellipse"):
        return NO_AREA
    x, y, across, down = _numbers(outline, "cx cy r r" if "r" in outline else "cx cy rx ry")
    degrees = math.degrees(outline.get("theta", 0))
    return Annotation(label, shapes.around_ellipse(x, y, across, down, degrees), note=note)


def _via_csv_rows(document: BoxFile, left_out: list[str]) -> Iterator[dict[str, str]]:
    rows = (row for _, row in rows_of(document.text, separator_of(document)))
    headers = ([re.sub(r"[ -]", "_", cell.strip("# ").lower()) for cell in row] for row in rows)
    keys = next((header for header in headers if "region_shape_attributes" in header), [])
    return (dict(zip(keys, row, strict=False)) for row in rows)


def _via_csv_records(row: Any) -> Any:
    outline, attributes = (json.loads(row[f"region_{k}attributes"]) for k in ("shape_", ""))
    regions = [{"shape_attributes": outline, "region_attributes": attributes}] if outline else []
    return [row | {"regions": regions}]


_VIA = _Schema(
    signs=(r'"regions"\s*:', r'"shape_attributes"\s*:'),
    records=lambda v: [v] if "regions" in v else v.get("_via_img_metadata", v).values(),
    image=lambda image: _image(image["filename"]),
    items=lambda image, _: own.values() if isinstance(own := image["regions"], dict) else own,
    shape=_via_shape,
)
_VIA_CSV = replace(
    _VIA, signs=("(?i)region.shape.attributes",), values=_via_csv_rows, records=_via_csv_records
)

NESTED = (
    _CROWDHUMAN.format(fmt="xywh")._replace(
        suffixes=(".odgt", *JSON_SUFFIXES), rules=_CROWDHUMAN_RULES
    ),
    _LABEL_STUDIO.format(normalised=True),
    _VIA.format(),
    _VIA_CSV.format()._replace(suffixes=(".csv",)),
    _BDD100K.format(),
    _CREATE_ML.format(fmt="cxcywh"),
    _HUGGING_FACE.format(fmt="xywh")._replace(has_columns=True),
    _DARKNET.format(fmt="cxcywh", normalised=True, numbering=LabelKind.INDICES),
    _MEGADETECTOR.format(fmt="xywh", normalised=True, numbering=LabelKind.IDS),
    _ULTRALYTICS_OBB.format(numbering=LabelKind.IDS, lists_images=False),
)


class _LabelMeFile(msgspec.Struct, rename="camel"):
    shapes: list[Any]
    image_path: str | None = None
    image_width: Any = None
    image_height: Any = None
    image_data: str | None = None


def _add_labelme(document: BoxFile, found: AnnotationList) -> None:
    """Add an image's shapes. Those of one label and one `group_id` are one object."""
    file, groups = document.decode(_LabelMeFile), dict[object, tuple[str, Annotation]]()
    ref = document.ref_with_name(file.image_path, size_from(file.image_width, file.image_height))
    named = PureWindowsPath(file.image_path or "")
    beside = document.path.parent / (named.name if named.anchor else named.as_posix())
    if file.image_data or os.path.isfile(beside):  # noqa: PTH113 - Path's own raises for a long name
        ref = ref._replace(image_path=document.path if file.image_data else beside)
    found.start_image(ref)
    for count, item in enumerate(file.shapes, 1):
        with found.attempt(place := f"{document.path}, shape {count}"):
            shape, id = _labelme_shape(item), item.get("group_id")
            key = count if id is None or shape.box is None else (shape.label, id)
            if key in groups:
                place, first = groups[key]
                box = shapes.polygon(None, [*(first.box or ()), *(shape.box or ())]).box
                shape = first._replace(box=box, corners=None, note="grouped shapes as one object")
            groups[key] = place, shape
    for place, shape in groups.values():
        with found.attempt(place):
            found.add(shape)


def _labelme_shape(item: Any) -> Annotation:
    label, kind = item.get("label"), (item.get("shape_type") or "polygon").strip().lower()
    if label in ("__ignore__", "_background_"):
        return Annotation(None, None, note=f"shapes labelled {label} left out")
    if kind in ("point", "points", "line", "linestrip"):
        return NO_AREA
    points = [as_float(value) for x, y in item["points"] for value in (x, y)]
    if kind == "circle" and len(points) == 4:
        radius = math.dist(points[:2], points[2:])
        points = shapes.around_ellipse(points[0], points[1], radius, radius, 0)
    difficult = is_set(str(item.get("difficult") or (item.get("flags") or {}).get("difficult")))
    corners = points if kind in ("rotation", "oriented_rectangle") and len(points) == 8 else None
    shape = shapes.polygon(label, points, corners=corners)
    return shape._replace(score=item.get("score"), difficult=difficult)


_sniff_labelme = base.signature(r'"shapes"\s*:', r'"score"\s*:\s*"?[-\d]', one_image=True)
LABELME = Format((".json",), _sniff_labelme, shapes.collector(_add_labelme))
