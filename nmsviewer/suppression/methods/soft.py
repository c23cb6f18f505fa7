"""Soft-NMS: the best box left lowers the scores of those that overlap it, and they queue again."""

import numpy as np

from nmsviewer.model import Array, Fate
from nmsviewer.suppression.compiled import kernel
from nmsviewer.suppression.contests import Contests
from nmsviewer.suppression.ledger import Ledger, blame
from nmsviewer.suppression.queue import GONE, demote, empty_queue, enqueue, front, priority_of
from nmsviewer.suppression.rules import Rules, box_at, decay, overlap, threshold
from nmsviewer.suppression.tree import Tree, fill, remove, search


def run(
    contests: Contests,
    tree: Tree,
    rules: Rules,
    ledger: Ledger,
    until: tuple[float, int] = (-1.0, 0),
) -> None:
    """`until` is the final score and the row of a pick: from that one on, picks decay nothing."""
    worst_loss = np.zeros(len(contests.scores), np.float32)
    _soften(contests, tree, rules, ledger, empty_queue(tree), worst_loss, until)


@kernel
def _soften(
    contests: Contests,
    tree: Tree,
    rules: Rules,
    ledger: Ledger,
    queue: Array,
    worst_loss: Array,
    until: tuple[float, int],
) -> None:
    boxes, labels, rows, scores = contests.boxes, contests.labels, contests.rows, ledger.scores
    for contest in range(len(contests.starts) - 1):
        start, end = contests.starts[contest], contests.starts[contest + 1]
        fill(tree, boxes, contests.seated[start:end])
        for candidate in contests.ranked[start:end]:
            enqueue(queue, tree, candidate, priority_of(scores[candidate], rows[candidate]))
        while True:
            if contests.stop[0]:
                return
            pick = front(queue, tree)
            if pick < 0:
                break
            remove(tree, pick)
            demote(queue, tree, pick, GONE)
            if priority_of(scores[pick], rows[pick]) <= priority_of(until[0], until[1]):
                continue
            box = box_at(boxes, pick)
            for other in tree.found[: search(tree, box, rules.least_iou)]:
                value = overlap(rules, box, box_at(boxes, other))
                if not value > threshold(rules, labels[pick], labels[other]):
                    continue
                before = scores[other]
                scores[other] = after = before * decay(rules, value)
                if before - after > worst_loss[other]:
                    worst_loss[other] = before - after
                    blame(ledger, other, pick, value)
                falls = after <= rules.score[labels[other]]
                demote(queue, tree, other, GONE if falls else priority_of(after, rows[other]))
                if falls:
                    ledger.fate[other] = Fate.DECAYED
                    remove(tree, other)
