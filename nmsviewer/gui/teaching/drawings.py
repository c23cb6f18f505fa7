"""The panel that paints the drawing that a lesson names in `show`."""

from operator import attrgetter

from PySide6.QtCore import QEvent, QPointF, QRectF, QSize, Qt
from PySide6.QtGui import QMouseEvent, QPainter

from nmsviewer.gui.panels.panel import Panel
from nmsviewer.gui.render.figure import paint_figure, text_width
from nmsviewer.gui.state.fields import Computation
from nmsviewer.gui.state.snapshot import Snapshot
from nmsviewer.gui.state.store import State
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


def _subject_row(now: Snapshot) -> int | None:
    """Return the box that is selected or pointed at, or else the one that the lesson selects."""
    chosen = now.selected or now.hovered
    if chosen and chosen.kind == "candidate":
        return chosen.row
    return now.lesson.select if now.lesson else None


def _work_out(now: Snapshot) -> Drawing | None:
    assert now.lesson and now.scene
    run = SceneRun(now.scene, now.current, now.settings, now.scoring_in_force)
    if drawing := drawing_for(now.lesson.show, run, _subject_row(now)):
        drawing.paint(Sheet(Rect(0, 0, WIDTH, HEIGHT), now.theme))  # to fill its caches here
    return drawing


_DRAWING = Computation(
    _work_out,
    lambda now: (now.current, now.settings, now.scoring_in_force, _subject_row(now)),
    subject=attrgetter("lesson"),
    when=has_drawing,
    quiet=True,  # the banner already says why NMS refuses these settings
    grace_ms=400,
)


class DrawingPanel(Panel):
    """Shows a lesson's mathematics, which follows the scene, the settings and the pointer."""

    def __init__(self, state: State) -> None:
        super().__init__(state)
        ui.named(self, "drawing", "The lesson's mathematics")
        self.setMouseTracking(True)
        self.drawing: Drawing | None = None
        self.buttons: list[tuple[QRectF, Settings | Scoring]] = []
        self._pointer: QPointF | None = None
        self.follow(self._show, _DRAWING, "theme")

    def minimumSizeHint(self) -> QSize:
        return QSize(0, HEIGHT * self.fontInfo().pixelSize())

    def _show(self, now: Snapshot) -> None:
        self.drawing, self.buttons = now[_DRAWING], []
        self.setAccessibleDescription(self.drawing.description if self.drawing else "")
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
