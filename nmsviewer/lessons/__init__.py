"""The drawings beside the lessons' scenes. The window paints them, and a page holds them as SVG."""

from typing import NamedTuple

from nmsviewer.io.scenes import NEED_OBJECTS, Lesson
from nmsviewer.lessons.counts import ConfusionDrawing, CountsDrawing, ThresholdsDrawing
from nmsviewer.lessons.curves import AreaDrawing, ClassesDrawing, TenCurvesDrawing
from nmsviewer.lessons.detectors import AnchorsDrawing, CostDrawing, OneToOneDrawing
from nmsviewer.lessons.drawing import Drawing, SceneRun
from nmsviewer.lessons.overlap import (
    CodeDrawing,
    DecayDrawing,
    HullsDrawing,
    OverlapDrawing,
    SeamDrawing,
)
from nmsviewer.present.figure import Rect
from nmsviewer.present.looks import THEMES
from nmsviewer.present.sheet import Sheet

DRAWINGS: dict[str, type[Drawing]] = {
    "anchors": AnchorsDrawing,
    "overlap": OverlapDrawing,
    "code": CodeDrawing,
    "decay": DecayDrawing,
    "counts": CountsDrawing,
    "confusion": ConfusionDrawing,
    "ranking": AreaDrawing,
    "classes": ClassesDrawing,
    "map": TenCurvesDrawing,
    "thresholds": ThresholdsDrawing,
    "one-to-one": OneToOneDrawing,
    "cost": CostDrawing,
    "tiles": SeamDrawing,
    "rotated": HullsDrawing,
}
"""Each drawing, by the name that a lesson gives in `show`."""
WIDTH, HEIGHT = 29, 23
"""The ems that every drawing fits in."""
_SVG_EM = 14


class SvgDrawing(NamedTuple):
    """A drawing as an SVG file, and its formulas for a screen reader."""

    svg: str
    description: str


def drawing_for(show: str, run: SceneRun, row: int | None) -> Drawing | None:
    """Return the drawing named `show`, about the scene's box at position `row` if one is given.

    There is none for "boxes", nor for a drawing that needs objects where none counts.
    """
    if show not in DRAWINGS or (show in NEED_OBJECTS and not run.dataset.truth):
        return None
    rows = run.dataset.candidates.ids.tolist()
    return DRAWINGS[show](run, rows.index(row) if row in rows else None)


def draw_svg(run: SceneRun, lesson: Lesson, *, answered: bool = False) -> SvgDrawing | None:
    """Return a lesson's drawing, or None if it has no formula to show."""
    drawing = drawing_for(lesson.show, run, lesson.select)
    if drawing is None or not drawing.formulas():
        return None
    drawing.answered = answered
    height = 1.5 * HEIGHT if answered else HEIGHT  # an answer can add a picture
    sheet = Sheet(Rect(0, 0, WIDTH, height), THEMES["light"])
    drawing.paint(sheet)
    view = f"-2 -2 {WIDTH * _SVG_EM + 4} {sheet.free.top * _SVG_EM + 6:.0f}"
    start = f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="{view}" font-family="sans-serif">'
    return SvgDrawing(f"{start}{sheet.svg(_SVG_EM)}</svg>", drawing.description)
