"""Matched boxes, ranked by score within each class over the whole dataset.

A lower score never changes the match of a higher one, so one ranking answers for every score
threshold. Precision peaks at TPs, so AP needs only each TP's score and the FPs above it.

Each chunk of images leaves only a small `ChunkMatches` behind, so the kept boxes of a large dataset
never exist at once, and the work comes in pieces that fit a core's cache.
"""

from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np

from nmsviewer.evaluation.match_kernel import MatchBits, MatchStatus
from nmsviewer.evaluation.protocols import Protocol
from nmsviewer.model import Array, Candidates, Dataset, Truth
from nmsviewer.model.arrays import argsort_descending, counts_to_offsets
from nmsviewer.runtime.jit import kernel, trailing_zeros
from nmsviewer.runtime.threads import map_images
from nmsviewer.suppression.grouping import sorted_by

_BITS = 64


class SortedScores(NamedTuple):
    """Lists of descending scores: one for each class, or for each config and class."""

    scores: Array
    offsets: Array

    def above(self, thresholds: Array, configs: range = range(1)) -> Array:
        """Count the scores above `thresholds` (levels, classes), as (levels, configs, classes)."""
        levels, classes = thresholds.shape
        counts = np.empty((levels, len(configs), classes), np.int64)
        _count_above(self.scores, self.offsets[configs.start * classes :], thresholds, counts)
        return counts

    def of_classes(self, labels: Array, classes: int) -> "SortedScores":
        """Return only the lists of some labels. Those of the other `classes` must be empty."""
        starts = self.offsets[:-1].reshape(-1, classes or 1)[:, labels]
        return SortedScores(self.scores, np.append(starts, self.offsets[-1]))

    def where(self, chosen: Array) -> "SortedScores":
        """Return the scores that the mask `chosen` marks."""
        rows = np.flatnonzero(chosen)
        return SortedScores(self.scores[rows], np.searchsorted(rows, self.offsets))


class Ranking(NamedTuple):
    """All that AP, AR and the counts need, at any score threshold."""

    boxes: SortedScores
    """Every kept box, by class."""
    statuses: Array
    """The `MatchStatus` of each of `boxes`, at the match IoU."""
    tps: SortedScores
    """The scores of the true positives, by match config and class."""
    fps_above: Array
    """For each of `tps`, the FPs that outrank it."""

    def average_precision(
        self, configs: range, tp_counts: Array, objects: Array, recall_points: Array
    ) -> Array:
        """Return AP (levels, classes) over `configs`, given the `tp_counts` from `tps.above`."""
        sums = np.zeros((len(tp_counts), len(objects)))
        starts = self.tps.offsets[configs.start * len(objects) :]
        scratch = np.empty((2, objects.max(initial=0)))
        _sum_precisions(self.fps_above, starts, tp_counts, objects, recall_points, scratch, sums)
        points = len(recall_points) or np.maximum(objects, 1)
        return sums / (points * len(configs))


class MatchedBoxes(NamedTuple):
    """Boxes, with what the ranking needs of their `MatchBits`."""

    scores: Array
    labels: Array
    statuses: Array
    tp: Array
    fp: Array


class ChunkMatches(NamedTuple):
    """The matched boxes of a chunk of images, class by class."""

    boxes: MatchedBoxes
    offsets: Array
    tps: Array
    """The number of TPs, for each config and class."""

    @classmethod
    def of(cls, kept: Candidates, bits: MatchBits, protocol: Protocol, classes: int) -> Self:
        """Return the matches of `kept`, sorted by class."""
        order = sorted_by(kept.labels, np.arange(len(kept.labels)), classes).astype(np.intp)
        columns = kept.scores, kept.labels, bits.status, bits.tp, bits.fp
        boxes = MatchedBoxes(*(column.take(order) for column in columns))
        tps = np.zeros((protocol.configs.total, classes), np.int32)
        _count_tps(boxes, tps)
        offsets = boxes.labels.searchsorted(np.arange(classes + 1, dtype=np.int32))
        return cls(boxes, offsets, tps)


def accumulate_chunks(chunks: Sequence[ChunkMatches], dataset: Dataset) -> Ranking:
    """Return one ranking of all chunks. Equal scores rank by image, then as they were kept."""
    offsets = np.sum([chunk.offsets for chunk in chunks], axis=0)
    tps = np.sum([chunk.tps for chunk in chunks], axis=0)
    ranking = Ranking(
        SortedScores(np.empty(offsets[-1], np.float32), offsets),
        np.empty(offsets[-1], np.int8),
        SortedScores(np.empty(tps.sum(), np.float32), counts_to_offsets(tps.ravel())),
        np.empty(tps.sum(), np.int32),
    )
    next_box, next_tp = offsets.copy(), ranking.tps.offsets.copy()
    fp = np.zeros((len(dataset.classes), _BITS), np.int64)

    def rank_share(first: int, end: int) -> None:
        # The pool hands out ranges of images. Here a range stands for that fraction of the boxes,
        # rounded to whole classes, which are ranked apart.
        share = offsets[-1] * np.array([first, end]) // (len(dataset) or 1)
        low, high = offsets.searchsorted(share)
        if low < high:
            boxes = _gather(chunks, low, high)
            _accumulate(argsort_descending(boxes.scores), boxes, next_box, next_tp, fp, ranking)

    map_images(rank_share, dataset, "Ranking")
    return ranking


def _gather(chunks: Sequence[ChunkMatches], low: int, high: int) -> MatchedBoxes:
    """Return the boxes of the classes `low:high`."""
    pieces = (
        [column[chunk.offsets[low] : chunk.offsets[high]] for column in chunk.boxes]
        for chunk in chunks
    )
    return MatchedBoxes(*map(np.concatenate, zip(*pieces, strict=True)))


@kernel
def _count_tps(boxes: MatchedBoxes, tps: Array) -> None:
    for i in range(len(boxes.tp)):
        if boxes.tp[i]:
            for config in range(len(tps)):
                tps[config, boxes.labels[i]] += (boxes.tp[i] >> config) & 1


@kernel
def _accumulate(
    order: Array,
    boxes: MatchedBoxes,
    next_box: Array,
    next_tp: Array,
    fp: Array,
    ranking: Ranking,
) -> None:
    """Append the boxes in `order` to the lists of their class, counting FPs on the way."""
    for i in order:
        label, score = boxes.labels[i], boxes.scores[i]
        tp_bits, fp_bits = boxes.tp[i], boxes.fp[i]
        ranking.boxes.scores[next_box[label]] = score
        ranking.statuses[next_box[label]] = boxes.statuses[i]
        next_box[label] += 1
        for config in range(_BITS):  # a fixed count compiles to a few vector instructions
            fp[label, config] += (fp_bits >> config) & 1
        while tp_bits:
            config = trailing_zeros(tp_bits)
            tp_bits &= tp_bits - 1
            group = config * len(fp) + label
            ranking.tps.scores[next_tp[group]] = score
            ranking.fps_above[next_tp[group]] = fp[label, config]
            next_tp[group] += 1


@kernel
def _count_above(scores: Array, offsets: Array, thresholds: Array, counts: Array) -> None:
    levels, configs, classes = counts.shape
    for config in range(configs):
        for label in range(classes):
            group = config * classes + label
            for level in range(levels):
                low, high = offsets[group], offsets[group + 1]
                while low < high:
                    middle = (low + high) // 2
                    if scores[middle] > thresholds[level, label]:
                        low = middle + 1
                    else:
                        high = middle
                counts[level, config, label] = low - offsets[group]


@kernel
def _sum_precisions(
    fps_above: Array,
    starts: Array,
    tp_counts: Array,
    objects: Array,
    recall_points: Array,
    scratch: Array,
    sums: Array,
) -> None:
    """Add up the best precision at or beyond each recall point, or else at each TP."""
    levels, configs, classes = tp_counts.shape
    points, precision = scratch[0], scratch[1]
    for label in range(classes):
        point = 0
        for tp in range(objects[label]):
            reached = point
            while point < len(recall_points) and recall_points[point] <= (tp + 1) / objects[label]:
                point += 1
            points[tp] = point - reached if len(recall_points) else 1

        for config in range(configs):
            group = config * classes + label
            for tp in range(starts[group + 1] - starts[group]):
                precision[tp] = (tp + 1) / (tp + 1 + fps_above[starts[group] + tp])
            for level in range(levels):
                best = total = 0.0
                for tp in range(tp_counts[level, config, label] - 1, -1, -1):
                    best = max(best, precision[tp])
                    total += best * points[tp]
                sums[level, label] += total


class CountedBoxes(NamedTuple):
    """What the count error needs of a chunk: its kept boxes, best first, and its objects."""

    scores: Array
    labels: Array
    offsets: Array
    counted: Array
    """Whether each box is a TP or an FP, and not ignored."""
    gt_labels: Array
    gt_offsets: Array
    gt_counted: Array

    @classmethod
    def of(cls, kept: Candidates, bits: MatchBits, truth: Truth) -> Self:
        """Return what counting needs of a matched chunk."""
        boxes = kept.scores, kept.labels, kept.offsets, bits.status != MatchStatus.IGNORED.value
        return cls(*boxes, truth.labels, truth.offsets, ~truth.ignored)


def count_errors(chunks: Sequence[CountedBoxes], thresholds: Array, column: Array) -> Array:
    """Return the sum over images of |boxes − objects|, as (levels, columns).

    `thresholds` is (levels, classes). `column` gives each class the column in which it is counted,
    or -1 for none.
    """
    by_class = np.ascontiguousarray(thresholds.T)
    errors, scratch = np.zeros((2, column.max(initial=0) + 1, len(thresholds)), np.int32)
    for chunk in chunks:
        _add_errors(chunk, by_class, thresholds.min(initial=np.inf), column, scratch, errors)
    return np.transpose(errors)


@kernel
def _add_errors(
    boxes: CountedBoxes, thresholds: Array, lowest: float, column: Array, net: Array, errors: Array
) -> None:
    columns, levels = errors.shape
    for image in range(len(boxes.offsets) - 1):
        for i in range(boxes.offsets[image], boxes.offsets[image + 1]):
            score, label = boxes.scores[i], boxes.labels[i]
            if score <= lowest:
                break
            if boxes.counted[i] and column[label] >= 0:
                row, limits = net[column[label]], thresholds[label]
                for level in range(levels):
                    row[level] += score > limits[level]
        for k in range(boxes.gt_offsets[image], boxes.gt_offsets[image + 1]):
            if boxes.gt_counted[k] and column[boxes.gt_labels[k]] >= 0:
                row = net[column[boxes.gt_labels[k]]]
                for level in range(levels):
                    row[level] -= 1
        for c in range(columns):
            for level in range(levels):
                errors[c, level] += abs(net[c, level])
                net[c, level] = 0
