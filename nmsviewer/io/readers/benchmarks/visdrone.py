"""VisDrone-DET: a file an image, of left, top, width, height, score, class and two flags."""

from collections.abc import Iterable
from dataclasses import replace

import numpy as np

from nmsviewer.io.common.raw_boxes import Numbering, RawBoxes, to_xyxy
from nmsviewer.io.readers.base import Document, Request, Sniffed
from nmsviewer.io.readers.benchmarks import lines
from nmsviewer.io.readers.text import headers
from nmsviewer.io.readers.text.table import boxes_from_table
from nmsviewer.model import Array

_LAYOUT = ("x", "y", "w", "h", "score", "class")
_CLASSES = "pedestrian people bicycle car van truck tricycle awning-tricycle bus motor"
_NAMES = dict(enumerate(_CLASSES.split(), 1))
_REGION, _OTHERS = 0, 11
_RULES = (
    "VisDrone's ignored regions and `others` are crowds of every class. Its own AP drops any box "
    "that is half inside the regions, at every IoU."
)


def sniff(document: Document) -> Sniffed | None:
    """Recognise rows of a box in pixels, a score, one of its classes and two small flags."""
    rows = lines.first_rows(document, r'[\s,;"]+')
    if not lines.mostly(rows, _fits) or any(map(_is_other_header, rows)):
        return None
    scored = any(float(row[4]) % 1 or float(row[6]) < 0 for row in rows if _fits(row))
    return Sniffed(scored, one_image=True)


def _is_other_header(row: lines.Row) -> bool:
    """A header that names other columns than VisDrone's is followed."""
    names = headers.header_names(row)
    return names is not None and names[2:4] not in (["w", "h"], ["width", "height"])


def _fits(row: lines.Row) -> bool:
    if len(values := lines.numbers(row)) != 8:
        return False
    width, height, score, label, *flags = values[2:]
    is_box = min(width, height) >= 0 and max(width, height) > 1.6
    return is_box and 0 <= score <= 1 and label in range(12) and set(flags) <= {-1, 0, 1, 2}


def read(documents: Iterable[Document], request: Request) -> RawBoxes:
    """Read annotations or results."""
    table, notices = lines.table_of(documents, request.path)
    raw = boxes_from_table(table, _LAYOUT, Numbering.IDS)
    raw = raw.with_notices(*notices)
    if request.role == "truth":
        return lines.with_rules(_as_truth(raw), request, _RULES, "VisDrone's ignored regions")
    if np.any(raw.labels == _REGION):  # no detector finds those: it counts its classes from 0
        return replace(raw, numbering=Numbering.INDICES, lists_images=False)
    return replace(raw, names=_NAMES, lists_images=False)


def _as_truth(raw: RawBoxes) -> RawBoxes:
    assert raw.labels is not None and raw.scores is not None
    regions = raw.labels == _REGION
    any_class = regions | (raw.labels == _OTHERS)
    ignored = raw.scores == 0
    corners = to_xyxy(raw.boxes, raw.fmt)
    for image in np.unique(raw.image[regions]):
        rows = slice(*np.searchsorted(raw.image, [image, image + 1]))
        ignored[rows] |= _half_inside(corners[rows], corners[rows][regions[rows]])
    return replace(
        raw,
        labels=np.where(any_class, min(_NAMES), raw.labels).astype(np.int32),
        names=_NAMES,
        scores=None,
        crowd=any_class,
        any_class=any_class,
        difficult=ignored & ~any_class,
    )


def _half_inside(boxes: Array, regions: Array) -> Array:
    """Return a mask of the boxes that have half their area or more in the regions' union."""
    parts = np.clip(regions, np.tile(boxes[:, None, :2], 2), np.tile(boxes[:, None, 2:], 2))
    halves = np.prod(boxes[:, 2:] - boxes[:, :2], axis=1) / 2
    areas = np.nan_to_num(np.prod(parts[..., 2:] - parts[..., :2], axis=2))
    inside: Array = areas.max(axis=1) >= halves
    for row in np.flatnonzero(~inside & (areas.sum(axis=1) >= halves)):
        inside[row] = _union_area(parts[row, areas[row] > 0]) >= halves[row]
    return inside


def _union_area(boxes: Array) -> float:
    """The boxes' edges cut the plane into cells, each wholly covered or not at all."""
    xs, ys = np.unique(boxes[:, ::2]), np.unique(boxes[:, 1::2])
    across = (boxes[:, :1] <= xs[:-1]) & (xs[1:] <= boxes[:, 2:3])
    down = (boxes[:, 1:2] <= ys[:-1]) & (ys[1:] <= boxes[:, 3:])
    return float(np.diff(ys) @ (down.T @ across) @ np.diff(xs))
