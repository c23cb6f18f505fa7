"""The theme that the system asks for, its style sheet, and Qt's forms of colours and icons."""

from dataclasses import asdict
from functools import cache
from string import Template

from PySide6.QtCore import Qt
from PySide6.QtGui import QColor, QGuiApplication, QIcon

from nmsviewer.io.common.files import resource
from nmsviewer.present.looks import THEMES, Theme


def theme_named(name: str) -> Theme:
    """Return the light or the dark theme. Any other name follows the system."""
    light = QGuiApplication.styleHints().colorScheme() == Qt.ColorScheme.Light
    return THEMES.get(name) or THEMES["light" if light else "dark"]


def style_sheet(theme: Theme, magnification: float) -> str:
    """Return the Qt style sheet of a theme, with its text enlarged by `magnification`."""
    template = Template(resource("style.qss").read_text("utf-8"))
    sizes = {
        "title_size": f"{12 * magnification:g}pt",
        "metric_size": f"{13 * magnification:g}pt",
    }
    sheet = template.substitute(asdict(theme) | sizes, icons=resource("icons").as_posix())
    if magnification == 1:
        return sheet
    return f"QWidget {{ font-size: {10 * magnification:g}pt; }}\n{sheet}"


def faded(colour: str, opacity: float) -> QColor:
    """Return a colour with an opacity from 0 to 1."""
    result = QColor(colour)
    result.setAlphaF(opacity)
    return result


@cache
def icon(name: str) -> QIcon:
    """Return one of the bundled icons."""
    found = QIcon(str(resource("icons") / f"{name}.svg"))
    # Qt would lighten a disabled icon, which makes it stand out on a dark ground.
    if (faint := resource("icons") / f"{name}-disabled.svg").exists():
        found.addFile(str(faint), mode=QIcon.Mode.Disabled)
    return found
