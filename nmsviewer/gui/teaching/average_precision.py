"""The drawings of AP: the area under one curve, and COCO's mean of ten."""

from dataclasses import replace
from itertools import groupby

import numpy as np
from PySide6.QtCore import QPointF
from PySide6.QtGui import QPolygonF

from nmsviewer.evaluation.curves import ranked_list
from nmsviewer.evaluation.evaluator import Evaluator
from nmsviewer.evaluation.protocols import ANY
from nmsviewer.gui.state.results import ImageResult
from nmsviewer.gui.teaching.sheet import Axes, Drawing, Formula, Given, Sheet, grid
from nmsviewer.gui.theme import TRUE_POSITIVE, faded
from nmsviewer.model import Array

MATCH_IOUS = tuple(k / 20 for k in range(10, 20))
_TENTHS = np.arange(11) / 10
_TICKS = {k / 5: f"{k / 5:g}" for k in range(6)}


def envelope_at(levels: Array, recall: Array, precision: Array) -> Array:
    """Return the best precision at each level of recall or beyond it, or 0 if none is reached."""
    best = np.maximum.accumulate(np.append(precision, 0)[::-1])[::-1]
    heights: Array = best[np.searchsorted(recall, levels)]
    return heights


def _shade(axes: Axes, heights: Array, colour: str) -> None:
    """Shade bars of equal width, which together span the plot."""
    edges = np.linspace(0, 1, len(heights) + 1).repeat(2)
    outline = axes.points(edges, [0, *heights.repeat(2), 0])
    axes.sheet.shape(QPolygonF(outline), fill=faded(colour, 0.3))
    axes.sheet.line(outline[1:-1], colour, 2)


def _sum_of(heights: Array) -> str:
    """Return a sum with equal terms gathered: "2 × 1 + 0.571"."""
    runs = [(len([*run]), f"{height:.3g}") for height, run in groupby(heights.tolist()) if height]
    return " + ".join(f"{times} × {term}" if times > 1 else term for times, term in runs) or "0"


class Area(Drawing):
    """The ranked boxes as a PR curve, with the area under its envelope and its 11 points."""

    def __init__(self, given: Given) -> None:
        super().__init__(given)
        result, objects = given.result, len(given.result.dataset.require_truth())
        self.rows = ranked_list(result.dataset, result.outcome, result.scoring)
        self.recall = np.array([row.recall for row in self.rows])
        self.precision = np.array([row.precision for row in self.rows])
        self.bars = envelope_at(np.arange(1, objects + 1) / objects, self.recall, self.precision)
        self.marks = envelope_at(_TENTHS, self.recall, self.precision)

    def formulas(self) -> list[Formula]:
        last = self.rows[-1] if self.rows else None
        area, mean = (last.ap_all_points, last.ap_11_points) if last else (0, 0)
        return [
            (
                "AP",
                "the shaded area (all points)",
                f"({_sum_of(self.bars)}) / {len(self.bars)} = {area:.4f}",
            ),
            (
                "AP₁₁",
                "the mean height of the 11 rings",
                f"({_sum_of(self.marks)}) / 11 = {mean:.4f}",
            ),
        ]

    def paint(self, sheet: Sheet) -> None:
        title, theme = sheet.take(1.7), sheet.theme
        axes = Axes(sheet, sheet.inset(sheet.take_all_but(5.5, most=22), 2.4, 0.6, 0.8, 2.8))
        axes.ticks(_TICKS, _TICKS, "Recall")
        _shade(axes, self.bars, theme.accent)
        points, text = axes.points(self.recall, self.precision), "Precision, after each box"
        sheet.line(points, theme.muted)
        for mark in axes.points(_TENTHS, self.marks):
            sheet.dot(mark, theme.second, 0.45, ring=True)
        for rank, (row, point) in enumerate(zip(self.rows, points, strict=True), 1):
            if row.is_tp:
                sheet.dot(point, sheet.shade(TRUE_POSITIVE))
            else:
                sheet.cross(point)
            near = (
                sheet.pointer is not None and (sheet.pointer - point).manhattanLength() < sheet.em
            )
            if near or row.candidate == self.given.subject:
                tps = sum(earlier.is_tp for earlier in self.rows[:rank])
                ratios = f"precision {tps} / {rank}, recall {tps} / {len(self.bars)}"
                text = f"After the {row.score:.2f}: {ratios}"
                sheet.dot(point, theme.text, 0.7, ring=True)
        sheet.text(title, text, bold=True)
        sheet.formulas(self.formulas())


def _coco_curves(result: ImageResult) -> dict[float, Array]:
    """Return for each match IoU the precision at COCO's 101 recalls, as a mean over the classes."""
    evaluator = Evaluator(result.dataset, replace(result.scoring, protocol="coco"))
    ranking = evaluator.accumulate(evaluator.kept_of(result.outcome)).ranking
    protocol, objects = evaluator.protocol, evaluator.objects[ANY]
    fps_above = np.split(ranking.fps_above, ranking.tps.offsets[1:-1])

    def curve(config: int, label: int) -> Array:
        fps = fps_above[config * len(objects) + label]
        tps = np.arange(1, len(fps) + 1)
        return envelope_at(protocol.recall_points, tps / objects[label], tps / (tps + fps))

    return {
        iou: np.mean([curve(config, label) for label in np.flatnonzero(objects).tolist()], axis=0)
        for iou, config in zip(MATCH_IOUS, protocol.metrics["AP"].configs, strict=True)
    }


class TenCurves(Drawing):
    """The PR curve at each of COCO's ten match IoUs, and the mean of their areas."""

    def __init__(self, given: Given) -> None:
        super().__init__(given)
        self.curves = _coco_curves(given.result)
        self.aps = np.array([curve.mean() for curve in self.curves.values()])

    def formulas(self) -> list[Formula]:
        filled = f"{self.aps.sum():.3f} / 10 = {self.aps.mean():.3f}"
        return [("mAP@0.5:0.95", "sum of the ten APs / 10", filled)]

    def paint(self, sheet: Sheet) -> None:
        scoring, theme = self.given.result.scoring, sheet.theme
        sheet.heading("Precision against recall, at each match IoU")
        top, bottom = grid(sheet.take_all_but(4, most=19), 2, 5, sheet.em / 2)
        for cell, (iou, curve) in zip(top + bottom, self.curves.items(), strict=True):
            in_force = iou == scoring.match_iou
            plot = sheet.caption(sheet.inset(cell, 0, 1.4, 0, 0), [f"AP {curve.mean():.3f}"])
            title = QPointF(cell.center().x(), cell.top() + 0.7 * sheet.em)
            sheet.text_at(title, f"{iou:.2f}", theme.second if in_force else "", 1)
            _shade(Axes(sheet, plot), curve, theme.second if in_force else theme.accent)
            if in_force or sheet.is_under_pointer(cell):
                sheet.shape(plot, theme.text, width=1.5)
            sheet.buttons.append((cell, replace(scoring, match_iou=iou)))
        sheet.take(0.6)
        sheet.formulas(self.formulas(), size=1.2)
