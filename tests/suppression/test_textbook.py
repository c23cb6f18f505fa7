"""Every method, under every class mode, equals its textbook loop in every field."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from benchmarks.scenes import clustered
from nmsviewer import Settings, suppress
from nmsviewer.model import CLASS_MODES, METHODS
from nmsviewer.runtime.jit import interpreted
from nmsviewer.suppression import spatial_index
from nmsviewer.suppression.spatial_index import NODE_SIZE
from tests import reference
from tests.suppression.awkward import awkward_cases

every_method = pytest.mark.parametrize("method", METHODS)


def assert_as_textbook(scene, settings):
    outcome = suppress(*scene, settings)
    kept, everyone = reference.suppress(*scene, settings)
    expected = {
        "keep": [box.index for box in kept],
        "boxes": np.reshape([box.corners for box in kept], (-1, 4)),
        "scores": [box.score for box in kept],
        "labels": [box.label for box in kept],
        "fate": [box.fate for box in everyone],
        "by": [box.by for box in everyone],
        "overlap": [box.overlap for box in everyone],
    }
    for name, values in expected.items():
        assert_array_equal(getattr(outcome, name), values, f"{name} under {settings}")
    return outcome


@every_method
@pytest.mark.parametrize("classes", CLASS_MODES)
def test_awkward_scenes(method, classes):
    for scene, settings in awkward_cases(100, method=method, classes=classes):
        assert_as_textbook(scene, settings)


@every_method
def test_awkward_scenes_before_anything_is_compiled(method, monkeypatch):
    monkeypatch.setattr(spatial_index, "SORT_ABOVE", 20)
    with interpreted():
        for scene, settings in awkward_cases(30, method=method):
            assert_as_textbook(scene, settings)


@every_method
def test_awkward_scenes_in_spatial_order(method, monkeypatch):
    monkeypatch.setattr(spatial_index, "SORT_ABOVE", 1)
    for scene, settings in awkward_cases(60, method=method):
        assert_as_textbook(scene, settings)


@pytest.mark.parametrize("method", ["standard", "soft-gaussian", "wbf"])
def test_a_batch_with_a_tree_of_three_levels(method):
    scene = clustered(spatial_index.SORT_ABOVE + 100, classes=3)
    settings = Settings(method=method, score=0.05, classes="cross-class", cross_iou=0.3)
    scene.scores[:] = np.maximum(scene.scores.round(2), 0.06)
    outcome = assert_as_textbook(scene, settings)
    assert 0 < outcome.comparisons < len(scene.scores) ** 2 / 40


@every_method
def test_a_large_scene_of_islands_equals_its_islands_one_by_one(method):
    """Four levels are past the textbook loop's reach, but islands that never touch are not."""
    islands, size = 70, 500
    boxes, scores, _ = clustered(islands * size, side=600)
    boxes += np.repeat(np.arange(islands, dtype=np.float32), size)[:, None] * 1000
    settings = Settings(method=method, score=0.05, iou=0.6)
    whole = suppress(boxes, scores, None, settings)
    for start in range(0, len(scores), size):
        rows = slice(start, start + size)
        island = suppress(boxes[rows], scores[rows], None, settings)
        own = whole.keep // size == start // size
        assert_array_equal(whole.keep[own], island.keep + start)
        assert_array_equal(whole.boxes[own], island.boxes)
        assert_array_equal(whole.scores[own], island.scores)
        assert_array_equal(whole.by[rows], np.where(island.by < 0, -1, island.by + start))


@pytest.mark.parametrize("scale", [1, 1e-24])
def test_pairs_on_the_threshold(scale):
    """The search skips nodes that cannot pass the threshold, so its margin has to be right.

    Empty boxes fill the first leaf, which leaves the second box of the pair alone in another.
    """
    random = np.random.default_rng(0)
    scores = np.linspace(1, 0.5, NODE_SIZE + 1)
    for _ in range(300):
        corner = random.uniform(-200, 100, 2)
        whole = np.float32(scale * np.array([*corner, *corner + random.uniform(100, 300, 2)]))
        part, side = whole.copy(), random.integers(4)
        part[side] += (whole[side - 2] - whole[side]) * random.uniform(0, 0.8)
        pair = (reference.Box(0, tuple(box), 1, 0) for box in (whole, part))
        value = float(reference.overlap(*pair, Settings()))
        boxes = [whole, *np.zeros((NODE_SIZE - 1, 4)), part]
        for iou, by in ((value, -1), (np.nextafter(value, 0), 0)):
            assert suppress(boxes, scores, None, Settings(iou=iou)).by[-1] == by


def test_the_scenes_reach_every_fate():
    fates = {
        fate
        for method in ("standard", "soft-linear", "wbf")
        for scene, settings in awkward_cases(100, method=method, classes="per-class")
        for fate in suppress(*scene, settings).fate.tolist()
    }
    assert fates == set(reference.Fate)
