"""Keeps the user's edits of the ground truth on disk as they are made, in case of a crash."""

import hashlib
import os
from contextlib import suppress
from pathlib import Path

import msgspec

from nmsviewer.gui.state.snapshot import Message, Snapshot
from nmsviewer.gui.state.store import State
from nmsviewer.gui.state.worker import describe
from nmsviewer.io.common.atomic import Guard, write_atomically
from nmsviewer.model import InputError
from nmsviewer.model.source import Edits

_BROUGHT_BACK = "Labels that had not been saved were brought back."


class Recovery:
    """A file of edits for each set of images and truth, until they are saved or given up.

    Without a `folder`, nothing is kept.
    """

    def __init__(self, state: State, folder: Path | None) -> None:
        self._state, self._folder = state, folder
        self._written: set[Path] = set()
        state.watch(self._keep, "edits", "saved")

    def restore(self) -> None:
        """Bring back any edits of the open data that were neither saved nor given up."""
        if file := self._file_of(self._state.now):
            with suppress(OSError, msgspec.MsgspecError):  # usually there is none
                edits = msgspec.json.decode(file.read_bytes(), type=Edits)
                if edits != self._state.now.edits:
                    self._state.edit(edits=edits, message=Message(_BROUGHT_BACK, error=False))

    def forget(self) -> None:
        """Delete what this window has kept."""
        while self._written:
            self._written.pop().unlink(missing_ok=True)

    def _keep(self, now: Snapshot) -> None:
        if now.workspace == "learn" or (file := self._file_of(now)) is None or now.saved is None:
            return
        if now.all_edits == (now.saved.source.edits or ()):
            self.forget()
            return
        try:
            file.parent.mkdir(parents=True, exist_ok=True)
            write_atomically(file, msgspec.json.encode(now.all_edits), Guard(overwrite=True))
            self._written.add(file)
        except (OSError, InputError) as error:
            self._state.set(message=Message(f"Save the project soon. {describe(error)}"))

    def _file_of(self, now: Snapshot) -> Path | None:
        if self._folder is None or (source := now.loaded.source) is None:
            return None
        paths = source.images or source.candidates, source.truth
        key = b"\0".join(os.fsencode(path.resolve()) for path in paths if path)
        return self._folder / f"{hashlib.sha256(key).hexdigest()[:24]}.json"
