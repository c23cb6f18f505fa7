"""What the benchmarks' text formats share: looking at their first lines, and reading the rest."""

import re
from collections.abc import Callable, Iterable, Iterator

from nmsviewer.io.common.raw_boxes import RawBoxes
from nmsviewer.io.readers.base import Document, Request
from nmsviewer.io.readers.text import tokenize
from nmsviewer.io.readers.text.table import Table
from nmsviewer.io.readers.text.table_builder import TableBuilder
from nmsviewer.model import Notice

Row = list[str]


def first_rows(document: Document, separators: str = r"\s+") -> list[Row]:
    """Return the cells of the first few lines that are not blank."""
    lines = document.text[:8000].splitlines()[:30]
    rows = (re.split(separators, line.strip()) for line in lines)
    return [cells for row in rows if (cells := [cell for cell in row if cell])]


def mostly(rows: list[Row], fits: Callable[[Row], bool]) -> bool:
    """Return whether `fits` holds for half or more of the rows that have a box, and for one."""
    boxes = list(filter(tokenize.holds_box, rows))
    return bool(boxes) and 2 * sum(map(fits, boxes)) >= len(boxes)


def numbers(cells: Row) -> list[float]:
    """Return the cells as numbers, or nothing if one is not."""
    try:
        return [float(cell) for cell in cells]
    except ValueError:
        return []


def placed_rows(document: Document) -> Iterator[tuple[str, Row]]:
    """Yield the place and the words of each line that is not blank or a comment."""
    path = str(document.path)
    for count, line in enumerate(document.text.splitlines(), 1):
        if (row := line.strip("\x1a").split()) and row[0][0] != "#":
            yield f"{path}, line {count}", row


def table_of(documents: Iterable[Document], where: object) -> tuple[Table, list[Notice]]:
    """Return files with no header as one table, and a notice of any lines skipped."""
    builder = TableBuilder(where)
    for document in documents:
        builder.files.append(document.ref)
        for rows in tokenize.batches(document, tokenize.separator_of(document)):
            builder.add(rows, pad=True)
    return builder.table().without_blank_columns(), builder.notices()


def with_rules(raw: RawBoxes, request: Request, rules: str, heading: str) -> RawBoxes:
    """Return a truth with the notice of how its benchmark's own evaluation differs."""
    if request.role != "truth":
        return raw
    return raw.with_notices(Notice(rules, code="benchmark_differs", heading=heading))
