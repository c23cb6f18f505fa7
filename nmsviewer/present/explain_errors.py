"""Why a box was kept or not, why an object was missed, and why a box is false: as plain text."""

from dataclasses import replace

import numpy as np

from nmsviewer.evaluation import MatchStatus, Run
from nmsviewer.evaluation.causes import (
    BLAMES,
    FP_CAUSES,
    MISS_CAUSES,
    NEAR,
    USABLE_SCORE,
    at_usable_score,
)
from nmsviewer.evaluation.overlaps import MatchCriterion, close_pairs, ious_with
from nmsviewer.model import Boxes, Fate
from nmsviewer.model.slices import passes_filters
from nmsviewer.model.text import format_compared, format_number, format_threshold
from nmsviewer.present.explain_box import box_name, explain_box

_LOST_TO = {
    "capped": "a cap",
    "filtered": "the least size or the zone",
    "suppressed": "NMS",
    "low_score": "the score threshold",
}
_WHOSE = {
    "neighbour": "belongs to a neighbour",
    "same_object": "is a worse-placed box of the same object",
    "other_class": "is of another class",
}


def explain_miss(run: Run, gt: int) -> str:
    """Return what happened to object `gt` of a run on one image, with a line for each decay."""
    image, truth, outcome, diagnosis = run.dataset, run.truth, run.outcome, run.diagnosis
    subject = _Object(run, gt)
    if truth.ignored[gt]:
        kind = "a crowd region" if truth.crowd[gt] else "marked as difficult"
        kind = "too small, or outside the zone" if _fails_filters(run, gt) else kind
        return f"This {subject.name} is {kind}, so it need not be found."
    if (position := run.matches.found_by[gt]) >= 0:
        name, fit = box_name(image, finder := outcome.keep[position]), subject.fit(finder)
        return f"This {subject.name} was found by {name} ({fit})."

    cause = [*MISS_CAUSES][diagnosis.miss_cause[gt]]
    if cause == "no_candidate" and (faint := int(diagnosis.candidate[gt])) >= 0:
        name, fit = box_name(image, faint), subject.fit(faint, as_given=True)
        lowered = run.changed(at_usable_score(run.settings)).outcome
        if lowered.fate[faint] != Fate.KEPT and (culprit := int(lowered.by[faint])) >= 0:
            return (
                f"This {subject.name} was lost to the score threshold and NMS together. {name} "
                f"fits it ({fit}) but scores too low, and {box_name(image, culprit)} would "
                "suppress it."
            )
        return (
            f"This {subject.name} has no usable candidate. {name} fits it ({fit}), but scores too "
            f"low, and a score threshold as low as {format_threshold(USABLE_SCORE)} does not "
            "find it."
        )
    if cause == "no_candidate":
        details = subject.nearest() + subject.outside()
        return f"This {subject.name} has no candidate of its class that fits it. {details}"
    if cause == "taken":
        return f"This {subject.name} has no fitting box of its own. {subject.taken()}"
    if cause == "wrong_class":
        return f"This {subject.name} was taken for another class. {subject.mislabelled()}"

    candidate = int(diagnosis.candidate[gt])
    name = box_name(image, candidate)
    if cause == "off_frame":
        return (
            f"This {subject.name} runs off the frame. {name} is kept on it, but is an FP "
            f"({subject.fit(candidate)}). {subject.fit_clipped(candidate)}"
        )
    if cause == "localisation":
        return (
            f"This {subject.name} has a badly placed box. {name} is kept on it, but is an FP "
            f"({subject.fit(candidate)})."
        )
    fate, *decays = explain_box(image, run.settings, outcome, candidate).split("\n")
    fit = subject.fit(candidate, as_given=True)
    sentences = [
        f"This {subject.name} was lost to {_LOST_TO[cause]}.",
        f"A candidate fits it ({fit}), but {fate}",
    ]
    if cause == "suppressed":
        sentences += subject.culprit()
    return "\n".join([" ".join(sentences), *decays])


def explain_match(run: Run, position: int) -> str:
    """Return how the kept box at `position` matched, in words that follow `explain_box`."""
    candidate, matches, diagnosis = run.outcome.keep[position], run.matches, run.diagnosis
    matched = matches.object[position]
    if matches.status[position] == MatchStatus.TP:
        return f"It is a TP: {_Object(run, matched).fit(candidate)}."
    if matches.status[position] == MatchStatus.IGNORED:
        if matched < 0:
            return "It is ignored: the ground truth may not list every object of its class here."
        kind = "a crowd region" if run.truth.crowd[matched] else "a difficult object"
        if _fails_filters(run, matched):
            kind = "an object that is too small, or outside the zone"
        return f"It lies on {kind}, so it is ignored: neither a TP nor an FP."

    cause = [*FP_CAUSES][diagnosis.fp_cause[position]]
    if cause == "background":
        near = format_threshold(min(NEAR, run.scoring.match_iou))
        return (
            "It is an FP on the background: it fits no object, "
            f"and overlaps none of its class by as much as {near}."
        )
    gt = diagnosis.fp_object[position]
    subject = _Object(run, gt)
    fit = subject.fit(candidate)
    if cause == "off_frame":
        return f"It is an FP for what lies off the frame ({fit}). {subject.fit_clipped(candidate)}"
    if cause == "tile_seam":
        return f"It is an FP, the part of its object on one side of a tile's edge ({fit})."
    if cause == "localisation":
        return f"It is an FP, too badly placed on its object: {fit}."
    if cause == "wrong_class":
        return f"It is an FP of the wrong class: the object is {subject.name} ({fit})."
    finder = box_name(run.dataset, run.outcome.keep[matches.found_by[gt]])
    if cause == "cross_class_duplicate":
        return f"It is an FP, a duplicate under another class: {finder} found its object ({fit})."
    return f"It is an FP, a duplicate: {finder} had already found its object ({fit})."


def _fails_filters(run: Run, gt: int) -> bool:
    return not passes_filters(run.truth, run.dataset.image_sizes, run.settings)[gt]


class _Object:
    """One true object, and how the candidates fit it."""

    def __init__(self, run: Run, index: int) -> None:
        self._run, self._image, self._index = run, run.dataset, index
        self._truth, self._outcome = run.truth, run.outcome
        self._criterion = MatchCriterion.to_match(run.dataset, run.scoring)
        self.name = run.dataset.classes.names[int(self._truth.labels[index])]

    def fit(self, candidate: int, as_given: bool = False) -> str:
        """Return the IoU with a candidate beside the match IoU: "match IoU 0.62 ≥ 0.50".

        The candidate is where fusion left it, unless it is wanted `as_given` by the detector.
        """
        iou, least = self._iou(candidate, as_given), self._run.scoring.match_iou
        threshold = format_threshold(least)
        if iou >= self._criterion.min_iou:
            return f"match IoU {format_compared(max(iou, least), least)} ≥ {threshold}"
        return f"match IoU {format_compared(iou, least)} < {threshold}" if iou else "no overlap"

    def fit_clipped(self, candidate: int) -> str:
        clipped = self._run.changed(scoring=replace(self._run.scoring, clip=True))
        fit = _Object(clipped, self._index).fit(candidate)
        return f"Once both are clipped to the image, they fit ({fit})."

    def outside(self) -> str:
        """Return a sentence to append, if a tenth of the object or more lies off the frame."""
        box, size = self._truth.boxes[self._index].reshape(2, 2), self._image.images[0].size
        area = np.diff(box, axis=0).prod()
        share = 1 - np.diff(box.clip(0, size), axis=0).prod() / area if size and area else 0
        return f" Of its box, {share:.0%} lies off the frame." if share >= 0.1 else ""

    def nearest(self) -> str:
        ious = ious_with(self._image.candidates, self._truth, self._index, self._criterion)
        if not ious.any():
            return "None even touches it."
        best = int(ious.argmax())
        name, fit = box_name(self._image, best), self.fit(best, as_given=True)
        if ious[best] >= self._criterion.min_iou:
            return f"Only another class does, at best {name} ({fit})."
        return f"The nearest is {name} ({fit})."

    def taken(self) -> str:
        candidate, matches = self._candidate, self._run.matches
        as_given = self._iou(candidate) < self._criterion.min_iou
        fits = f"{box_name(self._image, candidate)} fits it ({self.fit(candidate, as_given)})"
        kept = np.flatnonzero(self._outcome.keep == candidate)
        if len(kept) and not as_given and (other := matches.object[kept[0]]) >= 0:
            theirs = format_number(_Object(self._run, other)._iou(candidate))
            return f"{fits}, but counts for a neighbour, which it overlaps by {theirs}."
        truth = self._truth
        same = (truth.labels == truth.labels[self._index]) & ~truth.crowd
        same[self._index] = False
        box = self._box(candidate, as_given)
        pairs = close_pairs(box, truth, self._criterion._replace(min_iou=0), object_rows=same)
        theirs = format_number(max((pair.iou.max(initial=0) for pair in pairs), default=0))
        return f"{fits}, but belongs to a neighbour, which it overlaps by {theirs}."

    def mislabelled(self) -> str:
        candidates, candidate = self._image.candidates, self._candidate
        own = candidates.labels == self._truth.labels[self._index]
        if own[candidate]:
            fate = explain_box(self._image, self._run.settings, self._outcome, candidate)
            return f"A candidate fits it ({self.fit(candidate, as_given=True)}), but {fate}"
        sentence = f"{box_name(self._image, candidate)} fits it ({self.fit(candidate)})."
        ious = ious_with(candidates, self._truth, self._index, self._criterion)
        own &= ious >= self._criterion.min_iou
        if not own.any():
            return f"{sentence} No candidate of its own class does."
        best = int(own.argmax())
        name = box_name(self._image, best)
        if self._outcome.fate[best] == Fate.NOT_BEST_CLASS:
            return f"{sentence} So does {name}, but only the best class of each box counts."
        return f"{sentence} The best of its own class to fit it is {name}."

    def culprit(self) -> list[str]:
        culprit = self._run.diagnosis.culprit[self._index]
        if culprit == self._candidate:
            moved = self._outcome.fate[culprit] == Fate.KEPT
            if moved and self._iou(culprit) >= self._criterion.min_iou:
                return ["Now it goes to a neighbour."]
            return [f"Now it no longer fits ({self.fit(culprit)})."] if moved else []
        blame = [*BLAMES][self._run.diagnosis.blame[self._index]]
        detail = f" ({self.fit(culprit)})" if blame == "same_object" else ""
        return [f"The culprit {_WHOSE[blame]}{detail}."]

    @property
    def _candidate(self) -> int:
        return int(self._run.diagnosis.candidate[self._index])

    def _iou(self, candidate: int, as_given: bool = False) -> float:
        box = self._box(candidate, as_given)
        return float(ious_with(box, self._truth, self._index, self._criterion).max())

    def _box(self, candidate: int, as_given: bool) -> Boxes:
        if not as_given and len(rows := np.flatnonzero(self._outcome.keep == candidate)):
            return self._run.kept[rows]
        return self._image.candidates[np.array([candidate])]
