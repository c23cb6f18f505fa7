"""The nearest settings that bring a missed object back, and what they cost elsewhere."""

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from nmsviewer.diagnosis.causes import MISS, MISS_CAUSES, diagnose, runs_off_frame
from nmsviewer.diagnosis.explain_box import place_before_nms
from nmsviewer.diagnosis.image_runs import ImageRuns
from nmsviewer.diagnosis.trials import Trials
from nmsviewer.evaluation.matching import require_truth
from nmsviewer.evaluation.overlaps import Boxes, MatchCriterion, ious_with
from nmsviewer.model import METHODS, PARAMETERS, Dataset, Goal, Scoring, Settings
from nmsviewer.model.defaults import scoring_for
from nmsviewer.model.outcome import PREFILTERED
from nmsviewer.model.settings import parameter_noun
from nmsviewer.model.text import format_threshold
from nmsviewer.runtime import task
from nmsviewer.suppression import can_run

_STEPS = 1000
"""Thresholds are offered in thousandths, which the controls can show."""
_MOST_TRIES = 40
MOST_FP_FOR_A_TP = 3
"""A remedy that costs more false positives than this for each TP gained is not cheap."""


class Change(NamedTuple):
    """New values for some fields of the settings."""

    words: str
    """An instruction, in lower case."""
    fields: dict[str, Any]


class Adjustment(NamedTuple):
    """A setting that can be loosened."""

    loosest: Change
    nearest: Callable[[Settings], Change | None] | None = None
    """The least change that finds the object under some settings. None if it is on or off."""


def changed(settings: Settings, changes: Iterable[Change]) -> Settings:
    """Return `settings` with the changes made."""
    return replace(settings, **{k: v for change in changes for k, v in change.fields.items()})


class RemedySearch:
    """Tries settings on one object of an image. Every answer is a real run."""

    def __init__(self, runs: ImageRuns, settings: Settings, gt: int) -> None:
        image, scoring = runs.image, runs.scoring
        self._image, self._runs, self._settings, self._gt = image, runs, settings, gt
        truth, candidates = require_truth(image), image.candidates
        criterion, label = MatchCriterion.to_match(image, scoring), int(truth.labels[gt])
        fits = ious_with(Boxes.of(candidates), truth, gt, criterion) >= criterion.min_iou
        self.fitting = np.flatnonzero(fits & (candidates.labels == label))
        self._class_id, self._class_name = image.classes.ids[label], image.classes.names[label]

    def finds(self, settings: Settings, *changes: Change) -> bool:
        """Return whether the object is found under the changed settings."""
        return self._finder(changed(settings, changes)) >= 0

    def keeps_another(self, settings: Settings, candidate: int) -> bool:
        """Return whether only the NMS IoU changed, and a box but `candidate` finds the object."""
        if replace(settings, iou=self._settings.iou) != self._settings:
            return False
        return bool(self._runs.outcome(settings).keep[self._finder(settings)] != candidate)

    def loosen(self, adjustment: Adjustment, settings: Settings) -> Change | None:
        """Return the least change of one setting that finds the object, if any does."""
        if adjustment.nearest:
            return adjustment.nearest(settings)
        return adjustment.loosest if self.finds(settings, adjustment.loosest) else None

    def adjustments(self) -> dict[str, list[Adjustment]]:
        """Return the settings that can be loosened, by the cause that they mend."""
        settings = self._settings
        rows = [PARAMETERS[name] for name in settings.parameters]
        scans = [
            self._scan(row.name, parameter_noun(row.name, settings), row.span[1])
            for row in rows
            if row.loosens
        ]
        if settings.tile_iou is not None:
            scans.append(self._scan("tile_iou", "the NMS IoU within tiles", 1))
        caps = ("top_k", "before", self._top_k), ("max_det", "after", self._max_det)
        every_class = Change("keep every class of each box", {"best_class": False})
        return {
            "suppressed": [*scans, *map(Adjustment, self._switches())],
            "low_score": [self.lower_score()],
            "capped": [
                Adjustment(Change(f"remove the cap {when} NMS", {cap: None}), raised)
                for cap, when, raised in caps
                if getattr(settings, cap)
            ],
            "wrong_class": [Adjustment(every_class)] if settings.best_class else [],
        }

    def lower_score(self) -> Adjustment:
        """Return the adjustment of the score threshold."""
        lowest = self._image.candidates.scores[self.fitting].min()
        loosest = self._score_at(0 if lowest > 0 else _just_below(lowest))
        return Adjustment(loosest, partial(self._score, loosest))

    def reaches_nms(self, settings: Settings) -> bool:
        """Return whether a fitting candidate gets as far as the method."""
        fates = self._runs.outcome(settings).fate[self.fitting]
        return not np.isin(fates, PREFILTERED).all()

    def _switches(self) -> Iterable[Change]:
        settings = self._settings
        others = [group for group in settings.groups if self._class_id not in group]
        if settings.classes != "per-class":
            yield Change("suppress within each class only", {"classes": "per-class"})
        if len(others) < len(settings.groups):
            yield Change(f"dissolve the group of {self._class_name}", {"groups": others})
        if self._image.candidates.is_rotated and settings.overlap != "iou":
            yield Change("measure overlap as the IoU of the polygons", {"overlap": "iou"})
        elif settings.overlap == "ios":
            yield Change("measure overlap as IoU", {"overlap": "iou"})

    def _scan(self, field: str, title: str, top: float) -> Adjustment:
        """A larger value can also spare a new suppressor, so this scans instead of bisecting."""
        start = self._value(field)
        steps = range(math.floor(start * _STEPS), round(top * _STEPS) + 1)
        values = [step / _STEPS for step in steps if step / _STEPS > start] or [start]
        at = partial(self._threshold, "raise", field, title)

        def nearest(settings: Settings) -> Change | None:
            if not self.reaches_nms(settings):
                return None
            for tens in (values[k : k + 10] for k in range(0, len(values), 10)):
                if self.finds(settings, at(tens[-1])):
                    return self._first(settings, [*map(at, tens)])
            return None

        return Adjustment(at(values[-1]), nearest)

    def _score(self, loosest: Change, settings: Settings) -> Change | None:
        finder = self._finder(loosened := changed(settings, [loosest]))
        scores = [self._runs.outcome(loosened).scores[finder]] if finder >= 0 else []
        if METHODS[settings.method].fuses:  # lower scores may pull the box away again
            scores += [*self._image.candidates.scores[self.fitting[:_MOST_TRIES]]]
        lower = {value for value in map(_just_below, scores) if value < self._value("score")}
        return self._first(settings, [*map(self._score_at, sorted(lower, reverse=True))])

    def _top_k(self, settings: Settings) -> Change | None:
        if (finder := self._finder(uncapped := replace(settings, top_k=None))) < 0:
            return None
        outcome = self._runs.outcome(uncapped)
        cap = place_before_nms(outcome, outcome.keep[finder])
        change = Change(f"raise the cap before NMS to {cap:,}", {"top_k": cap})
        return self._first(settings, [change])

    def _max_det(self, settings: Settings) -> Change | None:
        cap = self._finder(replace(settings, max_det=None)) + 1
        change = Change(f"raise the cap after NMS to {cap:,}", {"max_det": cap})
        return self._first(settings, [change] if cap else [])

    def _score_at(self, value: float) -> Change:
        return self._threshold("lower", "score", "the score threshold", value)

    def _threshold(self, verb: str, field: str, title: str, value: float) -> Change:
        """Return the change of a threshold: the object's class's, if that has its own."""
        own = getattr(self._settings, f"class_{field}", {})
        fields: dict[str, Any] = {field: value}
        if self._class_id in own:
            title += f" for {self._class_name}"
            fields = {f"class_{field}": own | {self._class_id: value}}
        return Change(f"{verb} {title} to {format_threshold(value)}", fields)

    def _value(self, field: str) -> float:
        own = getattr(self._settings, f"class_{field}", {})
        return float(own.get(self._class_id, getattr(self._settings, field)))

    def _first(self, settings: Settings, changes: Sequence[Change]) -> Change | None:
        return next((change for change in changes if self.finds(settings, change)), None)

    def _finder(self, settings: Settings) -> int:
        """Return the position of the kept box that finds the object, or -1."""
        return int(self._runs.found_by(settings)[self._gt])


def _just_below(score: float) -> float:
    """Return the highest threshold on offer that a float32 score passes."""
    step = math.floor(float(score) * _STEPS)
    return (step if np.float32(step / _STEPS) < score else step - 1) / _STEPS


@dataclass(frozen=True)
class Remedy:
    """Settings that find a missed object."""

    description: str
    settings: Settings
    extra_fp: int
    """Over the whole dataset, like `extra_tp`. Either may be negative."""
    extra_tp: int
    scoring: Scoring | None = None
    """The scoring to use, if the remedy changes it."""
    verdict: str = ""
    """Why it is not the thing to do, such as "Not worth its cost"; empty if it is worthwhile."""

    @property
    def worthwhile(self) -> bool:
        return not self.verdict


def verdict_on(trials: Trials, settings: Settings, scoring: Scoring, is_cheap: bool) -> str:
    """Return a remedy's `verdict`: it must keep the floor, and serve the goal.

    Under the best F1, which is the goal of those who chose none, it need only be cheap.
    """
    if breach := trials.broken_floor(settings, scoring):
        return breach
    goal, before, after = trials.goal, trials.before, trials.run(settings, scoring)
    if goal.constraint and not before.met:
        serves = after.met or after.metrics[goal.constraint] > before.metrics[goal.constraint]
    else:
        serves = is_cheap if goal.target == "F1" else trials.gain(after) > 0
    return "" if serves else "Not worth its cost"


def remedies(
    dataset: Dataset,
    settings: Settings,
    scoring: Scoring,
    image_index: int,
    object_in_image: int,
    goal: Goal | None = None,
    label: int | None = None,
) -> list[Remedy]:
    """Return changes that suit a miss's cause, each of which was run and seen to find the object.

    Those that are worthwhile for `goal`, of class `label` or of all, come first. Then one change
    comes before two, the same method before another, and fewer false positives before more. More
    changes are only offered if they cost fewer.
    """
    asked = image_index, [object_in_image], goal, label
    return next(remedies_of_each(dataset, settings, scoring, *asked))


def remedies_of_each(
    dataset: Dataset,
    settings: Settings,
    scoring: Scoring,
    image_index: int,
    objects: Iterable[int],
    goal: Goal | None = None,
    label: int | None = None,
) -> Iterator[list[Remedy]]:
    """Yield the `remedies` of some objects of one image, which share the runs that they need."""
    scoring = scoring_for(dataset, scoring)
    image, clipped = dataset.image(image_index), replace(scoring, clip=True)
    runs, clipped_runs = ImageRuns(image, scoring), ImageRuns(image, clipped)
    diagnosis = diagnose(image, settings, scoring)
    off_frame, trials = (
        runs_off_frame(image),
        Trials(dataset, settings, scoring, goal or Goal(), label),
    )
    # A candidate that is too faint to be usable is still brought back by the score threshold.
    is_faint = (diagnosis.miss_cause == MISS["no_candidate"]) & (diagnosis.candidate >= 0)
    causes = np.where(is_faint, MISS["low_score"], diagnosis.miss_cause)

    def remedy(description: str, new: Settings, new_scoring: Scoring | None = None) -> Remedy:
        extra_tp, extra_fp = trials.cost(new, new_scoring or scoring)
        is_cheap = extra_tp > 0 and extra_fp <= MOST_FP_FOR_A_TP * extra_tp
        verdict = verdict_on(trials, new, new_scoring or scoring, is_cheap)
        return Remedy(description, new, extra_fp, extra_tp, new_scoring, verdict)

    for gt in objects:
        if causes[gt] < 0:
            yield []
            continue
        search, found = RemedySearch(runs, settings, gt), []
        # Whatever the cause, clipping may be the cheapest remedy.
        if off_frame[gt] and clipped_runs.found_by(settings)[gt] >= 0:
            found.append(remedy("Clip boxes and ground truth to the image", settings, clipped))
        if len(search.fitting):
            plans = _plans(search, dataset, settings, [*MISS_CAUSES][causes[gt]])
            for one in _costed(settings, plans, remedy):
                # Or a threshold below the overlap that the explanation gives would seem wrong.
                if search.keeps_another(one.settings, diagnosis.candidate[gt]):
                    one = replace(one, description=f"{one.description}, to keep another candidate")
                found.append(one)
        yield sorted(found, key=lambda one: not one.worthwhile)


def _plans(
    search: RemedySearch, dataset: Dataset, settings: Settings, cause: str
) -> list[list[Change]]:
    """Return the changes of the step that lost the object, helped if need be by others."""
    adjustments = search.adjustments()
    if cause not in adjustments:
        return []
    suited = adjustments[cause]
    if cause == "suppressed" and METHODS[settings.method].decays:
        suited = suited + adjustments["low_score"]
    if cause == "low_score":  # the threshold's miss is offered no change of NMS
        del adjustments["suppressed"]
    singles = [[change] for one in suited if (change := search.loosen(one, settings))]
    helpers = [one for name, some in adjustments.items() if name != cause for one in some]
    plans = singles or _combined(search, settings, helpers, adjustments[cause])
    return [*plans, *(_other_methods(search, dataset, settings) if cause == "suppressed" else ())]


def _costed(
    settings: Settings, plans: list[list[Change]], remedy: Callable[[str, Settings], Remedy]
) -> list[Remedy]:
    found: list[tuple[int, Remedy]] = []
    for done, plan in enumerate(sorted(plans, key=len)):
        task.report("Costing remedies", done, len(plans))
        words = ", and ".join(change.words for change in plan)
        new = remedy(words[0].upper() + words[1:], changed(settings, plan))
        if all(new.extra_fp < other.extra_fp for changes, other in found if changes < len(plan)):
            found.append((len(plan), new))

    def distance(entry: tuple[int, Remedy]) -> tuple[bool, int, bool, int]:
        changes, remedy = entry
        other_method = remedy.settings.method != settings.method
        return not remedy.worthwhile, changes, other_method, remedy.extra_fp

    return [remedy for _, remedy in sorted(found, key=distance)]


def _combined(
    search: RemedySearch, settings: Settings, helpers: list[Adjustment], suited: list[Adjustment]
) -> list[list[Change]]:
    """Where no change is enough alone: loosen them all, then take back as much as can be.

    What is left must hold one of `suited`.
    """
    adjustments = [*helpers, *suited]
    changes = {k: adjustment.loosest for k, adjustment in enumerate(adjustments)}

    def without(k: int) -> Settings:
        return changed(settings, (change for other, change in changes.items() if other != k))

    if not search.finds(settings, *changes.values()):
        return []
    for k in range(len(adjustments)):
        if search.finds(without(k)):
            del changes[k]
    if max(changes, default=-1) < len(helpers):
        return []
    for k in changes:
        changes[k] = search.loosen(adjustments[k], without(k)) or changes[k]
    return [[*changes.values()][::-1]]


def _other_methods(
    search: RemedySearch, dataset: Dataset, settings: Settings
) -> Iterator[list[Change]]:
    """Each method alone or, where it decays the box's score, with a lower threshold too."""
    if not search.reaches_nms(settings):
        return
    negative = dataset.candidates.scores.min() < 0
    for method in (m for m in METHODS.values() if m.as_remedy and m.name != settings.method):
        if (method.needs_positive_scores and negative) or not can_run(
            method, dataset.candidates, settings
        ):
            continue
        switch = Change(f"switch to the variant “{method.title}”", {"method": method.name})
        if search.finds(settings, switch):
            yield [switch]
        elif method.decays and (
            lower := search.loosen(search.lower_score(), changed(settings, [switch]))
        ):
            yield [switch, lower]
