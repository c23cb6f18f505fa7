"""SOLOv2's Matrix NMS, Gaussian: each score decays once, by the better box with the most penalty.

The penalty is overlap² less a compensation, the square of the better box's own largest overlap
with one better still: a box that is probably a duplicate itself does little harm.
"""

import numpy as np

from nmsviewer.model import Array, Settings
from nmsviewer.runtime.jit import kernel
from nmsviewer.suppression.batch import NmsState, record_suppressor, start_batch
from nmsviewer.suppression.overlap import threshold
from nmsviewer.suppression.shapes import near, overlap_of
from nmsviewer.suppression.spatial_index import remove


def run(nms: NmsState, settings: Settings) -> None:
    """Multiply each score by exp(−penalty / sigma)."""
    compensation, penalty = np.zeros((2, len(nms.batches.scores)))
    _find_penalties(nms, compensation, penalty)
    with np.errstate(over="ignore"):
        nms.buffers.scores[:] *= np.exp(-penalty / settings.sigma).astype(np.float32)


@kernel
def _find_penalties(nms: NmsState, compensation: Array, penalty: Array) -> None:
    batches, tree, params, buffers = nms
    boxes, corners, labels = batches.boxes, batches.corners, batches.labels
    for batch in range(len(batches.starts) - 1):
        start, end = start_batch(batches, tree, batch)
        for pick in batches.ranked[start:end]:
            if batches.stop[0]:
                return
            remove(tree, pick)
            for other in tree.found[: near(params, tree, boxes, corners, pick, params.least_iou)]:
                value = overlap_of(params, boxes, corners, pick, other, params.least_iou)
                if value > threshold(params, labels[pick], labels[other]):
                    square = np.float64(value) ** 2
                    compensation[other] = max(compensation[other], square)
                    if square - compensation[pick] > penalty[other]:
                        penalty[other] = square - compensation[pick]
                        record_suppressor(buffers, other, pick, value)
