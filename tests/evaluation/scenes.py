"""Generated datasets that are hard to evaluate, and settings of every kind to run on them."""

from contextlib import contextmanager
from dataclasses import replace
from unittest.mock import patch

import numpy as np
from hypothesis import strategies as st

from nmsviewer.evaluation import Evaluation
from nmsviewer.evaluation.evaluator import Evaluator, no_threshold
from nmsviewer.model import CLASS_MODES, METHODS, PROTOCOLS, Scoring, Settings
from nmsviewer.runtime import threads
from nmsviewer.suppression import suppress_dataset
from tests.scenes import dataset_of

UNSUPPRESSED = Settings(method="none", score=-1)

seeds = st.integers(0, 10**6)
scores = st.sampled_from([0, 0.0005, 0.1, 0.25, 0.3, 0.5, 0.7, 1])
match_ious = st.sampled_from([0, 0.1, 0.25, 0.5, 0.75, 1])
scorings = st.builds(
    Scoring,
    protocol=st.sampled_from([*PROTOCOLS]),
    match_iou=st.sampled_from([0.3, 0.5]),
    eval_cap=st.sampled_from([3, "auto"]),
    ap_over=st.sampled_from(["all", "kept"]),
)


def all_settings(methods=tuple(METHODS)):
    return st.builds(
        Settings,
        method=st.sampled_from(methods),
        score=scores,
        iou=st.sampled_from([0.3, 0.5, 0.8]),
        classes=st.sampled_from([*CLASS_MODES]),
        cross_iou=st.just(0.4),
        groups=st.sampled_from([(), (), [[0, 1]]]),
        class_score=st.just({}) | st.dictionaries(st.integers(0, 3), scores, max_size=2),
        class_iou=st.sampled_from([{}, {1: 0.2}]),
        best_class=st.booleans(),
        top_k=st.sampled_from([None, None, 12]),
        max_det=st.sampled_from([None, None, 4]),
        min_size=st.sampled_from([None, None, 64]),
    )


def awkward_dataset(seed, images=4, classes=3, objects=8, side=6, crowd=0.0, difficult=0.0):
    """Boxes on a coarse grid, so that scores tie, overlaps tie and land on the thresholds, and
    areas land on the limits of small, medium and large. Some boxes and images are empty."""
    random = np.random.default_rng(seed)

    def image():
        count = random.integers(objects // 2, objects + 1) * (random.random() < 0.85)
        corner = random.integers(-1, side, (count, 2))
        gt = np.hstack([corner, corner + random.choice([0, 1, 2, 2, 4, 6, 6, 8], (count, 2))])
        labels = random.integers(0, classes, count)
        of = np.repeat(np.arange(count), random.integers(0, 8, count))
        det = gt[of] + random.choice([-1, -0.5, 0, 0, 0, 0, 0.5, 1], (len(of), 4))
        det[:, 2:] = np.maximum(det[:, 2:], det[:, :2])
        guesses = np.where(random.random(len(of)) < 0.2, labels[of][::-1], labels[of])
        rows = np.column_stack([16 * det, random.integers(1, 21, len(of)) / 20, guesses])
        stray = [[0, 0, 40, 40, 0.5, random.integers(classes)]] * random.integers(0, 2)
        return [*rows.tolist(), *stray], np.column_stack([16 * gt, labels])

    dataset = dataset_of(*(image() for _ in range(images)), classes=classes)
    count = len(dataset.truth)
    return with_truth(
        dataset,
        area=dataset.truth.area * random.choice([1, 1, 0.5], count),
        crowd=random.random(count) < crowd,
        difficult=random.random(count) < difficult,
    )


def with_truth(dataset, **columns):
    columns = {name: np.array(values) for name, values in columns.items()}
    return replace(dataset, truth=replace(dataset.truth, **columns))


def every_box(dataset):
    return suppress_dataset(dataset, UNSUPPRESSED)


@contextmanager
def in_small_chunks():
    """Split even a tiny dataset among the threads, as a large one is."""
    with patch.multiple(threads, SMALL=1, CHUNK=30):
        yield


def evaluate_outcome(dataset, outcome, scoring):
    """Return the metrics of any outcome, even a made-up one. AP too is over its boxes alone."""
    accumulated = Evaluator(dataset, scoring).accumulate(outcome.kept(dataset.candidates).part)
    return Evaluation.at(accumulated, no_threshold(dataset))
