"""One cause for every missed object and every false positive."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import chain

import numpy as np

from nmsviewer.evaluation.match_kernel import MatchStatus
from nmsviewer.evaluation.matching import Matches, match
from nmsviewer.evaluation.overlaps import (
    TOUCHING,
    MatchCriterion,
    Pairs,
    argmin_by_row,
    close_pairs,
    same_class_pairs,
)
from nmsviewer.model import METHODS, Array, Boxes, Dataset, Fate, Outcome, Scoring, Settings
from nmsviewer.model.geometry import box_area, polygon_area
from nmsviewer.suppression import suppress_dataset

MISS_CAUSES = {
    "capped": "Its box was cut by a cap",
    "filtered": "Its box is too small, or outside the zone",
    "suppressed": "Its box was lost to NMS",
    "off_frame": "It runs off the frame",
    "localisation": "Its box is badly placed",
    "wrong_class": "Its box has the wrong class",
    "low_score": "Its box scored too low",
    "taken": "Only a neighbour's box fits it",
    "no_candidate": "No usable candidate fits it",
}
"""A miss gets the first that applies. docs/misses.md has the rules."""

FP_CAUSES = {
    "duplicate": "On an object that is already found",
    "cross_class_duplicate": "On an object found under another class",
    "wrong_class": "On a missed object of another class",
    "off_frame": "Fits once clipped to the frame",
    "tile_seam": "Cut by the edge of a tile",
    "localisation": "Near an object, but badly placed",
    "background": "On no object",
}
"""A false positive gets the first that applies."""

BLAMES = {
    "neighbour": "Suppressed by a neighbour's box",
    "same_object": "Suppressed by a worse-placed box of the same object",
    "other_class": "Suppressed by a box of another class",
}

NEAR = 0.1
"""From this IoU, or a lower match IoU, a box belongs to the object of its class that it overlaps
most."""

USABLE_SCORE = 0.05
"""The lowest score threshold that anyone deploys. A miss that needs a lower one is the
detector's."""

MISS = {name: position for position, name in enumerate(MISS_CAUSES)}
FP = {name: position for position, name in enumerate(FP_CAUSES)}
_NEIGHBOUR, _SAME_OBJECT, _OTHER_CLASS = range(len(BLAMES))

_CAUSE_OF_FATE = {
    Fate.KEPT: "taken",  # unless fusion moved it
    Fate.NOT_BEST_CLASS: "wrong_class",
    Fate.LOW_SCORE: "low_score",
    Fate.TOP_K: "capped",
    Fate.SUPPRESSED: "suppressed",
    Fate.DECAYED: "suppressed",
    Fate.FUSED: "suppressed",
    Fate.MAX_DET: "capped",
    Fate.FILTERED: "filtered",
}
_CAUSES = np.array([MISS[_CAUSE_OF_FATE[fate]] for fate in Fate])

_Offers = Iterator[tuple[Array, Array, Array]]


@dataclass(frozen=True, eq=False)
class Diagnosis:
    """The cause of each error, as a position in the tables above; -1 where none applies."""

    miss_cause: Array
    """For each object, a position in `MISS_CAUSES`, or -1 if it is not missed."""
    candidate: Array
    """For each object, the best-scoring candidate that has its cause, a kept one if any is."""
    culprit: Array
    """For each `suppressed` object, the box that did it, or the candidate if fusion moved it."""
    blame: Array
    """For each `suppressed` object, whose box the culprit is."""
    neighbour: Array
    """Where the blame is a neighbour's, that object."""
    fp_cause: Array
    """For each kept box, a position in `FP_CAUSES`, or -1 if it is not a false positive."""
    fp_object: Array
    """For each false positive, the object that its cause speaks of."""
    lost_to_nms: Array
    """For each image, how many of its objects are `suppressed`."""

    @property
    def misses(self) -> dict[str, int]:
        return _counted(MISS_CAUSES, self.miss_cause)

    @property
    def false_positives(self) -> dict[str, int]:
        return _counted(FP_CAUSES, self.fp_cause)

    @property
    def blames(self) -> dict[str, int]:
        return _counted(BLAMES, self.blame)


def diagnose(
    dataset: Dataset, settings: Settings, scoring: Scoring, outcome: Outcome, matches: Matches
) -> Diagnosis:
    """Return the cause of each error in the outcome of `settings`."""
    rules = _Rules(dataset, outcome, scoring, matches)
    miss_cause, candidate = rules.miss_causes()
    if len(low := np.flatnonzero(miss_cause == MISS["low_score"])):
        recovered = _recovered(dataset, settings, scoring, low, candidate[low])
        miss_cause[low[~recovered]] = MISS["no_candidate"]
    lost = np.flatnonzero(miss_cause == MISS["suppressed"])
    culprit, blame, neighbour = np.full((3, len(miss_cause)), -1)
    by = outcome.by[candidate[lost]]
    culprit[lost] = np.where(by < 0, candidate[lost], by)
    blame[lost], neighbour[lost] = rules.blames(lost, culprit[lost])
    lost_to_nms = np.bincount(rules.truth.image[lost], minlength=len(dataset))
    return Diagnosis(
        miss_cause, candidate, culprit, blame, neighbour, *rules.fp_causes(), lost_to_nms
    )


def _recovered(
    dataset: Dataset, settings: Settings, scoring: Scoring, objects: Array, candidates: Array
) -> Array:
    """Return whether a usable score threshold finds each object, whose candidate scores too low."""
    scores, method = dataset.candidates.scores, METHODS[settings.method]
    if scores.min() < 0:  # logits, on whose scale no threshold is known to be too low
        return np.ones(len(objects), bool)
    if method.fuses:  # fainter boxes move the kept ones, so no one run speaks for all thresholds
        return np.asarray(scores[candidates] > np.float32(USABLE_SCORE))
    outcome = suppress_dataset(dataset, at_usable_score(settings))
    return np.asarray(match(dataset, outcome, scoring).found_by[objects] >= 0)


def at_usable_score(settings: Settings) -> Settings:
    """Return the settings with no score threshold above `USABLE_SCORE`."""
    own = {key: min(score, USABLE_SCORE) for key, score in settings.class_score.items()}
    return replace(settings, score=min(settings.score, USABLE_SCORE), class_score=own)


def runs_off_frame(dataset: Dataset) -> Array:
    """Return, for each object, whether it reaches past an image whose size is known."""
    truth = dataset.require_truth()
    sizes = dataset.image_sizes[truth.image]
    past = (truth.boxes[:, :2] < 0) | (truth.boxes[:, 2:] > sizes)
    return np.asarray((past & np.isfinite(sizes)).any(axis=1))


class _Rules:
    """Finds the causes. Each rule offers a cost whose whole part is a cause, and the least wins."""

    def __init__(
        self, dataset: Dataset, outcome: Outcome, scoring: Scoring, matches: Matches
    ) -> None:
        self.dataset, self.outcome, self.truth = dataset, outcome, dataset.require_truth()
        self.matches = matches
        self.fit = MatchCriterion.to_match(dataset, scoring)
        self.near = self.fit._replace(min_iou=min(NEAR, self.fit.min_iou))
        self.kept = outcome.kept(dataset.candidates)
        self.fp_rows = np.flatnonzero(self.matches.status == MatchStatus.FP)
        self.fp_owner = self._owners(self.kept, self.fp_rows)
        self.fits_clipped = self._fits_clipped()

    def miss_causes(self) -> tuple[Array, Array]:
        """Return each object's cause, and the candidate that has it."""
        offers = chain(self._of_candidates(), self._of_kept_boxes())
        candidate, cost = argmin_by_row(len(self.truth), offers)
        cause = np.minimum(cost, MISS["no_candidate"])
        missed = self.matches.missed
        return np.where(missed, cause, -1).astype(np.int8), np.where(missed, candidate, -1)

    def fp_causes(self) -> tuple[Array, Array]:
        """Return each kept box's cause, and the object concerned."""
        concerned, cost = argmin_by_row(len(self.outcome.keep), self._of_objects())
        causes = np.full(len(concerned), -1, np.int8)
        causes[self.fp_rows] = np.minimum(cost[self.fp_rows], FP["background"])
        return causes, concerned

    def blames(self, lost: Array, culprits: Array) -> tuple[Array, Array]:
        """Return each culprit's blame, and the neighbour that it found or belongs to, or -1."""
        candidates = self.dataset.candidates
        owner = self._owners(candidates, np.unique(culprits))
        tps = self.matches.status == MatchStatus.TP
        owner[self.outcome.keep[tps]] = self.matches.object[tps]
        elsewhere = (owner[culprits] >= 0) & (owner[culprits] != lost)
        same = candidates.labels[culprits] == self.truth.labels[lost]
        blame = np.where(same, np.where(elsewhere, _NEIGHBOUR, _SAME_OBJECT), _OTHER_CLASS)
        return blame, np.where(blame == _NEIGHBOUR, owner[culprits], -1)

    def _of_candidates(self) -> _Offers:
        """Yield (object, candidate, cost) for the candidates, as the detector gave them.

        The half in each cost lets a kept box with the same cause come first.
        """
        candidates, outcome = self.dataset.candidates, self.outcome
        fitting, missed = np.zeros(len(candidates), bool), self.matches.missed
        for box, gt, _ in same_class_pairs(candidates, self.truth, self.fit, object_rows=missed):
            fitting[box] = True
            yield gt, box, np.full(len(box), MISS["taken"] + 0.5)

        rows = np.flatnonzero(fitting)
        owner = self._owners(candidates, rows)
        moved = outcome.keep[(outcome.boxes != candidates.boxes[outcome.keep]).any(axis=1)]
        cause = np.where(np.isin(rows, moved), MISS["suppressed"], _CAUSES[outcome.fate[rows]])
        yield owner[rows], rows, cause + 0.5

    def _of_kept_boxes(self) -> _Offers:
        """Yield (object, candidate, cost) for the kept boxes, where fusion left them."""
        keep, labels, truth = self.outcome.keep, self.outcome.labels, self.truth
        owned = np.flatnonzero(self.fp_owner >= 0)
        gt = self.fp_owner[owned]
        off_frame = self.fits_clipped[owned] & runs_off_frame(self.dataset)[gt]
        yield gt, keep[owned], np.where(off_frame, MISS["off_frame"], MISS["localisation"])

        for box, gt, _ in close_pairs(self.kept, truth, self.fit, None, self.matches.missed):
            same = labels[box] == truth.labels[gt]
            counts = same | (self.matches.status[box] == MatchStatus.FP)
            cost = np.where(same, MISS["taken"], MISS["wrong_class"])
            yield gt[counts], keep[box[counts]], cost[counts]

    def _of_objects(self) -> _Offers:
        """Yield (kept box, object, cost) for the FPs. A cost's fraction prefers a larger IoU."""
        truth = self.truth
        for box, gt, iou in close_pairs(self.kept, truth, self.near, self.fp_rows, ~truth.crowd):
            same, fits = self.outcome.labels[box] == truth.labels[gt], iou >= self.fit.min_iou
            found = self.matches.found_by[gt] >= 0
            rules = {
                "duplicate": same & fits & found,
                "cross_class_duplicate": fits & found,
                "wrong_class": ~same & fits,
                "off_frame": self.fits_clipped[box] & (self.fp_owner[box] == gt),
                "localisation": same,
            }
            cause = np.select([*rules.values()], [FP[name] for name in rules], -1)
            counts = cause >= 0
            yield box[counts], gt[counts], (cause + (2 - iou) / 4)[counts]
        for box, gt, iou in _fragments(self.dataset, self.kept, self.fp_rows, self.fit.min_iou):
            yield box, gt, FP["tile_seam"] + (2 - iou) / 4

    def _fits_clipped(self) -> Array:
        """Return, for each kept box, whether it is an FP that fits its object only once clipped."""
        fits = np.zeros(len(self.outcome.keep), bool)
        clipped = self.fit._replace(sizes=self.dataset.image_sizes)
        for criterion, value in ((clipped, True), (self.fit, False)):
            for box, gt, _ in close_pairs(self.kept, self.truth, criterion, self.fp_rows):
                fits[box[self.fp_owner[box] == gt]] = value
        return fits

    def _owners(self, boxes: Boxes, rows: Array) -> Array:
        """Return the object that each box of `rows` belongs to, or -1. Of equals, the first."""
        pairs = same_class_pairs(boxes, self.truth, self.near, rows, ~self.truth.ignored)
        return argmin_by_row(len(boxes), ((box, gt, -iou) for box, gt, iou in pairs))[0]


def _counted(names: dict[str, str], causes: Array) -> dict[str, int]:
    counts = np.bincount(causes[causes >= 0], minlength=len(names))
    return dict(zip(names, counts.tolist(), strict=True))


_ON_EDGE = 2
"""A side within this many pixels of a tile's edge lies on it."""
_INSIDE = 0.7
"""A fragment has this share of its area inside its object."""


def _fragments(dataset: Dataset, boxes: Boxes, fps: Array, match_iou: float) -> Iterator[Pairs]:
    """Yield `fps` that end on an inner tile edge, with an object of their class that crosses it.

    The box lies mostly inside the object, and does not fit it.
    """
    if dataset.candidates.tile is None:
        return
    truth = dataset.require_truth()
    for pairs in same_class_pairs(boxes, truth, TOUCHING, fps, ~truth.crowd):
        det, gt = boxes.boxes[pairs.box].astype(float), truth.boxes[pairs.object]
        inner = np.hstack([np.maximum(det[:, :2], gt[:, :2]), np.minimum(det[:, 2:], gt[:, 2:])])
        shared, area = box_area(inner), box_area(det)
        if boxes.corners is not None and truth.corners is not None:
            area = polygon_area(boxes.corners[pairs.box])
            both = area + polygon_area(truth.corners[pairs.object])
            shared = pairs.iou / (1 + pairs.iou) * both
        rows = np.flatnonzero((shared >= _INSIDE * area) & (pairs.iou < match_iou))
        images = np.searchsorted(boxes.offsets, pairs.box[rows], side="right") - 1
        tiles = (dataset.images[image].tiles for image in images.tolist())
        is_cut = [_is_cut(det[row], gt[row], its) for row, its in zip(rows, tiles, strict=True)]
        yield Pairs(*(column[rows[is_cut]] for column in pairs))


def _is_cut(det: Array, gt: Array, tiles: Array | None) -> bool:
    if tiles is None:
        return False
    for axis in (0, 1):
        edges = np.unique(tiles[:, axis::2])[1:-1]  # the outermost are the image's
        crossed = edges[(gt[axis] < edges) & (edges < gt[axis + 2])]
        if (np.abs(det[axis::2, None] - crossed) <= _ON_EDGE).any():
            return True
    return False
