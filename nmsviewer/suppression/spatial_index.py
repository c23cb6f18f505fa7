"""A tree of bounding boxes that finds the few boxes of a batch that overlap a given one.

A node has 32 slots, each with a box and a bit that says whether it is present. In a leaf the boxes
are candidates; above, each encloses a child. A node is tested by a loop with no branches, which
becomes a few vector instructions. A box that has left costs nothing more, so a pile of identical
boxes is as quick as any scene.

Slots are numbered through the whole tree: slot `e` is in node `e // 32` and encloses node `e + 1`.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from nmsviewer.model import Array
from nmsviewer.runtime.jit import bit_count, inlined, kernel, prefetch, trailing_zeros
from nmsviewer.suppression.grouping import grouped
from nmsviewer.suppression.overlap import Xyxy, area, box_at, intersection

NODE_SIZE = 32
SORT_ABOVE = 32 * NODE_SIZE
"""Up to so many boxes, visiting all of their leaves is quicker than ordering them."""
_SAMPLE = 256
_ROWS_PER_LEAF = 4


class SpatialIndex(NamedTuple):
    """The tree, with room for a search and its result."""

    bounds: Array
    """float32, nodes x 4 x slots."""
    present: Array
    """uint32: a bit for each slot of a node."""
    candidate: Array
    """The candidate in each slot of a leaf."""
    slot: Array
    """The slot of each candidate."""
    first_leaf: Array
    """The first leaf's node, in an array of one so that a kernel can set it for each batch."""
    found: Array
    """What the last search found."""
    touched: Array
    """Room for a search to note nodes and their slots."""
    comparisons: Array
    """One number: how many overlaps the searches have computed."""


def empty_index(capacity: int, candidates: int) -> SpatialIndex:
    """Return a tree with room for `capacity` boxes at a time, out of so many candidates."""
    leaves = capacity // NODE_SIZE + 1
    nodes, level = leaves, 1
    while level < leaves:
        nodes, level = nodes + level, level * NODE_SIZE
    return SpatialIndex(
        bounds=np.zeros((nodes, 4, NODE_SIZE), np.float32),
        present=np.zeros(nodes, np.uint32),
        candidate=np.empty(nodes * NODE_SIZE, np.uint32),
        slot=np.empty(candidates, np.uint32),
        first_leaf=np.zeros(1, np.int64),
        found=np.empty(capacity, np.uint32),
        touched=np.empty((leaves, 2), np.uint32),
        comparisons=np.zeros(1, np.int64),
    )


@inlined
def assign_slots(tree: SpatialIndex, candidates: Array) -> None:
    """Give each candidate a slot of an empty tree. Searches are quick if neighbours are close."""
    first_leaf, room = 0, NODE_SIZE
    while room < len(candidates):
        first_leaf, room = first_leaf * NODE_SIZE + 1, room * NODE_SIZE
    tree.first_leaf[0] = first_leaf
    for position in range(len(candidates)):
        slot = first_leaf * NODE_SIZE + position
        tree.candidate[slot] = candidates[position]
        tree.slot[candidates[position]] = slot


@inlined
def fill(tree: SpatialIndex, boxes: Array, candidates: Array) -> None:
    """Put the candidates into an empty tree, all present."""
    assign_slots(tree, candidates)
    for start in range(0, len(candidates), NODE_SIZE):
        leaf = tree.first_leaf[0] + start // NODE_SIZE
        count = min(NODE_SIZE, len(candidates) - start)
        for coming in candidates[start + NODE_SIZE : start + 2 * NODE_SIZE]:
            prefetch(boxes, coming)  # the next leaf's boxes lie far apart in memory
        hull = box_at(boxes, candidates[start])
        for column in range(count):
            box = box_at(boxes, candidates[start + column])
            _store(tree, leaf, column, box)
            hull = _enclosing(hull, box)
        tree.present[leaf] = (1 << count) - 1
        _grow_parents(tree, leaf, hull)


@inlined
def put(tree: SpatialIndex, candidate: int, box: Xyxy) -> None:
    """Make a candidate that has a slot present, or move it."""
    leaf, column = tree.slot[candidate] // NODE_SIZE, tree.slot[candidate] % NODE_SIZE
    _store(tree, leaf, column, box)
    tree.present[leaf] |= 1 << column
    _grow_parents(tree, leaf, box)


@inlined
def remove(tree: SpatialIndex, candidate: int) -> None:
    """Take a candidate out of the tree."""
    slot = np.int64(tree.slot[candidate])
    while slot >= 0:
        node = slot // NODE_SIZE
        tree.present[node] &= ~(1 << slot % NODE_SIZE)
        if tree.present[node]:
            break
        slot = node - 1


@inlined
def search(tree: SpatialIndex, box: Xyxy, least_iou: float) -> int:
    """Write to `tree.found` all whose IoU with `box` may pass `least_iou`, and count them.

    At 0 that is all that touch it.
    """
    if least_iou >= 1 or not area(box) > 0:
        return 0
    core = _core(box, least_iou)
    # Level by level, `found` holds the nodes to visit, until the leaves replace them by candidates.
    tree.found[0], count, at_leaves = 0, 1, False
    while count and not at_leaves:
        at_leaves = tree.found[0] >= tree.first_leaf[0]
        touched = 0
        for position in range(count):  # no branch waits on a result, so tests run side by side
            node = tree.found[position]
            slots = tree.present[node]
            if at_leaves:
                tree.comparisons[0] += bit_count(slots)
            if at_leaves and least_iou:
                slots &= _overlapping(tree, node, box, np.float32(least_iou))
            else:
                slots &= _reaching(tree, node, core)
            tree.touched[touched, 0], tree.touched[touched, 1] = node, slots
            touched += slots != 0
        count = _list_slots(tree, touched, at_leaves)
    return count


@inlined
def _list_slots(tree: SpatialIndex, touched: int, at_leaves: bool) -> int:
    count = 0
    for position in range(touched):
        node, slots = tree.touched[position, 0], np.int64(tree.touched[position, 1])
        while slots:
            slot = node * NODE_SIZE + trailing_zeros(slots)
            slots &= slots - 1
            tree.found[count] = tree.candidate[slot] if at_leaves else slot + 1
            count += 1
    return count


@inlined
def _core(box: Xyxy, least_iou: float) -> Xyxy:
    """Return how far into `box` another must reach from each side. Past a half, the sides cross.

    An IoU above t takes more than t of the width and of the height. The margin of a thousandth is
    far more than float32 rounding can add to an IoU, unless the areas underflow.
    """
    share = least_iou * 0.999 if least_iou * area(box) > 1e-30 else 0.0
    dx, dy = share * (np.float64(box[2]) - box[0]), share * (np.float64(box[3]) - box[1])
    left, top = np.float32(box[0] + dx), np.float32(box[1] + dy)
    return left, top, np.float32(box[2] - dx), np.float32(box[3] - dy)


@inlined
def _reaching(tree: SpatialIndex, node: int, core: Xyxy) -> Any:
    left, top, right, bottom = core
    slots = np.uint32(0)
    for column in range(NODE_SIZE):
        x1, y1, x2, y2 = _load(tree, node, column)
        reaches = (x1 <= right) & (x2 >= left) & (y1 <= bottom) & (y2 >= top)
        slots = np.uint32(slots | np.uint32(reaches) << column)
    return slots


@inlined
def _overlapping(tree: SpatialIndex, leaf: int, box: Xyxy, least_iou: Any) -> Any:
    """Return a bit for each slot with an IoU `>= least_iou`, which float32 may have rounded up."""
    slots = np.uint32(0)
    for column in range(NODE_SIZE):
        other = _load(tree, leaf, column)
        shared = intersection(box, other)
        passes = shared / (area(box) + area(other) - shared) >= least_iou
        slots = np.uint32(slots | np.uint32(passes) << column)
    return slots


@inlined
def _load(tree: SpatialIndex, node: int, column: int) -> Xyxy:
    bounds = tree.bounds
    x1, y1 = bounds[node, 0, column], bounds[node, 1, column]
    return x1, y1, bounds[node, 2, column], bounds[node, 3, column]


@inlined
def _grow_parents(tree: SpatialIndex, node: int, box: Xyxy) -> None:
    """Make the slots above `node` present, and large enough to enclose `box`."""
    while node:
        node, column = (node - 1) // NODE_SIZE, (node - 1) % NODE_SIZE
        if tree.present[node] >> column & 1:
            box = _enclosing(box, _load(tree, node, column))
        _store(tree, node, column, box)
        tree.present[node] |= 1 << column


@inlined
def _store(tree: SpatialIndex, node: int, column: int, box: Xyxy) -> None:
    bounds = tree.bounds
    bounds[node, 0, column], bounds[node, 1, column] = box[0], box[1]
    bounds[node, 2, column], bounds[node, 3, column] = box[2], box[3]


@inlined
def _enclosing(a: Xyxy, b: Xyxy) -> Xyxy:
    return min(a[0], b[0]), min(a[1], b[1]), max(a[2], b[2]), max(a[3], b[3])


def spatial_sort(boxes: Array, members: Array, starts: Array) -> None:
    """Reorder each large list of `members` so that neighbours share leaves. Any order is correct.

    It sorts by the cells of a grid, column by column. A cell that is large itself gets a grid of
    its own, so a very distant box does no harm.
    """
    large = _large_lists(members, starts)
    while large:
        group = large.pop()
        cells = np.empty(len(group), np.uint32)
        cell_count = _assign_cells(boxes, group, cells)
        group[:], cell_starts = grouped(cells, group, cell_count)
        large += [cell for cell in _large_lists(group, cell_starts) if len(cell) < len(group)]


def _large_lists(members: Array, starts: Array) -> list[Array]:
    [groups] = (starts[1:] - starts[:-1] > SORT_ABOVE).nonzero()
    return [members[starts[group] : starts[group + 1]] for group in groups.tolist()]


@kernel
def _assign_cells(boxes: Array, members: Array, cells: Array) -> int:
    """Write each member's cell of a grid to `cells`, and return the number of cells.

    Outsize boxes share the last cell, or each would widen a leaf of small ones.
    """
    left, top, width, height, mean_size = _extent(boxes, members[:: len(members) // _SAMPLE + 1])
    leaves = len(members) / NODE_SIZE
    side = max(math.sqrt(width * height / leaves), max(width, height) / leaves, 1e-300)
    across, down = 1 / side, _ROWS_PER_LEAF / side
    columns, rows = int(width * across) + 1, int(height * down) + 1
    for position in range(len(members)):
        member = members[position]
        x, y = boxes[member, 0], boxes[member, 1]
        column = int(min(max((x - left) * across, 0.0), columns - 1.0))
        row = int(min(max((y - top) * down, 0.0), rows - 1.0))
        outsize = _size(boxes, member) > 4 * mean_size
        cells[position] = columns * rows if outsize else column * rows + row
    return columns * rows + 1


@inlined
def _extent(boxes: Array, sample: Array) -> tuple[float, float, float, float, float]:
    left = top = math.inf
    right = bottom = -math.inf
    sizes = 0.0
    for member in sample:
        left, right = min(left, boxes[member, 0]), max(right, boxes[member, 0])
        top, bottom = min(top, boxes[member, 1]), max(bottom, boxes[member, 1])
        sizes += _size(boxes, member)
    return left, top, right - left, bottom - top, sizes / len(sample)


@inlined
def _size(boxes: Array, row: int) -> float:
    size: float = boxes[row, 2] - boxes[row, 0] + (boxes[row, 3] - boxes[row, 1])
    return size
