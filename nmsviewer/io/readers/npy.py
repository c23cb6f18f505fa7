"""NumPy files: our own .npz, an N x 5 or N x 6 array, or a detector's raw head."""

import math
from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import chain
from pathlib import Path
from typing import NamedTuple, TypeVar

import msgspec
import numpy as np

from nmsviewer.heads.known_heads import Form, saved_outputs
from nmsviewer.io.common import limits
from nmsviewer.io.common.raw_boxes import ImageRef, LabelKind, RawBoxes, stack
from nmsviewer.io.readers import keyed
from nmsviewer.io.readers.base import BoxFile, Format, ReadRequest, Sniffed
from nmsviewer.model import Array, InputError
from nmsviewer.model.dataset import Latency, Origin
from nmsviewer.model.geometry import to_corners
from nmsviewer.model.text import join_first


class BareArrays(NamedTuple):
    """One array for each image, with no names to say what its numbers are."""

    tensors: Iterator[tuple[ImageRef, Array]]
    """Each file is read as it is asked for, since a network's outputs are large."""
    example: tuple[ImageRef, Array]
    """The first that is not all zeros."""
    outputs: Form
    """The outputs of a network that the example was joined from."""


_Record = TypeVar("_Record", Origin, Latency)


class _Content(NamedTuple):
    ref: ImageRef
    arrays: dict[str, Array] | Array
    """The file's arrays by their meaning, or else its only array."""
    outputs: Form = "table"
    box_key: str = ""


def _sniff(document: BoxFile) -> Sniffed | None:
    """Recognise arrays under the usual keys, or one array of numbers."""
    content = _content(document).arrays
    if isinstance(content, dict):
        return Sniffed(keyed.has_scores(content), one_image=True)
    if content.ndim < 2 or content.dtype.kind not in "iuf" or not content.size:
        return None
    ends_in_class = content.shape[-1] == 5 and not (content[..., 4] % 1).any()
    return Sniffed(content.shape[-1] != 4 and not ends_in_class, one_image=True)


def _read(documents: Iterable[BoxFile], request: ReadRequest) -> RawBoxes | BareArrays:
    """Read files that are all of the first one's kind."""
    rest = map(_content, documents)
    start = [next(rest)]
    if isinstance(start[0].arrays, dict):
        raw = stack(_keyed(chain(start, rest)), request.path)
        return keyed.with_box_format(raw, request)
    # An image with no boxes does not show the layout.
    while not _tensor(start[-1])[1].any() and (following := next(rest, None)):
        start.append(following)
    return BareArrays(map(_tensor, chain(start, rest)), _tensor(start[-1]), start[-1].outputs)


NUMPY = Format("NumPy arrays", (".npz", ".npy"), _sniff, _read, has_columns=True)


def _content(document: BoxFile) -> _Content:
    arrays = _load(document.path)
    if not isinstance(arrays, dict):
        return _Content(document.ref, arrays)
    if outputs := saved_outputs(arrays):
        with limits.naming(document.path):
            return _Content(document.ref, outputs.joined(arrays), outputs.form)
    named = {meaning: arrays[key] for meaning, key in keyed.meanings(arrays).items()}
    is_keyed = "boxes" in named and len(named) == len(arrays)
    if is_keyed and (len(named) > 1 or named["boxes"].shape[-1:] in ((4,), (2,), (0,))):
        return _Content(document.ref, named, box_key=keyed.meanings(arrays)["boxes"])
    if len(arrays) != 1:
        found = join_first(arrays, 6) or "nothing"
        raise InputError(f"{document.path}: expected boxes, scores and labels, but has {found}")
    return _Content(document.ref, next(iter(arrays.values())))


def _keyed(contents: Iterable[_Content]) -> Iterator[RawBoxes]:
    """Yield each file's boxes. The files that `detect` stamped must all be of one run."""
    runs: dict[str, Path | None] = {}
    doubt, is_turned = None, False
    for ref, arrays, _, key in contents:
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
        try:
            raw = keyed.keyed_boxes(arrays, ref, LabelKind.IDS)
            is_turned |= raw.angles is not None and bool(raw.angles.any())
        except InputError as error:  # a rotated box can pass for an upright one with its score
            if error.code != "not_angles":
                raise
            doubt, boxes = doubt or error, arrays["boxes"].astype(np.float64)
            raw = keyed.keyed_boxes(arrays | {"boxes": to_corners(boxes)}, ref, LabelKind.IDS)
            raw = replace(raw, angles=boxes[:, 4])
        origin, latency = _record(arrays, "origin", Origin), _record(arrays, "latency", Latency)
        yield replace(keyed.with_key(raw, key), origin=origin, latency=latency)
    if doubt and not is_turned:
        raise doubt


def _record(arrays: dict[str, Array], key: str, kind: type[_Record]) -> _Record | None:
    """Return a record that `detect` saved; None if it is absent, or another program's is there."""
    try:
        return msgspec.json.decode(str(arrays.get(key, "")), type=kind)
    except msgspec.DecodeError:
        return None


def _tensor(content: _Content) -> tuple[ImageRef, Array]:
    ref, array = content.ref, content.arrays
    if isinstance(array, dict):
        raise InputError(f"{ref.file}: holds several arrays, unlike the files before it")
    return ref, keyed.numbers_of(array, f"{ref.file}: the array")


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
            keys = _wanted_keys(archive.files)
            members = {info.filename.removesuffix(".npy"): info for info in archive.zip.infolist()}
            _check_expansion(sum(members[key].file_size for key in keys), size, path)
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


def _wanted_keys(keys: list[str]) -> list[str]:
    """Return the keys of boxes with their logits or their columns, or else all keys."""
    known = keyed.meanings(keys)
    logits = [key for key in keys if key.removeprefix("pred_") == "logits"]
    if "boxes" not in known:
        return keys
    return [known["boxes"], *logits] if logits and "scores" not in known else [*known.values()]


def _check_expansion(unpacked: int, size: int, path: Path) -> None:
    limits.check(unpacked, limits.MAX_FILE_BYTES, "bytes, unpacked,", path)
    if unpacked > max(limits.SMALL_ARCHIVE_BYTES, size * limits.MAX_EXPANSION):
        raise InputError(
            f"{path}: {size:,} bytes would unpack to {unpacked:,}, over the limit of "
            f"{limits.MAX_EXPANSION} times its size",
            code="limit",
        )
