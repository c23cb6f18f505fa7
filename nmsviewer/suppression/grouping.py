"""Lists of candidates: thinning them out, and sorting them by a small key in linear time."""

from typing import NamedTuple

import numpy as np

from nmsviewer.model import Array, Candidates, Fate
from nmsviewer.model.arrays import (
    counts_to_offsets,
)
from nmsviewer.model.boxes import place_in_image
from nmsviewer.runtime.jit import kernel


class Groups(NamedTuple):
    """Lists laid end to end: list i is `members[starts[i]:starts[i + 1]]`."""

    members: Array
    """uint32, since numba checks a signed index for being negative at every use."""
    starts: Array


def best_first(candidates: Candidates, order: Array | None) -> Groups:
    """Return a list for each image. Candidates that are not ranked come with their `order`."""
    members = np.arange(len(candidates), dtype=np.uint32) if order is None else order
    return Groups(members, candidates.offsets)


def still_kept(groups: Groups, fate: Array) -> Groups:
    """Return only the members that are still marked as kept."""
    if not fate.any():
        return groups
    members, starts = np.empty_like(groups.members), np.zeros(len(groups.starts), np.int64)
    _list_kept(groups, fate, members, starts)
    return Groups(members[: starts[-1]], starts)


@kernel
def _list_kept(groups: Groups, fate: Array, members: Array, starts: Array) -> None:
    count = 0
    for group in range(len(groups.starts) - 1):
        for member in groups.members[groups.starts[group] : groups.starts[group + 1]]:
            members[count] = member  # a branch here could not be predicted
            count += fate[member] == Fate.KEPT
        starts[group + 1] = count


def capped(groups: Groups, limit: int, fate: Array, dropped: Fate) -> Groups:
    """Return the first `limit` members of each list. The rest get the fate `dropped`."""
    members, starts = groups
    over = place_in_image(starts) >= limit
    fate[members[over]] = dropped
    return Groups(members[~over], counts_to_offsets(np.diff(starts).clip(max=limit)))


def grouped(keys: Array, items: Array, key_count: int) -> Groups:
    """Return a list for each key below `key_count`: the items that have it, in their order."""
    groups = Groups(np.empty(len(items), np.uint32), np.zeros(key_count + 2, np.int64))
    _counting_sort(keys.astype(np.uint32, copy=False), items.astype(np.uint32, copy=False), groups)
    return Groups(groups.members, groups.starts[:-1])


def sorted_by(keys: Array, items: Array, key_count: int) -> Array:
    """Return `items` in the stable order of `keys[item]`, which are below `key_count`."""
    return grouped(keys.take(items), items, key_count).members


@kernel
def _counting_sort(keys: Array, items: Array, groups: Groups) -> None:
    # starts[key + 1] is the cursor of `key`, so it ends up as the start of the next key.
    members, starts = groups
    for key in keys:
        starts[key + 2] += 1
    for key in range(1, len(starts)):
        starts[key] += starts[key - 1]
    for position in range(len(items)):
        cursor = keys[position] + 1
        members[starts[cursor]] = items[position]
        starts[cursor] += 1
