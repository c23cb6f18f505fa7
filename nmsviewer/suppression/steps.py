"""What a method does on one image, a pick or a pair at a time. It is worked out on demand."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from nmsviewer.model import METHODS, Array, Dataset, Fate, InputError, Settings
from nmsviewer.suppression import suppress, suppress_dataset
from nmsviewer.suppression.pipeline import kernel_params, run_nms
from nmsviewer.suppression.prefilter import clipped_to_tiles
from nmsviewer.suppression.shapes import overlaps_with


@dataclass(frozen=True, eq=False)
class Step:
    """One pick. The arrays from `scores` on run alongside `queue`."""

    pick: int
    kept: Array
    """The picks so far, this one included. `max_det` and the filters apply after the last."""
    queue: Array
    """The candidates that were waiting, best first by current score, so the pick leads."""
    scores: Array
    """The scores of the queue before this pick."""
    overlaps: Array
    """The value compared with the pick; NaN for the pick, and where classes never meet."""
    after: Array
    """The scores after this pick. Only a method that decays changes them."""
    removes: Array
    """Whether this pick removes the candidate."""


class Decay(NamedTuple):
    """One fall of a score, and the pick that caused it."""

    by: int
    overlap: float
    before: float
    after: float


def can_step(settings: Settings) -> bool:
    """Return whether the method can be shown a pick at a time."""
    return METHODS[settings.method].iterative


class Trace:
    """The steps of an iterative method on a dataset of one image, as a sequence."""

    def __init__(self, image: Dataset, settings: Settings) -> None:
        if not can_step(settings):
            cause = f"{settings.method} does not pick boxes one by one, so has no steps"
            raise InputError(cause, code="no_steps")
        self.outcome = suppress_dataset(image, settings)
        self._candidates = image.candidates
        self._clipped = clipped_to_tiles(image.candidates, settings)
        self._uncapped = replace(settings.unfiltered(), max_det=None)
        self._params = kernel_params(image, settings)
        is_whole = settings == self._uncapped
        self._picked = self.outcome if is_whole else suppress_dataset(image, self._uncapped)

    def __len__(self) -> int:
        return len(self._picked.keep)

    def __iter__(self) -> Iterator[Step]:
        return (self[index] for index in range(len(self)))

    def __getitem__(self, index: int) -> Step:
        index = range(len(self))[index]
        picks, decays = self._picked.keep, METHODS[self._uncapped.method].decays
        queue, scores, after, removes = (self._decaying if decays else self._removing)(index)
        pick = int(picks[index])
        overlaps = overlaps_with(self._clipped, self._params, pick, queue)
        overlaps[0] = np.nan
        return Step(pick, picks[: index + 1], queue, scores, overlaps, after, removes)

    def _removing(self, index: int) -> tuple[Array, Array, Array, Array]:
        """Return a step's `queue`, `scores`, `after` and `removes`, if no score decays."""
        # Picks come in rank order, so a box waits until its turn or that of its suppressor.
        fate, by, pick = self._picked.fate, self._picked.by, self._picked.keep[index]
        leaves_at = np.where(fate == Fate.KEPT, np.arange(len(fate)), by)
        queue = np.flatnonzero((leaves_at >= pick) & ~self._picked.in_tile)
        scores = self._candidates.scores[queue]
        return queue, scores, scores, by[queue] == pick

    def _decaying(self, index: int) -> tuple[Array, Array, Array, Array]:
        """Return the same arrays under decay, by running the method up to and past the pick."""
        picks, paused = self._picked.keep, np.ones(len(self._candidates), bool)
        paused[picks[:index]] = False
        before, _ = run_nms(self._candidates, self._uncapped, self._params, paused=paused)
        queue = np.flatnonzero(paused & (before.fate == Fate.KEPT))
        queue = queue[np.lexsort((self._candidates.ids[queue], -before.scores[queue]))]
        paused[picks[index]] = False
        after, _ = run_nms(self._candidates, self._uncapped, self._params, paused=paused)
        return queue, before.scores[queue], after.scores[queue], after.fate[queue] != Fate.KEPT


def decays_of(image: Dataset, settings: Settings, candidate: int) -> list[Decay]:
    """Return each fall of a candidate's score, in order: at most one, unless it is iterative."""
    method, candidates = METHODS[settings.method], image.candidates
    if not method.decays:
        return []
    settings, params = replace(settings, max_det=None), kernel_params(image, settings)
    buffers, outcome = run_nms(candidates, settings, params)
    score, final = float(candidates.scores[candidate]), float(buffers.scores[candidate])
    if (by := int(buffers.by[candidate])) < 0 or outcome.in_tile[candidate]:
        return []
    candidates = clipped_to_tiles(candidates, settings)
    if not method.iterative:
        return [Decay(by, float(buffers.overlap[candidate]), score, final)]

    earlier = outcome.keep[np.logical_and.accumulate(outcome.keep != candidate)]
    overlaps, decays = overlaps_with(candidates, params, candidate, earlier), []
    for k in np.flatnonzero(overlaps > 0):
        # Only the method knows its formula, so it is run on the pick and the candidate alone.
        pair, scores = [earlier[k], candidate], np.array([outcome.scores[k], score], np.float32)
        two = candidates.take(np.array(pair), np.array([0, 2]))
        two = replace(two, scores=scores, ids=two.ids.argsort().astype(np.int32), tile=None)
        after, _ = run_nms(two, settings, params)
        if after.scores[1] < score:
            decays.append(Decay(int(pair[0]), float(overlaps[k]), score, float(after.scores[1])))
            score = decays[-1].after
        if after.fate[1] != Fate.KEPT:
            break
    return decays


def decay_factors(method: str, parameters: Mapping[str, float], overlaps: Array) -> Array:
    """Return what a method multiplies a score by at each overlap: 0 where it removes the box.

    The method is run on a pair of boxes for each overlap, and each pair is a class of its own.
    """
    boxes = np.tile([0.0, 0, 1, 1], (2 * len(overlaps), 1))
    boxes[1::2, 2] = overlaps  # the share of the first box that the second covers
    own: dict[str, Any] = {name: parameters[name] for name in METHODS[method].parameters}
    settings = Settings(method=method, score=0, **own)
    outcome = suppress(boxes, np.ones(len(boxes)), np.arange(len(boxes)) // 2, settings)
    scores = np.zeros(len(boxes))
    scores[outcome.keep] = outcome.scores
    return scores[1::2]


def overlaps_of(image: Dataset, settings: Settings, one: int, others: Array) -> Array:
    """Return the method's overlap of candidate `one` with `others`, whatever their classes."""
    params = kernel_params(image, settings)._replace(apart=False)
    return overlaps_with(image.candidates, params, one, others)


def thresholds_of(image: Dataset, settings: Settings, pick: int, tested: Array) -> Array:
    """Return the overlap past which `pick` affects each of `tested`; infinite for never."""
    if not METHODS[settings.method].run:
        return np.full(len(tested), np.inf)
    params, labels = kernel_params(image, settings), image.candidates.labels
    across = np.inf if params.apart else params.cross_iou
    same = params.group[labels[tested]] == params.group[labels[pick]]
    return np.where(same, params.iou[labels[tested]], across)
