"""Draw a crop with its boxes, at any size."""

from collections.abc import Sequence
from functools import reduce

from PySide6.QtCore import QPointF, QRectF, Qt
from PySide6.QtGui import QColor, QPainter, QPainterPath, QPolygonF

from nmsviewer.gui.errors.crops import Crop
from nmsviewer.gui.errors.items import Outline
from nmsviewer.gui.render.figure import paint_figure, path_of, polygon_of
from nmsviewer.gui.render.shapes import has_corners
from nmsviewer.gui.theme import faded
from nmsviewer.present.figure import Figure, Rect, polygon
from nmsviewer.present.looks import BLANK, DASHED, HALO_OPACITY, SOLID, Pen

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
    origin, scale = crop.region[:2], place.width() / crop.region.width
    corners = [(polygon(one.box) - origin) * scale + (place.x(), place.y()) for one in outlines]
    boxes = [*map(polygon_of, corners)]
    if crop.pixels is None:
        painter.fillRect(place, QColor(BLANK))
    else:
        painter.drawImage(place, crop.pixels)
        rotated = any(has_corners(outline.box) for outline in outlines)
        lit = (
            reduce(QPolygonF.united, boxes)
            if rotated
            else polygon_of(polygon(Rect.around(corners)))
        )
        painter.fillPath(rounded - path_of(lit), faded("black", _SHADE))
    for index, outline in reversed(list(enumerate(outlines))):
        draw_box(painter, boxes[index], outline, 1.3 if index else 2)
    painter.restore()


def draw_box(painter: QPainter, box: QPolygonF, look: Outline, width: float) -> None:
    """Draw an outline that shows on any ground: dashed for ground truth, solid for a detection."""
    figure, corners = Figure(), [(point.x(), point.y()) for point in box.toList()]
    figure.box_on_photo(corners, Pen(look.colour, width, DASHED if look.is_object else SOLID))
    paint_figure(painter, figure)


def draw_badge(painter: QPainter, place: QRectF, text: str, colour: str, *, top: bool) -> None:
    """Draw a word on a pill, in the top or bottom left corner of a crop."""
    metrics = painter.fontMetrics()
    pill = QRectF(0, 0, metrics.horizontalAdvance(text) + 12, metrics.height() + 2)
    y = place.top() + 4 if top else place.bottom() - 4 - pill.height()
    pill.moveTopLeft(QPointF(place.left() + 4, y))
    painter.setPen(faded("black", HALO_OPACITY))
    painter.setBrush(QColor(colour))
    painter.drawRoundedRect(pill, pill.height() / 2, pill.height() / 2)
    painter.setPen(QColor("black"))
    painter.drawText(pill, Qt.AlignmentFlag.AlignCenter, text)
