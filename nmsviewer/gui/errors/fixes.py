"""Corrections of the ground truth, made from the gallery's errors."""

from collections.abc import Callable, Iterable
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from nmsviewer.gui.errors.findings import FP, MISS
from nmsviewer.gui.errors.items import GONE, Item
from nmsviewer.gui.state.store import State
from nmsviewer.model import Array, Truth
from nmsviewer.model.edits import Change, annotations_of, is_rotated, with_changes
from nmsviewer.model.source import Annotation
from nmsviewer.model.text import pluralize

_MISLABELLED = ("wrong_class", "cross_class_duplicate")


class _Pair(NamedTuple):
    """The object and the model's box that an error is about. Either may be absent."""

    labelled: Annotation | None
    found: Annotation | None


def _pair_of(item: Item) -> _Pair:
    dataset, cell = item.items.dataset, item.cell

    def annotation(label: Array, box: Array, corners: Array) -> Annotation | None:
        if label < 0:
            return None
        table = Truth.plain(box, label[None], np.array([0, 1]), corners[None].astype(float))
        return annotations_of(table, dataset.classes, rotated=is_rotated(dataset))[0]

    own = annotation(cell.label, cell.box, cell.corners)
    other = annotation(cell.other_label, cell.other_box, cell.other_corners)
    return _Pair(own, other) if item.kind == MISS else _Pair(other, own)


def _add(item: Item, pair: _Pair) -> _Pair | None:
    return _Pair(None, pair.found) if item.kind == FP else None


def _delete(item: Item, pair: _Pair) -> _Pair | None:
    return _Pair(pair.labelled, None) if item.kind == MISS else None


def _relabel(item: Item, pair: _Pair) -> _Pair | None:
    if item.cause.name not in _MISLABELLED or not (pair.labelled and pair.found):
        return None
    new = replace(pair.labelled, class_name=pair.found.class_name)
    return None if new == pair.labelled else _Pair(pair.labelled, new)


def _take_box(item: Item, pair: _Pair) -> _Pair | None:
    return pair if item.cause.name == "localisation" and all(pair) else None


class Fix(NamedTuple):
    """One way to put an error down to the ground truth."""

    title: str
    key: str
    tip: str
    make: Callable[[Item, _Pair], _Pair | None]
    """Returns the object to take out and the one to put in, or None where it does not apply."""

    def changes(self, items: Iterable[Item]) -> list[Change]:
        """Return what it changes for those of the items that it applies to, each object once."""
        errors = (one for one in items if one.kind in (MISS, FP) and one.change not in GONE)
        made = ((item.info.name, self.make(item, _pair_of(item))) for item in errors)
        by_object = {(name, pair[0] or pair[1]): (name, *pair) for name, pair in made if pair}
        return [*by_object.values()]


FIXES = {
    "add object": Fix("Add as Object", "A", "The box is right, and its object has no label.", _add),
    "delete object": Fix("Delete Label", "Del", "There is no such object.", _delete),
    "change class": Fix("Take Its Class", "C", "The model's class is the right one.", _relabel),
    "take box": Fix("Take Its Box", "M", "The model's box fits better than the label.", _take_box),
}


def apply_fix(state: State, fix: Fix, items: Iterable[Item]) -> None:
    """Edit the ground truth for some errors, as one step of Undo."""
    if changes := fix.changes(items):
        status = f"Corrected {pluralize(len(changes), 'label')}. Undo takes that back."
        state.edit(edits=with_changes(state.now.loaded, changes), status=status)


def apply_marks(state: State) -> None:
    """Turn an older project's marks into edits: objects are added, and wrong labels are ignored."""
    changes: list[Change] = []
    for mark in sorted(state.now.marks):
        one = Annotation(mark.class_name, mark.box)
        is_wrong = mark.kind == "wrong_label"
        changes.append((mark.image, one if is_wrong else None, replace(one, ignored=is_wrong)))
    state.edit(edits=with_changes(state.now.loaded, changes), marks=frozenset())
