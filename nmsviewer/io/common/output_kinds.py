"""Telling by its contents whether a file is one of our outputs, and of which kind."""

import re
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from nmsviewer.io.common.files import lenient_text

KEPT_JSON, KEPT_CSV, KEPT_TEXT = "kept boxes as JSON", "kept boxes as CSV", "kept boxes as text"
MODEL = "model"
FORMAT_KEY = re.compile(r'"format"\s*:\s*"nmsviewer-([a-z]+)"')
"""How a saved document names its kind, as in "nmsviewer-project"."""

_PART = 1 << 16
"""How many bytes at each end of a file are looked at."""
_PNG = re.compile(rb"(?s)\x89PNG.*?tEXtSoftware\0nmsviewer ([a-z]+)\.")
_ONNX_METADATA_KEY = b"\n\x0dnmsviewer_nms\x12"
_DOCUMENT = re.compile(rf"(?s)\s*\{{.*?{FORMAT_KEY.pattern}")
_PAGE = re.compile(r'(?s)<!doctype html>.*?<meta name="generator" content="nmsviewer ([a-z]+)">')
_KEPT_JSON = re.compile(r'\[\n(\n\]\n|\{"image_id":.+,"category_id":-?\d+,.*"score":.+\},?\n)')
_KEPT_COLUMNS = "image,class_id,class_name,score"
# A sweep's first column depends on the method, so it is no part of the kind.
_FIRST_COLUMNS = re.compile(r"(?a)(?:iou,|sigma,)?((?:[A-Za-z_]\w*,){3}\w+).*\r\n")
_LABEL_ROW = re.compile(r"([\s,]+[-+]?[\d.][-+\d.eE]*){4}")
_OTHER_LABEL_SUFFIXES = (".npz", ".npy", ".xml")


def kind_of(contents: bytes) -> str | None:
    """Return the kind of output that has these contents, such as "settings"; or else None.

    Documents, pages and pictures name their kind. A table's kind is its first four columns, and
    kept boxes are known by their exact layout.
    """
    if picture := _PNG.match(contents[:_PART]):
        return picture[1].decode()
    if _ONNX_METADATA_KEY in contents[-_PART:]:
        return MODEL
    text = lenient_text(contents[:_PART])
    if signed := _DOCUMENT.match(text) or _PAGE.match(text):
        return signed[1]
    if _KEPT_JSON.match(text):
        return KEPT_JSON
    if header := _FIRST_COLUMNS.match(text):
        return KEPT_CSV if header[1] == _KEPT_COLUMNS else f"table of {header[1]}"
    return KEPT_TEXT if _is_kept_text(text) else None


def kind_in(path: Path) -> str | None:
    """Return the kind of output that a file is, or None."""
    return kind_of(_ends(path))


def labels_in(folder: Path) -> list[Path]:
    """Return the files of boxes in `folder`, and others' labels in a split such as `folder/val`."""
    return list(_label_texts(folder))


def labels_of_others(folder: Path) -> list[Path]:
    """Return those of `labels_in(folder)` that nmsviewer did not write."""
    texts = _label_texts(folder)
    if others := [file for file, text in texts.items() if not _is_kept_text(text)]:
        return others
    # Ultralytics has the same columns, but rounds to six digits, and we keep them all.
    cells = (cell for text in texts.values() for row in _rows(text) for cell in row[1:])
    digits = (len(cell.partition("e")[0].replace(".", "").lstrip("-0")) for cell in cells)
    return list(texts) if max(digits, default=0) == 6 else []


def _label_texts(folder: Path) -> dict[Path, str]:
    """Return each of `labels_in(folder)` with the start of its text, or "" if it is no .txt."""
    texts = {}
    for file in sorted([*folder.glob("[!.]*"), *folder.glob("[!.]*/[!.]*.txt")]):
        if file.suffix.lower() in _OTHER_LABEL_SUFFIXES:
            texts[file] = ""
        elif file.suffix.lower() == ".txt":
            text = lenient_text(_ends(file)[:4096])
            if _LABEL_ROW.search(text) and (file.parent == folder or not _is_kept_text(text)):
                texts[file] = text
    return texts


def _ends(path: Path) -> bytes:
    """Return a file without its middle, or nothing if it cannot be read."""
    with suppress(OSError):
        if path.is_file():
            with path.open("rb") as file:
                start = file.read(_PART)
                file.seek(max(len(start), path.stat().st_size - _PART))
                return start + file.read()
    return b""


def _rows(text: str) -> list[list[str]]:
    """Return the cells of the first whole lines."""
    return [line.split(" ") for line in text.split("\n", 20)[:-1]]


def _is_kept_text(text: str) -> bool:
    rows = _rows(text)
    return bool(rows) and all(map(_is_kept_row, rows))


def _is_kept_row(cells: Sequence[str]) -> bool:
    """Return whether a class or an image is followed by a box and a score, in Python's spelling."""
    try:
        numbers = [float(cell) for cell in cells[1:]]
    except ValueError:
        return False
    if len(numbers) not in (5, 9) or list(map(repr, numbers)) != cells[1:]:
        return False
    ends_in_track_id = len(numbers) == 5 and numbers[-1] > 1 and numbers[-1].is_integer()
    return not ends_in_track_id
