"""The tables: by class, COCO's twelve metrics, and the variants."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import accumulate
from operator import attrgetter

import numpy as np

from nmsviewer.evaluation import Run
from nmsviewer.gui.panels.panel import Panel
from nmsviewer.gui.state.computations import METRICS, why_no_metrics
from nmsviewer.gui.state.fields import Computation, Field, on_request
from nmsviewer.gui.state.snapshot import Snapshot
from nmsviewer.gui.state.store import State
from nmsviewer.gui.widgets import ui
from nmsviewer.gui.widgets.heat_map import METRIC_TITLES
from nmsviewer.gui.widgets.table import SaveTable, TableView, ViewColumn
from nmsviewer.model import METHODS
from nmsviewer.present.sentences import describe_method, setting_title
from nmsviewer.present.tables import LEADING, class_table, format_change, metric_title
from nmsviewer.tuning.bootstrap import Difference, is_gain
from nmsviewer.tuning.comparison import MethodResult, compare_methods

_Fill = Callable[[TableView, Run, Run | None], None]
"""Fills a table from B and any A."""

_SUMMARY = {
    "AP": "Average precision, over match IoUs 0.50 to 0.95",
    "AP50": "Average precision, at a match IoU of 0.50",
    "AP75": "Average precision, at a match IoU of 0.75",
    "APs": "Average precision, of small objects, up to 32 × 32",
    "APm": "Average precision, of medium objects",
    "APl": "Average precision, of large objects, from 96 × 96",
    "AR1": "Average recall, with 1 box for each image and class",
    "AR10": "Average recall, with 10 boxes",
    "AR100": "Average recall, with as many as COCO's cap",
    "ARs": "Average recall, of small objects",
    "ARm": "Average recall, of medium objects",
    "ARl": "Average recall, of large objects",
}


def difference_columns(
    title: str,
    differences: Sequence[Difference | None],
    metrics: Sequence[str],
    met: Sequence[bool] | bool = True,
) -> list[ViewColumn]:
    """Return columns of differences in `metrics`, their intervals, and which exceed noise."""
    values = np.array([one and one.value for one in differences], float)
    intervals = [one and one.interval for one in differences]
    spans = [f"{one[0]:+z.3f} to {one[1]:+z.3f}" if one else "–" for one in intervals]
    return [
        ViewColumn(title, values, "ratio", "+00.000", partial(format_change, 0, kind="ratio")),
        ViewColumn("95% interval", np.array(spans), "ratio", "+0.000 to +0.000"),
        ViewColumn(
            "Verdict",
            np.where(met, np.array([*map(_verdict, differences, metrics)], str), "floor not met"),
            widest="too few images",
        ),
    ]


def _verdict(difference: Difference | None, metric: str) -> str:
    if difference is None:
        return "current"
    if difference.value is None:
        return "undefined"
    if difference.interval is None:
        return "too few images"
    if difference.within_noise:
        return "within noise"
    return "▲ better" if is_gain(metric, difference.interval[0]) else "▼ worse"


class TablePage(Panel):
    """A table, a line on what it covers, and a button that saves it as CSV."""

    def __init__(self, state: State, table: TableView, save: SaveTable) -> None:
        super().__init__(state)
        self._table, self._about = table, ui.ElidedLine("about the table", "muted")
        name = table.objectName().replace(" ", "-")
        as_csv = ui.button("save as csv", "Save as CSV…", lambda: save(name, table.cells()))
        self._top = ui.row((self._about, 1), as_csv, spacing=10)
        self._below = ui.column(self._top, (table, 1), margin=10)
        self.setLayout(self._below)


class _MetricsPage(TablePage):
    """A table that follows the newest metrics."""

    def __init__(self, state: State, table: TableView, save: SaveTable, fill: _Fill) -> None:
        super().__init__(state, table, save)
        self._fill = fill
        self.follow(self._show, METRICS, METRICS.status)

    def _show(self, now: Snapshot) -> None:
        ui.fade(self._table, now[METRICS.status].stale)
        if (result := now[METRICS]) is None:
            self._table.fill()
            self._about.setText(why_no_metrics(now))
        else:
            self._fill(self._table, result["B"], result.get("A"))
            how = "A, B and the change" if "A" in result else describe_method(result["B"].settings)
            self._about.setText(f"{now.coverage} · {how}")


class ClassMetrics(_MetricsPage):
    """The metrics of each class that counts."""

    def __init__(self, state: State, save: SaveTable) -> None:
        super().__init__(state, TableView("per class", "Metrics by class"), save, _fill_by_class)


class ProtocolMetrics(_MetricsPage):
    """COCO's twelve metrics, or VOC's one."""

    def __init__(self, state: State, save: SaveTable) -> None:
        table = TableView("summary", "The protocol's metrics", sortable=False)
        super().__init__(state, table, save, _fill_summary)


def _fill_by_class(table: TableView, run: Run, a: Run | None) -> None:
    by_class, ids = class_table(run), run.dataset.classes.ids
    order = np.argsort(-run.evaluation.per_class["objects"], kind="stable")
    counting = np.isin(ids, list(run.settings.only_classes or ids))
    table.fill(
        ViewColumn.of(by_class["class"]),
        ViewColumn.of(by_class["objects"]),
        *(
            ViewColumn.of(by_class[k], widest="A 0.000", of_a=a and a.evaluation.per_class[k])
            for k in LEADING
        ),
        order=order[counting[order]],
    )


def _fill_summary(table: TableView, run: Run, a: Run | None) -> None:
    coco = run.scoring.protocol == "coco"
    meanings = _SUMMARY if coco else {"AP": "Average precision at the match IoU"}
    values, *of_a = (
        np.array([side.evaluation.metrics[name] for name in meanings], float)
        for side in filter(None, (run, a))
    )
    over = "Kept boxes" if run.scoring.ap_over == "kept" else "All scores"
    table.fill(
        ViewColumn("Meaning", np.array(list(meanings.values()))),
        ViewColumn("Metric", np.array(list(meanings)), widest="AR1000"),
        *ViewColumn(over, values, "ratio", of_a=of_a[0] if a else None).apart(),
    )


_TRY_ALL = Field[object](None, attrgetter("scope", "scoring", "goal"))


def _try_variants(now: Snapshot) -> Iterator[list[MethodResult]]:
    """Yield the variants that are done, after each one."""
    results = compare_methods(now.to_search(), now.goal)
    yield from accumulate([result] for result in results)


_VARIANTS: Computation[list[MethodResult]] = on_request(_try_variants, _TRY_ALL, "Variants")


class Variants(TablePage):
    """Each variant at its own best for the goal. Choosing a row that meets the floor applies it."""

    def __init__(self, state: State, save: SaveTable) -> None:
        super().__init__(state, TableView("variants", "Variants"), save)
        self._table.chosen.connect(self._apply)
        start = ui.button(
            "try every variant",
            "Try Every Variant",
            lambda: state.set({_TRY_ALL: object()}),
            role="primary",
        )
        tip = "Which columns to show. The CSV has them all."
        views = {"gain": "Gain", "cost": "AP and time"}
        self._view = ui.ComboBox("variant columns", "Columns", tip, views, self._show_columns)
        self._top.insertWidget(0, start)
        self._top.insertWidget(2, self._view)
        self.follow(self._describe, "scope", "goal")
        self.follow(self._fill, _VARIANTS)

    def _describe(self, now: Snapshot) -> None:
        self._about.setText(f"Each at {now.goal}, on a coarse grid: {now.coverage}.")

    def _apply(self, index: int) -> None:
        if (rows := self.state.now[_VARIANTS]) and rows[index].met:
            self.state.edit(settings=rows[index].settings)

    def _fill(self, now: Snapshot) -> None:
        rows, images = now[_VARIANTS], len(now.scope)
        if not rows:
            self._table.fill()
            return

        def values(get: Callable[[MethodResult], float | None]) -> np.ndarray:
            return np.array([get(one) for one in rows], float)

        def parameter(name: str) -> ViewColumn:
            chosen = values(lambda v: v.settings.parameters.get(name))
            return ViewColumn(setting_title(name), chosen, "threshold")

        titles = [one.title for one in rows]
        metric, gains = now.goal.target, [one.gain for one in rows]
        axes = dict.fromkeys(method.axis for method in METHODS.values() if method.axis)
        self._table.fill(
            ViewColumn("Variant", np.array(titles)),
            *map(parameter, ("score", *axes)),
            ViewColumn(METRIC_TITLES[metric], values(lambda v: v.value), "ratio"),
            *difference_columns("Gain", gains, [metric] * len(gains), [v.met for v in rows]),
            ViewColumn(
                metric_title("AP", now.scoring_in_force, mean=now.class_filter is None),
                values(lambda v: v.ap),
                "ratio",
            ),
            ViewColumn("ms an image", values(lambda v: 1000 * v.seconds / images), "ratio"),
            ViewColumn(
                "Overlaps", values(lambda v: v.comparisons).astype(int), "count", "00,000,000"
            ),
        )
        self._show_columns()

    def _show_columns(self, _: object = None) -> None:
        """Show the three columns of the gain or the three after them: both do not fit."""
        for place, column in enumerate(range(len(self._table.columns))[-6:]):
            self._table.setColumnHidden(column, place // 3 != self._view.currentIndex())
