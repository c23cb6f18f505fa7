"""The computations that several parts of the window follow: the metrics, and the step-through."""

from collections.abc import Mapping
from operator import attrgetter

from nmsviewer.evaluation import Run
from nmsviewer.gui.state.fields import Computation
from nmsviewer.gui.state.results import blaming
from nmsviewer.gui.state.snapshot import Snapshot
from nmsviewer.present.steps import StepSequence, StepView
from nmsviewer.suppression.steps import can_step


def _measure(now: Snapshot) -> Mapping[str, Run]:
    """Return the runs, once their metrics and PR curves are ready."""
    earlier = now[METRICS] or {}
    for side, run in reversed([*now.runs_in_scope.items()]):  # B's refusal matters more
        with blaming(side):
            run.evaluate_after(earlier.get(side))
    return now.runs_in_scope


def _subject(now: Snapshot) -> object:
    # A scene is another dataset at each move of the mouse, and its metrics must not blink.
    data = now.lesson if now.scene else now.loaded
    return data, now.dataset.classes, now.settings.only_classes


METRICS: Computation[Mapping[str, Run]] = Computation(
    _measure,
    attrgetter("runs_in_scope"),
    subject=_subject,
    when=lambda now: now.scope.truth is not None,
    grace_ms=1500,
    delay=40,
)


def why_no_metrics(now: Snapshot) -> str:
    """Return what to say in place of the metrics, if anything."""
    if now.dataset.truth is None:
        return "Metrics need ground truth."
    return "Working it out…" if now[METRICS.status].stale else ""


def is_stepping(now: Snapshot) -> bool:
    """Return whether the step-through is open, under a method that has steps."""
    return now.stepping and can_step(now.settings)


def _view_step(now: Snapshot) -> StepView:
    earlier = now[STEP_VIEW]
    if earlier and earlier.dataset is now.current and earlier.settings == now.settings:
        return earlier.sequence.at(now.step)
    return StepSequence(now.current, now.settings).at(now.step)


STEP_VIEW: Computation[StepView] = Computation(
    _view_step,
    attrgetter("current", "settings", "step"),
    subject=is_stepping,
    when=is_stepping,
    grace_ms=400,
)
