"""What every reader returns: the boxes of one side, before they meet the other side."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from enum import Enum, auto
from pathlib import Path
from typing import Any, Literal, NamedTuple, Self

import numpy as np

from nmsviewer.formats import limits
from nmsviewer.model import Array, InputError, Notice

Role = Literal["candidates", "truth"]
Form = Literal["corners", "xywh", "centred"]
Size = tuple[int, int]

_ROW_DEFAULTS = {"scores": np.nan, "area": np.nan, "crowd": False, "difficult": False, "lines": 0}
_ROW_FIELDS = ("image", "boxes", "labels", *_ROW_DEFAULTS)

NO_LABEL = np.iinfo(np.int32).min
"""In place of a class that is missing or is not a whole number."""


class Numbering(Enum):
    """What a sheet's labels stand for."""

    IDS = auto()
    """Category ids."""
    INDICES = auto()
    """Positions in a list of classes."""
    EITHER = auto()
    """Ids, unless they only make sense as positions."""
    NAMES = auto()
    """Nothing but their names: the numbers are the reader's own."""


class Entry(NamedTuple):
    """An image, as a file of boxes refers to it."""

    name: str | None = None
    id: int | str | None = None
    size: Size | None = None
    file: Path | None = None
    """The file that holds its boxes."""
    photo: Path | None = None
    """Its picture, where that file says."""


@dataclass(frozen=True, eq=False)
class Sheet:
    """Parallel arrays in file order. Rows may still be unusable, and boxes normalised."""

    entries: Sequence[Entry]
    image: Array
    """Each row's position in `entries`."""
    boxes: Array
    form: Form = "corners"
    scores: Array | None = None
    labels: Array | None = None
    numbering: Numbering = Numbering.IDS
    names: Mapping[int, str] = field(default_factory=dict)
    area: Array | None = None
    crowd: Array | None = None
    difficult: Array | None = None
    lines: Array | None = None
    normalised: bool = False
    lists_images: bool = True
    """Whether an image with no boxes would still have an entry."""
    notices: tuple[Notice, ...] = ()

    @classmethod
    def of_image(cls, entry: Entry, boxes: Array, **columns: Any) -> Self:
        return cls([entry], np.zeros(len(boxes), np.int32), boxes, **columns)

    def __len__(self) -> int:
        return len(self.boxes)

    def take(self, rows: Array) -> Self:
        columns = {name: getattr(self, name) for name in _ROW_FIELDS}
        return replace(self, **{k: v[rows] for k, v in columns.items() if v is not None})

    def noting(self, *notices: Notice) -> Self:
        return replace(self, notices=self.notices + notices)

    def place(self, row: int) -> str:
        """Where to look for a row."""
        entry = self.entries[self.image[row]]
        if self.lines is not None:
            return f"{entry.file}, line {self.lines[row]}"
        number = np.count_nonzero(self.image[: row + 1] == self.image[row])
        return f"{entry.file or 'the arrays'}, box {number} of image {entry.name or entry.id}"


def whole_labels(values: Array) -> Array:
    """Class numbers as int32, with `NO_LABEL` for any that is not one."""
    if np.can_cast(values.dtype, np.int32):
        return values.astype(np.int32)
    numbers = values.astype(np.float64)
    whole = (np.abs(numbers) < 2**31) & (numbers == np.floor(numbers))
    return np.where(whole, numbers, NO_LABEL).astype(np.int32)


def label_columns(classes: Sequence[str | float | None], codes: Array | None = None) -> Any:
    """A sheet's labels, numbering and names, from classes written as words or as numbers.

    Row i is of class `classes[codes[i]]`, or else of `classes[i]`.
    """
    words = [_word(value) for value in classes]
    rows = slice(None) if codes is None else codes
    try:
        labels = whole_labels(np.array([word or "nan" for word in words], np.float64))
        return {"labels": labels[rows], "numbering": Numbering.EITHER}
    except ValueError:
        numbers = {word: number for number, word in enumerate(sorted(set(words) - {""}))}
        labels = np.array([numbers.get(word, NO_LABEL) for word in words], np.int32)
        names = {number: word for word, number in numbers.items()}
        return {"labels": labels[rows], "numbering": Numbering.NAMES, "names": names}


def _word(value: str | float | None) -> str:
    if value is None or value != value:
        return ""
    return value.strip() if isinstance(value, str) else str(value).removesuffix(".0")


def stack(sheets: Iterable[Sheet], where: object) -> Sheet:
    """The sheets of one side's files, as one. There must be at least one."""
    parts, count = [], 0
    for sheet in sheets:
        parts.append(sheet)
        count += len(sheet)
        limits.check(count, limits.MAX_BOXES, "boxes", where)
    if len(parts) == 1:
        return parts[0]
    filled = [part for part in parts if len(part)] or parts[:1]
    for part in filled:
        if (part.form, part.labels is None) != (filled[0].form, filled[0].labels is None):
            files = f"{filled[0].entries[0].file} and {part.entries[0].file}"
            raise InputError(f"{files} differ: one lacks classes, or writes its boxes another way")
    starts = np.cumsum([0] + [len(part.entries) for part in parts[:-1]], dtype=np.int32)
    image = np.concatenate([part.image for part in parts], dtype=np.int32)
    image += np.repeat(starts, [len(part) for part in parts])
    return replace(
        filled[0],
        entries=[entry for part in parts for entry in part.entries],
        image=image,
        boxes=np.concatenate([part.boxes for part in filled]),
        notices=tuple(dict.fromkeys(notice for part in parts for notice in part.notices)),
        **{name: _stacked_column(filled, name) for name in _ROW_DEFAULTS},
        **_stacked_labels(filled, where),
    )


def _stacked_column(parts: list[Sheet], name: str) -> Any:
    columns = [getattr(part, name) for part in parts]
    if all(column is None for column in columns):
        return None
    return np.concatenate(
        [
            np.full(len(part), _ROW_DEFAULTS[name]) if column is None else column
            for part, column in zip(parts, columns, strict=True)
        ]
    )


def _stacked_labels(parts: list[Sheet], where: object) -> Any:
    labelled = [(part, part.labels) for part in parts if part.labels is not None]
    if not labelled:
        return {}
    if any(part.numbering is Numbering.NAMES for part in parts):
        words: dict[str | None, int] = {}
        codes = []
        for part, labels in labelled:
            used, rows = np.unique(labels, return_inverse=True)
            own = [None if k == NO_LABEL else part.names.get(k, str(k)) for k in used.tolist()]
            codes.append(np.array([words.setdefault(w, len(words)) for w in own], np.int32)[rows])
        return label_columns(list(words), np.concatenate(codes))
    names: dict[int, str] = {}
    for part in parts:
        for label, name in part.names.items():
            if names.setdefault(label, name) != name:
                raise InputError(f"{where}: class {label} is both {names[label]!r} and {name!r}")
    return {"labels": np.concatenate([labels for _, labels in labelled]), "names": names}
