"""Draw, drag, resize and turn the candidates and the objects of a scene, or a review's labels."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from PySide6.QtCore import QLineF, QPointF, Qt
from PySide6.QtGui import QTransform

from nmsviewer.gui.render.figure import paint_figure
from nmsviewer.gui.render.painter import BoxPainter
from nmsviewer.gui.render.shapes import shared_box
from nmsviewer.gui.render.viewport import Projection
from nmsviewer.gui.state.results import Selection
from nmsviewer.gui.state.snapshot import Snapshot
from nmsviewer.gui.state.store import State
from nmsviewer.model import Array, Dataset, Settings
from nmsviewer.model.edits import is_rotated, unedited
from nmsviewer.model.geometry import box_iou
from nmsviewer.model.scene import Box, SceneBox, SceneObject, Turnable, corners_of
from nmsviewer.model.source import Annotation
from nmsviewer.present.looks import FAINT_LABEL, SUBJECT, Pen
from nmsviewer.suppression.steps import overlaps_of

_GRIP = 7
_STALK = 26
"""How far the knob that turns a box is from its side, in screen pixels."""
_NEW_SCORE = 0.8
_ALL_EDGES = (True,) * 4
_NO_EDGES = (False,) * 4
_MOST_OVERLAPS = 8
_FIELDS = {"candidate": "boxes", "object": "objects"}
SceneItem = Turnable
Edges = tuple[bool, ...]
"""Whether each of x1, y1, x2 and y2 follows the pointer. If none does, the box turns."""


def items_of(now: Snapshot, kind: str) -> tuple[SceneItem, ...]:
    """Return the scene's candidates or its objects, by a `Selection`'s kind."""
    if now.reviewing:
        return now.annotations
    return getattr(now.scene, _FIELDS[kind]) if now.scene else ()


def selected_item(now: Snapshot) -> SceneItem | None:
    """Return the scene's selected candidate or object, if there is one."""
    if now.selected and now.selected.row < len(items := items_of(now, now.selected.kind)):
        return items[now.selected.row]
    return None


def put_item(
    state: State, place: Selection, item: SceneItem | None, gesture: object = None
) -> None:
    """Replace a candidate or an object, add one at the end or, with None, delete one."""
    now, items = state.now, items_of(state.now, place.kind)
    row = min(place.row, len(items))
    changed: Any = (*items[:row], *([item] if item else []), *items[row + 1 :])
    selected = item and Selection(place.kind, row)
    if now.scene:
        scene = replace(now.scene, **{_FIELDS[place.kind]: changed})
        state.edit(gesture, scene=scene, selected=selected)
    elif now.review:
        state.edit(gesture, review=replace(now.review, objects=changed), selected=selected)


def change_selected(state: State, gesture: object = None, **change: Any) -> None:
    """Change some fields of the scene's selected candidate or object."""
    if state.now.selected and (item := selected_item(state.now)):
        put_item(state, state.now.selected, replace(item, **change), gesture)


def delete_selected(state: State) -> None:
    """Delete the scene's selected candidate or object."""
    if state.now.selected and selected_item(state.now):
        put_item(state, state.now.selected, None)


def add_item(state: State) -> None:
    """Add a box of the kind that is being drawn, a little off the last."""
    if scene := state.now.scene:
        (width, height), shift = (
            scene.size,
            15 * (len(items_of(state.now, state.now.drawn_kind)) % 8),
        )
        left, top = width // 4 + shift, height // 4 + shift
        put_item(state, *_new_item(state.now, (left, top, left + width // 4, top + height // 3)))


def select_next(state: State, by: int) -> None:
    """Select the scene's next box (1) or previous (-1): candidates, then objects, then none."""
    now = state.now
    order: list[Selection | None] = [None]
    order += [Selection(kind, row) for kind in _FIELDS for row in range(len(items_of(now, kind)))]
    place = order.index(now.selected) if now.selected in order else 0
    state.set(selected=order[(place + by) % len(order)])


def _new_item(now: Snapshot, box: Box) -> tuple[Selection, SceneItem]:
    """Return the place and the fields of a new box of the kind that is being drawn."""
    items = items_of(now, now.drawn_kind)
    if now.reviewing:
        return Selection("object", len(items)), Annotation(now.new_class, box)
    label = getattr(items[-1], "label", 0) if items else 0
    item = (
        SceneObject(box, label) if now.drawn_kind == "object" else SceneBox(box, _NEW_SCORE, label)
    )
    return Selection(now.drawn_kind, len(items)), item


@dataclass(frozen=True, eq=False)
class _Drag:
    place: Selection
    original: SceneItem
    edges: Edges
    start: QPointF


class SceneEditor:
    """Turns the canvas's mouse and keys into edits. Positions are in screen pixels."""

    def __init__(self, state: State) -> None:
        self._state = state
        self._drag: _Drag | None = None

    def press(self, position: QPointF, view: Projection, *, anew: bool = False) -> None:
        """Take hold of the box or edge under the pointer or, with none or `anew`, start a box."""
        now, start = self._state.now, view.to_image(position)
        if not anew and (gripped := self._grip(position, view)):
            row, edges = gripped
            self._drag = _Drag(
                Selection(now.drawn_kind, row), items_of(now, now.drawn_kind)[row], edges, start
            )
        else:
            point = start.x(), start.y(), start.x(), start.y()
            self._drag = _Drag(*_new_item(now, point), (False, False, True, True), start)

    def drag(self, position: QPointF, view: Projection) -> None:
        """Move what is held to the pointer."""
        if drag := self._drag:
            point = view.to_image(position)
            if drag.edges == _NO_EDGES:
                moved = _turned(drag.original, drag.start, point)
            else:
                moved = _moved(drag.original, drag.edges, point - drag.start)
            put_item(self._state, drag.place, moved, gesture=drag)

    def nudge(self, by: QPointF, *, resize: bool) -> None:
        """Move the selected box, or its bottom right corner, `by` image pixels."""
        if item := selected_item(self._state.now):
            by = _turning(item).map(by) if resize else by  # the keys go by the box's own sides
            change_selected(
                self._state, box=_moved(item, (not resize, not resize, True, True), by).box
            )

    def cursor_at(self, position: QPointF, view: Projection) -> Qt.CursorShape:
        """Return the cursor that shows what a press would do."""
        gripped, shape = self._grip(position, view), Qt.CursorShape
        if gripped is None:
            return shape.CrossCursor
        row, edges = gripped
        if edges in (_ALL_EDGES, _NO_EDGES):
            return shape.SizeAllCursor if any(edges) else shape.OpenHandCursor
        left, top, right, bottom = edges
        item = items_of(self._state.now, self._state.now.drawn_kind)[row]
        degrees = np.degrees(np.arctan2(bottom - top, right - left)) + item.angle
        cursors = shape.SizeHorCursor, shape.SizeFDiagCursor, shape.SizeVerCursor
        return (*cursors, shape.SizeBDiagCursor)[round(float(degrees) / 45) % 4]

    def _grip(self, position: QPointF, view: Projection) -> tuple[int, Edges] | None:
        """Return the box under the pointer (selected, else smallest) and its edges there."""
        now, point = self._state.now, view.to_image(position)
        items = items_of(now, now.drawn_kind)
        selected = (
            now.selected.row if now.selected and now.selected.kind == now.drawn_kind else None
        )
        knob = self._knob(view)
        if selected is not None and knob and QLineF(knob.p2(), position).length() <= _GRIP:
            return selected, _NO_EDGES
        screen = view.boxes(_unturned_boxes(items))
        pointers = view.points(np.reshape([_unturned(item, point) for item in items], (-1, 2)))
        beyond = ((screen - np.tile(pointers, 2)) * (1, 1, -1, -1)).round(6)
        under = np.flatnonzero((beyond <= _GRIP).all(axis=1)).tolist()
        if not under:
            return None
        index = min(under, key=lambda i: (i != selected, np.prod(screen[i, 2:] - screen[i, :2])))
        edges = tuple((beyond[index] >= -_GRIP).tolist())
        return index, edges if any(edges) else _ALL_EDGES

    def _knob(self, view: Projection) -> QLineF | None:
        """Return the line from the selected box to its knob, in a scene with rotated boxes."""
        now = self._state.now
        turns = now.scene.is_rotated if now.scene else is_rotated(unedited(now.loaded))
        if not (turns and (item := selected_item(now))):
            return None
        start = QPointF(*view.points(corners_of([item])[0, 1:3].mean(axis=0)))
        return QLineF(start, start + _turning(item).map(QPointF(_STALK, 0)))

    def paint(self, painter: BoxPainter, paired: int) -> None:
        """Paint the selected box's handles and, for a candidate, its overlap with each it touches.

        The scene's box at position `paired` has its overlap drawn already. A lesson then shows no
        others, since they would lie on that pair's intersection and be read as its overlap.
        """
        now = self._state.now
        if now.selected is None or (item := selected_item(now)) is None:
            return
        if now.selected.kind == "candidate" and not (now.lesson and paired >= 0):
            _label_overlaps(painter, now.current, now.settings, now.selected.row, paired)
        figure, colour = painter.figure(), painter.shade(SUBJECT)
        for x, y in painter.view.points(corners_of([item])[0]).round().tolist():
            figure.shape((x - 5, y - 5, x + 5, y + 5), fill=colour)
        if knob := self._knob(painter.view):
            figure.line([(knob.x1(), knob.y1()), (knob.x2(), knob.y2())], pen=Pen(colour))
            figure.dot((knob.x2(), knob.y2()), colour, 0.35)
        paint_figure(painter.qt, figure)


def _label_overlaps(
    painter: BoxPainter, image: Dataset, settings: Settings, row: int, paired: int
) -> None:
    """Write the overlap of the scene's box at `row` with those that it touches, but `paired`."""
    candidates, by_row = image.candidates, image.candidates.ids.argsort()
    near = box_iou(candidates.boxes[by_row[row]], candidates.boxes)[0] > 0
    others = by_row[near[by_row] & ~np.isin(candidates.ids[by_row], (row, paired))]
    values, boxes = overlaps_of(image, settings, by_row[row], others), candidates.shapes
    for k in np.flatnonzero(values)[:_MOST_OVERLAPS]:
        score = candidates.scores[others[k]]
        text = f"{settings.overlap_name} {values[k]:.2f} with the {score:.2f}"
        place = shared_box(boxes[by_row[row]], boxes[others[k]])
        painter.labels.write(place, text, FAINT_LABEL, centred=True)


def _unturned_boxes(items: tuple[SceneItem, ...]) -> Array:
    return np.array([item.box for item in items], float).reshape(-1, 4)


def _centre(box: Box) -> QPointF:
    return QPointF(box[0] + box[2], box[1] + box[3]) / 2


def _turning(item: SceneItem) -> QTransform:
    return QTransform().rotate(item.angle)


def _unturned(item: SceneItem, point: QPointF) -> tuple[float, float]:
    """Return where a point would be if it were turned back with the box."""
    centre = _centre(item.box)
    back = centre + _turning(item).transposed().map(point - centre)
    return back.x(), back.y()


def _turned(item: SceneItem, start: QPointF, end: QPointF) -> SceneItem:
    centre = _centre(item.box)
    clockwise = QLineF(centre, end).angleTo(QLineF(centre, start))
    return replace(item, angle=(round(item.angle + clockwise) + 180) % 360 - 180)


def _moved(item: SceneItem, edges: Edges, by: QPointF) -> SceneItem:
    resized = bool(item.angle) and edges != _ALL_EDGES
    if resized:
        by = _turning(item).transposed().map(by)
    shift = np.array(edges) * ([by.x(), by.y()] * 2)
    box = item.box + shift.round() if item.angle else (item.box + shift).round()
    if resized:  # it turns about its new centre, and the sides that are not held must stay
        offset = _centre(tuple(box)) - _centre(item.box)
        back = _turning(item).map(offset) - offset
        box = (box + [back.x(), back.y()] * 2).round(2)
    x1, y1, x2, y2 = box.tolist()
    return replace(item, box=(min(x1, x2), min(y1, y2), max(x1, x2), max(y1, y2)))
