"""A figure on a photo or a dark ground, as SVG or PNG."""

import io
import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from html import escape
from itertools import pairwise
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw, ImageFont
from PIL.PngImagePlugin import PngInfo

from nmsviewer.io.common.atomic import Guard, write_atomically
from nmsviewer.model import Array, InputError
from nmsviewer.model.geometry import Size
from nmsviewer.present.figure import Figure, Polygons, Text, xml_safe
from nmsviewer.present.looks import BLANK, rgb
from nmsviewer.report.html import jpeg_uri

_FINER = 3
"""Pillow draws no smooth lines, so a PNG is drawn this many times too large and then reduced."""
_MOST_DASHES = 2000


@dataclass(frozen=True, eq=False, repr=False)
class Picture:
    """A picture that shows itself in a notebook."""

    figure: Figure
    """Outlines, filled shapes and level text."""
    size: Size
    description: str
    photo: Image.Image | None = None
    """It lies in the top left corner, under the figure."""
    inputs: Sequence[Path] = ()

    def save(self, path: str | os.PathLike[str], *, overwrite: bool = False) -> None:
        """Write a .svg or a .png. Any file but an earlier picture needs `overwrite` to replace."""
        file = Path(path)
        write_atomically(file, self.encode(file.suffix), Guard(self.inputs, overwrite))

    def encode(self, suffix: str) -> bytes:
        """Return the contents of a file with this suffix."""
        if suffix.lower() not in (".svg", ".png"):
            raise InputError(f"A picture is saved as .svg or .png, not as {suffix!r}")
        return self.svg().encode() if suffix.lower() == ".svg" else self._png()

    def svg(self) -> str:
        """Return the picture as SVG."""
        (width, height), photo = self.size, ""
        if self.photo:
            size = 'width="{}" height="{}"'.format(*self.photo.size)
            photo = f'<image href="{jpeg_uri(self.photo)}" {size}/>'
        return (
            '<svg data-generator="nmsviewer picture" xmlns="http://www.w3.org/2000/svg" '
            f'width="{width}" height="{height}" viewBox="0 0 {width} {height}" role="img" '
            'font-family="sans-serif" style="max-width: 100%; height: auto">'
            f"<title>{escape(xml_safe(self.description))}</title>"
            f'<rect width="100%" height="100%" fill="{BLANK}"/>{photo}{self.figure.svg()}</svg>'
        )

    def _png(self) -> bytes:
        image = Image.new("RGB", (self.size[0] * _FINER, self.size[1] * _FINER), BLANK)
        if self.photo:
            image.paste(self.photo.resize((self.photo.width * _FINER, self.photo.height * _FINER)))
        canvas = ImageDraw.Draw(image, "RGBA")
        for item in self.figure.items:
            if isinstance(item, Polygons):
                _paint_polygons(canvas, item, self.figure.pixel)
            elif isinstance(item, Text):
                font, (x, y) = ImageFont.load_default(item.size * _FINER), item.at
                anchor = {"start": "lm", "middle": "mm", "end": "rm"}[item.anchor]
                at, weight = (x * _FINER, y * _FINER), int(item.bold)
                canvas.text(at, item.text, item.colour, font, anchor, stroke_width=weight)
        (info := PngInfo()).add_text("Software", "nmsviewer picture.")
        image.reduce(_FINER).save(file := io.BytesIO(), "PNG", pnginfo=info)
        return file.getvalue()

    def _repr_svg_(self) -> str:
        return self.svg()

    def __repr__(self) -> str:
        return f"<Picture: {self.description}>"


def _paint_polygons(canvas: ImageDraw.ImageDraw, shape: Polygons, pixel: float) -> None:
    for path in shape.paths:
        points = np.vstack([path, path[:2]] if shape.closed else [path]) * _FINER
        if shape.fill:
            canvas.polygon(points.ravel().tolist(), (*rgb(shape.fill), round(255 * shape.opacity)))
        if pen := shape.pen:
            width, colour = pen.width * pixel * _FINER, (*rgb(pen.colour), round(255 * pen.opacity))
            for line in _dashes(points, np.multiply(pen.dashes, width)) if pen.dashes else [points]:
                canvas.line(line.ravel().tolist(), colour, round(width), "curve")


def _dashes(points: Array, pattern: Array) -> Iterator[Array]:
    """Yield the ends of each dash along a line, given the lengths of its dashes and gaps."""
    for start, end in pairwise(points):
        length = float(np.linalg.norm(end - start)) or 1
        lengths = np.tile(pattern, min(int(length / pattern.sum()) + 1, _MOST_DASHES))
        shares = np.append(0, lengths.cumsum()[:-1]).clip(max=length) / length
        yield from start + shares.reshape(-1, 2, 1) * (end - start)
