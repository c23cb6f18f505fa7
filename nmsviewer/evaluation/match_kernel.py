"""The matching kernel: best first, each box takes an object in every config at once."""

from enum import IntEnum
from typing import NamedTuple

import numpy as np

from nmsviewer.evaluation.gt_index import (
    GtIndex,
    Xywh,
    exact_area,
    find_overlapping,
    make_index,
    polygons,
)
from nmsviewer.evaluation.protocols import DEFAULT_CONFIG, MatchConfigs, Spans
from nmsviewer.model import Array, Candidates, Truth
from nmsviewer.model.geometry import xywh_to_xyxy
from nmsviewer.runtime import task
from nmsviewer.runtime.jit import inlined, kernel


class MatchStatus(IntEnum):
    """What a kept box counts as."""

    TP = 0
    FP = 1
    IGNORED = 2
    """The box matched a crowd or a difficult object, or is unmatched and `ignore_if_unmatched`."""


class MatchBits(NamedTuple):
    """One entry for each kept box. In a config where it is neither TP nor FP, it is ignored."""

    tp: Array
    """A bit for each config in which it is a true positive."""
    fp: Array
    status: Array
    """Each box's `MatchStatus` in the default config."""
    object: Array
    """The index in the truth of what it matched in the default config, or -1."""
    rank: Array
    """How many boxes of its image and class come before it."""


class _Kept(NamedTuple):
    """The columns of the kept boxes that the kernel reads."""

    xyxy: Array
    xywh: Array
    """To be used instead of `xyxy`, unless it is empty."""
    labels: Array
    offsets: Array


class _Objects(NamedTuple):
    """The ground truth, sorted by image and class."""

    gt: GtIndex
    rows: Array
    """Each object's index in the truth."""
    labels: Array
    ignored: Array
    """Crowds and difficult objects, which any number of boxes can match."""
    counted: Array
    """The configs in which each has to be found."""
    offsets: Array


class _Scratch(NamedTuple):
    first: Array
    """For each class, where its objects in the current image start."""
    end: Array
    seen: Array
    """For each class, the boxes met so far in the current image."""
    near: Array
    """The objects that the current box overlaps enough for some config."""
    overlaps: Array
    eligible: Array
    """For each of `near`, the configs in which the box may take it."""
    taken: Array
    """For each object, the configs in which a box has taken it."""


def match_all(truth: Truth, kept: Candidates, configs: MatchConfigs, pixel: float) -> MatchBits:
    """Match boxes to the objects of their image and class. Upright sides grow by `pixel`."""
    if not (truth.is_rotated and kept.is_rotated):
        truth, kept = truth.upright(), kept.upright()
    kinds = np.int64, np.int64, np.int8, np.int32, np.int32
    bits = MatchBits(*(np.empty(len(kept.scores), kind) for kind in kinds))
    classes = int(max(truth.labels.max(initial=0), kept.labels.max(initial=0))) + 1
    first, end, seen = np.empty((3, classes), np.int64)
    near, eligible, taken = np.zeros((3, len(truth)), np.int64)
    scratch = _Scratch(first, end, seen, near, np.empty(len(truth)), eligible, taken)
    objects = _arrange(truth, configs, pixel)
    xywh = np.empty((0, 4)) if kept.xywh is None else kept.xywh
    columns = _Kept(kept.boxes, xywh, kept.labels, kept.offsets)
    _match(columns, polygons(kept.corners), objects, configs, scratch, bits, task.current().stop)
    task.current().check()
    if (ignored := kept.ignore_if_unmatched) is not None:
        bits.fp[ignored] = 0
        bits.status[ignored & (bits.status == MatchStatus.FP.value)] = MatchStatus.IGNORED
    return bits


def _arrange(truth: Truth, configs: MatchConfigs, pixel: float) -> _Objects:
    groups = truth.image * (np.int64(1) + truth.labels.max(initial=0)) + truth.labels
    rows = np.argsort(groups)
    starts = np.flatnonzero(np.diff(groups[rows], prepend=-1, append=-1))
    # The devkit reads x1 y1 x2 y2 and pycocotools x y w h, which differ in the last bit.
    xyxy = truth.boxes[rows] if configs.best_only else xywh_to_xyxy(truth.xywh[rows])
    sides = xyxy[:, 2:] - xyxy[:, :2] if configs.best_only else truth.xywh[rows, 2:]
    corners = None if truth.corners is None else truth.corners[rows]
    index = make_index(xyxy, sides, truth.crowd[rows], starts, pixel, corners)
    ignored, area = truth.ignored[rows], truth.area[rows, None]
    in_span = (configs.areas.low <= area) & (area <= configs.areas.high)
    counted = np.where(ignored, 0, in_span @ configs.areas.configs)
    return _Objects(index, rows, truth.labels[rows], ignored, counted, truth.offsets)


@kernel
def _match(
    kept: _Kept,
    corners: Array,
    objects: _Objects,
    configs: MatchConfigs,
    scratch: _Scratch,
    bits: MatchBits,
    stop: Array,
) -> None:
    first, end, seen, near, overlaps, _, _ = scratch
    for image in range(len(kept.offsets) - 1):
        for label in range(len(seen)):
            first[label] = end[label] = seen[label] = 0
        for k in range(objects.offsets[image], objects.offsets[image + 1]):
            label = objects.labels[k]
            if end[label] == 0:
                first[label] = k
            end[label] = k + 1

        for i in range(kept.offsets[image], kept.offsets[image + 1]):
            if stop[0]:
                return
            label, box = kept.labels[i], _box(kept.xyxy, kept.xywh, i)
            polygon = corners[i : i + 1]
            bits.rank[i] = seen[label]
            seen[label] += 1
            within_cap = _accepting(configs.ranks, float(bits.rank[i]))
            tp, unmatched, matched = 0, within_cap, -1
            if end[label] > 0:
                gt, least = objects.gt, configs.least_overlap
                count = find_overlapping(
                    gt, first[label], end[label], box, polygon, least, near, overlaps
                )
                if count > 0:
                    tp, unmatched, matched = _choose(objects, configs, scratch, count, within_cap)
            bits.tp[i], bits.object[i] = tp, matched
            bits.fp[i] = unmatched & _accepting(configs.areas, exact_area(box, polygon))
            if tp & DEFAULT_CONFIG:
                bits.status[i] = MatchStatus.TP
            else:
                bits.status[i] = MatchStatus.FP if matched < 0 else MatchStatus.IGNORED


@inlined
def _choose(
    objects: _Objects, configs: MatchConfigs, scratch: _Scratch, count: int, unmatched: int
) -> tuple[int, int, int]:
    """Give a box the best free object in each config. Return TP bits, unmatched bits, object."""
    _, _, _, near, overlaps, eligible, taken = scratch
    for n in range(count):
        eligible[n] = _accepting(configs.overlaps, overlaps[n]) & ~taken[near[n]]
    if configs.best_only:
        _keep_best_only(objects.rows, objects.gt.crowd, near, overlaps, eligible, count)

    tp, matched = 0, -1
    for counted in (True, False):  # an object that need not be found is the last resort
        while unmatched:
            best, best_rank, won = -1, (-1.0, -1), 0
            for n in range(count):
                wanted = objects.counted[near[n]] if counted else ~objects.counted[near[n]]
                rank = (overlaps[n], objects.rows[near[n]])  # of equals, the later object wins
                if eligible[n] & wanted & unmatched and rank > best_rank:
                    best, best_rank, won = near[n], rank, eligible[n] & wanted & unmatched
            if best < 0:
                break
            unmatched &= ~won
            if counted:
                tp |= won
            if not objects.ignored[best]:
                taken[best] |= won
            if won & DEFAULT_CONFIG:
                matched = objects.rows[best]
    return tp, unmatched, matched


@inlined
def _keep_best_only(
    rows: Array, crowd: Array, near: Array, overlaps: Array, eligible: Array, count: int
) -> None:
    """Withdraw all but the crowds and the best-overlapping object, which is the first of equals."""
    best, best_rank = -1, (-1.0, 0)
    for n in range(count):
        rank = (overlaps[n], -rows[near[n]])
        if not crowd[near[n]] and rank > best_rank:
            best, best_rank = n, rank
    for n in range(count):
        if n != best and not crowd[near[n]]:
            eligible[n] = 0


@inlined
def _accepting(spans: Spans, value: float) -> int:
    configs = 0
    for k in range(len(spans.configs)):
        configs |= spans.configs[k] * ((spans.low[k] <= value) & (value <= spans.high[k]))
    return configs


@inlined
def _box(xyxy: Array, xywh: Array, i: int) -> Xywh:
    if len(xywh):
        return xywh[i, 0], xywh[i, 1], xywh[i, 2], xywh[i, 3]
    x, y = np.float64(xyxy[i, 0]), np.float64(xyxy[i, 1])
    return x, y, xyxy[i, 2] - x, xyxy[i, 3] - y
