"""Every method side by side, each at its own best thresholds."""

import time
from collections.abc import Iterator
from dataclasses import dataclass, replace

from nmsviewer.evaluation import evaluate
from nmsviewer.model import METHODS, Dataset, Goal, Outcome, Scoring, Settings
from nmsviewer.model.defaults import scoring_for, starting_settings
from nmsviewer.runtime import task
from nmsviewer.suppression import can_run, suppress_dataset
from nmsviewer.tuning.bootstrap import Difference, WeightedMetrics, differences, resampling_units
from nmsviewer.tuning.search import Search


@dataclass(frozen=True)
class MethodResult:
    """One method at its best thresholds."""

    settings: Settings
    met: bool
    """Whether they keep the goal's floor."""
    value: float | None
    """Of the metric that the goal improves."""
    f1: float | None
    ap: float | None
    """As `evaluate` gives it."""
    seconds: float
    """To suppress the whole dataset."""
    comparisons: int
    gain: Difference | None = None
    """In `value`, over the current method at its best. None for that method itself."""


def compare_methods(
    dataset: Dataset, settings: Settings, scoring: Scoring, goal: Goal | None = None
) -> Iterator[MethodResult]:
    """Yield each method at its best for `goal` on a coarse grid, under the other `settings`.

    Where scores are negative, the methods that multiply by them are left out. So are those that
    have no meaning for rotated boxes. Data that needs no NMS is given none.
    """
    scoring, goal = scoring_for(dataset, scoring), goal or Goal()
    needs_no_nms = settings.method == starting_settings(dataset).method == "none"
    negative, unit = dataset.candidates.scores.min(initial=0) < 0, resampling_units(dataset)
    current, baseline = _at_its_best(dataset, settings, scoring, goal)
    for method in [METHODS["none"]] if needs_no_nms else METHODS.values():
        if method.name == settings.method:
            yield current
        elif can_run(method, dataset.candidates, settings) and not (
            method.needs_positive_scores and negative
        ):
            rival = replace(settings, method=method.name)
            result, weighted = _at_its_best(dataset, rival, scoring, goal)
            with task.without_progress():
                gain = differences(baseline, weighted, unit)[-1][goal.target]
            yield replace(result, gain=gain)


def _at_its_best(
    dataset: Dataset, settings: Settings, scoring: Scoring, goal: Goal
) -> tuple[MethodResult, WeightedMetrics]:
    search = Search(dataset, settings, scoring, goal, coarse=True)
    best = search.best()
    with task.without_progress():
        outcome, seconds = _timed(dataset, best)
        metrics = evaluate(dataset, best, **vars(scoring)).metrics
    met = not search.tally.standing(best).shortfall
    figures = metrics[goal.target], metrics["F1"], metrics["AP"]
    result = MethodResult(best, met, *figures, seconds, outcome.comparisons)
    return result, WeightedMetrics(dataset, outcome, scoring)


def _timed(dataset: Dataset, settings: Settings) -> tuple[Outcome, float]:
    # The quickest of three runs, since other work only ever adds time.
    seconds = []
    for _ in range(3):
        start = time.perf_counter()
        outcome = suppress_dataset(dataset, settings)
        seconds.append(time.perf_counter() - start)
    return outcome, min(seconds)
