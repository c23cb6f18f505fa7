"""The page that sets B against A, overall and by class, with the test of noise."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from operator import attrgetter

import numpy as np

from nmsviewer.gui.panels.panel import Panel
from nmsviewer.gui.panels.sides import model_button
from nmsviewer.gui.state.fields import Computation
from nmsviewer.gui.state.metrics import metrics_of
from nmsviewer.gui.state.models import model_names
from nmsviewer.gui.state.snapshot import Snapshot
from nmsviewer.gui.state.store import State
from nmsviewer.gui.text import ap_title, format_count, format_metric
from nmsviewer.gui.tune.tables import difference_columns
from nmsviewer.gui.widgets import ui
from nmsviewer.gui.widgets.table import Column, SaveTable, Table
from nmsviewer.model import Array
from nmsviewer.tuning.bootstrap import Difference
from nmsviewer.tuning.compare_models import Side
from nmsviewer.tuning.comparison import Comparison, compare_models, shown_metrics

_OFFER = "Compare with another model on the same images, or with other settings."
_TITLES = {
    "F1": "F1",
    "precision": "Precision",
    "recall": "Recall",
    "AP": "AP",
    "count_error": "Count error",
}


def _compare(now: Snapshot) -> Comparison:
    names = model_names(now.pinned_scope, now.scope) if now.models else ("pinned", "current")
    setups = zip(names, now.sides_in_scope.values(), strict=True)
    a, b = (Side(name, setup.dataset, setup.settings) for name, setup in setups)
    return compare_models(a, b, now.scoring_in_force)


_COMPARISON = Computation(
    _compare,
    attrgetter("sides_in_scope"),
    subject=attrgetter("scope"),
    when=lambda now: now.pinned and now.scope.truth is not None,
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
            "other settings", "Other Settings", lambda: state.set(pinned=state.now.settings)
        )
        self._offer = ui.holding(ui.row(self._model, pin, ui.STRETCH))
        self._overall = Table("models", "B against A", sortable=False)
        self._objects = ui.ElidedLabel("gained and lost")
        errors = ui.button("see in errors", "See in Errors", partial(state.set, workspace="errors"))
        self._classes = Table("models by class", "B against A, by class")
        self._classes.chosen.connect(lambda label: state.set(class_filter=label))
        tip = "The metric that is compared by class."
        self._metric = ui.ComboBox(
            "model metric", "Metric", tip, _TITLES, lambda _: self._fill(state.now)
        )
        self._metric.setMinimumContentsLength(9)
        as_csv = ui.button(
            "save as csv", "Save as CSV…", lambda: save("models", self._classes.cells())
        )
        by_class = ui.row(ui.label("By class:"), self._metric, ui.STRETCH, as_csv)
        objects = ui.row((self._objects, 1), errors)
        self._tables = ui.holding(ui.column(self._overall, objects, by_class, (self._classes, 1)))
        parts = self._verdict, self._offer, (self._tables, 1000), ui.STRETCH
        self.setLayout(ui.column(*parts, margin=10))
        self.follow(lambda now: self._metric.show_value(now.goal.target), "goal")
        self.follow(self._show_status, _COMPARISON.status, "pinned", "loaded")
        self.follow(self._fill, _COMPARISON, "goal", "class_filter")

    def _show_status(self, now: Snapshot) -> None:
        status = now[_COMPARISON.status]
        self._offer.setVisible(now.pinned is None)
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
        shown = _of_class(comparison, now.class_filter)
        self._verdict.setText(shown.verdict(now.goal))
        titles = _TITLES | {"AP": ap_title(now.scoring_in_force, mean=now.class_filter is None)}
        metrics = shown_metrics(now.goal)
        values = [np.array([of.metrics[k] for k in metrics], float) for of in shown.evaluations]
        self._overall.fill(
            Column(now.coverage, np.array([titles[name] for name in metrics]), text=True),
            *_sides(values, [shown.difference[name] for name in metrics], metrics),
        )
        self._overall.fit_rows(len(metrics))
        gained, lost = len(shown.gained), len(shown.lost)
        self._objects.setText(f"Objects found only by B: {gained:,}. Only by A: {lost:,}.")

        metric, objects = self._metric.currentData(), shown.evaluations[1].per_class["objects"]
        values = [of.per_class[metric] for of in shown.evaluations]
        self._classes.fill(
            Column("Class", np.array(shown.b.dataset.classes.names, object), text=True),
            Column("Objects", objects, format_count),
            *_sides(
                values, [of_class[metric] for of_class in shown.by_class], [metric] * len(objects)
            ),
            order=np.argsort(-objects, kind="stable")[: np.count_nonzero(objects)],
        )
        self._classes.mark(now.class_filter, scroll=False)


def _sides(
    values: Sequence[Array], differences: Sequence[Difference], metrics: Sequence[str]
) -> list[Column]:
    sides = [Column(k, of, format_metric, "00.000") for k, of in zip("AB", values, strict=True)]
    return [*sides, *difference_columns("B − A", differences, metrics)]


def _of_class(comparison: Comparison, label: int | None) -> Comparison:
    """Return the comparison with one class's metrics and objects in place of the overall ones."""
    if label is None or (truth := comparison.b.dataset.truth) is None:
        return comparison
    a, b = (replace(of, metrics=dict(metrics_of(of, label))) for of in comparison.evaluations)
    gained, lost = (k[truth.labels[k] == label] for k in (comparison.gained, comparison.lost))
    difference = comparison.by_class[label]
    return replace(comparison, evaluations=(a, b), difference=difference, gained=gained, lost=lost)
