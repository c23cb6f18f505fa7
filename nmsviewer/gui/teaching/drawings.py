"""The panel that paints the drawing that a lesson names in `show`."""

from functools import partial

from PySide6.QtCore import QEvent, QPointF, QRectF, QSize, Qt
from PySide6.QtGui import QMouseEvent, QPainter

from nmsviewer.gui.panels.panel import Panel
from nmsviewer.gui.state.snapshot import Snapshot
from nmsviewer.gui.state.store import State
from nmsviewer.gui.state.worker import Worker
from nmsviewer.gui.teaching.average_precision import Area, TenCurves
from nmsviewer.gui.teaching.cost import Cost
from nmsviewer.gui.teaching.counts import Confusion, Counts, Thresholds
from nmsviewer.gui.teaching.one_to_one import OneToOne
from nmsviewer.gui.teaching.overlap import Decay, Hulls, Overlap, Seam
from nmsviewer.gui.teaching.sheet import Drawing, Given, Sheet
from nmsviewer.gui.widgets import ui
from nmsviewer.io.scenes import NEED_OBJECTS
from nmsviewer.model import Scoring, Settings

DRAWINGS: dict[str, type[Drawing]] = {
    "overlap": Overlap,
    "decay": Decay,
    "counts": Counts,
    "confusion": Confusion,
    "ranking": Area,
    "map": TenCurves,
    "thresholds": Thresholds,
    "one-to-one": OneToOne,
    "cost": Cost,
    "tiles": Seam,
    "rotated": Hulls,
}
WIDTH, HEIGHT = 29, 23
"""The ems that every drawing fits in."""
_LARGEST = 1.5
"""Given room, a drawing's text grows to this many times the window's."""


def has_drawing(now: Snapshot) -> bool:
    """Return whether a lesson's drawing belongs on show."""
    return now.lesson is not None and now.lesson.show in DRAWINGS and not now.stepping


def describe(drawing: Drawing) -> str:
    """Return a drawing's formulas, a line each, for a screen reader."""
    return "\n".join(" = ".join(formula) for formula in drawing.formulas())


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
        if lesson.show in NEED_OBJECTS and not (result.matches and result.dataset.truth):
            self._worker.drop()
            self._show(None)
            return
        chosen = now.selected or now.hovered
        row = chosen.row if chosen and chosen.kind == "candidate" else lesson.select
        given = Given(scene, result, None if row is None else result.candidate_at(row))
        self._worker.submit(partial(DRAWINGS[lesson.show], given), self._show)

    def _show(self, drawing: Drawing | None) -> None:
        self.drawing, self.buttons = drawing, []
        self.setAccessibleDescription(describe(drawing) if drawing else "")
        self.update()

    def paintEvent(self, event: QEvent) -> None:
        if self.drawing is None:
            return
        fitting = min(self.width() / (WIDTH + 1.5), self.height() / (HEIGHT + 1))
        em = min(fitting, _LARGEST * self.fontInfo().pixelSize())
        area = QRectF(self.rect()).adjusted(0.75 * em, em / 2, -0.75 * em, -em / 2)
        with QPainter(self) as qt:
            sheet = Sheet(qt, area, em, self.state.now.theme, self._pointer)
            self.drawing.paint(sheet)
        self.buttons = sheet.buttons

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
