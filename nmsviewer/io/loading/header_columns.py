"""What a header makes of a table's columns, and asking about columns and fields left unread."""

import re
from itertools import product

import numpy as np

from nmsviewer.io.common.raw_boxes import ImageRef, RawBoxes, Role, looks_normalised
from nmsviewer.io.loading.corrections import spread
from nmsviewer.io.loading.image_index import ImageIndex
from nmsviewer.io.readers.base import ReadRequest
from nmsviewer.io.readers.headers import MEANINGS, has_images, meanings_of
from nmsviewer.io.readers.layouts import ANGLES, BOX_COLUMNS, FOUR_CORNERS, Layout, box_columns
from nmsviewer.io.readers.table import CellTable, Words
from nmsviewer.io.readers.text_tables import TextTable
from nmsviewer.model import Array, InputError

Doubts = dict[str, dict[str, dict[int, str]]]
"""By its cause, the answers to each doubt, the likeliest first: what each makes of some columns."""
ROBOFLOW = {"detection_id", "prediction_type"}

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
_MORE_CORNERS = re.compile(r"[xy]([3-9]|\d\d)")
_MAX_CHOICES, _MAX_OFFERS = 2, 4
_MOST_RARE_CLASSES = 100
_MISSING = "no column is known to be the {meaning}, but {names} could be"
_WORDING = {
    "image": (_MISSING, "{} is the image", "one image in all"),
    "class": (_MISSING, "{} is the class", "one class in all"),
    "score": (_MISSING, "{} is the score", "no scores"),
    "frame": (
        "the rows of one image differ in {names}, so they may be of several images",
        "each {} is an image of its own",
        "{} is skipped",
    ),
}
"""For each thing that an unread column could be: the doubt, that it is so, and that it is not."""
_UNITS = {
    "angle": "in radians, clockwise",
    "degrees": "in degrees, clockwise",
    "-angle": "in radians, anticlockwise",
    "-degrees": "in degrees, anticlockwise",
}
_IMAGE_SIZES = (("imagewidth", "imageheight"), ("imgwidth", "imgheight"), ("width", "height"))


class _Column:
    """A column that is not read, in all of a table's rows or in some."""

    def __init__(self, text: TextTable, table: CellTable, position: int) -> None:
        self.position, self.name = position, text.header[position]
        self.heading = text.headings[position].strip() or f"column {position + 1}"
        self.values, self.is_words = table.values[:, position], table.is_words(position)
        self.codes = (cells := table.texts(position)).codes
        self.kinds = len(np.unique(self.codes[~cells.is_blank]))
        """How many different cells it has, other than blanks."""

    @property
    def may_identify(self) -> bool:
        """Whether it holds words, whole numbers or times, and is no row number."""
        if self.kinds < 2 or (_HARMLESS.fullmatch(self.name) and (self.name or not self.is_words)):
            return False
        if self.is_words or "time" in self.name or "sec" in self.name:
            return True
        counts_rows = self.name in ("id", "no", "nr", "n") and (np.diff(self.values) == 1).all()
        return not (counts_rows or (self.values % 1 > 0).any())


def header_layout(names: list[str], table: CellTable, images: ImageIndex) -> Layout:
    """Return each column's meaning. Beside a column of class numbers, one of words is `name`."""
    layout = ["_"] * len(names)
    if not has_images(names):  # names of files may also be those of templates, crops or masks
        of_files = list(filter(table.has_image_names, range(len(names))))
        points = table.values[:, box_columns(meanings_of(names))[:2]]
        proven = [k for k in of_files if _hold(table.texts(k), points, images)]
        proven = proven or [k for k in of_files if names[k] == "name"]
        names = ["" if column in of_files else name for column, name in enumerate(names)]
        if len(proven) == 1:
            names[proven[0]] = "image"
    known = [column for column, name in enumerate(names) if name in MEANINGS]
    for column in sorted(known, key=lambda column: list(MEANINGS).index(names[column])):
        meaning = MEANINGS[names[column]]
        if names.count(names[column]) > 1:
            raise InputError(f"{table.files[0].file}: the header has {names[column]} twice")
        if meaning not in layout:
            layout[column] = meaning
        elif meaning == "class" and "name" not in layout:
            first = layout.index("class")
            own, other = table.texts(column).codes, table.texts(first).codes
            is_apart = _distinct(own, other) > 1.25 * min(_distinct(own), _distinct(other))
            may_be_image = names[column] == "name" and not has_images(names) and is_apart
            if table.is_words(column) != table.is_words(first) and not may_be_image:
                words, numbers = (column, first) if table.is_words(column) else (first, column)
                layout[words], layout[numbers] = "name", "class"
    image = next((layout.index(m) for m in ("image", "frame") if m in layout), None)
    # A folder alone may be the image, or the class. Beside corners, sizes are not the box's.
    unread = {*FOUR_CORNERS, "x", "y", "cx", "cy", "w", "h", "folder" if image is None else ""}
    box = box_columns(tuple(layout))
    read = [layout.index(m) for m in FOUR_CORNERS] if set(FOUR_CORNERS) <= set(layout) else box
    layout = ["_" if m in unread and k not in read else m for k, m in enumerate(layout)]
    if image is not None and looks_normalised(table.values[:, box]):
        owners = table.texts(image).codes
        for pair in (pair for pair in _IMAGE_SIZES if set(pair) <= set(names)):
            width, height = map(names.index, pair)
            rows = np.flatnonzero(~np.isnan(table.values[:, width]))  # merged cells leave blanks
            sizes = table.values[rows][:, [width, height]]
            are_pixels = len(rows) and ((sizes > 1) & (sizes % 1 == 0)).all()
            if are_pixels and _distinct(owners[rows], sizes) == _distinct(owners[rows]):
                layout[width], layout[height] = "image_width", "image_height"
                break
    return tuple(layout)


def _hold(names: Words, points: Array, images: ImageIndex) -> bool:
    """Return whether some rows name known images, and most of those have their point inside."""
    rows = spread(np.arange(len(points)))
    named = ((k, images.find(ImageRef(names.words[names.codes[k]]))) for k in rows)
    outside = [(points[k] > (images.size(image) or np.inf)).any() for k, image in named if image]
    return bool(2 * sum(outside) < len(outside))


def _distinct(*columns: Array) -> int:
    """Return how many different rows these columns make."""
    rows = np.column_stack(columns)
    return 1 + int(np.count_nonzero(np.diff(rows[np.lexsort(rows.T)], axis=0).any(axis=1)))


def doubts_of(text: TextTable, raw: RawBoxes, role: Role, files_are_images: bool) -> Doubts:
    """Return a doubt for each way in which an unread column could change what `raw` means."""
    table, layout, doubts = text.table, raw.layout, Doubts()
    owners = [table.texts(k)[0] for k, m in enumerate(layout) if m in ("image", "folder", "frame")]
    labels = [table.texts(k)[0] for k, meaning in enumerate(layout) if meaning == "class"]
    skipped = [k for k, m in enumerate(layout) if m == "_" and text.headings[k] not in ROBOFLOW]
    images = np.column_stack(owners or [table.file])
    unread = [_Column(text, table, position) for position in skipped]
    filled = [column for column in unread if np.nan_to_num(column.values).any()]
    could_be: dict[str, list[_Column]] = {meaning: [] for meaning in _WORDING}
    unread = [column for column in unread if not _ANGLE.fullmatch(column.name)]
    if not owners and (of_files := [c for c in unread if table.has_image_names(c.position)]):
        could_be["image"] = of_files
    elif files_are_images or owners:
        could_be["frame"] = [column for column in unread if _may_split(column, images, labels)]
    else:
        columns = [column for column in unread if column.may_identify]
        # The rows of an image usually lie together.
        grouped = [c for c in columns if np.count_nonzero(np.diff(c.codes)) < _distinct(c.codes)]
        could_be["image"] = grouped or columns
    has_box: Array = ~np.all(np.isnan(table.values[:, box_columns(layout)]), axis=1)
    with_boxes = table.take(has_box) if unread else table
    of_boxes = [_Column(text, with_boxes, column.position) for column in unread]
    if "class" not in layout:
        named = {c.position: c for c in of_boxes if _CLASS.fullmatch(c.name) and c.is_words}
        named = {k: column for k, column in named.items() if not table.has_image_names(k)}
        could_be["image"] = [c for c in could_be["image"] if c.position not in named]
        rivals = {column.position for column in could_be["image"]}
        most = max(_MOST_RARE_CLASSES, np.count_nonzero(has_box) / 4)
        others = [c for c in of_boxes if c.may_identify and c.position not in named]
        others.sort(key=lambda column: (column.position in rivals, not column.is_words))
        others = [c for c in others if c.position not in rivals or c.kinds <= most]
        could_be["class"] = [*named.values(), *others]
    if "score" not in layout and role == "candidates":
        could_be["score"] = [column for column in of_boxes if _may_score(column, images[has_box])]
    for meaning, (cause, it_is, it_is_not) in _WORDING.items():
        if columns := could_be[meaning][:_MAX_CHOICES]:
            names, use = " or ".join(c.heading for c in columns), meaning.replace("frame", "image")
            cause = cause.format(meaning=meaning, names=names)
            if meaning == "image" and columns[0].kinds == len(table.values) > _MOST_RARE_CLASSES:
                cause += ". No two rows share one, so it may name boxes and not images"
            doubts[cause] = {it_is.format(c.heading): {c.position: use} for c in columns}
            doubts[cause][it_is_not.format(names)] = {}
    return doubts | _outlines(filled, raw)


def _may_split(column: _Column, images: Array, labels: list[Array]) -> bool:
    """Return whether a column varies within images, and is headed or runs as frames do."""
    is_named = bool(_FRAME.fullmatch(column.name))
    if _HARMLESS.fullmatch(column.name) or not (is_named or column.may_identify):
        return False
    rows = np.column_stack([images, column.codes])
    if (parts := _distinct(rows)) == _distinct(images):
        return False
    runs = 1 + np.count_nonzero(np.diff(rows, axis=0).any(axis=1))
    # Rows that are sorted by class also come in runs of anything that follows from the class.
    is_own = _distinct(rows, *labels) > _distinct(images, *labels)
    return is_named or bool(runs <= min(parts, len(rows) / 2) and is_own)


def _may_score(column: _Column, images: Array) -> bool:
    """Return whether most of a column is fractions, or percentages with decimals."""
    is_other = _HARMLESS.fullmatch(column.name) or _FRAME.fullmatch(column.name)
    values = column.values
    if is_other or ((values > 0) & (values < 100) & (values % 1 > 0)).sum() * 2 <= len(values):
        return False
    # What all the boxes of each image share, such as a longitude, is about the image.
    return not 1 < _distinct(images, values) == _distinct(images) <= len(values) / 2


def _outlines(filled: list[_Column], raw: RawBoxes) -> Doubts:
    """Return a doubt for corners that are not read, and for a column that may be an angle."""
    doubts = Doubts()
    if corners := ", ".join(c.heading for c in filled if _MORE_CORNERS.fullmatch(c.name)):
        cause = f"{corners} may be more corners, and only two or four can be read"
        doubts[cause] = {f"{corners} are skipped": {}}
    angle = next((column for column in filled if _ANGLE.fullmatch(column.name)), None)
    if angle and not {"x4", *ANGLES} & set(raw.layout):
        name, units = angle.heading, _units(angle.values, raw)
        answers = {f"{name} is {text}": {angle.position: unit} for unit, text in units.items()}
        why = "its unit is not given" if units else "only boxes in pixels can be turned"
        cause = f"the column {name} may be an angle, and {why}"
        doubts[cause] = answers | {f"{name} is skipped": {}}
    return doubts


def _units(angles: Array, raw: RawBoxes) -> dict[str, str]:
    """Return the meanings that the angles of boxes could have. Radians stay within one turn."""
    may_be_radians = np.nanmax(np.abs(angles)) <= 7
    units = {unit: text for unit, text in _UNITS.items() if may_be_radians or "degrees" in unit}
    return {} if looks_normalised(raw.boxes) else units


def ask(doubts: Doubts, layout: Layout, request: ReadRequest) -> InputError:
    """Return one question, each of whose answers settles all the doubts about a layout.

    The first has the likeliest answer to each doubt. Every other answer is in one of the rest.
    """
    offers: dict[str, str] = {}
    choices = product(*(enumerate(answers.items()) for answers in doubts.values()))
    for choice in sorted(choices, key=lambda choice: sum(rank > 0 for rank, _ in choice)):
        changes = [change for _, (_, own) in choice for change in own.items()]
        is_needed = sum(rank > 0 for rank, _ in choice) <= 1 or len(offers) < _MAX_OFFERS
        if is_needed and len(dict(changes)) == len(changes):
            columns = " ".join(dict(changes).get(k, name) for k, name in enumerate(layout))
            offers[columns] = ", ".join(text for _, (text, _) in choice)
    return request.which_columns("; ".join(doubts), offers)


def ask_about_fields(raw: RawBoxes, request: ReadRequest) -> None:
    """Raise a question if lists of boxes leave something open. Naming their columns settles it."""
    box = " ".join(BOX_COLUMNS[raw.fmt])
    if raw.corners is None and raw.angles is not None and np.nan_to_num(raw.angles).any():
        units = _units(raw.angles, raw)
        offers = {f"{box} {unit}": f"the angle is {text}" for unit, text in units.items()}
        cause = "the boxes have angles, whose unit is not given"
        raise request.which_columns(cause, offers | {box: "the angle is skipped"})
    if raw.doubt:
        cause, other = raw.doubt
        offers = {other: other, box: box} if other else {box: "the field is skipped"}
        raise request.which_columns(cause, offers)
