"""Boxes, scores and labels as parallel lists under those keys: in .npz, JSON or memory.

Plain JSON is one such object, or one for each image, in a list or by the image's name.
"""

import re
from collections.abc import Iterable, Mapping
from dataclasses import replace
from functools import lru_cache
from typing import Any

import numpy as np

from nmsviewer.io.common import limits
from nmsviewer.io.common.raw_boxes import (
    ImageRef,
    LabelKind,
    RawBoxes,
    label_columns,
    rotated_columns,
    stack,
    whole_labels,
)
from nmsviewer.io.readers import json_text
from nmsviewer.io.readers.base import BoxFile, Format, ReadRequest, Sniffed, size_from, with_units
from nmsviewer.io.readers.layouts import ANGLES, BOX_COLUMNS, parse_layout, turned, with_box
from nmsviewer.model import Advice, Array, InputError, Notice, Option
from nmsviewer.model.arrays import from_tensor
from nmsviewer.model.geometry import BOX_SHAPES, angle_fault, is_rotated

_KEYS = {
    "boxes": ("boxes", "bboxes", "xyxy", "pred_boxes", "dets", "detection_boxes"),
    "scores": ("scores", "confidences", "confidence", "conf", "detection_scores"),
    "labels": (
        *("labels", "classes", "class_ids", "class_id", "cls", "pred_classes"),
        "detection_classes",
    ),
    "angles": ("angles", "angle", "rotations", "rotation", "thetas", "theta"),
    "outlines": ("rboxes", "rbox", "obb", "xywhr", "xyxyxyxy", "polys", "poly", "corners"),
    "frames": (
        *("frames", "frame", "frame_ids", "frame_id", "frame_idx", "frame_index", "cameras"),
        *("camera", "camera_id", "image_ids", "image_id", "images", "batch_idx", "batch_index"),
    ),
    "crowd": ("iscrowd", "crowd"),
    "difficult": ("difficult",),
    "names": ("names", "class_names"),
    "label_kind": ("label_kind",),
    "tiles": ("tiles",),
    "tile": ("tile",),
    "origin": ("origin",),
    "made_from": ("made_from",),
    "latency": ("latency",),
}
_MEANINGS = {key: meaning for meaning, keys in _KEYS.items() for key in keys}
BOX_KEYS, OUTLINE_KEYS = _KEYS["boxes"], _KEYS["outlines"]
_LABEL_KINDS = {"id": LabelKind.IDS, "index": LabelKind.INDICES}
_NAMES_UNREAD = Notice(
    'The `names` beside the boxes are read only with label_kind="index".', code="names_not_applied"
)
_TILES_UNREAD = Notice(
    "The tiles are not read: `tiles` must be T x 4, and `tile` one of its rows for each box.",
    warning=True,
    code="tiles_not_read",
)


def meanings(keys: Iterable[str]) -> Mapping[str, str]:
    """Return the keys that mean something here, by their meaning."""
    known = {key.strip().lower(): key for key in keys}
    return {meaning: known[key] for key, meaning in reversed(_MEANINGS.items()) if key in known}


def has_scores(arrays: Mapping[str, Array]) -> bool:
    """Return whether arrays by meaning hold scores: apart, or after each box as MMDeploy's do."""
    return "scores" in arrays or _ends_in_scores(arrays["boxes"])


def _ends_in_scores(boxes: Array) -> bool:
    # Without a batch axis, five columns could be a rotated box.
    return boxes.ndim == 3 and boxes.shape[-1] == 5


def keyed_boxes(values: Mapping[str, Any], ref: ImageRef, numbering: LabelKind) -> RawBoxes:
    """Return one image's boxes from arrays by meaning, of which `boxes` may be rotated."""
    where = f"{ref.file}: " if ref.file else ""
    boxes = numbers_of(values["boxes"], where + "boxes")
    if values.get("scores") is None and _ends_in_scores(boxes):
        boxes, values = boxes[..., :4], {**values, "scores": boxes[..., 4]}
    if not is_rotated(boxes):
        boxes = _upright(boxes, where)
    limits.check(len(boxes), limits.MAX_BOXES, "boxes", ref.file or "boxes")
    columns: dict[str, Any] = {}
    for name in ("scores", "labels", "crowd", "difficult"):
        if values.get(name) is None:
            continue
        array = (array_of if name == "labels" else numbers_of)(values[name], where + name)
        if array.size != len(boxes) or max(array.shape, default=1) < array.size:
            raise InputError(f"{where}{len(boxes):,} boxes, but {name} of shape {array.shape}")
        if name == "labels":
            columns |= _labels(array.ravel(), numbering)
        else:
            columns[name] = array.ravel().astype(np.float32 if name == "scores" else bool)
    if columns.get("numbering") is numbering and ("label_kind" in values or "names" in values):
        columns |= _meaning_of_labels(values, where)
    if cause := angle_fault(boxes, columns.get("scores")):
        raise InputError(where + cause, code="not_angles")
    if boxes.shape[1:] == (5,):
        columns["angles"] = boxes[:, 4].astype(np.float64)
    columns |= rotated_columns(boxes) if is_rotated(boxes) else {"boxes": boxes}
    raw = RawBoxes.of_image(ref, **columns)
    if raw.corners is None:
        raw = _with_unread(raw, values)
    return _with_tiles(raw, values, where) if "tiles" in values and "tile" in values else raw


def _with_unread(raw: RawBoxes, values: Mapping[str, Any]) -> RawBoxes:
    """Note the fields that have a value for each box, and could change what the boxes mean."""
    given = {name: values.get(name, ()) for name in ("angles", "outlines", "frames")}
    lists = {name: v for name, v in given.items() if isinstance(v, list) or np.ndim(v)}
    each = {name: value for name, value in lists.items() if len(value) == len(raw) > 0}
    if "angles" in each and (angles := numbers_of(each["angles"], "angles")).size == len(raw):
        raw = replace(raw, angles=angles.ravel().astype(np.float64))
    if len(set(map(str, each.get("frames", ())))) > 1:
        return replace(raw, doubt="frames")
    return replace(raw, doubt="outlines") if "outlines" in each else raw


def _upright(boxes: Array, where: str) -> Array:
    if boxes.shape[-1:] != (4,) and boxes.shape != (0,):
        raise InputError(f"{where}boxes must be {BOX_SHAPES}, not {boxes.shape}")
    if boxes.ndim > 2 and len(boxes) > 1:
        raise InputError(f"{where}boxes of shape {boxes.shape} are not one image's N x 4")
    return narrowed(boxes.reshape(-1, 4))


def _with_tiles(raw: RawBoxes, values: Mapping[str, Any], where: str) -> RawBoxes:
    tiles, tile = (array_of(values[name], where + name) for name in ("tiles", "tile"))
    are_numbers = tiles.dtype.kind in "iuf" and tile.dtype.kind in "iuf"
    if not (are_numbers and tiles.shape[1:] == (4,) and tile.shape == (len(raw),)):
        return raw.with_notices(_TILES_UNREAD)
    if not (np.isfinite(tiles).all() and np.isin(tile, np.arange(len(tiles))).all()):
        raise InputError(f"{where}each of `tile` must be a row of the {len(tiles):,} `tiles`")
    ref = raw.refs[0]._replace(tiles=tuple(map(tuple, tiles.tolist())))
    return replace(raw, refs=[ref], tile=tile.astype(np.int32))


def _meaning_of_labels(values: Mapping[str, Any], where: str) -> dict[str, Any]:
    """Return the `numbering` and `names` that are saved beside the labels.

    Only indices have their names read: beside ids, names may count from 1 or go by box.
    """
    kind = " ".join(array_of(values.get("label_kind", []), where).astype(str).flat).lower()
    if kind and kind not in _LABEL_KINDS:
        raise InputError(f'{where}label_kind must be "index" or "id", not {kind[:80]!r}')
    meaning: dict[str, Any] = {"numbering": _LABEL_KINDS[kind]} if kind else {}
    if values.get("names") is None:
        return meaning
    if kind != "index":
        return meaning | {"notices": (_NAMES_UNREAD,)}
    names = array_of(values["names"], where + "names")
    if names.ndim != 1 or names.dtype.kind != "U":
        raise InputError(f"{where}names must be a list of text, one for each class")
    return meaning | {"names": _names(names.tobytes(), names.dtype)}


@lru_cache(maxsize=1)
def _names(data: bytes, dtype: np.dtype[Any]) -> Mapping[int, str]:
    """Return names by index. Every file of a folder holds the same, so they share one mapping."""
    return dict(enumerate(np.frombuffer(data, dtype).tolist()))


def with_box_format(raw: RawBoxes, request: ReadRequest) -> RawBoxes:
    """Return the boxes in the format that the user's columns name, if any."""
    if not request.columns:
        return raw
    if raw.corners is not None:
        advice = Advice("Leave out {}.", Option(request.columns_option))
        cause = f"{request.path}: the columns of rotated boxes are always cx cy w h angle"
        raise InputError(cause, code="invalid_columns", advice=advice)
    layout = parse_layout(request.columns, request.role)
    box = tuple(name for name in layout if name not in ("image", "class", "score", "_", *ANGLES))
    unit = next((name for name in layout if name in ANGLES), None)
    for fmt, columns in BOX_COLUMNS.items():
        if sorted(box) == sorted(columns):  # in any order, such as TensorFlow's y1 x1 y2 x2
            raw = replace(raw, fmt=fmt, boxes=raw.boxes[:, [box.index(n) for n in columns]])
            raw = replace(raw, layout=raw.layout and with_box(raw.layout, box))
            return turned(raw, raw.angles, unit) if unit and raw.angles is not None else raw
    advice = Advice.one_of(request.columns_option, map(" ".join, BOX_COLUMNS.values()))
    cause = f"{request.path}: a list of boxes has only the four columns of the box"
    raise InputError(cause, code="invalid_columns", advice=advice)


def narrowed(boxes: Array) -> Array:
    """Return boxes as float32 if that loses nothing, or else as float64."""
    narrow = boxes.astype(np.float32)
    same = boxes.dtype == np.float32 or np.array_equal(narrow, boxes, equal_nan=True)
    return narrow if same else boxes.astype(np.float64)


def array_of(values: Any, name: str) -> Array:
    """Return an array from an array, a list or a tensor. Errors call it `name`."""
    try:
        return np.asarray(from_tensor(values))
    except (TypeError, ValueError, RuntimeError) as error:
        raise InputError(f"{name} must be an array, or a list of rows of one length") from error


def numbers_of(values: Any, name: str) -> Array:
    """Like `array_of`, but the values must be numbers."""
    array = array_of(values, name)
    try:
        return array if array.dtype.kind in "biuf" else array.astype(np.float64)
    except (TypeError, ValueError, OverflowError) as error:
        raise InputError(f"{name} must be numbers ({str(error)[:100]})") from error


def _labels(labels: Array, numbering: LabelKind) -> Any:
    if labels.dtype.kind in "biuf":
        return {"labels": whole_labels(labels), "numbering": numbering}
    words = [w.decode(errors="replace") if isinstance(w, bytes) else w for w in labels.tolist()]
    return label_columns(words)


_BOXES = re.compile(rf'"\s*(?:{"|".join(BOX_KEYS)})\s*"\s*:\s*\[', re.IGNORECASE)


def _sniff_json(document: BoxFile) -> Sniffed | None:
    """Recognise a list under `boxes`, or under another usual key for them."""
    first = _BOXES.search(document.text)
    if first is None:
        return None
    one_image = not (json_text.is_list(document) or _BOXES.search(document.text, first.end()))
    return Sniffed(json_text.has_key(document, "(?:detection_)?scores"), one_image)


def _read_json(documents: Iterable[BoxFile], request: ReadRequest) -> RawBoxes:
    """Read every image of each file."""
    parts = (raw for document in documents for raw in _json_images(document))
    return with_units(with_box_format(stack(parts, request.path), request), request)


def _json_images(document: BoxFile) -> Iterable[RawBoxes]:
    content: Any = json_text.decode(document, object)
    if _has_boxes(content):
        images = [(document.ref, content)]
    elif isinstance(content, dict):
        images = [(ImageRef(name, file=document.path), image) for name, image in content.items()]
    else:
        listed = content if isinstance(content, list) else []
        unnamed = document.ref if len(listed) == 1 else ImageRef(file=document.path)
        images = [(unnamed, image) for image in listed]
    if not images or not all(_has_boxes(image) for _, image in images):
        raise InputError(
            f"{document.path}: not COCO (`annotations`, or a list with `bbox`), LabelMe (`shapes`) "
            "or an object of `boxes`, `scores` and `labels`. Save the boxes as a list with one "
            "record for each, or as CSV"
        )
    for ref, image in images:
        values = {meaning: image[key] for meaning, key in meanings(image).items()}
        raw = keyed_boxes(values, _image_ref(image, ref), LabelKind.EITHER)
        yield with_key(raw, meanings(image)["boxes"])


def with_key(raw: RawBoxes, key: str) -> RawBoxes:
    """Return boxes with the doubt, if any, that the name of their list leaves."""
    return replace(raw, doubt="y first") if key == "detection_boxes" else raw


def _has_boxes(content: Any) -> bool:
    return isinstance(content, dict) and "boxes" in meanings(content)


def _image_ref(image: dict[str, Any], default: ImageRef) -> ImageRef:
    names = (image.get(key) for key in ("file_name", "filename", "image"))
    name = next((name for name in names if isinstance(name, str) and 0 < len(name) < 1000), None)
    id = image.get("image_id") if isinstance(image.get("image_id"), int | str) else None
    size = size_from(image.get("width"), image.get("height"))
    if name is not None or id is not None:
        return ImageRef(name, id, size, default.file, alone=default.alone)
    if default.name is None:
        raise InputError(f"{default.file}: each object in the list needs a file_name or image_id")
    return default._replace(size=size)


PLAIN_JSON = Format("plain JSON", (".json",), _sniff_json, _read_json, has_columns=True)
