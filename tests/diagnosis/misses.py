"""A scene for each way to miss an object, and generated data that mixes them all."""

from dataclasses import dataclass, replace

import numpy as np

from nmsviewer.model import Candidates, Classes, Dataset, Settings
from tests.scenes import dataset_of, generated_dataset

HERE, BESIDE, AWAY = [0, 0, 100, 100], [0, 0, 100, 65], [300, 0, 400, 100]


def people(candidates, objects):
    """One image. The ids differ from the labels, so that mixing them up shows."""
    dataset = dataset_of((candidates, objects), classes=2)
    return replace(dataset, classes=Classes((3, 7), ("person", "dog")))


@dataclass
class Miss:
    """The first object is the only one missed."""

    dataset: Dataset
    settings: Settings
    cause: str
    candidate: int = -1
    culprit: int = -1
    blame: str | None = None


def alone(*candidates):
    return people(candidates, [[*HERE, 0]])


def framed(dataset, width, height):
    return replace(dataset, images=tuple(replace(i, size=(width, height)) for i in dataset.images))


CROWD = people(
    [[0, 0, 100, 45.5, 0.9, 0], [0, 0, 100, 70, 0.85, 0]], [[*HERE, 0], [0, 0, 100, 45.5, 0]]
)
APART = people([[*AWAY, 0.9, 0], [*HERE, 0.8, 0]], [[*HERE, 0], [*AWAY, 0]])
WITH_DOG = people([[*BESIDE, 0.9, 1], [*HERE, 0.8, 0]], [[*HERE, 0], [*BESIDE, 1]])

MISSES = {
    "taken": Miss(people([[*BESIDE, 0.9, 0]], [[*HERE, 0], [*BESIDE, 0]]), Settings(), "taken", 0),
    "neighbour's spare": Miss(
        people(
            [[0, 0, 100, 45, 0.9, 0], [0, 0, 100, 55, 0.8, 0]], [[*HERE, 0], [0, 0, 100, 45, 0]]
        ),
        Settings(),
        "taken",
        1,
    ),
    "behind a neighbour": Miss(
        people([[*BESIDE, 0.9, 0], [*HERE, 0.8, 0]], [[*HERE, 0], [*BESIDE, 0]]),
        Settings(),
        "suppressed",
        1,
        0,
        "neighbour",
    ),
    "off frame": Miss(framed(alone([0, 0, 100, 39, 0.83, 0]), 200, 40), Settings(), "off_frame", 0),
    "badly placed": Miss(alone([0, 0, 100, 49, 0.9, 0]), Settings(), "localisation", 0),
    "top_k": Miss(APART, Settings(top_k=1), "capped", 1),
    "max_det": Miss(APART, Settings(max_det=1), "capped", 1),
    "neighbour": Miss(CROWD, Settings(), "suppressed", 1, 0, "neighbour"),
    "decayed": Miss(
        CROWD, Settings(method="soft-gaussian", score=0.4), "suppressed", 1, 0, "neighbour"
    ),
    "fused": Miss(CROWD, Settings(method="wbf"), "suppressed", 1, 0, "neighbour"),
    "same object": Miss(
        alone([0, 0, 100, 39, 0.9, 0], [0, 0, 100, 60, 0.85, 0]),
        Settings(),
        "suppressed",
        1,
        0,
        "same_object",
    ),
    "moved": Miss(
        alone([0, 0, 100, 160, 0.9, 0], [0, 0, 100, 250, 0.8, 0]),
        Settings(method="merge"),
        "suppressed",
        0,
        0,
        "same_object",
    ),
    "other class": Miss(WITH_DOG, Settings(classes="agnostic"), "suppressed", 1, 0, "other_class"),
    "cross-class": Miss(
        WITH_DOG, Settings(classes="cross-class", cross_iou=0.6), "suppressed", 1, 0, "other_class"
    ),
    "grouped": Miss(WITH_DOG, Settings(groups=[[3, 7]]), "suppressed", 1, 0, "other_class"),
    "low score": Miss(alone([*HERE, 0.22, 1], [*BESIDE, 0.2, 0]), Settings(), "low_score", 1),
    "too faint": Miss(alone([*HERE, 0.04, 0]), Settings(), "no_candidate", 0),
    "faint, behind a neighbour": Miss(
        people([[*HERE, 0.9, 0], [*BESIDE, 0.2, 0]], [[*BESIDE, 0], [*HERE, 0]]),
        Settings(),
        "no_candidate",
        1,
    ),
    "wrong class": Miss(alone([*HERE, 0.9, 1]), Settings(), "wrong_class", 0),
    "best class": Miss(
        alone([*HERE, 0.9, 1], [*HERE, 0.8, 0]), Settings(best_class=True), "wrong_class", 0
    ),
    "no candidate": Miss(alone([0, 0, 100, 49, 0.2, 0]), Settings(), "no_candidate"),
}


def awkward_dataset(seed, images=4):
    """Crowded, with crowds, difficult objects, and some boxes repeated under another class."""
    dataset, random = generated_dataset(seed, images, objects=9), np.random.default_rng(seed)
    candidates, kind = dataset.candidates, random.random(len(dataset.truth))
    boxes = candidates.boxes.copy()
    repeats = np.flatnonzero(random.random(len(boxes)) < 0.15)
    boxes[repeats] = boxes[repeats - 1]
    return replace(
        dataset,
        classes=Classes((3, 7, 8), ("person", "dog", "cat")),
        candidates=Candidates.ranked(
            boxes, candidates.scores, candidates.labels, candidates.offsets
        ),
        truth=replace(dataset.truth, crowd=kind < 0.07, difficult=kind > 0.93),
    )


def harder(dataset, seed):
    """The same with a frame that cuts through the objects, and some boxes ignore_if_unmatched."""
    ignore_if_unmatched = np.random.default_rng(seed).random(len(dataset.candidates)) < 0.1
    dataset = replace(
        dataset, candidates=replace(dataset.candidates, ignore_if_unmatched=ignore_if_unmatched)
    )
    return framed(dataset, *np.median(dataset.truth.boxes[:, 2:], axis=0).astype(int).tolist())


def awkward_settings(seed, method, mode):
    random = np.random.default_rng(seed)
    extras = {
        "overlap": "ios",
        "groups": [[3, 7]],
        "class_score": {7: 0.1},
        "class_iou": {3: 0.2},
        "best_class": True,
        "top_k": 9,
        "max_det": 4,
    }
    return Settings(
        method=method,
        classes=mode,
        score=random.choice([0.05, 0.3, 0.5]),
        iou=random.choice([0.1, 0.3, 0.6]),
        cross_iou=0.4,
        sigma=0.2,
        **{name: value for name, value in extras.items() if random.random() < 0.3},
    )


def iou(a, b, pixel=0):
    a, b = [*map(float, a)], [*map(float, b)]
    width, height = (min(a[k + 2], b[k + 2]) - max(a[k], b[k]) + pixel for k in (0, 1))
    if width <= 0 or height <= 0:
        return 0
    areas = sum((x2 - x1 + pixel) * (y2 - y1 + pixel) for x1, y1, x2, y2 in (a, b))
    return width * height / (areas - width * height)
