"""Fields that a part of the window adds to the state: a choice, or a result that is computed.

A panel declares what it shows, and follows it like any field of `Snapshot`:

    KEPT = Computation(
        lambda now: suppress_dataset(now.dataset, now.settings),
        inputs=attrgetter("dataset", "settings"),
    )
    self.follow(lambda now: self.draw(now[KEPT]), KEPT)

The `Controller` computes `KEPT` on a worker while that panel is visible, and again whenever the
inputs change.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from operator import attrgetter
from typing import TYPE_CHECKING, Any, Generic, TypeVar

if TYPE_CHECKING:
    from nmsviewer.gui.state.snapshot import Snapshot

T = TypeVar("T")
Selector = Callable[["Snapshot"], object]
"""Picks a value out of a snapshot. Values are compared by `==`, so they hold no bare array."""


def _always(now: "Snapshot") -> bool:
    return True


class Field(Generic[T]):
    """A value that `now[field]` reads, and `state.set({field: value})` writes.

    It goes back to `default` when its `subject` changes. A selected error, for example, is
    forgotten with its dataset.
    """

    def __init__(self, default: T, subject: Selector = _always) -> None:
        self.default, self.subject = default, subject

    def differ(self, old: T, new: T) -> bool:
        """Return whether a change from `old` to `new` is one that watchers must hear of."""
        return old != new


@dataclass(frozen=True)
class WorkStatus:
    """How far a `Computation` has got."""

    inputs: object = None
    """The inputs that it was last started with, or None if it has not been started."""
    waiting: bool = False
    """No value has come for `inputs` yet. Any value on show is for earlier ones."""
    stale: bool = False
    """The wait has been long enough to notice."""
    cancelled: bool = False
    problem: str = ""
    """Why it failed."""

    def in_words(self, busy: str, idle: str = "") -> str:
        """Return why there is no value: a cancellation or a failure, or else `busy` or `idle`."""
        if self.cancelled:
            return "Cancelled. Change a setting to go on."
        return self.problem or (busy if self.waiting else idle)


class Computation(Field[T | None]):
    """A field whose value follows from the rest of the snapshot. It is None until it is computed.

    Args:
        compute: A pure function, run on a worker. It may yield ever fuller values, and may read
            its own last value from the snapshot, to reuse parts of that.
        inputs: All that the value depends on. The old value stays on show until the new one comes.
        subject: What the value is about. The old value is dropped at once when this changes.
        when: Whether there is anything to compute.
        quiet: A failure is only noted in `status`, and not shown in the banner.
        title, grace_ms, delay, patient: As for `Worker`.
    """

    def __init__(
        self,
        compute: Callable[["Snapshot"], T | Iterator[T]],
        inputs: Selector,
        *,
        subject: Selector = attrgetter("dataset"),
        when: Selector = _always,
        quiet: bool = False,
        title: str = "",
        grace_ms: int = 0,
        delay: int = 0,
        patient: bool = False,
    ) -> None:
        super().__init__(None, subject)
        self.compute, self.inputs, self.when, self.quiet = compute, inputs, when, quiet
        self.title, self.delay, self.patient = title, delay, patient
        self.grace_ms = grace_ms
        self.status = Field(WorkStatus(), subject)
        """Setting it to `WorkStatus()` starts the computation again."""

    def differ(self, old: T | None, new: T | None) -> bool:
        return old is not new  # results hold arrays, which `!=` cannot compare


def on_request(
    compute: Callable[["Snapshot"], T | Iterator[T]], request: Field[Any], title: str
) -> Computation[T]:
    """Declare a computation that a button starts, by setting `request` to a new object.

    The value and the work are dropped when `request` changes, or goes back to None.
    """

    def requested(now: "Snapshot") -> object:
        return now[request]

    return Computation(compute, requested, subject=requested, when=requested, title=title)
