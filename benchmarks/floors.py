"""`python -m benchmarks.floors`: how often a tuned floor holds on images that tuning never saw.

Each trial tunes on a random half of the COCO photos, and scores the other half.
"""

import numpy as np

import nmsviewer as nv
from benchmarks.harness import DATA
from nmsviewer.evaluation import Run
from nmsviewer.model import Dataset, Goal
from nmsviewer.tuning.search import Search

SPLITS = 100
CASES = (
    ("yolov8n", {"min_precision": 0.85}, ()),
    ("yolov8n", {"min_recall": 0.4}, ()),
    ("yolov8n", {"min_precision": 0.85, "per_class": True}, ()),
    ("yolox", {"min_precision": 0.8, "per_class": True}, ()),
    ("yolov8n", {"min_precision": 0.5, "each_class": True}, ("person", "car")),
    ("yolov8n", {"min_recall": 0.3, "each_class": True}, ("person", "car")),
)
"""A model, the fields of a goal, and the classes that count."""


def main() -> None:
    print("| Model | Goal | Promised | Held | Mean of the other metric |\n|---|---|--:|--:|--:|")
    for model, fields, classes in CASES:
        dataset = nv.load(DATA / "coco" / model, DATA / "coco" / "instances.json")
        for goal in (Goal(**fields), Goal(**fields, confidence=None)):
            trials = [_trial(dataset, goal, classes, seed) for seed in range(SPLITS)]
            held, target = np.reshape([one for one in trials if one], (-1, 2)).T
            title = f"{goal}{', by class' * goal.per_class} {' '.join(classes)}"
            mean = f"{target.mean():.3f}" if len(target) else "-"
            print(f"| {model} | {title} | {len(held)} | {held.sum():.0f} | {mean} |", flush=True)


def _trial(
    dataset: Dataset, goal: Goal, classes: tuple[str, ...], seed: int
) -> tuple[bool, float] | None:
    """Return whether the floor held on the unseen half, and the goal's metric there.

    Return None if tuning said that the floor is not met.
    """
    order = np.random.default_rng(seed).permutation(len(dataset))
    seen, unseen = (dataset.take(np.sort(half)) for half in np.array_split(order, 2))
    search = Search(Run(seen, nv.Settings(only_classes=classes)), goal)
    best = search.best()
    if not search.tally.standing(best).met:
        return None
    result = nv.evaluate(unseen, best, ap_over="kept")
    (limit,) = goal.limits
    reached = result.metrics[limit.metric]
    if goal.each_class:
        reached = np.nan_to_num(
            result.per_class[limit.metric][result.per_class["objects"] > 0]
        ).min()
    return limit.excess(reached or 0) <= 0, result.metrics[goal.target] or 0


if __name__ == "__main__":
    main()
