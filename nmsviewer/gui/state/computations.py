"""What several parts of the window follow: the metrics, the step-through and the sliders."""

from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from operator import attrgetter
from typing import NamedTuple

import numpy as np

from nmsviewer.evaluation import MatchStatus, Run
from nmsviewer.gui.state.fields import Computation
from nmsviewer.gui.state.results import blaming
from nmsviewer.gui.state.snapshot import Snapshot
from nmsviewer.model import PARAMETERS, Array, Settings
from nmsviewer.present.steps import StepSequence, StepView
from nmsviewer.runtime import task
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


BY_CLASS = {"score": "class_score", "iou": "class_iou"}
"""The thresholds that a class can have its own of, and the settings that hold those."""
_POINTS = 21


def owner_of(now: Snapshot, name: str) -> int | None:
    """Return the id of the class whose own threshold a slider moves, or None for the shared one."""
    if name not in BY_CLASS:
        return None
    counting = [*now.settings.only_classes] or now.dataset.classes.ids
    has_own = len(counting) == 1 and counting[0] in getattr(now.settings, BY_CLASS[name])
    return counting[0] if has_own or now.class_filter is not None else None


def threshold_of(now: Snapshot, name: str) -> float:
    """Return a slider's value: the chosen class's own threshold, or else the shared one."""
    shared, owner = float(getattr(now.settings, name) or 0), owner_of(now, name)
    return shared if owner is None else getattr(now.settings, BY_CLASS[name]).get(owner, shared)


def with_threshold(now: Snapshot, name: str, value: float) -> Settings:
    """Return the settings with a slider at `value`. A class at the shared value has no own one."""
    settings, owner = now.settings, owner_of(now, name)
    if owner is None:
        return replace(settings, **{name: value})  # type: ignore[arg-type]
    own = {**getattr(settings, BY_CLASS[name]), owner: value}
    if value == getattr(settings, name):
        del own[owner]
    return replace(settings, **{BY_CLASS[name]: own})  # type: ignore[arg-type]


def span_of(now: Snapshot, name: str) -> tuple[float, float]:
    """Return the two ends of a slider. That of the score covers logits and percentages too."""
    if name != "score":
        return PARAMETERS[name].span
    scores = now.loaded.candidates.scores
    return float(scores.min(initial=0)), float(scores.max(initial=1))


class Forecast(NamedTuple):
    """Counts in the image on show, at even steps from one end of a slider to the other."""

    kept: Array
    missed: Array | None
    false: Array | None


def _forecast(name: str, now: Snapshot) -> Forecast:
    truth, rows = now.current.truth, []
    low, high = span_of(now, name)
    # Most candidates score next to nothing, and the slower methods would take long over them.
    for value in np.linspace(low, high, _POINTS).clip(low + (high - low) / 100).round(3).tolist():
        task.current().check()
        run = Run(now.current, with_threshold(now, name, value), now.scoring_in_force)
        rows.append([len(run.outcome.keep)])
        if truth is not None:
            rows[-1] += [run.matches.missed.sum(), (run.matches.status == MatchStatus.FP).sum()]
    kept, *errors = np.transpose(rows)
    return Forecast(kept, *(errors or (None, None)))


def _forecast_of(name: str) -> Computation[Forecast]:
    def inputs(now: Snapshot) -> object:
        fixed = dict(vars(now.settings))
        if (owner := owner_of(now, name)) is None:
            del fixed[name]
        else:
            fixed[BY_CLASS[name]] = {**fixed[BY_CLASS[name]], owner: None}
        return now.current, fixed, now.scoring_in_force

    def applies(now: Snapshot) -> bool:
        is_still = now.workspace == "photo" and now.result and not (now.playing or now.review)
        return bool(is_still) and name in now.settings.parameters

    compute = partial(_forecast, name)
    return Computation(compute, inputs, when=applies, quiet=True, delay=120, patient=True)


FORECASTS = {name: _forecast_of(name) for name in PARAMETERS}
