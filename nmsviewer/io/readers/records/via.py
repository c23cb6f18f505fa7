"""The VGG Image Annotator's JSON, project files and CSV."""

import json
import math
import re
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from nmsviewer.io.readers.base import Document
from nmsviewer.io.readers.records.schema import Schema, all_of, image_named
from nmsviewer.io.readers.shapes import NO_AREA, Shape, around_ellipse, as_float, polygon
from nmsviewer.io.readers.text import tokenize

_CLASS_ATTRIBUTES = ("class", "label", "category", "type", "name")


def _shape(region: Any) -> Shape:
    """Users name the attributes themselves: the class is the likeliest, or else the first."""
    attributes = (region.get("region_attributes") or {}).items()
    filled = {key.lower(): value for key, value in attributes if value not in ("", {}, None)}
    key = next((key for key in (*_CLASS_ATTRIBUTES, *filled) if key in filled), "")
    label = filled.get(key)
    if isinstance(label, dict):  # check boxes
        label = next((option for option in label if label[option]), None)
    shape = _outline(label, region["shape_attributes"])
    if len(filled) > 1 and shape.box is not None:
        return shape._replace(note=f"classes from the attribute {key!r}")
    return shape


def _outline(label: Any, outline: Any) -> Shape:
    if outline["name"] == "rect":
        x, y, width, height = map(as_float, all_of(outline, "x y width height"))
        return Shape(label, [x, y, x + width, y + height])
    if outline["name"] in ("polygon", "polyline"):
        points = zip(outline["all_points_x"], outline["all_points_y"], strict=True)
        return polygon(label, [value for point in points for value in point])
    if outline["name"] not in ("circle", "ellipse"):
        return NO_AREA
    x, y, across, down = map(
        as_float, all_of(outline, "cx cy r r" if "r" in outline else "cx cy rx ry")
    )
    degrees = math.degrees(outline.get("theta", 0))
    return Shape(label, around_ellipse(x, y, 2 * across, 2 * down, degrees))


def _regions(image: Any) -> Any:
    regions = image["regions"]
    return regions.values() if isinstance(regions, dict) else regions


def _csv_rows(document: Document, left_out: list[str]) -> Iterator[dict[str, str]]:
    rows = (row for _, row in tokenize.rows_of(document.text, tokenize.separator_of(document)))
    headers = ([re.sub(r"[ -]", "_", cell.strip("# ").lower()) for cell in row] for row in rows)
    keys = next((header for header in headers if "region_shape_attributes" in header), [])
    return (dict(zip(keys, row, strict=False)) for row in rows)


def _csv_regions(row: Any) -> Any:
    outline, attributes = map(json.loads, all_of(row, "region_shape_attributes region_attributes"))
    return [{"shape_attributes": outline, "region_attributes": attributes}] if outline else []


SCHEMA = Schema(
    "VIA JSON",
    signs=(r'"regions"\s*:', r'"shape_attributes"\s*:'),
    records=lambda v: [v] if "regions" in v else v.get("_via_img_metadata", v).values(),
    image=lambda image: image_named(image["filename"]),
    items=lambda image, _: _regions(image),
    shape=_shape,
)
CSV_SCHEMA = replace(
    SCHEMA,
    name="VIA CSV",
    signs=("(?i)region.shape.attributes",),
    values=_csv_rows,
    records=lambda row: [row],
    items=lambda row, _: _csv_regions(row),
)
