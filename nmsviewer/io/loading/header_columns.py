"""What a header makes of a table's columns, and asking about columns and fields left unread."""

import re
from collections.abc import Iterator
from itertools import product
from typing import NamedTuple

import numpy as np

from nmsviewer.io.common.raw_boxes import Doubt, RawBoxes, Role, looks_normalised, reversed_rows
from nmsviewer.io.readers.base import ReadRequest
from nmsviewer.io.readers.headers import MEANINGS, has_images
from nmsviewer.io.readers.layouts import ANGLES, BOX_COLUMNS, MORE_CORNERS, Layout, box_columns
from nmsviewer.io.readers.table import CellTable
from nmsviewer.io.readers.text_tables import TextTable
from nmsviewer.model import Array, InputError

_ANGLE = re.compile(r"\w*(angle|rotation|theta)\w*|r|rot|a|deg|rad|phi|yaw|orientation|direction")
_HARMLESS = re.compile(
    r"|unnamed\d*|track(er|ing)?(id)?|(object|instance|ann|annotation|box)?(idx|index)"
    r"|(object|instance|ann|annotation|box)id|(image|img)?(width|height|w|h|depth)|[xy][12]?|c[xy]"
    r"|(is)?(occluded|truncated|depiction|inside)|occlusion|truncation|visibility|pose"
    r"|source|domain|split|fold|set|annotator|notes?|comments?|rank|row|fate|tile"
)
"""Headings of columns that say nothing of a box's image, class, score or outline."""
_FRAME = re.compile(r"\w*(frame|time|video|clip|sequence|page|slice)\w*|cam(era)?(id|name)?|t|z")
_CLASS = re.compile(r"obj(ect)?(name|type)?|type|kind|tag|item|species")
"""Headings under which words may be the class, even if all rows have the same."""
_ROBOFLOW = {"detection_id", "prediction_type"}
_MORE_CORNERS = re.compile(r"[xy]([3-9]|\d\d)")
_MAX_CHOICES, _MAX_OFFERS = 2, 4
_MOST_RARE_CLASSES = 100
_WITHOUT = {"image": "one image in all", "class": "one class in all", "score": "no scores"}
_UNITS = {
    "angle": "in radians, clockwise",
    "degrees": "in degrees, clockwise",
    "-angle": "in radians, anticlockwise",
    "-degrees": "in degrees, anticlockwise",
}
_FIELD_DOUBTS: dict[Doubt, tuple[str, list[str]]] = {
    "outlines": (
        "beside each upright box is a rotated one, which is read only from a table of four corners",
        [],
    ),
    "frames": (
        "a field says that one list holds the boxes of several images, which are told apart only "
        "in a table or in a file for each",
        [],
    ),
    "y first": ("in `detection_boxes`, TensorFlow puts y first, and others x", ["y1 x1 y2 x2"]),
    "corners": (
        "the four numbers of a box may be its corners, or a corner or its centre and its size",
        ["x1 y1 x2 y2", "x y w h", "cx cy w h"],
    ),
}
"""The cause of each question, and the columns that it offers besides the usual ones."""
_COORDINATES = {name for names in BOX_COLUMNS.values() for name in names}
_IMAGE_SIZES = (("imagewidth", "imageheight"), ("imgwidth", "imgheight"), ("width", "height"))


class _Column(NamedTuple):
    """A column that is not read."""

    position: int
    name: str
    """Its bare name, as `headers.plain` gives it."""
    heading: str
    """What the user knows it by."""


class _Answer(NamedTuple):
    """What one column is, or with no column, that none is the thing in doubt."""

    text: str
    column: int | None = None
    meaning: str = "_"


class _Question(NamedTuple):
    cause: str
    answers: list[_Answer]


def header_layout(names: list[str], table: CellTable) -> Layout:
    """Return each column's meaning. Beside a column of class numbers, one of words is `name`."""
    layout = ["_"] * len(names)
    images = [column for column in range(len(names)) if table.has_image_names(column)]
    if len(images) == 1 and not has_images(names):  # whatever its heading
        names = ["image" if column in images else name for column, name in enumerate(names)]
    known = [column for column, name in enumerate(names) if name in MEANINGS]
    for column in sorted(known, key=lambda column: list(MEANINGS).index(names[column])):
        meaning = MEANINGS[names[column]]
        if names.count(names[column]) > 1:
            raise InputError(f"{table.files[0].file}: the header has {names[column]} twice")
        if meaning not in layout:
            layout[column] = meaning
        elif meaning == "class" and "name" not in layout:
            first = layout.index("class")
            if names[column] == "name" and not has_images(names) and _varies(table, column, first):
                continue  # it may be the image's name
            if table.is_words(column) and not table.is_words(first):
                layout[column] = "name"
            elif table.is_words(first) and not table.is_words(column):
                layout[first], layout[column] = "name", "class"
    if not {"image", "frame"} & set(layout):  # a folder alone may be the image, or the class
        layout = ["_" if meaning == "folder" else meaning for meaning in layout]
    if not {"x1", "y1", "x2", "y2", *MORE_CORNERS} <= set(layout):
        layout = ["_" if meaning in MORE_CORNERS else meaning for meaning in layout]
    # Beside corners, a width and a height are the image's or are redundant.
    _, box = box_columns(tuple(layout)) or (None, [])
    layout = ["_" if m in _COORDINATES and k not in box else m for k, m in enumerate(layout)]
    image = next((layout.index(m) for m in ("image", "frame") if m in layout), None)
    if image is not None and looks_normalised(table.values[:, box]):
        for pair in (pair for pair in _IMAGE_SIZES if set(pair) <= set(names)):
            width, height = map(names.index, pair)
            if _are_image_sizes(table, [width, height], image):
                layout[width], layout[height] = "image_width", "image_height"
                break
    return tuple(layout)


def _are_image_sizes(table: CellTable, columns: list[int], image: int) -> bool:
    """Return whether two columns are whole pixels, and the same in all the rows of an image."""
    sizes = table.values[:, columns]
    _, first, owner = np.unique(table.texts(image)[0], return_index=True, return_inverse=True)
    return bool(((sizes > 1) & (sizes % 1 == 0) & (sizes == sizes[first[owner]])).all())


def _varies(table: CellTable, column: int, other: int) -> bool:
    """Return whether two columns are far from one to one, unlike a class's number and its name."""
    codes = np.stack([table.texts(column)[0], table.texts(other)[0]], axis=1)
    fewest = min(len(np.unique(each)) for each in codes.T)
    return len(np.unique(codes, axis=0)) > 1.25 * fewest


def possible_boxes(text: TextTable, raw: RawBoxes) -> list[Layout]:
    """Return what a box that was read as x y w h may be, the likeliest first, if that is open."""
    corners, sizes, centres = BOX_COLUMNS.values()
    if text.doubt == "corners":
        are_sizes = np.count_nonzero(reversed_rows(raw.boxes, "xyxy")) * 20 >= len(raw)
        return [] if are_sizes else [corners, sizes, centres]
    names = set(text.header or ())
    is_list = any(heading.endswith("[0]") for heading in text.headings)  # a `bbox`, as COCO's
    if raw.fmt != "xywh" or is_list or not {"x", "y"} <= names:
        return []
    if _ROBOFLOW.intersection(text.headings):
        return [centres]
    # About a centre, these boxes would reach well beyond the top or the left of the image.
    stick_out = (raw.boxes[:, :2] < 0.4 * raw.boxes[:, 2:]).any(axis=1)
    if np.count_nonzero(stick_out) * 20 >= len(raw) or looks_normalised(raw.boxes):
        return []
    if {"class", "confidence"} <= names:  # Roboflow's words, but anyone's too
        return [centres, sizes]
    return [sizes, centres] if text.are_records else []


def ask_about_unread(
    text: TextTable,
    layouts: list[Layout],
    request: ReadRequest,
    normalised: bool,
    files_are_images: bool,
) -> None:
    """Raise a question if a column that is not read could change the meaning of the others.

    The `layouts` differ only in their box. `files_are_images` says that each file is of one image.
    """
    table, layout = text.table, layouts[0]
    unread = [
        _Column(k, name, heading.strip() or f"column {k + 1}")
        for k, (name, heading) in enumerate(zip(text.header or (), text.headings, strict=True))
        if layout[k] == "_" and heading not in _ROBOFLOW
    ]
    knows_images = files_are_images or "image" in layout or "frame" in layout
    owners = [table.texts(k)[0] for k, m in enumerate(layout) if m in ("image", "folder", "frame")]
    images = np.column_stack(owners or [table.file])
    doubts = [*_missing_columns(table, unread, layout, request.role, images, knows_images)]
    if knows_images:  # or else which column is the image is the doubt
        doubts += _frames(table, unread, layout, images)
    doubts += _outlines(table, unread, layout, normalised)
    if doubts:
        cause = "; ".join(doubt.cause for doubt in doubts)
        raise request.which_columns(cause, _offers(doubts, layouts))


def _missing_columns(
    table: CellTable,
    unread: list[_Column],
    layout: Layout,
    role: Role,
    images: Array,
    knows_images: bool,
) -> Iterator[_Question]:
    """Yield a doubt where no column is known for the image, class or score, and one could be."""
    unread = [column for column in unread if not _ANGLE.fullmatch(column.name)]
    _, box = box_columns(layout) or (None, [])
    filled: Array = ~np.all(np.isnan(table.values[:, box]), axis=1)
    boxes = table.take(filled)
    could_be: dict[str, list[_Column]] = {"image": [], "class": [], "score": []}
    if not knows_images:
        columns = [column for column in unread if _may_identify(table, column)]
        # The rows of an image usually lie together.
        could_be["image"] = [column for column in columns if _is_grouped(table, column)] or columns
    if "class" not in layout:
        ids = [column for column in could_be["image"] if _seldom_repeats(boxes, column)]
        named = [c for c in unread if _CLASS.fullmatch(c.name) and boxes.is_words(c.position)]
        could_be["image"] = [column for column in could_be["image"] if column not in named]
        could_be["class"] = named + sorted(
            (c for c in unread if c not in ids + named and _may_identify(boxes, c)),
            key=lambda column: (column in could_be["image"], not boxes.is_words(column.position)),
        )
    if "score" not in layout and role == "candidates":
        could_be["score"] = [c for c in unread if _may_score(boxes, c, images[filled])]
    for meaning, columns in could_be.items():
        if columns := columns[:_MAX_CHOICES]:
            answers = [
                _Answer(f"{c.heading} is the {meaning}", c.position, meaning) for c in columns
            ]
            names = " or ".join(column.heading for column in columns)
            cause = f"no column is known to be the {meaning}, but {names} could be"
            yield _Question(cause, [*answers, _Answer(_WITHOUT[meaning])])


def _frames(
    table: CellTable, unread: list[_Column], layout: Layout, images: Array
) -> Iterator[_Question]:
    """Yield a doubt if a column, such as a camera or a time, may cut an image into several."""
    if columns := [c for c in unread if _may_split(table, c, images, layout)][:_MAX_CHOICES]:
        answers = [
            _Answer(f"each {c.heading} is an image of its own", c.position, "image")
            for c in columns
        ]
        names = " or ".join(column.heading for column in columns)
        cause = f"the rows of one image differ in {names}, so they may be of several images"
        yield _Question(cause, [*answers, _Answer(f"{names} is skipped")])


def _may_split(table: CellTable, column: _Column, images: Array, layout: Layout) -> bool:
    """Return whether a column varies within images, and is headed or runs as frames do."""
    if _HARMLESS.fullmatch(column.name) or _ANGLE.fullmatch(column.name):
        return False
    is_named = bool(_FRAME.fullmatch(column.name))
    if not (is_named or _may_identify(table, column)):
        return False
    rows = np.column_stack([images, table.texts(column.position)[0]])
    parts = _count_distinct(rows)
    if parts == _count_distinct(images):
        return False
    if is_named:
        return True
    runs = 1 + np.count_nonzero(np.diff(rows, axis=0).any(axis=1))
    if runs > parts or 2 * runs > len(rows):
        return False
    # Rows that are sorted by class also come in runs of anything that follows from the class.
    labels = [table.texts(k)[0] for k, meaning in enumerate(layout) if meaning == "class"]
    return _count_distinct(np.column_stack([rows, *labels])) > _count_distinct(
        np.column_stack([images, *labels])
    )


def _count_distinct(rows: Array) -> int:
    """Return how many different rows there are."""
    return 1 + int(np.count_nonzero(np.diff(rows[np.lexsort(rows.T)], axis=0).any(axis=1)))


def _outlines(
    table: CellTable, unread: list[_Column], layout: Layout, normalised: bool
) -> Iterator[_Question]:
    """Yield a doubt for a column that may be an angle, and for corners that are not read."""
    filled = [column for column in unread if np.nan_to_num(table.values[:, column.position]).any()]
    if corners := ", ".join(c.heading for c in filled if _MORE_CORNERS.fullmatch(c.name)):
        cause = f"{corners} may be more corners, and only two or four can be read"
        yield _Question(cause, [_Answer(f"{corners} are skipped")])
    angle = next((column for column in filled if _ANGLE.fullmatch(column.name)), None)
    if angle is None or {"x4", *ANGLES} & set(layout):
        return
    name, units = angle.heading, {} if normalised else _units(table.values[:, angle.position])
    answers = [_Answer(f"{name} is {text}", angle.position, unit) for unit, text in units.items()]
    why = "only boxes in pixels can be turned" if normalised else "its unit is not given"
    cause = f"the column {name} may be an angle, and {why}"
    yield _Question(cause, [*answers, _Answer(f"{name} is skipped")])


def _units(angles: Array) -> dict[str, str]:
    """Return the meanings that these angles could have. Radians do not go beyond one turn."""
    may_be_radians = np.nanmax(np.abs(angles)) <= 7
    return {unit: text for unit, text in _UNITS.items() if may_be_radians or "degrees" in unit}


def ask_about_fields(raw: RawBoxes, request: ReadRequest) -> None:
    """Raise a question if lists of boxes leave something open. Naming their columns settles it."""
    if request.columns:
        return
    box = " ".join(BOX_COLUMNS[raw.fmt])
    if raw.corners is None and raw.angles is not None and np.nan_to_num(raw.angles).any():
        units = {} if looks_normalised(raw.boxes) else _units(raw.angles)
        offers = {f"{box} {unit}": f"the angle is {text}" for unit, text in units.items()}
        cause = "the boxes have angles, whose unit is not given"
        raise request.which_columns(cause, offers | {box: "the angle is skipped"})
    if raw.doubt:
        cause, others = _FIELD_DOUBTS[raw.doubt]
        as_they_are = box if others else "the field is skipped"
        raise request.which_columns(cause, {other: other for other in others} | {box: as_they_are})


def _offers(doubts: list[_Question], layouts: list[Layout]) -> dict[str, str]:
    """Return values of the columns option that settle all the doubts, with their descriptions.

    The first has the likeliest answer to each doubt. Every other answer is in one of the rest.
    """
    offers: dict[str, str] = {}
    counts = [len(layouts), *(len(doubt.answers) for doubt in doubts)]
    for ranks in sorted(product(*map(range, counts)), key=np.count_nonzero):
        if np.count_nonzero(ranks) > 1 and len(offers) >= _MAX_OFFERS:
            break
        base = layouts[ranks[0]]
        answers = [doubt.answers[rank] for doubt, rank in zip(doubts, ranks[1:], strict=True)]
        chosen = [(a.column, a.meaning) for a in answers if a.column is not None]
        columns = [dict(chosen).get(k, name) for k, name in enumerate(base)]
        if len(dict(chosen)) < len(chosen):
            continue
        parts = [answer.text for answer in answers]
        if len(layouts) > 1:
            _, box = box_columns(base) or (None, [])
            parts.append(" ".join(base[k] for k in box))
        offers[" ".join(columns)] = ", ".join(parts)
    return offers


def _may_identify(table: CellTable, column: _Column) -> bool:
    """Return whether a column holds words, whole numbers or times, and is no row number."""
    position, name, _ = column
    is_words, values = table.is_words(position), table.values[:, position]
    if _HARMLESS.fullmatch(name) and (name or not is_words):
        return False
    codes, words = table.texts(position)
    if sum(bool(words[code]) for code in np.unique(codes).tolist()) < 2:
        return False
    if is_words or "time" in name or "sec" in name:
        return True
    counts_rows = name in ("id", "no", "nr", "n") and bool((np.diff(values) == 1).all())
    return not (counts_rows or (values % 1 > 0).any())


def _is_grouped(table: CellTable, column: _Column) -> bool:
    """Return whether the rows of each of a column's values lie together."""
    codes = table.texts(column.position).codes
    return bool(np.count_nonzero(np.diff(codes)) < len(np.unique(codes)))


def _seldom_repeats(table: CellTable, column: _Column) -> bool:
    """Return whether a column has more values than classes would, and they seldom repeat."""
    count = len(np.unique(table.texts(column.position).codes))
    return count > max(_MOST_RARE_CLASSES, len(table.values) / 4)


def _may_score(table: CellTable, column: _Column, images: Array) -> bool:
    """Return whether most of a column is fractions, or percentages with decimals."""
    values = table.values[:, column.position]
    fractions = (values > 0) & (values < 100) & (values % 1 > 0)
    is_other = _HARMLESS.fullmatch(column.name) or _FRAME.fullmatch(column.name)
    if is_other or np.count_nonzero(fractions) * 2 <= len(values):
        return False
    # What all the boxes of each image share, such as a longitude, is about the image.
    count = _count_distinct(images)
    is_shared = _count_distinct(np.column_stack([images, values])) == count
    return not (is_shared and 1 < count <= len(values) / 2)
