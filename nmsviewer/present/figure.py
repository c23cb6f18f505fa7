"""A picture as shapes, dots and text, for SVG or Qt; and the crop of a photo behind one."""

import re
from collections.abc import Callable, Iterable
from functools import cache, lru_cache
from html import escape
from itertools import groupby
from typing import Literal, NamedTuple, Self
from zlib import crc32

import numpy as np
from numpy.typing import ArrayLike
from PIL import Image, ImageFont

from nmsviewer.model import Array
from nmsviewer.model.geometry import Size
from nmsviewer.present.looks import BLANK, FALSE_POSITIVE, HALO_OPACITY, THEMES, Pen, Theme

Point = tuple[float, float]
Anchor = Literal["start", "middle", "end"]
"""Which part of a line of text stands at its point."""
Measure = Callable[[str, bool], float]
"""Returns the width in ems of a text, which may be bold."""
SMALL = 0.85
"""The size of captions and ticks, in ems."""
_PIXELS_PER_EM = 14
"""The size of text for which a `Pen` gives its width."""
_NOT_XML = re.compile(r"[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")
_CONTEXT = 1.25
"""How many times as large as its boxes a crop is, where they come nearest to filling it."""


class Rect(NamedTuple):
    """An upright rectangle, with y downwards."""

    left: float
    top: float
    right: float
    bottom: float

    @classmethod
    def around(cls, points: ArrayLike) -> Self:
        """Return the rectangle around some points, xyxy boxes or other rectangles."""
        rows = np.reshape(points, (-1, 2))
        return cls(*rows.min(axis=0).tolist(), *rows.max(axis=0).tolist())

    @property
    def width(self) -> float:
        return self.right - self.left

    @property
    def height(self) -> float:
        return self.bottom - self.top

    @property
    def centre(self) -> Point:
        return (self.left + self.right) / 2, (self.top + self.bottom) / 2

    def inset(self, left: float, top: float, right: float, bottom: float) -> "Rect":
        """Return the rectangle less a margin on each side."""
        return Rect(self.left + left, self.top + top, self.right - right, self.bottom - bottom)

    def grid(self, rows: int, columns: int, gap: float) -> list[list["Rect"]]:
        """Return the rectangle cut into equal cells, row by row."""
        across, down = (self.width + gap) / columns, (self.height + gap) / rows
        lefts = [self.left + column * across for column in range(columns)]
        tops = [self.top + row * down for row in range(rows)]
        return [[Rect(x, y, x + across - gap, y + down - gap) for x in lefts] for y in tops]

    def overlaps(self, other: "Rect") -> bool:
        """Return whether two rectangles share any area."""
        across = self.left < other.right and other.left < self.right
        return across and self.top < other.bottom and other.top < self.bottom

    def holds(self, point: Point | None) -> bool:
        """Return whether there is a point, and it is inside."""
        if point is None:
            return False
        return self.left <= point[0] <= self.right and self.top <= point[1] <= self.bottom


def polygon(shape: ArrayLike) -> Array:
    """Return the K x 2 corners of a `Rect`, of an xyxy box, or of a polygon."""
    points = np.asarray(shape, float)
    return points[[[0, 1], [2, 1], [2, 3], [0, 3]]] if points.ndim == 1 else points


class Polygons(NamedTuple):
    """Polygons, or open lines, with one pen and one fill. Where two overlap, there is a hole."""

    paths: list[Array]
    pen: Pen | None
    fill: str | None
    opacity: float
    """The opacity of the fill."""
    closed: bool
    within: Array | None
    """A polygon, outside which nothing of the shape is drawn."""
    name: str
    """What the shape stands for. In SVG it is the element's class."""


class Dot(NamedTuple):
    """A circle."""

    centre: Point
    radius: float
    pen: Pen
    fill: str | None


class Text(NamedTuple):
    """One line of text, whose point is half way up its letters."""

    at: Point
    text: str
    colour: str
    size: float
    bold: bool
    anchor: Anchor
    upwards: bool


@cache
def _plain_font() -> ImageFont.FreeTypeFont | ImageFont.ImageFont:
    return ImageFont.load_default(100)


@lru_cache(maxsize=4096)
def estimated_width(text: str, bold: bool) -> float:
    """Return a text's width in ems in a wide font, since a reader's own font is not known."""
    return _plain_font().getlength(text) * (1.3 if bold else 1.15) / 100


class Figure:
    """Collects what is drawn, from the back to the front.

    `em` is the size of text in the figure's own units. Sizes of text and of dots are given in ems.
    """

    def __init__(
        self,
        theme: Theme = THEMES["light"],
        em: float = _PIXELS_PER_EM,
        measure: Measure = estimated_width,
    ) -> None:
        self.theme, self.em, self._measure = theme, em, measure
        self.pixel = em / _PIXELS_PER_EM
        """The width of a line whose pen has a width of 1."""
        self.items: list[Polygons | Dot | Text] = []

    def shape(
        self,
        *outlines: ArrayLike,
        pen: Pen | None = None,
        fill: str | None = None,
        opacity: float = 1,
        within: ArrayLike | None = None,
        name: str = "",
    ) -> None:
        """Outline rectangles or polygons, fill them, or both. See `Polygons`."""
        clip = None if within is None else polygon(within)
        self.items.append(Polygons([*map(polygon, outlines)], pen, fill, opacity, True, clip, name))

    def line(self, *paths: ArrayLike, pen: Pen) -> None:
        """Draw a line through the K x 2 points of each path."""
        points = [np.reshape(path, (-1, 2)) for path in paths]
        self.items.append(Polygons(points, pen, None, 1, False, None, ""))

    def box_on_photo(self, outline: ArrayLike, pen: Pen, name: str = "") -> None:
        """Outline a box with a dark edge, so that it shows on any ground."""
        self.shape(outline, pen=Pen("#000000", pen.width + 1.2, opacity=HALO_OPACITY))
        self.shape(outline, pen=pen, name=name)

    def dot(self, centre: Point, colour: str, radius: float = 0.25, *, ring: bool = False) -> None:
        """Draw a dot, or a ring."""
        self.items.append(Dot(centre, radius * self.em, Pen(colour, 1.5), None if ring else colour))

    def flag(self, centre: Point, side: float = 0.7) -> None:
        """Draw the mark of a false positive: a white exclamation mark on a red square."""
        half = polygon((-1, -1, 1, 1)) * side * self.em / 2
        self.shape(centre + half, fill=self.theme.shade(FALSE_POSITIVE))
        strokes = np.array([[(0, -0.35), (0, 0.1)], [(0, 0.2), (0, 0.37)]]) * side * self.em
        self.line(*(strokes + centre), pen=Pen("#ffffff", 2.8 * side))

    def width_of(self, text: str, size: float = 1, *, bold: bool = False) -> float:
        """Return the width of a line of text, in the figure's units."""
        return self._measure(text, bold) * size * self.em

    def text(
        self,
        place: Rect | Point,
        text: str,
        colour: str = "",
        anchor: Anchor = "middle",
        *,
        size: float = 1,
        bold: bool = False,
        upwards: bool = False,
    ) -> None:
        """Write one line at a point, or in a rectangle, to fit which it is shrunk and then cut."""
        if isinstance(place, Rect):
            room = max(place.width, 0)
            if (width := self.width_of(text, size, bold=bold)) > room:
                size *= max(0.96 * room / width, 0.6)
            if (width := self.width_of(text, size, bold=bold)) > room:
                half = max(int(len(text) * room / width) - 1, 2) // 2
                text = f"{text[:half]}…{text[-half:]}"
            x, y = place.centre
            place = {"start": place.left, "middle": x, "end": place.right}[anchor], y
        colour = colour or self.theme.text
        self.items.append(Text(place, text, colour, size * self.em, bold, anchor, upwards))

    def svg(self, scale: float = 1) -> str:
        """Return the elements that go inside an <svg>, with all lengths multiplied by `scale`."""
        elements = [_element(item, scale, self.pixel * scale) for item in self.items]
        # Neighbours with one style share a group, since a lesson's page holds thousands of boxes.
        return "".join(
            f"<g {style}>{''.join(element for _, element in group)}</g>"
            for style, group in groupby(elements, key=lambda pair: pair[0])
        )


def xml_safe(text: str) -> str:
    """Return a text with a replacement mark for each character that XML forbids."""
    return _NOT_XML.sub("\ufffd", text)


def _element(item: Polygons | Dot | Text, scale: float, pixel: float) -> tuple[str, str]:
    """Return an item's style as SVG attributes, and its element."""
    if isinstance(item, Text):
        x, y = _numbers(np.multiply(item.at, scale))
        style = f'fill="{item.colour}" font-size="{item.size * scale:.3g}"'
        style += f' text-anchor="{item.anchor}" font-weight="{600 if item.bold else 400}"'
        turn = f' transform="rotate(-90 {x} {y})"' if item.upwards else ""
        return style, f'<text x="{x}" y="{y}" dy=".35em"{turn}>{escape(xml_safe(item.text))}</text>'
    fill = item.fill or "none"
    style = f'fill="{fill}"{_stroke(item.pen, pixel)}'
    if isinstance(item, Dot):
        x, y, radius = _numbers(np.multiply([*item.centre, item.radius], scale))
        return style, f'<circle cx="{x}" cy="{y}" r="{radius}"/>'
    if item.opacity < 1:
        style += f' fill-opacity="{item.opacity:.2f}"'
    paths = [_points(path * scale) for path in item.paths]
    clip, own = "", f' class="{item.name}"' if item.name else ""
    if item.within is not None:
        points = _points(item.within * scale)
        clip_id = f"clip{crc32(points.encode())}"
        clip = f'<clipPath id="{clip_id}"><polygon points="{points}"/></clipPath>'
        own += f' clip-path="url(#{clip_id})"'
    if len(paths) == 1:
        tag = "polygon" if item.closed else "polyline"
        return style, f'{clip}<{tag}{own} points="{paths[0]}"/>'
    outline = "".join(f"M{path}z" if item.closed else f"M{path}" for path in paths)
    return style, f'{clip}<path{own} fill-rule="evenodd" d="{outline}"/>'


def _stroke(pen: Pen | None, pixel: float) -> str:
    if pen is None:
        return ""
    width = pen.width * pixel
    stroke = f' stroke="{pen.colour}" stroke-width="{width:.3g}" stroke-miterlimit="2"'
    if pen.dashes:
        lengths = " ".join(f"{width * length:.3g}" for length in pen.dashes)
        stroke += f' stroke-dasharray="{lengths}"'
    if pen.opacity < 1:
        stroke += f' stroke-opacity="{pen.opacity}"'
    return stroke


def _numbers(values: Array) -> Iterable[str]:
    return (f"{value:g}" for value in values.round(1).tolist())


def _points(points: Array) -> str:
    return " ".join(f"{x:g},{y:g}" for x, y in points.astype(float).round(1).tolist())


def region_around(bounds: Rect, aspect: float, least_height: float = 0) -> Rect:
    """Return a region `aspect` times as wide as it is high, with `bounds` in its middle."""
    height = max(_CONTEXT * max(bounds.width / aspect, bounds.height), least_height) or 1
    x, y = bounds.centre
    return Rect(x - aspect * height / 2, y - height / 2, x + aspect * height / 2, y + height / 2)


def kept_within(region: Rect, bounds: Rect, image_size: Size) -> Rect:
    """Shrink and move a region so that it leaves the image only as far as `bounds` do."""
    margin = 0.02 * region.height  # or a box on the image's edge would lose a side
    low = np.minimum(np.array(bounds[:2]) - margin, 0)
    high = np.maximum(np.array(bounds[2:]) + margin, image_size)
    sides = np.array([region.width, region.height])
    sides *= min(((high - low) / sides).max(), 1)
    corner, spare = region.centre - sides / 2, high - low - sides
    corner = np.where(spare < 0, low + spare / 2, corner.clip(low, high - sides))
    return Rect.around([corner, corner + sides])


def cut_region(image: Image.Image, image_size: Size, region: Rect, size: Size) -> Image.Image:
    """Return a region of an image at `size`, blank where the region lies outside the image.

    `region` and `image_size` are at full size, even if `image` was decoded smaller.
    """
    picture, corners = Image.new("RGB", size, BLANK), np.reshape(region, (2, 2))
    inside = corners.clip(0, image_size)
    place = np.rint((inside - corners[0]) * size / (corners[1] - corners[0])).astype(int)
    if (place[1] > place[0]).all():
        source = Rect.around(inside / image_size * image.size)
        part = image.resize((place[1] - place[0]).tolist(), box=source, reducing_gap=2)
        picture.paste(part, place[0].tolist())
    return picture
