"""The zone on the photo: showing it, and drawing a new one a corner at a time."""

import numpy as np
from PySide6.QtCore import QLineF, QPointF, QRectF, Qt
from PySide6.QtGui import QColor, QPainterPath, QPen, QPolygonF

from nmsviewer.gui.render.painter import BoxPainter
from nmsviewer.gui.render.viewport import Projection
from nmsviewer.gui.state.snapshot import Message, Snapshot
from nmsviewer.gui.state.store import State
from nmsviewer.model import InputError
from nmsviewer.model.settings import Zone
from nmsviewer.present.looks import SUBJECT

_GRIP = 9
_VEIL = QColor(0, 0, 0, 120)
_HOW = "Click each corner of the zone. Click the first again, or press Enter, to end. Esc cancels."


def start_zone(state: State) -> None:
    """Show the photo, and take the next clicks on it as the corners of a zone."""
    state.set(workspace="photo", sketch=(), selected=None, hovered=None)


def add_corner(state: State, position: QPointF, view: Projection) -> None:
    """Add a corner at a place on the screen or, near the first or the last corner, end the zone."""
    now = state.now
    corners = now.sketch or ()
    ends = [*_on_screen(corners, now, view)] if len(corners) >= 3 else []
    if any(QLineF(end, position).length() <= _GRIP for end in ends[:1] + ends[-1:]):
        end_zone(state)
        return
    point = view.to_image(position)
    x, y = (np.array([point.x(), point.y()]) / _size(now)).clip(0, 1).round(3).tolist()
    state.set(sketch=(*corners, (x, y)))


def end_zone(state: State) -> None:
    """Make the corners so far the zone."""
    corners = state.now.sketch
    state.set(sketch=None)
    try:
        if corners:
            state.adjust(zone=corners)
    except InputError:
        state.set(message=Message("A zone needs three corners that do not lie on one line."))


def paint_zone(painter: BoxPainter, now: Snapshot) -> None:
    """Veil what lies outside the zone or, while one is being drawn, show its corners so far."""
    corners = now.settings.zone if now.sketch is None else now.sketch
    if corners is None or now.current.images[0].size is None:
        return
    qt, polygon = painter.qt, QPolygonF(_on_screen(corners, now, painter.view))
    qt.save()
    qt.setRenderHint(qt.RenderHint.Antialiasing)
    if len(corners) >= 3:
        outside = QPainterPath()
        outside.addRect(painter.view.rect(QRectF(0, 0, *_size(now))))
        outside.addPolygon(polygon)
        qt.fillPath(outside, _VEIL)
    qt.setBrush(Qt.BrushStyle.NoBrush)
    qt.setPen(QPen(QColor(SUBJECT), 2, Qt.PenStyle.DashDotLine))
    qt.drawPolygon(polygon)
    if now.sketch is not None:
        qt.setPen(QPen(QColor(SUBJECT), _GRIP, c=Qt.PenCapStyle.RoundCap))
        qt.drawPoints(polygon)
        painter.heading(_HOW, SUBJECT)
    qt.restore()


def _size(now: Snapshot) -> tuple[int, int]:
    return now.current.images[0].size or (1, 1)


def _on_screen(corners: Zone, now: Snapshot, view: Projection) -> list[QPointF]:
    points = view.points(np.reshape(corners, (-1, 2)) * _size(now))
    return [QPointF(x, y) for x, y in points.tolist()]
