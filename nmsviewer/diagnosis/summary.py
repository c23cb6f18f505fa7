"""Whose the misses are, and what to try first, in one sentence."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from nmsviewer.diagnosis.causes import Diagnosis
from nmsviewer.diagnosis.gains import Gains, gains_by_cause
from nmsviewer.diagnosis.seam_remedies import seam_changes
from nmsviewer.evaluation import MatchStatus
from nmsviewer.evaluation.matching import require_truth
from nmsviewer.model import Advice, Dataset, Notice, Option, Scoring, Settings
from nmsviewer.model.settings import parameter_noun
from nmsviewer.model.text import format_threshold, pluralize
from nmsviewer.runtime import task
from nmsviewer.tuning.grid import Grid
from nmsviewer.tuning.grid_counts import counts_by_image, grid_counts

LEAST_GAIN = 0.002
"""A change that adds less than this to F1 is not worth suggesting."""

SHARES = {
    "lost to NMS": ("capped", "suppressed"),
    "to the score threshold": ("low_score",),
    "to the detector": ("localisation", "wrong_class", "taken", "no_candidate"),
    "to ground truth that runs off the frame": ("off_frame",),
}
"""What each cause of a miss is put down to."""


@dataclass(frozen=True)
class Suggestion:
    """One change that was run on all the images, and raised F1."""

    title: str
    settings: Settings
    scoring: Scoring
    extra_tp: int
    extra_fp: int
    f1: float
    """After the change."""


@dataclass(frozen=True, eq=False)
class Summary:
    """What leads an account of the errors."""

    sentence: str
    suggestion: Suggestion | None
    notices: tuple[Notice, ...]
    gains: Gains


def summarise(
    dataset: Dataset,
    settings: Settings,
    scoring: Scoring,
    diagnosis: Diagnosis,
    label: int | None = None,
) -> Summary:
    """Return the summary of a diagnosis. It runs NMS about ten more times, for the suggestion.

    Given a `label`, only that class is scored, and the thresholds that it tries are its own.
    """
    if label is not None:
        dataset, diagnosis = _of_one_class(dataset, diagnosis, label)
    tp = int((diagnosis.matches.status == MatchStatus.TP).sum())
    fn, fp = sum(diagnosis.misses.values()), sum(diagnosis.false_positives.values())
    sentence, best = _shares(diagnosis.misses, tp + fn, fp), None
    if tp + fn and fn + fp:
        before = _f1(tp, fp, tp + fn)
        trials = [*_trials(dataset, settings, scoring, diagnosis, label)]
        for done, (title, new, new_scoring) in enumerate(trials):
            task.report("Trying settings", done, len(trials))
            new_tp, new_fp = counts_by_image(dataset, new, new_scoring).sum(axis=1).tolist()
            f1 = _f1(new_tp, new_fp, tp + fn)
            if f1 > (best.f1 if best else before + LEAST_GAIN):
                best = Suggestion(title, new, new_scoring, new_tp - tp, new_fp - fp, f1)
        sentence += f"; {_advice(best, before)}"
    return Summary(f"{sentence}.", best, _notices(diagnosis), gains_by_cause(dataset, diagnosis))


def _of_one_class(dataset: Dataset, diagnosis: Diagnosis, label: int) -> tuple[Dataset, Diagnosis]:
    """Return both with every other class ignored. Their boxes still take part in NMS."""
    truth, candidates, matches = require_truth(dataset), dataset.candidates, diagnosis.matches
    objects, kept = truth.labels == label, diagnosis.outcome.labels == label
    unjudged = (candidates.labels != label) | (
        candidates.unjudged is not None and candidates.unjudged
    )
    dataset = replace(
        dataset,
        truth=replace(truth, difficult=truth.difficult | ~objects),
        candidates=replace(candidates, unjudged=unjudged),
    )
    matches = replace(
        matches,
        status=np.where(kept, matches.status, MatchStatus.IGNORED),
        found_by=np.where(objects, matches.found_by, -1),
        missed=matches.missed & objects,
    )
    return dataset, replace(
        diagnosis,
        matches=matches,
        miss_cause=np.where(objects, diagnosis.miss_cause, -1),
        blame=np.where(objects, diagnosis.blame, -1),
        fp_cause=np.where(kept, diagnosis.fp_cause, -1),
    )


def _shares(misses: dict[str, int], objects: int, fp: int) -> str:
    if not (fn := sum(misses.values())):
        found = "No object is missed" if objects else "There is no object to find"
        return f"{found}, with {fp:,} FP"
    counts = {share: sum(misses[cause] for cause in causes) for share, causes in SHARES.items()}
    *parts, last = [f"{n:,} {share}" for k, (share, n) in enumerate(counts.items()) if n or k < 3]
    if misses["capped"]:
        parts[0] += f" ({misses['capped']:,} of them to a cap on the number of boxes)"
    missed = f"{fn:,} of {pluralize(objects, 'object')} {'is' if fn == 1 else 'are'} missed"
    return f"{missed}: {', '.join(parts)} and {last}"


def _advice(best: Suggestion | None, before: float) -> str:
    if best is None:
        return "no single change that was tried does much for F1"
    effect = f"TP {best.extra_tp:+,}, FP {best.extra_fp:+,}, F1 {before:.3f} to {best.f1:.3f}"
    return f"for a better F1, first {best.title[0].lower()}{best.title[1:]} ({effect})"


def _trials(
    dataset: Dataset, settings: Settings, scoring: Scoring, diagnosis: Diagnosis, label: int | None
) -> Iterator[tuple[str, Settings, Scoring]]:
    """Yield the single changes worth a run, the smallest step of each threshold first."""
    misses, fps = diagnosis.misses, diagnosis.false_positives
    if misses["off_frame"] or fps["off_frame"]:
        yield "Clip boxes and ground truth to the image", settings, replace(scoring, clip=True)
    class_id = None if label is None else dataset.classes.ids[label]
    grid = Grid.coarse(dataset, settings if label is None else _shared(settings, class_id))
    steps = [("score", _best_score(dataset, grid, scoring, diagnosis))]
    if axis := grid.axis:
        nearest_first = np.argsort(np.abs(grid.values - getattr(grid.base, axis)), kind="stable")
        steps += [(axis, value) for value in grid.values[nearest_first].tolist()]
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
        # A group that was merged into one class stays, or the classes to score would change.
        counting = set(dataset.classes.ids).intersection(
            settings.only_classes or dataset.classes.ids
        )
        merged = [group for group in settings.groups if len(counting.intersection(group)) < 2]
        apart = replace(settings, classes="per-class", groups=merged)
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
    if settings.method == "none" and fps["duplicate"]:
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


def _notices(diagnosis: Diagnosis) -> tuple[Notice, ...]:
    if not (missed := diagnosis.misses["off_frame"]):
        return ()
    cause = (
        f"The ground truth runs off the frame for {pluralize(missed, 'missed object')} "
        "whose part in the image has a fitting box."
    )
    advice = Advice("Set {} to match only what is in the image.", Option("clip", True))
    return (Notice(cause, warning=True, code="off_frame", advice=advice),)


def _f1(tp: int, fp: int, objects: int) -> float:
    return 2 * tp / (tp + fp + objects)
