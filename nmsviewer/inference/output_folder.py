"""The folder of a run: one .npz an image, each stamped with what it was made from."""

import hashlib
import io
import json
import secrets
import zipfile
import zlib
from collections.abc import Callable
from contextlib import suppress
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import numpy as np

from nmsviewer.inference.detector import Prediction
from nmsviewer.io.common.atomic import Guard, write_folder
from nmsviewer.model import Array
from nmsviewer.model.dataset import Latency, Origin
from nmsviewer.model.geometry import is_rotated
from nmsviewer.model.text import join_first

_UNREADABLE = (OSError, ValueError, KeyError, EOFError, TypeError, zipfile.BadZipFile, zlib.error)
_OF_IDENTITY = 24
"""How many of a run's 32 digits come from its model and options. The rest tell weights apart."""


class OutputFolder:
    """Saves each image's candidates as they come, and knows those of an earlier, equal run.

    It deletes nothing. A file is only ever replaced by a whole new one.
    """

    def __init__(
        self, path: Path, names: list[str] | None, origin: Origin, prepared: str, identity: object
    ) -> None:
        """`prepared` has the words of `prepare`. `identity` holds the model and other options."""
        self.path, self._names, self._prepared = path, names, prepared
        self.latency: Latency | None = None
        # SAHI's merging has no meaning for rotated boxes, which a function shows only as it runs.
        if_rotated = replace(origin, preset="Ultralytics OBB") if origin.tiling else origin
        self._origins = [json.dumps(asdict(one)) for one in (origin, if_rotated)]
        self._run = hashlib.sha256(ascii((identity, prepared, names)).encode()).hexdigest()[:32]
        # A power cut can leave an empty file, which is nobody's.
        found = (file for file in path.glob("[!.]*.npz") if file.is_file() and file.stat().st_size)
        self._stamps = {file.name: _text_in(file, "made_from") for file in found}

    def claim(self, guard: Guard, is_repeated: Callable[[list[str]], bool]) -> None:
        """Go on with an earlier run of this model, and refuse a folder that holds anything else.

        Weights can change where no stamp sees them, as inside a function. So `is_repeated` is
        given an earlier run's files, the fullest first, and tells whether the model gives them.
        """
        alike = self._run[:_OF_IDENTITY]
        runs = sorted({stamp[:32] for stamp in self._stamps.values() if stamp.startswith(alike)})
        for run in runs:
            self._run = run
            files = self._stamps.keys() - self.others()
            if is_repeated(sorted(files, key=lambda file: -(self.path / file).stat().st_size)):
                break
        else:
            if runs:
                self._run = alike + secrets.token_hex(4)
        if others := self.others():
            guard.require_overwrite(
                f"{self.path} holds files that this model did not make with these options "
                f"({join_first(others)})"
            )

    def others(self) -> list[str]:
        """Return the files of any other run, or of none."""
        return sorted(f for f, stamp in self._stamps.items() if not stamp.startswith(self._run))

    def is_made_from(self, file: str, pixels: Array) -> bool:
        """Return whether this run made the file, and from these very pixels."""
        return self._stamps.get(file) == self._stamp(pixels)

    def is_done(self, file: str, pixels: Array) -> bool:
        """Return whether the file is as `save` would write it."""
        is_same = self.is_made_from(file, pixels)
        return is_same and _text_in(self.path / file, "origin") in self._origins

    def holds(self, file: str, prediction: Prediction) -> bool:
        """Return whether a file has these candidates."""
        with suppress(*_UNREADABLE), np.load(self.path / file) as saved:
            return all(
                saved[key].shape == values.shape
                and np.allclose(saved[key], values, rtol=1e-5, atol=1e-6, equal_nan=True)
                for key, values in _arrays(prediction).items()
            )
        return False

    def save(self, file: str, pixels: Array, prediction: Prediction) -> None:
        """Write one image's file whole, into a folder that has been claimed."""
        # Plain labels would be read as category ids, so the file says that these are indices.
        arrays, stamp = _arrays(prediction), self._stamp(pixels)
        origin = self._origins[is_rotated(prediction.boxes)]
        arrays.update(label_kind="index", made_from=stamp, origin=origin)
        if self._prepared:
            arrays["prepare"] = self._prepared
        if self.latency:
            arrays["latency"] = json.dumps(self.latency)
        if self._names:
            arrays["names"] = self._names
        np.savez(data := io.BytesIO(), **arrays)
        write_folder(self.path, [(file, data.getvalue())], Guard(overwrite=True))
        self._stamps[file] = stamp

    def _stamp(self, pixels: Array) -> str:
        checksum = zlib.crc32(np.ascontiguousarray(pixels).data)
        return f"{self._run} {pixels.shape[1]}x{pixels.shape[0]} {checksum:08x}"


def recorded_preparation(candidates: Path) -> str:
    """Return how `detect` prepared the images of a file or folder of candidates, or ""."""
    return _text_in(next(candidates.glob("[!.]*.npz"), candidates), "prepare")


def _text_in(file: Path, key: str) -> str:
    with suppress(*_UNREADABLE), file.open("rb") as opened:
        return str(np.lib.npyio.NpzFile(opened)[key])
    return ""


def _arrays(prediction: Prediction) -> dict[str, Any]:
    return {key: values for key, values in prediction._asdict().items() if values is not None}
