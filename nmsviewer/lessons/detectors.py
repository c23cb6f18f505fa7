"""The drawings of NMS's place in a detector: its input, its cost, and doing without it."""

from dataclasses import replace
from functools import cache, lru_cache
from typing import NamedTuple

import numpy as np

from nmsviewer.lessons.drawing import Drawing, SceneRun, Thumbnail, paint_beside
from nmsviewer.model import Array, Outcome, Settings
from nmsviewer.model.geometry import box_iou
from nmsviewer.present.figure import SMALL, Rect
from nmsviewer.present.looks import DASH_DOT, DASHED, DOTTED, PILE_COLOURS, Look, Pen
from nmsviewer.present.scene import Drawn, draw_boxes, draw_silhouettes
from nmsviewer.present.sheet import Axes, Formula, Sheet
from nmsviewer.suppression import suppress

SIZES = (100, 300, 1000, 3000, 8400, 25_200)
"""The last two are what YOLOv8 and YOLOv5 give for an image of 640 x 640."""
USUAL_SIZE = 8400
CAP = 300
FLOPS_PER_IOU = 13
"""9 for the intersection, 2 for the union, a division and a comparison."""
_DECADES = 8


class AnchorsDrawing(Drawing):
    """The centres of the scene's boxes as a grid, with the boxes of one cell."""

    def __init__(self, run: SceneRun, subject: int | None) -> None:
        super().__init__(run, subject)
        self._centres = run.dataset.candidates.outlines.mean(axis=1).round()

    def formulas(self) -> list[Formula]:
        cells, boxes = len(np.unique(self._centres, axis=0)), len(self._centres)
        return [
            ("Here", "cells × anchors", f"{cells} × {boxes / max(cells, 1):.3g} = {boxes}"),
            ("YOLOv5", "three finer grids × anchors", "(80² + 40² + 20²) × 3 = 25,200"),
        ]

    def paint(self, sheet: Sheet) -> None:
        candidates, theme = self.run.dataset.candidates, sheet.theme
        sheet.heading("The grid, and the anchors of one cell")
        area = sheet.take_all_but(6, most=20)
        picture = Thumbnail(sheet, area, [0, 0, *self.run.scene.size])
        draw_silhouettes(sheet, self.run.scene, picture.place)
        for point in (points := picture.place(self._centres)):
            sheet.dot(point, theme.text, 0.12)
        if len(points):
            at = sheet.pointer if area.holds(sheet.pointer) else points[self.subject or 0]
            nearest = points[np.linalg.norm(points - at, axis=1).argmin()]
            own = np.flatnonzero((points == nearest).all(axis=1))
            shapes, scores = candidates.shapes, candidates.scores
            boxes = [
                Drawn(Look.KEPT, picture.place(shapes[k]), f"{scores[k]:.2f}", hue)
                for k, hue in zip(own, PILE_COLOURS, strict=False)
            ]
            draw_boxes(sheet, area, boxes)
        sheet.take(0.4)
        sheet.formulas(self.formulas())


class NmsCost(NamedTuple):
    """The comparisons of standard NMS on one image, alone and with each saving."""

    plain: int
    score_cut: int
    cap: int
    spatial_index: int


@cache
def generated_boxes(count: int) -> tuple[Array, Array]:
    """Return xyxy boxes and scores: ten boxes around each object, most with a low score."""
    random = np.random.default_rng(count)
    centres = random.uniform(0, 60 * np.sqrt(count / 10), (count // 10, 2)).repeat(10, axis=0)
    boxes = np.hstack([centres - 20, centres + 20]) + random.normal(0, 3, (count, 4))
    return boxes, random.random(count) ** 8


def plain_comparisons(outcome: Outcome) -> int:
    """Return how many IoUs the textbook loop computes, for an outcome of one class.

    A box is compared with each pick up to the one that removes it, or until it is picked.
    """
    turn, picks = np.zeros(len(outcome.fate), np.int64), len(outcome.keep)
    turn[outcome.keep] = np.arange(1, picks + 1)
    return int(turn[outcome.by[outcome.by >= 0]].sum()) + picks * (picks - 1) // 2


@lru_cache(maxsize=256)
def _outcome(count: int, score: float, iou: float, cap: int | None = None) -> Outcome:
    return suppress(*generated_boxes(count), settings=Settings(score=score, iou=iou, top_k=cap))


def measure_cost(count: int, score: float, iou: float) -> NmsCost:
    """Return what NMS costs on `count` generated boxes."""
    runs = _outcome(count, -1, iou), _outcome(count, score, iou), _outcome(count, -1, iou, CAP)
    plain, score_cut, cap = map(plain_comparisons, runs)
    return NmsCost(plain, score_cut, cap, runs[0].comparisons)


def _across(size: float) -> float:
    return float(np.log(size / SIZES[0]) / np.log(SIZES[-1] / SIZES[0]))


class CostDrawing(Drawing):
    """Comparisons against the number of boxes, and their FLOPs."""

    def __init__(self, run: SceneRun, subject: int | None) -> None:
        super().__init__(run, subject)
        score, iou = run.settings.score, run.settings.iou
        self.measured = {size: measure_cost(size, score, iou) for size in SIZES}

    def formulas(self, size: int = USUAL_SIZE) -> list[Formula]:
        ious = self.measured[size].score_cut
        flops = f"{FLOPS_PER_IOU} × {ious:,} = {FLOPS_PER_IOU * ious / 1e6:.1f} million"
        return [("FLOPs", f"{FLOPS_PER_IOU} × the IoUs at this score threshold", flops)]

    def paint(self, sheet: Sheet) -> None:
        theme, heading = sheet.theme, sheet.take(1.7)
        axes = Axes(sheet, sheet.take_all_but(3, most=20).inset(3.6, 0.5, 8.5, 2.8))
        powers = {0: "1", 2: "100", 4: "10 k", 6: "1 M", 8: "100 M"}
        sizes = {_across(size): f"{size:,}" for size in (100, 1000, 10_000)}
        axes.ticks(sizes, {k / _DECADES: text for k, text in powers.items()}, "Generated boxes")
        size = USUAL_SIZE
        if (pointer := sheet.pointer) and axes.area.holds(pointer):
            size = min(SIZES, key=lambda one: abs(axes.at(_across(one), 0)[0] - pointer[0]))
        sheet.line(axes.points([_across(size)] * 2, [0, 1]), pen=Pen(theme.muted))
        sheet.text(heading, f"IoUs computed for {size:,} boxes", anchor="start", bold=True)
        curves = {
            "plain loop": Pen(theme.bad, 2.5),
            f"score > {self.run.settings.score:g}": Pen(theme.second, 2.5, DASHED),
            f"best {CAP}": Pen(theme.good, 2.5, DOTTED),
            "spatial index": Pen(theme.accent, 2.5, DASH_DOT),
        }
        for column, (name, pen) in enumerate(curves.items()):
            counts = np.array([at[column] for at in self.measured.values()])
            points = axes.points([*map(_across, SIZES)], np.log10(counts.clip(min=1)) / _DECADES)
            sheet.line(points, pen=pen)
            sheet.dot(points[SIZES.index(size)], pen.colour)
            x, y = axes.at(1, 1 - column / 4)
            sheet.key((x + 0.5, y + 0.6), name, pen)
            count = f"{self.measured[size][column]:,}"
            sheet.text((x + 2.6, y + 1.7), count, anchor="start", size=SMALL, bold=True)
        sheet.formulas(self.formulas(size))


class OneToOneDrawing(Drawing):
    """The scene under NMS, and with only the boxes that one-to-one matching would train."""

    def __init__(self, run: SceneRun, subject: int | None) -> None:
        from scipy.optimize import linear_sum_assignment  # it takes long to import

        super().__init__(run, subject)
        found, truth = run.dataset.candidates, run.truth
        scores = found.scores * (truth.labels[:, None] == found.labels)
        self._costs = (1 - scores) + (1 - box_iou(truth.boxes, found.boxes))
        objects, boxes = linear_sum_assignment(self._costs)
        self.matched = [*zip(objects.tolist(), boxes.tolist(), strict=True)]
        """Each object, with the candidate that the Hungarian method gives it."""
        trained = replace(run.dataset, candidates=found[np.sort(boxes)])
        title = "One-to-many, no NMS" if run.settings.method == "none" else "One-to-many, with NMS"
        alone = SceneRun(run.scene, trained, run.settings, run.scoring).under(method="none")
        self.sides = {title: run, "One-to-one, no NMS": alone}

    def formulas(self) -> list[Formula]:
        costs = [self._costs[cell] for cell in self.matched]
        filled = f"{' + '.join(f'{cost:.2f}' for cost in costs) or 0} = {sum(costs):.2f}"
        return [("Least cost", "sum of (1 − score) + (1 − IoU)", filled)]

    def paint(self, sheet: Sheet) -> None:
        height = 1.6 * (min(len(self._costs), 4) + 1)
        paint_beside(sheet, sheet.take_all_but(height + 5, most=15), self.sides)
        sheet.take(0.3)
        sheet.heading("The cost of each box for each object")
        self._paint_costs(sheet, sheet.take(height))
        sheet.take(0.2)
        sheet.formulas(self.formulas())

    def _paint_costs(self, sheet: Sheet, area: Rect) -> None:
        image, theme = self.run.dataset, sheet.theme
        scores, labels = image.candidates.scores, image.require_truth().labels
        names = [f"{image.classes.names[label]} {k}" for k, label in enumerate(labels, 1)]
        cells = area.inset(5, 0, 0, 0).grid(len(names) + 1, max(len(scores), 1), 0.07)
        for name, (cell, *_) in zip(["score", *names], cells, strict=True):
            heading = cell._replace(left=area.left, right=area.left + 4.6)
            sheet.text(heading, name, theme.muted, "end", size=SMALL)
        for box, score in enumerate(scores):
            sheet.text(cells[0][box], f"{score:.2f}", theme.muted, size=SMALL)
            for gt, cost in enumerate(self._costs[:, box]):
                cell, taken = cells[gt + 1][box], (gt, box) in self.matched
                fill, opacity = (theme.accent, 0.4) if taken else (theme.field, 1)
                sheet.shape(cell, pen=Pen(theme.line), fill=fill, opacity=opacity)
                sheet.text(cell, f"{cost:.2f}", size=SMALL, bold=taken)
        if self.subject is not None:
            column = Rect.around([row[self.subject] for row in cells])
            sheet.shape(column, pen=Pen(theme.text, 1.5))
