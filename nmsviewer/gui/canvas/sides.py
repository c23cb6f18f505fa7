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


def paint_difference(painter: BoxPainter, overlays: dict[str, Overlay]) -> None:
    """Paint the boxes that both sides keep faint, and those of one side alone in its colour.

    `overlays` has both sides by their letters or, side by side, one of them.
    """
    *_, last = overlays.values()
    if last.layers.shared:
        painter.mark(last.result.outcome.shapes[np.setdiff1d(last.kept, last.own)], Look.SHARED)
    shown = {"A": last.layers.only_a, "B": last.layers.only_b}
    sides = [(name, overlay) for name, overlay in overlays.items() if shown[name]]
    for name, overlay in sides:
        if len(overlays) > 1:
            painter.fill(overlay.result.outcome.shapes[overlay.own], SIDE_COLOURS[name], 0.2)
        overlay.paint_kept(painter, overlay.own)
    for name, overlay in sides:
        overlay.label_own(painter, name)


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
        boxes = outcome.shapes[changed][painter.view.shows(outcome.boxes[changed])]
        if 0 < len(boxes) <= _MOST_LIT:  # the more tints, the lighter each, as they may overlap
            painter.fill(boxes, SUBJECT, 0.4 / np.sqrt(1 + len(boxes) / 6))
