"""What there is to say, and to light up, about one box."""

from dataclasses import dataclass, field, replace

import numpy as np

from nmsviewer.gui.state.results import ImageResult
from nmsviewer.model import Array, Dataset
from nmsviewer.present.explain_box import explain_box
from nmsviewer.present.explain_errors import explain_match, explain_miss


@dataclass(frozen=True)
class Selection:
    """A box of the current image, by its position in the input, which no setting changes."""

    kind: str
    """Either `candidate` or `object`."""
    row: int
    pinned: bool = False
    """Whether the box was picked on A's canvas, while comparing."""


@dataclass(frozen=True, eq=False)
class Explanation:
    """The sentences about a selection, and the boxes that they speak of."""

    result: ImageResult
    selection: Selection
    text: str
    subject: int
    """The candidate in question, or -1."""
    suppressor: int
    """The candidate that removed the subject, or -1."""
    object: int
    """The row of the object concerned, or -1."""
    suppressed: Array = field(default_factory=lambda: np.zeros(0, int))
    """The candidates that the subject removed or decayed."""
    missed: bool = False


def object_of_track(image: Dataset, track: int | None) -> Selection | None:
    """Return a track's object in a dataset of one frame, if it is there."""
    if track is None or image.truth is None:
        return None
    rows = np.flatnonzero(image.truth.tracks == track).tolist()
    return Selection("object", rows[0]) if rows else None


def explain(result: ImageResult, selection: Selection) -> Explanation | None:
    """Return the explanation of a selection, or None if the result has no such box."""
    side = result.pinned if selection.pinned else result
    explain_kind = _explain_object if selection.kind == "object" else _explain_candidate
    explanation = explain_kind(side, selection) if side else None
    if explanation and result.pinned:
        return replace(explanation, text=f"{'A' if selection.pinned else 'B'}: {explanation.text}")
    return explanation


def _explain_candidate(result: ImageResult, selection: Selection) -> Explanation | None:
    candidate = result.candidate_at(selection.row)
    if candidate is None:
        return None
    settings, outcome, gt = result.run.settings, result.outcome, -1
    text, *decays = explain_box(result.dataset, settings, outcome, candidate).split("\n")
    position = result.position_of(candidate)
    if position is not None and result.matches:
        text += " " + explain_match(result.run, position)
        gt = int(result.matches.object[position])
    text = "\n".join([text, *decays])
    suppressed = np.flatnonzero(outcome.by == candidate)
    return Explanation(
        result, selection, text, candidate, int(outcome.by[candidate]), gt, suppressed
    )


def _explain_object(result: ImageResult, selection: Selection) -> Explanation | None:
    matches, gt = result.matches, selection.row
    if matches is None or gt >= len(matches.missed):
        return None
    diagnosis, missed = result.run.diagnosis, bool(matches.missed[gt])
    text = explain_miss(result.run, gt)
    position = matches.found_by[gt]
    subject = result.outcome.keep[position] if position >= 0 else diagnosis.candidate[gt]
    suppressor = -1 if diagnosis.culprit[gt] == subject else diagnosis.culprit[gt]
    return Explanation(result, selection, text, int(subject), int(suppressor), gt, missed=missed)
