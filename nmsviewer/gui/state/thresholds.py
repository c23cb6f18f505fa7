"""What a slider stands for, which is the chosen class's own threshold, and what moving it does."""

from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from nmsviewer.evaluation import MatchStatus, Run
from nmsviewer.gui.state.fields import Computation
from nmsviewer.gui.state.snapshot import Snapshot
from nmsviewer.model import PARAMETERS, Array, Settings
from nmsviewer.runtime import task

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
    """Return the value that is in force for the classes on show."""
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


def _declare(name: str) -> Computation[Forecast]:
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


FORECASTS = {name: _declare(name) for name in PARAMETERS}
