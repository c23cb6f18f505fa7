"""The columns of a detector's output, as data: how to recognise them, and how to decode them."""

from dataclasses import dataclass
from enum import IntEnum
from math import ceil, prod
from typing import Any, Literal

import numpy as np

from nmsviewer.model import Advice, Array, InputError, Option
from nmsviewer.model.geometry import Size

_PYRAMIDS = ((8, 16, 32), (8, 16, 32, 64), (4, 8, 16, 32))
"""The strides of the usual models, and of their P6 and P2 variants."""


@dataclass(frozen=True)
class AnchorGrid:
    """The cells of an input of one size, at each stride."""

    size: Size
    strides: tuple[int, ...]
    anchors: int
    """Rows for each cell."""

    def __len__(self) -> int:
        return self.anchors * sum(prod(self._level(stride)) for stride in self.strides)

    def _level(self, stride: int) -> tuple[int, int]:
        return ceil(self.size[1] / stride), ceil(self.size[0] / stride)

    def cells(self) -> tuple[Array, Array]:
        """Return the cell (x, y) and the stride of each row of output."""
        levels = []
        for stride in self.strides:
            _, y, x = np.indices((self.anchors, *self._level(stride)))
            levels.append(np.column_stack([x.ravel(), y.ravel(), np.full(x.size, stride)]))
        rows = np.concatenate(levels).astype(np.float32)
        return rows[:, :2], rows[:, 2:]

    def lies_under(self, boxes: Array) -> bool:
        """Return whether nearly all boxes (cx cy w h) reach their cell, as on their own grid."""
        cells, strides = self.cells()
        distance = np.abs(boxes[:, :2] - (cells + 0.5) * strides)
        return bool((distance <= boxes[:, 2:4] / 2 + strides).all(axis=1).mean() > 0.9)


def grids_with(rows: int, anchors: int, size: Size | None = None) -> list[AnchorGrid]:
    """Return the grids with this many rows: of `size`, or else of any shape up to 8 to 1."""
    if size:
        return [grid for s in _PYRAMIDS if len(grid := AnchorGrid(size, s, anchors)) == rows]
    return [grid for strides in _PYRAMIDS for grid in _of_any_shape(rows, strides, anchors)]


def _of_any_shape(rows: int, strides: tuple[int, ...], anchors: int) -> list[AnchorGrid]:
    side = strides[-1]
    cells, left_over = divmod(rows, len(AnchorGrid((side, side), strides, anchors)))
    shapes = [] if left_over else [(n, cells // n) for n in range(1, cells + 1) if cells % n == 0]
    return [
        AnchorGrid((across * side, down * side), strides, anchors)
        for across, down in shapes
        if max(across, down) <= 8 * min(across, down)
    ]


SCORE_FLOOR = 0.001
"""A head scores every class at every anchor. The pairs that reach this are the candidates."""

MASK_COEFFICIENTS = 32
MOST_PICKED = 1000
"""The most rows of a head with no grid. DINO has 900 queries."""
_FEWEST_QUERIES = 50
_LARGEST_ANGLE = 3.2


class Fit(IntEnum):
    """How much evidence there is that a tensor has a layout."""

    NONE = 0
    VALUES = 1
    """Each column's values are in range. That is weak: many other tensors pass too."""
    ROWS = 2
    """The output also has as many rows as a grid of anchors or, with no grid, few rows."""
    GRID = 3
    """The output's boxes also lie on the cells of that grid."""


@dataclass(frozen=True, kw_only=True)
class HeadLayout:
    """One image's output as a table, with a row for each box."""

    box: Literal["cxcywh", "xyxy"] = "cxcywh"
    units: Literal["pixels", "normalised", "strides"] = "pixels"
    """The boxes' units. In strides, a box is an offset from its cell and the log of its size."""
    anchors: tuple[int, ...] = ()
    """The possible numbers of rows for each grid cell. Empty if the head has no grid."""
    transposed: bool = False
    """The tensor has a column for each box, unless whoever saved it turned it round."""
    box_from: int = 0
    """The box's first column. It is 1 where a row starts with the image's index in its batch."""
    objectness: Literal["score", "one"] | None = None
    """Column 4, by which the class scores are multiplied."""
    scores_from: int = 4
    class_column: int | None = None
    """The column of the class, where a row has one score and not a score for each class."""
    activation: Literal["sigmoid", "softmax"] | None = None
    """Turns logits into scores. A softmax ends with a column for no object."""
    extras: Literal["masks", "keypoints"] | None = None
    """What follows the scores, and is not read."""
    rotated: bool = False
    """The last column is the angle of a cx cy w h box."""

    def table(self, tensor: Array) -> Array | None:
        """Return the tensor as float32 rows, or None if its shape or scores rule this out."""
        if tensor.dtype.kind != "f" or tensor.ndim < 2 or tensor.shape[:-2] not in ((), (1,)):
            return None
        table: Array = tensor.reshape(tensor.shape[-2:])
        turns = (table.T, table) if self.transposed else (table,)
        return next((np.asarray(t, np.float32) for t in turns if self._has_columns(t)), None)

    def class_count(self, table: Array) -> int | None:
        """Return how many classes are scored. A table with a column of classes does not say."""
        if self.class_column is not None:
            return None
        return self._scores_end(table) - self.scores_from - (self.activation == "softmax")

    def fit(self, table: Array, input_size: Size | None) -> Fit:
        """Return how well a table fits this layout."""
        if not (self.has_boxes(table) and self._has_other_columns(table)):
            return Fit.NONE
        if not self.anchors:
            return Fit.ROWS if len(table) <= MOST_PICKED else Fit.NONE
        grid = self.grid(table, input_size)
        if grid and self._lies_on(table, grid):
            return Fit.GRID
        if self.units == "normalised":  # any table of scores has such values
            return Fit.NONE
        return Fit.ROWS if grid else Fit.VALUES

    def has_boxes(self, table: Array) -> bool:
        """Return whether the four columns of the box hold this layout's kind of box."""
        boxes = self._boxes(table)
        if self.box == "xyxy":
            # YOLO26 regresses its sides freely, so a few come out negative.
            upright: Any = ~(boxes[:, 2:] < boxes[:, :2]).any(axis=1)
            scored = ~(table[:, self.scores_from] < SCORE_FLOOR)
            ordered = _nearly_all(upright[scored]) and _nearly_all(upright)
            normalised = boxes.any() and not (boxes > 2).any()
            return bool(ordered and normalised == (self.units == "normalised"))
        in_pixels = bool((boxes > 16).any())  # e^16 strides is no size for a box
        if self.units == "strides":
            # Offsets and logarithms can be negative, which scores and distances cannot.
            fractions = ((boxes > 0) & (boxes < 1)).all(axis=1)
            return not (in_pixels or (boxes > 0).all() or _nearly_all(fractions))
        if _nearly_all((boxes[:, 2:] > boxes[:, :2]).all(axis=1)):
            # These are corners, or else huge boxes: from cell to cell a width stays, and x2 moves.
            steps = np.nanmedian(np.diff(boxes, axis=0), axis=0) if len(boxes) > 1 else np.zeros(4)
            if not self.anchors or steps[2] >= steps[0] / 2:
                return False
        if self.units == "normalised":
            return _nearly_all((boxes[:, 2:] > 0).all(axis=1)) and not (boxes > 2).any()
        return in_pixels and _nearly_all(~(boxes[:, 2:] < 0).any(axis=1))

    def grid(self, table: Array, size: Size | None = None) -> AnchorGrid | None:
        """Return the table's grid: of the given size, or else under its boxes, or else square."""
        grids = [grid for each in self.anchors for grid in grids_with(len(table), each, size)]
        if size:
            return next(iter(grids), None)
        under_boxes = (grid for grid in grids if self._lies_on(table, grid))
        square = (grid for grid in grids if grid.size[0] == grid.size[1])
        return next(under_boxes, None) or next(square, None)

    def decode(self, table: Array, input_size: Size) -> tuple[Array, Array, Array]:
        """Return the boxes in the input's pixels, their scores and their class indices.

        Boxes are x1 y1 x2 y2 or, if rotated, cx cy w h angle.
        """
        scores = self._scores(table)
        rows, labels = np.divmod(np.flatnonzero(~(scores < SCORE_FLOOR)), scores.shape[1])
        scores = scores[rows, labels]
        if self.class_column is not None:
            labels = table[rows, self.class_column]
        boxes = self._in_pixels(self._boxes(table)[rows], input_size)
        if self.rotated:
            return np.column_stack([boxes, table[rows, -1]]), scores, labels.astype(np.int32)
        first, second = boxes[:, :2], boxes[:, 2:]
        if self.units == "strides":
            cells, strides = (values[rows] for values in self._cells(table, input_size))
            first, second = (first + cells) * strides, np.exp(second) * strides
        if self.box == "cxcywh":
            first, second = first - second / 2, first + second / 2
        return np.hstack([first, second]), scores, labels.astype(np.int32)

    def _boxes(self, table: Array) -> Array:
        return table[:, self.box_from : self.box_from + 4]

    def _in_pixels(self, boxes: Array, size: Size) -> Array:
        return boxes * np.array(size * 2, np.float32) if self.units == "normalised" else boxes

    def _scores_end(self, table: Array) -> int:
        if self.class_column is not None:
            return self.scores_from + 1
        if self.extras == "keypoints":  # they start at the first column in pixels
            in_pixels = np.flatnonzero((table[:, 4:] > 2).any(axis=0))
            return 4 + int(in_pixels[0]) if len(in_pixels) else 0
        return int(table.shape[1]) - (MASK_COEFFICIENTS if self.extras == "masks" else self.rotated)

    def _scores(self, table: Array) -> Array:
        scores = table[:, self.scores_from : self._scores_end(table)]
        if self.activation == "sigmoid":
            scores = 1 / (1 + np.exp(-scores))
        elif self.activation == "softmax":
            powers = np.exp(scores - scores.max(axis=1, keepdims=True))
            scores = powers[:, :-1] / powers.sum(axis=1, keepdims=True)
        return scores * table[:, 4:5] if self.objectness else scores

    def _cells(self, table: Array, size: Size) -> tuple[Array, Array]:
        if (grid := self.grid(table, size)) is None:
            raise InputError(
                f"{len(table):,} rows are not the grid of an input of {size[0]}x{size[1]}",
                code="wrong_input_size",
                advice=Advice("Check {}.", Option("input_size")),
            )
        return grid.cells()

    def _lies_on(self, table: Array, grid: AnchorGrid) -> bool:
        boxes = self._in_pixels(self._boxes(table), grid.size)
        if self.box == "xyxy":
            boxes = np.hstack([(boxes[:, :2] + boxes[:, 2:]) / 2, boxes[:, 2:] - boxes[:, :2]])
        if self.rotated:  # at some angle, each reaches as far as its diagonal
            boxes = np.column_stack([boxes[:, :2], *[np.hypot(*boxes[:, 2:].T)] * 2])
        return self.units != "strides" and grid.lies_under(boxes)

    def _has_columns(self, table: Array) -> bool:
        if self.class_column is not None:
            wide = table.shape[1] > max(self.class_column, self.scores_from) + self.rotated
            return wide and _are_indices(table[:, self.class_column])
        if (self.class_count(table) or 0) < 1:
            return False
        return bool(self.activation) or _are_scores(table[:, 4 : self._scores_end(table)])

    def _has_other_columns(self, table: Array) -> bool:
        if self.rotated and (np.abs(table[:, -1]) > _LARGEST_ANGLE).any():
            return False
        if self.class_column is not None:
            exact = table.shape[1] == max(self.class_column, self.scores_from) + 1 + self.rotated
            one_image = not self.box_from or bool((table[:, 0] == np.floor(table[:1, 0])).all())
            return exact and one_image and _are_scores(table[:, self.scores_from])
        if self.objectness == "one":
            return bool((table[:, 4] == 1).all())
        extras = table[:, self._scores_end(table) :]
        if self.rotated:
            return not (_are_scores(extras) or _are_indices(extras))
        if self.extras == "masks":
            return not _are_scores(extras) and not _follow_x(extras[:, :1], table).any()
        if self.extras == "keypoints":
            return extras.shape[1] > 1 and bool(_follow_x(extras[:, :1], table).all())
        if self.units != "normalised" or self.activation:
            return True
        if self.anchors:  # normalised keypoints would pass for scores
            return not _follow_x(table[:, 4:], table).any()
        # A classifier's scores, or a mask, are fractions too. Queries are many, lie all over the
        # image, and mostly find nothing.
        centre, score = np.nanmedian(table[:, :2]), np.nanmedian(table[:, 4:])
        return bool(len(table) >= _FEWEST_QUERIES and centre > 0.1 and score < centre / 2)


def _nearly_all(rows: Any) -> bool:
    return bool(rows.sum() >= 0.9 * len(rows))


def _are_scores(values: Array) -> bool:
    # These pass over NaN. A fast sigmoid may overshoot.
    low, high = (extreme.reduce(values, None, initial=0) for extreme in (np.fmin, np.fmax))
    return bool(low >= 0 and high <= 1.001)


def _are_indices(values: Array) -> bool:
    return bool(((values >= 0) & (values == np.floor(values)) & (values < np.float32(2**31))).all())


def _follow_x(columns: Array, table: Array) -> Array:
    """Return for each column whether it stays near the boxes' centres, as a keypoint's x does."""
    near: Array = np.abs(columns - table[:, :1]) <= table[:, 2:3] + 0.1 * table[:, 0].max()
    right_half = table[:, 0] > table[:, 0].max() / 2
    following = (near & (columns > table[:, :1] / 2))[right_half].sum(axis=0)
    return np.asarray(following > 0.9 * right_half.sum())
