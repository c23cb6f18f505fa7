"""Scaling normalised boxes to pixels, leaving out unusable rows, and mending outlines."""

from dataclasses import replace

import numpy as np

from nmsviewer.io.common.image_index import GIVE_SIZE, ImageIndex
from nmsviewer.io.common.raw_boxes import NO_LABEL, RawBoxes, Role, reversed_rows, to_xyxy
from nmsviewer.model import Array, InputError, Notice
from nmsviewer.model.geometry import hulls, make_convex, upright_corners
from nmsviewer.model.messages import Advice, Option
from nmsviewer.model.text import pluralize
from nmsviewer.runtime import task

_LARGEST = float(np.finfo(np.float32).max) / 2


def in_pixels(raw: RawBoxes, records: Array, images: ImageIndex, role: Role) -> RawBoxes:
    """Return the boxes in pixels. `records` has the place in `images` of each of the refs."""
    if not (raw.normalised and len(raw)):
        return raw
    sizes = np.full((len(records), 2), np.nan)
    needed = np.unique(raw.image).tolist()
    for done, ref in enumerate(needed):
        task.report("Measuring images", done, len(needed))
        sizes[ref] = images.size(images.records[records[ref]]) or np.nan
    unknown = np.isnan(sizes[raw.image, 0])
    row = int(unknown.argmax())
    if unknown.any() and any(record.path for record in images.records):
        raise InputError(
            f"{raw.place(row)}: the boxes of the {role} are normalised, and no one readable image "
            f"is {images.records[records[raw.image[row]]]}, to tell their scale",
            code="unknown_image_size",
            advice=Advice("Set {} to their images, or else {}.", *GIVE_SIZE.options),
        )
    if unknown.any():
        raise InputError(
            f"{raw.place(row)}: the boxes are normalised, and the size of their image is unknown",
            code="unknown_image_size",
            advice=GIVE_SIZE,
        )
    scaled = replace(raw, boxes=raw.boxes * np.tile(sizes, 2)[raw.image], normalised=False)
    if raw.corners is not None:
        scaled = replace(scaled, corners=raw.corners * sizes[raw.image, None])
    return scaled


def usable_rows(raw: RawBoxes, role: Role) -> RawBoxes:
    """Leave out the rows that cannot be used, and say how many and where. Most must be usable."""
    if not len(raw):
        return raw.with_notices(Notice(f"There are no boxes in the {role}.", True, code="no_boxes"))
    faults = {}
    if not (raw.boxes.min() > -_LARGEST and raw.boxes.max() < _LARGEST):
        largest = np.abs(raw.boxes).max(axis=1)
        faults["a coordinate that is missing, NaN or infinite"] = ~(largest < _LARGEST)
    backwards = reversed_rows(raw.boxes, raw.fmt)
    if raw.fmt == "xyxy" and np.count_nonzero(backwards) * 3 > len(raw):
        raise InputError(
            f"{raw.place(int(backwards.argmax()))}: the corners are reversed, as in "
            f"{np.count_nonzero(backwards):,} of the {len(raw):,} boxes of the {role}",
            code="unusable_rows",
            advice=Advice("If the boxes are x y w h, set {}.", Option(f"{role}_columns")),
        )
    faults["reversed corners or a negative size"] = backwards
    if raw.labels is not None:
        faults["no class, or a fraction for one"] = (raw.labels == NO_LABEL) & ~any_class(raw)
    if role == "candidates" and raw.scores is not None:
        faults["a score that is missing, NaN or infinite"] = ~np.isfinite(raw.scores)
    elif role == "candidates":
        text = "The candidates have no scores, so each scores 1 and they rank in file order."
        heading = "no scores, so ranked in file order"
        raw = raw.with_notices(Notice(text, warning=True, code="no_scores", heading=heading))
    return _without(raw, faults, role)


def with_convex_corners(raw: RawBoxes, role: Role) -> RawBoxes:
    """Give every box convex corners if any is rotated."""
    if raw.corners is None:
        return raw
    corners, upright = raw.corners.copy(), np.isnan(raw.corners[:, 0, 0])
    corners[upright] = upright_corners(to_xyxy(raw.boxes[upright], raw.fmt))
    if len(rows := make_convex(corners)):
        text = (
            f"Among the {role} are crossed or concave outlines ({len(rows):,}), which became the "
            f"smallest rectangles around them. The first is in {raw.place(rows[0])}."
        )
        notice = Notice(text, code="not_convex", heading="crossed outlines made rectangles")
        raw = replace(raw, boxes=hulls(corners), fmt="xyxy").with_notices(notice)
    return replace(raw, corners=corners)


def _without(raw: RawBoxes, faults: dict[str, Array], role: Role) -> RawBoxes:
    """A row with several faults counts under the first."""
    sound = np.ones(len(raw), bool)
    for cause, faulty in faults.items():
        if len(rows := np.flatnonzero(faulty & sound)):
            sound[rows] = False
            if 2 * np.count_nonzero(sound) < len(raw):
                why = f"most rows of the {role} are unusable. This one has {cause}"
                raise InputError(f"{raw.place(rows[0])}: {why}", code="unusable_rows")
            text = f"Left out {pluralize(len(rows), 'unusable row')} of the {role}: {cause}. "
            text += f"The first is in {raw.place(rows[0])}."
            raw = raw.with_notices(Notice(text, warning=True, code="unusable_rows"))
    return raw if sound.all() else raw.take(sound)


def any_class(raw: RawBoxes) -> Array:
    """Return a mask of the regions that are a crowd of every class."""
    return np.zeros(len(raw), bool) if raw.any_class is None else raw.any_class.astype(bool)
