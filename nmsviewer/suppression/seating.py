"""Ordering a large contest so that neighbours share leaves of the tree. Any order is correct."""

import math

import numpy as np

from nmsviewer.model import Array
from nmsviewer.suppression.compiled import inlined, kernel
from nmsviewer.suppression.ordering import grouped
from nmsviewer.suppression.tree import LANES

CROWD = 32 * LANES
"""Up to so many boxes, visiting all of their leaves is quicker than ordering them."""
_SAMPLE = 256
_ROWS_PER_LEAF = 4


def seat_by_place(boxes: Array, members: Array, starts: Array) -> None:
    """Reorder each crowded run of `members` by the cells of a grid, column by column.

    A cell that is crowded itself gets a grid of its own, so a very distant box does no harm.
    """
    crowded = _crowded_runs(members, starts)
    while crowded:
        run = crowded.pop()
        cells = np.empty(len(run), np.uint32)
        cell_count = _assign_cells(boxes, run, cells)
        run[:], cell_starts = grouped(cells, run, cell_count)
        crowded += [cell for cell in _crowded_runs(run, cell_starts) if len(cell) < len(run)]


def _crowded_runs(members: Array, starts: Array) -> list[Array]:
    [runs] = (starts[1:] - starts[:-1] > CROWD).nonzero()
    return [members[starts[run] : starts[run + 1]] for run in runs.tolist()]


@kernel
def _assign_cells(boxes: Array, members: Array, cells: Array) -> int:
    """Outsize boxes share the last cell, or each would widen a leaf of small ones."""
    left, top, width, height, mean_size = _survey(boxes, members[:: len(members) // _SAMPLE + 1])
    leaves = len(members) / LANES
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
def _survey(boxes: Array, sample: Array) -> tuple[float, float, float, float, float]:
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
