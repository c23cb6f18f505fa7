"""The Open sheet's picture: one photo at a time, with its best boxes and its objects."""

from functools import partial
from typing import NamedTuple

import numpy as np
from PySide6.QtCore import Qt
from PySide6.QtGui import QColor, QPainter, QPaintEvent
from PySide6.QtWidgets import QWidget

from nmsviewer.gui.render.painter import BoxPainter
from nmsviewer.gui.render.viewport import Background, Viewport, load_background
from nmsviewer.gui.state.worker import Worker
from nmsviewer.gui.widgets import ui
from nmsviewer.model import Dataset, Outcome, Settings, Truth
from nmsviewer.model.text import pluralize
from nmsviewer.present.looks import TRUE_POSITIVE, TRUTH, Theme
from nmsviewer.suppression import suppress_dataset

_FEWEST_SHOWN, _MOST_SHOWN, _LABELLED = 5, 100, 8


class _Shown(NamedTuple):
    image: Dataset
    background: Background
    best: Outcome


class Preview(QWidget):
    """Draws an image of a dataset, with buttons for the one before and the next."""

    def __init__(self, worker: Worker, theme: Theme) -> None:
        super().__init__()
        self._worker = worker
        self._dataset: Dataset | None = None
        self._index = 0
        self._picture = _Picture(theme)
        self._caption = ui.ElidedLine("preview caption", "muted")
        self._buttons = [
            ui.icon_button(f"{way} photo", f"{way.title()} photo", look, partial(self._turn, step))
            for way, look, step in (("previous", "left", -1), ("next", "right", 1))
        ]
        self.setLayout(ui.column((self._picture, 1), ui.row((self._caption, 1), *self._buttons)))
        self.show_dataset(None)

    def show_dataset(self, dataset: Dataset | None) -> None:
        """Show another dataset, at the same image if it has boxes there."""
        old, self._dataset = self._dataset, dataset
        for button in self._buttons:
            button.setEnabled(dataset is not None and len(dataset) > 1)
        if dataset is None:
            self._worker.drop()
            self._show(None)
            return
        counts = np.diff((dataset.candidates or dataset.truth or dataset.candidates).offsets)
        names = [info.name for info in dataset.images]
        name = old.images[self._index].name if old is not None else None
        self._index = names.index(name) if name in names else 0
        if counts.any() and not counts[self._index]:
            self._index = int(np.flatnonzero(counts)[0])
        self._turn(0)

    def _turn(self, step: int) -> None:
        if self._dataset is not None:
            self._index = (self._index + step) % len(self._dataset)
            self._worker.submit(partial(_prepared, self._dataset.image(self._index)), self._show)

    def _show(self, shown: _Shown | None) -> None:
        self._picture.shown = shown
        self._picture.update()
        self._caption.setText(_caption(shown) if shown else "The boxes will be drawn here.")


def _prepared(image: Dataset) -> _Shown:
    """Return an image with about as many of its best boxes as it has objects, after NMS."""
    sure = np.count_nonzero(image.candidates.scores > Settings().score)
    count = np.clip(len(image.truth) if image.truth else sure, _FEWEST_SHOWN, _MOST_SHOWN)
    score = Settings().score if sure >= _FEWEST_SHOWN else -1e30
    best = suppress_dataset(image, Settings(score=score, max_det=int(count)))
    return _Shown(image, load_background(image), best)


def objects_in(truth: Truth) -> str:
    """Return how many objects have to be found, and how many more are ignored."""
    ignored = int(np.count_nonzero(truth.ignored))
    objects = pluralize(len(truth) - ignored, "object")
    return f"{objects} and {ignored:,} ignored" if ignored else objects


def _caption(shown: _Shown) -> str:
    image, parts = shown.image, []
    if image.candidates:
        candidates = pluralize(len(image.candidates), "candidate")
        parts.append(f"the best {len(shown.best.scores)} of {candidates} in blue")
    if image.truth:
        parts.append(f"{objects_in(image.truth)} dashed")
    return f"{image.images[0].name}: {shown.background.problem or ', '.join(parts) or 'no boxes'}"


class _Picture(QWidget):
    def __init__(self, theme: Theme) -> None:
        super().__init__()
        ui.named(self, "preview", "Preview")
        self.setMinimumHeight(160)
        self._theme = theme
        self.shown: _Shown | None = None

    def paintEvent(self, event: QPaintEvent) -> None:
        with QPainter(self) as qt:
            if self.shown is None:
                qt.fillRect(self.rect(), QColor(self._theme.canvas))
                return
            image, background, best = self.shown
            viewport, ratio = Viewport(None), self.devicePixelRatioF()
            viewport.fit(background.extent)
            view = viewport.projection(self.size())
            qt.drawImage(0, 0, background.render(view, ratio, self._theme))
            painter = BoxPainter(qt, view, ratio)
            painter.outline(best.shapes, TRUE_POSITIVE)
            if image.truth:
                painter.outline(image.truth.shapes, TRUTH, width=1, style=Qt.PenStyle.DashLine)
            for k in range(min(len(best.scores), _LABELLED)):
                name = image.classes.names[best.labels[k]]
                painter.labels.write(best.shapes[k], f"{name} {best.scores[k]:.2f}", TRUE_POSITIVE)
