"""Paint the step-through on the image: the queue, the pick, and the boxes kept so far."""

import numpy as np

from nmsviewer.gui.render.painter import FEW, BoxPainter
from nmsviewer.gui.render.shapes import shared_box
from nmsviewer.model import Array
from nmsviewer.present.looks import FAINT_LABEL, PILE_COLOURS, SHARED, SUBJECT
from nmsviewer.present.steps import Phase, StepView
from nmsviewer.suppression.steps import Step

_MOST_OVERLAPS_NAMED = 3


def paint_step(painter: BoxPainter, step_view: StepView) -> None:
    """Paint one step. Waiting boxes are plain, and a box takes the pick's hue as it is removed."""
    candidates, step, phase = step_view.dataset.candidates, step_view.step, step_view.phase
    if step is None:
        return
    if step_view.finished:
        _paint_kept_so_far(painter, step_view, step_view.outcome.keep, step_view.outcome.shapes)
        return
    waiting = step_view.waiting
    queue = step.queue[waiting]
    scores = (step.after if phase >= Phase.REMOVE else step.scores)[waiting]
    painter.thin_outline(candidates.shapes[queue], SUBJECT)
    kept = step.kept if phase == Phase.REPEAT else step.kept[:-1]
    if Phase.PICK <= phase <= Phase.REMOVE:
        _paint_pick(painter, step_view, step)
    _paint_kept_so_far(painter, step_view, kept, candidates.shapes[kept])
    for candidate, score in zip(queue, scores, strict=True) if len(step.queue) <= FEW else ():
        painter.labels.write(candidates.shapes[candidate], f"{score:.2f}", FAINT_LABEL)


def _paint_kept_so_far(painter: BoxPainter, step_view: StepView, kept: Array, boxes: Array) -> None:
    scores, hues = step_view.outcome.scores, step_view.sequence.hues[kept]
    labels = step_view.dataset.candidates.labels[kept]
    painter.winners(boxes, PILE_COLOURS, hues)
    for i in painter.labels.worth_labelling(boxes[: len(scores)]):
        name, score = step_view.dataset.classes.names[labels[i]], f"{scores[i]:.2f}"
        painter.labels.write(boxes[i], f"{name} {score}", PILE_COLOURS[hues[i]], short=score)


def _paint_pick(painter: BoxPainter, step_view: StepView, step: Step) -> None:
    boxes = step_view.dataset.candidates.shapes[step.queue]
    pick, colour = step_view.dataset.candidates.shapes[step.pick], step_view.colour_of_pick
    touching = np.flatnonzero(step.overlaps > 0)
    if step_view.phase == Phase.REMOVE:
        painter.thin_outline(boxes[step.removes], colour)
    painter.fill(pick, colour, 0.25)
    painter.winners(pick[None], [colour])
    painter.labels.write(pick, f"pick {step.scores[0]:.2f}", colour)
    for i in touching[:_MOST_OVERLAPS_NAMED].tolist() if step_view.phase != Phase.PICK else []:
        text = f"{step_view.settings.overlap_name} {step.overlaps[i]:.2f}"
        if step_view.phase == Phase.REMOVE and step.after[i] < step.scores[i]:
            text = f"{step.scores[i]:.2f} → {step.after[i]:.2f}"
        removes = step_view.phase == Phase.REMOVE and step.removes[i]
        if removes:
            text = f"{text}: suppressed"
        painter.labels.write(
            shared_box(pick, boxes[i]), text, colour if removes else SHARED, centred=True
        )
