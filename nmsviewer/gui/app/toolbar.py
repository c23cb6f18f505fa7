"""The toolbar: the workspaces, the name of the data, and what the numbers cover."""

from collections.abc import Callable
from pathlib import Path

from PySide6.QtCore import QSignalBlocker, QSize, Qt
from PySide6.QtGui import QAction
from PySide6.QtWidgets import QMenu, QSizePolicy, QTabBar, QToolBar, QToolButton

from nmsviewer.gui.state.snapshot import NOTHING, WORKSPACES, Snapshot
from nmsviewer.gui.state.store import State
from nmsviewer.gui.text import tooltip
from nmsviewer.gui.widgets import ui
from nmsviewer.io.common.files import sample_source
from nmsviewer.io.common.video import video_of
from nmsviewer.model import Dataset
from nmsviewer.model.frames import has_frames
from nmsviewer.model.text import pluralize

_SAYS_NOTHING = {"", "annotations", "candidates", "images", "labels"}
"""Names of files and folders that do not tell one model or dataset from another."""


class Toolbar(QToolBar):
    """Holds what applies to every workspace. Its parts are added from left to right."""

    def __init__(self, state: State) -> None:
        super().__init__("Tools", movable=False, iconSize=QSize(17, 17))
        self._state = state
        self.toggleViewAction().setVisible(False)
        self.setToolButtonStyle(Qt.ToolButtonStyle.ToolButtonTextBesideIcon)

    def add_buttons(self, *items: QAction | QMenu, text: bool = True) -> None:
        """Add a button for each command or menu."""
        for item in items:
            action = item.menuAction() if isinstance(item, QMenu) else item
            self.addAction(action)
            button = self.widgetForAction(action)
            assert isinstance(button, QToolButton)
            button.setAccessibleName(action.iconText())
            button.setPopupMode(QToolButton.ToolButtonPopupMode.InstantPopup)
            if not text:
                button.setToolButtonStyle(Qt.ToolButtonStyle.ToolButtonIconOnly)
                ui.set_role(button, "quiet")

    def add_workspaces(self, enter: Callable[[str], None]) -> None:
        """Add a tab for each workspace."""
        bar = QTabBar(drawBase=False, usesScrollButtons=False)
        ui.named(bar, "workspace", "Workspace")
        for index, (name, purpose) in enumerate(WORKSPACES.items()):
            bar.addTab(name.title())
            bar.setTabToolTip(index, tooltip(f"{purpose} (Alt+{index + 1})"))
        bar.currentChanged.connect(lambda index: enter([*WORKSPACES][index]))

        def show(now: Snapshot) -> None:
            with QSignalBlocker(bar):
                bar.setCurrentIndex([*WORKSPACES].index(now.workspace))

        self._state.watch(show, "workspace")
        self.addWidget(bar)

    def add_title(self) -> None:
        """Add the name of the data, which takes up the spare width."""
        title = ui.ElidedLabel("data", "muted")
        title.setAlignment(Qt.AlignmentFlag.AlignCenter)
        title.setSizePolicy(QSizePolicy.Policy.Expanding, QSizePolicy.Policy.Preferred)
        self._state.watch(
            lambda now: title.setText("" if now.scene else data_title(now.loaded)), "loaded"
        )
        self.addWidget(title)

    def add_coverage(self) -> None:
        """Add the menus of the images and the class that all panels describe."""
        state, scopes = self._state, {True: "All images", False: "This image"}
        tip = "The images that the metrics, plots and tables cover."
        scope = ui.ComboBox("scope", "Images", tip, scopes, lambda on: state.set(all_images=on))
        tip = "The class that the image, metrics, plots and errors cover."
        chosen = ui.ComboBox("class filter", "Class", tip, {}, lambda k: state.set(class_filter=k))
        scope.setFixedWidth(ui.font_scaled(108))
        chosen.setFixedWidth(ui.font_scaled(132))
        scope_slot, class_slot = self.addWidget(scope), self.addWidget(chosen)

        def offer(now: Snapshot) -> None:
            classes, only = now.dataset.classes, set(now.settings.only_classes)
            names = enumerate(classes.names)
            counting = {k: name for k, name in names if not only or classes.ids[k] in only}
            chosen.offer({None: "All classes", **counting})

        def show(now: Snapshot) -> None:
            scope.show_value(now.all_images)
            chosen.show_value(now.class_filter)
            scope_slot.setVisible(now.workspace in ("photo", "tune"))  # Errors covers all images
            class_slot.setVisible(now.workspace != "learn")

        state.watch(offer, "dataset")
        state.watch(show, "dataset", "all_images", "class_filter", "workspace")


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
    video = video_of(dataset.images[0])
    names = dict.fromkeys([own, video.name if video else place])
    name = " on ".join(one for one in names if one.lower() not in _SAYS_NOTHING)
    return f"{name}, {images}" if name else images
