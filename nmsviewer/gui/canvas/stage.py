"""The canvas and, while comparing, a second one that shares its zoom."""

from PySide6.QtGui import QResizeEvent
from PySide6.QtWidgets import QHBoxLayout, QWidget

from nmsviewer.gui.canvas.canvas import Canvas
from nmsviewer.gui.canvas.viewport import Viewport
from nmsviewer.gui.state import Reveal, Snapshot, State


class Stage(QWidget):
    def __init__(self, state: State) -> None:
        super().__init__()
        self.viewport = Viewport(self)
        self.canvas = Canvas(state, self.viewport)
        pinned = Canvas(state, self.viewport, pinned=True)
        self._layout = layout = QHBoxLayout(self)
        layout.setContentsMargins(0, 0, 0, 0)
        layout.setSpacing(2)
        layout.addWidget(pinned, 1)
        layout.addWidget(self.canvas, 1)
        self._shown: object = None
        self._revealed: Reveal | None = None
        state.watch(lambda now: pinned.setVisible(now.pinned is not None), "pinned")
        state.watch(lambda now: None if now.stepping else self.canvas.setFocus(), "stepping")
        state.watch(self._aim, "picture", "reveal")

    def resizeEvent(self, event: QResizeEvent) -> None:
        self._arrange()

    def _arrange(self) -> None:
        """Side by side or one above the other, whichever shows the photo larger."""
        extent = self.viewport.extent
        wide = extent.width() * self.height() > extent.height() * self.width()
        directions = QHBoxLayout.Direction
        self._layout.setDirection(directions.TopToBottom if wide else directions.LeftToRight)

    def _aim(self, now: Snapshot) -> None:
        if now.picture is None:
            return
        shown = (now.picture.photo, now.picture.extent, now.lesson)
        if shown != self._shown:
            self._shown = shown
            self.viewport.fit(now.picture.extent)
            self._arrange()
        arrived = now.picture.photo is now.current.images[0]
        if arrived and now.reveal and now.reveal is not self._revealed:
            self._revealed = now.reveal
            self.viewport.reveal(now.reveal.box, self.canvas.size())
