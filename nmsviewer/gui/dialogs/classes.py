"""The dialogs about classes: their own thresholds, groups and names, and which ones count."""

from collections.abc import Callable

import numpy as np
from PySide6.QtCore import QSignalBlocker, Qt
from PySide6.QtWidgets import QHeaderView, QTableWidget, QTableWidgetItem, QWidget

from nmsviewer.gui.dialogs.inputs import ClassMapField, text_field
from nmsviewer.gui.panels.panel import Panel
from nmsviewer.gui.state.snapshot import Snapshot
from nmsviewer.gui.state.store import State
from nmsviewer.gui.state.worker import describe
from nmsviewer.gui.text import format_class_map
from nmsviewer.gui.widgets import ui
from nmsviewer.gui.widgets.table import TableView, ViewColumn
from nmsviewer.model import InputError
from nmsviewer.model.defaults import classes_that_count
from nmsviewer.model.source import ClassMap
from nmsviewer.model.text import format_threshold

_TITLES = ("Class", "Id", "Score", "NMS IoU", "Group")
_FIELDS = {2: "class_score", 3: "class_iou"}
_GROUP = 4
_Rename = Callable[[ClassMap | None], None]
_HOW = (
    "An empty cell follows the slider. Classes with the same word under Group count as one in "
    "suppression, and keep their labels. To score two classes as one, rename one to the other."
)


class ClassesDialog(ui.Dialog):
    """A table of the classes to type thresholds and groups into. It stays open."""

    def __init__(self, parent: QWidget, state: State, rename: _Rename) -> None:
        super().__init__(parent, "Thresholds by Class", 560, 520)
        editor, tip = _Editor(state, rename), "Remove all groups and classes' own thresholds."
        clear = ui.button("clear all", "Clear All", editor.clear, tip)
        buttons = ui.row(clear, ui.STRETCH, ui.button("close", "Close", self.close))
        self.setLayout(ui.column((editor, 1), buttons, margin=12))


class _Editor(Panel):
    def __init__(self, state: State, rename: _Rename) -> None:
        super().__init__(state)
        self._table = QTableWidget(0, len(_TITLES))
        self._table.setWordWrap(False)
        self._table.setTabKeyNavigation(False)
        ui.named(self._table, "class thresholds", "Thresholds by class")
        self._table.setHorizontalHeaderLabels(_TITLES)
        self._table.verticalHeader().hide()
        self._table.horizontalHeader().setDefaultSectionSize(ui.font_scaled(76))
        self._table.horizontalHeader().setDefaultAlignment(Qt.AlignmentFlag.AlignLeft)
        self._table.horizontalHeader().setSectionResizeMode(0, QHeaderView.ResizeMode.Stretch)
        self._table.itemChanged.connect(self._edited)
        self._rename, self._class_map = rename, ClassMapField(None)
        self._class_map.returnPressed.connect(self._apply_class_map)
        apply = ui.button("rename", "Rename", self._apply_class_map, "Load the data again with it.")
        self._renaming = ui.holding(ui.row((ui.form(self._class_map), 1), apply))
        self._problem = ui.label(role="bad", wrap=True, name="class problem")
        how = ui.label(_HOW, "muted", wrap=True)
        self.setLayout(ui.column(how, (self._table, 1), self._renaming, self._problem))
        self.follow(self._list_classes, "loaded")
        self.follow(self._show, "loaded", "settings")

    def clear(self) -> None:
        self.state.adjust(class_score={}, class_iou={}, groups=())

    def _apply_class_map(self) -> None:
        try:
            class_map = self._class_map.class_map
        except InputError as error:
            self._problem.setText(describe(error))
            self._problem.show()
            return
        self._problem.hide()
        if class_map != self.state.now.class_map:
            self._rename(class_map)

    def _list_classes(self, now: Snapshot) -> None:
        self._renaming.setVisible(now.loaded.source is not None)
        self._class_map.setText(format_class_map(now.class_map))
        classes = now.loaded.classes
        with QSignalBlocker(self._table):
            self._table.setRowCount(len(classes))
            for index, texts in enumerate(zip(classes.names, map(str, classes.ids), strict=True)):
                for place in range(len(_TITLES)):
                    item = QTableWidgetItem(texts[place] if place < len(texts) else "")
                    if place < len(texts):
                        item.setFlags(item.flags() & ~Qt.ItemFlag.ItemIsEditable)
                    self._table.setItem(index, place, item)

    def _cells(self, place: int) -> dict[int, QTableWidgetItem]:
        ids = self.state.now.loaded.classes.ids
        return {k: item for index, k in enumerate(ids) if (item := self._table.item(index, place))}

    def _typed_groups(self) -> list[tuple[int, ...]]:
        groups: dict[str, list[int]] = {}
        for class_id, item in self._cells(_GROUP).items():
            if word := item.text().strip().casefold():
                groups.setdefault(word, []).append(class_id)
        return sorted(map(tuple, groups.values()))

    def _show(self, now: Snapshot) -> None:
        self._problem.hide()
        with QSignalBlocker(self._table):
            for place, field in _FIELDS.items():
                values = getattr(now.settings, field)
                for class_id, item in self._cells(place).items():
                    item.setText(format_threshold(values[class_id]) if class_id in values else "")
            if self._typed_groups() != list(now.settings.groups):  # or keep the user's own words
                numbers = {k: n for n, group in enumerate(now.settings.groups, 1) for k in group}
                for class_id, item in self._cells(_GROUP).items():
                    item.setText(str(numbers.get(class_id, "")))
        self._table.viewport().update()

    def _edited(self, item: QTableWidgetItem) -> None:
        if item.column() == _GROUP:
            self.state.adjust(groups=self._typed_groups())
            return
        now, field, text = self.state.now, _FIELDS[item.column()], item.text().strip()
        class_id = now.loaded.classes.ids[item.row()]
        values = {k: value for k, value in getattr(now.settings, field).items() if k != class_id}
        try:
            values |= {class_id: float(text.replace(",", "."))} if text else {}
            self.state.adjust(**{field: values})
        except ValueError as error:
            self._show(now)
            is_number = isinstance(error, InputError)
            self._problem.setText(describe(error) if is_number else f"{text!r} is not a number.")
            self._problem.show()


_HOW_TO_TICK = (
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
        self._table = TableView("classes that count", "Classes that count")
        self._table.toggled.connect(self._toggle)
        clear = ui.button("count all", "Count All", self._count_all)
        buttons = ui.row(clear, ui.STRETCH, ui.button("close", "Close", self.close))
        how = ui.label(_HOW_TO_TICK, "muted", wrap=True)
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
            ViewColumn("Class", np.array(classes.names, object), ticked=ticked),
            ViewColumn("Candidates" if truth is None else "Objects", counts, "count"),
            order=order[found[order]],
        )
