"""Settings as code for a target: fitted so that the code keeps what they promise, or refused."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from nmsviewer.deploy.numbering import (
    classes_in,
    has_id,
    merged_in_model,
    number_classes,
    with_saved_indices,
)
from nmsviewer.deploy.targets import Limitation, Refusal, Target, simplified, target_for
from nmsviewer.evaluation import Run, prepare
from nmsviewer.model import Classes, Dataset, Goal, Notice, Scoring, Settings
from nmsviewer.model.defaults import classes_that_count, scoring_for, starting_settings
from nmsviewer.model.goal import metric_noun
from nmsviewer.model.settings import PRESETS
from nmsviewer.model.slices import describe_where, only_in
from nmsviewer.model.text import format_metric, join_first
from nmsviewer.suppression.inputs import check_settings
from nmsviewer.tuning.standing import Tally, meets_goal
from nmsviewer.tuning.tune import Tuning, tune_thresholds
from nmsviewer.tuning.verdict import judgement

_FIGURES = {"precision": "precision", "recall": "recall", "F1": "F1", "AP": "AP of its kept boxes"}
_LACKS_SCORES = "the target has no score thresholds by class"
_CANNOT_PROMISE = "on this data those given do not meet the goal"


@dataclass(frozen=True)
class Fitted:
    """Settings that a target can run, and how to score them as it runs them."""

    settings: Settings
    """The settings, which know each class by its id in `classes`."""
    classes: Classes
    scoring: Scoring
    goal: Goal
    notices: tuple[Notice, ...]
    metrics: dict[str, Any] | None = None
    """The figures of the exported code, where the data tells them."""


def runnable(
    name: str, dataset: Dataset, settings: Settings, scoring: Scoring, goal: Goal
) -> Fitted:
    """Return a start and a goal from which tuning finds only what the target can run."""
    return _runnable(target_for(name, settings, dataset, goal), dataset, settings, scoring, goal)


def fit(
    target: Target,
    settings: Settings,
    dataset: Dataset | None,
    scoring: Scoring,
    goal: Goal,
    *,
    may_tune: bool = True,
) -> Fitted:
    """Return the settings for the target's code, tuned again if they must be to meet the goal.

    Raises `Refusal` if a chosen setting cannot be expressed, or if the goal cannot be met.
    """
    if dataset is None:
        classes = classes_in(settings)
        settings, absent = settings.resolved(classes)
    else:
        _, settings, absent = prepare(dataset, settings)
        classes = dataset.classes
    scored = dataset if dataset and dataset.truth is not None else None
    fitted, lost = target.nearest(settings)
    loses_scores = any("class_score" in one.changes for one in lost)
    may_refit_scores = bool(scored and may_tune and goal.per_class)
    if chosen := [one for one in lost if _is_chosen(one, settings, dataset, may_refit_scores)]:
        raise _refusal(target, f"{target.title} cannot express {_listed(chosen)}")
    _check_classes(target, fitted, classes)
    notices = (*absent, *_notes(target, lost))
    if scored is None:
        cause = f"{target.title} cannot express {_listed(lost)}" if lost else target.unlike_ours
        if scoring.clip and target.clips == "never":
            cause = cause or f"The code for {target.title} does not clip its boxes to the image"
        if goal.limits and cause:
            raise _refusal(target, f"{cause}, and with no ground truth the floor cannot be checked")
        return Fitted(fitted, classes, scoring, goal, notices)

    start = _runnable(target, scored, fitted, scoring, goal)
    run, as_given = Run(scored, fitted, start.scoring), Run(scored, settings, scoring)
    if loses_scores or (goal.limits and not meets_goal(run, goal)):
        if not may_tune:
            cause = judgement(
                Tally(run, goal), f"With these thresholds, the code for {target.title}"
            )[0]
            if meets_goal(as_given, goal):
                raise _refusal(target, cause.rstrip("."))
            advice = "Leave out the thresholds to have them tuned for the goal."
            raise Refusal(f"{cause} Nothing was exported. {advice}")
        tuning = tune_thresholds(run.changed(start.settings), start.goal)
        if not tuning.met:
            cause = tuning.sentences[0].rstrip(".")
            if meets_goal(as_given, goal):
                raise _refusal(target, f"The goal cannot be met in {target.title}. {cause}")
            raise Refusal(f"{cause}. Nothing was exported.")
        fitted = simplified(tuning.settings)
        why = _LACKS_SCORES if loses_scores else _CANNOT_PROMISE
        cause = f"The thresholds were tuned again for {start.goal}, since {why}. "
        cause += tuning.sentences[0]
        still_lost = [one for one in lost if "class_score" not in one.changes]
        notices = (*absent, *_notes(target, still_lost), Notice(cause, code="tuned_again"))
    notices += tuple(notice for notice in start.notices if notice.code == "not_clipped")
    result = Fitted(fitted, classes, run.scoring, start.goal, notices)
    if target.unlike_ours:
        return result
    # The code returns no box under its score threshold, so none counts towards its AP.
    run = Run(scored, fitted, replace(run.scoring, ap_over="kept"))
    if target.clips == "always" and fitted.has_filters:
        run = _clipped_before_filters(run)
        if goal.limits and not meets_goal(run, goal):
            raise Refusal(
                f"{target.title} clips a box before its size and centre can be tested, and then "
                f"misses the goal ({goal}). The targets onnx, opencv and torchvision test it first"
            )
    metrics = goal.with_cost(run.evaluation.metrics)
    return replace(result, notices=(*notices, _figures(run, goal)), metrics=metrics)


def _clipped_before_filters(run: Run) -> Run:
    """Return the run in which `min_size` and `zone` test the kept boxes once they are clipped."""
    unfiltered = run.changed(run.settings.unfiltered())
    kept = replace(run.loaded, candidates=unfiltered.kept.clipped(run.dataset.image_sizes))
    return Run(kept, Settings(method="none", score=-1).counting_as(run.settings), run.scoring)


def _runnable(
    target: Target, dataset: Dataset, settings: Settings, scoring: Scoring, goal: Goal
) -> Fitted:
    if goal.limits and target.unlike_ours:
        raise Refusal(f"{target.unlike_ours}, so no floor can be promised")
    fitted, lost = target.nearest(settings)
    _check_classes(target, fitted, dataset.classes)
    notices = _notes(target, lost)
    if (goal.per_class or goal.each_class) and not _has_class_scores(target, fitted, dataset):
        cause = f"With these settings, {target.title} has one score threshold for all classes"
        if goal.each_class:
            raise Refusal(f"{cause}, so it cannot hold a floor for each")
        goal, notices = replace(goal, per_class=False), (*notices, Notice(cause, code="limitation"))
    if target.clips == "always":
        if scoring.clip is False and scoring_for(dataset, Scoring()).clip:
            cause = f"{target.title} clips its boxes to the image, so score them with clipping"
            raise Refusal(cause)
        scoring = replace(scoring, clip=True)
    elif target.clips == "never" and scoring_for(dataset, scoring).clip:
        cause = (
            f"The code for {target.title} does not clip its boxes, so they are scored unclipped."
        )
        scoring, notices = (
            replace(scoring, clip=False),
            (*notices, Notice(cause, code="not_clipped")),
        )
    fitted = replace(fitted, iou=settings.iou) if fitted.method == "none" else fitted
    return Fitted(fitted, dataset.classes, scoring, replace(goal, for_=target.name), notices)


def _is_chosen(
    lost: Limitation, settings: Settings, dataset: Dataset | None, may_refit_scores: bool
) -> bool:
    """Return whether the user chose a lost setting. Defaults and tunable scores may change."""
    if may_refit_scores and set(lost.changes) == {"class_score"}:
        return False
    # Without data, the settings may have started from the preset that candidates can bring.
    own = PRESETS["Ultralytics predict"]
    if dataset is not None:
        own = replace(starting_settings(dataset), only_classes=classes_that_count(dataset))
        if dataset.origin and dataset.origin.nms_free and "method" in lost.changes:
            return True
    defaults = vars(Settings()), vars(own)
    return any(vars(settings)[name] not in [one[name] for one in defaults] for name in lost.changes)


def _has_class_scores(target: Target, settings: Settings, dataset: Dataset) -> bool:
    ids = dataset.classes.ids
    trial = replace(settings, class_score={id: 1 / (k + 2) for k, id in enumerate(ids)})
    return not any("class_score" in one.changes for one in target.nearest(trial)[1])


def _check_classes(target: Target, settings: Settings, classes: Classes) -> None:
    """Refuse classes that were merged at loading, if the target would suppress them apart."""
    grouped = replace(settings, groups=[[0, 1]], only_classes=())
    if (merged := merged_in_model(settings, classes)) and not target.nearest(grouped)[0].groups:
        names = join_first(classes.by_id[id].name or id for id in merged)
        raise Refusal(
            f"Several of the model's classes count as {names}, and {target.title} cannot suppress "
            "them as one. torchvision, OpenCV and ONNX can; or make NMS agnostic, with "
            f"`nmsviewer tune --for {target.name} --classes agnostic`"
        )


def _listed(lost: list[Limitation]) -> str:
    return " or ".join(one.what for one in lost)


def _notes(target: Target, lost: list[Limitation]) -> tuple[Notice, ...]:
    texts = (f"{target.title} cannot express {one.what}: {one.instead}." for one in lost)
    return tuple(Notice(text, code="limitation") for text in texts)


def _figures(run: Run, goal: Goal) -> Notice:
    metrics, dataset = goal.with_cost(run.evaluation.metrics), run.dataset
    shown = (
        f"{title} {format_metric(metrics[name], 4)}"
        for name, title in (_FIGURES | {name: metric_noun(name) for name in goal.metrics}).items()
        if metrics[name] is not None
    )
    data = "this data"
    if only_in(dataset):
        some = f"{len(dataset):,} of {len(dataset.unfiltered):,} images"
        data = f"the {some} with {describe_where(dataset.where)},"
    sentences = [f"On {data} the export has {', '.join(shown)}."]
    if goal.limits:
        sentences.append(f"It meets the floor of the goal ({goal}){Tally(run, goal).place}.")
    if run.scoring.clip:
        sentences.append("The code clips its boxes to the image, and the truth was clipped too.")
    return Notice(" ".join(sentences), code="export_figures")


def _refusal(target: Target, cause: str) -> Refusal:
    advice = f"`nmsviewer tune --for {target.name}` searches only what it can run."
    return Refusal(f"{cause}. Nothing was exported. {advice}")


@dataclass(frozen=True)
class Export:
    """The result of `export`."""

    code: str
    notices: tuple[Notice, ...]
    """The defaults that the target changes, the code's figures, and how classes are numbered."""
    settings: Settings
    """What the code really does, with the data's class ids."""
    metrics: dict[str, Any] | None = None
    """What `evaluate` gives for the code, with AP over its kept boxes, if there is ground truth."""


def export(
    target: str,
    settings: Settings | Tuning | None = None,
    dataset: Dataset | None = None,
    scoring: Scoring | None = None,
    *,
    goal: Goal | None = None,
    may_tune: bool = True,
) -> Export:
    """Return the settings as code for a target, or raise if the code would not keep their promise.

    Args:
        target: "ultralytics", "torchvision", "opencv", "onnx", "mmdetection", "deepstream" or
            "sahi".
        settings: The settings, or a result of `tune`, which brings its goal and scoring.
        dataset: Tells the model's head, input size and class indices. With ground truth, the code
            is scored, and thresholds that miss the goal are tuned again.
        scoring, goal, may_tune: Internal: as the command line and the window have them.

    Returns:
        The `code`, the `settings` that it really runs, their `metrics`, and `notices`.

    Raises:
        InputError: The target cannot express a chosen setting, or cannot meet the goal.

    Example:
        >>> "IOU = 0.6" in nv.export("opencv", nv.Settings(iou=0.6)).code
        True
    """
    if isinstance(tuning := settings, Tuning):
        if not tuning.met:
            raise Refusal(f"The goal was not met. {tuning.sentences[0]}")
        scoring, goal = scoring or tuning.scoring, goal or tuning.goal
    given = settings.settings if isinstance(settings, Tuning) else settings
    given = check_settings(given or (starting_settings(dataset) if dataset else None))
    chosen = target_for(target, given, dataset, goal := goal or Goal())
    fitted = fit(chosen, given, dataset, scoring or Scoring(), goal, may_tune=may_tune)
    classes = with_saved_indices(fitted.classes, given)
    typed = [] if dataset else given.class_keys
    numbered, legend, lacking = number_classes(fitted.settings, classes, chosen.knows, typed)
    texts = [*chosen.caveats(fitted.settings), *filter(None, [chosen.unlike_ours])]
    caveats = (Notice(f"{text}.", code="export_caveat") for text in texts)
    only_named = {c.id: c.name for c in classes.by_id.values() if not has_id(c)}
    clip = (scoring_for(dataset, fitted.scoring) if dataset else fitted.scoring).clip
    write = partial(chosen.write, clip=clip) if chosen.clips == "if asked" else chosen.write
    return Export(
        write(numbered, legend),
        (*fitted.notices, *caveats, *lacking),
        fitted.settings.map_classes(lambda id: [only_named.get(id, id)]),
        fitted.metrics,
    )
