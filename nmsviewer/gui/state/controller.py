"""Keep the state's results up to date with its choices.

The canvas and the metrics have separate workers, so the canvas never waits for the dataset.
"""

from collections.abc import Iterator
from functools import partial
from typing import Any

from PySide6.QtCore import QObject, QRectF, QTimer

from nmsviewer.gui.platform import return_free_memory
from nmsviewer.gui.render.background import Background, load_background
from nmsviewer.gui.state.results import ImageRunner, MetricsRunner
from nmsviewer.gui.state.selection import explain, object_of_track
from nmsviewer.gui.state.snapshot import Message, Snapshot
from nmsviewer.gui.state.store import State
from nmsviewer.gui.state.worker import Worker, describe

_CHOICES = ("settings", "scoring_in_force", "pinned")
_CANCELLED = Message("Cancelled. Change a setting to try again.", error=False)
_TABLE_DELAY_MS, _TABLE_DELAY_PLAYING_MS = 120, 1000
_REST_MS = 2000


class Controller(QObject):
    """Watches the user's choices, and has the workers compute what follows from them."""

    def __init__(self, parent: QObject, state: State) -> None:
        super().__init__(parent)
        self._state = state
        self._image_runner, self._metrics_runner = ImageRunner(), MetricsRunner()
        self._background_worker = Worker(self, state, grace_ms=150)
        self._result_worker = Worker(self, state, "Suppressing", grace_ms=400)
        self._metrics_worker = Worker(self, state, grace_ms=1500, delay=40)
        self._explainer = Worker(self, state, grace_ms=400)
        self._table_timer = QTimer(self, singleShot=True)
        self._table_timer.timeout.connect(lambda: state.set(table_result=state.now.result))
        resting = QTimer(self, singleShot=True, interval=_REST_MS)
        resting.timeout.connect(return_free_memory)
        self._refusal: Message | None = None

        self._result_worker.cancelled.connect(self._give_up)
        self._metrics_worker.stale.connect(lambda stale: state.set(stale=stale))
        state.watch(self._forget, "dataset")
        state.watch(self._update_background, "current")
        state.watch(self._update_result, "current", *_CHOICES)
        state.watch(self._update_metrics, "scope", "pinned_scope", *_CHOICES)
        state.watch(self._update_explanation, "result", "hovered", "selected", "track")
        state.watch(self._update_tables, "result", "playing")
        state.watch(lambda _: resting.start(), "result", "metrics", "activities")

    @property
    def busy(self) -> bool:
        return self._table_timer.isActive()

    def _update_tables(self, now: Snapshot) -> None:
        new, old = now.result, now.table_result
        if not (new and old and (now.playing or new.dataset is old.dataset)):
            self._table_timer.stop()
            self._state.set(table_result=new)
        elif not self._table_timer.isActive():
            self._table_timer.start(_TABLE_DELAY_PLAYING_MS if now.playing else _TABLE_DELAY_MS)

    def _forget(self, now: Snapshot) -> None:
        # A scene is another dataset at each move of the mouse, and must follow all the same.
        if now.scene is None or now.metrics is None:
            self._metrics_worker.drop()

    def _give_up(self) -> None:
        """Drop the metrics too: what is too slow for one image is too slow for all."""
        self._metrics_worker.drop()
        self._refusal = _CANCELLED
        self._state.set(result=None, metrics=None, message=_CANCELLED)
        self._update_background(self._state.now)

    def _update_background(self, now: Snapshot) -> None:
        if now.scene is not None:
            self._background_worker.drop()
            photo = now.scene.photo
            if photo is None:
                self._state.set(background=Background(None, QRectF(0, 0, *now.scene.size)))
            elif not (
                (info := now.background and now.background.info) and info.pixels is photo.pixels
            ):
                self._state.set(background=load_background(now.current))
        elif now.between_frames:
            self._background_worker.drop()  # it comes with the result
        else:
            work = partial(load_background, now.current)
            self._background_worker.submit(work, lambda loaded: self._state.set(background=loaded))

    def _update_result(self, now: Snapshot) -> None:
        self._result_worker.submit(partial(self._find, now), self._show_found, self._refuse_image)

    def _find(self, now: Snapshot) -> Iterator[dict[str, Any]]:
        """Yield the result. A next frame's pixels and explanation come with it, or boxes blink."""
        choices = now.settings, now.scoring_in_force, now.pinned
        for result in self._image_runner.run(now.current, *choices, now.pinned_current):
            found: dict[str, Any] = {"result": result}
            if now.between_frames:
                followed = object_of_track(now.current, now.track)
                found["explanation"] = followed and explain(result, followed)
                found["background"] = load_background(now.current)
            yield found

    def _show_found(self, found: dict[str, Any]) -> None:
        now = self._state.now
        is_current = found["result"].dataset is now.current
        if "background" in found and not (is_current or now.between_frames):
            return  # the user has gone back to the frame on show, or on to other data
        self._state.set(**found, message=None if now.message is self._refusal else now.message)

    def _refuse_image(self, error: Exception) -> None:
        awaits_pixels = self._state.now.between_frames
        self._refuse("result", error)
        if awaits_pixels:
            self._update_background(self._state.now)

    def _update_metrics(self, now: Snapshot) -> None:
        if now.scope.truth is None:
            self._metrics_worker.drop()
            self._state.set(metrics=None)
        else:
            choices = now.settings, now.scoring_in_force, now.pinned
            work = partial(self._metrics_runner.run, now.scope, *choices, now.pinned_scope)
            refuse = partial(self._refuse, "metrics")
            self._metrics_worker.submit(work, lambda new: self._state.set(metrics=new), refuse)

    def _refuse(self, field: str, error: Exception) -> None:
        """Clear a field that these settings cannot give. The message goes when they change."""
        self._refusal = Message(describe(error))
        self._state.set(message=self._refusal, **{field: None})

    def _update_explanation(self, now: Snapshot) -> None:
        selection = now.selected or object_of_track(now.current, now.track) or now.hovered
        if now.between_frames:
            self._explainer.drop()  # the explanation stays with the frame that it is of
        elif selection is None or now.result is None or now.result.dataset is not now.current:
            if selection is None or now.scene is None:
                self._explainer.drop()
                self._state.set(explanation=None)
        elif (old := now.explanation) and old.result is now.result and old.selection == selection:
            self._explainer.drop()
        else:
            work = partial(explain, now.result, selection)
            self._explainer.submit(work, lambda new: self._state.set(explanation=new))
