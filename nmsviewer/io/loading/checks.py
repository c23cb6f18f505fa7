"""The last stage of loading: what is odd about a dataset or its options, and cannot be mended."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace

import numpy as np

from nmsviewer.io.common.files import Decoder
from nmsviewer.io.common.images import image_size_of, size_of_file
from nmsviewer.io.common.raw_boxes import RawBoxes, share_outside
from nmsviewer.io.loading.agreement import (
    COMPARED_CANDIDATES,
    COMPARED_OBJECTS,
    FEWEST_OBJECTS,
    spread,
)
from nmsviewer.io.loading.match_images import may_list_unlabelled, over_a_tenth, unlabelled_or_empty
from nmsviewer.io.readers.base import no_effect
from nmsviewer.model import (
    Advice,
    AmbiguousInput,
    Array,
    Candidates,
    Dataset,
    InputError,
    Notice,
    Option,
    Reading,
    Source,
    Truth,
)
from nmsviewer.model.classes import normalise_name
from nmsviewer.model.geometry import box_iou
from nmsviewer.model.text import join_first, pluralize

FEWEST_FINISHED = 200
"""So many boxes with no duplicates among them have surely had their NMS."""

_BEST_BOXES = 100
_LOW_SCORE = 0.05
_DUPLICATE_IOU = 0.75
"""Detectors give each object boxes that overlap by more than this, and no usual NMS leaves any."""
_FEWEST_BARE, _FEWEST_SURE = 10, 5
_LOWEST_SURE_SCORE = 0.5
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
        if dataset.candidates.is_rotated != dataset.truth.is_rotated:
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
    pairs = [(i.truth.boxes[:COMPARED_OBJECTS], i.candidates.boxes) for i in sample if i.truth]
    if sum(len(objects) for objects, _ in pairs) < FEWEST_OBJECTS:
        return False
    return not any(
        (box_iou(objects, boxes[:COMPARED_CANDIDATES]) >= 0.5).any() for objects, boxes in pairs
    )


def check_bare_images(dataset: Dataset, truth: RawBoxes, source: Source) -> None:
    """Ask about the images that the truth lists with no objects, if they plainly hold some."""
    if source.unlabelled or not dataset.truth or not may_list_unlabelled(truth):
        return
    if any(ref.frame is not None for ref in truth.refs):  # a sequence says which are labelled
        return
    is_bare = np.diff(dataset.truth.offsets) == 0
    bare = [dataset.images[image].name for image in np.flatnonzero(is_bare)]
    are_many = len(bare) >= _FEWEST_BARE and over_a_tenth(bare, dataset.images)
    if are_many and _hold_objects(is_bare, dataset.candidates, dataset.truth):
        raise unlabelled_or_empty(bare, len(dataset), source)


def _hold_objects(is_bare: Array, candidates: Candidates, truth: Truth) -> bool:
    """Return whether many bare images have a sure box, and sure boxes are seldom false elsewhere.

    An image's best box is sure if it scores as high as that of a typical labelled image.
    """
    images, best = _best_boxes(candidates, truth)
    in_bare, scores = is_bare[images], candidates.scores[best]
    if in_bare.all():
        return False
    is_sure = scores >= max(np.median(scores[~in_bare]), _LOWEST_SURE_SCORE)
    checkable = is_sure & ~in_bare
    sure_bare, sure_labelled = int((is_sure & in_bare).sum()), int(checkable.sum())
    if min(sure_bare, sure_labelled) < _FEWEST_SURE:
        return False
    if sure_bare * 4 < min(int(is_bare.sum()), sure_labelled):
        return False
    overlaps = [
        box_iou(candidates.boxes[[row]], truth.boxes[slice(*truth.offsets[image : image + 2])])
        for image, row in zip(images[checkable], best[checkable], strict=True)
    ]
    return bool(np.mean([iou.max() >= 0.5 for iou in overlaps]) >= 0.8)


def _best_boxes(candidates: Candidates, truth: Truth) -> tuple[Array, Array]:
    """Return the images that have a box of a class that the truth holds, and each one's best."""
    is_judged = np.isin(candidates.labels, truth.labels)
    if candidates.ignore_if_unmatched is not None:
        is_judged &= ~candidates.ignore_if_unmatched
    rows = np.flatnonzero(is_judged)
    images, first = np.unique(candidates.image[rows], return_index=True)
    return images, rows[first]  # each image's rows fall in score


def option_notices(source: Source, decoder: Decoder, default_size_used: bool) -> Iterator[Notice]:
    """Yield a warning for each option that changed nothing, and for each encoding guessed."""
    for role in ("truth", "candidates"):
        for option in (f"{role}_columns", f"{role}_units", f"{role}_names", f"{role}_first_frame"):
            if getattr(source, option) is not None and not getattr(source, role):
                yield no_effect(option, f"nothing is opened as the {role}")
    for option in () if source.candidates else ("head", "input_size"):
        if getattr(source, option):
            yield no_effect(option, "nothing is opened as the candidates")
    if source.image_size and not default_size_used:
        yield no_effect("image_size", "the size of every image is known from the files")
    if source.encoding and not decoder.legacy_files:
        yield no_effect("encoding", "all the text is Unicode")
    for encoding in () if source.encoding else dict.fromkeys(decoder.legacy_files.values()):
        paths = (path.name for path, taken in decoder.legacy_files.items() if taken == encoding)
        text = f"Text that is not Unicode was read as {encoding} ({join_first(paths)})."
        advice = Advice("If names look wrong, set {} to the right one.", Option("encoding"))
        yield Notice(text, warning=True, code="encoding_guessed", advice=advice)


def unused_names(names: list[str], dataset: Dataset) -> Iterator[Notice]:
    """Yield a warning if a file of names gave no class its name."""
    if names and not {*map(normalise_name, names)} & {*map(normalise_name, dataset.classes.names)}:
        yield no_effect("names", "no class has one of these names")
