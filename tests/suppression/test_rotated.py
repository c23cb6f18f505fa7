"""Suppression of rotated boxes, against shapely and plain loops."""

from dataclasses import replace

import numpy as np
import pytest
import shapely

import nmsviewer as nv
from nmsviewer.model import METHODS
from nmsviewer.model.geometry import to_corners
from nmsviewer.runtime.jit import interpreted
from tests.polygons import awkward_corners, overlap_matrix, rotated_boxes

ABLE = ("standard", "fast", "soft-linear", "soft-gaussian", "matrix")


def pair_overlap(a, b, overlap="iou"):
    settings = nv.Settings(score=0, iou=0, overlap=overlap)
    return float(np.nan_to_num(nv.suppress([a, b], [0.9, 0.8], None, settings).overlap[1]))


def textbook(overlaps, scores, labels, settings):
    """The score of each kept box."""
    same = labels[:, None] == labels
    limit = settings.iou if "iou" in settings.parameters else 0
    across = {"per-class": np.inf, "agnostic": limit, "cross-class": settings.cross_iou}
    acting = np.where(overlaps > np.where(same, limit, across[settings.classes]), overlaps, 0)
    by_better = acting * (scores[:, None] > scores)
    if settings.method == "fast":
        final = scores * ~by_better.any(axis=0)
    elif settings.method == "matrix":
        penalty = by_better**2 - by_better.max(axis=0)[:, None] ** 2
        final = scores * np.exp(-penalty.max(axis=0) / settings.sigma)
    else:
        factor = {
            "standard": acting == 0,
            "soft-linear": 1 - acting,
            "soft-gaussian": np.exp(-(acting**2) / settings.sigma),
        }[settings.method]
        final, waiting = scores.copy(), np.ones(len(scores), bool)
        while (waiting := waiting & (final > settings.score)).any():
            pick = np.where(waiting, final, -1).argmax()
            waiting[pick] = False
            final[waiting] *= factor[pick, waiting]
    return {k: score for k, score in enumerate(final.tolist()) if score > settings.score}


@pytest.mark.parametrize("overlap", ["iou", "ios", "probiou", "hull"])
@pytest.mark.parametrize("method", ABLE)
def test_every_method_overlap_and_class_mode(method, overlap):
    random = np.random.default_rng(1)
    boxes, labels = rotated_boxes(random, 150), random.choice([7, 2, 40], 150)
    scores = random.uniform(0.3, 1, 150)
    overlaps = overlap_matrix(to_corners(boxes), to_corners(boxes), overlap)
    for classes in ("per-class", "agnostic", "cross-class"):
        for iou in (0.03, 0.4):
            settings = nv.Settings(
                method=method, overlap=overlap, classes=classes, iou=iou, cross_iou=0.55
            )
            kept = nv.suppress(boxes, scores, labels, settings)
            found = dict(zip(kept.keep.tolist(), kept.scores.tolist(), strict=True))
            assert found == pytest.approx(textbook(overlaps, scores, labels, settings), abs=1e-4)
            assert 0 < len(found) < 150
            assert np.array_equal(kept.corners, to_corners(boxes)[kept.keep])


@pytest.mark.parametrize("overlap", ["iou", "ios"])
@pytest.mark.parametrize("offset", [0, 1e5])
def test_awkward_pairs_overlap_as_in_shapely(overlap, offset):
    corners = awkward_corners(np.random.default_rng(2), 45)
    expected = overlap_matrix(corners, corners, overlap)
    found = [[pair_overlap(a, b, overlap) for b in corners + offset] for a in corners + offset]
    np.testing.assert_allclose(found, expected, atol=1e-5)


@pytest.mark.parametrize("overlap", ["iou", "probiou"])
def test_interpreted_kernels_keep_the_same_boxes(overlap):
    random = np.random.default_rng(2)
    scene = rotated_boxes(random, 150), random.uniform(0.3, 1, 150), None
    settings = nv.Settings(overlap=overlap, iou=0.2, best_class=True)
    with interpreted():
        outcome = nv.suppress(*scene, settings)
    assert outcome.by.tolist() == nv.suppress(*scene, settings).by.tolist()
    assert outcome.by.max() >= 0


def test_boxes_that_only_touch_never_suppress_and_identical_ones_always_do():
    for angle in np.linspace(-7, 7, 50):
        step = 4 * np.array([-np.sin(angle), np.cos(angle)])
        box, apart = [50, 50, 30, 4, angle], [*(50 + 1.0001 * step), 30, 4, angle]
        assert pair_overlap(box, apart) == 0
        assert pair_overlap(box, [50, 50, 4, 30, angle + np.pi / 2]) == 1
        assert pair_overlap(box, box, "probiou") == pytest.approx(1)
        assert pair_overlap(box, [50, 50, 30, 0, angle], "probiou") == 0


@pytest.mark.parametrize("angle", [0, 0.3, np.pi / 4, 2])
def test_identical_boxes_have_a_probiou_of_1_however_thin(angle):
    thin, thinner, line = ([50, 50, 1e4, height, angle] for height in (1e-4, 1e-6, 0))
    assert pair_overlap(thin, thin, "probiou") == pair_overlap(thinner, thinner, "probiou") == 1
    assert pair_overlap(thin, thinner, "probiou") == pair_overlap(line, line, "probiou") == 0


def test_a_large_batch_is_searched_through_the_tree():
    random = np.random.default_rng(3)
    boxes, scores = rotated_boxes(random, 1300, side=500), random.uniform(0.3, 1, 1300)
    overlaps, settings = overlap_matrix(to_corners(boxes), to_corners(boxes)), nv.Settings(iou=0.2)
    expected = textbook(overlaps, scores, np.zeros(1300), settings)
    assert sorted(nv.suppress(boxes, scores, None, settings).keep) == [*expected]


@pytest.mark.parametrize(
    "points", [[(0, 0), (10, 8), (2, -2), (8, 11)], [(0, 0), (9, 3), (3, 3), (2, 8)]]
)
def test_a_crossed_or_concave_outline_becomes_its_smallest_rectangle(points):
    with pytest.warns(UserWarning, match="crossed or concave"):
        [corners] = nv.suppress([points], [0.9]).corners
    rectangle, hull = shapely.Polygon(corners), shapely.MultiPoint(points)
    assert rectangle.area == pytest.approx(shapely.oriented_envelope(hull).area)
    assert rectangle.buffer(1e-9).contains(hull)


def test_best_class_tells_a_box_from_its_mirror_image():
    boxes = [[50, 50, 40, 4, 0.5], [50, 50, 40, 4, -0.5], [50, 50, 40, 4, 0.5]]
    kept = nv.suppress(boxes, [0.9, 0.8, 0.7], [0, 1, 2], nv.Settings(best_class=True))
    assert kept.fate.tolist() == [nv.Fate.KEPT, nv.Fate.KEPT, nv.Fate.NOT_BEST_CLASS]


@pytest.mark.parametrize("method", sorted(METHODS.keys() - {"none", *ABLE}))
def test_the_other_methods_refuse(method):
    settings = nv.Settings(method=method)
    for boxes, overlap in (([[5, 5, 4, 2, 1]], "iou"), ([[0, 0, 4, 2]], "probiou")):
        with pytest.raises(nv.InputError) as caught:
            nv.suppress(boxes, [0.9], None, replace(settings, overlap=overlap))
        assert caught.value.code == "needs_upright"


def test_upright_boxes_take_every_overlap():
    upright, turned = ([0, 0, 10, 4], [2, 1, 12, 7]), ([5, 2, 10, 4, 0], [7, 4, 10, 6, 0])
    for overlap in ("iou", "hull", "probiou"):
        assert pair_overlap(*upright, overlap) == pytest.approx(pair_overlap(*turned, overlap))


def test_five_columns_that_are_not_rotated_boxes():
    with pytest.raises(nv.InputError, match="x1 y1 x2 y2 score"):
        nv.suppress([[1, 2, 30, 40, 0.9]], [0.9])
    with pytest.raises(nv.InputError, match="negative size"):
        nv.suppress([[1, 2, -3, 4, 0]], [0.9])
    with pytest.warns(UserWarning, match="degrees"):
        nv.suppress([[1, 2, 3, 4, 45]], [0.9])
    assert nv.suppress(np.zeros((0, 5)), []).corners.shape == (0, 4, 2)
