"""The figures over a grid of score thresholds and NMS IoUs, or sigmas."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from nmsviewer.evaluation.figures import checked_arguments
from nmsviewer.evaluation.judge import Judge, cuts_at
from nmsviewer.model import METHODS, Array, Dataset, InputError, Notice, Scoring, Settings, task
from nmsviewer.suppression import cuts_prefix

HEAT_METRICS = ("F1", "precision", "recall", "AP", "AP50", "AP75", "fp_per_image")

DEFAULT_SCORES = (0.001, *(k / 100 for k in range(1, 100)))
DEFAULT_IOUS = tuple(k / 20 for k in range(1, 20))
DEFAULT_SIGMAS = tuple(k / 20 for k in range(1, 21))

Row = dict[str, Array]
"""Each figure, at each score."""


@dataclass(frozen=True, eq=False)
class Sweep:
    metrics: dict[str, Array] = field(repr=False)
    """Each of `evaluate`'s figures, and `fp_per_image`, as (values, scores); NaN if undefined."""
    scores: Array
    values: Array
    axis: str | None
    """The setting that `values` are of: "iou" or "sigma". If None, there is one row."""
    notices: tuple[Notice, ...] = ()


def sweep(
    dataset: Dataset,
    settings: Settings | None = None,
    *,
    scores: Iterable[float] | None = None,
    ious: Iterable[float] | None = None,
    sigmas: Iterable[float] | None = None,
    protocol: str = "coco",
    match_iou: float = 0.5,
    eval_cap: int = 100,
) -> Sweep:
    """What `evaluate` gives at each score threshold and each of `ious`, or of `sigmas`.

    With neither, it varies the one that the method reads. The other settings stay in force,
    `class_score` and `class_iou` among them.
    """
    settings = checked_arguments(dataset, settings)
    judge = Judge(dataset, Scoring(protocol=protocol, match_iou=match_iou, eval_cap=eval_cap))
    cuts = DEFAULT_SCORES if scores is None else _checked("score", scores)
    axis, values = _chosen_axis(settings, ious, sigmas)

    rows, notices = [], set()
    for varied in _vary(settings, axis, values):
        row, of_row = _row(judge, varied, cuts, label=None)
        rows.append(row)
        notices.update(of_row)
    if axis and axis not in METHODS[settings.method].reads:
        notices.add(Notice(f"{settings.method} does not read {axis}, so the rows are equal.", True))
    metrics = {name: np.stack([row[name] for row in rows]) for name in rows[0]}
    in_order = tuple(sorted(notices, key=lambda notice: notice.text))
    return Sweep(metrics, np.array(cuts), np.array(values), axis, in_order)


def sweep_axis(settings: Settings) -> tuple[str | None, tuple[float, ...]]:
    """The setting that is worth varying for this method, and its usual values."""
    reads = METHODS[settings.method].reads
    if "iou" in reads:
        return "iou", DEFAULT_IOUS
    return ("sigma", DEFAULT_SIGMAS) if "sigma" in reads else (None, (settings.iou,))


def sweep_rows(
    dataset: Dataset,
    settings: Settings,
    scoring: Scoring,
    scores: Iterable[float],
    values: Iterable[float],
    label: int | None = None,
) -> Iterator[Row]:
    """One row for each value of `sweep_axis`, as it is ready: of one class, or of all."""
    judge, cuts = Judge(dataset, scoring), _checked("score", scores)
    for varied in _vary(settings, sweep_axis(settings)[0], list(values)):
        yield _row(judge, varied, cuts, label)[0]


def _chosen_axis(
    settings: Settings, ious: Iterable[float] | None, sigmas: Iterable[float] | None
) -> tuple[str | None, tuple[float, ...]]:
    if ious is not None and sigmas is not None:
        raise InputError("A sweep varies either ious or sigmas, not both")
    if ious is not None:
        return "iou", _checked("iou", ious)
    return sweep_axis(settings) if sigmas is None else ("sigma", _checked("sigma", sigmas))


def _checked(setting: str, values: Any) -> tuple[float, ...]:
    """Refuse a bad value now, not when its row comes."""
    listed = list(values) if np.iterable(values) and not isinstance(values, str) else []
    if not listed:
        raise InputError(f"{setting}s must be a list of one number or more, not {values!r}")
    return tuple(getattr(Settings(**{setting: value}), setting) for value in listed)


def _vary(settings: Settings, axis: str | None, values: Sequence[float]) -> Iterator[Settings]:
    for done, value in enumerate(values):
        task.report("Sweeping", done, len(values))
        change: dict[str, Any] = {axis: value} if axis else {}
        yield replace(settings, **change)
    task.report("Sweeping", len(values), len(values))


def _row(
    judge: Judge, settings: Settings, scores: Sequence[float], label: int | None
) -> tuple[Row, set[Notice]]:
    """Where a higher score only cuts the kept boxes short, one pass serves the whole row."""
    dataset, parts, notices = judge.dataset, [], set[Notice]()
    for cuts in [scores] if cuts_prefix(settings) else [[score] for score in scores]:
        with _without_progress():
            judgement = judge.of_settings(replace(settings, score=min(cuts)))
        thresholds = cuts_at(dataset, settings, cuts)
        tables = judgement.tables(thresholds)
        parts.append((tables if label is None else tables.only(label)).overall())
        notices.update(judgement.notices(thresholds))
    row = {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}
    return row | {"fp_per_image": row["fp"] / (len(dataset) or np.nan)}, notices


def _without_progress() -> task.Task:
    """The current task, still cancellable. Progress is counted in rows, not within each pass."""
    quiet = task.Task()
    quiet.stop = task.current().stop
    return quiet
