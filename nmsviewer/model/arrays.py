"""Small array operations that several layers need."""

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Array: TypeAlias = NDArray[Any]


def offsets_of(counts: Array | list[int]) -> Array:
    """Where each run starts, and where the last one ends."""
    return np.concatenate([[0], np.cumsum(counts)]).astype(np.int64)


def owners(offsets: Array) -> Array:
    """For each row, the run that holds it: the inverse of `offsets_of`."""
    return np.repeat(np.arange(len(offsets) - 1, dtype=np.int32), np.diff(offsets))


def to_xywh(corners: Array) -> Array:
    boxes = np.array(corners, np.float64)
    boxes[:, 2:] -= boxes[:, :2]
    return boxes


def to_corners(xywh: Array) -> Array:
    boxes = np.array(xywh, np.float64)
    boxes[:, 2:] += boxes[:, :2]
    return boxes


def rank(scores: Array) -> Array:
    """The order of float32 scores, best first and ties by position.

    Sorting (score bits, position) as one integer is several times quicker than a stable argsort.
    """
    bits = (scores + np.float32(0)).view(np.int32)  # adding 0 turns -0.0 into 0.0
    ascending = bits ^ ((bits >> 31) & 0x7FFFFFFF)  # negative floats count backwards
    keys = (~ascending).astype(np.int64) << 32
    keys |= np.arange(len(scores))
    keys.sort()
    return keys.astype(np.int32)
