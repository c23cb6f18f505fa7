"""Standard, DIoU and Fast NMS: a better box removes those that overlap it too much."""

from nmsviewer.model import Array, Fate, Settings
from nmsviewer.runtime.jit import kernel, prefetch, trailing_zeros
from nmsviewer.suppression.batch import Batches, NmsState, record_suppressor, start_batch
from nmsviewer.suppression.overlap import KernelParams, threshold
from nmsviewer.suppression.shapes import near, overlap_of
from nmsviewer.suppression.spatial_index import SpatialIndex, remove

_BEYOND_CACHE = 30_000
"""The arrays of a batch with more candidates than this do not stay in a core's cache."""


def run(nms: NmsState, settings: Settings) -> None:
    """Run greedy NMS, in which only kept boxes suppress."""
    _suppress(nms, False)


def fast(nms: NmsState, settings: Settings) -> None:
    """Run YOLACT's Fast NMS, in which a box suppresses even if it is suppressed itself."""
    _suppress(nms, True)


@kernel
def _suppress(nms: NmsState, removed_boxes_suppress: bool) -> None:
    batches, tree, params, buffers = nms
    boxes, corners, labels = batches.boxes, batches.corners, batches.labels
    for batch in range(len(batches.starts) - 1):
        start, end = start_batch(batches, tree, batch)
        for pick in batches.ranked[start:end]:
            if buffers.fate[pick] != Fate.KEPT and not removed_boxes_suppress:
                continue
            if batches.stop[0]:
                return
            remove(tree, pick)
            found = tree.found[: near(params, tree, boxes, corners, pick, params.least_iou)]
            if end - start > _BEYOND_CACHE:  # the rows lie far apart, so fetch them all at once
                for other in found:
                    prefetch(boxes, other)
                    prefetch(labels, other)
                    prefetch(tree.slot, other)
                    prefetch(buffers.by, other)
                    prefetch(buffers.overlap, other)
            for other in found:
                value = overlap_of(params, boxes, corners, pick, other, params.least_iou)
                if value > threshold(params, labels[pick], labels[other]):
                    buffers.fate[other] = Fate.SUPPRESSED
                    record_suppressor(buffers, other, pick, value)
                    remove(tree, other)


@kernel
def suppress_multi_iou(
    batches: Batches,
    tree: SpatialIndex,
    params: KernelParams,
    ious: Array,
    varies: Array,
    kept_at: Array,
) -> None:
    """Run greedy NMS at all the ascending `ious` at once, since only the comparisons differ.

    Bit k of a candidate's `kept_at` stays set while it is kept at `ious[k]`. `varies` marks the
    labels that `ious` apply to; `params` hold the fixed thresholds, per class and across classes.
    """
    boxes, corners, labels = batches.boxes, batches.corners, batches.labels
    for batch in range(len(batches.starts) - 1):
        start, end = start_batch(batches, tree, batch)
        for pick in batches.ranked[start:end]:
            if not kept_at[pick]:
                continue
            if batches.stop[0]:
                return
            remove(tree, pick)
            label = labels[pick]
            lowest = min(ious[trailing_zeros(kept_at[pick])], params.least_iou)
            least = 0.0 if params.ios else lowest
            for other in tree.found[: near(params, tree, boxes, corners, pick, least)]:
                value = overlap_of(params, boxes, corners, pick, other, least)
                tested = labels[other]
                if varies[tested] and params.group[tested] == params.group[label]:
                    exceeded = 0
                    for k in range(len(ious)):
                        exceeded += value > ious[k]
                    kept_at[other] &= ~(kept_at[pick] & (1 << exceeded) - 1)
                elif value > threshold(params, label, tested):
                    kept_at[other] &= ~kept_at[pick]
                if not kept_at[other]:
                    remove(tree, other)
