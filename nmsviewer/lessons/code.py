"""The drawing of NMS as NumPy code, which follows the step-through."""

import numpy as np

from nmsviewer.lessons.drawing import Drawing, Thumbnail
from nmsviewer.model import Array
from nmsviewer.model.geometry import box_area
from nmsviewer.present.figure import SMALL, Rect
from nmsviewer.present.looks import Look
from nmsviewer.present.sheet import Formula, Sheet
from nmsviewer.present.steps import Phase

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
