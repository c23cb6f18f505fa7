"""Plots by pyqtgraph, which follow the theme and stay where they are put."""

from typing import Any

import numpy as np
import pyqtgraph as pg
from PySide6.QtCore import QEvent, QPointF, QSize, Qt, Signal
from PySide6.QtGui import QKeyEvent

from nmsviewer.gui.theme import faded
from nmsviewer.gui.widgets import ui
from nmsviewer.model import Array, Settings
from nmsviewer.model.goal import LOWER_IS_BETTER
from nmsviewer.model.text import format_threshold
from nmsviewer.present.looks import Theme
from nmsviewer.present.sentences import setting_title, title_in_line
from nmsviewer.present.sheet import border_of, colour_span, within_noise
from nmsviewer.present.tables import format_cell
from nmsviewer.tuning.objective import Star
from nmsviewer.tuning.sweep import Sweep


class Plot(pg.PlotWidget):
    """The base of all plots: no zoom and no menu. `x` and `y` are the titles of its axes."""

    hovered = Signal(object)
    """The point under the mouse, or None."""
    clicked = Signal(object)

    def __init__(self, name: str, title: str, x: str, y: str) -> None:
        super().__init__(enableMenu=False)
        ui.named(self, name, title)
        self.setMinimumHeight(120)
        self.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        self.setMouseEnabled(False, False)
        self.hideButtons()
        self.plotItem.layout.setContentsMargins(3, 6, 8, 2)
        self._titles = {"bottom": x, "left": y}
        self.small_font = ui.resized(self.font(), 0.9)
        for side in self._titles:
            self.getAxis(side).enableAutoSIPrefix(False)
            self.getAxis(side).setStyle(tickFont=self.small_font, tickLength=3, maxTickLevel=0)
        self.scene().sigMouseMoved.connect(lambda at: self.hovered.emit(self._point(at)))
        self.scene().sigMouseClicked.connect(self._click)

    def sizeHint(self) -> QSize:
        return QSize(300, 150)

    def set_theme(self, theme: Theme) -> None:
        """Take a theme's colours. It must be called before anything is drawn."""
        self.theme = theme
        self.setBackground(theme.window)
        for side, title in self._titles.items():
            self.getAxis(side).setPen(theme.line)
            self.getAxis(side).setTextPen(theme.muted)
            self.set_axis_title(side, title)

    def set_axis_title(self, side: str, title: str) -> None:
        """Write the title of the left or bottom axis."""
        self._titles[side] = title
        self.getAxis(side).setLabel(title, color=self.theme.muted)

    def add_curve(self) -> pg.PlotCurveItem:
        """Add an empty line, and return it."""
        curve = pg.PlotCurveItem(antialias=True, connect="finite")
        self.addItem(curve)
        return curve

    def leaveEvent(self, event: QEvent) -> None:
        super().leaveEvent(event)
        self.hovered.emit(None)  # a quick move leaves without crossing the margin

    def hideEvent(self, event: QEvent) -> None:
        self.hovered.emit(None)

    def _point(self, position: QPointF) -> QPointF | None:
        box = self.plotItem.vb
        inside = box.sceneBoundingRect().contains(position)
        return QPointF(box.mapSceneToView(position)) if inside else None

    def _click(self, event: pg.GraphicsScene) -> None:
        if (point := self._point(event.scenePos())) is not None:
            self.clicked.emit(point)


METRIC_TITLES = {
    "F1": "F1",
    "precision": "Precision",
    "recall": "Recall",
    "AP": "mAP of the kept boxes",
    "AP50": "mAP@0.5 of the kept boxes",
    "AP75": "mAP@0.75 of the kept boxes",
    "fp_per_image": "False positives per image",
    "count_error": "Count error",
    "cost": "Cost per image",
}
_TICKS = 6
_DARK, _BEST = "#101318", "#f03b2d"
_VEIL = 128, 128, 128, 215


class HeatMap(Plot):
    """A metric over score thresholds and the method's parameter, in evenly spaced cells."""

    def __init__(self) -> None:
        super().__init__("heat map", "Heat map", "Score threshold", "")
        self.setFocusPolicy(Qt.FocusPolicy.ClickFocus)  # so that a click ends typing a goal
        self._image, self._veil = (pg.ImageItem(axisOrder="row-major") for _ in range(2))
        self._border = pg.PlotCurveItem(connect="pairs", pen=pg.mkPen(_DARK, width=2))
        self._marks = pg.ScatterPlotItem(pxMode=True, useCache=False, antialias=True)
        for item in (self._image, self._veil, self._border, self._marks):
            self.addItem(item)
        self._bar = pg.ColorBarItem(
            colorMap="viridis", interactive=False, width=10, colorMapMenu=False
        )
        self._bar.setImageItem(self._image, insert_in=self.plotItem)
        self._bar.axis.setStyle(tickFont=self.small_font, maxTickLevel=1)
        self._bar.axis.setWidth(self.fontMetrics().horizontalAdvance("0.0000") + 8)
        self.star: Star | None = None

    def set_theme(self, theme: Theme) -> None:
        """Take a theme's colours."""
        super().set_theme(theme)
        self._bar.axis.setTextPen(theme.muted)
        for side in ("left", "right", "top", "bottom"):
            self._bar.getAxis(side).setPen(theme.line)

    def draw(self, sweep: Sweep, metric: str, settings: Settings, meets: Array | None) -> None:
        """Colour a cell for each of a sweep's values of `metric`. NaN stays blank.

        The cells within noise of the best are outlined. With a floor, `meets` flags the cells that
        meet it, and the rest are veiled.
        """
        self._sweep, self._cells, self._meets = sweep, sweep.metrics[metric], meets
        self.setRange(xRange=(0, len(sweep.scores)), yRange=(0, len(sweep.values)), padding=0)
        self.set_axis_title("left", setting_title(sweep.axis, settings) if sweep.axis else "")
        self.getAxis("bottom").setTicks([_ticks(sweep.scores)])
        self.getAxis("left").setTicks([_ticks(sweep.values) if sweep.axis else []])
        is_known = np.isfinite(self._cells)
        self._image.setVisible(bool(is_known.any()))
        if is_known.any():
            colours = pg.colormap.get("viridis", skipCache=True)
            if metric in LOWER_IS_BETTER:  # yellow is always the best
                colours.reverse()
            self._bar.setColorMap(colours)
            self._image.setImage(self._cells, autoLevels=False)
            self._bar.setLevels(colour_span(metric, self._cells, meets))
        veiled = is_known & (False if meets is None else ~meets)
        self._veil.setImage((veiled[..., None] * _VEIL).astype(np.uint8), levels=(0, 255))
        self._veil.setVisible(bool(veiled.any()))
        self.near_best = within_noise(metric, sweep.metrics, meets)
        self._border.setData(*border_of(self.near_best).reshape(-1, 2).T, connect="pairs")

    def mark(self, current: Settings, star: Star | None) -> None:
        """Ring the place of the current settings, and put the star at the best."""
        self.star, spots = star, []
        for colour, width in ((_DARK, 4), ("white", 2)):
            pen, at = pg.mkPen(colour, width=width), self._place(current)
            spots.append({"pos": at, "symbol": "o", "size": 12, "pen": pen, "brush": None})
        if star:
            at = self._place(star.settings)
            spots.append({"pos": at, "symbol": "star", "size": 14, "pen": _DARK, "brush": _BEST})
        self._marks.setData(spots, brush=None)

    def settings_at(self, point: QPointF) -> dict[str, Any]:
        """Return the thresholds of the cell nearest to a point of the plot, by name."""
        sweep, (row, column) = self._sweep, self._cell_at(point)
        score = {"score": float(sweep.scores[column])}
        return score | {sweep.axis: float(sweep.values[row])} if sweep.axis else score

    def describe(self, point: QPointF) -> str:
        """Return the metric and the thresholds of the cell nearest to a point, in words."""
        cell = self._cell_at(point)
        words = _in_words(self._cells[cell], self.settings_at(point))
        return words if self._meets is None or self._meets[cell] else f"{words}, under the floor"

    def describe_star(self, star: Star) -> str:
        """Return a star's metric and thresholds in words."""
        names = filter(None, ("score", self._sweep.axis))
        words = _in_words(star.value, {name: getattr(star.settings, name) for name in names})
        return f"{words}, with scores by class" if star.settings.class_score else words

    def _cell_at(self, point: QPointF) -> tuple[int, int]:
        row, column = np.clip([int(point.y()), int(point.x())], 0, np.array(self._cells.shape) - 1)
        return int(row), int(column)

    def _place(self, settings: Settings) -> tuple[float, float]:
        value = getattr(settings, self._sweep.axis or "iou")
        return _position(self._sweep.scores, settings.score), _position(self._sweep.values, value)


def _in_words(value: float, thresholds: dict[str, float]) -> str:
    where = ", ".join(f"{title_in_line(k)} {format_threshold(v)}" for k, v in thresholds.items())
    return f"{format_cell(value)} at {where}"


def _position(grid: Array, value: float) -> float:
    order = np.argsort(grid)
    return float(np.interp(value, grid[order], order)) + 0.5


def _ticks(values: Array) -> list[tuple[float, str]]:
    round_strides = (stride for stride in (1, 2, 4, 5, 10, 20) if len(values) / stride <= _TICKS)
    stride = next(round_strides, len(values) // _TICKS)
    first = stride // 2 if values[0] else 0
    return [(i + 0.5, f"{values[i]:.3g}") for i in range(first, len(values), stride)]


_BARS = 20
_KEY_STEPS = {Qt.Key.Key_Left: -1, Qt.Key.Key_Right: 1}


class Histogram(Plot):
    """Counts values in bars from 0 to 1, or wider if they need it. Part of each is coloured."""

    pointed = Signal(object)
    """The bar that the mouse or the arrow keys are on, or None."""
    chosen = Signal(int)
    """A bar, by a click or by Enter."""

    def __init__(self, name: str, title: str, x: str, y: str) -> None:
        super().__init__(name, title, x, y)
        self.edges: Array = np.linspace(0, 1, _BARS + 1)
        self._pointed: int | None = None
        self._band, self._whole, self._part = bars = [
            pg.BarGraphItem(x0=0, width=0, height=0, pen=pg.mkPen(None)) for _ in range(3)
        ]
        self._threshold = pg.InfiniteLine(label="", labelOpts={"position": 0.94})
        for item in (*bars, self._threshold):
            self.addItem(item)
        self.setFocusPolicy(Qt.FocusPolicy.StrongFocus)
        self.setCursor(Qt.CursorShape.PointingHandCursor)
        self.hovered.connect(lambda at: self._point_at(None if at is None else self._bar_at(at)))
        self.clicked.connect(lambda at: self.chosen.emit(self._bar_at(at)))

    def draw(self, values: Array, coloured: Array, colour: str) -> None:
        """Draw `values`, with those that the mask `coloured` picks at the foot of each bar."""
        low, high = float(values.min(initial=0)), float(values.max(initial=1))
        self.edges = low + (high - low) * np.arange(_BARS + 1) / _BARS
        bars = self.bar_of(values)
        self.counts = np.bincount(bars, minlength=_BARS)
        self.coloured_counts = np.bincount(bars[coloured], minlength=_BARS)
        step = (high - low) / _BARS
        place = {"x0": self.edges[:-1] + 0.05 * step, "width": 0.9 * step}
        self._whole.setOpts(**place, height=self.counts, brush=faded(self.theme.muted, 0.45))
        self._part.setOpts(**place, height=self.coloured_counts, brush=colour)
        self.setXRange(low, high, padding=0.02)
        self.setYRange(0, 1.1 * max(int(self.counts.max()), 5), padding=0)
        self._point_at(self._pointed)

    def draw_threshold(self, title: str, value: float | None) -> None:
        """Draw a line with a title at `value`, or none. The title is a format string."""
        self._threshold.setVisible(value is not None)
        if value is not None:
            # To the right of the line, unless there is no room.
            self._threshold.label.anchors = [(int(value > self.edges[-4]), 0.5)] * 2
            self._threshold.setValue(value)
            self._threshold.setPen(self.theme.text)
            self._threshold.label.setFormat(title)
            self._threshold.label.setColor(self.theme.text)

    def bar_of(self, values: Array) -> Array:
        """Return the bar that each value falls in."""
        bars: Array = np.searchsorted(self.edges[1:-1], values, "right")
        return bars

    def keyPressEvent(self, event: QKeyEvent) -> None:
        if step := _KEY_STEPS.get(Qt.Key(event.key())):
            self._point_at(0 if self._pointed is None else (self._pointed + step) % _BARS)
        elif event.key() in (Qt.Key.Key_Return, Qt.Key.Key_Enter) and self._pointed is not None:
            self.chosen.emit(self._pointed)
        else:
            event.ignore()

    def _bar_at(self, point: QPointF) -> int:
        return int(self.bar_of(np.array(point.x())))

    def _point_at(self, bar: int | None) -> None:
        self._pointed = bar
        self._band.setVisible(bar is not None)
        if bar is not None:
            low, high = self.edges[bar : bar + 2]
            top = self.viewRange()[1][1]
            self._band.setOpts(x0=low, width=high - low, height=top, brush=self.theme.selected)
        self.pointed.emit(bar)
