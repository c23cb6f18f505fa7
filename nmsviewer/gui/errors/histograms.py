"""A histogram whose bars can be chosen."""

import numpy as np
import pyqtgraph as pg
from PySide6.QtCore import QPointF, Qt, Signal
from PySide6.QtGui import QKeyEvent

from nmsviewer.gui.theme import faded
from nmsviewer.gui.widgets.plot import Plot
from nmsviewer.model import Array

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
        """Draw a line with a title of our own at `value`, or none."""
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
