"""Two orders of candidates: by a small key, and with neighbours close together."""

import math

import numpy as np

from nmsviewer.model import Array
from nmsviewer.model.arrays import rank
from nmsviewer.suppression.compiled import kernel
from nmsviewer.suppression.tree import LANES


def sorted_by(keys: Array, items: Array, key_count: int) -> Array:
    """`items` in the order of `keys[item]`, which are below `key_count`. It is stable."""
    ordered = np.empty(len(items), np.uint32)
    _counting_sort(
        keys.astype(np.int32, copy=False),
        items.astype(np.uint32, copy=False),
        np.zeros(key_count + 1, np.int64),
        ordered,
    )
    return ordered


@kernel
def _counting_sort(keys: Array, items: Array, starts: Array, ordered: Array) -> None:
    for item in items:
        starts[keys[item] + 1] += 1
    for key in range(1, len(starts)):
        starts[key] += starts[key - 1]
    for item in items:
        ordered[starts[keys[item]]] = item
        starts[keys[item]] += 1


def spatial_order(boxes: Array) -> Array:
    """Upright strips of equally many boxes, each from top to bottom.

    Only ranks are used, so a box that lies very far away does no harm. Boxes of very different
    sizes get strips of their own, or a few large ones would widen the leaves of many small ones.
    """
    sizes = _size_classes(boxes)
    across = sorted_by(sizes, rank(boxes[:, 0]), _SIZE_CLASSES)
    strip_length = LANES * math.isqrt(len(boxes) // LANES + 1)
    strips = np.empty(len(boxes), np.int32)
    strips[across] = np.arange(len(boxes), dtype=np.int32) // strip_length
    return sorted_by(strips, rank(boxes[:, 1]), len(boxes) // strip_length + 1)


_SIZE_CLASSES = 128


def _size_classes(boxes: Array) -> Array:
    """Each class spans a factor of 16, and one is centred on the usual size."""
    with np.errstate(over="ignore"):
        sides = np.maximum(boxes[:, 2] - boxes[:, 0], boxes[:, 3] - boxes[:, 1])
    logs = np.abs(sides).view(np.int32) >> 23  # a float's exponent is its logarithm
    sample = np.sort(logs[:: len(logs) // 64 + 1])
    classes: Array = (logs - sample[len(sample) // 2] + 258) >> 2
    return classes.clip(max=_SIZE_CLASSES - 1)
