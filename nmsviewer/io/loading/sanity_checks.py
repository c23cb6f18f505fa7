"""What is odd about a loaded dataset, and cannot be corrected."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace

import numpy as np

from nmsviewer.io.common.images import image_size_of, size_of_file
from nmsviewer.io.common.raw_boxes import share_outside
from nmsviewer.io.loading.corrections import FEWEST_OBJECTS, spread
from nmsviewer.model import AmbiguousInput, Array, Candidates, Dataset, InputError, Notice, Source
from nmsviewer.model.geometry import box_iou
from nmsviewer.model.messages import Advice, Option, Reading
from nmsviewer.model.text import pluralize

FEWEST_FINISHED = 200
"""So many boxes with no duplicates among them have surely had their NMS."""

_BEST_BOXES = 100
_LOW_SCORE = 0.05
_DUPLICATE_IOU = 0.75
"""Detectors give each object boxes that overlap by more than this, and no usual NMS leaves any."""
_OBJECTS, _CANDIDATES = 100, 300
"""How many of each image's are compared."""
_USUAL_CAPS = (100, 200, 300, 500, 1000, 30_000)

_SUPPRESSED = Notice(
    "The candidates look already suppressed: hardly any two of a class overlap by more than "
    f"{_DUPLICATE_IOU}. NMS cannot bring back what is gone, so save the boxes from before it.",
    warning=True,
    code="already_suppressed",
    advice=Advice("To score these as they are, use {}.", Option("method", "none")),
)
_NO_OVERLAP = Notice(
    "Among the images checked, no candidate covers any object, in any usual order of columns.",
    warning=True,
    code="no_overlap",
)
_AS_WRITTEN = Advice(
    "To score the boxes as they are, use {}.", Option("candidates_units", "pixels")
)


def sanity_checks(dataset: Dataset, source: Source | None = None) -> tuple[Notice, ...]:
    """Return the warnings for a dataset. Only a sample of its images is checked, for speed.

    Asks if the boxes of a `source` both miss every object and leave their images.
    """
    filled = np.flatnonzero(np.diff(dataset.candidates.offsets))
    if not len(filled) and dataset.truth:
        filled = np.flatnonzero(np.diff(dataset.truth.offsets))
    sample = [dataset.image(i) for i in spread(filled).tolist()]
    outside = [*_misplaced(sample)]
    notices = [*_suppressed(dataset), *_capped(dataset), *outside, *_resized(sample)]
    if dataset.truth and dataset.candidates:
        if _covers_nothing(sample):
            if outside and source and "pixels" not in (source.candidates_units, source.truth_units):
                cause = f"No candidate covers any object. {outside[0].cause}"
                as_written = replace(source, candidates_units="pixels")
                readings = [Reading("Score the boxes as they are", as_written)]
                raise AmbiguousInput(cause, readings, code="no_overlap", advice=_AS_WRITTEN)
            notices.append(_NO_OVERLAP)
        if dataset.candidates.is_rotated != (dataset.truth.corners is not None):
            text = "Only one side is rotated, so boxes are matched by the upright ones around them."
            notices.append(Notice(text, code="matched_upright"))
    return tuple(notices)


def looks_suppressed(candidates: Candidates) -> bool:
    """Return whether hardly any of the best boxes is a duplicate of a better one of its class."""
    if candidates.tile is not None:  # the boxes of different tiles have yet to be merged
        return False
    filled = np.flatnonzero(np.diff(candidates.offsets))
    closest = []
    for image in spread(filled):
        rows = slice(*candidates.offsets[image : image + 2])
        boxes, labels = candidates.boxes[rows][:_BEST_BOXES], candidates.labels[rows][:_BEST_BOXES]
        rivals = np.triu(box_iou(boxes, boxes) * (labels[:, None] == labels), 1)
        closest += rivals.max(axis=0, initial=0).tolist()
    # A few duplicates prove nothing: clipping to the image after NMS makes some.
    return len(closest) >= 10 and bool(np.mean(np.array(closest) > _DUPLICATE_IOU) < 0.02)


def _suppressed(dataset: Dataset) -> Iterator[Notice]:
    """Warn where the boxes are too few to be sure, and so NMS still runs on them by default."""
    is_known = dataset.already_suppressed or dataset.origin
    if not is_known and looks_suppressed(dataset.candidates):
        yield _SUPPRESSED


def _capped(dataset: Dataset) -> Iterator[Notice]:
    if dataset.already_suppressed:  # a cap on finished detections is part of the model
        return
    counts = np.diff(dataset.candidates.offsets)
    most = int(counts.max(initial=0))
    full = int(np.count_nonzero(counts == most))
    usual = most in _USUAL_CAPS or (most >= 20 and most % 10 == 0 and full >= 3)
    if usual or (most >= 20 and 3 <= full < np.count_nonzero(counts) <= 4 * full):
        text = (
            f"The candidates look capped: {pluralize(full, 'image')} with exactly {most:,} boxes, "
            "and none with more. Raise the detector's limit on detections, or objects go missing."
        )
        yield Notice(text, warning=True, code="capped")


def _misplaced(sample: list[Dataset]) -> Iterator[Notice]:
    sizes = [_size(image) for image in sample]
    for role in ("candidates", "truth"):
        tables = [
            (image, _confident(image) if role == "candidates" else table.boxes, size)
            for image, size in zip(sample, sizes, strict=True)
            if (table := getattr(image, role)) and size
        ]
        outside = [np.count_nonzero(share_outside(b, np.array(s)) > 0.8) for _, b, s in tables]
        total = sum(len(boxes) for _, boxes, _ in tables)
        if sum(outside) > 0.02 * total:
            image, _, (width, height) = tables[int(np.argmax(outside))]
            text = (
                f"Of {pluralize(total, 'box')} checked in the {role}, {sum(outside):,} lie far "
                f"outside the image, as in {image.images[0].name} ({width} x {height}). Check "
                "the order of the columns, the units, and that the images were not resized."
            )
            yield Notice(text, warning=True, code="boxes_outside")


def _confident(image: Dataset) -> Array:
    """Return the boxes without low scores, which a raw head also puts in the padding."""
    scores = image.candidates.scores
    return image.candidates.boxes[scores >= min(scores[0], _LOW_SCORE)]


def _size(image: Dataset) -> tuple[int, int] | None:
    with suppress(InputError):  # a damaged image is reported when it is shown
        return image_size_of(image.images[0])
    return None


def _resized(sample: list[Dataset]) -> Iterator[Notice]:
    for info in (image.images[0] for image in sample):
        with suppress(InputError):
            if info.path and info.size and (size := size_of_file(info.path)) != info.size:
                text = (
                    f"{info.name} is {size[0]} x {size[1]}, but its boxes were made for "
                    f"{info.size[0]} x {info.size[1]}, so they may be drawn out of place. Was it "
                    "resized, or turned by its EXIF tag?"
                )
                yield Notice(text, warning=True, code="image_resized")
                return


def _covers_nothing(sample: list[Dataset]) -> bool:
    pairs = [(i.truth.boxes[:_OBJECTS], i.candidates.boxes) for i in sample if i.truth]
    if sum(len(objects) for objects, _ in pairs) < FEWEST_OBJECTS:
        return False
    return not any((box_iou(objects, boxes[:_CANDIDATES]) >= 0.5).any() for objects, boxes in pairs)
