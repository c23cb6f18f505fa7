"""The images, the truth and the candidates become one Dataset."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from nmsviewer.io.common import limits
from nmsviewer.io.common.files import stem_of
from nmsviewer.io.common.image_index import ImageIndex, ImageRecord, as_number
from nmsviewer.io.common.raw_boxes import RawBoxes, Role, looks_normalised, to_xywh, to_xyxy
from nmsviewer.io.loading import corrections
from nmsviewer.io.loading.class_map import pair_classes
from nmsviewer.io.loading.counted_images import check_bare_images, counted_images
from nmsviewer.io.loading.numbering import Names
from nmsviewer.io.loading.sanity_checks import FEWEST_FINISHED, looks_suppressed
from nmsviewer.io.loading.usable_rows import any_class, in_pixels, usable_rows, with_convex_corners
from nmsviewer.model import (
    Advice,
    Array,
    Candidates,
    Dataset,
    ImageInfo,
    Notice,
    Option,
    Source,
    Truth,
)
from nmsviewer.model.arrays import counts_to_offsets
from nmsviewer.model.boxes import place_in_image, rank_in_place
from nmsviewer.runtime import task

_TINY_IMAGE = 8


class DatasetBuilder:
    """Takes the truth's boxes, then the candidates'. Each step drops the arrays it replaces."""

    def __init__(self, images: ImageIndex, source: Source | None = None) -> None:
        """Without a `source` there are no options to answer a question with, so none is asked."""
        self.images, self._source = images, source
        self._by_role: dict[Role, RawBoxes] = {}
        self._records: dict[Role, Array] = {}
        self._regions: RawBoxes | None = None

    def add(self, role: Role, raw: RawBoxes) -> None:
        """Take one role's boxes, and match their images with those known so far."""
        raw = corrections.in_radians(raw, role)
        if self._source and self._source.upright and raw.corners is not None:
            text = f"The rotated boxes of the {role} became the upright boxes around them."
            advice = Advice("To keep them rotated, leave out {}.", Option("upright"))
            notice = Notice(text, code="made_upright", advice=advice)
            raw = replace(raw, corners=None).with_notices(notice)
        self._by_role[role] = raw
        self._records[role] = self.images.add(raw.refs, role, partial(self._fit, raw))

    def _fit(self, candidates: RawBoxes, records: Array) -> float:
        """Return how well candidates cover the truth if their refs are these records, or -1."""
        truth, own = self._by_role["truth"], self._records["truth"]
        some = corrections.spread(np.unique(own[truth.image]))
        objects = corrections.sample_of(truth, own, some)
        boxes = corrections.sample_of(candidates, records, some)
        return float(corrections.best_ious(self.images, objects, boxes).sum())

    def dataset(self, names: Mapping[Role, Names]) -> Dataset:
        """Return the dataset, given any class names for each role. This uses the builder up."""
        by_role = self._by_role
        for role in by_role:
            if self._are_fractions(role):
                by_role[role] = corrections.as_normalised(by_role[role], role)
        counted = counted_images(self.images, by_role, self._records, self._source or Source())
        self._place_boxes(set(counted.records))
        infos = self._image_infos(counted.records)
        # For each image of the index, its place in the dataset or -1.
        places = np.full(len(self.images.records), -1, np.int32)
        places[list(infos)] = np.arange(len(infos))
        offsets = {role: self._group(role, places, len(infos)) for role in list(by_role)}
        if "candidates" not in by_role:
            by_role["candidates"] = RawBoxes(
                [], np.zeros(0, np.int32), np.zeros((0, 4), np.float32)
            )
            offsets["candidates"] = counts_to_offsets([0] * len(infos))
        classes, labels, ids, pairing = pair_classes(by_role, offsets, names, self._source)
        for role in by_role:
            by_role[role] = replace(by_role[role], labels=labels[role])
        read = [notice for raw in by_role.values() for notice in raw.notices]
        notices = tuple(dict.fromkeys(read + self.images.notices + counted.notices + pairing))
        candidates, truth = _as_candidates(by_role["candidates"], offsets["candidates"]), None
        images = tuple(infos.values())
        if by_role["candidates"].tile is not None:
            image_of_ref = places[self._records["candidates"]]
            images, candidates = _with_tiles(
                images, candidates, by_role["candidates"], image_of_ref
            )
        if (raw := by_role.get("truth")) is not None:
            exhaustive = {
                int(place): [ids[label] for label in ref.exhaustive if label in ids]
                for ref, place in zip(raw.refs, places[self._records["truth"]], strict=True)
                if ref.exhaustive is not None and place >= 0
            }
            candidates = replace(
                candidates, ignore_if_unmatched=_ignore_if_unmatched(candidates, exhaustive)
            )
            owners = places[self._records["truth"]]
            raw = replace(raw, image=owners[raw.image])
            if self._regions is not None:
                regions = replace(self._regions, image=owners[self._regions.image])
                raw = _with_regions(raw, regions, candidates)
            truth = _as_truth(raw, _offsets(raw.image, len(infos)))
        dataset = Dataset(
            images,
            classes,
            candidates,
            truth,
            notices,
            origin=by_role["candidates"].origin,
            already_suppressed=len(candidates) >= FEWEST_FINISHED and looks_suppressed(candidates),
            unlabelled=tuple(map(str, counted.unlabelled)),
            not_run=tuple(map(str, counted.not_run)),
        )
        if self._source and truth is not None:
            check_bare_images(dataset, by_role["truth"], self._source)
        return dataset

    def _are_fractions(self, role: Role) -> bool:
        """Boxes within 0..1 are normalised, unless nothing shows that the images are larger."""
        if getattr(self._source, f"{role}_units", None):
            return False
        if not corrections.are_fractions(self._by_role[role]):
            return False
        if size := self.images.size(self.images.records[self._records[role][0]]):
            return min(size) > _TINY_IMAGE
        return any(len(raw) and not looks_normalised(raw.boxes) for raw in self._by_role.values())

    def _place_boxes(self, counted: set[ImageRecord]) -> None:
        """Reduce each role to its boxes in the `counted` images, in pixels and corrected."""
        by_role, records, source = self._by_role, self._records, self._source
        counts = np.array([record in counted for record in self.images.records], bool)
        for role in by_role:
            if not (of_ref := counts[records[role]]).all():
                by_role[role] = by_role[role].take(of_ref[by_role[role].image])
        if source and len(by_role) == 2:
            by_role |= corrections.with_proven_columns(by_role, records, self.images, source)
        for role in by_role:
            by_role[role] = in_pixels(by_role[role], records[role], self.images, role)
        if source and len(by_role) == 2 and source.truth_units != "pixels":
            by_role["truth"] = corrections.truth_at_size(by_role, records, self.images)

    def _group(self, role: Role, places: Array, count: int) -> Array:
        """Reduce a role to its usable rows, in the order of the images. Return their offsets."""
        raw, records = usable_rows(self._by_role.pop(role), role), self._records[role]
        raw = with_convex_corners(raw, role)
        if (regions := any_class(raw)).any():  # they wait until the classes are known
            self._regions = raw.take(regions) if role == "truth" else self._regions
            raw = raw.take(~regions)
        owner = places[records][raw.image]
        if (owner[1:] < owner[:-1]).any():
            order = np.argsort(owner, kind="stable")
            raw, owner = raw.take(order), owner[order]
        self._by_role[role] = raw
        return _offsets(owner, count)

    def _image_infos(self, records: list[ImageRecord]) -> dict[int, ImageInfo]:
        """Return the images by their position in the index, in the order of their ids."""
        ids = _distinct_ids(records)
        positions = {record: position for position, record in enumerate(self.images.records)}
        default = self.images.default_size
        if "truth" in self._by_role:  # scoring clips boxes to their images
            for done, record in enumerate(records):
                task.report("Measuring images", done, len(records))
                self.images.size(record)
        infos = {
            positions[record]: ImageInfo(
                str(record),
                id,
                record.path,
                record.size or (None if record.path else default),
                frame=record.frame,
            )
            for record, id in zip(records, ids, strict=True)
        }
        return dict(sorted(infos.items(), key=lambda p: (isinstance(p[1].id, str), p[1].id)))


def _offsets(owner: Array, count: int) -> Array:
    return np.searchsorted(owner, np.arange(count + 1, dtype=np.int32)).astype(np.int64)


def _distinct_ids(records: list[ImageRecord]) -> Sequence[int | str]:
    """The files' own ids, or else stems, as Ultralytics has it. Whole names if those clash."""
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


def _with_regions(truth: RawBoxes, regions: RawBoxes, candidates: Candidates) -> RawBoxes:
    """Add each region as a crowd of every class that has candidates in its image.

    The `image` of both is a place in the dataset, and their labels are positions in its classes.
    """
    present = {
        image: np.unique(candidates.labels[slice(*candidates.offsets[image : image + 2])])
        for image in np.unique(regions.image).tolist()
    }
    # With no candidates, one copy is still there to be drawn.
    labels = [
        present[image] if len(present[image]) else np.zeros(1, np.int32)
        for image in regions.image.tolist()
    ]
    counts = list(map(len, labels))
    limits.check(len(truth) + sum(counts), limits.MAX_BOXES, "boxes", "The ignored regions")
    copies = regions.take(np.repeat(np.arange(len(regions)), counts))
    copies = replace(copies, labels=np.concatenate(labels), crowd=np.ones(len(copies), bool))
    truth = replace(truth, crowd=np.zeros(len(truth), bool)) if truth.crowd is None else truth
    columns = {
        name: np.concatenate([column, getattr(copies, name)])
        for name, column in vars(truth).items()
        if isinstance(column, np.ndarray)
    }
    joined = replace(truth, **columns)  # type: ignore[arg-type]
    return joined.take(np.argsort(joined.image, kind="stable"))


def _ignore_if_unmatched(
    candidates: Candidates, exhaustive: Mapping[int, list[int]]
) -> Array | None:
    """Return a mask of the candidates of classes that the truth does not vouch for."""
    if not exhaustive:
        return None
    ignore_if_unmatched = np.zeros(len(candidates), bool)
    for image, labels in exhaustive.items():
        rows = slice(*candidates.offsets[image : image + 2])
        ignore_if_unmatched[rows] = ~np.isin(candidates.labels[rows], labels)
    return ignore_if_unmatched


def _as_candidates(raw: RawBoxes, offsets: Array) -> Candidates:
    """Return candidates from rows that are grouped by image. The arrays of `raw` are reused."""
    assert raw.labels is not None
    boxes, labels = np.ascontiguousarray(raw.boxes), raw.labels
    scores = np.asarray(np.ones(len(raw)) if raw.scores is None else raw.scores, np.float32)
    rows = rank_in_place(offsets, scores, boxes, labels, raw.corners)  # copies double the memory
    exact = boxes.dtype == np.float32 and raw.fmt == "xyxy"
    xyxy = np.asarray(to_xyxy(boxes, raw.fmt), np.float32)
    xywh = None if exact else to_xywh(boxes, raw.fmt)
    return Candidates(
        offsets=offsets,
        ids=rows,
        labels=labels,
        boxes=xyxy,
        xywh=xywh,
        corners=raw.corners,
        scores=scores,
    )


def _with_tiles(
    images: Sequence[ImageInfo], candidates: Candidates, raw: RawBoxes, image_of_ref: Array
) -> tuple[tuple[ImageInfo, ...], Candidates]:
    """Return the images with their tiles, and the candidates with the tile of each."""
    assert raw.tile is not None
    tiles = {
        image: np.array(ref.tiles, np.float32)
        for image, ref in zip(image_of_ref.tolist(), raw.refs, strict=True)
        if ref.tiles is not None
    }
    tile = np.zeros(len(candidates), np.int32)
    # An image that was not cut is one tile without edges.
    tile_boxes = np.full((len(candidates), 4), [-np.inf, -np.inf, np.inf, np.inf], np.float32)
    for image in tiles.keys() - {-1}:
        rows = slice(*candidates.offsets[image : image + 2])
        tile[rows] = raw.tile[rows][candidates.ids[rows]]
        tile_boxes[rows] = tiles[image][tile[rows]]
    tiled = tuple(replace(info, tiles=tiles.get(image)) for image, info in enumerate(images))
    return tiled, replace(candidates, tile=tile, tile_boxes=tile_boxes)


def _as_truth(raw: RawBoxes, offsets: Array) -> Truth:
    assert raw.labels is not None
    boxes = raw.boxes.astype(np.float64)
    xywh = to_xywh(boxes, raw.fmt)
    area = xywh[:, 2] * xywh[:, 3]
    if raw.area is not None:
        area = np.where(np.isnan(raw.area), area, raw.area)
    none = np.zeros(len(raw), bool)
    crowd = none if raw.crowd is None else raw.crowd
    difficult = none if raw.difficult is None else raw.difficult
    visibility = None if raw.visibility is None else raw.visibility.astype(np.float32)
    tracks = None if raw.tracks is None else raw.tracks.astype(np.int64)
    xyxy = to_xyxy(boxes, raw.fmt)
    return Truth(
        offsets=offsets,
        ids=place_in_image(offsets),
        labels=raw.labels,
        boxes=xyxy,
        xywh=xywh,
        corners=raw.corners,
        area=area,
        crowd=crowd,
        difficult=difficult,
        visibility=visibility,
        tracks=tracks,
    )
