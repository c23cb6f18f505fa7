"""A table of numbers and words, and building one from rows of text, some of which do not fit."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import islice
from typing import NamedTuple, Self

import numpy as np

from nmsviewer.io.common import limits
from nmsviewer.io.common.files import is_image
from nmsviewer.io.common.raw_boxes import ImageRef, distinct, is_missing
from nmsviewer.io.readers.cells import BATCH_ROWS, Row, holds_box, is_number, number
from nmsviewer.model import Array, InputError
from nmsviewer.model.text import pluralize

_NAME_LIKE = re.compile(r"0\d|\d{16}")
"""Matches digits that are a name: as numbers, 000139 and 20240101120000123 would lose digits."""
_PLAIN_INTEGER = re.compile(r"0|[1-9][0-9]{0,14}")
_NAMES_IMAGE = re.compile(
    r"\b(frame|image|img|cam(era)?|page)[\W_]*(id|no)?[\W_]*\d|\S\.(jpe?g|png|bmp|webp|tiff?)\b",
    re.I,
)
"""Matches a line such as "# frame 12", or "Processing a.jpg"."""
_OPENING_ROWS, _SEARCHED_ROWS = 100, 10_000


class Words(NamedTuple):
    """The cells of a column that are not plain numbers."""

    codes: Array
    """For each row, a position in `words`, or -1 where the cell is a number or blank."""
    words: list[str]

    @property
    def is_blank(self) -> Array:
        """A mask of the blank cells, among those that `CellTable.texts` gives."""
        return np.array([not word for word in self.words], bool)[self.codes]


@dataclass(frozen=True, eq=False)
class CellTable:
    """The cells of one or more files, as numbers and words."""

    values: Array
    """Rows x columns; NaN where a cell holds no number."""
    files: Sequence[ImageRef]
    file: Array
    """Each row's position in `files`."""
    lines: Array | None = None
    words: Mapping[int, Words] = field(default_factory=dict)
    extras: Mapping[str, Array] = field(default_factory=dict)
    """The columns of `RawBoxes` that the rows gave in some other way than by a cell."""
    left_out: tuple[str, ...] = ()
    """For each row that could not be used, its place and what is wrong with it."""

    @property
    def width(self) -> int:
        return int(self.values.shape[1])

    def place(self, row: int) -> str:
        """Return where a user can find a row."""
        file = self.files[self.file[row]].file
        return f"{file}, row {row + 1}" if self.lines is None else f"{file}, line {self.lines[row]}"

    def take(self, rows: Array | slice) -> Self:
        """Return the rows that a mask or a slice selects."""
        words = {column: Words(w.codes[rows], w.words) for column, w in self.words.items()}
        lines = None if self.lines is None else self.lines[rows]
        extras = {name: column[rows] for name, column in self.extras.items()}
        taken = replace(self, values=self.values[rows], file=self.file[rows], lines=lines)
        return replace(taken, words=words, extras=extras)

    def without(self, rows: Array, fault: str) -> Self:
        """Leave out the rows that a mask selects, which have this fault."""
        faults = tuple(f"{self.place(row)}: {fault}" for row in np.flatnonzero(rows).tolist())
        return replace(self.take(~rows), left_out=self.left_out + faults) if faults else self

    def has_numbers(self, column: int) -> Array:
        """Return a mask of a column's cells that are numbers."""
        return np.asarray(~np.isnan(self.values[:, column]))

    def is_words(self, column: int) -> bool:
        """Return whether fewer than half of a column's cells are numbers, and some are text."""
        return column in self.words and bool(self.has_numbers(column).sum() * 2 < len(self.values))

    def has_image_names(self, column: int) -> bool:
        """Return whether a column holds names of image files."""
        return column in self.words and any(map(is_image, self.words[column].words[:100]))

    def without_blank_columns(self) -> Self:
        """Drop the blank columns that spreadsheets leave at either edge."""
        filled = [k for k in range(self.width) if k in self.words or self.has_numbers(k).any()]
        first, end = min(filled, default=0), max(filled, default=-1) + 1
        words = {column - first: words for column, words in self.words.items()}
        return replace(self, values=self.values[:, first:end], words=words)

    def with_first_word_apart(self) -> Self:
        """Split the first column, all of whose cells are several words, after the first word."""
        codes, cells = self.words[0]
        words = {column + 1: own for column, own in self.words.items()}
        for column in (0, 1):
            parts, positions = distinct([cell.split(" ", 1)[column] for cell in cells])
            words[column] = Words(np.where(codes < 0, -1, positions[codes]), parts)
        return replace(self, values=np.insert(self.values, 0, np.nan, axis=1), words=words)

    def numbers(self, column: int, meaning: str) -> Array:
        """Return a column of numbers, NaN for stray text. If most is text, refuse `meaning`."""
        if column in self.words:
            codes, words = self.words[column]
            is_text = np.array([not is_missing(word) for word in words] + [False])
            wrong = is_text[codes] & np.isnan(self.values[:, column])
            if np.count_nonzero(wrong) * 2 > len(wrong):
                row = int(wrong.argmax())
                cell = words[codes[row]][:80]
                raise InputError(f"{self.place(row)}: {meaning} is {cell!r}, not a number")
        return self.values[:, column]

    def first_rows(self, count: int) -> list[tuple[str, ...]]:
        """Return as text the cells of the first rows that hold a box, if any rows do."""
        rows = np.flatnonzero(np.count_nonzero(~np.isnan(self.values[:_SEARCHED_ROWS]), axis=1) > 3)
        first = self.take(rows[:count] if len(rows) else slice(count))
        columns = [first.texts(column) for column in range(self.width)]
        return [tuple(words[codes[k]] for codes, words in columns) for k in range(len(first.file))]

    def texts(self, column: int) -> Words:
        """Return every cell of a column as text, '' for a blank one."""
        codes, words = self.words.get(column) or (np.full(len(self.values), -1, np.int32), [])
        plain = codes < 0
        numbers, positions = np.unique(self.values[plain, column], return_inverse=True)
        codes = codes.copy()
        codes[plain] = len(words) + positions
        written = ["" if n != n else str(n).removesuffix(".0") for n in numbers.tolist()]
        return Words(codes, words + written)


class TableBuilder:
    """Collects rows of text, and turns them into numbers a batch at a time to save memory."""

    def __init__(self, where: object) -> None:
        self.where = where
        self.width: int | None = None
        """Unless a header sets this, most of the first rows that hold a box give it."""
        self.files: list[ImageRef] = []
        self.text_columns: set[int] = set()
        """The columns that may be of images, whose cells stay as written: 34e21 is no number."""
        self.has_header = False
        """Below a header, a row with only an image's name is an image, and not a title."""
        self.has_open_end = False
        """Whether the last columns are skipped, so that rows may differ in how many they have."""
        self.has_images = False
        """Whether a column is known to name each row's image, so that no other line need."""
        self._left_out: list[str] = []
        self._first_skipped = ""
        self._headings: dict[int, dict[int, int]] = {}
        """By file, the skipped lines that name an image, by how many rows come before each."""
        self._waiting: list[tuple[int, int, list[str], bool]] = []
        """The file, line, cells and `pad` of each row that is not yet in a block."""
        self._taken = 0
        self._blocks: list[tuple[Array, ...]] = []
        """Some rows each: their numbers, the codes of their words, their files and their lines."""
        self._words: dict[int, dict[str, int]] = {}

    def add(self, rows: list[Row], pad: bool) -> None:
        """Add rows of the last of `files`. With `pad`, blank cells at their ends are optional."""
        self._waiting += [(len(self.files) - 1, line, cells, pad) for line, cells in rows]
        if len(self._waiting) >= BATCH_ROWS:
            self._convert()

    def table(self) -> CellTable:
        """Return the rows added so far. This uses the builder up."""
        self._convert()
        if self._first_skipped and not self._blocks:
            raise InputError(
                f"{self._first_skipped}: expected a box, as four or more numbers in columns of "
                "their own. An outline inside one cell, as WKT or JSON, is not read"
            )
        for file, headings in self._headings.items():
            if len(headings) > 1 and not self.has_images:
                raise InputError(
                    f"{self.files[file].file}, line {min(headings.values())}: this line names an "
                    "image for the boxes below it. Put the image's name first on each row instead"
                )
        if len(self._left_out) > self._taken:
            raise InputError(self._left_out[0])
        if not self._blocks:
            return CellTable(np.zeros((0, 0)), self.files, np.zeros(0, np.int32))
        values, codes, files, lines = map(np.concatenate, zip(*self._blocks, strict=True))
        self._blocks = []
        words = {k: Words(codes[:, k].copy(), list(own)) for k, own in self._words.items() if own}
        return CellTable(values, self.files, files, lines, words, left_out=tuple(self._left_out))

    def _convert(self) -> None:
        """Turn the waiting rows into a block, without those that do not fit the others."""
        waiting, self._waiting = self._waiting, []
        if self.width is None:
            boxes = (row for _, _, row, _ in waiting if holds_box(row) and row[0][:1] != "#")
            widths = Counter(map(len, islice(boxes, _OPENING_ROWS)))
            self.width = max(widths, key=widths.__getitem__, default=None)
            limits.check(self.width or 0, limits.MAX_COLUMNS, "columns", self.where)
        if taken := [(*one[:2], row) for one in waiting if (row := self._fitted(*one))]:
            limits.check(self._taken, limits.MAX_BOXES, "boxes", self.where)
            files, lines, rows = zip(*taken, strict=True)
            columns = (self._column(cells, k) for k, cells in enumerate(zip(*rows, strict=True)))
            values, codes = map(np.column_stack, zip(*columns, strict=True))
            self._blocks.append((values, codes, *np.array([files, lines], np.int32)))

    def _fitted(self, file: int, line: int, row: list[str], pad: bool) -> list[str]:
        """Return the row at the table's width; nothing for a title, a comment or a damaged row."""
        fits, is_first = len(row) == self.width, self._taken == 0
        is_comment = row[0].startswith("#") and not (fits and self._is_hash_name(row))
        has_content = self._has_content(row, 3 if is_first and not fits else 2)
        is_words = (is_comment or not fits) and not holds_box(row)
        if is_words and _NAMES_IMAGE.search(" ".join(row)[:300]):
            self._headings.setdefault(file, {}).setdefault(self._taken, line)
        if is_comment or not (self.width and has_content):
            is_title = fits or not (is_number(row[0]) or len(re.findall(r"\d+", row[0])) > 3)
            place = f"{self.files[file].file}, line {line}"
            self._first_skipped = self._first_skipped or place
            if not (is_comment or (is_first and is_title)):
                self._left_out.append(f"{place}: it has no box")
            return []
        is_open = self.has_open_end and not self.has_header
        if fits or is_open or (pad and not "".join(row[self.width :]).strip()):
            self._taken += 1
            return row if fits else (row + [""] * self.width)[: self.width]
        columns = f"{pluralize(len(row), 'column')}, where others have {self.width}"
        self._left_out.append(f"{self.files[file].file}, line {line}: {columns}")
        return []

    def _is_hash_name(self, row: list[str]) -> bool:
        """Return whether a row starts with a name such as #1.jpg, and so is no comment."""
        may_be_name = (self.has_header or is_image(row[0])) and not row[0].startswith("# ")
        return may_be_name and holds_box(row)

    def _has_content(self, row: list[str], numbers: int) -> bool:
        """Return whether a row has so many numbers, or lists an image before blank cells."""
        for cell in reversed(row):  # where numbers usually come first
            if not (numbers := numbers - is_number(cell)):
                return True
        names = self.text_columns or range(len(row))
        is_named = any(cell.strip() for k, cell in enumerate(row) if k in names)
        is_empty = is_named and self.has_header and sum(not cell.strip() for cell in row) >= 4
        return is_empty or (len(row) > 4 and any(is_image(cell.strip()) for cell in row[:2]))

    def _column(self, cells: Sequence[str], column: int) -> tuple[Array, Array]:
        """Return the number in each cell or NaN, and the code of each cell's word or -1."""
        vocabulary = self._words.setdefault(column, {})
        written, rows = distinct(cells)
        values, codes = [], []
        for cell in written:
            word = _unescaped(cell.strip())
            value = number(word)
            is_text = column in self.text_columns and not _PLAIN_INTEGER.fullmatch(word)
            is_word = word and (value is None or is_text or _NAME_LIKE.match(word))
            values.append(value)
            codes.append(vocabulary.setdefault(word, len(vocabulary)) if is_word else -1)
        return np.array(values, np.float64)[rows], np.array(codes, np.int32)[rows]


def _unescaped(word: str) -> str:
    """Return a cell without quotes, or the apostrophe that keeps it from being a formula."""
    if len(word) > 1 and word[0] == word[-1] and word[0] in "\"'":
        return word[1:-1]
    return word[1:] if word.startswith(("'=", "'+", "'-", "'@")) else word
