"""Collects the shapes that labelling tools store one by one."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from nmsviewer.formats.sheet import Entry, Sheet, label_columns
from nmsviewer.model import Array

OUTLINES = "outlines, which became the boxes around them"


@dataclass
class Shapes:
    entries: list[Entry] = field(default_factory=list)
    remarks: Counter[str] = field(default_factory=Counter)
    _labels: list[str | float | None] = field(default_factory=list)
    _rows: list[tuple[float, ...]] = field(default_factory=list)
    _scored: bool = False

    def add(
        self,
        label: str | float | None,
        corners: Sequence[float],
        score: float | None = None,
        *,
        difficult: bool = False,
        crowd: bool = False,
        image: int = -1,
    ) -> None:
        """A shape of the last of `entries`, unless `image` says which."""
        self._scored |= score is not None
        self._labels.append(label)
        owner = image % len(self.entries)
        self._rows.append((*corners, np.nan if score is None else score, difficult, crowd, owner))

    def sheet(self) -> Sheet:
        rows = np.array(self._rows, np.float64).reshape(-1, 8)
        unlabelled = all(label is None for label in self._labels)
        return Sheet(
            self.entries,
            rows[:, 7].astype(np.int32),
            rows[:, :4],
            scores=rows[:, 4].astype(np.float32) if self._scored else None,
            difficult=rows[:, 5].astype(bool),
            crowd=rows[:, 6].astype(bool),
            remarks=self.remarks,
            **({} if unlabelled else label_columns(self._labels)),
        )


def bounds(points: Array) -> list[float]:
    """The box around N x 2 points."""
    if not len(points):
        return [np.nan] * 4
    return [*points.min(axis=0).tolist(), *points.max(axis=0).tolist()]
