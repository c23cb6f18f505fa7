"""Where the cap and the clipping change over."""

from dataclasses import replace

import pytest

from nmsviewer.model import Scoring
from nmsviewer.model.defaults import scoring_for
from tests.scenes import dataset_of

INSIDE = [0, 0, 10, 10, 0]


def scoring_of(objects, size=(100, 100), **chosen):
    dataset = dataset_of(([[0, 0, 10, 10, 0.9, 0]], objects))
    sized = replace(dataset, images=(replace(dataset.images[0], size=size),))
    return scoring_for(sized, Scoring(**chosen))


def test_the_cap_goes_above_50_objects_of_one_class():
    assert scoring_of([INSIDE] * 50 + [[0, 0, 10, 10, 1]] * 50).eval_cap == 100
    assert scoring_of([INSIDE] * 51).eval_cap is None
    assert scoring_of([INSIDE] * 51, eval_cap=100).eval_cap == 100


@pytest.mark.parametrize(
    ("right_edge", "inside", "clip"), [(101, 98, True), (101, 99, False), (100.9, 0, False)]
)
def test_boxes_are_clipped_if_over_1_percent_lie_a_tenth_outside(right_edge, inside, clip):
    objects = [[right_edge - 10, 0, right_edge, 10, 0]] + [INSIDE] * inside
    assert scoring_of(objects).clip is clip
    assert scoring_of(objects, clip=not clip).clip is not clip


def test_an_image_of_unknown_size_is_no_reason_to_clip():
    assert scoring_of([[-5, 0, 5, 10, 0]], size=None).clip is False
