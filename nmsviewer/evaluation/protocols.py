"""What each protocol asks for: its figures, and the matchings behind them.

COCO's twelve figures need sixty matchings: ten IoUs, under six choices of size and cap. Each is a
*lane*, one bit of an integer, so that a single walk over the boxes makes them all. Lane 0 is the
matching at the match IoU, of any size and with no cap, which gives the counts.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from nmsviewer.model import Array, Scoring

COUNTING = 1
"""The bit of lane 0."""

Span = tuple[float, float]
"""A lowest and a highest value, both included."""

ANY: Span = (-math.inf, math.inf)
_ALL, _SMALL, _MEDIUM, _LARGE = (0, 1e10), (0, 32**2), (32**2, 96**2), (96**2, 1e10)

# These are pycocotools' grids to the last bit: some of their points lie just off the round value.
_COCO_IOUS = np.linspace(0.5, 0.95, 10).tolist()
_RECALL_POINTS = {"coco": np.linspace(0, 1, 101), "voc07": np.arange(11) / 10, "voc": np.empty(0)}


class Spans(NamedTuple):
    """The lanes that accept a value, for each span of values."""

    low: Array
    high: Array
    lanes: Array


class Lanes(NamedTuple):
    """What each lane accepts, in the form that the compiled loops read."""

    overlaps: Spans
    areas: Spans
    places: Spans
    """A box's place among those of its image and class, from 0."""
    total: int
    least_overlap: float
    best_only: bool
    """The VOC rule: a box may only take the object that it overlaps most, even if that is taken."""


@dataclass(frozen=True)
class Figure:
    """An average over some lanes: of precision, or else of recall."""

    lanes: range
    area: Span
    is_precision: bool = False


@dataclass(frozen=True, eq=False)
class Protocol:
    lanes: Lanes
    figures: dict[str, Figure]
    recall_points: Array
    """Where AP samples the precision. With none, AP is the area under the envelope."""
    cap: int | None = None


class _Lane(NamedTuple):
    iou: float
    area: Span = ANY
    cap: float = math.inf


@lru_cache(maxsize=16)
def protocol_of(scoring: Scoring) -> Protocol:
    points = _RECALL_POINTS[scoring.protocol]
    if scoring.protocol != "coco":
        figures = {"AP": Figure(range(1), ANY, is_precision=True)}
        return Protocol(counting_lane(scoring), figures, points)

    lanes = [_Lane(scoring.match_iou)]

    def add_lanes(area: Span, cap: int = scoring.eval_cap) -> range:
        lanes.extend(_Lane(iou, area, min(cap, scoring.eval_cap)) for iou in _COCO_IOUS)
        return range(len(lanes) - len(_COCO_IOUS), len(lanes))

    every, small, medium, large = map(add_lanes, (_ALL, _SMALL, _MEDIUM, _LARGE))
    figures = {
        "AP": Figure(every, _ALL, is_precision=True),
        "AP50": Figure(every[0:1], _ALL, is_precision=True),
        "AP75": Figure(every[5:6], _ALL, is_precision=True),
        "APs": Figure(small, _SMALL, is_precision=True),
        "APm": Figure(medium, _MEDIUM, is_precision=True),
        "APl": Figure(large, _LARGE, is_precision=True),
        "AR1": Figure(add_lanes(_ALL, cap=1), _ALL),
        "AR10": Figure(add_lanes(_ALL, cap=10), _ALL),
        "AR100": Figure(every, _ALL),
        "ARs": Figure(small, _SMALL),
        "ARm": Figure(medium, _MEDIUM),
        "ARl": Figure(large, _LARGE),
    }
    return Protocol(_pack(lanes, devkit=False), figures, points, scoring.eval_cap)


@lru_cache(maxsize=16)
def counting_lane(scoring: Scoring) -> Lanes:
    """Lane 0 alone."""
    return _pack([_Lane(scoring.match_iou)], devkit=scoring.protocol != "coco")


def _pack(lanes: Sequence[_Lane], devkit: bool) -> Lanes:
    # At an IoU of 0, pycocotools matches boxes that do not touch, and the devkit does not.
    # At 1, rounding must not part a box from its own copy.
    lowest = math.ulp(0) if devkit else 0
    ious = [min(max(lane.iou, lowest), 1 - 1e-10) for lane in lanes]
    return Lanes(
        overlaps=_spans([(iou, math.inf) for iou in ious]),
        areas=_spans([lane.area for lane in lanes]),
        places=_spans([(0, lane.cap - 1) for lane in lanes]),
        total=len(lanes),
        least_overlap=float(min(ious)),
        best_only=devkit,
    )


def _spans(of_each_lane: Sequence[Span]) -> Spans:
    bits = dict.fromkeys(of_each_lane, 0)
    for lane, span in enumerate(of_each_lane):
        bits[span] |= 1 << lane
    low, high = (np.array(ends, np.float64) for ends in zip(*bits, strict=True))
    return Spans(low, high, np.array([*bits.values()], np.int64))
