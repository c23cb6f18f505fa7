"""Filling in templates, and the pictures that go inside a page."""

import base64
import io
from typing import Any

from jinja2 import Environment, FileSystemLoader, StrictUndefined
from markupsafe import Markup
from PIL import Image

from nmsviewer.io.common.files import resource
from nmsviewer.model.text import format_number, format_threshold, pluralize
from nmsviewer.present.figure import Figure
from nmsviewer.present.looks import THEMES, Look
from nmsviewer.present.tables import CellKind, format_cell
from nmsviewer.report.paths import image_name


def render(template: str, **values: Any) -> bytes:
    """Return a template of resources/templates as UTF-8, with every value escaped."""
    environment = Environment(
        loader=FileSystemLoader(resource("templates")),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {
        "cell": cell_text,
        "number": format_number,
        "threshold": format_threshold,
        "plural": pluralize,
        "short": shorten,
        "image_name": image_name,
        "svg": lambda figure: Markup(figure.svg()),  # a figure escapes its own text
    }
    environment.globals |= {"swatch": swatch}
    page = environment.get_template(template).render(values)
    return page.encode(errors="backslashreplace")  # a file's name need not be Unicode


def swatch(look: str, *, on_photo: bool) -> Figure:
    """Return a box of one of the kinds of `Look`, for a key, in a picture of 26 x 18."""
    figure, pen = Figure(), Look[look].value if on_photo else THEMES["light"].pen(Look[look])
    figure.shape((4, 4, 22, 14), pen=pen)
    return figure


def cell_text(value: Any, kind: CellKind | None = None) -> str:
    """Return a cell of a table. A user's text is cut short, and a number gets a true minus sign."""
    text = format_cell(value, kind)
    return shorten(text) if isinstance(value, str) else text.replace("-", "−")


def shorten(text: str, most: int = 80) -> str:
    """Return at most `most` characters of a user's text, so that a page's size has a bound."""
    return text if len(text) <= most else f"{text[: most - 1]}…"


def jpeg_uri(image: Image.Image) -> str:
    """Return an RGB image as a data URI."""
    image.save(file := io.BytesIO(), "JPEG", quality=80)
    return f"data:image/jpeg;base64,{base64.b64encode(file.getvalue()).decode()}"
