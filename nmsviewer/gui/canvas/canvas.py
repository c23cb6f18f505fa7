"""The widget that shows the image and its boxes, and the pair of them that compares A with B."""

from dataclasses import replace
from functools import lru_cache
from weakref import WeakSet

from PySide6.QtCore import QEvent, QPointF, QRect, QRectF, Qt, QTimer
from PySide6.QtGui import QImage, QKeyEvent, QMouseEvent, QNativeGestureEvent, QPainter, QWheelEvent
from PySide6.QtWidgets import QBoxLayout, QWidget

from nmsviewer.gui.canvas.boxes import Overlay
from nmsviewer.gui.canvas.evidence import evidence_for, paint_evidence, paint_formulas
from nmsviewer.gui.canvas.magnifier import Magnifier
from nmsviewer.gui.canvas.review import KEYS, Reviewer
from nmsviewer.gui.canvas.sides import describe_side, paint_change, paint_difference
from nmsviewer.gui.canvas.steps import paint_step
from nmsviewer.gui.canvas.zone import add_corner, end_zone, paint_zone
from nmsviewer.gui.render.density import Density
from nmsviewer.gui.render.painter import MOST_STROKES, BoxPainter
from nmsviewer.gui.render.viewport import Background, Projection, Viewport
from nmsviewer.gui.state.computations import STEP_VIEW
from nmsviewer.gui.state.results import BoxExplanation, ImageResult, Selection, object_of_track
from nmsviewer.gui.state.snapshot import NOTHING, Reveal, Snapshot
from nmsviewer.gui.state.store import State
from nmsviewer.gui.widgets import ui
from nmsviewer.io.scenes import SHOW_PAIRS
from nmsviewer.model import Dataset
from nmsviewer.model.scene import Scene, hulls_of
from nmsviewer.present.figure import Rect
from nmsviewer.present.looks import SIDE_COLOURS, THEMES, Look

_REACH = 3
_LESSON_MARGIN = 30
_LIT_MS = 900
_PAN_KEYS = {
    Qt.Key.Key_Left: QPointF(40, 0),
    Qt.Key.Key_Right: QPointF(-40, 0),
    Qt.Key.Key_Up: QPointF(0, 40),
    Qt.Key.Key_Down: QPointF(0, -40),
}


class Canvas(QWidget):
    """Shows the boxes of the settings or, if it `is_baseline`, of A. It zooms, pans and selects."""

    def __init__(self, state: State, viewport: Viewport, *, is_baseline: bool = False) -> None:
        super().__init__()
        self.setObjectName("baseline canvas" if is_baseline else "canvas")
        self.setAccessibleName("Image with A's boxes" if is_baseline else "Image with boxes")
        self.setMouseTracking(True)
        self.setFocusPolicy(Qt.FocusPolicy.StrongFocus)
        self.setAttribute(Qt.WidgetAttribute.WA_OpaquePaintEvent)
        self.setMinimumSize(120, 100)
        self._state, self._viewport, self._is_baseline = state, viewport, is_baseline
        self._editor = Reviewer(state)
        self._result: ImageResult | None = None
        self._edits_of_scene: WeakSet[Dataset] = WeakSet()
        self._render = lru_cache(maxsize=1)(Background.render)
        self._density, self._overlay = Density(), lru_cache(maxsize=2)(Overlay)
        self._magnifier = Magnifier()
        self._chips: list[tuple[QRect, Selection]] = []
        self._before: ImageResult | None = None
        """For a moment after the settings have changed, the result from before that."""
        self._lit = QTimer(self, singleShot=True, interval=_LIT_MS)
        self._lit.timeout.connect(self._stop_lighting)
        self._pressed_at: QPointF | None = None
        self._panning = False
        viewport.changed.connect(self.update)
        state.watch(lambda now: self.update() if now.reviewing else None, "hovered")
        state.watch(self._follow_scene, "current")
        state.watch(self._follow_result, "result", "background", "current")
        looks = ("layers", "explanation", "selected", "theme", "scene", "side")
        state.watch(
            lambda _: self.update(),
            "sketch",
            "annotations",
            "presenting",
            "playing",
            STEP_VIEW,
            *looks,
        )

    @property
    def view(self) -> Projection:
        return self._viewport.projection(self.size())

    def _follow_scene(self, now: Snapshot) -> None:
        """Collect the datasets that are edits of the open scene. With no history, it is new."""
        if now.scene is None or not (self._state.can_undo or self._state.can_redo):
            self._edits_of_scene.clear()
        if now.scene:
            self._edits_of_scene.add(now.current)

    def _is_on_show(self, dataset: Dataset) -> bool:
        """Return whether a one-image dataset is of the image or the scene behind the boxes."""
        now = self._state.now
        if now.scene:
            return dataset in self._edits_of_scene
        return now.background is not None and dataset.images[0] is now.background.info

    def _follow_result(self, now: Snapshot) -> None:
        """Keep the newest result of the image on show, since pixels and results arrive apart."""
        results = [] if now.result is None else [now.result, self._result]
        fitting = [result for result in results if result and self._is_on_show(result.dataset)]
        old, new = self._result, fitting[0] if fitting else None
        self._result = new
        if not (old and new and old.dataset is new.dataset):
            self._before = None
        elif old.settings != new.settings:
            self._before = old
            self._lit.start()
        self.update()

    def _stop_lighting(self) -> None:
        self._before = None
        self.update()

    @property
    def _side(self) -> str:
        """What this canvas shows of a comparison: "A", "B" or their "difference"."""
        side = self._state.now.side
        return "A" if self._is_baseline else "B" if side == "apart" else side

    def _overlays(self, result: ImageResult) -> dict[str, Overlay]:
        """Return the sides on this canvas, by their letters. A result that stands alone is B."""
        now, side = self._state.now, self._side if result.baseline else "B"
        results = {"A": result.baseline or result, "B": result}
        if not result.baseline or now.side in SIDE_COLOURS:
            return {side: self._overlay(results[side], now.layers)}
        layers = replace(now.layers, kept=True, suppressed=False, low_score=False, missed=False)
        shown = "AB" if side == "difference" else side
        return {k: self._overlay(results[k], layers, SIDE_COLOURS[k]) for k in shown}

    def paintEvent(self, event: QEvent) -> None:
        zoom = self._state.now.magnification
        with QPainter(self) as qt:
            qt.scale(zoom, zoom)
            self._magnifier.hide()
            self.paint(qt, self.view.shrunk(zoom), self.devicePixelRatioF() * zoom, live=True)

    def paint(self, qt: QPainter, view: Projection, ratio: float, *, live: bool = False) -> None:
        """Paint a view of the canvas, at `ratio` device pixels to the point.

        A `live` view, unlike an exported one, lights up what has just changed and may have a lens.
        """
        now = self._state.now
        if now.background is None:
            qt.fillRect(0, 0, view.width, view.height, now.theme.canvas)
            return
        dimming = 0 if now.reviewing else now.layers.dimming  # the user looks for objects
        qt.drawImage(0, 0, bare := self._render(now.background, view, ratio, now.theme, dimming))
        large, light = now.scene is not None, now.light_ground
        painter = BoxPainter(qt, view, ratio, large=large, light=light, density=self._density)
        if live:
            self._chips = painter.labels.chips
        if now.scene:
            painter.silhouettes(now.scene)
        paint_zone(painter, now)
        if (step_view := now[STEP_VIEW]) and not self._is_baseline:
            if self._is_on_show(step_view.dataset):
                paint_step(painter, step_view)
        elif now.reviewing and now.sketch is None:
            if self._is_on_show(now.current):
                self._editor.paint_labels(painter)
        elif (result := self._result) and now.sketch is None:
            if live and self._before and (of_b := self._overlays(result).get("B")):
                paint_change(painter, self._before, of_b)
            self._paint_boxes(painter, result, bare, live=live)
        if now.background.problem:
            painter.labels.heading(now.background.problem, THEMES["light"].warning)

    def _explained(self, overlays: dict[str, Overlay]) -> tuple[BoxExplanation, Overlay] | None:
        """Return the explanation and its boxes, if it is of this image or an edit of the scene."""
        if (about := self._state.now.explanation) is None:
            return None
        sides = [about, about.theirs] if about.theirs else [about]
        if about.selection.kind == "candidate":  # the side that removed it has the reason
            sides.sort(key=lambda side: side.is_kept)
        for side in sides:
            overlay = overlays.get("A" if side.selection.on_baseline else "B")
            dataset = side.result.dataset
            if overlay and (dataset is overlay.result.dataset or dataset in self._edits_of_scene):
                return side, overlay.of(side.result)
        return None

    def _paint_boxes(
        self, painter: BoxPainter, result: ImageResult, bare: QImage, *, live: bool
    ) -> None:
        now, overlays, evidence = self._state.now, self._overlays(result), None
        if explained := self._explained(overlays):
            held = now.selected is not None or now.track is not None
            evidence = evidence_for(explained[0], closest_call=held or bool(now.scene))
        if now.layers.tiles and (tiles := result.dataset.images[0].tiles) is not None:
            painter.mark(tiles, Look.TILE)
        if result.baseline and now.side not in SIDE_COLOURS:
            paint_difference(painter, overlays)
        elif evidence and now.selected and not now.scene:  # other labels would distract from it
            next(iter(overlays.values())).paint(painter, labels=False)
        elif result.baseline:
            overlays[self._side].paint(painter, side=self._side)
        else:
            # On a photo the evidence dims the labels, which stay put under the pointer.
            lit = (evidence.explanation.subject, evidence.other) if evidence and now.scene else ()
            overlays["B"].paint(painter, unlabelled=lit)
        pair = evidence.pair if evidence else None
        if evidence and explained:
            on_image = now.background and now.background.info  # a scene has room for all its boxes
            paint_evidence(painter, evidence, explained[1], bare if on_image else None)
        if self._edits():
            paired = pair.image.candidates.ids[evidence.other] if evidence and pair else -1
            self._editor.paint(painter, int(paired))
        # On a packed image the lens would slow a slider, so it waits for the settings to rest.
        is_busy = now.playing or (self._before and len(result.outcome.keep) > MOST_STROKES)
        if live and self._viewport.zoom == 1 and not (now.scene or now.baseline or is_busy):
            self._magnifier.paint(
                painter, now, explained[1] if explained else overlays["B"], evidence
            )
        if pair and not (now.lesson and now.lesson.show in SHOW_PAIRS):
            paint_formulas(painter, pair, now.theme, self._magnifier.frame * live)
        if result.baseline and len(overlays) == 1:
            painter.labels.heading(describe_side(result, self._side), SIDE_COLOURS[self._side])

    def _is_on_lens(self, position: QPointF) -> bool:
        return self._magnifier.covers(position / self._state.now.magnification)

    def _selections_at(self, position: QPointF) -> list[Selection]:
        now, view = self._state.now, self.view
        if self._is_on_lens(position):
            return []
        if self._result is None or self._result.dataset is not now.current or now.stepping:
            return []
        overlays, own, rest = self._overlays(self._result), [], []
        for chip, named in reversed(self._chips) if not now.scene else ():
            if chip.contains((position / now.magnification).toPoint()):
                return [named if "B" in overlays else replace(named, on_baseline=True)]
        for side, overlay in reversed(overlays.items()):
            found = overlay.selections_at(view.to_image(position), _REACH / view.scale)
            for selection in (replace(one, on_baseline=side == "A") for one in found):
                if now.shows_difference and overlay.is_own(selection):
                    own.append(selection)
                elif len(overlays) == 1 or side == "B":
                    rest.append(selection)
        if now.draws == "object":
            rest.sort(key=lambda selection: selection.kind != "object")
        return own + rest

    def _edits(self) -> bool:
        now = self._state.now
        in_scene = now.scene is not None and not self._is_baseline and not now.stepping
        return in_scene or (now.reviewing and now.sketch is None)

    def mousePressEvent(self, event: QMouseEvent) -> None:
        self._pressed_at, self._panning = event.position(), False
        if self._edits() and event.button() == Qt.MouseButton.LeftButton:
            anew = bool(event.modifiers() & Qt.KeyboardModifier.ShiftModifier)
            self._editor.press(event.position(), self.view, anew=anew)

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        if self._pressed_at is None or not event.buttons():
            self._hover(event.position())
            return
        moved = event.position() - self._pressed_at
        self._panning |= moved.manhattanLength() > _REACH
        if self._panning and self._edits() and event.buttons() & Qt.MouseButton.LeftButton:
            self._editor.drag(event.position(), self.view)
        elif self._panning:
            self.setCursor(Qt.CursorShape.ClosedHandCursor)
            self._viewport.pan(moved, self.size())
            self._pressed_at = event.position()

    def mouseReleaseEvent(self, event: QMouseEvent) -> None:
        is_click = not self._panning and event.button() == Qt.MouseButton.LeftButton
        if is_click and self._state.now.sketch is not None:
            add_corner(self._state, event.position(), self.view)
        elif is_click and self._state.now.reviewing:
            self._editor.click(event.position(), self.view)
        elif is_click and self._is_on_lens(event.position()):
            self._viewport.reveal(self._magnifier.shown, self.size())
        elif is_click:
            under, selected = self._selections_at(event.position()), self._state.now.selected
            deeper = under.index(selected) + 1 if selected in under else 0
            self._state.set(selected=under[deeper % len(under)] if under else None)
        self._pressed_at = None
        self.unsetCursor()

    def _hover(self, position: QPointF) -> None:
        if self._state.now.sketch is not None:
            self.setCursor(Qt.CursorShape.CrossCursor)
            return
        if self._edits():
            self.setCursor(self._editor.cursor_at(position, self.view))
        elif self._is_on_lens(position):
            self.setCursor(Qt.CursorShape.PointingHandCursor)
        else:
            self.unsetCursor()
        if self._state.now.reviewing:
            self._editor.point_at(position, self.view)
        elif self._state.now.selected is None:
            self._state.set(hovered=next(iter(self._selections_at(position)), None))

    def leaveEvent(self, event: QEvent) -> None:
        self._state.set(hovered=None)

    def event(self, event: QEvent) -> bool:
        pinch = Qt.NativeGestureType.ZoomNativeGesture
        if isinstance(event, QNativeGestureEvent) and event.gestureType() == pinch:
            self._viewport.zoom_by(1 + event.value(), self.view.to_image(event.position()))
            return True
        return super().event(event)

    def wheelEvent(self, event: QWheelEvent) -> None:
        factor = 1.25 ** (event.angleDelta().y() / 120)
        self._viewport.zoom_by(factor, self.view.to_image(event.position()))

    def keyPressEvent(self, event: QKeyEvent) -> None:
        step = _PAN_KEYS.get(Qt.Key(event.key()))
        is_sketching = self._state.now.sketch is not None
        if is_sketching and event.key() in (Qt.Key.Key_Return, Qt.Key.Key_Enter):
            end_zone(self._state)
        elif is_sketching and event.key() == Qt.Key.Key_Escape:
            self._state.set(sketch=None)
        elif self._state.now.reviewing and (act := KEYS.get(Qt.Key(event.key()))):
            act(self._state)
        elif step is None:
            super().keyPressEvent(event)
        elif self._edits() and self._state.now.selected:
            resize = bool(event.modifiers() & Qt.KeyboardModifier.ShiftModifier)
            self._editor.nudge(-step / 8, resize=resize)
        else:
            self._viewport.pan(step, self.size())


class CanvasPair(QWidget):
    """The canvas and, to compare side by side, a second one for A that shares its zoom."""

    def __init__(self, state: State) -> None:
        super().__init__()
        self.viewport = Viewport(self)
        self.canvas = Canvas(state, self.viewport)
        self.baseline = Canvas(state, self.viewport, is_baseline=True)
        self._layout = ui.row((self.baseline, 1), (self.canvas, 1), spacing=2)
        self.setLayout(self._layout)
        self._shown: object = None
        self._revealed: Reveal | None = None
        state.watch(self._show_sides, "baseline", "side")
        state.watch(lambda now: None if now.stepping else self.canvas.setFocus(), "stepping")
        state.watch(self._fit_or_reveal, "background", "reveal")
        state.watch(self._keep_track_in_view, "background")

    def _show_sides(self, now: Snapshot) -> None:
        self.baseline.setVisible(now.baseline is not None and now.side == "apart")

    def resizeEvent(self, event: QEvent) -> None:
        self._arrange()

    def _arrange(self) -> None:
        """Put the canvases side by side or stacked, whichever shows the image larger."""
        extent = self.viewport.extent
        wide = extent.width() * self.height() > extent.height() * self.width()
        directions = QBoxLayout.Direction
        self._layout.setDirection(directions.TopToBottom if wide else directions.LeftToRight)

    def _fit_or_reveal(self, now: Snapshot) -> None:
        if now.background is None:
            return
        info = now.background.info
        is_frame = info is not None and info.frame is not None  # the next frame keeps the zoom
        image = (info and info.path) or info  # the sides of a comparison each have their own info
        shown = (now.loaded.source if is_frame else image, now.background.extent, now.lesson)
        if shown != self._shown:
            self._shown = shown
            self.viewport.fit(_extent_of(now.lesson.scene) if now.lesson else now.background.extent)
            self._arrange()
        arrived = now.background.info is now.current.images[0]
        if arrived and now.reveal and now.reveal is not self._revealed:
            self._revealed = now.reveal
            if now.reveal.box is None:
                self.viewport.fit()
            else:
                self.viewport.reveal(now.reveal.box, self.canvas.size())

    def _keep_track_in_view(self, now: Snapshot) -> None:
        frame = now.result.dataset if now.result else NOTHING
        if frame.truth and (followed := object_of_track(frame, now.track)):
            self.viewport.keep_in_view(frame.truth.boxes[followed.row], self.canvas.size())


def _extent_of(scene: Scene) -> QRectF:
    """Return the part of a scene that holds its boxes and objects, with room for labels."""
    boxes = [*hulls_of(scene.boxes + scene.objects).tolist(), *scene.tiles]
    if scene.photo or not boxes:
        return QRectF(0, 0, *scene.size)
    extent = Rect.around(boxes).inset(*[-_LESSON_MARGIN] * 4)
    return QRectF(extent.left, extent.top, extent.width, extent.height)
