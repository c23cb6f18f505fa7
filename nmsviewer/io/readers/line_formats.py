"""Text formats that are read a line at a time.

- DOTA: a file an image of four corners, a class and `difficult`; or a file of results a class.
- KITTI: a class, three numbers, a box, seven more numbers, and perhaps a score.
- WIDER FACE: an image's name, its number of faces, and a line of x y w h and more for each.
- keras-yolo3: an image's path, then `x1,y1,x2,y2,class` for each box.
"""

import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from itertools import chain, pairwise, takewhile

import numpy as np

from nmsviewer.io.common.files import is_image
from nmsviewer.io.common.raw_boxes import ImageRef, LabelKind, RawBoxes
from nmsviewer.io.readers.annotations import Annotation, AnnotationList, collector, quadrilateral
from nmsviewer.io.readers.base import BoxFile, Format, ReadRequest, Sniffed, own_rules
from nmsviewer.io.readers.cells import SPACES, holds_box, rows_of

Cells = list[str]


def first_words(document: BoxFile, separators: str = r"\s+") -> list[Cells]:
    """Return the cells of the first few lines that are not blank."""
    lines = document.text[:8000].splitlines()[:30]
    rows = (re.split(separators, line.strip()) for line in lines)
    return [cells for row in rows if (cells := [cell for cell in row if cell])]


def most_rows(rows: list[Cells], fits: Callable[[Cells], object]) -> list[Cells]:
    """Return the rows that have a box and fit a format, if they are half or more of those."""
    boxes = list(filter(holds_box, rows))
    fitting = list(filter(fits, boxes))
    return fitting if 2 * len(fitting) >= len(boxes) else []


def all_numbers(cells: Cells) -> list[float]:
    """Return the cells as numbers, or nothing if one is not."""
    try:
        return [float(cell) for cell in cells]
    except ValueError:
        return []


def _placed_rows(document: BoxFile) -> Iterator[tuple[str, Cells]]:
    """Return the place and the words of each line that is not blank or a comment."""
    path, rows = str(document.path), rows_of(document.text, SPACES)
    return ((f"{path}, line {line}", row) for line, row in rows if row[0][0] != "#")


def _check_length(cells: Cells, *lengths: int) -> None:
    if len(cells) not in lengths:
        raise ValueError(f"it has {len(cells)} columns, not {' or '.join(map(str, lengths))}")


_DOTA_HEADER = re.compile(r"'?(imagesource|gsd|acquisition)\b", re.IGNORECASE)
_DOTA_RESULTS = re.compile(r"(?:Task[12]|comp[34]_(?:[\da-f-]+_)?det_[a-z]+)_(.+)", re.IGNORECASE)
"""The name of a class's results, in DOTA's devkit or Pascal VOC's."""


def _sniff_dota(document: BoxFile) -> Sniffed | None:
    """Recognise its header, rows of eight numbers and a word, or the name of a file of results."""
    rows, is_named = first_words(document), _DOTA_RESULTS.fullmatch(document.path.stem)
    if is_named and most_rows(rows, lambda row: len(row) in (6, 10) and all_numbers(row[1:])):
        return Sniffed(scored=True, one_image=True)  # the files of a folder are one set
    labels = most_rows(rows, _is_dota_label)
    if labels or (rows and _DOTA_HEADER.match(rows[0][0])):
        return Sniffed(any(end % 1 for row in labels for end in all_numbers(row[9:])), True)
    return None


def _is_dota_label(row: Cells) -> bool:
    return len(row) in (9, 10) and bool(all_numbers(row[:8])) and not all_numbers(row[8:9])


def _add_dota(document: BoxFile, found: AnnotationList) -> None:
    """Add a file of one image's labels, or of one class's results."""
    if not (results := _DOTA_RESULTS.fullmatch(document.path.stem)):
        found.start_image(document.ref)
    for place, row in _placed_rows(document):
        with found.attempt(place):
            if results:
                file = document.path if document.alone else document.path.parent
                found.start_image(ImageRef(row[0], file=file, may_be_tile=True))
                shape = quadrilateral if len(row) == 10 else Annotation
                found.add(shape(results[1], row[2:], score=row[1]))
            elif not _DOTA_HEADER.match(row[0]):
                _check_length(row, 9, 10)
                found.add(quadrilateral(row[8], row[:8], score=row[9] if row[9:] else None))


def _read_dota(documents: Iterable[BoxFile], request: ReadRequest) -> RawBoxes:
    """Read labels or results. After the class, labels have `difficult` and others a score."""
    raw = collector(_add_dota)(documents, request)
    if raw.scores is None or any(ref.may_be_tile for ref in raw.refs):  # as only results' may
        return raw
    if request.role == "truth":
        return replace(raw, scores=None, difficult=np.isin(raw.scores, (1, 2)))
    return replace(raw, scores=None) if np.isin(np.nan_to_num(raw.scores), range(3)).all() else raw


DOTA = Format((".txt",), _sniff_dota, _read_dota, sparse=True)

_KITTI_NUMBERS = 14
_NEIGHBOURS = {"Van": "Car", "Person_sitting": "Pedestrian"}
"""Taking the one for the other is no error."""
_KITTI_RULES = own_rules(
    "objects of every KITTI difficulty",
    "Every object counts here. KITTI's own figures leave out the small, the occluded and the "
    "truncated, and ask IoU 0.7 of cars.",
)


def _sniff_kitti(document: BoxFile) -> Sniffed | None:
    """Recognise a word and 14 or 15 numbers, with a box in pixels in its place."""
    rows = most_rows(first_words(document), _is_kitti_row)
    scored = any(_class_and_cells(row)[1][_KITTI_NUMBERS:] for row in rows)
    return Sniffed(scored, one_image=True) if rows else None


def _class_and_cells(row: Cells) -> tuple[str, Cells]:
    """Return the class, which may be several words, and the cells after it."""
    start = next((k for k in range(1, len(row)) if all_numbers(row[k : k + 1])), len(row))
    return " ".join(row[:start]), row[start:]


def _is_kitti_row(row: Cells) -> bool:
    values = all_numbers(_class_and_cells(row)[1])
    if len(values) not in (_KITTI_NUMBERS, _KITTI_NUMBERS + 1) or all_numbers(row[:1]):
        return False
    truncated, occluded, _, x1, y1, x2, y2 = values[:7]
    return abs(truncated) <= 2 and occluded in range(-1, 4) and x2 >= max(x1, 1.6) and y2 >= y1


def _add_kitti(document: BoxFile, found: AnnotationList) -> None:
    found.start_image(document.ref)
    for place, row in _placed_rows(document):
        with found.attempt(place):
            label, cells = _class_and_cells(row)
            _check_length(cells, _KITTI_NUMBERS, _KITTI_NUMBERS + 1)
            shape = Annotation(label, cells[3:7], cells[-1] if cells[_KITTI_NUMBERS:] else None)
            if label.lower() != "dontcare":
                found.add(shape)
            elif found.is_truth:
                found.add(shape._replace(label=None, crowd=True, any_class=True))
            if found.is_truth and label in _NEIGHBOURS:
                found.add(shape._replace(label=_NEIGHBOURS[label], difficult=True))


KITTI = Format((".txt",), _sniff_kitti, collector(_add_kitti), rules=_KITTI_RULES, sparse=True)

_BOX, _RESULT, _ANNOTATION = 4, 5, 10
"""The lengths that a face's line may have."""
_INVALID = 7
_WIDER_RULES = own_rules(
    "faces of every difficulty",
    "Every valid face counts here. WIDER FACE's own easy, medium and hard figures each count only "
    "the faces on a list that is not in this file.",
)


def _sniff_wider_face(document: BoxFile) -> Sniffed | None:
    """Recognise a name, a count, and then that many faces."""
    rows = first_words(document)
    if len(rows) < 2 or not (_is_name(*rows[:2]) and _is_count(rows[1])):
        return None
    faces = list(takewhile(lambda row: len(row) >= _BOX, rows[2:]))
    is_counted = len(faces) == min(int(rows[1][0]), len(rows) - 2)
    if not (is_image(rows[0][-1]) or is_counted) or (faces and not most_rows(faces, _is_face)):
        return None
    scored = all(len(face) == _RESULT for face in faces)
    own_file = rows[0][-1].rpartition("/")[2].startswith(document.path.stem)
    return Sniffed(scored and (bool(faces) or own_file), one_image=own_file)


def _is_face(row: Cells) -> bool:
    values = all_numbers(row)
    if len(values) == _RESULT:  # and not a class before a box
        return values[4] <= 1 and (max(values[2:4]) > 1.6 or not any(values[:4]))
    return len(values) == _ANNOTATION or (len(values) == _BOX and max(values) > 1.6)


def _is_count(row: Cells) -> bool:
    return len(row) == 1 and row[0].isdecimal() and len(row[0]) < 9


def _is_name(row: Cells, following: Cells) -> bool:
    return is_image(row[-1]) or (_is_count(following) and len(row) == 1)


def _add_faces(document: BoxFile, found: AnnotationList) -> None:
    """Add annotations, or results in a file for each image. The counts are not relied on."""
    named = counted = False
    for (place, row), (_, following) in pairwise(chain(_placed_rows(document), [("", [])])):
        if named and not counted and _is_count(row):
            counted = True
        elif _is_name(row, following):
            found.start_image(ImageRef(" ".join(row), file=document.path))
            named, counted = True, False
        elif not named:
            found.left_out.append(f"{place}: no image is named before it")
        elif row[:_BOX] != ["0"] * _BOX:  # which stands in for the faces of an image with none
            with found.attempt(place):
                _check_length(row, _BOX, _RESULT, _ANNOTATION)
                score = row[_BOX] if len(row) == _RESULT else None
                is_void = row[_INVALID:][:1] == ["1"] or 0 in all_numbers(row[2:4])
                found.add(Annotation("face", row[:_BOX], score, is_void and not score))


_read_faces = collector(_add_faces, fmt="xywh")
WIDER_FACE = Format((".txt",), _sniff_wider_face, _read_faces, rules=_WIDER_RULES)

_KERAS_BOX = re.compile(r"(-?\d+(\.\d+)?,){4}\d+")


def _sniff_keras_yolo(document: BoxFile) -> Sniffed | None:
    """Recognise lines that each start with an image, and go on in groups of five numbers."""
    rows = [parts for row in first_words(document) if (parts := _image_and_boxes(row))[1]]
    fitting = sum(bool(image and _KERAS_BOX.fullmatch(boxes[0])) for image, boxes in rows)
    return Sniffed(scored=False, one_image=False) if 2 * fitting > len(rows) else None


def _image_and_boxes(row: Cells) -> tuple[str, Cells]:
    """Return a line's image, whose path may hold spaces, and its boxes."""
    end = next((k + 1 for k, cell in enumerate(row) if is_image(cell)), 0)
    return " ".join(row[:end]), row[end:]


def _add_keras_yolo(document: BoxFile, found: AnnotationList) -> None:
    for place, row in _placed_rows(document):
        image, boxes = _image_and_boxes(row)
        if not image:
            found.left_out.append(f"{place}: it names no image")
            continue
        found.start_image(ImageRef(image, file=document.path))
        for *corners, label in (box.split(",") for box in boxes):
            with found.attempt(place):
                found.add(Annotation(int(label), corners))


_read_keras_yolo = collector(_add_keras_yolo, LabelKind.INDICES)
KERAS_YOLO = Format((".txt",), _sniff_keras_yolo, _read_keras_yolo)
