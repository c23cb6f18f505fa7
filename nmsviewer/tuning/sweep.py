"""The metrics over a grid of score thresholds and a second parameter, such as the NMS IoU."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import repeat
from typing import Any

import numpy as np

from nmsviewer.evaluation.evaluator import Accumulated, Evaluator, KeptGetter, score_thresholds
from nmsviewer.evaluation.prepare import prepare
from nmsviewer.model import Array, Dataset, InputError, Notice, Scoring, Settings
from nmsviewer.model.settings import EvalCap
from nmsviewer.runtime import task
from nmsviewer.tuning.grid import Grid, score_grid, sweep_axis
from nmsviewer.tuning.multi_iou import greedy_multi_iou, has_multi_iou
from nmsviewer.tuning.objective import Star, ranking
from nmsviewer.tuning.score_reuse import above_lowest_threshold, score_limit

HEAT_METRICS = ("F1", "precision", "recall", "AP", "AP50", "AP75", "fp_per_image", "count_error")
LOWER_IS_BETTER = ("fp_per_image", "count_error")
_SCORES_AT_ONCE = 128
"""Each score threshold has tables for every class, so very many are read in turns."""

Row = dict[str, Array]
"""Each metric, at each score."""


@dataclass(frozen=True, eq=False)
class Sweep:
    """The result of `sweep`."""

    metrics: dict[str, Array] = field(repr=False)
    """Each of `evaluate`'s metrics, and `fp_per_image`, as (values, scores); NaN if undefined."""
    scores: Array
    values: Array
    axis: str | None
    """The parameter that `values` are of, such as "iou". If None, there is one row."""
    notices: tuple[Notice, ...] = ()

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

    def best(self, metric: str, settings: Settings, meets: Array | None = None) -> Settings | None:
        """Return the settings of the `star`."""
        return star.settings if (star := self.star(metric, settings, meets)) else None


def metric_title(metric: str) -> str:
    """Return the name of a sweep's metric. Its AP and AR depend on the score, unlike `eval`'s."""
    return f"{metric} of the kept boxes" if metric.startswith(("AP", "AR")) else metric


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

    With neither, it varies the one that the method reads. The other settings stay in force,
    `class_score` and `class_iou` among them. AP and AR are those of `ap_over="kept"`: over all
    scores, they would be the same at every score threshold.
    """
    dataset, settings, notices = prepare(dataset, settings)
    scoring = Scoring(protocol=protocol, match_iou=match_iou, eval_cap=eval_cap, clip=clip)
    grid = sweep_class(dataset, settings, scoring, None, scores=scores, ious=ious, sigmas=sigmas)
    return replace(grid, notices=notices + grid.notices)


def sweep_class(
    dataset: Dataset, settings: Settings, scoring: Scoring, label: int | None, **given: Any
) -> Sweep:
    """Like `sweep`, for one class or, with None, for all. `given` holds `scores`, `ious`..."""
    axes = {name[:-1]: _checked(name[:-1], of) for name, of in given.items() if of is not None}
    scores = axes.pop("score", None) or score_grid(dataset)
    if len(axes) > 1:
        raise InputError(f"A sweep varies either {' or '.join(f'{a}s' for a in axes)}, not both")
    axis, values = axes.popitem() if axes else sweep_axis(settings)
    found = [*_rows(Evaluator(dataset, scoring), settings, scores, axis, values, label)]
    notices = sorted({n for _, of_row in found for n in of_row}, key=lambda notice: notice.code)
    if axis and axis not in settings.parameters:
        cause = f"{settings.method} does not read {axis}, so the rows are equal."
        notices.append(Notice(cause, True, code="idle_option"))
    metrics = {name: np.stack([row[name] for row, _ in found]) for name in found[0][0]}
    return Sweep(metrics, np.array(scores), np.array(values), axis, tuple(notices))


def sweep_rows(
    dataset: Dataset,
    settings: Settings,
    scoring: Scoring,
    scores: Iterable[float],
    values: Iterable[float],
    label: int | None = None,
) -> Iterator[Row]:
    """Yield a row for each value of `sweep_axis`, as it is ready: of one class, or of all."""
    evaluator, axis = Evaluator(dataset, scoring), sweep_axis(settings)[0]
    for row, _ in _rows(evaluator, settings, _checked("score", scores), axis, [*values], label):
        yield row


def _checked(setting: str, values: Any) -> tuple[float, ...]:
    """Refuse a bad value now, not when its row comes."""
    listed = list(values) if np.iterable(values) and not isinstance(values, str) else []
    if not listed:
        raise InputError(f"{setting}s must be a list of one number or more, not {values!r}")
    return tuple(getattr(Settings(**{setting: value}), setting) for value in listed)


def _rows(
    evaluator: Evaluator,
    settings: Settings,
    scores: Sequence[float],
    axis: str | None,
    values: Sequence[float],
    label: int | None,
) -> Iterator[tuple[Row, set[Notice]]]:
    ascending, places = np.unique(scores, return_inverse=True)
    at_lowest: Iterator[KeptGetter | None] = repeat(None)
    if axis == "iou" and has_multi_iou(settings):
        lowest = replace(settings, score=ascending[0])
        at_lowest = greedy_multi_iou(evaluator.dataset, lowest, values)
    for done, value in enumerate(values):
        task.report("Sweeping", done, len(values))
        with task.without_progress():
            first = settings.at(ascending[0], axis, value)
            row, notices = _row(
                settings, _runs(evaluator, first, ascending, next(at_lowest)), label
            )
        yield {name: metric[places] for name, metric in row.items()}, notices
    task.report("Sweeping", len(values), len(values))


def _runs(
    evaluator: Evaluator, settings: Settings, scores: Array, kept_in: KeptGetter | None
) -> Iterator[tuple[Accumulated, Array]]:
    """Yield runs, each with those of the ascending `scores` that it answers for.

    `kept_in` gives the boxes of the first run, if they are known already.
    """
    while True:
        run, limit = _run(evaluator, settings, kept_in or evaluator.kept_by(settings))
        count = max(1, np.count_nonzero(scores.astype(np.float32) < limit))
        yield run, scores[:count]
        if not len(scores := scores[count:]):
            return
        settings, kept_in = replace(settings, score=scores[0]), None
        evaluator = evaluator.with_candidates(above_lowest_threshold(evaluator.dataset, settings))


def _run(
    evaluator: Evaluator, settings: Settings, kept_in: KeptGetter
) -> tuple[Accumulated, float]:
    """Return a run with its `score_limit`."""
    run, limits = evaluator.accumulate_with(
        kept_in, lambda _first, _truth, kept, _bits: score_limit(evaluator.dataset, settings, kept)
    )
    return run, min(limits)


def _row(
    settings: Settings, shares: Iterable[tuple[Accumulated, Array]], label: int | None
) -> tuple[Row, set[Notice]]:
    """Read each run at its share of the scores."""
    parts, notices = [], set[Notice]()
    for accumulated, scores in shares:
        dataset = accumulated.evaluator.dataset
        for start in range(0, len(scores), _SCORES_AT_ONCE):
            thresholds = score_thresholds(
                dataset, settings, scores[start : start + _SCORES_AT_ONCE]
            )
            part = accumulated.tables(thresholds).overall(label)
            parts.append(part | {"fp_per_image": part["fp"] / (len(dataset) or np.nan)})
            notices.update(accumulated.notices(thresholds))
    return {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}, notices
