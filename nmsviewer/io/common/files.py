"""Listing folders, telling files apart by name, reading text, and the bundled files."""

import os
import re
from collections.abc import Collection
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cache
from importlib.resources import files
from pathlib import Path

from nmsviewer.io.common import limits
from nmsviewer.model import Advice, InputError, Option, Source
from nmsviewer.runtime import task

IMAGE_SUFFIXES = (
    ".jpg",
    ".jpeg",
    ".png",
    ".webp",
    ".bmp",
    ".tif",
    ".tiff",
    ".avif",
    ".jp2",
    ".mpo",
)
IMAGE_FORMATS = "JPEG, PNG, WebP, BMP, TIFF, AVIF or JPEG 2000"

_NAMES_FILE = re.compile(
    r"(_?classes|names|labels|class_?names)\.txt|.*\.(names|ya?ml)|_darknet\.labels"
    r"|.*class-descriptions.*\.csv",
    re.I,
)
_NOT_BOXES = re.compile(
    r"(?i)(readme(\.\w+)?|licen[cs]e|copying|notice|requirements|labelmap)\.txt"
)
_UNICODE = ("ascii", "utf-8", "utf-8-sig", "utf-16")
_USUAL_LEGACY = ("cp1252", "gb18030")


@dataclass
class Decoder:
    """Reads files of text, and remembers those that were not Unicode."""

    encoding: str | None = None
    """The encoding of text that is not Unicode. With None, it is Windows-1252 or GB18030."""
    legacy_files: dict[Path, str] = field(default_factory=dict)
    """The encoding of each file read so far that was not Unicode."""

    def __post_init__(self) -> None:
        self._legacy = _USUAL_LEGACY if self.encoding is None else (str(self.encoding).strip(),)
        if self.encoding is not None:
            try:
                _encoding_of(b"a", self._legacy)
            except ValueError:
                cause = f"{self.encoding!r} is not a known encoding"
                advice = Advice("Set {} to one such as cp1251 or shift_jis.", Option("encoding"))
                raise InputError(cause, code="unknown_encoding", advice=advice) from None

    def read(self, path: Path, limit: int = limits.MAX_FILE_BYTES) -> str:
        """Return the text of a file of up to `limit` bytes, without its byte order mark."""
        with limits.reading(path), suppress(UnicodeError):
            limits.checked_size(path, limit)
            data = path.read_bytes()
            encoding = _encoding_of(data, self._legacy)
            if encoding and "\0" not in (text := data.decode(encoding)):
                if not (text.isascii() or encoding.lower().startswith("utf")):
                    self.legacy_files[path] = encoding
                return text
        cause = f"{path}: not text in Unicode or {' or '.join(self._legacy)}: save it as UTF-8"
        raise InputError(cause, code="encoding")


def lenient_text(data: bytes) -> str:
    """Return bytes as text in which to look for a signature. They may be cut short, or no text."""
    return data.decode(_encoding_of(data, _USUAL_LEGACY) or "ascii", "replace")


def ends_of(path: Path, size: int) -> bytes:
    """Return `size` bytes from each end of a file, or nothing if it cannot be read."""
    with suppress(OSError):
        if path.is_file():
            with path.open("rb") as file:
                start = file.read(size)
                file.seek(max(len(start), path.stat().st_size - size))
                return start + file.read()
    return b""


def opening_of(path: Path, size: int = 4096) -> str:
    """Return the first few lines of a file, or nothing if it cannot be read."""
    return lenient_text(ends_of(path, size)[:size])


def _encoding_of(data: bytes, legacy: tuple[str, ...]) -> str | None:
    """Return the likeliest of Unicode's encodings and `legacy`, or None if `data` is not text."""
    import chardet

    return chardet.detect(
        data,
        include_encodings=_UNICODE + legacy,
        max_bytes=len(data) + 1,
        no_match_encoding=legacy[0],
    )["encoding"]


def suffix_of(name: str) -> str:
    """Return a file name's suffix in lower case, with its dot."""
    _, dot, suffix = name.rpartition(".")
    return dot + suffix.lower() if dot else ""


def stem_of(name: str) -> str:
    """Return an image's name without its suffix. Any other dot is part of the name."""
    return name.rpartition(".")[0] if is_image(name) else name


def is_names_file(name: str) -> bool:
    """Return whether this is a usual name for a list of classes."""
    return bool(_NAMES_FILE.fullmatch(name))


def is_kept_file(name: str) -> bool:
    """Return whether this is the usual name of our own output, which a folder scan skips."""
    return name.lower() in ("kept.csv", "kept.json")


def may_hold_boxes(name: str) -> bool:
    """Return whether a file of this name is worth reading for boxes."""
    return not (is_names_file(name) or is_kept_file(name) or _NOT_BOXES.fullmatch(name))


def is_image(name: str) -> bool:
    """Return whether a name has an image's suffix."""
    return suffix_of(name) in IMAGE_SUFFIXES


def is_yaml(name: str) -> bool:
    """Return whether a name has a YAML suffix."""
    return suffix_of(name) in (".yaml", ".yml")


def contents(folder: Path) -> tuple[list[str], list[str]]:
    """Return the sorted names of a folder's files and of its folders, hidden ones left out."""
    files: list[str] = []
    folders: list[str] = []
    with limits.reading(folder), os.scandir(folder) as entries:
        for entry in entries:
            if not entry.name.startswith((".", "~$", "__MACOSX")):
                (folders if entry.is_dir() else files).append(entry.name)
    return sorted(files), sorted(folders)


def files_under(root: Path, suffixes: Collection[str]) -> list[str]:
    """Return the files with these suffixes at any depth, as POSIX paths from `root`."""
    paths: list[str] = []
    waiting, seen = [""], set()
    while waiting:
        task.current().check()
        prefix = waiting.pop()
        folder = (root / prefix).resolve()
        if folder not in seen:  # links can lead in a circle
            seen.add(folder)
            files, folders = contents(folder)
            paths += [prefix + name for name in files if suffix_of(name) in suffixes]
            waiting += [f"{prefix}{name}/" for name in folders]
            limits.check(len(paths), limits.MAX_FILES, "files", root)
    return sorted(paths)


def images_under(root: Path) -> list[str]:
    """Return the images at any depth, as `files_under` does. There must be one."""
    if not (names := files_under(root, IMAGE_SUFFIXES)):
        raise InputError(f"{root}: no {IMAGE_FORMATS} images here")
    return names


def resource(name: str) -> Path:
    """Return the path of a file or folder that ships with nmsviewer."""
    return Path(str(files("nmsviewer_resources") / name))


@cache
def sample_source() -> Source:
    """Return the files of the bundled sample."""
    folder = resource("sample")
    return Source(
        candidates=folder / "candidates", truth=folder / "truth.json", images=folder / "images"
    )
