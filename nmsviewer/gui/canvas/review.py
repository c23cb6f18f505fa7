"""Labelling on the canvas: the sandbox's editor, with clicks that take the model's boxes."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
from PySide6.QtCore import QLineF, QPointF, Qt

from nmsviewer.diagnosis.review import likely_classes, offers_at
from nmsviewer.evaluation import Run
from nmsviewer.gui.canvas.editor import SceneEditor, put_item
from nmsviewer.gui.render.painter import BoxPainter
from nmsviewer.gui.render.viewport import Projection
from nmsviewer.gui.state.results import Selection
from nmsviewer.gui.state.snapshot import Snapshot
from nmsviewer.gui.state.store import State
from nmsviewer.model.edits import is_rotated, unedited
from nmsviewer.model.scene import corners_of, hulls_of
from nmsviewer.model.source import Annotation
from nmsviewer.present.looks import CLASS_COLOURS, IGNORED, SUBJECT, Look

_SAME_PLACE = 4
_MIDDLE = 0.08
"""A click within this share of a label's sides from its centre means that label."""
_MOST_NAMED = 8


def target_of(now: Snapshot) -> Selection | None:
    """Return the label that a key acts on: the one under the pointer, or else the selected one."""
    return next(
        (k for k in (now.hovered, now.selected) if k and k.row < len(now.annotations)), None
    )


def reject(state: State) -> None:
    """Remove the label that is pointed at or selected."""
    if target := target_of(state.now):
        put_item(state, target, None)
        state.set(hovered=None)


def toggle_ignored(state: State) -> None:
    """Make a label a region in which no box counts, or an object again."""
    if target := target_of(state.now):
        one = state.now.annotations[target.row]
        name = _guesses(state.now, one)[0] if one.ignored else ""
        put_item(state, target, replace(one, ignored=not one.ignored, class_name=name))


def next_class(state: State) -> None:
    """Give a label the next of the classes that it may be of."""
    if target := target_of(state.now):
        one = state.now.annotations[target.row]
        names = _guesses(state.now, one)
        after = names.index(one.class_name) + 1 if one.class_name in names else 0
        put_item(state, target, replace(one, class_name=names[after % len(names)], ignored=False))


def _guesses(now: Snapshot, one: Annotation) -> list[str]:
    others = [other for other in now.annotations if other is not one]
    return likely_classes(Run(now.current, now.settings), one, others) or [now.new_class]


KEYS = {
    Qt.Key.Key_X: reject,
    Qt.Key.Key_Delete: reject,
    Qt.Key.Key_Backspace: reject,
    Qt.Key.Key_C: next_class,
    Qt.Key.Key_I: toggle_ignored,
    Qt.Key.Key_Return: State.finish_image,
    Qt.Key.Key_Enter: State.finish_image,
}


class _Offered(NamedTuple):
    """The last click, and the candidates there from the one that it took on."""

    position: QPointF
    offers: list[Annotation]


class Reviewer(SceneEditor):
    """Adds to the editor what a review needs: pointing, clicks, and the labels' own picture."""

    _offered: _Offered | None = None

    def point_at(self, position: QPointF, view: Projection) -> None:
        """Note the label under the pointer, for the keys."""
        gripped = self._grip(position, view)
        self._state.set(hovered=gripped and Selection("object", gripped[0]))

    def click(self, position: QPointF, view: Projection) -> None:
        """Take the best candidate at a point or, at a second click there, the next in its place."""
        state, last, point = self._state, self._offered, view.to_image(position)
        now, labels = state.now, state.now.annotations
        is_again = last and QLineF(last.position, position).length() <= _SAME_PLACE
        if last and is_again and last.offers[0] in labels:
            row, offers = labels.index(last.offers[0]), [*last.offers[1:], last.offers[0]]
        elif (middle := _middle_at(labels, point)) is not None:
            state.set(selected=Selection("object", middle))
            return
        else:
            run, rotated = Run(now.current, now.settings), is_rotated(unedited(now.loaded))
            offers = offers_at(run, (point.x(), point.y()), labels, rotated=rotated)
            row = len(labels)
        if not offers:
            state.set(selected=None, status="The model has no box there: drag one.")
            return
        self._offered = _Offered(position, offers)
        put_item(state, Selection("object", row), offers[0])
        state.set(hovered=state.now.selected, status=None)

    def paint_labels(self, painter: BoxPainter) -> None:
        """Paint the labels in their classes' colours, and the one that a key would act on."""
        now = self._state.now
        labels, target = now.annotations, target_of(now)
        shapes = corners_of(labels) if any(one.angle for one in labels) else hulls_of(labels)
        ignored = np.array([one.ignored for one in labels], bool)
        hues = np.array([_hue(now, one) for one in labels], int)
        regions = np.unique(shapes[ignored], axis=0)  # a file may have each once for every class
        painter.fill(regions, IGNORED, 0.35)
        painter.mark(regions, Look.IGNORED)
        painter.outline(shapes[~ignored], CLASS_COLOURS, hues[~ignored])
        if target:
            painter.fill(shapes[[target.row]], SUBJECT, 0.2)
            painter.outline(shapes[[target.row]], SUBJECT)
        # In a crowd, names would hide the objects: one box of each class names its colour.
        named = {one.ignored or one.class_name: row for row, one in enumerate(labels)}.values()
        rows = range(len(labels)) if len(labels) <= _MOST_NAMED else named
        for row in dict.fromkeys([target.row, *rows] if target else rows):
            if ignored[row]:
                painter.labels.write(shapes[row], "ignored", IGNORED)
            else:
                painter.labels.write(
                    shapes[row], _title(now, labels[row]), CLASS_COLOURS[hues[row]]
                )
        self.paint(painter, paired=-1)


def _title(now: Snapshot, one: Annotation) -> str:
    classes = now.loaded.classes
    ids = classes.find(one.class_name)
    return classes.names[classes.ids.index(ids[0])] if ids else one.class_name


def _hue(now: Snapshot, one: Annotation) -> int:
    classes = now.loaded.classes
    ids = classes.find(one.class_name)
    return (classes.ids.index(ids[0]) if ids else len(classes)) % len(CLASS_COLOURS)


def _middle_at(labels: tuple[Annotation, ...], point: QPointF) -> int | None:
    boxes = hulls_of(labels)
    off = np.abs([point.x(), point.y()] - (boxes[:, :2] + boxes[:, 2:]) / 2)
    is_near = (off <= _MIDDLE * (boxes[:, 2:] - boxes[:, :2])).all(axis=1)
    return next((k for k in np.flatnonzero(is_near).tolist() if not labels[k].ignored), None)
