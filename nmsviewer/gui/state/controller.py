"""Keep the state's results up to date with its choices.

Each `Computation` has a worker of its own, so the image on show never waits for the dataset.
"""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from typing import Any

from PySide6.QtCore import QObject, QRectF, QTimer

from nmsviewer.gui.render.viewport import Background, load_background
from nmsviewer.gui.state.computations import METRICS
from nmsviewer.gui.state.fields import Computation, WorkStatus
from nmsviewer.gui.state.results import ImageRunner, explain, object_of_track
from nmsviewer.gui.state.snapshot import Message, Snapshot
from nmsviewer.gui.state.store import State
from nmsviewer.gui.state.worker import Worker, describe

_CANCELLED = "Cancelled. Change a setting to try again."
_TABLE_DELAY_MS, _TABLE_DELAY_PLAYING_MS = 120, 1000


class _Runner(Worker):
    """Keeps one computation's value and status up to date. `refuse` shows a failure's text."""

    def __init__(
        self,
        parent: QObject,
        state: State,
        computation: Computation[Any],
        refuse: Callable[[str], None],
    ) -> None:
        super().__init__(
            parent,
            state,
            computation.title,
            grace_ms=computation.grace_ms,
            delay=computation.delay,
            patient=computation.patient,
        )
        self._computation, self._refuse = computation, refuse
        self.stale.connect(self._note_stale)
        self.cancelled.connect(self._note_cancelled)

    @property
    def _status(self) -> WorkStatus:
        return self._state.now[self._computation.status]

    def refresh(self, *, wanted: bool) -> None:
        """Stop work that no longer applies. If a panel wants the value, start on new inputs."""
        computation = self._computation
        if wanted and self._status.inputs is not None and not computation.when(self._state.now):
            self._state.set({computation: None, computation.status: WorkStatus()})
        if self.busy and self._status.inputs is None:
            self.drop()
        if not (wanted and computation.when(now := self._state.now)):
            return
        if (inputs := computation.inputs(now)) != self._status.inputs:
            status = WorkStatus(inputs, waiting=True, stale=self._status.stale)
            self._state.set({computation.status: status})
            work = partial(computation.compute, now)
            self.submit(work, partial(self._deliver_value, inputs), partial(self._fail, inputs))

    def _deliver_value(self, inputs: object, value: object, problem: str = "") -> None:
        status = replace(self._status, waiting=inputs is not self._status.inputs, problem=problem)
        self._state.set({self._computation: value, self._computation.status: status})

    def _fail(self, inputs: object, error: Exception) -> None:
        problem = describe(error)
        self._deliver_value(inputs, None, problem)
        if not self._computation.quiet:
            self._refuse(problem)

    def _note_stale(self, stale: bool) -> None:
        if stale != self._status.stale:
            self._state.set({self._computation.status: replace(self._status, stale=stale)})

    def _note_cancelled(self) -> None:
        """Keep what the cancelled work has yielded so far, but no value for earlier inputs."""
        computation, status = self._computation, self._status
        value = None if status.waiting else self._state.now[computation]
        cancelled = WorkStatus(status.inputs, cancelled=True)
        self._state.set({computation: value, computation.status: cancelled})


class Controller(QObject):
    """Runs the computations that visible panels follow, and always the image's and the metrics.

    The image has workers of its own, because a video's frame, its boxes and their explanation
    must all change at once.
    """

    def __init__(self, parent: QObject, state: State) -> None:
        super().__init__(parent)
        self._state = state
        self._runners: dict[Computation[Any], _Runner] = {}
        self._image_runner = ImageRunner()
        self._background_worker = Worker(self, state, grace_ms=150)
        self._result_worker = Worker(self, state, "Suppressing", grace_ms=400)
        self._explainer = Worker(self, state, grace_ms=400)
        self._table_timer = QTimer(self, singleShot=True)
        self._table_timer.setObjectName("delay")
        self._table_timer.timeout.connect(lambda: state.set(table_result=state.now.result))
        self._refusal: Message | None = None

        self._result_worker.cancelled.connect(self._give_up)
        state.watch(self._update_background, "current")
        choices = "current", "settings", "scoring_in_force", "baseline"
        state.watch(self._update_result, *choices, first=True)  # NMS runs while the panels catch up
        state.watch(self._update_explanation, "result", "hovered", "selected", "track")
        state.watch(self._update_tables, "result", "playing")
        state.on_settled = self._run_wanted
        state.want(self, [METRICS])

    @property
    def busy(self) -> bool:
        return self._table_timer.isActive()

    def _run_wanted(self) -> None:
        wanted = [one for computations in self._state.wanted.values() for one in computations]
        for computation in wanted:
            if computation not in self._runners:
                self._runners[computation] = _Runner(self, self._state, computation, self._refuse)
        for computation, runner in list(self._runners.items()):
            runner.refresh(wanted=computation in wanted)

    def _refuse(self, text: str, *, error: bool = True) -> None:
        """Show in the banner why these settings give no result, until the next one comes."""
        self._refusal = Message(text, error)
        self._state.set(message=self._refusal)

    def _update_tables(self, now: Snapshot) -> None:
        new, old = now.result, now.table_result
        if not (new and old and (now.playing or new.dataset is old.dataset)):
            self._table_timer.stop()
            self._state.set(table_result=new)
        elif not self._table_timer.isActive():
            self._table_timer.start(_TABLE_DELAY_PLAYING_MS if now.playing else _TABLE_DELAY_MS)

    def _give_up(self) -> None:
        """Drop the metrics too: what is too slow for one image is too slow for all."""
        self._runners[METRICS].cancel()
        self._state.set({METRICS: None}, result=None)
        self._refuse(_CANCELLED, error=False)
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
        """Yield the result. For a next frame, add its pixels and explanation, so nothing blinks."""
        choices = now.settings, now.scoring_in_force, now.baseline
        for result in self._image_runner.run(now.current, *choices, now.baseline_current):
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
        self._state.set(result=None)
        self._refuse(describe(error))
        if awaits_pixels:
            self._update_background(self._state.now)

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
