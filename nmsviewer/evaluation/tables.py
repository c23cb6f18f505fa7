"""Figures for each cut and class, and their totals over the classes."""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from nmsviewer.model import Array


class Table(NamedTuple):
    """One AP or AR."""

    values: Array
    """(cuts, classes); 0 where undefined."""
    defined: Array
    """For each class, whether it has objects of the size in question."""

    def mean(self) -> Array:
        classes = np.count_nonzero(self.defined)
        mean: Array = self.values.sum(axis=1) / (classes or np.nan)
        return mean


@dataclass(frozen=True, eq=False)
class Tables:
    """The counts are (cuts, classes). An undefined figure comes out as NaN."""

    objects: Array
    """For each class."""
    kept: Array
    tp: Array
    fp: Array
    averages: dict[str, Table]

    def overall(self) -> dict[str, Array]:
        """Each figure at each cut. The counts are pooled, and AP and AR are means over classes."""
        kept, tp, fp = (counts.sum(axis=1) for counts in (self.kept, self.tp, self.fp))
        means = {name: table.mean() for name, table in self.averages.items()}
        return _from_counts(kept, tp, fp, self.objects.sum() - tp) | means

    def by_class(self, cut: int) -> dict[str, Array]:
        kept, tp, fp = self.kept[cut], self.tp[cut], self.fp[cut]
        averages = {
            name: np.where(table.defined, table.values[cut], np.nan)
            for name, table in self.averages.items()
        }
        return {"objects": self.objects} | _from_counts(kept, tp, fp, self.objects - tp) | averages

    def only(self, label: int) -> Self:
        one = [label]
        averages = {
            name: Table(table.values[:, one], table.defined[one])
            for name, table in self.averages.items()
        }
        counts = self.kept[:, one], self.tp[:, one], self.fp[:, one]
        return type(self)(self.objects[one], *counts, averages)


def _from_counts(kept: Array, tp: Array, fp: Array, fn: Array) -> dict[str, Array]:
    with np.errstate(invalid="ignore"):  # 0 / 0 is the NaN that is wanted
        return {
            "kept": kept,
            "tp": tp,
            "fp": fp,
            "fn": fn,
            "precision": tp / (tp + fp),
            "recall": tp / (tp + fn),
            "F1": 2 * tp / (2 * tp + fp + fn),
            "accuracy": tp / (tp + fp + fn),
        }
