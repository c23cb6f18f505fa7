"""The heat map of a sweep, and the goal on it."""

from dataclasses import replace
from functools import partial

import numpy as np
from PySide6.QtCore import QPointF

from nmsviewer.gui.panels.panel import Panel
from nmsviewer.gui.plots.heat_map import METRIC_TITLES, HeatMap
from nmsviewer.gui.state.snapshot import Snapshot
from nmsviewer.gui.state.store import State
from nmsviewer.gui.state.worker import Worker
from nmsviewer.gui.tune.one_class import narrowed
from nmsviewer.gui.widgets import ui
from nmsviewer.model import Array, Goal, InputError
from nmsviewer.tuning.bootstrap import has_enough_units, resampling_units
from nmsviewer.tuning.grid import score_grid, sweep_axis
from nmsviewer.tuning.search import Search
from nmsviewer.tuning.sweep import Row, sweep_rows


def _promised(now: Snapshot, scores: Array, values: Array) -> Array:
    """Return which cells meet the floor with the goal's confidence, as (values, scores)."""
    dataset, settings = narrowed(now)
    pooled = replace(now.goal, each_class=False, per_class=False)
    search = Search(dataset, settings, now.scoring, pooled)
    rows = np.abs(values[:, None] - search.grid.values).argmin(axis=1)
    columns = np.abs(scores[:, None] - search.grid.scores).argmin(axis=1)
    enough = has_enough_units(resampling_units(dataset), search.tally.objects_by_image)
    meets: Array = search.meets()[np.ix_(rows, columns)] & enough
    return meets


def _key(goal: Goal) -> str:
    if goal.held is None:
        return (
            "The ring marks the current settings, and the star the best. Click a cell to apply it."
        )
    floor = f"a {'pooled ' * goal.each_class}{goal.held} of {goal.floor:g}"
    sure = f" with {100 * goal.confidence:g}% confidence" if goal.confidence else ""
    return f"Grey cells miss {floor}{sure}. The star is the best of the rest."


class HeatPanel(Panel):
    """Sweeps on a worker, and fills in the heat map a row at a time. A click applies a cell."""

    def __init__(self, state: State) -> None:
        super().__init__(state)
        self._worker = Worker(self, state, "Heat map", delay=60)
        self._bounder = Worker(self, state, "Heat map", delay=60)
        self._promised: Array | None = None
        self._rows: list[Row] = []
        self._asked: object = None
        self._pointer: QPointF | None = None
        self._scores = self._values = np.zeros(1)
        self._key = ui.ElidedLabel("heat key", "muted")
        tip = "The metric that the colours show."
        self._metric = ui.ComboBox(
            "heat metric", "Metric", tip, METRIC_TITLES, lambda _: self._draw()
        )
        self._metric.setMinimumContentsLength(18)
        self._resume = ui.button("fill in", "Fill In", self._start, "Compute the heat map again.")
        self._resume.hide()
        self._map, self._readout = HeatMap(), ui.ElidedLabel("heat readout", "heading")
        top = ui.row(
            ui.label("Colour by"), self._metric, (self._readout, 1), self._resume, spacing=10
        )
        self.setLayout(ui.column(top, (self._map, 1), self._key, margin=10))

        self._map.hovered.connect(self._read_out)
        self._map.clicked.connect(
            lambda at: state.adjust(**self._map.settings_at(self._map.cell_at(at)))
        )
        for worker in (self._worker, self._bounder):
            worker.cancelled.connect(self._resume.show)
        state.watch(lambda now: self._map.set_theme(now.theme), "theme")
        state.watch(self._forget, "dataset")
        self.follow(self._follow, "scope", "settings", "scoring", "class_filter")
        self.follow(self._follow_goal, "goal")

    def _forget(self, now: Snapshot) -> None:
        self._worker.drop()
        self._bounder.drop()
        self._asked = None

    def _follow(self, now: Snapshot) -> None:
        """Sweep again, unless only a value on an axis changed: that just moves the mark."""
        axis = sweep_axis(now.settings)[0] or "iou"
        fixed = now.settings.at(0, axis, 1)
        asked = (now.scope, fixed, now.scoring, now.class_filter)
        if asked != self._asked:
            self._asked = asked
            self._start()
        self._map.mark_current(now.settings.score, getattr(now.settings, axis))
        self._read_out(self._pointer)

    def _follow_goal(self, now: Snapshot) -> None:
        self._metric.show_value(now.goal.target)
        self._key.setText(_key(now.goal))
        self._start_bounds()
        self._draw()

    def _start_bounds(self) -> None:
        """A confidence needs the scatter between images, which the sweep does not keep."""
        now, self._promised = self.state.now, None
        if now.goal.confidence and now.scope.truth is not None:
            work = partial(_promised, now, self._scores, self._values)
            self._bounder.submit(work, self._show_bounds, self._promise_nothing)
        else:
            self._bounder.drop()

    def _promise_nothing(self, error: Exception) -> None:
        if not (isinstance(error, InputError) and error.code == "no_truth"):
            self._bounder.show_error(error)
        self._show_bounds(np.zeros((len(self._values), len(self._scores)), bool))

    def _show_bounds(self, promised: Array) -> None:
        self._promised = promised
        self._draw()

    def _start(self) -> None:
        now = self.state.now
        axis, values = sweep_axis(now.settings)
        self._rows, self._values = [], np.array(values)
        self._scores = scores = np.array(score_grid(now.loaded))
        self._map.set_grid(scores, axis, self._values, now.settings)
        self._start_bounds()
        self._draw()
        self._resume.hide()
        if now.scope.truth is None:
            self._worker.drop()
            return
        work = partial(
            sweep_rows, now.scope, now.settings, now.scoring, scores, values, now.class_filter
        )
        self._worker.submit(work, self._add)

    def _add(self, metrics: Row) -> None:
        self._rows.append(metrics)
        self._draw()

    def _cells(self, metric: str) -> Array:
        cells = np.full((len(self._values), len(self._scores)), np.nan)
        for index, metrics in enumerate(self._rows):
            cells[index] = metrics.get(metric, np.nan)
        return cells

    def _draw(self) -> None:
        metric, goal = self._metric.currentData(), self.state.now.goal
        held = self._cells(goal.held or "F1")
        meets = held >= goal.floor if goal.held else None
        if goal.confidence:
            meets = np.zeros(held.shape, bool) if self._promised is None else self._promised
        self._map.draw(metric, self._cells(metric), meets, held)
        self._read_out(None)

    def _read_out(self, point: QPointF | None) -> None:
        self._pointer = point
        if point is not None:
            text = self._map.describe(self._map.cell_at(point))
        elif best := self._map.best:
            text = f"★ Best {self._map.describe(best)}"
        elif len(self._rows) < len(self._values) or (
            self.state.now.goal.confidence and self._promised is None
        ):
            text = ""
        elif np.isfinite(self._cells(self._metric.currentData())).any():
            text = "No cell meets the floor."
        else:
            text = "This metric is undefined here."
        self._readout.setText(text)
