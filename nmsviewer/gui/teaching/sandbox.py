"""The sandbox's panels: the bar that edits boxes and ground truth, and the form of its words."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

from PySide6.QtCore import QEvent, QSignalBlocker, Qt
from PySide6.QtGui import QAction, QFocusEvent, QKeyEvent, QKeySequence, QMouseEvent
from PySide6.QtWidgets import QInputDialog, QMenu, QPlainTextEdit, QPushButton

from nmsviewer.gui.canvas.editor import add_item, change_selected, delete_selected, selected_item
from nmsviewer.gui.panels.panel import Panel
from nmsviewer.gui.state.snapshot import Snapshot
from nmsviewer.gui.state.store import State
from nmsviewer.gui.widgets import ui
from nmsviewer.gui.widgets.numbers import LabeledSlider, NumberBox
from nmsviewer.io.scenes import CONTROLS, METRICS
from nmsviewer.model.scene import SILHOUETTES, SceneBox, SceneObject
from nmsviewer.present.sentences import setting_title

_NEW_CLASS = -1
_WORDS = {
    "title": ("Title", 1),
    "text": ("Text", 3),
    "try_this": ("Thing to try", 2),
    "question": ("Question", 2),
    "answer": ("Answer, hidden until asked for", 2),
}
"""The label of each of a lesson's words, and its share of the form's height."""
_METRIC_TITLES = {"counts": "TP, FP and FN"}


class SandboxBar(Panel):
    """The controls under the sandbox: what a drag draws, and the selected box's fields."""

    def __init__(self, state: State) -> None:
        super().__init__(state)
        self.setProperty("role", "strip")
        self._kind = ui.ComboBox(
            "draws",
            "Draw",
            "What a drag on the image draws and moves.",
            {"candidate": "Detections", "object": "Ground truth"},
            lambda kind: state.set(draws=kind, selected=None),
        )
        tip = "How sure the detector is of this box."
        self._score = LabeledSlider(
            "box score", "Box's score", tip, lambda v, drag: change_selected(state, drag, score=v)
        )
        self._figure = ui.ComboBox(
            "figure",
            "Figure",
            "The silhouette that fills this object's box.",
            {None: "No figure"} | {name: name.title() for name in SILHOUETTES},
            lambda figure: change_selected(state, silhouette=figure),
        )
        self._class = ui.ComboBox(
            "box class", "Box's class", "The class of this box.", {}, self._classify
        )
        self._delete = ui.button(
            "delete", "Delete", partial(delete_selected, state), "Delete the selected box."
        )
        tip = "Add a box. Dragging on an empty place draws one too."
        add = ui.button("add box", "Add Box", partial(add_item, state), tip)
        tip = "Degrees, clockwise. Once a box is turned, each has a knob to turn it by."
        self._angle = NumberBox(
            "box angle", "Angle", tip, lambda v: change_selected(state, angle=v)
        )
        self._angle.setRange(-360, 360)
        self._angle.setSingleStep(5)
        fields = ui.row((self._score, 2), (self._figure, 2), (self._class, 1), spacing=10)
        tools = ui.row(
            ui.label("Draw"),
            (self._kind, 1),
            add,
            self._delete,
            ui.STRETCH,
            ui.label("Angle"),
            self._angle,
        )
        self._fields = ui.holding(fields)
        self.setLayout(ui.column(tools, self._fields, margin=9, spacing=2))
        self.follow(self._show, "scene", "selected", "draws")

    def _show(self, now: Snapshot) -> None:
        item = selected_item(now)
        self._kind.show_value(now.draws)
        for control in (self._fields, self._delete, self._angle):
            control.setEnabled(item is not None)
        is_object = isinstance(item, SceneObject) if item else now.draws == "object"
        # The image must not change its size under a drag that selects another kind of box.
        self._fields.setFixedHeight(self._score.sizeHint().height())
        self._score.setVisible(not is_object)
        self._figure.setVisible(is_object)
        if now.scene:
            self._class.offer({**dict(enumerate(now.scene.classes)), _NEW_CLASS: "New class…"})
        self._angle.show_value(item.angle if item else 0)
        if isinstance(item, SceneBox | SceneObject):
            self._class.show_value(item.label)
        if isinstance(item, SceneBox):
            self._score.show_value(item.score)
        elif isinstance(item, SceneObject):
            self._figure.show_value(item.silhouette)

    def _classify(self, label: int) -> None:
        scene, gesture = self.state.now.scene, object()
        if scene and label == _NEW_CLASS:
            name = QInputDialog.getText(self, "New Class", "Name")[0].strip()
            if not name:
                self._show(self.state.now)
                return
            classes = tuple(dict.fromkeys((*scene.classes, name)))
            self.state.edit(
                gesture, scene=replace(scene, classes=classes), selected=self.state.now.selected
            )
            label = classes.index(name)
        change_selected(self.state, gesture, label=label)


class _TextBox(QPlainTextEdit):
    """Plain text. `changed` gets it and a gesture, so that one visit's typing undoes as one."""

    def __init__(self, name: str, title: str, changed: Callable[[str, object], None]) -> None:
        super().__init__(tabChangesFocus=True, undoRedoEnabled=False)
        ui.named(self, name, title)
        self._gesture = object()
        self.setMinimumHeight(self.fontMetrics().lineSpacing() + 20)
        self.setSizePolicy(self.sizePolicy().horizontalPolicy(), self.sizePolicy().Policy.Ignored)
        self.textChanged.connect(lambda: changed(self._text(), self._gesture))

    def _text(self) -> str:
        """Return the text as typed: `toPlainText` would turn no-break spaces into plain ones."""
        return self.document().toRawText().replace("\u2029", "\n").replace("\u2028", "\n")

    def show_value(self, text: str) -> None:
        """Show a text without calling back."""
        if text != self._text():
            with QSignalBlocker(self):
                self.setPlainText(text)

    def focusInEvent(self, event: QFocusEvent) -> None:
        self._gesture = object()
        super().focusInEvent(event)

    def event(self, event: QEvent) -> bool:
        if event.type() == QEvent.Type.ShortcutOverride and isinstance(event, QKeyEvent):
            keys = QKeySequence.StandardKey
            if event.matches(keys.Undo) or event.matches(keys.Redo):
                return False  # the window's Undo takes back words and boxes in one order
        return super().event(event)


class _TickMenu(QMenu):
    """A menu that stays open when a click or Space ticks an item."""

    def mouseReleaseEvent(self, event: QMouseEvent) -> None:
        if (action := self.actionAt(event.position().toPoint())) and action.isEnabled():
            action.trigger()
        else:
            super().mouseReleaseEvent(event)

    def keyPressEvent(self, event: QKeyEvent) -> None:
        if event.key() == Qt.Key.Key_Space and (action := self.activeAction()):
            action.trigger()
        else:
            super().keyPressEvent(event)


class LessonForm(Panel):
    """Edits the sandbox's words, its photo, and what it shows as a lesson."""

    def __init__(self, state: State, ask_for_photo: Callable[[], None]) -> None:
        super().__init__(state)
        layout = ui.column(margin=10, spacing=3)
        self._texts: dict[str, _TextBox] = {}
        for key, (title, share) in _WORDS.items():
            self._texts[key] = _TextBox(f"edit {key}", title, partial(self._write, key))
            layout.addWidget(ui.label(title, "muted"))
            layout.addWidget(self._texts[key], share)
        self._ticks: dict[str, dict[str, QAction]] = {}
        controls = self._chooser("controls", {name: setting_title(name) for name in CONTROLS})
        titles = {name: _METRIC_TITLES.get(name, name[0].upper() + name[1:]) for name in METRICS}
        metrics = self._chooser("metrics", titles)
        tip = "Page Down goes through the algorithm's steps after the text."
        self._steps = ui.CheckBox("with steps", "With steps", tip, lambda on: self._set(steps=on))
        tip = (
            "Tick to record the controls as they are now. Page Down sets them so before the answer."
        )
        self._move = ui.CheckBox("with a move", "With a move", tip, self._record_move)
        tip = "The objects are ground truth, and not only figures."
        self._scored = ui.CheckBox("scored", "Scored", tip, lambda on: self._edit_scene(scored=on))
        photo = ui.button("photo", "Photo…", ask_for_photo, "Put a photo behind the boxes.")
        self._no_photo = ui.button("remove photo", "No Photo", lambda: self._edit_scene(photo=None))
        layout.addSpacing(6)
        layout.addLayout(ui.row(self._steps, self._move, self._scored, ui.STRETCH))
        layout.addSpacing(3)
        layout.addLayout(ui.row(controls, metrics, photo, self._no_photo, ui.STRETCH))
        self.setLayout(layout)
        self.follow(self._show, "draft", "scene")

    def _chooser(self, key: str, titles: dict[str, str]) -> QPushButton:
        """Return a button whose menu ticks the lesson's `controls` or its `metrics`."""
        button = QPushButton(key.title())
        ui.named(button, f"shown {key}", key.title(), f"Choose the {key} that the lesson shows.")
        button.setMenu(menu := _TickMenu(button))
        ticks = self._ticks[key] = {name: menu.addAction(title) for name, title in titles.items()}
        for action in ticks.values():
            action.setCheckable(True)
            action.triggered.connect(lambda: self._choose(key))
        return button

    def _choose(self, key: str) -> None:
        ticked = (name for name, action in self._ticks[key].items() if action.isChecked())
        self._set(**{key: tuple(ticked)})

    def _write(self, key: str, text: str, gesture: object) -> None:
        self._set(gesture, **{key: text})

    def _set(self, gesture: object = None, **parts: Any) -> None:
        self.state.edit(gesture, draft=replace(self.state.now.draft, **parts))

    def _record_move(self, wanted: bool) -> None:
        if lesson := self.state.now.as_lesson:
            self._set(
                move={name: lesson.value_of(name) for name in lesson.shown_controls if wanted}
            )

    def _edit_scene(self, **parts: Any) -> None:
        if scene := self.state.now.scene:
            self.state.edit(scene=replace(scene, **parts))

    def _show(self, now: Snapshot) -> None:
        if (lesson := now.as_lesson) is None:
            return
        for key, box in self._texts.items():
            box.show_value(getattr(lesson, key))
        for key, ticks in self._ticks.items():
            for name, action in ticks.items():
                action.setChecked(name in getattr(lesson, f"shown_{key}"))
                action.setEnabled(key == "controls" or bool(lesson.scene.objects))
        self._steps.show_value(lesson.steps)
        self._move.show_value(bool(lesson.move))
        self._scored.show_value(lesson.scene.scored)
        self._no_photo.setEnabled(lesson.scene.photo is not None)
