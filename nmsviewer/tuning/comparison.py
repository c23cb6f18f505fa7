"""Comparisons with their noise: two runs on the same images, or every method at its best."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial
from timeit import repeat
from typing import Any

import numpy as np

from nmsviewer.evaluation import Run
from nmsviewer.model import CLASS_MODES, METHODS, OPTIONS, Array, Goal, Settings
from nmsviewer.model.defaults import starting_settings
from nmsviewer.runtime import task
from nmsviewer.suppression import suits, suppress_dataset
from nmsviewer.tuning.bootstrap import (
    RATIOS,
    Difference,
    WeightedMetrics,
    differences,
    labels_in_use,
)
from nmsviewer.tuning.search import Search
from nmsviewer.tuning.standing import Tally
from nmsviewer.tuning.units import Resampling
from nmsviewer.tuning.verdict import judgement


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
    judgements: list[tuple[str, bool]]
    """If the goal has limits, whether A and B keep them: in words, and as a flag."""


def shown_metrics(goal: Goal | None) -> tuple[str, ...]:
    """Return the metrics of a table of differences: the ratios, and those of the goal."""
    of_goal = (name.replace("hour", "image") for name in (goal.metrics if goal else ()))
    return (*dict.fromkeys([*RATIOS, *of_goal]),)


def compare_models(a: Run, b: Run, goal: Goal | None = None) -> Comparison:
    """Return how B differs from A, with intervals from resampling the same images for both.

    The two runs have one scoring, and datasets that have been through `align`.
    """
    labels, miss_cost = labels_in_use(a.dataset, b.dataset), goal.miss_cost if goal else None
    with task.without_progress():
        of_a, of_b = (WeightedMetrics(run, run.for_ap, labels, miss_cost) for run in (a, b))
        found_a, found_b = (run.matches.found_by >= 0 for run in (a, b))
        a.evaluation, b.evaluation  # noqa: B018 (computed now, so that readers never wait)
    *in_use, overall = differences(of_a, of_b, Resampling.of(b))
    rows = dict(zip(labels.tolist(), in_use, strict=True))
    unused = {name: Difference(None if name in RATIOS else 0.0, None) for name in overall}
    by_class = [rows.get(label, unused) for label in range(len(b.dataset.classes))]
    gained, lost = np.flatnonzero(found_b & ~found_a), np.flatnonzero(found_a & ~found_b)
    sides = {f"A ({a.name})": a, f"B ({b.name})": b}.items()
    judgements = [judgement(Tally(run, goal), k) for k, run in sides if goal and goal.limits]
    return Comparison(a, b, overall, by_class, gained, lost, judgements)


@dataclass(frozen=True)
class MethodResult:
    """One variant at its best thresholds."""

    change: tuple[str, str]
    """The setting that makes it a variant, and its value: ("overlap", "ios")."""
    settings: Settings
    met: bool
    """Whether they keep the goal's limits."""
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

    @property
    def title(self) -> str:
        """Such as "Soft-NMS, linear", or "Overlap: IoS"."""
        spec, value = OPTIONS[self.change[0]], self.change[1]
        choice = spec.choices[value]
        return choice if spec.name == "method" else f"{spec.title}: {choice}"


def compare_methods(run: Run, goal: Goal | None = None) -> Iterator[MethodResult]:
    """Yield each variant at its best for `goal` on a coarse grid, under the run's other settings.

    The variants are the methods, and then the current one by IoS and in the other class modes.
    """
    goal, resampling = goal or Goal(), Resampling.of(run)
    own = "method", run.settings.method
    current, baseline = _at_its_best(run, goal, own)
    for change in _variants(run):
        if change == own:
            yield current
            continue
        result, weighted = _at_its_best(run, goal, change)
        with task.without_progress():
            gain = differences(baseline, weighted, resampling)[-1][goal.target]
        yield replace(result, gain=gain)


def _variants(run: Run) -> Iterator[tuple[str, str]]:
    """Yield the changes that suit the data.

    Where scores are negative, the methods that multiply by them are left out. So are those that
    have no meaning for rotated boxes. Data that needs no NMS is given none.
    """
    dataset, settings = run.dataset, run.settings
    if settings.method == starting_settings(dataset).method == "none":
        yield "method", "none"
        return
    for name, method in METHODS.items():
        if name == settings.method or suits(method, dataset.candidates, settings):
            yield "method", name
    if not (method := METHODS[settings.method]).run:
        return
    overlap = "iou" if settings.overlap == "ios" else "ios"
    if suits(method, dataset.candidates, replace(settings, overlap=overlap)):
        yield "overlap", overlap
    present = np.take(dataset.classes.ids, np.unique(dataset.candidates.labels))
    if len(np.intersect1d(present, [*settings.only_classes] or present)) > 1:
        yield from (("classes", mode) for mode in CLASS_MODES if mode != settings.classes)


def _at_its_best(
    run: Run, goal: Goal, change: tuple[str, str]
) -> tuple[MethodResult, WeightedMetrics]:
    changes: dict[str, Any] = dict([change])
    run = run.changed(replace(run.settings, **changes))
    search = Search(run, goal, coarse=True)
    best = run.changed(search.best())
    with task.without_progress():
        suppress = partial(suppress_dataset, best.dataset, best.settings)
        seconds = min(repeat(suppress, repeat=3, number=1))  # other work only ever adds time
        metrics = goal.with_cost(best.evaluation.metrics)
        weighted = WeightedMetrics(best, None, labels_in_use(run.dataset), goal.miss_cost)
    met = search.tally.standing(best.settings).met
    figures = metrics[goal.target], metrics["F1"], metrics["AP"], seconds, best.outcome.comparisons
    return MethodResult(change, best.settings, met, *figures), weighted
