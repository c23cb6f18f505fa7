"""Lists of candidates: thinning them out, and sorting them by a small key in linear time."""

from typing import Any, NamedTuple

import numpy as np

from nmsviewer.model import Array, Candidates, Fate
from nmsviewer.model.arrays import (
    argsort_descending,
    counts_to_offsets,
    descending_keys,
    image_of_row,
)
from nmsviewer.runtime.jit import inlined, kernel

_RADIX_BITS = 11
_RADIX = 1 << _RADIX_BITS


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
    over = np.arange(len(members)) - starts.take(image_of_row(starts)) >= limit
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


def ranked(scores: Array) -> Array:
    """Return `argsort_descending(scores)` as uint32, by a radix sort if there are many.

    On some processors, such as AMD's Zen 4, numpy's own sort takes several times as long.
    """
    if len(scores) < _RADIX:
        return argsort_descending(scores).view(np.uint32)
    order, cursors = np.empty(len(scores), np.uint32), np.zeros((3, _RADIX), np.uint32)
    _radix_sort(descending_keys(scores), cursors, np.empty((2, len(scores)), np.int64), order)
    return order


@kernel
def _radix_sort(keys: Array, cursors: Array, buffers: Array, order: Array) -> None:
    """Sort by three digits, the lowest first. A key moves with its position, as one integer."""
    for key in keys:
        for place in range(3):
            cursors[place, _digit(key, place)] += 1
    for place in range(3):
        start = 0
        for digit in range(_RADIX):
            cursors[place, digit], start = start, start + cursors[place, digit]
    for position in range(len(keys)):
        buffers[0, _advance(cursors, keys[position], 0)] = np.int64(keys[position]) << 32 | position
    for item in buffers[0]:
        buffers[1, _advance(cursors, item >> 32, 1)] = item
    for item in buffers[1]:
        order[_advance(cursors, item >> 32, 2)] = item


@inlined
def _digit(key: Any, place: int) -> Any:
    return np.uint32(np.uint32(key) >> place * _RADIX_BITS & _RADIX - 1)


@inlined
def _advance(cursors: Array, key: Any, place: int) -> Any:
    """Return where the next key with this digit goes."""
    position = cursors[place, _digit(key, place)]
    cursors[place, _digit(key, place)] = position + 1
    return position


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
