"""Matching the kept boxes once, then reading the metrics at any score thresholds.

`thresholds` are float32 (levels, classes): at each level, the score that a box must exceed.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np

from nmsviewer.evaluation.accumulate import (
    ChunkMatches,
    CountedBoxes,
    Ranking,
    SortedScores,
    accumulate_chunks,
    count_errors,
)
from nmsviewer.evaluation.match_kernel import MatchStatus, match_all
from nmsviewer.evaluation.matching import as_scored, extra_pixel, object_areas
from nmsviewer.evaluation.protocols import ANY, MetricSpec, Span, protocol_of
from nmsviewer.model import Array, Candidates, Dataset, Notice, Scoring, Settings
from nmsviewer.model.defaults import scoring_for
from nmsviewer.runtime.threads import map_images
from nmsviewer.suppression import suppress_dataset

KeptGetter = Callable[[int, int], Candidates]
"""Gives the kept boxes of the images `first:end`, when their turn comes."""


def kept_by(dataset: Dataset, settings: Settings) -> KeptGetter:
    """Return a getter that suppresses each chunk of images with `settings`."""

    def kept_in(first: int, end: int) -> Candidates:
        part = dataset.part(first, end)
        return suppress_dataset(part, settings).kept(part.candidates)

    return kept_in


class Evaluator:
    """A dataset's truth and the rules of scoring, for any number of outcomes."""

    def __init__(self, dataset: Dataset, scoring: Scoring) -> None:
        scoring = scoring_for(dataset, scoring)
        self.dataset, self.scoring = dataset, scoring
        self.truth = dataset.require_truth()
        self.protocol = protocol_of(scoring)
        self.pixel = extra_pixel(self.truth, scoring)
        areas = {ANY, *(spec.area for spec in self.protocol.metrics.values())}
        self.objects = {area: self._count_objects(area) for area in areas}

    def accumulate(self, kept_in: KeptGetter, thinned: Dataset | None = None) -> "Accumulated":
        """Match the kept boxes chunk by chunk, and rank them over the dataset.

        If they come from a `thinned` dataset, with fewer candidates, its size decides the chunks.
        """
        dataset = thinned or self.dataset

        def match_chunk(first: int, end: int) -> tuple[ChunkMatches, CountedBoxes]:
            part = dataset.part(first, end)
            truth, kept = as_scored(part, kept_in(first, end), self.scoring)
            bits = match_all(truth, kept, self.protocol.configs, self.pixel)
            chunk = ChunkMatches.of(kept, bits, self.protocol, len(self.dataset.classes))
            return chunk, CountedBoxes.of(kept, bits, truth)

        chunks, counted = zip(*map_images(match_chunk, dataset, "Evaluating"), strict=True)
        ranking = accumulate_chunks(chunks, dataset)
        ignored = ranking.boxes.where(ranking.statuses == MatchStatus.IGNORED.value)
        return Accumulated(self, ranking, ignored, counted)

    @property
    def notices(self) -> tuple[Notice, ...]:
        """What a reader of the metrics should know."""
        if self.scoring.protocol != "coco" and not self.pixel:
            cause = "The boxes are normalised, so VOC's extra pixel is not added to them."
            return (Notice(cause, code="normalised_voc"),)
        return ()

    def _count_objects(self, area: Span) -> Array:
        truth, areas, (low, high) = self.truth, object_areas(self.dataset), area
        counted = ~truth.ignored & (low <= areas) & (areas <= high)
        return np.bincount(truth.labels[counted], minlength=len(self.dataset.classes))


@dataclass(frozen=True, eq=False)
class Accumulated:
    """The matched and ranked boxes of one outcome."""

    evaluator: Evaluator
    ranking: Ranking
    _ignored: SortedScores
    _counted: Sequence[CountedBoxes]

    def tables(self, thresholds: Array) -> "MetricTables":
        """Return the metrics of the boxes above `thresholds`."""
        ranking, objects = self.ranking, self.evaluator.objects[ANY]
        # Data can list thousands of classes, of which it uses a few.
        labels = np.flatnonzero(np.diff(ranking.boxes.offsets) + objects)
        boxes, tps, not_counted = (
            scores.of_classes(labels, len(objects))
            for scores in (ranking.boxes, ranking.tps, self._ignored)
        )
        ranking, own = ranking._replace(boxes=boxes, tps=tps), thresholds.take(labels, axis=1)
        kept, tp, ignored = (scores.above(own)[:, 0] for scores in (boxes, tps, not_counted))
        metrics = self.evaluator.protocol.metrics
        averages = {name: self._table(spec, ranking, own, labels) for name, spec in metrics.items()}
        counts = objects[labels], kept, tp, kept - tp - ignored
        errors, dataset = partial(count_errors, self._counted, thresholds), self.evaluator.dataset
        extent = len(dataset), dataset.frame_rate
        return MetricTables(labels, len(objects), *counts, averages, *extent, errors)

    def _table(
        self, spec: MetricSpec, ranking: Ranking, thresholds: Array, labels: Array
    ) -> "AverageTable":
        objects = self.evaluator.objects[spec.area][labels]
        tp_counts = ranking.tps.above(thresholds, spec.configs)
        if spec.is_precision:
            points = self.evaluator.protocol.recall_points
            values = ranking.average_precision(spec.configs, tp_counts, objects, points)
        else:
            values = tp_counts.sum(axis=1) / (np.maximum(objects, 1) * len(spec.configs))
        return AverageTable(values, objects > 0)


class AverageTable(NamedTuple):
    """One AP or AR."""

    values: Array
    """(levels, classes); 0 where undefined."""
    defined: Array
    """For each class, whether it has objects of the size in question."""

    def mean(self, chosen: Array) -> Array:
        """Return the mean over the `chosen` classes that have objects, at each level."""
        classes = np.count_nonzero(self.defined[chosen])
        mean: Array = self.values[:, chosen].sum(axis=1) / (classes or np.nan)
        return mean


@dataclass(frozen=True, eq=False)
class MetricTables:
    """The counts and averages, as (levels, classes). An undefined metric comes out as NaN."""

    labels: Array
    """The classes that the tables have a column for: those with objects or boxes."""
    classes: int
    """How many classes there are in all."""
    objects: Array
    """How many objects each class has."""
    kept: Array
    tp: Array
    fp: Array
    averages: dict[str, AverageTable]
    images: int
    frame_rate: float | None
    count_errors: Callable[[Array], Array]
    """Returns the count error at each level, given the column that each class is counted in."""

    def overall(self, label: int | None = None) -> dict[str, Array]:
        """Return each metric at each level, of one class or of all.

        Counts are pooled, and AP and AR are means over the classes.
        """
        chosen = np.arange(len(self.labels)) if label is None else self.labels == label
        column = np.full(self.classes, -1)
        column[self.labels[chosen]] = 0
        kept, tp, fp = (counts[:, chosen].sum(axis=1) for counts in (self.kept, self.tp, self.fp))
        errors = self.count_errors(column)[:, 0]
        means = {name: table.mean(chosen) for name, table in self.averages.items()}
        return self._from_counts(kept, tp, fp, self.objects[chosen].sum() - tp, errors) | means

    def by_class(self, level: int) -> dict[str, Array]:
        """Return each metric at one level, for each class."""

        def for_all(values: Array, absent: float = 0) -> Array:
            spread = np.full(self.classes, absent, values.dtype)
            spread[self.labels] = values
            return spread

        kept, tp, fp = (for_all(counts[level]) for counts in (self.kept, self.tp, self.fp))
        objects = for_all(self.objects)
        errors = self.count_errors(np.arange(len(objects)))[level, : len(objects)]
        averages = {
            name: for_all(np.where(table.defined, table.values[level], np.nan), np.nan)
            for name, table in self.averages.items()
        }
        counted = self._from_counts(kept, tp, fp, objects - tp, errors)
        return {"objects": objects} | counted | averages

    def _from_counts(
        self, kept: Array, tp: Array, fp: Array, fn: Array, errors: Array
    ) -> dict[str, Array]:
        with np.errstate(invalid="ignore"):  # 0 / 0 is the NaN that is wanted
            hourly = {"fp_per_hour": fp / self.images * per_hour(self.frame_rate or 0)}
            return {
                "kept": kept,
                "tp": tp,
                "fp": fp,
                "fn": fn,
                "precision": tp / (tp + fp),
                "recall": tp / (tp + fn),
                "F1": 2 * tp / (2 * tp + fp + fn),
                "accuracy": tp / (tp + fp + fn),
                "count_error": errors / self.images,
                "count_bias": (fp - fn) / self.images,
                "fp_per_image": fp / self.images,
            } | (hourly if self.frame_rate else {})


def per_hour(frame_rate: float) -> float:
    """Return the frames in an hour."""
    return 3600 * frame_rate


def no_threshold(dataset: Dataset) -> Array:
    """Return one level of thresholds that every box exceeds."""
    return np.full((1, len(dataset.classes)), -np.inf, np.float32)


def score_thresholds(
    dataset: Dataset, settings: Settings, scores: Sequence[float] | Array
) -> Array:
    """Return a level for each of `scores`. A class with a threshold of its own keeps it."""
    thresholds = np.empty((len(scores), len(dataset.classes)), np.float32)
    thresholds.T[:] = scores
    for label, class_id in enumerate(dataset.classes.ids):
        if class_id in settings.class_score:
            thresholds[:, label] = settings.class_score[class_id]
    return thresholds
