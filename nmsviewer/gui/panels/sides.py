"""The strip that says what A and B are, while comparing."""

from collections.abc import Callable
from functools import partial

from PySide6.QtWidgets import QMenu, QPushButton

from nmsviewer.gui.panels.panel import Panel
from nmsviewer.gui.state.opened import model_names
from nmsviewer.gui.state.snapshot import Snapshot
from nmsviewer.gui.state.store import State
from nmsviewer.gui.widgets import ui
from nmsviewer.model import Dataset, InputError, Settings
from nmsviewer.present.sentences import describe_method
from nmsviewer.suppression.inputs import check_shapes

OTHER_MODEL = {
    "detect": "&Run a Model…",
    "folder": "F&older of Candidates…",
    "file": "&File of Candidates…",
}
"""The ways to give A another model."""
_COPY = "Give A the settings of B."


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
