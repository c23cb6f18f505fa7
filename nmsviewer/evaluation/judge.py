"""Judge kept boxes once, then read the figures at any score thresholds."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from nmsviewer.evaluation.claims import claim
from nmsviewer.evaluation.kept import Kept
from nmsviewer.evaluation.matching import (
    Matches,
    Verdict,
    extra_pixel,
    is_normalised,
    truth_of,
    verdicts,
)
from nmsviewer.evaluation.objects import arrange
from nmsviewer.evaluation.protocols import ANY, Figure, Span, protocol_of
from nmsviewer.evaluation.ranking import Ranking, Runs, rank_claims
from nmsviewer.evaluation.tables import Table, Tables
from nmsviewer.model import Array, Dataset, Notice, Outcome, Scoring, Settings


class Judge:
    """A dataset's truth, made ready for any number of outcomes."""

    def __init__(self, dataset: Dataset, scoring: Scoring) -> None:
        self.dataset, self.scoring = dataset, scoring
        self.truth = truth_of(dataset)
        self.protocol = protocol_of(scoring)
        self._objects = arrange(self.truth, self.protocol.lanes, extra_pixel(self.truth, scoring))
        areas = {ANY, *(figure.area for figure in self.protocol.figures.values())}
        self.counts = {area: self._count_objects(area) for area in areas}

    def judge(self, outcome: Outcome) -> "Judgement":
        kept, lanes = Kept.of(self.dataset, outcome), self.protocol.lanes
        claims = claim(self.dataset, kept, self._objects, lanes)
        matches = Matches.of(self.truth, verdicts(claims), claims.object)
        ranking = rank_claims(kept, claims, matches.verdict, lanes.total, len(self.dataset.classes))
        ignored = ranking.boxes.where(ranking.verdicts == Verdict.IGNORED.value)
        past_cap = np.flatnonzero(claims.place == (self.protocol.cap or -1))
        return Judgement(self, kept, matches, ranking, ignored, past_cap)

    def _count_objects(self, area: Span) -> Array:
        truth, (low, high) = self.truth, area
        counted = ~truth.ignored & (low <= truth.area) & (truth.area <= high)
        return np.bincount(truth.labels[counted], minlength=len(self.dataset.classes))


@dataclass(frozen=True, eq=False)
class Judgement:
    """Its methods take `thresholds`: float32 (cuts, classes), the score that a box must exceed."""

    judge: Judge
    kept: Kept
    matches: Matches
    ranking: Ranking
    _ignored: Runs
    _past_cap: Array
    """The first box that the cap leaves out, in each image and class where it binds."""

    def tables(self, thresholds: Array) -> Tables:
        kept, tp, ignored = (
            runs.above(thresholds)[:, 0]
            for runs in (self.ranking.boxes, self.ranking.hits, self._ignored)
        )
        figures = self.judge.protocol.figures
        averages = {name: self._table(figure, thresholds) for name, figure in figures.items()}
        return Tables(self.judge.counts[ANY], kept, tp, kept - tp - ignored, averages)

    def notices(self, thresholds: Array) -> tuple[Notice, ...]:
        """What a reader of the figures should know, at the lowest of the cuts."""
        scoring, kept, past_cap = self.judge.scoring, self.kept, self._past_cap
        if scoring.protocol != "coco" and is_normalised(self.judge.truth):
            return (Notice("The boxes are normalised, so VOC's extra pixel is not added to them."),)
        binds = kept.scores[past_cap] > thresholds.min(axis=0)[kept.labels[past_cap]]
        return (_cap_notice(scoring.eval_cap),) if binds.any() else ()

    def _table(self, figure: Figure, thresholds: Array) -> Table:
        objects = self.judge.counts[figure.area]
        found = self.ranking.hits.above(thresholds, figure.lanes)
        if figure.is_precision:
            points = self.judge.protocol.recall_points
            values = self.ranking.average_precision(figure.lanes, found, objects, points)
        else:
            values = found.sum(axis=1) / (np.maximum(objects, 1) * len(figure.lanes))
        return Table(values, objects > 0)


def _cap_notice(cap: int) -> Notice:
    return Notice(
        f"The evaluation cap binds: AP and AR score only the best {cap:,} of an image's boxes of "
        "each class, and more are kept. Raise the cap (--eval-cap) to score them all.",
        warning=True,
    )


def uncut(dataset: Dataset) -> Array:
    """The thresholds that every box exceeds."""
    return np.full((1, len(dataset.classes)), -np.inf, np.float32)


def cuts_at(dataset: Dataset, settings: Settings, scores: Sequence[float]) -> Array:
    """The thresholds with each of `scores` as `settings.score`. Classes with their own keep it."""
    thresholds = np.empty((len(scores), len(dataset.classes)), np.float32)
    thresholds.T[:] = scores
    for label, class_id in enumerate(dataset.classes.ids):
        if class_id in settings.class_score:
            thresholds[:, label] = settings.class_score[class_id]
    return thresholds
