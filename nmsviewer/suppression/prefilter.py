"""The steps before any method: `best_class`, `only_classes`, `score`, NMS in tiles and `top_k`."""

from dataclasses import replace

import numpy as np

from nmsviewer.model import METHODS, Array, Candidates, Fate, Settings
from nmsviewer.runtime.jit import kernel
from nmsviewer.suppression.batch import NmsState, OutcomeBuffers, make_batches, make_buffers
from nmsviewer.suppression.grouping import Groups, best_first, capped, still_kept
from nmsviewer.suppression.methods import greedy
from nmsviewer.suppression.overlap import KernelParams, make_kernel_params

_MIX = np.uint64(0x9E3779B97F4A7C15)
_HALF = np.uint64(32)


def prefilter(
    candidates: Candidates, settings: Settings, params: KernelParams, order: Array | None = None
) -> Array:
    """Return the fate of each candidate so far: `KEPT` for those that reach the method."""
    fate = np.zeros(len(candidates), np.uint8)
    if settings.best_class:
        largest = int(np.diff(candidates.offsets).max(initial=0))
        table = np.full(2 << largest.bit_length(), -1, np.int32)
        shapes = candidates.shapes + np.float32(0)  # adding 0 turns -0.0 into 0.0
        bits = shapes.reshape(-1, 8 if candidates.is_rotated else 4).view(np.uint64)
        _mark_repeats(best_first(candidates, order), bits, table, fate)
    if settings.only_classes:
        fate[~params.wanted.take(candidates.labels) & (fate == Fate.KEPT.value)] = Fate.FILTERED
    if settings.class_score:
        low = candidates.scores <= params.score.take(candidates.labels)
    else:
        low = candidates.scores <= np.float32(settings.score)
    fate += (low & (fate == Fate.KEPT.value)) * np.uint8(Fate.LOW_SCORE)
    if not has_tile_stage(candidates, settings):
        apply_top_k(candidates, settings, fate, order)
    return fate


def apply_top_k(
    candidates: Candidates, settings: Settings, fate: Array, order: Array | None = None
) -> None:
    """Mark in `fate` the candidates past `top_k`. Call it after any NMS within tiles."""
    if settings.top_k:
        capped(still_kept(best_first(candidates, order), fate), settings.top_k, fate, Fate.TOP_K)


@kernel
def _mark_repeats(images: Groups, bits: Array, table: Array, fate: Array) -> None:
    """Mark as `NOT_BEST_CLASS` each candidate that has the same box as a better one.

    `table` is a hash table of the boxes seen. Entries of earlier images count as free.
    """
    mask = len(table) - 1
    for image in range(len(images.starts) - 1):
        start, end = images.starts[image], images.starts[image + 1]
        for candidate in images.members[start:end]:
            first, second = bits[candidate, 0], bits[candidate, 1]
            mixed = (first ^ first >> _HALF) * _MIX + second
            slot = np.int64((mixed ^ mixed >> _HALF) * _MIX >> _HALF) & mask
            while table[slot] >= start:
                same = True
                for column in range(bits.shape[1]):
                    same &= bits[table[slot], column] == bits[candidate, column]
                if same:
                    fate[candidate] = Fate.NOT_BEST_CLASS
                    break
                slot = (slot + 1) & mask
            else:
                table[slot] = candidate


def has_tile_stage(candidates: Candidates, settings: Settings) -> bool:
    """Return whether NMS runs within tiles first."""
    return settings.tile_iou is not None and candidates.tile is not None


def suppress_in_tiles(
    candidates: Candidates, settings: Settings, fate: Array
) -> tuple[OutcomeBuffers, int]:
    """Run standard NMS on each class of each tile, marking `fate`. Also count the comparisons."""
    assert candidates.tile is not None and settings.tile_iou is not None
    pairs = candidates.tile.astype(np.int64) << 32 | candidates.labels
    keys, labels = np.unique(pairs, return_inverse=True)
    by_tile, standard = replace(candidates, labels=labels.astype(np.int32)), METHODS["standard"]
    within = Settings(iou=settings.tile_iou)
    params, buffers = make_kernel_params(within, keys), make_buffers(by_tile, standard, fate)
    batches, tree = make_batches(by_tile, fate, params)
    greedy.run(NmsState(batches, tree, params, buffers), within)
    return buffers, int(tree.comparisons[0])


def clipped_to_tiles(candidates: Candidates, settings: Settings) -> Candidates:
    """Return the candidates as the method sees them: clipped, if there is a tile stage."""
    if (tiles := candidates.tile_boxes) is None or not has_tile_stage(candidates, settings):
        return candidates
    boxes = candidates.boxes.clip(np.tile(tiles[:, :2], 2), np.tile(tiles[:, 2:], 2))
    return replace(candidates, boxes=boxes, xywh=None)
