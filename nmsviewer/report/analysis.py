"""What a report is asked for, and the numbers that it needs."""

from dataclasses import dataclass, field
from typing import NamedTuple

from nmsviewer.deploy.tuning import tune_for
from nmsviewer.diagnosis.errors import Errors, list_errors
from nmsviewer.diagnosis.explanation import Explanation, explain_run
from nmsviewer.evaluation import Run
from nmsviewer.model import METHODS, Array, Goal, Settings
from nmsviewer.tuning.grid import Grid
from nmsviewer.tuning.sweep import Sweep, sweep_grid
from nmsviewer.tuning.tune import Tuning


@dataclass(frozen=True)
class ReportRequest:
    """All that decides what a report says."""

    runs: list[Run]
    """One model, or else A and B, with one scoring and datasets that have been through `align`."""
    goal: Goal = field(default_factory=Goal)
    """What the advice and the heat map serve."""
    tunes: bool = False
    """Each model is first tuned to `goal`, and reported at the result."""


class Scored(NamedTuple):
    """What ground truth tells of a model, beside its metrics."""

    sweep: Sweep
    meets: Array | None
    """Which cells of `sweep` meet the floor, if there is one."""
    best: Settings
    """The thresholds that serve the goal best."""
    explanation: Explanation
    errors: Errors


class Reported(NamedTuple):
    """One model in a report."""

    start: Run
    run: Run
    """`start`, or the tuned run if the request asks for tuning."""
    tuning: Tuning | None
    scored: Scored | None
    """None without ground truth."""


def analyse(start: Run, request: ReportRequest) -> Reported:
    """Return one model's results, after any tuning."""
    goal = request.goal
    if start.dataset.truth is None and not request.tunes:
        return Reported(start, start, None, None)
    # Even where the report does not tune, the search tells which cells meet a floor.
    tuning = tune_for(start, goal) if request.tunes or goal.limits else None
    run = start.changed(tuning.settings, tuning.scoring) if tuning and request.tunes else start
    make_grid = Grid.coarse if METHODS[run.settings.method].fuses else Grid.fine
    sweep = sweep_grid(run, tuning.grid if tuning else make_grid(run.dataset, run.settings))
    sweep = sweep.with_cost(goal)
    best = tuning or sweep.star(goal.target, run.settings) or run
    meets = tuning.meets if tuning and goal.limits else None
    scored = Scored(sweep, meets, best.settings, explain_run(run, goal), list_errors(run))
    return Reported(start, run, tuning if request.tunes else None, scored)
