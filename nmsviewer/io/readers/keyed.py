"""Boxes, scores and labels as parallel arrays under those keys: in .npz, JSON or memory.

Plain JSON is one such object, or one for each image, in a list or by the image's name. A NumPy file
may instead hold one bare array: N x 5 or N x 6, or a detector's raw head.
"""

import math
import re
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import replace
from functools import lru_cache
from itertools import chain
from pathlib import Path
from typing import Any, NamedTuple

import msgspec
import numpy as np

from nmsviewer.heads.known_heads import Form, saved_outputs
from nmsviewer.io.common import limits, raw_boxes
from nmsviewer.io.common.raw_boxes import Doubt, ImageRef, LabelKind, RawBoxes
from nmsviewer.io.readers.base import BoxFile, Format, ReadRequest, Sniffed, size_from
from nmsviewer.model import Array, InputError, Notice
from nmsviewer.model.arrays import from_tensor
from nmsviewer.model.dataset import Latency, Origin
from nmsviewer.model.geometry import BOX_SHAPES, is_rotated
from nmsviewer.model.text import join_first

_KEYS = {
    "boxes": "boxes bboxes xyxy pred_boxes dets detection_boxes",
    "scores": "scores confidences confidence conf detection_scores",
    "labels": "labels classes class_ids class_id cls pred_classes detection_classes",
    "angles": "angles angle rotations rotation thetas theta",
    "outlines": "rboxes rbox obb xywhr xyxyxyxy polys poly corners",
    "frames": "frames frame frame_ids frame_id frame_idx frame_index cameras camera camera_id "
    "image_ids image_id images batch_idx batch_index",
    "crowd": "iscrowd crowd",
    "names": "names class_names",
    **{key: key for key in ("difficult", "label_kind", "tiles", "tile")},
    **{key: key for key in ("origin", "made_from", "latency")},
}
"""The usual keys for each meaning, the best first."""
_MEANINGS = {key: meaning for meaning, keys in _KEYS.items() for key in keys.split()}
BOX_KEYS, OUTLINE_KEYS = _KEYS["boxes"].split(), _KEYS["outlines"].split()
OUTLINES = Doubt(
    "beside each upright box is a rotated one, which is read only from a table of four corners"
)
_FRAMES = Doubt(
    "a field says that one list holds the boxes of several images, which are told apart only in a "
    "table or in a file for each"
)
_Y_FIRST = Doubt("in `detection_boxes`, TensorFlow puts y first, and others x", "y1 x1 y2 x2")
_COLUMNS = ("scores", "labels", "crowd", "difficult")
_LABEL_KINDS = {"id": LabelKind.IDS, "index": LabelKind.INDICES}
_NAMES_UNREAD = Notice(
    'The `names` beside the boxes are read only with label_kind="index".', code="names_not_applied"
)
_TILES_UNREAD = Notice(
    "The tiles are not read: `tiles` must be T x 4, and `tile` one of its rows for each box.",
    warning=True,
    code="tiles_not_read",
)


def _meanings(keys: Iterable[str]) -> Mapping[str, str]:
    """Return the keys that mean something here, by their meaning."""
    known = {key.strip().lower(): key for key in keys}
    return {meaning: known[key] for key, meaning in reversed(_MEANINGS.items()) if key in known}


def by_meaning(arrays: Any) -> dict[str, Any]:
    """Return a mapping's values by their meaning; nothing unless it is a mapping with boxes."""
    keys = _meanings(map(str, arrays)) if isinstance(arrays, Mapping) else {}
    values = {meaning: arrays[key] for meaning, key in keys.items()} if "boxes" in keys else {}
    return values | {"doubt": _Y_FIRST} if keys.get("boxes") == "detection_boxes" else values


def _ends_in_scores(boxes: Array) -> bool:
    """Return whether each box is followed by its score, as MMDeploy's are."""
    return boxes.ndim == 3 and boxes.shape[-1] == 5  # with no batch axis, it may be an angle


def keyed_boxes(values: Mapping[str, Any], ref: ImageRef, numbering: LabelKind) -> RawBoxes:
    """Return one image's boxes from arrays by meaning, of which `boxes` may be rotated."""
    where = f"{ref.file}: " if ref.file else ""
    boxes = numbers_of(values["boxes"], where + "boxes")
    if values.get("scores") is None and _ends_in_scores(boxes):
        boxes, values = boxes[..., :4], {**values, "scores": boxes[..., 4]}
    if not is_rotated(boxes):
        if boxes.shape[-1:] != (4,) and boxes.shape != (0,):
            raise InputError(f"{where}boxes must be {BOX_SHAPES}, not {boxes.shape}")
        if boxes.ndim > 2 and len(boxes) > 1:
            raise InputError(f"{where}boxes of shape {boxes.shape} are not one image's N x 4")
        boxes = narrowed(boxes.reshape(-1, 4))
    limits.check(len(boxes), limits.MAX_BOXES, "boxes", ref.file or "boxes")
    columns: dict[str, Any] = {}
    for name in (name for name in _COLUMNS if values.get(name) is not None):
        array = (array_of if name == "labels" else numbers_of)(values[name], where + name)
        if array.size != len(boxes) or max(array.shape, default=1) < array.size:
            raise InputError(f"{where}{len(boxes):,} boxes, but {name} of shape {array.shape}")
        if name != "labels":
            columns[name] = array.ravel().astype(np.float32 if name == "scores" else bool)
        elif array.dtype.kind in "biuf":
            columns |= {"labels": raw_boxes.whole_labels(array.ravel()), "numbering": numbering}
        else:
            words = (w.decode(errors="replace") if isinstance(w, bytes) else w for w in array.flat)
            columns |= raw_boxes.label_columns(list(words))
    if columns.get("numbering") is numbering and ("label_kind" in values or "names" in values):
        columns |= _meaning_of_labels(values, where)
    if boxes.shape[1:] == (5,):
        columns["angles"] = boxes[:, 4].astype(np.float64)
    columns |= raw_boxes.rotated_columns(boxes) if is_rotated(boxes) else _upright(boxes, values)
    raw = RawBoxes.of_image(ref, **columns)
    return _with_tiles(raw, values, where) if "tiles" in values and "tile" in values else raw


def _upright(boxes: Array, values: Mapping[str, Any]) -> dict[str, Any]:
    """Return `boxes`, with any field that has a value for each and could change what they mean."""
    given = {name: values.get(name, ()) for name in ("angles", "outlines", "frames")}
    lists = {name: v for name, v in given.items() if isinstance(v, list) or np.ndim(v)}
    each = {name: value for name, value in lists.items() if len(value) == len(boxes) > 0}
    angles = numbers_of(each.get("angles", ()), "angles").ravel().astype(np.float64)
    doubt = _FRAMES if len(set(map(str, each.get("frames", ())))) > 1 else None
    doubt = values.get("doubt") or doubt or (OUTLINES if "outlines" in each else None)
    has_angles = len(angles) == len(boxes) > 0
    return {"boxes": boxes, "doubt": doubt, "angles": angles if has_angles else None}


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


_BOXES = re.compile(rf'"\s*(?:{"|".join(BOX_KEYS)})\s*"\s*:\s*\[', re.IGNORECASE)


def _sniff_json(document: BoxFile) -> Sniffed | None:
    """Recognise a list under `boxes`, or under another usual key for them."""
    if (first := _BOXES.search(document.text)) is None:
        return None
    one_image = not (document.is_list or _BOXES.search(document.text, first.end()))
    return Sniffed(document.has(r'"(detection_)?scores"\s*:'), one_image)


def _read_json(documents: Iterable[BoxFile], request: ReadRequest) -> RawBoxes:
    """Read every image of each file."""
    parts = (raw for document in documents for raw in _json_images(document))
    return request.with_units(raw_boxes.stack(parts, request.path))


def _json_images(document: BoxFile) -> Iterable[RawBoxes]:
    content: Any = document.decode(object)
    if isinstance(content, dict) and not by_meaning(content):
        images = [(ImageRef(name, file=document.path), image) for name, image in content.items()]
    else:
        listed = content if isinstance(content, list) else [content]
        unnamed = document.ref if len(listed) == 1 else ImageRef(file=document.path)
        images = [(unnamed, image) for image in listed]
    if not images or not all(by_meaning(image) for _, image in images):
        raise InputError(
            f"{document.path}: not COCO (`annotations`, or a list with `bbox`), LabelMe (`shapes`) "
            "or an object of `boxes`, `scores` and `labels`. Save the boxes as a list with one "
            "record for each, or as CSV"
        )
    for ref, image in images:
        names = (image.get(key) for key in ("file_name", "filename", "image"))
        name = next((one for one in names if isinstance(one, str) and 0 < len(one) < 1000), None)
        id = image.get("image_id") if isinstance(image.get("image_id"), int | str) else None
        if name is not None or id is not None:
            ref = ref._replace(name=name, id=id)
        elif ref.name is None:
            raise InputError(f"{ref.file}: each object in the list needs a file_name or image_id")
        size = size_from(image.get("width"), image.get("height"))
        yield keyed_boxes(by_meaning(image), ref._replace(size=size), LabelKind.EITHER)


PLAIN_JSON = Format((".json",), _sniff_json, _read_json, has_columns=True)


class _Content(NamedTuple):
    ref: ImageRef
    arrays: dict[str, Array] | Array
    """The file's arrays by their meaning, or else its only array."""
    outputs: Form = "table"


class BareArrays(NamedTuple):
    """One array for each image, with no names to say what its numbers are."""

    tensors: Iterator[tuple[ImageRef, Array]]
    """Each file is read as it is asked for, since a network's outputs are large."""
    example: tuple[ImageRef, Array]
    """The first that is not all zeros."""
    outputs: Form
    """The outputs of a network that the example was joined from."""


def _sniff_numpy(document: BoxFile) -> Sniffed | None:
    """Recognise arrays under the usual keys, or one array of numbers."""
    content = _content(document).arrays
    if isinstance(content, dict):
        return Sniffed("scores" in content or _ends_in_scores(content["boxes"]), one_image=True)
    if content.ndim < 2 or content.dtype.kind not in "iuf" or not content.size:
        return None
    ends_in_class = content.shape[-1] == 5 and not (content[..., 4] % 1).any()
    return Sniffed(content.shape[-1] != 4 and not ends_in_class, one_image=True)


def _read_numpy(documents: Iterable[BoxFile], request: ReadRequest) -> RawBoxes | BareArrays:
    """Read files that are all of the first one's kind."""
    rest = map(_content, documents)
    start = [next(rest)]
    if isinstance(start[0].arrays, dict):
        return raw_boxes.stack(_keyed(chain(start, rest)), request.path)
    # An image with no boxes does not show the layout.
    while not _tensor(start[-1])[1].any() and (following := next(rest, None)):
        start.append(following)
    return BareArrays(map(_tensor, chain(start, rest)), _tensor(start[-1]), start[-1].outputs)


NUMPY = Format((".npz", ".npy"), _sniff_numpy, _read_numpy, has_columns=True)


def _content(document: BoxFile) -> _Content:
    arrays = _load(document.path)
    if not isinstance(arrays, dict):
        return _Content(document.ref, arrays)
    if outputs := saved_outputs(arrays):
        with limits.naming(document.path):
            return _Content(document.ref, outputs.joined(arrays), outputs.form)
    named = by_meaning(arrays)
    if named and (len(arrays) > 1 or named["boxes"].shape[-1:] in ((4,), (2,), (0,))):
        return _Content(document.ref, named)
    if len(arrays) != 1:
        found = join_first(arrays, 6) or "nothing"
        raise InputError(f"{document.path}: expected boxes, scores and labels, but has {found}")
    return _Content(document.ref, next(iter(arrays.values())))


def _keyed(contents: Iterable[_Content]) -> Iterator[RawBoxes]:
    """Yield each file's boxes. The files that `detect` stamped must all be of one run."""
    runs: dict[str, Path | None] = {}
    for ref, arrays, _ in contents:
        if not isinstance(arrays, dict):
            raise InputError(f"{ref.file}: has no boxes and scores, unlike the files before it")
        if "made_from" in arrays:
            runs.setdefault(str(arrays["made_from"]).partition(" ")[0], ref.file)
        if len(runs) > 1:
            first, second = runs.values()
            raise InputError(
                f"{first} and {second} were made by different models, or with different options. "
                "Give each run a folder of its own.",
                code="mixed_runs",
            )
        saved: dict[str, Any] = {}
        for key, kind in {"origin": Origin, "latency": Latency}.items():
            with suppress(KeyError, msgspec.DecodeError):  # another program may use the same key
                saved[key] = msgspec.json.decode(str(arrays[key]), type=kind)
        yield replace(keyed_boxes(arrays, ref, LabelKind.IDS), **saved)


def _tensor(content: _Content) -> tuple[ImageRef, Array]:
    ref, array = content.ref, content.arrays
    if isinstance(array, dict):
        raise InputError(f"{ref.file}: holds several arrays, unlike the files before it")
    return ref, numbers_of(array, f"{ref.file}: the array")


def _load(path: Path) -> dict[str, Array] | Array:
    """Return the array of an .npy, or by their keys those arrays of an .npz that hold the boxes."""
    size = limits.checked_size(path)
    try:
        if path.suffix.lower() == ".npy":
            # Mapping checks the shape in the header against the file's size, and refuses pickles.
            mapped = np.lib.format.open_memmap(path, "r")
            limits.check(math.prod(mapped.shape[:-1]), limits.MAX_BOXES, "rows", path)
            return _plain(np.array(mapped))
        with path.open("rb") as file, np.load(file, allow_pickle=False) as archive:
            known = _meanings(keys := archive.files)
            logits = [key for key in keys if key.removeprefix("pred_") == "logits"]
            if "boxes" in known:  # only the boxes' columns, or else their logits, are wanted
                is_head = logits and "scores" not in known
                keys = [known["boxes"], *logits] if is_head else [*known.values()]
            members = {info.filename.removesuffix(".npy"): info for info in archive.zip.infolist()}
            unpacked = sum(members[key].file_size for key in keys)
            limits.check(unpacked, limits.MAX_FILE_BYTES, "bytes, unpacked,", path)
            if unpacked > max(limits.SMALL_ARCHIVE_BYTES, size * limits.MAX_EXPANSION):
                limit = f"over the limit of {limits.MAX_EXPANSION} times its size"
                cause = f"{path}: {size:,} bytes would unpack to {unpacked:,}, {limit}"
                raise InputError(cause, code="limit")
            return {key: _plain(archive[key]) for key in keys}
    except (InputError, OSError, MemoryError):
        raise
    except Exception as error:  # zipfile, zlib and numpy raise nearly anything on damaged files
        raise InputError(
            f"{path}: cut short, damaged, or no NumPy file of plain numbers and text. "
            "Pickled objects are never loaded."
        ) from error


def _plain(array: Array) -> Array:
    """Return an array of numbers or sound text. Any other raises, as a damaged file does."""
    if array.dtype.kind not in "biufUS":
        raise TypeError(array.dtype)
    if array.dtype.kind == "U":
        array.astype(array.dtype.newbyteorder("<")).tobytes().decode("utf-32-le", "surrogatepass")
    return array
