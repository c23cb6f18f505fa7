"""The theme that the system asks for, and Qt's forms of colours and icons."""

from PySide6.QtCore import Qt
from PySide6.QtGui import QColor, QGuiApplication, QIcon

from nmsviewer.io.common.files import resource
from nmsviewer.present.looks import (
    BLANK,
    CLASS_COLOURS,
    FALSE_POSITIVE,
    MISSED,
    THEMES,
    TRUE_POSITIVE,
    TRUTH,
    Theme,
    class_colour,
    on_light,
)

__all__ = [
    "BLANK",
    "CLASS_COLOURS",
    "FALSE_POSITIVE",
    "MISSED",
    "THEMES",
    "TRUE_POSITIVE",
    "TRUTH",
    "Theme",
    "class_colour",
    "faded",
    "icon",
    "on_light",
    "theme_named",
]


def theme_named(name: str) -> Theme:
    """Return the light or the dark theme. Any other name follows the system."""
    light = QGuiApplication.styleHints().colorScheme() == Qt.ColorScheme.Light
    return THEMES.get(name) or THEMES["light" if light else "dark"]


def faded(colour: str, opacity: float) -> QColor:
    """Return a colour with an opacity from 0 to 1."""
    result = QColor(colour)
    result.setAlphaF(opacity)
    return result


def icon(name: str) -> QIcon:
    """Return one of the bundled icons."""
    found = QIcon(str(resource("icons") / f"{name}.svg"))
    # Qt would lighten a disabled icon, which makes it stand out on a dark ground.
    if (faint := resource("icons") / f"{name}-disabled.svg").exists():
        found.addFile(str(faint), mode=QIcon.Mode.Disabled)
    return found
