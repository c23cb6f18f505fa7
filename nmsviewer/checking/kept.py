"""Checking the boxes that a program kept, which may be rounded or clipped to their image."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from nmsviewer.checking.function import cases_of
from nmsviewer.checking.mistakes import Mistake, mistakes_behind
from nmsviewer.checking.result import Check, describe_decision, first_wrong_decision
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


class _Cause(NamedTuple):
    """A mistake or another setting that gives the program's boxes on every image."""

    name: str
    advice: str
    remover_of: Callable[[int], int]
    """Returns what then removes a candidate of the first image that differs, or -1."""


def check_kept(run: Run, theirs: Dataset) -> Check:
    """Compare `theirs`, which has the same images and classes, with what `run` keeps."""
    wrong = [*_differences(run, theirs)]
    images = pluralize(len(run.dataset), "image")
    if not wrong:
        boxes = pluralize(len(theirs.candidates), "kept box")
        return Check(True, f"The program agrees with ours on {boxes} in {images}.", run.settings)
    index, causes = wrong[0], [*_causes(run, theirs, wrong)]
    first = _difference(run.image(index), theirs.image(index), causes)
    assert first is not None
    where = f"{len(wrong):,} of {images} differ. The first is {run.dataset.images[index].name}."
    first = replace(first, summary=f"{where} {first.summary}")
    return first.explained_by([(cause.name, cause.advice) for cause in causes])


def _differences(run: Run, theirs: Dataset) -> Iterator[int]:
    for index in range(len(run.dataset)):
        task.report("Checking", index, len(run.dataset))
        with task.without_progress():
            found = _difference(run.image(index), theirs.image(index))
        if found is not None:
            yield index


def _difference(run: Run, theirs: Dataset, causes: Sequence[_Cause] = ()) -> Check | None:
    """Return the first difference in one image, if there is one."""
    image, written = run.dataset, theirs.candidates
    rows, scores = _paired(run, written)
    if len(strays := np.flatnonzero(rows < 0)):
        what = "kept boxes" if METHODS[run.settings.method].fuses else "candidates"
        stray = _name(theirs, strays[:1], strays[0])
        summary = f"The program keeps {stray}, which is none of our {what}."
        return Check(False, summary, run.settings, _only(theirs, strays[:1]), [0], [])
    kept = np.isin(np.arange(len(image.candidates)), rows)
    if decision := first_wrong_decision(run, kept):
        is_blamed = len(causes) == 1 and not decision.was_kept
        remover = causes[0].remover_of(decision.candidate) if is_blamed else -1
        shown = [decision.candidate, decision.rival if decision.overlap != 0 else -1, remover]
        if remover >= 0:  # it may be a box that was removed itself
            shown.append(run.outcome.by[remover])
        few = np.setdiff1d(shown, -1)
        summary = describe_decision(run, decision, "The program", partial(_name, image, few))
        if remover not in (-1, shown[1]):
            summary += f" In the program, {_name(image, few, remover)} is enough to remove it."
    elif (times := np.bincount(rows)).max(initial=0) > 1:
        few = np.array([times.argmax()])
        summary = f"The program keeps {_name(image, few, few[0])} more than once."
    elif (is_off := np.abs(written.scores - scores) > _SCORE).any():
        few = rows[[k := is_off.argmax()]]
        summary = (
            f"The program leaves {_name(image, few, few[0])} a score of "
            f"{format_number(written.scores[k])}, where ours is {format_number(scores[k])}."
        )
    else:
        return None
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


def _name(image: Dataset, shown: Array, row: int) -> str:
    """Return what to call a candidate, by its number in the table of those `shown`."""
    candidates = image.candidates
    name, score = image.classes.names[candidates.labels[row]], format_number(candidates.scores[row])
    return f"box {np.searchsorted(shown, row)} ({name} {score})"


def _only(image: Dataset, rows: Array) -> Dataset:
    few = image.candidates[rows]
    return replace(image, candidates=replace(few, ids=place_in_image(few.offsets)))


def _causes(run: Run, theirs: Dataset, wrong: list[int]) -> Iterator[_Cause]:
    """Yield each other setting, and each mistake, that gives `theirs`."""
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
            advice = f"All its boxes are what {as_flag(option)} would keep."
            yield _Cause("other_settings", advice, other.image(wrong[0]).outcome.by.item)
    if settings.method != "standard" or run.dataset.candidates.is_rotated:
        return
    answers = []
    for index in dict.fromkeys([*wrong, *range(len(run.dataset))]):  # most mistakes fail at once
        rows, _ = _paired(image := run.image(index), theirs.image(index).candidates)
        for case, own in cases_of(image):
            answers.append((case, np.nonzero(own[:, None] == rows)[0].tolist()))
        if not np.isin(rows, np.flatnonzero(image.outcome.reached_method)).all():
            return
    for mistake in mistakes_behind(answers):
        yield _Cause(mistake.name, mistake.advice, partial(_remover, run.image(wrong[0]), mistake))


@np.errstate(all="ignore")
def _remover(run: Run, mistake: Mistake, candidate: int) -> int:
    """Return a box that alone removes `candidate` under a mistake, a kept one first, or -1."""
    for case, own in cases_of(run):
        for place in np.flatnonzero(own == candidate):
            for other in np.lexsort((own, ~np.isin(range(len(own)), mistake.run(case)))):
                if other != place and 1 not in mistake.run(case.only(np.array([other, place]))):
                    return int(own[other])
    return -1
