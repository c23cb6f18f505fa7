"""NumPy files: our own .npz, an N x 5 or N x 6 array, or a detector's raw head."""

import io
import math
import re
import struct
import sys
import zipfile
import zlib
from collections.abc import Callable, Collection, Iterable, Iterator
from dataclasses import replace
from functools import lru_cache
from itertools import chain
from pathlib import Path
from typing import Any, NamedTuple

import msgspec
import numpy as np

from nmsviewer.io.common import limits
from nmsviewer.io.common.raw_boxes import ImageRef, Numbering, RawBoxes, stack
from nmsviewer.io.readers import keyed, known_heads, raw_head
from nmsviewer.io.readers.base import Document, Request, Sniffed
from nmsviewer.io.readers.text.infer_columns import Guess, infer_columns
from nmsviewer.io.readers.text.table import Table
from nmsviewer.model import Array, InputError
from nmsviewer.model.dataset import Origin
from nmsviewer.model.text import join_first

_HEADER = re.compile(
    rb"\{\s*'descr':\s*'([<>|=]?[a-zA-Z]\d{0,4})',\s*'fortran_order':\s*(True|False),"
    rb"\s*'shape':\s*\(([\d,\sL]{0,200})\)"
)
_READ_WHOLE_BYTES = 1 << 20
_LOCAL_HEADER = struct.Struct("<26xHH")
"""What comes before a zip member's name and extra field, with the lengths of those two."""
_LONGEST_HEADER = 10_000
"""As in `np.load`."""
_DAMAGE = (zipfile.BadZipFile, zlib.error, EOFError, ValueError, NotImplementedError, RuntimeError)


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
    if document.path.suffix.lower() == ".npy":
        limits.checked_size(document.path)
        array = _array(document.path.read_bytes(), document.path)
        limits.check(math.prod(array.shape[:-1]), limits.MAX_BOXES, "rows", document.path)
        return _Content(document.ref, array)

    def choose(keys: list[str]) -> list[str]:
        if outputs := _logit_outputs(keys):
            return [key for key in keys if key.removeprefix("pred_") in outputs]
        if "boxes" in (known := keyed.meanings(keys)):
            return list(known.values())
        if len(keys) != 1:
            found = join_first(keys, 6) or "nothing"
            raise InputError(f"{document.path}: expected boxes, scores and labels, but has {found}")
        return keys

    arrays = _read_npz(document.path, choose)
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


def _read_npz(path: Path, choose: Callable[[list[str]], list[str]]) -> dict[str, Array]:
    """Return the arrays that `choose` picks from the archive's keys. The rest stay unread."""
    size = limits.checked_size(path)
    # zipfile seeks and reads a dozen times, which is most of the time that a small file takes.
    whole = path.read_bytes() if size < _READ_WHOLE_BYTES else b""
    try:
        with zipfile.ZipFile(io.BytesIO(whole) if whole else path) as archive:
            members = {info.filename.removesuffix(".npy"): info for info in archive.infolist()}
            keys = choose(list(members))
            _check_expansion([members[key] for key in keys], size, path)
            return {k: _array(_unpack(archive, members[k], whole), f"{path}, {k}") for k in keys}
    except InputError:
        raise
    except _DAMAGE as error:
        raise InputError(f"{path}: not an .npz file, or a damaged one ({error})") from error


def _unpack(archive: zipfile.ZipFile, member: zipfile.ZipInfo, whole: bytes) -> bytes:
    """Return a member's bytes. One that is not compressed is a slice of the `whole` archive."""
    start = member.header_offset + _LOCAL_HEADER.size
    if member.compress_type == zipfile.ZIP_STORED and _LOCAL_HEADER.size <= start < len(whole):
        start += sum(_LOCAL_HEADER.unpack_from(whole, member.header_offset))
        if zlib.crc32(data := whole[start : start + member.file_size]) == member.CRC:
            return data
    with archive.open(member) as file:
        return file.read(member.file_size)


def _check_expansion(members: list[zipfile.ZipInfo], size: int, path: Path) -> None:
    if any(m.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED) for m in members):
        raise InputError(f"{path}: compressed in a way that numpy does not write")
    unpacked = sum(member.file_size for member in members)
    limits.check(unpacked, limits.MAX_FILE_BYTES, "bytes, unpacked,", path)
    if unpacked > max(limits.SMALL_ARCHIVE_BYTES, size * limits.MAX_EXPANSION):
        raise InputError(
            f"{path}: {size:,} bytes would unpack to {unpacked:,}, over the limit of "
            f"{limits.MAX_EXPANSION} times its size",
            code="limit",
        )


def _array(data: bytes, where: object) -> Array:
    """Parse one array. `np.load` trusts a header's sizes, and is slower on many small files."""
    if not data.startswith(b"\x93NUMPY") or len(data) < 12:
        raise InputError(f"{where}: not a NumPy array file")
    start = 10 if data[6] == 1 else 12
    end = start + int.from_bytes(data[8:start], "little")
    if not (header := _parsed_header(data[start : min(end, start + _LONGEST_HEADER)])):
        raise InputError(
            f"{where}: not an array of plain numbers or text. Pickled objects are never loaded."
        )
    dtype, shape, is_fortran = header
    count = math.prod(shape)
    if count * dtype.itemsize > len(data) - end or max(shape, default=0) >= 2**31 or len(shape) > 8:
        raise InputError(f"{where}: cut short, or its header is damaged (shape {shape})")
    array = np.frombuffer(data, dtype, count, end)
    if dtype.kind == "U" and array.view(dtype.byteorder + "u4").max(initial=0) > sys.maxunicode:
        raise InputError(f"{where}: its text is damaged")
    return array.reshape(shape, order="F" if is_fortran else "C")


@lru_cache(maxsize=1024)
def _parsed_header(text: bytes) -> tuple[np.dtype[Any], tuple[int, ...], bool] | None:
    """Return the type, the shape and `fortran_order` of an array of plain numbers or text."""
    header = _HEADER.match(text)
    if not header or b"a" in header[1]:  # numpy warns of this old name for bytes
        return None
    try:
        dtype = np.dtype(header[1].decode())
    except TypeError:
        return None
    shape = tuple(int(side) for side in re.findall(rb"\d+", header[3]))
    is_plain = dtype.kind in "biufUS" and dtype.itemsize
    return (dtype, shape, header[2] == b"True") if is_plain else None
