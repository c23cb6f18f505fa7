from dataclasses import replace

import numpy as np
import pytest

from nmsviewer import Settings, evaluate
from nmsviewer.evaluation import Run
from nmsviewer.model import PROTOCOLS, Goal, Scoring
from nmsviewer.present.sentences import comparison_verdict
from nmsviewer.tuning.bootstrap import METRICS, WeightedMetrics
from nmsviewer.tuning.comparison import compare_models
from tests.scenes import dataset_of, generated_dataset


@pytest.mark.parametrize("protocol", PROTOCOLS)
@pytest.mark.parametrize("seed", range(4))
def test_weights_equal_repeating_the_images(protocol, seed):
    dataset, random = generated_dataset(seed, images=8), np.random.default_rng(seed)
    distinct = -np.sort(-random.random(len(dataset.candidates))).astype(np.float32)
    scores = np.concatenate(
        [
            -np.sort(-part)
            for part in np.split(random.permutation(distinct), dataset.candidates.offsets[1:-1])
        ]
    )
    dataset = replace(dataset, candidates=replace(dataset.candidates, scores=scores))
    weights, images = random.integers(0, 4, 8), []
    for image in map(dataset.image, np.repeat(range(8), weights)):
        det, gt = image.candidates, image.truth
        rows = np.column_stack([det.boxes, det.scores, det.labels])
        images.append((rows, np.column_stack([gt.boxes, gt.labels])))
    expected = evaluate(dataset_of(*images, classes=3), protocol=protocol)
    run = Run(dataset, Settings(), Scoring(protocol=protocol))
    found, goal = WeightedMetrics(run, run.for_ap, miss_cost=3).at(weights), Goal(miss_cost=3)
    by_class, overall = goal.with_cost(expected.per_class), goal.with_cost(expected.metrics)
    for name, row in zip(METRICS, found, strict=True):
        np.testing.assert_allclose(row, [*by_class[name], overall[name]])


def side(finds):
    """A model that finds the one object of each image where `finds` is true."""
    images = (([[0, 0, 9, 9, 0.9, 0]] * int(one), [[0, 0, 9, 9, 0]]) for one in finds)
    return Run(dataset_of(*images), name="model")


def test_the_interval_is_paired():
    """Alone, each recall is uncertain by 0.1, far more than the models differ by."""
    finds = np.arange(100) % 2 == 0
    more = finds | (np.arange(100) < 12)
    comparison = compare_models(side(finds), side(more))
    value, (low, high) = comparison.difference["recall"]
    assert value == pytest.approx(0.06)
    assert (low, high) == pytest.approx((0.02, 0.11), abs=0.011)  # the binomial's quantiles
    assert (comparison.gained.tolist(), len(comparison.lost)) == ([1, 3, 5, 7, 9, 11], 0)
    assert comparison_verdict(comparison).startswith("B (model) is better than A")


def test_the_verdict_gives_ap_where_f1_cannot_tell_loose_boxes_from_tight_ones():
    a, b = (
        Run(dataset_of(*[([[0, 0, 10, bottom, 0.9, 0]], [[0, 0, 10, 10, 0]])] * 20), name="m")
        for bottom in (10, 7)
    )
    verdict = comparison_verdict(compare_models(a, b))
    assert "within noise in F1" in verdict and "But A (m) is better than B (m) in AP" in verdict
    assert "AP" not in comparison_verdict(compare_models(a, a))


def test_the_better_counter_has_the_lower_count_error_whatever_its_f1():
    objects, found = [[0, 0, 9, 9, 0], [20, 0, 29, 9, 0]], [0, 0, 9, 9, 0.9, 0]
    exact, counter = [found], [found, [50, 0, 59, 9, 0.9, 0]]
    a, b = (Run(dataset_of(*[(rows, objects)] * 20), name="m") for rows in (exact, counter))
    comparison = compare_models(a, b)
    assert comparison_verdict(comparison).startswith("A (m) is better than B (m) in F1")
    verdict = comparison_verdict(comparison, Goal(count=True))
    assert verdict.startswith("B (m) is better than A (m) in count error, 0.000 against 1.000")


def test_equal_models_are_seldom_told_apart_and_few_images_never():
    random = np.random.default_rng(0)
    pairs = (map(side, random.random((2, 60)) < 0.6) for _ in range(20))
    assert sum(compare_models(*p).difference["F1"].within_noise for p in pairs) >= 17
    few = compare_models(side([0] * 19), side([1] * 19))
    assert few.difference["recall"] == (1, None) and "too few images" in comparison_verdict(few)
