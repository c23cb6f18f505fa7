"""Choose the classes that count."""

import numpy as np
from PySide6.QtWidgets import QWidget

from nmsviewer.gui.state.snapshot import Snapshot
from nmsviewer.gui.state.store import State
from nmsviewer.gui.text import format_count
from nmsviewer.gui.widgets import ui
from nmsviewer.gui.widgets.fields import text_field
from nmsviewer.gui.widgets.table import Column, Table
from nmsviewer.model.defaults import classes_that_count

_HOW = (
    "Only the ticked classes are kept, scored and exported. "
    "With none ticked, those that the ground truth knows are."
)


class OnlyClassesDialog(ui.Dialog):
    """A list of the classes to search and tick. It stays open."""

    def __init__(self, parent: QWidget, state: State) -> None:
        super().__init__(parent, "Classes That Count", 420, 460)
        self._state = state
        self._search = text_field("Search classes", None, "Search")
        self._search.textChanged.connect(lambda: self._fill(state.now))
        self._table = Table("classes that count", "Classes that count")
        self._table.toggled.connect(self._toggle)
        clear = ui.button("count all", "Count All", self._count_all)
        buttons = ui.row(clear, ui.STRETCH, ui.button("close", "Close", self.close))
        how = ui.label(_HOW, "muted", wrap=True)
        self.setLayout(ui.column(how, self._search, (self._table, 1), buttons, margin=12))
        state.watch(self._fill, "dataset")  # which follows `only_classes`

    def _count_all(self) -> None:
        loaded = self._state.now.loaded
        self._state.adjust(only_classes=loaded.classes.ids if classes_that_count(loaded) else ())

    def _toggle(self, label: int) -> None:
        now = self._state.now
        self._state.adjust(
            only_classes={*now.settings.only_classes} ^ {now.loaded.classes.ids[label]}
        )

    def _fill(self, now: Snapshot) -> None:
        classes, truth, wanted = now.loaded.classes, now.loaded.truth, self._search.text()
        ticked = np.isin(classes.ids, list(now.settings.only_classes))
        labels = now.loaded.candidates.labels if truth is None else truth.labels[~truth.ignored]
        counts = np.bincount(labels, minlength=len(classes))
        found = np.array([wanted.casefold() in name.casefold() for name in classes.names], bool)
        order = np.argsort(-counts, kind="stable")
        self._table.fill(
            Column("Class", np.array(classes.names, object), text=True, ticked=ticked),
            Column("Candidates" if truth is None else "Objects", counts, format_count),
            order=order[found[order]],
        )
