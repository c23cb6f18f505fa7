"""What the last change of the settings mended and broke, or what B gains and loses against A."""

from functools import partial

import numpy as np
from PySide6.QtCore import Signal
from PySide6.QtWidgets import QWidget

from nmsviewer.gui.errors.findings import Choices, Findings, Reference
from nmsviewer.gui.errors.items import Change
from nmsviewer.gui.state.snapshot import Snapshot
from nmsviewer.gui.state.store import State
from nmsviewer.gui.widgets import ui

_TIPS = {
    Change.MENDED: "Show the errors that the last change took away. A drag is one change.",
    Change.NEW: "Show the errors that the last change brought. A drag is one change.",
    Change.GAINED: "Show the objects that only B finds.",
    Change.LOST: "Show the objects that only A finds.",
}
_AGAINST_A = Change.GAINED, Change.LOST


class Baseline:
    """Holds the choices from `before` the last change, or None while there has been none."""

    def __init__(self, state: State) -> None:
        self._state = state
        self.before: Choices | None = None
        self._last: Snapshot = state.now
        self._gesture: object = None
        state.watch(self._follow, "dataset", "settings", "scoring_in_force")

    def reference(self, now: Snapshot) -> Reference | None:
        """Return what to set the errors against: A while comparing, or else the last choices."""
        if now.pinned:
            return Reference(
                now.pinned_dataset, Choices(now.pinned, now.scoring_in_force), is_a=True
            )
        return Reference(now.dataset, self.before) if self.before else None

    def _follow(self, now: Snapshot) -> None:
        gesture = self._state.gesture
        if now is self._last or now.dataset is not self._last.dataset:
            self.before = None
        elif gesture is None or gesture is not self._gesture:
            self.before = Choices(self._last.settings, self._last.scoring_in_force)
        self._last, self._gesture = now, gesture


class ChangeButtons(QWidget):
    """Counts the errors mended and new, or the objects gained and lost. Each opens its crops."""

    chosen = Signal(object)
    """A `Change`, or None when its button is pressed again."""

    def __init__(self) -> None:
        super().__init__()
        self._buttons = {
            change: ui.button(
                f"{change.name.lower()} errors", "", partial(self._choose, change), tip
            )
            for change, tip in _TIPS.items()
        }
        for change, button in self._buttons.items():
            button.setCheckable(True)
            button.setAccessibleName(f"{change.name.title()} errors")
        self._title = ui.label(role="muted")
        self.setLayout(ui.row(self._title, *self._buttons.values()))

    def show_counts(self, findings: Findings, label: int | None) -> None:
        """Count the changes to the items of class `label`, or of all."""
        items, against_a = findings.items, findings.is_against_a
        self._title.setText("B against A:" if against_a else "Last change:")
        changes = items.columns.change
        changes = changes if label is None else changes[items.columns.label == label]
        for change, button in self._buttons.items():
            button.setText(f"{np.count_nonzero(changes == change):,} {change.name.lower()}")
            button.setVisible((change in _AGAINST_A) == against_a)

    def show_chosen(self, chosen: Change | None) -> None:
        """Press the button of one kind of change, or none."""
        for change, button in self._buttons.items():
            button.setChecked(change == chosen)

    def _choose(self, change: Change) -> None:
        self.chosen.emit(change if self._buttons[change].isChecked() else None)
