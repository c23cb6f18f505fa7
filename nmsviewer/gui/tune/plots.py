"""The pages that plot: the heat map with Tune's star, and each image's count of boxes."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, replace
from operator import attrgetter

import numpy as np
import pyqtgraph as pg
from PySide6.QtCore import QPointF

from nmsviewer.deploy.tuning import fitted_to_target
from nmsviewer.gui.panels.lists import counts_by_image
from nmsviewer.gui.panels.panel import Panel
from nmsviewer.gui.state.fields import Computation, WorkStatus
from nmsviewer.gui.state.snapshot import Snapshot
from nmsviewer.gui.state.store import State
from nmsviewer.gui.theme import faded
from nmsviewer.gui.widgets import ui
from nmsviewer.gui.widgets.plot import METRIC_TITLES, HeatMap, Plot
from nmsviewer.model import Array, Goal, InputError, Settings
from nmsviewer.tuning.grid import Grid, score_grid, sweep_axis
from nmsviewer.tuning.objective import Star
from nmsviewer.tuning.search import Search
from nmsviewer.tuning.sweep import Sweep, sweep_rows

_NONE_MEETS, _UNDEFINED = "No thresholds meet the floor.", "This metric is undefined here."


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


def _sweep(now: Snapshot) -> Iterator[Sweep]:
    """Yield the sweep after each of its rows. The rows that are still to come are NaN."""
    (scores, values), axis = _grid(now), sweep_axis(now.settings)[0]
    grid = Grid(now.to_search().settings, axis, values, scores)
    tables = defaultdict[str, Array](lambda: np.full((len(values), len(scores)), np.nan))
    for index, row in enumerate(sweep_rows(now.runs_in_scope["B"], grid)):
        for name, cells in row.items():
            tables[name][index] = cells
        yield Sweep(
            {name: tables[name].copy() for name in {*row, *METRIC_TITLES}}, scores, values, axis
        )


@dataclass(frozen=True, eq=False)
class _Found:
    """What the search behind the Tune button says of the heat map."""

    asked: object = None
    """All that `search` depends on, but for the cell that it starts from."""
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


_SWEEP = Computation[Sweep](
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
    return f"Faded cells miss {limits}{where}{sure}. The star is what Tune chooses.{noise}"


class HeatPanel(Panel):
    """Shows the heat map, a row at a time as it is swept. A click applies a cell."""

    def __init__(self, state: State) -> None:
        super().__init__(state)
        self._pointer: QPointF | None = None
        self._summary = ""
        """What the readout says while the pointer is on no cell."""
        self._coloured: object = None
        """What the cells were last coloured from. A move of a slider changes only the marks."""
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
        if (now := self.state.now)[_SWEEP]:
            thresholds = self._map.settings_at(point)
            self.state.edit(settings=replace(now.to_search().settings, **thresholds))

    def _restart(self) -> None:
        self.state.set({_SWEEP: None, _SWEEP.status: WorkStatus(), _SEARCH.status: WorkStatus()})

    def _show_goal(self, now: Snapshot) -> None:
        shown = {k: v for k, v in METRIC_TITLES.items() if k != "cost" or now.goal.miss_cost}
        self._metric.offer(shown)
        self._metric.show_value(now.goal.target)

    def _draw(self, now: Snapshot) -> None:
        sweep, status, metric, goal = now[_SWEEP], now[_SEARCH.status], self._metric.value, now.goal
        self._resume.setVisible(now[_SWEEP.status].cancelled or status.cancelled)
        self._map.plotItem.vb.setVisible(sweep is not None)
        self._summary = ""
        if sweep:
            is_current = not status.waiting and status.inputs == _SEARCH.inputs(now)
            found = (is_current and now[_SEARCH]) or _Found()
            meets, costed = found.promised, sweep.with_cost(goal)
            shown = sweep, metric, goal, None if meets is None else meets.tobytes()
            if shown != self._coloured:
                self._coloured = shown
                self._map.draw(costed, metric, now.settings, meets)
            star = found.star if metric == goal.target else costed.star(metric, now.settings, meets)
            self._map.mark(now.to_search().settings, star)
            self._key.setText(_key(goal, now.scoring.by, outlined=bool(self._map.near_best.any())))
            if star:
                self._summary = f"★ Best {self._map.describe_star(star)}"
            elif found.search and not np.isnan(sweep.metrics["tp"]).any():
                is_defined = np.isfinite(costed.metrics[metric]).any()
                self._summary = _NONE_MEETS if is_defined else _UNDEFINED
        self._read_out(self._pointer)

    def _read_out(self, point: QPointF | None) -> None:
        self._pointer = point
        if point is None or self.state.now[_SWEEP] is None:
            self._readout.setText(self._summary)
        else:
            self._readout.setText(self._map.describe(point))


_REACH = 9
"""How near to a point a click must be, in pixels."""


def _count_by_image(now: Snapshot) -> dict[str, Array]:
    """Return each side's counts as (images, 2): the objects, and the boxes that are TP or FP."""
    sides = {side: counts_by_image(run) for side, run in now.runs.items()}
    return {k: np.column_stack([of["Objects"], of["TP"] + of["FP"]]) for k, of in sides.items()}


_COUNTS = Computation(
    _count_by_image,
    attrgetter("runs"),
    when=lambda now: now.dataset.truth is not None,
    title="Counting",
    grace_ms=1500,
    delay=40,
)


class CountsPanel(Panel):
    """Plots a point for each image, and the diagonal of right counts. A click opens an image."""

    def __init__(self, state: State) -> None:
        super().__init__(state)
        self._plot = Plot("count plot", "Counts", "True count", "Predicted count (TP + FP)")
        self._diagonal = pg.InfiniteLine(angle=45)
        self._dots = {side: pg.ScatterPlotItem(pxMode=True, antialias=True) for side in "AB"}
        for item in (self._diagonal, *self._dots.values()):
            self._plot.addItem(item)
        self._readout, self._key = (
            ui.ElidedLabel("count readout", "heading"),
            ui.ElidedLabel(role="muted"),
        )
        self.setLayout(ui.column(self._readout, (self._plot, 1), self._key, margin=10))
        self._plot.hovered.connect(self._read_out)
        self._plot.clicked.connect(self._open)
        state.watch(lambda now: self._plot.set_theme(now.theme), "theme")
        self.follow(self._draw, _COUNTS, "theme")
        self.follow(
            lambda now: self._readout.setDisabled(now[_COUNTS.status].stale), _COUNTS.status
        )

    def _draw(self, now: Snapshot) -> None:
        sides = "Squares are A, and circles B. " if now.baseline else ""
        self._key.setText(f"{sides}Under the line, too few are counted. Click to open an image.")
        self._diagonal.setPen(now.theme.muted)
        for side, colour, symbol in (("A", now.theme.second, "s"), ("B", now.theme.accent, "o")):
            x, y = np.unique(self._counts(side), axis=0).T
            self._dots[side].setData(
                x, y, symbol=symbol, size=9, pen=colour, brush=faded(colour, 0.45)
            )
        top = max(self._counts(side).max(initial=4) for side in "AB")
        self._plot.setRange(xRange=(0, top), yRange=(0, top), padding=0.03)
        self._read_out(None)

    def _counts(self, side: str) -> Array:
        return (self.state.now[_COUNTS] or {}).get(side, np.zeros((0, 2)))

    def _images_at(self, point: QPointF) -> Array:
        """Return the images that share B's nearest point, if one is within reach."""
        pixel = self._plot.plotItem.vb.viewPixelSize()
        distance = np.hypot(*((self._counts("B") - (point.x(), point.y())) / pixel).T)
        return np.flatnonzero(distance == distance.min(initial=_REACH))

    def _read_out(self, point: QPointF | None) -> None:
        now, text, (objects, boxes) = self.state.now, "", self._counts("B").T
        covers, errors = replace(now, scope=now.dataset).coverage, boxes - objects
        if point is not None and len(images := self._images_at(point)):
            first = images[0]
            more = f" and {len(images) - 1:,} more" if len(images) > 1 else ""
            counts = f"{boxes[first]:,} counted, of {objects[first]:,}"
            text = f"{now.dataset.images[first].name}{more}: {counts}"
        elif len(of_a := self._counts("A")):
            a, b = np.abs(np.diff(of_a)).mean(), np.abs(errors).mean()
            text = f"Count error: A {a:.3f}, B {b:.3f}, B − A {b - a:+z.3f} ({covers})"
        elif len(errors):
            means = f"Count error {np.abs(errors).mean():.3f}, bias {errors.mean():+.3f}"
            text = f"{means}: {boxes.sum():,} counted, of {objects.sum():,} ({covers})"
        self._readout.setText(text)

    def _open(self, point: QPointF) -> None:
        if len(images := self._images_at(point)):
            self.state.set(workspace="photo", image=int(images[0]))
