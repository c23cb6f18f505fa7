"""`suppress` on real rotated boxes, beside powerboxes."""

import time
from collections.abc import Iterator
from functools import partial

import numpy as np
import powerboxes

from benchmarks.harness import DATA, Row, require, timed
from nmsviewer import Settings, suppress


def run() -> Iterator[Row]:
    if not DATA.is_dir():
        return
    with np.load(DATA / "aerial" / "eight-views" / "P0706.npz") as file:
        boxes, scores = file["boxes"], file["scores"]
    # powerboxes takes degrees, and orders equal scores in its own way: so none are equal.
    in_degrees = np.column_stack([boxes[:, :4], np.degrees(boxes[:, 4])]).astype(float)
    scores = 1 - np.argsort(np.argsort(-scores, kind="stable")) / len(scores)
    ours = partial(suppress, boxes, scores, None, Settings(score=0, iou=0.5))
    theirs = partial(powerboxes.rtree_rotated_nms, in_degrees, scores, 0.5, 0.0)
    differing = len(np.setxor1d(ours().keep, theirs().astype(np.int64)))
    require(not differing, f"powerboxes, on {differing} boxes")
    work = f"`suppress`, {len(boxes):,} real rotated boxes as one class, in CPU time"
    cpu_time = partial(timed, clock=time.process_time)
    yield Row(work, cpu_time(ours), "powerboxes, R-tree", cpu_time(theirs), goal=8)
