"""The page that sets B against A, overall and by class, with the test of noise."""

from collections.abc import Callable, Sequence
from functools import partial
from operator import attrgetter

import numpy as np

from nmsviewer.gui.panels.panel import Panel
from nmsviewer.gui.panels.sides import model_button
from nmsviewer.gui.state.fields import Computation
from nmsviewer.gui.state.opened import model_names
from nmsviewer.gui.state.snapshot import Snapshot
from nmsviewer.gui.state.store import State
from nmsviewer.gui.tune.tables import difference_columns
from nmsviewer.gui.widgets import ui
from nmsviewer.gui.widgets.table import SaveTable, TableView, ViewColumn
from nmsviewer.model import Array
from nmsviewer.present.sentences import comparison_verdict, gained_and_lost
from nmsviewer.present.tables import class_table, common_classes, metric_title
from nmsviewer.tuning.bootstrap import METRICS, Difference
from nmsviewer.tuning.comparison import Comparison, compare_models, shown_metrics

_OFFER = "Compare with another model on the same images, or with other settings."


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
        self._latency = ui.label(wrap=True, name="latency")
        self._objects = ui.ElidedLabel("gained and lost")
        errors = ui.button("see in errors", "See in Errors", partial(state.set, workspace="errors"))
        self._classes = TableView("models by class", "B against A, by class")
        tip = "The metric that is compared by class."
        self._metric = ui.ComboBox(
            "model metric",
            "Metric",
            tip,
            {},
            lambda _: self._fill(state.now),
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
        if status.cancelled:
            self._verdict.setText("Cancelled. Change a setting to go on.")
        elif now[_COMPARISON] is None:
            self._verdict.setText(status.problem or ("Comparing…" if status.waiting else _OFFER))

    def _fill(self, now: Snapshot) -> None:
        comparison = now[_COMPARISON]
        self._tables.setVisible(comparison is not None)
        if comparison is None:
            return
        goal, runs, metrics = now.goal, (comparison.a, comparison.b), shown_metrics(now.goal)
        self._verdict.setText(comparison_verdict(comparison, goal))
        timed = [f"{run.name} takes {run.dataset.latency}." for run in runs if run.dataset.latency]
        self._latency.setText(" ".join(timed))
        self._latency.setVisible(bool(timed and now.models))
        titles = [metric_title(k, now.scoring_in_force) for k in metrics]
        figures = [goal.with_cost(run.evaluation.metrics) for run in runs]
        values = [np.array([of_side[k] for k in metrics], float) for of_side in figures]
        self._overall.fill(
            ViewColumn(now.coverage, np.array(titles)),
            *_sides(values, [comparison.difference[k] for k in metrics], metrics),
        )
        self._overall.fit_rows(len(metrics))
        self._objects.setText(gained_and_lost(comparison))

        metric, table = self._metric.currentData(), class_table(comparison.b)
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
