"""The filters that come before any method: `best_class`, `score` and `top_k`."""

import numpy as np

from nmsviewer.model import Array, Candidates, Fate, Settings
from nmsviewer.suppression.compiled import kernel
from nmsviewer.suppression.rules import Rules


def admit(candidates: Candidates, settings: Settings, rules: Rules) -> Array:
    """The fates so far: `KEPT` for the candidates that reach the method."""
    fate = np.zeros(len(candidates), np.uint8)
    if settings.best_class:
        largest = int(np.diff(candidates.offsets).max(initial=0))
        table = np.full(2 << largest.bit_length(), -1, np.int32)
        bits = (candidates.boxes + np.float32(0)).view(np.uint64)  # adding 0 turns -0.0 into 0.0
        _mark_repeats(bits, candidates.offsets, table, fate)
    top_k = settings.top_k or len(candidates)
    _mark_low(candidates.scores, candidates.labels, candidates.offsets, rules.score, top_k, fate)
    return fate


@kernel
def _mark_low(
    scores: Array, labels: Array, offsets: Array, least: Array, top_k: int, fate: Array
) -> None:
    for image in range(len(offsets) - 1):
        room = top_k
        for candidate in range(offsets[image], offsets[image + 1]):
            if fate[candidate] != Fate.KEPT:
                continue
            if not scores[candidate] > least[labels[candidate]]:
                fate[candidate] = Fate.LOW_SCORE
            elif room:
                room -= 1
            else:
                fate[candidate] = Fate.TOP_K


_MIX = np.uint64(0x9E3779B97F4A7C15)
_HALF = np.uint64(32)


@kernel
def _mark_repeats(bits: Array, offsets: Array, table: Array, fate: Array) -> None:
    """`table` is a hash table of the boxes seen. Entries of earlier images count as free."""
    mask = len(table) - 1
    for image in range(len(offsets) - 1):
        for candidate in range(offsets[image], offsets[image + 1]):
            near, far = bits[candidate, 0], bits[candidate, 1]
            mixed = (near ^ near >> _HALF) * _MIX + far
            slot = np.int64((mixed ^ mixed >> _HALF) * _MIX >> _HALF) & mask
            while table[slot] >= offsets[image]:
                seen = table[slot]
                if bits[seen, 0] == near and bits[seen, 1] == far:
                    fate[candidate] = Fate.NOT_BEST_CLASS
                    break
                slot = (slot + 1) & mask
            else:
                table[slot] = candidate
