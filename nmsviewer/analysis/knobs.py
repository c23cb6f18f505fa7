"""The settings that can be loosened to bring back one object, and how far each has to turn."""

import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from nmsviewer.analysis.fates import place_before_nms
from nmsviewer.analysis.numerals import exact
from nmsviewer.analysis.pairs import Boxes, Reach, ious_with
from nmsviewer.evaluation import match
from nmsviewer.evaluation.matching import truth_of
from nmsviewer.model import METHODS, Dataset, Fate, Outcome, Scoring, Settings
from nmsviewer.suppression import suppress_dataset

_STEPS = 1000
"""Thresholds are offered in thousandths, which the controls can show."""
_MOST_TRIES = 40
_LARGEST_SIGMA = 2


class Change(NamedTuple):
    words: str
    """An instruction, in lower case."""
    fields: dict[str, Any]


class Knob(NamedTuple):
    loosest: Change
    nearest: Callable[[Settings], Change | None] | None = None
    """The least turn that finds the object under some settings. A switch has none."""


def changed(settings: Settings, changes: Iterable[Change]) -> Settings:
    return replace(settings, **{k: v for change in changes for k, v in change.fields.items()})


class Quest:
    """One object in a dataset of one image. Every answer comes from a real run."""

    def __init__(self, image: Dataset, settings: Settings, scoring: Scoring, real: int) -> None:
        self._image, self._settings, self._scoring, self._real = image, settings, scoring, real
        truth, candidates = truth_of(image), image.candidates
        reach, label = Reach.to_match(truth, scoring), int(truth.labels[real])
        fits = ious_with(Boxes.of(candidates), truth, real, reach) >= reach.least
        self.fitting = np.flatnonzero(fits & (candidates.labels == label))
        self._class_id, self._class_name = image.classes.ids[label], image.classes.names[label]

    def finds(self, settings: Settings, *changes: Change) -> bool:
        return self._run(changed(settings, changes))[1] >= 0

    def turn(self, knob: Knob, settings: Settings) -> Change | None:
        if knob.nearest:
            return knob.nearest(settings)
        return knob.loosest if self.finds(settings, knob.loosest) else None

    def knobs(self) -> list[Knob]:
        """Those that the settings leave room to turn, the costliest to loosen first."""
        settings, reads = self._settings, METHODS[self._settings.method].reads
        knobs = []
        if "iou" in reads:
            knobs += [self._dial("iou", "the NMS IoU", 1)]
        if "sigma" in reads:
            knobs += [self._dial("sigma", "sigma", _LARGEST_SIGMA)]
        if reads and settings.classes == "cross-class":
            knobs += [self._dial("cross_iou", "the threshold between classes", 1)]
        knobs += [self.score_knob()]
        if settings.top_k:
            knobs += [Knob(Change("remove the cap before NMS", {"top_k": None}), self._top_k)]
        if settings.max_det:
            knobs += [Knob(Change("remove the cap after NMS", {"max_det": None}), self._max_det)]
        return [*knobs, *map(Knob, self._switches())]

    def score_knob(self) -> Knob:
        lowest = self._image.candidates.scores[self.fitting].min()
        loosest = self._score_at(0 if lowest > 0 else _just_below(lowest))
        return Knob(loosest, partial(self._score, loosest))

    def reaches_nms(self, settings: Settings) -> bool:
        """Whether a fitting candidate gets as far as the method."""
        fates = self._run(settings)[0].fate[self.fitting]
        return not np.isin(fates, (Fate.NOT_BEST_CLASS, Fate.LOW_SCORE, Fate.TOP_K)).all()

    def _switches(self) -> Iterable[Change]:
        settings = self._settings
        others = [group for group in settings.groups if self._class_id not in group]
        if settings.classes != "per-class":
            yield Change("suppress within each class only", {"classes": "per-class"})
        if len(others) < len(settings.groups):
            yield Change(f"dissolve the group of {self._class_name}", {"groups": others})
        if settings.overlap == "ios":
            yield Change("measure overlap as IoU", {"overlap": "iou"})
        if settings.best_class:
            yield Change("keep every class of each box", {"best_class": False})

    def _dial(self, field: str, title: str, top: float) -> Knob:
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

        return Knob(at(values[-1]), nearest)

    def _score(self, loosest: Change, settings: Settings) -> Change | None:
        outcome, finder = self._run(changed(settings, [loosest]))
        scores = [outcome.scores[finder]] if finder >= 0 else []
        if METHODS[settings.method].fuses:  # lower scores may pull the box away again
            scores += [*self._image.candidates.scores[self.fitting[:_MOST_TRIES]]]
        lower = {value for value in map(_just_below, scores) if value < self._value("score")}
        return self._first(settings, [*map(self._score_at, sorted(lower, reverse=True))])

    def _top_k(self, settings: Settings) -> Change | None:
        outcome, finder = self._run(replace(settings, top_k=None))
        if finder < 0:
            return None
        cap = place_before_nms(outcome, outcome.keep[finder])
        change = Change(f"raise the cap before NMS to {cap:,}", {"top_k": cap})
        return self._first(settings, [change])

    def _max_det(self, settings: Settings) -> Change | None:
        cap = self._run(replace(settings, max_det=None))[1] + 1
        change = Change(f"raise the cap after NMS to {cap:,}", {"max_det": cap})
        return self._first(settings, [change] if cap else [])

    def _score_at(self, value: float) -> Change:
        return self._threshold("lower", "score", "the score threshold", value)

    def _threshold(self, verb: str, field: str, title: str, value: float) -> Change:
        """Of the object's class, if that has its own."""
        own = getattr(self._settings, f"class_{field}", {})
        fields: dict[str, Any] = {field: value}
        if self._class_id in own:
            title += f" for {self._class_name}"
            fields = {f"class_{field}": own | {self._class_id: value}}
        return Change(f"{verb} {title} to {exact(value)}", fields)

    def _value(self, field: str) -> float:
        own = getattr(self._settings, f"class_{field}", {})
        return float(own.get(self._class_id, getattr(self._settings, field)))

    def _first(self, settings: Settings, changes: Sequence[Change]) -> Change | None:
        return next((change for change in changes if self.finds(settings, change)), None)

    def _run(self, settings: Settings) -> tuple[Outcome, int]:
        """Also the position among the kept boxes of the one that finds the object, or -1."""
        outcome = suppress_dataset(self._image, settings)
        return outcome, int(match(self._image, outcome, self._scoring).found_by[self._real])


def _just_below(score: float) -> float:
    """The highest threshold on offer that a float32 score passes."""
    step = math.floor(float(score) * _STEPS)
    return (step if np.float32(step / _STEPS) < score else step - 1) / _STEPS
