"""A table with a row for each miss and false positive."""

from dataclasses import dataclass, fields
from typing import Any, Self

import numpy as np

from nmsviewer.diagnosis.causes import FP_CAUSES, MISS, MISS_CAUSES, Diagnosis
from nmsviewer.evaluation.confusion import pair_errors
from nmsviewer.evaluation.kept import KeptBoxes
from nmsviewer.evaluation.matching import as_scored, extra_pixel, require_truth
from nmsviewer.model import Array, Dataset
from nmsviewer.model.arrays import image_of_row

_CORNERS = ("x1", "y1", "x2", "y2")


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
    """Of the other box concerned: a miss's candidate, or an FP's object; -1 if there is none."""
    box: Array
    """float64 x1 y1 x2 y2, never clipped."""
    other_box: Array
    """NaN if there is none."""
    score: Array
    """Of the FP, or of the miss's candidate; NaN if there is none."""
    visibility: Array
    """Of the missed object, or of the FP's object; NaN if it is not known."""
    confused_with: Array
    """The label that the confusion matrix pairs it with, or -1 for the background. A cell between
    two classes counts as many misses as FPs: take either kind alone to have its count."""
    corners: Array
    """N x 4 x 2: those of `box`, if it is the hull of a rotated one; otherwise NaN."""
    other_corners: Array

    def take(self, rows: Array) -> Self:
        """Return the errors at `rows`: positions in any order, or a mask."""
        return type(self)(*(getattr(self, column.name)[rows] for column in fields(self)))

    def joined(self, other: Self) -> Self:
        """Return the rows of both tables, by image, with this one's first in each."""
        names = (column.name for column in fields(self))
        both = type(self)(*(np.concatenate([getattr(self, n), getattr(other, n)]) for n in names))
        return both.take(np.argsort(both.image, kind="stable"))

    def __len__(self) -> int:
        return len(self.image)


def list_errors(dataset: Dataset, diagnosis: Diagnosis) -> Errors:
    """Return a row for each miss and each false positive."""
    truth, candidates, outcome = require_truth(dataset), dataset.candidates, diagnosis.outcome
    fns, fps = np.flatnonzero(diagnosis.miss_cause >= 0), np.flatnonzero(diagnosis.fp_cause >= 0)
    fn_confused, fp_confused = _confused_with(dataset, diagnosis, fns, fps)
    visibility = np.full(len(truth), np.nan) if truth.visibility is None else truth.visibility

    candidate, image = diagnosis.candidate[fns], image_of_row(truth.offsets)[fns]
    boxes = take_or(candidates.boxes, candidate, np.nan)
    # A kept box is shown where fusion left it, unless that move is the cause.
    as_kept = np.isin(candidate, outcome.keep) & (diagnosis.miss_cause[fns] != MISS["suppressed"])
    order = np.argsort(outcome.keep)
    boxes[as_kept] = outcome.boxes[order[outcome.keep[order].searchsorted(candidate[as_kept])]]
    misses = Errors(
        image=image,
        is_miss=np.ones(len(fns), bool),
        cause=diagnosis.miss_cause[fns],
        row=fns - truth.offsets[image],
        label=truth.labels[fns],
        other_label=take_or(candidates.labels, candidate, -1),
        box=truth.boxes[fns],
        other_box=boxes,
        score=take_or(candidates.scores, candidate, np.nan),
        visibility=visibility[fns],
        confused_with=fn_confused,
        corners=corners_or_nan(truth.corners, fns),
        other_corners=corners_or_nan(candidates.corners, candidate),
    )

    gt = diagnosis.fp_object[fps]
    false_positives = Errors(
        image=image_of_row(outcome.offsets)[fps],
        is_miss=np.zeros(len(fps), bool),
        cause=diagnosis.fp_cause[fps],
        row=candidates.rows[outcome.keep[fps]],
        label=outcome.labels[fps],
        other_label=take_or(truth.labels, gt, -1),
        box=outcome.boxes[fps],
        other_box=take_or(truth.boxes, gt, np.nan),
        score=outcome.scores[fps],
        visibility=take_or(visibility, gt, np.nan),
        confused_with=fp_confused,
        corners=corners_or_nan(outcome.corners, fps),
        other_corners=corners_or_nan(truth.corners, gt),
    )
    return misses.joined(false_positives)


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
    if dataset.candidates.is_rotated or require_truth(dataset).corners is not None:
        for prefix, corners in (("corner", errors.corners), ("other_corner", errors.other_corners)):
            titles = (f"{prefix}{k}_{axis}" for k in range(1, 5) for axis in "xy")
            columns |= zip(titles, _numbers(corners.reshape(-1, 8).T, 3), strict=True)
    return [*columns], [*zip(*(column.tolist() for column in columns.values()), strict=True)]


def take_or(values: Array, rows: Array, missing: float) -> Array:
    """Return `values[rows]`, with `missing` where a row is -1."""
    taken = np.full((len(rows), *values.shape[1:]), missing, values.dtype)
    taken[rows >= 0] = values[rows[rows >= 0]]
    return taken


def corners_or_nan(corners: Array | None, rows: Array) -> Array:
    """Return `corners[rows]` as float32, with NaN for upright boxes and where a row is -1."""
    if corners is None:
        return np.full((len(rows), 4, 2), np.nan, np.float32)
    return take_or(corners, rows, np.nan).astype(np.float32)


def _confused_with(
    dataset: Dataset, diagnosis: Diagnosis, fns: Array, fps: Array
) -> tuple[Array, Array]:
    scoring, truth = diagnosis.scoring, require_truth(dataset)
    scored, kept = as_scored(dataset, KeptBoxes.of(dataset, diagnosis.outcome).take(fps), scoring)
    objects, boxes = pair_errors(scored.take(fns), kept, scoring, extra_pixel(truth, scoring))
    of_fns, of_fps = np.full(len(fns), -1, np.int32), np.full(len(fps), -1, np.int32)
    of_fns[objects], of_fps[boxes] = kept.labels[boxes], truth.labels[fns[objects]]
    return of_fns, of_fps


def _numbers(values: Array, decimals: int) -> Array:
    numbers = values.astype(float).round(decimals).astype(object)
    numbers[np.isnan(values)] = None
    return numbers
