"""The second stage of loading: pairing each side with the images, and choosing those that count.

An image counts if it was labelled and the model was run on it.
"""

import re
from collections.abc import Sequence, Sized
from dataclasses import dataclass, field, replace
from itertools import compress

import numpy as np

from nmsviewer.io.common.raw_boxes import Cut, ImageRef, RawBoxes, Role, Sides, distinct
from nmsviewer.io.loading.agreement import best_ious, spread
from nmsviewer.io.loading.image_index import CLEARLY_BETTER, ImageIndex, ImageRecord, frame_of
from nmsviewer.model import (
    Advice,
    AmbiguousInput,
    Array,
    InputError,
    Notice,
    Option,
    Reading,
    Source,
)
from nmsviewer.model.text import join_first, pluralize

_CHECK_IMAGES = Advice("Set {} to the folder that holds them all.", Option("images"))
_ARRAY_FILES = (".npz", ".npy")
_FEWEST_FRAMES = 20
_LAST_NUMBER = re.compile(r"\d+(?=(\.[a-z]\w+)?$)", re.IGNORECASE)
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
        self, records: list[ImageRecord], code: str, what: str, advice: Advice | None = None
    ) -> None:
        """Say `what` of any `records`: as a warning with `advice`, or in a result's heading."""
        if records:
            said = f"{pluralize(len(records), 'image')} {what}"
            text = f"{said} ({join_first(records)})."
            heading = "" if advice else said
            self.notices.append(
                Notice(text, bool(advice), code=code, advice=advice, heading=heading)
            )


def match_images(
    raw: RawBoxes,
    role: Role,
    images: ImageIndex,
    truth: RawBoxes | None,
    first_frame: int | None = None,
) -> RawBoxes:
    """Return a side with its `places` among `images`, to which those that match none are added.

    For the candidates, `truth` is the side that was matched before, if any. `first_frame` is the
    number that the user says this side gives a video's first frame.
    """
    raw = _untiled(raw, images)

    def coverage(places: Array) -> float:
        if truth is None:
            return 0
        some = spread(np.unique(truth.owners))
        return float(best_ious(images, truth, replace(raw, places=places), some).sum())

    if first_frame is not None or _are_frames(raw.refs, images):
        said = raw.first_frame if first_frame is None else first_frame
        raw = _with_frames_aligned(raw, role, images, truth, said)
    return replace(raw, places=images.add(raw.refs, role, coverage))


def _are_frames(refs: Sequence[ImageRef], images: ImageIndex) -> bool:
    """Return whether a side gives frame numbers, and not the names or ids of known images."""
    if not refs or None in map(frame_of, refs):
        return False
    has_files = not images.video and any(record.path for record in images.records)
    if refs[0].frame is not None:  # CVAT names its frames as it names their files
        is_named = has_files and not str(refs[0].name).rpartition("/")[2].isdecimal()
        return not (is_named and refs[0].id is None and images.has_name(refs[0]))
    if refs[0].name:
        return images.has_frames and not has_files
    return images.has_frames and all(one.id in (None, one.frame) for one in images.records)


def _with_frames_aligned(
    raw: RawBoxes, role: Role, images: ImageIndex, truth: RawBoxes | None, said: int | None
) -> RawBoxes:
    """Renumber a side's frames to count as the known images do. `said` is its first, if known.

    A side with no frame 0 counts from 1, unless its boxes fit clearly better from 0: a model may
    have found nothing in the first frame.
    """
    first = said if said is not None else 0 if 0 in map(frame_of, raw.refs) else 1
    if not images.records:
        images.first_frame = first
        return raw
    known = images.first_frame
    if known is None:
        known = 0 if 0 in map(frame_of, images.records) else 1
    usual = _shifted(raw.refs, known - first)
    if said is None and truth is not None:
        other = _shifted(raw.refs, known - (1 - first))
        if _fit_better(raw, images.places(other), images.places(usual), truth, images):
            first, usual = 1 - first, other
    if first == known:
        return raw
    text = f"The frames of the {role} count from {first}, so they were renumbered from {known}."
    heading = f"frames of the {role} counted from {first}"
    return replace(raw, refs=usual).with_notices(
        Notice(text, code="frames_shifted", heading=heading)
    )


def _fit_better(
    raw: RawBoxes, places: Array, usual: Array, truth: RawBoxes, images: ImageIndex
) -> bool:
    """Return whether candidates fit the objects clearly better in `places` than in the `usual`.

    People move little in one frame, so a small gain counts if nearly every frame shows it.
    """
    labelled = np.unique(truth.owners)
    some = spread(np.flatnonzero(np.isin(places, labelled) & np.isin(usual, labelled)))
    raw = raw.take(np.isin(raw.image, some))
    truth = truth.take(np.isin(truth.owners, [places[some], usual[some]]))
    new, old = (
        np.array(
            [best_ious(images, truth, replace(raw, places=way), way[[k]]).mean() for k in some]
        )
        for way in (places, usual)
    )
    is_steady = len(some) >= _FEWEST_FRAMES and np.mean(new > old) >= 0.8
    return bool(is_steady or new.sum() > CLEARLY_BETTER * old.sum())


def _shifted(refs: Sequence[ImageRef], step: int) -> list[ImageRef]:
    """Return frames with `step` added to their numbers: by 1, yard_007 becomes yard_008."""

    def shifted(ref: ImageRef) -> ImageRef:
        if not step or (frame := frame_of(ref)) is None:
            return ref
        name = ref.name and _LAST_NUMBER.sub(lambda old: f"{frame + step:0{len(old[0])}}", ref.name)
        id = frame + step if ref.id == frame else ref.id
        return ref._replace(name=name, id=id, frame=frame + step)

    return list(map(shifted, refs))


def _untiled(raw: RawBoxes, images: ImageIndex) -> RawBoxes:
    """Move boxes from tiles into their images, unless the truth or the images are tiles too."""
    tiles = [ref for ref in raw.refs if ref.cut_from]
    if not tiles or any(map(images.find, tiles)):
        return raw
    cuts = [ref.cut_from or Cut(str(ref.name), 1, 0, 0) for ref in raw.refs]
    names, image = distinct([cut.image for cut in cuts])
    moves = np.array([(cut.scale, cut.x, cut.y) for cut in cuts], float)[raw.image]
    scale, shift = moves[:, :1], moves[:, 1:]
    text = f"The boxes of {pluralize(len(tiles), 'tile')} were put back into their images."
    return replace(
        raw,
        refs=[ImageRef(name, file=tiles[0].file) for name in names],
        image=image[raw.image],
        boxes=(raw.boxes + np.tile(shift, 2)) / scale,
        corners=None if raw.corners is None else (raw.corners + shift[:, None]) / scale[:, None],
    ).with_notices(Notice(text, code="tiles_joined", heading="tiles put back into their images"))


def counted_images(images: ImageIndex, sides: Sides, source: Source) -> CountedImages:
    """Return the images that count, once both sides are matched.

    Raises `AmbiguousInput` where too many images lack labels for them to be taken as empty.
    """
    counted = CountedImages(images.records)
    if not sides:
        return counted
    _keep_to_the_images_given(counted, images)
    truth, candidates = sides.get("truth"), sides.get("candidates")
    if truth is not None and candidates is not None:
        _check_some_pair(counted.records, truth)
        labelled = {
            images.records[place]
            for ref, place in zip(truth.refs, truth.places.tolist(), strict=True)
            if not ref.no_label_file
        }
        with_objects = {images.records[k] for k in np.unique(truth.owners).tolist()}
        if source.unlabelled == "skip" and may_list_unlabelled(truth):
            labelled = with_objects
        _keep_those_run(counted, candidates, labelled)
        _keep_those_labelled(counted, truth, labelled, source)
        missed = [r for r in counted.records if r in with_objects and "candidates" not in r.roles]
        # Most detectors write nothing for an image in which they found nothing.
        if candidates.lists_images or over_a_tenth(missed, counted.records):
            counted.notify(missed, "images_without_candidates", "with no candidates")
    elif any(raw.lists_images for raw in sides.values()):  # or else the others are just empty
        left_out = counted.not_run if truth is None else counted.unlabelled
        left_out += counted.leave_out([record for record in counted.records if not record.roles])
    for raw in sides.values():
        if raw.normalised:
            _keep_those_measured(counted, images, raw)
    if any(record.path for record in counted.records):
        missing = [record for record in counted.records if not record.path]
        counted.notify(missing, "missing_images", "with no matching image file", _CHECK_IMAGES)
    return counted


def may_list_unlabelled(truth: RawBoxes) -> bool:
    """Return whether the truth is one file, in which a tool lists images, labelled yet or not."""
    files = {ref.file for ref in truth.refs}
    return truth.lists_images and len(files) == 1 and None not in files


def unlabelled_or_empty(bare: Sequence[object], count: int, source: Source) -> AmbiguousInput:
    """Return the question of what the `bare` images are, among `count` in all."""
    return AmbiguousInput(
        f"{source.truth or 'The truth'}: there are no labels for {len(bare):,} of "
        f"{pluralize(count, 'image')} ({join_first(bare)}). Such an image "
        "either was never labelled, or holds no objects",
        [Reading(text, replace(source, unlabelled=k)) for k, text in _UNLABELLED_MEANS.items()],
        code="unlabelled_images",
        advice=Advice.one_of("unlabelled", _UNLABELLED_MEANS),
    )


def over_a_tenth(some: Sized, images: Sized) -> bool:
    """Return whether `some` are more than a tenth of `images`."""
    return len(some) * 10 > len(images)


def _keep_to_the_images_given(counted: CountedImages, images: ImageIndex) -> None:
    """Count only a single image or a data.yaml's split, if given; and no files that match none."""
    records, split = counted.records, f"`{images.split}` split"
    with_boxes = [record for record in records if record.roles]
    are_strangers = bool(with_boxes) and not any(record.path for record in with_boxes)
    if images.single and records[0].roles:
        counted.leave_out(records[1:])
    elif images.split and are_strangers:
        raise _no_match("boxes", with_boxes, split, [r for r in records if r.path])
    elif images.split:
        outside = counted.leave_out([record for record in records if not record.path])
        if outside and not any("candidates" in record.roles for record in counted.records):
            raise _no_match("candidates", outside, split, counted.records)
        counted.notify(outside, "outside_split", f"outside the {split} left out")
    elif are_strangers:
        files = counted.leave_out([record for record in records if not record.roles])
        what = "on disk, and none matches any boxes"
        counted.notify(files, "unmatched_images", what, _CHECK_IMAGES)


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
    """Leave out the images with no .npz or .npy among such files: the model was not run on them."""
    file = candidates.refs[0].file if candidates.refs else None
    if candidates.lists_images and file and file.suffix.lower() in _ARRAY_FILES:
        unseen = counted.leave_out([r for r in counted.records if "candidates" not in r.roles])
        counted.not_run += [record for record in unseen if record in labelled]
        counted.unlabelled += [record for record in unseen if record not in labelled]


def _keep_those_labelled(
    counted: CountedImages, truth: RawBoxes, labelled: set[ImageRecord], source: Source
) -> None:
    """Leave out unlabelled images. YOLO's labels and tables omit empty ones, so a few may stay."""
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
    if over_a_tenth(empty, counted.records):
        raise unlabelled_or_empty(empty, len(counted.records), source)
    counted.notify(empty, "taken_as_empty", "with no labels taken as empty")


def _keep_those_measured(counted: CountedImages, images: ImageIndex, raw: RawBoxes) -> None:
    """Leave out images of unknown size that have normalised boxes, unless no size is known."""
    with_boxes = {images.records[place] for place in np.unique(raw.owners).tolist()}
    needed = [record for record in counted.records if record in with_boxes]
    unknown = list(compress(needed, np.isnan(images.sizes(needed)[:, 0])))
    if len(unknown) < len(needed):
        counted.notify(counted.leave_out(unknown), "unknown_size", "of unknown size left out")
