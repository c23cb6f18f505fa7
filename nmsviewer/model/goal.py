"""What tuning aims for: a metric to improve, within any limits."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from numbers import Real
from typing import Any, NamedTuple

from nmsviewer.model.messages import Advice, InputError, Option
from nmsviewer.model.text import format_compared, format_metric, join_with_and

CONFIDENCE = 0.95
LOWER_IS_BETTER = ("fp_per_image", "fp_per_hour", "count_error", "cost")
LIMITS = {
    "min_precision": "precision",
    "min_recall": "recall",
    "max_fp_per_image": "fp_per_image",
    "max_fp_per_hour": "fp_per_hour",
}
"""The fields of a `Goal` that limit a metric, each with that metric."""
AIMS = (*LIMITS, "miss_cost", "count")
"""The fields that say what a goal is. The others say how it is held."""

_NOUNS = {
    "fp_per_image": "FP per image",
    "fp_per_hour": "FP per hour",
    "count_error": "count error",
    "cost": "cost per image",
}


def metric_noun(metric: str) -> str:
    """Return what a sentence calls a metric: "recall", "FP per image"."""
    return _NOUNS.get(metric, metric)


class Limit(NamedTuple):
    """A floor under precision or recall, or a ceiling over the false positives."""

    metric: str
    value: float

    @property
    def is_floor(self) -> bool:
        return self.metric not in LOWER_IS_BETTER

    def excess(self, reached: Any) -> Any:
        """Return by how much a value, or each of an array, is past the limit; 0 or less if not."""
        return self.value - reached if self.is_floor else reached - self.value

    @property
    def name(self) -> str:
        """Such as "the precision floor of 0.9", or "the limit of 1 FP per image"."""
        if self.is_floor:
            return f"the {self.metric} floor of {self.value:g}"
        return f"the limit of {self.value:,.12g} {metric_noun(self.metric)}"

    def at(self, reached: float) -> str:
        """Return another value of the metric in words: "a precision of 0.67"."""
        return self._worded(self.shown(reached))

    def shown(self, reached: float) -> str:
        """Return another value with the digits that show on which side of the limit it lies."""
        is_plain = reached >= 1000 and not 0 < abs(reached - self.value) < 1
        return format_metric(reached) if is_plain else format_compared(reached, self.value)

    def __str__(self) -> str:
        return ("" if self.is_floor else "at most ") + self._worded(f"{self.value:,.12g}")

    def _worded(self, number: str) -> str:
        noun = metric_noun(self.metric)
        return f"a {noun} of {number}" if self.is_floor else f"{number} {noun}"


@dataclass(frozen=True, kw_only=True)
class Goal:
    """The best `target`, among the thresholds that keep all the `limits`."""

    min_precision: float | None = None
    min_recall: float | None = None
    max_fp_per_image: float | None = None
    max_fp_per_hour: float | None = None
    miss_cost: float | None = None
    """Aim for the least `fp + miss_cost * fn`."""
    count: bool = False
    """Aim for the least count error."""
    each_class: bool = False
    """The limits hold for every class, and not only pooled."""
    confidence: float | None = CONFIDENCE
    """The limits hold on a new set of images with this probability; with None, on these alone.
    A goal with no limit has None."""
    per_class: bool = False
    """Common classes may get score thresholds of their own."""
    for_: str | None = None
    """The export target that has to run the result."""

    def __post_init__(self) -> None:
        for name in ("min_precision", "min_recall"):
            if not _is_within(getattr(self, name), 0, 1):
                raise InputError(f"{name} must be between 0 and 1, not {getattr(self, name)!r}")
        for name in ("max_fp_per_image", "max_fp_per_hour"):
            if not _is_within(getattr(self, name), 0, 1e12):
                raise InputError(f"{name} must be 0 or more, not {getattr(self, name)!r}")
        if not _is_within(self.miss_cost, math.ulp(0), 1e12):
            raise InputError(f"miss_cost must be above 0, not {self.miss_cost!r}")
        if not _is_within(self.confidence, 0.5, 0.9999):
            raise InputError(f"confidence must be between 0.5 and 0.9999, not {self.confidence!r}")
        if self.count and self.miss_cost:
            advice = Advice("Set {} or {}, not both.", Option("count"), Option("miss_cost"))
            raise InputError("There can be one thing to make least", advice=advice)
        if not self.limits and self.confidence == CONFIDENCE:
            object.__setattr__(self, "confidence", None)
        for name in ("each_class", "confidence"):
            if getattr(self, name) and not self.limits:
                options = map(Option, (name, "min_precision", "min_recall", "max_fp_per_image"))
                advice = Advice("With {}, also set {}, {} or {}.", *options)
                raise InputError("There is no floor to hold", advice=advice)
        for name in ("each_class", "per_class"):
            if getattr(self, name) and self.count:
                pair = Option(name), Option("only_classes")
                advice = Advice("Leave out {}; to count one class, set {}.", *pair)
                raise InputError("The count error is over all classes together", advice=advice)

    @property
    def limits(self) -> tuple[Limit, ...]:
        """The floors and ceilings that are set."""
        values = ((metric, getattr(self, name)) for name, metric in LIMITS.items())
        return tuple(Limit(metric, value) for metric, value in values if value is not None)

    @property
    def target(self) -> str:
        """The metric to improve."""
        if self.count or self.miss_cost:
            return "count_error" if self.count else "cost"
        limited = {limit.metric for limit in self.limits}
        if limited in (set(), {"precision", "recall"}):
            return "F1"
        return "precision" if limited == {"recall"} else "recall"

    @property
    def metrics(self) -> tuple[str, ...]:
        """The metrics that are limited, and then the target."""
        return (*dict.fromkeys([*(limit.metric for limit in self.limits), self.target]),)

    def with_cost(self, metrics: Mapping[str, Any]) -> dict[str, Any]:
        """Return metrics, as numbers or arrays, with the `cost` per image if a miss has one."""
        if not self.miss_cost:
            return dict(metrics)
        misses_per_image = metrics["fp_per_image"] - metrics["count_bias"]
        return {**metrics, "cost": metrics["fp_per_image"] + self.miss_cost * misses_per_image}

    @property
    def title(self) -> str:
        """The goal in a few words, for a button: "Best F1", "Precision ≥ 0.9"."""
        if self.count or self.miss_cost or len(self.limits) != 1:
            aim = {"count_error": "Least count error", "cost": "Least cost"}.get(self.target)
            return aim or (f"{len(self.limits)} limits" if self.limits else "Best F1")
        metric, value = limit = self.limits[0]
        if limit.is_floor:
            return f"{metric.title()} ≥ {value:g}"
        return f"≤ {value:,.12g} {metric_noun(metric)}"

    def __str__(self) -> str:
        best = "least" if self.target in LOWER_IS_BETTER else "best"
        aim = f"the {best} {metric_noun(self.target)}"
        if self.miss_cost:
            aim = f"the least cost (FP + {self.miss_cost:g} × FN)"
        if self.limits:
            joint = "at" if self.limits[0].is_floor else "with"
            aim = f"{aim} {joint} {join_with_and(self.limits)}"
        parts = [f"{aim} for every class" if self.each_class else aim]
        parts += [f"with {100 * self.confidence:g}% confidence"] if self.confidence else []
        return ", ".join([*parts, *([f"in {self.for_}"] if self.for_ else [])])


def _is_within(value: object, low: float, high: float) -> bool:
    is_number = isinstance(value, Real) and not isinstance(value, bool)
    return value is None or (is_number and low <= float(value) <= high)  # type: ignore[arg-type]
