"""Raising the score threshold without suppressing again. A low score never affects a higher one."""

from dataclasses import replace

import numpy as np

from nmsviewer.model import METHODS, Dataset, Fate, Outcome, Settings
from nmsviewer.suppression.pipeline import dataset_rules


def cuts_prefix(settings: Settings) -> bool:
    """Whether raising `settings.score` only removes the kept boxes at or below it."""
    method = METHODS[settings.method]
    if method.fuses:
        return False
    if not settings.class_score:
        return True
    # A class with a threshold of its own can outlast a better box that held it back.
    classes_meet = bool(method.kernel and (settings.classes != "per-class" or settings.groups))
    return not (classes_meet or settings.top_k or settings.max_det)


def cut(outcome: Outcome, dataset: Dataset, settings: Settings) -> Outcome:
    """`suppress_dataset(dataset, settings)`, from its `outcome` at a lower score.

    Needs `cuts_prefix(settings)`. The kept boxes are exact, and so are `fate`, `by` and `overlap`
    unless the method decays. If it does, a box that is not kept may be blamed on a decay that came
    after it would have dropped out, or stay `MAX_DET` when it is now `DECAYED`.
    """
    candidates = dataset.candidates
    least = dataset_rules(dataset, settings).score
    stays = outcome.scores > least.take(outcome.labels)
    kept = np.flatnonzero(stays)
    fate = outcome.fate.copy()
    fate[outcome.keep[~stays]] = Fate.DECAYED
    low = candidates.scores <= least.take(candidates.labels)
    fate[low & (fate != Fate.NOT_BEST_CLASS.value)] = Fate.LOW_SCORE
    return replace(
        outcome,
        keep=outcome.keep.take(kept),
        boxes=outcome.boxes.take(kept, axis=0),
        scores=outcome.scores.take(kept),
        labels=outcome.labels.take(kept),
        fate=fate,
        by=np.where(low, np.int32(-1), outcome.by),
        overlap=np.where(low, np.float32(np.nan), outcome.overlap),
        offsets=kept.searchsorted(outcome.offsets),
    )
