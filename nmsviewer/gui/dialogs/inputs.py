"""The fields for the input options, and the form that holds the rarer ones.

Each field has a `value`, which is None while the field is empty, and raises an `InputError` if it
is mistyped. A field emits `chosen` when a value is complete, but never from `show_value`.
"""

import csv
from collections.abc import Callable, Mapping
from functools import partial
from pathlib import Path
from typing import Any, ClassVar

from PySide6.QtCore import QSignalBlocker, Signal
from PySide6.QtGui import QDropEvent, QWheelEvent
from PySide6.QtWidgets import QLineEdit, QWidget

from nmsviewer.gui.text import choices_of, format_class_map
from nmsviewer.gui.widgets import ui
from nmsviewer.io.loading.load import parse_size
from nmsviewer.model import OPTIONS, InputError, Source
from nmsviewer.model.source import ClassMap

_HINTS = {
    "names": "data.yaml, or a name a line",
    "candidates_names": "if they differ from the truth's",
    "truth_names": "if they differ from the candidates'",
    "tags": "a CSV with a row for each image",
    "class_map": "such as: van=car, person=pedestrian",
    "candidates_columns": "such as: class score x y w h",
    "truth_columns": "such as: class x1 y1 x2 y2",
    "candidates_first_frame": "usually 0 or 1",
    "truth_first_frame": "usually 0 or 1",
    "encoding": "if not Unicode, such as cp1251",
    "input_size": "of a raw head, such as 640",
    "image_size": "without photos, such as 1920 x 1080",
}
"""What the field of each option that is typed says while it is empty."""
_UNSET = {
    "head": "From the outputs",
    "unlabelled": "Ask, if there are many",
    "upright": "Stay rotated",
}
"""The first entry of an option's menu, which leaves the choice to the reader."""


class TextField(QLineEdit):
    """A line to type in. `parse` turns its text into a value, and `typed` turns that back."""

    chosen = Signal()

    def __init__(
        self,
        title: str,
        hint: str,
        parse: Callable[[str], Any] = str,
        typed: Callable[[Any], str] = str,
    ) -> None:
        super().__init__(placeholderText=hint)
        ui.named(self, title.lower(), title)
        self._parse, self._typed = parse, typed
        self.editingFinished.connect(self.chosen)
        self.textChanged.connect(self._choose_unless_typing)

    @property
    def value(self) -> Any:
        return self._parse(text) if (text := self.text().strip()) else None

    def show_value(self, value: Any) -> None:
        """Show a value without a signal."""
        with QSignalBlocker(self):
            self.setText("" if value is None else self._typed(value))

    def _choose_unless_typing(self, text: str) -> None:
        if not (text and self.isModified()):
            self.chosen.emit()


class Menu(ui.ComboBox):
    """A menu in a pane that scrolls: the wheel moves the pane, and never changes the value."""

    chosen = Signal()

    def __init__(self, name: str, title: str, tip: str, options: Mapping[Any, str]) -> None:
        super().__init__(name, title, tip, options, lambda _: self.chosen.emit())

    def wheelEvent(self, event: QWheelEvent) -> None:
        event.ignore()

    def showPopup(self) -> None:
        self.view().setMinimumWidth(self.view().sizeHintForColumn(0) + ui.font_scaled(24))
        super().showPopup()


def dropped_paths(event: QDropEvent) -> list[Path]:
    """Return the files and folders that are being dragged."""
    return [Path(url.toLocalFile()) for url in event.mimeData().urls() if url.isLocalFile()]


class PathField(QWidget):
    """A line for a path, which takes a drop, with buttons for a `file`, a `folder` or either."""

    chosen = Signal()
    last_folder: ClassVar[str] = ""
    """Where browsing starts from an empty field."""

    def __init__(self, title: str, hint: str, *, file: bool = True, folder: bool = True) -> None:
        super().__init__()
        self.setAccessibleName(title)
        self.line = TextField(title, hint, _parse_path)
        self.line.chosen.connect(self.chosen)
        self.line.setClearButtonEnabled(True)
        self.line.setAcceptDrops(False)
        self.setAcceptDrops(True)
        self.setLayout(layout := ui.row((self.line, 1)))
        if file:
            layout.addWidget(ui.button("file", "File…", lambda: self._browse(folder=False)))
        if folder:
            layout.addWidget(ui.button("folder", "Folder…", lambda: self._browse(folder=True)))

    def _browse(self, *, folder: bool) -> None:
        start = self.line.text() or self.last_folder
        if path := ui.ask_for_path(self, self.accessibleName(), start, folder=folder):
            PathField.last_folder = str(path.parent)
            self.line.setText(str(path))

    def dragEnterEvent(self, event: QDropEvent) -> None:
        event.setAccepted(len(dropped_paths(event)) == 1)

    def dropEvent(self, event: QDropEvent) -> None:
        event.acceptProposedAction()
        self.line.setText(str(dropped_paths(event)[0]))

    @property
    def value(self) -> Any:
        return self.line.value

    def show_value(self, path: Any) -> None:
        """Show a path without a signal, unless another is being typed."""
        if path != self.value and not (self.line.hasFocus() and self.line.isModified()):
            with QSignalBlocker(self):
                self.line.setText(str(path or ""))


def _parse_path(text: str) -> Path:
    return Path(text.strip('"')).expanduser()  # Windows copies paths with quotes


def _parse_whole(text: str) -> int | str:
    return int(text) if text.isdecimal() else text  # loading says what is wrong with the text


def _parse_class_map(text: str) -> ClassMap:
    pairs = []
    for pair in next(csv.reader([text], skipinitialspace=True)):
        old, _, new = (part.strip() for part in pair.partition("="))
        if not (old and new):
            raise InputError(f"{pair!r} is not a pair of classes, such as van=car.")
        pairs.append((old, new))
    return tuple(pairs)


def option_field(name: str, hint: str = "") -> TextField | PathField | Menu:
    """Return the field for an option of `Source`. `hint` replaces its usual one."""
    title, kind, hint = OPTIONS[name].title, OPTIONS[name].kind, hint or _HINTS.get(name, "")
    field: TextField | PathField | Menu
    if choices := choices_of(name):
        unset = _UNSET.get(name, "From the numbers")
        field = Menu(title.lower(), title, "", {None: unset, **choices})
    elif kind == "file":
        field = PathField(title, hint, folder=False)
    elif kind == "size":
        field = TextField(title, hint, partial(parse_size, name=name), "{0[0]} x {0[1]}".format)
    elif kind == "class map":
        field = TextField(title, hint, _parse_class_map, format_class_map)
        field.setObjectName("class map")
    else:
        field = TextField(title, hint, _parse_whole if kind == "whole" else str)
    ui.named(field, field.objectName(), title, OPTIONS[name].help)
    return field


class ReadOptions(QWidget):
    """A field for each input option, but for the three paths and the choice of images.

    `changed` gets a new value as a keyword argument, and `refused` the error of a mistyped one.
    """

    def __init__(self, changed: Callable[..., None], refused: Callable[[InputError], None]) -> None:
        super().__init__()
        self._changed, self._refused, self._source = changed, refused, Source()
        self._is_refused = False
        names = *_HINTS, *filter(choices_of, Source().options)
        self._fields = {name: option_field(name) for name in names}
        for name, field in self._fields.items():
            field.chosen.connect(partial(self._tell, name))
        self.setLayout(form := ui.form(*self._fields.values()))
        form.setContentsMargins(0, 4, 0, 0)

    def show_source(self, source: Source) -> None:
        """Show the options that differ from those shown last, without calling back."""
        old, self._source = vars(self._source), source
        for name, field in self._fields.items():
            if (value := vars(source)[name]) != old[name]:
                field.show_value(value)

    def _tell(self, name: str) -> None:
        try:
            value = self._fields[name].value
        except InputError as error:
            self._is_refused = True
            self._refused(error)
            return
        if value != vars(self._source)[name] or self._is_refused:
            self._is_refused = False
            self._changed(**{name: value})
