import numpy as np
from numpy.testing import assert_allclose
from pycocotools import mask

from benchmarks.scenes import clustered
from nmsviewer.model.geometry import box_iou, xyxy_to_xywh


def test_iou_equals_pycocotools():
    boxes = clustered(200, side=150).boxes
    a, b = boxes[::2], boxes[1:80:2]
    assert_allclose(
        box_iou(a, b), mask.iou(xyxy_to_xywh(a), xyxy_to_xywh(b), [0] * len(b)), atol=1e-12
    )


def test_ios_divides_by_the_smaller_area():
    others = [[2, 2, 4, 4], [5, 0, 25, 10], [20, 20, 30, 30]]
    assert box_iou([[0, 0, 10, 10]], others, "ios").tolist() == [[1, 0.5, 0]]


def test_empty_boxes_and_empty_sets():
    assert box_iou([[1, 1, 1, 1]], [[1, 1, 1, 1], [0, 0, 2, 2]], "ios").tolist() == [[0, 0]]
    assert box_iou([], np.zeros((3, 4))).shape == (0, 3)
