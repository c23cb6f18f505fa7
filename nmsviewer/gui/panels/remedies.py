"""The list of remedies: settings that would mend an error, each with its cost and a button."""

from collections.abc import Callable
from functools import partial

from PySide6.QtCore import Signal
from PySide6.QtWidgets import QWidget

from nmsviewer.diagnosis.remedies import Remedy
from nmsviewer.gui.state.store import State
from nmsviewer.gui.state.worker import Worker
from nmsviewer.gui.widgets import ui

_MOST_REMEDIES = 3
_SPACING = 4
_LOOKING = "Looking for settings that bring it back…"
_NO_REMEDY = "No setting that suits its cause brings it back."


class RemedyList(QWidget):
    """Searches for remedies, and lists the first few. A `narrow` one has each button below."""

    chosen = Signal(Remedy)

    def __init__(self, state: State, name: str, *, delay: int, narrow: bool = False) -> None:
        super().__init__()
        self._state, self._offered = state, list[Remedy]()
        self._worker = Worker(self, state, "Trying remedies", delay=delay)
        self._worker.cancelled.connect(lambda: self._show([], "The search was cancelled."))
        self._note = ui.label(role="muted", wrap=True, name=f"{name} note")
        self._texts = [ui.label(wrap=True, name=name) for _ in range(_MOST_REMEDIES)]
        self._rows, self._buttons = [], []
        for index, text in enumerate(self._texts):
            apply = ui.button("apply", "Apply", partial(self._choose, index), "Use these settings.")
            self._buttons.append(apply)
            if narrow:
                self._rows.append(ui.holding(ui.column(text, ui.row(apply, ui.STRETCH), spacing=3)))
            else:
                self._rows.append(ui.holding(ui.row(apply, (text, 1), spacing=9)))
        self.setLayout(ui.column(self._note, *self._rows, spacing=6 if narrow else _SPACING))

    def full_height(self) -> int:
        """Return the height of a full list of two-line remedies, with their buttons beside."""
        row = max(self._buttons[0].sizeHint().height(), 2 * self._note.fontMetrics().lineSpacing())
        return _MOST_REMEDIES * (row + _SPACING)

    def search(
        self, find: Callable[[], list[Remedy]], looking: str = _LOOKING, none: str = _NO_REMEDY
    ) -> None:
        """List what `find` returns. Say `looking` meanwhile, and `none` if it finds nothing."""
        self._show([], looking)
        self._worker.submit(find, partial(self._show, note=none))

    def clear(self, note: str = "") -> None:
        """End any search, and show only a note."""
        self._worker.drop()
        self._show([], note)

    def _show(self, offered: list[Remedy], note: str) -> None:
        self._offered = offered[:_MOST_REMEDIES]
        self._note.setText(note)
        self._note.setVisible(not offered)
        for index, row in enumerate(self._rows):
            row.setVisible(index < len(offered))
        scope = "all images" + (" and classes" if len(self._state.now.dataset.classes) > 1 else "")
        for remedy, text, button in zip(self._offered, self._texts, self._buttons, strict=False):
            verdict = "" if remedy.worthwhile else f"{remedy.verdict}. "
            cost = f"TP {remedy.extra_tp:+,}, FP {remedy.extra_fp:+,}"
            text.setText(f"{verdict}{remedy.description}. Over {scope}: {cost}")
            ui.set_role(text, "" if remedy.worthwhile else "muted")
            button.setText("Apply" if remedy.worthwhile else "Apply Anyway")

    def _choose(self, index: int) -> None:
        self.chosen.emit(self._offered[index])
