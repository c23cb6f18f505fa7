"""SKU-110K's CSV: image, x1, y1, x2, y2, `object`, and the image's width and height."""

from collections.abc import Iterable
from dataclasses import replace

import numpy as np

from nmsviewer.io.common.files import is_image
from nmsviewer.io.common.raw_boxes import RawBoxes
from nmsviewer.io.readers.base import Document, Request, Sniffed, size_from
from nmsviewer.io.readers.benchmarks import lines
from nmsviewer.io.readers.text import tokenize
from nmsviewer.io.readers.text.table import boxes_from_table

_LAYOUT = ("image", "x1", "y1", "x2", "y2", "class")


def sniff(document: Document) -> Sniffed | None:
    """Recognise its eight columns. Under a header, they are an ordinary CSV."""
    if "object" not in document.text[:1000]:
        return None
    rows = [[cell.strip() for cell in row] for row in tokenize.first_rows(document)]
    has_header = any(
        len(list(filter(None, r))) >= 8 and not tokenize.holds_box(r) for r in rows[:5]
    )
    return Sniffed(False, one_image=False) if lines.mostly(rows, _fits) and not has_header else None


def _fits(row: lines.Row) -> bool:
    cells = list(filter(None, row))
    if len(cells) != 8 or not is_image(cells[0]) or cells[5] != "object":
        return False
    values = lines.numbers(cells[1:5] + cells[6:])
    return bool(values) and values[0] < values[2] and values[1] < values[3] and min(values[4:]) > 1


def read(documents: Iterable[Document], request: Request) -> RawBoxes:
    """Read the boxes, and each image's size from its first row."""
    table, notices = lines.table_of(documents, request.path)
    codes, words = table.texts(0)
    named = np.array([is_image(word) for word in words], bool)[codes]
    faults = tuple(f"{table.place(row)}: it names no image" for row in np.where(~named)[0])
    table = replace(
        table,
        values=table.values[named],
        file=table.file[named],
        lines=None if table.lines is None else table.lines[named],
        words={k: cells._replace(codes=cells.codes[named]) for k, cells in table.words.items()},
    )
    raw = boxes_from_table(table, _LAYOUT)
    refs = list(raw.refs)
    for image, row in zip(*np.unique(raw.image, return_index=True), strict=True):
        refs[image] = refs[image]._replace(size=size_from(*table.values[row, -2:]))
    raw = replace(raw, refs=refs, left_out=faults, lists_images=request.role == "truth")
    return raw.with_notices(*notices)
