"""Errors that recur from frame to frame: those of one object, or of one false box."""

import numpy as np

from nmsviewer.diagnosis.errors import Errors
from nmsviewer.model import Array, Dataset
from nmsviewer.model.dataset import Frames
from nmsviewer.model.geometry import box_iou

_SAME_PLACE = 0.4
"""Without a track, a box goes on from one that it overlaps by this IoU in an earlier frame."""
_LONGEST_GAP = 3
"""A box that flickers is still the same one after so many frames."""


def recurrences(dataset: Dataset, errors: Errors, is_object: Array) -> Array:
    """Return a number for each row, which the rows about one thing in a video share.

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
        for earlier in range(image - 1, max(image - _LONGEST_GAP, 0) - 1, -1):
            gap = frames.number[image] - frames.number[earlier]
            if frames.sequence[earlier] != frames.sequence[image] or gap > _LONGEST_GAP:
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
