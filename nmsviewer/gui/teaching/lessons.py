"""Learn: going through the lessons, by the list or while presenting, and a lesson's words."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

from PySide6.QtCore import QSignalBlocker, Qt, QTimer
from PySide6.QtGui import QResizeEvent
from PySide6.QtWidgets import QLabel, QListWidget, QMainWindow, QScrollArea, QToolBar

from nmsviewer.gui.panels.panel import Panel
from nmsviewer.gui.state.computations import STEP_VIEW
from nmsviewer.gui.state.snapshot import NO_WORDS, NOTHING, Snapshot
from nmsviewer.gui.state.store import State
from nmsviewer.gui.text import tooltip
from nmsviewer.gui.widgets import ui
from nmsviewer.io import load_source
from nmsviewer.io.common.files import sample_source
from nmsviewer.io.scenes import Lesson, lessons
from nmsviewer.model import InputError
from nmsviewer.model.scene import Scene, SceneBox
from nmsviewer.suppression.steps import can_step

_SANDBOX = (
    "Drag on an empty place to draw a box. Drag a box to move it, or its edge to resize it. "
    "Write adds words and a photo, which make this a lesson."
)
_STEPS = "Watch NMS work on the image that is open. Page Down and Page Up step forward and back."
_ROOMY = 600
STARTER = replace(
    NO_WORDS,
    scene=Scene(
        classes=("cat", "dog", "person"),
        boxes=(SceneBox((200, 110, 460, 370), 0.9), SceneBox((330, 170, 590, 410), 0.7)),
    ),
)


class LessonNavigator:
    """Goes into lessons and the sandbox, and back to the data and settings that were open."""

    def __init__(self, state: State) -> None:
        self._state = state
        self.lessons: list[Lesson] = []
        self.problem = ""
        try:
            self.lessons = lessons()
        except InputError as error:  # a teacher's own lesson must not keep the window shut
            self.problem = error.cause
        self._resume: Callable[[], None] = self.open_sandbox
        if self.lessons:
            self._resume = partial(self.open_lesson, self.lessons[0])

    def open_lesson(self, lesson: Lesson) -> None:
        """Open a lesson's scene, with its settings."""
        self._resume = partial(self.open_lesson, lesson)
        self._state.open_scene(lesson.scene, lesson.settings, scoring=lesson.scoring, lesson=lesson)

    def open_sandbox(self) -> None:
        """Open the sandbox as it was left."""
        self._resume = self.open_sandbox
        draft = self._state.now.sandbox or STARTER
        self._state.open_scene(draft.scene, draft.settings, scoring=draft.scoring, draft=draft)

    @property
    def number(self) -> int | None:
        """The open lesson's place in the course, from 0, or None if it is not of the course."""
        lesson = self._state.now.lesson
        return self.lessons.index(lesson) if lesson in self.lessons else None

    def turn(self, by: int) -> None:
        """Open the next lesson (1) or the previous (-1), if there is one."""
        if self.number is not None and 0 <= self.number + by < len(self.lessons):
            self.open_lesson(self.lessons[self.number + by])

    def open_image(self) -> None:
        """Open the step-through on the user's image."""
        self._resume = self.open_image
        self._ensure_data()
        self._state.step_through()

    def enter(self, workspace: str) -> None:
        """Show a workspace. Learn opens where it was left, at first on its first lesson."""
        state = self._state
        if workspace == state.now.workspace:
            return
        if workspace == "learn":
            self._resume()
            return
        self._ensure_data()
        state.leave_learn(workspace)

    def _ensure_data(self) -> None:
        """Open the sample if the window began on a scene, and so has nothing to go back to."""
        if self._state.now.scene and self._state.work.loaded is NOTHING:
            self._state.open(load_source(sample_source()))

    def set_stepping(self, stepping: bool) -> None:
        """Start or end the step-through: of the scene if one is open, or else of the image."""
        if self._state.now.scene:
            self._state.set(stepping=stepping, step=0, selected=None)
        elif stepping:
            self.open_image()
        else:
            self.enter(self._state.work.workspace)


class LessonList(Panel):
    """Lists the lessons, the step-through and the sandbox. Choosing one opens it."""

    def __init__(self, state: State, navigator: LessonNavigator) -> None:
        super().__init__(state)
        self._navigator, lessons = navigator, navigator.lessons
        titles = [f"{number}. {one.title}" for number, one in enumerate(lessons, 1)]
        openers: list[Callable[[], None]] = [partial(navigator.open_lesson, one) for one in lessons]
        titles += ["Step through your image", "Sandbox: draw your own"]
        openers += [navigator.open_image, navigator.open_sandbox]
        self._list = QListWidget()
        ui.named(self._list, "lessons", "Lessons")
        self._list.setTextElideMode(Qt.TextElideMode.ElideRight)
        self._list.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self._list.addItems(titles)
        for row, title in enumerate(titles):
            self._list.item(row).setToolTip(tooltip(title))
        self._list.currentRowChanged.connect(lambda row: openers[row]())
        self.setLayout(ui.column(ui.label("Lessons", "heading"), self._list))
        self.follow(self._mark, "lesson", "loaded")

    def _mark(self, now: Snapshot) -> None:
        row, number = len(self._navigator.lessons) + now.in_sandbox, self._navigator.number
        if now.lesson:
            row = -1 if number is None else number
        with QSignalBlocker(self._list):
            self._list.setCurrentRow(row)


class LessonHeading(Panel):
    """Shows the title above a scene, with buttons to turn, step through or edit the lesson."""

    def __init__(
        self, state: State, navigator: LessonNavigator, edit_copy: Callable[[], None]
    ) -> None:
        super().__init__(state)
        self._navigator = navigator
        self._title = ui.label(role="title", wrap=True, name="lesson title")
        self._previous = ui.icon_button(
            "previous lesson", "Previous lesson", "left", partial(navigator.turn, -1)
        )
        self._next = ui.icon_button(
            "next lesson", "Next lesson", "right", partial(navigator.turn, 1)
        )
        self._steps = ui.button(
            "step through",
            "Step Through",
            lambda: navigator.set_stepping(not state.now.stepping),
            "Watch the algorithm work on this scene, a line at a time.",
        )
        tip = "Change this lesson in the sandbox, and save it as your own."
        self._copy = ui.button("edit a copy", "Edit a Copy", edit_copy, tip)
        tip = "Write this lesson's words, and give it a photo."
        self._write = ui.button("write", "Write", self._toggle_writing, tip)
        self._steps.setCheckable(True)
        self._write.setCheckable(True)
        buttons = self._previous, self._next, self._steps, self._copy, self._write
        self.setLayout(ui.row((self._title, 1), *buttons, margin=8))
        self.follow(self._show, "lesson", "draft", "loaded", "stepping", "writing", "presenting")

    def _toggle_writing(self) -> None:
        now = self.state.now
        self.state.set(writing=not now.writing, folded=now.folded - {"right"})

    def resizeEvent(self, event: QResizeEvent) -> None:
        self._show(self.state.now)

    def _show(self, now: Snapshot) -> None:
        number, title = self._navigator.number, "Step through your image"
        if lesson := now.as_lesson:
            title = " ".join(lesson.title.split()) or ("Lesson" if now.lesson else "Sandbox")
        self._title.setText(title if number is None else f"{number + 1}. {title}")
        self._steps.setVisible(now.scene is not None)
        self._steps.setChecked(now.stepping)
        roomy = self.width() >= _ROOMY and not now.presenting  # the Learn menu has it too
        self._copy.setVisible(now.lesson is not None and roomy)
        self._write.setVisible(now.in_sandbox and not now.presenting)
        self._write.setChecked(now.writing)
        for turn, end in ((self._previous, 0), (self._next, len(self._navigator.lessons) - 1)):
            turn.setVisible(number is not None)
            turn.setEnabled(number != end)


class LessonCard(Panel):
    """Shows a lesson's text and the thing to try."""

    def __init__(self, state: State) -> None:
        super().__init__(state)
        # No English is put before a teacher's words, which would set their direction.
        self._text = ui.label(wrap=True, name="lesson text")
        self._try = ui.label(role="try", wrap=True, name="try this")
        self.setLayout(layout := ui.column(self._text, self._try))
        layout.setContentsMargins(10, 2, 10, 8)
        self.follow(self._show, "lesson", "draft", "loaded")

    def _show(self, now: Snapshot) -> None:
        lesson = now.as_lesson or replace(NO_WORDS, text=_STEPS)
        blank = now.in_sandbox and not lesson.has_words
        _show_words(self._text, _SANDBOX if blank else lesson.text)
        _show_words(self._try, lesson.try_this)


class Question(Panel):
    """Shows a lesson's question and, once it is asked for, the answer."""

    def __init__(self, state: State) -> None:
        super().__init__(state)
        self._question = ui.label(role="heading", wrap=True, name="question")
        self._answer = ui.label(role="answer", wrap=True, name="answer")
        self._reveal = ui.button(
            "show answer", "Show Answer", lambda: state.set(answered=not state.now.answered)
        )
        reveal = ui.row(self._reveal, ui.STRETCH)
        self.setLayout(ui.column(self._question, reveal, self._answer, margin=10))
        self.follow(self._show, "lesson", "draft", "answered")

    def _show(self, now: Snapshot) -> None:
        lesson = now.as_lesson or NO_WORDS
        _show_words(self._question, lesson.question)
        _show_words(self._answer, lesson.answer if now.answered else "")
        self._reveal.setVisible(bool(lesson.answer.strip()))
        self._reveal.setText("Hide Answer" if now.answered else "Show Answer")

    def resizeEvent(self, event: QResizeEvent) -> None:
        """Scroll to an answer that would come out below the edge of the window."""
        area = self.parentWidget()
        while area is not None and not isinstance(area, QScrollArea):
            area = area.parentWidget()
        if area is not None and self.state.now.answered:
            QTimer.singleShot(0, self, partial(area.ensureWidgetVisible, self, 0, 0))


def _show_words(label: QLabel, words: str) -> None:
    label.setText(words.strip())
    label.setVisible(bool(label.text()))


_LAST_STEP = 10**9
"""Past the end of any step-through, which then shows its last step."""


def follow_presenting(window: QMainWindow, state: State) -> None:
    """Make a window fill the screen, without its bars, while the state is `presenting`."""
    window.addActions(window.menuBar().actions())  # a hidden menu bar's keys would not work
    full = Qt.WindowState.WindowFullScreen

    def follow(now: Snapshot) -> None:
        for bar in (window.menuBar(), window.statusBar(), *window.findChildren(QToolBar)):
            bar.setHidden(now.presenting)
        if now.presenting != window.isFullScreen():
            window.setWindowState(window.windowState() ^ full)

    state.watch(follow, "presenting")


class Clicker:
    """Goes through a lesson's scene, its steps and its answer, and then to the next lesson."""

    def __init__(self, state: State, navigator: LessonNavigator) -> None:
        self._state, self._navigator = state, navigator
        self._past_steps = False
        state.watch(self._start_over, "lesson", "stepping")

    def _start_over(self, now: Snapshot) -> None:
        self._past_steps = False

    def forward(self) -> None:
        """Show what comes next. At the end of the course or of an image's steps, stay."""
        state, now = self._state, self._state.now
        lesson, steps = now.as_lesson, can_step(now.settings)
        step_view = now[STEP_VIEW]
        if now.stepping and steps and not (step_view and now.step >= step_view.last):
            state.set(step=now.step + 1)
        elif lesson is None:
            return
        elif now.stepping:
            self._navigator.set_stepping(False)
            self._past_steps = steps
        elif lesson.steps and steps and not (self._past_steps or now.answered):
            self._navigator.set_stepping(True)
        elif lesson.answer and not now.answered:
            state.set(answered=True)
        else:
            self._navigator.turn(1)

    def back(self) -> None:
        """Undo one `forward`. An earlier lesson opens at its start."""
        state, now = self._state, self._state.now
        if now.stepping and now.step > 0 and can_step(now.settings):
            state.set(step=now.step - 1)
        elif now.scene is None:
            return
        elif now.stepping:
            self._navigator.set_stepping(False)
        elif now.answered:
            state.set(answered=False)
        elif self._past_steps:
            self._navigator.set_stepping(True)
            state.set(step=_LAST_STEP)
        else:
            self._navigator.turn(-1)
