"""What a lesson's page shows of its scene, of one outcome, and of one step."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from nmsviewer.diagnosis.explain_box import box_name, explain_box
from nmsviewer.evaluation import MatchStatus, evaluate
from nmsviewer.evaluation.curves import ranked_list
from nmsviewer.io.scenes import Lesson
from nmsviewer.lessons.drawing import SceneRun
from nmsviewer.model import Array, Candidates, Dataset, Fate, Outcome, Settings, Truth
from nmsviewer.model.outcome import PREFILTERED
from nmsviewer.model.scene import Scene, corners_of
from nmsviewer.model.text import format_number
from nmsviewer.present.figure import Figure, Rect
from nmsviewer.present.looks import Look
from nmsviewer.present.scene import draw_boxes, draw_silhouettes
from nmsviewer.present.steps import effect_of
from nmsviewer.report.html import format_cell, shorten
from nmsviewer.suppression.steps import Step

MOST_BOXES = 200
_MOST_ROWS, _MOST_LABELS = 15, 30
_FEW = 10
"""In a scene of no more boxes, those that are not kept have labels too."""
_EMS_ACROSS = 32
"""The scene's width, in the size of its labels."""


class LessonView(NamedTuple):
    """One state of the page. Equal views are written once."""

    boxes: str
    """As SVG."""
    figures: tuple[tuple[str, str], ...]
    """Titles and values."""
    rows: tuple[tuple[Look, str, str], ...]
    """For the best candidates: the kind, the name, and what became of it."""
    more: int
    """How many candidates have no row."""


def region_of(scene: Scene) -> Rect:
    """Return what a page shows: the whole scene, or plain boxes with room for their labels."""
    boxes = [one.box for one in scene.boxes + scene.objects]
    if scene.photo or scene.tiles or scene.is_rotated or not boxes:
        return Rect(0, 0, *scene.size)
    around = Rect.around(boxes)
    down = 0.08 * max(around.width, around.height) + 0.5
    across = max(down, (1.2 * (around.height + 2 * down) - around.width) / 2)
    return around.inset(-across, -down, -across, -down)


def draw_ground(scene: Scene, region: Rect) -> Figure:
    """Return what no control changes: the silhouettes, the tiles and the ground truth."""
    figure = Figure(em=region.width / _EMS_ACROSS)
    draw_silhouettes(figure, replace(scene, objects=scene.objects[:MOST_BOXES]), np.asarray)
    tiles = [(Look.TILE, np.array(tile), "") for tile in scene.tiles[:MOST_BOXES]]
    truth = [(Look.TRUTH, corners, "") for corners in corners_of(scene.objects[:MOST_BOXES])]
    draw_boxes(figure, region, truth + tiles)
    return figure


def outcome_view(image: Dataset, lesson: Lesson, region: Rect) -> LessonView:
    """Return the lesson's scene after NMS. `image` is its dataset."""
    run = SceneRun(lesson.scene, image, lesson.settings, lesson.scoring)
    outcome, candidates, missed = run.outcome, image.candidates, []
    looks = np.full(len(candidates), Look.REMOVED)
    looks[np.isin(outcome.fate, PREFILTERED)] = Look.LOW
    looks[outcome.keep] = Look.KEPT
    figures = [("Kept", f"{len(outcome.keep):,} of {len(candidates):,}")]
    if image.truth is not None:
        looks[outcome.keep[run.matches.status == MatchStatus.TP]] = Look.TP
        looks[outcome.keep[run.matches.status == MatchStatus.FP]] = Look.FP
        objects = _shapes(image.truth)[run.matches.missed][:MOST_BOXES]
        missed = [(Look.FN, box, "FN") for box in objects]
        figures += _metrics(run, lesson.shown_metrics)

    boxes, scores = _shapes(candidates).copy(), candidates.scores.copy()
    boxes[outcome.keep], scores[outcome.keep] = _shapes(outcome), outcome.scores
    order = np.concatenate([outcome.keep, np.flatnonzero(outcome.fate != Fate.KEPT)])
    labelled = len(order) if len(order) <= _FEW else min(len(outcome.keep), _MOST_LABELS)
    drawn = [
        (looks[k], boxes[k], _label(image, k, scores[k], looks[k]) if n < labelled else "")
        for n, k in enumerate(order[:MOST_BOXES])
    ]
    ranking = ranked_list(image, outcome, lesson.scoring) if lesson.show == "ranking" else []
    so_far = {
        row.candidate: f"So far, precision is {row.precision:.2f} and recall {row.recall:.2f}."
        for row in ranking
    }
    rows = []
    for k in sorted(order[:_MOST_ROWS].tolist()):
        text = so_far.get(k) or shorten(explain_box(image, lesson.settings, outcome, k), 300)
        rows.append((looks[k], shorten(box_name(image, k)), text))
    svg = _svg(drawn + missed, region)
    return LessonView(svg, tuple(figures), tuple(rows), len(order) - len(rows))


def _metrics(run: SceneRun, shown: tuple[str, ...]) -> list[tuple[str, str]]:
    metrics, scoring = dict(run.metrics), run.scoring
    if "AP" in shown:
        metrics["AP"] = evaluate(run.image, run.settings, **vars(scoring)).metrics["AP"]
    metrics["accuracy"] = metrics["tp"] / max(sum(run.counts), 1)
    mean_ap = "0.5:0.95" if scoring.protocol == "coco" else f"{scoring.match_iou:g}"
    titles = {"tp": "TP", "fp": "FP", "fn": "FN", "AP": f"mAP@{mean_ap}"}
    wanted = shown or ("counts",)
    names = [one for name in wanted for one in (("tp", "fp", "fn") if name == "counts" else [name])]
    return [(titles.get(name, name.capitalize()), format_cell(metrics[name])) for name in names]


def step_view(image: Dataset, settings: Settings, step: Step, region: Rect) -> LessonView:
    """Return one pick, with what it does to the boxes that are waiting."""
    boxes, drawn, rows = _shapes(image.candidates), [], []
    for n, k in enumerate(step.queue[:MOST_BOXES].tolist()):
        look = Look.PICK if n == 0 else Look.REMOVED if step.removes[n] else Look.CANDIDATE
        drawn.append((look, boxes[k], "" if n else _label(image, k, step.scores[n], look)))
        rows.append((look, shorten(box_name(image, k)), effect_of(step, n, settings)))
    drawn += [(Look.KEPT, boxes[k], "") for k in step.kept[:-1]]
    counts = len(step.kept), step.removes.sum(), len(step.queue) - 1 - step.removes.sum()
    figures = tuple(zip(("Kept", "Removed now", "Waiting"), map(format_cell, counts), strict=True))
    more = max(len(step.queue) - _MOST_ROWS, 0)
    return LessonView(_svg(drawn, region), figures, tuple(rows[:_MOST_ROWS]), more)


def _svg(boxes: list[tuple[Look, Array, str]], region: Rect) -> str:
    draw_boxes(figure := Figure(em=region.width / _EMS_ACROSS), region, boxes)
    return figure.svg()


def _label(image: Dataset, candidate: int, score: float, look: Look) -> str:
    """Return the score, after the class if there are several, and marked if it is an FP's."""
    label = format_number(score)
    if len(image.classes) > 1:
        label = f"{shorten(image.classes.names[image.candidates.labels[candidate]], 20)} {label}"
    return f"{label} FP" if look is Look.FP else label


def _shapes(table: Candidates | Truth | Outcome) -> Array:
    return table.boxes if table.corners is None else table.corners
