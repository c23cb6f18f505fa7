"""Putting boxes into pixels, and correcting their numbers by what the other side's boxes prove.

A correction needs proof, and gets a notice for a result's heading. Columns or units that the user
gives always stand.
"""

from dataclasses import replace

import numpy as np

from nmsviewer.io.common.images import GIVE_SIZE, size_on_disk
from nmsviewer.io.common.raw_boxes import RawBoxes, Role, Sides, looks_normalised, rotated_columns
from nmsviewer.io.loading.image_index import ImageIndex
from nmsviewer.io.readers.layouts import with_box
from nmsviewer.model import Advice, Array, InputError, Notice, Option, Source
from nmsviewer.model.geometry import Size, angle_fault, box_iou
from nmsviewer.model.text import pluralize

FEWEST_OBJECTS = 10
"""Fewer prove little about a model's boxes."""
COMPARED_OBJECTS, COMPARED_CANDIDATES = 100, 300
"""How many of each image's are compared."""
_SAMPLE_IMAGES, _TINY_IMAGE = 40, 8
_CENTRES = ("cx", "cy", "w", "h")
_OTHER_COLUMNS = {
    "xyxy": (("x", "y", "w", "h"), _CENTRES, ("y1", "x1", "y2", "x2")),
    "xywh": (_CENTRES, ("x1", "y1", "x2", "y2")),
    "cxcywh": (),  # nobody calls a corner the centre
}


def spread(values: Array) -> Array:
    """Return a sample of the positions of images, evenly spread."""
    return values[:: len(values) // _SAMPLE_IMAGES + 1]


def best_ious(images: ImageIndex, truth: RawBoxes, candidates: RawBoxes, some: Array) -> Array:
    """Return the highest IoU of each object in `some` images with a candidate of any class."""
    truth, candidates, best = _sample(truth, some), _sample(candidates, some), [np.zeros(0)]
    for image in np.unique(truth.owners):
        size = np.tile(images.size(images.records[image]) or (1, 1), 2)
        objects, boxes = (
            raw.xyxy[raw.owners == image][:most] * (size if raw.normalised else 1)
            for raw, most in ((truth, COMPARED_OBJECTS), (candidates, COMPARED_CANDIDATES))
        )
        best.append(np.nan_to_num(box_iou(objects, boxes)).max(axis=1, initial=0))
    return np.concatenate(best)


def _sample(raw: RawBoxes, some: Array) -> RawBoxes:
    """Return the rows of `some` images, best first."""
    raw = raw.take(np.flatnonzero(np.isin(raw.places, some)[raw.image]))
    return raw if raw.scores is None else raw.take(np.argsort(-raw.scores, kind="stable"))


def are_telling(ious: Array) -> bool:
    """Return whether objects are many, or all covered more closely than chance would have it."""
    return len(ious) >= FEWEST_OBJECTS or bool(len(ious) > 1 and ious.min() > 0.8)


def proven(raw: RawBoxes, role: Role, columns: str, ious: Array) -> RawBoxes:
    """Add the notice that a side was read by the `columns` under which it gave these `ious`."""
    text = (
        f"Read the {role} as {columns}: only then do the candidates cover "
        f"{np.count_nonzero(ious >= 0.5)} of the {len(ious)} objects that were checked."
    )
    return raw.noted("columns_proven", f"{role} read as {columns}", text)


def settle_units(sides: Sides, images: ImageIndex, source: Source) -> None:
    """Correct each side whose angles prove to be degrees, or whose pixels prove to be fractions."""
    for role in sides:
        raw = _in_radians(sides[role], role)
        if source.upright and raw.corners is not None:
            text = f"The rotated boxes of the {role} became the upright boxes around them."
            advice = Advice("To keep them rotated, leave out {}.", Option("upright"))
            notice = Notice(text, code="made_upright", advice=advice)
            raw = replace(raw, corners=None).with_notices(notice)
        if not getattr(source, f"{role}_units") and _are_fractions(raw, sides, images):
            raw, heading = replace(raw, normalised=True), f"{role} read as normalised"
            raw = raw.noted("looks_normalised", heading, f"The boxes lie within 0..1: {heading}.")
        sides[role] = raw


def place_boxes(sides: Sides, images: ImageIndex, source: Source | None) -> None:
    """Put each side in its images' pixels, with the columns and scale that the other proves."""
    if source and len(sides) == 2:
        _prove_columns(sides, images, source)
    for role in sides:
        sides[role] = _in_pixels(sides[role], role, images)
    if source and len(sides) == 2 and source.truth_units != "pixels":
        sides["truth"] = _truth_at_size(sides["truth"], sides["candidates"], images)


def _prove_columns(sides: Sides, images: ImageIndex, source: Source) -> None:
    """Give one side other columns, if only then half the objects are found, and twice as many.

    For example, Roboflow's `x` and `y` are centres, and TensorFlow puts y first.
    """
    some = spread(np.intersect1d(sides["truth"].owners, sides["candidates"].places))
    sample = {role: _sample(raw, some) for role, raw in sides.items()}
    as_written = best_ious(images, **sample, some=some) >= 0.5
    most, best = 2 * as_written.sum(), None
    # The candidates come first, since swapping x and y fits either side as well.
    for role, raw in sorted(sample.items()) if most < len(as_written) else ():
        is_known = raw.is_raw_head or raw.origin or getattr(source, f"{role}_columns")
        for box in () if is_known or raw.corners is not None else _OTHER_COLUMNS[raw.fmt]:
            ious = best_ious(images, **sample | {role: with_box(raw, box)}, some=some)
            if (found := np.count_nonzero(ious >= 0.5)) > most:
                most, best = found, (role, box, ious)
    if best is None:
        return
    role, box, ious = best
    raw, are_most = sides[role], 2 * most > len(ious)
    is_shift = (raw.fmt, box) == ("xywh", _CENTRES)  # which a near miss can also be
    if are_most and (len(ious) >= FEWEST_OBJECTS if is_shift else are_telling(ious)):
        sides[role] = proven(with_box(raw, box), role, " ".join(box), ious)
    elif is_shift and raw.layout and (are_most or most >= FEWEST_OBJECTS):
        template = "Name the columns in {}: with cx and cy for centres, or x and y for corners."
        cause = f"the boxes of the {role} lie half their size too far right and down"
        advice = Advice(template, Option(f"{role}_columns"))
        raise InputError(f"{raw.refs[0].file}: {cause}", code="centres_as_corners", advice=advice)


def _in_radians(raw: RawBoxes, role: Role) -> RawBoxes:
    """Check that N x 5 boxes end in angles, and take those for degrees if radians are absurd."""
    if raw.angles is None or raw.corners is None:
        return raw
    angles, corners, raw = raw.angles, raw.corners, replace(raw, angles=None)
    sides = np.linalg.norm(corners[:, [1, 3]] - corners[:, :1], axis=2)
    sides[raw.is_reversed] *= -1  # so that they are still reported
    boxes = np.column_stack([corners.mean(axis=1).round(9), sides.round(9), angles])
    others = ~np.isfinite(boxes).all(axis=1)
    if cause := angle_fault(boxes[~others], raw.take(~others).scores):
        raise InputError(f"{raw.refs[0].file or role}: {cause}", code="not_angles")
    turns = np.abs(angles[~others]) / (2 * np.pi)
    if turns.max(initial=0) <= 2 or np.mean(turns > 1) < 0.01:  # or one wild row would decide
        return raw
    turned = rotated_columns(boxes * (1, 1, 1, 1, np.pi / 180))
    turned["boxes"][others], turned["corners"][others] = raw.boxes[others], corners[others]
    heading = f"angles of the {role} read as degrees"
    text = f"Some are beyond two turns in radians: {heading}."
    return replace(raw, **turned).noted("angles_in_degrees", heading, text)


def _are_fractions(raw: RawBoxes, sides: Sides, images: ImageIndex) -> bool:
    """Return whether pixels lie within 0..1, though the image or the other side is larger."""
    is_known = raw.normalised or raw.is_raw_head
    if is_known or not (looks_normalised(raw.boxes) and (raw.boxes % 1 > 0).any()):
        return False
    if size := images.size(images.records[raw.places[0]]):
        return min(size) > _TINY_IMAGE
    return any(len(side) and not looks_normalised(side.boxes) for side in sides.values())


def _truth_at_size(truth: RawBoxes, candidates: RawBoxes, images: ImageIndex) -> RawBoxes:
    """Return the truth, scaled to images that were resized after they were labelled.

    The candidates show whether they were: the sizes in a file of labels may simply be wrong. The
    records of `images` get their new sizes.
    """
    labelled_at, run_at = (
        {k: ref.size for k, ref in zip(raw.places.tolist(), raw.refs, strict=True) if ref.size}
        for raw in (truth, candidates)
    )

    def resized(among: Array) -> dict[int, Size]:
        sizes = {k: run_at.get(k) or size_on_disk(images.records[k].path) for k in among.tolist()}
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
        return moved.noted("truth_scaled", heading, f"The labels are for another size: {heading}.")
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
    if (unknown := np.isnan(sizes[:, 0])).any():
        row = int(unknown.argmax())
        cause = (
            f"{raw.place(row)}: the boxes of the {role} are normalised, and the size of image "
            f"{images.records[raw.owners[row]]} is unknown"
        )
        raise InputError(cause, code="unknown_image_size", advice=GIVE_SIZE)
    return replace(_scaled(raw, sizes), area=raw.area, normalised=False)
