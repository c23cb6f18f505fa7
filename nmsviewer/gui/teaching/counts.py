"""The drawings of counts: TP, FP and FN, the confusion matrix, and a heat map of thresholds."""

from dataclasses import replace
from functools import lru_cache
from itertools import product
from math import comb
from typing import Any

from PySide6.QtCore import QPointF, QRectF
from PySide6.QtGui import QColor

from nmsviewer.evaluation import confusion_matrix
from nmsviewer.gui.state.results import ImageResult
from nmsviewer.gui.teaching.sheet import (
    DASHED,
    RIGHT,
    SMALL,
    Drawing,
    Formula,
    Given,
    Sheet,
    format_counts,
    format_ratio,
    grid,
    metrics_of,
    paint_outcome,
    run,
)
from nmsviewer.gui.theme import FALSE_POSITIVE, MISSED, TRUE_POSITIVE, faded
from nmsviewer.model import Dataset, Scoring, Settings

LEVELS = (0.1, 0.3, 0.5, 0.7, 0.9)
"""The score thresholds of the heat map, and its NMS IoUs."""


def _ratio(name: str, formula: str, above: int, *below: int) -> Formula:
    value = format_ratio(above / sum(below) if sum(below) else None)
    return name, formula, f"{above} / ({' + '.join(map(str, below))}) = {value}"


def ratios(tp: int, fp: int, fn: int) -> list[Formula]:
    """Return the formulas of precision, recall, F1 and accuracy."""
    return [
        _ratio("Precision", "TP / (TP + FP)", tp, tp, fp),
        _ratio("Recall", "TP / (TP + FN)", tp, tp, fn),
        _ratio("F1", "2 TP / (2 TP + FP + FN)", 2 * tp, 2 * tp, fp, fn),
        _ratio("Accuracy", "TP / (TP + FP + FN)", tp, tp, fp, fn),
    ]


def _table(sheet: Sheet, area: QRectF, rows: list[str], columns: list[str]) -> list[list[QRectF]]:
    """Write the headings of a table, and return its cells."""
    cells = grid(sheet.inset(area, 6.5, 1.4, 0, 0.5), len(rows), len(columns), sheet.em / 5)
    for title, (cell, *_) in zip(rows, cells, strict=True):
        sheet.text(QRectF(area.left(), cell.top(), 6 * sheet.em, cell.height()), title, "", RIGHT)
    for title, cell in zip(columns, cells[0], strict=True):
        sheet.text(QRectF(cell.left(), area.top(), cell.width(), 1.3 * sheet.em), title)
    return cells


class Counts(Drawing):
    """The two-by-two table whose fourth cell, TN, cannot be counted, and the ratios of the rest."""

    def __init__(self, given: Given) -> None:
        super().__init__(given)
        metrics = metrics_of(given.result)
        self.tp, self.fp, self.fn = metrics["tp"], metrics["fp"], metrics["fn"]
        width, height = given.scene.size
        self.possible_boxes = comb(width + 1, 2) * comb(height + 1, 2)

    def formulas(self) -> list[Formula]:
        return ratios(self.tp, self.fp, self.fn)

    def paint(self, sheet: Sheet) -> None:
        area, muted = sheet.take_all_but(11, most=14), sheet.theme.muted
        (tp, fn), (fp, tn) = _table(sheet, area, ["an object", "no object"], ["a box", "no box"])
        for cell, text, colour in (
            (tp, f"TP {self.tp}", TRUE_POSITIVE),
            (fp, f"FP {self.fp}", FALSE_POSITIVE),
            (fn, f"FN {self.fn}", MISSED),
        ):
            sheet.shape(cell, sheet.shade(colour), faded(sheet.shade(colour), 0.2), width=1.5)
            sheet.text(cell, text, size=1.7, bold=True)
        sheet.shape(tn, muted, style=DASHED)
        lines = [f"{self.possible_boxes:,}", "boxes could be drawn"]
        sheet.text(
            sheet.caption(sheet.inset(tn, 0.3, 0.2, 0.3, 0.4), lines, muted),
            "no TN",
            muted,
            size=1.3,
            bold=True,
        )
        sheet.formulas(self.formulas())


class Confusion(Drawing):
    """The confusion matrix, and one class's precision and recall from its column and its row."""

    def __init__(self, given: Given) -> None:
        super().__init__(given)
        result = given.result
        self.matrix = confusion_matrix(result.dataset, result.outcome, result.scoring)
        self.names = [*result.dataset.classes.names, "background"]
        labels = result.dataset.candidates.labels
        self.label = 0 if given.subject is None else int(labels[given.subject])

    def formulas(self, label: int | None = None) -> list[Formula]:
        label = self.label if label is None else label
        row, column = self.matrix[label].tolist(), self.matrix[:, label].tolist()
        return [
            _ratio("Precision", "diagonal / sum of its column", row[label], *column),
            _ratio("Recall", "diagonal / sum of its row", row[label], *row),
        ]

    def paint(self, sheet: Sheet) -> None:
        sheet.heading("Rows are true, columns predicted")
        cells = _table(sheet, sheet.take_all_but(7.2, most=18), self.names, self.names)
        background, label = len(cells) - 1, self.label
        for true, predicted in product(range(len(cells)), repeat=2):
            cell, count = cells[true][predicted], int(self.matrix[true, predicted])
            if true == predicted == background:
                sheet.text(cell, "no TN", sheet.theme.muted, size=SMALL)
                continue
            error = MISSED if predicted == background else FALSE_POSITIVE
            colour = sheet.shade(TRUE_POSITIVE if true == predicted else error)
            tint = faded(colour, 0.1 + 0.4 * count / self.matrix.max(initial=1))
            sheet.shape(cell, sheet.theme.line, tint if count else QColor(sheet.theme.field))
            sheet.text(
                cell, str(count), "" if count else sheet.theme.muted, size=1.3, bold=count > 0
            )
            if sheet.is_under_pointer(cell):
                label = predicted if true == background else true
        for band in (cells[label][0] | cells[label][-1], cells[0][label] | cells[-1][label]):
            sheet.shape(band, sheet.theme.text, width=2)
        sheet.heading(f"Class {self.names[label]}")
        sheet.formulas(self.formulas(label))


@lru_cache(maxsize=len(LEVELS) ** 2)  # the sliders leave the cells as they are
def _cell(image: Dataset, settings: Settings, scoring: Scoring) -> tuple[ImageResult, Any]:
    result = run(image, settings, scoring)
    return result, metrics_of(result)


class Thresholds(Drawing):
    """F1 for each score threshold and NMS IoU, and the scene at each corner of that heat map."""

    def __init__(self, given: Given) -> None:
        super().__init__(given)
        now, self.results, self.metrics = given.result, {}, {}
        for cell in product(LEVELS, LEVELS):
            settings = replace(now.settings, score=cell[0], iou=cell[1])
            self.results[cell], self.metrics[cell] = _cell(now.dataset, settings, now.scoring)
        self.in_force = now.settings.score, now.settings.iou
        self.metrics[self.in_force] = metrics_of(now)

    def formulas(self, cell: tuple[float, float] | None = None) -> list[Formula]:
        metrics = self.metrics[cell or self.in_force]
        return ratios(metrics["tp"], metrics["fp"], metrics["fn"])[2:3]

    def paint(self, sheet: Sheet) -> None:
        area, em = sheet.take_all_but(4.6, most=22), sheet.em
        side = 0.24 * area.width() / em
        shown = self._paint_map(sheet, sheet.inset(area, side + 2.2, 1.8, side + 0.6, 2.8))
        for row, iou in zip(grid(area, 2, 1, em / 2), (LEVELS[-1], LEVELS[0]), strict=True):
            rest = area.width() / em - side
            corners = sheet.inset(row[0], 0, 0, rest, 0), sheet.inset(row[0], rest, 0, 0, 0)
            for corner, score in zip(corners, (LEVELS[0], LEVELS[-1]), strict=True):
                lines = [f"score {score}, IoU {iou}", format_counts(self.metrics[score, iou])]
                picture = sheet.caption(corner, lines)
                paint_outcome(sheet, picture, self.given.scene, self.results[score, iou])
        sheet.take(0.2)
        sheet.heading("At score {:g} and NMS IoU {:g}".format(*shown))
        sheet.formulas(self.formulas(shown))

    def _paint_map(self, sheet: Sheet, area: QRectF) -> tuple[float, float]:
        """Paint the heat map, and return the thresholds under the pointer or else in force."""
        cells = grid(area, len(LEVELS), len(LEVELS), 1)
        theme, em, shown = sheet.theme, sheet.em, self.in_force
        for row, iou in zip(cells, reversed(LEVELS), strict=True):
            sheet.text_at(QPointF(area.left() - em, row[0].center().y()), str(iou), theme.muted)
            for cell, score in zip(row, LEVELS, strict=True):
                f1 = self.metrics[score, iou]["F1"]
                sheet.shape(cell, fill=faded(theme.accent, 0.05 + 0.65 * f1**2))
                sheet.text(cell, f"{f1:.2f}", size=SMALL, bold=(score, iou) == self.in_force)
                sheet.buttons.append((cell, self.results[score, iou].settings))
                if sheet.is_under_pointer(cell):
                    shown = score, iou
                if (score, iou) == self.in_force or sheet.is_under_pointer(cell):
                    sheet.shape(cell.adjusted(1, 1, -1, -1), theme.text, width=2)
        for cell, score in zip(cells[-1], LEVELS, strict=True):
            sheet.text_at(
                QPointF(cell.center().x(), area.bottom() + 0.8 * em), str(score), theme.muted
            )
        middle = area.center().x()
        sheet.text_at(
            QPointF(middle, area.bottom() + 2 * em), "score across, NMS IoU up", theme.muted
        )
        sheet.text_at(QPointF(middle, area.top() - em), "F1", size=1.1)
        return shown
