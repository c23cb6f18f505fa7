"""Paint the step-through on the image."""

import numpy as np

from nmsviewer.gui.render.painter import FEW, BoxPainter, rgba
from nmsviewer.gui.render.shapes import shapes, shared_box
from nmsviewer.model import Array
from nmsviewer.present.looks import (
    CLASS_COLOURS,
    FAINT_LABEL,
    FALSE_POSITIVE,
    SHARED,
    SUBJECT,
    Look,
    class_colour,
)
from nmsviewer.present.steps import Phase, StepView
from nmsviewer.suppression.steps import Step

_MOST_OVERLAPS_NAMED = 3


def paint_step(painter: BoxPainter, step_view: StepView) -> None:
    """Paint the queue, the pick and the boxes kept so far on the image."""
    candidates, step, phase = step_view.dataset.candidates, step_view.step, step_view.phase
    if step is None:
        return
    if step_view.finished:
        _paint_kept(painter, step_view, step_view.outcome.keep, shapes(step_view.outcome))
        return
    waiting = step_view.waiting
    queue = step.queue[waiting]
    scores = (step.after if phase >= Phase.REMOVE else step.scores)[waiting]
    which = candidates.labels[queue] % len(CLASS_COLOURS)
    if len(step.queue) <= FEW:
        painter.outline(shapes(candidates)[queue], CLASS_COLOURS, which, width=1)
    else:
        rgbas = np.array([[rgba(colour, 4) for colour in CLASS_COLOURS]])
        painter.density(shapes(candidates)[queue], np.zeros(len(queue)), which, rgbas)
    kept = step.kept if phase == Phase.REPEAT else step.kept[:-1]
    if Phase.PICK <= phase <= Phase.REMOVE:
        _paint_pick(painter, step_view, step)
    _paint_kept(painter, step_view, kept, shapes(candidates)[kept])
    for candidate, score in zip(queue, scores, strict=True) if len(step.queue) <= FEW else ():
        painter.label(shapes(candidates)[candidate], f"{score:.2f}", FAINT_LABEL)


def _paint_kept(painter: BoxPainter, step_view: StepView, kept: Array, boxes: Array) -> None:
    scores = step_view.outcome.scores
    labels = step_view.dataset.candidates.labels[kept]
    painter.outline(boxes, CLASS_COLOURS, labels % len(CLASS_COLOURS))
    for i in painter.worth_labelling(boxes[: len(scores)]):
        name, score = step_view.dataset.classes.names[labels[i]], f"{scores[i]:.2f}"
        painter.label(boxes[i], f"{name} {score}", class_colour(labels[i]), short=score)


def _paint_pick(painter: BoxPainter, step_view: StepView, step: Step) -> None:
    boxes = shapes(step_view.dataset.candidates)[step.queue]
    pick = shapes(step_view.dataset.candidates)[step.pick]
    touching = np.flatnonzero(step.overlaps > 0)
    if step_view.phase == Phase.MEASURE:
        painter.thin_outline(boxes[touching], SHARED)
    elif step_view.phase == Phase.REMOVE:
        painter.thin_outline(boxes[(step.after < step.scores) & ~step.removes], SHARED)
        painter.thin_outline(boxes[step.removes], FALSE_POSITIVE)
    painter.fill(pick, SUBJECT, 0.15)
    painter.mark(pick[None], Look.PICK)
    painter.label(pick, f"pick {step.scores[0]:.2f}", SUBJECT)
    for i in touching[:_MOST_OVERLAPS_NAMED].tolist() if step_view.phase != Phase.PICK else []:
        text = f"{step_view.settings.overlap_name} {step.overlaps[i]:.2f}"
        if step_view.phase == Phase.REMOVE and step.after[i] < step.scores[i]:
            text = f"{step.scores[i]:.2f} → {step.after[i]:.2f}"
        removes = step_view.phase == Phase.REMOVE and step.removes[i]
        colour = FALSE_POSITIVE if removes else SHARED
        painter.label(shared_box(pick, boxes[i]), text, colour, centred=True)
