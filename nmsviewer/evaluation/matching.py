"""Which box found which object."""

from dataclasses import dataclass
from enum import IntEnum
from typing import Self

import numpy as np

from nmsviewer.evaluation.claims import Claims, claim
from nmsviewer.evaluation.kept import Kept
from nmsviewer.evaluation.objects import arrange
from nmsviewer.evaluation.protocols import COUNTING, counting_lane
from nmsviewer.model import Array, Dataset, InputError, Outcome, Scoring, Truth

_NORMALISED_REACH = 1.5
"""Normalised boxes overshoot 1 a little; boxes in pixels do not all end this near the corner."""


class Verdict(IntEnum):
    HIT = 0
    FALSE = 1
    IGNORED = 2
    """It matched a crowd or a difficult object."""


@dataclass(frozen=True, eq=False)
class Matches:
    """The matching at the match IoU, over every kept box."""

    verdict: Array
    """A `Verdict` for each kept box."""
    object: Array
    """For each kept box, the object that it found or that excuses it; otherwise -1."""
    found_by: Array
    """For each object, the position among the kept boxes of its hit; otherwise -1."""
    missed: Array
    """For each object, whether it had to be found and was not."""

    @classmethod
    def of(cls, truth: Truth, verdict: Array, matched: Array) -> Self:
        hits = np.flatnonzero(verdict == Verdict.HIT.value)
        found_by = np.full(len(truth), -1, np.int32)
        found_by[matched[hits]] = hits
        return cls(verdict, matched, found_by, (found_by < 0) & ~truth.ignored)


def match(dataset: Dataset, outcome: Outcome, scoring: Scoring) -> Matches:
    """Match the kept boxes to the objects of their class, best score first."""
    truth, lanes = truth_of(dataset), counting_lane(scoring)
    objects = arrange(truth, lanes, extra_pixel(truth, scoring))
    claims = claim(dataset, Kept.of(dataset, outcome), objects, lanes)
    return Matches.of(truth, verdicts(claims), claims.object)


def verdicts(claims: Claims) -> Array:
    """Each box's `Verdict` in lane 0."""
    hit, false = (lanes.astype(np.int8) & COUNTING for lanes in (claims.hit, claims.false))
    verdict: Array = Verdict.IGNORED.value - 2 * hit - false  # HIT is 0, and FALSE 1
    return verdict


def truth_of(dataset: Dataset) -> Truth:
    if dataset.truth is None:
        raise InputError("There is no ground truth to judge the boxes against")
    return dataset.truth


def extra_pixel(truth: Truth, scoring: Scoring) -> float:
    """The devkit's pixels are inclusive, but a normalised box would grow by the whole image."""
    return float(scoring.protocol != "coco" and not is_normalised(truth))


def is_normalised(truth: Truth) -> bool:
    return len(truth) > 0 and bool(truth.boxes.max() < _NORMALISED_REACH)
