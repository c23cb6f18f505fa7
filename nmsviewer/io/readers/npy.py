"""NumPy files: our own .npz, an N x 5 or N x 6 array, or a detector's raw head."""

import math
from collections.abc import Collection, Iterable, Iterator
from dataclasses import replace
from itertools import chain
from pathlib import Path
from typing import NamedTuple

import msgspec
import numpy as np

from nmsviewer.io.common import limits
from nmsviewer.io.common.raw_boxes import ImageRef, Numbering, RawBoxes, stack
from nmsviewer.io.readers import keyed, known_heads, raw_head
from nmsviewer.io.readers.base import Document, Request, Sniffed
from nmsviewer.io.readers.text.infer_columns import Guess, infer_columns
from nmsviewer.io.readers.text.table import Table
from nmsviewer.model import Array, InputError
from nmsviewer.model.origin import Origin
from nmsviewer.model.text import join_first


class _Content(NamedTuple):
    ref: ImageRef
    arrays: dict[str, Array] | Array
    """By their meaning, or the file's only array."""
    outputs: tuple[str, ...] = ()
    """The outputs of a network that the array was joined from."""


def sniff(document: Document) -> Sniffed | None:
    """Recognise arrays under the usual keys, or one array of numbers."""
    content = _content(document).arrays
    if isinstance(content, dict):
        return Sniffed(keyed.has_scores(content), one_image=True)
    if content.ndim < 2 or content.dtype.kind not in "iuf" or not content.size:
        return None
    ends_in_class = content.shape[-1] == 5 and not (content[..., 4] % 1).any()
    return Sniffed(content.shape[-1] != 4 and not ends_in_class, one_image=True)


def read(documents: Iterable[Document], request: Request) -> RawBoxes:
    """Read files that are all of the first one's kind."""
    rest = map(_content, documents)
    start = [next(rest)]
    if isinstance(start[0].arrays, dict):
        raw = stack(_keyed(chain(start, rest)), request.path)
        return keyed.with_box_format(raw, request)
    # An image with no boxes does not show the layout.
    while not _tensor(start[-1])[1].any() and (following := next(rest, None)):
        start.append(following)
    tensors, example = map(_tensor, chain(start, rest)), _tensor(start[-1])
    is_free = request.role == "candidates" and not request.columns
    if is_free and raw_head.is_head(example[1], request):
        return raw_head.read(tensors, example, start[-1].outputs, request)
    return infer_columns(_table(tensors, request), request, _is_usual, Numbering.EITHER)


def _content(document: Document) -> _Content:
    arrays = _load(document.path)
    if not isinstance(arrays, dict):
        return _Content(document.ref, arrays)
    if outputs := _logit_outputs(arrays):
        with limits.naming(document.path):
            numbers = {key: keyed.numbers_of(array, key) for key, array in arrays.items()}
            return _Content(document.ref, known_heads.joined(numbers), outputs)
    named = {meaning: arrays[key] for meaning, key in keyed.meanings(arrays).items()}
    if "boxes" in named and (len(named) > 1 or named["boxes"].shape[-1:] in ((4,), (2,), (0,))):
        return _Content(document.ref, named)
    return _Content(document.ref, next(iter(arrays.values())))


def _logit_outputs(keys: Collection[str]) -> tuple[str, ...]:
    """Boxes with scores are decoded already. Those with only logits are a network's output."""
    return () if "scores" in keyed.meanings(keys) else known_heads.known_outputs(keys)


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
        raw = keyed.keyed_boxes(arrays, ref, Numbering.IDS)
        yield replace(raw, origin=_origin(arrays["origin"])) if "origin" in arrays else raw


def _origin(saved: Array) -> Origin | None:
    """Return the record that `detect` saved, or None if another program's `origin` is there."""
    try:
        return msgspec.json.decode(str(saved), type=Origin)
    except msgspec.DecodeError:
        return None


def _tensor(content: _Content) -> tuple[ImageRef, Array]:
    ref, array, _ = content
    if isinstance(array, dict):
        raise InputError(f"{ref.file}: holds several arrays, unlike the files before it")
    return ref, keyed.numbers_of(array, f"{ref.file}: the array")


def _table(tensors: Iterable[tuple[ImageRef, Array]], request: Request) -> Table:
    files: list[ImageRef] = []
    blocks: list[Array] = []
    counts: list[int] = []
    total = 0
    for ref, tensor in tensors:
        rows = np.atleast_2d(tensor[0] if tensor.ndim == 3 and len(tensor) == 1 else tensor)
        if rows.size and (rows.ndim > 2 or (blocks and rows.shape[1] != blocks[0].shape[1])):
            columns = blocks[0].shape[1] if blocks else "5 or 6"
            raise InputError(f"{ref.file}: expected N x {columns}, not {tensor.shape}")
        files.append(ref)
        counts.append(len(rows) if rows.size else 0)
        total += counts[-1]
        limits.check(total, limits.MAX_BOXES, "boxes", request.path)
        if rows.size:
            blocks.append(keyed.narrowed(rows))
    values = np.concatenate(blocks) if blocks else np.zeros((0, 0))
    return Table(values, files, np.repeat(np.arange(len(files), dtype=np.int32), counts))


def _is_usual(guess: Guess) -> bool:
    usual = ("box score class", "box score", "box class", "box")
    return guess.fmt == "xyxy" and guess.order in usual and "image" not in guess.layout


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
            keys = _wanted_keys(archive.files, path)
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
    if array.dtype.kind not in "biufUS":
        raise TypeError(array.dtype)
    return array


def _wanted_keys(keys: list[str], path: Path) -> list[str]:
    """Return the keys of a network's outputs, or of boxes and their columns, or the only key."""
    if outputs := _logit_outputs(keys):
        return [key for key in keys if key.removeprefix("pred_") in outputs]
    if "boxes" in (known := keyed.meanings(keys)):
        return list(known.values())
    if len(keys) != 1:
        found = join_first(keys, 6) or "nothing"
        raise InputError(f"{path}: expected boxes, scores and labels, but has {found}")
    return keys


def _check_expansion(unpacked: int, size: int, path: Path) -> None:
    limits.check(unpacked, limits.MAX_FILE_BYTES, "bytes, unpacked,", path)
    if unpacked > max(limits.SMALL_ARCHIVE_BYTES, size * limits.MAX_EXPANSION):
        raise InputError(
            f"{path}: {size:,} bytes would unpack to {unpacked:,}, over the limit of "
            f"{limits.MAX_EXPANSION} times its size",
            code="limit",
        )
