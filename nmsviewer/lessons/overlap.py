"""The drawings of a pair of boxes: their overlap, its NumPy code, decay, tiles and rotation."""

from abc import abstractmethod
from dataclasses import replace

import numpy as np

from nmsviewer.lessons.drawing import Drawing, SceneRun, Thumbnail, paint_beside
from nmsviewer.model import Array
from nmsviewer.model.geometry import box_area
from nmsviewer.model.text import format_number
from nmsviewer.present.figure import SMALL, Rect
from nmsviewer.present.looks import DASHED, DOTTED, SHARED, SUBJECT, UNION, Look, Pen
from nmsviewer.present.pair import Pair, format_size, pair_of, partner_of, plot_decay
from nmsviewer.present.scene import draw_silhouettes
from nmsviewer.present.sheet import FORMULA_HEIGHT, Formula, Sheet
from nmsviewer.present.steps import Phase


class _PairDrawing(Drawing):
    """A drawing of the subject, and of the box that the canvas pairs it with."""

    def __init__(self, run: SceneRun, subject: int | None) -> None:
        super().__init__(run, subject)
        self.pair: Pair | None = None
        if subject is not None:
            self.pair = pair_of(run, subject, partner_of(run, subject))

    def formulas(self) -> list[Formula]:
        return self.formulas_of(self.pair) if self.pair else []

    def paint(self, sheet: Sheet) -> None:
        if self.pair:
            self.paint_pair(sheet, self.pair)
        else:
            hint = "Select a box that NMS compares with another."
            sheet.text(sheet.free, hint, sheet.theme.muted)

    @abstractmethod
    def formulas_of(self, pair: Pair) -> list[Formula]:
        """Return the formulas, now that there is a pair."""

    def paint_pair(self, sheet: Sheet, pair: Pair) -> None:
        """Write what the pick did to the other box, and the formulas."""
        sheet.heading(pair.verdict())
        sheet.formulas(self.formulas(), size=1.2)


def _ratios(pair: Pair, *overlaps: str) -> list[Formula]:
    """Return a pair's formula under each of some overlaps, whichever is in force."""
    each = (replace(pair.settings, overlap=overlap) for overlap in overlaps)
    return [replace(pair, settings=settings).ratio() for settings in each]


class OverlapDrawing(_PairDrawing):
    """The terms of IoU, IoS or DIoU, each as a picture, above the formula."""

    def formulas_of(self, pair: Pair) -> list[Formula]:
        return pair.formulas()

    def paint_pair(self, sheet: Sheet, pair: Pair) -> None:
        formulas, shade = self.formulas(), sheet.theme.shade
        terms = [
            ("intersection", format_size(pair.shared)),
            (pair.whole_name, format_size(pair.whole)),
        ]
        if pair.beta:
            d, c = pair.distances
            terms.append((f"d = {d}", f"c = {c}"))
        sheet.heading(pair.verdict())
        row = sheet.take_all_but(3.6 * len(formulas) + 1, most=30 / len(terms))
        for term, cell in enumerate(row.grid(1, len(terms), 0.5)[0]):
            picture = Thumbnail(sheet, sheet.caption(cell, *terms[term]), pair.boxes)
            a, b = map(picture.place, pair.corners)
            if term == 0:
                sheet.shape(a, fill=shade(SHARED), opacity=0.55, within=b)
            elif term == 1:
                divisors = [*map(picture.place, pair.divisors)]
                sheet.shape(*divisors, fill=shade(UNION), opacity=0.45)
                if len(divisors) == 2:  # their overlap has left a hole
                    sheet.shape(a, fill=shade(UNION), opacity=0.45, within=b)
            for outline, width in ((a, 2.2), (b, 1)):  # the better box is the bold one
                sheet.shape(outline, pen=Pen(shade(SUBJECT), width))
            if term == 2:
                _paint_distances(sheet, a, b)
        sheet.take(1)
        sheet.formulas(formulas, size=1.3)


def _paint_distances(sheet: Sheet, a: Array, b: Array) -> None:
    around, theme = Rect.around([a, b]), sheet.theme
    sheet.shape(around, pen=Pen(theme.muted, 1, DOTTED))
    sheet.line(np.array(around), pen=Pen(theme.accent, 2))
    near_end = around.right - 0.1 * around.width, around.bottom - 0.1 * around.height - 0.9
    sheet.text(near_end, "c", theme.accent)
    centres = Rect.around(a).centre, Rect.around(b).centre
    sheet.line(centres, pen=Pen(theme.second, 3))
    sheet.text((centres[1][0], centres[1][1] - 0.9), "d", theme.second)
    for centre in centres:
        sheet.dot(centre, theme.second, 0.18)


class DecayDrawing(_PairDrawing):
    """What hard, linear and Gaussian NMS multiply a score by, with a dot for each box affected."""

    def formulas_of(self, pair: Pair) -> list[Formula]:
        score, factor = float(pair.image.candidates.scores[pair.tested]), pair.factor
        filled = f"{score:.2f} × {format_number(factor)} = {format_number(score * factor)}"
        return [*pair.formulas(), ("new score", "score × factor", filled)]

    def paint_pair(self, sheet: Sheet, pair: Pair) -> None:
        formulas = self.formulas()
        sheet.heading("The factor of the lower score")
        plot_decay(sheet, sheet.take_all_but(FORMULA_HEIGHT * len(formulas), most=20), pair)
        sheet.formulas(formulas)


class SeamDrawing(_PairDrawing):
    """What the detector finds in each tile, and a pair's IoU beside its IoS."""

    def formulas_of(self, pair: Pair) -> list[Formula]:
        return _ratios(pair, "iou", "ios")

    def paint_pair(self, sheet: Sheet, pair: Pair) -> None:
        scene = self.run.scene
        sheet.heading("What the detector sees")
        (cells,) = sheet.take_all_but(8.8, most=16).grid(1, len(scene.tiles), 1)
        for tile, (bounds, cell) in enumerate(zip(scene.tiles, cells, strict=True)):
            picture = Thumbnail(sheet, sheet.caption(cell, f"tile {tile + 1}"), bounds)
            sheet.shape(picture.place(bounds), pen=Pen(sheet.theme.second, 1, DASHED))
            seen = Rect.around(picture.place(bounds)).inset(-0.15, -0.15, -0.15, -0.15)
            draw_silhouettes(sheet, scene, picture.place, within=seen)
            for found in (found for found in scene.boxes if found.tile == tile):
                sheet.shape(picture.place(found.box), pen=sheet.theme.pen(Look.KEPT), within=seen)
        sheet.take(0.5)
        super().paint_pair(sheet, pair)


class HullsDrawing(_PairDrawing):
    """NMS on the upright hulls of rotated boxes, beside NMS on the boxes themselves."""

    def __init__(self, run: SceneRun, subject: int | None) -> None:
        super().__init__(run, subject)
        self.sides = {
            "NMS on upright hulls": run.under(overlap="hull"),
            "Rotated NMS": run.under(overlap="iou"),
        }

    def formulas_of(self, pair: Pair) -> list[Formula]:
        return _ratios(pair, "hull", "iou")

    def paint(self, sheet: Sheet) -> None:
        paint_beside(sheet, sheet.take_all_but(8.8, most=14), self.sides)
        sheet.take(0.5)
        super().paint(sheet)


CODE = (
    ("area = (boxes[:, 2:] - boxes[:, :2]).prod(axis=1)", Phase.SORT, ""),
    ("keep, order = [], np.argsort(-scores)", Phase.SORT, ""),
    ("while order.size:", Phase.REPEAT, ""),
    ("    i, rest = order[0], order[1:]", Phase.PICK, ""),
    ("    keep.append(i)", Phase.PICK, ""),
    ("    low = np.maximum(boxes[i, :2], boxes[rest, :2])", Phase.MEASURE, ""),
    ("    high = np.minimum(boxes[i, 2:], boxes[rest, 2:])", Phase.MEASURE, ""),
    ("    w, h = np.maximum(0, high - low).T", Phase.MEASURE, "trap 1"),
    ("    iou = w * h / (area[i] + area[rest] - w * h)", Phase.MEASURE, ""),
    ("    inds = np.where(iou <= nms_iou)[0]", Phase.REMOVE, ""),
    ("    order = order[inds + 1]", Phase.REMOVE, "trap 2"),
)
"""Each line, the phase of the step-through that it belongs to, and a note."""


class CodeDrawing(Drawing):
    """The loop, and the intersection of two boxes from their coordinates."""

    @property
    def _pair(self) -> list[int]:
        """The pick and the next in the queue or, with no step on show, the best and the subject."""
        if self.step_view:
            return self.step_view.step.queue[:2].tolist() if self.step_view.step else []
        return [0, self.subject or 1][: len(self.run.dataset.candidates)]

    @property
    def _trap(self) -> Array | None:
        """The pair's `low` and `high`, if the answer is on show and they enclose a false area."""
        if not self.answered or len(self._pair) < 2:
            return None
        boxes = self.run.dataset.candidates.boxes[self._pair]
        low, high = boxes[:, :2].max(axis=0), boxes[:, 2:].min(axis=0)
        return np.array([low, high]) if (high < low).all() else None

    def formulas(self) -> list[Formula]:
        if len(self._pair) < 2:
            return []
        a, b = self.run.dataset.candidates.boxes[self._pair]
        sides = np.minimum(a[2:], b[2:]) - np.maximum(a[:2], b[:2])
        filled = [
            f"min({a[k + 2]:g}, {b[k + 2]:g}) − max({a[k]:g}, {b[k]:g}) = {sides[k]:g}"
            for k in (0, 1)
        ]
        w, h = sides.clip(min=0)
        last = "w × h", "max(0, across) × max(0, down)", f"{w:g} × {h:g} = {w * h:,.0f}"
        if self._trap is not None:
            false = sides.prod()
            iou = false / (box_area(a) + box_area(b) - false)
            last = "trap 1", "across × down, in red", f"{false:,.0f}, for an IoU of {iou:.2f}"
        return [
            ("across", "lesser x2 − greater x1", filled[0].replace("-", "−")),
            ("down", "lesser y2 − greater y1", filled[1].replace("-", "−")),
            last,
        ]

    def paint(self, sheet: Sheet) -> None:
        theme, phase = sheet.theme, self.step_view.phase if self.step_view else None
        for line, own_phase, note in CODE:
            row = sheet.take(1.18)
            sheet.shape(row, fill=theme.selected if own_phase is phase else theme.field)
            indent = 0.4 + 1.2 * line.startswith(" ")
            sheet.text(row.inset(indent, 0, 0.3, 0), line.strip(), anchor="start", size=0.95)
            sheet.text(row.inset(0, 0, 0.4, 0), note, theme.bad, "end", size=SMALL, bold=True)
        if formulas := self.formulas():
            sheet.take(0.3)
            scores = self.run.dataset.candidates.scores[self._pair]
            sheet.heading("The intersection of the {:.2f} and the {:.2f}".format(*scores))
            sheet.formulas(formulas)
        if self._trap is not None:
            boxes = self.run.dataset.candidates.boxes[self._pair]
            picture = Thumbnail(sheet, sheet.take_all_but(0, most=12), boxes)
            sheet.shape(picture.place(Rect.around(self._trap)), fill=theme.bad, opacity=0.6)
            sheet.shape(*map(picture.place, boxes), pen=theme.pen(Look.KEPT))
