"""The last stage of loading: what is odd about a dataset or its options, and cannot be mended."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from nmsviewer.io.common.images import size_on_disk
from nmsviewer.io.common.raw_boxes import RawBoxes, share_outside
from nmsviewer.io.loading import corrections
from nmsviewer.io.loading.corrections import spread
from nmsviewer.io.loading.match_images import may_list_unlabelled, over_a_tenth, unlabelled_or_empty
from nmsviewer.model import Advice, AmbiguousInput, Array, Dataset, Notice, Option, Reading, Source
from nmsviewer.model.boxes import Candidates, Truth
from nmsviewer.model.geometry import box_iou
from nmsviewer.model.text import pluralize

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


def sanity_checks(dataset: Dataset, source: Source | None = None) -> tuple[Notice, ...]:
    """Return the warnings for a dataset. Only a sample of its images is checked, for speed.

    Asks if the boxes of a `source` both miss every object and leave their images.
    """
    filled = np.flatnonzero(np.diff(dataset.candidates.offsets))
    if not len(filled) and dataset.truth:
        filled = np.flatnonzero(np.diff(dataset.truth.offsets))
    sample = [dataset.image(i) for i in spread(filled).tolist()]
    outside = [*_misplaced(sample)]
    notices = [*_capped(dataset), *outside, *_resized(sample)]
    # These boxes are too few to be sure, and so NMS still runs on them by default.
    if not (dataset.already_suppressed or dataset.origin) and looks_suppressed(dataset.candidates):
        notices.insert(0, _SUPPRESSED)
    if dataset.truth and dataset.candidates:
        if _covers_nothing(sample):
            if outside and source and "pixels" not in (source.candidates_units, source.truth_units):
                cause = f"No candidate covers any object. {outside[0].cause}"
                as_written = replace(source, candidates_units="pixels")
                readings = [Reading("Score the boxes as they are", as_written)]
                template = "To score the boxes as they are, use {}."
                advice = Advice(template, Option("candidates_units", "pixels"))
                raise AmbiguousInput(cause, readings, code="no_overlap", advice=advice)
            notices.append(_NO_OVERLAP)
        if dataset.candidates.is_rotated != dataset.truth.is_rotated:
            text = "Only one side is rotated, so boxes are matched by the upright ones around them."
            notices.append(Notice(text, code="matched_upright"))
    return tuple(notices)


def looks_suppressed(candidates: Candidates) -> bool:
    """Return whether hardly any of the best boxes is a duplicate of a better one of its class."""
    if candidates.tile is not None:  # the boxes of different tiles have yet to be merged
        return False
    closest = []
    for image in spread(np.flatnonzero(np.diff(candidates.offsets))):
        rows = slice(*candidates.offsets[image : image + 2])
        boxes, labels = candidates.boxes[rows][:_BEST_BOXES], candidates.labels[rows][:_BEST_BOXES]
        rivals = np.triu(box_iou(boxes, boxes) * (labels[:, None] == labels), 1)
        closest += rivals.max(axis=0, initial=0).tolist()
    # A few duplicates prove nothing: clipping to the image after NMS makes some.
    return len(closest) >= 10 and bool(np.mean(np.array(closest) > _DUPLICATE_IOU) < 0.02)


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
    for role in ("candidates", "truth"):
        outside, total = Counter[str](), 0
        for image in sample:
            if (table := getattr(image, role)) and (size := image.images[0].size):
                if role == "candidates":  # a raw head also puts low scores in the padding
                    table = table[table.scores >= min(table.scores[0], _LOW_SCORE)]
                name, total = f"{image.images[0].name} ({size[0]} x {size[1]})", total + len(table)
                outside[name] += int((share_outside(table.boxes, np.array(size)) > 0.8).sum())
        if outside.total() > 0.02 * total:
            text = (
                f"Of {pluralize(total, 'box')} checked in the {role}, {outside.total():,} lie far "
                f"outside the image, as in {outside.most_common(1)[0][0]}. Check the order of the "
                "columns, the units, and that the images were not resized."
            )
            yield Notice(text, warning=True, code="boxes_outside")


def _resized(sample: list[Dataset]) -> Iterator[Notice]:
    for info in (image.images[0] for image in sample):
        if info.size and (size := size_on_disk(info.path)) and size != info.size:
            text = (
                f"{info.name} is {size[0]} x {size[1]}, but its boxes were made for "
                f"{info.size[0]} x {info.size[1]}, so they may be drawn out of place. Was it "
                "resized, or turned by its EXIF tag?"
            )
            yield Notice(text, warning=True, code="image_resized")
            return


def _covers_nothing(sample: list[Dataset]) -> bool:
    objects, boxes = corrections.COMPARED_OBJECTS, corrections.COMPARED_CANDIDATES
    ious = [box_iou(i.truth.boxes[:objects], i.candidates.boxes[:boxes]) for i in sample if i.truth]
    are_enough = sum(map(len, ious)) >= corrections.FEWEST_OBJECTS
    return are_enough and not any((iou >= 0.5).any() for iou in ious)


def check_bare_images(dataset: Dataset, truth: RawBoxes, source: Source) -> None:
    """Ask about the images that the truth lists with no objects, if they plainly hold some."""
    is_said = source.unlabelled or any(ref.frame is not None for ref in truth.refs)
    if is_said or not dataset.truth or not may_list_unlabelled(truth):
        return  # the user, or a sequence, says which are labelled
    is_bare = np.diff(dataset.truth.offsets) == 0
    bare = [dataset.images[image].name for image in np.flatnonzero(is_bare)]
    are_many = len(bare) >= _FEWEST_BARE and over_a_tenth(bare, dataset.images)
    if are_many and _hold_objects(is_bare, dataset.candidates, dataset.truth):
        raise unlabelled_or_empty(bare, len(dataset), source)


def _hold_objects(is_bare: Array, candidates: Candidates, truth: Truth) -> bool:
    """Return whether many bare images have a sure box, and sure boxes are seldom false elsewhere.

    An image's best box is sure if it scores as high as that of a typical labelled image.
    """
    is_judged = np.isin(candidates.labels, truth.labels)
    if candidates.ignore_if_unmatched is not None:
        is_judged &= ~candidates.ignore_if_unmatched
    images, first = np.unique(candidates.image[is_judged], return_index=True)
    best = np.flatnonzero(is_judged)[first]  # each image's rows fall in score
    in_bare, scores = is_bare[images], candidates.scores[best]
    if in_bare.all():
        return False
    is_sure = scores >= max(np.median(scores[~in_bare]), _LOWEST_SURE_SCORE)
    checkable = is_sure & ~in_bare
    sure_bare, sure_labelled = (is_sure & in_bare).sum(), checkable.sum()
    are_few = sure_bare * 4 < min(is_bare.sum(), sure_labelled)
    if are_few or min(sure_bare, sure_labelled) < _FEWEST_SURE:
        return False
    pairs = zip(images[checkable], best[checkable], strict=True)
    ious = [box_iou(candidates.boxes[[row]], truth.part(k, k + 1).boxes).max() for k, row in pairs]
    return bool(np.mean(np.array(ious) >= 0.5) >= 0.8)
