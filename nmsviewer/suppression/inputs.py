"""Checking the boxes, scores, labels and settings that a caller hands over."""

import warnings
from numbers import Real
from typing import Any

import numpy as np

from nmsviewer.model import METHODS, Advice, Array, Candidates, InputError, Method, Option, Settings
from nmsviewer.model.arrays import from_tensor
from nmsviewer.model.geometry import (
    BOX_SHAPES,
    angle_doubt,
    angle_fault,
    is_rotated,
    make_convex,
    to_corners,
)

_DIRECT_IDS = 4096
"""Class ids below this serve as positions themselves, which saves sorting them."""


def check_arrays(boxes: Any, scores: Any, labels: Any = None) -> tuple[Array, Array, Array]:
    """Return the boxes, float32 scores and int64 class ids, from arrays of any kind.

    Upright boxes come as float32 N x 4, and rotated ones as N x 4 x 2 corners.
    Without labels, every box is of class 0. The results may share memory with the input.
    """
    given = _numbers("boxes", boxes)
    boxes = _rotated(given) if is_rotated(given) else _upright(given)
    scores = _finite("scores", _column("scores", scores, len(boxes)))
    if cause := angle_fault(given, scores):
        raise InputError(cause, code="not_angles")
    if cause := angle_doubt(given):
        warnings.warn(cause, stacklevel=3)
    if labels is None:
        return boxes, scores, np.zeros(len(boxes), np.int64)
    return boxes, scores, _whole(_column("labels", labels, len(boxes)))


def _rotated(boxes: Array) -> Array:
    _finite("boxes", boxes)
    if boxes.ndim == 2 and boxes[:, 2:4].min(initial=0) < 0:
        row = (boxes[:, 2:4] < 0).any(axis=1).argmax()
        raise InputError(f"boxes[{row}] is {boxes[row]}, as cx cy w h angle, with a negative size")
    corners = to_corners(boxes)
    if boxes.ndim == 3 and len(rows := make_convex(corners)):
        text = f"{len(rows):,} of the boxes are crossed or concave, as boxes[{rows[0]}] is"
        warnings.warn(f"{text}. Each became the smallest rectangle around it", stacklevel=4)
    return corners


def _upright(xyxy: Array) -> Array:
    if xyxy.shape == (0,):
        xyxy = xyxy.reshape(0, 4)
    if xyxy.ndim != 2 or xyxy.shape[1] != 4:
        raise InputError(f"boxes must be {BOX_SHAPES}, but their shape is {xyxy.shape}")
    xyxy = _finite("boxes", xyxy)
    backwards = (xyxy[:, 2] < xyxy[:, 0]) | (xyxy[:, 3] < xyxy[:, 1])
    if backwards.any():
        row = backwards.argmax()
        raise InputError(
            f"boxes[{row}] is {xyxy[row]}, with x2 < x1 or y2 < y1 "
            f"({backwards.sum():,} of {len(xyxy):,} are so). "
            "Boxes must be x1 y1 x2 y2, not x y w h",
            code="not_xyxy",
        )
    return xyxy


def can_run(method: Method, candidates: Candidates, settings: Settings) -> bool:
    """Return whether `method` has a meaning for these boxes, under the overlap of `settings`."""
    return method.takes_rotated or not (candidates.is_rotated or settings.overlap == "probiou")


def suits(method: Method, candidates: Candidates, settings: Settings) -> bool:
    """Return whether `method` can run on these boxes, and on their scores, which may be logits."""
    has_negative = method.needs_positive_scores and candidates.scores.min(initial=0) < 0
    return can_run(method, candidates, settings) and not has_negative


def check_size(size: Any) -> Array:
    """Return one image's width and height as (1, 2). They are infinite if `size` is None."""
    if size is None:
        return np.full((1, 2), np.inf)
    if np.shape(size) != (2,) or not all(isinstance(x, Real) and float(x) > 0 for x in size):
        raise InputError(f"image_size must be a width and a height, not {size!r}")
    return np.array([size], float)


def check_shapes(candidates: Candidates, settings: Settings) -> None:
    """Raise an `InputError` if the settings need upright boxes, and have others."""
    if not can_run(METHODS[settings.method], candidates, settings):
        able = " or ".join(name for name, m in METHODS.items() if m.run and m.takes_rotated)
        what = "rotated boxes" if candidates.is_rotated else "ProbIoU"
        advice = Advice(f"Set {{}} to {able}.", Option("method"))
        cause = f"{METHODS[settings.method].title} ({settings.method}) has no meaning for {what}"
        raise InputError(cause, code="needs_upright", advice=advice)
    if candidates.is_rotated and candidates.tile is not None and settings.tile_iou is not None:
        cause = "NMS within tiles clips boxes to their tile, which rotated boxes cannot be"
        advice = Advice("Leave out {}.", Option("tile_iou"))
        raise InputError(cause, code="needs_upright", advice=advice)


def check_settings(settings: object) -> Settings:
    """Return `settings`, or the defaults for None."""
    if not isinstance(settings, Settings | None):
        raise InputError(f"settings must be a Settings, not {type(settings).__name__}")
    return settings or Settings()


def label_positions(ids: Array) -> tuple[Array, Array]:
    """Return ascending class ids that include `ids`, and the int32 position of each of `ids`."""
    highest = ids.max(initial=0)
    if highest < _DIRECT_IDS and ids.min(initial=0) >= 0:
        return np.arange(highest + 1), ids.astype(np.int32)
    class_ids, positions = np.unique(ids, return_inverse=True)
    return class_ids, positions.astype(np.int32)


def _numbers(name: str, values: Any) -> Array:
    try:
        array = np.asarray(from_tensor(values))
        if array.dtype == object:  # as from a table with columns of several types
            array = np.array(array.tolist())
    except (TypeError, ValueError, RuntimeError) as error:
        raise InputError(f"{name} cannot be read as an array of numbers: {error}") from error
    if array.dtype.kind not in "biuf":
        found = "text" if array.dtype.kind in "SU" else f"values of type {array.dtype}"
        raise InputError(f"{name} must be numbers, not {'None' if values is None else found}")
    return array


def _column(name: str, values: Any, count: int) -> Array:
    array = _numbers(name, values)
    if array.shape not in ((count,), (count, 1)):
        raise InputError(
            f"{name} must have one entry for each of the {count:,} boxes, "
            f"but their shape is {array.shape}"
        )
    return array.reshape(count)


def _finite(name: str, values: Array) -> Array:
    with np.errstate(over="ignore"):
        narrow = np.require(values, np.float32, ["C", "A", "W"])  # others would compile anew
    if not np.isfinite(narrow).all():
        row = np.argwhere(~np.isfinite(narrow))[0, 0]
        raise InputError(f"{name}[{row}] is {values[row]}, but must be finite in float32")
    return narrow


def _whole(labels: Array) -> Array:
    if np.can_cast(labels.dtype, np.int64):
        return labels.astype(np.int64, copy=False)
    with np.errstate(invalid="ignore"):
        ids = labels.astype(np.int64)
    if (wrong := ids != labels).any():
        row = wrong.argmax()
        raise InputError(f"labels[{row}] is {labels[row]}, but class ids are whole numbers")
    return ids
