"""Small pictures of errors and of kept boxes. Their number and size bound that of a report."""

from collections import defaultdict
from dataclasses import dataclass

import numpy as np
from PIL import Image

from nmsviewer.diagnosis.errors import Errors
from nmsviewer.io.common.images import read_image
from nmsviewer.model import Array, Dataset, ImageInfo, InputError, Notice, Outcome
from nmsviewer.model.text import format_number
from nmsviewer.present.crops import cut_region, region_around
from nmsviewer.present.figure import Figure, Rect, polygon
from nmsviewer.present.looks import Look
from nmsviewer.report.html import jpeg_uri, shorten
from nmsviewer.runtime import task

PER_ROW = 6
_SIDE, _WHOLE_SIDE = 224, 560
_LEAST_SOURCE_SIDE = 48
_MOST_BOXES = 500
_EM = 20
"""A page shows a crop at about 0.7 of its size, so its lines are drawn wider."""


@dataclass(eq=False)
class ReportCrop:
    """A part of an image with boxes on it. `fill_crops` gives it its pixels."""

    image: ImageInfo
    region: Rect
    """The part of the image, which it may overrun."""
    size: tuple[int, int]
    boxes: Figure
    caption: str
    uri: str | None = None


def error_crops(dataset: Dataset, errors: Errors, count: int = PER_ROW) -> list[ReportCrop]:
    """Return the largest misses or the highest-scoring FPs, from different images if it can."""
    areas = np.prod(errors.box[:, 2:] - errors.box[:, :2], axis=1)
    order = np.argsort(-np.where(errors.is_miss, areas, errors.score), kind="stable")
    is_repeat = np.ones(len(order), bool)
    is_repeat[np.unique(errors.image[order], return_index=True)[1]] = False
    chosen = order[np.argsort(is_repeat, kind="stable")[:count]]
    return [_error_crop(dataset, errors, k) for k in chosen]


def _error_crop(dataset: Dataset, errors: Errors, k: int) -> ReportCrop:
    is_miss, label, other = errors.is_miss[k], errors.label[k], errors.other_label[k]
    name, other_name = (shorten(dataset.classes.names[one], 40) for one in (label, other))
    score = format_number(errors.score[k]) if np.isfinite(errors.score[k]) else ""
    boxes = [(Look.FN if is_miss else Look.FP, errors.corners[k])]
    if np.isfinite(errors.suppressor[k]).all():
        boxes[:0] = (Look.KEPT, errors.suppressor[k]), (Look.SUPPRESSED, errors.other_corners[k])
    elif other >= 0:
        boxes.insert(0, (Look.CANDIDATE if is_miss else Look.TRUTH, errors.other_corners[k]))
    caption = name if is_miss else f"{name} {score}"
    if is_miss and other >= 0:
        caption += f", {'candidate' if other == label else other_name} {score}"
    elif other not in (-1, label):
        caption += f", on {other_name}"

    bounds = Rect.around(np.concatenate([corners for _, corners in boxes]))
    region = region_around(bounds, 1, _LEAST_SOURCE_SIDE)
    return _crop(dataset.images[errors.image[k]], region, _SIDE, boxes, caption)


def kept_crops(dataset: Dataset, outcome: Outcome) -> list[ReportCrop]:
    """Return the images that keep the most boxes, with the best of those."""
    counts, crops = np.diff(outcome.offsets), []
    for k in np.argsort(-counts, kind="stable")[: min(PER_ROW, np.count_nonzero(counts))]:
        image, boxes = dataset.images[k], outcome.boxes[outcome.offsets[k] : outcome.offsets[k + 1]]
        region = Rect(0, 0, *(image.size or np.maximum(boxes[:, 2:].max(axis=0), 1).tolist()))
        shapes = outcome.shapes[outcome.offsets[k] :]
        drawn = [(Look.KEPT, box) for box in shapes[: min(len(boxes), _MOST_BOXES)]]
        caption = f"{len(boxes):,} kept"
        if len(boxes) > _MOST_BOXES:
            caption = f"{len(boxes):,} kept, {_MOST_BOXES} drawn"
        crops.append(_crop(image, region, _WHOLE_SIDE, drawn, caption))
    return crops


def _crop(
    image: ImageInfo, region: Rect, side: int, boxes: list[tuple[Look, Array]], caption: str
) -> ReportCrop:
    extent = np.maximum([region.width, region.height], 1)
    scale, figure = side / extent.max(), Figure(em=_EM)
    width, height = np.maximum(np.rint(extent * scale), 1).astype(int).tolist()
    for look, box in boxes:
        pen = look.value._replace(width=max(look.value.width, 1.5))
        figure.box_on_photo((polygon(box) - region[:2]) * scale, pen, look.name.lower())
    return ReportCrop(image, region, (width, height), figure, caption)


def fill_crops(crops: list[ReportCrop]) -> list[Notice]:
    """Give the crops their pixels, reading each image once. Return warnings of any that fail."""
    by_image, notices = defaultdict[ImageInfo, list[ReportCrop]](list), []
    for crop in crops:
        by_image[crop.image].append(crop)
    for done, (image, its_crops) in enumerate(by_image.items()):
        task.report("Cropping", done, len(by_image))
        try:
            pixels = read_image(image)
        except InputError as error:
            notices.append(Notice(error.cause, True, code="unreadable_image"))
            continue
        if pixels is not None:
            whole = Image.fromarray(pixels)
            for crop in its_crops:
                crop.uri = jpeg_uri(cut_region(whole, whole.size, crop.region, crop.size))
    return notices
