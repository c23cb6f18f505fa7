"""Each image's number of boxes against its number of objects."""

from dataclasses import replace
from operator import attrgetter
from typing import NamedTuple

import numpy as np
import pyqtgraph as pg
from PySide6.QtCore import QPointF

from nmsviewer.evaluation import MatchStatus
from nmsviewer.gui.panels.panel import Panel
from nmsviewer.gui.state.fields import Computation
from nmsviewer.gui.state.snapshot import Snapshot
from nmsviewer.gui.state.store import State
from nmsviewer.gui.theme import faded
from nmsviewer.gui.widgets import ui
from nmsviewer.gui.widgets.plot import Plot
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


class _Counts(NamedTuple):
    """For each image: its objects, and each side's TP + FP."""

    objects: Array
    boxes: dict[str, Array]


def _count_by_image(now: Snapshot) -> _Counts:
    boxes = {
        side: run.kept.count_by_image(run.matches.status != MatchStatus.IGNORED)
        for side, run in now.runs.items()
    }
    return _Counts(now.dataset.require_truth().objects_by_image, boxes)


_COUNTS = Computation(
    _count_by_image,
    attrgetter("runs"),
    when=lambda now: now.dataset.truth is not None,
    title="Counting",
    grace_ms=1500,
    delay=40,
)
_NO_COUNTS = _Counts(np.zeros(0), {"B": np.zeros(0)})


class CountsPanel(Panel):
    """Plots the counts of all the images. A click opens one in Photo."""

    def __init__(self, state: State) -> None:
        super().__init__(state)
        self._plot, self._readout = CountPlot(), ui.ElidedLabel("count readout", "heading")
        self._key = ui.ElidedLabel(role="muted")
        self.setLayout(ui.column(self._readout, (self._plot, 1), self._key, margin=10))
        self._plot.hovered.connect(self._read_out)
        self._plot.clicked.connect(self._open)
        state.watch(lambda now: self._plot.set_theme(now.theme), "theme")
        self.follow(self._show, _COUNTS, "theme")
        self.follow(
            lambda now: self._readout.setDisabled(now[_COUNTS.status].stale), _COUNTS.status
        )

    def _show(self, now: Snapshot) -> None:
        sides = "Squares are A, and circles B. " if now.baseline else ""
        self._key.setText(f"{sides}Under the line, too few are counted. Click to open an image.")
        objects, boxes = now[_COUNTS] or _NO_COUNTS
        self._plot.draw(objects, boxes["B"], boxes.get("A"))
        self._read_out(None)

    def _read_out(self, point: QPointF | None) -> None:
        now = self.state.now
        found = now[_COUNTS] or _NO_COUNTS
        text, objects, boxes = "", found.objects, found.boxes["B"]
        if point is not None and len(images := self._plot.images_at(point)):
            first = images[0]
            more = f" and {len(images) - 1:,} more" if len(images) > 1 else ""
            counts = f"{boxes[first]:,} counted, of {objects[first]:,}"
            text = f"{now.dataset.images[first].name}{more}: {counts}"
        elif len(errors := boxes - objects):
            covers = replace(now, scope=now.dataset).coverage
            means = f"Count error {np.abs(errors).mean():.3f}, bias {errors.mean():+.3f}"
            counts = f"{boxes.sum():,} counted, of {objects.sum():,}"
            text = f"{means}: {counts} ({covers})"
            if "A" in found.boxes:
                a, b = (np.abs(found.boxes[side] - objects).mean() for side in "AB")
                text = f"Count error: A {a:.3f}, B {b:.3f}, B − A {b - a:+z.3f} ({covers})"
        self._readout.setText(text)

    def _open(self, point: QPointF) -> None:
        if len(images := self._plot.images_at(point)):
            self.state.set(workspace="photo", image=int(images[0]))
