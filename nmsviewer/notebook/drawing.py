"""`draw`, and the picture that it returns: a figure on a photo or a dark ground, as SVG or PNG."""

import io
import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from html import escape
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image, ImageDraw, ImageFont
from PIL.PngImagePlugin import PngInfo

from nmsviewer.evaluation import Run
from nmsviewer.io import from_arrays, read_image
from nmsviewer.io.common.atomic import Guard, write_atomically
from nmsviewer.model import Array, Dataset, InputError, Settings
from nmsviewer.model.defaults import starting_settings
from nmsviewer.model.geometry import Size
from nmsviewer.model.text import pluralize
from nmsviewer.present.figure import Figure, Polygons, Rect, Text, polygon, xml_safe
from nmsviewer.present.looks import BLANK, THEMES, rgb
from nmsviewer.present.scene import draw_boxes, drawn_outcome
from nmsviewer.present.sentences import describe_method
from nmsviewer.report.html import jpeg_uri

_MOST_SIZE, _LEAST_WIDTH, _CAPTION = (800, 600), 480, 46
_MOST_BOXES = 3000
_BRIGHTNESS = 0.55
"""Thin lines need a dark ground."""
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


def draw(
    image: Any,
    boxes: Any = None,
    scores: Any = None,
    labels: Any = None,
    settings: Settings | None = None,
    *,
    truth: Any = None,
    names: Any = None,
) -> Picture:
    """Run NMS on one image, and return a picture: kept boxes bold, and their piles thin.

    It needs no display. A notebook shows the picture, and its `save` writes a .svg or a .png.

    Args:
        image: A path, an (H, W, 3) array, a PIL image, or None for a blank ground. Or one image
            of a dataset, such as `dataset.image(0)`, which brings its own boxes and truth.
        boxes, scores, labels, settings, truth, names: As in `show`.

    Example:
        >>> nv.draw(None, [[0, 0, 10, 10], [0, 0, 10, 8]], [0.9, 0.8])
        <Picture: 2 candidates: 1 kept, 1 suppressed>
    """
    if isinstance(labels, Settings) or isinstance(boxes, Settings):
        raise InputError("pass the settings as settings=...")
    if not isinstance(image, Dataset):
        dataset = from_arrays(image, boxes, scores, labels, truth=truth, names=names)
    elif len(dataset := image) != 1 or any(a is not None for a in (boxes, scores, truth, names)):
        raise InputError("Of a dataset, draw takes one image and no boxes, as in dataset.image(0)")
    run = Run(dataset, settings or starting_settings(dataset, to_score=False))
    info, pixels = dataset.images[0], read_image(dataset.images[0])
    region = _region(run) if pixels is None else Rect(0, 0, pixels.shape[1], pixels.shape[0])
    scale = min(_MOST_SIZE[0] / region.width, _MOST_SIZE[1] / region.height)
    size = max(round(region.width * scale), 1), max(round(region.height * scale), 1)

    figure, drawn = Figure(THEMES["dark"], 12), drawn_outcome(run, _MOST_BOXES).values()
    placed = [one._replace(box=(polygon(one.box) - region[:2]) * scale) for one in drawn]
    draw_boxes(figure, Rect(0, 0, *size), placed)
    caption = Rect(0, size[1], max(size[0], _LEAST_WIDTH), size[1] + _CAPTION)
    figure.shape(caption, fill=figure.theme.window)
    (first,), (second,) = caption.inset(8, 4, 8, 4).grid(2, 1, 0)
    figure.text(first, counts := _counts(run), anchor="start", size=1.1, bold=True)
    method = describe_method(run.settings).replace(" ·", ";")
    figure.text(second, method, figure.theme.muted, "start", size=1.1)
    photo = None
    if pixels is not None:
        photo = Image.fromarray(pixels).resize(size).point(lambda level: level * _BRIGHTNESS)
    whole = int(caption.right), int(caption.bottom)
    return Picture(figure, whole, counts, photo, [info.path] if info.path else [])


def _region(run: Run) -> Rect:
    """Return the part of a blank ground that holds all boxes, with room for their labels."""
    tables = filter(None, (run.dataset.candidates, run.dataset.truth))
    around = Rect.around(np.concatenate([table.boxes for table in tables] or [np.zeros(2)]))
    down = 0.1 * max(around.width, around.height) or 1
    across = max(down, (1.8 * (around.height + 2 * down) - around.width) / 2)
    return around.inset(-across, -down, -across, -down)


def _counts(run: Run) -> str:
    outcome = run.outcome
    kept, reached = len(outcome.keep), int(outcome.reached_method.sum())
    parts = {"kept": kept, "suppressed": reached - kept}
    parts["dropped before NMS"] = len(outcome.fate) - reached
    listed = ", ".join(f"{n:,} {fate}" for fate, n in parts.items() if n or fate == "kept")
    counts = f"{pluralize(len(outcome.fate), 'candidate')}: {listed}"
    if run.dataset.truth is None:
        return counts
    return "{}; TP {tp:,}, FP {fp:,}, FN {fn:,}".format(counts, **run.evaluation.metrics)
