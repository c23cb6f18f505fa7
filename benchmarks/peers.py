"""Other libraries' NMS. Each takes a scene and gives a call whose input is converted already."""

from collections.abc import Callable
from typing import Any

import cv2
import lsnms
import numpy as np
import powerboxes
import torch
import torchvision

from benchmarks.scenes import Scene
from nmsviewer.model import Array, Settings
from nmsviewer.model.geometry import xyxy_to_xywh

Call = Callable[[], Any]
"""It returns the indices of the kept boxes."""


def _torchvision(scene: Scene, settings: Settings) -> Call:
    boxes, scores = torch.from_numpy(scene.boxes), torch.from_numpy(scene.scores)
    if not scene.labels.any():
        return lambda: torchvision.ops.nms(boxes, scores, settings.iou)
    labels = torch.from_numpy(scene.labels.astype(np.int64))
    return lambda: torchvision.ops.batched_nms(boxes, scores, labels, settings.iou)


def _opencv(scene: Scene, settings: Settings) -> Call:
    xywh, thresholds = xyxy_to_xywh(scene.boxes), (settings.score, settings.iou)
    if not scene.labels.any():
        return lambda: cv2.dnn.NMSBoxes(xywh, scene.scores, *thresholds)
    labels = scene.labels.astype(np.int32)
    return lambda: cv2.dnn.NMSBoxesBatched(xywh, scene.scores, labels, *thresholds)


def _lsnms(scene: Scene, settings: Settings) -> Call:
    boxes, scores = scene.boxes.astype(np.float64), scene.scores.astype(np.float64)
    boxes -= min(boxes.min(), 0)  # it refuses negative coordinates
    labels = scene.labels.astype(np.int64)
    return lambda: lsnms.nms(boxes, scores, settings.iou, settings.score, labels)


def _powerboxes(nms: Callable[..., Array]) -> Callable[[Scene, Settings], Call]:
    def prepare(scene: Scene, settings: Settings) -> Call:
        boxes, scores = scene.boxes.astype(np.float64), scene.scores.astype(np.float64)
        classes = [np.flatnonzero(scene.labels == label) for label in np.unique(scene.labels)]
        parts = [(rows, boxes[rows], scores[rows]) for rows in classes]
        return lambda: np.concatenate(
            [rows[nms(*part, settings.iou, settings.score)] for rows, *part in parts]
        )

    return prepare


STANDARD = {
    "torchvision": _torchvision,
    "OpenCV": _opencv,
    "lsnms": _lsnms,
    "powerboxes": _powerboxes(powerboxes.nms),
    "powerboxes, R-tree": _powerboxes(powerboxes.rtree_nms),
}


def opencv_soft(scene: Scene, settings: Settings) -> Call:
    """Gaussian Soft-NMS of one class, on whole coordinates only. Gives scores, then indices."""
    xywh = xyxy_to_xywh(scene.boxes).astype(np.int32)
    return lambda: cv2.dnn.softNMSBoxes(xywh, scene.scores, settings.score, 0, 0, settings.sigma)
