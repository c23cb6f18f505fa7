"""From sides that are matched to their images to one Dataset, without their unusable rows."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from nmsviewer.io.common import limits
from nmsviewer.io.common.raw_boxes import NO_LABEL, RawBoxes, Role, Sides
from nmsviewer.io.loading.checks import FEWEST_FINISHED, looks_suppressed
from nmsviewer.io.loading.corrections import place_boxes, settle_units
from nmsviewer.io.loading.image_index import ImageIndex, ImageRecord, as_number, file_stem
from nmsviewer.io.loading.match_classes import match_classes
from nmsviewer.io.loading.match_images import CountedImages
from nmsviewer.io.loading.numbering import Names
from nmsviewer.model import Advice, Array, Dataset, ImageInfo, InputError, Notice, Option, Source
from nmsviewer.model.boxes import Candidates, Truth, place_in_image, rank_in_place
from nmsviewer.model.geometry import hulls, make_convex, upright_corners
from nmsviewer.model.text import pluralize

_LARGEST = float(np.finfo(np.float32).max) / 2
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
    counted = CountedImages(images, sides, source or Source())
    ids = _sorted_ids(counted.records)
    positions = {record: position for position, record in enumerate(ids)}
    in_dataset = np.array([positions.get(record, -1) for record in images.records], np.int32)
    for role in sides:
        sides[role] = sides[role].take(in_dataset[sides[role].owners] >= 0)
    place_boxes(sides, images, source)

    images.sizes(counted.records if sides else ())  # for clipping and for zones
    infos = [record.info(id, images.default_size) for record, id in ids.items()]
    regions = None
    for role in sides:
        sides[role] = replace(_usable(sides[role], role), places=in_dataset[sides[role].places])
        is_region = sides[role].flagged("any_class")
        if role == "truth" and is_region.any():  # they wait until the classes are known
            regions = sides[role].take(is_region)
        sides[role] = sides[role].take(~is_region).by_image()
    no_boxes = RawBoxes([], np.zeros(0, np.int32), np.zeros((0, 4), np.float32))
    sides.setdefault("candidates", no_boxes)

    classes, of_labels, of_classes = match_classes(sides, len(infos), names, source)
    of_sides = [notice for raw in sides.values() for notice in raw.notices]
    notices = of_sides + images.notices + counted.notices + of_classes

    candidates, truth = _candidates(sides["candidates"], infos), None
    if (raw := sides.get("truth")) is not None:
        unjudged = _ignore_if_unmatched(candidates, raw, of_labels)
        candidates = replace(candidates, ignore_if_unmatched=unjudged)
        truth = _truth(_with_regions(raw, regions, candidates) if regions else raw, len(infos))
    return Dataset(
        tuple(infos),
        classes,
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


def _usable(raw: RawBoxes, role: Role) -> RawBoxes:
    """Leave out unusable rows, saying how many and where. A row counts under its first fault."""
    if not len(raw):
        return raw.with_notices(Notice(f"There are no boxes in the {role}.", True, code="no_boxes"))
    backwards, sound = raw.is_reversed, np.ones(len(raw), bool)
    if raw.fmt == "xyxy" and np.count_nonzero(backwards) * 3 > len(raw):
        raise InputError(
            f"{raw.place(int(backwards.argmax()))}: the corners are reversed, as in "
            f"{np.count_nonzero(backwards):,} of the {len(raw):,} boxes of the {role}",
            code="unusable_rows",
            advice=Advice("If the boxes are x y w h, set {}.", Option(f"{role}_columns")),
        )
    is_finite = (np.abs(raw.boxes) < _LARGEST).all(axis=1)
    faults = {
        "a coordinate that is missing, NaN or infinite": ~is_finite,
        "reversed corners or a negative size": backwards,
        "no class, or a fraction for one": (raw.labels == NO_LABEL) & ~raw.flagged("any_class"),
    }
    if role == "candidates" and raw.scores is not None:
        faults["a score that is missing, NaN or infinite"] = ~np.isfinite(raw.scores)
    elif role == "candidates":
        text = "The candidates have no scores, so each scores 1 and they rank in file order."
        heading = "no scores, so ranked in file order"
        raw = raw.with_notices(Notice(text, warning=True, code="no_scores", heading=heading))
    for cause, faulty in faults.items():
        if len(rows := np.flatnonzero(faulty & sound)):
            sound[rows] = False
            count, place = pluralize(len(rows), "unusable row"), raw.place(rows[0])
            if 2 * np.count_nonzero(sound) < len(raw):
                why = f"most rows of the {role} are unusable. This one has {cause}"
                raise InputError(f"{place}: {why}", code="unusable_rows")
            text = f"Left out {count} of the {role}: {cause}. The first is in {place}."
            raw = raw.with_notices(Notice(text, warning=True, code="unusable_rows"))
    return _with_convex_corners(raw.take(sound), role)


def _with_convex_corners(raw: RawBoxes, role: Role) -> RawBoxes:
    """Give every box convex corners if any is rotated."""
    if raw.corners is None:
        return raw
    corners = np.where(np.isnan(raw.corners[:, :1, :1]), upright_corners(raw.xyxy), raw.corners)
    if not len(rows := make_convex(corners)):
        return replace(raw, corners=corners)
    text = (
        f"Among the {role} are crossed or concave outlines ({len(rows):,}), which became the "
        f"smallest rectangles around them. The first is in {raw.place(rows[0])}."
    )
    raw = replace(raw, boxes=hulls(corners), corners=corners, fmt="xyxy")
    return raw.noted("not_convex", "crossed outlines made rectangles", text)


def _sorted_ids(records: list[ImageRecord]) -> dict[ImageRecord, int | str]:
    """Return the files' own ids, or else stems, as Ultralytics does. Whole names if those clash."""
    ids = {r: as_number(file_stem(r)) if r.id is None else r.id for r in records}
    if len(set(ids.values())) < len(ids):
        ids = {record: str(record) if record.id is None else record.id for record in records}
    if len(set(ids.values())) < len(ids):
        ids = {record: str(record) for record in records}
    return dict(sorted(ids.items(), key=lambda pair: (isinstance(pair[1], str), pair[1])))


def _candidates(raw: RawBoxes, infos: list[ImageInfo]) -> Candidates:
    """Return the candidates, which reuse the arrays of `raw`, and give `infos` any tiles."""
    raw, offsets = replace(raw, boxes=np.ascontiguousarray(raw.boxes)), raw.offsets(len(infos))
    assert raw.labels is not None
    scores = np.asarray(np.ones(len(raw)) if raw.scores is None else raw.scores, np.float32)
    rows = rank_in_place(offsets, scores, raw.boxes, raw.labels, raw.corners)
    candidates = Candidates(
        offsets=offsets,
        ids=rows,
        labels=raw.labels,
        boxes=np.asarray(raw.xyxy, np.float32),
        xywh=None if raw.boxes.dtype == np.float32 and raw.fmt == "xyxy" else raw.xywh,
        corners=raw.corners,
        scores=scores,
    )
    if raw.tile is None:
        return candidates
    tile, tile_boxes = np.zeros(len(raw), np.int32), np.full((len(raw), 4), _UNCUT, np.float32)
    for image, ref in zip(raw.places.tolist(), raw.refs, strict=True):
        if ref.tiles is not None and image >= 0:
            own, tiles = slice(*offsets[image : image + 2]), np.array(ref.tiles, np.float32)
            tile[own] = raw.tile[own][rows[own]]
            tile_boxes[own] = tiles[tile[own]]
            infos[image] = replace(infos[image], tiles=tiles)
    return replace(candidates, tile=tile, tile_boxes=tile_boxes)


def _ignore_if_unmatched(
    candidates: Candidates, truth: RawBoxes, positions: Mapping[int, int]
) -> Array | None:
    """Return a mask of the candidates of classes that the truth does not vouch for in their image.

    `positions` has the position among the classes of each label in the truth's files.
    """
    if all(ref.exhaustive is None for ref in truth.refs):
        return None
    mask = np.zeros(len(candidates), bool)
    for ref, image in zip(truth.refs, truth.places.tolist(), strict=True):
        if ref.exhaustive is not None and image >= 0:
            rows = slice(*candidates.offsets[image : image + 2])
            vouched = [positions[label] for label in ref.exhaustive if label in positions]
            mask[rows] = ~np.isin(candidates.labels[rows], vouched)
    return mask


def _with_regions(truth: RawBoxes, regions: RawBoxes, candidates: Candidates) -> RawBoxes:
    """Add each region to the truth as a crowd of every class that has candidates in its image."""
    present = {k: np.unique(candidates.part(k, k + 1).labels) for k in set(regions.owners.tolist())}
    # With no candidates, one copy is still there to be drawn.
    labels = [present[k] if len(present[k]) else np.zeros(1, np.int32) for k in regions.owners]
    counts = list(map(len, labels))
    limits.check(len(truth) + sum(counts), limits.MAX_BOXES, "boxes", "The ignored regions")
    copies = regions.take(np.repeat(np.arange(len(regions)), counts))
    copies = replace(copies, labels=np.concatenate(labels), crowd=np.ones(len(copies), bool))
    truth = replace(truth, crowd=truth.flagged("crowd"))
    joined: dict[str, Any] = {
        name: np.concatenate([own, copies.columns[name]]) for name, own in truth.columns.items()
    }
    return replace(truth, **joined).by_image()


def _truth(raw: RawBoxes, images: int) -> Truth:
    raw, offsets = replace(raw, boxes=raw.boxes.astype(np.float64)), raw.offsets(images)
    assert raw.labels is not None
    area = raw.xywh[:, 2] * raw.xywh[:, 3]
    return Truth(
        offsets=offsets,
        ids=place_in_image(offsets),
        labels=raw.labels,
        boxes=raw.xyxy,
        xywh=raw.xywh,
        corners=raw.corners,
        area=area if raw.area is None else np.where(np.isnan(raw.area), area, raw.area),
        crowd=raw.flagged("crowd"),
        difficult=raw.flagged("difficult"),
        visibility=None if raw.visibility is None else raw.visibility.astype(np.float32),
        tracks=None if raw.tracks is None else raw.tracks.astype(np.int64),
    )
