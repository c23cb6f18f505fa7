"""Reading a table by its header, and asking where the header leaves something open."""

import re
from collections.abc import Iterator
from itertools import product
from typing import NamedTuple

import numpy as np

from nmsviewer.io.common.raw_boxes import RawBoxes
from nmsviewer.io.readers.base import Request, with_units
from nmsviewer.io.readers.text import headers, infer_columns
from nmsviewer.io.readers.text.table import (
    ANGLES,
    BOX_COLUMNS,
    Layout,
    Table,
    box_columns,
    boxes_from_table,
)
from nmsviewer.model import AmbiguousInput, Array, Notice
from nmsviewer.model.messages import Advice

_ANGLE = re.compile(r"\w*(angle|rotation|theta)\w*|r|rot|a|deg|rad|phi|yaw|orientation|direction")
_HARMLESS = re.compile(
    r"|unnamed\d*|track(er|ing)?(id)?|(object|instance|ann|annotation|box)?(idx|index)"
    r"|(object|instance|ann|annotation|box)id|(image|img)?(width|height|w|h|depth)|[xy][12]?|c[xy]"
    r"|(is)?(occluded|truncated|depiction|inside)|occlusion|truncation|visibility|pose"
    r"|source|domain|split|fold|set|annotator|notes?|comments?|rank|row|fate|tile"
)
"""Headings of columns that say nothing of a box's image, class, score or outline."""
_FRAME = re.compile(r"\w*(frame|time|video|clip|sequence|page|slice)\w*|cam(era)?(id|name)?|t|z")
_MORE_CORNERS = re.compile(r"[xy]([3-9]|\d\d)")
_MAX_CHOICES = 3
_OPEN_IMAGES = Notice(
    "Open Images' own rules are not followed: a class that was not verified in an image counts as "
    "absent, a group of objects is a crowd, and a class does not stand for its parents.",
    code="benchmark_differs",
    heading="not by Open Images' rules",
)


class _Answer(NamedTuple):
    """What one column is, or with no column, that none is the thing in doubt."""

    text: str
    column: int | None = None
    meaning: str = "_"


class _Doubt(NamedTuple):
    cause: str
    answers: list[_Answer]


def read_by_header(
    table: Table, header: list[str], request: Request, *, any_format: bool = False
) -> RawBoxes:
    """Return the boxes of a table whose columns have the bare names of `headers.header_names`.

    With `any_format` the header does not tell corners from sizes, and the numbers must.
    """
    layout = headers.layout_of(header, table)
    raw = with_units(boxes_from_table(table, layout), request)
    normalised = raw.normalised or request.units == "normalised"
    layouts = [layout]
    if any_format:
        formats = [names for fmt, names in BOX_COLUMNS.items() if fmt != "cxcywh" or normalised]
        layouts = [_with_box(layout, names) for names in formats]
    elif "x" in layout and normalised:
        # People who keep YOLO boxes in a table call the centres x and y too.
        layouts.insert(0, _with_box(layout, BOX_COLUMNS["cxcywh"]))
    unread = {k: name for k, name in enumerate(header) if layout[k] == "_"}
    doubts = [
        *_missing_columns(table, header, layout, request),
        *_frames(table, unread, layout, request),
        *_outlines(table, unread, layout, normalised),
    ]
    if doubts:
        raise _question(doubts, layouts, request)
    if len(layouts) > 1:
        raw = infer_columns.choose_between(table, layouts, request)
    is_open_images = request.role == "truth" and {"labelname", "isgroupof"} <= set(header)
    return raw.with_notices(_OPEN_IMAGES) if is_open_images else raw


def _with_box(layout: Layout, names: Layout) -> Layout:
    """Return a layout with other meanings for the four columns of its box."""
    _, columns = box_columns(layout) or (None, [])
    renamed = dict(zip(columns, names, strict=True))
    return tuple(renamed.get(column, name) for column, name in enumerate(layout))


def _files_are_images(table: Table, request: Request) -> bool:
    """Whether the table came from a file for each image, or from one named after its image."""
    if len(table.files) > 1 or request.path.is_dir():
        return True
    return request.images.find(table.files[0]._replace(alone=False)) is not None


def _missing_columns(
    table: Table, header: list[str], layout: Layout, request: Request
) -> Iterator[_Doubt]:
    """Yield a doubt where no column is known for the image, class or score, and one could be."""
    unread = [k for k, name in enumerate(header) if layout[k] == "_" and not _ANGLE.fullmatch(name)]
    for meaning, is_needed, could_be, without in (
        ("image", not _files_are_images(table, request), _may_identify, "one image in all"),
        ("class", True, _may_identify, "one class in all"),
        ("score", request.role == "candidates", _may_score, "no scores"),
    ):
        if meaning in layout or not is_needed:
            continue
        if columns := [k for k in unread if could_be(table, k, header[k])][:_MAX_CHOICES]:
            names = [header[k] or f"column {k + 1}" for k in columns]
            answers = [
                _Answer(f"{name} is the {meaning}", k, meaning)
                for k, name in zip(columns, names, strict=True)
            ]
            cause = f"no column is known to be the {meaning}, but {' or '.join(names)} could be"
            yield _Doubt(cause, [*answers, _Answer(without)])


def _frames(
    table: Table, unread: dict[int, str], layout: Layout, request: Request
) -> Iterator[_Doubt]:
    """Yield a doubt if a column, such as a camera or a time, may cut an image into several."""
    if "image" not in layout and not _files_are_images(table, request):
        return  # whether a column is the image is a doubt of its own
    owners = [table.texts(k)[0] for k, m in enumerate(layout) if m in ("image", "folder", "frame")]
    images = np.column_stack(owners or [table.file])
    columns = [k for k, name in unread.items() if _may_split(table, k, name, images, layout)]
    if columns := columns[:_MAX_CHOICES]:
        meaning = "folder" if "frame" in layout else "frame"
        answers = [_Answer(f"each {unread[k]} is an image of its own", k, meaning) for k in columns]
        names = " or ".join(unread[k] for k in columns)
        cause = f"the rows of one image differ in {names}, so they may be of several images"
        yield _Doubt(cause, [*answers, _Answer(f"{names} is skipped")])


def _may_split(table: Table, column: int, name: str, images: Array, layout: Layout) -> bool:
    """Whether a column varies within images, and has a frame's heading or runs as frames do."""
    if _HARMLESS.fullmatch(name) or _ANGLE.fullmatch(name):
        return False
    is_named = bool(_FRAME.fullmatch(name))
    if not (is_named or _may_identify(table, column, name)):
        return False
    rows = np.column_stack([images, table.texts(column)[0]])
    parts = _distinct(rows)
    if parts == _distinct(images):
        return False
    if is_named:
        return True
    runs = 1 + np.count_nonzero(np.diff(rows, axis=0).any(axis=1))
    if runs > parts or 2 * runs > len(rows):
        return False
    # Rows that are sorted by class also come in runs of anything that follows from the class.
    labels = [table.texts(k)[0] for k, meaning in enumerate(layout) if meaning == "class"]
    return _distinct(np.column_stack([rows, *labels])) > _distinct(
        np.column_stack([images, *labels])
    )


def _distinct(rows: Array) -> int:
    """Return how many different rows there are."""
    return 1 + int(np.count_nonzero(np.diff(rows[np.lexsort(rows.T)], axis=0).any(axis=1)))


def _outlines(
    table: Table, unread: dict[int, str], layout: Layout, normalised: bool
) -> Iterator[_Doubt]:
    """Yield a doubt for a column that may be an angle, and for corners that are not read."""
    filled = {k: name for k, name in unread.items() if np.nan_to_num(table.values[:, k]).any()}
    if corners := [name for name in filled.values() if _MORE_CORNERS.fullmatch(name)]:
        cause = f"{', '.join(corners)} may be more corners, and only two or four can be read"
        yield _Doubt(cause, [_Answer(f"{', '.join(corners)} are skipped")])
    column = next((k for k, name in filled.items() if _ANGLE.fullmatch(name)), None)
    if column is None or {"x4", *ANGLES} & set(layout):
        return
    name, largest = filled[column], np.nanmax(np.abs(table.values[:, column]))
    units = [] if normalised else ["degrees"] if largest > 7 else ["radians", "degrees"]
    answers = [
        _Answer(f"{name} is in {unit}, {way}", column, sign + unit)
        for sign, way in (("", "clockwise"), ("-", "anticlockwise"))
        for unit in units
    ]
    why = "only boxes in pixels can be turned" if normalised else "its unit is not given"
    cause = f"the column {name} may be an angle, and {why}"
    yield _Doubt(cause, [*answers, _Answer(f"{name} is skipped")])


def _question(doubts: list[_Doubt], layouts: list[Layout], request: Request) -> AmbiguousInput:
    """Return a question that offers each way to settle all the doubts."""
    option, offers = f"{request.role}_columns", {}
    for base, answers in product(layouts, product(*(doubt.answers for doubt in doubts))):
        chosen = [(a.column, a.meaning) for a in answers if a.column is not None]
        columns = [dict(chosen).get(k, name) for k, name in enumerate(base)]
        if len(dict(chosen)) < len(chosen) or columns.count("folder") > 1:
            continue
        parts = [answer.text for answer in answers]
        if len(layouts) > 1:
            _, box = box_columns(base) or (None, [])
            parts.append(" ".join(base[k] for k in box))
        offers[" ".join(columns)] = ", ".join(parts)
    return AmbiguousInput(
        f"{request.path}: {'; '.join(doubt.cause for doubt in doubts)}",
        [
            request.reading(f"{request.role.capitalize()}: {text}", **{option: columns})
            for columns, text in offers.items()
        ],
        code="ambiguous_columns",
        advice=Advice.one_of(option, offers),
    )


def _may_identify(table: Table, column: int, name: str) -> bool:
    """Whether a column tells rows apart by words, whole numbers or times, and is no row number."""
    is_words, values = table.is_words(column), table.values[:, column]
    if _HARMLESS.fullmatch(name) and (name or not is_words):
        return False
    codes, words = table.texts(column)
    if sum(bool(words[code]) for code in np.unique(codes).tolist()) < 2:
        return False
    if is_words or "time" in name or "sec" in name:
        return True
    counts_rows = name in ("id", "no", "nr", "n") and bool((np.diff(values) == 1).all())
    return not (counts_rows or (values % 1 > 0).any())


def _may_score(table: Table, column: int, name: str) -> bool:
    """Whether most of a column is fractions, or percentages with decimals."""
    values = table.values[:, column]
    fractions = (values > 0) & (values < 100) & (values % 1 > 0)
    is_other = _HARMLESS.fullmatch(name) or _FRAME.fullmatch(name)
    return not is_other and bool(np.count_nonzero(fractions) * 2 > len(values))
