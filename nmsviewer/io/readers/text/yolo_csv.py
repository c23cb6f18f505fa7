"""Text with one box a line: YOLO and its relatives, CSV and TSV, with a header or without."""

import re
from collections.abc import Iterable
from dataclasses import replace
from functools import cache
from itertools import islice

import numpy as np

from nmsviewer.io.common.files import is_image
from nmsviewer.io.common.raw_boxes import ImageRef, Numbering, RawBoxes, reversed_rows
from nmsviewer.io.readers.base import Document, Request, Sniffed
from nmsviewer.io.readers.text import headers, infer_columns, named_columns, tokenize, yolo_rows
from nmsviewer.io.readers.text.infer_columns import Guess
from nmsviewer.io.readers.text.packed import PackedTable
from nmsviewer.io.readers.text.table import ANY_MORE, Table, boxes_from_table, parse_layout
from nmsviewer.io.readers.text.table_builder import TableBuilder
from nmsviewer.io.readers.text.tokenize import SPACES, Row, is_number, number
from nmsviewer.io.readers.text.yolo_rows import WIDEST_PLAIN_ROW
from nmsviewer.model import InputError
from nmsviewer.runtime import task

_TOTAL = re.compile(r"((grand )?totals?|sum|mean|average):?", re.IGNORECASE)
_FILES_LOOKED_AT = 256
_CLASS_FIRST = ("class box", "class box score", "class score box")
_BOX_FIRST = ("box", "box score", "box score class")


def sniff(document: Document) -> Sniffed | None:
    """Recognise a header of the usual names, or a row with a box in it."""
    if packed := PackedTable.of(document):
        return Sniffed(headers.has_scores(packed.names), not headers.has_images(packed.names))
    above: list[str] = []
    rows = tokenize.first_rows(document)
    for position, row in enumerate(rows):
        if row[:3] == ["image", "kind", "cause"]:
            return None  # the table of errors that `explain` wrote
        if names := headers.header_names(row):
            has_images = headers.has_images(names) or any(map(is_image, rows[-1]))
            return Sniffed(_has_real_scores(names, rows[position + 1 :]), not has_images)
        if tokenize.holds_box(row):
            if _is_header_of(above, row) and not any(map(is_image, row)):
                return None  # a table of something else, such as a training log or a sweep
            is_table = document.path.suffix.lower() != ".txt" and len(row) > WIDEST_PLAIN_ROW
            if is_table or is_image(row[0]):
                return Sniffed(scored=len(row) > WIDEST_PLAIN_ROW, one_image=False)
            numbers = [row[0], *filter(is_number, row[1:])]
            return Sniffed(yolo_rows.has_score(numbers), one_image=True)
        above = row
    return None


def _has_real_scores(names: list[str], rows: list[list[str]]) -> bool:
    """Open Images gives every object of its truth a confidence of 1."""
    columns = [k for k, name in enumerate(names) if headers.meaning_of(name) == "score"]
    scores = {number(row[k]) for row in rows for k in columns[:1] if k < len(row)}
    return bool(columns) and scores != {1}


def _is_header_of(above: list[str], row: list[str]) -> bool:
    """Whether `above` has a word for each column of `row`, as a title would not."""
    words = [cell for cell in above if cell.strip() and not is_number(cell)]
    return len(above) == len(row) <= len(words) + 1 and not above[0].startswith("#")


def read(documents: Iterable[Document], request: Request) -> RawBoxes:
    """Read all the files as one table."""
    reader = _Reader(request)
    documents = iter(documents)
    while some := list(islice(documents, _FILES_LOOKED_AT)):
        if not (reader.builder.width or request.columns) and yolo_rows.end_in_track_ids(some):
            reader.has_track_ids = True
        for document in some:
            reader.add(document)
    return reader.build()


class _Reader:
    def __init__(self, request: Request) -> None:
        keypoints = yolo_rows.stated_keypoints(request)
        if " ".join((request.columns or "").lower().split()) == yolo_rows.POLYGON:
            source = replace(request.source, **{f"{request.role}_columns": None})
            request, keypoints = replace(request, source=source), 0
        self.request = request
        self.has_track_ids = False
        self.builder = TableBuilder(request.path)
        self.long_rows = yolo_rows.LongRows(request, keypoints)
        self.find = cache(request.images.find)
        self.header: list[str] | None = None
        self.packed: PackedTable | None = None
        self.difficult: set[tuple[int, int]] = set()
        self.numbering = Numbering.EITHER
        self.given = parse_layout(request.columns, request.role) if request.columns else ()
        if "image" in self.given and ANY_MORE not in self.given[: self.given.index("image")]:
            self.builder.text_columns = {self.given.index("image")}

    def add(self, document: Document) -> None:
        self.builder.files.append(document.ref)
        if document.path.suffix.lower() == ".txt":
            self.numbering = Numbering.INDICES
        if packed := PackedTable.of(document):
            self.packed = packed
            self._set_header(packed.names, document)
            spread = packed.rows(document)
            while rows := list(islice(spread, tokenize.BATCH_ROWS)):
                task.current().check()
                self.builder.add(rows, pad=False)
            return
        if document.alone and not self.given:
            self.builder.text_columns = {0}  # with no header, only the first can be of images
        separator = tokenize.separator_of(document)
        for count, batch in enumerate(tokenize.batches(document, separator)):
            rows = self._below_header(batch, document) if count == 0 else batch
            if rows and self._is_total(rows[-1][1]):
                self.builder.skip(rows.pop()[0], harmless=True)
            if separator == SPACES or (separator == "\t" and not self.header):
                self.long_rows.look_at(cells for _, cells in rows)
                rows = [(line, self._tidy(cells, line)) for line, cells in rows]
            self.builder.add(rows, pad=separator != SPACES)

    def _below_header(self, rows: list[Row], document: Document) -> list[Row]:
        for position, (_, cells) in enumerate(rows):
            if tokenize.holds_box(cells):
                break
            if names := headers.header_names(cells[1:] if cells[0] == "#" else cells):
                self._set_header(names, document)
                return rows[position + 1 :]
        return rows

    def _set_header(self, names: list[str], document: Document) -> None:
        if (self.header or names) != names or self.builder.width not in (None, len(names)):
            raise InputError(f"{document.path}: its header differs from the files before")
        self.header, self.builder.width = names, len(names)
        if not self.given:
            meanings = map(headers.meaning_of, names)
            self.builder.text_columns = {k for k, m in enumerate(meanings) if m == "image"}
        self.builder.has_header = True

    def _is_total(self, row: list[str]) -> bool:
        """A spreadsheet's last row of sums. 'total' is also a class, on receipts."""
        is_class = all(map(str.strip, row)) and not headers.has_images((self.header or [])[:1])
        return bool(_TOTAL.fullmatch(row[0].strip())) and not is_class

    def _tidy(self, row: list[str], line: int) -> list[str]:
        """One cell for a class of several words, and a box for a polygon."""
        place = len(self.builder.files) - 1, line
        if row[-1].lower() == "difficult" and len(row) > max(5, len(self.given)):
            self.difficult.add(place)
            row = row[:-1]
        if self.has_track_ids and len(row) == WIDEST_PLAIN_ROW:
            return row[:-1]
        width = len(self.given or self.header or ())
        if len(row) > (width or 5) and not row[0].startswith("#"):
            row = self._with_whole_names(row)
        return row if width or len(row) <= WIDEST_PLAIN_ROW else self.long_rows.reduced(row, place)

    def _with_whole_names(self, row: list[str]) -> list[str]:
        words = [position for position, cell in enumerate(row[:16]) if not is_number(cell)]
        if len(words) < 2 or not tokenize.holds_box(row):
            return row
        if self.given[:1] == ("image",) or (not self.given and self._is_image(row[0])):
            words = [position for position in words if position]
        if len(words) < 2 or words[-1] - words[0] != len(words) - 1:
            return row
        return [*row[: words[0]], " ".join(row[words[0] : words[-1] + 1]), *row[words[-1] + 1 :]]

    def _is_image(self, cell: str) -> bool:
        if self.header:
            return headers.has_images(self.header[:1])
        return is_image(cell) or bool(self.find(ImageRef(cell)))

    def build(self) -> RawBoxes:
        self.long_rows.ask_if_unclear()
        table = self.builder.table()
        if self.header and not self.given and len(table.values):
            raw = self._by_header(table, self.header)
        elif self.long_rows.are_rotated and table.width in (5, WIDEST_PLAIN_ROW):
            raw = self._as_rotated(table)
        else:
            table = table if table.width == len(self.given) else table.without_blank_columns()
            is_usual = _is_yolos if self.long_rows.were_met else _is_usual
            raw = infer_columns.infer_columns(table, self.request, is_usual, self.numbering)
        if self.header and not len(table.values) and headers.has_images(self.header):
            raw = replace(raw, refs=[])
        if self.difficult and table.lines is not None:
            places = zip(table.file.tolist(), table.lines.tolist(), strict=True)
            raw = replace(raw, difficult=np.array([p in self.difficult for p in places]))
        raw = replace(raw, lists_images=False).without_blank_rows()
        if self.packed:
            raw = raw.take(np.flatnonzero(~np.isnan(raw.boxes).all(axis=1)))
        return raw.with_notices(*self.builder.notices())

    def _as_rotated(self, table: Table) -> RawBoxes:
        assert table.lines is not None
        layout = ("class", "cx", "cy", "w", "h", "score")[: table.width]
        places = zip(table.file.tolist(), table.lines.tolist(), strict=True)
        raw = boxes_from_table(table, layout, self.numbering)
        return replace(raw, corners=self.long_rows.corners_at(places), normalised=True)

    def _by_header(self, table: Table, header: list[str]) -> RawBoxes:
        if not self.packed:
            return named_columns.read_by_header(table, header, self.request)
        if self.packed.is_stated:
            raw = named_columns.read_by_header(table, header, self.request)
            if np.count_nonzero(reversed_rows(raw.boxes, raw.fmt)) * 10 <= len(raw):
                columns = " ".join(headers.layout_of(header, table))
                return raw.with_notices(infer_columns.convention_notice(columns, self.request))
        return named_columns.read_by_header(table, header, self.request, any_format=True)


def _is_yolos(guess: Guess) -> bool:
    return guess.fmt == "cxcywh" and guess.order in ("class box", "class box score")


def _is_usual(guess: Guess) -> bool:
    """The well-known conventions: YOLO's when normalised, and from the top left in pixels."""
    if guess.normalised:
        return guess.fmt == "cxcywh" and guess.order in _CLASS_FIRST
    if guess.layout[0] == "image" and guess.order == "box class":  # keras-retinanet's CSV
        return guess.fmt != "cxcywh"
    return guess.fmt != "cxcywh" and guess.order in (*_CLASS_FIRST, *_BOX_FIRST)
