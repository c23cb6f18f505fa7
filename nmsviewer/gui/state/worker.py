"""Run one job at a time off the GUI thread. The newest request wins."""

import time
import traceback
from collections.abc import Callable, Generator
from dataclasses import dataclass, field
from functools import partial
from threading import Thread
from typing import Any

from PySide6.QtCore import QObject, Qt, QTimer, Signal, Slot

from nmsviewer.gui.state.snapshot import Activity, Message
from nmsviewer.gui.state.store import State
from nmsviewer.gui.text import worded
from nmsviewer.model import InputError
from nmsviewer.runtime.task import Cancelled, Task

_PROGRESS_SECONDS = 0.05
_NOTICEABLE_MS = 250
_PATIENCE_SECONDS = 0.2
_SLOW_SECONDS = 0.15


@dataclass
class _Job:
    work: Callable[[], Any]
    then: Callable[[Any], None]
    otherwise: Callable[[Exception], None]
    task: Task = field(default_factory=Task)
    reported_at: float = 0.0


class Worker(QObject):
    """Runs jobs on a thread. Results, progress and errors all arrive on the GUI thread.

    A command, such as opening or saving, uses a worker directly. What a panel shows is declared as
    a `Computation` instead, and the `Controller` gives that a worker.

    Args:
        title: What the status line calls the work, beside a button that cancels it.
        grace_ms: How long a superseded job may go on and deliver. Without this, nothing would be
            delivered until a drag ended.
        delay: Milliseconds to wait before each job, which leaves the processor to more urgent
            work. While jobs are slow, each request restarts the wait, so they run when a drag
            pauses.
        patient: Each request restarts the wait, even while jobs are quick.
        essential: Closing the window waits for the job, and does not cancel it.
        detached: Closing the window cancels the job and hardly waits, since a read may be stuck.
    """

    cancelled = Signal()
    progressed = Signal(object, object)
    stale = Signal(bool)
    """What was last delivered is out of date, and has been for long enough to notice."""
    _posted = Signal(object)

    def __init__(
        self,
        parent: QObject,
        state: State,
        title: str = "",
        *,
        grace_ms: int = 0,
        delay: int = 0,
        patient: bool = False,
        essential: bool = False,
        detached: bool = False,
    ) -> None:
        super().__init__(parent)
        self._state, self._title, self._essential = state, title, essential
        self._detached, self._patient = detached, patient
        state.workers.add(self)
        self._running: _Job | None = None
        self._waiting: _Job | None = None
        self._thread: Thread | None = None
        self._closed = self._slow = False
        self._grace = QTimer(self, singleShot=True, interval=grace_ms)
        self._grace.timeout.connect(self._abandon_running)
        self._delay = QTimer(self, singleShot=True, interval=delay)
        self._delay.setObjectName("delay")
        self._delay.timeout.connect(self._start)
        self._aging = QTimer(self, singleShot=True, interval=_NOTICEABLE_MS)
        self._aging.timeout.connect(lambda: self.stale.emit(True))
        self._posted.connect(self._call, Qt.ConnectionType.QueuedConnection)

    @property
    def busy(self) -> bool:
        return bool(self._running or self._waiting)

    def submit(
        self,
        work: Callable[[], Any],
        then: Callable[[Any], None],
        otherwise: Callable[[Exception], None] | None = None,
    ) -> None:
        """Run `work` in place of any earlier job. Give `then` what it returns, or each yield."""
        if self._closed:
            return
        self._waiting = _Job(work, then, otherwise or self.show_error)
        if not self._aging.isActive():
            self._aging.start()
        if not self._running:
            self._schedule()
        elif not self._grace.interval():
            self._abandon_running()
        elif not self._grace.isActive():
            self._grace.start()

    def show_error(self, error: Exception) -> None:
        """Show an error in the banner."""
        self._state.set(message=Message(describe(error)))

    def drop(self) -> None:
        """Forget all work: nothing more is delivered."""
        self._waiting = None
        self._abandon_running()
        self._catch_up()

    def cancel(self) -> None:
        """Drop all work, and emit `cancelled`."""
        self.drop()
        self.cancelled.emit()

    def close(self) -> None:
        """Take no more jobs, and drop the running one unless it is essential."""
        self._closed = True
        if not self._essential:
            self.drop()

    def join(self) -> None:
        """Wait for the running job to end."""
        if self._thread:
            self._thread.join(_PATIENCE_SECONDS if self._detached else None)
        self._running = None
        self._show("", 0, 0)

    def _abandon_running(self) -> None:
        if self._running:
            self._running.task.cancel()

    def _catch_up(self) -> None:
        if self._waiting:
            self._aging.start()
        else:
            self._aging.stop()
            self.stale.emit(False)

    def _deliver(self, callback: Callable[[Any], None], result: object) -> None:
        callback(result)
        self._catch_up()

    def _schedule(self) -> None:
        if not self._delay.interval():
            self._start()
        elif self._slow or self._patient or not self._delay.isActive():
            self._delay.start()

    def _start(self) -> None:
        job, self._waiting = self._waiting, None
        self._running = job
        self._show(self._title if job else "", 0, 0)
        if job:
            job.task.on_progress = partial(self._report, job)
            self._thread = Thread(
                target=self._run, args=(job,), name="nmsviewer-worker", daemon=self._detached
            )
            self._thread.start()

    def _run(self, job: _Job) -> None:
        start = time.monotonic()
        try:
            with job.task:
                result = job.work()
                for item in result if isinstance(result, Generator) else [result]:
                    job.task.check()
                    self._post(job, self._deliver, job.then, item)
            self._slow = time.monotonic() - start > _SLOW_SECONDS
        except Cancelled:
            pass
        except Exception as error:
            self._post(job, self._deliver, job.otherwise, error)
        finally:
            job.task.on_progress = None
            self._send(self._finish)

    def _finish(self) -> None:
        was_abandoned = self._running and self._running.task.stop[0]
        self._running = None
        self._grace.stop()
        if not (self._waiting and was_abandoned):  # the Cancel button is only for one long wait
            self._show("", 0, 0)
        if self._waiting:
            self._schedule()

    def _report(self, job: _Job, what: str, done: int, total: int) -> None:
        if self._title and time.monotonic() - job.reported_at > _PROGRESS_SECONDS:
            job.reported_at = time.monotonic()
            self._post(job, self._show, f"{self._title}: {what[:1].lower()}{what[1:]}", done, total)

    def _show(self, text: str, done: int, total: int) -> None:
        if self._title:
            self.progressed.emit(done, total)
            activities = {
                **self._state.now.activities,
                self: Activity(text, done, total, self.cancel),
            }
            self._state.set(activities={who: one for who, one in activities.items() if one.text})

    def _post(self, job: _Job, callback: Callable[..., None], *arguments: Any) -> None:
        def deliver() -> None:
            if not job.task.stop[0]:
                callback(*arguments)

        self._send(deliver)

    def _send(self, function: Callable[[], None]) -> None:
        if not (self._closed and self._detached):  # or the window may be gone
            self._posted.emit(function)

    @Slot(object)
    def _call(self, function: Callable[[], None]) -> None:
        function()


def close_workers(owner: QObject) -> None:
    """Stop all work under `owner`, and wait until no thread can touch it."""
    workers = owner.findChildren(Worker)
    for worker in workers:
        worker.close()
    for worker in workers:
        worker.join()


def describe(error: BaseException) -> str:
    """Return an error in the window's words. An unexpected one also prints its traceback."""
    if isinstance(error, InputError):
        return worded(error)
    if isinstance(error, MemoryError):
        return "There is not enough memory for that. What is open is unchanged."
    traceback.print_exception(error)
    first_line = str(error).partition("\n")[0]
    return (
        f"An unexpected error occurred ({type(error).__name__}: {first_line}). "
        "What is open is unchanged, and can still be saved."
    )
