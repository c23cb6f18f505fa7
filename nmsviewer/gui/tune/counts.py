"""The page of true against predicted counts."""

from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np
from PySide6.QtCore import QPointF

from nmsviewer.evaluation import MatchStatus
from nmsviewer.gui.panels.panel import Panel
from nmsviewer.gui.plots.counts import CountPlot
from nmsviewer.gui.state.snapshot import Snapshot
from nmsviewer.gui.state.store import State
from nmsviewer.gui.state.worker import Worker
from nmsviewer.gui.widgets import ui
from nmsviewer.model import Array, Dataset, Settings
from nmsviewer.model.arrays import image_of_row
from nmsviewer.tuning.grid_counts import matched_boxes


class _Counts(NamedTuple):
    """For each image: its objects, and TP + FP for B and, while comparing, for A."""

    objects: Array
    boxes: Array
    boxes_of_a: Array | None


def _count(now: Snapshot) -> _Counts:
    def by_image(image: Array, labels: Array, counted: Array) -> Array:
        chosen = counted & (now.class_filter is None or labels == now.class_filter)
        return np.bincount(image[chosen], minlength=len(now.dataset))

    def boxes(dataset: Dataset, settings: Settings) -> Array:
        image, labels, status = matched_boxes(dataset, settings, now.scoring_in_force)
        return by_image(image, labels, status != MatchStatus.IGNORED)

    truth = now.dataset.require_truth()
    objects = by_image(image_of_row(truth.offsets), truth.labels, ~truth.ignored)
    of_a = boxes(now.pinned_dataset, now.pinned) if now.pinned else None
    return _Counts(objects, boxes(now.dataset, now.settings), of_a)


class CountsPanel(Panel):
    """Plots the counts of all the images. A click opens one in Photo."""

    def __init__(self, state: State) -> None:
        super().__init__(state)
        self._worker = Worker(self, state, "Counting", grace_ms=1500, delay=40)
        self._plot, self._readout = CountPlot(), ui.ElidedLabel("count readout", "heading")
        self._key = ui.ElidedLabel(role="muted")
        self.setLayout(ui.column(self._readout, (self._plot, 1), self._key, margin=10))
        self._plot.hovered.connect(self._read_out)
        self._plot.clicked.connect(self._open)
        self._worker.stale.connect(self._readout.setDisabled)
        state.watch(lambda now: self._plot.set_theme(now.theme), "theme")
        state.watch(self._forget, "dataset")
        self.follow(self._ask, "dataset", "settings", "scoring", "pinned", "class_filter", "theme")

    def _forget(self, now: Snapshot) -> None:
        self._worker.drop()
        self._show(_Counts(np.zeros(0), np.zeros(0), None))

    def _ask(self, now: Snapshot) -> None:
        sides = "Squares are A, and circles B. " if now.pinned else ""
        self._key.setText(f"{sides}Under the line, too few are counted. Click to open an image.")
        if now.dataset.truth is not None:
            self._worker.submit(partial(_count, now), self._show)

    def _show(self, counts: _Counts) -> None:
        self._counts = counts
        self._plot.draw(*counts)
        self._read_out(None)

    def _read_out(self, point: QPointF | None) -> None:
        now, (objects, boxes, _) = self.state.now, self._counts
        text, errors = "", boxes - objects
        if point is not None and len(images := self._plot.images_at(point)):
            first, more = images[0], f" and {len(images) - 1:,} more" * (len(images) > 1)
            counts = f"{boxes[first]:,} counted, of {objects[first]:,}"
            text = f"{now.dataset.images[first].name}{more}: {counts}"
        elif len(errors):
            covers = replace(now, scope=now.dataset).coverage
            means = f"Count error {np.abs(errors).mean():.3f}, bias {errors.mean():+.3f}"
            counts = f"{boxes.sum():,} counted, of {objects.sum():,}"
            text = f"{'B: ' * bool(now.pinned)}{means}: {counts} ({covers})"
        self._readout.setText(text)

    def _open(self, point: QPointF) -> None:
        if len(images := self._plot.images_at(point)):
            self.state.set(workspace="photo", image=int(images[0]))
