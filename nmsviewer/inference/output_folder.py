"""The folder of a run: one .npz an image, each stamped with what it was made from."""

import hashlib
import io
import json
import zipfile
import zlib
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np

from nmsviewer.inference.detector import Prediction
from nmsviewer.io.common.atomic import write_folder
from nmsviewer.model import Array, InputError
from nmsviewer.model.origin import Origin

_UNREADABLE = (OSError, ValueError, KeyError, EOFError, TypeError, zipfile.BadZipFile, zlib.error)


class OutputFolder:
    """Saves each image's candidates as they come, and knows those of an earlier, equal run."""

    def __init__(
        self,
        path: Path,
        files: Iterable[str],
        names: list[str] | None,
        origin: Origin,
        identity: object,
    ) -> None:
        """`files` are all that the run is to write; `identity` holds its model and options."""
        self.path, self._names = path, names
        self._origin = json.dumps(asdict(origin))
        self._run = hashlib.sha256(ascii((identity, names)).encode()).hexdigest()[:32]
        stamps = {file: self._stamp_in(file) for file in files if (path / file).is_file()}
        self._earlier = {f: stamp for f, stamp in stamps.items() if stamp.startswith(self._run)}
        self._stale = stamps.keys() - self._earlier.keys()

    def earlier(self) -> list[str]:
        """Return the files that an equal run seems to have made, the fullest first."""
        return sorted(self._earlier, key=lambda file: -(self.path / file).stat().st_size)

    def is_done(self, file: str, pixels: Array) -> bool:
        """Return whether an earlier run made this file from these very pixels."""
        return file in self._earlier and self._earlier[file] == self._stamp(pixels)

    def holds(self, file: str, prediction: Prediction) -> bool:
        """Return whether a file has these candidates, and they are enough to tell a model by."""
        with suppress(*_UNREADABLE), np.load(self.path / file) as saved:
            return len(prediction.scores) > 0 and all(
                saved[key].shape == values.shape
                and np.allclose(saved[key], values, rtol=1e-5, atol=1e-6, equal_nan=True)
                for key, values in _arrays(prediction).items()
            )
        return False

    def disown(self, files: Iterable[str]) -> None:
        """Count these earlier files as made from something else."""
        self._stale |= {file for file in files if self._earlier.pop(file, None)}

    def save(self, file: str, pixels: Array, prediction: Prediction) -> None:
        """Write one image's file whole."""
        # Plain labels would be read as category ids, so the file says that these are indices.
        arrays = _arrays(prediction)
        arrays.update(label_kind="index", made_from=self._stamp(pixels), origin=self._origin)
        if self._names:
            arrays["names"] = self._names
        np.savez(data := io.BytesIO(), **arrays)
        self._stale.add(file)
        self.remove_stale()
        write_folder(self.path, [(file, data.getvalue())])

    def remove_stale(self) -> None:
        """Remove the files that the run is to replace, so that no interruption leaves a mix."""
        while self._stale:
            path = self.path / self._stale.pop()
            try:
                if path.is_file():
                    path.unlink()
            except OSError as error:
                cause = f"{path}: cannot be replaced: {error.strerror}"
                raise InputError(cause, code="unwritable") from error

    def _stamp(self, pixels: Array) -> str:
        checksum = zlib.crc32(np.ascontiguousarray(pixels).data)
        return f"{self._run} {pixels.shape[1]}x{pixels.shape[0]} {checksum:08x}"

    def _stamp_in(self, file: str) -> str:
        with suppress(*_UNREADABLE), np.load(self.path / file) as saved:
            return str(saved["made_from"])
        return ""


def _arrays(prediction: Prediction) -> dict[str, Any]:
    return {key: values for key, values in prediction._asdict().items() if values is not None}
