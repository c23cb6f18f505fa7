"""A round lens that shows a few piles enlarged, where the boxes are too small to read."""

from functools import lru_cache
from typing import NamedTuple

import numpy as np
from PySide6.QtCore import QLineF, QPointF, Qt
from PySide6.QtGui import QColor, QPainter, QPainterPath, QPen

from nmsviewer.gui.canvas.boxes import Overlay
from nmsviewer.gui.canvas.evidence import Evidence, paint_evidence
from nmsviewer.gui.render.density import Density
from nmsviewer.gui.render.painter import BoxPainter
from nmsviewer.gui.render.shapes import upright
from nmsviewer.gui.render.viewport import Background, Projection
from nmsviewer.gui.state.snapshot import Snapshot
from nmsviewer.model import Array
from nmsviewer.present.figure import Rect
from nmsviewer.present.looks import SUBJECT

_TOO_SMALL = 28
"""There is a lens if the usual kept box is narrower than this on the screen."""
_FEWEST_PILES, _LEAST_TIMES = 12, 3
_LEAST_RADIUS, _MARGIN = 70, 10
_AS_COMPLEX = np.array([1, 1j])


class _Spot(NamedTuple):
    """Where the lens lies on the screen, and the point of the image that it enlarges."""

    centre: Array
    target: Array
    times: int


class Magnifier:
    """Paints the lens where it hides least. It shows the most piles, or else the evidence."""

    def __init__(self) -> None:
        self.frame = self.shown = np.zeros(4)
        """The xyxy around the lens on the screen, and around what it shows in the image."""
        self._density, self._render = Density(), lru_cache(maxsize=1)(Background.render)
        self._spot: tuple[object, _Spot] | None = None

    def hide(self) -> None:
        """Forget the last frame's lens."""
        self.frame = np.zeros(4)

    def covers(self, point: QPointF) -> bool:
        """Return whether a point of the screen is on the lens."""
        frame = Rect(*self.frame)
        return bool(QLineF(QPointF(*frame.centre), point).length() < frame.width / 2)

    def paint(
        self, painter: BoxPainter, now: Snapshot, overlay: Overlay, evidence: Evidence | None
    ) -> None:
        """Paint the lens, if this view needs one."""
        view, layers, qt = painter.view, overlay.layers, painter.qt
        radius = round(min(view.width / 8, view.height / 4))
        is_small = overlay.usual_width * view.scale < _TOO_SMALL
        is_wanted = is_small and layers.kept and layers.suppressed and layers.labels
        has_piles = np.count_nonzero(overlay.result.piles.size) >= _FEWEST_PILES
        if not (is_wanted and has_piles) or radius < _LEAST_RADIUS:
            return
        # The lens stays put while the settings change, so that a slider's effect can be watched.
        key = overlay.result.dataset, view
        if self._spot is None or self._spot[0] != key:
            self._spot = key, _choose_spot(overlay, view, radius)
        centre, target, times = self._spot[1]
        if times < _LEAST_TIMES:
            return
        if evidence:
            box = upright(evidence.box)
            target, times = box.reshape(2, 2).mean(axis=0), min(times, _times(box, view, radius))
        source = QPointF(*view.points(target))
        link = QLineF(source, QPointF(*centre))
        if times < 2 or link.length() < radius + radius / times:  # large enough, or in the way
            return
        scale = times * view.scale
        self.frame = np.append(centre - radius, centre + radius)
        self.shown = np.append(target - radius / scale, target + radius / scale)
        dx, dy = (radius - scale * target).tolist()
        inner = Projection(scale, dx, dy, 2 * radius, 2 * radius)
        bare = self._render(now.background, inner, painter.ratio, now.theme, layers.dimming)
        with QPainter(image := bare.copy()) as on_image:
            lens = BoxPainter(on_image, inner, painter.ratio, density=self._density)
            if evidence:
                paint_evidence(lens, evidence, overlay, bare)
            else:
                lens.keep_labels_in_circle()
                overlay.paint_piles(lens)
        (circle := QPainterPath()).addEllipse(link.p2(), radius, radius)
        ends = radius / times / link.length(), 1 - radius / link.length()
        qt.save()
        qt.setClipPath(circle)
        qt.drawImage(QPointF(*self.frame[:2]), image)
        qt.restore()
        qt.save()
        qt.setRenderHint(QPainter.RenderHint.Antialiasing)
        qt.setPen(QPen(QColor(SUBJECT), 1.5))
        qt.setBrush(Qt.BrushStyle.NoBrush)
        qt.drawEllipse(source, radius / times, radius / times)
        qt.drawLine(*map(link.pointAt, ends))
        qt.drawPath(circle)
        qt.restore()


def _choose_spot(overlay: Overlay, view: Projection, radius: int) -> _Spot:
    """Aim at the deepest piles of the usual size, from the place along an edge that hides least."""
    boxes, sizes = overlay.result.outcome.boxes, overlay.result.piles.size
    times = _times(boxes, view, radius)
    centres, widths = (boxes[:, :2] + boxes[:, 2:]) / 2, boxes[:, 2] - boxes[:, 0]
    is_usual = np.abs(widths - overlay.usual_width) <= overlay.usual_width / 3
    squares = centres // (1.4 * radius / times / view.scale) @ _AS_COMPLEX  # each fits the lens
    square = np.unique(squares, return_inverse=True)[1]
    target = centres[square == np.bincount(square, sizes * is_usual).argmax()].mean(axis=0)

    edge, points = radius + _MARGIN, view.points(centres) @ _AS_COMPLEX
    xs, ys = (np.linspace(edge, side - edge, 9).round() for side in (view.width, view.height))
    places = np.append(xs + 1j * ys[[0, -1], None], xs[[0, -1], None] + 1j * ys)
    hidden = [np.count_nonzero(np.abs(points - place) < edge + _MARGIN) for place in places]
    away = np.abs(places - view.points(target) @ _AS_COMPLEX)
    best = places[np.lexsort((away, hidden, away < 1.5 * radius + _MARGIN))[0]]
    return _Spot(np.array([best.real, best.imag]), target, times)


def _times(boxes: Array, view: Projection, radius: int) -> int:
    """Return how many times the median of some boxes can be enlarged, and leave room around it."""
    diagonal = np.median(np.hypot(*(boxes[:, 2:] - boxes[:, :2]).T)) * view.scale
    return max(round(1.2 * radius / max(float(diagonal), 1)), 1)
