"""The least changes of the settings that bring back one missed object of an image."""

import math
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import lru_cache, partial
from typing import Any, NamedTuple

import numpy as np

from nmsviewer.evaluation import Run
from nmsviewer.evaluation.overlaps import MatchCriterion, same_class_pairs
from nmsviewer.model import METHODS, PARAMETERS, Array, Dataset, Outcome, Scoring, Settings
from nmsviewer.model.settings import parameter_noun
from nmsviewer.model.text import format_threshold
from nmsviewer.suppression import can_raise_score, suits

_STEPS = 1000
"""Thresholds are offered in thousandths, which the controls can show."""
_MOST_TRIES = 40


class SettingsChange(NamedTuple):
    """New values for some fields of the settings."""

    words: str
    """An instruction, in lower case."""
    fields: dict[str, Any]


class Adjustment(NamedTuple):
    """A setting that can be loosened."""

    loosest: SettingsChange
    nearest: Callable[[Settings], SettingsChange | None] | None = None
    """The least change that finds the object under some settings. None if it is on or off."""


def changed(settings: Settings, changes: Iterable[SettingsChange]) -> Settings:
    """Return `settings` with the changes made."""
    return replace(settings, **{k: v for change in changes for k, v in change.fields.items()})


class Reruns:
    """Runs under other settings. Each score threshold is cut from the run at the lowest so far.

    Every missed object has a threshold of its own, so a dense image asks for hundreds.
    """

    def __init__(self, start: Run) -> None:
        self._start = self._lowest = start

    def under(self, settings: Settings, scoring: Scoring | None = None) -> Run:
        """Return `start` with these changes."""
        run, lowest = self._start.changed(settings, scoring), self._lowest
        at_lowest = replace(run.settings, score=lowest.settings.score), run.scoring
        if at_lowest != (lowest.settings, lowest.scoring) or not can_raise_score(run.settings):
            return run
        if run.settings.score > lowest.settings.score:
            return lowest.at_higher_score(settings)
        if run.settings.score < lowest.settings.score:
            self._lowest = run
        return self._lowest


class ImageRuns:
    """One image under many settings. It keeps the matches of every run, and the last outcomes."""

    def __init__(self, start: Run) -> None:
        self.start = start
        self._under = lru_cache(maxsize=16)(Reruns(start).under)
        self._found_by: dict[Settings, Array] = {}
        image, self._fitting = start.dataset, defaultdict[int, list[int]](list)
        criterion = MatchCriterion.to_match(image, start.scoring)
        for pairs in same_class_pairs(image.candidates, start.truth, criterion):
            for box, gt in zip(pairs.box.tolist(), pairs.object.tolist(), strict=True):
                self._fitting[gt].append(box)

    def fitting(self, gt: int) -> Array:
        """Return the candidates of an object's class that reach the match IoU with it, in order."""
        return np.sort(np.array(self._fitting[gt], np.intp))

    def outcome(self, settings: Settings) -> Outcome:
        """Return what NMS does under `settings`."""
        return self._under(settings).outcome

    def found_by(self, settings: Settings) -> Array:
        """Return, for each object, the position of the kept box that finds it, or -1."""
        if settings not in self._found_by:
            self._found_by[settings] = self._under(settings).matches.found_by
        return self._found_by[settings]


class RemedySearch:
    """Tries settings on one object of an image. Every answer is a real run."""

    def __init__(self, runs: ImageRuns, gt: int) -> None:
        image, label = runs.start.dataset, int(runs.start.truth.labels[gt])
        self._image, self._runs, self._settings, self._gt = image, runs, runs.start.settings, gt
        self.fitting = runs.fitting(gt)
        self._class_id, self._class_name = image.classes.ids[label], image.classes.names[label]

    def finds(self, settings: Settings, *changes: SettingsChange) -> bool:
        """Return whether the object is found under the changed settings."""
        return self._finder(changed(settings, changes)) >= 0

    def keeps_another(self, settings: Settings, candidate: int) -> bool:
        """Return whether only the NMS IoU changed, and the box that is kept is not `candidate`."""
        if replace(settings, iou=self._settings.iou) != self._settings:
            return False
        return bool(self._runs.outcome(settings).keep[self._finder(settings)] != candidate)

    def loosen(self, adjustment: Adjustment, settings: Settings) -> SettingsChange | None:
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
        every_class = SettingsChange("keep every class of each box", {"best_class": False})
        return {
            "suppressed": [*scans, *map(Adjustment, self._switches())],
            "low_score": [self.lower_score()],
            "capped": [
                Adjustment(SettingsChange(f"remove the cap {when} NMS", {cap: None}), raised)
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

    def score_and_nms(self, candidate: int) -> list[list[SettingsChange]]:
        """Return the ways to find the object by letting a faint candidate in, and loosening NMS."""
        lower = self._score_at(_just_below(self._image.candidates.scores[candidate]))
        lowered = changed(self._settings, [lower])
        looser = (self.loosen(one, lowered) for one in self.adjustments()["suppressed"])
        return [] if self.finds(lowered) else [[lower, change] for change in looser if change]

    def reaches_nms(self, settings: Settings) -> bool:
        """Return whether a fitting candidate gets as far as the method."""
        return bool(self._runs.outcome(settings).reached_method[self.fitting].any())

    def _switches(self) -> Iterable[SettingsChange]:
        settings = self._settings
        others = [group for group in settings.groups if self._class_id not in group]
        if settings.classes != "per-class":
            yield SettingsChange("suppress within each class only", {"classes": "per-class"})
        if len(others) < len(settings.groups):
            yield SettingsChange(f"dissolve the group of {self._class_name}", {"groups": others})
        if self._image.candidates.is_rotated and settings.overlap != "iou":
            yield SettingsChange("measure overlap as the IoU of the polygons", {"overlap": "iou"})
        elif settings.overlap == "ios":
            yield SettingsChange("measure overlap as IoU", {"overlap": "iou"})

    def _scan(self, field: str, title: str, top: float) -> Adjustment:
        """Return the adjustment that raises `field`, by the least step that finds the object."""
        # A larger value can also spare a new suppressor, so this scans instead of bisecting.
        start = self._value(field)
        steps = range(math.floor(start * _STEPS), round(top * _STEPS) + 1)
        values = [step / _STEPS for step in steps if step / _STEPS > start] or [start]
        at = partial(self._threshold, "raise", field, title)

        def nearest(settings: Settings) -> SettingsChange | None:
            if not self.reaches_nms(settings):
                return None
            for tens in (values[k : k + 10] for k in range(0, len(values), 10)):
                if self.finds(settings, at(tens[-1])):
                    return self._first(settings, [*map(at, tens)])
            return None

        return Adjustment(at(values[-1]), nearest)

    def _score(self, loosest: SettingsChange, settings: Settings) -> SettingsChange | None:
        finder = self._finder(loosened := changed(settings, [loosest]))
        scores = [self._runs.outcome(loosened).scores[finder]] if finder >= 0 else []
        if METHODS[settings.method].fuses:  # lower scores may pull the box away again
            scores += [*self._image.candidates.scores[self.fitting[:_MOST_TRIES]]]
        lower = {value for value in map(_just_below, scores) if value < self._value("score")}
        return self._first(settings, [*map(self._score_at, sorted(lower, reverse=True))])

    def _top_k(self, settings: Settings) -> SettingsChange | None:
        if (finder := self._finder(uncapped := replace(settings, top_k=None))) < 0:
            return None
        outcome = self._runs.outcome(uncapped)
        cap = outcome.place_before_nms(outcome.keep[finder])
        change = SettingsChange(f"raise the cap before NMS to {cap:,}", {"top_k": cap})
        return self._first(settings, [change])

    def _max_det(self, settings: Settings) -> SettingsChange | None:
        cap = self._finder(replace(settings, max_det=None)) + 1
        change = SettingsChange(f"raise the cap after NMS to {cap:,}", {"max_det": cap})
        return self._first(settings, [change] if cap else [])

    def _score_at(self, value: float) -> SettingsChange:
        return self._threshold("lower", "score", "the score threshold", value)

    def _threshold(self, verb: str, field: str, title: str, value: float) -> SettingsChange:
        """Return the change of a threshold: the object's class's, if that has its own."""
        own = getattr(self._settings, f"class_{field}", {})
        fields: dict[str, Any] = {field: value}
        if self._class_id in own:
            title += f" for {self._class_name}"
            fields = {f"class_{field}": own | {self._class_id: value}}
        return SettingsChange(f"{verb} {title} to {format_threshold(value)}", fields)

    def _value(self, field: str) -> float:
        own = getattr(self._settings, f"class_{field}", {})
        return float(own.get(self._class_id, getattr(self._settings, field)))

    def _first(
        self, settings: Settings, changes: Sequence[SettingsChange]
    ) -> SettingsChange | None:
        return next((change for change in changes if self.finds(settings, change)), None)

    def _finder(self, settings: Settings) -> int:
        """Return the position of the kept box that finds the object, or -1."""
        return int(self._runs.found_by(settings)[self._gt])


def _just_below(score: float) -> float:
    """Return the highest threshold on offer that a float32 score passes."""
    step = math.floor(float(score) * _STEPS)
    return (step if np.float32(step / _STEPS) < score else step - 1) / _STEPS


def plans_for(
    search: RemedySearch, dataset: Dataset, settings: Settings, cause: str
) -> list[list[SettingsChange]]:
    """Return lists of changes that find the object. Each changes the step that lost it."""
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


def _combined(
    search: RemedySearch, settings: Settings, helpers: list[Adjustment], suited: list[Adjustment]
) -> list[list[SettingsChange]]:
    """Return changes that find the object together, where none does alone.

    All the settings are loosened, and then each is put back as far as it can be. At least one
    change must be among `suited`.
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
) -> Iterator[list[SettingsChange]]:
    """Yield each other method alone or, where it decays the box's score, with a lower score too."""
    if not search.reaches_nms(settings):
        return
    for method in (m for m in METHODS.values() if m.as_remedy and m.name != settings.method):
        if not suits(method, dataset.candidates, settings):
            continue
        switch = SettingsChange(f"switch to the variant “{method.title}”", {"method": method.name})
        if search.finds(settings, switch):
            yield [switch]
        elif method.decays and (
            lower := search.loosen(search.lower_score(), changed(settings, [switch]))
        ):
            yield [switch, lower]
