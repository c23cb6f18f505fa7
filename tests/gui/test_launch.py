import os
import subprocess
import sys

import numpy as np
import pytest
from PIL import Image

import nmsviewer as nv
from nmsviewer.io.project import open_project
from nmsviewer.present.looks import TRUE_POSITIVE
from tests.gui.user import User


def run(*arguments, **environment):
    screens = ("DISPLAY", "WAYLAND_DISPLAY", "QT_QPA_PLATFORM")
    plain = {name: value for name, value in os.environ.items() if name not in screens}
    command = [sys.executable, *map(str, arguments)]
    return subprocess.run(
        command, env=plain | environment, capture_output=True, text=True, timeout=200
    )


def test_show_returns_a_live_window_on_arrays(qtbot, monkeypatch):
    boxes = [[10, 10, 60, 60], [12, 12, 62, 62]]
    window = nv.show(
        np.zeros((80, 90, 3), np.uint8), boxes, [0.9, 0.8], truth=boxes[:1], block=False
    )
    qtbot.addWidget(window)
    user = User(window, monkeypatch)
    user.wait()
    assert user.read("precision") == "1.000"
    user.slide("iou", 0.95)
    assert user.read("precision") == "0.500"


def test_show_takes_classes_by_name_and_never_asks(qtbot, monkeypatch):
    boxes, settings = [[0, 0, 9, 9], [20, 0, 29, 9]], nv.Settings(class_score={"person": 0.4})
    window = nv.show(
        None, boxes, [0.3, 0.3], [0, 1], settings, names=["dog", "person"], block=False
    )
    qtbot.addWidget(window)
    user = User(window, monkeypatch)
    user.wait()
    assert user.now.result.outcome.keep.tolist() == [0]
    asked = user.reply(None)
    user.menu("Sandbox")
    user.press("add box")
    user.menu("Quit")
    assert (asked, window.isVisible()) == ([], False)


def test_a_screenshot_needs_no_display(tmp_path):
    done = run("-m", "nmsviewer", "--screenshot", tmp_path / "window.png")
    assert (done.returncode, done.stderr) == (0, "")
    pixels = np.array(Image.open(tmp_path / "window.png").convert("RGB"))
    assert (pixels == [*bytes.fromhex(TRUE_POSITIVE[1:])]).all(axis=2).sum() > 500


@pytest.mark.skipif(sys.platform != "linux", reason="other systems always have fonts")
def test_a_screenshot_without_fonts_says_so(tmp_path):
    (tmp_path / "fonts.conf").write_text("<fontconfig></fontconfig>")
    arguments = "--workspace", "learn", "--screenshot", tmp_path / "window.png"
    done = run("-m", "nmsviewer", *arguments, FONTCONFIG_FILE=str(tmp_path / "fonts.conf"))
    assert (done.returncode, "no font" in done.stderr) == (0, True)


@pytest.mark.skipif(sys.platform != "linux", reason="other systems always have a display")
def test_with_no_display_it_says_what_to_do():
    done = run("-m", "nmsviewer")
    assert done.returncode == 2
    assert "no display" in done.stderr
    assert "--screenshot" in done.stderr


def test_importing_the_package_loads_no_qt():
    done = run("-c", "import sys, nmsviewer; print([m for m in sys.modules if 'PySide' in m])")
    assert done.stdout.strip() == "[]"


SHOW_AND_CLOSE = """
import gc, locale, os, signal, sys, threading
import nmsviewer as nv
from nmsviewer.gui.app import application
from PySide6.QtCore import QTimer

def process():
    hooks = sys.excepthook, threading.excepthook, signal.getsignal(signal.SIGINT)
    pace = sys.getswitchinterval(), gc.get_threshold()
    return hooks, dict(os.environ), pace, locale.setlocale(locale.LC_ALL)

def run_briefly(window, run=application.run):
    QTimer.singleShot(0, window.close)
    run(window)

before = process()
application.run = run_briefly
nv.show(None, [[0, 0, 9, 9]], [0.9])
assert process() == before, process()
"""


def test_show_leaves_the_callers_process_as_it_was(tmp_path):
    environment = {"QT_QPA_PLATFORM": "offscreen", "XDG_CONFIG_HOME": str(tmp_path)}
    done = run("-c", SHOW_AND_CLOSE, LC_ALL="C.UTF-8", **environment)
    assert done.returncode == 0, done.stderr


TERMINATE_THE_WINDOW = """
import os, signal, sys
from nmsviewer.cli import main
from nmsviewer.gui.app import application
from PySide6.QtCore import QTimer

def run_until_terminated(window, run=application.run):
    QTimer.singleShot(0, lambda: os.kill(os.getpid(), signal.SIGTERM))
    run(window)

os.environ["QT_QPA_PLATFORM"] = "offscreen"
application.run = run_until_terminated
sys.exit(main([]))
"""


def test_sigterm_closes_the_window_quietly():
    done = run("-c", TERMINATE_THE_WINDOW)
    assert done.returncode == 143 and "Traceback" not in done.stderr


QUIT_FROM_THE_DOCK = """
import sys
from nmsviewer.cli import main
from nmsviewer.gui.app import application
from PySide6.QtCore import QEvent, QTimer
from PySide6.QtWidgets import QApplication, QFileDialog, QMessageBox

answers = [QMessageBox.Save, QMessageBox.Cancel]
QMessageBox.question = lambda *_: answers.pop()
QFileDialog.getSaveFileName = lambda *_: (sys.argv[2], "")

def quit_twice(window):
    window.state.adjust(iou=0.6)
    for _ in range(2):
        QApplication.sendEvent(QApplication.instance(), QEvent(QEvent.Quit))
        print(window.isVisible())

def run_and_quit(window, run=application.run):
    QTimer.singleShot(0, lambda: quit_twice(window))
    run(window)

application.run = run_and_quit
sys.exit(main(["--candidates", sys.argv[1]]))
"""


def test_quitting_the_application_asks_about_unsaved_work(tmp_path):
    """In a process of its own, since Qt runs no event loop once it has quit."""
    np.savez(tmp_path / "a.npz", boxes=[[0, 0, 9, 9]], scores=[0.9])
    environment = {"QT_QPA_PLATFORM": "offscreen", "XDG_CONFIG_HOME": str(tmp_path)}
    done = run("-c", QUIT_FROM_THE_DOCK, tmp_path / "a.npz", tmp_path / "work.json", **environment)
    assert (done.returncode, done.stdout.split()) == (0, ["True", "False"]), done.stderr
    assert open_project(tmp_path / "work.json").settings.iou == 0.6
