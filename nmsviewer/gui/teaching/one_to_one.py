"""The drawing of NMS-free detectors: one box for each object, beside many boxes and NMS."""

from dataclasses import replace

import numpy as np
from PySide6.QtCore import QRectF
from PySide6.QtGui import QColor

from nmsviewer.gui.canvas.pairs import measure
from nmsviewer.gui.teaching.sheet import (
    RIGHT,
    SMALL,
    Drawing,
    Formula,
    Given,
    Sheet,
    format_counts,
    grid,
    metrics_of,
    paint_beside,
    run,
)
from nmsviewer.gui.theme import faded
from nmsviewer.model import Array, Settings


def assign(costs: Array) -> list[tuple[int, int]]:
    """Return the rows and columns of the one-to-one matching of least cost, by row.

    This is the Hungarian method. Each row in turn takes the cheapest path to a free column.
    """
    rows, columns = costs.shape
    if rows > columns:
        return sorted((row, column) for column, row in assign(costs.T))
    owner, price = np.full(columns, -1), np.zeros(columns)
    for row in range(rows):
        distance, before = costs[row] - price, np.full(columns, -1)
        seen = np.zeros(columns, bool)
        while owner[column := int(np.where(seen, np.inf, distance).argmin())] >= 0:
            seen[column] = True
            reduced = costs[owner[column]] - price
            onward = distance[column] + reduced - reduced[column]
            shorter = ~seen & (onward < distance)
            distance[shorter], before[shorter] = onward[shorter], column
        price[seen] += distance[seen] - distance[column]
        while before[column] >= 0:
            owner[column], column = owner[before[column]], before[column]
        owner[column] = row
    return sorted((int(row), column) for column, row in enumerate(owner) if row >= 0)


class OneToOne(Drawing):
    """The scene under NMS, and with only the boxes that one-to-one matching would train."""

    def __init__(self, given: Given) -> None:
        super().__init__(given)
        result, plain = given.result, Settings()
        found, truth = result.dataset.candidates, result.dataset.require_truth()
        self.objects = [result.dataset.classes.names[label] for label in truth.labels]
        ious = np.array([measure(box, found.boxes, plain).plain for box in truth.boxes])
        self.costs = 2 - ious - found.scores * (truth.labels[:, None] == found.labels)
        self.matched = assign(self.costs)
        chosen = found.take(np.array(sorted(box for _, box in self.matched), int))
        without_nms = replace(result.settings, method="none")
        self.alone = run(replace(result.dataset, candidates=chosen), without_nms, result.scoring)
        self.metrics = metrics_of(result), metrics_of(self.alone)

    def formulas(self) -> list[Formula]:
        costs = [self.costs[cell] for cell in self.matched]
        filled = f"{' + '.join(f'{cost:.2f}' for cost in costs) or 0} = {sum(costs):.2f}"
        return [("Least cost", "sum of (1 − score) + (1 − IoU)", filled)]

    def paint(self, sheet: Sheet) -> None:
        result, rows = self.given.result, min(len(self.costs), 4) + 1
        many, one = map(format_counts, self.metrics)
        nms = "no NMS" if result.settings.method == "none" else "with NMS"
        sides = {f"One-to-many, {nms}": (result, many), "One-to-one, no NMS": (self.alone, one)}
        paint_beside(sheet, sheet.take_all_but(1.6 * rows + 5, most=15), self.given.scene, sides)
        sheet.take(0.3)
        sheet.heading("The cost of each box for each object")
        self._paint_costs(sheet, sheet.take(1.6 * rows))
        sheet.take(0.2)
        sheet.formulas(self.formulas())

    def _paint_costs(self, sheet: Sheet, area: QRectF) -> None:
        scores, theme = self.given.result.dataset.candidates.scores, sheet.theme
        names = ["score", *(f"{name} {k}" for k, name in enumerate(self.objects, 1))]
        cells = grid(sheet.inset(area, 5, 0, 0, 0), len(names), max(len(scores), 1), 1)
        for name, (cell, *_) in zip(names, cells, strict=True):
            heading = QRectF(area.left(), cell.top(), 4.6 * sheet.em, cell.height())
            sheet.text(heading, name, theme.muted, RIGHT, size=SMALL)
        for box, score in enumerate(scores):
            sheet.text(cells[0][box], f"{score:.2f}", theme.muted, size=SMALL)
            for gt, cost in enumerate(self.costs[:, box]):
                cell, taken = cells[gt + 1][box], (gt, box) in self.matched
                sheet.shape(
                    cell, theme.line, faded(theme.accent, 0.4) if taken else QColor(theme.field)
                )
                sheet.text(cell, f"{cost:.2f}", size=SMALL, bold=taken)
        if (subject := self.given.subject) is not None:
            sheet.shape(cells[0][subject] | cells[-1][subject], theme.text, width=1.5)
