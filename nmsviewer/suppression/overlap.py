"""The settings in the form that kernels read, and the float32 overlap that they all share."""

from collections.abc import Mapping
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from nmsviewer.model import METHODS, Array, Settings
from nmsviewer.runtime.jit import inlined

Xyxy: TypeAlias = tuple[Any, Any, Any, Any]
"""A float32 box inside a kernel."""


class KernelParams(NamedTuple):
    """The thresholds and the kind of overlap. The arrays are indexed by label."""

    score: Array
    """float32."""
    wanted: Array
    """The classes that `only_classes` lets through."""
    iou: Array
    """float64, since torchvision widens the float32 overlap to compare it."""
    group: Array
    """int32: labels of one group count as the same class."""
    apart: bool
    """Groups never meet."""
    cross_iou: float
    ios: bool
    probiou: bool
    hull: bool
    beta: float
    """0 unless the distance between centres counts."""
    least_iou: float
    """No pair with this IoU or less needs a closer look. Under IoS, any that touch do."""


def make_kernel_params(settings: Settings, class_ids: Array) -> KernelParams:
    """Return `settings` for the kernels. `class_ids` holds the id of each label."""
    parameters = METHODS[settings.method].parameters
    iou, class_iou = (settings.iou, settings.class_iou) if "iou" in parameters else (0.0, {})
    thresholds = [iou, *class_iou.values()]
    if settings.classes == "cross-class":
        thresholds.append(settings.cross_iou)
    ios = settings.overlap == "ios"
    return KernelParams(
        score=_by_label(settings.score, settings.class_score, class_ids).astype(np.float32),
        wanted=_wanted(settings, class_ids),
        iou=_by_label(iou, class_iou, class_ids),
        group=_groups(settings, class_ids),
        apart=settings.classes == "per-class",
        cross_iou=np.float64(settings.cross_iou),  # interpreted, a float would be cut to float32
        ios=ios,
        probiou=settings.overlap == "probiou",
        hull=settings.overlap == "hull",
        beta=settings.beta if "beta" in parameters else 0.0,
        least_iou=0.0 if ios and min(thresholds) < 1 else min(thresholds),
    )


def _by_label(usual: float, exceptions: Mapping[int, float], class_ids: Array) -> Array:
    if not exceptions:
        return np.full(len(class_ids), usual)
    return np.array([exceptions.get(class_id, usual) for class_id in class_ids.tolist()], float)


def _wanted(settings: Settings, class_ids: Array) -> Array:
    only = list(settings.only_classes)
    return np.isin(class_ids, only) if only else np.ones(len(class_ids), bool)


def _groups(settings: Settings, class_ids: Array) -> Array:
    if settings.classes == "agnostic":
        return np.zeros(len(class_ids), np.int32)
    group = np.arange(len(class_ids), dtype=np.int32)
    for ids in settings.groups:
        labels = np.flatnonzero(np.isin(class_ids, list(ids)))
        group[labels] = labels[:1]
    return group


@inlined
def threshold(params: KernelParams, label: int, tested_label: int) -> Any:
    """Return the overlap past which a box of `label` affects one of `tested_label`."""
    if params.group[label] == params.group[tested_label]:
        return params.iou[tested_label]
    return params.cross_iou


@inlined
def box_at(boxes: Array, row: int) -> Xyxy:
    """Return one row of N x 4 boxes."""
    return boxes[row, 0], boxes[row, 1], boxes[row, 2], boxes[row, 3]


@inlined
def area(box: Xyxy) -> Any:
    """Return the area of a box."""
    return (box[2] - box[0]) * (box[3] - box[1])


@inlined
def intersection(a: Xyxy, b: Xyxy) -> Any:
    """Return the area that two boxes share."""
    width = max(np.float32(0), min(a[2], b[2]) - max(a[0], b[0]))
    height = max(np.float32(0), min(a[3], b[3]) - max(a[1], b[1]))
    return width * height


@inlined
def overlap(params: KernelParams, a: Xyxy, b: Xyxy) -> Any:
    """Return the IoU, IoS or DIoU of two boxes, by torchvision's float32 steps in their order."""
    shared = intersection(a, b)
    value = shared / (min(area(a), area(b)) if params.ios else area(a) + area(b) - shared)
    return value - _distance_penalty(a, b, params.beta) if params.beta else value


@inlined
def _distance_penalty(a: Xyxy, b: Xyxy, beta: float) -> Any:
    half = np.float32(0.5)
    dx = (a[0] + a[2]) * half - (b[0] + b[2]) * half
    dy = (a[1] + a[3]) * half - (b[1] + b[3]) * half
    width = max(a[2], b[2]) - min(a[0], b[0])
    height = max(a[3], b[3]) - min(a[1], b[1])
    ratio = (dx * dx + dy * dy) / (width * width + height * height)
    return ratio if beta == 1 else np.float32(np.float64(ratio) ** beta)
