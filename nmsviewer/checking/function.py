"""Checking a function: the cases that it is tried on, and shrinking one on which it is wrong."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import replace
from itertools import product
from typing import Any

import numpy as np

from nmsviewer.checking.calling import Answer, Caller, Case, NeverEnds, caller_of
from nmsviewer.checking.mistakes import Mistake, mistakes_behind
from nmsviewer.checking.result import Check, describe_decision, first_wrong_decision
from nmsviewer.evaluation import Run
from nmsviewer.model import (
    Advice,
    Array,
    Candidates,
    Classes,
    Dataset,
    ImageInfo,
    InputError,
    Option,
    Settings,
)
from nmsviewer.model.geometry import box_iou
from nmsviewer.model.text import format_number, pluralize
from nmsviewer.runtime import task

_COUNTS = {1: 1, 2: 100, 3: 80, 4: 30, 8: 10, 30: 3}
"""How many cases of each number of boxes are generated, on each of `_GRIDS`."""
_GRIDS = ((10, 10), (20, 1), (640, 0.25))
"""The side of the image in steps of the grid, and a step in pixels. Round numbers come first."""
_IOUS = (0.5, 0.5, 0.3, 0.7, 0.1, 0.9)
_WEAKER = "Data is a weaker test than the generated cases, so check it without data too."
_NO_SCORE = float(np.finfo(np.float32).min)


def check(
    function: Callable[..., Any], dataset: Dataset | None = None, settings: Settings | None = None
) -> Check:
    """Run your own greedy NMS against ours, and find the fewest boxes on which it is wrong.

    Equal scores, and overlaps within rounding of the threshold, may go either way.

    Args:
        function: Takes N x 4 boxes as x1 y1 x2 y2, N scores and the NMS IoU. Returns the indices
            of the kept boxes, in any order, or a mask. It gets float32 arrays, or else tensors.
        dataset: What `load` returns. The function then gets each class of each image, in place
            of generated boxes.
        settings: For `dataset`: which candidates take part, and the NMS IoU.

    Returns:
        Whether it is `ok`, and a `summary`. If not, the `boxes`, `scores` and `iou` that show it.

    Example:
        >>> result = nv.check(lambda boxes, scores, iou: [scores.argmax()])
        >>> result.ok, len(result.boxes)
        (False, 2)
    """
    if not callable(function):
        raise InputError(f"function must be your NMS itself, not {type(function).__name__}")
    if dataset is None and settings is not None:
        raise InputError("settings choose among the candidates of a dataset: give one too")
    run = None if dataset is None else Run(dataset, settings)
    return check_calls(caller_of(function), run)


def check_calls(call: Caller, run: Run | None) -> Check:
    """Check a function on the candidates of `run` or, with None, on generated cases."""
    if run and (run.settings.method not in ("standard", "none") or run.settings.overlap != "iou"):
        advice = Advice("Leave out {} and {}.", Option("method"), Option("overlap"))
        raise InputError("A function is compared only with standard NMS by IoU", advice=advice)
    cases = [case for case, _ in cases_of(run)] if run else [*_generated()]
    if not cases:
        raise InputError("No candidate passes the score threshold, so there is nothing to check")
    try:
        for done, case in enumerate(cases):
            task.report("Checking", done, len(cases))
            if not _judged(case, answer := call(case)):
                return _explained(call, case, answer)
    except NeverEnds as stopped:
        return _judged(*stopped.args)
    boxes = pluralize(max(len(case.scores) for case in cases), "box")
    tried = pluralize(len(cases), "case" if run else "generated case")
    summary = f"The function agrees with ours on {tried}, of up to {boxes}."
    return Check(True, f"{summary} {_WEAKER}" if run else summary, Settings())


def cases_of(run: Run) -> Iterator[tuple[Case, Array]]:
    """Yield what reaches NMS of each class in each image, and the rows of those candidates."""
    candidates, settings = run.dataset.candidates, run.settings
    if candidates.is_rotated:
        raise InputError("A function is checked on upright boxes, and these are rotated")
    rows = np.flatnonzero(run.outcome.reached_method)
    labels = candidates.labels[rows] * (settings.classes != "agnostic")
    batches = candidates.image[rows].astype(np.int64) * len(run.dataset.classes) + labels
    order = np.lexsort((candidates.ids[rows], batches))
    for own in np.split(rows[order], np.flatnonzero(np.diff(batches[order])) + 1):
        if len(own):
            class_id = run.dataset.classes.ids[candidates.labels[own[0]]]
            iou = settings.class_iou.get(class_id, settings.iou)
            yield Case(candidates.boxes[own], candidates.scores[own], iou), own


def _generated() -> Iterator[Case]:
    """Yield the smallest cases first, and the unusual ones last."""
    random = np.random.default_rng(0)
    for (count, times), (side, step) in product(_COUNTS.items(), _GRIDS):
        for case in (_random_case(random, count, side, step) for _ in range(times)):
            # At an IoU of 0.50, a hard-coded threshold would look like a matter of > or >=.
            if count != 2 or box_iou(case.boxes, case.boxes)[0, 1].round(2) != 0.5:
                yield case
    for count in (2, 3, 4) * 10:
        case = _random_case(random, count, *_GRIDS[0])
        yield case._replace(boxes=case.boxes - 70)  # a box may run off its image
        yield case._replace(scores=case.scores[np.arange(count) // 2])
        yield case._replace(boxes=case.boxes[np.arange(count) // 2])
    yield _random_case(random, 600, 8000, 0.25)
    yield case.only(np.arange(0))


def _random_case(random: np.random.Generator, count: int, side: float, step: float) -> Case:
    """Return boxes in piles of about three, with scores that all differ."""
    piles = random.integers(1, count // 3 + 3) if count < 100 else count // 3
    size = min(side, 640) * random.uniform(0.15, 0.6, (piles, 2))
    corner = random.uniform(0.1, 0.7, (piles, 2)) * side
    boxes = np.hstack([corner, size])[pile := random.integers(0, piles, count)]
    boxes += random.normal(0, random.uniform(0.05, 0.3), (count, 4)) * np.tile(size[pile], 2)
    corners, sizes = boxes[:, :2].round().clip(min=0), boxes[:, 2:].round().clip(min=1)
    levels = 10 ** len(str(count)) * (1 if side == _GRIDS[0][0] else 10)
    scores = (random.choice(levels - 1, count, replace=False) + 1) / levels
    xyxy = np.hstack([corners, corners + sizes]) * step
    return Case(xyxy.astype(np.float32), scores.astype(np.float32), float(random.choice(_IOUS)))


def _judged(case: Case, answer: Answer) -> Check:
    """Return the check of one answer."""
    count = len(case.scores)
    candidates = Candidates.ranked(case.boxes, case.scores, np.zeros(count), np.array([0, count]))
    image = Dataset((ImageInfo("boxes", 0),), Classes((0,), ("box",)), candidates)
    run, ids = Run(image, Settings(score=_NO_SCORE, iou=case.iou)), candidates.ids

    def name(candidate: int) -> str:
        return f"box {ids[candidate]} (score {format_number(candidates.scores[candidate])})"

    if isinstance(answer, str):
        fault = answer if count else f"{answer} It was given no boxes, as for an empty image."
    elif outside := [index for index in answer if not 0 <= index < count]:
        fault = f"The function returns the index {outside[0]}, of {pluralize(count, 'box')}."
    elif len(set(answer)) < len(answer):
        fault = f"The function returns box {np.bincount(answer).argmax()} more than once."
    elif decision := first_wrong_decision(run, np.isin(ids, answer)):
        fault = describe_decision(run, decision, "The function", name)
    else:
        return Check(True, "", run.settings)
    settings = replace(run.settings, score=0 if case.scores.min(initial=1) > 0 else _NO_SCORE)
    kept = None if isinstance(answer, str) else answer
    return Check(False, fault, settings, image, kept, ids[run.outcome.keep].tolist())


def _explained(call: Caller, case: Case, answer: Answer) -> Check:
    """Return the check of a wrong answer on as few boxes as will do, with any usual mistake."""

    def still_fails(other: Case) -> bool:
        nonlocal case, answer
        new = call(other)
        if fails := type(new) is type(answer) and not _judged(other, new):
            case, answer = other, new
        return fails

    width = len(case.scores) // 2
    while width:  # leave out runs of boxes, ever shorter ones
        start, before = 0, len(case.scores)
        while start < (count := len(case.scores)) and width < count:
            if not still_fails(case.only(np.r_[:start, start + width : count])):
                start += width
        width = width // 2 or int(len(case.scores) < before)
    still_fails(case._replace(boxes=case.boxes.round()))
    still_fails(case._replace(scores=case.scores.round(2)))
    result = _judged(case, answer)
    mistakes = _mistakes_of(call) if isinstance(answer, list) else []
    return result.explained_by([(mistake.name, mistake.advice) for mistake in mistakes])


def _mistakes_of(call: Caller) -> list[Mistake]:
    """Return the mistakes that give the function's answers to further cases.

    Those have no ties and no round numbers, so that no convention can change an answer.
    """
    random, answers = np.random.default_rng(1), []
    with suppress(NeverEnds):
        for count, step in product((3, 6, 12) * 10, (0.03, 0.3)):
            if isinstance(answer := call(case := _random_case(random, count, 640, step)), str):
                return []
            answers.append((case, answer))
        return mistakes_behind(answers)
    return []
