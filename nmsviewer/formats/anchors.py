"""The grid behind a YOLO head's rows, which gives away the size of the network's input."""

from dataclasses import dataclass

import numpy as np

from nmsviewer.formats.sheet import Size
from nmsviewer.model import Array

_PYRAMIDS = ((8, 16, 32), (8, 16, 32, 64), (4, 8, 16, 32))
"""The strides of the usual models, and of their P6 and P2 variants."""


@dataclass(frozen=True)
class Grid:
    size: Size
    strides: tuple[int, ...]
    anchors: int
    """Rows for each cell."""

    def __len__(self) -> int:
        return self.anchors * sum((self.size[0] // s) * (self.size[1] // s) for s in self.strides)

    def cells(self) -> tuple[Array, Array]:
        """For each row of output, its cell's x and y, and its stride."""
        levels = []
        for stride in self.strides:
            _, y, x = np.indices((self.anchors, self.size[1] // stride, self.size[0] // stride))
            levels.append(np.column_stack([x.ravel(), y.ravel(), np.full(x.size, stride)]))
        rows = np.concatenate(levels).astype(np.float32)
        return rows[:, :2], rows[:, 2:]

    def lies_under(self, boxes: Array) -> bool:
        """Whether nearly all boxes (cx cy w h) reach their cell: true of their own grid alone."""
        cells, strides = self.cells()
        distance = np.abs(boxes[:, :2] - (cells + 0.5) * strides)
        return bool((distance <= boxes[:, 2:4] / 2 + strides).all(axis=1).mean() > 0.9)


def find_grid(rows: int, anchors: int, size: Size | None, boxes: Array | None) -> Grid | None:
    """The grid with this many rows: of the given size, or else under `boxes`, or else square."""
    if size:
        given = (Grid(size, strides, anchors) for strides in _PYRAMIDS)
        return next((grid for grid in given if len(grid) == rows), None)
    grids = [grid for strides in _PYRAMIDS for grid in _grids(rows, strides, anchors)]
    under_boxes = (grid for grid in grids if boxes is not None and grid.lies_under(boxes))
    square = (grid for grid in grids if grid.size[0] == grid.size[1])
    return next(under_boxes, None) or next(square, None)


def _grids(rows: int, strides: tuple[int, ...], anchors: int) -> list[Grid]:
    """Every grid with this many rows whose sides are whole cells, within 8 to 1 of each other."""
    side = strides[-1]
    cells, left_over = divmod(rows, len(Grid((side, side), strides, anchors)))
    shapes = [] if left_over else [(n, cells // n) for n in range(1, cells + 1) if cells % n == 0]
    return [
        Grid((across * side, down * side), strides, anchors)
        for across, down in shapes
        if max(across, down) <= 8 * min(across, down)
    ]
