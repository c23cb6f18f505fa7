"""The nearest settings that bring a missed object back, and what they cost elsewhere."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace

import numpy as np

from nmsviewer.diagnosis.remedy_search import (
    ImageRuns,
    RemedySearch,
    SettingsChange,
    changed,
    plans_for,
)
from nmsviewer.diagnosis.trials import Trials
from nmsviewer.evaluation import MatchStatus, Run
from nmsviewer.evaluation.causes import MISS, MISS_CAUSES, runs_off_frame
from nmsviewer.model import METHODS, Dataset, Goal, Scoring, Settings
from nmsviewer.runtime import task
from nmsviewer.suppression import can_run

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


def _verdict_on(trials: Trials, settings: Settings, scoring: Scoring, is_cheap: bool) -> str:
    """Return a remedy's `verdict`: it must keep the floor, and serve the goal.

    Under the best F1, which is the goal of those who chose none, it need only be cheap.
    """
    if breach := trials.broken_floor(settings, scoring):
        return breach
    goal, before, after = trials.goal, trials.before, trials.run(settings, scoring)
    if not before.met:
        serves = after.met or bool((after.excess < before.excess).any())
    else:
        serves = is_cheap if goal.target == "F1" else trials.gain(after) > 0
    return "" if serves else "Not worth its cost"


def remedies(run: Run, image: int, gt: int, goal: Goal | None = None) -> list[Remedy]:
    """Return changes that were run and seen to find the missed object `gt` of an image.

    Those that are worthwhile for `goal` come first. Then one change
    comes before two, the same method before another, and fewer false positives before more. More
    changes are only offered if they cost fewer.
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

    def remedy(description: str, new: Settings, new_scoring: Scoring | None = None) -> Remedy:
        extra_tp, extra_fp = trials.cost(new, new_scoring or scoring)
        is_cheap = extra_tp > 0 and extra_fp <= MOST_FP_FOR_A_TP * extra_tp
        verdict = _verdict_on(trials, new, new_scoring or scoring, is_cheap)
        return Remedy(description, new, extra_fp, extra_tp, new_scoring, verdict)

    for gt in objects:
        if causes[gt] < 0:
            yield []
            continue
        search, found = RemedySearch(runs, gt), []
        # Whatever the cause, clipping may be the cheapest remedy.
        if off_frame[gt] and clipped.matches.found_by[gt] >= 0:
            found.append(
                remedy("Clip boxes and ground truth to the image", settings, clipped.scoring)
            )
        if len(search.fitting):
            plans = plans_for(search, run.dataset, settings, [*MISS_CAUSES][causes[gt]])
            for one in _costed(settings, plans, remedy):
                # Or a threshold below the overlap that the explanation gives would seem wrong.
                if search.keeps_another(one.settings, diagnosis.candidate[gt]):
                    one = replace(one, description=f"{one.description}, to keep another candidate")
                found.append(one)
        yield sorted(found, key=lambda one: not one.worthwhile)


def _costed(
    settings: Settings, plans: list[list[SettingsChange]], remedy: Callable[[str, Settings], Remedy]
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
            tp, fp = trials.cost(new, run.scoring)
            verdict = _verdict_on(trials, new, run.scoring, is_cheap=fp < MOST_FP_FOR_A_TP * tp)
            found.append(Remedy(title, new, extra_fp=fp, extra_tp=tp, verdict=verdict))
    return found
