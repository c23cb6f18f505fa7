"""What every drawing is made from, and the small pictures of a scene that several of them hold."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import replace
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from nmsviewer.evaluation import MatchStatus, Run
from nmsviewer.io.scenes import Lesson
from nmsviewer.model import Array, Dataset, Scoring, Settings
from nmsviewer.model.scene import Scene, hulls_of
from nmsviewer.present.figure import Rect, polygon
from nmsviewer.present.looks import Look, Pen
from nmsviewer.present.scene import draw_silhouettes
from nmsviewer.present.sheet import Formula, Sheet
from nmsviewer.present.steps import StepView


class SceneRun(Run):
    """The run of a scene, whose dataset is `image`."""

    def __init__(self, scene: Scene, image: Dataset, settings: Settings, scoring: Scoring) -> None:
        super().__init__(image, settings, scoring)
        self.scene = scene

    @classmethod
    def of(cls, lesson: Lesson, image: Dataset) -> Self:
        """Return the run of a lesson as it stands. `image` is its scene's dataset."""
        return cls(lesson.scene, image, lesson.settings, lesson.scoring)

    @cached_property
    def counts(self) -> tuple[int, int, int]:
        """TP, FP and FN."""
        tp, fp = (int((self.matches.status == s).sum()) for s in (MatchStatus.TP, MatchStatus.FP))
        return tp, fp, int(self.matches.missed.sum())

    @property
    def caption(self) -> str:
        """The counts, as in "TP 3, FP 1, FN 0"."""
        return "TP {}, FP {}, FN {}".format(*self.counts)

    def under(self, **changes: Any) -> "SceneRun":
        """Return the same scene with some settings changed."""
        return SceneRun(self.scene, self.loaded, replace(self.settings, **changes), self.scoring)


class Drawing(ABC):
    """The mathematics of a lesson. `subject` is the candidate that is selected or pointed at."""

    step_view: StepView | None = None
    """Where the step-through is, for a drawing that stays on show beside it."""
    answered = False
    """Whether the lesson's answer is on show."""

    def __init__(self, run: SceneRun, subject: int | None) -> None:
        self.run, self.subject = run, subject

    @abstractmethod
    def formulas(self) -> list[Formula]:
        """Return the formulas that the drawing shows while the pointer is elsewhere."""

    @abstractmethod
    def paint(self, sheet: Sheet) -> None:
        """Draw on a sheet, from its top down."""

    @property
    def description(self) -> str:
        """The formulas, a line each, for a screen reader."""
        return "\n".join(" = ".join(formula) for formula in self.formulas())


class Thumbnail:
    """A framed `area` of a sheet, which shows the part of a scene that holds some xyxy `boxes`."""

    def __init__(self, sheet: Sheet, area: Rect, boxes: ArrayLike) -> None:
        shown, inner = Rect.around(boxes), area.inset(0.4, 0.4, 0.4, 0.4)
        self._scale = min(inner.width / max(shown.width, 1), inner.height / max(shown.height, 1))
        self._shift = inner.centre - np.array(shown.centre) * self._scale
        sheet.shape(area, pen=Pen(sheet.theme.line), fill=sheet.theme.field)

    def place(self, shape: ArrayLike) -> Array:
        """Return the corners, on the sheet, of one of the scene's boxes or polygons."""
        corners: Array = polygon(shape) * self._scale + self._shift
        return corners


def paint_outcome(sheet: Sheet, area: Rect, run: SceneRun) -> None:
    """Draw a small scene with its TPs, FPs and FNs, as the canvas marks them."""
    picture = Thumbnail(sheet, area, hulls_of(run.scene.boxes + run.scene.objects))
    draw_silhouettes(sheet, run.scene, picture.place)
    kept, objects = (
        table.boxes if run.settings.overlap == "hull" else table.shapes
        for table in (run.kept, run.truth)
    )
    looks = [Look.FP if status == MatchStatus.FP else Look.KEPT for status in run.matches.status]
    missed = [(box, Look.FN) for box in objects[run.matches.missed]]
    for box, look in (*zip(kept, looks, strict=True), *missed):
        corners = picture.place(box)
        sheet.shape(corners, pen=sheet.theme.pen(look)._replace(width=1.5))
        if look is Look.FP:
            sheet.flag(corners[2], 0.55)


def paint_beside(sheet: Sheet, area: Rect, sides: Mapping[str, SceneRun]) -> None:
    """Draw outcomes side by side, each between its title and its counts."""
    (cells,) = area.grid(1, len(sides), 1)
    for cell, (title, run) in zip(cells, sides.items(), strict=True):
        sheet.text(cell._replace(bottom=cell.top + 1.6), title, bold=True)
        paint_outcome(sheet, sheet.caption(cell.inset(0, 1.7, 0, 0), run.caption), run)
