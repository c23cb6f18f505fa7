"""Buttons that follow a notice's advice, and the offer to add ground truth."""

from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Any

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QPushButton, QWidget

from nmsviewer.gui.panels.panel import Panel
from nmsviewer.gui.state.snapshot import NOTHING, Snapshot
from nmsviewer.gui.state.store import State
from nmsviewer.gui.text import as_command
from nmsviewer.gui.widgets import ui
from nmsviewer.model import InputError, Notice, Option


def is_followed(notice: Notice, now: Snapshot) -> bool:
    """Return whether the settings or the scoring have a value that the advice offers."""
    edits = (_edit_for(option, now) for option in _options([notice]))
    return any(value == getattr(now, name) for edit in edits for name, value in edit.items())


def _options(notices: Iterable[Notice]) -> list[Option]:
    return [option for notice in notices if notice.advice for option in notice.advice.options]


def _edit_for(option: Option, now: Snapshot) -> dict[str, Any]:
    """Return the change to the state that sets an option: none, if the window cannot."""
    change: dict[str, Any] = {option.name: option.value}
    with suppress(InputError):
        if option.value is not None and option.name in vars(now.scoring):
            return {"scoring": replace(now.scoring, **change)}
        if option.value is not None and option.name in vars(now.settings):
            return {"settings": replace(now.settings, **change).resolved(now.loaded.classes)[0]}
    return {}


class AdviceButtons(QWidget):
    """A button for each value that notices advise for the settings or the scoring."""

    def __init__(self, state: State) -> None:
        super().__init__()
        self._state = state
        self._offered: list[Option] = []
        self._buttons: list[QPushButton] = []
        self._layout = ui.row(ui.STRETCH)
        self.setLayout(self._layout)
        self.hide()

    def offer(self, notices: Iterable[Notice]) -> None:
        """Replace the buttons with those for `notices`."""
        options = [one for one in _options(notices) if _edit_for(one, self._state.now)]
        if options == self._offered:
            return
        for button in self._buttons:
            button.hide()
            button.deleteLater()
        self._offered, self._buttons = options, []
        for index, option in enumerate(options):
            text = as_command(option).replace("&", "&&")
            self._buttons.append(ui.button("follow advice", text, partial(self._follow, option)))
            self._layout.insertWidget(index, self._buttons[-1])
        self.setVisible(bool(options))

    def _follow(self, option: Option) -> None:
        self._state.edit(**_edit_for(option, self._state.now))


class NeedsTruth(Panel):
    """Says what needs ground truth, and offers to add it. `add` takes `folder=`."""

    def __init__(
        self, state: State, add: Callable[..., None], what: str, *, in_a_row: bool
    ) -> None:
        super().__init__(state)
        text, how = ui.label(what, "heading", wrap=True), ui.label(role="muted", wrap=True)
        file = ui.button("add truth", "Add a File…", partial(add, folder=False), role="primary")
        folder = ui.button("add truth folder", "Add a Folder…", partial(add, folder=True))
        buttons = ui.holding(ui.row(ui.STRETCH, file, folder, ui.STRETCH))
        if in_a_row:
            self.setProperty("role", "warning")
            how.setWordWrap(False)
            self.setLayout(ui.row((text, 1), how, buttons, margin=6))
        else:
            for line in (text, how):
                line.setAlignment(Qt.AlignmentFlag.AlignHCenter)
            self.setLayout(ui.column(ui.STRETCH, text, how, buttons, ui.STRETCH, margin=12))

        def show(now: Snapshot) -> None:
            from_files = now.loaded.source is not None or now.loaded is NOTHING
            buttons.setVisible(from_files)
            how.setText("Drop it on the window, or:" if from_files else "Pass truth= to show().")

        state.watch(show, "loaded")
