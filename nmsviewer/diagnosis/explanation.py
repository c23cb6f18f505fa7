"""The errors of a run: their causes, what mending each would gain, and what to try first."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from nmsviewer.diagnosis.dropouts import count_dropouts
from nmsviewer.diagnosis.gains import Gains, gains_by_cause
from nmsviewer.diagnosis.remedies import CLIP, Trials, seam_changes
from nmsviewer.evaluation import Run
from nmsviewer.model import METHODS, Array, Dataset, Goal, Notice, Scoring, Settings
from nmsviewer.model.defaults import starting_settings
from nmsviewer.model.goal import metric_noun
from nmsviewer.model.settings import EvalCap, parameter_noun
from nmsviewer.model.text import (
    ShowsItself,
    format_metric,
    format_threshold,
    join_with_and,
    pluralize,
)
from nmsviewer.runtime import task
from nmsviewer.tuning.grid import Grid, grid_counts
from nmsviewer.tuning.standing import Standing

LEAST_GAIN = 0.002
"""A change that improves the goal's metric by less than this is not worth suggesting."""

_OF_THE_DETECTOR = ("localisation", "wrong_class", "taken", "no_candidate")
_ADVICE = {  # with a change that helps, and with none
    "no floor": (
        "for a better {metric}, first {change} ({effect})",
        "no single change that was tried does much for {metric}",
    ),
    "floor met": (
        "for a better {metric} within {floor}, first {change} ({effect})",
        "no single change that was tried does much for {metric} within {floor}",
    ),
    "no margin": (
        "to meet {floor} on new images too, first {change} ({effect})",
        "these settings meet {floor}, but the images are too few for a margin on new ones",
    ),
    "floor missed": (
        "to meet {floor}, first {change} ({effect})",
        "no single change that was tried meets {floor}",
    ),
}


@dataclass(frozen=True)
class Suggestion:
    """One change that was run on all the images, and served the goal best."""

    title: str
    settings: Settings
    scoring: Scoring
    before: Standing
    after: Standing


@dataclass(frozen=True, eq=False, repr=False)
class Explanation(ShowsItself):
    """Why objects are missed and false positives appear."""

    summary: str
    """One sentence: how many misses are due to NMS, the score and the detector, and what to try."""
    misses: dict[str, int]
    """A count for each cause. They add up to `fn`."""
    false_positives: dict[str, int]
    """A count for each cause. They add up to `fp`."""
    dropouts: dict[str, int] | None
    """The misses of objects that were found in the frame before, by cause. None without tracks."""
    gains: Gains
    notices: tuple[Notice, ...]
    suggestion: Suggestion | None
    """Internal: the change that `summary` speaks of."""


def explain(
    dataset: Dataset,
    settings: Settings | None = None,
    *,
    protocol: str = "coco",
    match_iou: float = 0.5,
    eval_cap: EvalCap = "auto",
    clip: bool | None = None,
    ap_over: str = "all",
) -> Explanation:
    """Suppress the candidates, and return the causes of the misses and false positives.

    Args:
        dataset: What `load` returns, with ground truth.
        settings: The settings of NMS. By default, those of the model's framework.
        protocol, match_iou, eval_cap, clip, ap_over: As in `evaluate`.

    Returns:
        A `summary` in one sentence, the `misses` and `false_positives` by cause, and the `gains`
        in mAP and recall of mending each cause.

    Example:
        >>> misses = nv.explain(dataset).misses
        >>> sum(misses.values()) == nv.evaluate(dataset).metrics["fn"]
        True
    """
    scoring = Scoring(
        protocol=protocol, match_iou=match_iou, eval_cap=eval_cap, clip=clip, ap_over=ap_over
    )
    return explain_run(Run(dataset, settings, scoring), Goal())


def explain_run(run: Run, goal: Goal) -> Explanation:
    """Like `explain`, with a suggestion that serves `goal`. That takes ten runs or more."""
    trials, diagnosis, best = Trials(run, goal), run.diagnosis, None
    misses, false_positives, tp = diagnosis.misses, diagnosis.false_positives, trials.before.tp
    fn, fp = sum(misses.values()), sum(false_positives.values())
    clauses = [_shares(misses, run.settings, tp + fn, fp)]
    if tp + fn and fn + fp:
        best = _best_change(trials, [*_changes(run, goal)])
        clauses.append(_advice(best, goal, trials.before, trials.tally.place))
    summary, gains = f"{'; '.join(clauses)}.", gains_by_cause(run, diagnosis)
    return Explanation(
        summary, misses, false_positives, count_dropouts(run), gains, run.notices, best
    )


def _best_change(trials: Trials, changes: list[tuple[str, Settings, Scoring]]) -> Suggestion | None:
    """Return the change with the best gain of those that meet the floor, if it is worth making."""
    best, to_beat = None, LEAST_GAIN if trials.before.met else -np.inf
    for done, (title, settings, scoring) in enumerate(changes):
        task.report("Trying settings", done, len(changes))
        after = trials.standing(settings, scoring)
        if after.met and (gain := trials.gain(after)) > to_beat:
            best, to_beat = Suggestion(title, settings, scoring, trials.before, after), gain
    return best


def _shares(misses: dict[str, int], settings: Settings, objects: int, fp: int) -> str:
    """Return how the misses divide between NMS, the score threshold and the detector."""
    if not objects:
        return f"There is no object to find, with {fp:,} FP"
    if not (fn := sum(misses.values())):
        return f"No object is missed, with {fp:,} FP"
    capped, lost, shares = misses["capped"], misses["capped"] + misses["suppressed"], []
    has_nms = METHODS[settings.method].run or misses["suppressed"]  # it may run in tiles alone
    if has_nms and capped:
        shares.append(f"{lost:,} lost to NMS ({capped:,} of them to a cap on the number of boxes)")
    elif has_nms:
        shares.append(f"{lost:,} lost to NMS")
    elif capped:
        shares.append(f"{capped:,} to a cap on the number of boxes")
    shares.append(f"{misses['low_score']:,} to the score threshold")
    if misses["filtered"]:
        shares.append(f"{misses['filtered']:,} to the least size or the zone")
    shares.append(f"{sum(misses[cause] for cause in _OF_THE_DETECTOR):,} to the detector")
    if misses["off_frame"]:
        shares.append(f"{misses['off_frame']:,} to ground truth that runs off the frame")
    total, listed = pluralize(objects, "object"), join_with_and(shares)
    if fn == 1:
        return f"1 of {total} is missed: {listed}"
    return f"{fn:,} of {total} are missed: {listed}"


def _advice(best: Suggestion | None, goal: Goal, before: Standing, place: str) -> str:
    """Return the change to try first with its effect, or that none of those tried would help."""
    case = "no floor" if not goal.limits else "floor met" if before.met else "floor missed"
    if case == "floor missed" and before.tp and not (before.breach or goal.each_class):
        case = "no margin"
    metric = goal.target if before.met else goal.limits[before.excess.argmax()].metric
    advice, no_advice = _ADVICE[case]
    floors = " and ".join(limit.name for limit in goal.limits)
    words = {"floor": floors + place, "metric": metric_noun(metric)}
    if best is None:
        return no_advice.format(**words)
    old, new = (format_metric(trial.metrics[metric]) for trial in (before, best.after))
    effect = (
        f"TP {best.after.tp - before.tp:+,}, FP {best.after.fp - before.fp:+,}, "
        f"{words['metric']} {old} to {new}"
    )
    return advice.format(change=best.title[0].lower() + best.title[1:], effect=effect, **words)


def _changes(run: Run, goal: Goal) -> Iterator[tuple[str, Settings, Scoring]]:
    """Yield the single changes worth a run, the smallest step of each threshold first.

    Where one class counts alone, any threshold of its own is the one that is changed.
    """
    dataset, settings, scoring, diagnosis = run.dataset, run.settings, run.scoring, run.diagnosis
    misses, fps = diagnosis.misses, diagnosis.false_positives
    if misses["off_frame"] or fps["off_frame"]:
        yield CLIP, settings, replace(scoring, clip=True)
    counting = [*settings.only_classes] or dataset.classes.ids
    class_id = counting[0] if len(counting) == 1 else None
    grid = Grid.coarse(dataset, settings.as_shared(class_id))
    if goal.target == "F1" and not goal.limits:
        steps = [("score", _best_score(run, grid))]
    else:
        steps = [("score", score) for score in _nearest_first(grid.scores, grid.base.score)]
    if axis := grid.axis:
        steps += [(axis, value) for value in _nearest_first(grid.values, getattr(grid.base, axis))]
    for name, value in steps:
        if value != (now := getattr(grid.base, name)):
            title = f"{'Raise' if value > now else 'Lower'} {parameter_noun(name, settings)}"
            change: dict[str, Any] = {name: value}
            if class_id in (own := getattr(settings, f"class_{name}", {})):
                change = {f"class_{name}": {**own, class_id: value}}
            yield f"{title} to {format_threshold(value)}", replace(settings, **change), scoring
    if misses["capped"]:
        yield "Remove the caps", replace(settings, top_k=None, max_det=None), scoring
    if diagnosis.blames["other_class"]:
        apart = replace(settings, classes="per-class", groups=())
        yield "Suppress within each class only", apart, scoring
    if fps["cross_class_duplicate"] and settings.classes == "per-class":
        yield "Suppress across classes too", replace(settings, classes="cross-class"), scoring
    if fps["tile_seam"]:
        yield from ((title, new, scoring) for title, new in seam_changes(dataset, settings))
    if misses["suppressed"] and dataset.candidates.is_rotated and settings.overlap != "iou":
        by_polygons = replace(settings, overlap="iou")
        yield "Measure overlap as the IoU of the polygons", by_polygons, scoring
    needs_nms = starting_settings(dataset).method != "none"
    if settings.method == "none" and needs_nms and fps["duplicate"]:
        yield "Switch to standard NMS", replace(settings, method="standard"), scoring


def _best_score(run: Run, grid: Grid) -> float:
    """Return the score of the grid with the best F1, and of equals the nearest to its own."""
    own = getattr(grid.base, grid.axis) if grid.axis else 0
    line = replace(grid, values=np.array([own]))
    one_fold, one_column = np.zeros(len(run.dataset), int), np.zeros(len(run.dataset.classes), int)
    tp, fp = grid_counts(run, line, one_fold, one_column, "Trying scores")[0, :, 0]
    objects = run.truth.objects_by_image.sum()
    order = np.lexsort((line.distances(grid.base), -tp / (tp + fp + objects)))
    return float(line.scores[order[0]])


def _nearest_first(values: Array, start: float) -> list[float]:
    return sorted(values.tolist(), key=lambda value: abs(value - start))
