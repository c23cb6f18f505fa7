"""The result of NMS on the image on show, for B and for A, and what it says of a selected box."""

import sys
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace

import numpy as np

from nmsviewer.evaluation import Matches, Run
from nmsviewer.evaluation.metrics import without_score_threshold
from nmsviewer.evaluation.overlaps import lacks_counterpart
from nmsviewer.gui.render import density
from nmsviewer.model import METHODS, Array, Dataset, InputError, Outcome, Scoring, Settings
from nmsviewer.present.explain_box import explain_box
from nmsviewer.present.explain_errors import explain_match, explain_miss
from nmsviewer.present.piles import Piles, piles_of
from nmsviewer.runtime.jit import interpreted
from nmsviewer.runtime.threads import SMALL
from nmsviewer.suppression import can_raise_score, suppress

# The thread's own time leaves out waiting for the window, but on Windows it is too coarse.
_clock = time.perf_counter if sys.platform == "win32" else time.thread_time
_MOST_INTERPRETED = 3000
_WARM_UP = [1, 1, 0], [0, 1, 1]
"""The scores and labels of three boxes that load all of a method's kernels: two classes, and a
score that is too low."""


@dataclass(frozen=True, eq=False)
class ImageResult:
    """The outcome of NMS on one image, its matches and, while comparing, the same for A."""

    run: Run
    """The run of that image alone."""
    piles: Piles
    seconds: float = 0
    reused: bool = False
    """No NMS ran: the outcome was cut from one at a lower score, and `seconds` is that one's."""
    matches: Matches | None = None
    """None without ground truth, and in a first result that does not wait for them."""
    baseline: "ImageResult | None" = None
    unshared: Array | None = None
    """While comparing, whether the other side lacks each kept box."""

    @classmethod
    def of(cls, run: Run, seconds: float = 0, *, reused: bool = False) -> "ImageResult":
        """Return the result of one image's run, without its matches."""
        return cls(run, piles_of(run.dataset, run.outcome), seconds, reused)

    @property
    def dataset(self) -> Dataset:
        return self.run.dataset

    @property
    def settings(self) -> Settings:
        return self.run.settings

    @property
    def outcome(self) -> Outcome:
        return self.run.outcome

    def matched(self) -> "ImageResult":
        """Return the result with its matches, if there is ground truth."""
        return self if self.dataset.truth is None else replace(self, matches=self.run.matches)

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
        return ImageResult.of(last.run.at_higher_score(settings), last.seconds, reused=True)

    def _timed(self, run: Run) -> ImageResult:
        image, settings = run.dataset, run.settings
        kernels = settings.method, settings.overlap, image.candidates.is_rotated
        if kernels not in self._warm:  # loading them is no part of the time shown
            boxes = [[0, 0, 1, 1] + [0] * image.candidates.is_rotated] * 3
            suppress(boxes, *_WARM_UP, Settings(method=settings.method, overlap=settings.overlap))
            self._warm.add(kernels)
        start = _clock()
        run.outcome  # noqa: B018
        return ImageResult.of(run, _clock() - start)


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
        self._current, self._baseline = _Suppressor(), _Suppressor()
        self._first = True

    def run(
        self,
        image: Dataset,
        settings: Settings,
        scoring: Scoring,
        baseline: Settings | None,
        baseline_image: Dataset | None = None,
    ) -> Iterator[ImageResult]:
        """Yield the image's result. Before that, the first call yields ones without matches."""
        with ExitStack() as until_compiled:
            if self._first and _is_worth_interpreting(image, settings):
                until_compiled.enter_context(density.drawn_plainly())
                with interpreted():
                    first = ImageResult.of(Run(image, settings, scoring))
                yield first
            result = self._current.result(image, settings, scoring)
            density.warm_up(rotated=image.candidates.is_rotated)
        if self._first:  # show the boxes while the matching is still being compiled
            self._first = False
            yield result
        of_a = baseline_image or image
        with blaming("A"):
            other = self._baseline.result(of_a, baseline, scoring).matched() if baseline else None
        if other:
            result = replace(result, unshared=unshared(result.run, other.run))
            other = replace(other, unshared=unshared(other.run, result.run))
        yield replace(result.matched(), baseline=other)


def _is_worth_interpreting(image: Dataset, settings: Settings) -> bool:
    """Return whether this is the first start, and plain Python would beat the compiler."""
    scores = image.candidates.scores
    is_small = len(scores) < SMALL and np.sum(scores > settings.score) <= _MOST_INTERPRETED
    return bool(is_small) and not density.is_compiled()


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


def unshared(run: Run, other: Run) -> Array:
    """Return whether `other` lacks each of a run's kept boxes, or has moved it.

    Another model lacks a box if it keeps none of that class that overlaps it by the match IoU.
    """
    if run.loaded is not other.loaded:
        return lacks_counterpart(run.kept, other.kept, other.scoring.match_iou)
    ours, theirs = run.outcome, other.outcome
    _, here, there = np.intersect1d(ours.keep, theirs.keep, True, return_indices=True)
    lacks = np.ones(len(ours.keep), bool)
    lacks[here] = (ours.boxes[here] != theirs.boxes[there]).any(axis=1)
    return lacks


@dataclass(frozen=True)
class Selection:
    """A box of the current image, by its position in the input, which no setting changes."""

    kind: str
    """Either `candidate` or `object`."""
    row: int
    on_baseline: bool = False
    """Whether the box was picked on A's canvas, while comparing."""


@dataclass(frozen=True, eq=False)
class BoxExplanation:
    """The sentences about a selection, and the boxes that they speak of."""

    result: ImageResult
    selection: Selection
    text: str
    subject: int
    """The candidate in question, or -1."""
    suppressor: int
    """The candidate that removed the subject, or -1."""
    object: int
    """The row of the object concerned, or -1."""
    missed: bool = False
    theirs: "BoxExplanation | None" = None
    """While comparing, what the other side did with the same box."""

    @property
    def is_kept(self) -> bool:
        return self.result.position_of(self.subject) is not None


def object_of_track(image: Dataset, track: int | None) -> Selection | None:
    """Return a track's object in a dataset of one frame, if it is there."""
    if track is None or image.truth is None:
        return None
    rows = np.flatnonzero(image.truth.tracks == track).tolist()
    return Selection("object", rows[0]) if rows else None


def explain(result: ImageResult, selection: Selection) -> BoxExplanation | None:
    """Return the explanation of a selection, or None if the result has no such box."""
    side = result.baseline if selection.on_baseline else result
    explain_kind = _explain_object if selection.kind == "object" else _explain_candidate
    explanation = explain_kind(side, selection) if side else None
    if explanation and result.baseline:
        name, other_name = "AB" if selection.on_baseline else "BA"
        lines = [f"{name}: {explanation.text}"]
        other = result if selection.on_baseline else result.baseline
        is_known = selection.kind == "object" or other.dataset is explanation.result.dataset
        there = replace(selection, on_baseline=not selection.on_baseline)
        if theirs := explain_kind(other, there) if is_known else None:
            lines.append(f"{other_name}: {theirs.text}")
            theirs = replace(theirs, theirs=explanation)
        return replace(explanation, text="\n".join(lines), theirs=theirs)
    return explanation


def _explain_candidate(result: ImageResult, selection: Selection) -> BoxExplanation | None:
    candidate = result.candidate_at(selection.row)
    if candidate is None:
        return None
    settings, outcome, gt = result.settings, result.outcome, -1
    text, *decays = explain_box(result.dataset, settings, outcome, candidate).split("\n")
    position = result.position_of(candidate)
    if position is not None and result.matches:
        text += " " + explain_match(result.run, position)
        gt = int(result.matches.object[position])
    text = "\n".join([text, *decays])
    return BoxExplanation(result, selection, text, candidate, int(outcome.by[candidate]), gt)


def _explain_object(result: ImageResult, selection: Selection) -> BoxExplanation | None:
    matches, gt = result.matches, selection.row
    if matches is None or gt >= len(matches.missed):
        return None
    diagnosis, missed = result.run.diagnosis, bool(matches.missed[gt])
    text = explain_miss(result.run, gt)
    position = matches.found_by[gt]
    subject = result.outcome.keep[position] if position >= 0 else diagnosis.candidate[gt]
    suppressor = -1 if diagnosis.culprit[gt] == subject else diagnosis.culprit[gt]
    return BoxExplanation(result, selection, text, int(subject), int(suppressor), gt, missed=missed)
