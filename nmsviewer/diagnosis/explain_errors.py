"""Why a box was kept or not, why an object was missed, and why a box is false: as plain text."""

from dataclasses import replace

import numpy as np

from nmsviewer.diagnosis.causes import BLAMES, FP_CAUSES, MISS_CAUSES, NEAR, USABLE_SCORE, Diagnosis
from nmsviewer.diagnosis.explain_box import box_name, explain_box
from nmsviewer.evaluation import MatchStatus
from nmsviewer.evaluation.matching import require_truth
from nmsviewer.evaluation.overlaps import Boxes, MatchCriterion, close_pairs, ious_with
from nmsviewer.model import Dataset, Fate, Settings
from nmsviewer.model.text import format_compared, format_number, format_threshold

_LOST_TO = {"capped": "a cap", "suppressed": "NMS", "low_score": "the score threshold"}
_WHOSE = {
    "neighbour": "belongs to a neighbour",
    "same_object": "is a worse-placed box of the same object",
    "other_class": "is of another class",
}


def explain_miss(image: Dataset, settings: Settings, diagnosis: Diagnosis, gt: int) -> str:
    """Return what happened to the object at index `gt`, missed or not, with a line a decay."""
    it, truth, outcome = _Object(image, diagnosis, gt), require_truth(image), diagnosis.outcome
    if truth.ignored[gt]:
        kind = "a crowd region" if truth.crowd[gt] else "marked as difficult"
        return f"This {it.name} is {kind}, so it need not be found."
    if (position := diagnosis.matches.found_by[gt]) >= 0:
        finder = outcome.keep[position]
        return f"This {it.name} was found by {box_name(image, finder)} ({it.fit(finder)})."

    cause = [*MISS_CAUSES][diagnosis.miss_cause[gt]]
    if cause == "no_candidate" and (faint := int(diagnosis.candidate[gt])) >= 0:
        return (
            f"This {it.name} has no usable candidate. {box_name(image, faint)} fits it "
            f"({it.fit(faint, as_given=True)}), but scores too low, and a score threshold as low "
            f"as {format_threshold(USABLE_SCORE)} does not find it."
        )
    if cause == "no_candidate":
        details = it.nearest() + it.outside()
        return f"This {it.name} has no candidate of its class that fits it. {details}"
    if cause == "taken":
        return f"This {it.name} has no fitting box of its own. {it.taken()}"
    if cause == "wrong_class":
        return f"This {it.name} was taken for another class. {it.mislabelled(settings)}"

    candidate = int(diagnosis.candidate[gt])
    name = box_name(image, candidate)
    if cause == "off_frame":
        return (
            f"This {it.name} runs off the frame. {name} is kept on it, but is an FP "
            f"({it.fit(candidate)}). {it.fit_clipped(candidate)}"
        )
    if cause == "localisation":
        return (
            f"This {it.name} has a badly placed box. {name} is kept on it, but is an FP "
            f"({it.fit(candidate)})."
        )
    fate, *decays = explain_box(image, settings, outcome, candidate).split("\n")
    fit = it.fit(candidate, as_given=True)
    sentences = [
        f"This {it.name} was lost to {_LOST_TO[cause]}.",
        f"A candidate fits it ({fit}), but {fate}",
    ]
    if cause == "suppressed":
        sentences += it.culprit()
    return "\n".join([" ".join(sentences), *decays])


def explain_match(image: Dataset, diagnosis: Diagnosis, position: int) -> str:
    """Return how the kept box at `position` matched, in words that follow `explain_box`."""
    candidate, matches = diagnosis.outcome.keep[position], diagnosis.matches
    matched = matches.object[position]
    if matches.status[position] == MatchStatus.TP:
        return f"It is a TP: {_Object(image, diagnosis, matched).fit(candidate)}."
    if matches.status[position] == MatchStatus.IGNORED:
        if matched < 0:
            return "It is ignored: the ground truth may not list every object of its class here."
        kind = "a crowd region" if require_truth(image).crowd[matched] else "a difficult object"
        return f"It lies on {kind}, so it is ignored: neither a TP nor an FP."

    cause = [*FP_CAUSES][diagnosis.fp_cause[position]]
    if cause == "background":
        near = format_threshold(min(NEAR, diagnosis.scoring.match_iou))
        return (
            "It is an FP on the background: it fits no object, "
            f"and overlaps none of its class by as much as {near}."
        )
    gt = diagnosis.fp_object[position]
    it = _Object(image, diagnosis, gt)
    fit = it.fit(candidate)
    if cause == "off_frame":
        return f"It is an FP for what lies off the frame ({fit}). {it.fit_clipped(candidate)}"
    if cause == "tile_seam":
        return (
            f"It is an FP, the part of its object on one side of a tile's edge ({fit}). "
            "Overlap as IoS finds such parts, and merging joins them."
        )
    if cause == "localisation":
        return f"It is an FP, too badly placed on its object: {fit}."
    if cause == "wrong_class":
        return f"It is an FP of the wrong class: the object is {it.name} ({fit})."
    finder = box_name(image, diagnosis.outcome.keep[matches.found_by[gt]])
    if cause == "cross_class_duplicate":
        return f"It is an FP, a duplicate under another class: {finder} found its object ({fit})."
    return f"It is an FP, a duplicate: {finder} had already found its object ({fit})."


class _Object:
    """One true object, and how the candidates fit it."""

    def __init__(self, image: Dataset, diagnosis: Diagnosis, index: int) -> None:
        self._image, self._diagnosis, self._index = image, diagnosis, index
        self._truth, self._outcome = require_truth(image), diagnosis.outcome
        self._criterion = MatchCriterion.to_match(image, diagnosis.scoring)
        self._candidate = int(diagnosis.candidate[index])
        self.name = image.classes.names[int(self._truth.labels[index])]

    def fit(self, candidate: int, as_given: bool = False) -> str:
        """Its IoU with a candidate, where fusion left that, beside the match IoU."""
        iou, least = self._iou(candidate, as_given), self._diagnosis.scoring.match_iou
        if iou >= self._criterion.min_iou:
            return (
                f"match IoU {format_compared(max(iou, least), least)} ≥ {format_threshold(least)}"
            )
        return (
            f"match IoU {format_compared(iou, least)} < {format_threshold(least)}"
            if iou
            else "no overlap"
        )

    def fit_clipped(self, candidate: int) -> str:
        clipped = replace(self._diagnosis, scoring=replace(self._diagnosis.scoring, clip=True))
        fit = _Object(self._image, clipped, self._index).fit(candidate)
        return f"Once both are clipped to the image, they fit ({fit})."

    def outside(self) -> str:
        """A sentence to append, if a tenth of it or more lies off the frame."""
        box, size = self._truth.boxes[self._index].reshape(2, 2), self._image.images[0].size
        area = np.diff(box, axis=0).prod()
        share = 1 - np.diff(box.clip(0, size), axis=0).prod() / area if size and area else 0
        return f" Of its box, {share:.0%} lies off the frame." if share >= 0.1 else ""

    def nearest(self) -> str:
        ious = ious_with(
            Boxes.of(self._image.candidates), self._truth, self._index, self._criterion
        )
        if not ious.any():
            return "None even touches it."
        best = int(ious.argmax())
        name, fit = box_name(self._image, best), self.fit(best, as_given=True)
        if ious[best] >= self._criterion.min_iou:
            return f"Only another class does, at best {name} ({fit})."
        return f"The nearest is {name} ({fit})."

    def taken(self) -> str:
        candidate, matches = self._candidate, self._diagnosis.matches
        as_given = self._iou(candidate) < self._criterion.min_iou
        fits = f"{box_name(self._image, candidate)} fits it ({self.fit(candidate, as_given)})"
        kept = np.flatnonzero(self._outcome.keep == candidate)
        if len(kept) and not as_given and (other := matches.object[kept[0]]) >= 0:
            theirs = format_number(_Object(self._image, self._diagnosis, other)._iou(candidate))
            return f"{fits}, but counts for a neighbour, which it overlaps by {theirs}."
        truth = self._truth
        same = (truth.labels == truth.labels[self._index]) & ~truth.crowd
        same[self._index] = False
        box = self._box(candidate, as_given)
        pairs = close_pairs(box, Boxes.of(truth, same), self._criterion._replace(min_iou=0))
        theirs = format_number(max((pair.iou.max(initial=0) for pair in pairs), default=0))
        return f"{fits}, but belongs to a neighbour, which it overlaps by {theirs}."

    def mislabelled(self, settings: Settings) -> str:
        candidates, candidate = self._image.candidates, self._candidate
        own = candidates.labels == self._truth.labels[self._index]
        if own[candidate]:
            fate = explain_box(self._image, settings, self._outcome, candidate)
            return f"A candidate fits it ({self.fit(candidate, as_given=True)}), but {fate}"
        sentence = f"{box_name(self._image, candidate)} fits it ({self.fit(candidate)})."
        ious = ious_with(Boxes.of(candidates), self._truth, self._index, self._criterion)
        own &= ious >= self._criterion.min_iou
        if not own.any():
            return f"{sentence} No candidate of its own class does."
        best = int(own.argmax())
        name = box_name(self._image, best)
        if self._outcome.fate[best] == Fate.NOT_BEST_CLASS:
            return f"{sentence} So does {name}, but only the best class of each box counts."
        return f"{sentence} The best of its own class to fit it is {name}."

    def culprit(self) -> list[str]:
        culprit = self._diagnosis.culprit[self._index]
        if culprit == self._candidate:
            moved = self._outcome.fate[culprit] == Fate.KEPT
            if moved and self._iou(culprit) >= self._criterion.min_iou:
                return ["Now it goes to a neighbour."]
            return [f"Now it no longer fits ({self.fit(culprit)})."] if moved else []
        blame = [*BLAMES][self._diagnosis.blame[self._index]]
        detail = f" ({self.fit(culprit)})" if blame == "same_object" else ""
        return [f"The culprit {_WHOSE[blame]}{detail}."]

    def _iou(self, candidate: int, as_given: bool = False) -> float:
        box = self._box(candidate, as_given)
        return float(ious_with(box, self._truth, self._index, self._criterion).max())

    def _box(self, candidate: int, as_given: bool) -> Boxes:
        if not as_given and len(rows := np.flatnonzero(self._outcome.keep == candidate)):
            return Boxes.kept(self._image, self._outcome).only(rows)
        return Boxes.of(self._image.candidates).only(np.array([candidate]))
