"""What all panels share."""

from collections.abc import Callable

from PySide6.QtGui import QShowEvent
from PySide6.QtWidgets import QFrame, QWidget

from nmsviewer.gui.state import Snapshot, State, Watcher
from nmsviewer.gui.widgets.basics import column

NO_TRUTH = "This needs ground truth. Add it with File > Open Ground Truth, or drop it here."


class Panel(QFrame):
    """Does no work while it is out of sight, and catches up when it is shown."""

    def __init__(self, state: State) -> None:
        super().__init__()
        self.state = state
        self._behind: dict[Watcher, None] = {}

    def follow(self, watcher: Watcher, *fields: str) -> None:
        def when_visible(now: Snapshot) -> None:
            if self.isVisible():
                watcher(now)
            else:
                self._behind[watcher] = None

        self.state.watch(when_visible, *fields)

    def showEvent(self, event: QShowEvent) -> None:
        behind, self._behind = self._behind, {}
        for watcher in behind:
            watcher(self.state.now)


class Deferred(QWidget):
    """Builds its content when first shown, which keeps the start quick."""

    def __init__(self, build: Callable[[], QWidget]) -> None:
        super().__init__()
        self._build = build

    def showEvent(self, event: QShowEvent) -> None:
        if self.layout() is None:
            content = self._build()
            self.setLayout(layout := column(content))
            content.show()
            layout.activate()
