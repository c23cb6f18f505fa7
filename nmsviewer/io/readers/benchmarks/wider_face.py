"""WIDER FACE: an image's name, its number of faces, and a line of x y w h and more for each."""

from collections.abc import Iterable
from itertools import chain, pairwise, takewhile

from nmsviewer.io.common.files import is_image
from nmsviewer.io.common.raw_boxes import ImageRef, RawBoxes
from nmsviewer.io.readers.base import Document, Request, Sniffed
from nmsviewer.io.readers.benchmarks import lines
from nmsviewer.io.readers.shapes import Shape, Shapes, as_float

_BOX, _RESULT, _ANNOTATION = 4, 5, 10
"""The lengths that a face's line may have."""
_INVALID = 7
_RULES = (
    "Every valid face counts here. WIDER FACE's own easy, medium and hard figures each count only "
    "the faces on a list that is not in this file."
)


def sniff(document: Document) -> Sniffed | None:
    """Recognise a name, a count, and then that many faces."""
    rows = lines.first_rows(document)
    if len(rows) < 2 or not (_is_name(*rows[:2]) and _is_count(rows[1])):
        return None
    faces = list(takewhile(lambda row: len(row) >= _BOX, rows[2:]))
    is_counted = len(faces) == min(int(rows[1][0]), len(rows) - 2)
    if not (is_image(rows[0][-1]) or is_counted) or (faces and not lines.mostly(faces, _fits)):
        return None
    scored = all(len(face) == _RESULT for face in faces)
    own_file = rows[0][-1].rpartition("/")[2].startswith(document.path.stem)
    return Sniffed(scored and (bool(faces) or own_file), one_image=own_file)


def _fits(row: lines.Row) -> bool:
    values = lines.numbers(row)
    if len(values) == _RESULT:  # and not a class before a box
        return values[4] <= 1 and (max(values[2:4]) > 1.6 or not any(values[:4]))
    return len(values) == _ANNOTATION or (len(values) == _BOX and max(values) > 1.6)


def _is_count(row: lines.Row) -> bool:
    return len(row) == 1 and row[0].isdecimal() and len(row[0]) < 9


def _is_name(row: lines.Row, following: lines.Row) -> bool:
    return is_image(row[-1]) or (_is_count(following) and len(row) == 1)


def read(documents: Iterable[Document], request: Request) -> RawBoxes:
    """Read annotations, or results in a file for each image. The counts are not relied on."""
    shapes = Shapes(request.path)
    for document in documents:
        named = counted = False
        for (place, row), (_, following) in pairwise(
            chain(lines.placed_rows(document), [("", [])])
        ):
            if named and not counted and _is_count(row):
                counted = True
            elif _is_name(row, following):
                shapes.start_image(ImageRef(" ".join(row), file=document.path))
                named, counted = True, False
            elif not named:
                shapes.left_out.append(f"{place}: no image is named before it")
            elif row[:_BOX] != ["0"] * _BOX:  # which stands in for the faces of an image with none
                with shapes.attempt(place):
                    shapes.add(_face(row))
    return lines.with_rules(shapes.build("xywh"), request, _RULES, "faces of every difficulty")


def _face(row: lines.Row) -> Shape:
    if len(row) not in (_BOX, _RESULT, _ANNOTATION):
        raise ValueError(f"it has {len(row)} columns, not {_RESULT} or {_ANNOTATION}")
    values = [as_float(cell) for cell in row]
    if len(values) == _RESULT:
        return Shape("face", values[:4], values[4])
    invalid = len(values) == _ANNOTATION and values[_INVALID] == 1
    return Shape("face", values[:4], difficult=invalid or 0 in values[2:4])
