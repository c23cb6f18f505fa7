"""The metrics over a grid of score thresholds and a second parameter, such as the NMS IoU."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from nmsviewer.evaluation import Run
from nmsviewer.evaluation.evaluator import Evaluator, score_thresholds
from nmsviewer.model import Array, Dataset, Goal, InputError, Notice, Scoring, Settings
from nmsviewer.model.goal import LOWER_IS_BETTER
from nmsviewer.model.settings import EvalCap
from nmsviewer.model.text import ShowsItself
from nmsviewer.tuning.grid import Grid, measure_grid, score_grid, sweep_axis
from nmsviewer.tuning.objective import Star, ranking

HEAT_METRICS = (
    *("F1", "precision", "recall", "AP", "AP50", "AP75"),
    *("fp_per_image", "count_error", "cost"),
)
_SCORES_AT_ONCE = 128
"""Each score threshold has tables for every class, so very many are read in turns."""

SweepRow = dict[str, Array]
"""Each metric, at each score."""


@dataclass(frozen=True, eq=False, repr=False)
class Sweep(ShowsItself):
    """The result of `sweep`."""

    metrics: dict[str, Array]
    """Each of `evaluate`'s metrics, as (values, scores); NaN if undefined."""
    scores: Array
    values: Array
    axis: str | None
    """The parameter that `values` are of, such as "iou". If None, there is one row."""
    notices: tuple[Notice, ...] = ()

    def with_cost(self, goal: Goal) -> "Sweep":
        """Internal: return the sweep with the metric `cost`, if the goal gives a miss one."""
        return replace(self, metrics=goal.with_cost(self.metrics))

    def star(self, metric: str, settings: Settings, meets: Array | None = None) -> Star | None:
        """Return `settings` at the best cell that is defined and `meets` any floor, if any is."""
        cells = self.metrics[metric]
        is_out = np.isnan(cells) if meets is None else np.isnan(cells) | ~meets
        if is_out.all():
            return None
        cost = cells if metric in LOWER_IS_BETTER else -cells
        grid = Grid(settings, self.axis, self.values, self.scores)
        keys = is_out.ravel(), cost.ravel(), self.metrics["F1"].ravel(), grid.distances(settings)
        best = int(ranking(*keys)[0])
        return Star(grid[best], float(cells.flat[best]))


def sweep(
    dataset: Dataset,
    settings: Settings | None = None,
    *,
    scores: Iterable[float] | None = None,
    ious: Iterable[float] | None = None,
    sigmas: Iterable[float] | None = None,
    protocol: str = "coco",
    match_iou: float = 0.5,
    eval_cap: EvalCap = "auto",
    clip: bool | None = None,
) -> Sweep:
    """Return what `evaluate` gives at each score threshold and each of `ious`, or of `sigmas`.

    The other settings stay in force, `class_score` and `class_iou` among them. AP and AR are those
    of `ap_over="kept"`: over all scores, they would be the same at every score threshold.

    Args:
        dataset: What `load` returns, with ground truth.
        settings: The settings to vary. By default, those of the model's framework.
        scores: S score thresholds. By default, 100 over the range of the scores.
        ious: V NMS IoUs. With neither these nor `sigmas`, the one that the method reads is varied.
        sigmas: V sigmas, for the Gaussian methods.
        protocol, match_iou, eval_cap, clip: As in `evaluate`.

    Returns:
        `metrics`, with a V x S array for each, and the `scores` and `values` of its axes.

    Example:
        >>> nv.sweep(dataset, scores=[0.3, 0.5], ious=[0.4, 0.5, 0.6]).metrics["F1"].shape
        (3, 2)
    """
    scoring = Scoring(protocol=protocol, match_iou=match_iou, eval_cap=eval_cap, clip=clip)
    run = Run(dataset, settings, scoring)
    swept = sweep_grid(run, chosen_grid(run, score=scores, iou=ious, sigma=sigmas))
    return replace(swept, notices=run.notices + swept.notices)


def chosen_grid(run: Run, **values: Iterable[float] | None) -> Grid:
    """Return the sweep's grid, with any `values` that the user gave for a parameter."""
    axes = {name: _checked(name, given) for name, given in values.items() if given is not None}
    scores = axes.pop("score", None) or score_grid(run.dataset)
    if len(axes) > 1:
        raise InputError(f"A sweep varies either {' or '.join(f'{a}s' for a in axes)}, not both")
    axis, steps = axes.popitem() if axes else sweep_axis(run.settings)
    return Grid(run.settings, axis, np.array(steps), np.array(scores))


def _checked(setting: str, values: Any) -> tuple[float, ...]:
    """Refuse a bad value now, not when its row comes."""
    listed = list(values) if np.iterable(values) and not isinstance(values, str) else []
    if not listed:
        raise InputError(f"{setting}s must be a list of one number or more, not {values!r}")
    return tuple(getattr(Settings(**{setting: value}), setting) for value in listed)


def sweep_grid(run: Run, grid: Grid, label: int | None = None) -> Sweep:
    """Return the metrics at each cell of `grid`, of class `label` or of all."""
    rows, notices = [*sweep_rows(run, grid, label)], Evaluator(run.dataset, run.scoring).notices
    if grid.axis and grid.axis not in run.settings.parameters:
        cause = f"{run.settings.method} does not read {grid.axis}, so the rows are equal."
        notices += (Notice(cause, True, code="idle_option"),)
    metrics = {name: np.stack([row[name] for row in rows]) for name in rows[0]}
    return Sweep(metrics, grid.scores, grid.values, grid.axis, notices)


def sweep_rows(run: Run, grid: Grid, label: int | None = None) -> Iterator[SweepRow]:
    """Yield the rows of `sweep_grid`, each as soon as it is ready."""
    dataset, evaluator = run.dataset, Evaluator(run.dataset, run.scoring)
    ascending, places = np.unique(grid.scores, return_inverse=True)
    grid, parts = replace(grid, scores=ascending), []
    for _, span, accumulated in measure_grid(dataset, grid, evaluator.accumulate, "Sweeping"):
        for start in range(span.start, span.stop, _SCORES_AT_ONCE):
            scores = ascending[start : span.stop][:_SCORES_AT_ONCE]
            thresholds = score_thresholds(dataset, grid.base, scores)
            parts.append(accumulated.tables(thresholds).overall(label))
        if span.stop == len(ascending):
            yield {name: np.concatenate([of[name] for of in parts])[places] for name in parts[0]}
            parts = []
