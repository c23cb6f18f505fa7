"""Two runs with no ground truth: the boxes that both keep, and those that only one keeps."""

import math
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from nmsviewer.evaluation.match_kernel import MatchStatus
from nmsviewer.evaluation.run import Run
from nmsviewer.model import Array, Candidates, Scoring, Truth
from nmsviewer.model.text import format_threshold, pluralize


@dataclass(frozen=True, eq=False)
class Agreement:
    """B's kept boxes, paired one to one with A's of the same class at the match IoU."""

    only_a: Candidates
    only_b: Candidates
    score_changes: Array
    """B's score less A's, for each box that both keep."""
    best_score: float | None
    """The one score threshold at which B agrees best with A as it is. None if none agrees."""
    best_share: float

    @classmethod
    def of(cls, a: Run, b: Run) -> Self:
        """Return the agreement of two runs on the same images and classes."""
        kept = a.kept
        as_truth = Truth.plain(kept.boxes, kept.labels, kept.offsets, kept.corners)
        classes = replace(b.dataset.classes, not_in_truth=frozenset())
        dataset = replace(b.dataset, truth=as_truth, classes=classes)
        run = Run(dataset, b.settings, Scoring(match_iou=b.scoring.match_iou, clip=False))
        is_shared, curve = run.matches.status == MatchStatus.TP, run.ranked.curve()
        changes = run.kept.scores[is_shared] - kept.scores[run.matches.object[is_shared]]
        best, share = None, float(curve.f1.max(initial=0))
        if share:
            best = (math.ceil(float(curve.scores[curve.f1.argmax()]) * 1000) - 1) / 1000
            at_best = replace(run.settings, score=best, class_score={})
            share = run.ranked.evaluation_at(at_best).metrics["F1"]
        return cls(kept[run.matches.found_by < 0], run.kept[~is_shared], changes, best, share)

    @property
    def counts(self) -> dict[str, int]:
        """How many boxes `both` keep, and how many `only_a` and `only_b` do."""
        both = len(self.score_changes)
        return {"both": both, "only_a": len(self.only_a), "only_b": len(self.only_b)}

    @property
    def share(self) -> float:
        """The share of all the kept boxes, of both sides, that have a partner."""
        both, only_a, only_b = self.counts.values()
        return 2 * both / max(2 * both + only_a + only_b, 1)

    @property
    def score_change(self) -> dict[str, float] | None:
        """The median of `score_changes`, and the `low` and `high` ends of their middle 90%."""
        if not len(self.score_changes):
            return None
        values = np.quantile(self.score_changes.astype(float), [0.5, 0.05, 0.95]).tolist()
        return dict(zip(("median", "low", "high"), values, strict=True))

    @property
    def sentences(self) -> list[str]:
        """The counts, how the scores moved, and B's best threshold."""
        both, only_a, only_b = self.counts.values()
        sentences = [
            f"The kept boxes form {pluralize(both, 'pair')}; {only_a:,} of A's and {only_b:,} of "
            f"B's have no partner. That is {self.share:.1%} agreement."
        ]
        if moved := self.score_change:
            median, low, high = (f"{change:+z.3f}" for change in moved.values())
            sentences.append(
                f"On the boxes that both keep, the median change of score from A to B is {median}, "
                f"and nine in ten lie from {low} to {high}."
            )
        if self.best_score is not None:
            score = format_threshold(self.best_score)
            sentences.append(
                f"B agrees best at a score threshold of {score}: {self.best_share:.1%}."
            )
        return sentences
