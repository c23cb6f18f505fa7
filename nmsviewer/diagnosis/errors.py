"""A table with a row for each miss and false positive."""

from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Self

import numpy as np

from nmsviewer.evaluation import Run
from nmsviewer.evaluation.causes import FP, FP_CAUSES, MISS, MISS_CAUSES
from nmsviewer.evaluation.confusion import confused_pairs
from nmsviewer.model import Array, Boxes, Dataset
from nmsviewer.model.arrays import take_or
from nmsviewer.model.boxes import place_in_image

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
