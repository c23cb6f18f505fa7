"""Learn: going through the lessons, by the list or while presenting, and a lesson's words."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

from PySide6.QtCore import QEvent, QObject, QSignalBlocker, Qt
from PySide6.QtGui import QResizeEvent
from PySide6.QtWidgets import QLabel, QListWidget, QMainWindow, QStackedWidget, QToolBar

from nmsviewer.gui.panels.panel import Panel
from nmsviewer.gui.state.computations import STEP_VIEW, is_stepping
from nmsviewer.gui.state.snapshot import NO_WORDS, NOTHING, Snapshot
from nmsviewer.gui.state.store import State
from nmsviewer.gui.text import tooltip
from nmsviewer.gui.widgets import ui
from nmsviewer.io import load_source
from nmsviewer.io.common.files import sample_source
from nmsviewer.io.scenes import Lesson, Stage, lessons
from nmsviewer.model import InputError
from nmsviewer.model.scene import Scene, SceneBox
from nmsviewer.suppression.steps import can_step

_SANDBOX = (
    "Drag on an empty place to draw a box. Drag a box to move it, or its edge to resize it. "
    "Write adds words and a photo, which make this a lesson."
)
_STEPS = "Watch NMS work on the image that is open. Page Down and Page Up step forward and back."
_ROOMY = 600
_PAGES = ("text",), ("question", "try_this"), ("question", "answer")
"""The words that are on show together."""
_NAMES = {"text": "lesson text", "question": "question", "try_this": "try this", "answer": "answer"}
_ROLES = {"text": "", "question": "heading", "try_this": "try", "answer": "answer"}
_STAGE_TITLES = {Stage.QUESTION: "Go On", Stage.MOVED: "Do It", Stage.ANSWER: "Show Answer"}
_MOST_HEIGHT = 0.3
"""The share of the window that a lesson's words may take."""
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
        self._busy = ui.label("Working it out…", "muted", name="working")
        self.setLayout(ui.row((self._title, 1), self._busy, *buttons, margin=8))
        # Presenting hides the status line, and a first use of a kernel takes many seconds.
        self.follow(
            lambda now: self._busy.setVisible(now.presenting and bool(now.activities)),
            "activities",
            "presenting",
        )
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
        self._steps.setVisible(now.scene is not None and not now.presenting)
        self._steps.setChecked(now.stepping)
        roomy = self.width() >= _ROOMY and not now.presenting  # the Learn menu has it too
        self._copy.setVisible(now.lesson is not None and roomy)
        self._write.setVisible(now.in_sandbox and not now.presenting)
        self._write.setChecked(now.writing)
        for turn, end in ((self._previous, 0), (self._next, len(self._navigator.lessons) - 1)):
            turn.setVisible(number is not None)
            turn.setEnabled(number != end)


class LessonCard(Panel):
    """Shows the words of the stage that a lesson is at. It is as high as the longest of them."""

    def __init__(self, state: State, clicker: "Clicker") -> None:
        super().__init__(state)
        self._clicker = clicker
        # No English is put before a teacher's words, which would set their direction.
        self._labels: list[tuple[str, QLabel]] = []
        self._pages = QStackedWidget()
        for keys in _PAGES:
            labels = [ui.label(role=_ROLES[key], wrap=True, name=_NAMES[key]) for key in keys]
            self._labels += zip(keys, labels, strict=True)
            self._pages.addWidget(ui.holding(ui.column(*labels, ui.STRETCH, spacing=4)))
        self._area = ui.scrolling(self._pages)
        self._area.viewport().installEventFilter(self)
        self._go_on = ui.button("go on", "Go On", clicker.forward, "Page Down does the same.")
        self._go_on.setFixedWidth(ui.font_scaled(112))
        self.setLayout(layout := ui.row((self._area, 1), ui.column(ui.STRETCH, self._go_on)))
        layout.setContentsMargins(10, 0, 10, 8)
        self.follow(self._show, "lesson", "draft", "loaded", "stage", "presenting", "settings")

    def _show(self, now: Snapshot) -> None:
        lesson = now.as_lesson or replace(NO_WORDS, text=_STEPS)
        if now.in_sandbox and not lesson.has_words:
            lesson = replace(lesson, text=_SANDBOX)
        for key, label in self._labels:
            label.setText(getattr(lesson, key).strip())
            label.setVisible(bool(label.text()))
            label.ensurePolished()
        self._pages.setCurrentIndex((now.stage > Stage.TEXT) + (now.stage == Stage.ANSWER))
        self._go_on.setText(title := self._clicker.next_title)
        self._go_on.setVisible(bool(title) and not now.presenting)
        self._fit()

    def eventFilter(self, watched: QObject, event: QEvent) -> bool:
        if event.type() == QEvent.Type.Resize:
            self._fit()
        return False

    def _fit(self) -> None:
        """Take the height that the words need. Only very long ones scroll."""
        needed = self._pages.heightForWidth(self._area.width())
        self._area.setFixedHeight(max(min(needed, int(_MOST_HEIGHT * self.window().height())), 0))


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
    """Goes through a lesson's text, steps, question, move and answer, and on to the next lesson."""

    def __init__(self, state: State, navigator: LessonNavigator) -> None:
        self._state, self._navigator = state, navigator

    @property
    def next_title(self) -> str:
        """What `forward` shows next, as a button names it, or "" if nothing is left."""
        if self._has_steps and self._state.now.stage == Stage.TEXT:
            return "Watch It"
        if stage := self._next_stage:
            return _STAGE_TITLES[stage]
        is_last = self._navigator.number in (None, len(self._navigator.lessons) - 1)
        return "" if is_last else "Next Lesson"

    @property
    def _has_steps(self) -> bool:
        now = self._state.now
        return bool((lesson := now.as_lesson) and lesson.steps and can_step(now.settings))

    @property
    def _next_stage(self) -> Stage | None:
        """The stage after this one. A move that the user has made already is no stage."""
        now = self._state.now
        if (lesson := now.as_lesson) is None:
            return None
        is_made = lesson.changed(lesson.move) == lesson
        later = (s for s in lesson.stages if s > now.stage and not (s == Stage.MOVED and is_made))
        return next(later, None)

    def forward(self) -> None:
        """Show what comes next. At the end of the course or of an image's steps, stay."""
        state, now = self._state, self._state.now
        lesson, step_view = now.as_lesson, now[STEP_VIEW]
        if is_stepping(now) and not (step_view and now.step >= step_view.last):
            state.set(step=now.step + 1)
        elif lesson is None:
            return
        elif now.stepping and (now.stage > Stage.TEXT or not self._next_stage):
            self._navigator.set_stepping(False)
            state.set(stage=max(now.stage, Stage.QUESTION))  # or the steps would start again
        elif self._has_steps and now.stage == Stage.TEXT and not now.stepping:
            self._navigator.set_stepping(True)
        elif stage := self._next_stage:
            if stage == Stage.MOVED:
                self._put((now.lesson or lesson).changed(lesson.move))
            state.set(stage=stage, stepping=False, step=0)
        else:
            self._navigator.turn(1)

    def back(self) -> None:
        """Undo one `forward`. An earlier lesson opens at its end."""
        state, now = self._state, self._state.now
        if is_stepping(now) and now.step > 0:
            state.set(step=now.step - 1)
        elif (lesson := now.as_lesson) is None:
            return
        elif now.stepping:
            self._navigator.set_stepping(False)
        elif now.stage == Stage.TEXT:
            if self._navigator.number:
                self._navigator.turn(-1)
                self._skip_to_end()
        else:
            if now.stage == Stage.MOVED:
                start = now.lesson or now.draft
                self._put(lesson.changed({name: start.value_of(name) for name in lesson.move}))
            state.set(stage=(stage := max(s for s in lesson.stages if s < now.stage)))
            if stage == Stage.TEXT and self._has_steps:
                state.set(stepping=True, step=_LAST_STEP, selected=None)

    def _skip_to_end(self) -> None:
        """Show the last screen of the lesson that has just been opened."""
        lesson = self._state.now.lesson
        assert lesson
        past_steps = Stage.QUESTION if self._has_steps else Stage.TEXT
        self._put(lesson.changed(lesson.move))
        self._state.set(stage=max(past_steps, *lesson.stages))

    def _put(self, lesson: Lesson) -> None:
        settings = lesson.settings.resolved(self._state.now.loaded.classes)[0]
        self._state.edit(settings=settings, scoring=lesson.scoring)
