"""Filling in templates, and what goes inside a page: pictures, cells and the names of files."""

import base64
import io
import os
import re
from collections.abc import Iterable, Sequence
from functools import cache
from pathlib import Path, PureWindowsPath
from typing import Any

from jinja2 import Environment, FileSystemLoader, StrictUndefined
from markupsafe import Markup
from PIL import Image

from nmsviewer.io.common.files import resource
from nmsviewer.model import Dataset
from nmsviewer.model.text import format_number, format_threshold, pluralize
from nmsviewer.present.figure import Figure
from nmsviewer.present.looks import THEMES, Look
from nmsviewer.present.tables import CellKind, format_cell


def render(template: str, **values: Any) -> bytes:
    """Return a template of resources/templates as UTF-8, with every value escaped."""
    page = _environment().get_template(template).render(values)
    return page.encode(errors="backslashreplace")  # a file's name need not be Unicode


@cache
def _environment() -> Environment:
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
    return environment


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


class ShortPaths:
    """Names the inputs from the deepest folder that holds them all: `yolox`, `labels/val`.

    A page is passed on, so it must not tell where the files are, or whose.
    """

    def __init__(self, datasets: Sequence[Dataset]) -> None:
        sources = [one.source for one in datasets if one.source]
        inputs = [path for source in sources for path in source.paths]
        whole = {_whole(path) for path in inputs}
        folder = _shared_folder(whole)
        self.are_together = folder is not None
        """Whether the inputs share a folder. If not, each is named by the end of its path alone."""
        self._names = {
            path: path.relative_to(folder).as_posix() if folder else _ending(path, whole)
            for path in whole
        }
        images = [image for one in datasets for image in one.images]
        others = [image.path for image in images if image.path]
        others += [path for source in sources for path in source.passed_over or ()]
        self._in_text = {
            f"{parent}{os.sep}": ""
            for inner in {*whole, *(_whole(path).parent for path in others), Path.home()}
            for parent in (inner, *inner.parents)
            if parent.name
        }
        home = Path.home().parts  # a message may name a file from a folder above the user's own
        self._in_text |= {f"{Path(*home[k:])}{os.sep}": "" for k in range(1, len(home))}
        for path in inputs:
            for spelling in (path, path.absolute(), path.resolve(), _whole(path)):
                self._in_text[f"{spelling}{os.sep}"] = f"{self.name(path)}/"
                self._in_text[str(spelling)] = self.name(path)
        self._in_text |= {
            image.name: short for image in images if (short := image_name(image.name)) != image.name
        }

    def name(self, path: Path) -> str:
        """Return what the page calls an input."""
        return self._names[_whole(path)]

    def within(self, text: str) -> str:
        """Return a message with each path in it shortened."""
        found = sorted((key for key in self._in_text if key in text), key=len, reverse=True)
        if not found:
            return text
        paths = (re.escape(key) + ("" if key.endswith(os.sep) else r"(?![\w-])") for key in found)
        return re.sub(rf"(?<![\w/\\.-])(?:{'|'.join(paths)})", lambda m: self._in_text[m[0]], text)


def image_name(name: str) -> str:
    """Return an image's name, less its folders if the file gave it as an absolute path."""
    path = PureWindowsPath(name)  # which reads either slash
    return path.name if path.root else name


def _whole(path: Path) -> Path:
    return Path(os.path.abspath(path))  # noqa: PTH100 (a link keeps the name that it was given)


def _shared_folder(paths: Iterable[Path]) -> Path | None:
    """Return the deepest folder above all the paths, unless that is a root or holds the home."""
    above = [set(path.parents) for path in paths]
    shared = set.intersection(*above) if above else set()
    folder = max(shared, key=lambda one: len(one.parts), default=None)
    return folder if folder and folder.name and folder not in Path.home().parents else None


def _ending(path: Path, paths: set[Path]) -> str:
    """Return the fewest last parts of `path` that tell it from the other `paths`."""
    parts, others = path.parts[1:], paths - {path}
    unlike = (n for n in range(1, len(parts)) if all(o.parts[-n:] != parts[-n:] for o in others))
    return "/".join(parts[-next(unlike, len(parts)) :])
