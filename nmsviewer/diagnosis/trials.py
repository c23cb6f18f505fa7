"""What a change of settings does for a goal. Every figure is from a run on all the images."""

from dataclasses import replace
from functools import cache
from typing import NamedTuple

import numpy as np

from nmsviewer.evaluation.matching import require_truth
from nmsviewer.model import Dataset, Goal, Scoring, Settings
from nmsviewer.model.arrays import image_of_row
from nmsviewer.model.text import format_compared
from nmsviewer.tuning.grid_counts import counts_by_image
from nmsviewer.tuning.standing import meets_goal


class Trial(NamedTuple):
    """The result of one run."""

    tp: int
    fp: int
    metrics: dict[str, float]
    """Precision, recall, F1 and the count error; 0 where undefined."""
    met: bool
    """Whether the goal's floor holds, by the test of `tune`. True without a floor."""


class Trials:
    """Runs other settings, and compares each run with that of the settings in force.

    With a `label`, the goal is that class's. A floor that holds over all classes must stay, too.
    """

    def __init__(
        self,
        dataset: Dataset,
        settings: Settings,
        scoring: Scoring,
        goal: Goal,
        label: int | None = None,
    ) -> None:
        self.goal = goal
        self._dataset, self._in_force = dataset, (settings, scoring)
        self._chosen = dataset if label is None else scoring_one_class(dataset, label)
        self._run = cache(self._trial)

    @property
    def before(self) -> Trial:
        """The run of the settings in force."""
        return self.run(*self._in_force)

    def run(self, settings: Settings, scoring: Scoring) -> Trial:
        """Return the result of some settings."""
        return self._run(self._chosen, settings, scoring)

    def cost(self, settings: Settings, scoring: Scoring) -> tuple[int, int]:
        """Return the TPs and the FPs that some settings add, over all classes."""
        before = self._run(self._dataset, *self._in_force)
        after = self._run(self._dataset, settings, scoring)
        return after.tp - before.tp, after.fp - before.fp

    def gain(self, after: Trial) -> float:
        """Return by how much a run improves the goal's target."""
        change = after.metrics[self.goal.target] - self.before.metrics[self.goal.target]
        return -change if self.goal.count else change

    def broken_floor(self, settings: Settings, scoring: Scoring) -> str:
        """Return how some settings break the floor, or "" if they do not.

        They break a floor that is already missed if they fall further under it.
        """
        goal, after = self.goal, self.run(settings, scoring)
        if goal.constraint is None:
            return ""
        if not after.met and (
            self.before.met or after.metrics[goal.constraint] < self.before.metrics[goal.constraint]
        ):
            return _breach(goal, after.metrics[goal.constraint])
        whole = self._run(self._dataset, settings, scoring)
        if not whole.met and self._run(self._dataset, *self._in_force).met:
            return _breach(goal, whole.metrics[goal.constraint])
        return ""

    def _trial(self, dataset: Dataset, settings: Settings, scoring: Scoring) -> Trial:
        truth, goal = require_truth(dataset), self.goal
        objects = np.bincount(image_of_row(truth.offsets)[~truth.ignored], minlength=len(dataset))
        by_image = counts_by_image(dataset, settings, scoring)
        (tp, fp), total = by_image.sum(axis=1).tolist(), int(objects.sum())
        metrics = {
            "precision": tp / max(tp + fp, 1),
            "recall": tp / max(total, 1),
            "F1": 2 * tp / max(tp + fp + total, 1),
            "count_error": float(np.abs(by_image.sum(axis=0) - objects).mean()),
        }
        met = goal.constraint is None or (
            metrics[goal.constraint] >= goal.floor and meets_goal(dataset, settings, scoring, goal)
        )
        return Trial(tp, fp, metrics, met)


def scoring_one_class(dataset: Dataset, label: int) -> Dataset:
    """Return the dataset with every other class ignored. Their boxes still take part in NMS."""
    truth, candidates = require_truth(dataset), dataset.candidates
    ignore_if_unmatched = candidates.labels != label
    if candidates.ignore_if_unmatched is not None:
        ignore_if_unmatched |= candidates.ignore_if_unmatched
    return replace(
        dataset,
        truth=replace(truth, difficult=truth.difficult | (truth.labels != label)),
        candidates=replace(candidates, ignore_if_unmatched=ignore_if_unmatched),
    )


def _breach(goal: Goal, held: float) -> str:
    floor = f"Breaks the {goal.constraint} floor of {goal.floor:g}"
    if held < goal.floor:
        return f"{floor}, with {format_compared(held, goal.floor)}"
    return f"{floor} for some class" if goal.each_class else f"{floor} on new images"
