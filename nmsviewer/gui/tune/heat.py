"""The page with the heat map of a sweep, and the star that Tune would choose."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import accumulate
from typing import Any

import numpy as np
from PySide6.QtCore import QPointF

from nmsviewer.deploy.tuning import fitted_to_target
from nmsviewer.gui.panels.panel import Panel
from nmsviewer.gui.state.fields import Computation, WorkStatus
from nmsviewer.gui.state.snapshot import Snapshot
from nmsviewer.gui.state.store import State
from nmsviewer.gui.widgets import ui
from nmsviewer.gui.widgets.heat_map import METRIC_TITLES, HeatMap
from nmsviewer.model import Array, Goal, InputError, Settings
from nmsviewer.tuning.grid import Grid, score_grid, sweep_axis
from nmsviewer.tuning.objective import Star
from nmsviewer.tuning.search import Search
from nmsviewer.tuning.sweep import Sweep, SweepRow, sweep_rows


def _grid(now: Snapshot) -> tuple[Array, Array]:
    """Return the scores across the heat map, and the values of its other axis."""
    return np.array(score_grid(now.loaded)), np.array(sweep_axis(now.settings)[1])


def _off_the_axes(settings: Settings) -> dict[str, object]:
    """Return the settings that are the same in every cell of a heat map."""
    axes = "score", sweep_axis(settings)[0] or "iou"
    return {name: value for name, value in vars(settings).items() if name not in axes}


def _sweep_inputs(now: Snapshot) -> object:
    fixed = _off_the_axes(now.to_search().settings)
    return now.scope, fixed, now.scoring_in_force


def _sweep(now: Snapshot) -> Iterator[list[SweepRow]]:
    """Yield the rows that are done, after each one."""
    scores, values = _grid(now)
    grid = Grid(now.to_search().settings, sweep_axis(now.settings)[0], values, scores)
    rows = sweep_rows(now.runs_in_scope["B"], grid)
    yield from accumulate([row] for row in rows)


@dataclass(frozen=True, eq=False)
class _Found:
    """What the search behind the Tune button says of the heat map."""

    asked: object = None
    search: Search | None = None
    star: Star | None = None
    promised: Array | None = None
    """Which cells keep the goal's limits, as (values, scores)."""


def _search(now: Snapshot) -> _Found:
    """Search as the Tune button would. Where no object counts, find nothing."""
    try:
        return _search_or_reuse(now, now[_SEARCH] or _Found())
    except InputError as error:
        if error.code != "no_truth":
            raise
        return _Found()


def _search_or_reuse(now: Snapshot, earlier: _Found) -> _Found:
    """Search, or reuse `earlier` if the settings have only moved to another cell of its grid."""
    run, goal, _ = fitted_to_target(now.to_search(), now.goal)
    settings, (scores, values) = run.settings, _grid(now)
    axis = sweep_axis(settings)[0] or "iou"
    off_grid = {settings.score} - {*scores[1:]}, {getattr(settings, axis)} - {*values}
    asked = now.scope, _off_the_axes(settings), run.scoring, goal, off_grid
    if earlier.search and earlier.asked == asked:
        return replace(earlier, star=earlier.search.starting_from(settings).star())
    search, promised = Search(run, goal), None
    if goal.limits:  # they need the counts of each unit and slice, which the sweep does not keep
        pooled = replace(goal, each_class=False, per_class=False)
        of_map = search if pooled == goal else Search(run, pooled)
        rows = np.abs(values[:, None] - of_map.grid.values).argmin(axis=1)
        columns = np.abs(scores[:, None] - of_map.grid.scores).argmin(axis=1)
        promised = of_map.meets()[np.ix_(rows, columns)]
    return _Found(asked, search, search.star(), promised)


def _has_truth(now: Snapshot) -> bool:
    return now.scope.truth is not None


_SWEEP = Computation[list[SweepRow]](
    _sweep, _sweep_inputs, subject=_sweep_inputs, when=_has_truth, title="Heat map", delay=60
)
_SEARCH: Computation[_Found] = Computation(
    _search,
    lambda now: (now.runs_in_scope["B"], now.goal),
    when=_has_truth,
    title="Heat map",
    delay=60,
)


def _key(goal: Goal, by: str | None, *, outlined: bool) -> str:
    noise = " The outlined cells are within noise of the best." if outlined else ""
    if not goal.limits:
        marks = "The ring marks the current settings, and the star the best."
        return f"{marks}{noise} Click a cell to apply it."
    limits = " or ".join(limit.name for limit in goal.limits)
    where = f" in some {by}" if by else " with the classes pooled" if goal.each_class else ""
    sure = (
        f", or lack the margin for {100 * goal.confidence:g}% confidence" if goal.confidence else ""
    )
    return f"Grey cells miss {limits}{where}{sure}. The star is what Tune chooses.{noise}"


class HeatPanel(Panel):
    """Shows the heat map, a row at a time as it is swept. A click applies a cell."""

    def __init__(self, state: State) -> None:
        super().__init__(state)
        self._pointer: QPointF | None = None
        self._scores = self._values = np.zeros(1)
        self._laid_out: object = None
        """The inputs of the sweep that the axes are for."""
        self._coloured: object = None
        self._key = ui.label(role="muted", wrap=True, name="heat key")
        tip = "The metric that the colours show."
        self._metric = ui.ComboBox(
            "heat metric", "Metric", tip, METRIC_TITLES, lambda _: self._draw(state.now)
        )
        self._metric.setMinimumContentsLength(22)
        self._resume = ui.button("fill in", "Fill In", self._restart, "Compute the heat map again.")
        self._map, self._readout = HeatMap(), ui.ElidedLabel("heat readout", "heading")
        top = ui.row(
            ui.label("Colour by"), self._metric, (self._readout, 1), self._resume, spacing=10
        )
        self.setLayout(ui.column(top, (self._map, 1), self._key, margin=10))

        self._map.hovered.connect(self._read_out)
        self._map.clicked.connect(self._apply)
        state.watch(lambda now: self._map.set_theme(now.theme), "theme")
        self.follow(self._show_goal, "goal")
        self.follow(self._draw, "goal", _SWEEP, _SEARCH, _SWEEP.status, _SEARCH.status)

    def _apply(self, point: QPointF) -> None:
        now = self.state.now
        cell: dict[str, Any] = self._map.settings_at(self._map.cell_at(point))
        self.state.edit(settings=replace(now.to_search().settings, **cell))

    def _restart(self) -> None:
        self.state.set({_SWEEP: None, _SWEEP.status: WorkStatus(), _SEARCH.status: WorkStatus()})

    def _show_goal(self, now: Snapshot) -> None:
        shown = {k: v for k, v in METRIC_TITLES.items() if k != "cost" or now.goal.miss_cost}
        self._metric.offer(shown)
        self._metric.show_value(now.goal.target)

    def _cells(self, metric: str) -> Array:
        cells = np.full((len(self._values), len(self._scores)), np.nan)
        rows = self.state.now[_SWEEP]
        for index, metrics in enumerate(rows or ()):
            cells[index] = self.state.now.goal.with_cost(metrics).get(metric, np.nan)
        return cells

    @property
    def _found(self) -> _Found | None:
        """The search's result, if it has one for the settings and the goal as they are now."""
        now = self.state.now
        found, status = now[_SEARCH], now[_SEARCH.status]
        is_current = not status.waiting and status.inputs == _SEARCH.inputs(now)
        return found if found and found.search and is_current else None

    def _draw(self, now: Snapshot) -> None:
        axis = sweep_axis(now.settings)[0]
        if self._laid_out != _sweep_inputs(now):
            self._laid_out, (self._scores, self._values) = _sweep_inputs(now), _grid(now)
            self._map.set_grid(self._scores, axis, self._values, now.settings)
        self._resume.setVisible(now[_SWEEP.status].cancelled or now[_SEARCH.status].cancelled)
        metric, goal, found = self._metric.currentData(), now.goal, self._found or _Found()
        cells = self._cells(metric)
        meets = found.promised
        floor = None if meets is None else meets.tobytes()
        shown = self._laid_out, len(now[_SWEEP] or ()), metric, goal, floor
        if shown != self._coloured:  # a move of a slider changes only the marks
            self._coloured = shown
            self._map.draw(metric, {k: self._cells(k) for k in (metric, "tp", "fp", "fn")}, meets)
        self._key.setText(_key(goal, now.scoring.by, outlined=bool(self._map.near_best.any())))
        star = found.star
        if metric != goal.target:
            sweep = Sweep(
                {metric: cells, "F1": self._cells("F1")}, self._scores, self._values, axis
            )
            star = sweep.star(metric, now.settings, meets)
        self._map.mark(now.to_search().settings, star)
        self._read_out(self._pointer)

    def _read_out(self, point: QPointF | None) -> None:
        self._pointer = point
        if point is not None:
            text = self._map.describe(self._map.cell_at(point))
        elif self._map.star:
            text = f"★ Best {self._map.describe_star()}"
        elif len(self.state.now[_SWEEP] or ()) < len(self._values) or self._found is None:
            text = ""
        elif np.isfinite(self._cells(self._metric.currentData())).any():
            text = "No thresholds meet the floor."
        else:
            text = "This metric is undefined here."
        self._readout.setText(text)
