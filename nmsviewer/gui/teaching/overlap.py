"""The drawings of a pair of boxes: their overlap, a score's decay, a tile's seam, and rotation."""

from dataclasses import replace

import numpy as np
from PySide6.QtCore import QPointF, QRectF

from nmsviewer.gui.canvas.evidence import evidence_for
from nmsviewer.gui.canvas.highlights import SHARED, SUBJECT, SUPPRESSOR
from nmsviewer.gui.canvas.pairs import Pair, decay_curves, format_size
from nmsviewer.gui.state.selection import Selection, explain
from nmsviewer.gui.teaching.sheet import (
    DASHED,
    DOTTED,
    LEFT,
    SMALL,
    SOLID,
    Axes,
    Drawing,
    Formula,
    Given,
    Sheet,
    Thumbnail,
    format_counts,
    grid,
    metrics_of,
    paint_beside,
    run,
)
from nmsviewer.gui.theme import TRUE_POSITIVE, faded
from nmsviewer.model import Fate
from nmsviewer.model.geometry import polygon_area
from nmsviewer.model.text import format_number

_STYLES = {"hard": DOTTED, "linear": DASHED, "Gaussian": SOLID}
_TICKS = {0: "0", 0.25: "0.25", 0.5: "0.5", 0.75: "0.75", 1: "1"}


class PairDrawing(Drawing):
    """A drawing of the subject, and of the box that the canvas pairs it with."""

    def __init__(self, given: Given) -> None:
        super().__init__(given)
        self.pair: Pair | None = None
        if given.subject is not None:
            row = int(given.result.dataset.candidates.ids[given.subject])
            if explanation := explain(given.result, Selection("candidate", row)):
                self.pair = evidence_for(explanation, closest_call=True).pair

    def formulas(self) -> list[Formula]:
        return self.pair.formulas() if self.pair else []

    def paint(self, sheet: Sheet) -> None:
        if self.pair:
            self.paint_pair(sheet, self.pair)
        elif self.given.result.settings.overlap == "probiou":
            sheet.text(sheet.free, "ProbIoU compares Gaussians, not areas.", sheet.theme.muted)
        else:
            sheet.text(
                sheet.free, "Select a box that NMS compares with another.", sheet.theme.muted
            )

    def paint_pair(self, sheet: Sheet, pair: Pair) -> None:
        """Paint the drawing, now that there is a pair."""
        raise NotImplementedError


def _title(pair: Pair, candidate: int) -> str:
    dataset = pair.result.dataset
    name = dataset.classes.names[dataset.candidates.labels[candidate]]
    return f"{name} {dataset.candidates.scores[candidate]:.2f}"


def _under(pair: Pair | None, *overlaps: str) -> list[Formula]:
    """Return a pair's formula under each of some overlaps, whichever is in force."""
    if pair is None:
        return []
    settings = (replace(pair.result.settings, overlap=overlap) for overlap in overlaps)
    results = (replace(pair.result, settings=one) for one in settings)
    return [replace(pair, result=result).plain_formula() for result in results]


def verdict(pair: Pair) -> str:
    """Return what the better box of a pair did to the other, as the outcome has it."""
    outcome, pick, tested = pair.result.outcome, _title(pair, pair.pick), _title(pair, pair.tested)
    if outcome.by[pair.tested] != pair.pick:
        return f"{pick} spares {tested}"
    if (position := pair.result.position_of(pair.tested)) is not None:
        return f"{pick} lowers {tested} to {outcome.scores[position]:.2f}"
    return f"{pick} {'takes in' if outcome.fate[pair.tested] == Fate.FUSED else 'removes'} {tested}"


class Overlap(PairDrawing):
    """The terms of IoU, IoS or DIoU, each as a picture, above the formula."""

    def paint_pair(self, sheet: Sheet, pair: Pair) -> None:
        terms, settings, formulas = pair.overlap, pair.result.settings, self.formulas()
        names = ["intersection", "smaller box" if settings.overlap == "ios" else "union"]
        captions = [[names[0], format_size(terms.shared)], [names[1], format_size(terms.whole)]]
        if "beta" in settings.parameters:
            captions += [[f"d = {format_size(terms.d)}", f"c = {format_size(terms.c)}"]]
        sheet.heading(verdict(pair))
        row = sheet.take_all_but(3.6 * len(formulas) + 1, most=30 / len(captions))
        for term, cell in enumerate(grid(row, 1, len(captions), sheet.em / 2)[0]):
            picture = Thumbnail(sheet, sheet.caption(cell, captions[term]), pair.boxes)
            a, b = map(picture.polygon, pair.corners)
            if term == 0:
                sheet.shape(a.intersected(b), fill=faded(sheet.shade(SHARED), 0.55))
            elif term == 1:
                smaller = (a, b)[polygon_area(pair.corners).argmin()]
                whole = smaller if settings.overlap == "ios" else a.united(b)
                sheet.shape(whole, fill=faded(sheet.shade(SUPPRESSOR), 0.45))
            for outline, candidate in ((a, pair.pick), (b, pair.tested)):
                colour = SUBJECT if candidate == pair.subject else SUPPRESSOR
                sheet.shape(outline, sheet.shade(colour), width=1.5)
            if term == 2:
                _paint_distances(sheet, a.boundingRect(), b.boundingRect())
        sheet.take(1)
        sheet.formulas(formulas, size=1.3)


def _paint_distances(sheet: Sheet, a: QRectF, b: QRectF) -> None:
    enclosing, theme, up = a | b, sheet.theme, QPointF(0, 0.9 * sheet.em)
    sheet.shape(enclosing, theme.muted, style=DOTTED)
    sheet.line([enclosing.topLeft(), enclosing.bottomRight()], theme.accent, 2)
    sheet.text_at(
        enclosing.bottomRight() * 0.9 + enclosing.topLeft() * 0.1 - up, "c", theme.accent, 1
    )
    sheet.line([a.center(), b.center()], theme.second, 3)
    sheet.text_at(b.center() - up, "d", theme.second, 1)
    for rect in (a, b):
        sheet.dot(rect.center(), theme.second, 0.18)


class Decay(PairDrawing):
    """What hard, linear and Gaussian NMS multiply a score by, with a dot for each box affected."""

    def formulas(self) -> list[Formula]:
        if not (pair := self.pair):
            return []
        score = float(pair.result.dataset.candidates.scores[pair.tested])
        filled = (
            f"{score:.2f} × {format_number(pair.factor)} = {format_number(score * pair.factor)}"
        )
        return [*pair.formulas(), ("new score", "score × factor", filled)]

    def paint_pair(self, sheet: Sheet, pair: Pair) -> None:
        settings, theme, formulas = pair.result.settings, sheet.theme, self.formulas()
        sheet.heading("The factor of the lower score")
        area = sheet.take_all_but(2.7 * len(formulas), most=20)
        axes = Axes(sheet, sheet.inset(area, 2.6, 0.5, 7, 2.8))
        axes.ticks(_TICKS, {0: "0", 0.5: "0.5", 1: "1"}, settings.overlap_name)
        overlaps = np.linspace(0, 1, 401)
        curves = decay_curves(overlaps, settings.iou, settings.sigma)
        for row, (name, factors) in enumerate(curves.items()):
            active = name == (pair.curve or "hard")
            colour, width = (theme.accent, 3) if active else (theme.muted, 1.5)
            sheet.line(axes.points(overlaps, factors), colour, width, _STYLES[name])
            start = axes.at(1, 1) + QPointF(0.5, 1 + 1.5 * row) * sheet.em
            sheet.line([start, start + QPointF(1.8 * sheet.em, 0)], colour, width, _STYLES[name])
            key = QRectF(start + QPointF(2.2, -1) * sheet.em, start + QPointF(7, 1) * sheet.em)
            sheet.text(key, name, colour, LEFT, size=SMALL, bold=active)
        for factor in decay_curves(np.array(pair.value), settings.iou, settings.sigma).values():
            sheet.dot(axes.at(max(pair.value, 0), float(factor)), theme.second, 0.3, ring=True)
        for overlap, factor in pair.dots().tolist():
            sheet.dot(axes.at(overlap, factor), theme.text)
        sheet.dot(axes.at(max(pair.value, 0), pair.factor), theme.second, 0.4)
        sheet.formulas(formulas)


class Seam(PairDrawing):
    """What the detector finds in each tile, and a pair's IoU beside its IoS."""

    def formulas(self) -> list[Formula]:
        return _under(self.pair, "iou", "ios")

    def paint_pair(self, sheet: Sheet, pair: Pair) -> None:
        scene = self.given.scene
        sheet.heading("What the detector sees")
        cells = grid(sheet.take_all_but(8.8, most=16), 1, len(scene.tiles), sheet.em)[0]
        for tile, (bounds, cell) in enumerate(zip(scene.tiles, cells, strict=True)):
            picture = Thumbnail(
                sheet, sheet.caption(cell, [f"tile {tile + 1}"]), np.array([bounds])
            )
            sheet.shape(picture.rect(bounds), sheet.theme.second, style=DASHED)
            sheet.qt.setClipRect(picture.rect(bounds).adjusted(-2, -2, 2, 2))
            picture.objects(scene)
            for found in (found for found in scene.boxes if found.tile == tile):
                sheet.shape(picture.rect(found.box), sheet.shade(TRUE_POSITIVE), width=2)
            sheet.qt.setClipping(False)
        sheet.take(0.5)
        sheet.heading(verdict(pair))
        sheet.formulas(self.formulas(), size=1.2)


class Hulls(PairDrawing):
    """NMS on the upright hulls of rotated boxes, beside NMS on the boxes themselves."""

    def __init__(self, given: Given) -> None:
        super().__init__(given)
        now, self.sides = given.result, {}
        for title, overlap in (("NMS on upright hulls", "hull"), ("Rotated NMS", "iou")):
            result = run(now.dataset, replace(now.settings, overlap=overlap), now.scoring)
            self.sides[title] = result, format_counts(metrics_of(result))

    def formulas(self) -> list[Formula]:
        return _under(self.pair, "hull", "iou")

    def paint(self, sheet: Sheet) -> None:
        paint_beside(sheet, sheet.take_all_but(8.8, most=14), self.given.scene, self.sides)
        sheet.take(0.5)
        super().paint(sheet)

    def paint_pair(self, sheet: Sheet, pair: Pair) -> None:
        sheet.heading(verdict(pair))
        sheet.formulas(self.formulas(), size=1.2)
