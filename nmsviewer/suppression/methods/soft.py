"""Soft-NMS: the best box left lowers the scores of those that overlap it, and they queue again."""

from typing import Any

import numpy as np

from nmsviewer.model import Array, Fate
from nmsviewer.suppression.compiled import inlined, kernel
from nmsviewer.suppression.contests import Contests, Ledger, blame
from nmsviewer.suppression.rules import Rules, box_at, decay, overlap, threshold
from nmsviewer.suppression.tree import Tree, fill, remove, search

_QUEUED = np.dtype([("priority", np.int64), ("candidate", np.uint32)], align=True)


def run(
    contests: Contests,
    tree: Tree,
    rules: Rules,
    ledger: Ledger,
    until: tuple[float, int] = (-1.0, 0),
) -> int:
    """`until` is the final score and the row of a pick to stop short of."""
    heap = np.empty(len(tree.found), _QUEUED)
    worst_loss = np.zeros(len(contests.scores), np.float32)
    score, row = until
    return _soften(contests, tree, rules, ledger, heap, worst_loss, np.float32(score), row)


@kernel
def _soften(
    contests: Contests,
    tree: Tree,
    rules: Rules,
    ledger: Ledger,
    heap: Array,
    worst_loss: Array,
    last_score: Any,
    last_row: int,
) -> int:
    boxes, labels, rows, scores = contests.boxes, contests.labels, contests.rows, ledger.scores
    comparisons = 0
    for contest in range(len(contests.starts) - 1):
        start, end = contests.starts[contest], contests.starts[contest + 1]
        fill(tree, boxes, contests.seated[start:end])
        size = end - start
        for position in range(size):  # a ranked list is a heap already
            candidate = contests.ranked[start + position]
            heap[position]["priority"] = _priority(scores[candidate], rows[candidate])
            heap[position]["candidate"] = candidate
        while size and not contests.stop[0]:
            # Scores only fall, so an entry need not move until it comes to the top.
            pick = heap[0]["candidate"]
            priority = _priority(scores[pick], rows[pick])
            waiting = ledger.fate[pick] == Fate.KEPT
            if waiting and priority < heap[0]["priority"]:
                _sink(heap, size, priority, pick)
                continue
            size -= 1
            _sink(heap, size, heap[size]["priority"], heap[size]["candidate"])
            remove(tree, pick)
            if not waiting or priority <= _priority(last_score, last_row):
                continue
            box = box_at(boxes, pick)
            for other in tree.found[: search(tree, box, rules.least_iou)]:
                comparisons += 1
                value = overlap(rules, box, box_at(boxes, other))
                if not value > threshold(rules, labels[pick], labels[other]):
                    continue
                before = scores[other]
                scores[other] = after = before * decay(rules, value)
                if before - after > worst_loss[other]:
                    worst_loss[other] = before - after
                    blame(ledger, other, pick, value)
                if after <= rules.score[labels[other]]:
                    ledger.fate[other] = Fate.DECAYED
                    remove(tree, other)
    return comparisons


@inlined
def _priority(score: Any, row: int) -> Any:
    """Higher for a higher score, then for an earlier row. Floats from 0 up sort as their bits do."""
    return (np.int64(np.float32(score + np.float32(0)).view(np.int32)) << 32) - row


@inlined
def _sink(heap: Array, size: int, priority: int, candidate: int) -> None:
    """Replace the top of the heap, and move the newcomer down to its place."""
    position = 0
    while 2 * position + 1 < size:
        child = 2 * position + 1
        child += heap[min(child + 1, size - 1)]["priority"] > heap[child]["priority"]
        if heap[child]["priority"] < priority:
            break
        heap[position] = heap[child]
        position = child
    heap[position]["priority"] = priority
    heap[position]["candidate"] = candidate
