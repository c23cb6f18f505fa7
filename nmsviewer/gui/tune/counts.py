"""Each image's number of boxes against its number of objects."""

import numpy as np
import pyqtgraph as pg
from PySide6.QtCore import QPointF

from nmsviewer.gui.plots.plot import Plot
from nmsviewer.gui.theme import faded
from nmsviewer.model import Array
from nmsviewer.present.looks import Theme

_REACH = 9


class CountPlot(Plot):
    """A point for each image, and the diagonal on which the count is right."""

    def __init__(self) -> None:
        super().__init__("count plot", "Counts", "True count", "Predicted count (TP + FP)")
        self._diagonal = pg.InfiniteLine(angle=45)
        self._a, self._b = (pg.ScatterPlotItem(pxMode=True, antialias=True) for _ in "AB")
        for item in (self._diagonal, self._a, self._b):
            self.addItem(item)
        self._points = np.zeros((0, 2))

    def set_theme(self, theme: Theme) -> None:
        """Take a theme's colours."""
        super().set_theme(theme)
        self._diagonal.setPen(theme.muted)

    def draw(self, objects: Array, boxes: Array, boxes_of_a: Array | None) -> None:
        """Draw the counts, each of shape (images,)."""
        self._points = np.column_stack([objects, boxes])
        of_a = self._points[:0] if boxes_of_a is None else np.column_stack([objects, boxes_of_a])
        looks = (
            (self._a, of_a, self.theme.second, "s"),
            (self._b, self._points, self.theme.accent, "o"),
        )
        for item, points, colour, symbol in looks:
            x, y = np.unique(points, axis=0).T
            item.setData(x, y, symbol=symbol, size=9, pen=colour, brush=faded(colour, 0.45))
        top = max(self._points.max(initial=4), of_a.max(initial=0))
        self.setRange(xRange=(0, top), yRange=(0, top), padding=0.03)

    def images_at(self, point: QPointF) -> Array:
        """Return the images that share B's nearest point, if one is within reach."""
        pixel = self.plotItem.vb.viewPixelSize()
        distance = np.hypot(*((self._points - (point.x(), point.y())) / pixel).T)
        return np.flatnonzero(distance == distance.min(initial=_REACH))
