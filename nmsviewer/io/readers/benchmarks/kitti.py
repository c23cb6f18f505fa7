"""KITTI's object labels: a class, three numbers, a box, seven more numbers, and perhaps a score."""

import re
from collections.abc import Iterable
from dataclasses import replace

from nmsviewer.io.common.raw_boxes import RawBoxes
from nmsviewer.io.readers.base import Document, Request, Sniffed
from nmsviewer.io.readers.benchmarks import lines
from nmsviewer.io.readers.shapes import Shape, Shapes

_NUMBERS = 14
_NEIGHBOURS = {"Van": "Car", "Person_sitting": "Pedestrian"}
"""Taking the one for the other is no error."""
_RULES = (
    "Every object counts here. KITTI's own figures leave out the small, the occluded and the "
    "truncated, and ask IoU 0.7 of cars."
)


def sniff(document: Document) -> Sniffed | None:
    """Recognise a word and 14 or 15 numbers, with a box in pixels in its place."""
    rows = lines.first_rows(document)
    if not lines.mostly(rows, _fits):
        return None
    scores = {value for row in filter(_fits, rows) for value in _parts(row)[1][_NUMBERS:]}
    return Sniffed(bool(scores), one_image=True)


def is_calibration(document: Document) -> bool:
    """Return whether this is one of the files of camera matrices that lie beside the labels."""
    return bool(re.match(r"P0: ", document.text))


def _parts(row: lines.Row) -> tuple[str, lines.Row]:
    """Return the class, which may be several words, and the cells after it."""
    start = next((k for k in range(1, len(row)) if lines.numbers(row[k : k + 1])), len(row))
    return " ".join(row[:start]), row[start:]


def _fits(row: lines.Row) -> bool:
    values = lines.numbers(_parts(row)[1])
    if len(values) not in (_NUMBERS, _NUMBERS + 1) or lines.numbers(row[:1]):
        return False
    truncated, occluded, _, x1, y1, x2, y2 = values[:7]
    return abs(truncated) <= 2 and occluded in range(-1, 4) and x2 >= max(x1, 1.6) and y2 >= y1


def read(documents: Iterable[Document], request: Request) -> RawBoxes:
    """Read each image's labels or results."""
    shapes = Shapes(request.path)
    for document in documents:
        shapes.start_image(document.ref)
        for place, row in lines.placed_rows(document):
            with shapes.attempt(place):
                for shape in _shapes(row, request.role == "truth"):
                    shapes.add(shape)
    raw = replace(shapes.build(), lists_images=request.role == "truth")
    return lines.with_rules(raw, request, _RULES, "objects of every KITTI difficulty")


def _shapes(row: lines.Row, is_truth: bool) -> list[Shape]:
    label, cells = _parts(row)
    if len(cells) not in (_NUMBERS, _NUMBERS + 1):
        raise ValueError(f"it has {len(cells)} numbers, not {_NUMBERS} or {_NUMBERS + 1}")
    shape = Shape(label, cells[3:7], cells[-1] if len(cells) > _NUMBERS else None)
    if label.lower() == "dontcare":
        return [shape._replace(label=None, crowd=True, any_class=True)] if is_truth else []
    if is_truth and label in _NEIGHBOURS:
        return [shape, shape._replace(label=_NEIGHBOURS[label], difficult=True)]
    return [shape]
