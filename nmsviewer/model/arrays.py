"""Small array operations that several layers need."""

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Array: TypeAlias = NDArray[Any]


def from_tensor(values: Any) -> Any:
    """Return a torch tensor in a form that numpy reads, and anything else as it is."""
    if not hasattr(values, "detach"):
        return values
    values = values.detach().cpu()
    return values.float() if values.is_floating_point() and values.element_size() < 4 else values


def counts_to_offsets(counts: Array | list[int]) -> Array:
    """Return where each group of rows starts, and where the last one ends, as int64."""
    return np.concatenate([[0], np.cumsum(counts)]).astype(np.int64)


def image_of_row(offsets: Array) -> Array:
    """Return the image, or other group, that holds each row, as int32."""
    return np.repeat(np.arange(len(offsets) - 1, dtype=np.int32), np.diff(offsets))


def take_or(values: Array, rows: Array, missing: float) -> Array:
    """Return `values[rows]`, with `missing` where a row is -1."""
    taken = np.full((len(rows), *values.shape[1:]), missing, values.dtype)
    taken[rows >= 0] = values[rows[rows >= 0]]
    return taken


def argsort_descending(scores: Array) -> Array:
    """Return the order of float32 scores, best first and ties by position.

    Sorting (score bits, position) as one integer is several times quicker than a stable argsort.
    """
    bits = (scores + np.float32(0)).view(np.int32)  # adding 0 turns -0.0 into 0.0
    bits ^= ~(bits >> 31) & 0x7FFFFFFF  # negative floats already count backwards
    keys = bits.view(np.uint32).astype(np.uint64) << 32
    keys |= np.arange(len(scores), dtype=np.uint64)
    keys.sort()
    return keys.astype(np.int32)
