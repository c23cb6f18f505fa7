"""From candidates to an `Outcome`: the prefilter, the method, and the cap on what is kept."""

from dataclasses import replace
from importlib import import_module
from typing import Any

import numpy as np

from nmsviewer.model import METHODS, Array, Candidates, Dataset, Fate, InputError, Outcome, Settings
from nmsviewer.model.arrays import argsort_descending, counts_to_offsets, image_of_row
from nmsviewer.model.geometry import hulls
from nmsviewer.model.slices import passes_filters
from nmsviewer.runtime import task
from nmsviewer.runtime.threads import map_images, run_interruptibly
from nmsviewer.suppression.batch import NmsState, OutcomeBuffers, make_batches, make_buffers
from nmsviewer.suppression.grouping import Groups, best_first, capped, sorted_by, still_kept
from nmsviewer.suppression.inputs import (
    check_arrays,
    check_settings,
    check_shapes,
    check_size,
    label_positions,
)
from nmsviewer.suppression.overlap import KernelParams, make_kernel_params
from nmsviewer.suppression.prefilter import (
    apply_top_k,
    clipped_to_tiles,
    has_tile_stage,
    prefilter,
    suppress_in_tiles,
)

_OF_KEPT = ("keep", "boxes", "scores", "labels")


def suppress(
    boxes: Any,
    scores: Any,
    labels: Any = None,
    settings: Settings | None = None,
    *,
    image_size: tuple[float, float] | None = None,
) -> Outcome:
    """Run non-maximum suppression on one image, and tell what became of every box.

    A box needs a score `>` the threshold and is suppressed at an overlap `>` the threshold, both
    in float32. Equal scores rank by input order. Each array may also be a list or a tensor.

    Args:
        boxes: N x 4, as x1 y1 x2 y2. Rotated boxes are N x 5, as cx cy w h angle (in radians), or
            N x 4 x 2 corners.
        scores: N scores.
        labels: N class ids. Without them, all boxes are of one class.
        settings: The thresholds and the method. By default, `Settings()`.
        image_size: The image's width and height, which a `zone` needs.

    Returns:
        The kept boxes, best first, and the fate of each of the N boxes.

    Example:
        >>> outcome = nv.suppress([[0, 0, 10, 10], [0, 0, 10, 8]], [0.9, 0.8])
        >>> outcome.keep.tolist(), outcome.by.tolist()
        ([0], [-1, 0])
    """
    if isinstance(labels, Settings):
        raise InputError("the third argument is labels: pass the settings as settings=...")
    settings = check_settings(settings)
    if names := [key for key in settings.class_keys if not isinstance(key, int)]:
        raise InputError(f"suppress knows classes by their ids alone, not by name: {names[0]!r}")
    boxes, scores, ids = check_arrays(boxes, scores, labels)
    class_ids, positions = label_positions(ids)
    rows = np.arange(len(scores), dtype=np.int32)
    corners, offsets = boxes if boxes.ndim == 3 else None, np.array([0, len(rows)], np.int64)
    boxes = boxes if corners is None else hulls(corners).astype(np.float32)
    unranked = Candidates(
        offsets=offsets, ids=rows, labels=positions, boxes=boxes, corners=corners, scores=scores
    )
    params = make_kernel_params(settings, class_ids)
    order = argsort_descending(scores).view(np.uint32)
    _, outcome = run_interruptibly(lambda: run_nms(unranked, settings, params, order), len(rows))
    if settings.has_filters:
        outcome = _filtered(outcome, unranked, check_size(image_size), settings)
    return replace(outcome, labels=ids.take(outcome.keep))


def suppress_dataset(dataset: Dataset, settings: Settings) -> Outcome:
    """Suppress every image. `keep` and `by` index `dataset.candidates`; labels are positions."""
    params = kernel_params(dataset, settings)

    def run_chunk(first: int, end: int) -> Outcome:
        images = dataset.part(first, end)
        _, part = run_nms(images.candidates, settings, params)
        if settings.has_filters:
            part = _filtered(part, images.candidates, images.image_sizes, settings)
        if start := int(dataset.candidates.offsets[first]):
            part.keep[:] += start
            part.by[:] += (part.by >= 0) * np.int32(start)
        return part

    parts = map_images(run_chunk, dataset, "Suppressing")
    if len(parts) == 1:
        return parts[0]
    columns = (*_OF_KEPT, "fate", "by", "overlap", "in_tile", "filtered_last")
    corners = [part.corners for part in parts if part.corners is not None]
    return Outcome(
        **{name: np.concatenate([getattr(part, name) for part in parts]) for name in columns},
        offsets=counts_to_offsets(np.concatenate([np.diff(part.offsets) for part in parts])),
        comparisons=sum(part.comparisons for part in parts),
        corners=np.concatenate(corners) if corners else None,
    )


def _filtered(
    outcome: Outcome, candidates: Candidates, sizes: Array, settings: Settings
) -> Outcome:
    """Return the outcome without the kept boxes that fail `min_size` or `zone`."""
    passes = passes_filters(outcome.kept(candidates), sizes, settings)
    outcome.fate[outcome.keep[~passes]] = Fate.FILTERED
    outcome.filtered_last[outcome.keep[~passes]] = True
    return _keeping(outcome, np.flatnonzero(passes))


def _keeping(outcome: Outcome, rows: Array) -> Outcome:
    """Return the outcome with only some rows of its kept boxes. The fates stay as they are."""
    return replace(
        outcome,
        **{name: getattr(outcome, name).take(rows, axis=0) for name in _OF_KEPT},
        offsets=rows.searchsorted(outcome.offsets),
        corners=None if outcome.corners is None else outcome.corners[rows],
    )


def kernel_params(dataset: Dataset, settings: Settings) -> KernelParams:
    """Return `settings` for the kernels, by the labels of `dataset`."""
    return make_kernel_params(settings, np.array(dataset.classes.ids, np.int64))


def run_nms(
    candidates: Candidates,
    settings: Settings,
    params: KernelParams,
    order: Array | None = None,
    paused: Array | None = None,
) -> tuple[OutcomeBuffers, Outcome]:
    """Suppress some images on this thread, but apply no filter. For `paused`, see `Batches`.

    `order` ranks candidates that are not best first, which is quicker than moving them.
    """
    check_shapes(candidates, settings)
    method = METHODS[settings.method]
    fate, tiled, comparisons = prefilter(candidates, settings, params, order), None, 0
    if has_tile_stage(candidates, settings):
        tiled, comparisons = suppress_in_tiles(candidates, settings, fate)
        apply_top_k(candidates, settings, fate)
        candidates = clipped_to_tiles(candidates, settings)
    buffers = make_buffers(candidates, method, fate)
    if method.run:
        batches, tree = make_batches(candidates, buffers.fate, params, order)
        if paused is not None:
            batches.paused[paused] = True
        module, function = method.run.split(".")
        run = getattr(import_module(f"nmsviewer.suppression.methods.{module}"), function)
        run(NmsState(batches, tree, params, buffers), settings)
        task.current().check()
        comparisons += int(tree.comparisons[0])
    in_tile = np.zeros(len(fate), bool)
    if tiled:  # only now, since a method may read `by` for what it has suppressed itself
        in_tile = tiled.by >= 0
        buffers.by[in_tile], buffers.overlap[in_tile] = tiled.by[in_tile], tiled.overlap[in_tile]

    if method.decays or method.fuses:
        kept = _ranked_again(candidates, params, buffers)
    else:
        kept = still_kept(best_first(candidates, order), buffers.fate)
    if settings.max_det:
        kept = capped(kept, settings.max_det, buffers.fate, Fate.MAX_DET)
    keep = kept.members.astype(np.int64)
    return buffers, Outcome(
        keep=keep,
        boxes=buffers.boxes.take(keep, axis=0),
        scores=buffers.scores.take(keep),
        labels=candidates.labels.take(keep),
        fate=buffers.fate,
        by=buffers.by,
        overlap=buffers.overlap,
        offsets=kept.starts,
        comparisons=comparisons,
        in_tile=in_tile,
        filtered_last=np.zeros(len(fate), bool),
        corners=None if candidates.corners is None else candidates.corners[keep],
    )


def _ranked_again(candidates: Candidates, params: KernelParams, buffers: OutcomeBuffers) -> Groups:
    """Mark new scores that fail as `DECAYED`. Return the rest by image, score and input order."""
    low = buffers.scores <= params.score.take(candidates.labels)
    buffers.fate[low & (buffers.fate == Fate.KEPT.value)] = Fate.DECAYED
    members, starts = still_kept(best_first(candidates, None), buffers.fate)
    # Three stable sorts, the last key first.
    rows = candidates.ids.take(members)
    order = sorted_by(rows, np.arange(len(rows)), int(rows.max(initial=0)) + 1)
    order = order.take(argsort_descending(buffers.scores.take(members.take(order))))
    return Groups(members.take(sorted_by(image_of_row(starts), order, len(starts))), starts)


def can_raise_score(settings: Settings) -> bool:
    """Return whether raising `settings.score` only removes the kept boxes at or below it."""
    method = METHODS[settings.method]
    if method.fuses:
        return False
    if not settings.class_score:
        return True
    # A class with a threshold of its own can outlast a better box that held it back.
    classes_meet = bool(method.run and (settings.classes != "per-class" or settings.groups))
    return not (classes_meet or settings.top_k or settings.max_det)


def raise_score(outcome: Outcome, dataset: Dataset, settings: Settings) -> Outcome:
    """Return `suppress_dataset(dataset, settings)`, from its `outcome` at a lower score.

    Needs `can_raise_score(settings)`. The kept boxes are exact, and so are `fate`, `by` and
    `overlap` unless the method decays. If it does, a dropped box may be put down to a decay
    that came after it would have dropped out, or stay `MAX_DET` when it is now `DECAYED`.
    """
    candidates = dataset.candidates
    least = kernel_params(dataset, settings).score
    stays = outcome.scores > least.take(outcome.labels)
    fate = outcome.fate.copy()
    fate[outcome.keep[~stays]] = Fate.DECAYED
    low = candidates.scores <= least.take(candidates.labels)
    has_left = (fate == Fate.NOT_BEST_CLASS.value) | (fate == Fate.FILTERED.value)
    fate[low & (~has_left | outcome.filtered_last)] = Fate.LOW_SCORE
    return replace(
        _keeping(outcome, np.flatnonzero(stays)),
        fate=fate,
        by=np.where(low, np.int32(-1), outcome.by),
        overlap=np.where(low, np.float32(np.nan), outcome.overlap),
        in_tile=outcome.in_tile & ~low,
        filtered_last=outcome.filtered_last & ~low,
    )
