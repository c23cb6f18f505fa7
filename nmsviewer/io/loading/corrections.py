"""Putting boxes into pixels, correcting what their numbers mean, and leaving out unusable rows.

A correction needs proof, and gets a notice for a result's heading. Columns or units that the user
gives always stand.
"""

from contextlib import suppress
from dataclasses import replace

import numpy as np

from nmsviewer.io.common.images import GIVE_SIZE, size_of_file
from nmsviewer.io.common.raw_boxes import (
    NO_LABEL,
    RawBoxes,
    Role,
    Sides,
    looks_normalised,
    reversed_rows,
    rotated_columns,
    to_xyxy,
)
from nmsviewer.io.loading.agreement import FEWEST_OBJECTS, best_ious, prove_columns, spread
from nmsviewer.io.loading.image_index import ImageIndex
from nmsviewer.model import Advice, Array, InputError, Notice, Option, Source
from nmsviewer.model.geometry import Size, hulls, make_convex, upright_corners
from nmsviewer.model.text import pluralize

_TINY_IMAGE = 8
_LARGEST = float(np.finfo(np.float32).max) / 2


def settle_units(sides: Sides, images: ImageIndex, source: Source) -> None:
    """Correct each side whose angles prove to be degrees, or whose pixels prove to be fractions."""
    for role in sides:
        raw = _in_radians(sides[role], role)
        if source.upright and raw.corners is not None:
            raw = _made_upright(raw, role)
        if not getattr(source, f"{role}_units") and _are_fractions(raw, sides, images):
            heading, why = f"{role} read as normalised", "The boxes lie within 0..1"
            raw = _noted(replace(raw, normalised=True), "looks_normalised", heading, why)
        sides[role] = raw


def place_boxes(sides: Sides, images: ImageIndex, source: Source | None) -> None:
    """Put each side in its images' pixels, with the columns and scale that the other proves."""
    if source and len(sides) == 2:
        prove_columns(sides, images, source)
    for role in sides:
        sides[role] = _in_pixels(sides[role], role, images)
    if source and len(sides) == 2 and source.truth_units != "pixels":
        sides["truth"] = _truth_at_size(sides["truth"], sides["candidates"], images)


def _noted(raw: RawBoxes, code: str, heading: str, why: str) -> RawBoxes:
    return raw.with_notices(Notice(f"{why}: {heading}.", code=code, heading=heading))


def _in_radians(raw: RawBoxes, role: Role) -> RawBoxes:
    """Return rotated boxes with their angles taken for degrees, if radians would be absurd."""
    if raw.angles is None or raw.corners is None:
        return raw
    angles, corners, raw = raw.angles, raw.corners, replace(raw, angles=None)
    turns = np.abs(angles[np.isfinite(angles)]) / (2 * np.pi)
    if turns.max(initial=0) <= 2 or np.mean(turns > 1) < 0.01:  # or one wild row would decide
        return raw
    sides = np.linalg.norm(corners[:, [1, 3]] - corners[:, :1], axis=2)
    sides[reversed_rows(raw.boxes, raw.fmt)] *= -1  # so that they are still reported
    turned = rotated_columns(np.column_stack([corners.mean(axis=1), sides, np.radians(angles)]))
    others = np.isnan(angles)
    turned["boxes"][others], turned["corners"][others] = raw.boxes[others], corners[others]
    heading, why = f"angles of the {role} read as degrees", "Some are beyond two turns in radians"
    return _noted(replace(raw, **turned), "angles_in_degrees", heading, why)


def _made_upright(raw: RawBoxes, role: Role) -> RawBoxes:
    text = f"The rotated boxes of the {role} became the upright boxes around them."
    advice = Advice("To keep them rotated, leave out {}.", Option("upright"))
    return replace(raw, corners=None).with_notices(Notice(text, code="made_upright", advice=advice))


def _are_fractions(raw: RawBoxes, sides: Sides, images: ImageIndex) -> bool:
    """Return whether pixels lie within 0..1, though the image or the other side is larger."""
    if raw.normalised or raw.is_raw_head or not looks_normalised(raw.boxes):
        return False
    if not (raw.boxes % 1 > 0).any():
        return False
    if size := images.size(images.records[raw.places[0]]):
        return min(size) > _TINY_IMAGE
    return any(len(side) and not looks_normalised(side.boxes) for side in sides.values())


def _truth_at_size(truth: RawBoxes, candidates: RawBoxes, images: ImageIndex) -> RawBoxes:
    """Return the truth, scaled to images that were resized after they were labelled.

    The candidates show whether they were: the sizes in a file of labels may simply be wrong. The
    records of `images` get their new sizes.
    """
    labelled_at, run_at = _stated_sizes(truth), _stated_sizes(candidates)

    def resized(among: Array) -> dict[int, Size]:
        sizes = {k: run_at.get(k) or _size_on_disk(images, k) for k in among.tolist()}
        return {k: size for k, size in sizes.items() if size and size != labelled_at[k]}

    paired = np.intersect1d(list(labelled_at), candidates.places).astype(np.int32)
    if not resized(spread(paired)):  # opening every image takes long
        return truth
    sizes = resized(paired)
    factors = np.ones((len(images.records), 2))
    factors[list(sizes)] = [np.divide(size, labelled_at[k]) for k, size in sizes.items()]
    moved = _scaled(truth, factors[truth.owners])
    some = spread(np.array(list(sizes)))
    before, after = (best_ious(images, objects, candidates, some) for objects in (truth, moved))
    if after.sum() > before.sum() and (after >= 0.5).any():
        for k, size in sizes.items():
            images.records[k].size = size
        heading = f"truth scaled to {pluralize(len(sizes), 'resized image')}"
        return _noted(moved, "truth_scaled", heading, "The labels were made at another size")
    if len(before) >= FEWEST_OBJECTS and np.mean(before >= 0.5) < 0.1:
        k, (width, height) = next(iter(sizes.items()))
        template = "Use the images that were labelled. To take the boxes as they are, use {}."
        raise InputError(
            f"{images.records[k]} is {width} x {height}, but was labelled at {labelled_at[k][0]} x "
            f"{labelled_at[k][1]}, and the candidates miss its objects. Was it cropped, or turned "
            "by its EXIF tag?",
            code="image_resized",
            advice=Advice(template, Option("truth_units", "pixels")),
        )
    return truth


def _stated_sizes(raw: RawBoxes) -> dict[int, Size]:
    return {k: ref.size for k, ref in zip(raw.places.tolist(), raw.refs, strict=True) if ref.size}


def _size_on_disk(images: ImageIndex, place: int) -> Size | None:
    with suppress(InputError):  # a damaged image is reported when it is shown
        return size_of_file(path) if (path := images.records[place].path) else None
    return None


def _scaled(raw: RawBoxes, factors: Array) -> RawBoxes:
    """Return the boxes with each row stretched by its own two factors, for x and for y."""
    return replace(
        raw,
        boxes=raw.boxes * np.tile(factors, 2),
        corners=None if raw.corners is None else raw.corners * factors[:, None],
        area=None if raw.area is None else raw.area * factors.prod(axis=1),
    )


def _in_pixels(raw: RawBoxes, role: Role, images: ImageIndex) -> RawBoxes:
    if not (raw.normalised and len(raw)):
        return raw
    places, rows = np.unique(raw.owners, return_inverse=True)
    sizes = images.sizes([images.records[place] for place in places.tolist()])[rows]
    unknown = np.isnan(sizes[:, 0])
    row = int(unknown.argmax())
    if unknown.any() and any(record.path for record in images.records):
        raise InputError(
            f"{raw.place(row)}: the boxes of the {role} are normalised, and no one readable image "
            f"is {images.records[raw.owners[row]]}, to tell their scale",
            code="unknown_image_size",
            advice=Advice("Set {} to their images, or else {}.", *GIVE_SIZE.options),
        )
    if unknown.any():
        raise InputError(
            f"{raw.place(row)}: the boxes are normalised, and the size of their image is unknown",
            code="unknown_image_size",
            advice=GIVE_SIZE,
        )
    return replace(_scaled(raw, sizes), area=raw.area, normalised=False)


def usable_rows(raw: RawBoxes, role: Role) -> RawBoxes:
    """Leave out unusable rows, saying how many and where, and mend crossed outlines."""
    if not len(raw):
        return raw.with_notices(Notice(f"There are no boxes in the {role}.", True, code="no_boxes"))
    is_finite = np.abs(raw.boxes).max(axis=1) < _LARGEST
    faults = {"a coordinate that is missing, NaN or infinite": ~is_finite}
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
        faults["no class, or a fraction for one"] = (raw.labels == NO_LABEL) & ~raw.is_region
    if role == "candidates" and raw.scores is not None:
        faults["a score that is missing, NaN or infinite"] = ~np.isfinite(raw.scores)
    elif role == "candidates":
        text = "The candidates have no scores, so each scores 1 and they rank in file order."
        heading = "no scores, so ranked in file order"
        raw = raw.with_notices(Notice(text, warning=True, code="no_scores", heading=heading))
    return _with_convex_corners(_without(raw, faults, role), role)


def _with_convex_corners(raw: RawBoxes, role: Role) -> RawBoxes:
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
    """Leave out the rows in each mask of `faults`. A row with several counts under the first."""
    sound = np.ones(len(raw), bool)
    for cause, faulty in faults.items():
        if len(rows := np.flatnonzero(faulty & sound)):
            sound[rows] = False
            if 2 * np.count_nonzero(sound) < len(raw):
                why = f"most rows of the {role} are unusable. This one has {cause}"
                raise InputError(f"{raw.place(rows[0])}: {why}", code="unusable_rows")
            count, place = pluralize(len(rows), "unusable row"), raw.place(rows[0])
            text = f"Left out {count} of the {role}: {cause}. The first is in {place}."
            raw = raw.with_notices(Notice(text, warning=True, code="unusable_rows"))
    return raw if sound.all() else raw.take(sound)
