"""The JSON of three labelling tools: Label Studio, the VGG Image Annotator (VIA) and LabelMe."""

import json
import math
import re
from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path, PureWindowsPath
from typing import Any
from urllib.parse import unquote

import msgspec
import numpy as np

from nmsviewer.io.common.files import is_image
from nmsviewer.io.common.raw_boxes import ImageRef, RawBoxes, Role
from nmsviewer.io.common.video import is_video
from nmsviewer.io.readers import json_text
from nmsviewer.io.readers.annotations import (
    NO_AREA,
    Annotation,
    AnnotationList,
    around_ellipse,
    as_float,
    bounding_box,
    polygon,
    quadrilateral,
    turned_corners,
)
from nmsviewer.io.readers.base import BoxFile, Format, ReadRequest, Sniffed, size_from
from nmsviewer.io.readers.cells import rows_of, separator_of
from nmsviewer.io.readers.records import Schema, all_of, first_of, image_named

_STUDIO_LABELS = ("rectanglelabels", "polygonlabels", "ellipselabels", "labels")
_SERVER = re.compile(r"^(\w+://[^/]*)?/(data/(upload/\d+/|local-files/\?d=))?|\?.*")


def _studio_regions(task: Any, role: Role) -> list[Any] | None:
    """Return the regions of a task's first annotation or, as candidates, of its last prediction."""
    if "data" not in task:  # JSON-MIN
        lists = (value for value in task.values() if isinstance(value, list))
        return [
            v for values in lists for v in values if isinstance(v, dict) and "original_width" in v
        ]
    made = [
        a for a in first_of(task, "annotations", "completions") or [] if not a.get("was_cancelled")
    ]
    made.sort(key=lambda annotation: not annotation.get("ground_truth"))
    predicted = [item for item in task.get("predictions") or [] if isinstance(item, dict)]
    chosen = (predicted[-1:] if role == "candidates" else []) or made
    if not chosen:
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
    regions = _studio_regions(task, "truth") or _studio_regions(task, "candidates") or []
    sized: Any = next((region for region in regions if "original_width" in region), {})
    return image_named(name, sized.get("original_width"), sized.get("original_height"))


def _studio_shape(region: Any) -> Annotation:
    """Return a region, whose numbers are percentages, as fractions of its image."""
    label, score = (first_of(region, *_STUDIO_LABELS) or [None])[0], region.get("score")
    if "points" in region:
        return polygon(
            label, (np.array(region["points"], float) / 100).ravel().tolist(), score=score
        )
    ellipse = "radiusX" in region
    if not (ellipse or "height" in region or "rectanglelabels" in region):
        return NO_AREA
    keys = "x y radiusX radiusY" if ellipse else "x y width height"
    x, y, width, height = (as_float(value) / 100 for value in all_of(region, keys))
    degrees = as_float(region.get("rotation") or 0)
    if not (degrees or ellipse):
        return Annotation(label, [x, y, x + width, y + height], score)
    scale = np.tile([as_float(v) for v in all_of(region, "original_width original_height")], 2)
    x, y, width, height = scale * [x, y, width, height]
    if ellipse:
        box = around_ellipse(x, y, 2 * width, 2 * height, degrees)
        return Annotation(label, box / scale, score)
    # It turns about its top left corner.
    cos, sin = math.cos(math.radians(degrees)), math.sin(math.radians(degrees))
    x, y = x + (width * cos - height * sin) / 2, y + (width * sin + height * cos) / 2
    corners = turned_corners(x, y, width, height, degrees) / np.tile(scale, 2)
    return quadrilateral(label, corners.tolist(), score=score)


LABEL_STUDIO = Schema(
    "Label Studio JSON",
    signs=(r'"(rectangle|polygon|ellipse)labels"\s*:|"from_name"\s*:', r'"(x|points)"\s*:'),
    image=_studio_image,
    items=_studio_regions,
    shape=_studio_shape,
    normalised=True,
    sign_of_truth=r'"(annotations|completions)"\s*:\s*\[\s*\{|"annotator"\s*:',
).format


_CLASS_ATTRIBUTES = ("class", "label", "category", "type", "name")


def _via_shape(region: Any) -> Annotation:
    """Return a region. Its class is the attribute with the likeliest name, or else the first."""
    attributes = (region.get("region_attributes") or {}).items()
    filled = {key.lower(): value for key, value in attributes if value not in ("", {}, None)}
    key = next((key for key in (*_CLASS_ATTRIBUTES, *filled) if key in filled), "")
    label = filled.get(key)
    if isinstance(label, dict):  # check boxes
        label = next((option for option in label if label[option]), None)
    shape = _via_outline(label, region["shape_attributes"])
    if len(filled) > 1 and shape.box is not None:
        return shape._replace(note=f"classes from the attribute {key!r}")
    return shape


def _via_outline(label: Any, outline: Any) -> Annotation:
    if outline["name"] == "rect":
        x, y, width, height = map(as_float, all_of(outline, "x y width height"))
        return Annotation(label, [x, y, x + width, y + height])
    if outline["name"] in ("polygon", "polyline"):
        points = zip(outline["all_points_x"], outline["all_points_y"], strict=True)
        return polygon(label, [value for point in points for value in point])
    if outline["name"] not in ("circle", "ellipse"):
        return NO_AREA
    x, y, across, down = map(
        as_float, all_of(outline, "cx cy r r" if "r" in outline else "cx cy rx ry")
    )
    degrees = math.degrees(outline.get("theta", 0))
    return Annotation(label, around_ellipse(x, y, 2 * across, 2 * down, degrees))


def _via_regions(image: Any) -> Any:
    regions = image["regions"]
    return regions.values() if isinstance(regions, dict) else regions


def _via_csv_rows(document: BoxFile, left_out: list[str]) -> Iterator[dict[str, str]]:
    rows = (row for _, row in rows_of(document.text, separator_of(document)))
    headers = ([re.sub(r"[ -]", "_", cell.strip("# ").lower()) for cell in row] for row in rows)
    keys = next((header for header in headers if "region_shape_attributes" in header), [])
    return (dict(zip(keys, row, strict=False)) for row in rows)


def _via_csv_regions(row: Any) -> Any:
    outline, attributes = map(json.loads, all_of(row, "region_shape_attributes region_attributes"))
    return [{"shape_attributes": outline, "region_attributes": attributes}] if outline else []


_VIA = Schema(
    "VIA JSON",
    signs=(r'"regions"\s*:', r'"shape_attributes"\s*:'),
    records=lambda v: [v] if "regions" in v else v.get("_via_img_metadata", v).values(),
    image=lambda image: image_named(image["filename"]),
    items=lambda image, _: _via_regions(image),
    shape=_via_shape,
)
VIA = _VIA.format
VIA_CSV = replace(
    _VIA,
    name="VIA CSV",
    suffixes=(".csv",),
    signs=("(?i)region.shape.attributes",),
    values=_via_csv_rows,
    records=lambda row: [row],
    items=lambda row, _: _via_csv_regions(row),
).format


_NO_OBJECTS = ("__ignore__", "_background_")
_ROTATED = ("rotation", "oriented_rectangle")


class _LabelMeShape(msgspec.Struct):
    points: list[tuple[float | None, float | None]]
    label: str | float | None = None
    shape_type: str | None = None
    group_id: int | str | None = None
    score: float | None = None
    difficult: bool | None = None
    flags: dict[str, Any] | None = None


class _LabelMeFile(msgspec.Struct, rename="camel"):
    shapes: list[msgspec.Raw]
    image_path: str | None = None
    image_width: Any = None
    image_height: Any = None
    image_data: str | None = None


def _sniff_labelme(document: BoxFile) -> Sniffed | None:
    """Recognise an object with `shapes`."""
    if not json_text.has_key(document, "shapes"):
        return None
    return Sniffed(json_text.has_number(document, "score"), one_image=True)


def _read_labelme(documents: Iterable[BoxFile], request: ReadRequest) -> RawBoxes:
    """Read each image's shapes. Those of one label and one `group_id` are one object."""
    found = AnnotationList(request)
    for document in documents:
        file = json_text.decode(document, _LabelMeFile)
        size = size_from(file.image_width, file.image_height)
        ref = document.ref_with_name(file.image_path, size)
        found.start_image(ref._replace(image_path=_image_path(file, document.path)))
        groups: dict[object, list[Annotation]] = {}
        items = json_text.decode_each(file.shapes, _LabelMeShape, document, "shape", found.left_out)
        for item in items:
            shape = _labelme_shape(item)
            alone = item.group_id is None or shape.box is None or any(map(math.isnan, shape.box))
            group = len(groups) if alone else (item.label, item.group_id)
            groups.setdefault(group, []).append(shape)
        for parts in groups.values():
            found.add(parts[0] if len(parts) == 1 else _joined(parts))
    return found.build()


def _labelme_shape(item: _LabelMeShape) -> Annotation:
    kind = (item.shape_type or "polygon").strip().lower()
    if item.label in _NO_OBJECTS:
        return Annotation(None, None, note=f"shapes labelled {item.label} left out")
    if kind in ("point", "points", "line", "linestrip"):
        return NO_AREA
    points = np.array(item.points, np.float64).reshape(-1, 2)
    if kind == "circle" and len(points) == 2:
        radius = math.dist(*points)
        points = np.array([points[0] - radius, points[0] + radius])
    difficult = bool(item.difficult or (item.flags or {}).get("difficult"))
    box = bounding_box(points if len(points) > 1 else points[:0])
    is_rotated = kind in _ROTATED and len(points) == 4
    corners = points.ravel().tolist() if is_rotated else None
    return Annotation(item.label, box, item.score, difficult=difficult, corners=corners)


def _joined(parts: list[Annotation]) -> Annotation:
    box = bounding_box(np.array([part.box for part in parts]).reshape(-1, 2))
    return parts[0]._replace(box=box, corners=None, note="grouped shapes as one object")


def _image_path(file: _LabelMeFile, path: Path) -> Path | None:
    """Return the file itself if it holds the image, or else the image that it points to."""
    if file.image_data:
        return path
    named = PureWindowsPath(file.image_path or "")
    image_path = path.parent / (named.name if named.anchor else named.as_posix())
    try:
        return image_path if image_path.is_file() else None
    except OSError:
        return None


LABELME = Format("LabelMe JSON", (".json",), _sniff_labelme, _read_labelme)
