"""Paint a `Figure` with Qt."""

from functools import lru_cache

from PySide6.QtCore import QPointF, QRectF, Qt
from PySide6.QtGui import QColor, QFont, QFontMetricsF, QPainter, QPainterPath, QPen, QPolygonF

from nmsviewer.gui.theme import faded
from nmsviewer.model import Array
from nmsviewer.present.figure import Dot, Figure, Polygons, Text
from nmsviewer.present.looks import DASH_DOT, DASHED, DOTTED, SOLID, Dashes, Pen

STYLES: dict[Dashes, Qt.PenStyle] = {
    SOLID: Qt.PenStyle.SolidLine,
    DASHED: Qt.PenStyle.DashLine,
    DOTTED: Qt.PenStyle.DotLine,
    DASH_DOT: Qt.PenStyle.DashDotLine,
}
_ALIGNMENTS = {
    "start": Qt.AlignmentFlag.AlignLeft,
    "middle": Qt.AlignmentFlag.AlignHCenter,
    "end": Qt.AlignmentFlag.AlignRight,
}
_ONE_LINE = Qt.AlignmentFlag.AlignVCenter | Qt.TextFlag.TextDontClip | Qt.TextFlag.TextSingleLine


def font_of(pixels: int, *, bold: bool = False) -> QFont:
    """Return the application's font at a size and weight."""
    font = QFont()
    font.setPixelSize(pixels)
    font.setWeight(QFont.Weight.DemiBold if bold else QFont.Weight.Normal)
    return font


@lru_cache(maxsize=1024)
def text_width(text: str, bold: bool) -> float:
    """Return a text's width in ems in the application's font: the `measure` of a `Figure`."""
    return QFontMetricsF(font_of(100, bold=bold)).horizontalAdvance(text) / 100


def polygon_of(corners: Array) -> QPolygonF:
    """Return K x 2 corners as Qt's polygon."""
    return QPolygonF([QPointF(x, y) for x, y in corners.tolist()])


def path_of(*polygons: QPolygonF) -> QPainterPath:
    """Return polygons as one path, which has a hole where two of them overlap."""
    path = QPainterPath()
    for polygon in polygons:
        path.addPolygon(polygon)
    return path


def _pen_of(pen: Pen, scale: float) -> QPen:
    cap, join = Qt.PenCapStyle.FlatCap, Qt.PenJoinStyle.MiterJoin
    return QPen(faded(pen.colour, pen.opacity), pen.width * scale, STYLES[pen.dashes], cap, join)


def paint_figure(qt: QPainter, figure: Figure, scale: float = 1) -> None:
    """Paint a figure, with all its lengths multiplied by `scale`."""
    for item in figure.items:
        qt.save()
        qt.setRenderHint(QPainter.RenderHint.Antialiasing)
        if isinstance(item, Text):
            _paint_text(qt, item, scale)
        else:
            qt.setPen(_pen_of(item.pen, figure.pixel * scale) if item.pen else Qt.PenStyle.NoPen)
            if isinstance(item, Dot):
                qt.setBrush(QColor(item.fill) if item.fill else Qt.BrushStyle.NoBrush)
                radius = item.radius * scale
                qt.drawEllipse(QPointF(*item.centre) * scale, radius, radius)
            else:
                _paint_shape(qt, item, scale)
        qt.restore()


def _paint_shape(qt: QPainter, shape: Polygons, scale: float) -> None:
    if shape.within is not None:
        qt.setClipPath(path_of(polygon_of(shape.within * scale)), Qt.ClipOperation.IntersectClip)
    path = QPainterPath()
    for points in shape.paths:
        path.addPolygon(polygon_of(points * scale))
        if shape.closed:
            path.closeSubpath()
    qt.setBrush(faded(shape.fill, shape.opacity) if shape.fill else Qt.BrushStyle.NoBrush)
    qt.drawPath(path)


def _paint_text(qt: QPainter, text: Text, scale: float) -> None:
    # Rounding the size down keeps the text within the room that was measured for it.
    qt.setFont(font_of(max(int(text.size * scale + 0.01), 1), bold=text.bold))
    qt.setPen(QColor(text.colour))
    qt.translate(QPointF(*text.at) * scale)
    qt.rotate(-90 if text.upwards else 0)
    qt.drawText(QRectF(), _ALIGNMENTS[text.anchor] | _ONE_LINE, text.text)
