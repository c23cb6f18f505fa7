"""The nearest settings that bring a missed object back, and what they cost elsewhere."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cache

import numpy as np

from nmsviewer.diagnosis.remedy_search import (
    ImageRuns,
    RemedySearch,
    Reruns,
    SettingsChange,
    changed,
    plans_for,
)
from nmsviewer.evaluation import MatchStatus, Run
from nmsviewer.evaluation.causes import MISS, MISS_CAUSES, USABLE_SCORE, runs_off_frame
from nmsviewer.model import METHODS, Dataset, Goal, Scoring, Settings
from nmsviewer.model.goal import LOWER_IS_BETTER
from nmsviewer.runtime import task
from nmsviewer.suppression import can_run
from nmsviewer.tuning.standing import Standing, Tally

CLIP = "Clip boxes and ground truth to the image"
MOST_FP_FOR_A_TP = 3
"""A remedy that costs more false positives than this for each TP gained is not cheap."""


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


class Trials:
    """Runs other settings on all the images, and compares them with the settings in force."""

    def __init__(self, run: Run, goal: Goal) -> None:
        self.goal, self._reruns, self.tally = goal, Reruns(run), Tally(run, goal)
        self.standing = cache(self._standing)
        self.before = self.standing(run.settings, run.scoring)

    def _standing(self, settings: Settings, scoring: Scoring) -> Standing:
        with task.without_progress():
            run = self._reruns.under(settings, scoring)
        return self.tally.of_run(run).standing(run.settings)

    def gain(self, after: Standing) -> float:
        """Return by how much some settings improve the goal's target."""
        change = after.metrics[self.goal.target] - self.before.metrics[self.goal.target]
        return -change if self.goal.target in LOWER_IS_BETTER else change

    def remedy(
        self,
        description: str,
        settings: Settings,
        scoring: Scoring | None = None,
        *,
        removes_fp: bool = False,
    ) -> Remedy:
        """Return a change with its cost, and its verdict: it must keep the limits, and help.

        Under the best F1, which is the goal of those who chose none, it need only be cheap. Unless
        it `removes_fp`, that includes gaining a TP.
        """
        before, after = self.before, self.standing(settings, scoring or self.tally.run.scoring)
        tp, fp = after.tp - before.tp, after.fp - before.fp
        allowed = MOST_FP_FOR_A_TP * tp
        is_cheap = fp < allowed if removes_fp else tp > 0 and fp <= allowed
        if not before.met:
            helps = after.met or bool((after.excess < before.excess).any())
        else:
            helps = is_cheap if self.goal.target == "F1" else self.gain(after) > 0
        verdict = self._broken_limit(after) or ("" if helps else "Not worth its cost")
        return Remedy(description, settings, fp, tp, scoring, verdict)

    def _broken_limit(self, after: Standing) -> str:
        """Return how a limit is broken, or "". One that is missed already must not get worse."""
        before, goal = self.before, self.goal
        allowed = np.maximum(before.excess, 0) if before.breach else before.excess
        if after.met or not (before.met or (after.excess > allowed).any()):
            return ""
        if after.breach is None:
            where = "for some class" if goal.each_class else "on new images"
            return f"Breaks {' or '.join(limit.name for limit in goal.limits)} {where}"
        limit, value, group = after.breach
        return f"Breaks {limit.name}{f' in {group}' if group else ''}, with {limit.shown(value)}"


def remedies(run: Run, image: int, gt: int, goal: Goal | None = None) -> list[Remedy]:
    """Return changes that were run and seen to find the missed object `gt` of an image.

    Those that are worthwhile for `goal` come first. Then one change comes before two, the same
    method before another, and fewer false positives before more. Two changes are only offered if
    they cost fewer false positives than one.
    """
    return next(remedies_of_each(run, image, [gt], goal))


def remedies_of_each(
    run: Run, image: int, objects: Iterable[int], goal: Goal | None = None
) -> Iterator[list[Remedy]]:
    """Yield the `remedies` of some objects of one image, which share the runs that they need."""
    settings, scoring, own = run.settings, run.scoring, run.image(image)
    runs, clipped = ImageRuns(own), own.changed(scoring=replace(scoring, clip=True))
    diagnosis, off_frame = own.diagnosis, runs_off_frame(own.dataset)
    trials = Trials(run, goal or Goal())
    # A candidate that is too faint to be usable is still brought back by the score threshold.
    is_faint = (diagnosis.miss_cause == MISS["no_candidate"]) & (diagnosis.candidate >= 0)
    causes = np.where(is_faint, MISS["low_score"], diagnosis.miss_cause)

    for gt in objects:
        if causes[gt] < 0:
            yield []
            continue
        search, found = RemedySearch(runs, gt), []
        # Whatever the cause, clipping may be the cheapest remedy.
        if off_frame[gt] and clipped.matches.found_by[gt] >= 0:
            found.append(trials.remedy(CLIP, settings, clipped.scoring))
        if len(search.fitting):
            plans = plans_for(search, run.dataset, settings, [*MISS_CAUSES][causes[gt]])
            candidate = diagnosis.candidate[gt]
            if is_faint[gt] and own.dataset.candidates.scores[candidate] > USABLE_SCORE:
                plans += search.score_and_nms(candidate)
            for one in _costed(trials, plans):
                # Or a threshold below the overlap that the explanation gives would seem wrong.
                if search.keeps_another(one.settings, candidate):
                    one = replace(one, description=f"{one.description}, to keep another candidate")
                found.append(one)
        yield sorted(found, key=lambda one: not one.worthwhile)


def _costed(trials: Trials, plans: list[list[SettingsChange]]) -> list[Remedy]:
    """Return the plans as remedies, in the order that `remedies` describes."""
    settings = trials.tally.run.settings
    found: list[tuple[int, Remedy]] = []
    for done, plan in enumerate(sorted(plans, key=len)):
        task.report("Costing remedies", done, len(plans))
        words = ", and ".join(change.words for change in plan)
        new = trials.remedy(words[0].upper() + words[1:], changed(settings, plan))
        if all(new.extra_fp < other.extra_fp for changes, other in found if changes < len(plan)):
            found.append((len(plan), new))

    def distance(entry: tuple[int, Remedy]) -> tuple[bool, int, bool, int]:
        changes, remedy = entry
        other_method = remedy.settings.method != settings.method
        return not remedy.worthwhile, changes, other_method, remedy.extra_fp

    return [remedy for _, remedy in sorted(found, key=distance)]


def seam_changes(dataset: Dataset, settings: Settings) -> Iterator[tuple[str, Settings]]:
    """Yield the changes that suit tile seams and are not in force yet, each with its title."""
    nested = replace(settings, overlap="ios")
    if nested != settings:
        yield "Measure overlap as IoS, to suppress what tile edges cut off", nested
    merged = replace(nested, method="merge")
    if merged not in (settings, nested) and can_run(METHODS["merge"], dataset.candidates, nested):
        yield "Merge by IoS, to join what tile edges cut", merged


def seam_remedies(
    run: Run, image: int, candidate_id: int, goal: Goal | None = None
) -> list[Remedy]:
    """Return the changes that were run and seen to mend an FP that a tile's edge has cut.

    One is cheap if it removes more than `MOST_FP_FOR_A_TP` false positives for each TP lost.
    """
    trials, found = Trials(run, goal or Goal()), []
    for title, new in seam_changes(run.dataset, run.settings):
        after = run.image(image).changed(new)
        if candidate_id not in after.kept.ids[after.matches.status == MatchStatus.FP]:
            found.append(trials.remedy(title, new, removes_fp=True))
    return found
