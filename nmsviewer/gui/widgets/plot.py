"""A pyqtgraph plot that follows the theme and stays where it is put."""

import pyqtgraph as pg
from PySide6.QtCore import QPointF, QSize, Qt, Signal
from PySide6.QtGui import QFont

from nmsviewer.gui.widgets import ui
from nmsviewer.present.looks import Theme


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
        self.small_font = QFont(self.font())
        self.small_font.setPointSizeF(self.font().pointSizeF() * 0.9)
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

    def _point(self, position: QPointF) -> QPointF | None:
        box = self.plotItem.vb
        inside = box.sceneBoundingRect().contains(position)
        return QPointF(box.mapSceneToView(position)) if inside else None

    def _click(self, event: pg.GraphicsScene) -> None:
        if (point := self._point(event.scenePos())) is not None:
            self.clicked.emit(point)
