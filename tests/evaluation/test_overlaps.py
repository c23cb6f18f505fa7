import numpy as np
import pytest

from nmsviewer.evaluation import Run
from nmsviewer.evaluation.overlaps import TOUCHING, MatchCriterion, close_pairs, lacks_counterpart
from nmsviewer.io import from_arrays
from nmsviewer.model.boxes import Boxes
from nmsviewer.model.geometry import box_iou
from nmsviewer.runtime.task import Cancelled, Task
from tests.polygons import rotated_boxes


def scattered(random, count, spread):
    """Whole numbers, so that many pairs land exactly on a threshold, and some boxes are empty."""
    corner = random.integers(-spread, spread, (count, 2))
    sides = random.integers(0, 7, (count, 2)) * random.choice([1, 1, 1, 40], (count, 1))
    return np.hstack([corner, corner + sides]).astype(float)


def table(boxes, offsets):
    rows = np.arange(len(boxes))
    return Boxes(offsets=offsets, ids=rows, labels=np.zeros_like(rows), boxes=boxes)


def all_pairs(boxes, objects, criterion, object_rows):
    return sorted(
        pair
        for batch in close_pairs(boxes, objects, criterion, object_rows=object_rows)
        for pair in zip(*(column.tolist() for column in batch), strict=True)
    )


@pytest.mark.parametrize("least", [0, TOUCHING.min_iou, 0.1, 0.5, 1])
@pytest.mark.parametrize("spread", [3, 60])
@pytest.mark.parametrize("pixel", [0, 1])
def test_the_grid_finds_what_a_full_matrix_does(least, spread, pixel):
    random = np.random.default_rng(spread)
    boxes, objects = scattered(random, 300, spread), scattered(random, 200, spread)
    boxes[0] = objects[0] = [1e9, -1e9, 1e9 + 8, -1e9 + 8]
    box_offsets, object_offsets = (
        np.array([0, 250, 250, 260, 300]),
        np.array([0, 150, 160, 160, 200]),
    )
    rows = np.flatnonzero(np.arange(200) % 5 != 4)

    grown = np.array([0, 0, pixel, pixel])
    ious = box_iou(boxes + grown, objects + grown)
    box_image = np.searchsorted(box_offsets, np.arange(300), "right")
    object_image = np.searchsorted(object_offsets, np.arange(200), "right")
    close = (ious >= least) & (box_image[:, None] == object_image) & np.isin(np.arange(200), rows)
    expected = [(box, gt, ious[box, gt]) for box, gt in np.argwhere(close)]
    sides = table(boxes, box_offsets), table(objects, object_offsets)
    assert expected
    assert all_pairs(*sides, MatchCriterion(float(least), pixel), rows) == expected


def test_a_pile_comes_in_batches_and_can_be_cancelled():
    pile = table(np.tile([0.0, 0, 9, 9], (500, 1)), np.array([0, 500]))
    sizes = [len(batch.box) for batch in close_pairs(pile, pile, TOUCHING)]
    assert sum(sizes) == 500 * 500
    assert max(sizes) <= 1500
    with Task() as task, pytest.raises(Cancelled):
        for _ in close_pairs(pile, pile, TOUCHING):
            task.cancel()


def test_a_rotated_box_is_its_own_counterpart_at_an_iou_of_1():
    kept = Run(from_arrays(None, rotated_boxes(np.random.default_rng(0), 50), np.ones(50))).kept
    assert not lacks_counterpart(kept, kept, 1.0).any()
