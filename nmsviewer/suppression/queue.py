"""Soft-NMS's queue: which box of the tree has the best score now.

It is a tournament with the tree's own shape, in which each lane holds the best priority beneath
it. Boxes that decay together sit together, so an update touches a few nearby nodes, where a heap
would wander through memory.
"""

from typing import Any

import numpy as np

from nmsviewer.model import Array
from nmsviewer.suppression.compiled import inlined
from nmsviewer.suppression.tree import LANES, Tree

GONE = np.iinfo(np.int64).min
"""The priority of an empty lane."""


def empty_queue(tree: Tree) -> Array:
    return np.full(len(tree.candidate), GONE)


@inlined
def priority_of(score: Any, row: int) -> Any:
    """Higher for a higher score, then for an earlier row. Floats from 0 sort as their bits."""
    return (np.int64(np.float32(score + np.float32(0)).view(np.int32)) << 32) - row


@inlined
def enqueue(queue: Array, tree: Tree, candidate: int, priority: int) -> None:
    lane = np.int64(tree.lane[candidate])
    while lane >= 0 and queue[lane] < priority:
        queue[lane] = priority
        lane = lane // LANES - 1


@inlined
def demote(queue: Array, tree: Tree, candidate: int, priority: int) -> None:
    """Lower a candidate's priority, and replay the rounds that it had won."""
    lane = np.int64(tree.lane[candidate])
    former, queue[lane] = queue[lane], priority
    node = lane // LANES
    while node and queue[node - 1] == former:
        queue[node - 1] = _highest(queue, node)
        node = (node - 1) // LANES


@inlined
def front(queue: Array, tree: Tree) -> Any:
    """The candidate with the highest priority, or -1 if none is left."""
    best = _highest(queue, 0)
    if best == GONE:
        return -1
    lane = _lane_of(queue, 0, best)
    while lane // LANES < tree.first_leaf[0]:
        lane = _lane_of(queue, lane + 1, best)
    return np.int64(tree.candidate[lane])


@inlined
def _highest(queue: Array, node: Any) -> Any:
    lanes, best = queue[node * LANES :], GONE
    for column in range(LANES):
        best = max(best, lanes[column])
    return best


@inlined
def _lane_of(queue: Array, node: int, priority: int) -> int:
    lanes, lane = queue[node * LANES :], node * LANES
    for column in range(LANES):  # just one matches, and a sum needs no branch
        lane += column * (lanes[column] == priority)
    return lane
