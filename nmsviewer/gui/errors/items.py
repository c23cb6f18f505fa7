"""What a gallery shows: a table with a row for each box to look at, and why it is there."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from enum import IntEnum
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from nmsviewer.diagnosis.errors import Errors
from nmsviewer.gui.canvas.highlights import SUPPRESSOR
from nmsviewer.gui.render.shapes import upright
from nmsviewer.gui.state.selection import Selection
from nmsviewer.gui.theme import TRUTH
from nmsviewer.model import Array, Dataset, ImageInfo
from nmsviewer.model.geometry import polygon_area, smallest_rectangles
from nmsviewer.model.text import format_number


@dataclass(frozen=True)
class Kind:
    """A kind of item, such as the misses."""

    title: str
    singular: str
    colour: str
    other: str
    """What to call the other box concerned."""
    is_object: bool = False
    """The item's box is ground truth, not a candidate."""
    other_is_object: bool = False
    on_request: bool = False
    """It is shown only when the filter names it."""


@dataclass(frozen=True)
class Cause:
    """Why an item is in the gallery."""

    kind: Kind
    name: str
    title: str
    meaning: str


class Change(IntEnum):
    """What the last change of the settings did to an error, or what B does to an object."""

    NONE = 0
    NEW = 1
    MENDED = 2
    LOST = 3
    """Only A finds the object."""
    GAINED = 4


GONE = Change.MENDED, Change.GAINED
"""These are no errors now: they are shown only when asked for."""


def no_corners(count: int) -> Array:
    """Return a column of corners that holds none."""
    return np.full((count, 4, 2), np.nan, np.float32)


@dataclass(frozen=True, eq=False)
class Columns:
    """Parallel arrays with a row for each item. Most mean what they do in `diagnosis.Errors`."""

    cause: Array
    """A position in `Items.causes`."""
    image: Array
    row: Array
    label: Array
    other_label: Array
    box: Array
    other_box: Array
    score: Array
    visibility: Array
    confused_with: Array
    corners: Array
    other_corners: Array
    change: Array
    suppressor_box: Array
    """The corners of the box that suppressed a miss's candidate; NaN if there is none."""
    neighbour_box: Array
    """Those of the other object whose box that is; NaN if there is none."""

    @classmethod
    def of(cls, errors: Errors, cause: Array) -> Self:
        """Return the rows of `errors`, with these causes and no change or suppressor."""
        own = {
            "cause": cause,
            "change": np.full(len(errors), Change.NONE),
            "suppressor_box": no_corners(len(errors)),
            "neighbour_box": no_corners(len(errors)),
        }
        shared = {c.name: getattr(errors, c.name) for c in fields(cls) if c.name not in own}
        return cls(**own, **shared)

    @property
    def is_error(self) -> Array:
        """Whether each item is there under the current settings, and not only before or in A."""
        return ~np.isin(self.change, GONE)

    def take(self, rows: Array) -> Self:
        """Return the items at `rows`."""
        return type(self)(*(getattr(self, column.name)[rows] for column in fields(self)))

    @classmethod
    def stacked(cls, parts: Sequence[Self]) -> Self:
        """Return the rows of one table after those of another."""
        return cls(*(np.concatenate([getattr(p, c.name) for p in parts]) for c in fields(cls)))


@dataclass(frozen=True, eq=False)
class Items:
    """Boxes of a dataset, each with one of `causes`."""

    dataset: Dataset
    causes: tuple[Cause, ...]
    columns: Columns

    @property
    def kinds(self) -> list[Kind]:
        return list(dict.fromkeys(cause.kind for cause in self.causes))

    def where(self, causes: Sequence[bool]) -> Array:
        """Return whether each item has one of the causes that are flagged."""
        found: Array = np.array(causes, bool)[self.columns.cause]
        return found

    @cached_property
    def is_object(self) -> Array:
        return self.where([cause.kind.is_object for cause in self.causes])

    @cached_property
    def key(self) -> Array:
        """An int64 for each item's box, which no setting changes."""
        image, row = self.columns.image.astype(np.int64), self.columns.row.astype(np.int64)
        keys: Array = image << 33 | row << 1 | self.is_object
        return keys

    @cached_property
    def area(self) -> Array:
        areas: Array = (self.columns.box[:, 2:] - self.columns.box[:, :2]).prod(axis=1)
        rotated = ~np.isnan(self.columns.corners[:, 0, 0])
        areas[rotated] = polygon_area(self.columns.corners[rotated])
        return areas

    def since(self, before: Self) -> Self:
        """Return these items with the new ones flagged, and then those of `before` that went."""
        change = np.where(np.isin(self.key, before.key), Change.NONE, Change.NEW)
        gone = before.columns.take(~np.isin(before.key, self.key))
        mended = replace(gone, change=np.full(len(gone.row), Change.MENDED))
        return replace(
            self, columns=Columns.stacked([replace(self.columns, change=change), mended])
        )

    def against(self, a: Self) -> Self:
        """Return these items with the objects that only A finds flagged, then A's own misses.

        False positives are left alone: two models have no box in common.
        """
        lost = self.is_object & ~np.isin(self.key, a.key)
        own = replace(self.columns, change=np.where(lost, Change.LOST, Change.NONE))
        found = a.columns.take(a.is_object & ~np.isin(a.key, self.key))
        gained = replace(found, change=np.full(len(found.row), Change.GAINED))
        return replace(self, columns=Columns.stacked([own, gained]))

    def __len__(self) -> int:
        return len(self.columns.cause)

    def __getitem__(self, index: int) -> "Item":
        columns, names = self.columns, self.dataset.classes.names
        other, suppressor = int(columns.other_label[index]), columns.suppressor_box[index]
        neighbour = columns.neighbour_box[index]
        return Item(
            key=int(self.key[index]),
            cause=self.causes[columns.cause[index]],
            change=Change(columns.change[index]),
            image=int(columns.image[index]),
            info=self.dataset.images[columns.image[index]],
            row=int(columns.row[index]),
            name=names[columns.label[index]],
            other_name=names[other] if other >= 0 else None,
            box=columns.box[index],
            other_box=columns.other_box[index] if other >= 0 else None,
            suppressor_box=None if math.isnan(suppressor[0, 0]) else suppressor,
            neighbour_box=None if math.isnan(neighbour[0, 0]) else neighbour,
            corners=columns.corners[index],
            other_corners=columns.other_corners[index],
            score=float(columns.score[index]),
            visibility=float(columns.visibility[index]),
        )


def _shape(box: Array, corners: Array) -> Array:
    return box if math.isnan(corners[0, 0]) else corners


class Outline(NamedTuple):
    """One of the boxes that are drawn on a crop."""

    box: Array
    """x1 y1 x2 y2 or, if it is rotated, its corners."""
    colour: str
    is_object: bool
    title: str


@dataclass(frozen=True, eq=False)
class Item:
    """One row of `Items`, with its classes' names."""

    key: int
    cause: Cause
    change: Change
    image: int
    info: ImageInfo
    row: int
    name: str
    other_name: str | None
    box: Array
    other_box: Array | None
    suppressor_box: Array | None
    neighbour_box: Array | None
    corners: Array
    other_corners: Array
    score: float
    visibility: float

    @property
    def kind(self) -> Kind:
        return self.cause.kind

    @property
    def selection(self) -> Selection:
        return Selection("object" if self.kind.is_object else "candidate", self.row)

    @property
    def title(self) -> str:
        """Its class and, for a candidate, its score."""
        return self.name if self.kind.is_object else f"{self.name} {format_number(self.score)}"

    @property
    def reason(self) -> str:
        """Its cause in a few words. A wrong class names the other one."""
        if self.cause.name == "wrong_class" and self.other_name not in (None, self.name):
            return f"{'detected as' if self.kind.is_object else 'labelled'} {self.other_name}"
        return self.cause.title

    @property
    def size(self) -> tuple[float, float]:
        """Its width and height or, if it is rotated, its length and breadth."""
        if math.isnan(self.corners[0, 0]):
            return tuple(self.box[2:] - self.box[:2])
        sides = smallest_rectangles(self.corners[None])[0, 2:4]
        return sides.max(), sides.min()

    @cached_property
    def outlines(self) -> list[Outline]:
        """Its own box, and then the others concerned."""
        kind = self.kind
        visible = "" if math.isnan(self.visibility) else f", {self.visibility:.0%} visible"
        title = f"{kind.singular}: {self.title}{visible if kind.is_object else ''}"
        outlines = [Outline(_shape(self.box, self.corners), kind.colour, kind.is_object, title)]
        if self.other_box is not None:
            more = f" {format_number(self.score)}" if kind.is_object else visible
            title = f"{kind.other}: {self.other_name}{more}"
            other = _shape(self.other_box, self.other_corners)
            outlines.append(Outline(other, TRUTH, kind.other_is_object, title))
        if self.neighbour_box is not None:
            outlines.append(Outline(self.neighbour_box, TRUTH, True, "Its neighbour"))
        if self.suppressor_box is not None:
            title = "The box that suppressed it"
            outlines.append(Outline(self.suppressor_box, SUPPRESSOR, False, title))
        return outlines

    @property
    def bounds(self) -> tuple[float, ...]:
        """The box around all of its boxes."""
        x1, y1, x2, y2 = zip(*(upright(one.box)[0].tolist() for one in self.outlines), strict=True)
        return min(x1), min(y1), max(x2), max(y2)
