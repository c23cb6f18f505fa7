"""An error in a dialog of its own, for when there is neither a window nor a console."""

import ctypes
import sys
from contextlib import suppress

from nmsviewer.gui.platform import check_display
from nmsviewer.model import InputError

_ERROR_ICON = 0x10


def alert(text: str, details: str) -> None:
    """Show an error until the user dismisses it. Without a display, do nothing."""
    try:
        with suppress(InputError):
            check_display()
            _show_with_qt(text, details)
    except ImportError:  # the error to show may well be that Qt does not load
        if sys.platform == "win32":
            ctypes.windll.user32.MessageBoxW(None, text, "nmsviewer", _ERROR_ICON)


def _show_with_qt(text: str, details: str) -> None:
    from PySide6.QtCore import Qt
    from PySide6.QtWidgets import QApplication, QMessageBox

    if QApplication.instance() is None:
        QApplication(["nmsviewer"])
    box = QMessageBox(QMessageBox.Icon.Critical, "nmsviewer", text)
    box.setTextFormat(Qt.TextFormat.PlainText)
    box.setDetailedText(details)
    box.exec()
