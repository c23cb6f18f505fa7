"""The heat map of a sweep, and the goal on it."""

from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np
from PySide6.QtCore import QPointF

from nmsviewer.deploy.tuning import fitted_to_target
from nmsviewer.gui.panels.panel import Panel
from nmsviewer.gui.plots.heat_map import METRIC_TITLES, HeatMap
from nmsviewer.gui.state.snapshot import Snapshot
from nmsviewer.gui.state.store import State
from nmsviewer.gui.state.worker import Worker
from nmsviewer.gui.tune.one_class import goal_of, narrowed
from nmsviewer.gui.widgets import ui
from nmsviewer.model import Array, Goal, InputError
from nmsviewer.tuning.grid import score_grid, sweep_axis
from nmsviewer.tuning.objective import Star
from nmsviewer.tuning.search import Search
from nmsviewer.tuning.sweep import Row, Sweep, sweep_rows


class _Found(NamedTuple):
    """What the search behind the Tune button says of the heat map."""

    asked: object
    search: Search
    star: Star | None
    promised: Array | None
    """Which cells meet the floor with the goal's confidence, as (values, scores)."""


def _search(
    now: Snapshot, goal: Goal, scores: Array, values: Array, earlier: _Found | None
) -> _Found:
    """Search as the Tune button would. From another cell of the same grid, only ties can change."""
    dataset, settings = narrowed(now)
    settings, scoring, goal, _ = fitted_to_target(dataset, settings, now.scoring_in_force, goal)
    axis = sweep_axis(settings)[0] or "iou"
    off_grid = {settings.score} - {*scores[1:]}, {getattr(settings, axis)} - {*values}
    asked = now.scope, settings.at(0, axis, 1), scoring, goal, off_grid
    if earlier and earlier.asked == asked:
        return earlier._replace(star=earlier.search.starting_from(settings).star())
    search, promised = Search(dataset, settings, scoring, goal), None
    if goal.confidence:  # it needs the scatter between images, which the sweep does not keep
        pooled = replace(goal, each_class=False, per_class=False)
        of_map = search if pooled == goal else Search(dataset, settings, scoring, pooled)
        rows = np.abs(values[:, None] - of_map.grid.values).argmin(axis=1)
        columns = np.abs(scores[:, None] - of_map.grid.scores).argmin(axis=1)
        promised = of_map.meets()[np.ix_(rows, columns)]
    return _Found(asked, search, search.star(), promised)


def _key(goal: Goal) -> str:
    if goal.constraint is None:
        return (
            "The ring marks the current settings, and the star the best. Click a cell to apply it."
        )
    floor = f"a {'pooled ' * goal.each_class}{goal.constraint} of {goal.floor:g}"
    sure = f" with {100 * goal.confidence:g}% confidence" if goal.confidence else ""
    return f"Grey cells miss {floor}{sure}. The star is what Tune chooses."


class HeatPanel(Panel):
    """Sweeps on a worker, and fills in the heat map a row at a time. A click applies a cell."""

    def __init__(self, state: State) -> None:
        super().__init__(state)
        self._worker = Worker(self, state, "Heat map", delay=60)
        self._searcher = Worker(self, state, "Heat map", delay=60)
        self._found: _Found | None = None
        self._earlier: _Found | None = None
        """The last search that ended, for the next to reuse."""
        self._rows: list[Row] = []
        self._asked: object = None
        self._pointer: QPointF | None = None
        self._scores = self._values = np.zeros(1)
        self._key = ui.ElidedLabel("heat key", "muted")
        tip = "The metric that the colours show."
        self._metric = ui.ComboBox(
            "heat metric", "Metric", tip, METRIC_TITLES, lambda _: self._draw()
        )
        self._metric.setMinimumContentsLength(22)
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
        for worker in (self._worker, self._searcher):
            worker.cancelled.connect(self._resume.show)
        state.watch(lambda now: self._map.set_theme(now.theme), "theme")
        state.watch(self._forget, "dataset")
        self.follow(self._follow, "scope", "settings", "scoring", "class_filter")
        self.follow(self._follow_goal, "goal")

    def _forget(self, now: Snapshot) -> None:
        self._worker.drop()
        self._searcher.drop()
        self._asked = self._found = self._earlier = None

    def _follow(self, now: Snapshot) -> None:
        """Sweep again, unless only a value on an axis changed: that just moves the mark."""
        axis = sweep_axis(now.settings)[0] or "iou"
        fixed = now.settings.at(0, axis, 1)
        asked = (now.scope, fixed, now.scoring_in_force, now.class_filter)
        if asked != self._asked:
            self._asked = asked
            self._sweep()
        self._start_search()

    def _follow_goal(self, now: Snapshot) -> None:
        self._metric.show_value(now.goal.target)
        self._key.setText(_key(now.goal))
        self._start_search()

    def _start_search(self) -> None:
        now, earlier, self._found = self.state.now, self._found or self._earlier, None
        self._earlier = earlier
        if now.scope.truth is not None:
            work = partial(_search, now, goal_of(now), self._scores, self._values, earlier)
            self._searcher.submit(work, self._show_found, self._find_nothing)
        self._draw()

    def _find_nothing(self, error: Exception) -> None:
        if not (isinstance(error, InputError) and error.code == "no_truth"):
            self._searcher.show_error(error)

    def _show_found(self, found: _Found) -> None:
        self._found = found
        self._draw()

    def _start(self) -> None:
        self._sweep()
        self._start_search()

    def _sweep(self) -> None:
        now = self.state.now
        axis, values = sweep_axis(now.settings)
        self._rows, self._values = [], np.array(values)
        self._scores = scores = np.array(score_grid(now.loaded))
        self._map.set_grid(scores, axis, self._values, now.settings)
        self._resume.hide()
        if now.scope.truth is None:
            self._worker.drop()
            return
        work = partial(
            sweep_rows,
            now.scope,
            now.settings,
            now.scoring_in_force,
            scores,
            values,
            now.class_filter,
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
        metric, now, found = self._metric.currentData(), self.state.now, self._found
        goal, cells = now.goal, self._cells(metric)
        meets = self._cells(goal.constraint) >= goal.floor if goal.constraint else None
        if goal.confidence:
            meets = found.promised if found else None
        self._map.draw(metric, cells, meets)
        star = found.star if found else None
        if metric != goal.target:
            axis, metrics = sweep_axis(now.settings)[0], {metric: cells, "F1": self._cells("F1")}
            star = Sweep(metrics, self._scores, self._values, axis).star(
                metric, now.settings, meets
            )
        self._map.mark(now.settings, star)
        self._read_out(self._pointer)

    def _read_out(self, point: QPointF | None) -> None:
        self._pointer = point
        if point is not None:
            text = self._map.describe(self._map.cell_at(point))
        elif self._map.star:
            text = f"★ Best {self._map.describe_star()}"
        elif len(self._rows) < len(self._values) or self._found is None:
            text = ""
        elif np.isfinite(self._cells(self._metric.currentData())).any():
            text = "No thresholds meet the floor."
        else:
            text = "This metric is undefined here."
        self._readout.setText(text)
