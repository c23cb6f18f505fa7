"""The dialogs on the open data: the images and classes that count, and classes' own thresholds.

Each stays open beside the window, and follows it.
"""

from collections import defaultdict
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import cast

import numpy as np
from PySide6.QtWidgets import QWidget

from nmsviewer.gui.dialogs.inputs import PathField, TextField, option_field
from nmsviewer.gui.state.snapshot import Snapshot
from nmsviewer.gui.state.store import State
from nmsviewer.gui.state.worker import describe
from nmsviewer.gui.widgets import ui
from nmsviewer.gui.widgets.table import TableView, ViewColumn
from nmsviewer.model import OPTIONS, InputError, Source
from nmsviewer.model.defaults import classes_that_count
from nmsviewer.model.slices import parse_condition, slices_of, tags_of
from nmsviewer.model.source import ClassMap
from nmsviewer.model.text import format_threshold, pluralize

_HOW_TO_CHOOSE = (
    "Type a tag and its value, such as prefix=MOT17-04, name=night* or frame=300:350. "
    "A comma means or, and a semicolon means and."
)
_HOW_TO_TICK = (
    "Only the ticked classes are kept, scored and exported. "
    "With none ticked, those that the ground truth knows are."
)
_HOW_TO_TYPE = (
    "An empty cell follows the slider. Classes with the same word under Group count as one in "
    "suppression, and keep their labels. To score two classes as one, rename one to the other."
)
_OWN_THRESHOLDS = {"class_score": "Score", "class_iou": "NMS IoU"}
_CELL = "0.000000"


class ImagesDialog(ui.Dialog):
    """Takes conditions, a tag to slice by and a table of tags. `reload` opens the data again."""

    def __init__(self, parent: QWidget, state: State, reload: Callable[[Source], None]) -> None:
        super().__init__(parent, "Images That Count", 460)
        self._state, self._reload = state, reload
        self._where = TextField("Only where", "all images")
        self._where.editingFinished.connect(self._choose)
        self._by = ui.ComboBox("slice by", "Hold the goal by", OPTIONS["by"].help, {}, self._slice)
        self._file = PathField("Your own tags", "a CSV: image,camera,weather", folder=False)
        self._file.chosen.connect(self._add_tags)
        self._count = ui.Note("images chosen")
        fields = ui.form(self._where, self._by, self._file)
        self.set_parts(ui.label(_HOW_TO_CHOOSE, "muted", wrap=True), fields, self._count)
        state.watch(self._show, "loaded", "scoring")

    def _show(self, now: Snapshot) -> None:
        loaded = now.loaded
        self._where.setText("; ".join(f"{tag}={values}" for tag, values in loaded.where))
        self._by.offer({None: "Nothing"} | {tag: tag for tag in tags_of(loaded)})
        self._by.show_value(now.scoring.by)
        self._file.setEnabled(loaded.source is not None)
        self._file.show_value(loaded.source.tags if loaded.source else None)
        count = f"{len(loaded):,} of {pluralize(len(loaded.unfiltered), 'image')} count."
        unused = [notice.cause for notice in loaded.notices if notice.code == "no_such_image"]
        self._count.say(" ".join([count, *unused]), "bad" if unused else "")

    def _choose(self) -> None:
        typed = filter(str.strip, self._where.text().split(";"))
        try:
            self._state.choose_images(tuple(map(parse_condition, typed)))
            self._show(self._state.now)
        except InputError as error:
            self._count.say(f"{error.cause}.", "bad")

    def _slice(self, tag: str | None) -> None:
        try:
            if tag:
                slices_of(self._state.now.loaded.unfiltered, tag)
            self._state.adjust_scoring(by=tag)
        except InputError as error:
            self._show(self._state.now)
            self._count.say(f"{error.cause}.", "bad")

    def _add_tags(self) -> None:
        source = self._state.now.loaded.source
        if source and self._file.value != source.tags:
            self._reload(replace(source, tags=self._file.value, where=None))


class OnlyClassesDialog(ui.Dialog):
    """A list of the classes to search and tick."""

    def __init__(self, parent: QWidget, state: State) -> None:
        super().__init__(parent, "Classes That Count", 420, 460)
        self._state = state
        self._search = TextField("Search classes", "Search")
        self._search.textChanged.connect(lambda: self._fill(state.now))
        self._table = TableView("classes that count", "Classes that count")
        clear = ui.button("count all", "Count All", self._count_all)
        how = ui.label(_HOW_TO_TICK, "muted", wrap=True)
        self.set_parts(how, self._search, (self._table, 1), action=clear)
        state.watch(self._fill, "dataset")  # which follows `only_classes`

    def _count_all(self) -> None:
        loaded = self._state.now.loaded
        self._state.adjust(only_classes=loaded.classes.ids if classes_that_count(loaded) else ())

    def _toggle(self, label: int, _: object) -> None:
        ticked, ids = self._state.now.settings.only_classes, self._state.now.loaded.classes.ids
        self._state.adjust(only_classes={*ticked} ^ {ids[label]})

    def _fill(self, now: Snapshot) -> None:
        classes, truth, wanted = now.loaded.classes, now.loaded.truth, self._search.text()
        ticked = np.isin(classes.ids, list(now.settings.only_classes))
        labels = now.loaded.candidates.labels if truth is None else truth.labels[~truth.ignored]
        counts = np.bincount(labels, minlength=len(classes))
        found = np.array([wanted.casefold() in name.casefold() for name in classes.names], bool)
        order = np.argsort(-counts, kind="stable")
        self._table.fill(
            ViewColumn.of_texts("Class", classes.names, ticked=ticked, edit=self._toggle),
            ViewColumn("Candidates" if truth is None else "Objects", counts, "count"),
            order=order[found[order]],
        )


class ClassesDialog(ui.Dialog):
    """A table of the classes to type thresholds and groups into. `rename` loads the data again."""

    def __init__(
        self, parent: QWidget, state: State, rename: Callable[[ClassMap | None], None]
    ) -> None:
        super().__init__(parent, "Thresholds by Class", 560, 520)
        self._state, self._rename = state, rename
        self._words: dict[int, str] = {}
        """What stands under Group, by class id. The settings hold only the ids of each group."""
        self._table = TableView("class thresholds", "Thresholds by class", sortable=False)
        self._table.setShowGrid(True)
        self._table.setSelectionBehavior(TableView.SelectionBehavior.SelectItems)
        self._class_map = cast(TextField, option_field("class_map"))
        self._class_map.returnPressed.connect(self._apply_class_map)
        apply = ui.button("rename", "Rename", self._apply_class_map, "Load the data again with it.")
        self._renaming = ui.holding(ui.row((ui.form(self._class_map), 1), apply))
        self._problem = ui.Note("class problem")
        remove_all = partial(state.adjust, class_score={}, class_iou={}, groups=())
        tip = "Remove all groups and classes' own thresholds."
        clear = ui.button("clear all", "Clear All", remove_all, tip)
        how = ui.label(_HOW_TO_TYPE, "muted", wrap=True)
        self.set_parts(how, (self._table, 1), self._renaming, self._problem, action=clear)
        state.watch(self._show_class_map, "loaded")
        state.watch(self._fill, "loaded", "settings")

    def _show_class_map(self, now: Snapshot) -> None:
        self._renaming.setVisible(now.loaded.source is not None)
        self._class_map.show_value(now.class_map)

    def _apply_class_map(self) -> None:
        self._problem.say("")
        try:
            if (class_map := self._class_map.value) != self._state.now.class_map:
                self._rename(class_map)
        except InputError as error:
            self._problem.say(describe(error), "bad")

    def _fill(self, now: Snapshot) -> None:
        classes, groups = now.loaded.classes, now.settings.groups
        if self._typed_groups() != list(groups):  # or keep the user's own words
            self._words = {id: str(k) for k, group in enumerate(groups, 1) for id in group}
        columns = [
            ViewColumn.of_texts("Class", classes.names),
            ViewColumn("Id", np.array(classes.ids), "id"),
        ]
        for field, title in _OWN_THRESHOLDS.items():
            own, edit = getattr(now.settings, field), partial(self._type_threshold, field)
            texts = (format_threshold(own[id]) if id in own else "" for id in classes.ids)
            columns.append(ViewColumn.of_texts(title, texts, widest=_CELL, edit=edit))
        words = (self._words.get(id, "") for id in classes.ids)
        group = ViewColumn.of_texts("Group", words, widest=_CELL, edit=self._type_group)
        self._table.fill(*columns, group)
        self._problem.say("")

    def _typed_groups(self) -> list[tuple[int, ...]]:
        groups = defaultdict(list)
        for class_id, word in sorted(self._words.items()):
            if word:
                groups[word.casefold()].append(class_id)
        return sorted(map(tuple, groups.values()))

    def _type_group(self, label: int, word: str) -> None:
        self._words[self._state.now.loaded.classes.ids[label]] = word.strip()
        self._state.adjust(groups=self._typed_groups())
        self._fill(self._state.now)

    def _type_threshold(self, field: str, label: int, text: str) -> None:
        now = self._state.now
        class_id = now.loaded.classes.ids[label]
        values = {id: value for id, value in getattr(now.settings, field).items() if id != class_id}
        try:
            values |= {class_id: float(text.replace(",", "."))} if text.strip() else {}
            self._state.adjust(**{field: values})
        except InputError as error:
            self._problem.say(describe(error), "bad")
        except ValueError:
            self._problem.say(f"{text!r} is not a number.", "bad")
