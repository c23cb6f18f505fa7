"""Light up the boxes that an explanation speaks of, and those on which A and B differ."""

import numpy as np
from PySide6.QtCore import Qt

from nmsviewer.gui import theme
from nmsviewer.gui.canvas.pen import Pen
from nmsviewer.gui.explanation import Explanation
from nmsviewer.gui.frame import Frame
from nmsviewer.gui.words import overlap_name
from nmsviewer.model import Array

SUBJECT, CULPRIT, SHARED = "#ffffff", "#ffb020", "#56b8ff"
_DASH = Qt.PenStyle.DashLine


def intersection(a: Array, b: Array) -> Array:
    low = np.maximum(a[..., :2], b[..., :2])
    return np.concatenate([low, np.maximum(low, np.minimum(a[..., 2:], b[..., 2:]))], axis=-1)


def paint_explanation(pen: Pen, explanation: Explanation, dimming: float) -> None:
    frame, subject, culprit = explanation.frame, explanation.subject, explanation.culprit
    boxes, truth = frame.dataset.candidates.boxes, frame.dataset.truth
    real = truth.boxes[explanation.object] if truth and explanation.object >= 0 else None
    involved = [frame.box_of(candidate) for candidate in (subject, culprit) if candidate >= 0]
    pen.dim(dimming, but=np.array(involved if real is None else [*involved, real]))
    pen.forget_labels()

    pen.outline(boxes[explanation.victims], SHARED, width=1)
    if real is not None:
        colour, width = (theme.MISSED, 2) if explanation.missed else (theme.OBJECT, 1)
        pen.outline(real, colour, width=width, style=_DASH)
    if culprit >= 0:
        shared = intersection(frame.box_of(subject), frame.box_of(culprit))
        pen.fill(shared, SHARED, 0.35)
        pen.outline(frame.box_of(culprit), CULPRIT, width=3)
    if subject >= 0:
        pen.outline(frame.box_of(subject), SUBJECT, width=3)
        pen.label(frame.box_of(subject), frame.title_of(subject), SUBJECT)
    if culprit >= 0:
        pen.label(frame.box_of(culprit), f"by {frame.title_of(culprit)}", CULPRIT)
        if not np.isnan(overlap := frame.outcome.overlap[subject]):
            pen.label(shared, f"{overlap_name(frame.settings)} {overlap:.2f}", SHARED, centred=True)
    if real is not None and explanation.missed:
        pen.label(real, "missed", theme.MISSED)


def paint_differences(
    pen: Pen, frame: Frame, other: Frame, classes: Array, name: str, colour: str
) -> None:
    """Mark the boxes that only this frame keeps. Call it before painting the frame."""
    only_here = frame.differs_from(other) & classes[frame.outcome.labels]
    boxes = frame.outcome.boxes[only_here]
    pen.fill(boxes, colour, 0.3)
    pen.outline(boxes, colour, width=7)
    for box in boxes[pen.worth_labelling(boxes)]:
        pen.label(box, f"only {name}", colour, short=name, centred=True)
