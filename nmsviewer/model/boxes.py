"""The one table of boxes, and its two kinds: a detector's candidates, and the ground truth."""

from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Self

import numpy as np

from nmsviewer.model import geometry
from nmsviewer.model.arrays import Array, argsort_descending, counts_to_offsets, image_of_row

_RANKED_AT_ONCE = 1 << 14
"""Rows, of whole images: a sort for each small image would be mostly overhead."""


@dataclass(frozen=True, eq=False, kw_only=True)
class Boxes:
    """Parallel columns with a row for each box, grouped by image.

    `table[rows]` is the table of those rows, over the same images. A subclass adds columns, and a
    column that is None does not apply.
    """

    offsets: Array
    """int64: image i owns the rows `offsets[i]:offsets[i + 1]`."""
    ids: Array
    """int32: each box's position in its image's input. No sorting or subset changes it."""
    labels: Array
    """int32: positions in the dataset's `Classes`."""
    boxes: Array
    """N x 4, as x1 y1 x2 y2. For a rotated box, the upright hull."""
    xywh: Array | None = None
    """The same as float64 x y w h, where converting `boxes` would lose some of the input."""
    corners: Array | None = None
    """float64 N x 4 x 2, if the boxes are rotated."""

    def __len__(self) -> int:
        return len(self.labels)

    def __getitem__(self, rows: Array) -> Self:
        """Return the boxes that a mask marks, or those at ascending positions."""
        rows = np.flatnonzero(rows) if rows.dtype == bool else rows
        return self.take(rows, np.searchsorted(rows, self.offsets))

    def take(self, rows: Array | slice, offsets: Array) -> Self:
        """Return the boxes at `rows`, in that order, grouped into images by new `offsets`."""
        columns = {
            name: column[rows] if isinstance(rows, slice) else column.take(rows, axis=0)
            for name, column in self._columns.items()
        }
        return replace(self, **columns, offsets=offsets)

    def part(self, first: int, end: int) -> Self:
        """Return the boxes of the images `first:end`, as views of these columns."""
        offsets = self.offsets[first : end + 1]
        return self.take(slice(offsets[0], offsets[-1]), offsets - offsets[0])

    def of_images(self, images: Array) -> Self:
        """Return the boxes of the images at these ascending positions."""
        counts = np.diff(self.offsets)[images]
        offsets = counts_to_offsets(counts)
        shifts = np.repeat(self.offsets[images] - offsets[:-1], counts)
        return self.take(np.arange(offsets[-1]) + shifts, offsets)

    def regrouped(self, image: Array, images: int) -> Self:
        """Return the table with each row moved to its new `image`, of so many `images`."""
        offsets = counts_to_offsets(np.bincount(image, minlength=images))
        if (image[1:] >= image[:-1]).all():
            return replace(self, offsets=offsets)
        return self.take(np.argsort(image, kind="stable"), offsets)

    def joined(self, other: Self) -> Self:
        """Return the rows of two tables over the same images. In each image, these come first."""
        theirs = other._columns
        both = {name: np.concatenate([own, theirs[name]]) for name, own in self._columns.items()}
        image = np.concatenate([self.image, other.image])
        return replace(self, **both, offsets=self.offsets).regrouped(image, len(self.offsets) - 1)

    @property
    def image(self) -> Array:
        """The position of each box's image."""
        return image_of_row(self.offsets)

    def count_by_image(self, mask: Array) -> Array:
        """Return how many of the boxes that `mask` marks are in each image."""
        return np.bincount(self.image[mask], minlength=len(self.offsets) - 1)

    @property
    def is_rotated(self) -> bool:
        return self.corners is not None

    @property
    def shapes(self) -> Array:
        """The `corners` of rotated boxes, or else `boxes`."""
        return self.boxes if self.corners is None else self.corners

    @property
    def outlines(self) -> Array:
        """N x 4 x 2: the four corners of each box, whether it is rotated or not."""
        return geometry.upright_corners(self.boxes) if self.corners is None else self.corners

    @property
    def exact_xywh(self) -> Array:
        """float64 x y w h, with every digit of the input."""
        return geometry.xyxy_to_xywh(self.boxes) if self.xywh is None else self.xywh

    def upright(self) -> Self:
        """Return the table with the upright hull in place of each rotated box."""
        return self if self.corners is None else replace(self, corners=None)

    def clipped(self, image_sizes: Array) -> Self:
        """Return the part of each box inside its image, given each image's width and height."""
        sizes = image_sizes[self.image]
        boxes, xywh = geometry.clip_boxes(self.boxes, self.xywh, sizes)
        corners = None if self.corners is None else geometry.clip_corners(self.corners, sizes)
        return replace(self, boxes=boxes, xywh=xywh, corners=corners)

    @property
    def _columns(self) -> dict[str, Array]:
        return {k: v for k, v in vars(self).items() if k != "offsets" and v is not None}


@dataclass(frozen=True, eq=False, kw_only=True)
class Candidates(Boxes):
    """A detector's boxes, as float32, best first within each image. `ids` break ties."""

    scores: Array
    """float32."""
    ignore_if_unmatched: Array | None = None
    """Boxes that are ignored rather than FP if they match nothing, as LVIS has it."""
    tile: Array | None = None
    """int32: the row of its image's `tiles` in which each box was found."""
    tile_boxes: Array | None = None
    """float32: that row, as x1 y1 x2 y2."""

    @classmethod
    def ranked(
        cls,
        boxes: Array,
        scores: Array,
        labels: Array,
        offsets: Array,
        xywh: Array | None = None,
        corners: Array | None = None,
    ) -> Self:
        """Return candidates from checked rows that are grouped by image, in any order within."""
        boxes, scores = np.array(boxes, np.float32), np.array(scores, np.float32)
        labels = np.array(labels, np.int32)
        xywh = None if xywh is None else np.array(xywh, np.float64)
        corners = None if corners is None else geometry.to_corners(corners)
        return cls(
            offsets=offsets.astype(np.int64),
            ids=rank_in_place(offsets, scores, boxes, labels, xywh, corners),
            labels=labels,
            boxes=boxes,
            xywh=xywh,
            corners=corners,
            scores=scores,
        )


@dataclass(frozen=True, eq=False, kw_only=True)
class Truth(Boxes):
    """The ground truth objects, as float64, in file order within each image."""

    xywh: Array
    """Always kept beside `boxes`, since converting either way changes the last bit."""
    area: Array
    """float64: what COCO sorts into small, medium and large."""
    crowd: Array
    difficult: Array
    visibility: Array | None = None
    """float32: the share of each object that is in view, or NaN."""
    tracks: Array | None = None
    """int64: the identity of each object from frame to frame, or -1."""

    @classmethod
    def plain(
        cls, boxes: Array, labels: Array, offsets: Array, corners: Array | None = None
    ) -> Self:
        """Return objects with no crowds, none difficult, and the areas of their boxes."""
        xyxy = np.array(boxes, np.float64).reshape(-1, 4)
        none = np.zeros(len(xyxy), bool)
        return cls(
            offsets=offsets,
            ids=place_in_image(offsets),
            labels=np.array(labels, np.int32),
            boxes=xyxy,
            xywh=geometry.xyxy_to_xywh(xyxy),
            corners=None if corners is None else geometry.to_corners(corners),
            area=geometry.box_area(xyxy),
            crowd=none,
            difficult=none,
        )

    @property
    def ignored(self) -> Array:
        """Objects that need not be found, and whose boxes are not false positives."""
        ignored: Array = self.crowd | self.difficult
        return ignored

    @property
    def objects_by_image(self) -> Array:
        """How many objects have to be found in each image."""
        return self.count_by_image(~self.ignored)


def place_in_image(offsets: Array) -> Array:
    """Return each row's position among those of its image, as int32."""
    places: Array = np.arange(offsets[-1]) - offsets.take(image_of_row(offsets))
    return places.astype(np.int32)


def rank_in_place(offsets: Array, scores: Array, *columns: Array | None) -> Array:
    """Sort each image's rows by float32 score, best first. Return their former positions in it."""
    rows = np.empty(len(scores), np.int32)
    present = [column for column in (scores, *columns) if column is not None]
    edges = np.unique(offsets)  # of the images that have rows
    blocks = np.searchsorted(edges, range(0, len(scores), _RANKED_AT_ONCE))
    for first, last in pairwise(np.union1d(blocks, len(edges) - 1).astype(int).tolist()):
        start, end, own = edges[first], edges[last], edges[first : last + 1] - edges[first]
        order = argsort_descending(scores[start:end])
        image = image_of_row(own).astype(np.uint16)  # which numpy sorts in linear time
        order = order[np.argsort(image[order], kind="stable")]
        rows[start:end] = order - own[image]
        for column in present:
            column[start:end] = column[start:end].take(order, axis=0)
    return rows
