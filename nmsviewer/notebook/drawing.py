"""`draw`: what NMS does to one image, in the look of the window's canvas."""

from typing import Any

import numpy as np
from PIL import Image

from nmsviewer.evaluation import Run
from nmsviewer.io import from_arrays, read_image
from nmsviewer.model import Dataset, InputError, Settings
from nmsviewer.model.defaults import starting_settings
from nmsviewer.model.text import pluralize
from nmsviewer.notebook.picture import Picture
from nmsviewer.present.figure import Figure, Rect, polygon
from nmsviewer.present.looks import THEMES
from nmsviewer.present.scene import draw_boxes, drawn_outcome
from nmsviewer.present.sentences import describe_method

_MOST_SIZE, _LEAST_WIDTH, _CAPTION = (800, 600), 480, 46
_MOST_BOXES = 3000
_BRIGHTNESS = 0.55
"""Thin lines need a dark ground."""


def draw(
    image: Any,
    boxes: Any = None,
    scores: Any = None,
    labels: Any = None,
    settings: Settings | None = None,
    *,
    truth: Any = None,
    names: Any = None,
) -> Picture:
    """Run NMS on one image, and return a picture: kept boxes bold, and their piles thin.

    It needs no display. A notebook shows the picture, and its `save` writes a .svg or a .png.

    Args:
        image: A path, an (H, W, 3) array, a PIL image, or None for a blank ground. Or one image
            of a dataset, such as `dataset.image(0)`, which brings its own boxes and truth.
        boxes, scores, labels, settings, truth, names: As in `show`.

    Example:
        >>> nv.draw(None, [[0, 0, 10, 10], [0, 0, 10, 8]], [0.9, 0.8])
        <Picture: 2 candidates: 1 kept, 1 suppressed>
    """
    if isinstance(labels, Settings) or isinstance(boxes, Settings):
        raise InputError("pass the settings as settings=...")
    if not isinstance(image, Dataset):
        dataset = from_arrays(image, boxes, scores, labels, truth=truth, names=names)
    elif len(dataset := image) != 1 or any(a is not None for a in (boxes, scores, truth, names)):
        raise InputError("Of a dataset, draw takes one image and no boxes, as in dataset.image(0)")
    run = Run(dataset, settings or starting_settings(dataset, to_score=False))
    info, pixels = dataset.images[0], read_image(dataset.images[0])
    region = _region(run) if pixels is None else Rect(0, 0, pixels.shape[1], pixels.shape[0])
    scale = min(_MOST_SIZE[0] / region.width, _MOST_SIZE[1] / region.height)
    size = max(round(region.width * scale), 1), max(round(region.height * scale), 1)

    figure, drawn = Figure(THEMES["dark"], 12), drawn_outcome(run, _MOST_BOXES).values()
    placed = [one._replace(box=(polygon(one.box) - region[:2]) * scale) for one in drawn]
    draw_boxes(figure, Rect(0, 0, *size), placed)
    caption = Rect(0, size[1], max(size[0], _LEAST_WIDTH), size[1] + _CAPTION)
    figure.shape(caption, fill=figure.theme.window)
    (first,), (second,) = caption.inset(8, 4, 8, 4).grid(2, 1, 0)
    figure.text(first, counts := _counts(run), anchor="start", size=1.1, bold=True)
    method = describe_method(run.settings).replace(" ·", ";")
    figure.text(second, method, figure.theme.muted, "start", size=1.1)
    photo = None
    if pixels is not None:
        photo = Image.fromarray(pixels).resize(size).point(lambda level: level * _BRIGHTNESS)
    whole = int(caption.right), int(caption.bottom)
    return Picture(figure, whole, counts, photo, [info.path] if info.path else [])


def _region(run: Run) -> Rect:
    """Return the part of a blank ground that holds all boxes, with room for their labels."""
    tables = filter(None, (run.dataset.candidates, run.dataset.truth))
    around = Rect.around(np.concatenate([table.boxes for table in tables] or [np.zeros(2)]))
    down = 0.1 * max(around.width, around.height) or 1
    across = max(down, (1.8 * (around.height + 2 * down) - around.width) / 2)
    return around.inset(-across, -down, -across, -down)


def _counts(run: Run) -> str:
    outcome = run.outcome
    kept, reached = len(outcome.keep), int(outcome.reached_method.sum())
    parts = {"kept": kept, "suppressed": reached - kept}
    parts["dropped before NMS"] = len(outcome.fate) - reached
    listed = ", ".join(f"{n:,} {fate}" for fate, n in parts.items() if n or fate == "kept")
    counts = f"{pluralize(len(outcome.fate), 'candidate')}: {listed}"
    if run.dataset.truth is None:
        return counts
    return "{}; TP {tp:,}, FP {fp:,}, FN {fn:,}".format(counts, **run.evaluation.metrics)
