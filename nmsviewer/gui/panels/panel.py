"""What all panels share."""

from collections.abc import Callable
from itertools import pairwise
from typing import Any

from PySide6.QtCore import Qt
from PySide6.QtGui import QHideEvent, QShowEvent
from PySide6.QtWidgets import QFrame, QWidget

from nmsviewer.gui.state.fields import Computation
from nmsviewer.gui.state.snapshot import Snapshot
from nmsviewer.gui.state.store import State, Watched, Watcher
from nmsviewer.gui.widgets import ui


class Panel(QFrame):
    """A part of the window. It does no work while out of sight, and catches up when shown."""

    def __init__(self, state: State) -> None:
        super().__init__()
        self.state = state
        self._behind: dict[Watcher, None] = {}
        self._computations: list[Computation[Any]] = []

    def follow(self, watcher: Watcher, *watched: Watched) -> None:
        """Like `State.watch`, but put off the calls until the panel is visible.

        Each `Computation` among `watched` is kept up to date while the panel is visible.
        """

        def when_visible(now: Snapshot) -> None:
            if self.isVisible():
                watcher(now)
            else:
                self._behind[watcher] = None

        self._computations += [one for one in watched if isinstance(one, Computation)]
        self.state.watch(when_visible, *watched)

    def showEvent(self, event: QShowEvent) -> None:
        self.state.want(self, self._computations)
        behind, self._behind = self._behind, {}
        for watcher in behind:
            watcher(self.state.now)

    def hideEvent(self, event: QHideEvent) -> None:
        self.state.want(self, ())


class Deferred(QWidget):
    """Builds its content when first shown, which keeps the start quick."""

    def __init__(self, build: Callable[[], QWidget]) -> None:
        super().__init__()
        self._build = build

    def showEvent(self, event: QShowEvent) -> None:
        if self.layout() is None:
            content = self._build()
            self.setLayout(layout := ui.column(content))
            content.resize(self.size())  # a list scrolls to its row as it is shown
            content.show()
            layout.activate()
            self._take_turn_at_tab()

    def _take_turn_at_tab(self) -> None:
        """Mend the tab order: Qt puts what is built late at its end, wherever it stands."""
        stops = [
            child
            for child in self.findChildren(QWidget)
            if child.focusPolicy() & Qt.FocusPolicy.TabFocus
            and child.window() is self.window()
            and child.focusProxy() is None
        ]
        self.setFocusPolicy(Qt.FocusPolicy.TabFocus)  # or it could not be followed
        for first, second in pairwise([self, *stops]):
            self.setTabOrder(first, second)
        self.setFocusPolicy(Qt.FocusPolicy.NoFocus)
