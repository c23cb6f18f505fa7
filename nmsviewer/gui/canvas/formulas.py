"""Draw a pair's mathematics: its areas and distances on the image, and a card of its formulas."""

import numpy as np
from PySide6.QtCore import QLineF, QPointF, QRect, QRectF, Qt
from PySide6.QtGui import QColor, QPainter, QPainterPath, QPen, QPolygonF

from nmsviewer.gui.canvas.highlights import SHARED, SUBJECT, SUPPRESSOR
from nmsviewer.gui.canvas.pairs import Pair, decay_curves, format_size, gaussians
from nmsviewer.gui.render.painter import BoxPainter, set_font
from nmsviewer.gui.render.shapes import intersection, shared_box, shared_polygon
from nmsviewer.gui.theme import FAINT_LABEL, HALO, Theme, faded
from nmsviewer.model import Array
from nmsviewer.model.geometry import box_area, polygon_area

_MARGIN = 8
_PLOT_LINES = 6
_MOST_DOTS = 200
_CURVE_STYLES = {
    "hard": Qt.PenStyle.DotLine,
    "linear": Qt.PenStyle.DashLine,
    "Gaussian": Qt.PenStyle.SolidLine,
}


def paint_geometry(painter: BoxPainter, pair: Pair) -> None:
    """Tint the intersection and the union or smaller box and, under DIoU, draw d and c."""
    boxes, settings = pair.boxes, pair.result.settings
    if settings.overlap == "probiou":
        _tint_gaussians(painter, pair)
        return
    if pair.is_rotated:
        _tint_polygons(painter, pair)
        return
    shared = intersection(boxes[0], boxes[1])
    whole = QPainterPath()  # its odd-even rule leaves the intersection out
    for rect in painter.rects(_whole(pair)) + painter.rects(shared) * (settings.overlap == "ios"):
        whole.addRect(rect)
    painter.qt.fillPath(whole, faded(painter.shade(SUPPRESSOR), 0.2))
    painter.fill(shared, SHARED, 0.3 if painter.large else 0.2)
    if pair.result.dataset.candidates.is_rotated:  # their hulls were compared
        painter.outline(boxes, SUBJECT, width=1, style=Qt.PenStyle.DotLine)
    elif not np.array_equal(boxes[0], pair.result.box_of(pair.pick)):  # fusion has moved it since
        painter.outline(boxes[0], SUPPRESSOR, width=1)
    if "beta" in settings.parameters:
        enclosing = _enclosing(boxes)
        painter.outline(enclosing, SUBJECT, width=1, style=Qt.PenStyle.DotLine)
        _paint_line(painter, enclosing, dots=False)
        _paint_line(painter, _centres(boxes), dots=True)


def _tint_polygons(painter: BoxPainter, pair: Pair) -> None:
    corners, shared = pair.corners, QPainterPath()
    shared.addPolygon(painter.polygons(shared_polygon(*corners)[None])[0])
    whole = QPainterPath()  # its odd-even rule leaves the intersection out
    if pair.result.settings.overlap == "ios":
        corners, whole = corners[[polygon_area(corners).argmin()]], QPainterPath(shared)
    for polygon in painter.polygons(corners):
        whole.addPolygon(polygon)
    painter.qt.fillPath(whole, faded(painter.shade(SUPPRESSOR), 0.3))
    painter.qt.fillPath(shared, faded(painter.shade(SHARED), 0.4))


def _tint_gaussians(painter: BoxPainter, pair: Pair) -> None:
    """Tint each box's Gaussian out to where it touches the sides, at √3 deviations."""
    turns = np.linspace(0, 2 * np.pi, 64)
    circle = np.column_stack([np.cos(turns), np.sin(turns)])
    for mean, covariance in zip(*gaussians(pair.corners), strict=True):
        variances, axes = np.linalg.eigh(covariance)
        points, ellipse = mean + circle * np.sqrt(3 * variances.clip(0)) @ axes.T, QPainterPath()
        ellipse.addPolygon(painter.polygons(points[None])[0])
        painter.qt.fillPath(ellipse, faded(painter.shade(SHARED), 0.3))


def label_geometry(painter: BoxPainter, pair: Pair) -> None:
    """Write each length and area on the drawing, where there is room."""
    boxes, terms, settings = pair.boxes, pair.overlap, pair.result.settings
    if settings.overlap == "probiou":
        return
    if pair.is_rotated:  # the union has no place of its own; the card has its area
        text = f"intersection {format_size(terms.shared)}"
        painter.label(shared_box(*pair.corners), text, SHARED, "", centred=True)
        return
    shared = intersection(boxes[0], boxes[1])
    x1, y1, x2, y2 = enclosing = _enclosing(boxes)
    height = y2 - y1

    def write(text: str, colour: str, x: float, y: float, room: float) -> None:
        painter.label(np.array([x - room / 2, y, x + room / 2, y]), text, colour, "", centred=True)

    if "beta" in settings.parameters:
        centres, below = _centres(boxes), 20 / painter.view.scale
        middle = (centres[:2] + centres[2:]) / 2
        write(f"d {format_size(terms.d)}", SUBJECT, middle[0], middle[1] - below, (x2 - x1) / 2)
        along = enclosing[:2] + 0.85 * (enclosing[2:] - enclosing[:2])
        write(f"c {format_size(terms.c)}", FAINT_LABEL, along[0], along[1], (x2 - x1) / 2)
    if terms.shared > 0:
        x, y = (shared[0] + shared[2]) / 2, (shared[1] + 3 * shared[3]) / 4
        write(f"intersection {format_size(terms.shared)}", SHARED, x, y, shared[2] - shared[0])
    name, whole = "smaller box" if settings.overlap == "ios" else "union", _enclosing(_whole(pair))
    x, y = (whole[0] + whole[2]) / 2, whole[3] + min(height, 14 / painter.view.scale)
    write(f"{name} {format_size(terms.whole)}", SUPPRESSOR, x, y, whole[2] - whole[0])


def _whole(pair: Pair) -> Array:
    """Return the boxes that the intersection is divided by: both, or the smaller."""
    boxes = pair.boxes
    return boxes[[box_area(boxes).argmin()]] if pair.result.settings.overlap == "ios" else boxes


def _enclosing(boxes: Array) -> Array:
    return np.concatenate([boxes[:, :2].min(axis=0), boxes[:, 2:].max(axis=0)])


def _centres(boxes: Array) -> Array:
    centres: Array = (boxes[:, :2] + boxes[:, 2:]).ravel() / 2
    return centres


def _paint_line(painter: BoxPainter, ends: Array, *, dots: bool) -> None:
    qt, line = painter.qt, QLineF(*painter.view.boxes(ends)[0].tolist())
    width = (2 if dots else 1) + painter.large * dots
    qt.save()
    qt.setRenderHint(QPainter.RenderHint.Antialiasing)
    strokes = [(HALO, width + 2)] * (not painter.large) + [(painter.shade(SUBJECT), width)]
    for colour, stroke in strokes:
        qt.setPen(QPen(QColor(colour), stroke))
        qt.setBrush(QColor(colour))
        qt.drawLine(line)
        for end in (line.p1(), line.p2()) if dots else ():
            qt.drawEllipse(end, width, width)
    qt.restore()


def paint_formulas(painter: BoxPainter, pair: Pair, theme: Theme) -> None:
    """Paint the formulas, and under Soft-NMS its curves, in the corner that hides least."""
    qt, steps = painter.qt, pair.formulas()
    qt.save()
    qt.setRenderHint(QPainter.RenderHint.Antialiasing)
    cards = (_card(painter, pair, size) for size in ((15, 13, 12) if painter.large else (12,)))
    _, size, card = min(cards, key=lambda option: option[0])
    set_font(qt, size, bold=True)
    line, indent = qt.fontMetrics().height() + 1, _indent(qt, steps)
    qt.setPen(QColor(theme.line))
    qt.setBrush(QColor(theme.window))
    qt.drawRoundedRect(card, 5, 5)
    left, top = card.left() + _MARGIN, card.top() + _MARGIN
    for index, (name, formula, filled) in enumerate(steps):
        y = top + 2 * line * index + qt.fontMetrics().ascent()
        qt.setPen(QColor(theme.muted))
        qt.drawText(left + indent, y, f"= {formula}")
        qt.setPen(QColor(theme.text))
        qt.drawText(left, y, name)
        qt.drawText(left + indent, y + line, f"= {filled}")
    if pair.curve:
        set_font(qt, size - 1)
        plot = card.toRectF().adjusted(_MARGIN, _MARGIN + 2 * line * len(steps), -_MARGIN, -_MARGIN)
        _paint_decay(qt, plot, pair, theme)
    qt.restore()


def _indent(qt: QPainter, steps: list[tuple[str, str, str]]) -> int:
    return max(qt.fontMetrics().horizontalAdvance(f"{name} ") for name, *_ in steps)


def _card(painter: BoxPainter, pair: Pair, size: int) -> tuple[float, int, QRect]:
    """Return how much of the pair a card of this font size must cover, the size, and the card."""
    set_font(painter.qt, size, bold=True)
    metrics, steps = painter.qt.fontMetrics(), pair.formulas()
    widest = max(metrics.horizontalAdvance(f"= {text}") for _, *texts in steps for text in texts)
    width = _indent(painter.qt, steps) + widest + 2 * _MARGIN
    lines = 2 * len(steps) + (_PLOT_LINES if pair.curve else 0)
    height = lines * (metrics.height() + 1) + 2 * _MARGIN
    right, bottom = painter.view.width - width - _MARGIN, painter.view.height - height - _MARGIN
    spots = (_MARGIN, bottom), (right, bottom), (right, _MARGIN), (_MARGIN, _MARGIN)
    own = painter.view.boxes(pair.boxes) + np.array([0, -20, 0, 20])  # with their labels
    rest = painter.view.boxes(pair.result.dataset.candidates.boxes) if painter.large else own

    def covered(spot: tuple[int, int]) -> list[float]:
        card = np.array([*spot, spot[0] + width, spot[1] + height])
        return [box_area(intersection(card, boxes)).sum() for boxes in (own, rest)]

    spot = min(spots, key=covered)
    return covered(spot)[0], size, QRect(*spot, width, height)


def _paint_decay(qt: QPainter, area: QRectF, pair: Pair, theme: Theme) -> None:
    """Plot the factor against the overlap: three curves, and a dot for each box affected."""
    metrics, settings = qt.fontMetrics(), pair.result.settings
    line, legend = metrics.height(), metrics.horizontalAdvance("Gaussian") + 28
    axes = area.adjusted(12, 8, -legend, -line)

    def at(overlap: float, factor: float) -> QPointF:
        return axes.bottomLeft() + QPointF(overlap * axes.width(), -factor * axes.height())

    qt.setPen(QColor(theme.line))
    qt.drawPolyline(QPolygonF([at(0, 1), at(0, 0), at(1, 0)]))
    qt.setPen(QColor(theme.muted))
    below, name = QPointF(-4, line - 2), settings.overlap_name
    qt.drawText(at(0, 1) + QPointF(-12, 4), "1")
    qt.drawText(at(0, 0) + below - QPointF(8, 0), "0")
    qt.drawText(at(0.5, 0) + below - QPointF(6, 0), name)
    qt.drawText(at(1, 0) + below, "1")

    overlaps = np.linspace(0, 1, 201)
    own = pair.curve == "linear" and np.isfinite(pair.threshold)
    curves = decay_curves(overlaps, pair.threshold if own else settings.iou, settings.sigma)
    for row, (title, factors) in enumerate(curves.items()):
        active = title == pair.curve
        colour = QColor(theme.accent if active else theme.muted)
        qt.setPen(QPen(colour, 2 if active else 1.2, _CURVE_STYLES[title]))
        qt.drawPolyline(QPolygonF([*map(at, overlaps.tolist(), factors.tolist())]))
        start = axes.topRight() + QPointF(6, (row + 0.5) * line)
        qt.drawLine(start, start + QPointF(18, 0))
        qt.drawText(start + QPointF(22, 4), title)
    qt.setPen(QColor(theme.window))
    qt.setBrush(QColor(theme.text))
    for overlap, factor in pair.dots()[:_MOST_DOTS].tolist():
        qt.drawEllipse(at(overlap, factor), 3, 3)
    qt.setBrush(QColor(theme.second))
    qt.drawEllipse(at(pair.value, pair.factor), 5, 5)
