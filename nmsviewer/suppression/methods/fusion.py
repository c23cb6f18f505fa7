"""The methods in which kept boxes absorb others, and move: voting, merging and weighted fusion."""

import numpy as np

from nmsviewer.model import Array, Fate, Settings
from nmsviewer.runtime.jit import inlined, kernel
from nmsviewer.suppression.batch import Batches, NmsState, OutcomeBuffers, record_suppressor
from nmsviewer.suppression.methods import greedy
from nmsviewer.suppression.overlap import box_at, overlap, threshold
from nmsviewer.suppression.spatial_index import assign_slots, put, remove, search


def vote(nms: NmsState, settings: Settings) -> None:
    """Move each kept box to the score-weighted mean of itself and the boxes that it suppressed."""
    fused, leaders = _cluster(nms, settings)
    leader_of = np.arange(len(nms.batches.scores))
    leader_of[fused] = leaders
    weights = nms.batches.scores.astype(np.float64)
    totals = np.bincount(leader_of, weights)
    moving = np.flatnonzero(totals)
    for side in range(4):
        sums = np.bincount(leader_of, weights * nms.batches.boxes[:, side])
        nms.buffers.boxes[moving, side] = sums[moving] / totals[moving]


def merge(nms: NmsState, settings: Settings) -> None:
    """Grow each kept box to enclose the boxes that it suppressed."""
    fused, leaders = _cluster(nms, settings)
    for side, outermost in enumerate((np.minimum, np.minimum, np.maximum, np.maximum)):
        outermost.at(nms.buffers.boxes[:, side], leaders, nms.batches.boxes[fused, side])


def _cluster(nms: NmsState, settings: Settings) -> tuple[Array, Array]:
    """Return the candidates that greedy NMS suppresses, marked as fused, and their suppressors."""
    greedy.run(nms, settings)
    fused = np.flatnonzero(nms.buffers.by >= 0)
    nms.buffers.fate[fused] = Fate.FUSED
    return fused, nms.buffers.by[fused]


_WEIGHT, _MEMBERS = 4, 5
"""The columns of `sums` that follow the four weighted coordinates."""


def weighted(nms: NmsState, settings: Settings) -> None:
    """Fuse each cluster into its leader: the weighted mean of its boxes, with their mean score.

    Best first, each box joins the fused box that it overlaps most. The tree holds the fused boxes,
    each in the slot of its best member, its leader.
    """
    _fuse(nms, np.zeros((len(nms.batches.scores), 6)))


@kernel
def _fuse(nms: NmsState, sums: Array) -> None:
    batches, tree, params, buffers = nms
    labels = batches.labels
    for batch in range(len(batches.starts) - 1):
        start, end = batches.starts[batch], batches.starts[batch + 1]
        assign_slots(tree, batches.spatial_order[start:end])
        for candidate in batches.ranked[start:end]:
            if batches.stop[0]:
                return
            box = box_at(batches.boxes, candidate)
            leader, best = candidate, np.float32(0)
            for other in tree.found[: search(tree, box, params.least_iou)]:
                value = overlap(params, box_at(buffers.boxes, other), box)
                closer = value > best or (value == best and _outranks(batches, other, leader))
                if closer and value > threshold(params, labels[other], labels[candidate]):
                    leader, best = other, value
            if leader != candidate:
                buffers.fate[candidate] = Fate.FUSED
                record_suppressor(buffers, candidate, leader, best)
            _join(batches, buffers, sums, leader, candidate)
            put(tree, leader, box_at(buffers.boxes, leader))
        for candidate in batches.spatial_order[start:end]:
            remove(tree, candidate)


@inlined
def _outranks(batches: Batches, a: int, b: int) -> bool:
    scores, rows = batches.scores, batches.rows
    return bool(scores[a] > scores[b] or (scores[a] == scores[b] and rows[a] < rows[b]))


@inlined
def _join(batches: Batches, buffers: OutcomeBuffers, sums: Array, leader: int, member: int) -> None:
    weight = np.float64(batches.scores[member])
    sums[leader, _WEIGHT] += weight
    sums[leader, _MEMBERS] += 1
    buffers.scores[leader] = sums[leader, _WEIGHT] / sums[leader, _MEMBERS]
    if weight:
        for side in range(4):
            sums[leader, side] += weight * batches.boxes[member, side]
            buffers.boxes[leader, side] = sums[leader, side] / sums[leader, _WEIGHT]
