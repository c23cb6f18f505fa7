"""The panels that a lesson can ask for: its controls, its drawing, and the ranked list."""

from functools import partial
from operator import attrgetter

import numpy as np
from PySide6.QtCore import QEvent, QPointF, QRectF, QSize, Qt
from PySide6.QtGui import QMouseEvent, QPainter
from PySide6.QtWidgets import QHeaderView

from nmsviewer.evaluation import Run
from nmsviewer.gui.panels.controls import field_for, slider_for, value_in_force
from nmsviewer.gui.panels.panel import Panel
from nmsviewer.gui.render.figure import paint_figure, text_width
from nmsviewer.gui.state.computations import STEP_VIEW
from nmsviewer.gui.state.fields import Computation
from nmsviewer.gui.state.results import Selection
from nmsviewer.gui.state.snapshot import Snapshot
from nmsviewer.gui.state.store import State
from nmsviewer.gui.widgets import ui
from nmsviewer.gui.widgets.numbers import LabeledSlider
from nmsviewer.gui.widgets.table import TableView, ViewColumn
from nmsviewer.io.scenes import CONTROLS, Stage
from nmsviewer.lessons import DRAWINGS, HEIGHT, WIDTH, drawing_for
from nmsviewer.lessons.curves import RankedBox, ranked_list
from nmsviewer.lessons.drawing import Drawing, SceneRun
from nmsviewer.model import PARAMETERS, Scoring, Settings
from nmsviewer.present.figure import Rect
from nmsviewer.present.sentences import setting_title
from nmsviewer.present.sheet import Sheet


class LessonControls(Panel):
    """Shows a control for each of the lesson's `shown_controls` that is in force."""

    def __init__(self, state: State) -> None:
        super().__init__(state)
        self._fields = {name: field_for(state, name) for name in CONTROLS if name not in PARAMETERS}
        self._sliders: dict[str, LabeledSlider] = {
            name: slider_for(state, name) for name in PARAMETERS
        }
        self._rows = {}
        for name, field in self._fields.items():
            title = "" if isinstance(field, ui.CheckBox) else field.accessibleName()
            self._rows[name] = ui.holding(ui.row((ui.label(title), 1), (field, 2)))
        self.setLayout(ui.column(*self._rows.values(), *self._sliders.values(), margin=10))
        self.follow(self._show, "settings", "scoring_in_force", "lesson", "draft", "scene")

    def _show(self, now: Snapshot) -> None:
        shown = lesson.shown_controls if (lesson := now.as_lesson) else ()
        for name, field in self._fields.items():
            field.show_value(value_in_force(now, name))
            self._rows[name].setVisible(name in shown)
        for name, slider in self._sliders.items():
            slider.show_value(getattr(now.settings, name))
            slider.title.setText(setting_title(name, now.settings))
            slider.setVisible(name in shown and name in now.settings.parameters)


_SMALLEST, _LARGEST = 0.7, 1.5
"""To suit its room, a drawing's text is between so many times the window's."""


def has_drawing(now: Snapshot) -> bool:
    """Return whether a lesson's drawing belongs on show."""
    show = now.lesson.show if now.lesson else ""
    return show == "code" if now.stepping else show in DRAWINGS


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
        self.follow(self._show, _DRAWING, STEP_VIEW, "theme", "stage")

    def minimumSizeHint(self) -> QSize:
        return QSize(0, round(_SMALLEST * HEIGHT * self.fontInfo().pixelSize()))

    def _show(self, now: Snapshot) -> None:
        self.drawing, self.buttons = now[_DRAWING], []
        if self.drawing:
            self.drawing.step_view = now[STEP_VIEW]
            self.drawing.answered = now.stage == Stage.ANSWER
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
            self.state.edit(scoring=self.state.now.as_chosen(choice))


def _rank(now: Snapshot) -> list[RankedBox]:
    return ranked_list(Run(now.current, now.settings, now.scoring_in_force))


_RANKING = Computation(
    _rank,
    attrgetter("current", "settings", "scoring_in_force"),
    subject=attrgetter("lesson"),
    when=attrgetter("scene"),
    grace_ms=400,
)


class RankingPanel(Panel):
    """Lists the kept boxes by score, with buttons that take in one more or one fewer."""

    def __init__(self, state: State) -> None:
        super().__init__(state)
        self.setProperty("role", "strip")
        self._table = TableView("ranking", "The ranked list", sortable=False)
        self._table.chosen.connect(self._select)
        tip = "Lower the score to take in one more."
        more = ui.button("next detection", "Next Detection", partial(self._step, 1), tip, "primary")
        tip = "Raise the score to leave out the last."
        fewer = ui.button("one fewer", "One Fewer", partial(self._step, -1), tip)
        again = ui.button(
            "start over", "Start Over", self._rewind, "Raise the score above every box."
        )
        self.setLayout(ui.column(self._table, ui.row(again, fewer, more, ui.STRETCH), margin=9))
        self.follow(self._fill, _RANKING)
        self.follow(self._fit, "presenting")

    def _fit(self, now: Snapshot) -> None:
        """Make room for five rows. While presenting there is none, and the drawing has the list."""
        table = self._table
        table.ensurePolished()
        table.verticalHeader().setDefaultSectionSize(table.fontMetrics().height() + 7)
        table.fit_rows(5)
        table.setHidden(now.presenting)
        table.setMinimumHeight(60)  # for a small screen

    def resizeEvent(self, event: QEvent) -> None:
        self._table.scrollToBottom()

    def _fill(self, now: Snapshot) -> None:
        rows = now[_RANKING] or []

        def values(name: str) -> np.ndarray:
            return np.array([getattr(one, name) for one in rows])

        ranks = [f"{rank}. {'TP' if one.is_tp else 'FP'}" for rank, one in enumerate(rows, 1)]
        self._table.fill(
            ViewColumn("Rank", np.array(ranks)),
            ViewColumn("Score", values("score"), "ratio"),
            ViewColumn("Precision", values("precision"), "ratio"),
            ViewColumn("Recall", values("recall"), "ratio"),
            ViewColumn("AP₁₁", values("ap_11_points"), "ratio", show="{:.4f}".format),
            ViewColumn("AP", values("ap_all_points"), "ratio", show="{:.4f}".format),
        )
        self._table.horizontalHeader().setSectionResizeMode(QHeaderView.ResizeMode.Stretch)
        self._table.mark(len(rows) - 1 if rows else None)

    def _select(self, index: int) -> None:
        now = self.state.now
        if ranking := now[_RANKING]:
            row = int(now.current.candidates.ids[ranking[index].candidate])
            self.state.set(selected=Selection("candidate", row))

    def _rewind(self) -> None:
        self._step(-len(self.state.now.current.candidates))

    def _step(self, by: int) -> None:
        """Lower the score threshold past `by` boxes, to about half way between two scores."""
        now = self.state.now
        scores = np.unique(now.current.candidates.scores)[::-1]
        above = np.count_nonzero(scores > np.float32(now.settings.score))
        taken = np.clip(above + by, 0, len(scores))
        high, low = [1.0, *scores.tolist(), 0.0][taken : taken + 2]
        middle = round((high + low) / 2, 3)
        self.state.adjust(score=middle if low <= np.float32(middle) < high else low)
