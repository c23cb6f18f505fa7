"""Tuning for a goal, among the settings that its export target can run."""

from dataclasses import replace

from nmsviewer import deploy
from nmsviewer.evaluation import prepare
from nmsviewer.model import Dataset, Goal, Notice, Scoring, Settings
from nmsviewer.model.goal import CONFIDENCE
from nmsviewer.model.settings import EvalCap
from nmsviewer.tuning.tune import Tuning, tune_thresholds


def tune(
    dataset: Dataset,
    settings: Settings | None = None,
    *,
    min_precision: float | None = None,
    min_recall: float | None = None,
    count: bool = False,
    each_class: bool = False,
    confidence: float | None = CONFIDENCE,
    per_class: bool = False,
    for_: str | None = None,
    protocol: str = "coco",
    match_iou: float = 0.5,
    eval_cap: EvalCap = "auto",
    clip: bool | None = None,
    ap_over: str = "all",
) -> Tuning:
    """Return the score threshold and NMS IoU (or the method's own axis) that serve a goal best.

    The goal is the best F1; at a floor on precision or recall, the best of the other; or with
    `count` the least count error. A floor holds on new images with the probability `confidence`,
    and with `each_class` for every class. `per_class` gives common classes their own scores.
    The other `settings` stay in force, as far as the export target `for_` can run them.
    Scoring is as in `evaluate`.
    """
    goal = Goal(
        min_precision=min_precision,
        min_recall=min_recall,
        count=count,
        each_class=each_class,
        confidence=confidence,
        per_class=per_class,
        for_=for_,
    )
    scoring = Scoring(
        protocol=protocol, match_iou=match_iou, eval_cap=eval_cap, clip=clip, ap_over=ap_over
    )
    return tune_for(dataset, settings, scoring, goal)


def tune_for(dataset: Dataset, settings: Settings | None, scoring: Scoring, goal: Goal) -> Tuning:
    """Like `tune`, given its options as a `Scoring` and a `Goal`."""
    dataset, settings, absent = prepare(dataset, settings)
    settings, scoring, goal, changed = fitted_to_target(dataset, settings, scoring, goal)
    tuning = tune_thresholds(dataset, settings, scoring, goal)
    return replace(tuning, notices=(*absent, *changed))


def fitted_to_target(
    dataset: Dataset, settings: Settings, scoring: Scoring, goal: Goal
) -> tuple[Settings, Scoring, Goal, tuple[Notice, ...]]:
    """Return the settings, scoring and goal as `goal.for_` can run them, and what had to change."""
    if goal.for_ is None:
        return settings, scoring, goal, ()
    fitted = deploy.runnable(goal.for_, dataset, settings, scoring, goal)
    return fitted.settings, fitted.scoring, fitted.goal, fitted.notices
