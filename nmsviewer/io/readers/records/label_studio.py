"""Label Studio's JSON and JSON-MIN, whose coordinates are percentages of the image."""

import math
import re
from typing import Any
from urllib.parse import unquote

import numpy as np

from nmsviewer.io.common.files import is_image
from nmsviewer.io.common.raw_boxes import ImageRef, Role
from nmsviewer.io.common.video import is_video
from nmsviewer.io.readers.records.schema import Schema, all_of, first_of, image_named
from nmsviewer.io.readers.shapes import (
    NO_AREA,
    Shape,
    around_ellipse,
    as_float,
    polygon,
    quadrilateral,
    turned_corners,
)

_LABELS = ("rectanglelabels", "polygonlabels", "ellipselabels", "labels")
_SERVER = re.compile(r"^(\w+://[^/]*)?/(data/(upload/\d+/|local-files/\?d=))?|\?.*")


def _regions(task: Any, role: Role) -> list[Any] | None:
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


def _image(task: Any) -> ImageRef:
    data = task.get("data", task)
    paths = {key: unquote(_SERVER.sub("", v)) for key, v in data.items() if isinstance(v, str)}
    if any(map(is_video, paths.values())):
        raise ValueError("Label Studio's video tasks are not read")
    name = next(filter(is_image, paths.values()), paths.get("image"))
    regions = _regions(task, "truth") or _regions(task, "candidates") or []
    sized: Any = next((region for region in regions if "original_width" in region), {})
    return image_named(name, sized.get("original_width"), sized.get("original_height"))


def _shape(region: Any) -> Shape:
    label, score = (first_of(region, *_LABELS) or [None])[0], region.get("score")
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
        return Shape(label, [x, y, x + width, y + height], score)
    scale = np.tile([as_float(v) for v in all_of(region, "original_width original_height")], 2)
    x, y, width, height = scale * [x, y, width, height]
    if ellipse:
        box = around_ellipse(x, y, 2 * width, 2 * height, degrees)
        return Shape(label, box / scale, score)
    # It turns about its top left corner.
    cos, sin = math.cos(math.radians(degrees)), math.sin(math.radians(degrees))
    x, y = x + (width * cos - height * sin) / 2, y + (width * sin + height * cos) / 2
    corners = turned_corners(x, y, width, height, degrees) / np.tile(scale, 2)
    return quadrilateral(label, corners.tolist(), score=score)


SCHEMA = Schema(
    "Label Studio JSON",
    signs=(r'"(rectangle|polygon|ellipse)labels"\s*:|"from_name"\s*:', r'"(x|points)"\s*:'),
    image=_image,
    items=_regions,
    shape=_shape,
    normalised=True,
    sign_of_truth=r'"(annotations|completions)"\s*:\s*\[\s*\{|"annotator"\s*:',
)
