"""Layouts, which give each column of a table its meaning, and taking boxes from a table by one."""

import re
from dataclasses import replace
from typing import Any

import numpy as np

from nmsviewer.io.common import raw_boxes
from nmsviewer.io.common.raw_boxes import NO_LABEL, BoxFormat, ImageRef, LabelKind, RawBoxes
from nmsviewer.io.common.video import is_video
from nmsviewer.io.readers.base import ReadRequest, size_from
from nmsviewer.io.readers.cells import is_set
from nmsviewer.io.readers.table import CellTable, Words
from nmsviewer.model import Array, InputError
from nmsviewer.model.classes import placeholder_name
from nmsviewer.model.text import pluralize

Layout = tuple[str, ...]
"""The meaning of each column."""
BOX_COLUMNS: dict[BoxFormat, Layout] = {
    "xyxy": ("x1", "y1", "x2", "y2"),
    "xywh": ("x", "y", "w", "h"),
    "cxcywh": ("cx", "cy", "w", "h"),
}
MORE_CORNERS = ("x3", "y3", "x4", "y4")
"""The columns that, with x1 y1 x2 y2, give the four corners of a rotated box."""
FOUR_CORNERS = (*BOX_COLUMNS["xyxy"], *MORE_CORNERS)
ANGLES = {"angle": 1.0, "degrees": np.pi / 180, "-angle": -1.0, "-degrees": -np.pi / 180}
"""The units of an angle about a box's centre, in radians clockwise on screen."""
SHAPE_COLUMNS = {*ANGLES, *MORE_CORNERS}.union(*BOX_COLUMNS.values())
"""The columns that say where a box lies."""
_EXTRAS = (
    *("image", "folder", "frame", "track", "image_width", "image_height"),
    *("class", "name", "score", "area", "crowd", "difficult", *ANGLES, *MORE_CORNERS),
)
COLUMNS = (*_EXTRAS, "x1", "y1", "x2", "y2", "x", "y", "cx", "cy", "w", "h", "_")
ANY_MORE = "..."
"""Among named columns, as many `_` as it takes."""
_WHOLE_NUMBER = re.compile(r"\d+\.0+|\d\.\d+e\+\d\d")
"""Matches an image's number as pandas and `np.savetxt` write it."""


def given_layout(request: ReadRequest) -> Layout:
    """Return the layout that the user typed, which is empty if there is none."""
    if not (text := request.columns):
        return ()
    layout = tuple(re.findall(r"[^\s,]+", text.lower().replace("\u2026", ANY_MORE)))
    named = [name for name in layout if name not in ("_", "image")]
    boxes = [name for name in named if name not in (*_EXTRAS, ANY_MORE)]
    if unknown := [name for name in layout if name not in (*COLUMNS, ANY_MORE)]:
        cause = f"The column {unknown[0]!r} is not one of {' '.join(COLUMNS)}"
    elif len(set(named)) < len(named) or len(boxes) != 4 or not box_columns(layout):
        choices = ", ".join(" ".join(names) for names in BOX_COLUMNS.values())
        cause = f"{text!r} must name each column once, with one of: {choices}"
    elif set(MORE_CORNERS) & set(named) and not set(FOUR_CORNERS) <= set(named):
        cause = f"{text!r} must name all four corners: {' '.join(FOUR_CORNERS)}"
    else:
        return layout
    raise request.wrong_columns(cause, "Check {}.")


def at_width(layout: Layout, width: int) -> Layout:
    """Return a layout with its `...`, if it has one, spelt out for a table so wide."""
    if ANY_MORE not in layout:
        return layout
    gap = layout.index(ANY_MORE)
    return (*layout[:gap], *["_"] * (width - len(layout) + 1), *layout[gap + 1 :])


def box_columns(layout: Layout) -> list[int]:
    """Return the positions of the four columns of a layout's box, or none if it has no box."""
    positions = {name: column for column, name in enumerate(layout)}
    for name, alias in (("x", "x1"), ("y", "y1")):  # two names for the top left
        if name in positions or alias in positions:
            positions[name] = positions[alias] = positions.get(alias, positions.get(name, 0))
    boxes = (names for names in BOX_COLUMNS.values() if positions.keys() >= set(names))
    return [positions[name] for name in next(boxes, ())]


def _format_of(box: Layout) -> BoxFormat:
    return "xyxy" if "x2" in box else "cxcywh" if "cx" in box else "xywh"


def with_box(raw: RawBoxes, box: Layout) -> RawBoxes:
    """Return the boxes with other meanings for their four numbers, such as y1 x1 y2 x2."""
    renamed = dict(zip(box_columns(raw.layout), box, strict=False))
    layout = tuple(renamed.get(column, name) for column, name in enumerate(raw.layout))
    return replace(raw, boxes=raw.boxes[:, box_columns(box)], fmt=_format_of(box), layout=layout)


def with_named_box(raw: RawBoxes, request: ReadRequest) -> RawBoxes:
    """Return a list of boxes with the meanings that the user's columns give them, if any."""
    if not (layout := given_layout(request)):
        return raw
    if raw.corners is not None:
        cause = f"{request.path}: the columns of rotated boxes are always cx cy w h angle"
        raise request.wrong_columns(cause, "Leave out {}.")
    box = tuple(name for name in layout if name not in ("image", "class", "score", "_", *ANGLES))
    if len(box) != 4:
        cause = f"{request.path}: a list of boxes has only the four columns of the box"
        raise request.wrong_columns(cause, 'Name just those in {}, as in "x y w h".')
    raw, unit = with_box(raw, box), next((name for name in layout if name in ANGLES), None)
    return turned(raw, raw.angles * ANGLES[unit]) if unit and raw.angles is not None else raw


def boxes_from_table(
    table: CellTable, layout: Layout, numbering: LabelKind = LabelKind.EITHER
) -> RawBoxes:
    """Return a table's boxes, given a meaning from `COLUMNS` for each column."""
    box, columns = box_columns(layout), dict[str, Any](table.extras, layout=layout)
    boxes = np.column_stack([table.numbers(column, layout[column]) for column in box])
    for column, name in enumerate(layout):
        if name == "score":
            columns["scores"] = table.numbers(column, name).astype(np.float32)
        elif name == "area":
            columns["area"] = table.numbers(column, name).copy()
        elif name in ("crowd", "difficult"):
            codes, words = table.texts(column)
            columns[name] = np.array([is_set(word) for word in words], bool)[codes]
        elif name == "track":
            ids = table.texts(column).codes if table.is_words(column) else table.values[:, column]
            columns["tracks"] = np.where((ids >= 0) & (ids < 2**53), ids, -1).astype(np.int64)
        elif name == "class" and (column in table.words or table.has_numbers(column).any()):
            codes, words = table.texts(column)
            columns |= raw_boxes.label_columns(words, codes, numbering)
    if "name" in layout and "labels" in columns:
        codes, words = table.texts(layout.index("name"))
        used, first = np.unique(columns["labels"], return_index=True)
        names = ((k, words[codes[row]]) for k, row in zip(used.tolist(), first, strict=True))
        # Our own CSV has a placeholder for a class with no name.
        real = ((k, name) for k, name in names if name not in ("", placeholder_name(k)))
        columns["names"] = {k: name for k, name in real if k != NO_LABEL}
    fmt = _format_of(tuple(layout[column] for column in box))
    columns |= {"lines": table.lines, "left_out": table.left_out}
    raw = RawBoxes(table.files, table.file, boxes, fmt, **columns)
    if "x4" in layout:
        points = np.column_stack([table.numbers(layout.index(n), n) for n in FOUR_CORNERS])
        raw = replace(raw, **raw_boxes.rotated_columns(points.reshape(-1, 4, 2)))
    elif unit := next((name for name in layout if name in ANGLES), None):
        raw = turned(raw, table.numbers(layout.index(unit), "the angle") * ANGLES[unit])
    return _by_image(raw, table, layout) if {"image", "frame"} & set(layout) else raw


def turned(raw: RawBoxes, radians: Array) -> RawBoxes:
    """Return upright boxes turned about their centres."""
    if not (radians := np.nan_to_num(radians)).any():
        return raw
    if raw_boxes.looks_normalised(raw.boxes):
        cause = "only boxes in pixels can be turned by an angle. Write these as four corners"
        raise InputError(f"{raw.place(0)}: {cause}")
    corner, size = np.hsplit(raw.xywh, 2)
    boxes = np.column_stack([corner + size / 2, size, radians])
    return replace(raw, fmt="xyxy", angles=None, **raw_boxes.rotated_columns(boxes))


def _unmerged(cells: Words, table: CellTable) -> Words:
    """Fill blanks from above if they follow texts that are each written once, as if merged."""
    blank, opens_file = cells.is_blank, np.diff(table.file, prepend=-1) != 0
    if not blank.any() or blank[opens_file].any() or np.bincount(cells.codes[~blank]).max() > 1:
        return cells
    rows = np.where(blank, 0, np.arange(len(cells.codes)))
    return Words(cells.codes[np.maximum.accumulate(rows)], cells.words)


def _pairs(first: Words, second: Words) -> tuple[Array, list[tuple[str, str]]]:
    """Return the position of each row among the distinct pairs of two columns, and those pairs."""
    pairs, codes = np.unique(np.c_[first.codes, second.codes], axis=0, return_inverse=True)
    return codes.ravel(), [(first.words[a], second.words[b]) for a, b in pairs.tolist()]


def _in_folder(folder: str, name: str) -> str:
    start = folder.rstrip("/\\")
    return f"{start}/{name}" if start and re.fullmatch(r"[^/\\]+", name) else name


def _in_frames(videos: Words, frames: Words) -> Words:
    """Name each frame after its video, as Ultralytics does: `yard_7`. One video needs no name."""
    codes, named = _pairs(videos, frames)
    owners = {video for video, _ in named}
    if len(owners) == len(named) and not any(map(is_video, owners)):
        return videos  # each is an image already, and its frame tells no more
    if len(owners) == 1:
        return frames
    stems = {video: video.rpartition(".")[0] if is_video(video) else video for video in owners}
    if len(set(stems.values())) < len(stems):
        stems = {video: video for video in owners}
    return Words(codes, [video and frame and f"{stems[video]}_{frame}" for video, frame in named])


def _by_image(raw: RawBoxes, table: CellTable, layout: Layout) -> RawBoxes:
    """Return the boxes with the images that the table's own columns name."""
    # A video or a camera comes before the number of a frame, in whatever order the columns are.
    parts = [column for column, name in enumerate(layout) if name in ("image", "frame")]
    parts.sort(key=lambda column: (layout[column] == "frame", not table.is_words(column)))
    written = table.texts(parts[0])
    if "folder" in layout:
        codes, pairs = _pairs(_unmerged(table.texts(layout.index("folder")), table), written)
        written = Words(codes, [_in_folder(*pair) for pair in pairs])
    if (images := _unmerged(written, table)) is not written:
        rows = np.flatnonzero(written.is_blank)
        text = (
            f"Took {pluralize(len(rows), 'row')} with no image to be of the image above, as in "
            f"merged cells. The first is in {table.place(rows[0])}."
        )
        raw = raw.noted("merged_cells", "blank cells read as the image above", text)
    for column in parts[1:]:
        images = _in_frames(images, _unmerged(table.texts(column), table))
    if "image" not in layout and len(table.files) > 1:
        files = Words(table.file, [ref.name or "" for ref in table.files])
        if len(_pairs(files, images)[1]) > len(np.unique(images.codes)):  # each file is a video
            images = _in_frames(files, images)
    blank = images.is_blank
    raw, table = raw.take(~blank), table.without(blank, "the image is blank")
    used, first, image = np.unique(images.codes[~blank], return_index=True, return_inverse=True)
    names = [images.words[code] for code in used.tolist()]
    if all(_WHOLE_NUMBER.fullmatch(name) and float(name).is_integer() for name in names):
        whole = [f"{float(n):.0f}" if "e" in n else n.partition(".")[0] for n in names]
        names = whole if len(set(whole)) == len(whole) else names
    sides = [layout.index(side) for side in ("image_width", "image_height") if side in layout]
    refs, is_frame = [], "frame" in layout or len(parts) > 1
    for name, row in zip(names, first.tolist(), strict=True):
        size = size_from(*table.values[row, sides]) if len(sides) == 2 else None
        id = int(name) if re.fullmatch(r"0|[1-9][0-9]{0,17}", name) else None
        ref = ImageRef(name if id is None else None, id, size, table.files[table.file[row]].file)
        refs.append(ref._replace(frame=id) if is_frame else ref)
    return replace(raw, refs=refs, image=image.astype(np.int32), left_out=table.left_out)
