"""The main window and its toolbar. The window takes drops, and asks before it closes."""

import re
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import cast

from PySide6.QtCore import QByteArray, QSize, Qt, Signal
from PySide6.QtGui import (
    QAction,
    QCloseEvent,
    QContextMenuEvent,
    QDropEvent,
    QFont,
    QGuiApplication,
    QSessionManager,
)
from PySide6.QtWidgets import (
    QDialog,
    QLineEdit,
    QMainWindow,
    QMenu,
    QSizePolicy,
    QToolBar,
    QToolButton,
)

from nmsviewer.gui.app.bar import Bar
from nmsviewer.gui.app.menus import Commands
from nmsviewer.gui.app.preferences import Preferences
from nmsviewer.gui.app.workspaces import Workspaces
from nmsviewer.gui.canvas.canvas import Canvas, CanvasPair
from nmsviewer.gui.dialogs.inputs import dropped_paths
from nmsviewer.gui.panels.status import StatusLine
from nmsviewer.gui.state.controller import Controller
from nmsviewer.gui.state.snapshot import NOTHING, WORKSPACES, Snapshot
from nmsviewer.gui.state.store import State
from nmsviewer.gui.state.worker import close_workers
from nmsviewer.gui.teaching.lessons import follow_presenting
from nmsviewer.gui.theme import icon, style_sheet, theme_named
from nmsviewer.gui.widgets import ui
from nmsviewer.gui.widgets.plot import Plot
from nmsviewer.io.common.files import sample_source
from nmsviewer.io.common.video import video_of
from nmsviewer.model import Dataset
from nmsviewer.model.dataset import has_frames
from nmsviewer.model.edits import unedited
from nmsviewer.model.text import pluralize

_SIZE = QSize(1366, 730)


class Window(QMainWindow):
    """The window, with its four workspaces. With `asks`, it offers to save unsaved work."""

    closed = Signal()

    def __init__(self, preferences: Preferences, *, asks: bool) -> None:
        super().__init__()
        self.state = state = State()
        self.preferences = preferences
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
        self.addToolBar(_Toolbar(state, self.commands))
        self.setStatusBar(StatusLine(state))
        self._workspaces = Workspaces(state, self.commands, self._canvases)
        self.setCentralWidget(self._workspaces)
        edits = ("settings", "scoring", "marks", "saved", "sandbox", "saved_scene")
        state.watch(
            self._name, "current", "loaded", "project", "goal", "baseline", "review", *edits
        )
        self.reset_layout()
        self.restoreGeometry(preferences.get("geometry", QByteArray()))
        self._workspaces.restoreState(preferences.get("splitter", QByteArray()))
        follow_presenting(self, state)
        self._canvases.canvas.setFocus()

    def start(self) -> None:
        """Show the window and begin to compute. Open the data first, or that work is wasted."""
        self._controller = Controller(self, self.state)
        self.show()

    @property
    def busy(self) -> bool:
        """False once all that is shown is up to date."""
        return self._controller.busy or any(worker.busy for worker in self.state.workers)

    def reset_layout(self) -> None:
        """Restore the window's first size, as far as the screen allows, and its side panels."""
        self.state.set(folded=frozenset(), lists=False, presenting=False)
        self.setWindowState(Qt.WindowState.WindowNoState)
        self.resize(ui.fitted(_SIZE, self))
        self._workspaces.reset(self.width())

    def _restyle(self, now: Snapshot) -> None:
        self.setStyleSheet(style_sheet(now.theme, now.magnification))
        for field in self.findChildren(QLineEdit):  # in Qt 6.7, a spin box's keeps the old font
            field.setFont(QFont())

    def _follow_system_theme(self) -> None:
        self.state.set(theme=theme_named(self.preferences.get("theme", "system")))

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
        event.setAccepted(bool(dropped_paths(event)))

    def dropEvent(self, event: QDropEvent) -> None:
        self.commands.opener.add(dropped_paths(event))
        event.acceptProposedAction()

    def contextMenuEvent(self, event: QContextMenuEvent) -> None:
        widget = self.childAt(event.pos())
        while widget is not None and not isinstance(widget, Canvas | Plot):
            widget = widget.parentWidget()
        if widget is not None:
            menu = QMenu(self)
            menu.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
            if isinstance(widget, Plot):
                menu.addAction(
                    "Save as PNG or SVG…", partial(self.commands.saver.save_plot, widget)
                )
            else:
                menu.addAction("Export Image…", self.commands.export_picture)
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
        self.preferences.put("geometry", self.saveGeometry())
        self.preferences.put("splitter", self._workspaces.saveState())
        self.hide()
        for dialog in self.findChildren(QDialog):
            dialog.close()
        self.state.set(stepping=False)
        close_workers(self)
        self.closed.emit()


_SAYS_NOTHING = {"", "annotations", "candidates", "images", "labels"}
"""Names of files and folders that do not tell one model or dataset from another."""


class _Toolbar(QToolBar):
    """Holds what applies to every workspace."""

    def __init__(self, state: State, commands: Commands) -> None:
        super().__init__("Tools", movable=False, iconSize=QSize(17, 17))
        self._state = state
        self.toggleViewAction().setVisible(False)
        self.setToolButtonStyle(Qt.ToolButtonStyle.ToolButtonTextBesideIcon)
        self._add_buttons(commands.open)
        self._add_workspaces(commands.navigator.enter)
        self._add_title()
        self._add_bar(commands)
        self._add_buttons(commands.compare, commands.export_menu.menuAction())

    def _add_buttons(self, *actions: QAction) -> None:
        for action in actions:
            self.addAction(action)
            button = self.widgetForAction(action)
            assert isinstance(button, QToolButton)
            button.setAccessibleName(action.iconText())
            button.setPopupMode(QToolButton.ToolButtonPopupMode.InstantPopup)

    def _add_workspaces(self, enter: Callable[[str], None]) -> None:
        options = {
            name: (name.title(), f"{purpose} (Alt+{number})")
            for number, (name, purpose) in enumerate(WORKSPACES.items(), 1)
        }
        bar = ui.Segments("workspace", "Workspace", options, enter)
        self._state.watch(lambda now: bar.show_value(now.workspace), "workspace")
        self.addWidget(bar)

    def _add_title(self) -> None:
        """Add the name of the data, which takes up the spare width."""
        title = ui.ElidedLabel("data", "muted")
        title.setAlignment(Qt.AlignmentFlag.AlignCenter)
        title.setSizePolicy(QSizePolicy.Policy.Expanding, QSizePolicy.Policy.Preferred)
        self._state.watch(
            lambda now: title.setText("" if now.scene else data_title(unedited(now.loaded))),
            "loaded",
        )
        self.addWidget(title)

    def _add_bar(self, commands: Commands) -> None:
        dialogs = commands.choose_images, commands.choose_classes, commands.edit_goal
        slot = self.addWidget(Bar(self._state, *dialogs))
        self._state.watch(lambda now: slot.setVisible(now.workspace != "learn"), "workspace")


def data_title(dataset: Dataset) -> str:
    """Return a name for the data from its paths, such as "yolox on crowd, 39 images"."""
    source = dataset.source
    images = pluralize(len(dataset), "frame" if has_frames(dataset) else "image")
    if source is None:
        return "" if dataset is NOTHING else images
    if source == sample_source():
        return f"The sample, {images}"
    model = source.candidates.resolve() if source.candidates else Path()
    data = (source.images or source.truth or model.parent).resolve()
    folders = [data, *data.parents] if data.is_dir() else data.parents
    place = next((one.name for one in folders if one.name.lower() not in _SAYS_NOTHING), "")
    own = model.name if model.is_dir() else model.stem
    if model.parent.name.endswith("-candidates"):  # the Open sheet ends its folders in a checksum
        own = re.sub(r"-[0-9a-f]{6}$", "", own)
    video = video_of(dataset.images[0])
    names = dict.fromkeys([own, video.name if video else place])
    name = " on ".join(one for one in names if one.lower() not in _SAYS_NOTHING)
    return f"{name}, {images}" if name else images
