"""From text to rows of cells, and from a cell to a number as people and spreadsheets write it."""

import csv
import re
from collections.abc import Iterator
from contextlib import suppress
from functools import lru_cache
from itertools import islice
from pathlib import Path

from nmsviewer.io.common import limits
from nmsviewer.io.readers.base import BoxFile
from nmsviewer.model import InputError
from nmsviewer.runtime import task

Row = tuple[int, list[str]]
"""A line number, and the cells of that line."""

SPACES = " "
_SEPARATORS = ("\t", ";", "|", ",", SPACES)
BATCH_ROWS = 10_000
_LINE_END = re.compile(r"\r*\n|\r")
_OPENING_LINES, _OPENING_CHARACTERS = 60, 16_000
_LINES_IN_ROW = 20
_QUOTED_CELL = re.compile(r'(?<=[,;|\t])"[^"]*"')
_DECORATION = re.compile(r"""^(?:="|'|\[|\()|(?:"|\]|\)|\s*px)$|(?<=\d)[\s'\u2019](?=\d{3}\b)""")
_LIST = re.compile(r"\s*(?:[\[(]\s*[\d.]+\s+\d|(?:\d+\s+){3}\d)")  # [50 300] is not 50,300
_SIGNS = str.maketrans("\u2212\uff0d\uff0e", "--.")
"""A true minus, and the full-width minus and point."""
_GROUPED_BY_COMMAS = re.compile(r"[-+]?[1-9]\d{0,2}(,\d{3})+(\.\d*)?")
_GROUPED_BY_POINTS = re.compile(r"[-+]?[1-9]\d{0,2}(\.\d{3})+(,\d*)?")
_WITH_COMMA = re.compile(r"[-+\u2212]?[\d.\s'\u2019]*,\d+([eE][-+]?\d+)?\s*(%|px)?")
_WITH_POINT = re.compile(r"[-+]?[\d,]*\.\d+([eE][-+]?\d+)?%?")


def separator_of(document: BoxFile) -> str:
    """Return the separator that finds a box on most of the first lines."""
    opening = document.text[:_OPENING_CHARACTERS]
    present = [separator for separator in _SEPARATORS[:-1] if separator in opening]
    if not present or (present == [","] and " " not in opening):
        return present[0] if present else SPACES
    lines = list(islice(filter(str.strip, _LINE_END.split(opening)), _OPENING_LINES))

    def boxes_found(separator: str) -> int:
        if separator == SPACES:
            return sum(holds_box(_QUOTED_CELL.sub("", line).split()) for line in lines)
        # Not strictly, or a stray quote would count against the right separator.
        return sum(map(holds_box, csv.reader(lines, delimiter=separator, skipinitialspace=True)))

    return max([*present, SPACES], key=boxes_found)


def holds_box(row: list[str]) -> bool:
    """Return whether a row has at least four numbers."""
    return sum(map(is_number, row[:40])) >= 4


def rows_of(text: str, separator: str) -> Iterator[Row]:
    """Yield the rows that are not blank, as they are written."""
    lines = _LINE_END.split(text.replace("\x1a", ""))  # DOS ends a file with \x1a
    words = enumerate(map(str.split, lines), 1)
    rows = words if separator == SPACES else _csv_rows(lines, separator)
    return (row for row in rows if "".join(row[1]).strip())


def batches(document: BoxFile, separator: str) -> Iterator[list[Row]]:
    """Yield a file's rows a few thousand at a time, their numbers with decimal points."""
    text = document.text
    if (lines := text.count("\n") - text.count("\n\n")) > limits.MAX_BOXES + _OPENING_LINES:
        limits.check(lines, limits.MAX_BOXES, "lines", document.path)  # before parsing them all
    rows = rows_of(text, separator)
    while batch := list(islice(rows, BATCH_ROWS)):
        yield with_decimal_points(batch, document.path)
        if len(batch) == BATCH_ROWS:
            task.report(f"Reading {document.path.name}", batch[-1][0], lines)


def first_rows(document: BoxFile) -> list[list[str]]:
    """Return the cells of the first few rows of a file, to tell its format by."""
    end = _LINE_END.search(document.text, _OPENING_CHARACTERS)
    opening = document.text[: end.start() if end else None]
    rows = with_decimal_points(list(rows_of(opening, separator_of(document))), document.path)
    return [cells for _, cells in rows[:_OPENING_LINES]]


def _csv_rows(lines: list[str], separator: str) -> Iterator[Row]:
    """Yield each row with its last line. A line with a stray quote comes as one cell."""
    spaces_after_quote = re.compile(rf'" +(?={re.escape(separator)}|$)')
    done = 0
    while done < len(lines):
        start = done
        rest = (spaces_after_quote.sub('"', lines[k]) + "\n" for k in range(start, len(lines)))
        reader = csv.reader(rest, delimiter=separator, skipinitialspace=True, strict=True)
        with suppress(csv.Error):
            for row in reader:
                length = start + reader.line_num - done
                has_next_box = length > 1 and holds_box(lines[done + 1].split(separator))
                if length > _LINES_IN_ROW or (has_next_box and not holds_box(row)):
                    break  # a stray quote has taken in the next rows
                done += length
                yield done, row
        if done < len(lines):
            done += 1
            yield done, [lines[done - 1]]


def number(cell: str) -> float | None:
    """Return the number in a cell, which has a decimal point. None if it holds something else."""
    if "_" in cell:  # Python would read the image 2007_000027 as a number
        return None
    try:
        return float(cell)
    except ValueError:
        bare = "" if _LIST.match(cell) else _DECORATION.sub("", cell.strip()).translate(_SIGNS)
    try:
        return float(bare[:-1] + "e-2" if bare.endswith("%") and "e" not in bare else bare)
    except ValueError:
        return None


@lru_cache(maxsize=4096)  # a word is slow to rule out, and most recur
def is_number(cell: str) -> bool:
    """Return whether a cell holds a number, with a decimal point or a decimal comma."""
    cell = cell.strip()
    if "," in cell:
        return bool(_WITH_COMMA.fullmatch(cell) or _GROUPED_BY_COMMAS.fullmatch(cell))
    return number(cell) is not None


def is_set(cell: str | None) -> bool:
    """Return whether a flag such as `difficult` is true."""
    return (cell or "").strip().lower() in ("1", "1.0", "true", "yes")


def with_decimal_points(rows: list[Row], path: Path) -> list[Row]:
    """Rewrite decimal commas and thousands separators. The other cells tell which 1,234 has."""
    if not any("," in "".join(row) for _, row in rows):
        return rows
    cells = {cell: cell.strip() for _, row in rows for cell in row if "," in cell or "." in cell}
    grouped = {cell for cell, bare in cells.items() if _GROUPED_BY_COMMAS.fullmatch(bare)}
    decimal = {cell for cell, bare in cells.items() if _WITH_COMMA.fullmatch(bare)}
    dotted = {cell for cell, bare in cells.items() if _GROUPED_BY_POINTS.fullmatch(bare)}
    pointed = {cell for cell, bare in cells.items() if _WITH_POINT.fullmatch(bare)}
    uses_commas, uses_points = bool(decimal - grouped), bool(pointed - dotted)
    doubtful = decimal & grouped
    if doubtful and uses_commas == uses_points and (uses_commas or not pointed):
        line, cell = next((n, cell) for n, row in rows for cell in row if cell in doubtful)
        raise InputError(
            f"{path}{f', line {line}' if line else ''}: the comma in {cell.strip()} may mark "
            "decimals or thousands. Write the numbers with a decimal point and no other separator.",
            code="unclear_comma",
        )
    plain = {cell: cell.replace(",", "") for cell in grouped}
    if uses_commas:
        continental = decimal if uses_points else decimal | dotted
        plain |= {cell: cell.replace(".", "").replace(",", ".") for cell in continental}
    return [(line, [plain.get(cell, cell) for cell in row]) for line, row in rows]
