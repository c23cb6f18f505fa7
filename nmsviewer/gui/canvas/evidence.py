"""What a selection shows: the boxes that explain it, and the mathematics of a pair of them."""

from dataclasses import dataclass

import numpy as np
from PySide6.QtCore import QRectF, Qt
from PySide6.QtGui import QColor, QImage, QPainter

from nmsviewer.evaluation import MatchStatus
from nmsviewer.gui.canvas.boxes import Overlay
from nmsviewer.gui.render.figure import paint_figure, text_width
from nmsviewer.gui.render.painter import BoxPainter
from nmsviewer.gui.render.shapes import shared_box, shared_polygon
from nmsviewer.gui.state.results import BoxExplanation
from nmsviewer.model import Array
from nmsviewer.model.geometry import box_area
from nmsviewer.present.figure import Rect
from nmsviewer.present.looks import (
    FAINT_LABEL,
    HALO_OPACITY,
    IMAGE_EDGE,
    MISSED,
    SHARED,
    SIDE_COLOURS,
    SUBJECT,
    TRUTH,
    UNION,
    Look,
    Pen,
    Theme,
)
from nmsviewer.present.pair import (
    Pair,
    format_size,
    gaussians,
    intersection,
    object_under,
    pair_of,
    partner_of,
    plot_decay,
)
from nmsviewer.present.sheet import FORMULA_HEIGHT, Sheet

_MARGIN = 8
_PLOT_WIDTH, _PLOT_HEIGHT = 16, 9
"""The least size of a card's plot, in ems."""


@dataclass(frozen=True, eq=False)
class Evidence:
    """What is drawn with an explanation's subject."""

    explanation: BoxExplanation
    object: int
    """The object that it found, missed or lies on, or -1."""
    other: int
    """The candidate that removed it, found its object, or came closest to either; or -1."""
    role: str
    """The words before the other candidate's label."""
    pair: Pair | None
    is_error: bool
    neighbour: int
    """The other object whose box removed a miss's candidate, or -1."""
    only: str = ""
    """While comparing, the side that alone keeps the subject, if one does."""

    @property
    def box(self) -> Array:
        """The shape of what is selected."""
        about, truth = self.explanation, self.explanation.result.dataset.truth
        if truth is not None and about.selection.kind == "object":
            return np.asarray(truth.shapes[about.object])
        return about.result.box_of(about.subject)


def evidence_for(explanation: BoxExplanation, *, closest_call: bool) -> Evidence:
    """Return the evidence. With `closest_call`, even a box that is simply kept gets a partner."""
    result, subject, gt = explanation.result, explanation.subject, explanation.object
    theirs = explanation.theirs if explanation.selection.kind == "candidate" else None
    if theirs and theirs.is_kept != explanation.is_kept:
        # Each side shows the pair that they judged differently, against its own threshold.
        kept, removed = (theirs, explanation) if theirs.is_kept else (explanation, theirs)
        only, remover = "AB" if kept.selection.on_baseline else "BA"
        role = f"winner in {remover}: " if theirs.is_kept else ""
        other = removed.suppressor
        if explanation.is_kept and result.position_of(other) is None:  # it had no turn here
            other = -1
        pair = pair_of(result.run, subject, other)
        return Evidence(explanation, -1, other, role, pair, False, -1, only)
    other, role, is_error = explanation.suppressor, "by ", explanation.missed
    run, matches = result.run, result.matches
    position = result.position_of(subject) if explanation.selection.kind == "candidate" else None
    if position is not None:
        if matches and matches.status[position] == MatchStatus.FP:
            gt, is_error = object_under(run, subject), True
        on_object = is_error and gt >= 0
        if other < 0 and (on_object or closest_call):
            other = partner_of(run, subject)
            role = "found by " if on_object else ""
    neighbour = int(run.diagnosis.neighbour[gt]) if explanation.missed else -1
    return Evidence(explanation, gt, other, role, pair_of(run, subject, other), is_error, neighbour)


def paint_evidence(
    painter: BoxPainter, evidence: Evidence, overlay: Overlay, bare: QImage | None
) -> None:
    """Draw the evidence, each box in its own look, and a kept box with its pile.

    Given the `bare` image, first dim the rest, and erase the other boxes from behind the evidence.
    """
    explanation, gt, pair = evidence.explanation, evidence.object, evidence.pair
    result, truth, subject = (
        explanation.result,
        explanation.result.dataset.truth,
        explanation.subject,
    )
    roles = {i: role for i, role in ((subject, ""), (evidence.other, evidence.role)) if i >= 0}
    if not (evidence.is_error or overlay.layers.truth or explanation.selection.kind == "object"):
        gt = -1
    objects = truth.shapes[[gt]] if truth is not None and gt >= 0 else np.zeros((0, 4))
    missed = gt >= 0 and result.matches is not None and bool(result.matches.missed[gt])
    pile = result.dataset.candidates.shapes[overlay.pile_of(subject)]
    if bare is not None:
        around_pile = [np.array(Rect.around(pile))] if len(pile) else []
        painter.spotlight([*map(result.box_of, roles), *objects, *around_pile], bare)
        overlay.paint_pile(painter, subject)
    if pair:
        _paint_terms(painter, pair, result.box_of(pair.pick))
    painter.mark(objects, Look.FN if missed else Look.TRUTH)
    for candidate in reversed(roles):
        overlay.paint_one(painter, candidate)

    for candidate, role in roles.items():
        text, colour = role + result.title_of(candidate), overlay.colour_of(candidate)
        if candidate == subject and evidence.only:
            text, colour = f"only {evidence.only}: {text}", SIDE_COLOURS[evidence.only]
            painter.outline(result.box_of(candidate), colour, width=1 + 2 * explanation.is_kept)
        elif result.position_of(candidate) is None:
            colour = FAINT_LABEL
        elif candidate == subject and len(pile):
            text = f"{text}  +{len(pile):,}"
        painter.labels.write(result.box_of(candidate), text, colour)
    if truth is not None and gt >= 0 and (evidence.is_error or truth.ignored[gt]):
        kind = "missed" if missed else "ignore region:" if truth.ignored[gt] else "ground truth:"
        text = f"{kind} {result.dataset.classes.names[truth.labels[gt]]}"
        if (theirs := explanation.theirs) and missed and not theirs.missed:
            here, there = "AB" if explanation.selection.on_baseline else "BA"
            text = f"missed in {here}, found in {there}"
        if not (missed and painter.large):  # a scene keeps its own labels
            chip = painter.labels.write(objects[0], text, MISSED if missed else TRUTH)
            painter.labels.chips += [(chip, explanation.selection)] if chip else []
        if (size := result.dataset.images[0].size) and truth.corners is None:
            _paint_image_edges(painter, objects[0], size)
    if truth is not None and evidence.neighbour >= 0 and not painter.large:
        painter.mark(truth.shapes[[evidence.neighbour]], Look.TRUTH)
        painter.labels.write(truth.shapes[evidence.neighbour], "neighbour", TRUTH)
    if pair:
        _label_terms(painter, pair)


def _paint_image_edges(painter: BoxPainter, box: Array, size: tuple[int, int]) -> None:
    """Draw each edge of the image that a box runs past, and tint the part of it beyond."""
    frame, reach = np.array([0, 0, *size], float), 24 / painter.view.scale
    for side in np.flatnonzero((box - frame) * (-1, -1, 1, 1) >= 1).tolist():
        beyond, edge = box.copy(), box + np.array([-reach, -reach, reach, reach])
        beyond[side ^ 2] = edge[side] = edge[side ^ 2] = frame[side]
        painter.fill(beyond, MISSED, 0.25)
        painter.outline(edge, IMAGE_EDGE, width=3)
        painter.labels.write(edge, "edge of the image", IMAGE_EDGE, centred=True)


def _paint_terms(painter: BoxPainter, pair: Pair, pick_as_drawn: Array) -> None:
    """Tint the intersection and the union or smaller box and, under DIoU, draw d and c."""
    figure, place, dotted = painter.figure(), painter.view.points, Qt.PenStyle.DotLine
    if pair.settings.overlap == "probiou":
        for ellipse in _ellipses(pair):
            figure.shape(place(ellipse), fill=painter.shade(SHARED), opacity=0.3)
        paint_figure(painter.qt, figure)
        return
    shared, opacity = place(shared_polygon(*pair.corners)), 0.3 if pair.is_rotated else 0.2
    rest = [*place(pair.divisors)]  # where two polygons overlap, there is a hole
    if pair.settings.overlap == "ios":
        rest.append(shared)
    figure.shape(*rest, fill=painter.shade(UNION), opacity=opacity)
    opacity += 0.1 if painter.large or pair.is_rotated else 0
    figure.shape(shared, fill=painter.shade(SHARED), opacity=opacity)
    if pair.beta:
        around, centres = np.array(Rect.around(pair.boxes)), place(pair.corners.mean(axis=1))
        painter.outline(around, SUBJECT, width=1, style=dotted)
        for ends, width in ((place(around.reshape(2, 2)), 1), (centres, 2 + painter.large)):
            if not painter.large:
                figure.line(ends, pen=Pen("#000000", width + 2, opacity=HALO_OPACITY))
            figure.line(ends, pen=Pen(painter.shade(SUBJECT), width))
        for centre in centres:
            figure.dot(centre, painter.shade(SUBJECT))
    paint_figure(painter.qt, figure)
    if pair.image.candidates.is_rotated:
        if not pair.is_rotated:  # their hulls were compared
            painter.outline(pair.boxes, SUBJECT, width=1, style=dotted)
    elif not np.array_equal(pair.boxes[0], pick_as_drawn):  # fusion has moved it since
        painter.outline(pair.boxes[0], SUBJECT, width=1, style=dotted)


def _ellipses(pair: Pair) -> list[Array]:
    """Return each box's Gaussian out to where it touches the sides, at √3 deviations."""
    turns, (means, covariances) = np.linspace(0, 2 * np.pi, 64), gaussians(pair.corners)
    circle = np.column_stack([np.cos(turns), np.sin(turns)])
    return [
        mean + circle * np.sqrt(3 * variances.clip(0)) @ axes.T
        for mean, variances, axes in zip(means, *np.linalg.eigh(covariances), strict=True)
    ]


def _label_terms(painter: BoxPainter, pair: Pair) -> None:
    """Write each length and area on the drawing, where there is room."""
    if pair.settings.overlap == "probiou":
        return
    shared, of_shared = shared_box(*pair.corners), f"intersection {format_size(pair.shared)}"
    if pair.is_rotated:  # the union has no place of its own; the card has its area
        painter.labels.write(shared, of_shared, SHARED, "", centred=True)
        return

    def write(text: str, colour: str, x: float, y: float, room: float) -> None:
        painter.labels.write(
            np.array([x - room / 2, y, x + room / 2, y]), text, colour, "", centred=True
        )

    around, inner, whole = map(Rect.around, (pair.boxes, shared, pair.divisors))
    if pair.beta:
        (d, c), (x, y) = pair.distances, pair.corners.mean(axis=(0, 1))
        write(f"d {d}", SUBJECT, x, y - 20 / painter.view.scale, around.width / 2)
        x, y = around.right - 0.15 * around.width, around.bottom - 0.15 * around.height
        write(f"c {c}", FAINT_LABEL, x, y, around.width / 2)
    if pair.shared > 0:
        write(of_shared, SHARED, inner.centre[0], inner.bottom - inner.height / 4, inner.width)
    below = whole.bottom + min(around.height, 14 / painter.view.scale)
    of_whole = f"{pair.whole_name} {format_size(pair.whole)}"
    write(of_whole, UNION, whole.centre[0], below, whole.width)


def paint_formulas(painter: BoxPainter, pair: Pair, theme: Theme, lens: Array) -> None:
    """Paint a card of the formulas, and under Soft-NMS its curves, clear of the pair and `lens`."""
    formulas, sheet = pair.formulas(), Sheet(Rect(0, 0, 0, 0), theme, text_width)
    width, height = sheet.width_of_formulas(formulas), FORMULA_HEIGHT * len(formulas)
    if pair.decays:
        width, height = max(width, _PLOT_WIDTH), height + _PLOT_HEIGHT
    sheet.free = Rect(0, 0, width, height)
    sheet.formulas(formulas)
    if pair.decays:
        plot_decay(sheet, sheet.free, pair)

    own = painter.view.boxes(pair.boxes) + np.array([0, -20, 0, 20])  # with their labels
    own = np.vstack([own, lens])
    rest = painter.view.boxes(pair.image.candidates.boxes) if painter.large else own

    def hides(card: Rect, boxes: Array) -> float:
        return float(box_area(intersection(np.array(card), boxes)).sum())

    sizes = (15, 13, 12) if painter.large else (12,)
    cards = [(em, card) for em in sizes for card in _corners(painter, width * em, height * em)]
    em, card = min(cards, key=lambda one: (hides(one[1], own), -one[0], hides(one[1], rest)))
    qt = painter.qt
    qt.save()
    qt.setRenderHint(QPainter.RenderHint.Antialiasing)
    qt.setPen(QColor(theme.line))
    qt.setBrush(QColor(theme.window))
    qt.drawRoundedRect(QRectF(card.left, card.top, card.width, card.height), 5, 5)
    qt.translate(card.left + _MARGIN, card.top + _MARGIN)
    paint_figure(qt, sheet, em)
    qt.restore()


def _corners(painter: BoxPainter, width: float, height: float) -> list[Rect]:
    """Return a card with contents of this size in each corner of the view, the best first."""
    width, height = round(width) + 2 * _MARGIN, round(height) + 2 * _MARGIN
    right, bottom = painter.view.width - width - _MARGIN, painter.view.height - height - _MARGIN
    spots = (_MARGIN, bottom), (right, bottom), (right, _MARGIN), (_MARGIN, _MARGIN)
    return [Rect(x, y, x + width, y + height) for x, y in spots]
