"""The metrics of one set of settings."""

import math
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np

from nmsviewer.evaluation.evaluator import Accumulated, Evaluator, no_threshold, score_thresholds
from nmsviewer.evaluation.prepare import prepare
from nmsviewer.model import (
    METHODS,
    Array,
    Dataset,
    Notice,
    Outcome,
    Scoring,
    Settings,
)
from nmsviewer.model.settings import EvalCap
from nmsviewer.suppression import can_raise_score

DECAY_FLOOR = 0.001
"""Decay never reaches 0, so with no floor every box would live on to decay all its neighbours."""


@dataclass(frozen=True, eq=False)
class Evaluation:
    """The metrics of the kept boxes, overall and for each class."""

    metrics: dict[str, Any]
    """The counts, the ratios made from them, and the protocol's metrics; None where undefined."""
    per_class: dict[str, Array] = field(repr=False)
    """`objects` and each of `metrics`, for each class in order of id; NaN where undefined."""
    notices: tuple[Notice, ...] = ()

    @classmethod
    def at(cls, accumulated: Accumulated, thresholds: Array) -> Self:
        """Return the metrics of the boxes above `thresholds`, of shape (1, classes)."""
        tables = accumulated.tables(thresholds)
        values = {name: column.item() for name, column in tables.overall().items()}
        metrics = {name: None if math.isnan(value) else value for name, value in values.items()}
        return cls(metrics, tables.by_class(0), accumulated.notices(thresholds))

    def with_averages_of(self, other: Self) -> Self:
        """Return these counts and ratios with the AP and AR of `other`."""
        names = [name for name in self.metrics if name.startswith(("AP", "AR"))]
        return replace(
            self,
            metrics=self.metrics | {name: other.metrics[name] for name in names},
            per_class=self.per_class | {name: other.per_class[name] for name in names},
        )


def evaluate(
    dataset: Dataset,
    settings: Settings | None = None,
    *,
    protocol: str = "coco",
    match_iou: float = 0.5,
    eval_cap: EvalCap = "auto",
    clip: bool | None = None,
    ap_over: str = "all",
) -> Evaluation:
    """Suppress the candidates, and return the counts of the kept boxes, and AP and AR.

    `protocol` is "coco", "voc" (all points) or "voc07" (11 points). A box finds an object at an
    IoU `>=` `match_iou`, which decides the counts and VOC's AP. COCO's metrics have their own
    IoUs, and score the best `eval_cap` boxes of each image and class. With `clip`, boxes and
    objects are clipped to their image first. By default both follow the data. AP and AR are over
    all scores, or with `ap_over="kept"` over the boxes above the score thresholds.
    """
    dataset, settings, notices = prepare(dataset, settings)
    scoring = Scoring(
        protocol=protocol, match_iou=match_iou, eval_cap=eval_cap, clip=clip, ap_over=ap_over
    )
    result = evaluate_settings(dataset, settings, scoring)
    return replace(result, notices=notices + result.notices)


def evaluate_settings(dataset: Dataset, settings: Settings, scoring: Scoring) -> Evaluation:
    """Like `evaluate`, for a dataset and settings that have been through `prepare`."""
    evaluator = Evaluator(dataset, scoring)
    of_ap = settings_for_ap(settings, scoring)
    ranked = evaluator.accumulate(evaluator.kept_by(of_ap))
    overall = Evaluation.at(ranked, no_threshold(dataset))
    if of_ap == settings:
        return overall
    if not can_raise_score(settings):  # a low score affects a higher one, so NMS runs again
        ranked = evaluator.accumulate(evaluator.kept_by(settings))
    kept = Evaluation.at(ranked, score_thresholds(dataset, settings, [settings.score]))
    return kept.with_averages_of(overall)


def settings_for_ap(settings: Settings, scoring: Scoring) -> Settings:
    """Return the settings whose kept boxes AP and AR are computed from."""
    # Under `merge`, any faint box would stretch a kept one, so the score threshold has to stay.
    if scoring.ap_over == "kept" or settings.method == "merge":
        return settings
    return without_score_threshold(settings)


def without_score_threshold(settings: Settings) -> Settings:
    """Return the same settings with the score thresholds as low as the method allows."""
    method = METHODS[settings.method]
    least = 0 if method.needs_positive_scores else np.finfo(np.float32).min
    floor = DECAY_FLOOR if method.decays else least
    lowest = min(float(floor), settings.score, *settings.class_score.values())
    return replace(settings, score=lowest, class_score={})


def evaluate_outcome(dataset: Dataset, outcome: Outcome, scoring: Scoring) -> Evaluation:
    """Return the metrics of the boxes that `outcome` keeps. AP and AR too are over those alone."""
    evaluator = Evaluator(dataset, scoring)
    return Evaluation.at(evaluator.accumulate(evaluator.kept_of(outcome)), no_threshold(dataset))
