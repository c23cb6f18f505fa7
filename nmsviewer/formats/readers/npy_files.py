"""The arrays inside .npy and .npz files.

`numpy.load` believes the sizes that a header claims, and parses each header as Python. Reading
them here refuses a false one before anything is allocated, and is quicker on many small files.
"""

import math
import re
import sys
import zipfile
import zlib
from collections.abc import Callable
from pathlib import Path

import numpy as np

from nmsviewer.formats import limits
from nmsviewer.model import Array, InputError

_HEADER = re.compile(
    rb"\{\s*'descr':\s*'([<>|=]?[a-zA-Z]\d{0,4})',\s*'fortran_order':\s*(True|False),"
    rb"\s*'shape':\s*\(([\d,\sL]{0,200})\)"
)
_DAMAGE = (zipfile.BadZipFile, zlib.error, EOFError, ValueError, NotImplementedError, RuntimeError)


def read_npy(path: Path) -> Array:
    limits.checked_size(path)
    return _array(path.read_bytes(), path)


def read_npz(path: Path, choose: Callable[[list[str]], list[str]]) -> dict[str, Array]:
    """The arrays that `choose` picks from the archive's keys. The rest stay unread."""
    size = limits.checked_size(path)
    try:
        with zipfile.ZipFile(path) as archive:
            members = {info.filename.removesuffix(".npy"): info for info in archive.infolist()}
            keys = choose(list(members))
            _check_expansion([members[key] for key in keys], size, path)
            arrays = {}
            for key in keys:
                with archive.open(members[key]) as member:
                    arrays[key] = _array(member.read(members[key].file_size), f"{path}, {key}")
            return arrays
    except InputError:
        raise
    except _DAMAGE as error:
        raise InputError(f"{path}: not an .npz file, or a damaged one ({error})") from error


def _check_expansion(members: list[zipfile.ZipInfo], size: int, path: Path) -> None:
    if any(m.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED) for m in members):
        raise InputError(f"{path}: compressed in a way that numpy does not write")
    unpacked = sum(member.file_size for member in members)
    limits.check(unpacked, limits.MAX_FILE_BYTES, "bytes, unpacked,", path)
    if unpacked > max(limits.SMALL_ARCHIVE_BYTES, size * limits.MAX_EXPANSION):
        raise InputError(
            f"{path}: {size:,} bytes would unpack to {unpacked:,}, over the limit of "
            f"{limits.MAX_EXPANSION} times its size"
        )


def _array(data: bytes, where: object) -> Array:
    if not data.startswith(b"\x93NUMPY") or len(data) < 12:
        raise InputError(f"{where}: not a NumPy array file")
    start = 10 if data[6] == 1 else 12
    end = start + int.from_bytes(data[8:start], "little")
    header = _HEADER.match(data, start, end)
    try:
        dtype = np.dtype(header[1].decode() if header and b"a" not in header[1] else "O")
    except TypeError:
        dtype = np.dtype("O")
    if not header or dtype.kind not in "biufUS" or not dtype.itemsize:
        raise InputError(
            f"{where}: not an array of plain numbers or text. Pickled objects are never loaded."
        )
    shape = tuple(int(side) for side in re.findall(rb"\d+", header[3]))
    count = math.prod(shape)
    if count * dtype.itemsize > len(data) - end or max(shape, default=0) >= 2**31 or len(shape) > 8:
        raise InputError(f"{where}: cut short, or its header is damaged (shape {shape})")
    array = np.frombuffer(data, dtype, count, end)
    if dtype.kind == "U" and array.view(dtype.byteorder + "u4").max(initial=0) > sys.maxunicode:
        raise InputError(f"{where}: its text is damaged")
    return array.reshape(shape, order="F" if header[2] == b"True" else "C")
