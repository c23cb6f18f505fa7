"""What tuning aims for, in terms of counts."""

from collections.abc import Mapping
from dataclasses import dataclass
from numbers import Real
from typing import Self

import numpy as np

from nmsviewer.model import Array, Dataset, InputError
from nmsviewer.model.arrays import owners


@dataclass(frozen=True)
class Objective:
    """The highest `target`, among the settings that keep `held` at `floor` or more."""

    target: str = "F1"
    held: str | None = None
    floor: float = 0.0

    @classmethod
    def of(cls, min_precision: float | None, min_recall: float | None) -> Self:
        if min_precision is not None and min_recall is not None:
            raise InputError("Give min_precision or min_recall, not both")
        if min_precision is not None:
            return cls("recall", "precision", _floor("min_precision", min_precision))
        if min_recall is not None:
            return cls("precision", "recall", _floor("min_recall", min_recall))
        return cls()

    def met(self, metrics: Mapping[str, float | None]) -> bool:
        return self.held is None or (metrics[self.held] or 0) >= self.floor

    def order(self, tp: Array, fp: Array, objects: int, distance: Array | None = None) -> Array:
        """Positions, best first. Of equals, the one at the least `distance`, then the first.

        Whatever meets the floor comes before the rest, which rank by how near they get.
        """
        target = rate(self.target, tp, fp, objects)
        held = rate(self.held or self.target, tp, fp, objects)
        ties = np.zeros(len(tp)) if distance is None else distance
        return np.lexsort((ties, -held, -target, np.maximum(self.floor - held, 0)))


def rate(name: str, tp: Array, fp: Array, objects: Array | int) -> Array:
    """Precision, recall or F1 of counts, and 0 where it is undefined."""
    total = {"precision": tp + fp, "recall": objects, "F1": (tp + fp + objects) / 2}[name]
    rates: Array = tp / np.where(total, total, 1)
    return rates


def objects_to_find(dataset: Dataset) -> Array:
    """How many objects count in each image. Without any, there is nothing to aim for."""
    truth = dataset.truth
    if truth is None or truth.ignored.all():
        raise InputError("Choosing thresholds needs ground truth with at least one object")
    return np.bincount(owners(truth.offsets)[~truth.ignored], minlength=len(dataset))


def _floor(name: str, value: object) -> float:
    if isinstance(value, bool) or not isinstance(value, Real) or not 0 <= float(value) <= 1:
        raise InputError(f"{name} must be between 0 and 1, not {value!r}")
    return float(value)
