"""The fields for the input options, and the form that holds the rarer ones."""

import csv
from collections.abc import Callable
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
from nmsviewer.present.sentences import setting_title

_UNSET = {
    "head": "From the outputs",
    "unlabelled": "Ask, if there are many",
    "upright": "Stay rotated",
}


def text_field(title: str, value: str | None, example: str) -> QLineEdit:
    """Return a line to type in, which shows `example` while it is empty."""
    field = QLineEdit(value or "", placeholderText=example)
    ui.named(field, title.lower(), title)
    return field


class Menu(ui.ComboBox):
    """A menu in a pane that scrolls: the wheel moves the pane, and never changes the value."""

    def wheelEvent(self, event: QWheelEvent) -> None:
        event.ignore()

    def showPopup(self) -> None:
        self.view().setMinimumWidth(self.view().sizeHintForColumn(0) + ui.font_scaled(24))
        super().showPopup()


def choice_field(name: str, value: str | None) -> ui.ComboBox:
    """Return the menu for a field of `Source`. Its first entry leaves the choice to the reader."""
    title, unset = setting_title(name), _UNSET.get(name, "From the numbers")
    field = Menu(title.lower(), title, "", {None: unset, **choices_of(name)})
    field.show_value(value)
    return field


def dropped_paths(event: QDropEvent) -> list[Path]:
    """Return the files and folders that are being dragged."""
    return [Path(url.toLocalFile()) for url in event.mimeData().urls() if url.isLocalFile()]


def when_settled(field: QLineEdit, call: Callable[[], None]) -> None:
    """Call back when a field is emptied or filled in, but not at each letter that is typed."""
    field.editingFinished.connect(call)
    field.textChanged.connect(lambda text: None if text and field.isModified() else call())


class PathField(QWidget):
    """A line for a path, which takes a drop, with buttons for a `file`, a `folder` or either."""

    chosen = Signal()
    """The path is complete: it was browsed for, dropped, or typed to its end."""
    last_folder: ClassVar[str] = ""
    """Where browsing starts from an empty field."""

    def __init__(
        self,
        title: str,
        value: Path | None,
        hint: str = "",
        *,
        file: bool = True,
        folder: bool = True,
    ) -> None:
        super().__init__()
        self.setAccessibleName(title)
        self._text = text_field(title, str(value or ""), hint)
        self._hint = hint
        self._suggested: Path | None = None
        self.changed = self._text.textChanged
        when_settled(self._text, self.chosen.emit)
        self._text.setClearButtonEnabled(True)
        self._text.setAcceptDrops(False)
        self.setAcceptDrops(True)
        self.setLayout(layout := ui.row((self._text, 1)))
        if file:
            layout.addWidget(ui.button("file", "File…", lambda: self._browse(folder=False)))
        if folder:
            layout.addWidget(ui.button("folder", "Folder…", lambda: self._browse(folder=True)))

    def _browse(self, *, folder: bool) -> None:
        start = self._text.text() or self.last_folder
        if path := ui.ask_for_path(self, self.accessibleName(), start, folder=folder):
            PathField.last_folder = str(path.parent)
            self._text.setText(str(path))

    def dragEnterEvent(self, event: QDropEvent) -> None:
        event.setAccepted(len(dropped_paths(event)) == 1)

    def dropEvent(self, event: QDropEvent) -> None:
        event.acceptProposedAction()
        self._text.setText(str(dropped_paths(event)[0]))

    def show_value(self, path: Path | None) -> None:
        """Show a path without a signal, unless another is being typed."""
        if path != self.path and not (self._text.hasFocus() and self._text.isModified()):
            with QSignalBlocker(self):
                self._text.setText(str(path or ""))

    def suggest(self, path: Path | None) -> None:
        """Show a path in place of the hint, and stand for it while nothing is typed."""
        self._suggested = path
        self._text.setPlaceholderText(str(path or self._hint))

    @property
    def path(self) -> Path | None:
        """What is typed, or else what is suggested, if anything."""
        text = self._text.text().strip().strip('"')  # Windows copies paths with quotes
        return Path(text).expanduser() if text else self._suggested


class ClassMapField(QLineEdit):
    """The field for the classes to rename at loading."""

    def __init__(self, class_map: ClassMap | None) -> None:
        hint = "such as: van=car, person=pedestrian"
        super().__init__(format_class_map(class_map), placeholderText=hint)
        tip = "With van=car, every van is a car: in the candidates, the truth and every export."
        ui.named(self, "class map", setting_title("class_map"), tip)

    @property
    def class_map(self) -> ClassMap | None:
        """The pairs of an old and a new name, or None if it is empty."""
        pairs = []
        for pair in next(csv.reader([self.text().strip()], skipinitialspace=True)):
            old, _, new = (part.strip() for part in pair.partition("="))
            if not (old and new):
                raise InputError(f"{pair!r} is not a pair of classes, such as van=car.")
            pairs.append((old, new))
        return tuple(pairs) or None


class SizeField(QLineEdit):
    """The field for an option that is a size: 640, or 1280 x 720."""

    def __init__(self, option: str, value: tuple[int, int] | None, hint: str) -> None:
        super().__init__("{} x {}".format(*value) if value else "", placeholderText=hint)
        self._option = option
        ui.named(self, setting_title(option).lower(), setting_title(option))

    @property
    def pixels(self) -> tuple[int, int] | None:
        """The width and height, or None if it is empty."""
        return parse_size(self.text().strip() or None, self._option)


_FILES = {
    "names": "data.yaml, or a name a line",
    "candidates_names": "if they differ from the truth's",
    "truth_names": "if they differ from the candidates'",
    "tags": "a CSV with a row for each image",
}
_TEXTS = {
    "candidates_columns": "such as: class score x y w h",
    "truth_columns": "such as: class x1 y1 x2 y2",
    "candidates_first_frame": "usually 0 or 1",
    "truth_first_frame": "usually 0 or 1",
    "encoding": "if not Unicode, such as cp1251",
}
_SIZES = {
    "input_size": "of a raw head, such as 640",
    "image_size": "without photos, such as 1920 x 1080",
}


class ReadOptions(QWidget):
    """A field for each input option, but for the three paths and the choice of images.

    `changed` gets a new value as a keyword argument, and `refused` the error of a mistyped one.
    """

    def __init__(self, changed: Callable[..., None], refused: Callable[[InputError], None]) -> None:
        super().__init__()
        self._changed, self._refused, self._source = changed, refused, Source()
        self._is_refused = False
        self._files = {
            name: PathField(setting_title(name), None, hint, folder=False)
            for name, hint in _FILES.items()
        }
        self._lines: dict[str, QLineEdit] = {
            "class_map": ClassMapField(None),
            **{name: text_field(setting_title(name), None, hint) for name, hint in _TEXTS.items()},
            **{name: SizeField(name, None, hint) for name, hint in _SIZES.items()},
        }
        self._menus = {k: choice_field(k, None) for k in Source().options if choices_of(k)}
        for name, path in self._files.items():
            path.chosen.connect(partial(self._tell, name))
        for name, line in self._lines.items():
            when_settled(line, partial(self._tell, name))
        for name, menu in self._menus.items():
            menu.currentIndexChanged.connect(lambda _, name=name: self._tell(name))
        fields = {**self._files, **self._lines, **self._menus}
        for name, field in fields.items():
            ui.named(field, field.objectName(), field.accessibleName(), OPTIONS[name].help)
        self.setLayout(form := ui.form(*fields.values()))
        form.setContentsMargins(0, 4, 0, 0)

    def show_source(self, source: Source) -> None:
        """Show the options that differ from those shown last, without calling back."""
        changes = {k: v for k, v in source.options.items() if v != vars(self._source)[k]}
        self._source = source
        for name, value in changes.items():
            if name in self._lines:
                with QSignalBlocker(self._lines[name]):
                    self._lines[name].setText(_as_typed(name, value))
            elif name in self._files:
                self._files[name].show_value(value)
            elif name in self._menus:
                self._menus[name].show_value(value)

    def _tell(self, name: str) -> None:
        try:
            value = self._value_of(name)
        except InputError as error:
            self._is_refused = True
            self._refused(error)
            return
        if value != vars(self._source)[name] or self._is_refused:
            self._is_refused = False
            self._changed(**{name: value})

    def _value_of(self, name: str) -> Any:
        if name in self._files:
            return self._files[name].path
        if name in self._menus:
            return self._menus[name].currentData()
        field = self._lines[name]
        if isinstance(field, ClassMapField):
            return field.class_map
        if isinstance(field, SizeField):
            return field.pixels
        text = field.text().strip()
        return int(text) if OPTIONS[name].kind == "whole" and text.isdecimal() else text or None


def _as_typed(name: str, value: Any) -> str:
    if name == "class_map":
        return format_class_map(value)
    if value is None:
        return ""
    return "{} x {}".format(*value) if name in _SIZES else str(value)
