"""Which panels each workspace shows, and where. A panel is built when it is first shown."""

from collections.abc import Callable
from functools import partial
from operator import attrgetter

from PySide6.QtCore import QByteArray
from PySide6.QtGui import QResizeEvent
from PySide6.QtWidgets import QBoxLayout, QSplitter, QWidget

from nmsviewer.gui.app.menus import Commands
from nmsviewer.gui.canvas.canvas import CanvasPair
from nmsviewer.gui.errors.workspace import ErrorsWorkspace
from nmsviewer.gui.panels.caption import Caption
from nmsviewer.gui.panels.controls import Controls
from nmsviewer.gui.panels.dropouts import Dropouts
from nmsviewer.gui.panels.lists import CandidateTable, ImageList
from nmsviewer.gui.panels.metrics import Curves, MetricTiles
from nmsviewer.gui.panels.notices import Banner, MissingFiles, NeedsTruth, NoPhotos
from nmsviewer.gui.panels.panel import Deferred
from nmsviewer.gui.panels.review import LabelsSoFar, ReviewStrip, has_own_labels
from nmsviewer.gui.panels.sides import SidesStrip
from nmsviewer.gui.panels.timeline import Pager, Timeline
from nmsviewer.gui.state.fields import Selector
from nmsviewer.gui.state.snapshot import Snapshot
from nmsviewer.gui.state.store import State
from nmsviewer.gui.teaching.lessons import Clicker, LessonCard, LessonHeading, LessonList
from nmsviewer.gui.teaching.panels import DrawingPanel, LessonControls, RankingPanel, has_drawing
from nmsviewer.gui.teaching.sandbox import LessonForm, SandboxBar
from nmsviewer.gui.teaching.stepper import Stepper
from nmsviewer.gui.tune.goal import GoalPanel
from nmsviewer.gui.tune.models import ModelsPanel, Variants
from nmsviewer.gui.tune.plots import CountsPanel, HeatPanel
from nmsviewer.gui.tune.tables import ClassMetrics, ProtocolMetrics, SlicesPage
from nmsviewer.gui.widgets import ui
from nmsviewer.model.dataset import has_frames

_LEFT, _RIGHT, _RIGHT_OF_LESSON = 300, 384, 440
_NARROW, _VERY_NARROW = 1100, 820
_WITHOUT_TRUTH = {
    "photo": "Metrics and curves need ground truth.",
    "errors": "Misses and false positives need ground truth.",
    "tune": "Tuning needs ground truth, to tell better thresholds from worse.",
}


class Workspaces(QSplitter):
    """A middle and two side panels, whose contents follow the workspace."""

    def __init__(self, state: State, commands: Commands, canvases: CanvasPair) -> None:
        super().__init__(childrenCollapsible=False, handleWidth=1)
        self._state, self._commands, self._canvases = state, commands, canvases
        self._conditions: dict[QWidget, Selector] = {}
        left, middle, right = self._left(), self._middle(), self._right()
        for part in (left, middle, right):
            self.addWidget(part)
        self.setStretchFactor(1, 1)
        middle.setMinimumSize(240, 240)  # or a panel could push the window off a small screen
        self._windowed: QByteArray | None = None
        state.watch(self._magnify, "presenting")
        state.watch(self._limit_widths, "lesson")
        self._conditions[left] = self._has_left_panel
        self._conditions[right] = lambda now: not now.is_folded("right") and now.has_right_panel
        state.watch(
            self._arrange, "workspace", "baseline", "folded", "dataset", "lesson", "stepping"
        )
        state.watch(self._arrange, "draft", "writing", "presenting", "lists", "review")

    def reset(self, width: int) -> None:
        """Give the side panels their first widths, in a window that is `width` wide."""
        left, right = ui.font_scaled(_LEFT), ui.font_scaled(_RIGHT)
        self.setSizes([left, width - left - right, right])

    def _magnify(self, now: Snapshot) -> None:
        """Widen the side panels for presenting's large text, and afterwards put them back."""
        if now.presenting:
            self._windowed = self.saveState()
        self._limit_widths(now)
        if self._windowed and not now.presenting:
            self.restoreState(self._windowed)

    def _limit_widths(self, now: Snapshot) -> None:
        """Give a lesson's drawing more width, if the window has it."""
        wide = now.lesson and self.width() / now.magnification >= _NARROW
        for index, width in ((0, _LEFT), (2, _RIGHT_OF_LESSON if wide else _RIGHT - 20)):
            if panel := self.widget(index):
                panel.setMinimumWidth(round(ui.font_scaled(width) * now.magnification))

    def resizeEvent(self, event: QResizeEvent) -> None:
        super().resizeEvent(event)
        self._limit_widths(self._state.now)
        self._arrange(self._state.now)

    def _has_left_panel(self, now: Snapshot) -> bool:
        """On a small screen a lesson needs the room of the list, which the Learn menu repeats."""
        cramped = now.workspace == "learn" and (self.width() < _NARROW or now.presenting)
        return "left" not in now.folded and not cramped

    def _add_words(self, layout: QBoxLayout, *, at_side: bool) -> None:
        """Add a lesson's words: above its scene or, where that would leave it no height, beside."""

        def belong_here(now: Snapshot) -> bool:
            cramped = self.width() / now.magnification < _VERY_NARROW and "right" not in now.folded
            is_told = now.workspace == "learn" and not (now.scene and now.stepping)
            return is_told and cramped == at_side

        clicker = Clicker(self._state, self._commands.navigator)
        self._add(layout, belong_here, partial(LessonCard, self._state, clicker))

    def _arrange(self, now: Snapshot) -> None:
        shown = {part: bool(when(now)) for part, when in self._conditions.items()}
        for part in sorted(shown, key=shown.__getitem__):  # hiding first makes room
            part.setVisible(shown[part])

    def _add(
        self, layout: QBoxLayout, when: Selector, build: Callable[[], QWidget], stretch: int = 0
    ) -> None:
        layout.addWidget(part := Deferred(build), stretch)
        self._conditions[part] = when

    def _left(self) -> QWidget:
        state, commands = self._state, self._commands

        # docs/python.md lets programs find these controls by name, so they exist from the start.
        controls = self._controls()
        self._conditions[controls] = lambda now: now.workspace != "learn"
        layout = ui.column(controls, margin=10, spacing=10)
        self._add(layout, _within("photo", "tune", truth=True), partial(MetricTiles, state))
        self._offer_truth(layout, "photo")
        scored = _within("photo", "tune", truth=True)
        self._add(
            layout, lambda now: scored(now) and has_own_labels(now), partial(LabelsSoFar, state)
        )
        self._add(layout, _within("photo", truth=True), partial(Curves, state), 1000)
        self._add(layout, _within("learn"), partial(LessonList, state, commands.navigator), 1000)
        layout.addStretch(1)
        return ui.scrolling(ui.holding(layout))

    def _middle(self) -> QWidget:
        state, commands, canvases = self._state, self._commands, self._canvases
        save_gif = partial(commands.saver.save_gif, canvases.canvas)
        on_canvas = _within("photo", "learn")

        def plain(now: Snapshot) -> bool:
            return bool(on_canvas(now)) and not (_ranks(now) or now.stepping or now.reviewing)

        show_sheet, missing = commands.open.trigger, MissingFiles(state, commands.opener.find)
        problems = Banner(state, show_sheet), missing, NoPhotos(state, show_sheet)
        layout = ui.column(*problems, spacing=0)
        add = partial(self._add, layout)
        comparer = commands.opener.comparer
        sides = partial(SidesStrip, state, comparer.ask_for_model, comparer.swap)
        add(lambda now: now.baseline and now.workspace != "learn", sides)
        learn, edit_copy = _within("learn"), commands.authoring.edit_copy
        add(learn, partial(LessonHeading, state, commands.navigator, edit_copy))
        self._add_words(layout, at_side=False)
        add(
            lambda now: on_canvas(now) and not (now.scene or now.reviewing),
            partial(Pager, state, canvases.viewport),
        )
        add(attrgetter("reviewing"), partial(ReviewStrip, state, canvases.canvas.setFocus))
        layout.addWidget(canvases, 1)
        self._conditions[canvases] = on_canvas
        add(
            lambda now: now.workspace == "photo" and has_frames(now.dataset) and not now.review,
            partial(Timeline, state),
        )
        add(lambda now: now.stepping, partial(Stepper, state, save_gif))
        add(lambda now: _ranks(now) and not now.stepping, partial(RankingPanel, state))
        add(plain, partial(Caption, state))
        add(
            lambda now: now.in_sandbox and plain(now) and not now.presenting,
            partial(SandboxBar, state),
        )
        self._offer_truth(layout, "errors")
        add(_within("errors"), partial(ErrorsWorkspace, state, commands.saver.save_table), 1)
        self._offer_truth(layout, "tune", 1)
        add(_within("tune", truth=True), self._tune_pages, 1)
        return ui.holding(layout)

    def _tune_pages(self) -> QWidget:
        state, save = self._state, self._commands.saver.save_table
        pages: dict[str, Callable[[], QWidget]] = {
            "Heat Map": partial(HeatPanel, state),
            "Slices": partial(SlicesPage, state, save),
            "Counts": partial(CountsPanel, state),
            "By Class": partial(ClassMetrics, state, save),
            "AP and AR": partial(ProtocolMetrics, state, save),
            "Variants": partial(Variants, state, save),
            "Models": partial(
                ModelsPanel, state, save, self._commands.opener.comparer.ask_for_model
            ),
        }
        return ui.tabs("tuning pages", {title: Deferred(build) for title, build in pages.items()})

    def _right(self) -> QWidget:
        state, layout = self._state, ui.column(spacing=0)
        add = partial(self._add, layout)

        def scored(now: Snapshot) -> bool:
            lesson = now.as_lesson
            return bool(lesson and lesson.shown_metrics and learning(now)) and not now.stepping

        def learning(now: Snapshot) -> bool:
            return now.workspace == "learn" and (now.presenting or not now.writing)

        def all_controls() -> QWidget:
            return ui.holding(ui.column(self._controls(), margin=10))

        form = partial(LessonForm, state, self._commands.authoring.ask_for_photo)
        add(lambda now: now.writing and not now.presenting, form, 1000)
        self._add_words(layout, at_side=True)
        add(lambda now: learning(now) and not _as_taught(now), all_controls)
        add(_as_taught, partial(LessonControls, state))
        add(has_drawing, partial(DrawingPanel, state), 1000)
        add(scored, partial(MetricTiles, state, margin=10))
        add(_within("photo"), self._lists, 1000)
        add(_within("tune", truth=True), partial(GoalPanel, state), 1000)
        layout.addStretch(1)
        return ui.scrolling(ui.holding(layout))

    def _controls(self) -> Controls:
        return Controls(self._state, self._commands.edit_classes, self._commands.draw_zone)

    def _lists(self) -> QWidget:
        state = self._state
        kinds = {"Images": ImageList, "Boxes": CandidateTable}
        lists = ui.tabs("lists", {k: Deferred(partial(kind, state)) for k, kind in kinds.items()})
        dropouts = lists.addTab(Deferred(partial(Dropouts, state)), "Dropouts")
        state.watch(lambda now: lists.setTabVisible(dropouts, has_frames(now.dataset)), "dataset")
        return lists

    def _offer_truth(self, layout: QBoxLayout, workspace: str, stretch: int = 0) -> None:
        ask = self._commands.opener.ask_for_truth
        build = partial(
            NeedsTruth, self._state, ask, _WITHOUT_TRUTH[workspace], in_a_row=workspace == "errors"
        )
        lacks = _within(workspace, truth=False)
        self._add(layout, lambda now: lacks(now) and not now.reviewing, build, stretch)


def _within(*workspaces: str, truth: bool | None = None) -> Selector:
    """Return the condition of being in one of `workspaces`, with ground `truth` or without."""
    return lambda now: (
        now.workspace in workspaces and truth in (None, now.dataset.truth is not None)
    )


def _as_taught(now: Snapshot) -> bool:
    """Return whether a scene has only its own controls: a lesson, or the sandbox presented."""
    return now.scene is not None and (now.lesson is not None or now.presenting)


def _ranks(now: Snapshot) -> bool:
    return bool(now.lesson and now.lesson.show == "ranking")
