"""What differs between systems: some keys, and whether Qt can open a window.

That is found out before Qt is imported, since Qt would abort.
"""

import ctypes
import os
import sys
from importlib.util import find_spec
from pathlib import Path

from nmsviewer.model import InputError
from nmsviewer.model.messages import Advice

# Both keys work everywhere, and a menu shows the first. A MacBook has no Del, and macOS takes F11.
_IS_MAC = sys.platform == "darwin"
PRESENT_KEYS = ("Ctrl+Shift+F", "F11") if _IS_MAC else ("F11", "Ctrl+Shift+F")
DELETE_KEYS = ("Backspace", "Del") if _IS_MAC else ("Del", "Backspace")

_PACKAGES = (
    "libegl1 libgl1 libdbus-1-3 libfontconfig1 libglib2.0-0 libxcb-cursor0 libxcb-icccm4 "
    "libxcb-image0 libxcb-keysyms1 libxcb-render-util0 libxcb-shape0 libxkbcommon-x11-0"
)


def use_offscreen() -> None:
    """Make Qt draw without a display, from now on in this process."""
    os.environ["QT_QPA_PLATFORM"] = "offscreen"
    if sys.platform == "win32":  # there it looks for fonts in this folder alone
        os.environ.setdefault("QT_QPA_FONTDIR", str(Path(os.environ["SYSTEMROOT"], "Fonts")))
    # It warns of every window hint that it has no use for.
    os.environ.setdefault("QT_LOGGING_RULES", "default.warning=false")


def check_display(advice: Advice | None = None) -> None:
    """Raise `InputError` where Qt would abort the process. `advice` is for want of a display."""
    if sys.platform != "linux":
        return
    platform = os.environ.get("QT_QPA_PLATFORM", "")
    on_x11 = platform == "xcb" or not (platform or os.environ.get("WAYLAND_DISPLAY"))
    if on_x11 and not os.environ.get("DISPLAY"):
        cause = "there is no display to open a window on. Run it on a desktop, or over `ssh -X`."
        raise InputError(cause, code="no_display", advice=advice)
    _load_plugin("libqxcb.so" if on_x11 else "libqoffscreen.so")
    if on_x11 and not _x_server_answers():
        cause = f"the display {os.environ['DISPLAY']} does not answer. Check DISPLAY."
        raise InputError(cause, code="no_display", advice=advice)


def _load_plugin(name: str) -> None:
    package = find_spec("PySide6")
    plugin = Path(package.origin or "").parent / "Qt/plugins/platforms" / name if package else None
    if plugin is None or not plugin.exists():  # a distribution's own build brings its libraries
        return
    try:
        ctypes.CDLL(str(plugin))
    except OSError as error:
        raise InputError(
            f"Qt lacks a system library ({error}). "
            f"On Debian or Ubuntu: sudo apt-get install {_PACKAGES}",
            code="missing_library",
        ) from None


def _x_server_answers() -> bool:
    xcb = ctypes.CDLL("libxcb.so.1")
    xcb.xcb_connect.restype = ctypes.c_void_p
    connection = ctypes.c_void_p(xcb.xcb_connect(None, None))
    failed = xcb.xcb_connection_has_error(connection)
    xcb.xcb_disconnect(connection)
    return not failed
