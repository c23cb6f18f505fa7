"""The parts that the menus are made of."""

from collections.abc import Callable, Sequence

from PySide6.QtGui import QAction, QKeySequence
from PySide6.QtWidgets import QMenu

from nmsviewer.gui.state.fields import Selector
from nmsviewer.gui.state.snapshot import Snapshot
from nmsviewer.gui.state.store import State
from nmsviewer.gui.theme import icon

Key = QKeySequence.StandardKey
Keys = str | Key | Sequence[str | Key]


class Actions:
    """Makes menu items that are enabled and ticked according to the state."""

    def __init__(self, state: State) -> None:
        self._state = state
        self._conditions: list[tuple[Callable[[bool], None], Selector]] = []

    def add(
        self,
        menu: QMenu,
        title: str,
        run: Callable[[], object],
        keys: Keys = (),
        icon_name: str = "",
        *,
        when: Selector | None = None,
    ) -> QAction:
        """Add an item to `menu`, enabled only `when` that holds, and return it."""
        action = QAction(title, menu)
        # Or macOS would take “About This Data”, by its first word, for the application's About.
        action.setMenuRole(QAction.MenuRole.NoRole)
        action.triggered.connect(lambda: run())
        set_keys(action, keys)
        if icon_name:
            action.setIcon(icon(icon_name))
            action.setIconVisibleInMenu(False)
        if when:
            self._conditions.append((action.setEnabled, when))
        menu.addAction(action)
        return action

    def toggle(
        self,
        menu: QMenu,
        title: str,
        switch: Callable[[bool], None],
        is_on: Selector,
        keys: Keys,
        icon_name: str = "",
    ) -> QAction:
        """Add an item that is ticked while `is_on` holds, and return it."""
        action = self.add(menu, title, lambda: switch(not is_on(self._state.now)), keys, icon_name)
        action.setCheckable(True)
        self._conditions.append((action.setChecked, is_on))
        return action

    def refresh(self, now: Snapshot) -> None:
        """Enable and tick the items as `now` calls for."""
        for switch, condition in self._conditions:
            switch(bool(condition(now)))


def refilled(menu: QMenu, fill: Callable[[QMenu], None]) -> QAction:
    """Make a submenu list its items anew each time that it opens, and return its action."""

    def refill() -> None:
        menu.clear()
        fill(menu)
        if menu.isEmpty():
            menu.addAction("None").setEnabled(False)

    menu.aboutToShow.connect(refill)
    return menu.menuAction()


def literal(text: str) -> str:
    """Return text that a menu shows as it is: & would mark a key, and a tab a shortcut."""
    return text.replace("&", "&&").replace("\t", " ")


def set_keys(action: QAction, keys: Keys) -> None:
    """Give an action its keys. A key that is listed twice counts once, or Qt would ignore it."""
    sequences: dict[str, QKeySequence] = {}
    for key in [keys] if isinstance(keys, str | Key) else keys:
        bound = [QKeySequence(key)] if isinstance(key, str) else QKeySequence.keyBindings(key)
        sequences |= {sequence.toString(): sequence for sequence in bound}
    action.setShortcuts(list(sequences.values()))
