"""Which items the gallery shows and in what order, and the menus that choose them."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from PySide6.QtWidgets import QWidget

from nmsviewer.gui.errors.items import (
    CAUSES,
    DIFFERENT,
    FP,
    KEPT,
    MISS,
    Category,
    ItemKind,
    Items,
    Shift,
)
from nmsviewer.gui.state.fields import Field
from nmsviewer.gui.state.snapshot import Snapshot
from nmsviewer.gui.state.store import State
from nmsviewer.gui.widgets import ui
from nmsviewer.model import Array
from nmsviewer.model.dataset import Mark, has_frames

_SIZES = {
    "Any size": None,
    "Small": (0, 32**2),
    "Medium": (32**2, 96**2),
    "Large": (96**2, np.inf),
}
_VISIBILITIES = {
    "Any visibility": None,
    "Under 25%": (0, 0.25),
    "25% to 75%": (0.25, 0.75),
    "75% or more": (0.75, np.inf),
}
_SORTS: dict[str, Callable[[Items], Array]] = {
    "By cause": lambda items: items.columns.cause,
    "Likeliest label error": lambda items: -_doubt_of_label(items),
    "Highest score": lambda items: -items.columns.score,
    "Lowest score": lambda items: items.columns.score,
    "Largest": lambda items: -items.area,
    "Smallest": lambda items: items.area,
    "By image": lambda items: items.columns.image,
}
_MENUS = {
    "label": ("error class", "Class", "Only this class's errors. The others still compete in NMS."),
    "pair": ("class pair", "Pair of classes", "A true class, and the class it was detected as."),
    "size": ("error size", "Size", "As in COCO: small is under 32 × 32, and large from 96 × 96."),
    "visibility": ("error visibility", "Visibility", "How much of the object is in view."),
    "sort": ("error sort", "Sort", "A miss has the score of its candidate."),
}
"""The object name, the title and the tooltip of the menu for each of these fields of `Filter`."""
_MARKED = "marked"
_MOST_PAIRS = 40
_BLAMES_LABEL = ("background", "wrong_class", "localisation", "no_candidate")


def _doubt_of_label(items: Items) -> Array:
    """Return how surely the model contradicts the truth: by the score of its box, mostly.

    A duplicate, or an object that NMS or a threshold lost, says nothing against the label.
    """
    blames = items.where(lambda cause: cause.name in _BLAMES_LABEL)
    return np.where(blames, np.nan_to_num(items.columns.score), -np.inf)


class Predicate(NamedTuple):
    """A filter that has no menu, such as a bar of a histogram."""

    title: str
    holds: Callable[[Items], Array]


@dataclass(frozen=True)
class Filter:
    """The user's choices. None lets everything through."""

    kind: ItemKind | None = None
    cause: Category | None = None
    change: Shift | None = None
    """The one kind of change to show. With None, all but the mended errors are shown."""
    marked: bool = False
    pair: tuple[int, int] | None = None
    """The true label and the detected one."""
    size: str = "Any size"
    visibility: str = "Any visibility"
    subset: Predicate | None = None
    label: int | None = None
    sort: str = "By cause"
    every_frame: bool = False
    """In a video, an error has a card in each frame, and not one for them all."""

    @property
    def narrows(self) -> bool:
        """Whether it leaves any item out."""
        return self != Filter(sort=self.sort, every_frame=self.every_frame)

    def rows(self, items: Items, marks: frozenset[Mark], held: int | None = None) -> Array:
        """Return the rows that pass: sorted, and then largest first.

        `held` is the key of an item that stays even once it is mended.
        """
        columns, label = items.columns, self.label
        passes = items.where(self._admits)
        in_view = items.change == self.change if self.change else items.is_error
        passes &= in_view if held is None else in_view | (items.key == held)
        if label is not None:
            passes &= columns.label == label
        if self.pair:
            passes &= (class_pairs(items) == self.pair).all(axis=1)
            if min(self.pair) >= 0 and label is None and not (self.kind or self.cause):
                passes &= items.is_object  # a confusion is a miss and an FP: show it once
        if self.subset:
            passes &= self.subset.holds(items)
        ranges = (
            (items.area, _SIZES[self.size]),
            (columns.visibility, _VISIBILITIES[self.visibility]),
        )
        for values, limits in ranges:
            if limits:
                passes &= (limits[0] <= values) & (values < limits[1])
        rows = np.flatnonzero(passes)
        if self.marked:
            rows = np.array(list(items.marked(rows, marks)), int)
        rows = rows[
            np.lexsort((items.key[rows], -items.area[rows], _SORTS[self.sort](items)[rows]))
        ]
        if self.every_frame:
            return rows
        return rows[np.sort(np.unique(items.thing[rows], return_index=True)[1])]

    def _admits(self, cause: Category) -> bool:
        if self.cause:
            return cause == self.cause
        return cause.kind == self.kind if self.kind else cause.kind != KEPT


FILTER = Field(Filter())
OpenCrops = Callable[..., None]
"""Shows the gallery, with only the fields of `Filter` that it is given as keywords."""


def narrow(state: State, **choices: Any) -> None:
    """Filter by these fields of `Filter` alone, and keep the order. With none, show all."""
    old = state.now[FILTER]
    state.set({FILTER: Filter(sort=old.sort, every_frame=old.every_frame, **choices)})


def class_pairs(items: Items) -> Array:
    """Return each error's cell of the confusion matrix, as (true, detected); -1 is background."""
    pairs = np.column_stack([items.columns.label, items.columns.confused_with])
    return np.where(items.is_object[:, None], pairs, pairs[:, ::-1])


class FilterBar(QWidget):
    """The menus above the gallery. Each appears only where it has something to choose."""

    def __init__(self, state: State) -> None:
        super().__init__()
        self._state = state
        self._kind = ui.ComboBox("error kind", "Kind", "What to show.", {}, self._choose_kind)
        self._menus = {
            field: ui.ComboBox(name, title, tip, {}, partial(self._choose, field))
            for field, (name, title, tip) in _MENUS.items()
        }
        for field, options in (("size", _SIZES), ("visibility", _VISIBILITIES), ("sort", _SORTS)):
            self._menus[field].offer({title: title for title in options})
        for menu in (self._kind, *self._menus.values()):
            menu.setMinimumContentsLength(8)
        self._menus["pair"].view().setMinimumWidth(ui.font_scaled(240))
        tip = "Show an error once for each frame that has it, and not once in all."
        choose = partial(self._choose, "every_frame")
        self._every_frame = ui.CheckBox("every frame", "Every frame", tip, choose)
        self._count = ui.ElidedLabel("crops shown", "muted")
        self._count.setMinimumWidth(ui.font_scaled(64))
        clear = partial(narrow, state)
        self._clear = ui.button("clear filters", "Show All", clear, "Clear the filters.")
        controls = self._kind, *self._menus.values(), self._every_frame
        self.setLayout(ui.row(*controls, (self._count, 1), self._clear))

    def show_filter(self, items: Items, shown: int) -> None:
        """Show the filter, with the choices that `items` offer and how many of them pass."""
        now, truth, menus = self._state.now, items.dataset.truth, self._menus
        chosen, names = now[FILTER], [*items.dataset.classes.names, "background"]
        self._kind.offer(_kinds_on_offer(now))
        self._kind.show_value(_MARKED if chosen.marked else chosen.kind)
        pairs = [*_commonest_pairs(items, chosen.label), *filter(None, [chosen.pair])]
        menus["pair"].offer(
            {None: "Any pair"} | {(a, b): f"{names[a]} → {names[b]}" for a, b in pairs}
        )
        menus["pair"].setVisible(bool(pairs))
        own = np.array([] if chosen.label is None else [chosen.label], int)
        labels = np.union1d(items.columns.label, own).tolist()
        menus["label"].offer({None: "Any class"} | {k: names[k] for k in labels})
        menus["label"].setVisible(len(labels) > 1 or chosen.label is not None)
        menus["visibility"].setVisible(truth is not None and truth.visibility is not None)
        for field, menu in menus.items():
            menu.show_value(getattr(chosen, field))
        self._every_frame.setVisible(has_frames(items.dataset))
        self._every_frame.show_value(chosen.every_frame)
        subset = chosen.subset
        self._count.setText(f"{shown:,} with {subset.title}" if subset else f"{shown:,} shown")
        self._clear.setVisible(chosen.narrows)

    def _choose_kind(self, kind: Any) -> None:
        choice = {"kind": None if kind == _MARKED else kind, "marked": kind == _MARKED}
        self._state.set({FILTER: replace(self._state.now[FILTER], cause=None, **choice)})

    def _choose(self, field: str, value: Any) -> None:
        self._state.set({FILTER: replace(self._state.now[FILTER], **{field: value})})


def _kinds_on_offer(now: Snapshot) -> dict[object, str]:
    if now.dataset.truth is not None:
        everything, kinds = "All errors", [MISS, FP]
    else:
        everything = "All" if now.baseline else "Close calls"
        absent = [MISS, FP] if now.baseline else [MISS, FP, DIFFERENT]
        kinds = [cause.kind for cause in CAUSES if cause.kind not in absent]
    marked: dict[object, str] = {_MARKED: "Marked"} if now.marks else {}
    return {None: everything, **{kind: kind.title for kind in kinds}, **marked}


def _commonest_pairs(items: Items, label: int | None) -> list[tuple[int, int]]:
    columns = items.columns
    confused = items.is_object & (columns.confused_with >= 0) & items.is_error
    true, detected = columns.label[confused], columns.confused_with[confused]
    if label is not None:
        concerned = (true == label) | (detected == label)
        true, detected = true[concerned], detected[concerned]
    classes = len(items.dataset.classes)
    cells, counts = np.unique(true.astype(np.int64) * classes + detected, return_counts=True)
    commonest = cells[np.argsort(-counts, kind="stable")[:_MOST_PAIRS]]
    return [divmod(cell, classes) for cell in commonest.tolist()]
