"""Filling in templates, and the pictures that go inside a page."""

import base64
import io
from typing import Any

import numpy as np
from jinja2 import Environment, FileSystemLoader, StrictUndefined
from PIL import Image

from nmsviewer.io.common.files import resource
from nmsviewer.model import Array
from nmsviewer.model.text import format_number, format_threshold, pluralize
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
        "cell": _cell,
        "number": format_number,
        "threshold": format_threshold,
        "plural": pluralize,
        "short": shorten,
        "image_name": image_name,
    }
    page = environment.get_template(template).render(values)
    return page.encode(errors="backslashreplace")  # a file's name need not be Unicode


def _cell(value: Any, kind: CellKind | None = None) -> str:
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


def box_points(box: Array, origin: Array | float = 0, scale: float = 1) -> str:
    """Return the `points` of an SVG polygon, for x1 y1 x2 y2 or for 4 x 2 corners."""
    corners = box if box.ndim == 2 else box[[[0, 1], [2, 1], [2, 3], [0, 3]]]
    return svg_points((corners - origin) * scale)


def svg_points(points: Array) -> str:
    """Return N x 2 coordinates as SVG writes them."""
    return " ".join(f"{x:g},{y:g}" for x, y in np.round(points.astype(float), 1).tolist())
