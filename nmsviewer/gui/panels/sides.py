"""While comparing: the strip that says what A and B are, and the way through their differences."""

from collections.abc import Callable
from functools import partial
from operator import attrgetter
from typing import NamedTuple

import numpy as np
from PySide6.QtWidgets import QMenu, QPushButton

from nmsviewer.gui.panels.panel import Panel
from nmsviewer.gui.state.fields import Computation, Field
from nmsviewer.gui.state.opened import model_names
from nmsviewer.gui.state.results import Selection, unshared
from nmsviewer.gui.state.snapshot import Reveal, Snapshot
from nmsviewer.gui.state.store import State
from nmsviewer.gui.widgets import ui
from nmsviewer.model import Array, Dataset, InputError, Settings
from nmsviewer.present.sentences import describe_method
from nmsviewer.suppression.inputs import check_shapes

OTHER_MODEL = {
    "detect": "&Run a Model…",
    "folder": "F&older of Candidates…",
    "file": "&File of Candidates…",
}
"""The ways to give A another model."""
_COPY = "Give A the settings of B."
_NEXT = (
    "Zoom to the next box that only one side keeps, in any image (D). With one model, the other "
    "side lacks that very box. With two, the other keeps no box of its class there."
)


def model_button(ask: Callable[[str], None]) -> QPushButton:
    """Return a button that offers another model as A. `ask` takes a key of `OTHER_MODEL`."""
    button = QPushButton("Another Model")
    ui.named(button, "another model", "Another model", "Make another model the baseline, A.")
    menu = QMenu(button)
    for way, title in OTHER_MODEL.items():
        menu.addAction(title, partial(ask, way))
    button.setMenu(menu)
    return button


class SidesStrip(Panel):
    """Names each side's model and settings, with the buttons that change A."""

    def __init__(self, state: State, ask: Callable[[str], None], swap: Callable[[], None]) -> None:
        super().__init__(state)
        self._letters = [ui.label(letter, "heading") for letter in "AB"]
        self._lines = [ui.ElidedLine(f"side {letter}") for letter in "ab"]
        self._other = model_button(ask)
        tip = "Exchange the sides. The controls always change B."
        buttons = self._other, ui.button("swap", "Swap", swap, tip)
        self._copy = ui.button("copy to a", "B → A", self._copy_to_a, _COPY)
        pairs = zip(self._letters, self._lines, strict=True)
        lines = ui.column(*(ui.row(letter, (line, 1)) for letter, line in pairs), spacing=0)
        self.setLayout(ui.row((lines, 1), *buttons, self._copy, margin=6))
        self.follow(self._show, "loaded", "settings", "baseline", "theme")

    def _copy_to_a(self) -> None:
        self.state.edit(baseline=self.state.now.settings)

    def _show(self, now: Snapshot) -> None:
        if now.baseline is None:
            return
        names = model_names(now.baseline_dataset, now.dataset)
        for line, name, settings in zip(
            self._lines, names, (now.baseline, now.settings), strict=True
        ):
            line.setText(" · ".join(filter(None, (name, describe_method(settings)))))
        for letter, colour in zip(self._letters, (now.theme.second, now.theme.accent), strict=True):
            if letter.styleSheet() != (sheet := f"color: {colour}"):
                letter.setStyleSheet(sheet)
        self._other.setVisible(now.loaded.source is not None)
        suits_a = _suits(now.baseline_dataset, now.settings)
        self._copy.setEnabled(suits_a and now.baseline != now.settings)
        self._copy.setToolTip(_COPY if suits_a else "B's settings need upright boxes, unlike A's.")


def _suits(dataset: Dataset, settings: Settings) -> bool:
    try:
        check_shapes(dataset.candidates, settings)
    except InputError:
        return False
    return True


class _Differences(NamedTuple):
    """The boxes that only one side keeps, by image and then from left to right."""

    image: Array
    row: Array
    box: Array
    """Around the box, and any box that removed it on the other side."""
    of_a: Array


def _find_differences(now: Snapshot) -> _Differences:
    parts: list[tuple[Array, ...]] = []
    for run, other in ((now.runs["A"], now.runs["B"]), (now.runs["B"], now.runs["A"])):
        is_own = unshared(run, other)
        own = run.kept[is_own]
        around = own.boxes.copy()
        if run.loaded is other.loaded:
            by = other.outcome.by[run.outcome.keep[is_own]]
            both = np.stack([own.boxes[by >= 0], other.dataset.candidates.boxes[by[by >= 0]]])
            around[by >= 0] = np.hstack([both[..., :2].min(axis=0), both[..., 2:].max(axis=0)])
        parts.append((own.boxes[:, 0], own.image, own.ids, around, np.full(len(own), not parts)))
    left, image, *rest = map(np.concatenate, zip(*parts, strict=True))
    return _Differences(*(column[np.lexsort((left, image))] for column in (image, *rest)))


_DIFFERENCES = Computation(
    _find_differences,
    attrgetter("runs"),
    when=attrgetter("baseline"),
    quiet=True,
    delay=120,
)
_REACHED = Field[int | None](None, attrgetter("runs", "image"))
"""The position of the difference that was last gone to."""


def go_to_difference(state: State, steps: int) -> None:
    """Zoom to the next difference (1) or the previous (-1), in this image or else in another."""
    now = state.now
    found, reached = now[_DIFFERENCES], now[_REACHED]
    if found is None or not len(found.row) or now[_DIFFERENCES.status].waiting:
        return
    if reached is None:
        reached = int(np.searchsorted(found.image, now.image)) - (steps > 0)
    at = (reached + steps) % len(found.row)
    image, row, box, of_a = (column[at] for column in found)
    state.set(image=int(image), side="apart" if now.side == "apart" else "difference")
    selected = Selection("candidate", int(row), bool(of_a))
    state.set({_REACHED: at}, selected=selected, reveal=Reveal(box))


class NextDifference(Panel):
    """A button that goes to the next difference, and counts them over all the images."""

    def __init__(self, state: State) -> None:
        super().__init__(state)
        go = partial(go_to_difference, state, 1)
        self._button = ui.button("next difference", "Next Difference", go, _NEXT)
        self.setLayout(ui.row(self._button))
        self.follow(self._show, _DIFFERENCES, _REACHED)

    def _show(self, now: Snapshot) -> None:
        count, reached = len(found.row) if (found := now[_DIFFERENCES]) else 0, now[_REACHED]
        place = f"{count:,}" if reached is None else f"{reached + 1:,} of {count:,}"
        self._button.setText(f"Next Difference ({place})")
        self._button.setEnabled(count > 0)
