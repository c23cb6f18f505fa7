"""What every reader returns: the candidates or the truth, as their files have them."""

import re
import unicodedata
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from enum import Enum, auto
from itertools import accumulate
from pathlib import Path
from typing import Any, Literal, NamedTuple, Self, TypeVar

import numpy as np

from nmsviewer.io.common import limits
from nmsviewer.model import Array, InputError, Notice
from nmsviewer.model.dataset import Latency, Origin
from nmsviewer.model.geometry import Size, hulls, to_corners, xywh_to_xyxy, xyxy_to_xywh

_T = TypeVar("_T")
Role = Literal["candidates", "truth"]
BoxFormat = Literal["xyxy", "xywh", "cxcywh"]

ROW_DEFAULTS: dict[str, Any] = {
    "scores": np.float32("nan"),
    "difficult": False,
    "crowd": False,
    "any_class": False,
    "visibility": np.float32("nan"),
    "tracks": np.int64(-1),
    "angles": np.nan,
    "area": np.nan,
    "lines": 0,
    "tile": -1,
    "corners": np.nan,
}
"""The value of each optional column in the rows of a file that lacks it."""
_MISSING = {"", "-", "?", "na", "n/a", "#n/a", "null", "none"}
NO_LABEL = np.iinfo(np.int32).min
"""The label of a box whose class is missing, or is not a whole number."""


class LabelKind(Enum):
    """What the labels of a file stand for."""

    IDS = auto()
    """Category ids, as in COCO."""
    INDICES = auto()
    """Positions in a list of classes."""
    EITHER = auto()
    """Ids, unless they only make sense as positions."""
    NAMES = auto()
    """Nothing but their names: the numbers are the reader's own."""


class Doubt(NamedTuple):
    """What a list of boxes leaves open, until the user names its columns."""

    cause: str
    other_box: str = ""
    """What else its four numbers may be. Without this, the doubt is a field that is not read."""


class ImageRef(NamedTuple):
    """An image, as a file of boxes refers to it."""

    name: str | None = None
    id: int | str | None = None
    size: Size | None = None
    file: Path | None = None
    """The file that holds its boxes."""
    image_path: Path | None = None
    """The image's own file, where the file of boxes names it."""
    alias: str | None = None
    """The image's name inside the file, where the file's own name differs."""
    alone: bool = False
    """Whether the image's file of boxes was given by itself, so that its name may mean nothing."""
    exhaustive: frozenset[int] | None = None
    """If the truth vouches for only some classes in this image, as in LVIS, their labels."""
    tiles: tuple[tuple[float, ...], ...] | None = None
    """The x1 y1 x2 y2 of each, if the detector ran on tiles of it."""
    frame: int | None = None
    """The frame's number, if the file says that the image is a frame of a sequence."""
    may_be_tile: bool = False
    """Whether the format names a tile after its image and its place there, as DOTA does."""
    no_label_file: bool = False
    """A data.yaml lists the image, but it has no file of labels."""
    tags: tuple[tuple[str, str], ...] = ()
    """The other plain fields of its record, each with its value."""


@dataclass(frozen=True, eq=False)
class RawBoxes:
    """Boxes as parallel arrays in file order. Rows may still be unusable, and boxes normalised."""

    refs: Sequence[ImageRef]
    image: Array
    """Each row's position in `refs`."""
    boxes: Array
    fmt: BoxFormat = "xyxy"
    scores: Array | None = None
    labels: Array | None = None
    numbering: LabelKind = LabelKind.IDS
    names: Mapping[int, str] = field(default_factory=dict)
    area: Array | None = None
    crowd: Array | None = None
    difficult: Array | None = None
    lines: Array | None = None
    visibility: Array | None = None
    tracks: Array | None = None
    any_class: Array | None = None
    """Regions that are a crowd of every class. Their labels mean nothing."""
    tile: Array | None = None
    """The row of its image's `tiles` in which each box was found, or -1."""
    corners: Array | None = None
    """float64 N x 4 x 2, if any box is rotated; NaN for the others. `boxes` are their hulls."""
    angles: Array | None = None
    """The angles as written, if the file gives no unit. Any `corners` take them for radians."""
    layout: tuple[str, ...] = ()
    """The meaning of each column, if the boxes were read from a table."""
    doubt: Doubt | None = None
    first_frame: int | None = None
    """The number that the format gives a video's first frame, if it says."""
    normalised: bool = False
    lists_images: bool = True
    """Whether an image with no boxes would still be in `refs`."""
    origin: Origin | None = None
    latency: Latency | None = None
    is_raw_head: bool = False
    """The boxes were decoded from a network's output."""
    notices: tuple[Notice, ...] = ()
    left_out: tuple[str, ...] = ()
    """For each annotation that could not be read, its place and what is wrong with it."""
    places: Array = field(default_factory=lambda: np.zeros(0, np.int32))
    """Once images are matched: the position of each of `refs` among all the images, or -1."""

    @classmethod
    def of_image(cls, ref: ImageRef, boxes: Array, **columns: Any) -> Self:
        """Return the boxes of one image."""
        return cls([ref], np.zeros(len(boxes), np.int32), boxes, **columns)

    def __len__(self) -> int:
        return len(self.boxes)

    @property
    def columns(self) -> dict[str, Any]:
        """The arrays that have a row for each box, by name."""
        names = ("image", "boxes", "labels", *ROW_DEFAULTS)
        return {name: own for name in names if (own := getattr(self, name)) is not None}

    @property
    def owners(self) -> Array:
        """Each row's position among all the images, once those are matched."""
        return self.places.take(self.image)

    @property
    def used_labels(self) -> list[int]:
        """The labels that occur, ascending."""
        return [] if self.labels is None else np.unique(self.labels).tolist()

    @property
    def xyxy(self) -> Array:
        """The boxes as x1 y1 x2 y2."""
        if self.fmt == "cxcywh":
            centres, halves = self.boxes[:, :2], self.boxes[:, 2:] / 2
            return np.hstack([centres - halves, centres + halves])
        return self.boxes if self.fmt == "xyxy" else xywh_to_xyxy(self.boxes)

    @property
    def xywh(self) -> Array:
        """The boxes as float64 x y w h, with the file's own widths if it gave widths."""
        if self.fmt == "cxcywh":
            return np.hstack([self.xyxy[:, :2], self.boxes[:, 2:]], dtype=np.float64)
        return xyxy_to_xywh(self.boxes) if self.fmt == "xyxy" else np.asarray(self.boxes, float)

    @property
    def is_reversed(self) -> Array:
        """A mask of the boxes with a negative width or height."""
        x, y = self.boxes.T[:2] if self.fmt == "xyxy" else (0, 0)
        return np.asarray((self.boxes[:, 2] < x) | (self.boxes[:, 3] < y))

    def flagged(self, flag: Literal["crowd", "difficult", "any_class"]) -> Array:
        """Return a mask of the rows that have a flag, which none has if its column is absent."""
        column = getattr(self, flag)
        return np.zeros(len(self), bool) if column is None else np.asarray(column, bool)

    def take(self, rows: Array) -> Self:
        """Return the rows that a mask or an array of positions selects."""
        if rows.dtype == bool and rows.all():
            return self
        return replace(self, **{name: column[rows] for name, column in self.columns.items()})

    def by_image(self) -> Self:
        """Return the rows in the order of their `owners`."""
        return self.take(np.argsort(self.owners, kind="stable"))

    def offsets(self, images: int) -> Array:
        """Return where the rows of each image start, and the last ones end, after `by_image`."""
        return np.searchsorted(self.owners, np.arange(images + 1, dtype=np.int32)).astype(np.int64)

    def with_notices(self, *notices: Notice) -> Self:
        """Return the same boxes with more notices."""
        return replace(self, notices=self.notices + notices)

    def noted(self, code: str, heading: str, text: str) -> Self:
        """Return the same boxes with the notice of a choice, which a result's heading shows."""
        return self.with_notices(Notice(text, code=code, heading=heading))

    def place(self, row: int) -> str:
        """Return where a user can find a row: its file, and its line or number."""
        ref = self.refs[self.image[row]]
        if self.lines is not None:
            return f"{ref.file}, line {self.lines[row]}"
        number = np.count_nonzero(self.image[: row + 1] == self.image[row])
        return f"{ref.file or 'the arrays'}, box {number} of image {ref.name or ref.id}"


Sides = dict[Role, RawBoxes]
"""The boxes of the truth and then of the candidates. Either may be absent."""


def rotated_columns(boxes: Array) -> dict[str, Any]:
    """Return the `boxes` and `corners` of N x 5 or N x 4 x 2 rotated boxes."""
    corners = to_corners(boxes)
    xyxy = hulls(corners)
    if boxes.ndim == 2:  # a negative size stays one, to be reported
        negative = (boxes[:, 2:4] < 0).any(axis=1)
        xyxy[negative] = xyxy[negative][:, [2, 3, 0, 1]]
    return {"boxes": xyxy, "corners": corners}


def tidy_name(name: str) -> str:
    """Return a name in one spelling: macOS splits accents off, and some spaces are no-break."""
    return unicodedata.normalize("NFC", name.strip().replace("\xa0", " "))


def is_missing(cell: str) -> bool:
    """Return whether a cell is blank, or a usual word for no value."""
    return cell.lower() in _MISSING


def distinct(values: Sequence[_T]) -> tuple[list[_T], Array]:
    """Return the distinct values in order of appearance, and each value's position among them."""
    positions = {value: position for position, value in enumerate(dict.fromkeys(values))}
    return list(positions), np.fromiter(map(positions.__getitem__, values), np.int32, len(values))


def whole_labels(values: Array) -> Array:
    """Return class numbers as int32, with `NO_LABEL` for any that is not one."""
    labels = values.astype(np.int32)
    labels[labels != values] = NO_LABEL
    return labels


def label_columns(
    classes: Sequence[str | float | None],
    codes: Array | None = None,
    numbering: LabelKind = LabelKind.EITHER,
    named: Mapping[Any, Any] | None = None,
) -> dict[str, Any]:
    """Return the `labels`, `numbering` and `names` of classes written as words or as numbers.

    Row i is of class `classes[codes[i]]`, or else of `classes[i]`. If the classes are numbers,
    they stand for what `numbering` says, and may be `named`.
    """
    words = [_word(value) for value in classes]
    rows = slice(None) if codes is None else codes
    with suppress(ValueError):
        if not any(map(_only_looks_numeric, words)):
            values = np.array([np.nan if is_missing(word) else word for word in words], np.float64)
            pairs = ((str(k), str(name)) for k, name in (named or {}).items())
            names = {int(k): tidy_name(name) for k, name in pairs if k.isdecimal() and len(k) < 10}
            return {"labels": whole_labels(values)[rows], "numbering": numbering, "names": names}
    names = dict(enumerate(sorted(set(words) - {""})))
    numbers = {word: number for number, word in names.items()}
    labels = np.array([numbers.get(word, NO_LABEL) for word in words], np.int32)
    return {"labels": labels[rows], "numbering": LabelKind.NAMES, "names": names}


def _only_looks_numeric(word: str) -> bool:
    """Return whether a word is like 1_0, which Python reads as a number, or like a barcode."""
    is_long = re.fullmatch(r"[0-9]{10,}", word)
    return "_" in word or bool(is_long and (word[0] == "0" or float(word) >= 2**31))


def _word(value: str | float | None) -> str:
    if value is None or value != value:
        return ""
    return tidy_name(value) if isinstance(value, str) else str(value).removesuffix(".0")


def share_outside(corners: Array, sizes: Array) -> Array:
    """Return the share of each box's width or height outside its image. NaN if the size is."""
    low, high = corners[:, :2], corners[:, 2:]
    beyond = np.maximum(-low, 0) + np.maximum(high - sizes, 0)
    shares: Array = np.minimum(beyond / np.maximum(high - low, 1e-9), 1).max(axis=1)
    return shares


def looks_normalised(boxes: Array) -> bool:
    """Return whether most boxes lie near 0..1: unclipped ones stray, and a wild row may occur."""
    sample = boxes[:: len(boxes) // 10_000 + 1]
    sample = sample[np.isfinite(sample).all(axis=1) & sample.any(axis=1)]
    return bool(len(sample) and (np.abs(sample) < 1.6).all(axis=1).mean() > 0.5)


def stack(each_file: Iterable[RawBoxes], where: object) -> RawBoxes:
    """Join the boxes of one role's files. There must be at least one. Errors name `where`."""
    parts, count = [], 0
    for raw in each_file:
        parts.append(raw)
        count += len(raw)
        limits.check(count, limits.MAX_BOXES, "boxes", where)
    if len(parts) == 1:
        return parts[0]
    filled = [part for part in parts if len(part)] or parts[:1]
    kinds = {(raw.labels is None, raw.numbering is LabelKind.INDICES): raw for raw in filled}
    if len(kinds) > 1:
        files = " and ".join(str(raw.refs[0].file or where) for raw in kinds.values())
        cause = "some boxes lack classes, or have them as ids where others have indices"
        raise InputError(f"{files}: {cause}")
    timed = [part.latency for part in parts if part.latency]
    starts = accumulate((len(part.refs) for part in parts), initial=0)
    return replace(
        filled[0],
        refs=[ref for part in parts for ref in part.refs],
        image=np.concatenate([part.image + next(starts) for part in parts], dtype=np.int32),
        boxes=np.concatenate([part.boxes for part in filled]),
        notices=tuple(dict.fromkeys(notice for part in parts for notice in part.notices)),
        doubt=next((part.doubt for part in filled if part.doubt), None),
        latency=max(timed, key=lambda latency: latency.images, default=None),
        left_out=tuple(fault for part in parts for fault in part.left_out),
        **{name: _stacked_column(filled, name) for name in ROW_DEFAULTS},
        **_stacked_labels(filled, where),
    )


def _stacked_column(parts: list[RawBoxes], name: str) -> Any:
    columns = [getattr(part, name) for part in parts]
    if (some := next((column for column in columns if column is not None), None)) is None:
        return None
    for k in (k for k, column in enumerate(columns) if column is None):
        columns[k] = np.full((len(parts[k]), *some.shape[1:]), ROW_DEFAULTS[name])
    return np.concatenate(columns)


def _stacked_labels(parts: list[RawBoxes], where: object) -> Any:
    labelled = [(part, part.labels) for part in parts if part.labels is not None]
    if not labelled:
        return {}
    if any(part.numbering is LabelKind.NAMES for part in parts):
        rows = ((part.names, label) for part, labels in labelled for label in labels.tolist())
        words = [None if label == NO_LABEL else own.get(label, label) for own, label in rows]
        return label_columns(*distinct(words))
    names: dict[int, str] = {}
    for own_names in {id(part.names): part.names for part in parts}.values():
        for label, name in own_names.items():
            if names.setdefault(label, name) != name:
                raise InputError(f"{where}: class {label} is both {names[label]!r} and {name!r}")
    return {"labels": np.concatenate([labels for _, labels in labelled]), "names": names}
