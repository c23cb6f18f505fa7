"""A metric over score thresholds and the values of the method's parameter."""

from collections.abc import Mapping

import numpy as np
import pyqtgraph as pg
from PySide6.QtCore import QPointF

from nmsviewer.gui.widgets.plot import Plot
from nmsviewer.model import Array, Settings
from nmsviewer.model.goal import LOWER_IS_BETTER
from nmsviewer.model.text import format_threshold
from nmsviewer.present.heat import border_of, colour_span, within_noise
from nmsviewer.present.looks import Theme
from nmsviewer.present.sentences import setting_title, title_in_line
from nmsviewer.present.tables import format_cell
from nmsviewer.tuning.objective import Star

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
    """A grid of cells, evenly spaced whatever their values. A cell is (row, column)."""

    def __init__(self) -> None:
        super().__init__("heat map", "Heat map", "Score threshold", "")
        self._image = pg.ImageItem(axisOrder="row-major")
        self._marks = pg.ScatterPlotItem(pxMode=True, useCache=False, antialias=True)
        self.addItem(self._image)
        self._veil = pg.ImageItem(axisOrder="row-major")
        self.addItem(self._veil)
        self._border = pg.PlotCurveItem(connect="pairs", pen=pg.mkPen(_DARK, width=2))
        self.addItem(self._border)
        self.addItem(self._marks)
        self._meets: Array | None = None
        self._bar = pg.ColorBarItem(
            colorMap="viridis", interactive=False, width=10, colorMapMenu=False
        )
        self._bar.setImageItem(self._image, insert_in=self.plotItem)
        self._bar.axis.setStyle(tickFont=self.small_font, maxTickLevel=1)
        self._bar.axis.setWidth(34)
        self._scores = self._values = np.zeros(1)
        self._cells = np.full((1, 1), np.nan)
        self._axis: str | None = None
        self.star: Star | None = None
        self.near_best = np.zeros((1, 1), bool)

    def set_theme(self, theme: Theme) -> None:
        """Take a theme's colours."""
        super().set_theme(theme)
        self._bar.axis.setTextPen(theme.muted)
        for side in ("left", "right", "top", "bottom"):
            self._bar.getAxis(side).setPen(theme.line)

    def set_grid(self, scores: Array, axis: str | None, values: Array, settings: Settings) -> None:
        """Start a blank map, with a column for each score and a row for each value of `axis`."""
        self._scores, self._axis, self._values = scores, axis, values
        self._cells = np.full((len(values), len(scores)), np.nan)
        self.setRange(xRange=(0, len(scores)), yRange=(0, len(values)), padding=0)
        self.set_axis_title("left", setting_title(axis, settings) if axis else "")
        self.getAxis("bottom").setTicks([_ticks(scores)])
        self.getAxis("left").setTicks([_ticks(values) if axis else []])

    def draw(self, metric: str, tables: Mapping[str, Array], meets: Array | None = None) -> None:
        """Colour the map by one of `tables`, each of shape (values, scores). NaN stays blank.

        The cells within noise of the best are outlined. With a floor, `meets` flags the cells that
        meet it, and the rest are veiled.
        """
        self._cells, self._meets = tables[metric], meets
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
        self.near_best = within_noise(metric, tables, meets)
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

    def cell_at(self, point: QPointF) -> tuple[int, int]:
        """Return the cell nearest to a point of the plot."""
        row, column = np.clip([int(point.y()), int(point.x())], 0, np.array(self._cells.shape) - 1)
        return int(row), int(column)

    def settings_at(self, cell: tuple[int, int]) -> dict[str, float]:
        """Return the settings that a cell stands for, by name."""
        settings = {"score": float(self._scores[cell[1]])}
        return settings | {self._axis: float(self._values[cell[0]])} if self._axis else settings

    def describe(self, cell: tuple[int, int]) -> str:
        """Return a cell's metric and settings in words."""
        words = _in_words(self._cells[cell], self.settings_at(cell))
        return words if self._meets is None or self._meets[cell] else f"{words}, under the floor"

    def describe_star(self) -> str:
        """Return the star's metric and settings in words."""
        if self.star is None:
            return ""
        settings, value = self.star
        thresholds = {name: getattr(settings, name) for name in ("score", self._axis) if name}
        words = _in_words(value, thresholds)
        return f"{words}, with scores by class" if settings.class_score else words

    def _place(self, settings: Settings) -> tuple[float, float]:
        value = getattr(settings, self._axis or "iou")
        return _position(self._scores, settings.score), _position(self._values, value)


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
