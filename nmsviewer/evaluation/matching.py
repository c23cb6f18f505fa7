"""Matching the kept boxes with the ground truth, at the match IoU."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from nmsviewer.evaluation.match_kernel import MatchStatus, match_all
from nmsviewer.evaluation.protocols import default_config
from nmsviewer.model import Array, Candidates, Dataset, Outcome, Scoring, Truth
from nmsviewer.model.defaults import scoring_for
from nmsviewer.model.geometry import polygon_area
from nmsviewer.runtime.threads import map_images

_NORMALISED_LIMIT = 1.5
"""Normalised boxes overshoot 1 a little; boxes in pixels do not all end this near the corner."""


@dataclass(frozen=True, eq=False)
class Matches:
    """The matching at the match IoU, over every kept box."""

    status: Array
    """A `MatchStatus` for each kept box."""
    object: Array
    """For each kept box, the object that it matched, even an ignored one; otherwise -1."""
    found_by: Array
    """For each object, the position among the kept boxes of its TP; otherwise -1."""
    missed: Array
    """For each object, whether it had to be found and was not found."""

    @classmethod
    def of(cls, status: Array, matched: Array, truth: Truth) -> Self:
        """Return the matching in which each kept box has this `status` and `matched` object."""
        tps = np.flatnonzero(status == MatchStatus.TP.value)
        found_by = np.full(len(truth), -1, np.int32)
        found_by[matched[tps]] = tps
        return cls(status, matched, found_by, missed=(found_by < 0) & ~truth.ignored)


def match(dataset: Dataset, outcome: Outcome, scoring: Scoring) -> Matches:
    """Match the kept boxes to the objects of their class, best score first."""
    scoring = scoring_for(dataset, scoring)
    truth, configs = dataset.require_truth(), default_config(scoring)
    pixel = extra_pixel(truth, scoring)

    def match_images(first: int, end: int) -> tuple[Array, Array]:
        kept = outcome.kept(dataset.candidates, first, end)
        bits = match_all(*as_scored(dataset.part(first, end), kept, scoring), configs, pixel)
        bits.object[bits.object >= 0] += truth.offsets[first]
        return bits.status, bits.object

    statuses, objects = zip(*map_images(match_images, dataset, "Matching"), strict=True)
    return Matches.of(np.concatenate(statuses), np.concatenate(objects), truth)


def as_scored(dataset: Dataset, kept: Candidates, scoring: Scoring) -> tuple[Truth, Candidates]:
    """Return the truth and the kept boxes of some images, clipped if `scoring` says so."""
    truth = replace(dataset.require_truth(), area=object_areas(dataset))
    if not scoring.clip:
        return truth, kept
    sizes = dataset.image_sizes
    return truth.clipped(sizes), kept.clipped(sizes)


def object_areas(dataset: Dataset) -> Array:
    """Return what COCO sorts into small, medium and large: the areas of what is matched."""
    truth = dataset.require_truth()
    if truth.corners is None or not dataset.matches_polygons:
        return truth.area
    return polygon_area(truth.corners)


def extra_pixel(truth: Truth, scoring: Scoring) -> float:
    """Return what to add to widths and heights: VOC's inclusive pixel, unless normalised."""
    normalised = len(truth) > 0 and truth.boxes.max() < _NORMALISED_LIMIT
    return 0.0 if scoring.protocol == "coco" or normalised else 1.0
