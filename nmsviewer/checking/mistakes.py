"""The usual mistakes in writing NMS. Each is an NMS of its own, to compare a wrong one with."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from nmsviewer.checking.calling import Case
from nmsviewer.model import Array
from nmsviewer.model.geometry import xywh_to_xyxy


def _overlaps(
    pick: Array,
    rest: Array,
    *,
    clamp: Callable[[Array], Array] = lambda sides: sides.clip(min=0),
    union: Callable[[Array, Array, Array], Array] = lambda a, b, shared: a + b - shared,
    extra_shared: int = 0,
    extra_own: int = 0,
) -> Array:
    """Return the IoU of a box with others, unless a keyword puts a mistake into it."""
    sides = np.minimum(pick[2:], rest[:, 2:]) - np.maximum(pick[:2], rest[:, :2]) + extra_shared
    shared = clamp(sides).prod(axis=1)
    a, b = ((box[..., 2:] - box[..., :2] + extra_own).prod(axis=-1) for box in (pick, rest))
    overlaps: Array = shared / union(a, b, shared)
    return overlaps


def _greedy(
    case: Case,
    *,
    overlaps: Callable[[Array, Array], Array] = _overlaps,
    sort: Callable[[Array], Array] = lambda scores: np.argsort(-scores, kind="stable"),
    stays: Callable[[Array, float], Array] = np.less_equal,
    shift: int = 1,
) -> list[int]:
    """Return what the textbook's loop keeps, unless a keyword puts a mistake into it."""
    boxes, order, keep = case.boxes.astype(float), sort(case.scores), []
    while len(order):
        keep.append(int(order[0]))
        values = overlaps(boxes[order[0]], boxes[order[1:]])
        order = order[np.flatnonzero(stays(values, case.iou)) + shift]
    return keep


def _with_overlap(**mistake: Any) -> Callable[[Case], list[int]]:
    return partial(_greedy, overlaps=partial(_overlaps, **mistake))


def _all_suppress(case: Case) -> list[int]:
    order = np.argsort(-case.scores, kind="stable")
    boxes = case.boxes[order].astype(float)
    largest = [_overlaps(box, boxes[:k]).max(initial=0) for k, box in enumerate(boxes)]
    return [*map(int, order[np.less_equal(largest, case.iou)])]


class Mistake(NamedTuple):
    """A mistake, and an NMS that makes it."""

    name: str
    advice: str
    run: Callable[[Case], list[int]]


_NO_CLAMP = (
    "The intersection lacks max(0, …) on its width and on its height. For boxes that lie apart "
    "diagonally both are negative, and their product is a positive area."
)
_UNION = "The union is wrong. It is area_a + area_b - intersection, but here it is {}."
_EXTRA_PIXEL = (
    "A width is x2 - x1, but here {} have x2 - x1 + 1. That is Pascal VOC's extra pixel, which "
    "suits only whole pixels that are counted inclusively."
)

# fmt: off
MISTAKES = (
    Mistake("no_clamp", _NO_CLAMP, _with_overlap(clamp=np.asarray)),
    Mistake("no_clamp", "The intersection takes abs(…) of its sides, where it needs max(0, …).",
            _with_overlap(clamp=np.abs)),
    Mistake("lost_plus_one",
            "The + 1 is missing from order[inds + 1]. The overlaps are with order[1:], so their "
            "positions are one short of those in order.", partial(_greedy, shift=0)),
    Mistake("sorted_upwards",
            "The boxes are sorted upwards, so the worst goes first. Use argsort(-scores).",
            partial(_greedy, sort=np.argsort)),
    Mistake("not_sorted", "The boxes are taken as they come. Sort them by score first.",
            partial(_greedy, sort=lambda scores: np.arange(len(scores)))),
    Mistake("sorted_positions",
            "The indices are positions in the sorted list. Map them back, as in order[keep].",
            lambda case: _greedy(case.only(np.argsort(-case.scores, kind="stable")))),
    Mistake("xywh", "The boxes are read as x y w h, but they are corners: x1 y1 x2 y2.",
            lambda case: _greedy(case._replace(boxes=xywh_to_xyxy(case.boxes)))),
    Mistake("wrong_union", _UNION.format("area_a + area_b, which counts the shared part twice"),
            _with_overlap(union=lambda a, b, shared: a + b)),
    Mistake("wrong_union", _UNION.format("area_a + area_b + intersection"),
            _with_overlap(union=lambda a, b, shared: a + b + shared)),
    Mistake("wrong_union", _UNION.format("the smaller area, which gives IoS"),
            _with_overlap(union=lambda a, b, shared: np.minimum(a, b))),
    Mistake("wrong_union", _UNION.format("the area of the better box"),
            _with_overlap(union=lambda a, b, shared: a)),
    Mistake("wrong_union", _UNION.format("the area of the worse box"),
            _with_overlap(union=lambda a, b, shared: b)),
    Mistake("extra_pixel", _EXTRA_PIXEL.format("the areas and the intersection"),
            _with_overlap(extra_shared=1, extra_own=1)),
    Mistake("extra_pixel", _EXTRA_PIXEL.format("the areas"), _with_overlap(extra_own=1)),
    Mistake("extra_pixel", _EXTRA_PIXEL.format("the sides of the intersection"),
            _with_overlap(extra_shared=1)),
    Mistake("whole_pixels", "The boxes are cut to whole pixels before NMS. Keep them as floats.",
            lambda case: _greedy(case._replace(boxes=np.trunc(case.boxes)))),
    Mistake("whole_pixels", "The boxes are rounded before NMS. Keep them as floats.",
            lambda case: _greedy(case._replace(boxes=case.boxes.round()))),
    Mistake("removed_boxes_suppress",
            "Boxes that were removed still suppress others, as in Fast NMS. Skip a box once it is "
            "removed.", _all_suppress),
    Mistake("reversed_test",
            "The test is reversed. The boxes that stay are those at or under the NMS IoU.",
            partial(_greedy, stays=np.greater)),
)
# fmt: on


@np.errstate(all="ignore")
def mistakes_behind(answers: Sequence[tuple[Case, list[int]]]) -> list[Mistake]:
    """Return each mistake that gives every one of these answers, unless all are right."""

    def fits(run: Callable[[Case], list[int]]) -> bool:
        return all(sorted(run(case)) == sorted(kept) for case, kept in answers)

    return [] if fits(_greedy) else [mistake for mistake in MISTAKES if fits(mistake.run)]
