"""The Open sheet's questions, and the ways to answer: by a choice, by columns, or by classes.

Loading is on trial there: each question gets its likeliest answer, so that there is a preview.
"""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from PySide6.QtCore import Qt
from PySide6.QtWidgets import QFrame, QGridLayout, QRadioButton, QScrollArea

from nmsviewer.gui.dialogs.inputs import Menu
from nmsviewer.gui.widgets import ui
from nmsviewer.io import load_source
from nmsviewer.io.readers.base import Samples, TableSample
from nmsviewer.io.readers.headers import MEANINGS, plain
from nmsviewer.io.readers.layouts import (
    BOX_COLUMNS,
    FOUR_CORNERS,
    MORE_CORNERS,
    SHAPE_COLUMNS,
    at_width,
)
from nmsviewer.model import AmbiguousInput, Dataset, InputError, Source
from nmsviewer.model.classes import ClassInfo
from nmsviewer.model.source import ClassMap
from nmsviewer.model.text import pluralize

_MEANINGS = {
    "_": "Skip",
    "image": "Image",
    "frame": "Frame",
    "track": "Track",
    "class": "Class",
    "score": "Score",
    "x1": "Left, x1",
    "y1": "Top, y1",
    "x2": "Right, x2",
    "y2": "Bottom, y2",
    "cx": "Centre x",
    "cy": "Centre y",
    "w": "Width",
    "h": "Height",
    "x3": "Corner x3",
    "y3": "Corner y3",
    "x4": "Corner x4",
    "y4": "Corner y4",
    "angle": "Radians",
    "degrees": "Degrees",
    "-angle": "Radians, anticlockwise",
    "-degrees": "Degrees, anticlockwise",
    "name": "Class's name",
    "folder": "Folder",
    "image_width": "Image's width",
    "image_height": "Image's height",
    "crowd": "Crowd",
    "difficult": "Difficult",
    "area": "Area",
}
_PAIRS = {"x1": "y1", "x2": "y2", "cx": "cy", "w": "h"}
_PARTNERS = _PAIRS | {down: across for across, down in _PAIRS.items()}
_MOST_COLUMNS, _MOST_ROWS, _MOST_CLASSES, _LONGEST_CELL = 40, 4, 100, 24
_MOST_QUESTIONS = 8


class Question(NamedTuple):
    """Something that loading asked, with each answer as a change to the source."""

    cause: str
    answers: dict[str, dict[str, Any]]
    """By its description, the fields of the source that each answer sets."""
    before: dict[str, Any]
    """What those fields were when the question was asked."""

    @classmethod
    def of(cls, asked: AmbiguousInput, source: Source) -> "Question":
        """Return the question that loading `source` raised."""
        was = vars(source)
        fields = {k for one in asked.readings for k, v in vars(one.source).items() if v != was[k]}
        answers = {
            one.description: {name: vars(one.source)[name] for name in fields}
            for one in asked.readings
        }
        return cls(asked.cause, answers, {name: was[name] for name in fields})

    @property
    def moves_boxes(self) -> bool:
        """Whether the answers can be told apart by where the boxes lie."""
        places = {
            tuple(_placing(name, value) for name, value in answer.items())
            for answer in self.answers.values()
        }
        return len(places) > 1

    def answer_in(self, source: Source) -> str | None:
        """Return the description of the answer that `source` holds, if it holds one."""
        held = (text for text, own in self.answers.items() if own.items() <= vars(source).items())
        return next(held, None)


def _placing(option: str, value: Any) -> object:
    """Return the part of an option's value that bears on where the boxes lie."""
    if option.endswith("columns"):
        names = (value or "").split()
        return tuple((k, name) for k, name in enumerate(names) if name in SHAPE_COLUMNS)
    return value if option.endswith(("head", "size")) else None


@dataclass
class Trial:
    """What came of loading a source."""

    source: Source
    """The source, with the first answer to each of `questions`."""
    questions: list[Question] = field(default_factory=list)
    samples: Samples = field(default_factory=dict)
    dataset: Dataset | None = None
    """What was loaded. After an `error`, it is the photos alone, if they can be read."""
    error: InputError | None = None


def try_loading(source: Source) -> Trial:
    """Load `source`, and take the first answer to each question that has answers."""
    trial = Trial(source)
    while True:
        trial.samples = {}
        try:
            trial.dataset = load_source(trial.source, samples=trial.samples)
            return trial
        except InputError as error:
            may_go_on = len(trial.questions) < _MOST_QUESTIONS
            if not (isinstance(error, AmbiguousInput) and error.readings and may_go_on):
                trial.error = error
                break
            trial.questions.append(Question.of(error, trial.source))
            trial.source = error.readings[0].source
    with suppress(InputError):
        trial.dataset = load_source(Source(images=source.images))
    return trial


class Choices(QFrame):
    """A question, and a radio button for each answer. None is ticked until the user answers.

    `chosen` gets this widget, and the description of the answer that was clicked.
    """

    def __init__(self, question: Question, chosen: Callable[["Choices", str], None]) -> None:
        super().__init__()
        self.setProperty("role", "warning")
        self.question, self.is_answered = question, False
        self._buttons: dict[str, QRadioButton] = {}
        self._prompt = ui.label("", "heading", name="prompt")
        cause = ui.label(question.cause, wrap=True, name="question")
        layout = ui.column(cause, self._prompt, margin=8)
        for text in question.answers:
            self._buttons[text] = button = QRadioButton()
            ui.named(button, "reading", text)
            button.setFocusPolicy(Qt.FocusPolicy.TabFocus)
            button.clicked.connect(lambda *_, text=text: chosen(self, text))
            # A radio button's own text does not wrap.
            label = ui.label(text, wrap=True)
            label.setTextInteractionFlags(Qt.TextInteractionFlag.NoTextInteraction)
            label.mousePressEvent = lambda *_, own=button: own.click()  # type: ignore[method-assign]
            layout.addLayout(ui.row(button, (label, 1)))
        self.setLayout(layout)

    def show_source(self, source: Source) -> None:
        """Tick the answer that `source` holds. One that was given in another way ticks none."""
        by_looking = source.images and self.question.moves_boxes
        self._prompt.setText(
            "Which puts the boxes on the objects?" if by_looking else "Which is right?"
        )
        held = self.question.answer_in(source) if self.is_answered else None
        for text, button in self._buttons.items():
            button.setAutoExclusive(False)
            button.setChecked(text == held)
            button.setAutoExclusive(True)


class ColumnMenus(QScrollArea):
    """The first rows of a table, with a menu over each column. `changed` gets the columns."""

    def __init__(self, role: str, changed: Callable[[str], None]) -> None:
        super().__init__(widgetResizable=True)
        self._role, self._changed = role, changed
        self._shown: tuple[object, ...] = ()
        self._layout: list[str] = []
        self._menus: list[ui.ComboBox] = []

    def show_sample(self, sample: TableSample, columns: str | None) -> None:
        """Show a table as it was read or else under the user's `columns`, or by its headings."""
        width = len(sample.rows[0])
        typed = at_width(tuple((columns or "").replace(",", " ").lower().split()), width)
        layout = sample.layout or typed or _by_headings(sample.headings)
        self._layout = list(map(_in_menu, layout))
        if len(layout) != width:
            self._layout = ["_"] * width
        if sample[:2] != self._shown:
            self._fill(sample)
        self._show_layout()

    @property
    def missing(self) -> list[str]:
        """The titles of what the nearest kind of box still lacks among the columns."""
        named = set(self._layout)
        kinds = [FOUR_CORNERS] if named.intersection(MORE_CORNERS) else BOX_COLUMNS.values()
        lacking = ([n for n in map(_in_menu, names) if n not in named] for names in kinds)
        return [_MEANINGS[name] for name in min(lacking, key=len)]

    def _fill(self, sample: TableSample) -> None:
        self._shown, self._menus, grid = sample[:2], [], QGridLayout()
        grid.setVerticalSpacing(3)
        for column in range(min(len(sample.rows[0]), _MOST_COLUMNS)):
            name, title = f"{self._role} column {column + 1}", f"Column {column + 1}"
            menu = Menu(name, title, "What this column holds.", _MEANINGS)
            menu.chosen.connect(partial(self._choose, column))
            menu.setMaxVisibleItems(len(_MEANINGS))
            menu.setMinimumContentsLength(8)
            self._menus.append(menu)
            grid.addWidget(menu, 0, column)
            if sample.headings:
                grid.addWidget(ui.label(_short(sample.headings[column]), "heading"), 1, column)
            for line, row in enumerate(sample.rows[:_MOST_ROWS], 2):
                grid.addWidget(ui.label(_short(row[column]), "muted"), line, column)
        grid.setRowStretch(grid.rowCount(), 1)
        grid.setColumnStretch(grid.columnCount(), 1)
        self.setWidget(ui.holding(grid))

    def _show_layout(self) -> None:
        for menu, meaning in zip(self._menus, self._layout, strict=False):
            menu.show_value(meaning)

    def _choose(self, column: int) -> None:
        """Take a column's new meaning, swapping with any column that had it.

        The other half of a pair follows: when Right becomes Width, Bottom becomes Height.
        """
        layout, old, meaning = self._layout, self._layout[column], self._menus[column].value
        if meaning in layout and meaning not in ("_", "image"):
            layout[layout.index(meaning)] = old
        elif {old, meaning} <= _PARTNERS.keys() and _PARTNERS[old] in layout:
            layout[layout.index(_PARTNERS[old])] = _PARTNERS[meaning]
        layout[column] = meaning
        self._show_layout()
        names = {"x1": "x", "y1": "y"} if "w" in layout else {}
        self._changed(" ".join(names.get(name, name) for name in layout))


def _in_menu(name: str) -> str:
    """Return a column as the menus have it: with one name for the top left, whatever follows."""
    return {"x": "x1", "y": "y1"}.get(name, name)


def _by_headings(headings: Sequence[str]) -> tuple[str, ...]:
    """Return the meaning of each heading that is a usual one, and the first with that meaning."""
    meanings = [_in_menu(MEANINGS.get(plain(heading), "_")) for heading in headings]
    return tuple("_" if name in meanings[:k] else name for k, name in enumerate(meanings))


def _short(cell: str) -> str:
    """Return the end of a long cell, which for a path is the file's name."""
    return cell if len(cell) <= _LONGEST_CELL else f"…{cell[1 - _LONGEST_CELL :]}"


class ClassPairs(QScrollArea):
    """The candidates' classes that the truth does not name, each with what it counts as."""

    def __init__(self, changed: Callable[[ClassMap], None]) -> None:
        super().__init__(widgetResizable=True)
        self._changed = changed
        self._class_map: dict[str, str] = {}
        self._menus: dict[str, ui.ComboBox] = {}

    def show_dataset(self, dataset: Dataset) -> bool:
        """List the classes that are renamed or left out. Return whether there are any."""
        classes = dataset.classes
        self._class_map = dict((dataset.source or Source()).class_map or ())
        counts = np.bincount(dataset.candidates.labels, minlength=len(classes))
        in_truth = [classes.key_of(id) for id in classes.ids if id not in classes.not_in_truth]
        pairs: dict[str, str] = {}
        for label in np.argsort(-counts, kind="stable")[: np.count_nonzero(counts)].tolist():
            id = classes.ids[label]
            for member in classes.members.get(id, [classes.by_id[id]]):
                if id in classes.not_in_truth:
                    pairs[_key(member)] = _key(member)
                elif member.id != id:
                    pairs[_key(member)] = classes.key_of(id)
        pairs = dict(list(pairs.items())[:_MOST_CLASSES])
        if pairs.keys() != self._menus.keys():  # or the rows would move under the pointer
            self._fill(list(pairs), in_truth)
        for name, target in pairs.items():
            self._menus[name].show_value(target)
        return bool(pairs and dataset.truth)

    def _fill(self, names: list[str], in_truth: list[str]) -> None:
        self._menus, grid = {}, QGridLayout()
        heading = f"The candidates have {pluralize(len(names), 'class')} that the truth lacks"
        grid.addWidget(ui.label(heading, "muted"), 0, 0)
        grid.addWidget(ui.label("Counts as", "muted"), 0, 1)
        for line, name in enumerate(names, 1):
            targets = {name: "None: leave it out"} | {target: target for target in in_truth}
            tip = "The class of the truth that these boxes should be matched with."
            self._menus[name] = menu = Menu(f"class of {name}", name, tip, targets)
            menu.chosen.connect(partial(self._pair, name))
            grid.addWidget(ui.label(name), line, 0)
            grid.addWidget(menu, line, 1)
        grid.setRowStretch(grid.rowCount(), 1)
        grid.setColumnStretch(2, 1)
        grid.setColumnMinimumWidth(1, ui.font_scaled(240))
        grid.setHorizontalSpacing(24)
        self.setWidget(ui.holding(grid))

    def _pair(self, name: str) -> None:
        self._changed(tuple((self._class_map | {name: self._menus[name].value}).items()))


def _key(member: ClassInfo) -> str:
    return member.name or str(member.id)
