"""The window as Windows and macOS use it. Under Wine, these also run on Windows' own platform."""

import subprocess
import sys

import pytest
from PySide6.QtCore import QPointF, Qt
from PySide6.QtGui import QAction, QNativeGestureEvent, QPointingDevice
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QApplication, QMenu

from nmsviewer.io.common.files import sample_source


def test_only_about_and_quit_can_move_to_the_application_menu_of_macos(user):
    menus = user.window.findChildren(QMenu)
    items = {item for menu in menus for item in menu.actions() if not item.isSeparator()}
    items -= {menu.menuAction() for menu in menus}
    moved = {one.iconText(): one.menuRole() for one in items if one.menuRole() != QAction.NoRole}
    assert moved == {"About nmsviewer": QAction.AboutRole, "Quit": QAction.QuitRole}


def test_a_macbooks_keys_present_and_delete(user, qtbot):
    user.menu("Sandbox")
    user.press("add box")
    user.window.activateWindow()
    qtbot.waitUntil(user.window.isActiveWindow)
    boxes = len(user.now.scene.boxes)
    user.key(Qt.Key_Backspace)
    assert len(user.now.scene.boxes) == boxes - 1
    QTest.keyClick(user.window, Qt.Key_F, Qt.ControlModifier | Qt.ShiftModifier)
    assert user.window.isFullScreen()


def test_number_fields_get_their_size_back_after_presenting(user):
    text = user.find("score value").lineEdit()
    sizes = [text.font().pointSizeF()]
    for _ in range(2):
        user.menu("Present")
        sizes.append(text.font().pointSizeF())
    assert sizes[0] == sizes[2] < sizes[1]


def test_a_pinch_zooms_about_the_fingers(user):
    canvas, at = user.find("canvas"), QPointF(300, 200)
    before, device = canvas.view, QPointingDevice.primaryPointingDevice()
    pinch = QNativeGestureEvent(Qt.ZoomNativeGesture, device, 2, at, at, at, 0.5, QPointF())
    QApplication.sendEvent(canvas, pinch)
    assert canvas.view.scale == pytest.approx(1.5 * before.scale)
    assert canvas.view.to_image(at).toTuple() == pytest.approx(before.to_image(at).toTuple())


DROP_ON_THE_DOCK = """
import sys
from nmsviewer.gui.app import application
from nmsviewer.gui.state.opened import Opened
from nmsviewer.io.common.files import sample_source
from PySide6.QtGui import QFileOpenEvent
from PySide6.QtWidgets import QApplication

window = application.open_window(Opened(), remember=False)
for path in (sys.argv[1], sample_source().candidates, sample_source().truth):
    QApplication.sendEvent(QApplication.instance(), QFileOpenEvent(str(path)))
application.wait_until_idle(window)
print(*sorted(path.name for path in window.state.now.loaded.source.paths))
window.close_without_asking()
"""


def test_files_dropped_on_the_dock_open_together_but_not_those_of_the_command_line():
    """In a process of its own, since here the application is pytest-qt's."""
    command = [sys.executable, "-c", DROP_ON_THE_DOCK, __file__]
    done = subprocess.run(command, capture_output=True, text=True, timeout=600)
    expected = {sample_source().candidates.name, sample_source().truth.name}
    assert (done.returncode, {*done.stdout.split()} - {"images"}) == (0, expected), done.stderr
