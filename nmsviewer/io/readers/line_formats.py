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
from nmsviewer.io.common.raw_boxes import Cut, ImageRef, LabelKind, RawBoxes
from nmsviewer.io.readers.annotations import Annotation, AnnotationList, as_float, quadrilateral
from nmsviewer.io.readers.base import BoxFile, Format, ReadRequest, Sniffed, with_benchmark_rules
from nmsviewer.io.readers.cells import holds_box

Cells = list[str]


def first_words(document: BoxFile, separators: str = r"\s+") -> list[Cells]:
    """Return the cells of the first few lines that are not blank."""
    lines = document.text[:8000].splitlines()[:30]
    rows = (re.split(separators, line.strip()) for line in lines)
    return [cells for row in rows if (cells := [cell for cell in row if cell])]


def mostly(rows: list[Cells], fits: Callable[[Cells], bool]) -> bool:
    """Return whether `fits` holds for half or more of the rows that have a box, and for one."""
    boxes = list(filter(holds_box, rows))
    return bool(boxes) and 2 * sum(map(fits, boxes)) >= len(boxes)


def all_numbers(cells: Cells) -> list[float]:
    """Return the cells as numbers, or nothing if one is not."""
    try:
        return [float(cell) for cell in cells]
    except ValueError:
        return []


def _placed_rows(document: BoxFile) -> Iterator[tuple[str, Cells]]:
    """Yield the place and the words of each line that is not blank or a comment."""
    path = str(document.path)
    for count, line in enumerate(document.text.splitlines(), 1):
        if (row := line.strip("\x1a").split()) and row[0][0] != "#":
            yield f"{path}, line {count}", row


_DOTA_HEADER = re.compile(r"'?(imagesource|gsd|acquisition)\b", re.IGNORECASE)
_DOTA_RESULTS = re.compile(r"(?:Task[12]|comp[34]_(?:[\da-f-]+_)?det_[a-z]+)_(.+)", re.IGNORECASE)
"""The name of a class's results, in DOTA's devkit or Pascal VOC's."""
_TILE = re.compile(r"(.+)__(\d+(?:\.\d+)?)__(\d+)___(\d+)")
_LARGEST_SCALE = 16
"""The devkit names a tile by its scale; Ultralytics puts the tile's side there, and scales none."""


def _sniff_dota(document: BoxFile) -> Sniffed | None:
    """Recognise its header, rows of eight numbers and a word, or the name of a file of results."""
    rows = first_words(document)
    if _DOTA_RESULTS.fullmatch(document.path.stem) and mostly(rows, _is_dota_result):
        return Sniffed(scored=True, one_image=True)  # the files of a folder are one set
    if mostly(rows, _is_dota_label) or (rows and _DOTA_HEADER.match(rows[0][0])):
        scored = any(_is_dota_label(row) and _has_dota_score(row) for row in rows)
        return Sniffed(scored, one_image=True)
    return None


def _is_dota_label(row: Cells) -> bool:
    return len(row) in (9, 10) and bool(all_numbers(row[:8])) and not all_numbers(row[8:9])


def _has_dota_score(row: Cells) -> bool:
    return any(value % 1 for value in all_numbers(row[9:]))


def _is_dota_result(row: Cells) -> bool:
    return len(row) in (6, 10) and bool(all_numbers(row[1:]))


def _read_dota(documents: Iterable[BoxFile], request: ReadRequest) -> RawBoxes:
    """Read a file of labels for each image, or a file of results for each class."""
    found, results = AnnotationList(request), None
    for document in documents:
        results = _DOTA_RESULTS.fullmatch(document.path.stem)
        if not results:
            found.start_image(document.ref)
        for place, row in _placed_rows(document):
            with found.attempt(place):
                if results:
                    shape = _dota_result(row, results[1])
                    found.start_image(ImageRef(row[0], file=request.path, cut_from=_cut(row[0])))
                    found.add(shape)
                elif not _DOTA_HEADER.match(row[0]):
                    found.add(_dota_label(row, request.role == "truth"))
    raw = replace(found.build(), lists_images=request.role == "truth")
    # After the class, labels have `difficult` where results have a score.
    if (
        not results
        and raw.scores is not None
        and np.isin(np.nan_to_num(raw.scores), range(3)).all()
    ):
        return replace(raw, scores=None)
    return raw


def _cut(name: str) -> Cut | None:
    """Return where a tile such as P0706__1__824___0 lies, or None for a whole image."""
    if not (tile := _TILE.fullmatch(name)):
        return None
    scale, x, y = map(float, tile.groups()[1:])
    return Cut(tile[1], scale if scale <= _LARGEST_SCALE else 1, x, y)


def _dota_label(row: Cells, is_truth: bool) -> Annotation:
    if len(row) not in (9, 10):
        raise ValueError(f"it has {len(row)} columns, not 9 or 10")
    last = as_float(row[9]) if len(row) == 10 else None
    if is_truth:
        return quadrilateral(row[8], row[:8], difficult=last in (1, 2))
    return quadrilateral(row[8], row[:8], score=last)


def _dota_result(row: Cells, label: str) -> Annotation:
    if len(row) == 10:
        return quadrilateral(label, row[2:], score=row[1])
    return Annotation(label, row[2:], row[1])


DOTA = Format("DOTA", (".txt",), _sniff_dota, _read_dota)


_KITTI_NUMBERS = 14
_NEIGHBOURS = {"Van": "Car", "Person_sitting": "Pedestrian"}
"""Taking the one for the other is no error."""
_KITTI_RULES = (
    "Every object counts here. KITTI's own figures leave out the small, the occluded and the "
    "truncated, and ask IoU 0.7 of cars."
)


def _sniff_kitti(document: BoxFile) -> Sniffed | None:
    """Recognise a word and 14 or 15 numbers, with a box in pixels in its place."""
    rows = first_words(document)
    if not mostly(rows, _is_kitti_row):
        return None
    scores = {
        value
        for row in filter(_is_kitti_row, rows)
        for value in _class_and_cells(row)[1][_KITTI_NUMBERS:]
    }
    return Sniffed(bool(scores), one_image=True)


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


def _read_kitti(documents: Iterable[BoxFile], request: ReadRequest) -> RawBoxes:
    """Read each image's labels or results."""
    found = AnnotationList(request)
    for document in documents:
        found.start_image(document.ref)
        for place, row in _placed_rows(document):
            with found.attempt(place):
                for shape in _kitti_shapes(row, request.role == "truth"):
                    found.add(shape)
    raw = replace(found.build(), lists_images=request.role == "truth")
    return with_benchmark_rules(raw, request, _KITTI_RULES, "objects of every KITTI difficulty")


def _kitti_shapes(row: Cells, is_truth: bool) -> list[Annotation]:
    label, cells = _class_and_cells(row)
    if len(cells) not in (_KITTI_NUMBERS, _KITTI_NUMBERS + 1):
        raise ValueError(
            f"it has {len(cells)} numbers, not {_KITTI_NUMBERS} or {_KITTI_NUMBERS + 1}"
        )
    shape = Annotation(label, cells[3:7], cells[-1] if len(cells) > _KITTI_NUMBERS else None)
    if label.lower() == "dontcare":
        return [shape._replace(label=None, crowd=True, any_class=True)] if is_truth else []
    if is_truth and label in _NEIGHBOURS:
        return [shape, shape._replace(label=_NEIGHBOURS[label], difficult=True)]
    return [shape]


def is_kitti_calibration(document: BoxFile) -> bool:
    """Return whether this is one of the files of camera matrices that lie beside the labels."""
    return bool(re.match(r"P0: ", document.text))


KITTI = Format("KITTI", (".txt",), _sniff_kitti, _read_kitti)


_BOX, _RESULT, _ANNOTATION = 4, 5, 10
"""The lengths that a face's line may have."""
_INVALID = 7
_WIDER_RULES = (
    "Every valid face counts here. WIDER FACE's own easy, medium and hard figures each count only "
    "the faces on a list that is not in this file."
)


def _sniff_wider_face(document: BoxFile) -> Sniffed | None:
    """Recognise a name, a count, and then that many faces."""
    rows = first_words(document)
    if len(rows) < 2 or not (_is_name(*rows[:2]) and _is_count(rows[1])):
        return None
    faces = list(takewhile(lambda row: len(row) >= _BOX, rows[2:]))
    is_counted = len(faces) == min(int(rows[1][0]), len(rows) - 2)
    if not (is_image(rows[0][-1]) or is_counted) or (faces and not mostly(faces, _is_face)):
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


def _read_wider_face(documents: Iterable[BoxFile], request: ReadRequest) -> RawBoxes:
    """Read annotations, or results in a file for each image. The counts are not relied on."""
    found = AnnotationList(request)
    for document in documents:
        named = counted = False
        rows = chain(_placed_rows(document), [("", [])])
        for (place, row), (_, following) in pairwise(rows):
            if named and not counted and _is_count(row):
                counted = True
            elif _is_name(row, following):
                found.start_image(ImageRef(" ".join(row), file=document.path))
                named, counted = True, False
            elif not named:
                found.left_out.append(f"{place}: no image is named before it")
            elif row[:_BOX] != ["0"] * _BOX:  # which stands in for the faces of an image with none
                with found.attempt(place):
                    found.add(_face(row))
    return with_benchmark_rules(
        found.build("xywh"), request, _WIDER_RULES, "faces of every difficulty"
    )


def _face(row: Cells) -> Annotation:
    if len(row) not in (_BOX, _RESULT, _ANNOTATION):
        raise ValueError(f"it has {len(row)} columns, not {_RESULT} or {_ANNOTATION}")
    values = [as_float(cell) for cell in row]
    if len(values) == _RESULT:
        return Annotation("face", values[:4], values[4])
    invalid = len(values) == _ANNOTATION and values[_INVALID] == 1
    return Annotation("face", values[:4], difficult=invalid or 0 in values[2:4])


WIDER_FACE = Format("WIDER FACE", (".txt",), _sniff_wider_face, _read_wider_face)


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


def _read_keras_yolo(documents: Iterable[BoxFile], request: ReadRequest) -> RawBoxes:
    """Read each line's image and boxes."""
    found = AnnotationList(request)
    for document in documents:
        for place, row in _placed_rows(document):
            image, boxes = _image_and_boxes(row)
            if not image:
                found.left_out.append(f"{place}: it names no image")
                continue
            found.start_image(ImageRef(image, file=document.path))
            for box in boxes:
                with found.attempt(place):
                    *corners, label = box.split(",")
                    found.add(Annotation(int(label), corners))
    return found.build(numbering=LabelKind.INDICES)


KERAS_YOLO = Format("keras-yolo3 lists", (".txt",), _sniff_keras_yolo, _read_keras_yolo)
