"""Which items the gallery shows and in what order, and the menus that choose them."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
from PySide6.QtWidgets import QWidget

from nmsviewer.gui.errors.findings import DIFFERENT
from nmsviewer.gui.errors.items import Category, ItemKind, Items, Shift
from nmsviewer.gui.state.fields import Field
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
_MOST_PAIRS = 40
_BLAMES_LABEL = ("background", "wrong_class", "localisation", "no_candidate")


def _doubt_of_label(items: Items) -> Array:
    """Return how surely the model contradicts the truth: by the score of its box, mostly.

    A duplicate, or an object that NMS or a threshold lost, says nothing against the label.
    """
    blames = items.where([cause.name in _BLAMES_LABEL for cause in items.causes])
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

        The item whose key is `held` is not left out for being mended.
        """
        columns, label = items.columns, self.label
        passes = items.where([self._admits(cause) for cause in items.causes])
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
        return cause.kind == self.kind if self.kind else not cause.kind.on_request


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
        self._kinds: list[ItemKind] = []
        self._kind = ui.ComboBox("error kind", "Kind", "What to show.", {}, self._choose_kind)
        tip = "Only this class's errors. The other classes still count, and compete in NMS."
        self._label = ui.ComboBox("error class", "Class", tip, {}, lambda k: self._set(label=k))
        tip = "Show an error once for each frame that has it, and not once in all."
        self._every_frame = ui.CheckBox(
            "every frame", "Every frame", tip, lambda on: self._set(every_frame=on)
        )
        tip = "A true class, and the class that it was detected as."
        self._pair = ui.ComboBox("class pair", "Pair of classes", tip, {}, self._choose_pair)
        tip = "COCO's sizes: small is under 32 × 32 pixels, and large from 96 × 96."
        self._size = self._menu("size", "Size", tip, _SIZES)
        tip = "How much of the object is in view, as the ground truth has it."
        self._visibility = self._menu("visibility", "Visibility", tip, _VISIBILITIES)
        self._sort = self._menu("sort", "Sort", "A miss has the score of its candidate.", _SORTS)
        self._count = ui.ElidedLabel("crops shown", "muted")
        self._count.setMinimumWidth(ui.font_scaled(64))
        self._clear = ui.button(
            "clear filters", "Show All", lambda: narrow(state), "Clear the filters."
        )
        menus = self._kind, self._label, self._pair, self._size, self._visibility, self._sort
        for menu in menus:
            menu.setMinimumContentsLength(8)
            menu.view().setMinimumWidth(ui.font_scaled(240 if menu is self._pair else 0))
        self.setLayout(ui.row(*menus, self._every_frame, (self._count, 1), self._clear))

    def show_filter(self, items: Items, shown: int) -> None:
        """Show the filter, with the choices that `items` offer and how many of them pass."""
        chosen, self._kinds = self._state.now[FILTER], items.kinds
        label = chosen.label
        has_truth = items.dataset.truth is not None
        is_usual = self._state.now.baseline is None
        kinds = {"all": "All errors" if has_truth else "Close calls" if is_usual else "All"}
        kinds |= {k.title: k.title for k in self._kinds if not (is_usual and k == DIFFERENT)}
        self._kind.offer(kinds | ({"marked": "Marked"} if self._state.now.marks else {}))
        kind = chosen.kind.title if chosen.kind else "all"
        self._kind.show_value("marked" if chosen.marked else kind)

        names, pairs = [*items.dataset.classes.names, "background"], _commonest_pairs(items, label)
        pairs += [chosen.pair] if chosen.pair else []
        titles = {f"{a} {b}": f"{names[a]} → {names[b]}" for a, b in pairs}
        self._pair.offer({"": "Any pair", **titles})
        self._pair.show_value("{} {}".format(*chosen.pair) if chosen.pair else "")
        self._pair.setVisible(bool(pairs))
        labels = np.union1d(items.columns.label, [] if label is None else [label]).astype(int)
        self._label.offer({None: "Any class"} | {k: names[k] for k in labels.tolist()})
        self._label.show_value(label)
        self._label.setVisible(len(labels) > 1 or label is not None)
        self._every_frame.setVisible(has_frames(items.dataset))
        self._every_frame.show_value(chosen.every_frame)
        truth = items.dataset.truth
        self._visibility.setVisible(truth is not None and truth.visibility is not None)
        self._size.show_value(chosen.size)
        self._visibility.show_value(chosen.visibility)
        self._sort.show_value(chosen.sort)
        self._count.setText(
            f"{shown:,} " + (f"with {chosen.subset.title}" if chosen.subset else "shown")
        )
        self._clear.setVisible(chosen.narrows)

    def _menu(self, field: str, title: str, tip: str, options: dict[str, Any]) -> ui.ComboBox:
        titles = {option: option for option in options}
        return ui.ComboBox(f"error {field}", title, tip, titles, lambda v: self._set(**{field: v}))

    def _choose_kind(self, title: str) -> None:
        kind = next((kind for kind in self._kinds if kind.title == title), None)
        self._set(kind=kind, cause=None, marked=title == "marked")

    def _choose_pair(self, labels: str) -> None:
        self._set(pair=tuple(map(int, labels.split())) or None)

    def _set(self, **choices: Any) -> None:
        self._state.set({FILTER: replace(self._state.now[FILTER], **choices)})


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
