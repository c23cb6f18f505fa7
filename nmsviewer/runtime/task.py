"""Progress and cancellation, kept out of the signatures of the pure functions.

A caller wraps long work in `with Task(on_progress):`. The work calls `report` now and then, and
hands `current().stop` to compiled loops, which cannot call back.
"""

from collections.abc import Callable
from contextvars import ContextVar
from typing import Self

import numpy as np


class Cancelled(Exception):
    """The work was called off."""


class Task:
    """A context in which long work reports its progress and can be cancelled."""

    def __init__(self, on_progress: Callable[[str, int, int], None] | None = None) -> None:
        self.on_progress = on_progress
        self.stop = np.zeros(1, np.uint8)

    def __enter__(self) -> Self:
        self._token = _current.set(self)
        return self

    def __exit__(self, *_: object) -> None:
        _current.reset(self._token)

    def cancel(self) -> None:
        """Ask the work to stop. Any thread may."""
        self.stop[0] = 1

    def check(self) -> None:
        """Raise `Cancelled` if the work was asked to stop."""
        if self.stop[0]:
            raise Cancelled


_current: ContextVar[Task | None] = ContextVar("task", default=None)


def current() -> Task:
    """Return the task that was entered last, or one that nobody watches."""
    return _current.get() or Task()


def without_progress() -> Task:
    """Return the current task without its progress, for a step that itself counts as progress."""
    quiet = Task()
    quiet.stop = current().stop
    return quiet


def report(what: str, done: int, total: int) -> None:
    """Tell whoever is watching how far `what` has come. Raises `Cancelled` if they gave up."""
    if task := _current.get():
        task.check()
        if task.on_progress:
            task.on_progress(what, done, total)
