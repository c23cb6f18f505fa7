"""The count error: how far each image's number of boxes is from its number of objects."""

from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np

from nmsviewer.evaluation.kept import KeptBoxes
from nmsviewer.evaluation.match_kernel import MatchBits, MatchStatus
from nmsviewer.model import Array, Truth
from nmsviewer.runtime.jit import kernel


class CountedBoxes(NamedTuple):
    """A chunk's kept boxes, best first within each image, and its objects."""

    scores: Array
    labels: Array
    offsets: Array
    counted: Array
    """Whether each box is a TP or an FP, and not ignored."""
    gt_labels: Array
    gt_offsets: Array
    gt_counted: Array

    @classmethod
    def of(cls, kept: KeptBoxes, bits: MatchBits, truth: Truth) -> Self:
        """Return what counting needs of a matched chunk."""
        boxes = kept.scores, kept.labels, kept.offsets, bits.status != MatchStatus.IGNORED.value
        return cls(*boxes, truth.labels, truth.offsets, ~truth.ignored)


def count_errors(chunks: Sequence[CountedBoxes], thresholds: Array, column: Array) -> Array:
    """Return the sum over images of |boxes − objects|, as (levels, columns).

    `thresholds` is (levels, classes). `column` gives each class the column in which it is counted,
    or -1 for none.
    """
    by_class = np.ascontiguousarray(thresholds.T)
    errors, scratch = np.zeros((2, column.max(initial=0) + 1, len(thresholds)), np.int32)
    for chunk in chunks:
        _add_errors(chunk, by_class, thresholds.min(initial=np.inf), column, scratch, errors)
    return np.transpose(errors)


@kernel
def _add_errors(
    boxes: CountedBoxes, thresholds: Array, lowest: float, column: Array, net: Array, errors: Array
) -> None:
    columns, levels = errors.shape
    for image in range(len(boxes.offsets) - 1):
        for i in range(boxes.offsets[image], boxes.offsets[image + 1]):
            score, label = boxes.scores[i], boxes.labels[i]
            if score <= lowest:
                break
            if boxes.counted[i] and column[label] >= 0:
                row, limits = net[column[label]], thresholds[label]
                for level in range(levels):
                    row[level] += score > limits[level]
        for k in range(boxes.gt_offsets[image], boxes.gt_offsets[image + 1]):
            if boxes.gt_counted[k] and column[boxes.gt_labels[k]] >= 0:
                row = net[column[boxes.gt_labels[k]]]
                for level in range(levels):
                    row[level] -= 1
        for c in range(columns):
            for level in range(levels):
                errors[c, level] += abs(net[c, level])
                net[c, level] = 0
