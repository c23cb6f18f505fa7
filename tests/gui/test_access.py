"""The window by keyboard, and for a screen reader."""

import re

from PySide6.QtCore import Qt
from PySide6.QtGui import QAction
from PySide6.QtWidgets import QMenu


def test_tab_goes_from_left_to_right_over_named_controls(user):
    for workspace in ("Tune", "Learn", "Photo"):
        user.tab(workspace)
    user.find("method").setFocus()
    stops = []
    while (widget := user.window.focusWidget()) not in stops:
        stops.append(widget)
        user.key(Qt.Key_Tab)
    assert all(widget.accessibleName() for widget in stops)
    names = ("method", "score value", "next image", "stage", "canvas", "show kept")
    places = [stops.index(user.find(name)) for name in names]
    assert places == sorted(places)


def test_no_key_is_bound_twice(user):
    actions = user.window.findChildren(QAction)
    keys = [key.toString() for action in actions for key in action.shortcuts()]
    assert len(keys) == len(set(keys)) > 20
    for menu in [user.window.menuBar(), *user.window.findChildren(QMenu)]:
        letters = re.findall(r"&(\w)", " ".join(one.text() for one in menu.actions()).lower())
        assert len(letters) == len(set(letters))


def test_a_table_underlines_the_cell_that_has_the_keyboard(user, qtbot):
    user.tab("Boxes")
    user.window.activateWindow()
    qtbot.waitUntil(user.window.isActiveWindow)
    user.click_row("candidates", 3)
    assert user.count_pixels(user.now.theme.accent, "candidates") > 40
    user.find("canvas").setFocus()
    assert user.count_pixels(user.now.theme.accent, "candidates") == 0
