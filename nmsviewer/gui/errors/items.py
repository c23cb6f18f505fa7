"""What a gallery shows: a table with a row for each box to look at, and why it is there."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from enum import IntEnum
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from nmsviewer.diagnosis.dropouts import recurrences
from nmsviewer.diagnosis.errors import CLOSE_CALLS, Errors
from nmsviewer.evaluation.causes import FP_CAUSES, MISS_CAUSES
from nmsviewer.gui.state.results import Selection
from nmsviewer.gui.text import cause_title
from nmsviewer.model import Array, Dataset, ImageInfo
from nmsviewer.model.dataset import Mark, has_frames
from nmsviewer.model.geometry import polygon_area, smallest_rectangles
from nmsviewer.model.text import format_number
from nmsviewer.present.figure import Rect
from nmsviewer.present.looks import Look


@dataclass(frozen=True)
class ItemKind:
    """A kind of item, such as the misses."""

    title: str
    singular: str
    look: Look
    other: str = ""
    """What to call the other box concerned."""
    is_object: bool = False
    """The item's box is ground truth, not a candidate."""
    other_look: Look = Look.CANDIDATE


@dataclass(frozen=True)
class Category:
    """Why an item is in the gallery."""

    kind: ItemKind
    name: str
    title: str
    meaning: str
    look: Look | None = None
    """How the item's box is drawn, if not as its kind's are."""


MISS = ItemKind("Missed", "Missed", Look.FN, "Candidate", is_object=True)
FP = ItemKind("False positives", "False positive", Look.FP, "Ground truth", other_look=Look.TRUTH)
DIFFERENT = ItemKind("Differences", "Kept", Look.KEPT)
_PAIR = ItemKind("Near the NMS IoU", "Close call", Look.KEPT, "Better box", other_look=Look.KEPT)
_SCORE = ItemKind("Near the score", "Close call", Look.KEPT)
KEPT = ItemKind("Kept boxes", "Kept", Look.KEPT)
"""Kept boxes have no card, and the gallery shows them only when the filter names them."""
_CLOSE_CALLS = {
    "above_iou": (_PAIR, "just suppressed", Look.SUPPRESSED),
    "below_iou": (_PAIR, "just spared", None),
    "above_score": (_SCORE, "just high enough", None),
    "below_score": (_SCORE, "just too low", Look.LOW),
}
CAUSES = (
    *(Category(MISS, name, cause_title(name), text) for name, text in MISS_CAUSES.items()),
    *(Category(FP, name, cause_title(name), text) for name, text in FP_CAUSES.items()),
    Category(DIFFERENT, "only_a", "only A keeps", "A keeps it, and B does not"),
    Category(DIFFERENT, "only_b", "only B keeps", "B keeps it, and A does not"),
    *(
        Category(kind, name, title, text, look)
        for name, text in CLOSE_CALLS.items()
        for kind, title, look in [_CLOSE_CALLS[name]]
    ),
    Category(KEPT, "kept", "kept", "Kept"),
)


class Shift(IntEnum):
    """What the last change of the settings did to an error, or what B does to an object."""

    NONE = 0
    NEW = 1
    MENDED = 2
    LOST = 3
    """Only A finds the object."""
    GAINED = 4


GONE = Shift.MENDED, Shift.GAINED
"""The items that are no longer errors. The gallery shows them only when they are asked for."""


def key_of(image: Array, row: Array, is_object: Array | bool) -> Array:
    """Return an int64 for each box, from its image and its row in that image's input."""
    keys: Array = image.astype(np.int64) << 33 | row.astype(np.int64) << 1 | is_object
    return keys


@dataclass(frozen=True, eq=False)
class Items:
    """Boxes of a dataset, each with one of `CAUSES`."""

    dataset: Dataset
    columns: Errors
    """A row for each item. Here, `cause` is a position in `CAUSES`."""
    change: Array
    """A `Shift` for each."""

    @classmethod
    def of(cls, dataset: Dataset, columns: Errors) -> Self:
        """Return items that are set against no others."""
        return cls(dataset, columns, np.full(len(columns), Shift.NONE))

    @property
    def is_error(self) -> Array:
        """Whether each item is there under the current settings, and not only before or in A."""
        return ~np.isin(self.change, GONE)

    @property
    def is_rotated(self) -> bool:
        truth = self.dataset.truth
        return self.dataset.candidates.is_rotated or (truth is not None and truth.is_rotated)

    def where(self, holds: Callable[[Category], bool]) -> Array:
        """Return whether a condition holds for the cause of each item."""
        found: Array = np.array([*map(holds, CAUSES)])[self.columns.cause]
        return found

    @cached_property
    def is_object(self) -> Array:
        return self.where(lambda cause: cause.kind.is_object)

    @cached_property
    def key(self) -> Array:
        """An int64 for each item's box, which no setting changes."""
        return key_of(self.columns.image, self.columns.row, self.is_object)

    @cached_property
    def thing(self) -> Array:
        """A number for each item. In a video, the same error has one number in every frame."""
        if not has_frames(self.dataset):
            return np.arange(len(self))
        things = recurrences(self.dataset, self.columns, self.is_object)
        return np.asarray(things * len(CAUSES) + self.columns.cause)

    @cached_property
    def area(self) -> Array:
        if self.is_rotated:
            return polygon_area(self.columns.corners.astype(float))
        areas: Array = (self.columns.box[:, 2:] - self.columns.box[:, :2]).prod(axis=1)
        return areas

    def since(self, before: Self) -> Self:
        """Return these items with the new ones flagged, and then those of `before` that went."""
        change = np.where(np.isin(self.key, before.key), Shift.NONE, Shift.NEW)
        gone = before.columns[~np.isin(before.key, self.key)]
        return self._with(change, gone, np.full(len(gone), Shift.MENDED))

    def against(self, a: Self, new: Array | None) -> Self:
        """Return these items with the errors that A lacks flagged, and then A's own errors.

        Two models have no candidate in common. `new` then has the keys of the false positives to
        flag, and A's own are left out, since they are no boxes of this dataset.
        """
        is_new, is_gone = ~np.isin(self.key, a.key), ~np.isin(a.key, self.key)
        if new is not None:
            is_new = np.where(self.is_object, is_new, np.isin(self.key, new))
            is_gone &= a.is_object
        change = is_new * np.where(self.is_object, Shift.LOST, Shift.NEW)
        shifts = np.where(a.is_object[is_gone], Shift.GAINED, Shift.MENDED)
        return self._with(change, a.columns[is_gone], shifts)

    def _with(self, change: Array, gone: Errors, shifts: Array) -> Self:
        columns = self.columns.followed_by(gone)
        return replace(self, columns=columns, change=np.append(change, shifts))

    def marked(self, rows: Array, marks: frozenset[Mark]) -> dict[int, Mark]:
        """Return the marks of the items at `rows` that have one, by row."""
        names = {mark.image for mark in marks}
        in_marked_image = np.array([info.name in names for info in self.dataset.images])
        suspects = rows[in_marked_image[self.columns.image[rows]]].tolist()
        return {row: mark for row in suspects if (mark := self[row].mark) and mark in marks}

    def __len__(self) -> int:
        return len(self.columns)

    def __getitem__(self, index: int) -> "Item":
        return Item(self, index)


class Outline(NamedTuple):
    """One of the boxes that are drawn on a crop."""

    corners: Array
    look: Look
    title: str


@dataclass(frozen=True)
class Item:
    """One row of `Items`."""

    items: Items
    index: int

    @cached_property
    def cell(self) -> Errors:
        """The item's value in each column."""
        return self.items.columns[self.index]

    @property
    def key(self) -> int:
        return int(self.items.key[self.index])

    @property
    def cause(self) -> Category:
        return CAUSES[int(self.cell.cause)]

    @property
    def kind(self) -> ItemKind:
        return self.cause.kind

    @property
    def change(self) -> Shift:
        return Shift(int(self.items.change[self.index]))

    @property
    def image(self) -> int:
        return int(self.cell.image)

    @property
    def info(self) -> ImageInfo:
        return self.items.dataset.images[self.image]

    @property
    def name(self) -> str:
        return self.items.dataset.classes.names[int(self.cell.label)]

    @property
    def other_name(self) -> str | None:
        """The class of the other box concerned, if there is one."""
        label = int(self.cell.other_label)
        return self.items.dataset.classes.names[label] if label >= 0 else None

    @property
    def selection(self) -> Selection:
        kind = "object" if self.kind.is_object else "candidate"
        return Selection(kind, int(self.cell.row), on_baseline=self.cause.name == "only_a")

    @property
    def title(self) -> str:
        """The class and, for a candidate, the score."""
        score = format_number(float(self.cell.score))
        return self.name if self.kind.is_object else f"{self.name} {score}"

    @property
    def reason(self) -> str:
        """The cause in a few words. A wrong class names the other one."""
        if self.cause.name == "wrong_class" and self.other_name not in (None, self.name):
            return f"{'detected as' if self.kind.is_object else 'labelled'} {self.other_name}"
        return self.cause.title

    @property
    def frames(self) -> str:
        """In which frames the same error is, if it is in several: "12 frames, 3–50"."""
        items = self.items
        same = (items.thing == items.thing[self.index]) & items.is_error
        images = items.columns.image[same]
        if len(images) < 2:
            return ""
        first, last = (items.dataset.images[int(k)].frame for k in (images.min(), images.max()))
        return f"{len(images):,} frames, {first}–{last}"

    @property
    def size(self) -> tuple[float, float]:
        """The width and height or, of a rotated box, the length and breadth."""
        if not self.items.is_rotated:
            return tuple(self.cell.box[2:] - self.cell.box[:2])
        sides = smallest_rectangles(self.cell.corners[None])[0, 2:4]
        return sides.max(), sides.min()

    @cached_property
    def outlines(self) -> list[Outline]:
        """The item's own box, and then the others concerned."""
        kind, cell = self.kind, self.cell
        visible = "" if math.isnan(cell.visibility) else f", {cell.visibility:.0%} visible"
        title = f"{kind.singular}: {self.title}{visible if kind.is_object else ''}"
        outlines = [Outline(cell.corners, self.cause.look or kind.look, title)]
        if self.other_name is not None:
            more = f" {format_number(float(cell.score))}" if kind.is_object else visible
            title = f"{kind.other}: {self.other_name}{more}"
            look = Look.SUPPRESSED if self.cause.name == "suppressed" else kind.other_look
            outlines.append(Outline(cell.other_corners, look, title))
        neighbour = Outline(cell.neighbour, Look.TRUTH, "Its neighbour")
        suppressor = Outline(cell.suppressor, Look.KEPT, "The box that suppressed it")
        return outlines + [one for one in (neighbour, suppressor) if np.isfinite(one.corners).all()]

    @property
    def mark(self) -> Mark | None:
        """The mark that would put this error down to the ground truth; None if it is no error.

        A miss, or the object under a box of another class, has a wrong label. Any other false
        positive is an object without one.
        """
        image, boxes = self.info.name, np.array([self.cell.box, self.cell.other_box], float)
        own, other = map(tuple, boxes.round(4).tolist())
        if self.kind.is_object:
            return Mark(image, "wrong_label", self.name, own)
        if self.kind != FP:
            return None
        if self.cause.name in ("wrong_class", "cross_class_duplicate") and self.other_name:
            return Mark(image, "wrong_label", self.other_name, other)
        return Mark(image, "unlabelled", self.name, own)

    @property
    def bounds(self) -> Rect:
        """The box around all of the outlines."""
        return Rect.around([outline.corners for outline in self.outlines])
