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
from nmsviewer.suppression.contests import contests_of
from nmsviewer.suppression.inputs import checked_arrays, label_positions
from nmsviewer.suppression.ledger import Ledger, open_ledger
from nmsviewer.suppression.ordering import Runs, best_first, capped, sorted_by, standing
from nmsviewer.suppression.rules import Rules, rules_of


def suppress(
    boxes: Any, scores: Any, labels: Any = None, settings: Settings | None = None
) -> Outcome:
    """Run non-maximum suppression on one image, and tell what became of every box.

    `boxes` is N x 4, as x1 y1 x2 y2; `scores` and the class ids in `labels` have N entries. Each
    may be a list, an array or a tensor. A box needs a score `>` the threshold and is suppressed at
    an overlap `>` the threshold, both in float32. Equal scores rank by input order.
    """
    if isinstance(labels, Settings):
        raise InputError("the third argument is labels: pass the settings as settings=...")
    if settings is None:
        settings = Settings()
    elif not isinstance(settings, Settings):
        raise InputError(f"settings must be a Settings, not {type(settings).__name__}")
    boxes, scores, ids = checked_arrays(boxes, scores, labels)
    class_ids, positions = label_positions(ids)
    rows = np.arange(len(scores), dtype=np.int32)
    unranked = Candidates(boxes, scores, positions, rows, np.array([0, len(rows)], np.int64))
    rules, order = rules_of(settings, class_ids), rank(scores).view(np.uint32)
    _, outcome = interruptibly(lambda: judge(unranked, settings, rules, order), len(rows))
    return replace(outcome, labels=ids.take(outcome.keep))


def suppress_dataset(dataset: Dataset, settings: Settings) -> Outcome:
    """Suppress every image. `keep` and `by` index `dataset.candidates`; labels are positions."""
    rules = dataset_rules(dataset, settings)

    def run(first: int, end: int) -> Outcome:
        _, part = judge(dataset.part(first, end).candidates, settings, rules)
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
    candidates: Candidates,
    settings: Settings,
    rules: Rules,
    order: Array | None = None,
    **options: Any,
) -> tuple[Ledger, Outcome]:
    """Suppress some images on this thread, passing `options` to the method.

    `order` ranks candidates that are not best first, which is quicker than moving them.
    """
    method = METHODS[settings.method]
    ledger = open_ledger(candidates, method, admit(candidates, settings, rules, order))
    comparisons = 0
    if method.kernel:
        contests, tree = contests_of(candidates, ledger.fate, rules, order)
        module = import_module(f"nmsviewer.suppression.methods.{method.kernel}")
        module.run(contests, tree, rules, ledger, **options)
        task.current().check()
        comparisons = int(tree.comparisons[0])

    if method.decays or method.fuses:
        kept = _ranked_again(candidates, rules, ledger)
    else:
        kept = standing(best_first(candidates, order), ledger.fate)
    if settings.max_det:
        kept = capped(kept, settings.max_det, ledger.fate, Fate.MAX_DET)
    keep = kept.members.astype(np.int64)
    return ledger, Outcome(
        keep=keep,
        boxes=ledger.boxes.take(keep, axis=0),
        scores=ledger.scores.take(keep),
        labels=candidates.labels.take(keep),
        fate=ledger.fate,
        by=ledger.by,
        overlap=ledger.overlap,
        offsets=kept.starts,
        comparisons=comparisons,
    )


def _ranked_again(candidates: Candidates, rules: Rules, ledger: Ledger) -> Runs:
    """Those whose new scores still pass, by image, then score, then input order."""
    low = ledger.scores <= rules.score.take(candidates.labels)
    ledger.fate[low & (ledger.fate == Fate.KEPT.value)] = Fate.DECAYED
    members, starts = standing(best_first(candidates, None), ledger.fate)
    # Three stable sorts, the last key first.
    rows = candidates.rows.take(members)
    order = sorted_by(rows, np.arange(len(rows)), int(rows.max(initial=0)) + 1)
    order = order.take(rank(ledger.scores.take(members.take(order))))
    return Runs(members.take(sorted_by(owners(starts), order, len(starts))), starts)
