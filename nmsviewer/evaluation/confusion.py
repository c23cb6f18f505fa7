"""Which classes are taken for which."""

from dataclasses import replace
from itertools import chain

import numpy as np

from nmsviewer.evaluation.claims import Verdict, claim
from nmsviewer.evaluation.judge import Judge, uncut
from nmsviewer.evaluation.kept import Kept
from nmsviewer.evaluation.matching import Batch, Matches, match
from nmsviewer.evaluation.protocols import counting_lane
from nmsviewer.model import Array, Dataset, Outcome, Scoring, Truth
from nmsviewer.model.threads import map_images


def confusion_matrix(dataset: Dataset, outcome: Outcome, scoring: Scoring) -> Array:
    """Counts of shape (classes + 1, classes + 1): rows true, columns predicted, background last.

    The diagonal is `tp`. The false positives then compete, best first, for the missed objects of
    other classes. So a class's row adds up to its objects, and its column to `tp + fp`.
    """
    judge, matches = Judge(dataset, scoring), match(dataset, outcome, scoring)
    batch = Batch(0, judge.truth, Kept.of(dataset, outcome), matches.verdict, matches.object)
    return confusions_above(judge, [batch], uncut(dataset)[0])


def confusions_above(judge: Judge, batches: list[Batch], thresholds: Array) -> Array:
    """The matrix of the boxes above their class's threshold."""
    size = len(judge.dataset.classes) + 1

    def cells(first: int, end: int) -> list[Array]:
        own = (batch for batch in batches if first <= batch.first_image < end)
        return [_cells(judge, batch.above(thresholds), size) for batch in own]

    runs = map_images(cells, judge.dataset, "Evaluating")
    every = np.concatenate([np.empty(0, np.int32), *chain.from_iterable(runs)])
    return np.bincount(every, minlength=size * size).reshape(size, size)


def _cells(judge: Judge, batch: Batch, size: int) -> Array:
    """For each hit, false positive and miss, its cell of the flattened matrix."""
    truth, background = batch.truth, size - 1
    matches = Matches.of(truth, batch.verdict, batch.object)
    missed = np.flatnonzero(matches.missed)
    false = batch.kept.take(np.flatnonzero(batch.verdict == Verdict.FALSE.value))
    unlabelled = false._replace(labels=np.zeros_like(false.labels))
    lanes = counting_lane(judge.scoring)
    mistaken = claim(_without_classes(truth, missed), unlabelled, lanes, judge.pixel).object

    boxes = np.flatnonzero(mistaken >= 0)
    objects = missed[mistaken[boxes]]
    # Under VOC a duplicate may reach a missed object of its own class, which is no confusion.
    differ = truth.labels[objects] != false.labels[boxes]
    predicted = np.where(matches.missed, background, truth.labels)
    predicted[objects[differ]] = false.labels[boxes[differ]]
    of_objects = (truth.labels.astype(np.int64) * size + predicted)[~truth.ignored]
    of_background = background * size + np.delete(false.labels, boxes[differ]).astype(np.int64)
    return np.concatenate([of_objects, of_background])


def _without_classes(truth: Truth, rows: Array) -> Truth:
    """The ordinary objects at `rows`, as one class."""
    offsets = np.searchsorted(rows, truth.offsets)
    plain = Truth.plain(truth.boxes[rows], np.zeros(len(rows)), offsets)
    return replace(plain, xywh=truth.xywh[rows])
