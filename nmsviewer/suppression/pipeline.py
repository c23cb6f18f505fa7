"""From candidates to an `Outcome`: admission, the method, and the cap on what is kept."""

from dataclasses import replace
from importlib import import_module
from typing import Any

import numpy as np

from nmsviewer.model import (
    METHODS,
    Array,
    Candidates,
    Dataset,
    Fate,
    InputError,
    Outcome,
    Settings,
    task,
)
from nmsviewer.model.arrays import offsets_of, owners, rank
from nmsviewer.model.threads import interruptibly, map_images
from nmsviewer.suppression.admission import admit
from nmsviewer.suppression.contests import Ledger, contests_of
from nmsviewer.suppression.inputs import checked_arrays, label_positions
from nmsviewer.suppression.ordering import sorted_by
from nmsviewer.suppression.rules import Rules, rules_of


def suppress(
    boxes: Any, scores: Any, labels: Any = None, settings: Settings | None = None
) -> Outcome:
    """Run non-maximum suppression on one image, and tell what became of every box.

    `boxes` is N x 4, as x1 y1 x2 y2; `scores` and the class ids in `labels` have N entries. Each
    may be a list, an array or a tensor. A box needs a score `>` the threshold and is suppressed at
    an overlap `>` the threshold, both in float32. Equal scores rank by input order.
    """
    if settings is None:
        settings = Settings()
    elif not isinstance(settings, Settings):
        raise InputError(f"settings must be a Settings, not {type(settings).__name__}")
    boxes, scores, ids = checked_arrays(boxes, scores, labels)
    class_ids, positions = label_positions(ids)
    order = rank(scores)
    columns = boxes.take(order, axis=0), scores.take(order), positions.take(order)
    candidates = Candidates(*columns, order, np.array([0, len(order)], np.int64))
    rules = rules_of(settings, class_ids)
    ranked = interruptibly(lambda: _suppress(candidates, settings, rules), len(order))

    place = np.empty(len(order), np.intp)
    place[order] = np.arange(len(order))
    keep = order.take(ranked.keep).astype(np.int64)
    return replace(
        ranked,
        keep=keep,
        labels=ids.take(keep),
        fate=ranked.fate.take(place),
        by=np.append(order, np.int32(-1)).take(ranked.by).take(place),  # -1 stays -1
        overlap=ranked.overlap.take(place),
    )


def suppress_dataset(dataset: Dataset, settings: Settings) -> Outcome:
    """Suppress every image. `keep` and `by` index `dataset.candidates`; labels are positions."""
    rules = dataset_rules(dataset, settings)

    def run(first: int, end: int) -> Outcome:
        part = _suppress(dataset.part(first, end).candidates, settings, rules)
        if start := int(dataset.candidates.offsets[first]):
            part.keep[:] += start
            part.by[:] += (part.by >= 0) * np.int32(start)
        return part

    parts = map_images(run, dataset, "Suppressing")
    if len(parts) == 1:
        return parts[0]
    columns = ("keep", "boxes", "scores", "labels", "fate", "by", "overlap")
    return Outcome(
        **{name: np.concatenate([getattr(part, name) for part in parts]) for name in columns},
        offsets=offsets_of(np.concatenate([np.diff(part.offsets) for part in parts])),
        comparisons=sum(part.comparisons for part in parts),
    )


def dataset_rules(dataset: Dataset, settings: Settings) -> Rules:
    return rules_of(settings, np.array(dataset.classes.ids, np.int64))


def judge(
    candidates: Candidates, settings: Settings, rules: Rules, **options: Any
) -> tuple[Ledger, int]:
    """Admit the candidates and run the method with its `options`. Also counts the overlaps."""
    method = METHODS[settings.method]
    if method.weighs and (lowest := candidates.scores.min(initial=0)) < 0:
        raise InputError(
            f"{method.name} multiplies by scores, so they cannot be negative, but one is "
            f"{lowest:g}. If they are logits, apply a sigmoid first"
        )
    ledger = Ledger(
        fate=admit(candidates, settings, rules),
        by=np.full(len(candidates), -1, np.int32),
        overlap=np.full(len(candidates), np.nan, np.float32),
        scores=candidates.scores.copy() if method.decays or method.fuses else candidates.scores,
        boxes=candidates.boxes.copy() if method.fuses else candidates.boxes,
    )
    if method.kernel is None:
        return ledger, 0
    module = import_module(f"nmsviewer.suppression.methods.{method.kernel}")
    contests, tree = contests_of(candidates, ledger.fate, rules)
    comparisons = module.run(contests, tree, rules, ledger, **options)
    task.current().check()
    return ledger, comparisons


def _suppress(candidates: Candidates, settings: Settings, rules: Rules) -> Outcome:
    method = METHODS[settings.method]
    ledger, comparisons = judge(candidates, settings, rules)
    keep = np.flatnonzero(ledger.fate == Fate.KEPT.value)
    if method.decays or method.fuses:
        low = ledger.scores[keep] <= rules.score[candidates.labels[keep]]
        ledger.fate[keep[low]] = Fate.DECAYED
        keep = keep[~low]
    offsets = keep.searchsorted(candidates.offsets)
    if method.decays or method.fuses:
        keep = _ranked_again(keep, offsets, ledger.scores, candidates.rows)
    if settings.max_det:
        over = np.arange(len(keep)) - offsets[owners(offsets)] >= settings.max_det
        ledger.fate[keep[over]] = Fate.MAX_DET
        keep, offsets = keep[~over], offsets_of(np.diff(offsets).clip(max=settings.max_det))

    kept = ledger.boxes.take(keep, axis=0), ledger.scores.take(keep), candidates.labels.take(keep)
    return Outcome(keep, *kept, ledger.fate, ledger.by, ledger.overlap, offsets, comparisons)


def _ranked_again(keep: Array, offsets: Array, scores: Array, rows: Array) -> Array:
    """By image, then new score, then input order: three stable sorts, the last key first."""
    order = sorted_by(rows[keep], np.arange(len(keep)), int(rows.max(initial=0)) + 1)
    order = order[rank(scores[keep[order]])]
    ranked: Array = keep[sorted_by(owners(offsets), order, len(offsets))]
    return ranked
