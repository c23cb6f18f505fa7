"""The settings and the scoring that suit a dataset, for whatever the user has not chosen."""

from dataclasses import replace

import numpy as np

from nmsviewer.model.dataset import Dataset
from nmsviewer.model.settings import PRESETS, Scoring, Settings

COCO_CAP = 100
_DENSE = 50
"""With more objects of one class in an image, COCO's cap would cut off boxes that find them."""


def starting_settings(dataset: Dataset, *, to_score: bool = True) -> Settings:
    """Return the data's own settings: its framework's, and no NMS where it needs none.

    Detections that have had their NMS get no second one if they are `to_score`. A user who asks
    only for the kept boxes wants NMS to run.
    """
    origin = dataset.origin
    settings = PRESETS.get(origin.preset or "", Settings()) if origin else Settings()
    if (origin and origin.nms_free) or (to_score and dataset.already_suppressed):
        return replace(settings, method="none")
    return settings


def classes_that_count(dataset: Dataset) -> tuple[int, ...]:
    """Return the default `only_classes`: those that the truth knows, or () if it knows all."""
    classes = dataset.classes
    if dataset.truth is None or not classes.not_in_truth:
        return ()
    return tuple(id for id in classes.ids if id not in classes.not_in_truth)


def scoring_for(dataset: Dataset, scoring: Scoring) -> Scoring:
    """Return `scoring` with the cap and the clipping decided, where it leaves them to the data.

    All the images decide, so that a slice has the same figures alone and among the others.
    """
    dataset = dataset.unfiltered
    if scoring.eval_cap == "auto":
        is_dense = densest_class(dataset)[1] > _DENSE
        scoring = replace(scoring, eval_cap=None if is_dense else COCO_CAP)
    if scoring.clip is None:
        scoring = replace(scoring, clip=_runs_off_the_frame(dataset))
    return scoring


def densest_class(dataset: Dataset) -> tuple[int, int]:
    """Return the label that has the most objects in any one image, and how many it has there."""
    truth, classes = dataset.truth, len(dataset.classes)
    if truth is None or truth.ignored.all():
        return 0, 0
    keys = truth.image.astype(np.int64) * classes + truth.labels
    keys, counts = np.unique(keys[~truth.ignored], return_counts=True)
    return int(keys[counts.argmax()] % classes), int(counts.max())


def _runs_off_the_frame(dataset: Dataset) -> bool:
    """Return whether over 1% of the objects lie a tenth or more outside their image."""
    if (truth := dataset.truth) is None:
        return False
    boxes = truth.boxes[~truth.ignored]
    sizes = dataset.image_sizes[truth.image[~truth.ignored]]
    inside = np.clip(boxes, 0, np.tile(sizes, 2))
    whole, visible = ((one[:, 2:] - one[:, :2]).prod(axis=1) for one in (boxes, inside))
    outside = (visible <= 0.9 * whole) & (whole > 0) & np.isfinite(sizes).all(axis=1)
    return bool(np.count_nonzero(outside) > 0.01 * len(boxes))
