"""Which images count: those that were labelled, and that the model was run on."""

from collections.abc import Mapping, Sequence, Sized
from dataclasses import dataclass, field, replace

import numpy as np

from nmsviewer.io.common.image_index import ImageIndex, ImageRecord
from nmsviewer.io.common.raw_boxes import RawBoxes, Role
from nmsviewer.model import (
    Advice,
    AmbiguousInput,
    Array,
    Candidates,
    Dataset,
    InputError,
    Notice,
    Reading,
    Source,
    Truth,
)
from nmsviewer.model.arrays import image_of_row
from nmsviewer.model.geometry import box_iou
from nmsviewer.model.text import join_first, pluralize
from nmsviewer.runtime import task

_ARRAY_FILES = (".npz", ".npy")
_FEWEST_BARE, _FEWEST_SURE = 10, 5
_LOWEST_SURE_SCORE = 0.5
_UNLABELLED_MEANS = {
    "skip": "They were never labelled: leave them out",
    "empty": "They hold no objects: every box in them is false",
}


@dataclass
class CountedImages:
    """The images that count, and why the others do not."""

    records: list[ImageRecord]
    unlabelled: list[ImageRecord] = field(default_factory=list)
    not_run: list[ImageRecord] = field(default_factory=list)
    notices: list[Notice] = field(default_factory=list)

    def leave_out(self, records: list[ImageRecord]) -> list[ImageRecord]:
        """Stop counting `records`, and return them."""
        gone = set(records)
        self.records = [record for record in self.records if record not in gone]
        return records

    def notify(
        self, records: list[ImageRecord], code: str, what: str, *, warning: bool = False
    ) -> None:
        """Say `what` of any `records`: as a warning, or else in a result's heading."""
        if records:
            said = f"{pluralize(len(records), 'image')} {what}"
            text = f"{said} ({join_first(records)})."
            self.notices.append(Notice(text, warning, code=code, heading="" if warning else said))


def counted_images(
    images: ImageIndex,
    by_role: Mapping[Role, RawBoxes],
    places: Mapping[Role, Array],
    source: Source,
) -> CountedImages:
    """Return the images of a dataset. `places` has the position in `images` of each role's refs.

    Raises `AmbiguousInput` where too many images lack labels for them to be taken as empty.
    """
    counted = CountedImages(images.records)
    if not by_role:
        return counted
    _keep_to_the_images_given(counted, images)
    truth, candidates = by_role.get("truth"), by_role.get("candidates")
    if truth is not None and candidates is not None:
        _check_some_pair(counted.records, truth)
        labelled = {
            images.records[place]
            for ref, place in zip(truth.refs, places["truth"].tolist(), strict=True)
            if not ref.no_label_file
        }
        with_objects = {images.records[k] for k in np.unique(places["truth"][truth.image]).tolist()}
        if source.unlabelled == "skip" and _may_list_unlabelled(truth):
            labelled = with_objects
        _keep_those_run(counted, candidates, labelled)
        _keep_those_labelled(counted, truth, labelled, source)
        missed = [r for r in counted.records if r in with_objects and "candidates" not in r.roles]
        # Most detectors write nothing for an image in which they found nothing.
        if candidates.lists_images or _over_a_tenth(missed, counted.records):
            counted.notify(missed, "images_without_candidates", "with no candidates")
    elif any(raw.lists_images for raw in by_role.values()):  # or else the others are just empty
        left_out = counted.not_run if truth is None else counted.unlabelled
        left_out += counted.leave_out([record for record in counted.records if not record.roles])
    for role, raw in by_role.items():
        if raw.normalised:
            _keep_those_measured(counted, images, np.unique(places[role][raw.image]).tolist())
    if any(record.path for record in counted.records):
        missing = [record for record in counted.records if not record.path]
        counted.notify(missing, "missing_images", "with no matching image file", warning=True)
    return counted


def check_bare_images(dataset: Dataset, truth: RawBoxes, source: Source) -> None:
    """Ask about the images that the truth lists with no objects, if they plainly hold some."""
    if source.unlabelled or not dataset.truth or not _may_list_unlabelled(truth):
        return
    if any(ref.frame is not None for ref in truth.refs):  # a sequence says which are labelled
        return
    is_bare = np.diff(dataset.truth.offsets) == 0
    bare = [dataset.images[image].name for image in np.flatnonzero(is_bare)]
    are_many = len(bare) >= _FEWEST_BARE and _over_a_tenth(bare, dataset.images)
    if are_many and _hold_objects(is_bare, dataset.candidates, dataset.truth):
        raise _unlabelled_or_empty(bare, len(dataset), source)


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
    images, first = np.unique(image_of_row(candidates.offsets)[rows], return_index=True)
    return images, rows[first]  # each image's rows fall in score


def _may_list_unlabelled(truth: RawBoxes) -> bool:
    """A labelling tool's export in one file lists every image, labelled yet or not."""
    files = {ref.file for ref in truth.refs}
    return truth.lists_images and len(files) == 1 and None not in files


def _unlabelled_or_empty(bare: Sequence[object], count: int, source: Source) -> AmbiguousInput:
    return AmbiguousInput(
        f"{source.truth or 'The truth'}: there are no labels for {len(bare):,} of "
        f"{pluralize(count, 'image')} ({join_first(bare)}). Such an image "
        "either was never labelled, or holds no objects",
        [Reading(text, replace(source, unlabelled=k)) for k, text in _UNLABELLED_MEANS.items()],
        code="unlabelled_images",
        advice=Advice.one_of("unlabelled", _UNLABELLED_MEANS),
    )


def _over_a_tenth(some: Sized, images: Sized) -> bool:
    return len(some) * 10 > len(images)


def _keep_to_the_images_given(counted: CountedImages, images: ImageIndex) -> None:
    """One image, or a data.yaml's split, is all that counts. Files that match nothing do not."""
    records = counted.records
    with_boxes = [record for record in records if record.roles]
    are_strangers = bool(with_boxes) and not any(record.path for record in with_boxes)
    if images.single and records[0].roles:
        counted.leave_out(records[1:])
    elif images.split and are_strangers:
        raise _no_match("boxes", with_boxes, "`val` split", [r for r in records if r.path])
    elif images.split:
        outside = counted.leave_out([record for record in records if not record.path])
        if outside and not any("candidates" in record.roles for record in counted.records):
            raise _no_match("candidates", outside, "`val` split", counted.records)
        counted.notify(outside, "outside_split", "outside the `val` split left out")
    elif are_strangers:
        files = counted.leave_out([record for record in records if not record.roles])
        what = "on disk, and none matches any boxes"
        counted.notify(files, "unmatched_images", what, warning=True)


def _check_some_pair(records: list[ImageRecord], truth: RawBoxes) -> None:
    run = [record for record in records if "candidates" in record.roles]
    labelled = [record for record in records if "truth" in record.roles]
    # A model may have found boxes only in photos that YOLO's labels omit as empty.
    may_be_empty = not truth.lists_images and all(record.path for record in run + labelled)
    if run and labelled and set(run).isdisjoint(labelled) and not may_be_empty:
        raise _no_match("candidates", run, "truth", labelled)


def _no_match(one: str, own: list[ImageRecord], other: str, its: list[ImageRecord]) -> InputError:
    return InputError(
        f"No image of the {one} ({join_first(own)}) matches one of the {other} "
        f"({join_first(its)}). Check that both are of the same images, and name each file of "
        "boxes after its image, or give each box its image's file name or COCO id.",
        code="no_image_matches",
    )


def _keep_those_run(
    counted: CountedImages, candidates: RawBoxes, labelled: set[ImageRecord]
) -> None:
    """Among array files, an image with no boxes has an empty file: one with none was not run."""
    file = candidates.refs[0].file if candidates.refs else None
    if candidates.lists_images and file and file.suffix.lower() in _ARRAY_FILES:
        unseen = counted.leave_out([r for r in counted.records if "candidates" not in r.roles])
        counted.not_run += [record for record in unseen if record in labelled]
        counted.unlabelled += [record for record in unseen if record not in labelled]


def _keep_those_labelled(
    counted: CountedImages, truth: RawBoxes, labelled: set[ImageRecord], source: Source
) -> None:
    """YOLO's labels and tables omit an image with no objects, so there a few may be missing."""
    lacking = [record for record in counted.records if record not in labelled]
    if source.unlabelled == "empty":
        unmentioned = [record for record in lacking if not record.roles and truth.lists_images]
        counted.unlabelled += counted.leave_out(unmentioned)
        return
    has_files = any(record.path for record in counted.records)
    omitted = [
        record
        for record in lacking
        if "truth" in record.roles or (not truth.lists_images and (record.path or not has_files))
    ]
    empty = [] if source.unlabelled == "skip" else omitted
    counted.unlabelled += counted.leave_out(sorted(set(lacking) - set(empty), key=str))
    if _over_a_tenth(empty, counted.records):
        raise _unlabelled_or_empty(empty, len(counted.records), source)
    counted.notify(empty, "taken_as_empty", "with no labels taken as empty")


def _keep_those_measured(counted: CountedImages, images: ImageIndex, places: list[int]) -> None:
    """Normalised boxes need their image's size. If no image has one, scaling asks for it."""
    counting = set(counted.records)
    needed = [record for place in places if (record := images.records[place]) in counting]
    unknown = []
    for done, record in enumerate(needed):
        task.report("Measuring images", done, len(needed))
        if not images.size(record):
            unknown.append(record)
    if len(unknown) < len(needed):
        counted.notify(counted.leave_out(unknown), "unknown_size", "of unknown size left out")
