"""What every reader returns: the candidates or the truth, as their files have them."""

import re
import unicodedata
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from enum import Enum, auto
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
Doubt = Literal["outlines", "frames", "y first", "corners"]
"""What lists of boxes leave open: they have a field of outlines or of frames that is not read, or
their four numbers may start with y, or may be corners in place of x y w h."""


_ROW_DEFAULTS = {
    "scores": np.nan,
    "area": np.nan,
    "crowd": False,
    "difficult": False,
    "lines": 0,
    "visibility": np.nan,
    "tracks": -1,
    "any_class": False,
    "tile": -1,
    "angles": np.nan,
    "corners": np.nan,
}
"""The value of each optional column in the rows of a file that lacks it."""
_ROW_FIELDS = ("image", "boxes", "labels", *_ROW_DEFAULTS)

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


class Cut(NamedTuple):
    """Where a tile was cut from an image, after that was enlarged by `scale`."""

    image: str
    scale: float
    x: float
    y: float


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
    cut_from: Cut | None = None
    """If its name says that it is a tile of a larger image, where it lies in that image."""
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
        return {name: own for name in _ROW_FIELDS if (own := getattr(self, name)) is not None}

    @property
    def owners(self) -> Array:
        """Each row's position among all the images, once those are matched."""
        owners: Array = self.places[self.image]
        return owners

    @property
    def is_region(self) -> Array:
        """A mask of the regions that are a crowd of every class."""
        return np.zeros(len(self), bool) if self.any_class is None else self.any_class.astype(bool)

    def take(self, rows: Array) -> Self:
        """Return the rows that a mask or an array of positions selects."""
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
    classes: Sequence[str | float | None], codes: Array | None = None
) -> dict[str, Any]:
    """Return the `labels`, `numbering` and `names` of classes written as words or as numbers.

    Row i is of class `classes[codes[i]]`, or else of `classes[i]`.
    """
    words = [_word(value) for value in classes]
    rows = slice(None) if codes is None else codes
    try:
        if any(map(_only_looks_numeric, words)):
            raise ValueError
        labels = whole_labels(np.array([np.nan if is_missing(w) else w for w in words], np.float64))
        return {"labels": labels[rows], "numbering": LabelKind.EITHER}
    except ValueError:
        numbers = {word: number for number, word in enumerate(sorted(set(words) - {""}))}
        labels = np.array([numbers.get(word, NO_LABEL) for word in words], np.int32)
        names = {number: word for word, number in numbers.items()}
        return {"labels": labels[rows], "numbering": LabelKind.NAMES, "names": names}


def _only_looks_numeric(word: str) -> bool:
    """Return whether a word is like 1_0, which Python reads as a number, or like a barcode."""
    is_long = re.fullmatch(r"[0-9]{10,}", word)
    return "_" in word or bool(is_long and (word[0] == "0" or float(word) >= 2**31))


def _word(value: str | float | None) -> str:
    if value is None or value != value:
        return ""
    return tidy_name(value) if isinstance(value, str) else str(value).removesuffix(".0")


def to_xyxy(boxes: Array, fmt: BoxFormat) -> Array:
    """Return N x 4 boxes as x1 y1 x2 y2."""
    if fmt == "cxcywh":
        half = boxes[:, 2:] / 2
        return np.hstack([boxes[:, :2] - half, boxes[:, :2] + half])
    return boxes if fmt == "xyxy" else xywh_to_xyxy(boxes)


def to_xywh(boxes: Array, fmt: BoxFormat) -> Array:
    """Return N x 4 boxes as float64 x y w h, with the file's own widths if it gave widths."""
    if fmt == "xyxy":
        return xyxy_to_xywh(boxes)
    if fmt == "cxcywh":
        return np.hstack([boxes[:, :2] - boxes[:, 2:] / 2, boxes[:, 2:]], dtype=np.float64)
    return np.asarray(boxes, np.float64)


def reversed_rows(boxes: Array, fmt: BoxFormat) -> Array:
    """Return a mask of the boxes with a negative width or height."""
    x, y = (boxes[:, 0], boxes[:, 1]) if fmt == "xyxy" else (0, 0)
    backwards: Array = (boxes[:, 2] < x) | (boxes[:, 3] < y)
    return backwards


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
    for part in filled:
        if _label_kind(part) != _label_kind(filled[0]):
            files = [raw.refs[0].file for raw in (filled[0], part) if raw.refs]
            raise InputError(
                f"{' and '.join(map(str, files)) or where}: some boxes lack classes, "
                "or have them as ids where others have indices"
            )
    timed = [part.latency for part in parts if part.latency]
    starts = np.cumsum([0] + [len(part.refs) for part in parts[:-1]], dtype=np.int32)
    image = np.concatenate([part.image for part in parts], dtype=np.int32)
    image += np.repeat(starts, [len(part) for part in parts])
    return replace(
        filled[0],
        refs=[ref for part in parts for ref in part.refs],
        image=image,
        boxes=np.concatenate([part.boxes for part in filled]),
        notices=tuple(dict.fromkeys(notice for part in parts for notice in part.notices)),
        doubt=next((part.doubt for part in filled if part.doubt), None),
        latency=max(timed, key=lambda latency: latency.images, default=None),
        left_out=tuple(fault for part in parts for fault in part.left_out),
        **{name: _stacked_column(filled, name) for name in _ROW_DEFAULTS},
        **_stacked_labels(filled, where),
    )


def _label_kind(raw: RawBoxes) -> tuple[bool, bool]:
    return raw.labels is None, raw.numbering is LabelKind.INDICES


def _stacked_column(parts: list[RawBoxes], name: str) -> Any:
    columns = [getattr(part, name) for part in parts]
    if (some := next((column for column in columns if column is not None), None)) is None:
        return None
    return np.concatenate(
        [
            np.full((len(part), *some.shape[1:]), _ROW_DEFAULTS[name]) if column is None else column
            for part, column in zip(parts, columns, strict=True)
        ]
    )


def _stacked_labels(parts: list[RawBoxes], where: object) -> Any:
    labelled = [(part, part.labels) for part in parts if part.labels is not None]
    if not labelled:
        return {}
    if any(part.numbering is LabelKind.NAMES for part in parts):
        words: dict[str | None, int] = {}
        codes = []
        for part, labels in labelled:
            used, rows = np.unique(labels, return_inverse=True)
            own = [None if k == NO_LABEL else part.names.get(k, str(k)) for k in used.tolist()]
            codes.append(np.array([words.setdefault(w, len(words)) for w in own], np.int32)[rows])
        return label_columns(list(words), np.concatenate(codes))
    names: dict[int, str] = {}
    for own_names in {id(part.names): part.names for part in parts}.values():
        for label, name in own_names.items():
            if names.setdefault(label, name) != name:
                raise InputError(f"{where}: class {label} is both {names[label]!r} and {name!r}")
    return {"labels": np.concatenate([labels for _, labels in labelled]), "names": names}
