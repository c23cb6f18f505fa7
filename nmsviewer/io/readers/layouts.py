"""Layouts, which give each column of a table its meaning, and taking boxes from a table by one."""

import re
from dataclasses import replace
from typing import Any

import numpy as np

from nmsviewer.io.common.raw_boxes import (
    NO_LABEL,
    BoxFormat,
    ImageRef,
    LabelKind,
    RawBoxes,
    Role,
    label_columns,
    looks_normalised,
    rotated_columns,
    to_xywh,
    whole_labels,
)
from nmsviewer.io.common.video import is_video
from nmsviewer.io.readers.base import size_from
from nmsviewer.io.readers.cells import is_set
from nmsviewer.io.readers.table import CellTable, Words
from nmsviewer.model import Advice, Array, InputError, Notice, Option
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


def parse_layout(text: str, role: Role) -> Layout:
    """Return the layout that a user typed for `role`."""
    layout = tuple(re.findall(r"[^\s,]+", text.lower().replace("\u2026", ANY_MORE)))
    named = [name for name in layout if name not in ("_", "image")]
    boxes = [name for name in named if name not in (*_EXTRAS, ANY_MORE)]
    if unknown := [name for name in layout if name not in (*COLUMNS, ANY_MORE)]:
        cause = f"The column {unknown[0]!r} is not one of {' '.join(COLUMNS)}"
    elif len(set(named)) < len(named) or len(boxes) != 4 or box_columns(layout) is None:
        choices = ", ".join(" ".join(names) for names in BOX_COLUMNS.values())
        cause = f"{text!r} must name each column once, with one of: {choices}"
    elif set(MORE_CORNERS) & set(named) and not set(FOUR_CORNERS) <= set(named):
        cause = f"{text!r} must name all four corners: {' '.join(FOUR_CORNERS)}"
    else:
        return layout
    advice = Advice("Check {}.", Option(f"{role}_columns"))
    raise InputError(cause, code="invalid_columns", advice=advice)


def at_width(layout: Layout, width: int) -> Layout:
    """Return a layout with its `...`, if it has one, spelt out for a table so wide."""
    if ANY_MORE not in layout:
        return layout
    gap = layout.index(ANY_MORE)
    return (*layout[:gap], *["_"] * (width - len(layout) + 1), *layout[gap + 1 :])


def box_columns(layout: Layout) -> tuple[BoxFormat, list[int]] | None:
    """Return the box format of a layout and the positions of its four columns, if it has one."""
    positions = {name: column for column, name in enumerate(layout)}
    for name, alias in (("x", "x1"), ("y", "y1")):  # two names for the top left
        if name in positions or alias in positions:
            positions[name] = positions[alias] = positions.get(alias, positions.get(name, 0))
    for fmt, names in BOX_COLUMNS.items():
        if all(name in positions for name in names):
            return fmt, [positions[name] for name in names]
    return None


def with_box(layout: Layout, names: Layout) -> Layout:
    """Return a layout with other meanings for the four columns of its box."""
    _, columns = box_columns(layout) or (None, [])
    renamed = dict(zip(columns, names, strict=True))
    return tuple(renamed.get(column, name) for column, name in enumerate(layout))


def boxes_from_table(
    table: CellTable, layout: Layout, numbering: LabelKind = LabelKind.EITHER
) -> RawBoxes:
    """Return a table's boxes, given a meaning from `COLUMNS` for each column."""
    box = box_columns(layout)
    assert box is not None
    boxes = np.column_stack([table.numbers(column, layout[column]) for column in box[1]])
    columns: dict[str, Any] = {}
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
        elif name == "class":
            columns |= _classes(table, column, numbering)
    if "name" in layout and "labels" in columns:
        columns["names"] = _names(table, columns["labels"], layout.index("name"))
    raw = RawBoxes(table.files, table.file, boxes, box[0], lines=table.lines, **columns)
    raw = _rotated(replace(raw, layout=layout), table, layout)
    return _by_image(raw, table, layout) if {"image", "frame"} & set(layout) else raw


def _rotated(raw: RawBoxes, table: CellTable, layout: Layout) -> RawBoxes:
    """Return the boxes with their corners, if the layout has four of those or an angle."""
    if "x4" in layout:
        points = np.column_stack([table.numbers(layout.index(n), n) for n in FOUR_CORNERS])
        return replace(raw, **rotated_columns(points.reshape(-1, 4, 2)))
    unit = next((name for name in layout if name in ANGLES), None)
    if unit is None:
        return raw
    return turned(raw, table.numbers(layout.index(unit), "the angle"), unit)


def turned(raw: RawBoxes, angles: Array, unit: str) -> RawBoxes:
    """Return upright boxes turned about their centres, by angles in one of `ANGLES`."""
    radians = np.nan_to_num(angles) * ANGLES[unit]
    if not radians.any():
        return raw
    if looks_normalised(raw.boxes):
        cause = "only boxes in pixels can be turned by an angle. Write these as four corners"
        raise InputError(f"{raw.place(0)}: {cause}")
    xywh = to_xywh(raw.boxes, raw.fmt)
    boxes = np.column_stack([xywh[:, :2] + xywh[:, 2:] / 2, xywh[:, 2:], radians])
    return replace(raw, fmt="xyxy", angles=None, **rotated_columns(boxes))


def _classes(table: CellTable, column: int, numbering: LabelKind) -> dict[str, Any]:
    values = table.values[:, column]
    if column in table.words or (np.abs(values) >= 2**31).any():  # a barcode is a name
        codes, words = table.texts(column)
        columns: dict[str, Any] = label_columns(words, codes)
        return columns if columns.get("names") else columns | {"numbering": numbering}
    return (
        {} if np.isnan(values).all() else {"labels": whole_labels(values), "numbering": numbering}
    )


def _names(table: CellTable, labels: Array, column: int) -> dict[int, str]:
    """Return each class's name from its first row, unless that is our own CSV's placeholder."""
    codes, words = table.texts(column)
    used, first = np.unique(labels, return_index=True)
    names = zip(used.tolist(), (words[code] for code in codes[first]), strict=True)
    return {k: name for k, name in names if k != NO_LABEL and name not in ("", placeholder_name(k))}


def _blank(cells: Words) -> Array:
    return np.array([not word for word in cells.words], bool)[cells.codes]


def _count_and_place(rows: Array, table: CellTable) -> tuple[str, str]:
    """Return how many rows a mask selects, as in "3 rows", and where the first is."""
    return pluralize(int(rows.sum()), "row"), table.place(int(rows.argmax()))


def _unmerged(cells: Words, table: CellTable) -> Words:
    """Give each blank cell the last text above it, if the cells were merged in a spreadsheet."""
    if not _are_merged(cells, table):
        return cells
    rows = np.where(_blank(cells), 0, np.arange(len(cells.codes)))
    return Words(cells.codes[np.maximum.accumulate(rows)], cells.words)


def _are_merged(cells: Words, table: CellTable) -> bool:
    """Return whether blanks follow texts that are each written once, as merged cells do."""
    blank = _blank(cells)
    opens_file = np.diff(table.file, prepend=-1) != 0
    if not blank.any() or blank[opens_file].any():
        return False
    return len(np.unique(cells.codes[~blank])) == np.count_nonzero(~blank)


def _in_folders(images: Words, folders: Words) -> Words:
    """Put each bare name of an image after its folder."""
    pairs, codes = np.unique(np.c_[folders.codes, images.codes], axis=0, return_inverse=True)
    paths = []
    for folder, image in pairs.tolist():
        start, name = folders.words[folder].rstrip("/\\"), images.words[image]
        paths.append(f"{start}/{name}" if start and re.fullmatch(r"[^/\\]+", name) else name)
    return Words(codes.ravel(), paths)


def _in_frames(videos: Words, frames: Words) -> Words:
    """Name each frame after its video, as Ultralytics does: `yard_7`. One video needs no name."""
    pairs, codes = np.unique(np.c_[videos.codes, frames.codes], axis=0, return_inverse=True)
    named = [(videos.words[video], frames.words[frame]) for video, frame in pairs.tolist()]
    owners = {video for video, _ in named}
    if len(owners) == len(named) and not any(map(is_video, owners)):
        return videos  # each is an image already, and its frame tells no more
    if len(owners) == 1:
        return frames
    stems = {video: video.rpartition(".")[0] if is_video(video) else video for video in owners}
    if len(set(stems.values())) < len(stems):
        stems = {video: video for video in owners}
    joined = [video and frame and f"{stems[video]}_{frame}" for video, frame in named]
    return Words(codes.ravel(), joined)


def _recur_in_files(frames: Words, table: CellTable) -> bool:
    """Return whether some frame has rows in more than one file."""
    pairs = np.unique(frames.codes.astype(np.int64) * len(table.files) + table.file)
    return len(pairs) > len(np.unique(frames.codes))


def _by_image(raw: RawBoxes, table: CellTable, layout: Layout) -> RawBoxes:
    """Return the boxes with the images that the table's own columns name."""
    # A video or a camera comes before the number of a frame, in whatever order the columns are.
    parts = [column for column, name in enumerate(layout) if name in ("image", "frame")]
    parts.sort(key=lambda column: (layout[column] == "frame", not table.is_words(column)))
    images = table.texts(parts[0])
    is_frame = layout[parts[-1]] == "frame" or len(parts) > 1
    if "folder" in layout:
        images = _in_folders(images, _unmerged(table.texts(layout.index("folder")), table))
    if _are_merged(images, table):
        rows, first_place = _count_and_place(_blank(images), table)
        text = (
            f"Took {rows} with no image to be of the image above, as in merged cells. "
            f"The first is in {first_place}."
        )
        heading = "blank cells read as the image above"
        raw = raw.with_notices(Notice(text, code="merged_cells", heading=heading))
        images = _unmerged(images, table)
    for column in parts[1:]:
        images = _in_frames(images, _unmerged(table.texts(column), table))
    if "image" not in layout and _recur_in_files(images, table):  # each file is then a video
        images = _in_frames(Words(table.file, [ref.name or "" for ref in table.files]), images)
    (codes, words), blank = images, _blank(images)
    if blank.any():
        rows, first_place = _count_and_place(blank, table)
        if np.count_nonzero(blank) * 2 > len(blank):
            raise InputError(f"{first_place}: the image is blank")
        text = f"Left out {rows} with no image. The first is in {first_place}."
        raw = raw.take(~blank).with_notices(Notice(text, warning=True, code="unusable_rows"))
    used, first, image = np.unique(codes[~blank], return_index=True, return_inverse=True)
    names = [words[code] for code in used.tolist()]
    if all(map(_WHOLE_NUMBER.fullmatch, names)):
        whole = [f"{float(n):.0f}" if "e" in n else n.partition(".")[0] for n in names]
        are_same = all(float(a) == float(b) for a, b in zip(whole, names, strict=True))
        names = whole if are_same and len(set(whole)) == len(whole) else names
    refs = []
    for name, owner in zip(names, table.file[~blank][first].tolist(), strict=True):
        file, is_id = table.files[owner].file, re.fullmatch(r"0|[1-9][0-9]{0,17}", name)
        if is_id:
            refs.append(ImageRef(id=int(name), file=file, frame=int(name) if is_frame else None))
        else:
            refs.append(ImageRef(name, file=file))
    if "image_width" in layout and "image_height" in layout:
        columns = [layout.index("image_width"), layout.index("image_height")]
        sizes = table.values[np.flatnonzero(~blank)[first]][:, columns].tolist()
        refs = [ref._replace(size=size_from(*size)) for ref, size in zip(refs, sizes, strict=True)]
    return replace(raw, refs=refs, image=image.astype(np.int32), lists_images=False)
