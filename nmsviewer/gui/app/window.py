"""The main window. It holds the menus and the workspaces, and takes drops and the close."""

from functools import partial
from pathlib import Path
from typing import cast

from PySide6.QtCore import QByteArray, QSize, Qt, Signal
from PySide6.QtGui import (
    QCloseEvent,
    QContextMenuEvent,
    QDropEvent,
    QGuiApplication,
    QSessionManager,
)
from PySide6.QtWidgets import QDialog, QMainWindow, QMenu

from nmsviewer.gui.app.menus import Commands
from nmsviewer.gui.app.preferences import Preferences
from nmsviewer.gui.app.workspaces import Workspaces
from nmsviewer.gui.canvas.canvas import Canvas, CanvasPair
from nmsviewer.gui.panels.status import StatusLine
from nmsviewer.gui.plots.plot import Plot
from nmsviewer.gui.state.controller import Controller
from nmsviewer.gui.state.snapshot import Snapshot
from nmsviewer.gui.state.store import State
from nmsviewer.gui.state.worker import Worker, close_workers
from nmsviewer.gui.teaching.presenting import follow_presenting
from nmsviewer.gui.theme import icon, theme_named
from nmsviewer.gui.widgets import ui
from nmsviewer.io.common.video import video_of

_SIZE = QSize(1366, 730)


class Window(QMainWindow):
    """The four workspaces. If it `asks`, it does so before unsaved work is lost."""

    closed = Signal()

    def __init__(self, preferences: Preferences, *, asks: bool) -> None:
        super().__init__()
        self.state = state = State()
        self._preferences = preferences
        self.setWindowIcon(icon("app"))
        self.setAcceptDrops(True)
        self._follow_system_theme()
        QGuiApplication.styleHints().colorSchemeChanged.connect(self._follow_system_theme)
        application = cast(QGuiApplication, QGuiApplication.instance())
        application.commitDataRequest.connect(self.commit_data, Qt.ConnectionType.DirectConnection)
        state.watch(self._restyle, "theme", "presenting")

        self._canvases = CanvasPair(state)
        self.commands = Commands(
            self, state, preferences, self._canvases, self.reset_layout, asks=asks
        )
        self._status = StatusLine(state)
        self.setStatusBar(self._status)
        self._workspaces = Workspaces(state, self.commands, self._canvases)
        self.setCentralWidget(self._workspaces)
        edits = ("settings", "scoring", "marks", "saved", "sandbox", "saved_scene")
        state.watch(self._name, "current", "project", "goal", "pinned", *edits)
        self.reset_layout()
        self.restoreGeometry(preferences.get("geometry", QByteArray()))
        self._workspaces.restoreState(preferences.get("splitter", QByteArray()))
        follow_presenting(self, state)
        self._canvases.canvas.setFocus()

    def start(self) -> None:
        """Begin to compute. Called once the data is in, so no work is spent on an empty window."""
        Controller(self, self.state)
        self.show()

    @property
    def busy(self) -> bool:
        """False once all that is shown is up to date."""
        workers, controllers = self.findChildren(Worker), self.findChildren(Controller)
        return any(worker.busy for worker in workers) or any(one.busy for one in controllers)

    def reset_layout(self) -> None:
        """Restore the window's first size, as far as the screen allows, and its side panels."""
        self.state.set(folded=frozenset(), presenting=False)
        self.setWindowState(Qt.WindowState.WindowNoState)
        self.resize(ui.fitted(_SIZE, self))
        self._workspaces.reset(self.width())

    def _restyle(self, now: Snapshot) -> None:
        self.setStyleSheet(now.theme.style_sheet(now.magnification))

    def _follow_system_theme(self) -> None:
        self.state.set(theme=theme_named(self._preferences.get("theme", "system")))

    def _name(self, now: Snapshot) -> None:
        unsaved = self.commands.unsaved
        project = now.project.name if now.project and not now.scene else ""
        info = now.current.images[0]
        name = lesson.title if (lesson := now.as_lesson) else (video_of(info) or info).name
        title = " – ".join(filter(None, (project, name)))
        # Qt puts its mark of a modified window in the place of [*], and reads two as one.
        self.setWindowTitle(f"{title.replace('[*]', '[*][*]')} – nmsviewer[*]".removeprefix(" – "))
        self.setWindowModified(unsaved.project or unsaved.sandbox)

    def dragEnterEvent(self, event: QDropEvent) -> None:
        event.setAccepted(any(url.isLocalFile() for url in event.mimeData().urls()))

    def dropEvent(self, event: QDropEvent) -> None:
        urls = event.mimeData().urls()
        self.commands.opener.add([Path(url.toLocalFile()) for url in urls if url.isLocalFile()])
        event.acceptProposedAction()

    def contextMenuEvent(self, event: QContextMenuEvent) -> None:
        widget = self.childAt(event.pos())
        while widget is not None and not isinstance(widget, Canvas | Plot):
            widget = widget.parentWidget()
        if widget is not None:
            menu = QMenu(self)
            menu.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
            menu.addAction("Save as PNG or SVG…", partial(self.commands.saver.save_image, widget))
            menu.popup(event.globalPos())

    def commit_data(self, manager: QSessionManager) -> None:
        """Ask about unsaved work as the user logs out, and stop the logout if it is not settled."""
        unsaved = self.commands.unsaved
        if unsaved.project or unsaved.sandbox:
            if manager.allowsInteraction() and unsaved.may_quit():
                manager.release()
            else:
                manager.cancel()

    def close_without_asking(self) -> None:
        """Close the window, whatever is unsaved."""
        self.commands.unsaved.stop_asking()
        self.close()

    def closeEvent(self, event: QCloseEvent) -> None:
        if not self.commands.unsaved.may_quit():
            event.ignore()
            return
        self.commands.unsaved.stop_asking()
        self.state.set(presenting=False)
        self._preferences.put("geometry", self.saveGeometry())
        self._preferences.put("splitter", self._workspaces.saveState())
        self.hide()
        for dialog in self.findChildren(QDialog):
            dialog.close()
        self.state.set(stepping=False)
        close_workers(self)
        self._status.stop_listening()
        self.closed.emit()
