"""The panel that paints the drawing that a lesson names in `show`."""

from functools import partial

from PySide6.QtCore import QEvent, QPointF, QRectF, QSize, Qt
from PySide6.QtGui import QMouseEvent, QPainter

from nmsviewer.gui.panels.panel import Panel
from nmsviewer.gui.render.figure import paint_figure, text_width
from nmsviewer.gui.state.snapshot import Snapshot
from nmsviewer.gui.state.store import State
from nmsviewer.gui.state.worker import Worker
from nmsviewer.gui.widgets import ui
from nmsviewer.lessons import DRAWINGS, HEIGHT, WIDTH, drawing_for
from nmsviewer.lessons.drawing import Drawing, SceneRun
from nmsviewer.model import Scoring, Settings
from nmsviewer.present.figure import Rect
from nmsviewer.present.sheet import Sheet

_LARGEST = 1.5
"""Given room, a drawing's text grows to this many times the window's."""


def has_drawing(now: Snapshot) -> bool:
    """Return whether a lesson's drawing belongs on show."""
    return now.lesson is not None and now.lesson.show in DRAWINGS and not now.stepping


class DrawingPanel(Panel):
    """Shows a lesson's mathematics, which follows the scene, the settings and the pointer."""

    def __init__(self, state: State) -> None:
        super().__init__(state)
        ui.named(self, "drawing", "The lesson's mathematics")
        self.setMouseTracking(True)
        self.drawing: Drawing | None = None
        self.buttons: list[tuple[QRectF, Settings | Scoring]] = []
        self._pointer: QPointF | None = None
        self._worker = Worker(self, state, grace_ms=400)
        self.follow(self._forget, "lesson")
        self.follow(self._ask, "result", "selected", "hovered")
        self.follow(lambda _: self.update(), "theme")

    def minimumSizeHint(self) -> QSize:
        return QSize(0, HEIGHT * self.fontInfo().pixelSize())

    def _forget(self, now: Snapshot) -> None:
        self._worker.drop()
        self._show(None)
        self._ask(now)

    def _ask(self, now: Snapshot) -> None:
        lesson, result, scene = now.lesson, now.result, now.scene
        if not (lesson and scene and result and lesson.show in DRAWINGS):
            return
        if result.dataset is not now.current:  # of the lesson before, or of a drag that went on
            return
        chosen = now.selected or now.hovered
        row = chosen.row if chosen and chosen.kind == "candidate" else lesson.select
        run = SceneRun(scene, result.dataset, result.settings, result.scoring)
        self._worker.submit(partial(drawing_for, lesson.show, run, row), self._show)

    def _show(self, drawing: Drawing | None) -> None:
        self.drawing, self.buttons = drawing, []
        self.setAccessibleDescription(drawing.description if drawing else "")
        self.update()

    def paintEvent(self, event: QEvent) -> None:
        if self.drawing is None:
            return
        fitting = min(self.width() / (WIDTH + 1.5), self.height() / (HEIGHT + 1))
        em = min(fitting, _LARGEST * self.fontInfo().pixelSize())
        area = Rect(0.75, 0.5, self.width() / em - 0.75, self.height() / em - 0.5)
        pointer = (
            None if self._pointer is None else (self._pointer.x() / em, self._pointer.y() / em)
        )
        sheet = Sheet(area, self.state.now.theme, text_width, pointer)
        self.drawing.paint(sheet)
        with QPainter(self) as qt:
            paint_figure(qt, sheet, em)
        self.buttons = [
            (QRectF(QPointF(*cell[:2]) * em, QPointF(*cell[2:]) * em), choice)
            for cell, choice in sheet.buttons
        ]

    def _button_at(self, position: QPointF) -> Settings | Scoring | None:
        return next((choice for area, choice in self.buttons if area.contains(position)), None)

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        self._pointer, shapes = event.position(), Qt.CursorShape
        clickable = self._button_at(self._pointer) is not None
        self.setCursor(shapes.PointingHandCursor if clickable else shapes.ArrowCursor)
        self.update()

    def leaveEvent(self, event: QEvent) -> None:
        self._pointer = None
        self.update()

    def mousePressEvent(self, event: QMouseEvent) -> None:
        choice = self._button_at(event.position())
        if isinstance(choice, Settings):
            self.state.edit(settings=choice)
        elif choice:
            self.state.edit(scoring=choice)
