"""What there is to gain: by mending each cause of errors, as in TIDE, and at the very most."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from nmsviewer.evaluation import MatchStatus, Run
from nmsviewer.evaluation.accumulate import Ranking, SortedScores
from nmsviewer.evaluation.causes import FP, MISS, Diagnosis
from nmsviewer.evaluation.overlaps import TOUCHING, MatchCriterion, close_pairs, same_class_pairs
from nmsviewer.evaluation.protocols import protocol_of
from nmsviewer.model import Array, Outcome
from nmsviewer.model.arrays import image_of_row, take_or
from nmsviewer.model.geometry import xyxy_to_xywh
from nmsviewer.model.settings import EvalCap
from nmsviewer.suppression.pipeline import kernel_params
from nmsviewer.suppression.shapes import pair_overlaps, shapes_of

Gains = dict[str, dict[str, dict[str, float | None]]]
"""By "misses" or "false_positives", then by cause: "mAP" and "recall"; None without objects."""


class _RankedBoxes(NamedTuple):
    """The TPs and FPs that AP is over, and a TP for each miss: by class, and best first in each."""

    labels: Array
    is_tp: Array
    miss_cause: Array
    """For the TP that would mend a miss, its cause; -1 for a real box."""
    fp_cause: Array
    candidate: Array
    object: Array
    """The object of a TP; -1 for an FP."""


def gains_by_cause(run: Run, diagnosis: Diagnosis) -> Gains:
    """Return what mending each cause alone would add to the mAP and recall of `evaluate`.

    Both are at the match IoU. An FP is mended by removing it. A miss is mended by a TP at the score
    of its candidate, which takes that candidate's place if it is an FP; with no candidate, the TP
    ranks last. A miss that AP already finds below the score threshold gains only by ranking higher.
    """
    truth, ranked = run.truth, _rank(run, diagnosis)
    objects = np.bincount(truth.labels[~truth.ignored], minlength=len(run.dataset.classes))
    points = protocol_of(run.scoring).recall_points
    real = ranked.miss_cause < 0

    def mean_ap(rows: Array) -> float:
        return _mean_ap(ranked.labels[rows], ranked.is_tp[rows], objects, points)

    before = mean_ap(real) if objects.any() else None

    def gain(added: Array, removed: Array) -> dict[str, float | None]:
        if before is None:
            return {"mAP": None, "recall": None}
        after = mean_ap(real & ~removed | added) if added.any() or removed.any() else before
        return {"mAP": after - before, "recall": float(added.sum() / objects.sum())}

    def of_misses(cause: int) -> dict[str, float | None]:
        added = ranked.miss_cause == cause
        on_its_object = np.isin(ranked.object, ranked.object[added])
        its_fp = ~ranked.is_tp & np.isin(ranked.candidate, ranked.candidate[added])
        return gain(added, real & (on_its_object | its_fp))

    none = np.zeros_like(real)
    return {
        "misses": {name: of_misses(cause) for name, cause in MISS.items()},
        "false_positives": {name: gain(none, ranked.fp_cause == k) for name, k in FP.items()},
    }


def _rank(run: Run, diagnosis: Diagnosis) -> _RankedBoxes:
    dataset, truth, for_ap = run.dataset, run.truth, run.for_ap
    outcome, matches = for_ap.outcome, for_ap.matches
    cap = run.scoring.eval_cap if run.scoring.protocol == "coco" else None
    counted = (matches.status != MatchStatus.IGNORED) & _under(cap, outcome)
    is_tp, candidate = matches.status[counted] == MatchStatus.TP, outcome.keep[counted]
    scores, found = outcome.scores[counted], np.where(is_tp, matches.object[counted], -1)
    fp_cause = np.full(len(dataset.candidates), -1, np.int8)
    fp_cause[run.outcome.keep] = diagnosis.fp_cause

    fns = np.flatnonzero(run.matches.missed)
    mended_at = take_or(dataset.candidates.scores, diagnosis.candidate, -np.inf)
    np.maximum.at(mended_at, found[is_tp], scores[is_tp])
    rows = _RankedBoxes(
        labels=np.append(outcome.labels[counted], truth.labels[fns]),
        is_tp=np.append(is_tp, np.ones(len(fns), bool)),
        miss_cause=np.append(np.full(len(is_tp), -1), diagnosis.miss_cause[fns]),
        fp_cause=np.append(np.where(is_tp, -1, fp_cause[candidate]), np.full(len(fns), -1)),
        candidate=np.append(candidate, diagnosis.candidate[fns]),
        object=np.append(found, fns),
    )
    # Among equal scores, a mended miss keeps the place of the box that it stands in for.
    place = np.full(len(truth), len(is_tp))
    place[found[is_tp]] = np.flatnonzero(is_tp)
    ties = np.append(np.arange(len(is_tp)), place[fns])
    order = np.lexsort((ties, -np.append(scores, mended_at[fns]), rows.labels))
    return _RankedBoxes(*(column[order] for column in rows))


def _under(cap: EvalCap, outcome: Outcome) -> Array:
    """Return whether each kept box is among the best `cap` of its image and class."""
    under = np.ones(len(outcome.keep), bool)
    if isinstance(cap, int):
        classes = int(outcome.labels.max(initial=0)) + 1
        keys = image_of_row(outcome.offsets).astype(np.int64) * classes + outcome.labels
        order = np.argsort(keys, kind="stable")
        under[order] = np.arange(len(keys)) - keys[order].searchsorted(keys[order]) < cap
    return under


def _mean_ap(labels: Array, is_tp: Array, objects: Array, recall_points: Array) -> float:
    """Return the mean AP over the classes that have objects, of boxes ranked within each class."""
    classes = np.arange(len(objects) + 1)
    fps = np.append(0, np.cumsum(~is_tp))
    tps = np.flatnonzero(is_tp)
    fps_above = fps[tps] - fps[labels.searchsorted(classes)][labels[tps]]
    # AP reads the order of the TPs and the FPs above each, but no score.
    by_class = SortedScores(np.empty(0), labels[tps].searchsorted(classes))
    ranking = Ranking(by_class, np.empty(0), by_class, fps_above.astype(np.int32))
    tp_counts = np.diff(by_class.offsets).reshape(1, 1, -1)
    ap = ranking.average_precision(range(1), tp_counts, objects, recall_points)
    return float(ap[0, objects > 0].mean())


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
