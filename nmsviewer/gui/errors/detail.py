"""The selected item, large: why it is there, what would help, and how to correct its label."""

from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np
from PySide6.QtCore import QPointF, QRectF, QSize
from PySide6.QtGui import QColor, QPainter, QPaintEvent, QPolygonF
from PySide6.QtWidgets import QFrame, QWidget

from nmsviewer.diagnosis.remedies import Remedy, remedies, seam_remedies
from nmsviewer.gui.errors.crops import (
    CropLoader,
    CropRequest,
    draw_badge,
    draw_box,
    draw_crop,
    draw_line,
)
from nmsviewer.gui.errors.findings import FINDINGS, same_images
from nmsviewer.gui.errors.items import FP, GONE, MISS, Item, Outline, Shift
from nmsviewer.gui.panels.caption import RemedyList, remedy_search
from nmsviewer.gui.panels.panel import Panel
from nmsviewer.gui.state.fields import Computation, Field
from nmsviewer.gui.state.results import ImageResult, explain
from nmsviewer.gui.state.snapshot import Snapshot
from nmsviewer.gui.state.store import State
from nmsviewer.gui.widgets import ui
from nmsviewer.model import Array, Truth
from nmsviewer.model.edits import Change, annotations_of, is_rotated, with_changes
from nmsviewer.model.source import Annotation
from nmsviewer.model.text import pluralize
from nmsviewer.present.looks import BLANK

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
        """Return the fix's changes for the items that it applies to. No object changes twice."""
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


_PICTURE = 280, 144
_NO_SEAM_REMEDY = "Neither IoS nor merging mends this one. Try tiles that overlap more."

SELECTED = Field[Item | None](None, same_images)
"""The gallery's selected item."""


def _explain(now: Snapshot) -> str:
    item, findings = now[SELECTED], now[FINDINGS]
    assert item and findings
    side = findings.of_a if findings.of_a and item.selection.on_baseline else findings
    run, selection = side.run.image(item.image), replace(item.selection, on_baseline=False)
    explanation = explain(ImageResult.of(run).matched(), selection)
    text = explanation.text if explanation else ""
    if item.change == Shift.GAINED:
        return f"A misses it ({item.cause.title}). B: {text}"
    return f"A finds it. B: {text}" if item.change == Shift.LOST else text


_WHY = Computation(
    _explain,
    lambda now: now[SELECTED],
    subject=lambda now: (item := now[SELECTED]) and item.key,
    when=lambda now: now[SELECTED],
)


def _mendable(now: Snapshot) -> object:
    """Return what the remedies depend on, if the selected item is of a kind that has any."""
    item = now[SELECTED]
    if item and item.change not in GONE and (item.kind == MISS or item.cause.name == "tile_seam"):
        return item, now.goal
    return None


def _find_remedies(now: Snapshot) -> list[Remedy]:
    """Return the remedies that are worth their cost, or else the one with the fewest FPs."""
    item, findings = now[SELECTED], now[FINDINGS]
    assert item and findings
    find = remedies if item.kind == MISS else seam_remedies
    found = find(findings.run, item.image, item.selection.row, now.goal)
    worthwhile = [one for one in found if one.worthwhile]
    return worthwhile or sorted(found, key=lambda one: one.extra_fp)[:1]


_REMEDIES = remedy_search(_find_remedies, _mendable, delay=150)


class _Picture(QWidget):
    """A large crop, with a key to its boxes beneath."""

    def __init__(self, state: State) -> None:
        super().__init__()
        self._state = state
        self._item: Item | None = None
        self._crops = CropLoader(self, state, megabytes=16)
        self._crops.loaded.connect(self.update)
        ui.named(self, "large crop", "The selected crop")

    def show_item(self, item: Item | None) -> None:
        self._item = item
        self._crops.want([self._request(item)] if item else [])
        lines = len(item.outlines) if item else 0
        self.setFixedHeight(self._size.height() + lines * self._line + 4)
        self.update()

    @property
    def _size(self) -> QSize:
        return QSize(*map(ui.font_scaled, _PICTURE))

    @property
    def _line(self) -> int:
        return self.fontMetrics().height() + 3

    def _request(self, item: Item) -> CropRequest:
        size = self._size * self.devicePixelRatioF()
        return CropRequest(item.info, item.bounds, size.width(), size.height())

    def paintEvent(self, event: QPaintEvent) -> None:
        if (item := self._item) is None:
            return
        place, crop = QRectF(QPointF(), self._size), self._crops.get(self._request(item))
        with QPainter(self) as painter:
            draw_crop(painter, place, item.outlines, crop)
            if crop and crop.problem:
                draw_badge(painter, place, "The image cannot be read", "white", top=False)
            for line, outline in enumerate(item.outlines):
                self._draw_key(painter, place.bottom() + 6 + line * self._line, outline)

    def _draw_key(self, painter: QPainter, y: float, outline: Outline) -> None:
        swatch = QRectF(0, y, 26, self._line - 3)
        painter.fillRect(swatch, QColor(BLANK))
        draw_box(painter, QPolygonF(swatch.adjusted(3, 3, -3, -3)), outline.look)
        room = QRectF(34, y, self.width() - 34, swatch.height())
        draw_line(painter, room, outline.title, self._state.now.theme.text)


class Detail(Panel):
    """Shows the selected item, its best remedy, and the corrections of the truth that apply."""

    def __init__(
        self,
        state: State,
        open_in_photo: Callable[[], None],
        before_remedy: Callable[[], None],
        correct: Callable[[Fix], None],
    ) -> None:
        super().__init__(state)
        self._before_remedy = before_remedy
        self._picture = _Picture(state)
        # The best remedy does not scroll, so that its Apply is always in sight.
        self._best = RemedyList("error remedy", self._apply, narrow=True)
        self._place = ui.ElidedLabel("error image", "muted")
        why = ui.label(wrap=True, name="error explanation")
        self._fixes = {
            name: ui.button(name, f"{fix.title} ({fix.key})", partial(correct, fix), fix.tip)
            for name, fix in FIXES.items()
        }
        self._open = ui.button(
            "open in photo",
            "Open in Photo",
            open_in_photo,
            "See all of its remedies there. Or press Enter.",
        )
        body = ui.holding(ui.column(self._picture, why, self._place, ui.STRETCH))
        buttons = ui.row(self._open, ui.column(*self._fixes.values()))
        foot = QFrame()
        ui.set_role(foot, "strip")
        foot.setLayout(ui.column(self._best, buttons))
        foot.setContentsMargins(0, 5, 0, 0)
        self.setLayout(ui.column((ui.scrolling(body), 1), foot, spacing=0))
        self.setFixedWidth(ui.font_scaled(_PICTURE[0]) + 12)  # with room for a scroll bar
        self.follow(self._show, SELECTED)
        self.follow(lambda now: why.setText(now[_WHY] or ""), _WHY)
        self.follow(self._show_remedies, _REMEDIES, _REMEDIES.status)

    def _show(self, now: Snapshot) -> None:
        item = now[SELECTED]
        self._picture.show_item(item)
        self._place.setText(_place(item) if item else "")
        self._open.setVisible(item is not None)
        for name, button in self._fixes.items():
            button.setVisible(bool(item and FIXES[name].changes([item])))

    def _show_remedies(self, now: Snapshot) -> None:
        if (item := now[SELECTED]) and item.kind != MISS:
            self._best.show_search(now, _REMEDIES, busy_text="", empty_text=_NO_SEAM_REMEDY)
        else:
            self._best.show_search(now, _REMEDIES)
        self._best.setVisible(_mendable(now) is not None)

    def _apply(self, remedy: Remedy) -> None:
        self._before_remedy()
        self.state.adopt(remedy.settings, remedy.scoring)


def _place(item: Item) -> str:
    size = (f"{side:.0f}" if side >= 10 else f"{side:.2g}" for side in item.size)
    return f"{item.info.name} · {' × '.join(size)}"
