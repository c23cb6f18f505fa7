"""From the claims of each run of images to one ranking of the dataset.

A run leaves only a small sheet behind, so the kept boxes of a large dataset never exist at once,
and both steps work on pieces that fit a core's cache.
"""

from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np
from numba.cpython.unsafe.numbers import trailing_zeros

from nmsviewer.evaluation.claims import Claims
from nmsviewer.evaluation.kept import Kept
from nmsviewer.evaluation.protocols import Protocol
from nmsviewer.evaluation.ranking import Ranking, Runs
from nmsviewer.model import Array, Dataset
from nmsviewer.model.arrays import offsets_of, rank
from nmsviewer.model.threads import map_images
from nmsviewer.suppression.compiled import kernel
from nmsviewer.suppression.ordering import sorted_by

_BITS = 64


class Judged(NamedTuple):
    """Boxes, with what the ranking needs of their `Claims`."""

    scores: Array
    labels: Array
    verdicts: Array
    hit: Array
    false: Array


class Sheet(NamedTuple):
    """The judged boxes of a run of images, class by class."""

    boxes: Judged
    offsets: Array
    hits: Array
    """How many, for each lane and class."""
    capped: Array
    """For each class, the best score that the cap leaves out, or -inf."""

    @classmethod
    def of(cls, kept: Kept, claims: Claims, protocol: Protocol, classes: int) -> Self:
        order = sorted_by(kept.labels, np.arange(len(kept.labels)), classes).astype(np.intp)
        columns = kept.scores, kept.labels, claims.verdict, claims.hit, claims.false
        boxes = Judged(*(column.take(order) for column in columns))
        hits = np.zeros((protocol.lanes.total, classes), np.int32)
        _count_hits(boxes, hits)
        capped = np.full(classes, -np.inf, np.float32)
        if protocol.cap:
            past = np.flatnonzero(claims.place == protocol.cap)
            np.maximum.at(capped, kept.labels[past], kept.scores[past])
        offsets = boxes.labels.searchsorted(np.arange(classes + 1, dtype=np.int32))
        return cls(boxes, offsets, hits, capped)


def rank_sheets(sheets: Sequence[Sheet], dataset: Dataset) -> Ranking:
    """Merge the sheets of all its images. Equal scores rank by image, then as they were kept."""
    offsets = np.sum([sheet.offsets for sheet in sheets], axis=0)
    hits = np.sum([sheet.hits for sheet in sheets], axis=0)
    ranking = Ranking(
        Runs(np.empty(offsets[-1], np.float32), offsets),
        np.empty(offsets[-1], np.int8),
        Runs(np.empty(hits.sum(), np.float32), offsets_of(hits.ravel())),
        np.empty(hits.sum(), np.int32),
    )
    next_box, next_hit = offsets.copy(), ranking.hits.offsets.copy()
    false = np.zeros((len(dataset.classes), _BITS), np.int64)

    def rank_share(first: int, end: int) -> None:
        # Classes do not mix, so each run of images takes on a like share of the classes.
        share = offsets[-1] * np.array([first, end]) // (len(dataset) or 1)
        low, high = offsets.searchsorted(share)
        if low < high:
            boxes = _gather(sheets, low, high)
            _deal(rank(boxes.scores), boxes, next_box, next_hit, false, ranking)

    map_images(rank_share, dataset, "Ranking")
    return ranking


def _gather(sheets: Sequence[Sheet], low: int, high: int) -> Judged:
    """The boxes of the classes `low:high`."""
    pieces = (
        [column[sheet.offsets[low] : sheet.offsets[high]] for column in sheet.boxes]
        for sheet in sheets
    )
    return Judged(*map(np.concatenate, zip(*pieces, strict=True)))


@kernel
def _count_hits(boxes: Judged, hits: Array) -> None:
    for i in range(len(boxes.hit)):
        if boxes.hit[i]:
            for lane in range(len(hits)):
                hits[lane, boxes.labels[i]] += (boxes.hit[i] >> lane) & 1


@kernel
def _deal(
    order: Array, boxes: Judged, next_box: Array, next_hit: Array, false: Array, ranking: Ranking
) -> None:
    """Deal the boxes in `order` to the runs of their class, counting false positives on the way."""
    for i in order:
        label, score = boxes.labels[i], boxes.scores[i]
        hit_in, false_in = boxes.hit[i], boxes.false[i]
        ranking.boxes.scores[next_box[label]] = score
        ranking.verdicts[next_box[label]] = boxes.verdicts[i]
        next_box[label] += 1
        for lane in range(_BITS):  # a fixed count compiles to a few vector instructions
            false[label, lane] += (false_in >> lane) & 1
        while hit_in:
            lane = trailing_zeros(hit_in)
            hit_in &= hit_in - 1
            run = lane * len(false) + label
            ranking.hits.scores[next_hit[run]] = score
            ranking.false_above[next_hit[run]] = false[label, lane]
            next_hit[run] += 1
