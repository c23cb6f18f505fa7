"""What a method is given: candidates in batches that cannot interact, and buffers to write to.

A batch is one image or, where classes never meet, one class of one image.
"""

from typing import Any, NamedTuple

import numpy as np

from nmsviewer.model import Array, Candidates, InputError, Method
from nmsviewer.runtime import task
from nmsviewer.runtime.jit import inlined, kernel
from nmsviewer.suppression.grouping import Groups, best_first, still_kept
from nmsviewer.suppression.overlap import KernelParams
from nmsviewer.suppression.shapes import shapes_of
from nmsviewer.suppression.spatial_index import (
    SORT_ABOVE,
    SpatialIndex,
    empty_index,
    fill,
    spatial_sort,
)


class Batches(NamedTuple):
    """The candidates that passed the prefilter. The first five arrays cover all candidates."""

    boxes: Array
    corners: Array
    """`boxes` and `corners` are as in `Shapes`."""
    scores: Array
    labels: Array
    rows: Array
    ranked: Array
    """Indices, batch by batch, best first."""
    spatial_order: Array
    """The same candidates, with neighbours close together within a large batch."""
    starts: Array
    """Batch b is `starts[b]:starts[b + 1]` of those two."""
    paused: Array
    """For each candidate, whether it must decay nothing when picked. The step-through sets it."""
    stop: Array
    """A loop that can run long returns once `stop[0]` is set."""


class OutcomeBuffers(NamedTuple):
    """Where a method writes what becomes of each candidate."""

    fate: Array
    """`Fate.KEPT` until something removes the candidate."""
    by: Array
    overlap: Array
    scores: Array
    """A copy to change, if the method's row says that it decays or fuses."""
    boxes: Array
    """A copy to change, if the method's row says that it fuses."""


class NmsState(NamedTuple):
    """What a method works on. If it uses `tree`, it leaves it empty after each batch."""

    batches: Batches
    tree: SpatialIndex
    params: KernelParams
    buffers: OutcomeBuffers


def make_batches(
    candidates: Candidates, fate: Array, params: KernelParams, order: Array | None = None
) -> tuple[Batches, SpatialIndex]:
    """Return the batches of the candidates still marked as kept, and a tree that fits any one."""
    ranked, starts = _batched(candidates, fate, params, order)
    largest = int((starts[1:] - starts[:-1]).max(initial=0))
    shapes, spatial_order = shapes_of(candidates.boxes, candidates.corners, params), ranked
    if largest > SORT_ABOVE:
        # Starting from the order in memory spares a cache miss for each box.
        spatial_order = _batched(candidates, fate, params, None).members
        spatial_sort(candidates.boxes, spatial_order, starts)
    columns = *shapes, candidates.scores, candidates.labels, candidates.ids
    paused = np.zeros(len(candidates), bool)
    batches = Batches(*columns, ranked, spatial_order, starts, paused, task.current().stop)
    return batches, empty_index(largest, len(candidates))


def make_buffers(candidates: Candidates, method: Method, fate: Array) -> OutcomeBuffers:
    """Return the buffers for `method`, starting from the fates of the prefilter."""
    if method.needs_positive_scores and (lowest := candidates.scores.min(initial=0)) < 0:
        raise InputError(
            f"{method.name} multiplies by scores, so they cannot be negative, but one is "
            f"{lowest:g}. If they are logits, apply a sigmoid first",
            code="negative_scores",
        )
    return OutcomeBuffers(
        fate=fate,
        by=np.full(len(candidates), -1, np.int32),
        overlap=np.full(len(candidates), np.nan, np.float32),
        scores=candidates.scores.copy() if method.decays or method.fuses else candidates.scores,
        boxes=candidates.boxes.copy() if method.fuses else candidates.boxes,
    )


@inlined
def start_batch(batches: Batches, tree: SpatialIndex, batch: int) -> tuple[int, int]:
    """Put a batch into the empty tree, and return its start and end in `batches.ranked`."""
    start, end = batches.starts[batch], batches.starts[batch + 1]
    fill(tree, batches.boxes, batches.spatial_order[start:end])
    return start, end


@inlined
def record_suppressor(buffers: OutcomeBuffers, candidate: int, by: int, overlap: Any) -> None:
    """Note which box removed or decayed `candidate`, and at what overlap."""
    buffers.by[candidate] = by
    buffers.overlap[candidate] = overlap


def _batched(
    candidates: Candidates, fate: Array, params: KernelParams, order: Array | None
) -> Groups:
    images = still_kept(best_first(candidates, order), fate)
    if not params.apart or len(params.group) < 2:
        return images
    members, starts = np.empty_like(images.members), np.empty(len(images.members) + 1, np.int64)
    cursors = np.empty(len(params.group), np.int64)
    count = _split(images, candidates.labels, params.group, cursors, Groups(members, starts))
    return Groups(members, starts[: count + 1])


@kernel
def _split(images: Groups, labels: Array, group: Array, cursors: Array, batches: Groups) -> int:
    """Write a batch for each group of classes in each image, and return how many there are."""
    count = position = 0
    for image in range(len(images.starts) - 1):
        members = images.members[images.starts[image] : images.starts[image + 1]]
        cursors[:] = 0
        for candidate in members:
            cursors[group[labels[candidate]]] += 1
        for key in range(len(cursors)):
            size, cursors[key] = cursors[key], position
            batches.starts[count] = position
            count += size > 0
            position += size
        for candidate in members:
            key = group[labels[candidate]]
            batches.members[cursors[key]] = candidate
            cursors[key] += 1
    batches.starts[count] = position
    return count
