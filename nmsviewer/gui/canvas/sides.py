"""Paint a comparison: what only A or only B keeps, and what the last change of a setting did."""

import numpy as np

from nmsviewer.gui.canvas.boxes import Overlay
from nmsviewer.gui.render.painter import BoxPainter
from nmsviewer.gui.state.opened import model_names
from nmsviewer.gui.state.results import ImageResult
from nmsviewer.model import Fate
from nmsviewer.present.looks import SIDE_COLOURS, SUBJECT, Look
from nmsviewer.present.sentences import describe_method

_MOST_LIT = 60


def paint_difference(painter: BoxPainter, a: Overlay, b: Overlay) -> None:
    """Paint the boxes that both sides keep faint, and those of one side alone in its colour."""
    if b.layers.shared:
        painter.mark(b.result.outcome.shapes[np.setdiff1d(b.kept, b.own)], Look.SHARED)
    sides = [one for one in (("A", a, a.layers.only_a), ("B", b, b.layers.only_b)) if one[2]]
    for name, overlay, _ in sides:
        painter.fill(overlay.result.outcome.shapes[overlay.own], SIDE_COLOURS[name], 0.2)
        overlay.paint_kept(painter, overlay.own)
    for name, overlay, _ in sides:
        _label_own(painter, overlay, name)


def paint_side(painter: BoxPainter, overlay: Overlay, name: str) -> None:
    """Paint A or B as a result is painted, with a tint on the boxes that only that side keeps."""
    if overlay.layers.kept:
        painter.fill(overlay.result.outcome.shapes[overlay.own], SIDE_COLOURS[name], 0.4)
    overlay.paint(painter)
    if overlay.layers.kept:
        _label_own(painter, overlay, name, centred=True)


def _label_own(painter: BoxPainter, overlay: Overlay, name: str, *, centred: bool = False) -> None:
    boxes = overlay.result.outcome.shapes[overlay.own]
    for box in boxes[painter.worth_labelling(boxes)] if overlay.layers.labels else ():
        painter.label(box, f"only {name}", SIDE_COLOURS[name], short=name, centred=centred)


def describe_side(both: ImageResult, name: str) -> str:
    """Return a side's letter, its model if there are two, and its settings."""
    assert both.baseline is not None
    result, models = both.baseline if name == "A" else both, []
    if both.baseline.dataset is not both.dataset:
        models = [model_names(both.baseline.dataset, both.dataset)[name == "B"]]
    return f"{name}: {' · '.join([*models, describe_method(result.settings)])}"


def paint_change(painter: BoxPainter, before: ImageResult, after: Overlay) -> None:
    """Light up the boxes that are kept in only one of two results of an image."""
    for result, other in ((before, after.result), (after.result, before)):
        outcome = result.outcome
        changed = other.outcome.fate[outcome.keep] != Fate.KEPT
        boxes = outcome.shapes[changed][painter.in_view(outcome.boxes[changed])]
        if 0 < len(boxes) <= _MOST_LIT:  # the more tints, the lighter each, as they may overlap
            painter.fill(boxes, SUBJECT, 0.4 / np.sqrt(1 + len(boxes) / 6))
