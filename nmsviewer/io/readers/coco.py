"""COCO JSON and LVIS: ground truth, and results as a list or as an object."""

import re
from collections import Counter
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import replace
from itertools import chain
from operator import attrgetter
from typing import Annotated, Any

import msgspec
import numpy as np

from nmsviewer.io.common import limits, raw_boxes
from nmsviewer.io.common.raw_boxes import NO_LABEL, ImageRef, LabelKind, RawBoxes, distinct
from nmsviewer.io.readers.base import BoxFile, Format, ReadRequest, Sniffed, own_rules, size_from
from nmsviewer.io.readers.cells import number
from nmsviewer.io.readers.keyed import OUTLINES
from nmsviewer.io.readers.layouts import turned
from nmsviewer.model import Advice, Array, InputError, Option
from nmsviewer.model.text import join_first, pluralize

_Number = float | None
_LVIS = own_rules(
    "classes judged only where LVIS checked them",
    "Read the truth as LVIS: a box that matches nothing is an FP only where its class was checked "
    "for in full. LVIS's own AP keeps the best 300 boxes of an image, whatever their classes, and "
    "also reports rare, common and frequent classes apart.",
)


class _Annotation(msgspec.Struct, gc=False):
    bbox: tuple[_Number, _Number, _Number, _Number]
    image_id: int | str | None = None
    file_name: str | None = None
    category_id: int | float | str | None = None
    category_name: Any = None
    score: _Number = None
    confidence: Any = None
    conf: Any = None
    area: _Number = None
    iscrowd: bool | float | None = None
    ignore: bool | float | None = None
    attributes: Any = None
    visibility: Any = None
    angle: Any = None
    rotation: Any = None
    rbox: Any = None
    poly: Any = None
    obb_corners: Annotated[list[float], msgspec.Meta(min_length=8, max_length=8)] | None = None
    """Our own field: a `segmentation` of four points may be a mere outline."""


class _Image(msgspec.Struct):
    id: int | str
    file_name: str | None = None
    neg_category_ids: list[int] | None = None
    not_exhaustive_category_ids: list[int] | None = None


class _Category(msgspec.Struct):
    id: int
    name: str | int | None = None


class _File(msgspec.Struct):
    annotations: list[msgspec.Raw] | None = None
    images: list[dict[str, Any]] = []
    categories: list[_Category] = []


def _sniff(document: BoxFile) -> Sniffed | None:
    """Recognise a list with `bbox`, an empty list, or an object with `annotations`."""
    is_empty = bool(re.fullmatch(r"\s*\[\s*\]\s*", document.text))
    found = is_empty or document.has(r'"bbox"\s*:' if document.is_list else r'"annotations"\s*:')
    return Sniffed(is_empty or document.has(r'"score"\s*:\s*"?[-\d]'), False) if found else None


def _read(documents: Iterable[BoxFile], request: ReadRequest) -> RawBoxes:
    return raw_boxes.stack((_read_file(document, request) for document in documents), request.path)


def _read_file(document: BoxFile, request: ReadRequest) -> RawBoxes:
    file, rows, left_out = _decoded(document)
    with limits.naming(f"{document.path}, images"):
        listed = msgspec.convert(file.images, list[_Image], strict=False)
    refs = [_ref(*pair, document) for pair in zip(listed, file.images, strict=True)]
    image = _owners(rows, refs, document)
    numbers = chain.from_iterable(map(attrgetter("bbox"), rows))
    boxes = np.fromiter(numbers, np.float64, 4 * len(rows)).reshape(-1, 4)
    raw = RawBoxes(refs, image, boxes, "xywh", lists_images=bool(listed), left_out=tuple(left_out))
    rare = {  # one pass for the fields that few files have
        k: row
        for k, row in enumerate(rows)
        if row.category_name or row.attributes or row.angle or row.rotation or row.rbox or row.poly
    }
    written = {row.category_id: row.category_name for row in rare.values() if row.category_name}
    raw = _with_rotation(_with_classes(raw, rows, written, file), rare)
    if any(map(attrgetter("obb_corners"), rows)):
        corners = np.reshape([row.obb_corners or [np.nan] * 8 for row in rows], (-1, 4, 2))
        raw = replace(raw, corners=corners)
    if request.role == "candidates":
        scores = np.array([row.score for row in rows], np.float32)
        if np.isnan(scores).all():
            others = (row.conf if row.confidence is None else row.confidence for row in rows)
            scores = np.array([number(str(value)) for value in others], np.float32)
        return raw if np.isnan(scores).all() else replace(raw, scores=scores)
    raw = _federated(_of_listed_images(_as_truth(raw, rows), len(listed), document), listed)
    is_numbered = file.categories and raw.numbering is not LabelKind.NAMES
    return _of_listed_categories(raw, request) if is_numbered else raw


def _decoded(document: BoxFile) -> tuple[_File, list[_Annotation], list[str]]:
    """Return a file, its usable annotations, and the place and fault of each other one."""
    if document.is_list:
        with suppress(InputError):  # or else they are decoded one by one
            return _File(), document.decode(list[_Annotation]), []
    file = _File(document.decode(list[msgspec.Raw])) if document.is_list else document.decode(_File)
    noun, left_out = "item" if document.is_list else "annotation", list[str]()
    items = enumerate(file.annotations or (), 1)
    rows = list(document.decode_each(items, _Annotation, noun, left_out))
    lacks_bbox = document.is_list and all("missing required field `bbox`" in f for f in left_out)
    if file.annotations is None or (lacks_bbox and not rows):
        raise InputError(
            f"{document.path}: `{'bbox' if document.is_list else 'annotations'}` lies deeper than "
            "in COCO, in a nesting that is not known. Save a flat list with a record for each box: "
            "its image, class, score and bbox"
        )
    if not rows and document.has(r'"bbox"\s*:\s*\[(?:[^,\]]+,){4}[^,\]]+\]'):
        raise InputError(
            f"{document.path}: each bbox has five numbers, so the boxes look rotated. COCO does "
            "not say how an angle turns: save them as DOTA text, or as a CSV of four corners"
        )
    return file, rows, left_out


def _ref(image: _Image, record: dict[str, Any], document: BoxFile) -> ImageRef:
    """Return a listed image, with its other plain fields as tags. LVIS gives only an address."""
    name = image.file_name or str(record.get("coco_url") or "").rpartition("/")[2] or None
    size = size_from(record.get("width"), record.get("height"))
    plain = ((k, v) for k, v in record.items() if isinstance(v, str | int | float))
    tags = tuple((k, str(v)) for k, v in plain if k not in ("id", "file_name"))
    return ImageRef(name, image.id, size, document.path, tags=tags)


def _owners(rows: list[_Annotation], refs: list[ImageRef], document: BoxFile) -> Array:
    """Return each row's position in the listed `refs`, to which any other images are added."""
    positions, are_listed = {str(ref.id): k for k, ref in enumerate(refs)}, bool(refs)
    if len(positions) < len(refs):
        [(id, _)] = Counter(str(ref.id) for ref in refs).most_common(1)
        raise InputError(f"{document.path}: more than one image has the id {id}")

    def position(owner: Any) -> int:
        id, name = owner if isinstance(owner, tuple) else (owner, None)
        key = str(id) if are_listed else f"{id} {name}"
        if positions.setdefault(key, len(refs)) == len(refs):
            anonymous = id is None and not name
            refs.append(document.ref if anonymous else ImageRef(name, id, file=document.path))
        return positions[key]

    # Pairs for all the rows would take as long as decoding them.
    keys = [(row.image_id, row.file_name) if row.file_name else row.image_id for row in rows]
    owners, codes = distinct(keys)
    return np.array([*map(position, owners)], np.int32)[codes]


def _with_classes(raw: RawBoxes, rows: list[_Annotation], written: Any, file: _File) -> RawBoxes:
    """Add the labels, with the categories' names or else those `written` in each row by SAHI."""
    classes, codes = distinct([row.category_id for row in rows])
    if all(str(name).isdecimal() for name in written.values()):
        written = {}
    if classes != [None]:
        raw = replace(raw, **raw_boxes.label_columns(classes, codes, LabelKind.IDS, written))
    if raw.numbering is LabelKind.NAMES or not file.categories:
        return raw
    names = {c.id: "" if c.name is None else str(c.name) for c in file.categories}
    return replace(raw, names={k: raw_boxes.tidy_name(names[k]) for k in names if abs(k) < 2**31})


def _with_rotation(raw: RawBoxes, rows: dict[int, _Annotation]) -> RawBoxes:
    """Turn boxes by CVAT's `rotation`, or else note the fields in which other tools keep theirs."""
    degrees, angles = np.zeros((2, len(raw)))
    for k, row in rows.items():
        turn = row.attributes.get("rotation") if isinstance(row.attributes, dict) else None
        degrees[k] = turn % 360 if isinstance(turn, int | float) and turn % 180 else 0
        angles[k] = number(str(row.angle or row.rotation)) or 0
    if degrees.any():
        return turned(raw, np.radians(degrees))
    doubt = OUTLINES if any(row.rbox or row.poly for row in rows.values()) else None
    return replace(raw, angles=angles if angles.any() else None, doubt=doubt)


def _as_truth(raw: RawBoxes, rows: list[_Annotation]) -> RawBoxes:
    """Add areas, crowds and MOT's visibility. COCO's protocol gives `ignore` no effect."""
    area = np.array([row.area for row in rows], np.float64)
    raw = replace(raw, area=area, crowd=np.array([row.iscrowd for row in rows], bool))
    given = [row.visibility if isinstance(row.visibility, int | float) else -1 for row in rows]
    if 0 <= max(given, default=-1) <= 1:  # and not levels or percentages
        raw = replace(raw, visibility=np.where(np.array(given) >= 0, given, np.nan))
    if not (marked := sum(bool(row.ignore and not row.iscrowd) for row in rows)):
        return raw
    objects = pluralize(marked, "object")
    text = f"`ignore` is set on {objects}. To have them ignored, set `iscrowd`."
    return raw.noted("ignore_unused", f"{objects} marked ignore counted, as in pycocotools", text)


def _federated(raw: RawBoxes, listed: list[_Image]) -> RawBoxes:
    """Note for each image of LVIS the classes that were checked for in full."""
    if raw.labels is None or all(image.neg_category_ids is None for image in listed):
        return raw
    checked = [set(image.neg_category_ids or ()) for image in listed]
    for position, label in zip(raw.image.tolist(), raw.labels.tolist(), strict=True):
        checked[position].add(label)
    refs = [
        ref._replace(exhaustive=frozenset(own.difference(image.not_exhaustive_category_ids or ())))
        for ref, own, image in zip(raw.refs, checked, listed, strict=True)
    ]
    return replace(raw, refs=refs).with_notices(_LVIS)


def _of_listed_images(raw: RawBoxes, count: int, document: BoxFile) -> RawBoxes:
    """Leave out the objects of images that the file does not list, as pycocotools does."""
    if not count or not (unlisted := raw.refs[count:]):
        return raw
    ids, kept = join_first(ref.id for ref in unlisted), raw.take(raw.image < count)
    if not len(kept):
        raise InputError(f"{document.path}: no annotation's image_id ({ids}) is among its images")
    text = f"Left out the objects of images that the truth does not list ({ids})."
    kept = replace(kept, refs=raw.refs[:count])
    return kept.noted("unlisted_objects", "objects of unlisted images left out", text)


def _of_listed_categories(raw: RawBoxes, request: ReadRequest) -> RawBoxes:
    """Leave out the objects of unlisted categories, or refuse a list that seems shifted."""
    used = set(raw.used_labels) - {NO_LABEL}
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
    kept = raw.take(~np.isin(raw.labels, unknown))
    return kept.noted("unlisted_objects", "objects of unlisted categories left out", text)


COCO = Format((".json",), _sniff, _read, has_columns=True)
