"""The window: from a slider to the painted frame, with few boxes and with many."""

import os
import statistics
import time
from collections.abc import Iterator
from itertools import cycle

import numpy as np
from PySide6.QtCore import QEvent, QEventLoop, QObject, QPointF, QRectF, Qt, QTimer
from PySide6.QtGui import QColor, QImage, QPainter, QPen
from PySide6.QtWidgets import QSlider, QWidget

from benchmarks.harness import DATA, Row, coco, require, timed
from benchmarks.scenes import clustered
from nmsviewer import Settings
from nmsviewer.gui.app import application
from nmsviewer.gui.app.window import Window
from nmsviewer.gui.canvas.canvas import Canvas, CanvasPair
from nmsviewer.gui.state.opened import Opened
from nmsviewer.io import from_arrays
from nmsviewer.model import Dataset

_MOVES = 60
_OBJECT_SIZE = 75


def run() -> Iterator[Row]:
    os.environ.setdefault("QT_QPA_PLATFORM", "offscreen")
    os.environ.setdefault("QT_LOGGING_RULES", "default.warning=false")
    # What `drawRects` costs depends on how large the boxes are on screen, so try two sizes.
    for count, side, goal in ((20_000, 3000, 1), (200_000, 7072, 3)):
        yield from _one_image(count, side, share=0.1, goal=goal)
        yield from _one_image(count, side, share=0.02, goal=None)
    if DATA.is_dir():
        yield from _whole_dataset()
        yield from _rotated()


def _one_image(count: int, side: int, share: float, goal: float | None) -> Iterator[Row]:
    """On a square image of `side` pixels, an average object is `share` of it wide."""
    span = _OBJECT_SIZE / share
    scene = clustered(count, side=span)
    scene.boxes[:] *= side / span
    image = np.random.default_rng(0).integers(0, 255, (side, side, 3), np.uint8)
    window = _open(from_arrays(image, scene.boxes, scene.scores), Settings(score=0))
    canvas, canvases = _child(window, Canvas, "canvas"), _child(window, CanvasPair)
    peer = "`QPainter.drawRects`", _draw_rects(canvas, scene.boxes)
    what = f"{count:,} boxes, each {share:.0%} as wide as a {side**2 / 1e6:.0f} MP photo"
    yield Row(f"IoU slider to painted frame, {what}", _drag(window, "iou"), *peer, goal)

    factors = cycle([1.25] * 8 + [0.8] * 8)

    def zoom_and_pan() -> float:
        start = time.perf_counter()
        canvases.viewport.zoom_by(next(factors))
        canvases.viewport.pan(QPointF(3, 2), canvas.size())
        canvas.repaint()
        return time.perf_counter() - start

    yield Row(f"Zoom and pan, {what}", statistics.median(zoom_and_pan() for _ in range(48)), *peer)
    window.close_without_asking()


def _whole_dataset() -> Iterator[Row]:
    settings, everything = Settings(score=0.001, iou=0.65), coco(24)
    fullest = int(np.diff(everything.candidates.offsets).argmax())
    for workspace in ("photo", "errors", "tune"):
        times = []
        for dataset, image in ((everything.image(fullest), 0), (everything, fullest)):
            window = _open(dataset, settings, image=image, workspace=workspace)
            times.append(_drag(window, "iou"))
            window.close_without_asking()
        work = (
            f"IoU slider to painted frame in {workspace.title()}, {len(everything):,} images open"
        )
        yield Row(work, times[1], "one image open", times[0], goal=0.9)


def _rotated() -> Iterator[Row]:
    with np.load(DATA / "aerial" / "eight-views" / "P0706.npz") as file:
        boxes, scores = file["boxes"], file["scores"]
    dataset = from_arrays(DATA / "aerial" / "images" / "P0706.png", boxes, scores)
    window = _open(dataset, Settings(score=0))
    what, frame = f"{len(boxes):,} real rotated boxes", ("a frame at 30 a second", 1 / 30)
    yield Row(f"IoU slider to painted frame, {what}", _drag(window, "iou"), *frame)
    yield Row(f"From frame to frame in a steady drag, {what}", _steady_drag(window), *frame, goal=1)
    window.close_without_asking()


def _open(dataset: Dataset, settings: Settings, **changes: object) -> Window:
    opened = Opened(dataset, {"settings": settings, **changes})
    window = application.open_window(opened, remember=False)
    application.wait_until_idle(window)
    return window


def _child(parent: QWidget, kind: type, name: str = "") -> QWidget:
    child = parent.findChild(kind, name) if name else parent.findChild(kind)
    require(child, f"the window has no {name or kind}")
    return child


class _PaintWatch(QObject):
    """Ends an event loop once the window is painted with a result of the current settings."""

    def __init__(self, window: Window, slider: QWidget) -> None:
        super().__init__(window)
        self.loop, self._state = QEventLoop(), window.state
        # Not every workspace has a canvas. Qt paints all that is out of date in one pass.
        slider.installEventFilter(self)
        window.state.watch(lambda _: slider.update(), "result")

    def eventFilter(self, watched: QObject, event: QEvent) -> bool:
        now = self._state.now
        if event.type() == QEvent.Type.Paint and now.result and now.result.settings == now.settings:
            self.loop.quit()  # takes effect when this paint, and its flush, are over
        return False


def _drag(window: Window, name: str) -> float:
    """The median time of a move, each made as soon as the last is on screen."""
    slider = _child(_child(window, QWidget, name), QSlider)
    watch, times = _PaintWatch(window, slider), []
    with application.responsive():
        for move in range(_MOVES):
            start = time.perf_counter()
            slider.setValue(400 + 7 * (move % 30))
            watch.loop.exec()
            times.append(time.perf_counter() - start)
    return statistics.median(times)


def _steady_drag(window: Window) -> float:
    """The mean time between new pictures, while the slider moves at a mouse's 125 Hz."""
    slider, canvas = (
        _child(_child(window, QWidget, "iou"), QSlider),
        _child(window, Canvas, "canvas"),
    )
    loop, values, painted = QEventLoop(), cycle(range(400, 610, 7)), []

    class Watch(QObject):
        def eventFilter(self, watched: QObject, event: QEvent) -> bool:
            result = window.state.now.result
            if event.type() == QEvent.Type.Paint and not (painted and painted[-1] is result):
                painted.append(result)
            if len(painted) == _MOVES:
                loop.quit()
            return False

    canvas.installEventFilter(Watch(canvas))
    mouse = QTimer(loop, interval=8, timerType=Qt.TimerType.PreciseTimer)
    mouse.timeout.connect(lambda: slider.setValue(next(values)))
    with application.responsive():
        start = time.perf_counter()
        mouse.start()
        loop.exec()
        mouse.stop()
        return (time.perf_counter() - start) / _MOVES


def _draw_rects(canvas: Canvas, boxes: np.ndarray) -> float:
    corners = canvas.view.boxes(boxes).tolist()
    rects = [QRectF(x1, y1, x2 - x1, y2 - y1) for x1, y1, x2, y2 in corners]
    image = QImage(canvas.size(), QImage.Format.Format_RGB32)

    def draw() -> None:
        with QPainter(image) as painter:
            painter.setPen(QPen(QColor("orange"), 1))
            painter.drawRects(rects)

    return timed(draw)
