"""CrowdHuman's .odgt: a line of JSON for each image, with `gtboxes` or `dtboxes`."""

import math
from collections.abc import Iterable
from typing import Any

from nmsviewer.io.common.raw_boxes import RawBoxes, Role
from nmsviewer.io.readers.base import Document, Request
from nmsviewer.io.readers.benchmarks.lines import with_rules
from nmsviewer.io.readers.records.schema import Schema, first_of, image_named
from nmsviewer.io.readers.shapes import Shape

_RULES = (
    "CrowdHuman's full-body boxes are read, with masks and ignored people as crowds. Its own AP is "
    "at IoU 0.5 alone."
)


def _boxes(record: Any, role: Role) -> Any:
    keys = ("gtboxes", "dtboxes")
    return first_of(record, *(keys if role == "truth" else keys[::-1])) or []


def _shape(item: Any) -> Shape:
    box = first_of(item, "fbox", "box")
    if "score" in item:
        return Shape("person", box, item["score"])
    ignored = item.get("tag", "person") != "person" or (item.get("extra") or {}).get("ignore")
    return Shape("person", box, crowd=bool(ignored), visibility=_visibility(box, item.get("vbox")))


def _visibility(full: Any, visible: Any) -> float:
    try:
        return min(float(visible[2] * visible[3] / (full[2] * full[3])), 1)
    except (TypeError, LookupError, ArithmeticError):
        return math.nan


SCHEMA = Schema(
    "CrowdHuman",
    signs=(r'"ID"\s*:', r'"[gd]tboxes"\s*:\s*\['),
    image=lambda record: image_named(record["ID"], record.get("width"), record.get("height")),
    items=_boxes,
    shape=_shape,
    fmt="xywh",
)


def read(documents: Iterable[Document], request: Request) -> RawBoxes:
    """Read the people of each image."""
    return with_rules(SCHEMA.read(documents, request), request, _RULES, "full-body boxes")
