"""What a heat map spends its colours on, and which of its cells are as good as the best."""

from collections.abc import Mapping

import numpy as np

from nmsviewer.model import Array
from nmsviewer.model.goal import LOWER_IS_BETTER

_WORST_SHARE = 0.4
"""So many of the cells share the darkest colour: nobody would choose among them."""
_TRIALS = {"precision": ("tp", "fp"), "recall": ("tp", "fn"), "F1": ("tp", "fp", "fn")}


def colour_span(metric: str, cells: Array, meets: Array | None = None) -> tuple[float, float]:
    """Return the values at the two ends of the colours, from the cells that meet any floor."""
    is_known = np.isfinite(cells)
    known = cells[is_known & meets if meets is not None and (is_known & meets).any() else is_known]
    if metric in LOWER_IS_BETTER:
        return known.min(), max(float(np.quantile(known, 1 - _WORST_SHARE)), known.min() + 0.01)
    return min(float(np.quantile(known, _WORST_SHARE)), known.max() - 0.01), known.max()


def within_noise(metric: str, tables: Mapping[str, Array], meets: Array | None = None) -> Array:
    """Return which cells lie within a standard error of the best, among those that meet any floor.

    The error is that of a share of independent boxes, so only precision, recall and F1 have one.
    """
    cells = tables[metric] if meets is None else np.where(meets, tables[metric], np.nan)
    if metric not in _TRIALS or not (cells > 0).any():
        return np.zeros(cells.shape, bool)
    best = np.unravel_index(np.nanargmax(cells), cells.shape)
    trials = sum(tables[count][best] for count in _TRIALS[metric])
    share = tables["tp"][best] / trials
    slope = 2 / (1 + share) ** 2 if metric == "F1" else 1  # F1 is 2 x share / (1 + share)
    near: Array = cells >= cells[best] - slope * np.sqrt(share * (1 - share) / trials)
    return near


def border_of(mask: Array) -> Array:
    """Return the sides around the true cells, as N x 2 ends of (column, row)."""
    level = np.argwhere(np.diff(mask, axis=0, prepend=False, append=False))[:, None]
    upright = np.argwhere(np.diff(mask, axis=1, prepend=False, append=False))[:, None]
    ends = np.concatenate([np.add(level, [(0, 0), (0, 1)]), np.add(upright, [(0, 0), (1, 0)])])
    return ends[..., ::-1].astype(float)
