"""Every input option, in one form."""

from collections.abc import Callable
from typing import Any

from PySide6.QtWidgets import QWidget

from nmsviewer.gui.text import CHOICES, as_control, title_of
from nmsviewer.gui.widgets import ui
from nmsviewer.gui.widgets.fields import ClassMapField, PathField, SizeField, text_field
from nmsviewer.model import InputError, Source

_PATHS = {
    "images": "optional",
    "candidates": "a detector's boxes, from before NMS",
    "truth": "optional",
    "names": "optional",
    "candidates_names": "where they differ from the truth's",
    "truth_names": "where they differ from the candidates'",
}
_TEXTS = {
    "candidates_columns": "such as: class score x y w h",
    "truth_columns": "such as: class x1 y1 x2 y2",
    "encoding": "of text that is not Unicode, such as cp1251",
}
_SIZES = {
    "input_size": "for a raw head, such as 640",
    "image_size": "without images, such as 1920 x 1080",
}
_UNSET = {"head": "From the tensor's shape", "unlabelled": "Ask, if there are many"}


def choice_field(name: str, value: str | None) -> ui.ComboBox:
    """Return the menu for a field of `Source`. Its first entry leaves the choice to the reader."""
    title, unset = title_of(name), _UNSET.get(name, "From the numbers")
    field = ui.ComboBox(title.lower(), title, "", {None: unset} | CHOICES[name])
    field.show_value(value)
    return field


class InputsDialog(ui.Dialog):
    """A form for the fields of a `Source`, which it gives to `chosen`, under any `question`."""

    def __init__(
        self, parent: QWidget, source: Source, chosen: Callable[[Source], None], question: str = ""
    ) -> None:
        super().__init__(parent, "Open with Options", 620)
        self._chosen = chosen
        given = vars(source)
        self._paths = {
            name: PathField(title_of(name), given[name], hint, folder="names" not in name)
            for name, hint in _PATHS.items()
        }
        self._texts = {k: text_field(title_of(k), given[k], hint) for k, hint in _TEXTS.items()}
        self._choices = {k: choice_field(k, given[k]) for k in CHOICES if k in given}
        self._sizes = {k: SizeField(k, given[k], hint) for k, hint in _SIZES.items()}
        self._class_map = ClassMapField(source.class_map)
        self._problem = ui.label(role="bad", wrap=True, name="input problem")
        files = ui.form(*self._paths.values(), self._class_map)
        options = ui.form(*self._texts.values(), *self._choices.values(), *self._sizes.values())
        only_if = ui.label("Only where the files leave it open", "heading")
        go = ui.button("open", "Open", self._open, role="primary")
        go.setDefault(True)
        buttons = ui.row((self._problem, 1), ui.button("cancel", "Cancel", self.reject), go)
        asked = [ui.label(question, wrap=True, name="question")] if question else []
        self.setLayout(ui.column(*asked, files, only_if, options, buttons, margin=14, spacing=12))

    def _open(self) -> None:
        try:
            values: dict[str, Any] = {name: field.pixels for name, field in self._sizes.items()}
            values["class_map"] = self._class_map.class_map
        except InputError as error:
            self._problem.setText(error.worded(as_control))
            return
        values |= {name: field.path for name, field in self._paths.items()}
        values |= {name: field.text().strip() or None for name, field in self._texts.items()}
        values |= {name: field.currentData() for name, field in self._choices.items()}
        self.accept()
        self._chosen(Source(**values))
