"""Listing folders, and telling files apart by their names."""

import os
import re
from collections.abc import Collection
from pathlib import Path

from nmsviewer.formats import limits
from nmsviewer.model import InputError, task

IMAGE_SUFFIXES = (".jpg", ".jpeg", ".png", ".webp", ".bmp", ".tif", ".tiff")

_NAMES_FILE = re.compile(r"(_?classes|names|labels|class_?names)\.txt|.*\.(names|ya?ml)", re.I)
_NOT_BOXES = re.compile(r"(readme(\.\w+)?|licen[cs]e|copying|notice|requirements)\.txt", re.I)
_KEPT = ("kept.csv", "kept.json")


def suffix_of(name: str) -> str:
    _, dot, suffix = name.rpartition(".")
    return dot + suffix.lower() if dot else ""


def stem_of(name: str) -> str:
    """An image's name without its suffix. Any other dot is part of the name."""
    return name.rpartition(".")[0] if is_photo(name) else name


def is_names_file(name: str) -> bool:
    return bool(_NAMES_FILE.fullmatch(name))


def is_kept_file(name: str) -> bool:
    """The usual name of our own output, which is read only when it is asked for by itself."""
    return name.lower() in _KEPT


def may_hold_boxes(name: str) -> bool:
    return not (is_names_file(name) or is_kept_file(name) or _NOT_BOXES.fullmatch(name))


def is_photo(name: str) -> bool:
    return suffix_of(name) in IMAGE_SUFFIXES


def is_yaml(name: str) -> bool:
    return suffix_of(name) in (".yaml", ".yml")


def contents(folder: Path) -> tuple[list[str], list[str]]:
    """The sorted names of a folder's files and of its folders, hidden ones left out."""
    files: list[str] = []
    folders: list[str] = []
    with limits.reading(folder), os.scandir(folder) as entries:
        for entry in entries:
            if not entry.name.startswith((".", "~$", "__MACOSX")):
                (folders if entry.is_dir() else files).append(entry.name)
    return sorted(files), sorted(folders)


def files_under(root: Path, suffixes: Collection[str]) -> list[str]:
    """The files with these suffixes at any depth, as paths from `root` with forward slashes."""
    found: list[str] = []
    waiting, seen = [""], set()
    while waiting:
        task.current().check()
        prefix = waiting.pop()
        folder = (root / prefix).resolve()
        if folder not in seen:  # links can lead in a circle
            seen.add(folder)
            files, folders = contents(folder)
            found += [prefix + name for name in files if suffix_of(name) in suffixes]
            waiting += [f"{prefix}{name}/" for name in folders]
            limits.check(len(found), limits.MAX_FILES, "files", root)
    return sorted(found)


def photos_under(root: Path) -> list[str]:
    if not (names := files_under(root, IMAGE_SUFFIXES)):
        raise InputError(f"{root}: no JPEG, PNG, WebP, BMP or TIFF images here")
    return names
