"""Comparisons with their noise: two runs on the same images, or every method at its best."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial
from timeit import repeat

import numpy as np

from nmsviewer.evaluation import Run
from nmsviewer.model import METHODS, Array, Goal, Settings
from nmsviewer.model.defaults import starting_settings
from nmsviewer.runtime import task
from nmsviewer.suppression import suits, suppress_dataset
from nmsviewer.tuning.bootstrap import (
    METRICS,
    RATIOS,
    Difference,
    WeightedMetrics,
    differences,
    labels_in_use,
    resampling_units,
)
from nmsviewer.tuning.search import Search


@dataclass(frozen=True, eq=False)
class Comparison:
    """The result of `compare_models`. A difference is B minus A."""

    a: Run
    b: Run
    difference: dict[str, Difference]
    """The difference in each of `METRICS`, over all classes."""
    by_class: list[dict[str, Difference]]
    """The same for each label."""
    gained: Array
    """The rows of the truth that only B finds."""
    lost: Array

    def differences(self, label: int | None = None) -> dict[str, Difference]:
        """Return the differences in class `label`, or overall."""
        return self.difference if label is None else self.by_class[label]


def shown_metrics(goal: Goal | None) -> tuple[str, ...]:
    """Return the metrics of a table of differences: the count error only if it is the goal."""
    return METRICS if goal and goal.count else RATIOS


def compare_models(a: Run, b: Run) -> Comparison:
    """Return how B differs from A, with intervals from resampling the same images for both.

    The two runs have one scoring, and datasets that have been through `align`.
    """
    labels = labels_in_use(a.dataset, b.dataset)
    with task.without_progress():
        of_a, of_b = (WeightedMetrics(run, run.for_ap, labels) for run in (a, b))
        found_a, found_b = (run.matches.found_by >= 0 for run in (a, b))
        a.evaluation, b.evaluation  # noqa: B018 (computed now, so that readers never wait)
    *in_use, overall = differences(of_a, of_b, resampling_units(b.dataset))
    rows = dict(zip(labels.tolist(), in_use, strict=True))
    unused = dict.fromkeys(RATIOS, Difference(None, None)) | {"count_error": Difference(0.0, None)}
    by_class = [rows.get(label, unused) for label in range(len(b.dataset.classes))]
    gained, lost = np.flatnonzero(found_b & ~found_a), np.flatnonzero(found_a & ~found_b)
    return Comparison(a, b, overall, by_class, gained, lost)


@dataclass(frozen=True)
class MethodResult:
    """One method at its best thresholds."""

    settings: Settings
    met: bool
    """Whether they keep the goal's floor."""
    value: float | None
    """The value of the metric that the goal improves."""
    f1: float | None
    ap: float | None
    """As `evaluate` gives it."""
    seconds: float
    """To suppress the whole dataset."""
    comparisons: int
    gain: Difference | None = None
    """In `value`, over the current method at its best. None for that method itself."""


def compare_methods(run: Run, goal: Goal | None = None) -> Iterator[MethodResult]:
    """Yield each method at its best for `goal` on a coarse grid, under the run's other settings.

    Where scores are negative, the methods that multiply by them are left out. So are those that
    have no meaning for rotated boxes. Data that needs no NMS is given none.
    """
    dataset, settings, goal = run.dataset, run.settings, goal or Goal()
    needs_no_nms = settings.method == starting_settings(dataset).method == "none"
    current, baseline = _at_its_best(run, goal)
    for method in [METHODS["none"]] if needs_no_nms else METHODS.values():
        if method.name == settings.method:
            yield current
        elif suits(method, dataset.candidates, settings):
            result, weighted = _at_its_best(
                run.changed(replace(settings, method=method.name)), goal
            )
            with task.without_progress():
                gain = differences(baseline, weighted, resampling_units(dataset))[-1][goal.target]
            yield replace(result, gain=gain)


def _at_its_best(run: Run, goal: Goal) -> tuple[MethodResult, WeightedMetrics]:
    search = Search(run, goal, coarse=True)
    best = run.changed(search.best())
    with task.without_progress():
        # The quickest of three runs, since other work only ever adds time.
        seconds = min(
            repeat(partial(suppress_dataset, best.dataset, best.settings), repeat=3, number=1)
        )
        metrics = best.evaluation.metrics
        weighted = WeightedMetrics(best, labels=labels_in_use(run.dataset))
    met = not search.tally.standing(best.settings).shortfall
    figures = metrics[goal.target], metrics["F1"], metrics["AP"]
    return MethodResult(best.settings, met, *figures, seconds, best.outcome.comparisons), weighted
