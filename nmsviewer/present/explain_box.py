"""What became of one candidate, in words and with the arithmetic."""

from dataclasses import dataclass

import numpy as np

from nmsviewer.model import METHODS, Array, Dataset, Fate, Outcome, Settings
from nmsviewer.model.geometry import box_iou
from nmsviewer.model.slices import longer_sides
from nmsviewer.model.text import (
    format_compared,
    format_compared_score,
    format_number,
    format_threshold,
    pluralize,
)
from nmsviewer.suppression.pipeline import kernel_params
from nmsviewer.suppression.prefilter import clipped_to_tiles
from nmsviewer.suppression.steps import Decay, decays_of

_MOST_DECAYS = 30
_WHY_CLASSES_MEET = {
    "agnostic": "In agnostic mode, any class suppresses any other.",
    "grouped": "Their classes are in one group.",
}


def box_name(image: Dataset, candidate: int) -> str:
    """Return a candidate's class and its score from the detector: "person 0.85"."""
    return f"{_class_name(image, candidate)} {format_number(image.candidates.scores[candidate])}"


def explain_box(image: Dataset, settings: Settings, outcome: Outcome, candidate: int) -> str:
    """Return a sentence or two on a candidate's fate, then a line for each decay of its score."""
    box = _Box(image, settings, outcome, candidate)
    match Fate(outcome.fate[candidate]):
        case Fate.KEPT:
            return box.kept()
        case Fate.NOT_BEST_CLASS:
            return box.not_best_class()
        case Fate.FILTERED if outcome.filtered_last[candidate]:
            return box.filtered()
        case Fate.FILTERED:
            return f"{box_name(image, candidate)} was dropped: its class is not one that counts."
        case Fate.LOW_SCORE:
            return box.low_score()
        case Fate.TOP_K:
            return box.past_top_k()
        case Fate.SUPPRESSED if outcome.in_tile[candidate]:
            return box.removed_in_tile()
        case Fate.SUPPRESSED | Fate.FUSED:
            return box.removed()
        case Fate.DECAYED:
            return box.decayed()
        case Fate.MAX_DET:
            return box.past_max_det()


@dataclass(frozen=True)
class _Box:
    """One candidate, with a method that words each fate."""

    image: Dataset
    settings: Settings
    outcome: Outcome
    index: int

    def filtered(self) -> str:
        own = self.image.candidates[np.array([self.index])]
        side, least = float(longer_sides(own)[0]), self.settings.min_size or 0
        if side < least:
            why = f"its longer side is {format_compared(side, least)} pixels, under {least:g}"
        elif METHODS[self.settings.method].fuses:
            why = "once fused, it is too small or outside the zone"
        else:
            why = "its centre is outside the zone"
        return f"{self._name} passed NMS, and was then dropped: {why}."

    def kept(self) -> str:
        position = np.flatnonzero(self.outcome.keep == self.index)[0]
        method, affected = METHODS[self.settings.method], self._affected
        count = int(affected.sum())
        others = pluralize(count, "box") if count else "no box"
        sentences = [f"{self._name} was kept"]
        if method.decays:
            decays = self._decays()
            if decays:
                sentences[0] += f" at {self._against_score(self.outcome.scores[position])}"
            if count:
                fell = np.count_nonzero(self.outcome.fate[affected] == Fate.DECAYED)
                sentences += [f"It is the main cause of decay for {others}, and removed {fell:,}"]
            return self._with_decays(". ".join(sentences) + ".", decays)

        if method.run:
            sentences[0] += f", and {'absorbed' if method.fuses else 'suppressed'} {others}"
        if in_tile := int(self.outcome.in_tile[self.outcome.by == self.index].sum()):
            sentences += [f"Before that, it suppressed {pluralize(in_tile, 'box')} in its tile"]
        if shift := np.abs(self.outcome.boxes[position] - self._box(self.index)).max():
            sentences += [f"That moved its edges by up to {format_number(shift)} pixels"]
        if self.outcome.scores[position] != self._score:
            mean = format_number(self.outcome.scores[position])
            sentences += [f"Its score is now their mean, {mean}"]
        return ". ".join(sentences) + "."

    def not_best_class(self) -> str:
        boxes = self.image.candidates.boxes
        same = (boxes[: self.index] == boxes[self.index]).all(axis=1)
        best = box_name(self.image, int(same.argmax()))
        return f"{self._name} was dropped: the same box is also {best}, and only its best counts."

    def low_score(self) -> str:
        return f"{self._name} scored too low: {self._against_score(self._score)}."

    def past_top_k(self) -> str:
        place = self.outcome.place_before_nms(self.index)
        return (
            f"{self._name} never reached NMS: it ranks {place:,} by score, "
            f"and the cap before NMS is {self.settings.top_k:,}."
        )

    def removed_in_tile(self) -> str:
        by, threshold = int(self.outcome.by[self.index]), self.settings.tile_iou or 0
        iou = format_compared(float(self.outcome.overlap[self.index]), threshold)
        return (
            f"{self._name} was suppressed within its tile, before the tiles were merged, by "
            f"{box_name(self.image, by)}: IoU {iou} > {format_threshold(threshold)}."
        )

    def removed(self) -> str:
        by = int(self.outcome.by[self.index])
        verb = "fused into" if METHODS[self.settings.method].fuses else "suppressed by"
        test = self._against_overlap(by, float(self.outcome.overlap[self.index]))
        sentences = [f"{self._name} was {verb} {box_name(self.image, by)}: {test}."]
        if note := METHODS[self.settings.method].note:
            plain = box_iou(self._box(by), self._box(self.index), self.settings.overlap)
            overlap = f"{self.settings.plain_overlap_name}, {format_number(plain.item())}"
            sentences += [note.format(overlap=overlap)]
        if self.outcome.fate[by] == Fate.SUPPRESSED:
            sentences += ["That box was suppressed too, but under this method it still counts."]
        if self._class_id(by) != self._class_id(self.index) and not self._crosses(by):
            reason = "agnostic" if self.settings.classes == "agnostic" else "grouped"
            sentences += [_WHY_CLASSES_MEET[reason]]
        return " ".join(sentences)

    def decayed(self) -> str:
        if decays := self._decays():
            result = self._against_score(decays[-1].after)
            return self._with_decays(f"{self._name} decayed away: {result}.", decays)
        members = self._affected
        mean = np.append(self.image.candidates.scores[members], self._score).mean(dtype=float)
        return (
            f"{self._name} absorbed {pluralize(int(members.sum()), 'box')}, "
            f"and their mean score is too low: {self._against_score(mean)}."
        )

    def past_max_det(self) -> str:
        cap = f"{self.settings.max_det:,}"
        sentence = f"{self._name} survived NMS only to be cut: the cap after NMS is {cap}."
        return self._with_decays(sentence, self._decays())

    def _decays(self) -> list[Decay]:
        return decays_of(self.image, self.settings, self.index)

    def _with_decays(self, sentence: str, decays: list[Decay]) -> str:
        lines = [sentence, *map(self._decay, decays[:_MOST_DECAYS])]
        if rest := decays[_MOST_DECAYS:]:
            span = f"{format_number(rest[0].before)} to {format_number(rest[-1].after)}"
            lines += [f"… and {pluralize(len(rest), 'more decay')}, from {span}."]
        return "\n".join(lines)

    def _decay(self, decay: Decay) -> str:
        method, overlap = METHODS[self.settings.method], format_number(decay.overlap)
        values = {name: format_threshold(v) for name, v in self.settings.parameters.items()}
        factor = method.decay.format(
            overlap=overlap, compensation=self._compensation(decay), **values
        )
        test = self._against_overlap(decay.by, decay.overlap)
        if "iou" not in method.parameters and not self._crosses(decay.by):
            test = f"{self.settings.overlap_name} {overlap}"
        result = f"{format_number(decay.before)} × {factor} ≈ {format_number(decay.after)}"
        return f"{box_name(self.image, decay.by)}, at {test}: {result}."

    def _compensation(self, decay: Decay) -> str:
        """Return Matrix NMS's term: the square of the better box's own largest overlap."""
        if not decay.after:
            return "its own overlap²"
        square = decay.overlap**2 + self.settings.sigma * np.log(decay.after / decay.before)
        return f"{np.sqrt(max(square, 0)):.2f}²"

    def _against_score(self, score: float) -> str:
        class_id = self._class_id(self.index)
        threshold = self.settings.class_score.get(class_id, self.settings.score)
        sign = ">" if np.float32(score) > np.float32(threshold) else "≤"
        whose = self._whose(class_id in self.settings.class_score)
        shown = format_compared_score(score, threshold)
        return f"{shown} {sign} {format_threshold(threshold)}{whose}"

    def _against_overlap(self, by: int, value: float) -> str:
        class_id = self._class_id(self.index)
        threshold = self.settings.class_iou.get(class_id, self.settings.iou)
        whose = self._whose(class_id in self.settings.class_iou)
        if self._crosses(by):
            threshold, whose = self.settings.cross_iou, " (the threshold between classes)"
        test = f"{format_compared(value, threshold)} > {format_threshold(threshold)}"
        return f"{self.settings.overlap_name} {test}{whose}"

    def _whose(self, own: bool) -> str:
        return f" (the threshold for {_class_name(self.image, self.index)})" if own else ""

    def _crosses(self, other: int) -> bool:
        """Return whether this box and `other` are of classes that meet at `cross_iou`."""
        group, labels = kernel_params(self.image, self.settings).group, self.image.candidates.labels
        return bool(group[labels[other]] != group[labels[self.index]])

    def _class_id(self, candidate: int) -> int:
        return self.image.classes.ids[int(self.image.candidates.labels[candidate])]

    def _box(self, candidate: int) -> Array:
        return clipped_to_tiles(self.image.candidates, self.settings).boxes[[candidate]]

    @property
    def _affected(self) -> Array:
        """The boxes that this one removed or decayed under the method."""
        return np.asarray((self.outcome.by == self.index) & ~self.outcome.in_tile)

    @property
    def _name(self) -> str:
        return box_name(self.image, self.index)

    @property
    def _score(self) -> float:
        return float(self.image.candidates.scores[self.index])


def _class_name(image: Dataset, candidate: int) -> str:
    return image.classes.names[int(image.candidates.labels[candidate])]
