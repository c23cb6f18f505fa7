"""The settings that mend a box cut by a tile's edge, and what they cost elsewhere."""

from collections.abc import Iterator
from dataclasses import replace

from nmsviewer.diagnosis.remedies import MOST_FP_FOR_A_TP, Remedy, verdict_on
from nmsviewer.diagnosis.trials import Trials
from nmsviewer.evaluation import MatchStatus, match
from nmsviewer.model import METHODS, Dataset, Goal, Scoring, Settings
from nmsviewer.model.defaults import scoring_for
from nmsviewer.suppression import can_run, suppress_dataset


def seam_changes(dataset: Dataset, settings: Settings) -> Iterator[tuple[str, Settings]]:
    """Yield the changes that suit tile seams and are not in force yet, each with its title."""
    nested = replace(settings, overlap="ios")
    if nested != settings:
        yield "Measure overlap as IoS, to suppress what tile edges cut off", nested
    merged = replace(nested, method="merge")
    if merged not in (settings, nested) and can_run(METHODS["merge"], dataset.candidates, nested):
        yield "Merge by IoS, to join what tile edges cut", merged


def seam_remedies(
    dataset: Dataset,
    settings: Settings,
    scoring: Scoring,
    image_index: int,
    row: int,
    goal: Goal | None = None,
    label: int | None = None,
) -> list[Remedy]:
    """Return the changes that were run and seen to mend the FP at `row` of its file.

    One is cheap if it removes more than `MOST_FP_FOR_A_TP` false positives for each TP lost.
    """
    image, scoring, found = dataset.image(image_index), scoring_for(dataset, scoring), []
    trials = Trials(dataset, settings, scoring, goal or Goal(), label)
    for title, new in seam_changes(dataset, settings):
        outcome = suppress_dataset(image, new)
        false = outcome.keep[match(image, outcome, scoring).status == MatchStatus.FP]
        if row not in image.candidates.rows[false]:
            tp, fp = trials.cost(new, scoring)
            verdict = verdict_on(trials, new, scoring, is_cheap=fp < MOST_FP_FOR_A_TP * tp)
            found.append(Remedy(title, new, extra_fp=fp, extra_tp=tp, verdict=verdict))
    return found
