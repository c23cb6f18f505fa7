import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from nmsviewer.model.arrays import argsort_descending
from tests.scenes import dataset_of


@given(st.lists(st.floats(width=32, allow_nan=False) | st.sampled_from([0.0, -0.0, 0.5])))
def test_rank_is_a_stable_descending_sort(scores):
    expected = sorted(range(len(scores)), key=lambda i: -scores[i])
    assert argsort_descending(np.array(scores, np.float32)).tolist() == expected


@pytest.mark.parametrize("count", [100, 5000])
def test_ranking_is_a_stable_sort_by_descending_score(count):
    random = np.random.default_rng(0)
    scores = random.normal(size=count) * 10.0 ** random.integers(-40, 30, count)
    scores[::3] = random.choice([0.0, -0.0, 0.5, 0.5 + 2**-24, -2], len(scores[::3]))
    scores = scores.astype(np.float32)
    assert argsort_descending(scores).tolist() == np.argsort(-scores, kind="stable").tolist()


def test_one_image_holds_its_own_rows_best_first():
    dataset = dataset_of(
        ([[0, 0, 1, 1, 0.9, 0]], [[0, 0, 1, 1, 0]]),
        ([[0, 0, 2, 2, 0.25, 0], [0, 0, 3, 3, 0.75, 1]], []),
    )
    second = dataset.image(1)
    assert second.candidates.scores.tolist() == [0.75, 0.25]
    assert second.candidates.ids.tolist() == [1, 0]
    assert second.candidates.offsets.tolist() == [0, 2]
    assert len(second.truth) == 0


def two_images():
    return dataset_of(
        ([[0, 0, 1, 1, 0.25, 0], [0, 0, 2, 2, 0.75, 1]], [[0, 0, 1, 1, 0], [0, 0, 2, 2, 1]]),
        ([[-5, 0, 30, 3, 0.5, 1]], [[0, 0, 3, 3, 1]]),
    )


@pytest.mark.parametrize(("side", "ids"), [("candidates", [1, 0]), ("truth", [1, 0])])
def test_a_subset_of_boxes_keeps_their_ids_and_images(side, ids):
    table = getattr(two_images(), side)
    for rows in (table.labels == 1, np.flatnonzero(table.labels == 1)):
        subset = table[rows]
        assert type(subset) is type(table)
        assert (subset.ids.tolist(), subset.image.tolist()) == (ids, [0, 1])
        assert subset.boxes[0].tolist() == [0, 0, 2, 2]


def test_joined_tables_stay_grouped_by_image():
    truth = two_images().truth
    both = truth[truth.labels == 1].joined(truth[truth.labels == 0])
    assert (both.offsets.tolist(), both.ids.tolist()) == ([0, 2, 3], [1, 0, 0])
    assert both.area.tolist() == [4, 1, 9]


def test_boxes_are_clipped_to_their_own_image():
    clipped = two_images().candidates.clipped(np.array([[np.inf, np.inf], [10, 10]]))
    assert clipped.boxes.tolist() == [[0, 0, 2, 2], [0, 0, 1, 1], [0, 0, 10, 3]]
    assert clipped.outlines[2].tolist() == [[0, 0], [10, 0], [10, 3], [0, 3]]
