import numpy as np
import pytest
from numpy.testing import assert_array_equal

from nmsviewer import InputError, Settings, suppress
from nmsviewer.model import METHODS

BOXES, SCORES, LABELS = [[0, 0, 10, 8], [0, 0, 10, 10], [0, 0, 10, 9]], [0.5, 0.75, 1], [4, 4, 9]


class Tensor:
    """As much of a half-precision torch tensor on a GPU as `suppress` may rely on."""

    def __init__(self, values, *hurdles):
        self.values, self.hurdles = values, set(hurdles)

    def _without(self, hurdle):
        return Tensor(self.values, *self.hurdles - {hurdle})

    def detach(self):
        return self._without("grad")

    def cpu(self):
        return self._without("gpu")

    def float(self):
        return self._without("bfloat16")

    def is_floating_point(self):
        return "bfloat16" in self.hurdles

    def element_size(self):
        return 2

    def __array__(self, dtype=None, copy=None):
        if self.hurdles:
            raise TypeError(f"cannot convert: {self.hurdles}")
        return np.array(self.values, dtype)


def read_only(values):
    array = np.array(values, np.float32)
    array.flags.writeable = False
    return array


@pytest.mark.parametrize(
    "convert",
    [
        tuple,
        read_only,
        lambda values: np.array(values, np.float16),
        lambda values: np.array(values, ">f4"),
        lambda values: np.array(values, object),
        lambda values: np.asfortranarray(values, np.float32),
        lambda values: np.array(values, np.float32).repeat(2, axis=0)[::2],
        lambda values: np.reshape(values, (3, -1)),
        lambda values: Tensor(values, "grad", "gpu", "bfloat16"),
    ],
)
def test_any_array_of_numbers_will_do(convert):
    outcome = suppress(convert(BOXES), convert(SCORES), convert(LABELS))
    assert (outcome.keep.tolist(), outcome.labels.tolist()) == ([2, 1], [9, 4])


@pytest.mark.parametrize("method", METHODS)
def test_the_input_is_neither_changed_nor_shared(method):
    given = np.float32(BOXES), np.float32(SCORES), np.int64(LABELS)
    outcome = suppress(*given, Settings(method=method, classes="agnostic", best_class=True))
    for result in (outcome.boxes, outcome.scores, outcome.labels):
        result[:] = -1
    for array, original in zip(given, (BOXES, SCORES, LABELS), strict=True):
        assert_array_equal(array, original)


@pytest.mark.parametrize("nothing", [[], np.empty((0, 4))])
def test_no_boxes(nothing):
    outcome = suppress(nothing, [], [])
    assert (outcome.boxes.shape, len(outcome.keep), len(outcome.fate)) == ((0, 4), 0, 0)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"boxes": None}, "boxes must be numbers, not None"),
        ({"boxes": [0, 0, 1, 1]}, r"boxes must be N x 4 .* \(4,\)"),
        ({"boxes": np.zeros((3, 6))}, r"boxes must be N x 4 .* \(3, 6\)"),
        ({"boxes": [[0, 0, 1, 1], [0, 0]]}, "boxes cannot be read"),
        ({"boxes": [*BOXES[:2], [0, np.nan, 1, 1]]}, r"boxes\[2\] .* finite"),
        ({"boxes": [*BOXES[:2], [0, 0, 1e39, 1]]}, r"boxes\[2\] .* finite in float32"),
        ({"boxes": [BOXES[0], [50, 50, 10, 10], BOXES[2]]}, r"boxes\[1\] .* not x y w h"),
        ({"scores": [0.5]}, "scores must have one entry for each of the 3 boxes"),
        ({"scores": [0.5, np.inf, 1]}, r"scores\[1\] is inf"),
        ({"scores": [0.5, None, 1]}, "scores must be numbers"),
        ({"labels": ["cat", "dog", "cat"]}, "labels must be numbers, not text"),
        ({"labels": [1, 2.5, 3]}, r"labels\[1\] is 2.5"),
        ({"labels": [1, 2, np.nan]}, r"labels\[2\] is nan"),
        ({"labels": np.uint64([1, 2, 2**63])}, r"labels\[2\]"),
        ({"labels": Settings()}, "settings=."),
        ({"settings": {"iou": 0.5}}, "settings must be a Settings, not dict"),
    ],
)
def test_bad_input_is_named(change, message):
    with pytest.raises(InputError, match=message):
        suppress(**{"boxes": BOXES, "scores": SCORES, "labels": LABELS} | change)


@pytest.mark.parametrize("method", METHODS)
def test_negative_scores_are_refused_only_where_they_are_multiplied(method):
    arguments = BOXES, [-3, 2, 1], LABELS, Settings(method=method, score=-5)
    if method in ("soft-linear", "soft-gaussian", "matrix", "vote", "wbf"):
        with pytest.raises(InputError, match=f"{method} .* cannot be negative, but one is -3"):
            suppress(*arguments)
    else:
        assert suppress(*arguments).keep.tolist()[:2] == [1, 2]
