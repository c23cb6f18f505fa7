"""Which boxes overlap which objects, found without an n x m matrix."""

import math
from collections.abc import Iterable, Iterator
from typing import NamedTuple, Self

import numpy as np

from nmsviewer.evaluation.gt_index import GtIndex, find_overlapping, make_index, polygons
from nmsviewer.evaluation.matching import extra_pixel
from nmsviewer.evaluation.protocols import MAX_IOU, default_config
from nmsviewer.model import Array, Boxes, Dataset, Scoring
from nmsviewer.model.geometry import xywh_to_xyxy
from nmsviewer.runtime import task
from nmsviewer.runtime.jit import kernel

_BATCH = 1 << 16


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
        pixel = extra_pixel(dataset.require_truth(), scoring)
        sizes = dataset.image_sizes if scoring.clip else None
        return cls(default_config(scoring).least_overlap, pixel, sizes)


TOUCHING = MatchCriterion(math.ulp(0))


def close_pairs(
    boxes: Boxes,
    objects: Boxes,
    criterion: MatchCriterion,
    rows: Array | None = None,
    object_rows: Array | None = None,
) -> Iterator[Pairs]:
    """Yield, in batches, each box and object of one image that meet `criterion`, of any class.

    `rows` and `object_rows`, as masks or ascending positions, leave out the others. The IoU is of
    polygons if both tables are rotated, and otherwise of upright boxes.
    """
    if not (boxes.is_rotated and objects.is_rotated):
        boxes, objects = boxes.upright(), objects.upright()
    rows, object_rows = _positions(boxes, rows), _positions(objects, object_rows)
    if not len(object_rows):
        return

    def as_matched(table: Boxes) -> Boxes:
        return table if criterion.sizes is None else table.clipped(criterion.sizes)

    objects = as_matched(objects[object_rows])
    xywh, starts, no_crowds = objects.exact_xywh, objects.offsets, np.zeros(len(objects), bool)
    hulls, sides = xywh_to_xyxy(xywh), xywh[:, 2:]
    index = make_index(hulls, sides, no_crowds, starts, criterion.pixel, objects.corners)
    while len(rows):
        task.current().check()
        batch = as_matched(boxes[rows[:_BATCH]])
        room = 2 * len(batch) + len(objects)
        pairs = Pairs(np.empty(room, np.intp), np.empty(room, np.intp), np.empty(room))
        shapes = batch.exact_xywh, polygons(batch.corners)
        done, count = _find(*shapes, batch.offsets, index, starts, criterion.min_iou, pairs)
        yield Pairs(rows[pairs.box[:count]], object_rows[pairs.object[:count]], pairs.iou[:count])
        rows = rows[done:]


def _positions(table: Boxes, rows: Array | None) -> Array:
    if rows is None:
        return np.arange(len(table))
    return np.flatnonzero(rows) if rows.dtype == bool else rows


def same_class_pairs(
    boxes: Boxes,
    objects: Boxes,
    criterion: MatchCriterion,
    rows: Array | None = None,
    object_rows: Array | None = None,
) -> Iterator[Pairs]:
    """Yield those of the `close_pairs` whose box and object are of one class."""
    for pairs in close_pairs(boxes, objects, criterion, rows, object_rows):
        same = boxes.labels[pairs.box] == objects.labels[pairs.object]
        yield Pairs(*(column[same] for column in pairs))


def ious_with(boxes: Boxes, objects: Boxes, index: int, criterion: MatchCriterion) -> Array:
    """Return each box's IoU with the object at `index`."""
    ious, touching = np.zeros(len(boxes)), criterion._replace(min_iou=TOUCHING.min_iou)
    # Most boxes lie far to one side, and copying them for the kernel would take the longest.
    left, right = objects.boxes[index, ::2] + (-2, 2)
    near = (boxes.boxes[:, 0] <= right) & (boxes.boxes[:, 2] >= left)
    for box, _, iou in close_pairs(boxes, objects, touching, near, np.array([index])):
        ious[box] = iou
    return ious


def lacks_counterpart(boxes: Boxes, others: Boxes, min_iou: float) -> Array:
    """Return, for each box, whether `others` has none of its class at `min_iou` or more."""
    lacks = np.ones(len(boxes), bool)
    for pairs in same_class_pairs(boxes, others, MatchCriterion(min(min_iou, MAX_IOU))):
        lacks[pairs.box] = False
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
    corners: Array,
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
            polygon = corners[i : i + 1]
            near, ious = pairs.object[count:], pairs.iou[count:]
            for _ in range(find_overlapping(index, first, end, box, polygon, min_iou, near, ious)):
                pairs.box[count] = i
                count += 1
    return len(boxes), count
