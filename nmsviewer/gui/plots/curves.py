"""Precision against recall, and both against the score threshold."""

import numpy as np
import pyqtgraph as pg
from PySide6.QtCore import Qt

from nmsviewer.evaluation import Curve
from nmsviewer.gui.plots.plot import Plot
from nmsviewer.gui.theme import faded
from nmsviewer.model import Array
from nmsviewer.present.looks import Theme

_QUARTERS = [[(value, f"{value:g}") for value in (0, 0.25, 0.5, 0.75, 1)]]
_NONE: Array = np.zeros(0)


def _steps(x: Array, y: Array) -> tuple[Array, Array]:
    """Return a staircase from x = 0, on which each y holds up to its x."""
    return np.repeat(np.append(0, x), 2)[1:-1], np.repeat(y, 2)


def _key_html(entries: list[tuple[str, str, str]]) -> str:
    """Return a plot's key, from each entry's mark, text and colour."""
    span = '<span style="color: {2}">{0}&nbsp;{1}</span>'
    return " &nbsp; ".join(span.format(*entry) for entry in entries)


class _PrecisionRecall:
    """The lines of one set of settings."""

    def __init__(self, plot: Plot) -> None:
        self._beyond, self._raw, self._interpolated = (plot.add_curve() for _ in range(3))
        self._point = pg.ScatterPlotItem(size=10, pxMode=True, useCache=False, antialias=True)
        plot.addItem(self._point)

    def paint_in(self, colour: str, theme: Theme, symbol: str) -> None:
        self._beyond.setPen(faded(colour, 0.35), width=2)
        self._raw.setPen(faded(theme.muted, 0.8), width=1)
        self._interpolated.setPen(colour, width=2)
        self._style = {"brush": colour, "pen": pg.mkPen(theme.window, width=1.5), "symbol": symbol}

    def draw(self, curve: Curve | None, score: float, point: tuple[float, float] | None) -> None:
        recall, raw, envelope, scores = (
            (curve.recall, curve.precision, curve.envelope, curve.scores) if curve else [_NONE] * 4
        )
        x, y = _steps(recall, envelope)
        cut = 2 * int(np.count_nonzero(scores > np.float32(score)))
        self._raw.setData(recall, raw)
        self._interpolated.setData(x[:cut], y[:cut])
        self._beyond.setData(x[max(cut - 1, 0) :], y[max(cut - 1, 0) :])
        self._point.setData(pos=[point] if point else [], **self._style)


class PrecisionRecallPlot(Plot):
    """The PR curves of the `current` and the `pinned` settings, faint past the threshold."""

    def __init__(self) -> None:
        super().__init__("pr curve", "Precision against recall", "Recall", "Precision")
        self.pinned, self.current = _PrecisionRecall(self), _PrecisionRecall(self)
        self._key = self.add_key()
        self.setRange(xRange=(0, 1.02), yRange=(0, 1.04), padding=0)
        for side in ("left", "bottom"):
            self.getAxis(side).setTicks(_QUARTERS)

    def set_theme(self, theme: Theme) -> None:
        """Take a theme's colours."""
        super().set_theme(theme)
        self.current.paint_in(theme.accent, theme, "o")
        self.pinned.paint_in(theme.second, theme, "s")

    def show_key(self, comparing: bool) -> None:
        """Name the lines or, while comparing, the two sides."""
        theme = self.theme
        if comparing:
            entries = [("■", "A", theme.second), ("●", "B", theme.accent)]
        else:
            entries = [("━", "interpolated", theme.accent), ("●", "threshold", theme.accent)]
        entries.insert(1 + comparing, ("─", "raw", theme.muted))
        self._key.setText(_key_html(entries))


class ScorePlot(Plot):
    """Precision, recall and F1 against the score threshold."""

    def __init__(self) -> None:
        super().__init__("score curves", "Metrics against the score", "Score threshold", " ")
        self._lines = [self.add_curve() for _ in range(3)]
        self._threshold = pg.InfiniteLine()
        self.addItem(self._threshold)
        self._key = self.add_key()
        self.setYRange(0, 1.04, padding=0)
        self.getAxis("left").setTicks(_QUARTERS)

    def set_theme(self, theme: Theme) -> None:
        """Take a theme's colours."""
        super().set_theme(theme)
        looks = (
            ("╌", "precision", theme.second, Qt.PenStyle.DashLine),
            ("┈", "recall", theme.good, Qt.PenStyle.DotLine),
            ("━", "F1", theme.accent, Qt.PenStyle.SolidLine),
        )
        for line, (*_, colour, style) in zip(self._lines, looks, strict=True):
            line.setPen(colour, width=2, style=style)
        self._threshold.setPen(theme.muted)
        self._key.setText(_key_html([look[:3] for look in looks]))

    def draw(self, curve: Curve | None, score: float) -> None:
        """Draw the three lines, and mark the threshold `score`."""
        scores = curve.scores.astype(float) if curve else _NONE
        low, high = scores.min(initial=0), scores.max(initial=1)
        metrics = (curve.precision, curve.recall, curve.f1) if curve else [_NONE] * 3
        # A threshold keeps the scores above it, so each point holds down to the next score.
        x = np.repeat(np.append(scores, low), 2)[1:-1]
        for line, values in zip(self._lines, metrics, strict=True):
            line.setData(x, np.repeat(values, 2))
        self.setXRange(low, high + 0.02 * (high - low), padding=0)
        self._threshold.setValue(score)
