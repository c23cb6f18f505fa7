"""Building a table from rows of text, and leaving out those that do not fit."""

import re
from collections import Counter
from collections.abc import Sequence

import numpy as np

from nmsviewer.io.common import limits
from nmsviewer.io.common.files import is_image
from nmsviewer.io.common.raw_boxes import ImageRef
from nmsviewer.io.readers.text.table import Table, Words
from nmsviewer.io.readers.text.tokenize import SPACES, Batch, Rows, holds_box, is_number, number
from nmsviewer.model import Array, InputError, Notice
from nmsviewer.model.arrays import counts_to_offsets
from nmsviewer.model.text import pluralize

_NAME_LIKE = re.compile(r"\n(?:0\d|\d{16})")
"""As numbers, the images 000139 and 20240101120000123 would lose digits."""
_PLAIN_INTEGER = re.compile(r"0|[1-9][0-9]{0,14}")
_FRAME_LINE = re.compile(r"\W*(frame|image)\W*\d+\W*", re.IGNORECASE)
_OPENING_ROWS = 20


class TableBuilder:
    """Builds a `Table` a batch of rows at a time, so that few strings exist at once."""

    def __init__(self, where: object, width: int | None = None) -> None:
        """Without a `width`, most of the first rows that hold a box give it."""
        self.where = where
        self.width = width
        self.files: list[ImageRef] = []
        self.text_columns: set[int] = set()
        """Those that may be of images, whose cells stay as written: 34e21 is no number."""
        self.lists_empty = False
        """Whether a row with only such a cell is an image, and not a title."""
        self._opening: list[tuple[Rows, bool, int]] = []
        self._misfits: list[str] = []
        self._skipped: list[tuple[str, bool]] = []
        self._headings: dict[int, list[int]] = {}
        """By file, the skipped lines that name an image or a frame."""
        self._waiting: list[list[str]] = []
        self._lines: list[int] = []
        self._owners: list[int] = []
        self._count = 0
        self._blocks: list[tuple[Array, Array, Array, dict[int, Array]]] = []
        self._words: dict[int, dict[str, int]] = {}

    def add_regular(self, batches: Sequence[Batch], files: Sequence[int] = ()) -> bool:
        """Add batches through numpy's parser, if all are as regular as the rows before them.

        That parser is many times quicker, and refuses whatever needs a closer look. `files` has
        the position of each batch's file, where that is not the last one.
        """
        self._convert()
        pieces = [batch.text.rstrip() for batch in batches]
        separators, text = {batch.separator for batch in batches}, "\n".join(pieces)
        lines = text.split("\n")
        if not (self._blocks and lines[0]) or len(separators) > 1 or '"' in text or "#" in text:
            return False
        columns = range(self.width or 0)
        texts = {c for c in columns if self._words.get(c)} | self.text_columns
        kinds = [(f"f{c}", object if c in texts else np.float64) for c in columns]
        delimiter = None if SPACES in separators else separators.pop()
        try:
            parsed = np.loadtxt(lines, kinds, comments=None, delimiter=delimiter, ndmin=1)
        except ValueError:
            return False
        worded = [name for name, kind in kinds if kind is object]
        if len(parsed) != len(lines) or len(kinds) - len(worded) < 4:
            return False
        values, codes = np.empty((len(lines), len(kinds))), {}
        for column, (name, _) in enumerate(kinds):
            if name in worded:
                values[:, column], codes[column] = self._coded(parsed[name].tolist(), column)
            else:
                values[:, column] = parsed[name]
        counts = [piece.count("\n") + 1 for piece in pieces]
        first_lines = [batch.first_line for batch in batches]
        owners = np.repeat(np.array(files or [len(self.files) - 1], np.int32), counts)
        shifts = np.repeat(first_lines - counts_to_offsets(counts)[:-1], counts)
        numbers = (np.arange(len(lines)) + shifts).astype(np.int32)
        self._blocks.append((values, owners, numbers, codes))
        self._count_in(len(lines))
        return True

    def add(self, rows: Rows, pad: bool) -> None:
        """Add rows of the last of `files`. With `pad`, blank cells at their ends are optional."""
        self._opening += [(rows, pad, len(self.files) - 1)] * bool(rows.cells)
        if self.width or sum(len(held.cells) for held, _, _ in self._opening) >= _OPENING_ROWS:
            self._add_opening()

    def _add_opening(self) -> None:
        """Add the rows that were held back, so that one bad row could not set the width."""
        held, self._opening = self._opening, []
        if self.width is None:
            first = (row for rows, _, _ in held for row in rows.cells[: 5 * _OPENING_ROWS])
            widths = Counter(len(row) for row in first if holds_box(row) and row[0][:1] != "#")
            self.width = max(widths, key=widths.__getitem__, default=None)
            limits.check(self.width or 0, limits.MAX_COLUMNS, "columns", self.where)
        for rows, pad, file in held:
            cells, lines = rows
            if set(map(len, cells)) != {self.width} or any(row[0][:1] == "#" for row in cells):
                cells, lines = [], []
                for row, line in zip(*rows, strict=True):
                    if fitted := self._fitted(row, line, pad, file, not (self._count or cells)):
                        cells.append(fitted)
                        lines.append(line)
            self._waiting += cells
            self._lines += lines
            self._owners += [file] * len(cells)
            self._count_in(len(cells))

    def skip(self, line: int, file: int = -1, harmless: bool = False) -> None:
        """Count a line that holds no box."""
        self._skipped.append((f"{self.files[file].file}, line {line}", harmless))

    def table(self) -> Table:
        """Return the rows added so far. This uses the builder up."""
        self._add_opening()
        self._convert()
        if len(self._misfits) > self._count:
            raise InputError(self._misfits[0])
        if not self._blocks:
            if self._skipped:
                raise InputError(f"{self._skipped[0][0]}: expected a box, as four or more numbers")
            return Table(np.zeros((0, 0)), self.files, np.zeros(0, np.int32))
        for file, headings in self._headings.items():
            if len(headings) > 1 and not self.lists_empty:
                raise InputError(
                    f"{self.files[file].file}, line {headings[0]}: this line names an image for "
                    "the boxes below it. Put the image's name first on each row of a box instead"
                )
        blocks, self._blocks = self._blocks, []
        words = {}
        for column, vocabulary in self._words.items():
            parts = [b[3].get(column, np.full(len(b[0]), -1, np.int32)) for b in blocks]
            if ((codes := np.concatenate(parts)) >= 0).any():
                words[column] = Words(codes, list(vocabulary))
        values, owners, lines = (np.concatenate([b[part] for b in blocks]) for part in range(3))
        return Table(values, self.files, owners, lines, words)

    def notices(self) -> list[Notice]:
        """Return a warning of the rows that were left out, but not of titles and comments."""
        faults = [f"{place}: it has no box" for place, harmless in self._skipped if not harmless]
        if not (faults := self._misfits + faults):
            return []
        text = f"Left out {pluralize(len(faults), 'unusable row')}. The first is in {faults[0]}."
        return [Notice(text, warning=True, code="unusable_rows")]

    def _count_in(self, rows: int) -> None:
        self._count += rows
        limits.check(self._count, limits.MAX_BOXES, "boxes", self.where)

    def _fitted(self, row: list[str], line: int, pad: bool, file: int, opening: bool) -> list[str]:
        """The row at the table's width; nothing for a title, a comment or a row that is damaged."""
        comment = row[0].startswith("#")
        # In a table of named columns or images, a whole row is no comment: #1.jpg is an image.
        may_be_name = (self.lists_empty or is_image(row[0])) and not row[0].startswith("# ")
        if len(row) == self.width and (not comment or (may_be_name and holds_box(row))):
            return row
        text = " ".join(row).strip()
        if (is_image(text) and len(text.split()) < 4) or _FRAME_LINE.fullmatch(text):
            self._headings.setdefault(file, []).append(line)
        if comment or not self.width or not self._has_content(row, 2 + opening):
            is_title = opening and not is_number(row[0]) and len(re.findall(r"\d+", row[0])) < 4
            self.skip(line, file, harmless=comment or is_title)
        elif pad and not "".join(row[self.width :]).strip():
            return (row + [""] * self.width)[: self.width]
        else:
            columns = f"{pluralize(len(row), 'column')}, where others have {self.width}"
            self._misfits.append(f"{self.files[file].file}, line {line}: {columns}")
        return []

    def _has_content(self, row: list[str], numbers: int = 2) -> bool:
        """An image's name before blank cells says that it has no boxes."""
        if len(row) > 4 and any(is_image(cell.strip()) for cell in row[:2]):
            return True
        is_named = any(cell.strip() for k, cell in enumerate(row) if k in self.text_columns)
        is_empty = is_named and self.lists_empty and sum(not cell.strip() for cell in row) >= 4
        return is_empty or sum(map(is_number, row)) >= numbers

    def _convert(self) -> None:
        if not self._waiting:
            return
        rows, self._waiting = self._waiting, []
        values = np.empty((len(rows), len(rows[0])))
        codes = {}
        for column, cells in enumerate(zip(*rows, strict=True)):
            values[:, column], coded = self._column(cells, column)
            if coded is not None:
                codes[column] = coded
        owners, lines = np.array(self._owners, np.int32), np.array(self._lines, np.int32)
        self._owners, self._lines = [], []
        keep = np.ones(len(rows), bool)
        for row in np.flatnonzero(np.count_nonzero(values == values, axis=1) < 2).tolist():
            if not self._has_content(rows[row]):
                keep[row] = False
                self.skip(lines[row], owners[row], not (self._blocks or keep[:row].any()))
        if keep.any():
            kept = {column: coded[keep] for column, coded in codes.items()}
            self._blocks.append((values[keep], owners[keep], lines[keep], kept))

    def _column(self, cells: Sequence[str], column: int) -> tuple[Array, Array | None]:
        """Its numbers and, if any cell is something else, its codes."""
        joined = "\n" + "\n".join(cells)
        if not (column in self.text_columns or "_" in joined or _NAME_LIKE.search(joined)):
            try:
                return np.fromiter(map(float, cells), np.float64, len(cells)), None
            except ValueError:
                pass
        return self._coded(cells, column)

    def _coded(self, cells: Sequence[str], column: int) -> tuple[Array, Array]:
        vocabulary = self._words.setdefault(column, {})
        distinct = {cell: position for position, cell in enumerate(dict.fromkeys(cells))}
        values, codes = np.full(len(distinct), np.nan), np.full(len(distinct), -1, np.int32)
        for cell, position in distinct.items():
            word = _unescaped(cell.strip())
            if (value := number(word)) is not None:
                values[position] = value
            is_text = column in self.text_columns and not _PLAIN_INTEGER.fullmatch(word)
            if word and (value is None or is_text or _NAME_LIKE.match("\n" + word)):
                codes[position] = vocabulary.setdefault(word, len(vocabulary))
        rows = np.fromiter(map(distinct.__getitem__, cells), np.int32, len(cells))
        return values[rows], codes[rows]


def _unescaped(word: str) -> str:
    """An apostrophe keeps a spreadsheet from taking text for a formula."""
    if len(word) > 1 and word[0] == word[-1] and word[0] in "\"'":
        return word[1:-1]
    return word[1:] if word.startswith(("'=", "'+", "'-", "'@")) else word
