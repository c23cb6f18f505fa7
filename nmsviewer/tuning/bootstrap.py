"""Resampling images, to tell a difference from noise."""

from typing import NamedTuple

import numpy as np

from nmsviewer.evaluation import Run
from nmsviewer.evaluation.match_kernel import MatchStatus, match_all
from nmsviewer.evaluation.matching import as_scored, extra_pixel
from nmsviewer.evaluation.protocols import protocol_of
from nmsviewer.model import Array, Dataset
from nmsviewer.model.arrays import argsort_descending
from nmsviewer.model.goal import LOWER_IS_BETTER
from nmsviewer.runtime.jit import inlined, kernel
from nmsviewer.tuning.units import Resampling

RATIOS = ("F1", "precision", "recall", "AP")
METRICS = (*RATIOS, "count_error", "fp_per_image", "cost")


class Difference(NamedTuple):
    """One metric of B less that of A. Either part is None where it is undefined."""

    value: float | None
    interval: tuple[float, float] | None
    """Holds the true difference with a probability of 95%."""

    @property
    def within_noise(self) -> bool:
        """Whether the difference cannot be told from 0."""
        return self.interval is None or self.interval[0] <= 0 <= self.interval[1]


def is_gain(metric: str, change: float) -> bool:
    """Return whether a change in one of `METRICS` is for the better."""
    return change < 0 if metric in LOWER_IS_BETTER else change > 0


def labels_in_use(*datasets: Dataset) -> Array:
    """Return the labels that have a candidate or an object in datasets of the same classes."""
    is_used = np.zeros(len(datasets[0].classes), bool)
    for dataset in datasets:
        is_used[dataset.candidates.labels] = is_used[dataset.require_truth().labels] = True
    return np.flatnonzero(is_used)


class _Ranked(NamedTuple):
    """Kept boxes by class, and best first within each."""

    image: Array
    status: Array
    tp: Array
    """A bit for each match config."""
    fp: Array
    offsets: Array
    contested: Array
    """The positions of the boxes that are not an FP in every config of AP. There are few."""


class WeightedMetrics:
    """A run, matched once, whose metrics can be read with any weights on its images."""

    def __init__(
        self,
        run: Run,
        for_ap: Run | None = None,
        labels: Array | None = None,
        miss_cost: float | None = None,
    ) -> None:
        """AP is over the kept boxes of `for_ap`, if that is given, and otherwise of `run`.

        With `labels`, as from `labels_in_use`, only those classes have a column.
        """
        labels = np.arange(len(run.dataset.classes)) if labels is None else labels
        self._miss_cost = miss_cost or np.nan
        for_ap = None if for_ap is run else for_ap
        self._of_ap = WeightedMetrics(for_ap, labels=labels) if for_ap else None
        self._protocol, self._classes = protocol_of(run.scoring), len(labels)
        truth, kept = as_scored(run.dataset, run.kept, run.scoring)
        pixel = extra_pixel(run.truth, run.scoring)
        bits = match_all(truth, kept, self._protocol.configs, pixel)
        order = argsort_descending(kept.scores)
        order = order[np.argsort(kept.labels[order], kind="stable")]
        columns = np.searchsorted(labels, kept.labels[order])
        offsets = np.searchsorted(columns, np.arange(self._classes + 1))
        image, status, tp, fp = (one[order] for one in (kept.image, bits.status, bits.tp, bits.fp))
        of_ap = sum(1 << config for config in self._protocol.metrics["AP"].configs)
        self._boxes = _Ranked(image, status, tp, fp, offsets, np.flatnonzero(fp & of_ap != of_ap))
        self._gt_image = truth.image[~truth.ignored]
        self._gt_label = np.searchsorted(labels, truth.labels[~truth.ignored])
        self._scratch = np.empty((3, len(order)))
        self._count_errors = self._count_errors_of(columns)

    def _count_errors_of(self, labels: Array) -> tuple[Array, Array, Array]:
        """Return images, classes and |boxes − objects| in each; one more class stands for all."""
        counted = np.isin(self._boxes.status, (MatchStatus.TP, MatchStatus.FP))
        image = np.append(self._boxes.image[counted], self._gt_image).astype(np.int64)
        label = np.append(labels[counted], self._gt_label)
        sign = np.repeat([1, -1], [counted.sum(), len(self._gt_image)])
        width = self._classes + 1
        cells = np.append(image * width + label, image * width + self._classes)
        cells, cell = np.unique(cells, return_inverse=True)
        return cells // width, cells % width, np.abs(np.bincount(cell, np.tile(sign, 2)))

    def at(self, weights: Array) -> Array:
        """Return `METRICS` as (7, classes + 1), the last column for all; NaN where undefined.

        They are those of a dataset that holds each image as many times as its weight.
        """
        configs, points = self._protocol.metrics["AP"].configs, self._protocol.recall_points
        objects = np.bincount(self._gt_label, weights[self._gt_image], self._classes).astype(float)
        sums = np.zeros((3, self._classes))
        span = configs.start, configs.stop
        _weigh(self._boxes, weights.astype(float), objects, span, points, self._scratch, sums)
        tp, fp, objects = (np.append(row, row.sum()) for row in (sums[0], sums[1], objects))
        image, label, error = self._count_errors
        errors = np.bincount(label, weights[image] * error, self._classes + 1)
        with np.errstate(invalid="ignore"):  # 0 / 0 is the NaN that is wanted
            ap = np.append(sums[2], sums[2].sum() / np.count_nonzero(objects[:-1]))
            ap[objects == 0] = np.nan
            if self._of_ap:
                ap = self._of_ap.at(weights)[METRICS.index("AP")]
            ratios = 2 * tp / (tp + fp + objects), tp / (tp + fp), tp / objects, ap
            totals = errors, fp, fp + self._miss_cost * (objects - tp)
            return np.array([*ratios, *np.divide(totals, weights.sum())])


def differences(
    a: WeightedMetrics, b: WeightedMetrics, resampling: Resampling, resamples: int = 1000
) -> list[dict[str, Difference]]:
    """Return B minus A for each column, and last for all, with paired bootstrap intervals."""
    once = np.ones(len(resampling.unit))
    values = b.at(once) - a.at(once)
    bounds = np.full((2, *values.shape), np.nan)
    if resampling.has_enough:
        samples = np.array([b.at(w) - a.at(w) for w in resampling.weights(resamples)])
        # A class in a few images is missing from many resamples, and the rest say too little.
        usable = np.isnan(samples).mean(axis=0) <= 0.005
        if usable.any():
            bounds[:, usable] = resampling.interval(values[usable], samples[:, usable])
    rows = np.stack([values, *bounds], axis=-1).transpose(1, 0, 2).tolist()
    return [{name: _difference(*of) for name, of in zip(METRICS, row, strict=True)} for row in rows]


def _difference(value: float, low: float, high: float) -> Difference:
    return Difference(None if np.isnan(value) else value, None if np.isnan(low) else (low, high))


@kernel
def _weigh(
    boxes: _Ranked,
    weights: Array,
    objects: Array,
    configs: tuple[int, int],
    points: Array,
    scratch: Array,
    sums: Array,
) -> None:
    """Write each class's TP, FP and AP into the rows of `sums`."""
    precision, found, plain_fps = scratch[0], scratch[1], scratch[2]
    end = 0
    for label in range(len(objects)):
        first, between = end, 0.0
        for i in range(boxes.offsets[label], boxes.offsets[label + 1]):
            weight = weights[boxes.image[i]]
            sums[0, label] += weight * (boxes.status[i] == MatchStatus.TP)
            sums[1, label] += weight * (boxes.status[i] == MatchStatus.FP)
            if end < len(boxes.contested) and boxes.contested[end] == i:
                plain_fps[end], between = between, 0.0  # since the last contested box
                end += 1
            else:
                between += weight
        for config in range(configs[0], configs[1] if objects[label] else 0):
            tp, fp, count = 0.0, 0.0, 0
            for k in range(first, end):
                i = boxes.contested[k]
                weight = weights[boxes.image[i]]
                fp += plain_fps[k] + weight * (boxes.fp[i] >> config & 1)
                if weight and boxes.tp[i] >> config & 1:
                    tp += weight
                    precision[count], found[count] = tp / (tp + fp), tp
                    count += 1
            area = _area(precision[:count], found, objects[label], points)
            sums[2, label] += area / (configs[1] - configs[0])


@inlined
def _area(precision: Array, found: Array, objects: float, points: Array) -> float:
    """Return the mean of the precision envelope at `points` or, with none, the area under it."""
    best = total = 0.0
    point = len(points) - 1
    for k in range(len(precision) - 1, -1, -1):
        best, before = max(best, precision[k]), found[k - 1] if k else 0.0
        if not len(points):
            total += best * (found[k] - before) / objects
        while point >= 0 and (points[point] > before / objects or not k):
            total += best * (points[point] <= found[k] / objects) / len(points)
            point -= 1
    return total
