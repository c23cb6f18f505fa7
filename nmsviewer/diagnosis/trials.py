"""What a change of settings does for a goal. Every figure is from a run on all the images."""

from dataclasses import replace
from functools import cache
from typing import NamedTuple

import numpy as np

from nmsviewer.evaluation import Run
from nmsviewer.model import Array, Goal, Scoring, Settings
from nmsviewer.model.goal import LOWER_IS_BETTER
from nmsviewer.runtime import task
from nmsviewer.suppression import can_raise_score
from nmsviewer.tuning.standing import Breach, Tally


class Trial(NamedTuple):
    """The result of one run."""

    tp: int
    fp: int
    metrics: dict[str, float]
    """Precision, recall, F1 and the goal's own metrics; 0 where undefined."""
    met: bool
    """Whether the goal's limits hold, by the test of `tune`. True without any."""
    excess: Array
    """By how much the worst slice is past each limit. It is negative where there is room."""
    breach: Breach | None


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
    """Runs other settings, and compares each run with that of the settings in force."""

    def __init__(self, run: Run, goal: Goal) -> None:
        self.goal, self._reruns, self.tally = goal, Reruns(run), Tally(run, goal)
        self.run = cache(self._trial)
        """Returns the result of some settings and scoring."""
        self.before = self.run(run.settings, run.scoring)

    def cost(self, settings: Settings, scoring: Scoring) -> tuple[int, int]:
        """Return the TPs and the FPs that some settings add."""
        after = self.run(settings, scoring)
        return after.tp - self.before.tp, after.fp - self.before.fp

    def gain(self, after: Trial) -> float:
        """Return by how much a run improves the goal's target."""
        change = after.metrics[self.goal.target] - self.before.metrics[self.goal.target]
        return -change if self.goal.target in LOWER_IS_BETTER else change

    def broken_floor(self, settings: Settings, scoring: Scoring) -> str:
        """Return how some settings break a limit, or "" if they do not.

        Settings break a limit that is already missed if they go further past it.
        """
        before, after = self.before, self.run(settings, scoring)
        allowed = np.maximum(before.excess, 0) if before.breach else before.excess
        if after.met or not (before.met or (after.excess > allowed).any()):
            return ""
        return _breach(self.goal, after.breach)

    def _trial(self, settings: Settings, scoring: Scoring) -> Trial:
        with task.without_progress():
            run = self._reruns.under(settings, scoring)
        tally = self.tally.of_run(run)
        tp, fp, metrics, shortfall = tally.standing(run.settings)
        excesses = tally.excesses(tally.by_image(run.settings), tally.partition.slice).values()
        excess = np.array([of_slices.max() for of_slices in excesses])
        return Trial(tp, fp, metrics, not shortfall, excess, tally.breach_of(run.settings))


def _breach(goal: Goal, breach: Breach | None) -> str:
    if breach is None:
        where = "for some class" if goal.each_class else "on new images"
        return f"Breaks {' or '.join(limit.name for limit in goal.limits)} {where}"
    place = f" in {breach.group}" if breach.group else ""
    shown = breach.limit.shown(breach.value)
    return f"Breaks {breach.limit.name}{place}, with {shown}"
