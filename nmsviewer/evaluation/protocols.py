"""What each protocol asks for: its metrics, and the matchings behind them.

COCO's twelve metrics need sixty matchings: ten IoUs, under six choices of size and cap. Each such
config is one bit of an integer, so that a single walk over the boxes makes them all. Config 0, the
default, is at the match IoU, of any size and with no cap. It gives the counts.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from nmsviewer.model import Array, Scoring
from nmsviewer.model.defaults import COCO_CAP

DEFAULT_CONFIG = 1
"""The bit mask of config 0, which matches at the user's IoU."""
MAX_IOU = 1 - 1e-10
"""pycocotools' limit on the match IoU, so that a box matches its own copy despite rounding."""

Span = tuple[float, float]
"""A lowest and a highest value, both included."""

ANY: Span = (-math.inf, math.inf)
_ALL, _SMALL, _MEDIUM, _LARGE = (0, 1e10), (0, 32**2), (32**2, 96**2), (96**2, 1e10)

# These are pycocotools' grids to the last bit: some of their points lie just off the round value.
_COCO_IOUS = np.linspace(0.5, 0.95, 10).tolist()
_RECALL_POINTS = {"coco": np.linspace(0, 1, 101), "voc07": np.arange(11) / 10, "voc": np.empty(0)}


class Spans(NamedTuple):
    """The configs that accept a value, for each span of values."""

    low: Array
    high: Array
    configs: Array


class MatchConfigs(NamedTuple):
    """What each config accepts, in the form that the compiled loops read."""

    overlaps: Spans
    areas: Spans
    ranks: Spans
    """A box's rank among those of its image and class, from 0."""
    total: int
    least_overlap: float
    best_only: bool
    """The VOC rule: a box may only take the object that it overlaps most, even if that is taken."""


@dataclass(frozen=True)
class MetricSpec:
    """An average over some configs: of precision, or else of recall."""

    configs: range
    area: Span
    is_precision: bool = False


@dataclass(frozen=True, eq=False)
class Protocol:
    """The configs to match, and the metrics to read from them."""

    configs: MatchConfigs
    metrics: dict[str, MetricSpec]
    recall_points: Array
    """Where AP samples the precision. With none, AP is the area under the envelope."""


class _Config(NamedTuple):
    iou: float
    area: Span = ANY
    cap: float = math.inf


@lru_cache(maxsize=16)
def protocol_of(scoring: Scoring) -> Protocol:
    """Return the protocol that `scoring` names, at its match IoU and cap."""
    points = _RECALL_POINTS[scoring.protocol]
    if scoring.protocol != "coco":
        metrics = {"AP": MetricSpec(range(1), ANY, is_precision=True)}
        return Protocol(default_config(scoring), metrics, points)

    configs = [_Config(scoring.match_iou)]

    limit = COCO_CAP if scoring.eval_cap == "auto" else scoring.eval_cap

    def add_configs(area: Span, cap: float = math.inf) -> range:
        configs.extend(_Config(iou, area, min(cap, limit or math.inf)) for iou in _COCO_IOUS)
        return range(len(configs) - len(_COCO_IOUS), len(configs))

    every, small, medium, large = map(add_configs, (_ALL, _SMALL, _MEDIUM, _LARGE))
    metrics = {
        "AP": MetricSpec(every, _ALL, is_precision=True),
        "AP50": MetricSpec(every[0:1], _ALL, is_precision=True),
        "AP75": MetricSpec(every[5:6], _ALL, is_precision=True),
        "APs": MetricSpec(small, _SMALL, is_precision=True),
        "APm": MetricSpec(medium, _MEDIUM, is_precision=True),
        "APl": MetricSpec(large, _LARGE, is_precision=True),
        "AR1": MetricSpec(add_configs(_ALL, cap=1), _ALL),
        "AR10": MetricSpec(add_configs(_ALL, cap=10), _ALL),
        "AR100": MetricSpec(every, _ALL),
        "ARs": MetricSpec(small, _SMALL),
        "ARm": MetricSpec(medium, _MEDIUM),
        "ARl": MetricSpec(large, _LARGE),
    }
    return Protocol(_pack(configs, devkit=False), metrics, points)


@lru_cache(maxsize=16)
def default_config(scoring: Scoring) -> MatchConfigs:
    """Return config 0 alone."""
    return _pack([_Config(scoring.match_iou)], devkit=scoring.protocol != "coco")


def _pack(configs: Sequence[_Config], devkit: bool) -> MatchConfigs:
    # At an IoU of 0, pycocotools matches boxes that do not touch, and the devkit does not.
    lowest = math.ulp(0) if devkit else 0
    ious = [min(max(config.iou, lowest), MAX_IOU) for config in configs]
    return MatchConfigs(
        overlaps=_spans([(iou, math.inf) for iou in ious]),
        areas=_spans([config.area for config in configs]),
        ranks=_spans([(0, config.cap - 1) for config in configs]),
        total=len(configs),
        least_overlap=float(min(ious)),
        best_only=devkit,
    )


def _spans(of_each_config: Sequence[Span]) -> Spans:
    bits = dict.fromkeys(of_each_config, 0)
    for config, span in enumerate(of_each_config):
        bits[span] |= 1 << config
    low, high = (np.array(ends, np.float64) for ends in zip(*bits, strict=True))
    return Spans(low, high, np.array([*bits.values()], np.int64))
