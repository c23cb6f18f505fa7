"""The pages that tell a difference from noise: B against A, and each variant against B."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from itertools import accumulate
from operator import attrgetter

import numpy as np

from nmsviewer.gui.panels.panel import Panel
from nmsviewer.gui.panels.sides import model_button
from nmsviewer.gui.state.fields import Computation, Field, on_request
from nmsviewer.gui.state.opened import model_names
from nmsviewer.gui.state.snapshot import Snapshot
from nmsviewer.gui.state.store import State
from nmsviewer.gui.tune.tables import TablePage
from nmsviewer.gui.widgets import ui
from nmsviewer.gui.widgets.plot import METRIC_TITLES
from nmsviewer.gui.widgets.table import SaveTable, TableView, ViewColumn
from nmsviewer.model import METHODS, Array
from nmsviewer.present.sentences import comparison_verdict, gained_and_lost, setting_title
from nmsviewer.present.tables import class_table, common_classes, format_change, metric_title
from nmsviewer.tuning.bootstrap import METRICS, Difference, is_gain
from nmsviewer.tuning.comparison import (
    Comparison,
    MethodResult,
    compare_methods,
    compare_models,
    shown_metrics,
)

_OFFER = "Compare with another model on the same images, or with other settings."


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


def _compare(now: Snapshot) -> Comparison:
    a, b = now.runs_in_scope.values()
    names = model_names(a.dataset, b.dataset) if now.models else ("pinned", "current")
    return compare_models(a.named(names[0]), b.named(names[1]), now.goal)


_COMPARISON = Computation(
    _compare,
    lambda now: (now.runs_in_scope, now.goal),
    subject=attrgetter("scope"),
    when=lambda now: now.baseline and now.scope.truth is not None,
    quiet=True,
    title="Comparing",
    delay=120,
)


class ModelsPanel(Panel):
    """Shows B minus A as the settings change. `ask` opens another model."""

    def __init__(self, state: State, save: SaveTable, ask: Callable[[str], None]) -> None:
        super().__init__(state)
        self._verdict = ui.label(role="heading", wrap=True, name="comparison")
        self._model = model_button(ask)
        pin = ui.button(
            "other settings", "Other Settings", lambda: state.set(baseline=state.now.settings)
        )
        self._offer = ui.holding(ui.row(self._model, pin, ui.STRETCH))
        self._overall = TableView("models", "B against A", sortable=False)
        self._latency = ui.Note("latency")
        self._objects = ui.ElidedLabel("gained and lost")
        errors = ui.button("see in errors", "See in Errors", partial(state.set, workspace="errors"))
        self._classes = TableView("models by class", "B against A, by class")
        tip = "The metric that is compared by class."
        self._metric = ui.ComboBox(
            "model metric", "Metric", tip, {}, lambda _: self._fill(state.now)
        )
        self._metric.setMinimumContentsLength(9)
        as_csv = ui.button(
            "save as csv", "Save as CSV…", lambda: save("models", self._classes.cells())
        )
        by_class = ui.row(ui.label("By class:"), self._metric, ui.STRETCH, as_csv)
        objects = ui.row((self._objects, 1), errors)
        self._tables = ui.holding(
            ui.column(self._overall, self._latency, objects, by_class, (self._classes, 1))
        )
        parts = self._verdict, self._offer, (self._tables, 1000), ui.STRETCH
        self.setLayout(ui.column(*parts, margin=10))
        self.follow(self._offer_metrics, "goal")
        self.follow(self._show_status, _COMPARISON.status, "baseline", "loaded")
        self.follow(self._fill, _COMPARISON, "goal")

    def _offer_metrics(self, now: Snapshot) -> None:
        self._metric.offer(
            {k: metric_title(k) for k in METRICS if k != "cost" or now.goal.miss_cost}
        )
        self._metric.show_value(now.goal.target)

    def _show_status(self, now: Snapshot) -> None:
        status = now[_COMPARISON.status]
        self._offer.setVisible(now.baseline is None)
        self._model.setVisible(now.loaded.source is not None)
        for part in (self._verdict, self._overall, self._classes):
            part.setDisabled(status.stale)
        if now[_COMPARISON] is None:
            self._verdict.setText(status.in_words("Comparing…", _OFFER))

    def _fill(self, now: Snapshot) -> None:
        comparison = now[_COMPARISON]
        self._tables.setVisible(comparison is not None)
        if comparison is None:
            return
        goal, runs, metrics = now.goal, (comparison.a, comparison.b), shown_metrics(now.goal)
        self._verdict.setText(comparison_verdict(comparison, goal))
        timed = [f"{run.name} takes {run.dataset.latency}." for run in runs if run.dataset.latency]
        self._latency.say(" ".join(timed) if now.models else "")
        titles = [metric_title(k, now.scoring_in_force) for k in metrics]
        figures = [goal.with_cost(run.evaluation.metrics) for run in runs]
        values = [np.array([of_side[k] for k in metrics], float) for of_side in figures]
        self._overall.fill(
            ViewColumn.of_texts(now.coverage, titles),
            *_sides(values, [comparison.difference[k] for k in metrics], metrics),
        )
        self._overall.fit_rows(len(metrics))
        self._objects.setText(gained_and_lost(comparison))

        metric, table = self._metric.value, class_table(comparison.b)
        values = [goal.with_cost(run.evaluation.per_class)[metric] for run in runs]
        differences = [of_class[metric] for of_class in comparison.by_class]
        self._classes.fill(
            *map(ViewColumn.of, table.only("class", "objects").columns),
            *_sides(values, differences, [metric] * len(differences)),
            order=common_classes(comparison.b),
        )


def _sides(
    values: Sequence[Array], differences: Sequence[Difference], metrics: Sequence[str]
) -> list[ViewColumn]:
    sides = [ViewColumn(k, of, "ratio", "00.000") for k, of in zip("AB", values, strict=True)]
    return [*sides, *difference_columns("B − A", differences, metrics)]


_TRY_ALL = Field[object](None, attrgetter("scope", "scoring", "goal"))


def _try_variants(now: Snapshot) -> Iterator[list[MethodResult]]:
    """Yield the variants that are done, after each one."""
    results = compare_methods(now.to_search(), now.goal)
    yield from accumulate([result] for result in results)


_VARIANTS: Computation[list[MethodResult]] = on_request(_try_variants, _TRY_ALL, "Variants")


class Variants(TablePage):
    """Each variant at its own best for the goal. Choosing a row that meets the floor applies it."""

    def __init__(self, state: State, save: SaveTable) -> None:
        start = ui.button(
            "try every variant",
            "Try Every Variant",
            lambda: state.set({_TRY_ALL: object()}),
            role="primary",
        )
        tip = "Which columns to show. The CSV has them all."
        views = {"gain": "Gain", "cost": "AP and time"}
        view = ui.ComboBox(
            "variant columns", "Columns", tip, views, lambda _: self._fill(state.now)
        )
        super().__init__(state, save, TableView("variants", "Variants"), start, view)
        self._view = view
        self._table.chosen.connect(self._apply)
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

        def ratios(title: str, values: Iterable[float | None]) -> ViewColumn:
            return ViewColumn(title, np.array([*values], float), "ratio")

        metric, gains = now.goal.target, [one.gain for one in rows]
        columns = [ViewColumn.of_texts("Variant", (one.title for one in rows))]
        for name in dict.fromkeys(["score", *filter(None, (m.axis for m in METHODS.values()))]):
            chosen = np.array([one.settings.parameters.get(name) for one in rows], float)
            columns.append(ViewColumn(setting_title(name), chosen, "threshold"))
        columns.append(ratios(METRIC_TITLES[metric], (one.value for one in rows)))
        gain = difference_columns("Gain", gains, [metric] * len(rows), [one.met for one in rows])
        ap = metric_title("AP", now.scoring_in_force, mean=now.class_filter is None)
        cost = [
            ratios(ap, (one.ap for one in rows)),
            ratios("ms an image", (1000 * one.seconds / images for one in rows)),
            ViewColumn(
                "Overlaps", np.array([one.comparisons for one in rows]), "count", "00,000,000"
            ),
        ]
        self._table.fill(*columns, *gain, *cost)
        for index, column in enumerate(self._table.columns):  # both groups would not fit
            self._table.setColumnHidden(
                index, column in (cost if self._view.value == "gain" else gain)
            )
