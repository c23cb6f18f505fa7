"""Writing files whole or not at all, and the one rule for what they may replace.

An output replaces only an earlier output of its own kind, which is told by its contents.
"""

import os
import re
import secrets
import shutil
import sys
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

from nmsviewer.io.common.data_yaml import is_data_yaml, label_file
from nmsviewer.io.common.files import ends_of, is_kept_file, lenient_text, opening_of
from nmsviewer.model import Advice, Dataset, InputError, Option
from nmsviewer.model.edits import unedited
from nmsviewer.model.text import join_first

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
_SVG = re.compile(r'<svg data-generator="nmsviewer ([a-z]+)"')
_KEPT_JSON = re.compile(r'\[\n(\n\]\n|\{"image_id":.+,"category_id":-?\d+,.*"score":.+\},?\n)')
_KEPT_COLUMNS = "image,class_id,class_name,score"
# A sweep's first column depends on the method, so it is no part of the kind.
_FIRST_COLUMNS = re.compile(r"(?a)(?:iou,|sigma,)?((?:[A-Za-z_]\w*,){3}\w+).*\r\n")
_LABEL_ROW = re.compile(r"([\s,]+[-+]?[\d.][-+\d.eE]*){4}")
_OTHER_LABEL_SUFFIXES = (".npz", ".npy", ".xml")
_HELD_OPEN = (
    "it is open in another program, such as Excel, or else it is protected. "
    "Close it there, or choose another name"
)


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
    if signed := _DOCUMENT.match(text) or _PAGE.match(text) or _SVG.match(text):
        return signed[1]
    if _KEPT_JSON.match(text):
        return KEPT_JSON
    if header := _FIRST_COLUMNS.match(text):
        return KEPT_CSV if header[1] == _KEPT_COLUMNS else f"table of {header[1]}"
    return KEPT_TEXT if _is_kept_text(text) else None


def kind_in(path: Path) -> str | None:
    """Return the kind of output that a file is, or None."""
    return kind_of(ends_of(path, _PART))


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
            text = opening_of(file)
            if _LABEL_ROW.search(text) and (file.parent == folder or not _is_kept_text(text)):
                texts[file] = text
    return texts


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


_NEVER_READ = (".py", ".svg", ".gif", ".onnx", ".html", ".htm")


@dataclass(frozen=True)
class Guard:
    """What a write may replace: an earlier output of its own kind, and never an input."""

    inputs: Sequence[Path] = ()
    """The files and folders that were read. They are known under any other name or link too."""
    overwrite: bool = False
    """The user has agreed to replace a file that is no earlier output of the same kind."""

    def including(self, inputs: Iterable[Path]) -> "Guard":
        """Return a guard of these inputs too."""
        return replace(self, inputs=[*self.inputs, *inputs])

    def check(self, path: Path, kind: str | None) -> None:
        """Refuse to replace `path` with an output of this kind, such as "settings".

        Every write checks this. A long command also does so before it starts.
        """
        with _writing(path):
            if not path.is_file():
                return
            found, is_empty = kind_in(path), path.stat().st_size == 0
            if self._is_input(path.resolve(), found):
                cause = f"{path} is part of the input, which is never overwritten"
                raise InputError(f"{cause}: choose another name", code="overwrites_input")
            if found is None and not self.overwrite:
                path.open("rb").close()  # a locked file may well be an earlier output
        if not is_empty and (found is None or found != kind):
            self.require_overwrite(f"{path} exists, and is not an earlier output of this kind")

    def check_label_folder(self, folder: Path) -> None:
        """Refuse a folder of other boxes: even a new file among them would pass for one."""
        if names := [file.relative_to(folder).as_posix() for file in labels_of_others(folder)]:
            self.require_overwrite(
                f"{folder} holds boxes that are no earlier output like this ({join_first(names)})"
            )

    def require_overwrite(self, cause: str) -> None:
        """Refuse for this cause, unless the user has agreed to overwrite."""
        if not self.overwrite:
            advice = Advice("Choose another name, or set {}.", Option("overwrite", True))
            raise InputError(cause, code="output_exists", advice=advice)

    def _is_input(self, file: Path, kind: str | None) -> bool:
        """Return whether a file is an input, or lies in an input folder and could be read."""
        may_hold_boxes = kind in (None, KEPT_JSON, KEPT_CSV, KEPT_TEXT)
        is_skipped = file.suffix.lower() in _NEVER_READ or is_kept_file(file.name)
        places = [file, *file.parents] if may_hold_boxes and not is_skipped else [file]
        return any(_identity(place) in self._identities for place in places)

    @cached_property
    def _identities(self) -> set[tuple[int, int]]:
        """The identities of the inputs, their subfolders, and all that their links lead to."""
        identities: set[tuple[int, int]] = set()
        waiting = [Path(path) for path in self.inputs]
        while waiting:
            path = waiting.pop()
            with suppress(OSError):  # it is gone, or it is a file and has no entries
                if (identity := _identity(path)) not in identities:
                    identities.add(identity)
                    with os.scandir(path) as entries:
                        waiting += [Path(e) for e in entries if e.is_symlink() or e.is_dir()]
        return identities


NO_INPUTS = Guard()


def write_atomically(path: Path, data: bytes, guard: Guard = NO_INPUTS) -> None:
    """Write all of `data`, or leave `path` as it was."""
    _write_together([(Path(path), data)], guard)


def write_folder(
    folder: Path, files: Iterable[tuple[str, bytes]], guard: Guard = NO_INPUTS
) -> None:
    """Write all the named files into `folder`, or none. Other files there stay."""
    with _writing(folder):
        is_new = not folder.exists()
        if not (is_new or folder.is_dir()):
            raise OSError("it is a file, not a folder")
        folder.mkdir(parents=True, exist_ok=True)
    try:
        _write_together(((folder / name, data) for name, data in files), guard)
    except BaseException:
        if is_new:
            with suppress(OSError):
                folder.rmdir()
        raise


def inputs_of(dataset: Dataset) -> list[Path]:
    """Return the files and folders that `dataset` was read from."""
    images = [image.path for image in unedited(dataset).images if image.path]
    if (source := dataset.source) is None:
        return images
    has_label_files = source.truth is not None and is_data_yaml(source.truth)
    return [*source.paths, *images, *(map(label_file, images) if has_label_files else ())]


def _write_together(files: Iterable[tuple[Path, bytes]], guard: Guard) -> None:
    """Write every file beside its place first, so that a full disk changes none of them."""
    temps: list[tuple[Path, Path]] = []
    try:
        for path, data in files:
            with _writing(path):
                if path.exists():
                    # Only an image with no kept boxes has an empty output.
                    guard.check(path, kind_of(data) if data else KEPT_TEXT)
                target = Path(os.path.realpath(path))  # a link keeps pointing at the new content
                temp = _beside(target)
                temps.append((temp, target))
                _write_temp(temp, target, data)
        _move_in(temps)
    except BaseException:
        for temp, _ in temps:
            with suppress(OSError):
                temp.unlink()
        raise


def _move_in(temps: list[tuple[Path, Path]]) -> None:
    """Rename each new file to its target. If one is refused, put the old files back.

    Windows refuses to replace a file that another program has open.
    """
    if len(temps) == 1:  # one rename is all or nothing already, even in a power cut
        with _writing(temps[0][1]):
            temps[0][0].replace(temps[0][1])
        return
    olds: list[tuple[Path | None, Path]] = []
    try:
        for temp, target in temps:
            with _writing(target):
                old = _beside(target) if target.exists() else None
                olds.append((old, target))
                if old:
                    target.replace(old)
                temp.replace(target)
    except BaseException:
        for old, target in reversed(olds):
            with suppress(OSError):  # the last may not have been moved
                if old:
                    old.replace(target)
                else:
                    target.unlink()
        raise
    for old, _ in olds:
        if old:
            with suppress(OSError):
                old.unlink()


def _beside(target: Path) -> Path:
    return target.with_name(f".nmsviewer-{secrets.token_hex(8)}.tmp")


@contextmanager
def _writing(path: Path) -> Iterator[None]:
    """Turn the system's refusal into a message that names `path`."""
    try:
        yield
    except OSError as error:
        why = error.strerror or error
        if isinstance(error, FileNotFoundError):
            why = "its folder does not exist"
        elif isinstance(error, PermissionError) and sys.platform == "win32":
            why = _HELD_OPEN if os.path.lexists(path) else why
        raise InputError(f"{path}: cannot be written: {why}", code="unwritable") from error


def _write_temp(temp: Path, target: Path, data: bytes) -> None:
    replacing = target.exists()
    if replacing and not target.is_file():
        raise OSError("it is a folder" if target.is_dir() else "it is not an ordinary file")
    if replacing and not os.access(target, os.W_OK):
        raise OSError("it is read-only")
    with temp.open("xb") as file:
        if replacing:
            with suppress(OSError):  # some file systems have no permissions to copy
                shutil.copymode(target, temp)
        file.write(data)
        if replacing:  # the new content must be on the disk before the old is given up
            file.flush()
            os.fsync(file.fileno())


def _identity(path: Path) -> tuple[int, int]:
    status = path.stat()
    return status.st_dev, status.st_ino
