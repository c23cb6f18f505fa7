"""A table with a row for each miss and false positive or, with no truth, for each close call."""

from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Self

import numpy as np

from nmsviewer.evaluation import Run
from nmsviewer.evaluation.causes import FP, FP_CAUSES, MISS, MISS_CAUSES
from nmsviewer.evaluation.confusion import confused_pairs
from nmsviewer.evaluation.overlaps import TOUCHING, MatchCriterion, argmin_by_row, close_pairs
from nmsviewer.model import METHODS, Array, Boxes, Candidates, Dataset, Fate, Outcome
from nmsviewer.model.arrays import take_or
from nmsviewer.model.boxes import place_in_image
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

_CORNERS = ("x1", "y1", "x2", "y2")
_AGREE = "The causes and the confusion matrix agree on the errors between classes."
_DIFFER = "The confusion matrix pairs each miss with one FP at most, so it differs from the causes."


@dataclass(frozen=True, eq=False)
class Errors:
    """Parallel arrays, by image; within one, the misses come first, and then the FPs by score."""

    image: Array
    is_miss: Array
    cause: Array
    """A position in `MISS_CAUSES` or `FP_CAUSES`."""
    row: Array
    """The object's position in its image's truth, or the candidate's in its image's input. With
    `image` and `is_miss`, it identifies an error across settings."""
    label: Array
    other_label: Array
    """The label of the other box: a miss's candidate, or an FP's object; -1 if there is none."""
    box: Array
    """float64 x1 y1 x2 y2, never clipped."""
    other_box: Array
    """NaN if there is none."""
    score: Array
    """The score of the FP, or of the miss's candidate; NaN if there is none."""
    visibility: Array
    """The share in view of the missed object, or of the FP's object; NaN if it is not known."""
    confused_with: Array
    """The label that the confusion matrix pairs it with, or -1 for the background. A cell between
    two classes counts as many misses as FPs: take either kind alone to have its count."""
    corners: Array
    """float32 N x 4 x 2: the outline of `box`, which is its hull if it is rotated."""
    other_corners: Array
    """NaN if there is none, as in the next two."""
    suppressor: Array
    """The outline of the box that suppressed a miss's candidate."""
    neighbour: Array
    """The outline of the other object whose box that suppressor is."""

    @classmethod
    def of(cls, boxes: Boxes, others: Boxes, other_rows: Array, **columns: Array) -> Self:
        """Return a row for each of `boxes`, with the box at `other_rows` of `others`, or -1.

        `columns` gives `cause`, `score`, and any other column that is not blank.
        """
        count = len(boxes)
        no_outline = np.full((count, 4, 2), np.nan, np.float32)
        usual = {
            "image": boxes.image,
            "is_miss": np.zeros(count, bool),
            "row": boxes.ids,
            "label": boxes.labels,
            "other_label": take_or(others.labels, other_rows, -1),
            "box": boxes.boxes.astype(float),
            "other_box": take_or(others.boxes, other_rows, np.nan).astype(float),
            "visibility": np.full(count, np.nan),
            "confused_with": np.full(count, -1, np.int32),
            "corners": boxes.outlines.astype(np.float32),
            "other_corners": _outlines_at(others, other_rows),
            "suppressor": no_outline,
            "neighbour": no_outline,
        }
        return cls(**usual | columns)

    def __getitem__(self, rows: Array | int) -> Self:
        """Return the errors at a mask or at positions in any order or, for one row, its values."""
        return replace(self, **{name: column[rows] for name, column in vars(self).items()})

    def followed_by(self, other: Self) -> Self:
        """Return these rows, and then those of `other`."""
        pairs = ((name, (column, vars(other)[name])) for name, column in vars(self).items())
        return replace(self, **{name: np.concatenate(both) for name, both in pairs})

    def __len__(self) -> int:
        return len(self.image)


def _outlines_at(table: Boxes, rows: Array) -> Array:
    """Return the outline of the box at each of `rows`, in any order, and NaN for a row of -1."""
    outlines = np.full((len(rows), 4, 2), np.nan, np.float32)
    outlines[rows >= 0] = table.take(rows[rows >= 0], table.offsets).outlines
    return outlines


def list_errors(run: Run) -> Errors:
    """Return a row for each miss and each false positive."""
    truth, candidates, kept, diagnosis = run.truth, run.dataset.candidates, run.kept, run.diagnosis
    fns, fps = np.flatnonzero(diagnosis.miss_cause >= 0), np.flatnonzero(diagnosis.fp_cause >= 0)
    visibility = np.full(len(truth), np.nan) if truth.visibility is None else truth.visibility
    found_as, true_label = np.full(len(truth), -1, np.int32), np.full(len(kept), -1, np.int32)
    objects, boxes = confused_pairs(run)
    found_as[objects], true_label[boxes] = kept.labels[boxes], truth.labels[objects]

    candidate, culprit = diagnosis.candidate[fns], diagnosis.culprit[fns]
    misses = Errors.of(
        truth[fns],
        candidates,
        candidate,
        is_miss=np.ones(len(fns), bool),
        cause=diagnosis.miss_cause[fns],
        row=place_in_image(truth.offsets)[fns],
        score=take_or(candidates.scores, candidate, np.nan),
        visibility=visibility[fns],
        confused_with=found_as[fns],
        suppressor=_outlines_at(candidates, np.where(culprit == candidate, -1, culprit)),
        neighbour=_outlines_at(truth, diagnosis.neighbour[fns]),
    )
    # A kept box is shown where fusion left it, unless that move is the cause.
    position = np.full(len(candidates), -1)
    position[run.outcome.keep] = np.arange(len(kept))
    position = take_or(position, candidate, -1)
    as_kept = (position >= 0) & (misses.cause != MISS["suppressed"])
    misses.other_box[as_kept] = kept.boxes[position[as_kept]]
    misses.other_corners[as_kept] = _outlines_at(kept, position[as_kept])

    false_positives = Errors.of(
        kept[fps],
        truth,
        diagnosis.fp_object[fps],
        cause=diagnosis.fp_cause[fps],
        score=kept.scores[fps],
        visibility=take_or(visibility, diagnosis.fp_object[fps], np.nan),
        confused_with=true_label[fps],
    )
    errors = misses.followed_by(false_positives)
    return errors[np.argsort(errors.image, kind="stable")]


def error_table(dataset: Dataset, errors: Errors) -> tuple[list[str], list[tuple[Any, ...]]]:
    """Return a header and a row for each error, for CSV. What does not apply is None."""
    names = np.array([*dataset.classes.names, None], object)
    causes = np.array([*MISS_CAUSES, *FP_CAUSES], object)
    columns = {
        "image": np.array([info.name for info in dataset.images], object)[errors.image],
        "kind": np.where(errors.is_miss, "FN", "FP"),
        "cause": causes[errors.cause + ~errors.is_miss * len(MISS_CAUSES)],
        "class": names[errors.label],
        **dict(zip(_CORNERS, _numbers(errors.box.T, 4), strict=True)),
        "score": _numbers(errors.score, 6),
        "visibility": _numbers(errors.visibility, 6),
        "other_class": names[errors.other_label],
        **{f"other_{c}": v for c, v in zip(_CORNERS, _numbers(errors.other_box.T, 4), strict=True)},
        "confused_with": names[errors.confused_with],
    }
    of_objects, of_boxes = dataset.require_truth().is_rotated, dataset.candidates.is_rotated
    if of_objects or of_boxes:
        sides = (
            ("corner", errors.corners, np.where(errors.is_miss, of_objects, of_boxes)),
            ("other_corner", errors.other_corners, np.where(errors.is_miss, of_boxes, of_objects)),
        )
        for prefix, outlines, is_rotated in sides:
            corners = np.where(is_rotated[:, None, None], outlines, np.nan)
            titles = (f"{prefix}{k}_{axis}" for k in range(1, 5) for axis in "xy")
            columns |= zip(titles, _numbers(corners.reshape(-1, 8).T, 3), strict=True)
    return [*columns], [*zip(*(column.tolist() for column in columns.values()), strict=True)]


def _numbers(values: Array, decimals: int) -> Array:
    numbers = values.astype(float).round(decimals).astype(object)
    numbers[np.isnan(values)] = None
    return numbers


class MatrixAgreement(NamedTuple):
    """A sentence, and a table that leads from the causes' count to the matrix's."""

    sentence: str
    rows: list[tuple[str, int, int]]
    """A title, its misses and its false positives."""


def matrix_agreement(errors: Errors) -> MatrixAgreement | None:
    """Compare the causes with the confusion matrix. Return None if no error is between classes."""
    is_miss, paired = errors.is_miss, errors.confused_with >= 0
    wrong = errors.cause == np.where(is_miss, MISS["wrong_class"], FP["wrong_class"])
    duplicate = ~is_miss & (errors.cause == FP["cross_class_duplicate"])
    if not (wrong | paired | duplicate).any():
        return None
    counted = (
        ("Cause is wrong class", wrong, True),
        ("plus: paired, with another cause", paired & ~wrong, False),
        ("less: nothing left to pair with", wrong & ~paired, False),
        ("Between classes in the matrix", paired, True),
        ("Cross-class duplicates, as background", duplicate & ~paired, False),
    )
    rows = [
        (title, int((where & is_miss).sum()), int((where & ~is_miss).sum()))
        for title, where, always in counted
        if always or where.any()
    ]
    return MatrixAgreement(_DIFFER if (paired != (wrong | duplicate)).any() else _AGREE, rows)


def close_calls(run: Run) -> Errors:
    """Return the decisions that a small change of a threshold would reverse, by image and score.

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
    boxes = candidates[rows]
    return Errors.of(boxes, candidates, other, cause=cause, score=boxes.scores)


def _nearly_suppressed_by(candidates: Candidates, params: KernelParams, outcome: Outcome) -> Array:
    """Return, for each candidate, the better kept box that came nearest to removing it, or -1."""
    least = max(params.least_iou - 2 * MARGIN, TOUCHING.min_iou)
    shapes = shapes_of(candidates.boxes, candidates.corners, params._replace(least_iou=least))
    reach = replace(candidates.upright(), boxes=shapes.boxes, xywh=None)
    kept = np.sort(outcome.keep)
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
    across_groups = np.inf if params.apart else params.cross_iou
    return np.where(one_group, params.iou[labels[box]], across_groups)
