"""Suppress and match the image on show, for B and for A."""

import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace

import numpy as np

from nmsviewer.evaluation import Matches, Run
from nmsviewer.evaluation.metrics import without_score_threshold
from nmsviewer.evaluation.overlaps import lacks_counterpart
from nmsviewer.gui.render.density import warm_up
from nmsviewer.model import METHODS, Array, Dataset, InputError, Outcome, Scoring, Settings
from nmsviewer.suppression import can_raise_score, suppress

# The thread's own time leaves out waiting for the window, but on Windows it is too coarse.
_clock = time.perf_counter if sys.platform == "win32" else time.thread_time
_WARM_UP = [1, 1, 0], [0, 1, 1]
"""Scores and labels. A second class and a low score each call for a kernel of their own."""


@dataclass(frozen=True, eq=False)
class ImageResult:
    """The outcome of NMS on one image, its matches and, while comparing, the same for A."""

    run: Run
    """Of one image."""
    seconds: float = 0
    reused: bool = False
    """The outcome was cut from an earlier one at a lower score, which `seconds` timed."""
    matches: Matches | None = None
    """None without ground truth, and in a first result that does not wait for them."""
    pinned: "ImageResult | None" = None
    unmatched: Array | None = None
    """While A is another model: whether each kept box has none like it on the other side."""

    @property
    def dataset(self) -> Dataset:
        return self.run.dataset

    @property
    def outcome(self) -> Outcome:
        return self.run.outcome

    def candidate_at(self, row: int) -> int | None:
        """Return the index of the candidate that came from this row of the input, if any."""
        return _first(self.dataset.candidates.ids == row)

    def position_of(self, candidate: int) -> int | None:
        """Return where a candidate is among the kept boxes, if it is one."""
        return _first(self.outcome.keep == candidate)

    def box_of(self, candidate: int) -> Array:
        """Return a candidate's shape as it is drawn: fusion may have moved it."""
        position = self.position_of(candidate)
        boxes = (self.dataset.candidates if position is None else self.outcome).shapes
        box: Array = boxes[candidate if position is None else position]
        return box

    def title_of(self, candidate: int) -> str:
        """Return a candidate's class and final score, as its label shows them."""
        candidates, position = self.dataset.candidates, self.position_of(candidate)
        score = candidates.scores[candidate] if position is None else self.outcome.scores[position]
        return f"{self.dataset.classes.names[candidates.labels[candidate]]} {score:.2f}"

    def differs_from(self, other: "ImageResult") -> Array:
        """Return whether `other` lacks each kept box, or has it elsewhere."""
        if self.unmatched is not None:
            return self.unmatched
        theirs = np.full((len(self.outcome.fate), 4), np.nan, np.float32)
        theirs[other.outcome.keep] = other.outcome.boxes
        differs: Array = (theirs[self.outcome.keep] != self.outcome.boxes).any(axis=1)
        return differs


def _first(mask: Array) -> int | None:
    return int(mask.argmax()) if mask.any() else None


class _Suppressor:
    """Runs no NMS when only the score has changed and the last outcome can be cut."""

    def __init__(self) -> None:
        self._last: ImageResult | None = None
        self._warm: set[object] = set()

    def result(self, image: Dataset, settings: Settings, scoring: Scoring) -> ImageResult:
        last, run = self._last, Run(image, settings, scoring)
        if last is None or not _differ_only_in_score(last.run, run):
            self._last = self._timed(run)
            return self._last
        if run.settings == last.run.settings:
            return last
        if settings.score < last.run.settings.score:
            lowest = replace(settings, score=without_score_threshold(settings).score)
            last = self._last = self._timed(run.changed(lowest))
        return ImageResult(last.run.at_higher_score(settings), last.seconds, reused=True)

    def _timed(self, run: Run) -> ImageResult:
        image, settings = run.dataset, run.settings
        kernels = settings.method, settings.overlap, image.candidates.is_rotated
        if kernels not in self._warm:  # loading them is no part of the time shown
            boxes = [[0, 0, 1, 1] + [0] * image.candidates.is_rotated] * 3
            suppress(boxes, *_WARM_UP, Settings(method=settings.method, overlap=settings.overlap))
            self._warm.add(kernels)
        start = _clock()
        run.outcome  # noqa: B018
        return ImageResult(run, _clock() - start)


def _differ_only_in_score(old: Run, new: Run) -> bool:
    """Return whether two runs are equal, or one's outcome can be cut from the other's."""
    if old.loaded is not new.loaded or old.scoring != new.scoring:
        return False
    # Under decay a cut keeps the right boxes, but may blame the wrong ones.
    can_cut = can_raise_score(new.settings) and not METHODS[new.settings.method].decays
    moved = replace(old.settings, score=new.settings.score) if can_cut else old.settings
    return moved == new.settings


class ImageRunner:
    """Suppresses and matches one image, reusing what it can of the last run."""

    def __init__(self) -> None:
        self._current, self._pinned = _Suppressor(), _Suppressor()
        self._first = True

    def run(
        self,
        image: Dataset,
        settings: Settings,
        scoring: Scoring,
        pinned: Settings | None,
        pinned_image: Dataset | None = None,
    ) -> Iterator[ImageResult]:
        """Yield the image's result. The first call yields one without matches before that."""
        result = self._current.result(image, settings, scoring)
        warm_up(rotated=image.candidates.is_rotated)
        if self._first:  # show the boxes while the matching is still being compiled
            self._first = False
            yield result
        of_a = pinned_image or image
        with blaming("A"):
            other = _matched(self._pinned.result(of_a, pinned, scoring)) if pinned else None
        if other and of_a is not image:
            result, other = _beside(result, other.run), _beside(other, result.run)
        yield replace(_matched(result), pinned=other)


@contextmanager
def blaming(side: str) -> Iterator[None]:
    """Mark a refusal of A's settings as A's. Its advice would name the controls, which change B."""
    try:
        yield
    except InputError as error:
        if side == "B":
            raise
        cause = f"A: {error.cause}. Press Swap to change its settings, or B → A to replace them."
        raise InputError(cause, code=error.code) from error


def _beside(result: ImageResult, other: Run) -> ImageResult:
    """Flag the boxes that no box of their class in `other` overlaps by the match IoU."""
    unmatched = lacks_counterpart(result.run.kept, other.kept, other.scoring.match_iou)
    return replace(result, unmatched=unmatched)


def _matched(result: ImageResult) -> ImageResult:
    if result.dataset.truth is None:
        return result
    return replace(result, matches=result.run.matches)
