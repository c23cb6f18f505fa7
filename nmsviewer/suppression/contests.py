"""What a method is given: the admitted candidates, split into contests that cannot interact.

A contest is one image or, where classes never meet, one class of one image.
"""

from typing import Any, NamedTuple

import numpy as np

from nmsviewer.model import Array, Candidates, Fate, task
from nmsviewer.model.arrays import owners
from nmsviewer.suppression.compiled import inlined, kernel
from nmsviewer.suppression.ordering import sorted_by, spatial_order
from nmsviewer.suppression.rules import Rules
from nmsviewer.suppression.tree import LANES, Tree, empty_tree

LARGE = 32 * LANES
"""Up to this size, visiting every leaf of a contest's tree is quicker than sorting it."""


class Contests(NamedTuple):
    boxes: Array
    scores: Array
    labels: Array
    rows: Array
    """These four are the candidates' own arrays, and are only read."""
    ranked: Array
    """The admitted candidates, contest by contest, best first."""
    seated: Array
    """The same, with neighbours close together within a large contest."""
    starts: Array
    """Contest c is `starts[c]:starts[c + 1]` of those two."""
    stop: Array
    """A loop that can run long returns once `stop[0]` is set."""


class Ledger(NamedTuple):
    """What a method writes, for each candidate."""

    fate: Array
    by: Array
    overlap: Array
    scores: Array
    """A copy to change, if the method's row says that it decays or fuses."""
    boxes: Array
    """A copy to change, if the method's row says that it fuses."""


def contests_of(candidates: Candidates, fate: Array, rules: Rules) -> tuple[Contests, Tree]:
    """The contests among the candidates still marked as kept, and a tree with room for any one."""
    ranked = np.flatnonzero(fate == Fate.KEPT.value).astype(np.uint32)
    if rules.apart and len(rules.group) > 1:
        groups = rules.group.take(candidates.labels)
        ranked = sorted_by(groups, ranked, len(rules.group))
    else:
        groups = np.zeros(len(candidates), np.int32)
    starts = np.empty(len(ranked) + 1, np.int64)
    starts = starts[: _find_starts(ranked, groups, owners(candidates.offsets), starts)]
    sizes = starts[1:] - starts[:-1]

    seated = ranked.copy()
    for contest in np.flatnonzero(sizes > LARGE):
        members = seated[starts[contest] : starts[contest + 1]]
        members[:] = members.take(spatial_order(candidates.boxes.take(members, axis=0)))

    columns = candidates.boxes, candidates.scores, candidates.labels, candidates.rows
    contests = Contests(*columns, ranked, seated, starts, task.current().stop)
    return contests, empty_tree(int(sizes.max(initial=0)), len(candidates))


@kernel
def _find_starts(ranked: Array, groups: Array, images: Array, starts: Array) -> int:
    count, group, image = 0, -1, -1
    for position in range(len(ranked)):
        candidate = ranked[position]
        starts[count] = position
        count += (groups[candidate] != group) | (images[candidate] != image)
        group, image = groups[candidate], images[candidate]
    starts[count] = len(ranked)
    return count + 1


@inlined
def blame(ledger: Ledger, candidate: int, by: int, overlap: Any) -> None:
    ledger.by[candidate] = by
    ledger.overlap[candidate] = overlap
