"""The second stage of loading: pairing each side with the images, and choosing those that count.

An image counts if it was labelled and the model was run on it.
"""

import re
from collections.abc import Iterable, Sequence, Sized
from dataclasses import replace
from itertools import compress

import numpy as np

from nmsviewer.io.common.raw_boxes import ImageRef, RawBoxes, Role, Sides, distinct
from nmsviewer.io.loading.corrections import best_ious, spread
from nmsviewer.io.loading.image_index import CLEARLY_BETTER, ImageIndex, ImageRecord, frame_of
from nmsviewer.io.readers.base import question
from nmsviewer.model import Advice, Array, InputError, Notice, Option, Source
from nmsviewer.model.text import join_first, pluralize

_CHECK_IMAGES = Advice("Set {} to the folder that holds them all.", Option("images"))
_ARRAY_FILES = (".npz", ".npy")
_FEWEST_FRAMES = 20
_LAST_NUMBER = re.compile(r"\d+(?=(\.[a-z]\w+)?$)", re.IGNORECASE)
_TILE = re.compile(r"(.+)__(\d+(?:\.\d+)?)__(\d+)___(\d+)")
"""A tile's image, scale, x and y, as in P0706__1__824___0."""
_LARGEST_SCALE = 16
"""The devkit names a tile by its scale; Ultralytics puts the tile's side there, and scales none."""
_UNLABELLED_MEANS = {
    "skip": "They were never labelled: leave them out",
    "empty": "They hold no objects: every box in them is false",
}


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
    is_sequence = bool(refs) and (images.has_frames or refs[0].frame is not None)
    if not is_sequence or None in map(frame_of, refs):
        return False
    has_files = not images.video and any(record.path for record in images.records)
    if refs[0].frame is not None:  # CVAT names its frames as it names their files
        is_named = has_files and not str(refs[0].name).rpartition("/")[2].isdecimal()
        return not (is_named and refs[0].id is None and images.has_name(refs[0]))
    return not has_files if refs[0].name else all(r.id in (None, r.frame) for r in images.records)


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
    if (known := images.first_frame) is None:
        known = 0 if 0 in map(frame_of, images.records) else 1
    usual = [_shifted(ref, known - first) for ref in raw.refs]
    if said is None and truth is not None:
        other = [_shifted(ref, known - (1 - first)) for ref in raw.refs]
        if _fit_better(raw, images.places(other), images.places(usual), truth, images):
            first, usual = 1 - first, other
    if first == known:
        return raw
    text = f"The frames of the {role} count from {first}, so they were renumbered from {known}."
    heading = f"frames of the {role} counted from {first}"
    return replace(raw, refs=usual).noted("frames_shifted", heading, text)


def _fit_better(
    raw: RawBoxes, places: Array, usual: Array, truth: RawBoxes, images: ImageIndex
) -> bool:
    """Return whether candidates fit the objects clearly better in `places` than in the `usual`.

    People move little in one frame, so a small gain counts if nearly every frame shows it.
    It does not where `places` run past the last frame and the `usual` do not: a camera that pans,
    and boxes that lie a pixel to one side, give such a gain too.
    """
    overruns = usual.min(initial=0) >= 0 > places.min(initial=0)
    labelled = np.unique(truth.owners)
    some = spread(np.flatnonzero(np.isin(places, labelled) & np.isin(usual, labelled)))
    raw = raw.take(np.isin(raw.image, some))
    truth = truth.take(np.isin(truth.owners, [places[some], usual[some]]))
    ways = replace(raw, places=places), replace(raw, places=usual)
    fits = [[best_ious(images, truth, way, way.places[[k]]).mean() for k in some] for way in ways]
    new, old = np.array(fits)
    is_steady = not overruns and len(some) >= _FEWEST_FRAMES and np.mean(new > old) >= 0.8
    return bool(is_steady or new.sum() > CLEARLY_BETTER * old.sum())


def _shifted(ref: ImageRef, step: int) -> ImageRef:
    """Return a frame with `step` added to its number: by 1, yard_007 becomes yard_008."""
    if not step or (frame := frame_of(ref)) is None:
        return ref
    name = ref.name and _LAST_NUMBER.sub(lambda old: f"{frame + step:0{len(old[0])}}", ref.name)
    id = frame + step if ref.id == frame else ref.id
    return ref._replace(name=name, id=id, frame=frame + step)


def _untiled(raw: RawBoxes, images: ImageIndex) -> RawBoxes:
    """Move boxes from tiles into their images, unless the truth or the images are tiles too."""
    cuts = [_TILE.fullmatch(str(ref.name)) if ref.may_be_tile else None for ref in raw.refs]
    if not (tiles := list(compress(raw.refs, cuts))) or any(map(images.find, tiles)):
        return raw
    names, image = distinct([cut[1] if cut else raw.refs[k].name for k, cut in enumerate(cuts)])
    moves = np.array([cut.groups()[1:] if cut else (1, 0, 0) for cut in cuts], float)[raw.image]
    scale, shift = np.where(moves[:, :1] <= _LARGEST_SCALE, moves[:, :1], 1), moves[:, 1:]
    text = f"The boxes of {pluralize(len(tiles), 'tile')} were put back into their images."
    return replace(
        raw,
        refs=[ImageRef(name, file=tiles[0].file) for name in names],
        image=image[raw.image],
        boxes=(raw.boxes + np.tile(shift, 2)) / scale,
        corners=None if raw.corners is None else (raw.corners + shift[:, None]) / scale[:, None],
    ).noted("tiles_joined", "tiles put back into their images", text)


class CountedImages:
    """The images that count once both sides are matched, and why the others do not.

    Raises `AmbiguousInput` where too many images lack labels for them to be taken as empty.
    """

    def __init__(self, images: ImageIndex, sides: Sides, source: Source) -> None:
        self.records, self.notices = images.records, list[Notice]()
        self.unlabelled, self.not_run = list[ImageRecord](), list[ImageRecord]()
        self._keep_those_given(images)
        if len(sides) == 2:
            self._keep_those_scored(images, sides["truth"], sides["candidates"], source)
        elif any(raw.lists_images for raw in sides.values()):  # or else the others are just empty
            left_out = self.unlabelled if "truth" in sides else self.not_run
            left_out += self._leave_out(record for record in self.records if not record.roles)
        for raw in (raw for raw in sides.values() if raw.normalised):
            with_boxes = images.at(raw.owners)
            needed = [record for record in self.records if record in with_boxes]
            unknown = list(compress(needed, np.isnan(images.sizes(needed)[:, 0])))
            if len(unknown) < len(needed):  # or else it is for the user to give a size
                self._tell(self._leave_out(unknown), "unknown_size", "of unknown size left out")
        if any(record.path for record in self.records):
            missing = [record for record in self.records if not record.path]
            self._tell(missing, "missing_images", "with no matching image file", warning=True)

    def _leave_out(self, records: Iterable[ImageRecord]) -> list[ImageRecord]:
        """Stop counting `records`, and return them."""
        gone = dict.fromkeys(records)
        self.records = [record for record in self.records if record not in gone]
        return list(gone)

    def _tell(self, some: list[ImageRecord], code: str, what: str, warning: bool = False) -> None:
        """Say `what` of any images: as a warning, or else in a result's heading."""
        said = f"{pluralize(len(some), 'image')} {what}"
        advice, heading = (_CHECK_IMAGES, "") if warning else (None, said)
        if some:
            text = f"{said} ({join_first(some)})."
            self.notices.append(Notice(text, warning, code=code, advice=advice, heading=heading))

    def _keep_those_given(self, images: ImageIndex) -> None:
        """Count only one image or a data.yaml's split, if given; and no files that match none."""
        records, split = self.records, f"`{images.split}` split"
        with_boxes = [record for record in records if record.roles]
        are_strangers = bool(with_boxes) and not any(record.path for record in with_boxes)
        if images.single and records[0].roles:
            self._leave_out(records[1:])
        elif images.split and are_strangers:
            raise _no_match("boxes", with_boxes, split, [r for r in records if r.path])
        elif images.split:
            outside = self._leave_out(record for record in records if not record.path)
            if outside and not any("candidates" in record.roles for record in self.records):
                raise _no_match("candidates", outside, split, self.records)
            self._tell(outside, "outside_split", f"outside the {split} left out")
        elif are_strangers:
            files = self._leave_out(record for record in records if not record.roles)
            self._tell(files, "unmatched_images", "on disk, and none matches any boxes", True)

    def _keep_those_scored(
        self, images: ImageIndex, truth: RawBoxes, candidates: RawBoxes, source: Source
    ) -> None:
        """Leave out the images that were not labelled, and those that the model was not run on."""
        run = [record for record in self.records if "candidates" in record.roles]
        listed = [record for record in self.records if "truth" in record.roles]
        # A model may have found boxes only in photos that YOLO's labels omit as empty.
        may_be_empty = not truth.lists_images and all(record.path for record in run + listed)
        if run and listed and set(run).isdisjoint(listed) and not may_be_empty:
            raise _no_match("candidates", run, "truth", listed)
        has_file = [not ref.no_label_file for ref in truth.refs]
        labelled, with_objects = images.at(truth.places[has_file]), images.at(truth.owners)
        if source.unlabelled == "skip" and may_list_unlabelled(truth):
            labelled = with_objects
        file = candidates.refs[0].file if candidates.refs else None
        if candidates.lists_images and file and file.suffix.lower() in _ARRAY_FILES:
            # Among arrays, even an image with no boxes has a file.
            for record in self._leave_out(r for r in self.records if "candidates" not in r.roles):
                (self.not_run if record in labelled else self.unlabelled).append(record)
        self._settle_bare([r for r in self.records if r not in labelled], truth, source)
        missed = [r for r in self.records if r in with_objects and "candidates" not in r.roles]
        # Most detectors write nothing for an image in which they found nothing.
        if candidates.lists_images or over_a_tenth(missed, self.records):
            self._tell(missed, "images_without_candidates", "with no candidates")

    def _settle_bare(self, bare: list[ImageRecord], truth: RawBoxes, source: Source) -> None:
        """Leave out `bare` images. YOLO's labels and tables omit empty ones, so a few may stay."""
        omits, has_files = not truth.lists_images, any(record.path for record in self.records)
        if source.unlabelled == "empty":
            self.unlabelled += self._leave_out(r for r in bare if not (r.roles or omits))
            return
        omitted = (r for r in bare if "truth" in r.roles or (omits and (r.path or not has_files)))
        empty = [] if source.unlabelled == "skip" else list(omitted)
        self.unlabelled += self._leave_out(sorted(set(bare) - set(empty), key=str))
        if over_a_tenth(empty, self.records):
            raise unlabelled_or_empty(empty, len(self.records), source)
        self._tell(empty, "taken_as_empty", "with no labels taken as empty")


def may_list_unlabelled(truth: RawBoxes) -> bool:
    """Return whether the truth is one file, in which a tool lists images, labelled yet or not."""
    files = {ref.file for ref in truth.refs}
    return truth.lists_images and len(files) == 1 and None not in files


def unlabelled_or_empty(bare: Sequence[object], count: int, source: Source) -> InputError:
    """Return the question of what the `bare` images are, among `count` in all."""
    cause = (
        f"{source.truth or 'The truth'}: there are no labels for {len(bare):,} of "
        f"{pluralize(count, 'image')} ({join_first(bare)}). Such an image either was never "
        "labelled, or holds no objects"
    )
    return question(cause, "unlabelled_images", source, "unlabelled", _UNLABELLED_MEANS)


def over_a_tenth(some: Sized, images: Sized) -> bool:
    """Return whether `some` are more than a tenth of `images`."""
    return len(some) * 10 > len(images)


def _no_match(one: str, own: list[ImageRecord], other: str, its: list[ImageRecord]) -> InputError:
    return InputError(
        f"No image of the {one} ({join_first(own)}) matches one of the {other} "
        f"({join_first(its)}). Check that both are of the same images, and name each file of "
        "boxes after its image, or give each box its image's file name or COCO id.",
        code="no_image_matches",
    )
