"""Writing files whole or not at all, and never over the input."""

import os
import secrets
import shutil
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from pathlib import Path

from nmsviewer.model import Dataset, InputError

_NEVER_READ = (".py", ".svg", ".gif", ".onnx", ".html", ".htm")


@dataclass(frozen=True)
class Guard:
    """What a write may replace."""

    inputs: Sequence[Path] = ()
    """The files and folders that were read. Nothing in or under them is replaced."""
    overwrite: bool = False
    """The user has agreed to replace a file that is no earlier output of the same kind."""

    def including(self, inputs: Iterable[Path]) -> "Guard":
        """Return a guard of these inputs too."""
        return replace(self, inputs=[*self.inputs, *inputs])


NO_INPUTS = Guard()


def write_atomically(path: Path, data: bytes, guard: Guard = NO_INPUTS) -> None:
    """Write all of `data`, or leave `path` as it was."""
    _write_together([(Path(path), data)], guard.inputs)


def write_folder(
    folder: Path, files: Iterable[tuple[str, bytes]], guard: Guard = NO_INPUTS
) -> None:
    """Write all the named files into `folder`, or none. Other files there stay."""
    with _writing(folder):
        is_new = not folder.exists()
        if not (is_new or folder.is_dir()):
            raise OSError("it is a file, not a folder")
        folder.mkdir(parents=True, exist_ok=True)
    try:
        _write_together(((folder / name, data) for name, data in files), guard.inputs)
    except BaseException:
        if is_new:
            with suppress(OSError):
                folder.rmdir()
        raise


def inputs_of(dataset: Dataset) -> list[Path]:
    """Return the files and folders that `dataset` was read from."""
    images = [image.path for image in dataset.images if image.path]
    return [*(dataset.source.paths if dataset.source else ()), *images]


def without_folders(guard: Guard) -> Guard:
    """Return the files alone, so that an earlier output in an input folder can be replaced."""
    return replace(guard, inputs=[path for path in guard.inputs if not Path(path).is_dir()])


def _write_together(files: Iterable[tuple[Path, bytes]], inputs: Iterable[Path]) -> None:
    """Write every file beside its place first, so that a full disk changes none of them."""
    guard = _InputGuard(inputs)
    temps: list[tuple[Path, Path]] = []
    try:
        for path, data in files:
            with _writing(path):
                guard.check(path)
                target = Path(os.path.realpath(path))  # a link keeps pointing at the new content
                temp = target.with_name(f".nmsviewer-{secrets.token_hex(8)}.tmp")
                temps.append((temp, target))
                _write_temp(temp, target, data)
        for temp, target in temps:
            with _writing(target):
                temp.replace(target)
    except BaseException:
        for temp, _ in temps:
            with suppress(OSError):
                temp.unlink()
        raise


@contextmanager
def _writing(path: Path) -> Iterator[None]:
    """Turn the system's refusal into a message that names `path`."""
    try:
        yield
    except OSError as error:
        missing = isinstance(error, FileNotFoundError)
        why = "its folder does not exist" if missing else error.strerror or error
        raise InputError(f"{path}: cannot be written: {why}", code="unwritable") from error


class _InputGuard:
    """Knows the inputs by their identity on disk, so under any other name or link too."""

    def __init__(self, inputs: Iterable[Path]) -> None:
        self._inputs = inputs
        self._identities: set[tuple[int, int]] | None = None

    def check(self, path: Path) -> None:
        """Refuse an existing `path` that is an input or lies in an input folder."""
        if not path.exists():
            return
        if self._identities is None:
            self._identities = _reachable(self._inputs)
        real = path.resolve()
        places = [real] if real.suffix.lower() in _NEVER_READ else [real, *real.parents]
        if any(_identity(place) in self._identities for place in places):
            raise InputError(
                f"{path} is part of the input, which is never overwritten: choose another name",
                code="overwrites_input",
            )


def _write_temp(temp: Path, target: Path, data: bytes) -> None:
    replacing = target.exists()
    if replacing and not target.is_file():
        raise OSError("it is a folder" if target.is_dir() else "it is not an ordinary file")
    if replacing and not os.access(target, os.W_OK):
        raise OSError("it is read-only")
    with temp.open("xb") as file:
        if replacing:
            with suppress(OSError):  # some file systems have no permissions to copy
                shutil.copymode(target, temp)
        file.write(data)
        if replacing:  # the new content must be on the disk before the old is given up
            file.flush()
            os.fsync(file.fileno())


def _identity(path: Path) -> tuple[int, int]:
    status = path.stat()
    return status.st_dev, status.st_ino


def _reachable(inputs: Iterable[Path]) -> set[tuple[int, int]]:
    """Return the identities of `inputs`, their subfolders, and all that their links lead to."""
    identities: set[tuple[int, int]] = set()
    waiting = [Path(path) for path in inputs]
    while waiting:
        path = waiting.pop()
        with suppress(OSError):  # it is gone, or it is a file and has no entries
            if (identity := _identity(path)) not in identities:
                identities.add(identity)
                with os.scandir(path) as entries:
                    waiting += [Path(e) for e in entries if e.is_symlink() or e.is_dir()]
    return identities
