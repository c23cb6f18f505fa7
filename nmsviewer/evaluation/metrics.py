"""The metrics and the PR curves of one set of settings."""

import math
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from nmsviewer.evaluation.curves import Curve, pr_curve
from nmsviewer.evaluation.evaluator import (
    Accumulated,
    Evaluator,
    kept_by,
    no_threshold,
    score_thresholds,
)
from nmsviewer.model import METHODS, Array, Candidates, Dataset, Notice, Scoring, Settings
from nmsviewer.model.text import ShowsItself
from nmsviewer.suppression import can_raise_score

if TYPE_CHECKING:
    from nmsviewer.evaluation.run import Run

DECAY_FLOOR = 0.001
"""Decay never reaches 0, so with no floor every box would live on to decay all its neighbours."""


@dataclass(frozen=True, eq=False, repr=False)
class Evaluation(ShowsItself):
    """The metrics of the kept boxes, overall and for each class."""

    metrics: dict[str, Any]
    """The counts, the ratios made from them, and the protocol's metrics; None where undefined."""
    per_class: dict[str, Array]
    """`objects` and each of `metrics`, for each class in order of id; NaN where undefined."""
    notices: tuple[Notice, ...] = ()
    slices: dict[str, dict[str, Any]] = field(default_factory=dict)
    """Under `by`, the `metrics` for each value of that tag."""
    run: "Run | None" = None
    """Internal: the run that `evaluate` made, for the names of its classes and for its curves."""

    @classmethod
    def at(cls, accumulated: Accumulated, thresholds: Array) -> Self:
        """Return the metrics of the boxes above `thresholds`, of shape (1, classes)."""
        tables = accumulated.tables(thresholds)
        values = {name: column.item() for name, column in tables.overall().items()}
        metrics = {name: None if math.isnan(value) else value for name, value in values.items()}
        return cls(metrics, tables.by_class(0), accumulated.evaluator.notices)

    def of_class(self, label: int | None) -> dict[str, Any]:
        """Return `metrics` for one class or, with None, for all."""
        if label is None:
            return self.metrics
        values = {name: column[label].item() for name, column in self.per_class.items()}
        return {name: None if math.isnan(value) else value for name, value in values.items()}

    def with_averages_of(self, other: Self) -> Self:
        """Return these counts and ratios with the AP and AR of `other`."""
        names = [name for name in self.metrics if name.startswith(("AP", "AR"))]
        return replace(
            self,
            metrics=self.metrics | {name: other.metrics[name] for name in names},
            per_class=self.per_class | {name: other.per_class[name] for name in names},
        )


class Ranked:
    """One pass of NMS over a dataset, matched and ranked: it answers for any higher score."""

    def __init__(
        self, dataset: Dataset, settings: Settings, scoring: Scoring, kept: Candidates | None = None
    ) -> None:
        """Run NMS, unless the boxes that `settings` keep are given."""
        self.inputs = dataset, settings, scoring
        kept_in = kept_by(dataset, settings) if kept is None else kept.part
        self.accumulated = Evaluator(dataset, scoring).accumulate(kept_in)
        self.evaluation = Evaluation.at(self.accumulated, no_threshold(dataset))
        self._curves: dict[int | None, Curve] = {}

    def curve(self, label: int | None = None) -> Curve:
        """Return the PR curve of one class, or of all pooled."""
        if label not in self._curves:
            self._curves[label] = pr_curve(self.accumulated, label)
        return self._curves[label]

    def evaluation_at(self, settings: Settings) -> Evaluation:
        """Return the metrics under `settings`, which differ from this pass's only in scores.

        AP and AR stay those of the whole pass, unless the scoring has them over the kept boxes.
        """
        dataset, own_settings, scoring = self.inputs
        if settings == own_settings:
            return self.evaluation
        accumulated = self.accumulated
        if not can_raise_score(settings):  # a low score affects a higher one, so NMS runs again
            accumulated = accumulated.evaluator.accumulate(kept_by(dataset, settings))
        kept = Evaluation.at(accumulated, score_thresholds(dataset, settings, [settings.score]))
        return kept if scoring.ap_over == "kept" else kept.with_averages_of(self.evaluation)


def settings_for_ap(settings: Settings, scoring: Scoring) -> Settings:
    """Return the settings whose kept boxes AP and AR are computed from."""
    return settings if scoring.ap_over == "kept" else settings_for_curve(settings)


def settings_for_curve(settings: Settings) -> Settings:
    """Return the settings whose kept boxes the PR curve is drawn from."""
    # Under `merge`, any faint box would stretch a kept one, so the score threshold has to stay.
    return settings if settings.method == "merge" else without_score_threshold(settings)


def without_score_threshold(settings: Settings) -> Settings:
    """Return the same settings with the score thresholds as low as the method allows."""
    method = METHODS[settings.method]
    least = 0 if method.needs_positive_scores else np.finfo(np.float32).min
    floor = DECAY_FLOOR if method.decays else least
    lowest = min(float(floor), settings.score, *settings.class_score.values())
    return replace(settings, score=lowest, class_score={})
