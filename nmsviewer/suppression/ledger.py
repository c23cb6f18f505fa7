"""Where a method writes what becomes of each candidate."""

from typing import Any, NamedTuple

import numpy as np

from nmsviewer.model import Array, Candidates, InputError, Method
from nmsviewer.suppression.compiled import inlined


class Ledger(NamedTuple):
    fate: Array
    """`Fate.KEPT` until something removes the candidate."""
    by: Array
    overlap: Array
    scores: Array
    """A copy to change, if the method's row says that it decays or fuses."""
    boxes: Array
    """A copy to change, if the method's row says that it fuses."""


def open_ledger(candidates: Candidates, method: Method, fate: Array) -> Ledger:
    if method.weighs and (lowest := candidates.scores.min(initial=0)) < 0:
        raise InputError(
            f"{method.name} multiplies by scores, so they cannot be negative, but one is "
            f"{lowest:g}. If they are logits, apply a sigmoid first"
        )
    return Ledger(
        fate=fate,
        by=np.full(len(candidates), -1, np.int32),
        overlap=np.full(len(candidates), np.nan, np.float32),
        scores=candidates.scores.copy() if method.decays or method.fuses else candidates.scores,
        boxes=candidates.boxes.copy() if method.fuses else candidates.boxes,
    )


@inlined
def blame(ledger: Ledger, candidate: int, by: int, overlap: Any) -> None:
    ledger.by[candidate] = by
    ledger.overlap[candidate] = overlap
