"""Text with one box a line: YOLO and its relatives, CSV and TSV, with a header or without.

A YOLO row may hold more than a box: a rotated box, a polygon, keypoints or a track id.
"""

import re
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, field, replace
from itertools import islice

import numpy as np

from nmsviewer.io.common.data_yaml import is_data_yaml, keypoint_columns
from nmsviewer.io.common.files import is_image
from nmsviewer.io.common.raw_boxes import Doubt, LabelKind
from nmsviewer.io.readers import cells
from nmsviewer.io.readers.base import BoxFile, Format, ReadRequest, Sniffed
from nmsviewer.io.readers.cells import SPACES, Row, holds_box, is_number
from nmsviewer.io.readers.headers import BoxCell, has_images, header_names, meanings_of, unpacked
from nmsviewer.io.readers.layouts import ANY_MORE, Layout, given_layout
from nmsviewer.io.readers.line_formats import all_numbers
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
_TRACKED = re.compile(r"\S+( ([01](\.\d+)?|\d(\.\d+)?e-\d+)){4}( (?P<id>\d+))?")


@dataclass(kw_only=True, eq=False)
class TextTable:
    """The cells of one role's files of text, before their columns are given meanings."""

    table: CellTable = field(init=False)
    header: list[str] = field(default_factory=list)
    """The bare name of each column, from `header_names`."""
    headings: list[str] = field(default_factory=list)
    """The header as it is written, even if its names are not known."""
    box_cell: BoxCell | None = None
    numbering: LabelKind = LabelKind.EITHER
    had_long_rows: bool = False
    """Whether polygons or keypoints were reduced to boxes. Only YOLO's layout has those."""
    notices: list[Notice] = field(default_factory=list)
    are_records: bool = False
    """Whether the rows were records in JSON, so that the user may name their box alone."""
    doubt: Doubt | None = None


def _sniff(document: BoxFile) -> Sniffed | None:
    """Recognise a header of the usual names, or a row with a box in it."""
    if packed := unpacked(document):
        return Sniffed("score" in meanings_of(packed.names), not has_images(packed.names))
    above: list[str] = []
    rows = cells.first_rows(document)
    for position, row in enumerate(rows):
        if row[:3] == ["image", "kind", "cause"] or row[0] == "P0:":
            return None  # the errors that `explain` wrote, or the cameras beside KITTI's labels
        if names := header_names(row):
            columns = [k for k, meaning in enumerate(meanings_of(names)) if meaning == "score"]
            scores = (cell for r in rows[position + 1 :] for k in columns for cell in r[k : k + 1])
            # Open Images gives each object of its truth a confidence of 1.
            scored = bool(columns) and set(map(cells.number, scores)) != {1}
            return Sniffed(scored, not (has_images(names) or any(map(is_image, rows[-1]))))
        if holds_box(row):
            if _is_header_of(above, row) and not any(map(is_image, row)):
                return None  # a table of something else, such as a training log or a sweep
            is_table = document.path.suffix.lower() != ".txt" and len(row) > _WIDEST_PLAIN_ROW
            if is_table or is_image(row[0]):
                return Sniffed(len(row) > _WIDEST_PLAIN_ROW and "object" not in row[5:6], False)
            count = sum(map(is_number, row[1:]))
            keypoints = _keypoints_in(_values(row))
            # After the class come pairs of coordinates, or a box and its keypoints.
            return Sniffed(count > 4 + keypoints if keypoints else count % 2 == 1, one_image=True)
        above = row
    return None


def _is_header_of(above: list[str], row: list[str]) -> bool:
    """Return whether `above` has a word for each column of `row`, as a title would not."""
    words = [cell for cell in above if cell.strip() and not is_number(cell)]
    return len(above) == len(row) <= len(words) + 1 and not above[0].startswith("#")


def _read(documents: Iterable[BoxFile], request: ReadRequest) -> TextTable:
    """Read all the files as one table."""
    reader, documents = _TextReader(request), iter(documents)
    is_plain = not request.columns
    while some := list(islice(documents, _FILES_LOOKED_AT)):
        if is_plain and any(document.text.strip() for document in some):
            reader.has_track_ids, is_plain = _end_in_track_ids(some), False
        for document in some:
            reader.add(document)
    return reader.build()


TEXT = Format((".txt", ".csv", ".tsv"), _sniff, _read, has_columns=True)


def says_polygons(request: ReadRequest) -> bool:
    """Return whether the user's columns say that long rows are outlines."""
    return " ".join(request.columns.lower().split()) == POLYGON


class _TextReader:
    """Adds one file after another to a table."""

    def __init__(self, request: ReadRequest) -> None:
        self.text, self.builder = TextTable(), TableBuilder(request.path)
        self.long_rows = _LongRows(request)
        self.has_track_ids = False
        self.difficult: set[tuple[int, int]] = set()
        self.given: Layout = () if says_polygons(request) else given_layout(request)
        if "image" in self.given and ANY_MORE not in self.given[: self.given.index("image")]:
            self.builder.text_columns = {self.given.index("image")}
        self.builder.has_images = "image" in self.given or "frame" in self.given
        self.builder.has_open_end = self.given[-1:] == (ANY_MORE,)

    def add(self, document: BoxFile) -> None:
        self.builder.files.append(document.ref)
        if document.path.suffix.lower() == ".txt":
            self.text.numbering = LabelKind.INDICES
        if packed := unpacked(document):
            self._set_header(packed.names, packed.headings, document)
            self.text.box_cell = packed.box_cell
            while rows := list(islice(packed.rows, cells.BATCH_ROWS)):
                task.current().check()
                self.builder.add(rows, pad=False)
            return
        if document.alone and not self.given:
            self.builder.text_columns = {0}  # with no header, only the first can be of images
        separator = cells.separator_of(document)
        for count, batch in enumerate(cells.batches(document, separator)):
            rows = self._below_header(batch, document) if count == 0 else batch
            if rows and self._is_total(rows[-1][1]):
                rows.pop()
            if separator == SPACES or (separator == "\t" and not self.text.header):
                self.long_rows.look_at(row for _, row in rows)
                rows = [(line, self._tidy(row, line)) for line, row in rows]
            self.builder.add(rows, pad=separator != SPACES)

    def _below_header(self, rows: list[Row], document: BoxFile) -> list[Row]:
        above: list[str] = []
        for position, (_, row) in enumerate(rows):
            if holds_box(row):
                if not self.text.header and _is_header_of(above, row):
                    self.text.headings = above
                break
            above = row[1:] if row[0] == "#" else row
            if names := header_names(above):
                self._set_header(names, above, document)
                return rows[position + 1 :]
        return rows

    def _set_header(self, names: list[str], headings: list[str], document: BoxFile) -> None:
        if (self.text.header or names) != names or self.builder.width not in (None, len(names)):
            raise InputError(f"{document.path}: its header differs from the files before")
        self.text.header, self.text.headings = names, headings
        self.builder.width, self.builder.has_header = len(names), True
        if not self.given:
            images = {k for k, name in enumerate(names) if has_images([name])}
            self.builder.text_columns, self.builder.has_images = images, bool(images)

    def _is_total(self, row: list[str]) -> bool:
        """Return whether this is a spreadsheet's row of sums. On receipts, 'total' is a class."""
        is_class = all(map(str.strip, row)) and not has_images(self.text.header[:1])
        return bool(_TOTAL.fullmatch(row[0].strip())) and not is_class

    def _tidy(self, row: list[str], line: int) -> list[str]:
        """Return the row with one cell for a class of several words, and a box for a polygon."""
        place = len(self.builder.files) - 1, line
        if row[-1].lower() == "difficult" and len(row) > max(5, len(self.given)):
            self.difficult.add(place)
            row = row[:-1]
        if self.has_track_ids and len(row) == _WIDEST_PLAIN_ROW:
            return row[:-1]
        width = len(self.given or self.text.header)
        if len(row) > (width or 5) and row[0][:1] != "#" and re.search(r"[^\d.-]", "".join(row)):
            row = self._with_whole_names(row)
        return row if width or len(row) <= _WIDEST_PLAIN_ROW else self.long_rows.reduced(row, place)

    def _with_whole_names(self, row: list[str]) -> list[str]:
        """Return the row with the words of its class, such as `traffic light`, in one cell."""
        words = [position for position, cell in enumerate(row[:16]) if not is_number(cell)]
        named = [*self.given[:1]] or self.text.header[:1]
        if len(words) > 1 and (has_images(named) if named else is_image(row[0])):
            words = [position for position in words if position]
        if len(words) < 2 or words[-1] - words[0] != len(words) - 1 or not holds_box(row):
            return row
        return [*row[: words[0]], " ".join(row[words[0] : words[-1] + 1]), *row[words[-1] + 1 :]]

    def build(self) -> TextTable:
        self.long_rows.ask_if_unclear()
        table, corners, extras = self.builder.table(), self.long_rows.corners, dict[str, Array]()
        if table.lines is not None and (corners or self.difficult):
            places = list(zip(table.file.tolist(), table.lines.tolist(), strict=True))
            if self.difficult:
                extras["difficult"] = np.array([place in self.difficult for place in places])
            # Among outlines, four points are an outline, and not a rotated box.
            if corners and len(corners) == len(self.long_rows.lengths) and table.width in (5, 6):
                points = [corners.get(place, np.full(8, np.nan)) for place in places]
                extras["corners"] = np.reshape(points, (-1, 4, 2))
        self.text.table = replace(table, extras=extras)
        self.text.had_long_rows = self.long_rows.were_met
        return self.text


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
    ids = []
    for document in documents:
        lines = filter(None, map(str.split, document.text.splitlines()))
        is_frame = not document.alone and re.fullmatch(r".+_\d+", document.path.stem)
        if not is_frame or not all(rows := [_TRACKED.fullmatch(" ".join(line)) for line in lines]):
            return False
        ids += [(document.name, row["id"]) for row in rows if row and row["id"]]
    return 0 < len(ids) == len(set(ids))


class _LongRows:
    """Reduces YOLO's rows of polygons, rotated boxes or keypoints to plain boxes."""

    def __init__(self, request: ReadRequest) -> None:
        self._request, self._are_results = request, request.role == "candidates"
        self._keypoints = 0 if says_polygons(request) else _stated_keypoints(request)
        """How many numbers in a row are keypoints, or None while nothing says."""
        self._is_stated, self._like_keypoints = self._keypoints is not None, 0
        self.were_met = False
        self.lengths: list[int] = []
        """The length of each row that was a polygon."""
        self.corners: dict[tuple[int, int], Array] = {}
        """The polygons of four points, by the position of their file and their line."""

    def look_at(self, rows: Iterable[list[str]]) -> None:
        """Decide from the first long rows whether they hold keypoints, which all have as many."""
        first = islice(rows, _ROWS_LOOKED_AT if self._keypoints is None else 0)
        long = (_values(row) for row in first if len(row) > _WIDEST_PLAIN_ROW)
        if counts := [_keypoints_in(values) for values in long if len(values)]:
            most = max(counts)
            self._keypoints = most if counts.count(most) * 2 >= len(counts) else 0

    def reduced(self, row: list[str], place: tuple[int, int]) -> list[str]:
        """Return `class cx cy w h [score]` if the row is one of those, or else the row itself."""
        values, end = _values(row), 5 + (self._keypoints or 0)
        if len(values) and self._keypoints and end <= len(row) <= end + 2 * self._are_results:
            self.were_met = True
            return row[:5] + row[end : end + 1]
        if not _are_normalised(values[:5]):
            return row
        if self._are_results and len(values) == 6:  # a triangle would also have a score
            return row[:-1] if row[-1].isdecimal() else row
        if self._are_results and len(values) == 10 and row[-1].isdecimal():
            row, values = row[:-1], values[:-1]  # a rotated box, its score and a track id
        points, score = values[: len(values) // 2 * 2], row[1 + len(values) // 2 * 2 :]
        if not _are_normalised(points):
            return row
        self.were_met, pairs = True, points.reshape(-1, 2)
        self.lengths.append(len(row))
        if not self._is_stated and len(self.lengths) <= _ROWS_LOOKED_AT:
            self._like_keypoints += _share_inside(pairs[2:], points) > 0.7 and _laps(pairs) > 1.05
        if len(pairs) == 4:
            self.corners[place] = points
        low, high = pairs.min(axis=0), pairs.max(axis=0)
        return [row[0], *map(repr, [*((low + high) / 2).tolist(), *(high - low).tolist()]), *score]

    def ask_if_unclear(self) -> None:
        """Raise a question if the polygons could as well be boxes with keypoints."""
        lengths, cause = self.lengths, "the rows may be polygons, or boxes with keypoints"
        are_alike = len(set(lengths)) == 1 and lengths[0] > _ORIENTED_BOX + 1
        if are_alike and 2 * self._like_keypoints > min(len(lengths), _ROWS_LOOKED_AT):
            offers = {"class cx cy w h ...": "boxes with keypoints", POLYGON: "polygons"}
            if self._are_results:
                scored = {"class cx cy w h ... score": "boxes with keypoints and a score"}
                offers = offers | scored if lengths[0] % 2 else scored | offers
            raise self._request.which_columns(cause, offers)


def _values(row: list[str]) -> Array:
    """Return the numbers after the class if they are more than a box and a score, or else none."""
    return np.array(all_numbers(row[1:]) if len(row) > _WIDEST_PLAIN_ROW else [], np.float64)


def _are_normalised(values: Array) -> bool:
    return bool(len(values) and np.abs(values - 0.5).max() < 1)


def _share_inside(points: Array, box: Array) -> float:
    """Return the share of N x 2 points in a cx cy w h box. A missing keypoint is 0 0."""
    inside = (np.abs(points - box[:2]) <= 0.6 * box[2:4]).all(axis=1)[points.any(axis=1)]
    return float(inside.mean()) if len(inside) else 1.0


def _keypoints_in(values: Array) -> int:
    """Return how many numbers after the box are triples of x, y and visibility, or else 0."""
    count = max(len(values) - 4, 0) // 3 * 3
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
