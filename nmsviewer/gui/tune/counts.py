"""The page of true against predicted counts."""

from dataclasses import replace
from operator import attrgetter
from typing import NamedTuple

import numpy as np
from PySide6.QtCore import QPointF

from nmsviewer.evaluation import MatchStatus
from nmsviewer.evaluation.matching import require_truth
from nmsviewer.gui.panels.panel import Panel
from nmsviewer.gui.plots.counts import CountPlot
from nmsviewer.gui.state.fields import Computation
from nmsviewer.gui.state.snapshot import Snapshot
from nmsviewer.gui.state.store import State
from nmsviewer.gui.widgets import ui
from nmsviewer.model import Array
from nmsviewer.model.arrays import image_of_row
from nmsviewer.tuning.grid_counts import matched_boxes


class _Counts(NamedTuple):
    """For each image: its objects, and each side's TP + FP."""

    objects: Array
    boxes: dict[str, Array]


def _count(now: Snapshot) -> _Counts:
    def by_image(image: Array, labels: Array, counted: Array) -> Array:
        chosen = counted & (now.class_filter is None or labels == now.class_filter)
        return np.bincount(image[chosen], minlength=len(now.dataset))

    truth, boxes = require_truth(now.dataset), {}
    for side, setup in now.sides.items():
        image, labels, status = matched_boxes(*setup)
        boxes[side] = by_image(image, labels, status != MatchStatus.IGNORED)
    return _Counts(by_image(image_of_row(truth.offsets), truth.labels, ~truth.ignored), boxes)


_COUNTS = Computation(
    _count,
    attrgetter("sides", "class_filter"),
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
        sides = "Squares are A, and circles B. " if now.pinned else ""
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
            text = f"{'B: ' if now.pinned else ''}{means}: {counts} ({covers})"
        self._readout.setText(text)

    def _open(self, point: QPointF) -> None:
        if len(images := self._plot.images_at(point)):
            self.state.set(workspace="photo", image=int(images[0]))
