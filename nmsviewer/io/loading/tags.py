"""The user's table of tags: a row for each image, with its name and then any columns."""

import re
from collections import Counter
from pathlib import Path

from nmsviewer.io.common import limits
from nmsviewer.io.common.files import Decoder
from nmsviewer.io.common.raw_boxes import ImageRef, tidy_name
from nmsviewer.io.loading.image_index import ImageIndex, ImageRecord
from nmsviewer.io.readers.cells import Row, rows_of
from nmsviewer.model import InputError, Notice
from nmsviewer.model.text import join_first, pluralize

_OPENING_ROWS = 20
_NAME_HEADING = re.compile(r"((image|img|file|photo|frame)s?[\W_]*)?(name|path|file|id)?", re.I)
_EXAMPLE = "Its first row must name the columns, as in image,camera,weather"


def add_tags(path: Path, images: ImageIndex, decoder: Decoder) -> None:
    """Give each of `images` the tags in its row. Rows of other images are passed over."""
    (line, header), *rows = _table(path, decoder)
    if images.find(ImageRef(header[0])):
        raise InputError(f"{path}, line {line}: {header[0]} is an image. {_EXAMPLE}")
    rows = [(line, cells) for line, cells in rows if cells[0] and cells != header]
    places = images.places([ImageRef(cells[0]) for _, cells in rows]).tolist()
    if max(places, default=-1) < 0:
        raise InputError(
            f"{path}: no name in its first column ({join_first(c[0] for _, c in rows)}) is that "
            f"of an image ({join_first(images.records)})",
            code="no_image_matches",
        )
    spellings = [_usual_spellings(rows, column) for column in range(1, len(header))]
    seen: dict[ImageRecord, tuple[int, dict[str, str]]] = {}
    for (line, cells), place in zip(rows, places, strict=True):
        if any(cells[len(header) :]):
            raise InputError(f"{path}, line {line}: it has more cells than there are headings")
        columns = zip(header[1:], cells[1:], spellings, strict=False)
        tags = {tag: usual[value.casefold()] for tag, value, usual in columns if tag and value}
        if place >= 0:
            record = images.records[place]
            first, earlier = seen.setdefault(record, (line, tags))
            if earlier != tags:
                raise InputError(f"{path}, lines {first} and {line}: {record} has two sets of tags")
            record.tags = {**record.tags, **tags}
    if bare := [record for record in images.records if record.roles and record not in seen]:
        text = f"{path} has no row for {pluralize(len(bare), 'image')} ({join_first(bare)})."
        images.notices.append(Notice(text, True, code="untagged_images"))


def _table(path: Path, decoder: Decoder) -> list[Row]:
    """Return the rows from the headings on. Any title above them is left out."""
    text = decoder.read(path, limits.MAX_FILE_BYTES)
    opening = text.strip().splitlines()[:_OPENING_ROWS]
    separator = max("\t;|,", key=lambda mark: sum(mark in line for line in opening))
    rows = [(line, [*map(tidy_name, cells)]) for line, cells in rows_of(text, separator)]
    limits.check(len(rows), limits.MAX_FILES, "rows", path)
    while rows and not any(cells[0] for _, cells in rows):  # an empty column, or a margin
        rows = [(line, cells[1:] or [""]) for line, cells in rows]
    wide = [k for k, (_, cells) in enumerate(rows[:_OPENING_ROWS]) if any(cells[1:])]
    if not wide:
        raise InputError(f"{path}: there is no column of tags. {_EXAMPLE}")
    named = (k for k in wide if rows[k][1][0] and _NAME_HEADING.fullmatch(rows[k][1][0]))
    return rows[next(named, wide[0]) :]


def _usual_spellings(rows: list[Row], column: int) -> dict[str, str]:
    """Return the commonest spelling of each value of a column, so that Day and day are one."""
    counts = Counter(cells[column] for _, cells in rows if column < len(cells))
    return {value.casefold(): value for value, _ in reversed(counts.most_common())}
