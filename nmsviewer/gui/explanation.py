"""What there is to say, and to light up, about one box."""

from dataclasses import dataclass

import numpy as np

from nmsviewer.analysis.sentences import explain_box, explain_miss, explain_verdict
from nmsviewer.gui.frame import Frame
from nmsviewer.model import Array


@dataclass(frozen=True)
class Pick:
    """A box of the current image, by its position in the input, which no setting changes."""

    kind: str
    """Either `candidate` or `object`."""
    row: int


@dataclass(frozen=True, eq=False)
class Explanation:
    frame: Frame
    pick: Pick
    text: str
    subject: int
    """The candidate in question, or -1. So are the next two."""
    culprit: int
    object: int
    victims: Array
    """The candidates that the subject removed or decayed."""
    missed: bool = False


def explain(frame: Frame, pick: Pick) -> Explanation | None:
    """None if the frame has no such box."""
    if pick.kind == "object":
        return _explain_object(frame, pick)
    candidate = frame.candidate_at(pick.row)
    if candidate is None:
        return None
    outcome, real = frame.outcome, -1
    text = explain_box(frame.dataset, frame.settings, outcome, candidate)
    position = frame.position_of(candidate)
    if position is not None and frame.matches:
        text += " " + explain_verdict(frame.dataset, frame.diagnosis, position)
        real = int(frame.matches.object[position])
    victims = np.flatnonzero(outcome.by == candidate)
    return Explanation(frame, pick, text, candidate, int(outcome.by[candidate]), real, victims)


def _explain_object(frame: Frame, pick: Pick) -> Explanation | None:
    truth, matches, real = frame.dataset.truth, frame.matches, pick.row
    if truth is None or matches is None or real >= len(truth):
        return None
    name = frame.dataset.classes.names[truth.labels[real]]
    subject = culprit = -1
    if matches.missed[real]:
        diagnosis = frame.diagnosis
        text = explain_miss(frame.dataset, frame.settings, diagnosis, real)
        subject, culprit = int(diagnosis.candidate[real]), int(diagnosis.culprit[real])
    elif truth.ignored[real]:
        kind = "a crowd region" if truth.crowd[real] else "marked difficult"
        text = f"This {name} is {kind}: it need not be found, and boxes on it are not counted."
    else:
        position = matches.found_by[real]
        subject = int(frame.outcome.keep[position])
        text = f"This {name} is found, by the box that scores {frame.outcome.scores[position]:.2f}."
    nobody = np.zeros(0, int)
    return Explanation(
        frame, pick, text, subject, culprit, real, nobody, bool(matches.missed[real])
    )
