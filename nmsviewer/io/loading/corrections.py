"""Boxes whose numbers mean something else than their format says, and the proof of what they mean.

Each correction has a notice for a result's heading. Columns or units that the user gives stand.
"""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from nmsviewer.io.common.image_index import ImageIndex
from nmsviewer.io.common.images import size_of_file
from nmsviewer.io.common.raw_boxes import (
    BoxFormat,
    RawBoxes,
    Role,
    Size,
    looks_normalised,
    reversed_rows,
    rotated_columns,
    to_xyxy,
)
from nmsviewer.model import Advice, Array, InputError, Notice, Option, Source
from nmsviewer.model.geometry import box_iou
from nmsviewer.model.text import pluralize

SAMPLE_IMAGES = 40
FEWEST_OBJECTS = 10
"""Fewer prove little about a model's boxes."""
_OBJECTS, _CANDIDATES = 100, 300
"""How many of each image's are compared."""
_CLOSE = 0.8
"""An IoU that no few boxes all reach by chance."""
_TABLES = (".csv", ".tsv", ".txt")


class _Columns(NamedTuple):
    """Another meaning for the four numbers of a box."""

    names: str
    fmt: BoxFormat
    order: tuple[int, ...] = (0, 1, 2, 3)

    def of(self, raw: RawBoxes) -> RawBoxes:
        return replace(raw, boxes=raw.boxes.take(self.order, axis=1), fmt=self.fmt)


_CENTRES = _Columns("cx cy w h", "cxcywh")
_OTHER_COLUMNS: dict[BoxFormat, tuple[_Columns, ...]] = {
    "xyxy": (_Columns("x y w h", "xywh"), _CENTRES, _Columns("y1 x1 y2 x2", "xyxy", (1, 0, 3, 2))),
    "xywh": (_CENTRES, _Columns("x1 y1 x2 y2", "xyxy")),
    "cxcywh": (),  # nobody calls a corner the centre
}


def spread(values: Array) -> Array:
    """Return up to `SAMPLE_IMAGES` of the values, evenly spread."""
    return values[:: len(values) // SAMPLE_IMAGES + 1]


def sample_of(raw: RawBoxes, places: Array, images: Array) -> RawBoxes:
    """Return the rows of some `images`, best first, with their `places` as `image`."""
    rows = np.flatnonzero(np.isin(places, images)[raw.image])
    if raw.scores is not None:
        rows = rows[np.argsort(-raw.scores[rows], kind="stable")]
    return replace(raw.take(rows), image=places[raw.image[rows]])


def best_ious(images: ImageIndex, truth: RawBoxes, candidates: RawBoxes) -> Array:
    """Return each object's highest IoU with a candidate of any class, given a sample of each."""
    objects, boxes = _pixels(truth, images), _pixels(candidates, images)
    best = [np.zeros(0)]
    for image in np.unique(truth.image):
        own = objects[truth.image == image][:_OBJECTS]
        ious = box_iou(own, boxes[candidates.image == image][:_CANDIDATES])
        best.append(np.nan_to_num(ious).max(axis=1, initial=0))
    return np.concatenate(best)


def _pixels(sample: RawBoxes, images: ImageIndex) -> Array:
    boxes = to_xyxy(sample.boxes, sample.fmt)
    if not sample.normalised:
        return boxes
    places, rows = np.unique(sample.image, return_inverse=True)
    sizes = np.reshape([images.size(images.records[k]) or (1, 1) for k in places], (-1, 2))
    in_pixels: Array = boxes * np.tile(sizes, 2)[rows]
    return in_pixels


def _noted(raw: RawBoxes, code: str, heading: str, why: str) -> RawBoxes:
    return raw.with_notices(Notice(f"{why}: {heading}.", code=code, heading=heading))


def in_radians(raw: RawBoxes, role: Role) -> RawBoxes:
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


def are_fractions(raw: RawBoxes) -> bool:
    """Return whether boxes that were read as pixels lie within 0..1."""
    if raw.normalised or raw.is_raw_head or not looks_normalised(raw.boxes):
        return False
    return bool((raw.boxes % 1 > 0).any())


def as_normalised(raw: RawBoxes, role: Role) -> RawBoxes:
    """Return the boxes as fractions of their images."""
    heading, why = f"{role} read as normalised", "The boxes lie within 0..1"
    return _noted(replace(raw, normalised=True), "looks_normalised", heading, why)


def with_proven_columns(
    by_role: Mapping[Role, RawBoxes],
    places: Mapping[Role, Array],
    images: ImageIndex,
    source: Source,
) -> dict[Role, RawBoxes]:
    """Return both roles, one of them with other columns if only then most objects are found.

    For example, Roboflow's `x` and `y` are centres, and TensorFlow puts y first.
    """
    some = spread(np.intersect1d(places["truth"][by_role["truth"].image], places["candidates"]))
    sample = {role: sample_of(raw, places[role], some) for role, raw in by_role.items()}
    as_written = best_ious(images, **sample) >= 0.5
    most, proven = max(2 * as_written.sum(), len(as_written) / 2), None
    for role, columns in _other_columns(by_role, source) if most < len(as_written) else ():
        ious = best_ious(images, **sample | {role: columns.of(sample[role])})
        if (found := np.count_nonzero(ious >= 0.5)) > most:
            most, proven = found, (role, columns, ious)
    if proven is None:
        return dict(by_role)
    role, columns, ious = proven
    raw, file = by_role[role], by_role[role].refs[0].file
    is_shift = (raw.fmt, columns) == ("xywh", _CENTRES)  # which a near miss can also be
    are_all_close = len(ious) > 1 and ious.min() > _CLOSE and not is_shift
    if len(ious) >= FEWEST_OBJECTS or are_all_close:
        why = f"Candidates then cover {most} of {len(ious)} objects, not {as_written.sum()}"
        raw = _noted(columns.of(raw), "columns_proven", f"{role} read as {columns.names}", why)
    elif is_shift and file and file.suffix.lower() in _TABLES:
        template = "Name the columns in {}: with cx and cy for centres, or x and y for corners."
        raise InputError(
            f"{file}: the boxes of the {role} lie half their size too far right and down",
            code="centres_as_corners",
            advice=Advice(template, Option(f"{role}_columns")),
        )
    return {**by_role, role: raw}


def _other_columns(
    by_role: Mapping[Role, RawBoxes], source: Source
) -> Iterator[tuple[Role, _Columns]]:
    """The candidates come first, since swapping x and y on either side fits equally well."""
    for role in sorted(by_role):
        raw = by_role[role]
        is_known = raw.is_raw_head or raw.origin or getattr(source, f"{role}_columns")
        if raw.corners is None and not is_known:
            yield from ((role, columns) for columns in _OTHER_COLUMNS[raw.fmt])


def truth_at_size(
    by_role: Mapping[Role, RawBoxes], places: Mapping[Role, Array], images: ImageIndex
) -> RawBoxes:
    """Return the truth, scaled to images that were resized after they were labelled.

    The candidates show whether they were: the sizes in a file of labels may simply be wrong. The
    records of `images` get their new sizes.
    """
    truth, candidates = by_role["truth"], by_role["candidates"]
    labelled_at = _stated_sizes(truth, places["truth"])
    run_at = _stated_sizes(candidates, places["candidates"])

    def resized(among: Array) -> dict[int, Size]:
        sizes = {k: run_at.get(k) or _size_on_disk(images, k) for k in among.tolist()}
        return {k: size for k, size in sizes.items() if size and size != labelled_at[k]}

    paired = np.intersect1d(list(labelled_at), places["candidates"]).astype(np.int32)
    if not resized(spread(paired)):  # opening every image takes long
        return truth
    sizes = resized(paired)
    factors = np.ones((len(images.records), 2))
    factors[list(sizes)] = [np.divide(size, labelled_at[k]) for k, size in sizes.items()]
    moved = _scaled(truth, factors[places["truth"]][truth.image])
    some = spread(np.array(list(sizes)))
    found = sample_of(candidates, places["candidates"], some)
    before, after = (
        best_ious(images, sample_of(t, places["truth"], some), found) for t in (truth, moved)
    )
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


def _stated_sizes(raw: RawBoxes, places: Array) -> dict[int, Size]:
    return {k: ref.size for k, ref in zip(places.tolist(), raw.refs, strict=True) if ref.size}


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
