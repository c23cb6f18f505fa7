"""What the boxes of one side prove about how to read the other's.

A reading is proved if the candidates then cover over twice as many objects as under any other, and
a third of all. To overrule a header or a format, they must cover half.
"""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from nmsviewer.io.common.raw_boxes import BoxFormat, RawBoxes, Role, Sides, to_xyxy
from nmsviewer.io.loading.image_index import ImageIndex
from nmsviewer.io.loading.read import Undecided
from nmsviewer.io.readers.layouts import with_box
from nmsviewer.model import Advice, Array, InputError, Notice, Option, Source
from nmsviewer.model.geometry import box_iou

_SAMPLE_IMAGES = 40
FEWEST_OBJECTS = 10
"""Fewer prove little about a model's boxes."""
COMPARED_OBJECTS, COMPARED_CANDIDATES = 100, 300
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
        layout = raw.layout and with_box(raw.layout, tuple(self.names.split()))
        return replace(raw, boxes=raw.boxes.take(self.order, axis=1), fmt=self.fmt, layout=layout)


_CENTRES = _Columns("cx cy w h", "cxcywh")
_OTHER_COLUMNS: dict[BoxFormat, tuple[_Columns, ...]] = {
    "xyxy": (_Columns("x y w h", "xywh"), _CENTRES, _Columns("y1 x1 y2 x2", "xyxy", (1, 0, 3, 2))),
    "xywh": (_CENTRES, _Columns("x1 y1 x2 y2", "xyxy")),
    "cxcywh": (),  # nobody calls a corner the centre
}


def spread(values: Array) -> Array:
    """Return a sample of the positions of images, evenly spread."""
    return values[:: len(values) // _SAMPLE_IMAGES + 1]


def best_ious(images: ImageIndex, truth: RawBoxes, candidates: RawBoxes, some: Array) -> Array:
    """Return the highest IoU of each object in `some` images with a candidate of any class."""
    truth, candidates = _sample(truth, some), _sample(candidates, some)
    objects, boxes = _pixels(truth, images), _pixels(candidates, images)
    best = [np.zeros(0)]
    for image in np.unique(truth.owners):
        own = objects[truth.owners == image][:COMPARED_OBJECTS]
        ious = box_iou(own, boxes[candidates.owners == image][:COMPARED_CANDIDATES])
        best.append(np.nan_to_num(ious).max(axis=1, initial=0))
    return np.concatenate(best)


def _sample(raw: RawBoxes, some: Array) -> RawBoxes:
    """Return the rows of `some` images, best first."""
    rows = np.flatnonzero(np.isin(raw.places, some)[raw.image])
    if raw.scores is not None:
        rows = rows[np.argsort(-raw.scores[rows], kind="stable")]
    return raw.take(rows)


def _pixels(sample: RawBoxes, images: ImageIndex) -> Array:
    boxes = to_xyxy(sample.boxes, sample.fmt)
    if not sample.normalised:
        return boxes
    places, rows = np.unique(sample.owners, return_inverse=True)
    sizes = np.reshape([images.size(images.records[k]) or (1, 1) for k in places], (-1, 2))
    in_pixels: Array = boxes * np.tile(sizes, 2)[rows]
    return in_pixels


def proven_answer(side: Undecided, role: Role, other: RawBoxes, images: ImageIndex) -> RawBoxes:
    """Return a side read by the answer that the `other` side proves, or else raise its question.

    The other side is matched to `images` already.
    """
    some, tried = spread(np.unique(other.owners)), []
    for reading in side.question.readings:
        with suppress(InputError):
            raw = side.read_as(reading.source)
            raw = replace(raw, places=images.places(raw.refs))
            truth, candidates = (raw, other) if role == "truth" else (other, raw)
            ious = best_ious(images, truth, candidates, some)
            tried.append((int(np.count_nonzero(ious >= 0.5)), ious, reading.source))
    tried.sort(key=lambda one: -one[0])
    if len(tried) < 2:
        raise side.question
    (most, ious, source), (second, *_) = tried[:2]
    are_enough = len(ious) >= FEWEST_OBJECTS or _are_all_close(ious)
    if not (are_enough and most > max(2 * second, len(ious) / 3)):
        raise side.question
    return side.read_as(source).with_notices(
        _proven(role, getattr(source, f"{role}_columns"), ious)
    )


def _are_all_close(ious: Array) -> bool:
    return bool(len(ious) > 1 and ious.min() > _CLOSE)


def _proven(role: Role, columns: str, ious: Array) -> Notice:
    heading = f"{role} read as {columns}"
    text = (
        f"Read the {role} as {columns}: only then do the candidates cover "
        f"{np.count_nonzero(ious >= 0.5)} of the {len(ious)} objects that were checked."
    )
    return Notice(text, code="columns_proven", heading=heading)


def prove_columns(sides: Sides, images: ImageIndex, source: Source) -> None:
    """Give one side other columns, if only then most objects are found.

    For example, Roboflow's `x` and `y` are centres, and TensorFlow puts y first.
    """
    some = spread(np.intersect1d(sides["truth"].owners, sides["candidates"].places))
    sample = {role: _sample(raw, some) for role, raw in sides.items()}
    as_written = best_ious(images, **sample, some=some) >= 0.5
    most, proven = max(2 * as_written.sum(), len(as_written) / 2), None
    for role, columns in _other_columns(sides, source) if most < len(as_written) else ():
        ious = best_ious(images, **sample | {role: columns.of(sample[role])}, some=some)
        if (found := np.count_nonzero(ious >= 0.5)) > most:
            most, proven = found, (role, columns, ious)
    if proven is None:
        return
    role, columns, ious = proven
    raw, file = sides[role], sides[role].refs[0].file
    is_shift = (raw.fmt, columns) == ("xywh", _CENTRES)  # which a near miss can also be
    if len(ious) >= FEWEST_OBJECTS or (_are_all_close(ious) and not is_shift):
        sides[role] = columns.of(raw).with_notices(_proven(role, columns.names, ious))
    elif is_shift and file and file.suffix.lower() in _TABLES:
        template = "Name the columns in {}: with cx and cy for centres, or x and y for corners."
        raise InputError(
            f"{file}: the boxes of the {role} lie half their size too far right and down",
            code="centres_as_corners",
            advice=Advice(template, Option(f"{role}_columns")),
        )


def _other_columns(sides: Sides, source: Source) -> Iterator[tuple[Role, _Columns]]:
    """Yield the candidates' other columns first: swapping x and y fits either side as well."""
    for role in sorted(sides):
        raw = sides[role]
        is_known = raw.is_raw_head or raw.origin or getattr(source, f"{role}_columns")
        if raw.corners is None and not is_known:
            yield from ((role, columns) for columns in _OTHER_COLUMNS[raw.fmt])
