"""Tuning for a goal, among the settings that its export target can run."""

from dataclasses import replace

from nmsviewer import deploy
from nmsviewer.evaluation import Run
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
    max_fp_per_image: float | None = None,
    max_fp_per_hour: float | None = None,
    miss_cost: float | None = None,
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
    by: str | None = None,
) -> Tuning:
    """Return the score threshold and NMS IoU (or the method's own axis) that serve a goal best.

    The goal is the best F1, unless a limit, `miss_cost` or `count` sets another. Limits combine.
    The other settings stay.

    Args:
        dataset: What `load` returns, with ground truth.
        settings: The settings to start from. By default, those of the model's framework.
        min_precision: Aim for the best recall at this precision or more.
        min_recall: Aim for the best precision at this recall or more.
        max_fp_per_image: Aim for the best recall with at most this many FP in the mean image.
        max_fp_per_hour: The same for an hour of a video.
        miss_cost: Aim for the least `fp + miss_cost * fn`.
        count: Aim for the least count error in an image.
        each_class: Hold the floor for every class, and not only pooled.
        confidence: Hold the floor on new images with this probability; with None, on these alone.
        per_class: Give common classes their own score thresholds.
        for_: Search only what this target of `export` can run.
        protocol, match_iou, eval_cap, clip, ap_over: As in `evaluate`.
        by: A tag. The limits must hold for each of its values, whose metrics are in `slices`.

    Returns:
        The `settings`, their `metrics`, whether the floor is `met`, and a `summary` in words.

    Example:
        >>> tuned = nv.tune(dataset, min_precision=0.8)
        >>> tuned.met, tuned.metrics["precision"] >= 0.8
        (True, True)
    """
    goal = Goal(
        min_precision=min_precision,
        min_recall=min_recall,
        max_fp_per_image=max_fp_per_image,
        max_fp_per_hour=max_fp_per_hour,
        miss_cost=miss_cost,
        count=count,
        each_class=each_class,
        confidence=confidence,
        per_class=per_class,
        for_=for_,
    )
    scoring = Scoring(
        protocol=protocol, match_iou=match_iou, eval_cap=eval_cap, clip=clip, ap_over=ap_over, by=by
    )
    return tune_for(Run(dataset, settings, scoring), goal)


def tune_for(run: Run, goal: Goal) -> Tuning:
    """Like `tune`, from the settings of a run."""
    start, goal, changed = fitted_to_target(run, goal)
    return replace(tune_thresholds(start, goal), notices=(*run.notices, *changed))


def fitted_to_target(run: Run, goal: Goal) -> tuple[Run, Goal, tuple[Notice, ...]]:
    """Return the run and the goal as the target `goal.for_` runs them, and what had to change."""
    if goal.for_ is None:
        return run, goal, ()
    fitted = deploy.runnable(goal.for_, run.loaded, run.settings, run.scoring, goal)
    return run.changed(fitted.settings, fitted.scoring), fitted.goal, fitted.notices
