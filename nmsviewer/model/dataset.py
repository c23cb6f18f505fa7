"""Images, candidates and ground truth, as flat arrays with offsets per image.

Labels here are positions in `Classes`, so they index arrays directly. Users only see class ids.
"""

from dataclasses import dataclass, fields, replace
from itertools import pairwise
from pathlib import Path
from typing import Self, TypeVar

import numpy as np

from nmsviewer.model.arrays import Array, argsort_descending, counts_to_offsets, image_of_row
from nmsviewer.model.boxes import xyxy_to_xywh
from nmsviewer.model.classes import Classes
from nmsviewer.model.messages import Notice
from nmsviewer.model.origin import Origin
from nmsviewer.model.outcome import Outcome
from nmsviewer.model.rotated import to_corners
from nmsviewer.model.source import Source

_RANKED_AT_ONCE = 1 << 14
"""Rows, of whole images: a sort for each small image would be mostly overhead."""


@dataclass(frozen=True, eq=False)
class ImageInfo:
    """An image's name, id and file. Its pixels are read only when they are shown."""

    name: str
    id: int | str
    """Its `image_id` in COCO files."""
    path: Path | None = None
    size: tuple[int, int] | None = None
    """Width and height, where they are known without opening the file."""
    pixels: Array | None = None
    """Height x width x 3 uint8, for an image that has no file."""
    frame: int | None = None
    """Its number in the video at `path`, counting from 1, or in a MOT sequence."""
    tiles: Array | None = None
    """T x 4, as x1 y1 x2 y2, if the detector ran on tiles of it."""


@dataclass(frozen=True, eq=False)
class Candidates:
    """A detector's boxes, best first within each image."""

    boxes: Array
    """float32 x1 y1 x2 y2."""
    scores: Array
    """float32."""
    labels: Array
    """int32."""
    rows: Array
    """int32: each box's position among its image's input, which breaks ties."""
    offsets: Array
    """int64: image i owns `offsets[i]:offsets[i + 1]`."""
    xywh: Array | None = None
    """float64, for evaluation, where the input held more digits than `boxes` does."""
    ignore_if_unmatched: Array | None = None
    """Boxes that are ignored rather than FP if they match nothing, as LVIS has it."""
    tile: Array | None = None
    """int32: the row of its image's `tiles` in which each box was found."""
    tile_boxes: Array | None = None
    """float32: that row, as x1 y1 x2 y2."""
    corners: Array | None = None
    """float64 N x 4 x 2, if the boxes are rotated. `boxes` are then their upright hulls."""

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
        corners = None if corners is None else to_corners(corners)
        rows = rank_in_place(offsets, scores, boxes, labels, xywh, corners)
        return cls(boxes, scores, labels, rows, offsets.astype(np.int64), xywh, corners=corners)

    @property
    def is_rotated(self) -> bool:
        return self.corners is not None

    def kept_xywh(self, outcome: Outcome) -> Array:
        """Return the kept boxes as float64 x y w h: the input's own, for each that did not move."""
        xywh = xyxy_to_xywh(outcome.boxes)
        if self.xywh is not None:
            unmoved = (outcome.boxes == self.boxes[outcome.keep]).all(axis=1)
            xywh[unmoved] = self.xywh[outcome.keep[unmoved]]
        return xywh

    def take(self, rows: Array) -> Self:
        """Return the candidates at `rows`, which ascend."""
        return _take(self, rows, np.searchsorted(rows, self.offsets))

    def __len__(self) -> int:
        return len(self.scores)


def corners_at(corners: Array | None, rows: Array) -> Array | None:
    """Return the corners at `rows`, or None for upright boxes."""
    return None if corners is None else corners.take(rows, axis=0)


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


@dataclass(frozen=True, eq=False)
class Truth:
    """The ground truth objects, in file order within each image."""

    boxes: Array
    """float64 x1 y1 x2 y2."""
    xywh: Array
    """float64. Both formats are kept, since converting changes the last bit."""
    labels: Array
    """int32."""
    area: Array
    """float64: what COCO sorts into small, medium and large."""
    crowd: Array
    difficult: Array
    offsets: Array
    visibility: Array | None = None
    """float32: the share of each object that is in view, or NaN."""
    tracks: Array | None = None
    """int64: the identity of each object from frame to frame, or -1."""
    corners: Array | None = None
    """As in `Candidates`."""

    @classmethod
    def plain(
        cls, boxes: Array, labels: Array, offsets: Array, corners: Array | None = None
    ) -> Self:
        """Return objects with no crowds, none difficult, and the areas of their boxes."""
        xyxy = np.array(boxes, np.float64).reshape(-1, 4)
        xywh = xyxy_to_xywh(xyxy)
        none = np.zeros(len(xyxy), bool)
        area = xywh[:, 2] * xywh[:, 3]
        labels, corners = (
            np.array(labels, np.int32),
            None if corners is None else to_corners(corners),
        )
        return cls(xyxy, xywh, labels, area, none, none, offsets, corners=corners)

    @property
    def ignored(self) -> Array:
        """Objects that need not be found, and whose boxes are not false positives."""
        ignored: Array = self.crowd | self.difficult
        return ignored

    def take(self, rows: Array) -> Self:
        """Return the objects at `rows`, which ascend."""
        return _take(self, rows, np.searchsorted(rows, self.offsets))

    def __len__(self) -> int:
        return len(self.labels)


@dataclass(frozen=True, eq=False, repr=False)
class Dataset:
    """Images with their candidates and, optionally, ground truth. One image is a dataset too."""

    images: tuple[ImageInfo, ...]
    """By ascending id, which is how COCO ranks equal scores across images."""
    classes: Classes
    candidates: Candidates
    truth: Truth | None = None
    notices: tuple[Notice, ...] = ()
    source: Source | None = None
    origin: Origin | None = None
    already_suppressed: bool = False
    """The candidates are finished detections: they have had their NMS."""
    unlabelled: tuple[str, ...] = ()
    """The names of the images that were left out because the truth does not cover them."""
    not_run: tuple[str, ...] = ()
    """The names of the labelled images that were left out because the model did not see them."""

    def __len__(self) -> int:
        return len(self.images)

    def __repr__(self) -> str:
        objects = "no truth" if self.truth is None else f"{len(self.truth):,} objects"
        return f"<Dataset: {len(self):,} images, {len(self.candidates):,} candidates, {objects}>"

    @property
    def matches_polygons(self) -> bool:
        """Whether both sides are rotated. Otherwise they are matched by their upright boxes."""
        truth = self.truth
        return truth is not None and truth.corners is not None and self.candidates.is_rotated

    @property
    def image_sizes(self) -> Array:
        """Width and height as float64 (images, 2); infinite where they are not known."""
        return np.array([i.size or (np.inf, np.inf) for i in self.images], float).reshape(-1, 2)

    def part(self, first: int, end: int) -> Self:
        """Return the images `first:end` as a dataset that shares this one's arrays."""
        if (first, end) == (0, len(self)):
            return self
        return replace(
            self,
            images=self.images[first:end],
            candidates=_part(self.candidates, first, end),
            truth=None if self.truth is None else _part(self.truth, first, end),
        )

    def take(self, images: Array) -> Self:
        """Return the images at these positions, which ascend, as a dataset."""
        return replace(
            self,
            images=tuple(self.images[index] for index in images.tolist()),
            candidates=_of_images(self.candidates, images),
            truth=None if self.truth is None else _of_images(self.truth, images),
        )

    def image(self, index: int) -> Self:
        """Return one image as a dataset."""
        return self.part(index, index + 1)


_Table = TypeVar("_Table", bound=Candidates | Truth)


def _part(table: _Table, first: int, end: int) -> _Table:
    offsets = table.offsets[first : end + 1]
    return _take(table, slice(offsets[0], offsets[-1]), offsets - offsets[0])


def _of_images(table: _Table, images: Array) -> _Table:
    rows = np.flatnonzero(np.isin(image_of_row(table.offsets), images))
    return _take(table, rows, counts_to_offsets(np.diff(table.offsets)[images]))


def _take(table: _Table, rows: Array | slice, offsets: Array) -> _Table:
    columns = {
        column.name: values[rows] if isinstance(rows, slice) else values.take(rows, axis=0)
        for column in fields(table)
        if column.name != "offsets" and (values := getattr(table, column.name)) is not None
    }
    return replace(table, **columns, offsets=offsets)
