"""Results as tables, which the command line, the window and HTML only lay out."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from numbers import Integral
from typing import Any, Literal

import numpy as np
from tabulate import tabulate

from nmsviewer.diagnosis.errors import MatrixAgreement
from nmsviewer.evaluation import Run
from nmsviewer.evaluation.confusion import confusion_cells
from nmsviewer.model import METHODS, Array, Goal, Scoring
from nmsviewer.model.goal import LOWER_IS_BETTER, metric_noun
from nmsviewer.model.slices import slices_of
from nmsviewer.model.text import format_metric, format_threshold
from nmsviewer.tuning.comparison import Comparison
from nmsviewer.tuning.search import OwnBest

CellKind = Literal["text", "id", "count", "ratio", "threshold", "difference"]

COUNTS = ("images", "objects", "kept", "tp", "fp", "fn")
LEADING = ("tp", "fp", "fn", "precision", "recall", "F1", "AP")
"""The metrics that a table of runs or of classes shows."""
_TITLES = {"tp": "TP", "fp": "FP", "fn": "FN"}


@dataclass(frozen=True, eq=False)
class Column:
    """Values under a heading. None and NaN are undefined."""

    key: str
    """The column's name in JSON, in CSV and on the command line."""
    title: str
    """The column's heading in the window and in a page."""
    values: Sequence[Any] | Array
    kind: CellKind = "text"


@dataclass(frozen=True, eq=False)
class Table:
    """Columns of equal length."""

    columns: Sequence[Column]

    def __getitem__(self, key: str) -> Column:
        return next(column for column in self.columns if column.key == key)

    def __len__(self) -> int:
        return len(self.columns[0].values)

    def only(self, *keys: str) -> "Table":
        """Return the columns with these keys, in that order."""
        return Table([self[key] for key in keys])

    def take(self, rows: Iterable[int]) -> "Table":
        """Return the rows at these positions."""
        rows = list(rows)
        return Table([replace(c, values=[c.values[row] for row in rows]) for c in self.columns])

    @property
    def keys(self) -> list[str]:
        return [column.key for column in self.columns]

    @property
    def rows(self) -> list[list[Any]]:
        """The values row by row, as Python's own types, with None for NaN."""
        columns = (
            [value.item() if isinstance(value, np.generic) else value for value in column.values]
            for column in self.columns
        )
        return [[None if v != v else v for v in row] for row in zip(*columns, strict=True)]


def format_cell(
    value: Any, kind: CellKind | None = None, decimals: int = 3, dash: str = "–"
) -> str:
    """Return text as it is, a count as "1,234", a ratio as "0.500", and a dash if undefined."""
    if isinstance(value, str):
        return value
    if value is None or value != value:
        return dash
    if kind == "id":
        return str(value)
    if kind == "threshold":
        return format_threshold(round(float(value), 6))
    if kind == "count" or (kind is None and isinstance(value, Integral)):
        return f"{int(value):,}"
    return format_metric(value, decimals)


def table_text(table: Table, style: Literal["plain", "html"] = "plain") -> str:
    """Return a table under its titles, as aligned text or as HTML."""
    kinds = [column.kind for column in table.columns]
    rows = [[*map(format_cell, row, kinds)] for row in table.rows]
    sides = ["left" if kind == "text" else "right" for kind in kinds] if rows else None
    titles = [column.title for column in table.columns]
    return str(tabulate(rows, titles, style, colalign=sides, disable_numparse=True))


def format_change(a: Any, b: Any, kind: CellKind = "count") -> str:
    """Return B less A with its sign, such as "+1,204" or "-0.012", or a dash if undefined."""
    if a is None or b is None or np.isnan(b - a):
        return "–"
    return f"{int(b - a):+,}" if kind == "count" else f"{b - a:+z.3f}"


def from_a_to_b(a: int, b: int) -> str:
    """Return two counts and their difference: "170 → 367 (+197)"."""
    return f"{a:,} → {b:,} ({format_change(a, b)})"


def metric_title(metric: str, scoring: Scoring | None = None, *, mean: bool = True) -> str:
    """Return a metric's heading. With `scoring`, AP's names its IoUs: "mAP@0.5:0.95".

    That is the `mean` over classes. The AP of one class is "AP@0.5:0.95".
    """
    if metric == "AP" and scoring:
        ious = "0.5:0.95" if scoring.protocol == "coco" else f"{scoring.match_iou:g}"
        return f"mAP@{ious}" if mean else f"AP@{ious}"
    noun = metric_noun(metric).replace("_", " ")
    return _TITLES.get(metric) or noun[0].upper() + noun[1:]


def metric_column(
    metric: str, values: Sequence[Any] | Array, scoring: Scoring | None = None, *, mean: bool = True
) -> Column:
    """Return the column of one metric."""
    kind: CellKind = "count" if metric in COUNTS else "ratio"
    return Column(metric, metric_title(metric, scoring, mean=mean), values, kind)


def metric_columns(
    metrics: Iterable[str], rows: Sequence[Mapping[str, Any]], scoring: Scoring | None = None
) -> list[Column]:
    """Return a column for each of `metrics`, with a row for each of some runs' results."""
    return [metric_column(name, [row[name] for row in rows], scoring) for name in metrics]


def class_table(run: Run) -> Table:
    """Return a row for each class, in order of id: its thresholds, its objects and its metrics."""
    classes, settings = run.dataset.classes, run.settings
    scores = [settings.class_score.get(id, settings.score) for id in classes.ids]
    ious = [settings.class_iou.get(id, settings.iou) for id in classes.ids]
    shown_ious = ious if "iou" in settings.parameters else [None] * len(ious)
    metrics = run.evaluation.per_class.items()
    columns = [
        Column("id", "Id", classes.ids, "id"),
        Column("class", "Class", classes.names),
        Column("score", "Score", scores, "threshold"),
        Column("iou", "NMS IoU", shown_ious, "threshold"),
        *(metric_column(name, values, run.scoring, mean=False) for name, values in metrics),
    ]
    return Table(columns)


def slice_table(run: Run, goal: Goal, own_best: Mapping[str, OwnBest] | None = None) -> Table:
    """Return a row for each slice, the worst for the goal first.

    With `own_best`, it also has each slice's own best thresholds, and what they would gain.
    """
    names, slice_of_image = slices_of(run.dataset, by := run.scoring.by or "")
    rows = [goal.with_cost(run.slices[name].metrics) for name in names]
    shown = dict.fromkeys([*LEADING, "fp_per_image", *goal.metrics])
    columns = [
        Column(by, by, names),
        metric_column("images", np.bincount(slice_of_image)),
        metric_column("objects", [row["tp"] + row["fn"] for row in rows]),
        *metric_columns(shown, rows, run.scoring),
    ]
    values = {name: np.array([row[name] for row in rows], float) for name in goal.metrics}
    sign = 1 if goal.target in LOWER_IS_BETTER else -1
    if own_best:
        own = [own_best.get(name) for name in names]
        best = np.array([one.value if one and one.met else np.nan for one in own])
        for name in filter(None, ("score", METHODS[run.settings.method].axis)):
            chosen = [getattr(one.settings, name) if one and one.met else None for one in own]
            title = f"Own {'IoU' if name == 'iou' else name}"
            columns.append(Column(f"own {name}", title, chosen, "threshold"))
        gains = sign * (np.nan_to_num(values[goal.target]) - best)
        columns.append(Column("gain", f"{metric_title(goal.target)} gain", gains, "ratio"))
    excesses = [np.fmax(limit.excess(values[limit.metric]), 0) for limit in goal.limits]
    if goal.limits:
        marks = ["missed" if is_past else "" for is_past in np.any(excesses, axis=0)]
        columns.insert(1, Column("limit", "Limit", marks))
    return Table(columns).take(np.lexsort(-np.array([sign * values[goal.target], *excesses])))


def common_classes(run: Run) -> Array:
    """Return the labels that have objects, the most common first."""
    objects = run.evaluation.per_class["objects"]
    return np.argsort(-objects, kind="stable")[: np.count_nonzero(objects)]


def difference_table(comparison: Comparison) -> Table:
    """Return B minus A in each metric, with a row for each class, and a last one for all."""
    run, rows = comparison.b, [*comparison.by_class, comparison.difference]
    objects = run.evaluation.per_class["objects"]
    columns = [
        Column("class", "Class", [*run.dataset.classes.names, "all"]),
        metric_column("objects", np.append(objects, objects.sum())),
    ]
    for metric in comparison.difference:
        title = metric_title(metric, run.scoring, mean=False)
        columns.append(Column(metric, title, [row[metric] for row in rows], "difference"))
    return Table(columns)


def slice_difference_table(comparison: Comparison, goal: Goal) -> Table:
    """Return the goal's metrics of A and B in each slice, with B's worst against A first."""
    names, by = [*comparison.b.slices], comparison.b.scoring.by or ""
    columns = [Column(by, by, names)]
    for metric in goal.metrics:
        of_a, of_b = (
            np.array([goal.with_cost(one.metrics)[metric] for one in run.slices.values()], float)
            for run in (comparison.a, comparison.b)
        )
        for side, values in (("A", of_a), ("B", of_b), ("B − A", of_b - of_a)):
            key = f"{metric} {side.replace(' − ', '-')}"
            columns.append(Column(key, f"{metric_title(metric)}, {side}", values, "ratio"))
    change = np.asarray(columns[-1].values) * (-1 if goal.target in LOWER_IS_BETTER else 1)
    return Table(columns).take(np.argsort(change, kind="stable"))


def latency_columns(runs: Sequence[Run]) -> list[Column]:
    """Return each model's time for an image and its device, if `detect` measured any of them."""
    timed = [run.dataset.latency for run in runs]
    if not any(timed):
        return []
    times = [one and f"{one.milliseconds:,.1f}" for one in timed]
    devices = [one and one.device for one in timed]
    return [Column("ms an image", "ms an image", times, "ratio"), Column("on", "On", devices)]


def confusion_table(run: Run) -> Table:
    """Return the confusion matrix's errors, largest first: a list stays readable at 80 classes."""
    true, predicted, counts = confusion_cells(run)
    names = np.array([*run.dataset.classes.names, "(background)"], object)
    columns = [
        Column("true class", "True class", names[true]),
        Column("found as", "Found as", names[predicted]),
        Column("count", "Count", counts, "count"),
    ]
    order = np.argsort(-counts, kind="stable")
    return Table(columns).take(k for k in order if true[k] != predicted[k])


def agreement_table(agreement: MatrixAgreement) -> Table:
    """Return the steps from the causes' count of errors between classes to the matrix's."""
    steps, misses, false_positives = zip(*agreement.rows, strict=True)
    counts = Column("FN", "FN", misses, "count"), Column("FP", "FP", false_positives, "count")
    return Table([Column("", "", steps), *counts])
