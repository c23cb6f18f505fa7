"""What a lesson's drawing is painted with: lines of text, formulas, axes and small scenes."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import compress
from typing import Any

import numpy as np
from PySide6.QtCore import QPointF, QRectF, Qt
from PySide6.QtGui import QColor, QFontMetricsF, QPainter, QPen, QPolygonF, QTransform

from nmsviewer.evaluation import MatchStatus, evaluate_outcome, match
from nmsviewer.gui import theme as colours
from nmsviewer.gui.canvas.silhouettes import paint_objects
from nmsviewer.gui.render.painter import draw_cross, set_font
from nmsviewer.gui.render.shapes import polygon_of
from nmsviewer.gui.state.results import ImageResult
from nmsviewer.gui.theme import Theme
from nmsviewer.model import Array, Dataset, Outcome, Scoring, Settings, Truth
from nmsviewer.model.geometry import upright_corners
from nmsviewer.model.scene import Scene, hulls_of
from nmsviewer.suppression import suppress_dataset

CENTRE = Qt.AlignmentFlag.AlignCenter
LEFT = Qt.AlignmentFlag.AlignLeft | Qt.AlignmentFlag.AlignVCenter
RIGHT = Qt.AlignmentFlag.AlignRight | Qt.AlignmentFlag.AlignVCenter
SOLID, DASHED, DOTTED = Qt.PenStyle.SolidLine, Qt.PenStyle.DashLine, Qt.PenStyle.DotLine
SMALL = 0.85
"""The size of captions and ticks, as a share of the text's."""

Formula = tuple[str, str, str]
"""A name, its formula, and the formula with the numbers filled in."""


@dataclass(frozen=True, eq=False)
class Given:
    """What a drawing is made from."""

    scene: Scene
    result: ImageResult
    subject: int | None = None
    """The candidate that is selected or under the pointer."""


class Drawing:
    """The mathematics of a lesson. It is worked out off the GUI thread, and painted on it."""

    def __init__(self, given: Given) -> None:
        self.given = given

    def formulas(self) -> list[Formula]:
        """Return its formulas, which a screen reader is given too."""
        raise NotImplementedError

    def paint(self, sheet: "Sheet") -> None:
        """Paint it, from the top of the sheet down."""
        raise NotImplementedError


def run(dataset: Dataset, settings: Settings, scoring: Scoring) -> ImageResult:
    """Return the outcome and the matches of a scene under other settings than the window's."""
    outcome = suppress_dataset(dataset, settings)
    matches = None if dataset.truth is None else match(dataset, outcome, scoring)
    return ImageResult(dataset, settings, scoring, outcome, 0, reused=False, matches=matches)


def metrics_of(result: ImageResult) -> dict[str, Any]:
    """Return the metrics of a result."""
    return evaluate_outcome(result.dataset, result.outcome, result.scoring).metrics


def format_counts(metrics: Mapping[str, Any]) -> str:
    """Return "TP 3, FP 1, FN 0"."""
    return ", ".join(f"{name.upper()} {metrics[name]}" for name in ("tp", "fp", "fn"))


def format_ratio(value: float | None) -> str:
    """Return a metric to three decimals, or "undefined" for 0 / 0."""
    return "undefined" if value is None or np.isnan(value) else f"{value:.3f}"


def grid(area: QRectF, rows: int, columns: int, gap: float) -> list[list[QRectF]]:
    """Return an area cut into equal cells, row by row."""
    across, down = (area.width() + gap) / columns, (area.height() + gap) / rows
    first = QRectF(area.left(), area.top(), across - gap, down - gap)
    return [[first.translated(x * across, y * down) for x in range(columns)] for y in range(rows)]


class Sheet:
    """Paints into an area that is used up from the top. Sizes are in `em`, the font's pixels."""

    def __init__(
        self, qt: QPainter, area: QRectF, em: float, theme: Theme, pointer: QPointF | None
    ) -> None:
        self.qt, self.free, self.em, self.theme = qt, QRectF(area), em, theme
        self.pointer = pointer
        self.buttons: list[tuple[QRectF, Settings | Scoring]] = []
        """The places where a click puts other settings or another scoring in force."""
        qt.setRenderHint(QPainter.RenderHint.Antialiasing)

    def take(self, ems: float) -> QRectF:
        """Return the next strip of the sheet, `ems` high."""
        strip = QRectF(self.free.left(), self.free.top(), self.free.width(), ems * self.em)
        self.free.setTop(strip.bottom())
        return strip

    def take_all_but(self, ems: float, most: float) -> QRectF:
        """Return the rest of the sheet, up to `most` ems of it, leaving `ems` at the bottom."""
        return self.take(min(max(self.free.height() / self.em - ems, 1), most))

    def inset(self, area: QRectF, left: float, top: float, right: float, bottom: float) -> QRectF:
        """Return an area less margins in ems."""
        return area.adjusted(left * self.em, top * self.em, -right * self.em, -bottom * self.em)

    def caption(self, area: QRectF, lines: Sequence[str], colour: str = "") -> QRectF:
        """Write lines at the bottom of an area, and return what is left above them."""
        rest = self.inset(area, 0, 0, 0, 1.2 * len(lines))
        for row, text in enumerate(lines):
            top = rest.bottom() + 1.2 * self.em * row
            strip = QRectF(area.left(), top, area.width(), 1.3 * self.em)
            self.text(strip, text, colour, size=SMALL)
        return rest

    def is_under_pointer(self, area: QRectF) -> bool:
        """Return whether the pointer is in an area."""
        return self.pointer is not None and area.contains(self.pointer)

    def shade(self, colour: str) -> str:
        """Return a box's colour as the canvas draws it in this theme."""
        return colours.on_light(colour) if self.theme.light else colour

    def width_of(self, text: str, size: float = 1, *, bold: bool = False) -> float:
        """Return the width of a line in pixels, and leave its font set."""
        set_font(self.qt, max(int(size * self.em), 1), bold=bold)
        return QFontMetricsF(self.qt.font()).horizontalAdvance(text)

    def text(
        self,
        area: QRectF,
        text: str,
        colour: str = "",
        align: Qt.AlignmentFlag = CENTRE,
        *,
        size: float = 1,
        bold: bool = False,
    ) -> None:
        """Write one line, made smaller and then shortened if it is too wide."""
        if (width := self.width_of(text, size, bold=bold)) > area.width():
            self.width_of(text, size * max(0.94 * area.width() / width, 0.6), bold=bold)
            metrics = QFontMetricsF(self.qt.font())
            text = metrics.elidedText(text, Qt.TextElideMode.ElideMiddle, area.width() + 2)
        self.qt.setPen(QColor(colour or self.theme.text))
        self.qt.drawText(area, align | Qt.TextFlag.TextDontClip | Qt.TextFlag.TextSingleLine, text)

    def text_at(self, centre: QPointF, text: str, colour: str = "", size: float = SMALL) -> None:
        """Write one line around a point."""
        half = QPointF(self.width_of(text, size) / 2 + 1, self.em)
        self.text(QRectF(centre - half, centre + half), text, colour, size=size)

    def heading(self, text: str) -> None:
        """Write the next line, in bold."""
        self.text(self.take(1.7), text, align=LEFT, bold=True)

    def note(self, text: str) -> None:
        """Write the next line, muted."""
        self.text(self.take(1.4), text, self.theme.muted, LEFT, size=SMALL)

    def formulas(self, formulas: Sequence[Formula], size: float = 1) -> None:
        """Write each formula above its numbers, which takes 2.7 ems for each at size 1."""
        indent = max(self.width_of(f"{name} ", size, bold=True) for name, *_ in formulas) + 2
        for name, formula, filled in formulas:
            self.take(0.2 * size)
            first, second = self.take(1.25 * size), self.take(1.25 * size)
            self.text(first, name, align=LEFT, size=size, bold=True)
            for line in (first, second):
                line.setLeft(line.left() + indent)
            self.text(first, f"= {formula}", self.theme.muted, LEFT, size=size)
            self.text(second, f"= {filled}", align=LEFT, size=size, bold=True)

    def shape(
        self,
        points: QRectF | QPolygonF,
        line: str | None = None,
        fill: QColor | None = None,
        *,
        width: float = 1,
        style: Qt.PenStyle = SOLID,
    ) -> None:
        """Outline a closed shape, fill it, or both."""
        self.qt.setPen(self._pen(line, width, style) if line else Qt.PenStyle.NoPen)
        self.qt.setBrush(Qt.BrushStyle.NoBrush if fill is None else fill)
        self.qt.drawPolygon(QPolygonF(points))

    def line(
        self, points: Iterable[QPointF], colour: str, width: float = 1, style: Qt.PenStyle = SOLID
    ) -> None:
        """Draw a line through points."""
        self.qt.setPen(self._pen(colour, width, style))
        self.qt.drawPolyline(QPolygonF([*points]))

    def dot(
        self, centre: QPointF, colour: str, radius: float = 0.25, *, ring: bool = False
    ) -> None:
        """Draw a dot, or a ring, with a radius in ems."""
        self.qt.setPen(self._pen(colour, 1.5, SOLID))
        self.qt.setBrush(Qt.BrushStyle.NoBrush if ring else QColor(colour))
        self.qt.drawEllipse(centre, radius * self.em, radius * self.em)

    def cross(self, centre: QPointF, side: float = 0.7) -> None:
        """Draw the mark of a false positive, with a side in ems."""
        half = QPointF(side, side) * self.em / 2
        badge = QRectF(centre - half, centre + half).toRect()
        draw_cross(self.qt, badge, self.shade(colours.FALSE_POSITIVE))

    def _pen(self, colour: str, width: float, style: Qt.PenStyle) -> QPen:
        cap, join = Qt.PenCapStyle.FlatCap, Qt.PenJoinStyle.MiterJoin
        return QPen(QColor(colour), width * self.em / 14, style, cap, join)


class Axes:
    """A plot of the unit square, with y upwards."""

    def __init__(self, sheet: Sheet, area: QRectF) -> None:
        self.sheet, self.area = sheet, area
        sheet.shape(area, sheet.theme.line, QColor(sheet.theme.field))

    def at(self, x: float, y: float) -> QPointF:
        """Return where a point of the plot is on the screen."""
        return self.area.bottomLeft() + QPointF(x * self.area.width(), -y * self.area.height())

    def points(self, xs: Iterable[float], ys: Iterable[float]) -> list[QPointF]:
        """Return where several points are."""
        return [self.at(float(x), float(y)) for x, y in zip(xs, ys, strict=True)]

    def ticks(self, xs: Mapping[float, str], ys: Mapping[float, str], x_title: str) -> None:
        """Draw grid lines and their labels, which take 2.6 ems below and up to 3 on the left."""
        sheet, em, muted = self.sheet, self.sheet.em, self.sheet.theme.muted
        for x, text in xs.items():
            sheet.line([self.at(x, 0), self.at(x, 1)], sheet.theme.line, 0.6)
            sheet.text_at(self.at(x, 0) + QPointF(0, 0.8 * em), text, muted)
        for y, text in ys.items():
            sheet.line([self.at(0, y), self.at(1, y)], sheet.theme.line, 0.6)
            left = sheet.width_of(text, SMALL) / 2 + 0.5 * em
            sheet.text_at(self.at(0, y) - QPointF(left, 0), text, muted)
        sheet.text_at(self.at(0.5, 0) + QPointF(0, 1.9 * em), x_title, muted)


class Thumbnail:
    """A small picture of the part of a scene that holds some xyxy `boxes`."""

    def __init__(self, sheet: Sheet, area: QRectF, boxes: Array) -> None:
        self.sheet = sheet
        low, high = boxes[:, :2].min(axis=0), boxes[:, 2:].max(axis=0)
        inner, (width, height) = sheet.inset(area, 0.4, 0.4, 0.4, 0.4), (high - low).clip(min=1)
        scale = float(min(inner.width() / width, inner.height() / height))
        shift = inner.center() - QPointF(*((low + high) / 2).tolist()) * scale
        self.transform = QTransform(scale, 0, 0, scale, shift.x(), shift.y())
        sheet.shape(area, sheet.theme.line, QColor(sheet.theme.field))

    def rect(self, box: Array | Sequence[float]) -> QRectF:
        """Return where an xyxy box is on the screen."""
        x1, y1, x2, y2 = map(float, box)
        return self.transform.mapRect(QRectF(x1, y1, x2 - x1, y2 - y1))

    def polygon(self, corners: Array) -> QPolygonF:
        """Return where a polygon, K x 2, is on the screen."""
        return self.transform.map(polygon_of(corners))

    def objects(self, scene: Scene) -> None:
        """Draw the silhouettes."""
        paint_objects(self.sheet.qt, scene, self.transform, light=self.sheet.theme.light)


def paint_outcome(sheet: Sheet, area: QRectF, scene: Scene, result: ImageResult) -> None:
    """Draw a small scene with its TPs, FPs and FNs, as the canvas marks them."""
    truth, matches = result.dataset.truth, result.matches
    assert truth is not None and matches is not None
    picture = Thumbnail(sheet, area, hulls_of(scene.boxes + scene.objects))
    picture.objects(scene)

    def outlines(of: Outcome | Truth) -> list[QPolygonF]:
        if of.corners is None or result.settings.overlap == "hull":
            return [*map(picture.polygon, upright_corners(of.boxes))]
        return [*map(picture.polygon, of.corners)]

    for outline, status in zip(outlines(result.outcome), matches.status, strict=True):
        colour = colours.FALSE_POSITIVE if status == MatchStatus.FP else colours.TRUE_POSITIVE
        sheet.shape(outline, sheet.shade(colour), width=1.5)
        if status == MatchStatus.FP:
            sheet.cross(outline.at(2), 0.55)
    for outline in compress(outlines(truth), matches.missed):
        sheet.shape(outline, sheet.shade(colours.MISSED), width=1.5, style=DASHED)


def paint_beside(
    sheet: Sheet, area: QRectF, scene: Scene, sides: Mapping[str, tuple[ImageResult, str]]
) -> None:
    """Draw results side by side, each between its title and its caption."""
    cells = grid(area, 1, len(sides), sheet.em)[0]
    for cell, (title, (result, caption)) in zip(cells, sides.items(), strict=True):
        sheet.text(QRectF(cell.left(), cell.top(), cell.width(), 1.6 * sheet.em), title, bold=True)
        picture = sheet.caption(sheet.inset(cell, 0, 1.7, 0, 0), [caption])
        paint_outcome(sheet, picture, scene, result)
