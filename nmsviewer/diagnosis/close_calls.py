"""The decisions that a small change of a threshold would reverse. No ground truth is needed."""

from dataclasses import replace

import numpy as np

from nmsviewer.diagnosis.errors import Errors
from nmsviewer.evaluation import Run
from nmsviewer.evaluation.overlaps import TOUCHING, MatchCriterion, argmin_by_row, close_pairs
from nmsviewer.model import METHODS, Array, Candidates, Fate, Outcome
from nmsviewer.suppression.overlap import KernelParams
from nmsviewer.suppression.pipeline import kernel_params
from nmsviewer.suppression.prefilter import clipped_to_tiles
from nmsviewer.suppression.shapes import pair_overlaps, shapes_of

CLOSE_CALLS = {
    "above_iou": "Removed, just above the NMS IoU",
    "below_iou": "Kept, just below the NMS IoU",
    "above_score": "Kept, just above the score threshold",
    "below_score": "Dropped, just below the score threshold",
}
"""A candidate gets the first that applies."""

MARGIN = 0.05
"""How near its threshold an overlap or a score must be."""


def close_calls(run: Run) -> Errors:
    """Return a row for each candidate that is a close call, by image and then by score.

    `cause` is a position in `CLOSE_CALLS`, and `is_miss` is False. In a pair, the row is the
    lower-scoring box, and the other box is the better one. Boxes are as the detector gave them.
    """
    settings, outcome = run.settings, run.outcome
    candidates, params = run.dataset.candidates, kernel_params(run.dataset, settings)
    removed, spared_by = np.empty(0, int), np.full(len(candidates), -1)
    if "iou" in settings.parameters:
        removed = np.flatnonzero((outcome.by >= 0) & (outcome.fate != Fate.KEPT) & ~outcome.in_tile)
        limit = _limits(candidates, params, outcome.by[removed], removed)
        removed = removed[outcome.overlap[removed] <= limit + MARGIN]
        spared_by = _nearly_suppressed_by(clipped_to_tiles(candidates, settings), params, outcome)
    calls = (
        removed,
        np.flatnonzero(spared_by >= 0),
        outcome.keep[outcome.scores <= params.score[outcome.labels] + np.float32(MARGIN)],
        _nearly_kept(run),
    )
    rows, first = np.unique(np.concatenate(calls), return_index=True)
    cause = np.repeat(np.arange(len(calls), dtype=np.int8), [*map(len, calls)])[first]
    other = np.select([cause == 0, cause == 1], [outcome.by[rows], spared_by[rows]], -1)
    return Errors.of(
        candidates[rows], candidates, other, cause=cause, score=candidates.scores[rows]
    )


def _nearly_suppressed_by(candidates: Candidates, params: KernelParams, outcome: Outcome) -> Array:
    """Return, for each candidate, the better kept box that came nearest to removing it, or -1."""
    least = max(params.least_iou - 2 * MARGIN, TOUCHING.min_iou)
    shapes = shapes_of(candidates.boxes, candidates.corners, params._replace(least_iou=least))
    reach, kept = (
        replace(candidates.upright(), boxes=shapes.boxes, xywh=None),
        np.sort(outcome.keep),
    )
    criterion = MatchCriterion(least) if shapes.corners is None else TOUCHING
    offers = []
    for better, box, _ in close_pairs(reach, reach, criterion, kept, kept):
        values = pair_overlaps(shapes, params, better, box)
        gap = _limits(candidates, params, better, box) - values
        close = (better < box) & (gap >= 0) & (gap < MARGIN)
        close &= (values > 0) | (shapes.corners is None)  # hulls may touch where their boxes do not
        offers.append((box[close], better[close], gap[close]))
    return argmin_by_row(len(candidates), offers)[0]


def _nearly_kept(run: Run) -> Array:
    """Return the candidates that score too low, and are kept at a slightly lower threshold."""
    settings = run.settings
    floor = 0 if METHODS[settings.method].needs_positive_scores else -np.inf

    def lowered(score: float) -> float:
        return min(score, max(score - MARGIN, floor))

    own = {key: lowered(score) for key, score in settings.class_score.items()}
    lower = replace(settings, score=lowered(settings.score), class_score=own)
    keep = run.changed(lower).outcome.keep
    return np.asarray(keep[run.outcome.fate[keep] == Fate.LOW_SCORE])


def _limits(candidates: Candidates, params: KernelParams, better: Array, box: Array) -> Array:
    """Return the overlap past which each `better` removes its `box`; infinite if it cannot."""
    labels = candidates.labels
    one_group = params.group[labels[better]] == params.group[labels[box]]
    return np.where(
        one_group, params.iou[labels[box]], np.inf if params.apart else params.cross_iou
    )
