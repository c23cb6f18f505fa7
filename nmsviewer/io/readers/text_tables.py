"""Text with one box a line: YOLO and its relatives, CSV and TSV, with a header or without.

A YOLO row may hold more than a box: a rotated box, a polygon, keypoints or a track id.
"""

import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice

import numpy as np

from nmsviewer.io.common.data_yaml import is_data_yaml, keypoint_columns
from nmsviewer.io.common.files import is_image
from nmsviewer.io.common.raw_boxes import Doubt, LabelKind
from nmsviewer.io.readers import headers
from nmsviewer.io.readers.base import BoxFile, Format, ReadRequest, Sniffed
from nmsviewer.io.readers.cells import (
    BATCH_ROWS,
    SPACES,
    Row,
    batches,
    first_rows,
    holds_box,
    is_number,
    number,
    separator_of,
)
from nmsviewer.io.readers.headers import PackedTable
from nmsviewer.io.readers.layouts import ANY_MORE, Layout, parse_layout
from nmsviewer.io.readers.table import CellTable, TableBuilder
from nmsviewer.model import Array, InputError, Notice
from nmsviewer.runtime import task

_TOTAL = re.compile(r"((grand )?totals?|sum|mean|average):?", re.IGNORECASE)
_FILES_LOOKED_AT = 256
_WIDEST_PLAIN_ROW = 6
POLYGON = "class polygon"
"""The value of the columns option which says that long rows are outlines, and not keypoints."""
_ORIENTED_BOX = 9
_ROWS_LOOKED_AT = 50
_FRACTIONS = re.compile(r"(?:(?:[01](?:\.\d+)?|\d(?:\.\d+)?e-\d+)(?: |$)){4}")


@dataclass(frozen=True, kw_only=True, eq=False)
class TextTable:
    """The cells of one role's files of text, before their columns are given meanings."""

    table: CellTable
    header: list[str] | None
    """The bare name of each column, from `headers.header_names`."""
    headings: list[str]
    """The header as it is written, even if its names are not known."""
    packed: PackedTable | None
    """How the table was spread out, if each box was in one cell."""
    numbering: LabelKind
    had_long_rows: bool
    """Whether polygons or keypoints were reduced to boxes. Only YOLO's layout has those."""
    corners: Array | None
    """N x 4 x 2, if the rows were YOLO's rotated boxes."""
    difficult: Array | None
    """A mask of the rows that ended in the word `difficult`, if any did."""
    notices: list[Notice]
    left_out: tuple[str, ...] = ()
    are_records: bool = False
    """Whether the rows were records in JSON, so that the user may name their box alone."""
    doubt: Doubt | None = None


def _sniff(document: BoxFile) -> Sniffed | None:
    """Recognise a header of the usual names, or a row with a box in it."""
    if packed := PackedTable.of(document):
        return Sniffed(headers.has_scores(packed.names), not headers.has_images(packed.names))
    above: list[str] = []
    rows = first_rows(document)
    for position, row in enumerate(rows):
        if row[:3] == ["image", "kind", "cause"]:
            return None  # the table of errors that `explain` wrote
        if names := headers.header_names(row):
            has_images = headers.has_images(names) or any(map(is_image, rows[-1]))
            return Sniffed(_has_real_scores(names, rows[position + 1 :]), not has_images)
        if holds_box(row):
            if _is_header_of(above, row) and not any(map(is_image, row)):
                return None  # a table of something else, such as a training log or a sweep
            is_table = document.path.suffix.lower() != ".txt" and len(row) > _WIDEST_PLAIN_ROW
            if is_table or is_image(row[0]):
                return Sniffed(scored=len(row) > _WIDEST_PLAIN_ROW, one_image=False)
            numbers = [row[0], *filter(is_number, row[1:])]
            return Sniffed(_has_score(numbers), one_image=True)
        above = row
    return None


def _has_real_scores(names: list[str], rows: list[list[str]]) -> bool:
    """Return whether there are scores, and not only the 1 that Open Images gives its truth."""
    columns = [k for k, name in enumerate(names) if headers.MEANINGS.get(name) == "score"]
    scores = {number(row[k]) for row in rows for k in columns[:1] if k < len(row)}
    return bool(columns) and scores != {1}


def _is_header_of(above: list[str], row: list[str]) -> bool:
    """Return whether `above` has a word for each column of `row`, as a title would not."""
    words = [cell for cell in above if cell.strip() and not is_number(cell)]
    return len(above) == len(row) <= len(words) + 1 and not above[0].startswith("#")


def _read(documents: Iterable[BoxFile], request: ReadRequest) -> TextTable:
    """Read all the files as one table."""
    reader, documents = _TextReader(request), iter(documents)
    while some := list(islice(documents, _FILES_LOOKED_AT)):
        if not (reader.builder.width or request.columns) and _end_in_track_ids(some):
            reader.has_track_ids = True
        for document in some:
            reader.add(document)
    return reader.build()


TEXT = Format("text", (".txt", ".csv", ".tsv"), _sniff, _read, has_columns=True)


def says_polygons(request: ReadRequest) -> bool:
    """Return whether the user's columns say that long rows are outlines."""
    return " ".join((request.columns or "").lower().split()) == POLYGON


class _TextReader:
    """Adds one file after another to a table."""

    def __init__(self, request: ReadRequest) -> None:
        self.are_polygons = says_polygons(request)
        self.long_rows = _LongRows(request, 0 if self.are_polygons else _stated_keypoints(request))
        self.has_track_ids = False
        self.builder = TableBuilder(request.path)
        self.header: list[str] | None = None
        self.headings: list[str] = []
        self.packed: PackedTable | None = None
        self.difficult: set[tuple[int, int]] = set()
        self.numbering = LabelKind.EITHER
        self.given: Layout = ()
        if request.columns and not self.are_polygons:
            self.given = parse_layout(request.columns, request.role)
        if "image" in self.given and ANY_MORE not in self.given[: self.given.index("image")]:
            self.builder.text_columns = {self.given.index("image")}
        self.builder.has_images = "image" in self.given or "frame" in self.given
        self.builder.has_open_end = self.given[-1:] == (ANY_MORE,)

    def add(self, document: BoxFile) -> None:
        self.builder.files.append(document.ref)
        if document.path.suffix.lower() == ".txt":
            self.numbering = LabelKind.INDICES
        if packed := PackedTable.of(document):
            self.packed, self.headings = packed, packed.headings
            self._set_header(packed.names, document)
            spread = packed.rows(document)
            while rows := list(islice(spread, BATCH_ROWS)):
                task.current().check()
                self.builder.add(rows, pad=False)
            return
        if document.alone and not self.given:
            self.builder.text_columns = {0}  # with no header, only the first can be of images
        separator = separator_of(document)
        for count, batch in enumerate(batches(document, separator)):
            rows = self._below_header(batch, document) if count == 0 else batch
            if rows and self._is_total(rows[-1][1]):
                self.builder.skip(rows.pop()[0], harmless=True)
            if separator == SPACES or (separator == "\t" and not self.header):
                self.long_rows.look_at(cells for _, cells in rows)
                rows = [(line, self._tidy(cells, line)) for line, cells in rows]
            self.builder.add(rows, pad=separator != SPACES)

    def _below_header(self, rows: list[Row], document: BoxFile) -> list[Row]:
        above: list[str] = []
        for position, (_, cells) in enumerate(rows):
            if holds_box(cells):
                if not self.header and _is_header_of(above, cells):
                    self.headings = above
                break
            above = cells[1:] if cells[0] == "#" else cells
            if names := headers.header_names(above):
                self._set_header(names, document)
                self.headings = above
                return rows[position + 1 :]
        return rows

    def _set_header(self, names: list[str], document: BoxFile) -> None:
        if (self.header or names) != names or self.builder.width not in (None, len(names)):
            raise InputError(f"{document.path}: its header differs from the files before")
        self.header, self.builder.width = names, len(names)
        if not self.given:
            meanings = map(headers.MEANINGS.get, names)
            images = {k for k, meaning in enumerate(meanings) if meaning in ("image", "frame")}
            self.builder.text_columns, self.builder.has_images = images, bool(images)
        self.builder.has_header = True

    def _is_total(self, row: list[str]) -> bool:
        """Return whether this is a spreadsheet's row of sums. On receipts, 'total' is a class."""
        is_class = all(map(str.strip, row)) and not headers.has_images((self.header or [])[:1])
        return bool(_TOTAL.fullmatch(row[0].strip())) and not is_class

    def _tidy(self, row: list[str], line: int) -> list[str]:
        """Return the row with one cell for a class of several words, and a box for a polygon."""
        place = len(self.builder.files) - 1, line
        if row[-1].lower() == "difficult" and len(row) > max(5, len(self.given)):
            self.difficult.add(place)
            row = row[:-1]
        if self.has_track_ids and len(row) == _WIDEST_PLAIN_ROW:
            return row[:-1]
        width = len(self.given or self.header or ())
        if len(row) > (width or 5) and not row[0].startswith("#"):
            row = self._with_whole_names(row)
        return row if width or len(row) <= _WIDEST_PLAIN_ROW else self.long_rows.reduced(row, place)

    def _with_whole_names(self, row: list[str]) -> list[str]:
        """Return the row with the words of its class, such as `traffic light`, in one cell."""
        words = [position for position, cell in enumerate(row[:16]) if not is_number(cell)]
        if len(words) < 2 or not holds_box(row):
            return row
        if self._starts_with_image(row):
            words = [position for position in words if position]
        if len(words) < 2 or words[-1] - words[0] != len(words) - 1:
            return row
        return [*row[: words[0]], " ".join(row[words[0] : words[-1] + 1]), *row[words[-1] + 1 :]]

    def _starts_with_image(self, row: list[str]) -> bool:
        if self.given:
            return self.given[0] == "image"
        return headers.has_images(self.header[:1]) if self.header else is_image(row[0])

    def build(self) -> TextTable:
        self.long_rows.ask_if_unclear()
        table = self.builder.table()
        is_rotated = self.long_rows.are_rotated and table.width in (5, _WIDEST_PLAIN_ROW)
        marked = [place in self.difficult for place in _places(table)] if self.difficult else None
        return TextTable(
            table=table,
            header=self.header,
            headings=self.headings,
            packed=self.packed,
            numbering=self.numbering,
            had_long_rows=self.long_rows.were_met,
            corners=self.long_rows.corners_at(_places(table)) if is_rotated else None,
            difficult=None if marked is None else np.array(marked, bool),
            notices=self.builder.notices(),
        )


def _places(table: CellTable) -> Iterator[tuple[int, int]]:
    """Return the file and the line of each row."""
    lines = [] if table.lines is None else table.lines.tolist()
    return zip(table.file.tolist(), lines, strict=True)


def _stated_keypoints(request: ReadRequest) -> int | None:
    """Return how many numbers are keypoints in each row, if the dataset's data.yaml says."""
    source, path = request.source, request.path.absolute()
    given = [getattr(source, f"{request.role}_names"), source.names, source.truth, source.images]
    labels = [folder for folder in (path, *path.parents[:2]) if folder.name == "labels"]
    for file in filter(is_data_yaml, given + [folder.parent / "data.yaml" for folder in labels]):
        with suppress(InputError):
            if file and (columns := keypoint_columns(file, request.decoder)):
                return columns
    return None


def _end_in_track_ids(documents: list[BoxFile]) -> bool:
    """Return whether these are what Ultralytics' `track` saves with no scores.

    That is a file for each frame, such as yard_7.txt, in which a box that has a track ends in its
    id: a whole number that no other box of the frame has.
    """
    tracked = False
    for document in documents:
        if document.alone or not re.fullmatch(r".+_\d+", document.path.stem):
            return False
        rows = [row for line in document.text.splitlines() if (row := line.split())]
        ids = [row[5] for row in rows if len(row) == _WIDEST_PLAIN_ROW]
        if not all(map(str.isdecimal, ids)) or len(set(ids)) < len(ids):
            return False
        if not all(len(row) in (5, 6) and _FRACTIONS.fullmatch(" ".join(row[1:5])) for row in rows):
            return False
        tracked |= bool(ids)
    return tracked


def _has_score(row: list[str]) -> bool:
    """Return whether a row of a class and numbers ends in a score."""
    values = _values(row)
    if values is not None and (keypoints := _keypoints_in(values)):
        return len(values) > 4 + keypoints
    return (len(row) - 1) % 2 == 1  # after the class come pairs of coordinates


class _LongRows:
    """Reduces YOLO's rows of polygons, rotated boxes or keypoints to plain boxes."""

    def __init__(self, request: ReadRequest, keypoints: int | None) -> None:
        """`keypoints` is how many numbers in a row are keypoints, or None if nothing says."""
        self.request, self.role = request, request.role
        self._is_stated = keypoints is not None
        self._like_keypoints = 0
        self._keypoints = keypoints
        self._polygon_lengths: list[int] = []
        self._corners: dict[tuple[int, int], Array] = {}
        self._poses = 0

    @property
    def were_met(self) -> bool:
        """Whether any row was a polygon or had keypoints, which only YOLO's layout does."""
        return bool(self._poses or self._polygon_lengths)

    def look_at(self, rows: Iterable[list[str]]) -> None:
        """Decide from the first long rows whether they hold keypoints, which all have as many."""
        if self._keypoints is not None:
            return
        long = [row for row in islice(rows, _ROWS_LOOKED_AT) if len(row) > _WIDEST_PLAIN_ROW]
        counts = [_keypoints_in(values) for row in long if (values := _values(row)) is not None]
        if counts:
            most = max(counts)
            self._keypoints = most if counts.count(most) * 2 >= len(counts) else 0

    def reduced(self, row: list[str], place: tuple[int, int]) -> list[str]:
        """Return `class cx cy w h [score]` if the row is one of those, or else the row itself.

        `place` is the position of its file, and its line.
        """
        if (values := _values(row)) is None:
            return row
        end = 5 + (self._keypoints or 0)
        if self._keypoints and end <= len(row) <= end + 2 * (self.role == "candidates"):
            self._poses += 1
            return row[:5] + row[end : end + 1]
        if not _are_normalised(values[:5]):
            return row
        if self.role == "candidates" and len(values) == 6:  # a triangle would also have a score
            return row[:-1] if row[-1].isdecimal() else row
        if self.role == "candidates" and len(values) == 10 and row[-1].isdecimal():
            row, values = row[:-1], values[:-1]  # a rotated box, its score and a track id
        points, score = values[: len(values) // 2 * 2], row[1 + len(values) // 2 * 2 :]
        if not _are_normalised(points):
            return row
        self._polygon_lengths.append(len(row))
        if not self._is_stated and len(self._polygon_lengths) <= _ROWS_LOOKED_AT:
            pairs = points.reshape(-1, 2)
            self._like_keypoints += _share_inside(pairs[2:], points) > 0.7 and _laps(pairs) > 1.05
        if len(points) == 8:
            self._corners[place] = points
        low, high = points.reshape(-1, 2).min(axis=0), points.reshape(-1, 2).max(axis=0)
        return [row[0], *map(repr, [*((low + high) / 2).tolist(), *(high - low).tolist()]), *score]

    @property
    def are_rotated(self) -> bool:
        """Whether the polygons are rotated boxes. Among outlines, four points are an outline."""
        return 0 < len(self._corners) == len(self._polygon_lengths)

    def corners_at(self, places: Iterable[tuple[int, int]]) -> Array:
        """Return the corners of the rows at `places`; NaN for a plain box."""
        none = np.full(8, np.nan)
        return np.reshape([self._corners.get(place, none) for place in places], (-1, 4, 2))

    def ask_if_unclear(self) -> None:
        """Raise a question if the polygons could as well be boxes with keypoints."""
        lengths = self._polygon_lengths
        if len(set(lengths)) != 1 or lengths[0] <= _ORIENTED_BOX + 1:
            return
        if 2 * self._like_keypoints <= min(len(lengths), _ROWS_LOOKED_AT):
            return
        offers = {"class cx cy w h ...": "boxes with keypoints", POLYGON: "polygons"}
        if self.role == "candidates":
            scored = {"class cx cy w h ... score": "boxes with keypoints and a score"}
            offers = offers | scored if lengths[0] % 2 else scored | offers
        raise self.request.which_columns(
            "the rows may be polygons, or boxes with keypoints", offers
        )


def _values(row: list[str]) -> Array | None:
    """Return the numbers after the class, if they are more than a box and a score."""
    with suppress(ValueError):
        return np.array(row[1:], np.float64) if len(row) > _WIDEST_PLAIN_ROW else None
    return None


def _are_normalised(values: Array) -> bool:
    return bool(np.abs(values - 0.5).max() < 1)


def _share_inside(points: Array, box: Array) -> float:
    """Return the share of N x 2 points in a cx cy w h box. A missing keypoint is 0 0."""
    inside = (np.abs(points - box[:2]) <= 0.6 * box[2:4]).all(axis=1)[points.any(axis=1)]
    return float(inside.mean()) if len(inside) else 1.0


def _keypoints_in(values: Array) -> int:
    """Return how many numbers after the box are triples of x, y and visibility, or else 0."""
    count = (len(values) - 4) // 3 * 3
    triples = values[4 : 4 + count].reshape(-1, 3)
    if not (count and _are_normalised(values[:4]) and values[2:4].min() > 0 and (values % 1).any()):
        return 0
    if np.isin(triples[:, 2], (0, 1, 2)).all() and (len(values) == 4 + count or count > 6):
        return count
    # A model's visibilities are fractions. Its points lie in the box and, read in pairs, zigzag.
    inside = _share_inside(triples[:, :2], values)
    pairs = values[: len(values) // 2 * 2].reshape(-1, 2)
    if _share_inside(pairs[2:], values) >= inside:  # they may be keypoints with no visibility
        return 0
    return count if count >= 12 and inside > 0.7 and _laps(pairs) > max(1.5, count / 20) else 0


def _laps(points: Array) -> float:
    """Return a closed path's length in laps of its box: 1 if it is convex, more if it zigzags."""
    steps = np.abs(points - np.roll(points, 1, axis=0)).sum()
    return float(steps / max(2 * np.ptp(points, axis=0).sum(), 1e-9))
