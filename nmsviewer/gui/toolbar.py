"""The toolbar: a few of the menus' commands, and which image is on show."""

from PySide6.QtCore import QSize, Qt
from PySide6.QtGui import QAction
from PySide6.QtWidgets import QMenu, QSizePolicy, QToolBar, QToolButton, QWidget

from nmsviewer.gui.state import State
from nmsviewer.gui.widgets.basics import label


class Toolbar(QToolBar):
    def __init__(self, state: State) -> None:
        super().__init__("Tools", movable=False, iconSize=QSize(17, 17))
        self._state = state
        self.toggleViewAction().setVisible(False)
        self.setToolButtonStyle(Qt.ToolButtonStyle.ToolButtonTextBesideIcon)

    def add_buttons(self, *items: QAction | QMenu, text: bool = True) -> None:
        for item in items:
            action = item.menuAction() if isinstance(item, QMenu) else item
            self.addAction(action)
            button = self.widgetForAction(action)
            assert isinstance(button, QToolButton)
            button.setAccessibleName(action.iconText())
            button.setPopupMode(QToolButton.ToolButtonPopupMode.InstantPopup)
            if not text:
                button.setToolButtonStyle(Qt.ToolButtonStyle.ToolButtonIconOnly)

    def add_pager(self, previous: QAction, following: QAction) -> None:
        place = label(name="place")
        self._state.watch(
            lambda now: place.setText(f"Image {now.image + 1:,} of {len(now.dataset):,}"), "current"
        )
        self.add_buttons(previous, text=False)
        self.addWidget(place)
        self.add_buttons(following, text=False)

    def add_gap(self) -> None:
        gap = QWidget()
        gap.setSizePolicy(QSizePolicy.Policy.Expanding, QSizePolicy.Policy.Preferred)
        self.addWidget(gap)
