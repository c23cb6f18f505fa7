"""Which boxes overlap which objects, found without an n x m matrix."""

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np

from nmsviewer.evaluation.gt_index import GtIndex, find_overlapping, make_index
from nmsviewer.evaluation.kept import KeptBoxes
from nmsviewer.evaluation.matching import extra_pixel, require_truth
from nmsviewer.evaluation.protocols import MAX_IOU, default_config
from nmsviewer.model import Array, Candidates, Dataset, Outcome, Scoring, Truth
from nmsviewer.model.boxes import clip_boxes, xywh_to_xyxy, xyxy_to_xywh
from nmsviewer.model.dataset import corners_at
from nmsviewer.model.rotated import clip_corners
from nmsviewer.runtime import task
from nmsviewer.runtime.jit import kernel

_BATCH = 1 << 16


@dataclass(frozen=True)
class Boxes:
    """Some rows of a table of boxes that is grouped by image."""

    xyxy: Array
    xywh: Array | None
    """The same boxes, where evaluation has more digits than `xyxy`."""
    offsets: Array
    rows: Array | None = None
    """Ascending. None stands for all."""
    corners: Array | None = None

    @classmethod
    def of(cls, table: Candidates | Truth, where: Array | None = None) -> Self:
        """Return the rows of `table` that the mask `where` marks, or all."""
        rows = None if where is None else np.flatnonzero(where)
        return cls(table.boxes, table.xywh, table.offsets, rows, table.corners)

    @classmethod
    def kept(cls, dataset: Dataset, outcome: Outcome) -> Self:
        """Return the boxes that `outcome` keeps."""
        kept = KeptBoxes.of(dataset, outcome)
        xywh = kept.xywh if len(kept.xywh) else None
        return cls(kept.xyxy, xywh, kept.offsets, corners=kept.corners)

    def bounds(self) -> Array:
        """Return where each image starts among the chosen rows."""
        return self.offsets if self.rows is None else np.searchsorted(self.rows, self.offsets)

    def read(self, first: int, end: int, sizes: Array | None) -> tuple[Array, Array, Array | None]:
        """Return the chosen rows `first:end`, their x y w h and corners, clipped to any `sizes`."""
        rows = np.arange(first, end) if self.rows is None else self.rows[first:end]
        xyxy = self.xyxy.take(rows, axis=0)
        xywh = np.empty((0, 4)) if self.xywh is None else self.xywh.take(rows, axis=0)
        corners = corners_at(self.corners, rows)
        if sizes is not None:
            sizes = sizes[self.offsets.searchsorted(rows, "right") - 1]
            (xyxy, xywh), corners = clip_boxes(xyxy, xywh, sizes), clip_corners(corners, sizes)
        return rows, xywh if len(xywh) else xyxy_to_xywh(xyxy), corners

    def only(self, rows: Array) -> Self:
        """Return the boxes at `rows` of the table, which ascend."""
        return replace(self, rows=rows)


class Pairs(NamedTuple):
    """Rows of boxes, rows of objects, and their IoUs."""

    box: Array
    object: Array
    iou: Array


class MatchCriterion(NamedTuple):
    """How much a box must overlap an object."""

    min_iou: float
    pixel: float = 0.0
    """Added to each width and height."""
    sizes: Array | None = None
    """Width and height of each image, if both boxes are first clipped to it."""

    @classmethod
    def to_match(cls, dataset: Dataset, scoring: Scoring) -> Self:
        """Return the criterion by which `match` pairs boxes with objects."""
        pixel = extra_pixel(require_truth(dataset), scoring)
        sizes = dataset.image_sizes if scoring.clip else None
        return cls(default_config(scoring).least_overlap, pixel, sizes)


TOUCHING = MatchCriterion(math.ulp(0))


def close_pairs(boxes: Boxes, objects: Boxes, criterion: MatchCriterion) -> Iterator[Pairs]:
    """Yield, in batches, each box and object of one image that meet `criterion`, of any class.

    The IoU is of polygons if both are rotated, and otherwise of upright boxes.
    """
    if boxes.corners is None or objects.corners is None:
        boxes, objects = replace(boxes, corners=None), replace(objects, corners=None)
    box_bounds, object_bounds = boxes.bounds(), objects.bounds()
    if not object_bounds[-1]:
        return
    object_rows, xywh, corners = objects.read(0, object_bounds[-1], criterion.sizes)
    hulls, no_crowds = xywh_to_xyxy(xywh), np.zeros(len(xywh), bool)
    index = make_index(hulls, xywh[:, 2:], no_crowds, object_bounds, criterion.pixel, corners)
    first, total = 0, int(box_bounds[-1])
    while first < total:
        task.current().check()
        rows, xywh, corners = boxes.read(first, min(first + _BATCH, total), criterion.sizes)
        room = 2 * len(rows) + len(object_rows)
        pairs = Pairs(np.empty(room, np.intp), np.empty(room, np.intp), np.empty(room))
        bounds = np.minimum(np.maximum(box_bounds - first, 0), len(rows))
        done, count = _find(xywh, corners, bounds, index, object_bounds, criterion.min_iou, pairs)
        yield Pairs(rows[pairs.box[:count]], object_rows[pairs.object[:count]], pairs.iou[:count])
        first += done


def ious_with(boxes: Boxes, truth: Truth, index: int, criterion: MatchCriterion) -> Array:
    """Return each row's IoU with object `index`, or 0 for a row that `boxes` leaves out."""
    ious = np.zeros(len(boxes.xyxy))
    one = Boxes.of(truth).only(np.array([index], np.intp))
    for box, _, iou in close_pairs(boxes, one, criterion._replace(min_iou=TOUCHING.min_iou)):
        ious[box] = iou
    return ious


def lacks_counterpart(outcome: Outcome, other: Outcome, min_iou: float) -> Array:
    """Return, for each kept box, whether `other` has none of its class at `min_iou` or more."""
    own, theirs = (Boxes(of.boxes, None, of.offsets, None, of.corners) for of in (outcome, other))
    lacks = np.ones(len(outcome.keep), bool)
    for box, counterpart, _ in close_pairs(own, theirs, MatchCriterion(min(min_iou, MAX_IOU))):
        lacks[box[outcome.labels[box] == other.labels[counterpart]]] = False
    return lacks


def argmin_by_row(count: int, offers: Iterable[tuple[Array, Array, Array]]) -> tuple[Array, Array]:
    """Return each row's best choice (or -1) and its cost, given batches of (row, choice, cost).

    Of equal costs, the lowest choice wins.
    """
    none = np.iinfo(np.intp).max
    choices, lowest = np.full(count, none), np.full(count, np.inf)
    for row, choice, cost in offers:
        choices[row[cost < lowest[row]]] = none
        np.minimum.at(lowest, row, cost)
        wins = cost == lowest[row]
        np.minimum.at(choices, row[wins], choice[wins])
    return np.where(choices == none, -1, choices), lowest


@kernel
def _find(
    boxes: Array,
    corners: Array | None,
    bounds: Array,
    index: GtIndex,
    object_bounds: Array,
    min_iou: float,
    pairs: Pairs,
) -> tuple[int, int]:
    """Write pairs until the arrays might overflow. Return the boxes done and the pairs written."""
    count = 0
    for image in range(len(bounds) - 1):
        first, end = object_bounds[image], object_bounds[image + 1]
        for i in range(bounds[image], bounds[image + 1] if first < end else 0):
            if count + end - first > len(pairs.box):
                return i, count
            box = boxes[i, 0], boxes[i, 1], boxes[i, 2], boxes[i, 3]
            polygon = None if corners is None else corners[i]
            near, ious = pairs.object[count:], pairs.iou[count:]
            for _ in range(find_overlapping(index, first, end, box, polygon, min_iou, near, ious)):
                pairs.box[count] = i
                count += 1
    return len(boxes), count
