"""Ask before unsaved work is lost."""

import time
from collections.abc import Callable
from dataclasses import replace

from PySide6.QtCore import QEventLoop
from PySide6.QtWidgets import QApplication, QMessageBox, QWidget

from nmsviewer.gui.app.save import Saver
from nmsviewer.gui.state.store import State
from nmsviewer.gui.teaching.lessons import STARTER
from nmsviewer.io.common.files import sample_source

Then = Callable[[], object]
_Button = QMessageBox.StandardButton


class Unsaved:
    """Knows what is not saved, and offers to save it. Unless it `asks`, nothing counts."""

    def __init__(self, window: QWidget, state: State, saver: Saver, *, asks: bool) -> None:
        self._window, self._state, self._saver, self._asks = window, state, saver, asks
        self._settled: object = None

    @property
    def project(self) -> bool:
        """Whether the data, its settings or its marks differ from what is saved."""
        now, work = self._state.now, self._state.work
        if not self._asks or work.loaded.source is None:
            return False
        if work.loaded.source == sample_source() and now.project is None:
            return bool(work.marks or work.models)  # its sliders are there to be played with
        return work.choices != now.saved

    @property
    def sandbox(self) -> bool:
        """Whether the sandbox is not as saved. Its settings count once it has words."""
        sandbox, saved = self._state.now.sandbox, self._state.now.saved_scene
        if not self._asks or sandbox is None:
            return False
        if sandbox.has_words:
            return sandbox != saved
        return all(
            replace(sandbox, settings=other.settings, scoring=other.scoring) != other
            for other in (STARTER, saved or STARTER)
        )

    def settle_project(self, then: Then) -> None:
        """Call `then` once the project is saved or given up: never, if the user cancels."""
        question = "The settings, marks or files have changed. Save them in a project?"
        self._settle(self.project, question, self._saver.save_project, then)

    def settle_sandbox(self, then: Then) -> None:
        """Like `settle_project`, for the sandbox."""
        question = "The sandbox has changed. Save it as a scene?"
        self._settle(self.sandbox, question, self._saver.save_sandbox, then)

    def may_quit(self) -> bool:
        """Ask about all unsaved work, wait for any saving, and return whether all is settled."""
        work = self._state.work
        at_stake = work.choices, self._state.now.sandbox

        def settled() -> None:
            self._settled = at_stake

        if at_stake != self._settled:  # logging out asks first, and then quits
            self.settle_project(lambda: self.settle_sandbox(settled))
        while self._saver.busy:
            time.sleep(0.002)
            QApplication.processEvents(QEventLoop.ProcessEventsFlag.ExcludeUserInputEvents)
        return at_stake == self._settled

    def stop_asking(self) -> None:
        """Count nothing as unsaved from now on."""
        self._asks = False

    def _settle(
        self, unsaved: bool, question: str, save: Callable[[Then], None], then: Then
    ) -> None:
        answer = _Button.Discard
        if unsaved:
            buttons = _Button.Save | _Button.Discard | _Button.Cancel
            title = "Unsaved Changes"
            answer = QMessageBox.question(self._window, title, question, buttons, _Button.Save)
        if answer == _Button.Save:
            save(then)
        elif answer == _Button.Discard:
            then()
