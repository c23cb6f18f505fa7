"""A round lens that shows a few piles enlarged, where the boxes are too small to read."""

from functools import lru_cache

import numpy as np
from PySide6.QtCore import QLineF, QPointF
from PySide6.QtGui import QPainter, QPainterPath, QRegion

from nmsviewer.gui.canvas.boxes import Overlay
from nmsviewer.gui.canvas.evidence import Evidence, paint_evidence
from nmsviewer.gui.render.density import Density
from nmsviewer.gui.render.figure import polygon_of
from nmsviewer.gui.render.painter import BoxPainter
from nmsviewer.gui.render.shapes import upright
from nmsviewer.gui.render.viewport import Background, Projection
from nmsviewer.gui.state.snapshot import Snapshot
from nmsviewer.gui.theme import faded
from nmsviewer.model import Array
from nmsviewer.present.figure import Rect
from nmsviewer.present.looks import FAINT_LABEL, SUBJECT

_TOO_SMALL = 28
"""There is a lens if the usual kept box is narrower than this on the screen."""
_FEWEST_PILES, _LEAST_TIMES = 12, 3
_LEAST_RADIUS, _MARGIN = 70, 10
_AS_COMPLEX = np.array([1, 1j])


class Magnifier:
    """Paints the lens where it hides least. It shows the most piles, or else the evidence."""

    def __init__(self) -> None:
        self.frame = self.shown = np.zeros(4)
        """The xyxy around the lens on the screen, and around what it shows in the image."""
        self._density, self._render = Density(), lru_cache(maxsize=1)(Background.render)
        self._aimed_for: object = None
        self._target, self._times = np.zeros(2), 1
        self._centre, self._hidden = np.zeros((1, 2)), -1
        """Where the lens lies on the screen, and how many kept boxes it hid when it went there."""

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
        radius = round(min(view.width / 9, view.height / 4.6))
        is_small = overlay.usual_width * view.scale < _TOO_SMALL
        is_wanted = is_small and layers.kept and layers.suppressed and layers.labels
        has_piles = np.count_nonzero(overlay.result.piles.size) >= _FEWEST_PILES
        if not (is_wanted and has_piles) or radius < _LEAST_RADIUS:
            return
        # The lens stays put while the settings change, so that a slider's effect can be watched.
        if self._aimed_for != (key := (overlay.result.dataset, view)):
            self._aimed_for, self._hidden = key, -1
            self._target, self._times = _aim(overlay, view, radius)
        target, times, boxes = self._target, self._times, view.boxes(overlay.result.outcome.boxes)
        if times < _LEAST_TIMES:
            return
        if _count_hidden(self._centre, radius, boxes)[0] > self._hidden:
            self._centre, self._hidden = _place(view.points(target), view, radius, boxes)
        centre = self._centre[0]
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
                lens.labels.keep_in_circle()
                overlay.paint_piles(lens)
                foot = np.add(target, (0, 0.82 * radius / scale))
                lens.labels.write(np.tile(foot, 2), "Click to zoom", FAINT_LABEL, centred=True)
        # A beam joins the ring to the lens, since a line would pass for the edge of a box.
        across, ring = link.normalVector().unitVector(), radius / times
        ends = np.array([view.points(target), centre])
        spread = np.outer([ring, radius], [across.dx(), across.dy()])
        qt.save()
        qt.setClipRegion(QRegion(painter.view.bounds) - painter.labels.covered)
        (beam := QPainterPath()).addPolygon(
            polygon_of(np.vstack([ends + spread, (ends - spread)[::-1]]))
        )
        (rings := QPainterPath()).addEllipse(source, ring, ring)
        qt.fillPath(beam - rings, faded(SUBJECT, 0.13))
        qt.setRenderHint(QPainter.RenderHint.Antialiasing)
        qt.setPen(faded(SUBJECT, 0.8))
        qt.drawPath(rings)
        (circle := QPainterPath()).addEllipse(link.p2(), radius, radius)
        qt.setClipPath(circle)
        qt.drawImage(QPointF(*self.frame[:2]), image)
        qt.setClipping(False)
        qt.drawPath(circle)
        qt.restore()


def _aim(overlay: Overlay, view: Projection, radius: int) -> tuple[Array, int]:
    """Return the point with the deepest piles of the usual size, and how much to enlarge them."""
    boxes, sizes = overlay.result.outcome.boxes, overlay.result.piles.size
    times = _times(boxes, view, radius)
    centres, widths = (boxes[:, :2] + boxes[:, 2:]) / 2, boxes[:, 2] - boxes[:, 0]
    is_usual = np.abs(widths - overlay.usual_width) <= overlay.usual_width / 3
    squares = centres // (1.4 * radius / times / view.scale) @ _AS_COMPLEX  # each fits the lens
    square = np.unique(squares, return_inverse=True)[1]
    return centres[square == np.bincount(square, sizes * is_usual).argmax()].mean(axis=0), times


def _place(source: Array, view: Projection, radius: int, boxes: Array) -> tuple[Array, int]:
    """Return the centre, 1 x 2, near `source` that hides the fewest boxes, and their number."""
    edge = radius + _MARGIN
    xs, ys = (np.linspace(edge, side - edge, 13).round() for side in (view.width, view.height))
    places = np.dstack(np.meshgrid(xs, ys)).reshape(-1, 2)
    away = np.hypot(*(places - source).T)
    hidden = _count_hidden(places, radius, boxes[:: len(boxes) // 1000 + 1])
    best = places[np.lexsort((away, hidden, away < 1.5 * radius + _MARGIN))[:1]]
    return best, _count_hidden(best, radius, boxes)[0]


def _count_hidden(centres: Array, radius: int, boxes: Array) -> Array:
    """Return how many boxes on the screen, with their labels, a lens at each centre would touch."""
    gaps = centres[:, None].clip(boxes[:, :2], boxes[:, 2:]) - centres[:, None]
    hidden: Array = ((gaps**2).sum(axis=2) < (radius + _MARGIN) ** 2).sum(axis=1)
    return hidden


def _times(boxes: Array, view: Projection, radius: int) -> int:
    """Return how many times the median of some boxes can be enlarged, and leave room around it."""
    diagonal = np.median(np.hypot(*(boxes[:, 2:] - boxes[:, :2]).T)) * view.scale
    return max(round(1.2 * radius / max(float(diagonal), 1)), 1)
