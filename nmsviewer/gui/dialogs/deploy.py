"""The settings as code for a deployment target, or inside the user's ONNX model."""

from collections.abc import Callable, Iterable
from functools import partial
from pathlib import Path

from PySide6.QtGui import QFontDatabase, QGuiApplication
from PySide6.QtWidgets import QFileDialog, QPlainTextEdit, QWidget

from nmsviewer.deploy import TARGETS, export
from nmsviewer.deploy.model_export import ModelExport, export_model
from nmsviewer.gui.dialogs.inputs import PathField, option_field
from nmsviewer.gui.panels.panel import Panel
from nmsviewer.gui.state.fields import Computation, Field
from nmsviewer.gui.state.opened import model_names
from nmsviewer.gui.state.snapshot import Snapshot
from nmsviewer.gui.state.store import State
from nmsviewer.gui.state.worker import Worker, describe
from nmsviewer.gui.text import as_control, with_severity
from nmsviewer.gui.widgets import ui
from nmsviewer.inference.detector import Overrides
from nmsviewer.io.common.atomic import Guard
from nmsviewer.model import Dataset, InputError, Notice

SaveText = Callable[[str, str, str], None]
"""Takes a file's stem, its suffix and its text."""

_EXACT = "This target expresses all of the settings."
_MODEL = "model"
_TARGET = Field(_MODEL)
"""A key of `TARGETS`, or `_MODEL`."""
_CODE = Computation(
    lambda now: export(now[_TARGET], now.settings, now.loaded, now.scoring, goal=now.goal),
    lambda now: (now[_TARGET], now.settings, now.loaded, now.scoring, now.goal),
    quiet=True,
    delay=60,
)


class DeployDialog(ui.Dialog):
    """Shows the settings as code. It stays open beside the window, and follows its sliders."""

    def __init__(self, parent: QWidget, state: State, save: SaveText) -> None:
        super().__init__(parent, "Export for Deployment", 780, 560)
        self._state = state
        self._code = _CodePanel(state, save, self.close)
        self._model = _ModelForm(state, self.close)
        titles = {name: target.title for name, target in TARGETS.items()}
        titles[_MODEL] = "Your .onnx model, with the NMS inside"
        tip = "Where the settings will run."
        target = ui.ComboBox(
            "target", "Target", tip, titles, lambda name: state.set({_TARGET: name})
        )
        target.setMinimumWidth(300)
        self._target, self._side = target, ui.ElidedLabel("exported side")
        top = ui.row(ui.label("Target"), target, (self._side, 1))
        self.setLayout(ui.column(top, (self._code, 1), (self._model, 1), margin=12, spacing=8))
        self._first_target = "sahi" if _fits_sahi(state.now.loaded) else next(iter(TARGETS))
        state.watch(self._show_target, _TARGET)
        state.watch(self._name_side, "loaded", "baseline")

    def offer(self, *, model: bool) -> None:
        """Turn to the form for the user's model, or away from it to the code."""
        if model != (self._state.now[_TARGET] == _MODEL):
            self._state.set({_TARGET: _MODEL if model else self._first_target})

    def _name_side(self, now: Snapshot) -> None:
        name = model_names(now.baseline_dataset, now.dataset)[1] if now.models else "current"
        self._side.setText(f"For B ({name}). To export A, press Swap." if now.baseline else "")

    def _show_target(self, now: Snapshot) -> None:
        self._target.show_value(now[_TARGET])
        self._code.setVisible(now[_TARGET] != _MODEL)
        self._model.setVisible(now[_TARGET] == _MODEL)


class _CodePanel(Panel):
    def __init__(self, state: State, save: SaveText, close: Callable[[], object]) -> None:
        super().__init__(state)
        self._save = save
        self._code = QPlainTextEdit(readOnly=True, tabChangesFocus=True)
        ui.named(self._code, "code", "Code")
        self._code.setLineWrapMode(QPlainTextEdit.LineWrapMode.NoWrap)
        self._code.setFont(QFontDatabase.systemFont(QFontDatabase.SystemFont.FixedFont))
        self._notes = ui.label(wrap=True, name="export notes")
        self._copy = ui.button("copy", "Copy", self._to_clipboard, role="primary")
        self._file = ui.button("save", "Save…", self._to_file)
        buttons = ui.row(ui.STRETCH, ui.button("close", "Close", close), self._file, self._copy)
        self.setLayout(ui.column((self._code, 1), self._notes, buttons, spacing=8))
        self.follow(
            lambda now: self._code.setPlainText(one.code if (one := now[_CODE]) else ""), _CODE
        )
        self.follow(self._show_status, _CODE, _CODE.status)

    def _show_status(self, now: Snapshot) -> None:
        exported, status = now[_CODE], now[_CODE.status]
        self._notes.setText((_bullets(exported.notices) or _EXACT) if exported else status.problem)
        for widget in (self._code, self._copy, self._file):
            widget.setEnabled(exported is not None and not status.waiting)

    def _to_clipboard(self) -> None:
        QGuiApplication.clipboard().setText(self._code.toPlainText())
        self.state.set(status="The code is on the clipboard")

    def _to_file(self) -> None:
        target = TARGETS[self.state.now[_TARGET]]
        self._save(f"nms_{target.name}", target.suffix, self._code.toPlainText())


class _ModelForm(QWidget):
    def __init__(self, state: State, close: Callable[[], object]) -> None:
        super().__init__()
        self._state, self._worker = state, Worker(self, state, "Exporting the model")
        about = (
            "Saves a copy of the model that decodes and suppresses its own boxes, with the "
            "settings in the window. It is saved only if it gives our boxes on the open images."
        )
        self._model = PathField("Model", "the .onnx that gave the candidates", folder=False)
        self._head = option_field("head")
        self._size = option_field("input_size", "if the model does not fix it")
        self._bar = ui.ProgressBar()
        self._report = ui.Note("model notes")
        self._start = ui.button("save model", "Save Model…", self._export, role="primary")
        fields = ui.form(self._model, self._head, self._size)
        buttons = ui.row(ui.STRETCH, ui.button("close model", "Close", close), self._start)
        parts = ui.label(about, wrap=True), fields, self._bar, self._report
        self.setLayout(ui.column(*parts, ui.STRETCH, buttons, spacing=10))
        self._worker.progressed.connect(self._bar.show_progress)
        self._worker.cancelled.connect(lambda: self._say("Cancelled."))
        self._say("")

    def _export(self) -> None:
        try:
            if not (model := self._model.value):
                raise InputError("Choose a model.")
            overrides = Overrides(self._head.value, self._size.value)
        except InputError as error:
            self._fail(error)
            return
        offered = str(model.parent / f"{model.stem}_nms.onnx")
        name, _ = QFileDialog.getSaveFileName(self, "Save Model", offered, "ONNX (*.onnx)")
        if name:
            now = self._state.now
            data = now.settings, now.loaded, now.scoring
            work = partial(export_model, model, Path(name), *data, goal=now.goal)
            # The file dialog has asked about a file that exists.
            work = partial(work, overrides=overrides, guard=Guard(overwrite=True))
            self._say("", running=True)
            self._worker.submit(work, self._finish, self._fail)

    def _finish(self, written: ModelExport) -> None:
        self._say(f"{written.summary}\n\n{_bullets(written.notices)}")

    def _fail(self, error: Exception) -> None:
        # The head and the input size are fields of this form, and not of the Open sheet.
        if isinstance(error, InputError) and error.code in ("ambiguous_head", "no_input_size"):
            self._say(error.worded(as_control), role="bad")
        else:
            self._say(describe(error), role="bad")

    def _say(self, text: str, *, running: bool = False, role: str = "") -> None:
        self._report.say(text, role)
        self._bar.setVisible(running)
        self._start.setEnabled(not running)


def _fits_sahi(dataset: Dataset) -> bool:
    return dataset.candidates.tile is not None and not dataset.candidates.is_rotated


def _bullets(notices: Iterable[Notice]) -> str:
    return "\n".join(f"•  {with_severity(one)}" for one in notices)
