"""The boxes of one result as the canvas shows them: how each looks, and which are under a point."""

from collections.abc import Collection
from functools import cached_property

import numpy as np
from PySide6.QtCore import QPointF

from nmsviewer.evaluation import MatchStatus
from nmsviewer.gui.render.painter import FEW, MOST_STROKES, BoxPainter, rgba
from nmsviewer.gui.render.shapes import area_of, depth
from nmsviewer.gui.state.results import ImageResult, Selection
from nmsviewer.gui.state.snapshot import Layers
from nmsviewer.model import Array, Fate
from nmsviewer.present.looks import (
    CLASS_COLOURS,
    FAINT_LABEL,
    FALSE_POSITIVE,
    LOW_SCORE,
    MISSED,
    PILE_COLOURS,
    SIDE_COLOURS,
    SUBJECT,
    Look,
)

# With more kept boxes than this in view, those with piles are labelled only with their sizes.
_CROWDED = 10
# Lines are thinner if the usual kept box is narrower than this on the screen.
_NARROW = 50
_MOST_WITH_LABELS = 150
# More misses than this in view would bury small piles, so they are faint and have no labels.
_MOST_LOUD_MISSES = 3
_MOST_STACKS = 400
_DEEP = 12
# A scene with more candidates, such as a cut of a photo, would vanish under its wider lines.
_MOST_IN_A_SCENE = 100
# A winner's line hides a box whose sides lie within so many pixels of its own, on average.
_HIDDEN_WITHIN = 3.5
# Nobody clicks further down a pile than this; the table of candidates reaches the rest.
_DEEPEST = 500
_BY_NMS = np.isin(list(Fate), (Fate.SUPPRESSED, Fate.DECAYED, Fate.FUSED))
_BY_SCORE = np.isin(list(Fate), (Fate.LOW_SCORE, Fate.NOT_BEST_CLASS, Fate.TOP_K, Fate.MAX_DET))
_HIDDEN, _LOW, _PLAIN, _FALSE, _FIRST_HUE = range(5)
"""Positions in a palette."""
_NONE = np.zeros(0, int)


class Overlay:
    """One image's result under a choice of layers.

    A kept box is bold, and the boxes that it suppressed are thin lines of the same colour.
    With a `tint`, the boxes that the other side lacks have that colour, and the rest are grey.
    """

    def __init__(self, result: ImageResult, layers: Layers, tint: str = "") -> None:
        self.result, self.layers, self._tint = result, layers, tint
        outcome, truth, matches = result.outcome, result.dataset.truth, result.matches
        self.kept = np.arange(len(outcome.keep))
        """Positions among the kept boxes, as are `own`, `false` and `ignored`."""
        self.own = _NONE if result.unshared is None else self.kept[result.unshared]
        """While comparing, the boxes that the other side lacks."""
        self.false = self.ignored = self.objects = self.missed = self.regions = _NONE
        if truth is not None and matches:
            self.false = self.kept[matches.status == MatchStatus.FP]
            self.ignored = self.kept[matches.status == MatchStatus.IGNORED]
            self.objects = np.flatnonzero(~truth.ignored)
            self.missed = self.objects[matches.missed[self.objects]]
            regions = np.flatnonzero(truth.ignored)
            # A region that several classes share is drawn once.
            self.regions = regions[np.unique(truth.shapes[regions], True, axis=0)[1]]
        self._shown_misses = self.missed if layers.missed and not layers.before else _NONE
        hues: tuple[str, ...]
        hues, hue = PILE_COLOURS, result.piles.hue
        if tint:
            hues, hue = (Look.SHARED.value.colour, tint), np.isin(range(len(hue)), self.own)
        elif layers.by_class:
            hues, hue = CLASS_COLOURS, outcome.labels % len(CLASS_COLOURS)
        self._palette = (LOW_SCORE, LOW_SCORE, SUBJECT, FALSE_POSITIVE, *hues)
        self._of_kept = _FIRST_HUE + hue
        if layers.false and not tint:
            # A pile on show keeps its hue, and only the "!" says that its winner is wrong.
            has_pile = (result.piles.size[self.false] > 0) & layers.suppressed
            self._of_kept[self.false[~has_pile]] = _FALSE

    def of(self, result: ImageResult) -> "Overlay":
        """Return another result under the same choices."""
        return self if result is self.result else Overlay(result, self.layers, self._tint)

    def is_own(self, selection: Selection) -> bool:
        """Return whether a selection is a kept box that the other side lacks."""
        rows = self.result.dataset.candidates.ids[self.result.outcome.keep[self.own]]
        return selection.kind == "candidate" and selection.row in rows

    @cached_property
    def _fates(self) -> Array:
        """Each candidate's fate. A pile whose winner fails the size or the zone is all FILTERED."""
        outcome = self.result.outcome
        if not outcome.filtered_last.any():
            return outcome.fate
        is_lost = _BY_NMS[outcome.fate] & (self.result.piles.pile < 0)
        return np.where(is_lost & ~self.layers.before, Fate.FILTERED, outcome.fate)

    @cached_property
    def counts(self) -> dict[str, int]:
        """How many boxes each of the layers has, whether or not it is on show."""
        by_fate = np.array([np.count_nonzero(self._fates == fate.value) for fate in Fate])
        return {
            "kept": len(self.kept),
            "suppressed": int(by_fate[_BY_NMS].sum()) + len(self.kept) * self.layers.before,
            "low_score": int(by_fate[_BY_SCORE].sum()),
            "false": len(self.false),
            "missed": len(self.missed),
            "truth": len(self.objects) + len(self.regions),
        }

    @cached_property
    def _thin(self) -> Array:
        """Each candidate's place in the palette if it is drawn as a thin line, or else _HIDDEN."""
        layers, by_fate = self.layers, np.full(len(Fate), _HIDDEN, np.uint8)
        by_fate[_BY_SCORE] = _LOW if layers.low_score else _HIDDEN
        by_fate[_BY_NMS] = _PLAIN if layers.suppressed else _HIDDEN
        by_fate[Fate.KEPT] = _PLAIN if layers.before else _HIDDEN
        kinds: Array = by_fate.take(self._fates)
        if layers.before:
            return kinds
        of_pile = np.append(self._of_kept, _PLAIN).astype(np.uint8)
        return np.where(kinds == _PLAIN, of_pile.take(self.result.piles.pile), kinds)

    def colour_of(self, candidate: int) -> str:
        """Return the colour of a candidate's line, as it is once NMS has run."""
        pile = self.result.piles.pile[candidate]
        return self._palette[_LOW if pile < 0 else self._of_kept[pile]]

    def paint(
        self,
        painter: BoxPainter,
        unlabelled: Collection[int] = (),
        *,
        labels: bool = True,
        side: str = "",
    ) -> None:
        """Paint the layers from the faintest to the boldest. The caller labels `unlabelled`.

        In a comparison, `side` is the letter for `label_own`.
        """
        layers, outcome, truth = self.layers, self.result.outcome, self.result.dataset.truth
        kept = self.kept[painter.view.shows(outcome.boxes)] if layers.kept else _NONE
        missed, small = self._shown_misses, self._are_small(painter)
        # Too many for strokes, the kept boxes share the thin lines' pass over the pixels.
        at_once = len(kept) > MOST_STROKES and layers.suppressed and self._are_unmoved
        labelled = self._paint_thin(painter, kept if at_once else _NONE)
        if layers.suppressed and layers.kept:
            self._paint_stacks(painter, kept)
        quiet = False
        if truth is not None:
            if layers.suppressed and self.result.piles.size.any() and small and not painter.large:
                quiet = bool(painter.view.shows(truth.boxes[missed]).sum() > _MOST_LOUD_MISSES)
            if layers.truth:
                painter.mark(truth.shapes[self.regions], Look.REGION)
                painter.mark(truth.shapes[np.setdiff1d(self.objects, missed)], Look.TRUTH)
            if quiet:
                painter.faint(truth.shapes[missed], Look.FN)
            else:
                painter.mark(truth.shapes[missed], Look.FN, small=small)
        self.paint_kept(painter, kept, lines=not at_once)
        if side and layers.kept:
            self.label_own(painter, side)
        if not (labels and layers.labels) or len(kept) > _MOST_WITH_LABELS:
            return
        crowded = len(kept) > _CROWDED + 2 * painter.large  # a scene has more room
        if crowded and not painter.large:
            painter.labels.keep_clear(outcome.boxes[kept])
        self._label_kept(painter, kept[~np.isin(outcome.keep[kept], [*unlabelled])], crowded)
        if truth is not None and not quiet:
            for gt in missed[painter.labels.worth_labelling(truth.boxes[missed])]:
                name = self.result.dataset.classes.names[truth.labels[gt]]
                text = "missed" if crowded and layers.suppressed else f"missed {name}"
                short = "" if small else "missed"
                if chip := painter.labels.write(truth.shapes[gt], text, MISSED, short):
                    painter.labels.chips.append((chip, Selection("object", int(gt))))
        for candidate in (i for i in labelled.tolist() if i not in unlabelled):
            box = self.result.dataset.candidates.shapes[candidate]
            painter.labels.write(box, self.result.title_of(candidate), FAINT_LABEL)

    def paint_piles(self, painter: BoxPainter) -> None:
        """Paint only the piles whose winners are in a small view, each with its size."""
        outcome, (members, _), pile = self.result.outcome, self._distances, self.result.piles.pile
        is_near = painter.view.shows(outcome.boxes)
        kept, members = self.kept[is_near], members[is_near.take(pile.take(members))]
        rgbas = np.array([rgba(colour, 12) for colour in self._palette])
        shapes = self.result.dataset.candidates.shapes[members]
        painter.density(shapes, self._of_kept[pile[members]], rgbas)
        self._paint_stacks(painter, kept)
        self.paint_kept(painter, kept)
        self._label_kept(painter, kept, crowded=True)

    @cached_property
    def _are_unmoved(self) -> bool:
        outcome = self.result.outcome
        return np.array_equal(self.result.dataset.candidates.boxes[outcome.keep], outcome.boxes)

    def _paint_thin(self, painter: BoxPainter, kept: Array) -> Array:
        """Paint the thin lines, with those of any `kept` boxes. Return the few that get labels."""
        shapes, kinds = self.result.dataset.candidates.shapes, self._thin
        if len(shapes) <= (_MOST_IN_A_SCENE if painter.large else FEW):
            painter.mark(shapes[kinds == _LOW], Look.LOW)
            painter.outline(shapes[kinds > _LOW], self._palette, kinds[kinds > _LOW], width=1)
            return np.flatnonzero(kinds) if len(shapes) <= FEW else _NONE
        if self.layers.suppressed or self.layers.low_score:
            sizes = self.result.piles.size  # deep piles at full strength would bury their winners
            weight = 3 if sizes.sum() > _DEEP * len(sizes) and not self.layers.before else 6
            weight *= 4 if sizes.sum() + len(sizes) <= MOST_STROKES else 1  # few can be bright
            rgbas = np.array([rgba(painter.shade(colour), weight) for colour in self._palette])
            rgbas[_HIDDEN], rgbas[_LOW, 3] = 0, 1
            heavy, thick_from = rgbas.copy(), 2 * len(rgbas)
            heavy[:, 3] = 5 + len(shapes) // 2000  # the more lines, the less each counts for
            if len(kept):
                outcome, kinds = self.result.outcome, kinds.copy()
                kinds[outcome.keep[kept]] = self._of_kept[kept] + len(rgbas)
                if painter.has_room_for_bold(outcome.boxes[kept]):
                    heavy[:, 3], thick_from = 20 * heavy[:, 3], len(rgbas)
            rgbas = np.vstack([rgbas, heavy])
            painter.density(shapes, kinds, rgbas, recurring=True, thick_from=thick_from)
        return _NONE

    def _paint_stacks(self, painter: BoxPainter, kept: Array) -> None:
        """Draw a stack under each of these kept boxes whose own line hides most of its pile."""
        outcome, (pile, size, _) = self.result.outcome, self.result.piles
        if len(kept) > _MOST_STACKS or painter.large:
            return
        members, distances = self._distances
        hidden = members[distances * painter.view.scale < _HIDDEN_WITHIN]
        cards = np.bincount(pile[hidden], minlength=len(size))[kept]
        cards[2 * cards <= size[kept]] = 0
        if cards.any():
            painter.stacks(outcome.shapes[kept], cards, self._palette, self._of_kept[kept])

    @cached_property
    def _distances(self) -> tuple[Array, Array]:
        """The suppressed candidates, and how far the sides of each lie from its winner's."""
        outcome, pile = self.result.outcome, self.result.piles.pile
        members = np.flatnonzero((pile >= 0) & (outcome.fate != Fate.KEPT))
        own = self.result.dataset.candidates.boxes.take(members, axis=0)
        return members, np.abs(own - outcome.boxes.take(pile[members], axis=0)) @ np.full(4, 0.25)

    def _are_small(self, painter: BoxPainter) -> bool:
        return self.usual_width * painter.view.scale < _NARROW

    @cached_property
    def usual_width(self) -> float:
        """The median width of the kept boxes."""
        boxes = self.result.outcome.boxes
        return float(np.median(boxes[:, 2] - boxes[:, 0])) if len(boxes) else np.inf

    def paint_kept(self, painter: BoxPainter, kept: Array, *, lines: bool = True) -> None:
        """Paint the kept boxes at these positions or, without `lines`, only their marks.

        The winner of the larger pile lies on top, or its count would seem to be the other's.
        """
        shapes, small = self.result.outcome.shapes, self._are_small(painter)
        ignored = np.isin(kept, self.ignored) if self.layers.truth else np.zeros(len(kept), bool)
        painter.mark(shapes[kept[ignored]], Look.IGNORED, small=small)
        if lines:
            plain = kept[~ignored]
            plain = plain[np.lexsort((self._of_kept[plain], self.result.piles.size[plain]))]
            painter.winners(shapes[plain], self._palette, self._of_kept[plain], small=small)
        if self.layers.false:
            painter.flag(shapes[np.intersect1d(kept, self.false, assume_unique=True)])

    def label_own(self, painter: BoxPainter, side: str) -> None:
        """Write "only A" or "only B" on the boxes that the other side lacks."""
        boxes = self.result.outcome.shapes[self.own]
        for box in boxes[painter.labels.worth_labelling(boxes)] if self.layers.labels else ():
            painter.labels.write(box, f"only {side}", SIDE_COLOURS[side], short=side)

    def _label_kept(self, painter: BoxPainter, kept: Array, crowded: bool) -> None:
        """Write each box's class and score where they fit, and how many boxes it suppressed."""
        outcome, sizes = self.result.outcome, self.result.piles.size * self.layers.suppressed
        if crowded and self.layers.suppressed:
            # A red box keeps its score, since a winner may hide all of it but its "!".
            kept = kept[(sizes[kept] > 0) | (self._of_kept[kept] == _FALSE)]
            kept = kept[np.argsort(-sizes[kept], kind="stable")]
        kept, chips = kept[painter.labels.worth_labelling(outcome.boxes[kept])], {}
        is_wide = (outcome.boxes[:, 2] - outcome.boxes[:, 0]) * painter.view.scale > _NARROW / 2
        for k in kept.tolist() if not (crowded and self.layers.suppressed) else ():
            score, took = f"{outcome.scores[k]:.2f}", f"+{sizes[k]:,}" if sizes[k] else ""
            text = (
                f"{self.result.dataset.classes.names[outcome.labels[k]]} {score}  {took}".rstrip()
            )
            short = f"{score} {took}".rstrip() if painter.large else took or score
            if not crowded or is_wide[k]:
                colour = self._palette[self._of_kept[k]]
                chips[k] = painter.labels.write(outcome.shapes[k], text, colour, short)
        if self.layers.suppressed:
            rest = [k for k in kept.tolist() if not chips.get(k) and (sizes[k] or is_wide[k])]
            texts = [f"+{sizes[k]:,}" if sizes[k] else f"{outcome.scores[k]:.2f}" for k in rest]
            colours = [self._palette[kind] for kind in self._of_kept[rest]]
            chips |= zip(
                rest, painter.labels.tally(outcome.shapes[rest], texts, colours), strict=True
            )
        rows = self.result.dataset.candidates.ids[outcome.keep]
        painter.labels.chips += [
            (chip, Selection("candidate", int(rows[k]))) for k, chip in chips.items() if chip
        ]

    def paint_pile(self, painter: BoxPainter, candidate: int) -> None:
        """Paint the boxes that a candidate suppressed, if it is kept."""
        if len(members := self.pile_of(candidate)):
            shapes = self.result.dataset.candidates.shapes[members]
            painter.thin_outline(shapes, self.colour_of(candidate))
            if not self.layers.before:
                self._paint_stacks(painter, self.result.piles.pile[[candidate]])

    def pile_of(self, candidate: int) -> Array:
        """Return the candidates that a kept candidate suppressed. Any other has none."""
        if (position := self.result.position_of(candidate)) is None:
            return _NONE
        members = np.flatnonzero(self.result.piles.pile == position)
        others: Array = members[members != candidate]
        return others

    def paint_one(self, painter: BoxPainter, candidate: int) -> None:
        """Paint one candidate in its own look, whether or not its layer is on show."""
        if (position := self.result.position_of(candidate)) is None:
            painter.outline(self.result.box_of(candidate), self.colour_of(candidate), width=1)
        else:
            self.paint_kept(painter, np.array([position]))

    def selections_at(self, point: QPointF, reach: float) -> list[Selection]:
        """Return the visible boxes at an image point, the one most likely meant first.

        An edge within `reach` comes before an inside, and then a bold box before a thin one. Among
        bold boxes the smallest comes first, and among thin ones the nearest edge or else the best.
        Where low scores are many, their edges do not count, or no winner could be pointed at.
        """
        outcome, dataset, layers = self.result.outcome, self.result.dataset, self.layers
        candidates, truth = dataset.candidates, dataset.truth
        ranked: list[tuple[bool, int, float, Selection]] = []

        def add(kind: str, boxes: Array, rows: Array, tier: int, *, edges: bool = True) -> None:
            inside = depth(boxes, point, reach)
            under = np.flatnonzero(inside >= -reach)
            for i in under[np.argsort(inside[under] > reach, kind="stable")][:_DEEPEST].tolist():
                on_edge, order = edges and inside[i] <= reach, i if tier else area_of(boxes[i])
                order = abs(inside[i]) if on_edge and tier else order
                ranked.append((not on_edge, tier, order, Selection(kind, int(rows[i]))))

        if layers.kept:
            add("candidate", outcome.shapes, candidates.ids[outcome.keep], 0)
        thin, low = np.flatnonzero(self._thin > _LOW), np.flatnonzero(self._thin == _LOW)
        add("candidate", candidates.shapes[thin], candidates.ids[thin], 1)
        add("candidate", candidates.shapes[low], candidates.ids[low], 2, edges=len(low) <= FEW)
        if layers.kept and layers.suppressed:  # a stack's cards stand for their winner
            winners = np.flatnonzero(self.result.piles.size)
            rows = candidates.ids[outcome.keep[winners]]
            add("candidate", outcome.shapes[winners] + 4 * reach, rows, 2, edges=False)
        if truth is not None:
            add("object", truth.shapes[self._shown_misses], self._shown_misses, 0)
            rest = np.setdiff1d(self.objects, self.missed)  # its kept box stands for a found object
            if layers.truth:
                rest = np.setdiff1d(np.append(self.objects, self.regions), self._shown_misses)
            add("object", truth.shapes[rest], rest, 3, edges=layers.truth)
        return [*dict.fromkeys(entry[3] for entry in sorted(ranked, key=lambda entry: entry[:3]))]
