"""Telling by its contents whether a file is one of our outputs, and of which kind."""

import re
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

KEPT_JSON, KEPT_CSV, KEPT_TEXT = "kept boxes as JSON", "kept boxes as CSV", "kept boxes as text"
MODEL = "model"

_PART = 1 << 16
"""How many bytes at each end of a file are looked at."""
_SIGNED = (
    re.compile(rb'(?s)\A.{0,3}\s*\{.*?"format"\s*:\s*"nmsviewer-([a-z]+)"'),
    re.compile(rb'(?s)\A<!doctype html>.*?<meta name="generator" content="nmsviewer ([a-z]+)">'),
    re.compile(rb"(?s)\A\x89PNG.*?tEXtSoftwarenmsviewer ([a-z]+)\."),
)
_KEPT_JSON = re.compile(rb'\[\n(\n\]\n|\{"image_id":.+,"category_id":-?\d+,.*"score":.+\},?\n)')
_KEPT_COLUMNS = b"image,class_id,class_name,score"
# A sweep's first column depends on the method, so it is no part of the kind.
_FIRST_COLUMNS = re.compile(rb"(?:\xef\xbb\xbf)?(?:iou,|sigma,)?((?:[A-Za-z_]\w*,){3}\w+).*\r\n")
_LABEL_ROW = re.compile(rb"([\s,]+[-+]?[\d.][-+\d.eE]*){4}")


def kind_of(contents: bytes) -> str | None:
    """Return the kind of output that has these contents, such as "settings"; or else None.

    Documents, pages and pictures name their kind. A table's kind is its first four columns, and
    kept boxes are known by their exact layout.
    """
    start = contents[:_PART]
    plain = start.replace(b"\0", b"")  # UTF-16 has the zeros
    for signature in _SIGNED:
        if found := signature.match(plain):
            return found[1].decode()
    if b"\n\x0dnmsviewer_nms\x12" in contents[-_PART:]:  # a key of ONNX's metadata
        return MODEL
    if _KEPT_JSON.match(start):
        return KEPT_JSON
    if found := _FIRST_COLUMNS.match(start):
        return KEPT_CSV if found[1] == _KEPT_COLUMNS else f"table of {found[1].decode()}"
    rows = _rows(start)
    return KEPT_TEXT if rows and all(map(_is_kept_row, rows)) else None


def kind_in(path: Path) -> str | None:
    """Return the kind of output that a file is, or None."""
    return kind_of(_ends(path))


def labels_in(folder: Path) -> list[Path]:
    """Return the files of boxes in `folder`, and others' labels in a split such as `folder/val`."""
    in_splits = (file for file in Path(folder).glob("[!.]*/[!.]*.txt") if _holds_boxes(file))
    own = filter(_holds_boxes, Path(folder).glob("[!.]*"))
    return sorted([*own, *(file for file in in_splits if kind_in(file) != KEPT_TEXT)])


def labels_of_others(folder: Path) -> list[Path]:
    """Return the files of boxes in `folder` that are no kept boxes of ours."""
    labels = labels_in(folder)
    if others := [file for file in labels if kind_in(file) != KEPT_TEXT]:
        return others
    # Ultralytics has the same columns, but rounds to six digits, and we keep them all.
    cells = (cell for file in labels for row in _rows(_ends(file)[:4096]) for cell in row[1:])
    digits = (len(cell.partition(b"e")[0].replace(b".", b"").lstrip(b"-0")) for cell in cells)
    return labels if max(digits, default=0) == 6 else []


def _holds_boxes(file: Path) -> bool:
    if (suffix := file.suffix.lower()) == ".txt":
        return bool(_LABEL_ROW.search(_ends(file)[:4096].replace(b"\0", b"")))
    return suffix in (".npz", ".npy", ".xml")


def _ends(path: Path) -> bytes:
    """Return a file without its middle, or nothing if it cannot be read."""
    with suppress(OSError):
        if path.is_file():
            with path.open("rb") as file:
                start = file.read(_PART)
                file.seek(max(len(start), path.stat().st_size - _PART))
                return start + file.read()
    return b""


def _rows(start: bytes) -> list[list[bytes]]:
    """Return the cells of the first whole lines."""
    return [line.split(b" ") for line in start.split(b"\n", 20)[:-1]]


def _is_kept_row(cells: Sequence[bytes]) -> bool:
    """A class or an image, and then a box and a score, spelt as Python spells them."""
    try:
        numbers = [float(cell) for cell in cells[1:]]
    except ValueError:
        return False
    if len(numbers) not in (5, 9) or [repr(n).encode() for n in numbers] != cells[1:]:
        return False
    ends_in_track_id = len(numbers) == 5 and numbers[-1] > 1 and numbers[-1].is_integer()
    return not ends_in_track_id
