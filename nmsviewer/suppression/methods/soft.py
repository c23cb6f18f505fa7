"""The methods that lower scores instead of removing boxes: Soft-NMS and Matrix NMS.

In Soft-NMS, a box queues again after its score is lowered. The queue is a tournament with the
tree's own shape, in which each slot holds the best priority beneath it. Boxes that decay together
lie together, so an update touches a few nearby nodes, where a heap would wander through memory.
"""

import math
from typing import Any

import numpy as np

from nmsviewer.model import Array, Fate, Settings
from nmsviewer.runtime.jit import inlined, kernel
from nmsviewer.suppression.batch import NmsState, record_suppressor, start_batch
from nmsviewer.suppression.overlap import threshold
from nmsviewer.suppression.shapes import near, overlap_of
from nmsviewer.suppression.spatial_index import NODE_SIZE, SpatialIndex, remove

_EMPTY = np.iinfo(np.int64).min
"""The priority of an empty slot."""


def run(nms: NmsState, settings: Settings) -> None:
    """Run Soft-NMS: Gaussian if the method has a sigma, and otherwise linear."""
    queue = np.full(len(nms.tree.candidate), _EMPTY)
    largest_drop = np.zeros(len(nms.batches.scores), np.float32)
    _soft_nms(nms, settings.parameters.get("sigma", 0.0), queue, largest_drop)


@kernel
def _soft_nms(nms: NmsState, sigma: float, queue: Array, largest_drop: Array) -> None:
    batches, tree, params, buffers = nms
    boxes, corners, labels = batches.boxes, batches.corners, batches.labels
    rows, scores = batches.rows, buffers.scores
    for batch in range(len(batches.starts) - 1):
        start, end = start_batch(batches, tree, batch)
        for candidate in batches.ranked[start:end]:
            _enqueue(queue, tree, candidate, _priority(scores[candidate], rows[candidate]))
        while True:
            if batches.stop[0]:
                return
            best = _highest(queue, 0)
            if best == _EMPTY:
                break
            pick = _holder(queue, tree, best)
            remove(tree, pick)
            _demote(queue, tree, pick, _EMPTY)
            if batches.paused[pick]:
                continue
            for other in tree.found[: near(params, tree, boxes, corners, pick, params.least_iou)]:
                value = overlap_of(params, boxes, corners, pick, other, params.least_iou)
                if not value > threshold(params, labels[pick], labels[other]):
                    continue
                before = scores[other]
                scores[other] = after = before * _decay(value, sigma)
                if before - after > largest_drop[other]:
                    largest_drop[other] = before - after
                    record_suppressor(buffers, other, pick, value)
                removed = after <= params.score[labels[other]]
                _demote(queue, tree, other, _EMPTY if removed else _priority(after, rows[other]))
                if removed:
                    buffers.fate[other] = Fate.DECAYED
                    remove(tree, other)


@inlined
def _decay(value: Any, sigma: float) -> Any:
    if sigma:
        return np.float32(math.exp(-(np.float64(value) * value) / sigma))
    return np.float32(1) - value


@inlined
def _priority(score: Any, row: int) -> Any:
    """Return a key that ranks by score, then by earlier row. Floats from 0 sort as their bits."""
    return (np.int64(np.float32(score + np.float32(0)).view(np.int32)) << 32) - row


@inlined
def _enqueue(queue: Array, tree: SpatialIndex, candidate: int, priority: int) -> None:
    slot = np.int64(tree.slot[candidate])
    while slot >= 0 and queue[slot] < priority:
        queue[slot] = priority
        slot = slot // NODE_SIZE - 1


@inlined
def _demote(queue: Array, tree: SpatialIndex, candidate: int, priority: int) -> None:
    """Lower a candidate's priority, and replay the rounds that it had won."""
    slot = np.int64(tree.slot[candidate])
    former, queue[slot] = queue[slot], priority
    node = slot // NODE_SIZE
    while node and queue[node - 1] == former:
        queue[node - 1] = _highest(queue, node)
        node = (node - 1) // NODE_SIZE


@inlined
def _holder(queue: Array, tree: SpatialIndex, best: int) -> Any:
    """Return the candidate that has the highest priority, `best`."""
    slot = -1
    while slot // NODE_SIZE < tree.first_leaf[0]:
        slot = _slot_of(queue, slot + 1, best)
    return tree.candidate[slot]


@inlined
def _highest(queue: Array, node: Any) -> Any:
    slots, best = queue[node * NODE_SIZE :], _EMPTY
    for column in range(NODE_SIZE):
        best = max(best, slots[column])
    return best


@inlined
def _slot_of(queue: Array, node: int, priority: int) -> int:
    slots, slot = queue[node * NODE_SIZE :], node * NODE_SIZE
    for column in range(NODE_SIZE):  # just one matches, and a sum needs no branch
        slot += column * (slots[column] == priority)
    return slot


def matrix(nms: NmsState, settings: Settings) -> None:
    """Run SOLOv2's Matrix NMS: multiply each score once by exp(−its largest penalty / sigma).

    A better box's penalty is overlap² less a compensation, the square of that box's own largest
    overlap with one better still: a box that is probably a duplicate itself does little harm.
    """
    compensation, penalty = np.zeros((2, len(nms.batches.scores)))
    _find_penalties(nms, compensation, penalty)
    with np.errstate(over="ignore"):
        nms.buffers.scores[:] *= np.exp(-penalty / settings.sigma).astype(np.float32)


@kernel
def _find_penalties(nms: NmsState, compensation: Array, penalty: Array) -> None:
    batches, tree, params, buffers = nms
    boxes, corners, labels = batches.boxes, batches.corners, batches.labels
    for batch in range(len(batches.starts) - 1):
        start, end = start_batch(batches, tree, batch)
        for pick in batches.ranked[start:end]:
            if batches.stop[0]:
                return
            remove(tree, pick)
            for other in tree.found[: near(params, tree, boxes, corners, pick, params.least_iou)]:
                value = overlap_of(params, boxes, corners, pick, other, params.least_iou)
                if value > threshold(params, labels[pick], labels[other]):
                    square = np.float64(value) * value
                    compensation[other] = max(compensation[other], square)
                    if square - compensation[pick] > penalty[other]:
                        penalty[other] = square - compensation[pick]
                        record_suppressor(buffers, other, pick, value)
