"""Errors from frame to frame: objects that drop out, boxes that flicker, and errors that recur."""

from dataclasses import dataclass, replace

import numpy as np

from nmsviewer.diagnosis.errors import Errors
from nmsviewer.evaluation import Run
from nmsviewer.evaluation.causes import MISS_CAUSES
from nmsviewer.evaluation.overlaps import MatchCriterion, argmin_by_row, same_class_pairs
from nmsviewer.model import Array, Boxes, Dataset, Fate
from nmsviewer.model.dataset import Frames
from nmsviewer.model.geometry import box_iou

LONGEST_GAP = 5
"""For how many frames a box may be gone, and still be said to come back."""
_SAME_OBJECT = MatchCriterion(0.5)
_SAME_BOX = MatchCriterion(0.7)
_BY_NMS = (Fate.SUPPRESSED, Fate.DECAYED, Fate.FUSED)
_SAME_PLACE = 0.4
"""Without a track, a box goes on from one that it overlaps by this IoU in an earlier frame."""
_LONGEST_PAUSE = 3
"""An error that flickers is still the same one after so many frames."""


@dataclass(frozen=True, eq=False)
class Gaps:
    """Where objects or boxes are lost, in the order of the frames."""

    image: Array
    """The first frame in which each is lost."""
    row: Array
    """The object that is missed there or, without truth, the candidate that is suppressed."""
    frames: Array
    """For how many frames in a row each is lost."""


def has_tracks(dataset: Dataset) -> bool:
    """Return whether the truth follows any object from frame to frame."""
    tracks = None if dataset.truth is None else dataset.truth.tracks
    return tracks is not None and bool((tracks >= 0).any())


def find_dropouts(run: Run) -> Gaps:
    """Return the objects that are missed in a frame, and were found in the one before."""
    truth, matches = run.truth, run.matches
    assert truth.tracks is not None
    order = np.argsort(truth.tracks, kind="stable")  # by track, and then by frame
    track, image = truth.tracks[order], truth.image[order]
    found, missed = matches.found_by[order] >= 0, matches.missed[order]
    goes_on = (np.diff(track, prepend=-1) == 0) & (np.diff(image, prepend=-1) == 1) & (track >= 0)
    goes_on &= Frames.of(run.dataset).follows()[image]
    starts = np.flatnonzero(goes_on & missed & np.roll(found, 1))
    starts = starts[np.argsort(order[starts])]
    ends = np.flatnonzero(~np.append(goes_on & missed, False))
    return Gaps(image[starts], order[starts], ends[np.searchsorted(ends, starts)] - starts)


def count_dropouts(run: Run) -> dict[str, int] | None:
    """Return the number of dropouts for each cause of a miss, or None without tracks."""
    if not has_tracks(run.dataset):
        return None
    causes = run.diagnosis.miss_cause[find_dropouts(run).row]
    counts = np.bincount(causes, minlength=len(MISS_CAUSES)).tolist()
    return dict(zip(MISS_CAUSES, counts, strict=True))


def find_flickers(run: Run) -> Gaps:
    """Return where a kept box vanishes by suppression, and comes back within `LONGEST_GAP`.

    A box vanishes if no kept box of the next frame continues it, though a suppressed candidate
    would. It comes back as a kept box in its place that continues none.
    """
    frames, kept = Frames.of(run.dataset), replace(run.kept.upright(), xywh=None)
    image = kept.image

    def best(rows: Array, later: Boxes, among: Array, steps: int, rule: MatchCriterion) -> Array:
        """Return for each kept box in `rows` its best fit `steps` frames on, or else -1."""
        reaches = np.append(frames.follows(steps), np.zeros(steps, bool))[image + steps]
        moved = np.append(np.zeros(steps, np.int64), kept.offsets)[: len(kept.offsets)]
        pairs = same_class_pairs(replace(kept, offsets=moved), later, rule, rows & reaches, among)
        choice, cost = argmin_by_row(len(kept), ((box, other, -iou) for box, other, iou in pairs))
        # Where several choose one box, the best fit has it.
        asking = np.flatnonzero(choice >= 0)
        winner = argmin_by_row(len(later), [(choice[asking], asking, cost[asking])])[0]
        choice[asking[winner[choice[asking]] != asking]] = -1
        return choice

    ends, begins = np.ones((2, len(kept)), bool)
    for _ in range(2):  # a box that loses its first choice may have a second
        following = best(ends, kept, begins, 1, _SAME_OBJECT)
        ends[following >= 0] = begins[following[following >= 0]] = False
    removed = np.isin(run.outcome.fate, _BY_NMS)
    suppressed = best(ends, run.dataset.candidates, removed, 1, _SAME_BOX)
    length = np.zeros(len(kept), int)
    for gap in range(1, LONGEST_GAP + 1):
        back = best((suppressed >= 0) & (length == 0), kept, begins, gap + 1, _SAME_OBJECT)
        length[back >= 0], begins[back[back >= 0]] = gap, False
    rows = np.flatnonzero(length)
    return Gaps(image[rows] + 1, suppressed[rows], length[rows])


def recurrences(dataset: Dataset, errors: Errors, is_object: Array) -> Array:
    """Return a number for each error of a video. Those of one object, or one false box, share it.

    Objects go by their tracks, where the truth has them. All else goes by place and class.
    """
    frames, thing = Frames.of(dataset), np.arange(len(errors))
    track = np.full(len(errors), -1)
    if (truth := dataset.truth) is not None and truth.tracks is not None:
        rows = truth.offsets[errors.image[is_object]] + errors.row[is_object]
        track[is_object] = truth.tracks[rows]
    tracked = np.flatnonzero(track >= 0)
    keys = np.column_stack([frames.sequence[errors.image], track])[tracked]
    _, first, which = np.unique(keys, return_index=True, return_inverse=True, axis=0)
    thing[tracked] = tracked[first][which.ravel()]

    loose = np.flatnonzero(track < 0)
    loose = loose[np.argsort(errors.image[loose], kind="stable")]
    starts = np.searchsorted(errors.image[loose], np.arange(len(dataset) + 1))
    kind = 2 * errors.label + is_object
    for image in np.flatnonzero(np.diff(starts)).tolist():
        rows, taken = loose[starts[image] : starts[image + 1]], set[int]()
        for earlier in range(image - 1, max(image - _LONGEST_PAUSE, 0) - 1, -1):
            gap = frames.number[image] - frames.number[earlier]
            if frames.sequence[earlier] != frames.sequence[image] or gap > _LONGEST_PAUSE:
                break
            before = loose[starts[earlier] : starts[earlier + 1]]
            rows = rows[thing[rows] == rows]
            ious = box_iou(errors.box[rows], errors.box[before])
            _link(thing, rows, before, ious * (kind[rows, None] == kind[before]), taken)
    return thing


def _link(thing: Array, rows: Array, before: Array, ious: Array, taken: set[int]) -> None:
    """Give rows the things of earlier ones, the best overlap first. A frame has each thing once."""
    pairs = np.argwhere(ious >= _SAME_PLACE)
    for own, other in pairs[np.argsort(-ious[tuple(pairs.T)], kind="stable")].tolist():
        row, known = rows[own], int(thing[before[other]])
        if thing[row] == row and known not in taken:
            thing[row] = known
            taken.add(known)
