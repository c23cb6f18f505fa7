"""COCO JSON and LVIS: ground truth, and results as a list or as an object."""

import re
from collections import Counter
from collections.abc import Iterable
from dataclasses import replace
from typing import Any

import msgspec
import numpy as np
from msgspec import UNSET

from nmsviewer.io.common import limits
from nmsviewer.io.common.raw_boxes import (
    NO_LABEL,
    ImageRef,
    LabelKind,
    RawBoxes,
    distinct,
    label_columns,
    stack,
    tidy_name,
)
from nmsviewer.io.readers import json_text, keyed
from nmsviewer.io.readers.annotations import turned_corners
from nmsviewer.io.readers.base import BoxFile, Format, ReadRequest, Sniffed, size_from
from nmsviewer.io.readers.cells import number
from nmsviewer.model import Advice, Array, InputError, Notice, Option
from nmsviewer.model.geometry import hulls, xyxy_to_xywh
from nmsviewer.model.text import join_first, pluralize

_Number = float | None
_FIVE_NUMBERS = re.compile(r'"bbox"\s*:\s*\[(?:[^,\]]+,){4}[^,\]]+\]')
_LVIS = Notice(
    "Read the truth as LVIS: a box that matches nothing is an FP only where its class was checked "
    "for in full. LVIS's own AP keeps the best 300 boxes of an image, whatever their classes, and "
    "also reports rare, common and frequent classes apart.",
    code="benchmark_differs",
    heading="classes judged only where LVIS checked them",
)


class _CocoAnnotation(msgspec.Struct, gc=False):
    bbox: tuple[_Number, _Number, _Number, _Number]
    image_id: int | str | None = None
    file_name: str | None = None
    category_id: int | float | str | None = None
    category_name: Any = None
    score: _Number | msgspec.UnsetType = UNSET
    area: _Number = None
    iscrowd: bool | float | None = None
    ignore: bool | float | None = None
    attributes: Any = None
    visibility: Any = None
    angle: Any = None
    rotation: Any = None
    rbox: Any = None
    poly: Any = None


class _CocoImage(msgspec.Struct, gc=False):
    id: int | str
    file_name: str | None = None
    width: Any = None
    height: Any = None
    coco_url: Any = None
    neg_category_ids: list[int] | None = None
    not_exhaustive_category_ids: list[int] | None = None

    @property
    def name(self) -> str | None:
        """LVIS gives only an address."""
        return self.file_name or str(self.coco_url or "").rpartition("/")[2] or None


class _Category(msgspec.Struct):
    id: int
    name: str | int | None = None


class _CocoFile(msgspec.Struct):
    annotations: list[msgspec.Raw]
    images: list[dict[str, Any]] = []
    categories: list[_Category] = []


def _sniff(document: BoxFile) -> Sniffed | None:
    """Recognise a list with `bbox`, an empty list, or an object with `annotations`."""
    if json_text.is_list(document):
        empty = len(document.text) < 100 and "".join(document.text.split()) == "[]"
        found = empty or json_text.has_key(document, "bbox")
    else:
        empty, found = False, json_text.has_key(document, "annotations")
    return Sniffed(empty or json_text.has_number(document, "score"), False) if found else None


def _read(documents: Iterable[BoxFile], request: ReadRequest) -> RawBoxes:
    raw = stack((_read_file(document, request) for document in documents), request.path)
    return keyed.with_box_format(raw, request)


def _read_file(document: BoxFile, request: ReadRequest) -> RawBoxes:
    limits.check(document.text.count('"bbox"'), limits.MAX_BOXES, "boxes", document.path)
    left_out: list[str] = []
    if json_text.is_list(document):
        file = _CocoFile([])
        rows = list(json_text.list_items(document, _CocoAnnotation, left_out))
        if left_out and not rows:
            _refuse_nested("bbox", json_text.decode(document, list[Any]), document)
    else:
        try:
            file = json_text.decode(document, _CocoFile)
        except InputError:
            _refuse_nested("annotations", [json_text.decode(document, object)], document)
            raise
        usable = json_text.decode_each(
            file.annotations, _CocoAnnotation, document, "annotation", left_out
        )
        rows = list(usable)
    if not rows and _FIVE_NUMBERS.search(document.text):
        raise InputError(
            f"{document.path}: each bbox has five numbers, so the boxes look rotated. COCO does "
            "not say how an angle turns: save them as DOTA text, or as a CSV of four corners"
        )
    listed, tags = _listed_images(file, document)
    refs, image = _images(rows, listed, document)
    refs[: len(tags)] = [ref._replace(tags=own) for ref, own in zip(refs, tags, strict=False)]
    boxes = np.array([row.bbox for row in rows], np.float64).reshape(-1, 4)
    raw = RawBoxes(
        refs,
        image,
        boxes,
        "xywh",
        lists_images=bool(file.images),
        left_out=tuple(left_out),
        **_classes(rows),
        **(_truth_columns(rows) if request.role == "truth" else _scores(rows)),
    )
    raw = _with_rotation(raw, rows)
    if raw.corners is None:
        raw = _with_unread(raw, rows)
    if request.role == "truth":
        raw = _federated(_of_listed_images(_with_ignore_noted(raw, rows), file, document), listed)
    if raw.numbering is LabelKind.NAMES or not file.categories:
        return raw
    categories = (category for category in file.categories if abs(category.id) < 2**31)
    names = {c.id: "" if c.name is None else tidy_name(str(c.name)) for c in categories}
    raw = replace(raw, names=names)
    return _of_listed_categories(raw, request) if request.role == "truth" else raw


def _refuse_nested(key: str, records: list[Any], document: BoxFile) -> None:
    """Raise if none of the `records` has `key` as its own: the file only looks like COCO."""
    if not any(isinstance(record, dict) and key in record for record in records):
        raise InputError(
            f"{document.path}: `{key}` lies deeper than in COCO, in a nesting that is not known. "
            "Save a flat list with a record for each box: its image, class, score and bbox"
        )


def _with_rotation(raw: RawBoxes, rows: list[_CocoAnnotation]) -> RawBoxes:
    """Turn the boxes that have a `rotation` among their attributes, as CVAT writes them."""
    turned = {}
    for k, row in enumerate(rows):
        degrees = row.attributes.get("rotation") if isinstance(row.attributes, dict) else None
        if isinstance(degrees, int | float) and degrees % 180:
            x, y, width, height = raw.boxes[k].tolist()
            turned[k] = turned_corners(x + width / 2, y + height / 2, width, height, degrees)
    if not turned:
        return raw
    boxes, corners = raw.boxes.copy(), np.full((len(raw), 4, 2), np.nan)
    corners[[*turned]] = np.reshape([*turned.values()], (-1, 4, 2))
    boxes[[*turned]] = xyxy_to_xywh(hulls(corners[[*turned]]))
    return replace(raw, boxes=boxes, corners=corners)


def _with_unread(raw: RawBoxes, rows: list[_CocoAnnotation]) -> RawBoxes:
    """Note the fields in which other tools keep a rotated box, each in its own way."""
    if any(row.angle or row.rotation for row in rows):
        given = (row.angle or row.rotation for row in rows)
        return replace(raw, angles=np.array([number(str(one)) or 0 for one in given], np.float64))
    return replace(raw, doubt="outlines") if any(row.rbox or row.poly for row in rows) else raw


def _federated(raw: RawBoxes, listed: list[_CocoImage]) -> RawBoxes:
    """Note for each image of LVIS the classes that were checked for in full."""
    if raw.labels is None or all(image.neg_category_ids is None for image in listed):
        return raw
    present: list[set[int]] = [set() for _ in raw.refs]
    for position, label in zip(raw.image.tolist(), raw.labels.tolist(), strict=True):
        present[position].add(label)
    refs = list(raw.refs)
    for position, image in enumerate(listed):
        checked = present[position].union(image.neg_category_ids or ())
        exhaustive = frozenset(checked.difference(image.not_exhaustive_category_ids or ()))
        refs[position] = refs[position]._replace(exhaustive=exhaustive)
    return replace(raw, refs=refs).with_notices(_LVIS)


def _listed_images(
    file: _CocoFile, document: BoxFile
) -> tuple[list[_CocoImage], list[tuple[tuple[str, str], ...]]]:
    """Return the images that a file lists, and the other plain fields of each as its tags."""
    try:
        images = msgspec.convert(file.images, list[_CocoImage], strict=False)
    except msgspec.ValidationError as error:
        raise InputError(f"{document.path}: {str(error).replace('$', '$.images')}") from error

    def tags(record: dict[str, Any]) -> tuple[tuple[str, str], ...]:
        plain = ((k, v) for k, v in record.items() if isinstance(v, str | int | float))
        return tuple((k, str(v)) for k, v in plain if k not in ("id", "file_name"))

    return images, [*map(tags, file.images)]


def _images(
    rows: list[_CocoAnnotation], listed: list[_CocoImage], document: BoxFile
) -> tuple[list[ImageRef], Array]:
    """Return the `listed` images, then any others that rows name; and each row's position there."""
    refs = [
        ImageRef(image.name, image.id, size_from(image.width, image.height), document.path)
        for image in listed
    ]
    positions = {str(image.id): position for position, image in enumerate(listed)}
    if len(positions) < len(listed):
        [(id, _)] = Counter(str(image.id) for image in listed).most_common(1)
        raise InputError(f"{document.path}: more than one image has the id {id}")

    def position(id: int | str | None, name: str | None) -> int:
        key = str(id) if listed else f"{id} {name}"
        if key not in positions:
            positions[key] = len(refs)
            anonymous = id is None and not name
            refs.append(document.ref if anonymous else ImageRef(name, id, file=document.path))
        return positions[key]

    owners, codes = distinct([(row.image_id, row.file_name) for row in rows])
    return refs, np.array([position(*owner) for owner in owners], np.int32)[codes]


def _classes(rows: list[_CocoAnnotation]) -> dict[str, Any]:
    """Return the labels of the rows, and the names that SAHI writes beside its category ids."""
    classes, codes = distinct([row.category_id for row in rows])
    if classes == [None]:
        return {}
    columns = label_columns(classes, codes)
    if columns["numbering"] is LabelKind.NAMES:
        return columns
    written = {row.category_id: row.category_name for row in rows if row.category_name}
    names = {id: tidy_name(str(name)) for id, name in written.items() if isinstance(id, int)}
    are_words = not all(name.isdecimal() for name in names.values())
    return columns | {"numbering": LabelKind.IDS, "names": names if are_words else {}}


def _scores(rows: list[_CocoAnnotation]) -> dict[str, Any]:
    if all(row.score is UNSET for row in rows):
        return {}
    scores = [None if row.score is UNSET else row.score for row in rows]
    return {"scores": np.array(scores, np.float32)}


def _truth_columns(rows: list[_CocoAnnotation]) -> dict[str, Any]:
    return {
        "area": np.array([row.area for row in rows], np.float64),
        "crowd": np.array([row.iscrowd for row in rows], bool),
        "visibility": _visibility(rows),
    }


def _visibility(rows: list[_CocoAnnotation]) -> Array | None:
    """Return the share of each object that is in view, as files converted from MOT give it."""
    given = [row.visibility if isinstance(row.visibility, int | float) else None for row in rows]
    shares = np.array(given, np.float64)
    if (shares > 1).any() or not (shares >= 0).any():  # levels or percentages, or none at all
        return None
    return np.where(shares >= 0, shares, np.nan)


def _with_ignore_noted(raw: RawBoxes, rows: list[_CocoAnnotation]) -> RawBoxes:
    """Say that `ignore` has no effect: COCO's protocol knows only `iscrowd`."""
    if not (marked := sum(bool(row.ignore and not row.iscrowd) for row in rows)):
        return raw
    objects = pluralize(marked, "object")
    text = f"`ignore` is set on {objects}. To have them ignored, set `iscrowd`."
    heading = f"{objects} marked ignore counted, as in pycocotools"
    return raw.with_notices(Notice(text, code="ignore_unused", heading=heading))


def _of_listed_images(raw: RawBoxes, file: _CocoFile, document: BoxFile) -> RawBoxes:
    """Leave out the objects of images that the file does not list, as pycocotools does."""
    count = len(file.images)
    if not count or not (unlisted := raw.refs[count:]):
        return raw
    ids, kept = join_first(ref.id for ref in unlisted), raw.take(raw.image < count)
    if not len(kept):
        raise InputError(f"{document.path}: no annotation's image_id ({ids}) is among its images")
    text = f"Left out the objects of images that the truth does not list ({ids})."
    notice = Notice(text, code="unlisted_objects", heading="objects of unlisted images left out")
    return replace(kept, refs=raw.refs[:count]).with_notices(notice)


def _of_listed_categories(raw: RawBoxes, request: ReadRequest) -> RawBoxes:
    """Leave out the objects of unlisted categories, or refuse a list that seems shifted."""
    used = set() if raw.labels is None else set(np.unique(raw.labels).tolist()) - {NO_LABEL}
    if raw.labels is None or not (unknown := sorted(used - raw.names.keys())):
        return raw
    if request.source.truth_names:
        return replace(raw, names={})
    ids = join_first(unknown)
    is_shifted = any({id + shift for id in used} <= raw.names.keys() for shift in (-1, 1))
    if is_shifted or len(unknown) == len(used):
        raise InputError(
            f"{request.path}: its annotations have category ids that it does not list ({ids}), "
            "so its list may number the classes differently",
            code="unlisted_categories",
            advice=Advice("Name each id in a file for {}.", Option("truth_names")),
        )
    text = f"Left out the objects of categories that the truth does not list ({ids})."
    heading = "objects of unlisted categories left out"
    kept = raw.take(~np.isin(raw.labels, unknown))
    return kept.with_notices(Notice(text, code="unlisted_objects", heading=heading))


COCO = Format("COCO JSON", (".json",), _sniff, _read, has_columns=True)
