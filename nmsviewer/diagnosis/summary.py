"""Whose the misses are, and what to try first, in one sentence."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from nmsviewer.diagnosis.causes import Diagnosis
from nmsviewer.diagnosis.gains import Gains, gains_by_cause
from nmsviewer.diagnosis.seam_remedies import seam_changes
from nmsviewer.diagnosis.trials import Trial, Trials, scoring_one_class
from nmsviewer.evaluation import MatchStatus
from nmsviewer.evaluation.matching import require_truth
from nmsviewer.model import METHODS, Array, Dataset, Goal, Scoring, Settings
from nmsviewer.model.defaults import starting_settings
from nmsviewer.model.settings import parameter_noun
from nmsviewer.model.text import format_threshold, pluralize
from nmsviewer.runtime import task
from nmsviewer.tuning.grid import Grid
from nmsviewer.tuning.grid_counts import grid_counts

LEAST_GAIN = 0.002
"""A change that improves the goal's metric by less than this is not worth suggesting."""

_OF_THE_DETECTOR = ("localisation", "wrong_class", "taken", "no_candidate")


@dataclass(frozen=True)
class Suggestion:
    """One change that was run on all the images, and served the goal best."""

    title: str
    settings: Settings
    scoring: Scoring
    before: Trial
    after: Trial


@dataclass(frozen=True, eq=False)
class Summary:
    """What leads an account of the errors."""

    sentence: str
    suggestion: Suggestion | None
    gains: Gains


def summarise(
    dataset: Dataset, settings: Settings, diagnosis: Diagnosis, goal: Goal, label: int | None = None
) -> Summary:
    """Return the summary of a diagnosis. It runs NMS ten times or more, for the suggestion.

    Given a `label`, only that class is scored, and the thresholds that it tries are its own.
    """
    trials = Trials(dataset, settings, diagnosis.scoring, goal, label)
    if label is not None:
        diagnosis = _of_one_class(dataset, diagnosis, label)
        dataset = scoring_one_class(dataset, label)
    tp = int((diagnosis.matches.status == MatchStatus.TP).sum())
    fn, fp = sum(diagnosis.misses.values()), sum(diagnosis.false_positives.values())
    sentence, best = _shares(diagnosis.misses, settings, tp + fn, fp), None
    if tp + fn and fn + fp:
        best = _best_change(trials, [*_changes(dataset, settings, diagnosis, goal, label)])
        sentence += f"; {_advice(best, goal, trials.before)}"
    return Summary(f"{sentence}.", best, gains_by_cause(dataset, settings, diagnosis))


def _best_change(trials: Trials, changes: list[tuple[str, Settings, Scoring]]) -> Suggestion | None:
    """Return the change with the best gain of those that meet the floor, if it is worth making."""
    best, to_beat = None, LEAST_GAIN if trials.before.met else -np.inf
    for done, (title, settings, scoring) in enumerate(changes):
        task.report("Trying settings", done, len(changes))
        after = trials.run(settings, scoring)
        gain = trials.gain(after)
        if after.met and gain > to_beat and not trials.broken_floor(settings, scoring):
            best, to_beat = Suggestion(title, settings, scoring, trials.before, after), gain
    return best


def _of_one_class(dataset: Dataset, diagnosis: Diagnosis, label: int) -> Diagnosis:
    """Return the diagnosis with every other class ignored."""
    objects, kept = require_truth(dataset).labels == label, diagnosis.outcome.labels == label
    matches = replace(
        diagnosis.matches,
        status=np.where(kept, diagnosis.matches.status, MatchStatus.IGNORED),
        found_by=np.where(objects, diagnosis.matches.found_by, -1),
        missed=diagnosis.matches.missed & objects,
    )
    return replace(
        diagnosis,
        matches=matches,
        miss_cause=np.where(objects, diagnosis.miss_cause, -1),
        blame=np.where(objects, diagnosis.blame, -1),
        fp_cause=np.where(kept, diagnosis.fp_cause, -1),
    )


def _shares(misses: dict[str, int], settings: Settings, objects: int, fp: int) -> str:
    if not (fn := sum(misses.values())):
        found = "No object is missed" if objects else "There is no object to find"
        return f"{found}, with {fp:,} FP"
    capped, parts = misses["capped"], []
    if METHODS[settings.method].run or misses["suppressed"]:  # NMS within tiles may run alone
        of_cap = f" ({capped:,} of them to a cap on the number of boxes)" if capped else ""
        parts.append(f"{capped + misses['suppressed']:,} lost to NMS{of_cap}")
    elif capped:
        parts.append(f"{capped:,} to a cap on the number of boxes")
    parts.append(f"{misses['low_score']:,} to the score threshold")
    parts.append(f"{sum(misses[cause] for cause in _OF_THE_DETECTOR):,} to the detector")
    if misses["off_frame"]:
        parts.append(f"{misses['off_frame']:,} to ground truth that runs off the frame")
    missed = f"{fn:,} of {pluralize(objects, 'object')} {'is' if fn == 1 else 'are'} missed"
    return f"{missed}: {', '.join(parts[:-1])} and {parts[-1]}"


def _advice(best: Suggestion | None, goal: Goal, before: Trial) -> str:
    floor = f"the {goal.constraint} floor of {goal.floor:g}"
    if goal.constraint and not before.met:
        metric, aim = goal.constraint, f"to meet {floor}"
        nothing = f"no single change that was tried meets {floor}"
    else:
        metric = goal.target
        target = "count error" if goal.count else goal.target
        within = f" within {floor}" if goal.constraint else ""
        aim = f"for a better {target}{within}"
        nothing = f"no single change that was tried does much for {target}{within}"
    if best is None:
        return nothing
    after, change = best.after, best.title[0].lower() + best.title[1:]
    effect = (
        f"{metric.replace('_', ' ')} {before.metrics[metric]:.3f} to {after.metrics[metric]:.3f}"
    )
    counts = f"TP {after.tp - before.tp:+,}, FP {after.fp - before.fp:+,}"
    return f"{aim}, first {change} ({counts}, {effect})"


def _changes(
    dataset: Dataset, settings: Settings, diagnosis: Diagnosis, goal: Goal, label: int | None
) -> Iterator[tuple[str, Settings, Scoring]]:
    """Yield the single changes worth a run, the smallest step of each threshold first."""
    misses, fps, scoring = diagnosis.misses, diagnosis.false_positives, diagnosis.scoring
    if misses["off_frame"] or fps["off_frame"]:
        yield "Clip boxes and ground truth to the image", settings, replace(scoring, clip=True)
    class_id = None if label is None else dataset.classes.ids[label]
    grid = Grid.coarse(dataset, settings if label is None else _shared(settings, class_id))
    if goal.target == "F1":
        steps = [("score", _best_score(dataset, grid, scoring, diagnosis))]
    else:
        steps = [("score", score) for score in _nearest_first(grid.scores, grid.base.score)]
    if axis := grid.axis:
        steps += [(axis, value) for value in _nearest_first(grid.values, getattr(grid.base, axis))]
    for name, value in steps:
        if value != (now := getattr(grid.base, name)):
            title = f"{'Raise' if value > now else 'Lower'} {parameter_noun(name, settings)}"
            change: dict[str, Any] = {name: value}
            if label is not None and (own := getattr(settings, f"class_{name}", None)) is not None:
                title += f" for {dataset.classes.names[label]}"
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
        yield (
            "Measure overlap as the IoU of the polygons",
            replace(settings, overlap="iou"),
            scoring,
        )
    needs_nms = starting_settings(dataset).method != "none"
    if settings.method == "none" and needs_nms and fps["duplicate"]:
        yield "Switch to standard NMS", replace(settings, method="standard"), scoring


def _shared(settings: Settings, class_id: Any) -> Settings:
    """Return the settings with one class's thresholds as the shared ones, which a grid varies."""
    scores, ious = dict(settings.class_score), dict(settings.class_iou)
    score, iou = scores.pop(class_id, settings.score), ious.pop(class_id, settings.iou)
    return replace(settings, score=score, iou=iou, class_score=scores, class_iou=ious)


def _best_score(dataset: Dataset, grid: Grid, scoring: Scoring, diagnosis: Diagnosis) -> float:
    """Return the score of the grid with the best F1, and of equals the nearest to its own."""
    own = getattr(grid.base, grid.axis) if grid.axis else 0
    line = replace(grid, values=np.array([own]))
    one_fold, one_column = np.zeros(len(dataset), int), np.zeros(len(dataset.classes), int)
    tp, fp = grid_counts(dataset, line, scoring, one_fold, one_column, "Trying scores")[0, :, 0]
    objects = (diagnosis.matches.missed | (diagnosis.matches.found_by >= 0)).sum()
    order = np.lexsort((line.distances(grid.base), -tp / (tp + fp + objects)))
    return float(line.scores[order[0]])


def _nearest_first(values: Array, start: float) -> list[float]:
    return sorted(values.tolist(), key=lambda value: abs(value - start))
