"""What the window remembers between runs: its layout, its theme, and the recent files."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import msgspec
from PySide6.QtCore import QSettings
from PySide6.QtWidgets import QWidget

from nmsviewer.gui.widgets import ui
from nmsviewer.model import Source

_VERSION = "v1"
_MOST_RECENT = 10


class _Recent(msgspec.Struct):
    path: Path | None = None
    source: Source | None = None


class Preferences:
    """Values by key, in an INI file. Unless `persistent`, it starts empty and writes nothing."""

    def __init__(self, *, persistent: bool) -> None:
        self._values: dict[str, Any] = {}
        self._file: QSettings | None = None
        if persistent:
            scope = QSettings.Scope.UserScope
            self._file = QSettings(QSettings.Format.IniFormat, scope, "nmsviewer", "nmsviewer")
            self._file.beginGroup(_VERSION)
            self._values = {key: self._file.value(key) for key in self._file.childKeys()}

    def get(self, key: str, default: Any) -> Any:
        """Return the value of `key`, or `default` if it is missing or of another type."""
        value = self._values.get(key)
        return value if isinstance(value, type(default)) else default

    def put(self, key: str, value: object) -> None:
        """Remember a value."""
        self._values[key] = value
        if self._file:
            self._file.setValue(key, value)

    @property
    def folder(self) -> str:
        """Where file dialogs start."""
        return str(self.get("folder", ""))

    @property
    def recovery_folder(self) -> Path | None:
        """Where labels are kept until they are saved; None if nothing is remembered."""
        return Path(self._file.fileName()).parent / "unsaved-labels" if self._file else None

    def ask_for_path(
        self, parent: QWidget, title: str, kinds: str = "", *, folder: bool
    ) -> Path | None:
        """Ask for an existing folder or file, starting where the last one was."""
        if path := ui.ask_for_path(parent, title, self.folder, kinds, folder=folder):
            self.put("folder", str(path.parent))
        return path

    @property
    def recent(self) -> list[Path | Source]:
        """What was opened lately, newest first."""
        try:
            entries = msgspec.json.decode(
                self.get("recent", "[]"), type=list[_Recent], dec_hook=lambda _, text: Path(text)
            )
        except (msgspec.MsgspecError, TypeError):
            return []
        return [opened for entry in entries if (opened := entry.path or entry.source)]

    @property
    def last(self) -> Path | Source | None:
        """The newest of `recent`, for the next start to open, unless it was forgotten."""
        return next(iter(self.recent), None) if self.get("start", "") == "recent" else None

    def forget_last(self) -> None:
        """Start on the sample next time, unless something else is opened first."""
        self.put("start", "sample")

    def add_recent(self, opened: Path | Source) -> None:
        """Put a path or a source at the head of `recent`."""
        self.put("start", "recent")
        newest_first = list(dict.fromkeys([_absolute(opened), *self.recent]))[:_MOST_RECENT]
        entries = [{"path" if isinstance(one, Path) else "source": one} for one in newest_first]
        try:
            self.put("recent", msgspec.json.encode(entries, enc_hook=str).decode())
        except UnicodeEncodeError:
            return  # a file name that is not text cannot be listed, but it opened


def _absolute(opened: Path | Source) -> Path | Source:
    if isinstance(opened, Path):
        return opened.absolute()
    paths: dict[str, Any] = {k: v for k, v in vars(opened).items() if isinstance(v, Path)}
    return replace(opened, edits=None, **{name: path.absolute() for name, path in paths.items()})
