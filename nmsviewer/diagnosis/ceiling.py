"""What the candidates and the objects allow, whatever the thresholds."""

from dataclasses import replace

import numpy as np

from nmsviewer.evaluation import Run
from nmsviewer.evaluation.overlaps import TOUCHING, MatchCriterion, close_pairs, same_class_pairs
from nmsviewer.model import Array
from nmsviewer.model.geometry import xyxy_to_xywh
from nmsviewer.suppression.pipeline import kernel_params
from nmsviewer.suppression.shapes import pair_overlaps, shapes_of


def recall_ceiling(run: Run) -> float | None:
    """Return the recall of a perfect choice of one candidate an object; None without objects.

    No method that only chooses among the candidates can pass it; one that fuses them might.
    """
    from scipy.sparse import csr_array
    from scipy.sparse.csgraph import maximum_bipartite_matching

    truth, candidates = run.truth, run.dataset.candidates
    counted = ~truth.ignored
    if not counted.any():
        return None

    # An object with as many choices as its image has objects always finds one free, so it needs
    # no more. That bounds the graph when thousands of candidates lie on the same objects.
    wanted = np.diff(truth.offsets)[truth.image]
    edges = [np.empty((2, 0), np.int32)]
    criterion = MatchCriterion.to_match(run.dataset, run.scoring)
    for box, found, _ in same_class_pairs(candidates, truth, criterion, object_rows=counted):
        useful = wanted[found] > 0
        np.subtract.at(wanted, found[useful], 1)
        edges.append(np.array([found[useful], box[useful]], np.int32))
    objects, boxes = np.hstack(edges)
    if not len(objects):
        return 0.0
    graph = csr_array((np.ones(len(objects), bool), (objects, boxes)))
    return float(np.sum(maximum_bipartite_matching(graph, perm_type="column") >= 0) / counted.sum())


def neighbour_overlaps(run: Run) -> Array:
    """Return each counted object's largest overlap with another that NMS lets it meet.

    Past the NMS IoU, even a perfect detector loses one of the two to standard NMS.
    """
    dataset, settings, truth = run.dataset, run.settings, run.truth
    counted = ~truth.ignored
    params = kernel_params(dataset, settings)._replace(least_iou=0.0)
    rotated = dataset.candidates.is_rotated or not dataset.candidates
    shapes = shapes_of(truth.boxes.astype(np.float32), truth.corners if rotated else None, params)
    objects = truth.upright()
    if shapes.corners is not None:
        objects = replace(objects, xywh=xyxy_to_xywh(shapes.boxes))
    group = params.group[truth.labels]
    areas = truth.xywh[:, 2] * truth.xywh[:, 3]
    largest = np.zeros(len(truth))
    for one, other, overlap in close_pairs(objects, objects, TOUCHING, counted, counted):
        if shapes.corners is not None:
            overlap = pair_overlaps(shapes, params, one, other)
        elif settings.overlap == "ios":
            shared = overlap / (1 + overlap) * (areas[one] + areas[other])
            overlap = shared / np.minimum(areas[one], areas[other])
        meet = (one != other) & ((group[one] == group[other]) | (not params.apart))
        np.maximum.at(largest, one[meet], overlap[meet])
    overlaps: Array = np.minimum(largest[counted], 1)
    return overlaps
