"""Greedy NMS at many IoUs in one pass, for the sweep."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from nmsviewer.evaluation.evaluator import KeptGetter
from nmsviewer.evaluation.kept import KeptBoxes
from nmsviewer.model import METHODS, Array, Candidates, Dataset, Fate, Settings
from nmsviewer.model.arrays import image_of_row
from nmsviewer.runtime import task
from nmsviewer.runtime.threads import map_images
from nmsviewer.suppression.batch import make_batches
from nmsviewer.suppression.inputs import check_shapes
from nmsviewer.suppression.methods.greedy import suppress_multi_iou
from nmsviewer.suppression.pipeline import kernel_params
from nmsviewer.suppression.prefilter import prefilter

_IOUS_PER_PASS = 31
"""A candidate has a bit for each IoU, in an int32."""


def has_multi_iou(settings: Settings) -> bool:
    """Return whether `greedy_multi_iou` can stand in for the method."""
    return METHODS[settings.method].run == "greedy.run" and settings.tile_iou is None


def greedy_multi_iou(
    dataset: Dataset, settings: Settings, ious: Sequence[float]
) -> Iterator[KeptGetter]:
    """Yield the kept boxes at each of `ious`."""
    for start in range(0, len(ious), _IOUS_PER_PASS):
        ascending, bits = np.unique(ious[start : start + _IOUS_PER_PASS], return_inverse=True)
        run_chunk = partial(_kept_at, dataset, settings, ascending)
        kept_at = np.concatenate(map_images(run_chunk, dataset))
        for bit in bits.tolist():
            yield partial(_kept, dataset.candidates, kept_at, 1 << bit, settings.max_det)


def _kept_at(dataset: Dataset, settings: Settings, ascending: Array, first: int, end: int) -> Array:
    """Return for each candidate of the images `first:end` a bit for each IoU that keeps it."""
    candidates = dataset.part(first, end).candidates
    check_shapes(candidates, settings)
    params = kernel_params(dataset, replace(settings, iou=1))
    varies = ~np.isin(dataset.classes.ids, list(settings.class_iou))
    fate = prefilter(candidates, settings, params)
    kept_at: Array = (fate == Fate.KEPT.value) * np.int32((1 << len(ascending)) - 1)
    widest = params._replace(least_iou=min(params.least_iou, ascending[0]))
    suppress_multi_iou(*make_batches(candidates, fate, widest), params, ascending, varies, kept_at)
    task.current().check()
    return kept_at


def _kept(
    candidates: Candidates, kept_at: Array, bit: int, max_det: int | None, first: int, end: int
) -> KeptBoxes:
    offsets = candidates.offsets[first : end + 1]
    rows = offsets[0] + np.flatnonzero(kept_at[offsets[0] : offsets[-1]] & bit != 0)
    if max_det:
        starts = rows.searchsorted(offsets)
        rows = rows[np.arange(len(rows)) - starts[image_of_row(starts)] < max_det]
    xywh = np.empty((0, 4)) if candidates.xywh is None else candidates.xywh
    ignore_if_unmatched = (
        np.empty(0, bool)
        if candidates.ignore_if_unmatched is None
        else candidates.ignore_if_unmatched
    )
    every = KeptBoxes(
        candidates.boxes,
        xywh,
        candidates.scores,
        candidates.labels,
        offsets,
        ignore_if_unmatched,
        candidates.corners,
    )
    return every.take(rows)
