"""From sides that are matched to their images to one Dataset."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from nmsviewer.io.common import limits
from nmsviewer.io.common.files import stem_of
from nmsviewer.io.common.raw_boxes import RawBoxes, Role, Sides, to_xywh, to_xyxy
from nmsviewer.io.loading.checks import FEWEST_FINISHED, looks_suppressed
from nmsviewer.io.loading.corrections import place_boxes, settle_units, usable_rows
from nmsviewer.io.loading.image_index import ImageIndex, ImageRecord, as_number
from nmsviewer.io.loading.match_classes import match_classes
from nmsviewer.io.loading.match_images import counted_images
from nmsviewer.io.loading.numbering import Names
from nmsviewer.model import Array, Candidates, Dataset, ImageInfo, Source, Truth
from nmsviewer.model.boxes import place_in_image, rank_in_place

_UNCUT = (-np.inf, -np.inf, np.inf, np.inf)
"""An image that was not cut is one tile without edges."""


def build_dataset(
    images: ImageIndex, sides: Sides, names: Mapping[Role, Names], source: Source | None
) -> Dataset:
    """Return the dataset of `sides`, given any class names for each role.

    Each step replaces the arrays in `sides`, so that the old ones are freed. Without a `source`
    there are no options to answer a question with, so none is asked.
    """
    settle_units(sides, images, source or Source())
    counted = counted_images(images, sides, source or Source())
    counting = set(counted.records)
    counts = np.array([record in counting for record in images.records], bool)
    for role in sides:
        sides[role] = sides[role].take(counts[sides[role].owners])
    place_boxes(sides, images, source)

    infos = _image_infos(images, counted.records, measure=bool(sides))
    in_dataset = np.full(len(images.records), -1, np.int32)
    in_dataset[list(infos)] = np.arange(len(infos))
    regions = None
    for role in sides:
        sides[role] = replace(usable_rows(sides[role], role), places=in_dataset[sides[role].places])
        if (is_region := sides[role].is_region).any():  # they wait until the classes are known
            regions = sides[role].take(is_region) if role == "truth" else regions
            sides[role] = sides[role].take(~is_region)
        sides[role] = sides[role].by_image()
    no_boxes = RawBoxes([], np.zeros(0, np.int32), np.zeros((0, 4), np.float32))
    sides.setdefault("candidates", no_boxes)

    matched = match_classes(sides, len(infos), names, source)
    for role in sides:
        sides[role] = replace(sides[role], labels=matched.labels[role])
    of_sides = [notice for raw in sides.values() for notice in raw.notices]
    notices = of_sides + images.notices + counted.notices + matched.notices

    tiled, candidates = _candidates(sides["candidates"], list(infos.values()))
    truth = None
    if (raw := sides.get("truth")) is not None:
        unjudged = _ignore_if_unmatched(candidates, raw, matched.truth_positions)
        candidates = replace(candidates, ignore_if_unmatched=unjudged)
        truth = _truth(
            raw if regions is None else _with_regions(raw, regions, candidates), len(infos)
        )
    return Dataset(
        tuple(tiled),
        matched.classes,
        candidates,
        truth,
        tuple(dict.fromkeys(notices)),
        origin=sides["candidates"].origin,
        latency=sides["candidates"].latency,
        already_suppressed=len(candidates) >= FEWEST_FINISHED and looks_suppressed(candidates),
        unlabelled=tuple(map(str, counted.unlabelled)),
        not_run=tuple(map(str, counted.not_run)),
        frame_rate=images.frame_rate,
    )


def _image_infos(
    images: ImageIndex, records: list[ImageRecord], measure: bool
) -> dict[int, ImageInfo]:
    """Return `records` by their position in `images`, in the order of their ids."""
    if measure:  # for clipping and for zones
        images.sizes(records)
    positions = {record: position for position, record in enumerate(images.records)}
    infos = {}
    for record, id in zip(records, _distinct_ids(records), strict=True):
        size = record.size or (None if record.path else images.default_size)
        infos[positions[record]] = ImageInfo(
            str(record), id, record.path, size, frame=record.frame, tags=record.tags
        )
    return dict(sorted(infos.items(), key=lambda p: (isinstance(p[1].id, str), p[1].id)))


def _distinct_ids(records: list[ImageRecord]) -> Sequence[int | str]:
    """Return the files' own ids, or else stems, as Ultralytics does. Whole names if those clash."""
    names = [str(record) for record in records]
    stems = [as_number(stem_of(name.replace("\\", "/").rpartition("/")[2])) for name in names]
    for spare in (stems, names):
        ids = [
            name if record.id is None else record.id
            for record, name in zip(records, spare, strict=True)
        ]
        if len(set(ids)) == len(ids):
            return ids
    return names


def _candidates(raw: RawBoxes, infos: list[ImageInfo]) -> tuple[list[ImageInfo], Candidates]:
    """Return the images with any tiles, and the candidates, which reuse the arrays of `raw`."""
    assert raw.labels is not None
    boxes, offsets = np.ascontiguousarray(raw.boxes), raw.offsets(len(infos))
    scores = np.asarray(np.ones(len(raw)) if raw.scores is None else raw.scores, np.float32)
    rows = rank_in_place(offsets, scores, boxes, raw.labels, raw.corners)
    is_exact = boxes.dtype == np.float32 and raw.fmt == "xyxy"
    xyxy = np.asarray(to_xyxy(boxes, raw.fmt), np.float32)
    xywh = None if is_exact else to_xywh(boxes, raw.fmt)
    candidates = Candidates(
        offsets=offsets,
        ids=rows,
        labels=raw.labels,
        boxes=xyxy,
        xywh=xywh,
        corners=raw.corners,
        scores=scores,
    )
    if raw.tile is None:
        return infos, candidates
    tile, tile_boxes = np.zeros(len(raw), np.int32), np.full((len(raw), 4), _UNCUT, np.float32)
    for image, ref in zip(raw.places.tolist(), raw.refs, strict=True):
        if ref.tiles is not None and image >= 0:
            own, tiles = slice(*offsets[image : image + 2]), np.array(ref.tiles, np.float32)
            tile[own] = raw.tile[own][rows[own]]
            tile_boxes[own] = tiles[tile[own]]
            infos[image] = replace(infos[image], tiles=tiles)
    return infos, replace(candidates, tile=tile, tile_boxes=tile_boxes)


def _ignore_if_unmatched(
    candidates: Candidates, truth: RawBoxes, positions: Mapping[int, int]
) -> Array | None:
    """Return a mask of the candidates of classes that the truth does not vouch for in their image.

    `positions` has the position among the classes of each label in the truth's files.
    """
    vouched = {
        image: [positions[label] for label in ref.exhaustive if label in positions]
        for ref, image in zip(truth.refs, truth.places.tolist(), strict=True)
        if ref.exhaustive is not None and image >= 0
    }
    if not vouched:
        return None
    mask = np.zeros(len(candidates), bool)
    for image, labels in vouched.items():
        rows = slice(*candidates.offsets[image : image + 2])
        mask[rows] = ~np.isin(candidates.labels[rows], labels)
    return mask


def _with_regions(truth: RawBoxes, regions: RawBoxes, candidates: Candidates) -> RawBoxes:
    """Add each region to the truth as a crowd of every class that has candidates in its image."""
    present = {
        image: np.unique(candidates.labels[slice(*candidates.offsets[image : image + 2])])
        for image in np.unique(regions.owners).tolist()
    }
    # With no candidates, one copy is still there to be drawn.
    labels = [
        present[image] if len(present[image]) else np.zeros(1, np.int32)
        for image in regions.owners.tolist()
    ]
    counts = list(map(len, labels))
    limits.check(len(truth) + sum(counts), limits.MAX_BOXES, "boxes", "The ignored regions")
    copies = regions.take(np.repeat(np.arange(len(regions)), counts))
    copies = replace(copies, labels=np.concatenate(labels), crowd=np.ones(len(copies), bool))
    truth = replace(truth, crowd=np.zeros(len(truth), bool)) if truth.crowd is None else truth
    joined: dict[str, Any] = {
        name: np.concatenate([own, copies.columns[name]]) for name, own in truth.columns.items()
    }
    return replace(truth, **joined).by_image()


def _truth(raw: RawBoxes, images: int) -> Truth:
    assert raw.labels is not None
    boxes = raw.boxes.astype(np.float64)
    xyxy, xywh = to_xyxy(boxes, raw.fmt), to_xywh(boxes, raw.fmt)
    area = xywh[:, 2] * xywh[:, 3]
    if raw.area is not None:
        area = np.where(np.isnan(raw.area), area, raw.area)
    none = np.zeros(len(raw), bool)
    offsets = raw.offsets(images)
    return Truth(
        offsets=offsets,
        ids=place_in_image(offsets),
        labels=raw.labels,
        boxes=xyxy,
        xywh=xywh,
        corners=raw.corners,
        area=area,
        crowd=none if raw.crowd is None else raw.crowd,
        difficult=none if raw.difficult is None else raw.difficult,
        visibility=None if raw.visibility is None else raw.visibility.astype(np.float32),
        tracks=None if raw.tracks is None else raw.tracks.astype(np.int64),
    )
