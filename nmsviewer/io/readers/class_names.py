"""Files of class names: one name a line, a YOLO data.yaml, or JSON."""

import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from nmsviewer.io.common import limits
from nmsviewer.io.common.data_yaml import read_yaml
from nmsviewer.io.common.files import Decoder, is_yaml
from nmsviewer.io.common.raw_boxes import tidy_name
from nmsviewer.io.readers.base import BoxFile
from nmsviewer.model import InputError

_NUMBERED = re.compile(r"(\d{1,9})(?:\s*[:,;=]\s*|\s+)(\S.*)")
_DESCRIBED = re.compile(r'(/[a-z]/\w+|n\d{8})[,\s]"?(.*?)"?')
"""A code of Open Images or of WordNet, and what it stands for."""


def read_names(path: Path, decoder: Decoder) -> dict[int, str]:
    """Return the names in a file by class number. A plain list counts from 0."""
    with limits.reading(path):
        if path.suffix.lower() == ".json":
            names = _numbered(BoxFile(path, path.stem, decoder).decode(object), path)
        elif is_yaml(path.name):
            names = _numbered(read_yaml(path, decoder), path)
        else:
            names = _lines(decoder.read(path, limits.MAX_NAMES_BYTES))
    if not names:
        raise InputError(f"{path}: no class names here")
    limits.check(len(names), limits.MAX_CLASSES, "classes", path)
    return names


def names_in_order(path: Path, decoder: Decoder | None = None) -> list[str]:
    """Return the names as a model counts them, whatever number the file starts from."""
    return [name for _, name in sorted(read_names(path, decoder or Decoder()).items())]


def descriptions_in(names: Mapping[int, str]) -> dict[str, str]:
    """Return the name for each code, if these are lines like `/m/01yrx,Cat`."""
    described = {row[1]: row[2] for line in names.values() if (row := _DESCRIBED.fullmatch(line))}
    return described if len(described) * 2 >= len(names) else {}


def _lines(text: str) -> dict[int, str]:
    lines = [tidy_name(line) for line in text.splitlines()]
    lines = [line for line in lines if line and not line.startswith("# ")]
    numbered = {int(row[1]): row[2] for line in lines if (row := _NUMBERED.fullmatch(line))}
    # '20 mph' and '1 peso' are names: a numbered list starts at 0 or 1, and its words differ.
    varied = len(set(numbered.values())) * 2 > len(lines)
    if varied and len(numbered) == len(lines) and min(numbered) <= 1:
        return numbered
    return dict(enumerate(lines))


def _numbered(names: Any, path: Path) -> dict[int, str]:
    """Return the names in a document: COCO's `categories`, its `names`, or else all of it."""
    if isinstance(names, dict) and "categories" in names and not is_yaml(path.name):
        try:
            names = [row["name"] for row in sorted(names["categories"], key=lambda row: row["id"])]
        except (KeyError, TypeError) as error:
            raise InputError(f"{path}: each of the categories needs an id and a name") from error
    elif isinstance(names, dict):
        names = next((value for key, value in names.items() if key.lower() == "names"), names)
    pairs = dict(enumerate(names)) if isinstance(names, list) else names
    if not isinstance(pairs, dict) or not all(
        re.fullmatch(r"\d{1,9}", str(number)) and isinstance(name, str | int)
        for number, name in pairs.items()
    ):
        raise InputError(f"{path}: expected `names`, as a list or as lines like `0: person`")
    return {int(number): tidy_name(str(name)) for number, name in pairs.items()}
