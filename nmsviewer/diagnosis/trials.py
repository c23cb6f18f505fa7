"""What a change of settings does for a goal. Every figure is from a run on all the images."""

from functools import cache
from typing import NamedTuple

import numpy as np

from nmsviewer.evaluation import MatchStatus, Run
from nmsviewer.model import Goal, Scoring, Settings
from nmsviewer.model.text import format_compared
from nmsviewer.runtime import task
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

    def __init__(self, run: Run, goal: Goal, label: int | None = None) -> None:
        self.goal, self._whole, self.chosen = goal, run, run
        """`chosen` is the run in force, with only class `label` scored if there is one."""
        if label is not None:
            self.chosen = Run(run.dataset.scoring_one_class(label), run.settings, run.scoring)
        self._in_force = run.settings, run.scoring
        self._run = cache(self._trial)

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
        run, goal, objects = (
            start.changed(settings, scoring),
            self.goal,
            start.truth.objects_by_image,
        )
        with task.without_progress():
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
