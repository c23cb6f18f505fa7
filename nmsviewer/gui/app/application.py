"""The Qt application and its event loop."""

import locale
import os
import signal
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from PySide6.QtCore import QEvent, QEventLoop, Qt, QTimer
from PySide6.QtGui import QFileOpenEvent, QFont, QFontInfo
from PySide6.QtWidgets import QApplication

from nmsviewer.gui.app.precompile import compiling_in_background
from nmsviewer.gui.app.preferences import Preferences
from nmsviewer.gui.app.window import Window
from nmsviewer.gui.state.opened import Opened
from nmsviewer.gui.state.snapshot import Message
from nmsviewer.gui.state.worker import describe
from nmsviewer.runtime.threads import low_priority_workers

# A window that nobody else holds would be collected while it is open.
_windows: list[Window] = []


class _Application(QApplication):
    """Opens the files that macOS hands over, as when they are dropped on the Dock's icon."""

    def __init__(self) -> None:
        self._handed: list[Path] = []
        super().__init__(["nmsviewer"])

    def event(self, event: QEvent) -> bool:
        if not isinstance(event, QFileOpenEvent):
            return super().event(event)
        # macOS also hands over each file of the command line, even the script that Python runs.
        typed = {os.path.realpath(word) for word in sys.orig_argv}
        if event.file() and os.path.realpath(event.file()) not in typed:
            self._handed.append(Path(event.file()))
            QTimer.singleShot(0, self._open_handed)  # each of several files has its own event
        return True

    def _open_handed(self) -> None:
        paths, self._handed = self._handed, []
        if paths and _windows:
            _windows[-1].commands.opener.add(paths)


def ensure_application() -> None:
    """Start Qt, unless the caller has."""
    if QApplication.instance() is None:
        before = locale.setlocale(locale.LC_ALL)
        application = _Application()
        locale.setlocale(locale.LC_ALL, before)  # Qt sets the whole process's
        application.setApplicationName("nmsviewer")
        application.setStyle("Fusion")
        if sys.platform == "win32" and application.platformName() == "offscreen":
            application.setFont(QFont(["Segoe UI", "Arial"], 9))  # it knows no default


def has_fonts() -> bool:
    """Return whether Qt has any font to draw letters with."""
    return bool(QFontInfo(QApplication.font()).family())  # QFontDatabase lists aliases regardless


def open_window(
    opened: Opened, *, remember: bool, asks: bool = True, workspace: str | None = None
) -> Window:
    """Show a new window on `opened`.

    With `remember`, the window reads and writes the preferences. With `asks`, it offers to save
    work that would be lost.
    """
    ensure_application()
    window = Window(Preferences(persistent=remember), asks=asks)
    window.commands.opener.show(opened)
    if workspace:
        window.commands.navigator.enter(workspace)
    window.start()
    _windows.append(window)
    window.closed.connect(lambda: _windows.remove(window), Qt.ConnectionType.SingleShotConnection)
    return window


def wait_until_idle(window: Window) -> None:
    """Run the event loop until all that is shown is up to date."""
    QApplication.processEvents()
    while window.busy:
        time.sleep(0.002)
        QApplication.processEvents()
    for _ in range(8):  # the layouts follow the last result, one level in each pass
        QApplication.processEvents()


def run(window: Window) -> None:
    """Run the event loop until the window closes. A signal closes it, and is then raised."""
    loop = QEventLoop()
    received: list[int] = []
    window.closed.connect(loop.quit)
    # Python sees a signal only while it runs, which it does not while Qt waits for events.
    pulse = QTimer(window, interval=200)
    pulse.timeout.connect(lambda: window.close_without_asking() if received else None)
    pulse.start()
    with compiling_in_background(), responsive(), _hooks(window, received):
        loop.exec()
    pulse.stop()
    if signal.SIGINT in received:
        raise KeyboardInterrupt
    if received:
        signal.raise_signal(signal.SIGTERM)


@contextmanager
def responsive() -> Iterator[None]:
    """Favour the GUI thread meanwhile. Python's usual 5 ms between threads is a visible lag."""
    interval = sys.getswitchinterval()
    sys.setswitchinterval(0.0002)
    try:
        with low_priority_workers():
            yield
    finally:
        sys.setswitchinterval(interval)


@contextmanager
def _hooks(window: Window, received: list[int]) -> Iterator[None]:
    """Put SIGINT and SIGTERM in `received`, and show uncaught errors in the banner."""
    hook = sys.excepthook
    handlers = {
        kind: signal.signal(kind, lambda number, _: received.append(number))
        for kind in (signal.SIGINT, signal.SIGTERM)
    }
    sys.excepthook = lambda _, error, __: window.state.set(message=Message(describe(error)))
    try:
        yield
    finally:
        for kind, handler in handlers.items():
            signal.signal(kind, handler)
        sys.excepthook = hook
