"""The metrics of the images in scope, for each side."""

from collections.abc import Mapping
from operator import attrgetter

from nmsviewer.evaluation import Run
from nmsviewer.gui.state.fields import Computation
from nmsviewer.gui.state.results import blaming
from nmsviewer.gui.state.snapshot import Snapshot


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
