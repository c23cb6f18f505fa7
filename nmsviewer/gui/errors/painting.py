"""Draw a crop with its boxes, at any size."""

from collections.abc import Sequence
from functools import reduce

from PySide6.QtCore import QPointF, QRectF, Qt
from PySide6.QtGui import QColor, QPainter, QPainterPath, QPen, QPolygonF

from nmsviewer.gui.errors.crops import Crop
from nmsviewer.gui.errors.items import Outline
from nmsviewer.gui.render.shapes import has_corners, polygon_of
from nmsviewer.gui.theme import BLANK, HALO, faded
from nmsviewer.model import Array
from nmsviewer.model.geometry import upright_corners

_RADIUS = 5
_SHADE = 0.3
"""How much darker a crop is outside its boxes."""


def draw_crop(
    painter: QPainter, place: QRectF, outlines: Sequence[Outline], crop: Crop | None
) -> None:
    """Draw a crop and its boxes, the first bold. Without a crop, draw the place for one."""
    rounded = QPainterPath()
    rounded.addRoundedRect(place, _RADIUS, _RADIUS)
    painter.save()
    painter.setRenderHints(
        QPainter.RenderHint.Antialiasing | QPainter.RenderHint.SmoothPixmapTransform
    )
    if crop is None:
        painter.fillPath(rounded, faded(BLANK, 0.3))
        painter.restore()
        return
    painter.setClipPath(rounded, Qt.ClipOperation.IntersectClip)
    boxes = [_placed(outline.box, crop.region, place) for outline in outlines]
    if crop.pixels is None:
        painter.fillRect(place, QColor(BLANK))
    else:
        painter.drawImage(place, crop.pixels)
        inside = QPainterPath()
        if any(has_corners(outline.box) for outline in outlines):
            inside.addPolygon(reduce(QPolygonF.united, boxes))
        else:
            inside.addRect(reduce(QRectF.united, map(QPolygonF.boundingRect, boxes)))
        painter.fillPath(rounded - inside, faded("black", _SHADE))
    for index, outline in reversed(list(enumerate(outlines))):
        draw_box(painter, boxes[index], outline, 1.3 if index else 2)
    painter.restore()


def draw_box(painter: QPainter, box: QPolygonF, look: Outline, width: float) -> None:
    """Draw an outline that shows on any ground: dashed for ground truth, solid for a detection."""
    painter.setBrush(Qt.BrushStyle.NoBrush)
    painter.setPen(QPen(QColor(HALO), width + 1.2))
    painter.drawPolygon(box)
    pen = QPen(QColor(look.colour), width, c=Qt.PenCapStyle.FlatCap, j=Qt.PenJoinStyle.MiterJoin)
    if look.is_object:
        pen.setDashPattern([5 / width, 3 / width])
    painter.setPen(pen)
    painter.drawPolygon(box)


def draw_badge(painter: QPainter, place: QRectF, text: str, colour: str, *, top: bool) -> None:
    """Draw a word on a pill, in the top or bottom left corner of a crop."""
    metrics = painter.fontMetrics()
    pill = QRectF(0, 0, metrics.horizontalAdvance(text) + 12, metrics.height() + 2)
    y = place.top() + 4 if top else place.bottom() - 4 - pill.height()
    pill.moveTopLeft(QPointF(place.left() + 4, y))
    painter.setPen(QColor(HALO))
    painter.setBrush(QColor(colour))
    painter.drawRoundedRect(pill, pill.height() / 2, pill.height() / 2)
    painter.setPen(QColor("black"))
    painter.drawText(pill, Qt.AlignmentFlag.AlignCenter, text)


def _placed(box: Array, region: QRectF, place: QRectF) -> QPolygonF:
    """Return where a box of the image lies when `region` is drawn in `place`."""
    corners = box if has_corners(box) else upright_corners(box[None])[0]
    corners = (corners - (region.x(), region.y())) * place.width() / region.width()
    return polygon_of(corners).translated(place.topLeft())
