"""The zone on the photo: showing it, and drawing a new one a corner at a time."""

import numpy as np
from PySide6.QtCore import QLineF, QPointF

from nmsviewer.gui.render.figure import paint_figure
from nmsviewer.gui.render.painter import BoxPainter
from nmsviewer.gui.render.viewport import Projection
from nmsviewer.gui.state.snapshot import Message, Snapshot
from nmsviewer.gui.state.store import State
from nmsviewer.model import Array, InputError
from nmsviewer.model.settings import Zone
from nmsviewer.present.looks import DASH_DOT, SUBJECT, Pen

_GRIP = 9
_VEIL = 0.47
_HOW = "Click each corner of the zone. Click the first again, or press Enter, to end. Esc cancels."


def start_zone(state: State) -> None:
    """Show the photo, and take the next clicks on it as the corners of a zone."""
    state.set(workspace="photo", sketch=(), selected=None, hovered=None)


def add_corner(state: State, position: QPointF, view: Projection) -> None:
    """Add a corner at a place on the screen or, near the first or the last corner, end the zone."""
    now = state.now
    corners = now.sketch or ()
    ends = [*_on_screen(corners, now, view)] if len(corners) >= 3 else []
    if any(QLineF(QPointF(*end), position).length() <= _GRIP for end in ends[:1] + ends[-1:]):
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
    figure, points = painter.figure(), _on_screen(corners, now, painter.view)
    if len(corners) >= 3:
        image = painter.view.boxes(np.array([0, 0, *_size(now)]))[0]
        figure.shape(image, points, fill="#000000", opacity=_VEIL)
    figure.line([*points, *points[:1]], pen=Pen(SUBJECT, 2, DASH_DOT))
    for corner in points if now.sketch is not None else ():
        figure.dot(corner, SUBJECT)
    paint_figure(painter.qt, figure)
    if now.sketch is not None:
        painter.labels.heading(_HOW, SUBJECT)


def _size(now: Snapshot) -> tuple[int, int]:
    return now.current.images[0].size or (1, 1)


def _on_screen(corners: Zone, now: Snapshot, view: Projection) -> Array:
    return view.points(np.reshape(corners, (-1, 2)) * _size(now))
