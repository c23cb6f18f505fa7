"""Choosing a score threshold for every class at once, at one NMS IoU.

`tp` and `fp` are (columns, scores). A plan picks a score for each column, by position; of scores
with equal counts it picks the first. Only a plan that no other beats in both TP and FP can be the
best for a goal, so these functions return such plans, as (plans, columns).
"""

import numpy as np

from nmsviewer.model import Array

PRICES = np.concatenate([[0], np.geomspace(0.002, 100, 160)])
"""What one FP may cost, in TP."""

_MOST_PLANS = 500


def plans_by_price(tp: Array, fp: Array) -> Array:
    """Return a plan for each of `PRICES`, in which every class takes the score that pays best."""
    plans: Array = np.argmax(tp - PRICES[:, None, None] * fp, axis=2)
    return plans


def plans_near(tp: Array, fp: Array, price: float) -> Array:
    """Return the unbeaten plans that pay best at `price`.

    They include those that no price gives, which use up the last few FP that a floor allows.
    """
    plans, total_tp, total_fp = np.zeros((1, 0), int), np.zeros(1, int), np.zeros(1, int)
    for class_tp, class_fp in zip(tp, fp, strict=True):
        scores = _unbeaten(class_tp, class_fp)
        total_tp = np.add.outer(total_tp, class_tp[scores]).ravel()
        total_fp = np.add.outer(total_fp, class_fp[scores]).ravel()
        kept = _unbeaten(total_tp, total_fp)
        kept = kept[
            np.argsort(price * total_fp[kept] - total_tp[kept], kind="stable")[:_MOST_PLANS]
        ]
        earlier, score = np.divmod(kept, len(scores))
        plans = np.column_stack([plans[earlier], scores[score]])
        total_tp, total_fp = total_tp[kept], total_fp[kept]
    return plans


def _unbeaten(tp: Array, fp: Array) -> Array:
    """Return the choices that have more TP than any with as few FP."""
    order = np.lexsort((-tp, fp))
    unbeaten: Array = order[np.diff(np.maximum.accumulate(tp[order]), prepend=-1) > 0]
    return unbeaten
