"""The metrics of the images in scope, for each side."""

from collections.abc import Mapping
from dataclasses import dataclass
from operator import attrgetter
from typing import Any

import numpy as np

from nmsviewer.evaluation import Evaluation
from nmsviewer.evaluation.report import MetricsCache, MetricsReport
from nmsviewer.gui.state.fields import Computation
from nmsviewer.gui.state.results import blaming
from nmsviewer.gui.state.snapshot import Setup, Snapshot


@dataclass(frozen=True, eq=False)
class Measured:
    """A side's report, and what it was made from."""

    setup: Setup
    report: MetricsReport
    cache: MetricsCache


def _measure(now: Snapshot) -> dict[str, Measured]:
    earlier, measured = now[METRICS] or {}, {}
    for side, setup in reversed(now.sides_in_scope.items()):  # B's refusal matters more
        cache = earlier[side].cache if side in earlier else MetricsCache()
        with blaming(side):
            measured[side] = Measured(setup, cache.report(*setup), cache)
    return measured


def _subject(now: Snapshot) -> object:
    # A scene is another dataset at each move of the mouse, and its metrics must not blink.
    data = now.lesson if now.scene else now.loaded
    return data, now.dataset.classes, now.settings.only_classes


METRICS: Computation[dict[str, Measured]] = Computation(
    _measure,
    attrgetter("sides_in_scope"),
    subject=_subject,
    when=lambda now: now.scope.truth is not None,
    grace_ms=1500,
    delay=40,
)


def metrics_of(evaluation: Evaluation, label: int | None) -> Mapping[str, Any]:
    """Return the metrics of one class or, with None, of all. Undefined ones are None."""
    if label is None:
        return evaluation.metrics
    values = {name: of_class[label].item() for name, of_class in evaluation.per_class.items()}
    return {name: None if np.isnan(value) else value for name, value in values.items()}


def why_no_metrics(now: Snapshot) -> str:
    """Return what to say in place of the metrics, if anything."""
    if now.dataset.truth is None:
        return "Metrics need ground truth."
    return "Working it out…" if now[METRICS.status].stale else ""
