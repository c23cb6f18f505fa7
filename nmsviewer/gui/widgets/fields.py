"""Form fields for the options of a `Source`: paths, menus, sizes and class maps."""

import csv
from pathlib import Path

from PySide6.QtWidgets import QFileDialog, QLineEdit, QWidget

from nmsviewer.gui.text import CHOICES, format_class_map, title_of
from nmsviewer.gui.widgets import ui
from nmsviewer.io.loading.load import parse_size
from nmsviewer.model import InputError
from nmsviewer.model.source import ClassMap

_UNSET = {"head": "From the tensor's shape", "unlabelled": "Ask, if there are many"}


def ask_for_path(
    parent: QWidget, title: str, start: str, kinds: str = "", *, folder: bool
) -> Path | None:
    """Ask for an existing folder, or a file of these `kinds`. Return None if it is cancelled."""
    if folder:
        name = QFileDialog.getExistingDirectory(parent, title, start)
    else:
        name, _ = QFileDialog.getOpenFileName(parent, title, start, kinds)
    return Path(name) if name else None


def text_field(title: str, value: str | None, example: str) -> QLineEdit:
    """Return a line to type in, which shows `example` while it is empty."""
    field = QLineEdit(value or "", placeholderText=example)
    ui.named(field, title.lower(), title)
    return field


def choice_field(name: str, value: str | None) -> ui.ComboBox:
    """Return the menu for a field of `Source`. Its first entry leaves the choice to the reader."""
    title, unset = title_of(name), _UNSET.get(name, "From the numbers")
    field = ui.ComboBox(title.lower(), title, "", {None: unset} | CHOICES[name])
    field.show_value(value)
    return field


class PathField(QWidget):
    """A line for a path, with buttons to browse for a `file`, a `folder` or either."""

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
        self.setLayout(layout := ui.row((self._text, 1)))
        if file:
            layout.addWidget(ui.button("file", "File…", lambda: self._browse(folder=False)))
        if folder:
            layout.addWidget(ui.button("folder", "Folder…", lambda: self._browse(folder=True)))

    def _browse(self, *, folder: bool) -> None:
        if path := ask_for_path(self, self.accessibleName(), self._text.text(), folder=folder):
            self._text.setText(str(path))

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
        ui.named(self, "class map", title_of("class_map"), tip)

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
        ui.named(self, title_of(option).lower(), title_of(option))

    @property
    def pixels(self) -> tuple[int, int] | None:
        """The width and height, or None if it is empty."""
        return parse_size(self.text().strip() or None, self._option)
