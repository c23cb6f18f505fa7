"""The ranked list, and the drawings of AP: the area under one curve, and its two means."""

from dataclasses import dataclass, replace
from itertools import groupby

import numpy as np

from nmsviewer.evaluation import MatchStatus, Run
from nmsviewer.evaluation.evaluator import Evaluator
from nmsviewer.evaluation.protocols import ANY
from nmsviewer.lessons.drawing import Drawing, SceneRun
from nmsviewer.model import Array
from nmsviewer.model.arrays import argsort_descending
from nmsviewer.model.text import pluralize
from nmsviewer.present.figure import SMALL, Rect
from nmsviewer.present.looks import FALSE_POSITIVE, TRUE_POSITIVE, Pen
from nmsviewer.present.sheet import Axes, Formula, Sheet

_MATCH_IOUS = tuple(k / 20 for k in range(10, 20))
_TENTHS = np.arange(11) / 10
_MOST_LISTED = 11
_TICKS = {k / 5: f"{k / 5:g}" for k in range(6)}


@dataclass(frozen=True)
class RankedBox:
    """A kept box, and the metrics of the list that ends with it."""

    candidate: int
    score: float
    is_tp: bool
    precision: float
    recall: float
    ap_all_points: float
    ap_11_points: float


def ranked_list(run: Run) -> list[RankedBox]:
    """Return the kept boxes of all classes, best first, without the ignored ones.

    Empty when there is no object to find, since recall is then undefined.
    """
    if run.dataset.truth is None or not (objects := int((~run.truth.ignored).sum())):
        return []
    outcome, statuses = run.outcome, run.matches.status
    order = argsort_descending(outcome.scores)
    # envelope[h] is the best precision so far with h TPs or more.
    envelope = np.zeros(objects + 1)
    tps_at_tenths = np.searchsorted(np.arange(objects + 1) / objects, _TENTHS)
    rows, tps, areas = [], 0, (0.0, 0.0)
    for length, k in enumerate(order[statuses[order] != MatchStatus.IGNORED].tolist(), 1):
        if is_tp := bool(statuses[k] == MatchStatus.TP):
            tps += 1
            envelope[: tps + 1] = np.maximum(envelope[: tps + 1], tps / length)
            areas = float(envelope[1:].mean()), float(envelope[tps_at_tenths].mean())
        candidate, score = int(outcome.keep[k]), float(outcome.scores[k])
        rows.append(RankedBox(candidate, score, is_tp, tps / length, tps / objects, *areas))
    return rows


def _envelope_at(levels: Array, recall: Array, precision: Array) -> Array:
    """Return the best precision at each level of recall or beyond it, or 0 if none is reached."""
    best = np.maximum.accumulate(np.append(precision, 0)[::-1])[::-1]
    heights: Array = best[np.searchsorted(recall, levels)]
    return heights


def _shade(axes: Axes, heights: Array, colour: str) -> None:
    """Shade bars of equal width, which together span the plot."""
    edges = np.linspace(0, 1, len(heights) + 1).repeat(2)
    outline = axes.points(edges, [0, *heights.repeat(2), 0])
    axes.figure.shape(outline, fill=colour, opacity=0.3)
    axes.figure.line(outline[1:-1], pen=Pen(colour, 2))


def _sum_of(heights: Array) -> str:
    """Return a sum with equal terms gathered: "2 × 1 + 0.571"."""
    runs = [(len([*run]), f"{height:.3g}") for height, run in groupby(heights.tolist()) if height]
    return " + ".join(f"{times} × {term}" if times > 1 else term for times, term in runs) or "0"


class AreaDrawing(Drawing):
    """The ranked boxes as a PR curve, with the area under its envelope and its 11 points."""

    def __init__(self, run: SceneRun, subject: int | None) -> None:
        super().__init__(run, subject)
        objects = int(np.count_nonzero(~run.truth.ignored))
        self._rows = ranked_list(run)
        self._curve = np.reshape([(row.recall, row.precision) for row in self._rows], (-1, 2)).T
        self.bars = _envelope_at(np.arange(1, objects + 1) / objects, *self._curve)
        self.marks = _envelope_at(_TENTHS, *self._curve)

    def formulas(self) -> list[Formula]:
        last = self._rows[-1] if self._rows else None
        area, mean = (last.ap_all_points, last.ap_11_points) if last else (0, 0)
        of_bars = f"({_sum_of(self.bars)}) / {len(self.bars)} = {area:.4f}"
        of_marks = f"({_sum_of(self.marks)}) / 11 = {mean:.4f}"
        return [
            ("AP", "the shaded area (all points)", of_bars),
            ("AP₁₁", "the mean height of the 11 rings", of_marks),
        ]

    def _paint_list(self, sheet: Sheet, area: Rect) -> None:
        """Write the head of the ranked list, a column for each box."""
        names = "score", "", "precision", "recall"
        for (strip,), name in zip(area.grid(4, 1, 0), names, strict=True):
            sheet.text(strip, name, sheet.theme.muted, "start", size=SMALL)
        (columns,) = area.inset(4.2, 0, 0, 0).grid(1, _MOST_LISTED, 0.1)
        for column, row in zip(columns, self._rows, strict=False):
            kind, colour = ("TP", TRUE_POSITIVE) if row.is_tp else ("FP", FALSE_POSITIVE)
            sheet.shape(column, fill=sheet.theme.shade(colour), opacity=0.25)
            texts = f"{row.score:.2f}", kind, f"{row.precision:.2f}", f"{row.recall:.2f}"
            sheet.caption(column, *texts)

    def paint(self, sheet: Sheet) -> None:
        self._paint_list(sheet, sheet.take(4.8))
        heading, theme = sheet.take(1.7), sheet.theme
        axes = Axes(sheet, sheet.take_all_but(5.5, most=22).inset(2.4, 0.6, 0.8, 2.8))
        axes.ticks(_TICKS, _TICKS, "Recall")
        _shade(axes, self.bars, theme.accent)
        points, title, tps = axes.points(*self._curve), "Precision, after each box", 0
        sheet.line(points, pen=Pen(theme.muted))
        for mark in axes.points(_TENTHS, self.marks):
            sheet.dot(mark, theme.second, 0.45, ring=True)
        for rank, (row, point) in enumerate(zip(self._rows, points, strict=True), 1):
            tps += row.is_tp
            if row.is_tp:
                sheet.dot(point, theme.shade(TRUE_POSITIVE))
            else:
                sheet.flag(point)
            near = Rect.around([point - 0.7, point + 0.7])
            if near.holds(sheet.pointer) or row.candidate == self.subject:
                ratios = f"precision {tps} / {rank}, recall {tps} / {len(self.bars)}"
                title = f"After the {row.score:.2f}: {ratios}"
                sheet.dot(point, theme.text, 0.7, ring=True)
        sheet.text(heading, title, bold=True)
        sheet.formulas(self.formulas())


class ClassesDrawing(Drawing):
    """The PR curve of each class, and the mean of their areas."""

    def __init__(self, run: SceneRun, subject: int | None) -> None:
        super().__init__(run, subject)
        self._bars = {}
        for label in np.unique(run.truth.labels).tolist():
            alone = run.loaded.scoring_one_class(label)
            own = SceneRun(run.scene, alone, run.settings, run.scoring)
            self._bars[run.dataset.classes.names[label]] = AreaDrawing(own, None).bars

    def formulas(self) -> list[Formula]:
        aps = [bars.mean() for bars in self._bars.values()]
        filled = f"({' + '.join(f'{ap:.2f}' for ap in aps)}) / {len(aps)} = {np.mean(aps):.2f}"
        return [("mAP", "the mean of the classes' APs", filled)]

    def paint(self, sheet: Sheet) -> None:
        sheet.heading("Precision against recall, for each class")
        (cells,) = sheet.take_all_but(4, most=15).grid(1, len(self._bars), 1)
        for cell, (name, bars) in zip(cells, self._bars.items(), strict=True):
            lines = f"{name}: {pluralize(len(bars), 'object')}", f"AP {bars.mean():.2f}"
            plot = sheet.caption(cell, *lines).inset(0, 0.3, 0, 0.3)
            _shade(Axes(sheet, plot), bars, sheet.theme.accent)
        sheet.take(0.6)
        sheet.formulas(self.formulas(), size=1.2)


def _coco_curves(run: SceneRun) -> dict[float, Array]:
    """Return for each match IoU the precision at COCO's 101 recalls, as a mean over the classes."""
    evaluator = Evaluator(run.dataset, replace(run.scoring, protocol="coco"))
    ranking = evaluator.accumulate(run.kept.part).ranking
    protocol, objects = evaluator.protocol, evaluator.objects[ANY]
    fps_above = np.split(ranking.fps_above, ranking.tps.offsets[1:-1])

    def curve(config: int, label: int) -> Array:
        fps = fps_above[config * len(objects) + label]
        tps = np.arange(1, len(fps) + 1)
        return _envelope_at(protocol.recall_points, tps / objects[label], tps / (tps + fps))

    return {
        iou: np.mean([curve(config, label) for label in np.flatnonzero(objects).tolist()], axis=0)
        for iou, config in zip(_MATCH_IOUS, protocol.metrics["AP"].configs, strict=True)
    }


class TenCurvesDrawing(Drawing):
    """The PR curve at each of COCO's ten match IoUs, and the mean of their areas."""

    def __init__(self, run: SceneRun, subject: int | None) -> None:
        super().__init__(run, subject)
        self._curves = _coco_curves(run)
        self.aps = np.array([curve.mean() for curve in self._curves.values()])

    def formulas(self) -> list[Formula]:
        filled = f"{self.aps.sum():.3f} / 10 = {self.aps.mean():.3f}"
        return [("mAP@0.5:0.95", "sum of the ten APs / 10", filled)]

    def paint(self, sheet: Sheet) -> None:
        scoring, theme = self.run.scoring, sheet.theme
        sheet.heading("Precision against recall, at each match IoU")
        top, bottom = sheet.take_all_but(4, most=19).grid(2, 5, 0.5)
        for cell, (iou, curve) in zip(top + bottom, self._curves.items(), strict=True):
            in_force = iou == scoring.match_iou
            plot = sheet.caption(cell.inset(0, 1.4, 0, 0), f"AP {curve.mean():.3f}")
            title = cell._replace(bottom=plot.top)
            sheet.text(title, f"{iou:.2f}", theme.second if in_force else "")
            _shade(Axes(sheet, plot), curve, theme.second if in_force else theme.accent)
            if in_force or cell.holds(sheet.pointer):
                sheet.shape(plot, pen=Pen(theme.text, 1.5))
            sheet.buttons.append((cell, replace(scoring, match_iou=iou)))
        sheet.take(0.6)
        sheet.formulas(self.formulas(), size=1.2)
