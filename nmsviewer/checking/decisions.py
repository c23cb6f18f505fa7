"""The first box that someone's NMS keeps or drops wrongly.

Which of two equal scores goes first, and what happens within rounding of a threshold, are
conventions. There, greedy NMS is followed the way that the other side went.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from nmsviewer.evaluation import Run
from nmsviewer.model import METHODS, Array, Fate
from nmsviewer.model.text import format_compared, format_threshold
from nmsviewer.present.explain_box import explain_box
from nmsviewer.suppression.pipeline import kernel_params
from nmsviewer.suppression.steps import overlaps_of, thresholds_of

_OVERLAP_ROUNDING, _SCORE_ROUNDING = 1e-5, 1e-6


class Decision(NamedTuple):
    """A candidate that was wrongly kept, or wrongly dropped."""

    candidate: int
    was_kept: bool
    rival: int = -1
    """The better kept box that comes nearest to suppressing it, or -1."""
    overlap: float = np.nan
    """The overlap with `rival`, or 0. It is NaN where something else decides, such as a cap."""
    threshold: float = np.nan


def first_wrong_decision(run: Run, kept: Array) -> Decision | None:
    """Return the best candidate of one image about which the mask `kept` is wrong, if any is."""
    outcome, method = run.outcome, METHODS[run.settings.method]
    differs = kept != (outcome.fate == Fate.KEPT)
    if not differs.any():
        return None
    is_greedy = method.iterative and not (method.decays or method.fuses or outcome.in_tile.any())
    if is_greedy and not (kept & outcome.filtered_last).any():
        return _follow(run, kept | outcome.filtered_last)
    first = int(differs.argmax())
    return Decision(first, bool(kept[first]), int(outcome.by[first]))


def _follow(run: Run, kept: Array) -> Decision | None:
    """Go through greedy NMS with the picks of `kept`, until one cannot be right."""
    image, settings, outcome = run.dataset, run.settings, run.outcome
    scores, least = image.candidates.scores, kernel_params(image, settings).score
    on_threshold = np.abs(scores - least[image.candidates.labels]) <= _SCORE_ROUNDING
    on_threshold &= outcome.reached_method | (outcome.fate == Fate.LOW_SCORE)
    takes_part = np.where(on_threshold, kept, outcome.reached_method)
    queue = np.flatnonzero(takes_part | kept)
    queue = queue[np.lexsort((~kept[queue], -scores[queue]))]

    # For each box of the queue: its rival so far, their overlap, and the threshold between them.
    rival, overlap = np.full(len(queue), -1), np.zeros(len(queue))
    threshold, room = np.full(len(queue), np.inf), settings.max_det or len(queue)
    for place, candidate in enumerate(queue.tolist()):
        is_kept, excess = bool(kept[candidate]), overlap[place] - threshold[place]
        if is_kept and not (takes_part[candidate] and room):
            return Decision(candidate, is_kept)
        if room and (excess > _OVERLAP_ROUNDING if is_kept else excess < -_OVERLAP_ROUNDING):
            return Decision(candidate, is_kept, int(rival[place]), overlap[place], threshold[place])
        if is_kept:
            overlaps = overlaps_of(image, settings, candidate, queue)
            thresholds = thresholds_of(image, settings, candidate, queue)
            nearer = overlaps - thresholds > overlap - threshold
            rival[nearer], overlap[nearer] = candidate, overlaps[nearer]
            threshold[nearer], room = thresholds[nearer], room - 1
    return None


def describe_decision(run: Run, decision: Decision, who: str, name: Callable[[int], str]) -> str:
    """Return a wrong decision in words. `who` made it, and `name` tells what to call a box."""
    candidate, was_kept, rival, overlap, threshold = decision
    if np.isnan(overlap):
        ours = explain_box(run.dataset, run.settings, run.outcome, candidate).partition("\n")[0]
        return f"{who} {'keeps' if was_kept else 'drops'} {name(candidate)}. In ours, {ours}"
    if not was_kept and overlap <= 0:
        return f"{who} drops {name(candidate)}, though no better box that is kept may suppress it."
    value = f"{run.settings.overlap_name} is {format_compared(float(overlap), float(threshold))}"
    limit = format_threshold(round(float(threshold), 6))
    if was_kept:
        return (
            f"{who} keeps {name(candidate)}, which {name(rival)} should suppress: "
            f"their {value}, above {limit}."
        )
    return (
        f"{who} drops {name(candidate)}, which should stay. Of the better boxes that are kept, "
        f"{name(rival)} overlaps it most, and their {value}, not above {limit}."
    )
