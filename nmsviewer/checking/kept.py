"""Checking the boxes that a program kept, which may be rounded or clipped to their image."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from nmsviewer.checking.decisions import describe_decision, first_wrong_decision
from nmsviewer.checking.function import cases_of
from nmsviewer.checking.mistakes import mistake_behind
from nmsviewer.checking.result import Check
from nmsviewer.evaluation import Run
from nmsviewer.model import METHODS, PARAMETERS, Array, Candidates, Dataset, Fate, Option
from nmsviewer.model.boxes import place_in_image
from nmsviewer.model.messages import as_flag
from nmsviewer.model.text import format_number, pluralize
from nmsviewer.runtime import task

_PIXELS, _SCORE = 1.01, 0.0051
"""How far a written box may be from ours: cut to whole pixels, with two decimals of its score."""
_EXACT = 0.01
"""A distance, as a share of those two, that only the last digits of a float can cause."""
_MOST_IMAGES_TO_EXPLAIN = 3


def check_kept(run: Run, theirs: Dataset) -> Check:
    """Compare `theirs`, which has the same images and classes, with what `run` keeps."""
    wrong = dict(_differences(run, theirs))
    images = pluralize(len(run.dataset), "image")
    if not wrong:
        boxes = pluralize(len(theirs.candidates), "kept box")
        return Check(True, f"The program agrees with ours on {boxes} in {images}.", run.settings)
    index, first = next(iter(wrong.items()))
    where = f"{len(wrong):,} of {images} differ. The first is {run.dataset.images[index].name}."
    name, advice = _explanation(run, theirs, [*wrong][:_MOST_IMAGES_TO_EXPLAIN])
    return replace(first, summary=f"{where} {first.summary} {advice}".strip(), mistake=name)


def _differences(run: Run, theirs: Dataset) -> Iterator[tuple[int, Check]]:
    for index in range(len(run.dataset)):
        task.report("Checking", index, len(run.dataset))
        with task.without_progress():
            found = _difference(run.image(index), theirs.image(index))
        if found is not None:
            yield index, found


def _difference(run: Run, theirs: Dataset) -> Check | None:
    """Return the first difference in one image, if there is one."""
    image, written = run.dataset, theirs.candidates
    rows, scores = _paired(run, written)
    if len(strays := np.flatnonzero(rows < 0)):
        what = "kept boxes" if METHODS[run.settings.method].fuses else "candidates"
        summary = f"The program keeps {_name(theirs, strays[0])}, which is none of our {what}."
        return Check(False, summary, run.settings, _only(theirs, strays[:1]), [0], [])
    kept = np.isin(np.arange(len(image.candidates)), rows)
    if decision := first_wrong_decision(run, kept):
        summary = describe_decision(run, decision, "The program", lambda row: _name(image, row))
        shown = [decision.candidate, decision.rival if decision.overlap != 0 else -1]
    elif (times := np.bincount(rows)).max(initial=0) > 1:
        shown = [int(times.argmax())]
        summary = f"The program keeps {_name(image, shown[0])} more than once."
    elif (is_off := np.abs(written.scores - scores) > _SCORE).any():
        shown, k = [rows[is_off.argmax()]], is_off.argmax()
        summary = (
            f"The program leaves {_name(image, shown[0])} a score of "
            f"{format_number(written.scores[k])}, where ours is {format_number(scores[k])}."
        )
    else:
        return None
    few = np.unique([row for row in shown if row >= 0])
    ours = run.outcome.fate[few] == Fate.KEPT
    yours, expected = (np.flatnonzero(side).tolist() for side in (kept[few], ours))
    return Check(False, summary, run.settings, _only(image, few), yours, expected)


def _paired(run: Run, written: Candidates) -> tuple[Array, Array]:
    """Return the candidate that each written box is, or -1, and the score that it should have."""
    outcome, candidates = run.outcome, run.dataset.candidates
    boxes, scores = candidates.boxes.copy(), candidates.scores.copy()
    boxes[outcome.keep], scores[outcome.keep] = outcome.boxes, outcome.scores
    clipped = boxes.clip(0, np.tile(run.dataset.image_sizes[0], 2))
    is_ours, rows = outcome.fate == Fate.KEPT, np.full(len(written), -1)
    for k, (box, label) in enumerate(zip(written.boxes, written.labels, strict=True)):
        own = np.flatnonzero(candidates.labels == label)
        # A box as x y w h may have both its corner and its size cut.
        apart = np.minimum(*(np.abs(of[own] - box) / (1, 1, 2, 2) for of in (boxes, clipped)))
        distance = apart.max(axis=1) / _PIXELS
        own, distance = own[distance <= 1], distance[distance <= 1]
        distance = np.maximum(distance, np.abs(scores[own] - written.scores[k]) / _SCORE)
        # Rounding can make boxes of one pile alike. One that we keep is then the one meant.
        order = distance, ~is_ours[own], np.isin(own, rows), distance > 1, distance > _EXACT
        rows[k] = own[np.lexsort(order)[0]] if len(own) else -1
    return rows, np.append(scores, np.nan)[rows]


def _name(image: Dataset, row: int) -> str:
    candidates = image.candidates
    name, score = image.classes.names[candidates.labels[row]], format_number(candidates.scores[row])
    return f"{name} {score} at ({', '.join(f'{value:.0f}' for value in candidates.boxes[row])})"


def _only(image: Dataset, rows: Array) -> Dataset:
    few = image.candidates[rows]
    return replace(image, candidates=replace(few, ids=place_in_image(few.offsets)))


def _explanation(run: Run, theirs: Dataset, wrong: list[int]) -> tuple[str | None, str]:
    """Return the name and the advice of another setting, or a mistake, that gives `theirs`."""
    settings = run.settings
    lowest = float(np.floor(theirs.candidates.scores.min(initial=1) * 20) / 20)
    options = [Option("classes", "per-class"), Option("classes", "agnostic")]
    options += [Option("best_class", not settings.best_class), Option("score", lowest)]
    options += [Option("max_det", int(np.diff(theirs.candidates.offsets).max()) or None)]
    options += [Option("iou", iou) for iou in PARAMETERS["iou"].sweep]
    for option in options:
        change: dict[str, Any] = {option.name: option.value}
        other = run.changed(replace(settings, **change))
        fits_first = _difference(other.image(wrong[0]), theirs.image(wrong[0])) is None
        if fits_first and next(_differences(other, theirs), None) is None:
            return "other_settings", f"All its boxes are what {as_flag(option)} would keep."
    if settings.method != "standard" or run.dataset.candidates.is_rotated:
        return None, ""
    answers = []
    for index in wrong:
        rows, _ = _paired(image := run.image(index), theirs.image(index).candidates)
        for case, own in cases_of(image):
            answers.append((case, np.nonzero(own[:, None] == rows)[0].tolist()))
        if not np.isin(rows, np.flatnonzero(image.outcome.reached_method)).all():
            return None, ""
    mistake = mistake_behind(answers)
    return (mistake.name, mistake.advice) if mistake else (None, "")
