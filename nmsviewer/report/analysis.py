"""What a report is asked for, and the numbers that it needs."""

from dataclasses import dataclass, field
from typing import NamedTuple

from nmsviewer.deploy.tuning import tune
from nmsviewer.diagnosis.errors import Errors, list_errors
from nmsviewer.diagnosis.explanation import Explanation, explain_for
from nmsviewer.evaluation import Curve, Evaluation, prepare
from nmsviewer.evaluation.report import MetricsCache
from nmsviewer.model import METHODS, Array, Dataset, Goal, Notice, Outcome, Scoring, Settings
from nmsviewer.suppression import suppress_dataset
from nmsviewer.tuning.grid import Grid
from nmsviewer.tuning.sweep import Sweep, sweep_class
from nmsviewer.tuning.tune import Tuning


class Model(NamedTuple):
    """A model's candidates as they were loaded, and its settings, with classes as ids."""

    name: str
    dataset: Dataset
    settings: Settings


@dataclass(frozen=True, kw_only=True)
class Request:
    """All that decides what a report says."""

    model: Model
    scoring: Scoring
    goal: Goal = field(default_factory=Goal)
    """What the advice and the heat map serve."""
    tunes: bool = False
    """Each model is first tuned to `goal`, and reported at the result."""
    baseline: Model | None = None
    """A, where `model` is B. Both have been through `align`."""

    @property
    def models(self) -> list[Model]:
        """The model alone, or else A and B."""
        return [self.baseline, self.model] if self.baseline else [self.model]


class Scored(NamedTuple):
    """What ground truth tells of a model."""

    evaluation: Evaluation
    curve: Curve
    sweep: Sweep
    meets: Array | None
    """Which cells of `sweep` meet the floor, if there is one."""
    best: Settings
    """The thresholds that serve the goal best."""
    explanation: Explanation
    errors: Errors


@dataclass(frozen=True, eq=False)
class Result:
    """One model, at the settings that it is reported at."""

    model: Model
    dataset: Dataset
    """As `prepare` leaves it."""
    settings: Settings
    """For `dataset`, and tuned if the request asks for that."""
    outcome: Outcome
    notices: tuple[Notice, ...]
    tuning: Tuning | None
    scored: Scored | None
    """None without ground truth."""


def analyse(model: Model, request: Request) -> Result:
    """Return one model's result, after any tuning."""
    dataset, start, notices = prepare(model.dataset, model.settings)
    goal, scoring = request.goal, request.scoring
    tuning = tune(dataset, start, **vars(goal), **vars(scoring)) if request.tunes else None
    settings = tuning.settings if tuning else start
    scored = None if dataset.truth is None else _scored(dataset, settings, request, tuning)
    notices = (*dataset.notices, *notices, *(tuning.notices if tuning else ()))
    if scored:
        notices += scored.evaluation.notices
    notices = tuple(
        n for n in dict.fromkeys(notices) if not (n.heading or n.is_followed_by(model.settings))
    )
    outcome = (
        scored.explanation.diagnosis.outcome if scored else suppress_dataset(dataset, settings)
    )
    return Result(model, dataset, settings, outcome, notices, tuning, scored)


def _scored(
    dataset: Dataset, settings: Settings, request: Request, tuning: Tuning | None
) -> Scored:
    goal, scoring = request.goal, request.scoring
    if goal.constraint and not tuning:  # for the cells that meet the floor
        tuning = tune(dataset, settings, **vars(goal), **vars(scoring))
    metrics = MetricsCache().report(dataset, settings, scoring)
    make_grid = Grid.coarse if METHODS[settings.method].fuses else Grid.fine
    grid = tuning.grid if tuning else make_grid(dataset, settings)
    axis = {f"{grid.axis}s": grid.values} if grid.axis else {}
    sweep = sweep_class(dataset, grid.base, scoring, None, scores=grid.scores, **axis)
    meets = tuning.meets if tuning and goal.constraint else None
    best = tuning.settings if tuning else sweep.best(goal.target, settings)
    explanation = explain_for(goal, dataset, settings, scoring)
    errors = list_errors(dataset, explanation.diagnosis)
    return Scored(
        metrics.evaluation, metrics.curve(), sweep, meets, best or settings, explanation, errors
    )
