"""`python -m benchmarks.floors`: how often a tuned floor holds on images that tuning never saw.

Each trial tunes on a random half of the COCO photos, and scores the other half.
"""

import numpy as np

import nmsviewer as nv
from benchmarks.harness import DATA
from nmsviewer.evaluation import prepare
from nmsviewer.model import Dataset, Goal, Scoring
from nmsviewer.tuning.search import Search

SPLITS = 100
CASES = (
    ({"min_precision": 0.85}, ()),
    ({"min_precision": 0.85, "per_class": True}, ()),
    ({"min_recall": 0.4}, ()),
    ({"min_precision": 0.5, "each_class": True}, ("person", "car")),
    ({"min_recall": 0.3, "each_class": True}, ("person", "car")),
)
"""The fields of a goal, and the classes that count."""


def main() -> None:
    dataset = nv.load(DATA / "coco" / "yolov8n", DATA / "coco" / "instances.json")
    print("| Goal | Promised | Held | Mean of the other metric |\n|---|--:|--:|--:|")
    for fields, classes in CASES:
        for goal in (Goal(**fields), Goal(**fields, confidence=None)):
            trials = [_trial(dataset, goal, classes, seed) for seed in range(SPLITS)]
            held, target = np.reshape([one for one in trials if one], (-1, 2)).T
            title = f"{goal}{', by class' * goal.per_class} {' '.join(classes)}"
            mean = f"{target.mean():.3f}" if len(target) else "-"
            print(f"| {title} | {len(held)} | {held.sum():.0f} | {mean} |", flush=True)


def _trial(
    dataset: Dataset, goal: Goal, classes: tuple[str, ...], seed: int
) -> tuple[bool, float] | None:
    """Return whether the floor held on the unseen half, and the goal's metric there.

    Return None if tuning said that the floor is not met.
    """
    order = np.random.default_rng(seed).permutation(len(dataset))
    seen, unseen = (dataset.take(np.sort(half)) for half in np.array_split(order, 2))
    seen, start, _ = prepare(seen, nv.Settings(only_classes=classes))
    search = Search(seen, start, Scoring(), goal)
    best = search.best()
    if search.tally.standing(best).shortfall:
        return None
    result = nv.evaluate(unseen, best, ap_over="kept")
    reached = result.metrics[goal.held]
    if goal.each_class:
        reached = np.nan_to_num(result.per_class[goal.held][result.per_class["objects"] > 0]).min()
    return (reached or 0) >= goal.floor, result.metrics[goal.target] or 0


if __name__ == "__main__":
    main()
