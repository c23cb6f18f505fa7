"""How to read the files: a field for each option, their form, and a choice of readings."""

import csv
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from textwrap import fill
from typing import Any

import numpy as np
from PySide6.QtCore import QSize, Qt
from PySide6.QtGui import QImage, QPainter, QPixmap
from PySide6.QtWidgets import QGridLayout, QLineEdit, QPushButton, QToolButton, QWidget

from nmsviewer.gui.render.painter import BoxPainter
from nmsviewer.gui.render.viewport import Viewport, load_background
from nmsviewer.gui.state.worker import Worker
from nmsviewer.gui.text import as_control, choices_of, format_class_map
from nmsviewer.gui.widgets import ui
from nmsviewer.io import load_source
from nmsviewer.io.loading.load import parse_size
from nmsviewer.model import AmbiguousInput, Dataset, InputError, Settings, Source
from nmsviewer.model.messages import Reading
from nmsviewer.model.source import ClassMap
from nmsviewer.present.looks import CLASS_COLOURS, TRUTH, Theme
from nmsviewer.present.sentences import setting_title
from nmsviewer.suppression import suppress_dataset

_UNSET = {"head": "From the tensor's shape", "unlabelled": "Ask, if there are many"}


def text_field(title: str, value: str | None, example: str) -> QLineEdit:
    """Return a line to type in, which shows `example` while it is empty."""
    field = QLineEdit(value or "", placeholderText=example)
    ui.named(field, title.lower(), title)
    return field


def choice_field(name: str, value: str | None) -> ui.ComboBox:
    """Return the menu for a field of `Source`. Its first entry leaves the choice to the reader."""
    title, unset = setting_title(name), _UNSET.get(name, "From the numbers")
    field = ui.ComboBox(title.lower(), title, "", {None: unset, **choices_of(name)})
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
        if path := ui.ask_for_path(self, self.accessibleName(), self._text.text(), folder=folder):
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


class InputsDialog(ui.Dialog):
    """A form for the fields of a `Source`, which it gives to `chosen`, under any `question`."""

    def __init__(
        self, parent: QWidget, source: Source, chosen: Callable[[Source], None], question: str = ""
    ) -> None:
        super().__init__(parent, "Open with Options", 620)
        self._chosen = chosen
        given = vars(source)
        self._paths = {
            name: PathField(setting_title(name), given[name], hint, folder="names" not in name)
            for name, hint in _PATHS.items()
        }
        self._texts = {
            k: text_field(setting_title(k), given[k], hint) for k, hint in _TEXTS.items()
        }
        self._choices = {k: choice_field(k, given[k]) for k in given if choices_of(k)}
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


_THUMBNAIL = QSize(330, 230)
_SHOWN = 12
_RATIO = 2
_UNSEEN = ("unlabelled", "class_map", "names", "candidates_names", "truth_names", "encoding")


class ReadingsDialog(ui.Dialog):
    """Offers each reading, and gives `chosen` the source of the one clicked.

    Readings that place the boxes differently are drawn. `other` is called if none is right.
    """

    def __init__(
        self,
        parent: QWidget,
        worker: Worker,
        theme: Theme,
        question: AmbiguousInput,
        chosen: Callable[[Source], None],
        other: Callable[[], None],
    ) -> None:
        super().__init__(parent, "Which Is Right?", 620)
        self._chosen, self._other, self._tiles = chosen, other, list[QToolButton]()
        readings = question.readings
        sources = [reading.source for reading in readings]
        if _look_alike([*sources, *filter(None, [question.source])]):
            offers = ui.holding(ui.column(*map(self._button, readings), ui.STRETCH))
        else:
            offers = self._thumbnails(readings)
            previews = ((index, _preview(one, theme)) for index, one in enumerate(sources))
            worker.submit(lambda: previews, self._show)
            self.finished.connect(worker.drop)
        ask = ui.label("Click the one that is right", "title")
        why = ui.label(question.cause, "muted", wrap=True, name="question")
        form = ui.button("other answer", "Another Answer…", self._choose_other)
        buttons = ui.row(form, ui.STRETCH, ui.button("cancel", "Cancel", self.reject))
        self.setLayout(ui.column(ask, why, (offers, 1), buttons, margin=12, spacing=10))

    def _button(self, reading: Reading) -> QPushButton:
        text = fill(reading.description, 80).replace("&", "&&")
        button = ui.button("reading", text, partial(self._choose, reading.source))
        button.setAccessibleName(reading.description)
        return button

    def _thumbnails(self, readings: Sequence[Reading]) -> QWidget:
        grid, across = QGridLayout(), 3 if len(readings) in (3, 5, 6) else 2
        for index, reading in enumerate(readings):
            tile = QToolButton()
            tile.setText("Drawing…")
            tile.setIconSize(_THUMBNAIL)
            tile.setFixedSize(_THUMBNAIL + QSize(12, 12))
            ui.named(tile, "reading", reading.description)
            tile.clicked.connect(partial(self._choose, reading.source))
            caption = ui.label(reading.description, "heading", wrap=True)
            caption.setAlignment(Qt.AlignmentFlag.AlignHCenter | Qt.AlignmentFlag.AlignTop)
            grid.addLayout(ui.column(tile, (caption, 1)), *divmod(index, across))
            self._tiles.append(tile)
        self.resize(across * 355 + 50, 450 if len(readings) <= across else 680)
        return ui.scrolling(ui.holding(grid))

    def _show(self, preview: tuple[int, QImage | None]) -> None:
        tile, image = self._tiles[preview[0]], preview[1]
        if image is None:
            tile.setText("No preview: this leads to another question")
        else:
            tile.setIcon(QPixmap.fromImage(image))

    def _choose(self, source: Source) -> None:
        self.accept()
        self._chosen(source)

    def _choose_other(self) -> None:
        self.accept()
        self._other()


def _look_alike(sources: Sequence[Source]) -> bool:
    """Return whether `sources` differ only in what a picture of the boxes would not show."""
    unset: dict[str, Any] = dict.fromkeys(_UNSEEN)
    return len({replace(source, **unset) for source in sources}) == 1


def _preview(source: Source, theme: Theme) -> QImage | None:
    try:
        dataset = load_source(source)
    except AmbiguousInput as further:
        # The other file is open to question too: any reading of it will do for now.
        return _preview(further.readings[0].source, theme) if further.readings else None
    except InputError:
        return None
    table = dataset.candidates or dataset.truth or dataset.candidates
    counts = np.diff(table.offsets)
    # An image with a usual number of boxes: the fullest would be hard to read.
    usual = np.abs(counts - np.median(counts[counts > 0])).argmin() if counts.any() else 0
    return _thumbnail(dataset.image(int(usual)), theme)


def _thumbnail(dataset: Dataset, theme: Theme) -> QImage:
    background, viewport = load_background(dataset), Viewport(None)
    viewport.fit(background.extent)
    view = viewport.projection(_THUMBNAIL)
    candidates = suppress_dataset(dataset, Settings(score=-1e30, max_det=_SHOWN))
    image = background.render(view, _RATIO, theme)
    with QPainter(image) as qt:
        painter = BoxPainter(qt, view, _RATIO)
        if dataset.truth is not None:
            painter.outline(dataset.truth.shapes[:_SHOWN], TRUTH, style=Qt.PenStyle.DashLine)
        painter.outline(candidates.shapes, CLASS_COLOURS[0])
        for box, score in zip(candidates.shapes[:5], candidates.scores, strict=False):
            painter.label(box, f"{score:.2f}", CLASS_COLOURS[0])
    return image
