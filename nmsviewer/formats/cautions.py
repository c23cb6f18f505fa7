"""Mistakes in the input that would give plausible, wrong figures.

Each check looks at a bounded sample of the images, so that none slows a large load.
"""

from collections.abc import Iterator
from contextlib import suppress

import numpy as np

from nmsviewer.formats.agreement import disagreements
from nmsviewer.formats.photos import photo_size, size_of_file
from nmsviewer.formats.rows import looks_normalised, share_outside
from nmsviewer.model import Array, Dataset, InputError, Notice
from nmsviewer.model.geometry import overlaps
from nmsviewer.model.phrases import counted

_SAMPLE_IMAGES = 40
_BEST_BOXES = 100
_FAINT = 0.05
_TWIN_IOU = 0.75
"""Detectors give each object boxes that overlap by more than this, and no usual NMS leaves any."""
_USUAL_CAPS = (100, 200, 300, 500, 1000, 30_000)

ALREADY_SUPPRESSED = (
    "The candidates look already suppressed: hardly any two of a class overlap by more than "
    f"{_TWIN_IOU}. NMS cannot bring back what is gone, so save the boxes from before it, or score "
    "these as they are with --method none."
)


def cautions(dataset: Dataset) -> tuple[Notice, ...]:
    filled = np.flatnonzero(np.diff(dataset.candidates.offsets))
    if not len(filled) and dataset.truth:
        filled = np.flatnonzero(np.diff(dataset.truth.offsets))
    sample = [dataset.image(i) for i in filled[:: len(filled) // _SAMPLE_IMAGES + 1].tolist()]
    texts = [*_suppressed(sample), *_capped(dataset), *_misplaced(sample), *_resized(sample)]
    if dataset.truth and dataset.candidates:
        texts += disagreements(sample)
    return tuple(Notice(text, warning=True) for text in texts)


def _suppressed(sample: list[Dataset]) -> Iterator[str]:
    closest = []
    for image in sample:
        boxes, labels = image.candidates.boxes[:_BEST_BOXES], image.candidates.labels[:_BEST_BOXES]
        rivals = np.triu(overlaps(boxes, boxes) * (labels[:, None] == labels), 1)
        closest += rivals.max(axis=0, initial=0).tolist()
    # A few twins prove nothing: clipping to the image after NMS makes some.
    if len(closest) >= 10 and np.mean(np.array(closest) > _TWIN_IOU) < 0.02:
        yield ALREADY_SUPPRESSED


def _capped(dataset: Dataset) -> Iterator[str]:
    counts = np.diff(dataset.candidates.offsets)
    most = int(counts.max(initial=0))
    full = int(np.count_nonzero(counts == most))
    usual = most in _USUAL_CAPS or (most >= 20 and most % 10 == 0 and full >= 3)
    if usual or (most >= 20 and 3 <= full < np.count_nonzero(counts) <= 4 * full):
        yield (
            f"The candidates look capped: {counted(full, 'image')} with exactly {most:,} boxes, "
            "and none with more. Raise the detector's limit on detections, or objects go missing."
        )


def _misplaced(sample: list[Dataset]) -> Iterator[str]:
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
            yield (
                f"Of {counted(total, 'box')} checked in the {role}, {sum(outside):,} lie far "
                f"outside the image, as in {image.images[0].name} ({width} x {height}). Check "
                "the order of the columns, the units, and that the photos were not resized."
            )
        if tables and all(looks_normalised(boxes) and min(size) > 8 for _, boxes, size in tables):
            yield (
                f"The boxes of the {role} all lie within a pixel of the corner. If they are "
                f"normalised, pass --{role}-units normalised."
            )


def _confident(image: Dataset) -> Array:
    """Without the faint boxes, which a raw head also puts in the letterbox's padding."""
    scores = image.candidates.scores
    return image.candidates.boxes[scores >= min(scores[0], _FAINT)]


def _size(image: Dataset) -> tuple[int, int] | None:
    with suppress(InputError):  # a damaged photo is reported when it is shown
        return photo_size(image.images[0])
    return None


def _resized(sample: list[Dataset]) -> Iterator[str]:
    for photo in (image.images[0] for image in sample):
        with suppress(InputError):
            if photo.path and photo.size and (real := size_of_file(photo.path)) != photo.size:
                yield (
                    f"{photo.name} is {real[0]} x {real[1]}, but its boxes were made for "
                    f"{photo.size[0]} x {photo.size[1]}. Was it resized, or turned by its EXIF tag?"
                )
                return
