"""The drawings of counts: TP, FP and FN, the confusion matrix, and a heat map of thresholds."""

from dataclasses import replace
from functools import lru_cache
from itertools import product
from math import comb

from nmsviewer.evaluation import confusion_matrix
from nmsviewer.lessons.drawing import Drawing, SceneRun, paint_outcome
from nmsviewer.model import Dataset, Scoring, Settings
from nmsviewer.model.scene import Scene
from nmsviewer.present.figure import SMALL, Rect
from nmsviewer.present.looks import DASHED, FALSE_POSITIVE, MISSED, TRUE_POSITIVE, Pen
from nmsviewer.present.sheet import Formula, Sheet

_LEVELS = (0.1, 0.3, 0.5, 0.7, 0.9)
"""The score thresholds of the heat map, and its NMS IoUs."""


@lru_cache(maxsize=1)
def _cell_runs(
    scene: Scene, image: Dataset, settings: Settings, scoring: Scoring
) -> dict[tuple[float, float], SceneRun]:
    """Return the run of each cell of the heat map. The sliders leave these as they are."""
    run = SceneRun(scene, image, settings, scoring)
    return {(score, iou): run.under(score=score, iou=iou) for score in _LEVELS for iou in _LEVELS}


def _ratio(name: str, formula: str, above: int, *below: int) -> Formula:
    value = f"{above / sum(below):.3f}" if sum(below) else "undefined"
    return name, formula, f"{above} / ({' + '.join(map(str, below))}) = {value}"


def _f1(tp: int, fp: int, fn: int) -> Formula:
    return _ratio("F1", "2 TP / (2 TP + FP + FN)", 2 * tp, 2 * tp, fp, fn)


def _table(sheet: Sheet, area: Rect, rows: list[str], columns: list[str]) -> list[list[Rect]]:
    """Write the headings of a table, and return its cells."""
    cells = area.inset(6.5, 1.4, 0, 0.5).grid(len(rows), len(columns), 0.2)
    for title, (cell, *_) in zip(rows, cells, strict=True):
        sheet.text(cell._replace(left=area.left, right=area.left + 6), title, anchor="end")
    for title, cell in zip(columns, cells[0], strict=True):
        sheet.text(cell._replace(top=area.top, bottom=area.top + 1.3), title)
    return cells


class CountsDrawing(Drawing):
    """The two-by-two table whose fourth cell, TN, cannot be counted, and the ratios of the rest."""

    @property
    def possible_boxes(self) -> int:
        """How many boxes with whole coordinates fit in the scene."""
        width, height = self.run.scene.size
        return comb(width + 1, 2) * comb(height + 1, 2)

    def formulas(self) -> list[Formula]:
        tp, fp, fn = self.run.counts
        return [
            _ratio("Precision", "TP / (TP + FP)", tp, tp, fp),
            _ratio("Recall", "TP / (TP + FN)", tp, tp, fn),
            _f1(tp, fp, fn),
            _ratio("Accuracy", "TP / (TP + FP + FN)", tp, tp, fp, fn),
        ]

    def paint(self, sheet: Sheet) -> None:
        area, muted = sheet.take_all_but(11, most=14), sheet.theme.muted
        (tp, fn), (fp, tn) = _table(sheet, area, ["an object", "no object"], ["a box", "no box"])
        cells = ("TP", tp, TRUE_POSITIVE), ("FP", fp, FALSE_POSITIVE), ("FN", fn, MISSED)
        for (name, cell, colour), count in zip(cells, self.run.counts, strict=True):
            shade = sheet.theme.shade(colour)
            sheet.shape(cell, pen=Pen(shade, 1.5), fill=shade, opacity=0.2)
            sheet.text(cell, f"{name} {count}", size=1.7, bold=True)
        sheet.shape(tn, pen=Pen(muted, 1, DASHED))
        lines = f"{self.possible_boxes:,}", "boxes could be drawn"
        above = sheet.caption(tn.inset(0.3, 0.2, 0.3, 0.4), *lines, colour=muted)
        sheet.text(above, "no TN", muted, size=1.3, bold=True)
        sheet.formulas(self.formulas())


class ConfusionDrawing(Drawing):
    """The confusion matrix, and one class's precision and recall from its column and its row."""

    def __init__(self, run: SceneRun, subject: int | None) -> None:
        super().__init__(run, subject)
        self.matrix = confusion_matrix(run)
        self._label = 0 if subject is None else int(run.dataset.candidates.labels[subject])

    def formulas(self) -> list[Formula]:
        return self._formulas_of(self._label)

    def _formulas_of(self, label: int) -> list[Formula]:
        row, column = self.matrix[label].tolist(), self.matrix[:, label].tolist()
        return [
            _ratio("Precision", "diagonal / sum of its column", row[label], *column),
            _ratio("Recall", "diagonal / sum of its row", row[label], *row),
        ]

    def paint(self, sheet: Sheet) -> None:
        names, theme = [*self.run.dataset.classes.names, "background"], sheet.theme
        sheet.heading("Rows are true, columns predicted")
        cells = _table(sheet, sheet.take_all_but(7.2, most=18), names, names)
        background, label = len(cells) - 1, self._label
        for true, predicted in product(range(len(cells)), repeat=2):
            cell, count = cells[true][predicted], int(self.matrix[true, predicted])
            if true == predicted == background:
                sheet.text(cell, "no TN", theme.muted, size=SMALL)
                continue
            if count:
                error = MISSED if predicted == background else FALSE_POSITIVE
                colour = theme.shade(TRUE_POSITIVE if true == predicted else error)
                opacity = 0.1 + 0.4 * count / self.matrix.max()
                sheet.shape(cell, pen=Pen(theme.line), fill=colour, opacity=opacity)
                sheet.text(cell, str(count), size=1.3, bold=True)
            else:
                sheet.shape(cell, pen=Pen(theme.line), fill=theme.field)
                sheet.text(cell, "0", theme.muted, size=1.3)
            if cell.holds(sheet.pointer):
                label = predicted if true == background else true
        for band in (cells[label], [row[label] for row in cells]):
            sheet.shape(Rect.around(band), pen=Pen(theme.text, 2))
        sheet.heading(f"Class {names[label]}")
        sheet.formulas(self._formulas_of(label))


class ThresholdsDrawing(Drawing):
    """F1 for each score threshold and NMS IoU, and the scene at each corner of that heat map."""

    def __init__(self, run: SceneRun, subject: int | None) -> None:
        super().__init__(run, subject)
        off_the_axes = replace(run.settings, score=0, iou=0)
        self.runs = _cell_runs(run.scene, run.dataset, off_the_axes, run.scoring)

    def formulas(self) -> list[Formula]:
        return [_f1(*self.run.counts)]

    def paint(self, sheet: Sheet) -> None:
        area = sheet.take_all_but(4.6, most=22)
        side, low, high = 0.24 * area.width, _LEVELS[0], _LEVELS[-1]
        shown = self._paint_map(sheet, area.inset(side + 2.2, 1.8, side + 0.6, 2.8))
        for (row,), iou in zip(area.grid(2, 1, 0.5), (high, low), strict=True):
            left, right = row._replace(right=row.left + side), row._replace(left=row.right - side)
            for corner, score in ((left, low), (right, high)):
                run = self.runs[score, iou]
                picture = sheet.caption(corner, f"score {score}, IoU {iou}", run.caption)
                paint_outcome(sheet, picture, run)
        sheet.take(0.2)
        sheet.heading(f"At score {shown.settings.score:g} and NMS IoU {shown.settings.iou:g}")
        sheet.formulas([_f1(*shown.counts)])

    def _paint_map(self, sheet: Sheet, area: Rect) -> SceneRun:
        """Paint the heat map, and return the run of the cell under the pointer, or else our own."""
        theme, shown, cells = sheet.theme, self.run, area.grid(len(_LEVELS), len(_LEVELS), 0.07)
        for row, iou in zip(cells, reversed(_LEVELS), strict=True):
            sheet.text((area.left - 1, row[0].centre[1]), str(iou), theme.muted, size=SMALL)
            for cell, score in zip(row, _LEVELS, strict=True):
                run = self.runs[score, iou]
                tp, fp, fn = run.counts
                f1, in_force = 2 * tp / max(2 * tp + fp + fn, 1), run.settings == self.run.settings
                sheet.shape(cell, fill=theme.accent, opacity=0.05 + 0.65 * f1**2)
                sheet.text(cell, f"{f1:.2f}", size=SMALL, bold=in_force)
                sheet.buttons.append((cell, run.settings))
                if cell.holds(sheet.pointer):
                    shown = run
                if in_force or shown is run:
                    sheet.shape(cell.inset(0.07, 0.07, 0.07, 0.07), pen=Pen(theme.text, 2))
        for cell, score in zip(cells[-1], _LEVELS, strict=True):
            sheet.text((cell.centre[0], area.bottom + 0.8), str(score), theme.muted, size=SMALL)
        middle = area.centre[0]
        sheet.text((middle, area.bottom + 2), "score across, NMS IoU up", theme.muted, size=SMALL)
        sheet.text((middle, area.top - 1), "F1", size=1.1)
        return shown
