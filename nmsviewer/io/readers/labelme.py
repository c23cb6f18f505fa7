"""LabelMe JSON: one file an image."""

import math
from collections.abc import Iterable
from pathlib import Path, PureWindowsPath
from typing import Any

import msgspec
import numpy as np

from nmsviewer.io.common.raw_boxes import RawBoxes, bounding_box
from nmsviewer.io.readers import json_text
from nmsviewer.io.readers.base import Document, Request, Sniffed, size_from
from nmsviewer.io.readers.shapes import NO_AREA, Shape, Shapes

_NO_OBJECTS = ("__ignore__", "_background_")
_ROTATED = ("rotation", "oriented_rectangle")


class _Shape(msgspec.Struct):
    points: list[tuple[float | None, float | None]]
    label: str | float | None = None
    shape_type: str | None = None
    group_id: int | str | None = None
    score: float | None = None
    difficult: bool | None = None
    flags: dict[str, Any] | None = None


class _File(msgspec.Struct, rename="camel"):
    shapes: list[msgspec.Raw]
    image_path: str | None = None
    image_width: Any = None
    image_height: Any = None
    image_data: str | None = None


def sniff(document: Document) -> Sniffed | None:
    """Recognise an object with `shapes`."""
    if not json_text.has_key(document, "shapes"):
        return None
    return Sniffed(json_text.has_number(document, "score"), one_image=True)


def read(documents: Iterable[Document], request: Request) -> RawBoxes:
    """Read each image's shapes. Those of one label and one `group_id` are one object."""
    shapes = Shapes(request.path)
    for document in documents:
        file = json_text.decode(document, _File)
        size = size_from(file.image_width, file.image_height)
        ref = document.ref_with_name(file.image_path, size)
        shapes.start_image(ref._replace(image_path=_image_path(file, document.path)))
        groups: dict[object, list[Shape]] = {}
        for item in json_text.decode_each(file.shapes, _Shape, document, "shape", shapes.left_out):
            shape = _shape(item)
            alone = item.group_id is None or shape.box is None or any(map(math.isnan, shape.box))
            groups.setdefault(len(groups) if alone else (item.label, item.group_id), []).append(
                shape
            )
        for parts in groups.values():
            shapes.add(parts[0] if len(parts) == 1 else _joined(parts))
    return shapes.build()


def _shape(item: _Shape) -> Shape:
    kind = (item.shape_type or "polygon").strip().lower()
    if item.label in _NO_OBJECTS:
        return Shape(None, None, note=f"shapes labelled {item.label} left out")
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
    return Shape(item.label, box, item.score, difficult=difficult, corners=corners)


def _joined(parts: list[Shape]) -> Shape:
    box = bounding_box(np.array([part.box for part in parts]).reshape(-1, 2))
    return parts[0]._replace(box=box, corners=None, note="grouped shapes as one object")


def _image_path(file: _File, path: Path) -> Path | None:
    """Return the file itself if it holds the image, or else the image that it points to."""
    if file.image_data:
        return path
    named = PureWindowsPath(file.image_path or "")
    image_path = path.parent / (named.name if named.anchor else named.as_posix())
    try:
        return image_path if image_path.is_file() else None
    except OSError:
        return None
