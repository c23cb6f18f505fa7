"""What a change of settings does for a goal. Every figure is from a run on all the images."""

from dataclasses import replace
from functools import cache
from typing import NamedTuple

import numpy as np

from nmsviewer.evaluation import MatchStatus, Run
from nmsviewer.model import Goal, Scoring, Settings
from nmsviewer.model.text import format_compared
from nmsviewer.runtime import task
from nmsviewer.suppression import can_raise_score
from nmsviewer.tuning.standing import meets_goal


class Trial(NamedTuple):
    """The result of one run."""

    tp: int
    fp: int
    metrics: dict[str, float]
    """Precision, recall, F1 and the count error; 0 where undefined."""
    met: bool
    """Whether the goal's floor holds, by the test of `tune`. True without a floor."""


class Reruns:
    """Runs under other settings. Each score threshold is cut from the run at the lowest so far.

    Every missed object has a threshold of its own, so a dense image asks for hundreds.
    """

    def __init__(self, start: Run) -> None:
        self.start = self._lowest = start

    def under(self, settings: Settings, scoring: Scoring | None = None) -> Run:
        """Return `start` with these changes."""
        run, lowest = self.start.changed(settings, scoring), self._lowest
        at_lowest = replace(run.settings, score=lowest.settings.score), run.scoring
        if at_lowest != (lowest.settings, lowest.scoring) or not can_raise_score(run.settings):
            return run
        if run.settings.score < lowest.settings.score:
            self._lowest = run
        return (
            lowest.at_higher_score(settings)
            if run.settings.score > lowest.settings.score
            else self._lowest
        )


class Trials:
    """Runs other settings, and compares each run with that of the settings in force.

    With a `label`, the goal is that class's. A floor that holds over all classes must stay, too.
    """

    def __init__(self, run: Run, goal: Goal, label: int | None = None) -> None:
        self.goal, self._whole, self.chosen = goal, run, run
        """`chosen` is the run in force, with only class `label` scored if there is one."""
        if label is not None:
            self.chosen = Run(run.dataset.scoring_one_class(label), run.settings, run.scoring)
        self._in_force = run.settings, run.scoring
        self._run, self._reruns = cache(self._trial), cache(Reruns)

    @property
    def before(self) -> Trial:
        """The result of the settings in force."""
        return self.run(*self._in_force)

    def run(self, settings: Settings, scoring: Scoring) -> Trial:
        """Return the result of some settings."""
        return self._run(self.chosen, settings, scoring)

    def cost(self, settings: Settings, scoring: Scoring) -> tuple[int, int]:
        """Return the TPs and the FPs that some settings add, over all classes."""
        before = self._run(self._whole, *self._in_force)
        after = self._run(self._whole, settings, scoring)
        return after.tp - before.tp, after.fp - before.fp

    def gain(self, after: Trial) -> float:
        """Return by how much a run improves the goal's target."""
        change = after.metrics[self.goal.target] - self.before.metrics[self.goal.target]
        return -change if self.goal.count else change

    def broken_floor(self, settings: Settings, scoring: Scoring) -> str:
        """Return how some settings break the floor, or "" if they do not.

        Settings break a floor that is already missed if they fall further under it.
        """
        goal, after = self.goal, self.run(settings, scoring)
        if goal.constraint is None:
            return ""
        if not after.met and (
            self.before.met or after.metrics[goal.constraint] < self.before.metrics[goal.constraint]
        ):
            return _breach(goal, after.metrics[goal.constraint])
        whole = self._run(self._whole, settings, scoring)
        if not whole.met and self._run(self._whole, *self._in_force).met:
            return _breach(goal, whole.metrics[goal.constraint])
        return ""

    def _trial(self, start: Run, settings: Settings, scoring: Scoring) -> Trial:
        goal, objects = self.goal, start.truth.objects_by_image
        with task.without_progress():
            run = self._reruns(start).under(settings, scoring)
            status = run.matches.status
        tp, fp = (int(np.sum(status == kind)) for kind in (MatchStatus.TP, MatchStatus.FP))
        boxes = np.bincount(run.kept.image[status != MatchStatus.IGNORED], minlength=len(objects))
        total = int(objects.sum())
        metrics = {
            "precision": tp / max(tp + fp, 1),
            "recall": tp / max(total, 1),
            "F1": 2 * tp / max(tp + fp + total, 1),
            "count_error": float(np.abs(boxes - objects).mean()),
        }
        met = goal.constraint is None or (
            metrics[goal.constraint] >= goal.floor and meets_goal(run, goal)
        )
        return Trial(tp, fp, metrics, met)


def _breach(goal: Goal, held: float) -> str:
    if held < goal.floor:
        shown = format_compared(held, goal.floor)
        return f"Breaks the {goal.constraint} floor of {goal.floor:g}, with {shown}"
    if goal.each_class:
        return f"Breaks the {goal.constraint} floor of {goal.floor:g} for some class"
    return f"Breaks the {goal.constraint} floor of {goal.floor:g} on new images"
