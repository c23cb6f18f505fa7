"""What a lesson's page shows of one outcome, or of one step."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from nmsviewer.evaluation import MatchStatus, evaluate, evaluate_outcome, match
from nmsviewer.evaluation.curves import ranked_list
from nmsviewer.io.scenes import Lesson
from nmsviewer.model import Array, Candidates, Dataset, Fate, Outcome, Settings, Truth
from nmsviewer.model.outcome import PREFILTERED
from nmsviewer.model.text import format_compared, format_number
from nmsviewer.present.explain_box import box_name, explain_box
from nmsviewer.present.tables import format_cell
from nmsviewer.report.html import box_points, shorten
from nmsviewer.suppression import suppress_dataset
from nmsviewer.suppression.steps import Step

MOST_BOXES = 200
_MOST_ROWS, _MOST_LABELS = 15, 30
_FEW = 10
"""In a scene of no more boxes, those that are not kept have labels too."""


class Drawn(NamedTuple):
    """A box on the scene: its CSS class, its SVG points, its label, and where that may go."""

    style: str
    points: str
    label: str
    top: tuple[float, float]
    bottom: tuple[float, float]


class View(NamedTuple):
    """One state of the page. Equal views are written once."""

    boxes: tuple[Drawn, ...]
    figures: tuple[tuple[str, str], ...]
    """Titles and values."""
    rows: tuple[tuple[str, str, str], ...]
    """For the best candidates: a CSS class, a name, and what became of it."""
    more: int
    """How many candidates have no row."""


def outcome_view(image: Dataset, lesson: Lesson) -> View:
    """Return the lesson's scene after NMS. `image` is its dataset."""
    settings, candidates = lesson.settings, image.candidates
    outcome = suppress_dataset(image, settings)
    styles = np.where(np.isin(outcome.fate, PREFILTERED), "low", "removed").astype(object)
    styles[outcome.keep], missed = "kept", []
    figures = [("Kept", f"{len(outcome.keep):,} of {len(candidates):,}")]
    if image.truth is not None:
        matches = match(image, outcome, lesson.scoring)
        styles[outcome.keep[matches.status == MatchStatus.TP]] = "tp"
        styles[outcome.keep[matches.status == MatchStatus.FP]] = "fp"
        missed = [
            _drawn("fn", box, "FN") for box in shapes_of(image.truth)[matches.missed][:MOST_BOXES]
        ]
        figures += _metrics(image, outcome, lesson)

    boxes, scores = shapes_of(candidates).copy(), candidates.scores.copy()
    boxes[outcome.keep], scores[outcome.keep] = shapes_of(outcome), outcome.scores
    order = np.concatenate([outcome.keep, np.flatnonzero(outcome.fate != Fate.KEPT)])
    labelled = len(order) if len(order) <= _FEW else min(len(outcome.keep), _MOST_LABELS)
    drawn = [
        _drawn(styles[k], boxes[k], _label(image, k, scores[k], styles[k]) * (n < labelled))
        for n, k in enumerate(order[:MOST_BOXES])
    ]
    ranking = ranked_list(image, outcome, lesson.scoring) if lesson.show == "ranking" else []
    so_far = {
        row.candidate: f"So far, precision is {row.precision:.2f} and recall {row.recall:.2f}."
        for row in ranking
    }
    rows = [
        (
            styles[k],
            shorten(box_name(image, k)),
            so_far.get(k) or shorten(explain_box(image, settings, outcome, k), 300),
        )
        for k in sorted(order[:_MOST_ROWS].tolist())
    ]
    return View((*missed, *drawn[::-1]), tuple(figures), tuple(rows), len(order) - len(rows))


def _metrics(image: Dataset, outcome: Outcome, lesson: Lesson) -> list[tuple[str, str]]:
    metrics = evaluate_outcome(image, outcome, lesson.scoring).metrics
    if "AP" in lesson.shown_metrics:
        metrics["AP"] = evaluate(image, lesson.settings, **vars(lesson.scoring)).metrics["AP"]
    metrics["accuracy"] = metrics["tp"] / max(metrics["tp"] + metrics["fp"] + metrics["fn"], 1)
    mean_ap = "0.5:0.95" if lesson.scoring.protocol == "coco" else f"{lesson.scoring.match_iou:g}"
    titles = {"tp": "TP", "fp": "FP", "fn": "FN", "AP": f"mAP@{mean_ap}"}
    wanted = lesson.shown_metrics or ("counts",)
    names = [one for name in wanted for one in (("tp", "fp", "fn") if name == "counts" else [name])]
    return [(titles.get(name, name.capitalize()), format_cell(metrics[name])) for name in names]


def step_view(image: Dataset, settings: Settings, step: Step) -> View:
    """Return one pick, with what it does to the boxes that are waiting."""
    boxes, drawn, rows = shapes_of(image.candidates), [], []
    for n, k in enumerate(step.queue[:MOST_BOXES].tolist()):
        style = "pick" if n == 0 else "removed" if step.removes[n] else "waiting"
        drawn.append(_drawn(style, boxes[k], _label(image, k, step.scores[n], style) * (n == 0)))
        rows.append((style, shorten(box_name(image, k)), _effect(settings, step, n)))
    earlier = [_drawn("kept", boxes[k], "") for k in step.kept[:-1]]
    counts = len(step.kept), step.removes.sum(), len(step.queue) - 1 - step.removes.sum()
    figures = tuple(zip(("Kept", "Removed now", "Waiting"), map(format_cell, counts), strict=True))
    more = max(len(step.queue) - _MOST_ROWS, 0)
    return View((*earlier, *drawn[::-1]), figures, tuple(rows[:_MOST_ROWS]), more)


def _effect(settings: Settings, step: Step, position: int) -> str:
    overlap, before, after = (
        float(of[position]) for of in (step.overlaps, step.scores, step.after)
    )
    if position == 0:
        return "The best score left, so it is kept."
    if np.isnan(overlap):
        return "Of another class, so it is not compared."
    change = f"its score falls from {format_number(before)} to {format_number(after)}, and "
    end = "it is removed" if step.removes[position] else "it waits"
    value = format_compared(overlap, settings.iou)
    return f"{settings.overlap_name} {value} with the pick: {change * (after < before)}{end}."


def _label(image: Dataset, candidate: int, score: float, style: str) -> str:
    name = shorten(image.classes.names[image.candidates.labels[candidate]], 20)
    parts = name * (len(image.classes) > 1), format_number(score), "FP" * (style == "fp")
    return " ".join(filter(None, parts))


def _drawn(style: str, box: Array, label: str) -> Drawn:
    corners = box.reshape(-1, 2).astype(float).round(1)
    if box.ndim == 1:
        corners[1, 0] = corners[0, 0]
    top, *_, bottom = (tuple(corner) for corner in corners[corners[:, 1].argsort()].tolist())
    return Drawn(style, box_points(box), label, top, bottom)


def place_labels(
    view: View, region: Sequence[float], em: float
) -> Iterator[tuple[Drawn, float, float]]:
    """Yield boxes with the x and baseline of their labels, where those cover no other.

    `region` is x y w h of what is shown, and `em` the size of the letters.
    """
    left, top, width, height = region
    taken: list[tuple[float, float, float]] = []
    for box in (box for box in reversed(view.boxes) if box.label):
        length = 0.66 * em * len(box.label)
        places = (box.top, -0.3), (box.bottom, 1.1), (box.top, 1.1), (box.bottom, -0.3)
        for (x, y), down in (*places, (box.top, 2.3)):
            x = max(min(x, left + width - length), left)
            y = max(min(y + down * em, top + height - 0.3 * em), top + em)
            if all(
                abs(y - at) > 1.1 * em or x > to or x + length < since for since, to, at in taken
            ):
                taken.append((x, x + length, y))
                yield box, round(x, 1), round(y, 1)
                break


def shapes_of(table: Candidates | Truth | Outcome) -> Array:
    """Return a table's corners if its boxes are rotated, or else its boxes."""
    return table.boxes if table.corners is None else table.corners
