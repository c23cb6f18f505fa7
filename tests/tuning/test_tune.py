from dataclasses import replace
from functools import cache

import numpy as np
import pytest

from nmsviewer import tune
from nmsviewer.evaluation import Run, evaluate
from nmsviewer.io import load
from nmsviewer.model import Classes, Goal, InputError, Scoring, Settings
from nmsviewer.model.dataset import Origin
from nmsviewer.runtime.task import Cancelled, Task
from nmsviewer.tuning.search import Search
from nmsviewer.tuning.sweep import sweep
from tests.scenes import dataset_of, generated_dataset


@cache
def crowded():
    dataset = generated_dataset(0, images=60, objects=8)
    return replace(dataset, classes=Classes((3, 7, 8), ("person", "dog", "cat")))


def scored(images, *classes, seed=0):
    """An object and a decoy an image and class. A class is the two ranges of their scores."""
    random = np.random.default_rng(seed)

    def image():
        candidates = [
            [x, 0, x + 9, 9, random.uniform(*scores), label]
            for label, ranges in enumerate(classes)
            for x, scores in zip((0, 50), ranges, strict=True)
        ]
        return candidates, [[0, 0, 9, 9, label] for label in range(len(classes))]

    return dataset_of(*(image() for _ in range(images)))


CONFIDENT, SHY = ((0.8, 0.9), (0.5, 0.6)), ((0.3, 0.4), (0.1, 0.2))


@pytest.mark.parametrize("method", ["standard", "soft-linear", "none"])
def test_nothing_in_a_sweep_does_better(method):
    settings = Settings(method=method, class_score={7: 0.5})
    cells = sweep(crowded(), settings, scores=np.arange(1, 100) / 100).metrics
    assert tune(crowded(), settings).metrics["F1"] == pytest.approx(cells["F1"].max())
    for target, held in [("recall", "precision"), ("precision", "recall")]:
        floor = float(np.nanquantile(cells[held], 0.7))
        tuning = tune(crowded(), settings, confidence=None, **{f"min_{held}": floor})
        assert (tuning.objective, tuning.met) == (target, True)
        assert tuning.metrics[held] >= floor
        assert tuning.metrics[target] == cells[target][cells[held] >= floor].max()
        assert tuning.settings.class_score == {7: 0.5}


@pytest.mark.parametrize(
    "settings",
    [
        Settings(),
        Settings(method="soft-gaussian"),
        Settings(classes="agnostic", max_det=3, class_score={3: 0.9}),
        Settings(classes="cross-class", cross_iou=0.3, top_k=8),
    ],
)
@pytest.mark.parametrize("floor", [{}, {"min_precision": 0.7, "confidence": None}])
def test_per_class_figures_are_real_and_no_worse_than_overall(settings, floor):
    scoring = Scoring(protocol="voc", match_iou=0.6)
    tuning = tune(crowded(), settings, **vars(scoring), per_class=True, **floor)
    overall = tune(crowded(), replace(settings, class_score={}), **vars(scoring), **floor)
    for metrics, of in [(tuning.metrics, tuning.settings), (tuning.before, settings)]:
        assert metrics == evaluate(crowded(), of, protocol="voc", match_iou=0.6).metrics
    assert tuning.met
    assert tuning.metrics[tuning.objective] >= overall.metrics[tuning.objective]
    assert {*tuning.settings.class_score} <= {3, 7, 8} and not tuning.settings.class_iou


def test_classes_get_their_own_thresholds_unless_they_are_rare():
    common = tune(scored(40, CONFIDENT, SHY), Settings(), per_class=True)
    assert common.metrics["F1"] == 1
    assert not common.within_noise
    assert "1 class has a threshold of its own" in common.summary
    rare = tune(scored(29, CONFIDENT, SHY), Settings(), per_class=True)
    assert rare.metrics["F1"] == 0.8
    assert not rare.settings.class_score


def test_the_gain_is_that_of_tuning_again_without_each_fold():
    dataset, totals = scored(20, ((0.3, 0.9), (0.1, 0.7))), np.zeros(2)
    rows = np.column_stack([dataset.candidates.boxes, dataset.candidates.scores, np.zeros(40)])
    images = [(pair, [[0, 0, 9, 9, 0]]) for pair in rows.reshape(20, 2, 6)]
    for first in range(0, 20, 2):
        others = dataset_of(*images[:first], *images[first + 2 :])
        held_out = evaluate(dataset.part(first, first + 2), tune(others, Settings()).settings)
        totals += held_out.metrics["tp"], held_out.metrics["fp"]
    tuning = tune(dataset, Settings())
    assert tuning.gain == pytest.approx(2 * totals[0] / (totals.sum() + 20) - tuning.before["F1"])
    assert tuning.interval[0] < tuning.gain < tuning.interval[1]


def test_fitting_noise_is_not_called_a_gain():
    """The scores overlap evenly on 0.3 to 0.7, so the best F1 is at the current 0.3."""
    dataset = scored(40, *[((0.3, 1), (0, 0.7))] * 8)
    tuning = tune(dataset, Settings(score=0.3), per_class=True)
    assert tuning.metrics["F1"] > tuning.before["F1"]
    assert tuning.gain < 0
    assert "more than noise" not in tuning.summary
    assert tuning == tune(dataset, Settings(score=0.3), per_class=True)


def test_the_interval_mostly_holds_the_true_gain():
    """With these scores, the F1 of any threshold on endless images is known."""

    def true_f1(score):
        hits, false = np.clip([(1 - score) / 0.7, (0.7 - score) / 0.7], 0, 1)
        return 2 * hits / (hits + false + 1)

    held = 0
    for seed in range(40):
        dataset = scored(100, ((0.3, 1), (0, 0.7)), seed=seed)
        tuning = tune(dataset, Settings(method="none", score=0.3))
        low, high = tuning.interval
        held += low <= true_f1(tuning.settings.score) - true_f1(0.3) <= high
    assert held >= 36


def test_a_small_gain_is_said_to_be_within_noise():
    tuning = tune(scored(40, ((0.3, 1), (0, 0.7))), Settings(score=0.35))
    assert tuning.metrics["F1"] > tuning.before["F1"]
    assert tuning.within_noise
    assert "That is within noise." in tuning.summary


def test_a_count_error_that_a_floor_raises_is_said_to_rise():
    tuning = tune(
        scored(40, ((0.3, 1), (0, 0.7))),
        Settings(score=0.5),
        min_precision=1,
        count=True,
        confidence=None,
    )
    assert tuning.metrics["count_error"] > tuning.before["count_error"]
    low, high = tuning.interval
    change = f"+{-tuning.gain:.3f} (95% interval {-high:+.3f} to {-low:+.3f})"
    assert f"the count error changes by {change}" in tuning.summary


def test_a_loss_is_put_down_to_a_floor_that_was_not_met_before():
    tuning = tune(scored(40, ((0.3, 1), (0, 0.7))), Settings(), min_precision=1, confidence=None)
    assert tuning.interval[1] < 0
    assert "the price of the floor" in tuning.summary
    assert "under the floor" in tuning.summary


def test_few_images_get_no_interval():
    tuning = tune(scored(19, CONFIDENT), Settings())
    assert (tuning.gain, tuning.interval, tuning.within_noise) == (None, None, True)
    assert "too few images" in tuning.summary


def test_a_floor_out_of_reach_is_said_to_be():
    tuning = tune(scored(5, CONFIDENT[::-1]), Settings(score=0.7), min_precision=0.9)
    assert not tuning.met
    assert tuning.metrics["precision"] == 0.5
    assert tuning.summary.startswith("None of the thresholds tried reach a precision of 0.9 ")


def test_settings_that_cannot_be_bettered_stay():
    settings = Settings(score=0.654, iou=0.321)
    assert tune(scored(5, CONFIDENT), settings).settings == settings


@pytest.mark.parametrize(
    "ranges", [((80, 90), (50, 60)), ((-2, -1), (-6, -5)), ((0.004, 0.005), (0.001, 0.002))]
)
def test_scores_may_have_any_scale(ranges):
    assert tune(scored(5, ranges), Settings()).metrics["F1"] == 1


def test_a_method_that_fuses_is_tuned_too():
    assert tune(scored(3, CONFIDENT), Settings(method="wbf")).metrics["F1"] == 1


@pytest.mark.parametrize(
    ("dataset", "floors", "words"),
    [
        (crowded(), {"count": True, "miss_cost": 2}, "not both"),
        (crowded(), {"confidence": 0.9}, "no floor"),
        (crowded(), {"min_recall": 0.5, "confidence": 95}, "confidence must be"),
        (crowded(), {"count": True, "per_class": True}, "all classes together"),
        (crowded(), {"min_recall": 90}, "min_recall must be between"),
        (crowded(), {"min_precision": float("nan")}, "min_precision must be between"),
        (replace(crowded(), truth=None), {}, "ground truth"),
        (dataset_of(([[0, 0, 9, 9, 0.5, 0]], [])), {}, "at least one object"),
    ],
)
def test_bad_requests_are_refused(dataset, floors, words):
    with pytest.raises(InputError, match=words):
        tune(dataset, Settings(), **floors)


def test_it_reports_progress_and_can_be_cancelled():
    seen = []

    def watch(what, done, total):
        seen.append(done)
        if len(seen) == 4:
            task.cancel()

    with Task(watch) as task, pytest.raises(Cancelled):
        tune(crowded(), Settings())
    assert seen == [0, 99, 198, 297]  # cells, a row of 99 scores at a time


@pytest.mark.parametrize(("folder", "best_known"), [("coco", 0.492), ("crowd", 0.678)])
def test_it_matches_a_search_with_the_reference_libraries(data, folder, best_known):
    dataset = load(data / folder / "yolox", truth=data / folder / "instances.json")
    assert tune(dataset, Settings()).metrics["F1"] >= best_known


@pytest.mark.parametrize("floor", [0, 0.6])
def test_the_count_is_near_the_least_and_has_no_fewer_right_boxes(floor):
    cells = sweep(crowded(), scores=np.arange(1, 100) / 100).metrics
    errors = np.where(np.nan_to_num(cells["precision"]) >= floor, cells["count_error"], np.inf)
    tuning = tune(crowded(), count=True, min_precision=floor or None, confidence=None)
    assert errors.min() <= tuning.metrics["count_error"] < 1.15 * errors.min()
    assert tuning.metrics["F1"] >= cells["F1"][errors == errors.min()].max()
    assert tuning.objective == "count_error"


def test_the_count_is_not_bought_with_duplicates(data):
    dataset = load(data / "tiles" / "visdrone", data / "tiles" / "visdrone.json")
    cars = Settings(only_classes=["car"])
    tuning, cells = tune(dataset, cars, count=True), sweep(dataset, cars).metrics
    assert tuning.settings.iou < 0.9
    assert tuning.metrics["F1"] > cells["F1"].flat[cells["count_error"].argmin()]
    assert f"of the {tuning.metrics['fn']:,} misses are cancelled" in tuning.summary


def test_the_gain_in_counting_is_the_fall_of_the_error():
    tuning = tune(scored(40, CONFIDENT), count=True)
    assert (tuning.before["count_error"], tuning.metrics["count_error"], tuning.gain) == (1, 0, 1)


@pytest.mark.parametrize("settings", [Settings(), Settings(classes="agnostic", max_det=4)])
@pytest.mark.parametrize(("held", "floor"), [("precision", 0.75), ("recall", 0.2)])
def test_a_floor_holds_for_each_class(settings, held, floor):
    tuning = tune(crowded(), settings, each_class=True, confidence=None, **{f"min_{held}": floor})
    assert tuning.met
    assert (evaluate(crowded(), tuning.settings).per_class[held] >= floor).all()


def test_a_class_that_cannot_reach_the_floor_is_named():
    dataset = scored(30, *[CONFIDENT] * 4, ((0.7, 0.8), (0.8, 0.9)))
    goal = {"min_precision": 0.8, "confidence": None}
    assert tune(dataset, **goal).per_class["precision"][4] == 0.5
    tuning = tune(dataset, **goal, each_class=True)
    assert not tuning.met and "for 1 class (class 4)" in tuning.sentences[0]
    assert tune(dataset, Settings(**dict(tuning.advice.options)), **goal, each_class=True).met
    unfindable = dataset_of(([[0, 0, 9, 9, 0.9, 0]], [[0, 0, 9, 9, 0], [20, 0, 29, 9, 1]]))
    tuning = tune(unfindable, min_recall=0.4, each_class=True, confidence=None)
    assert not tuning.met and "for 1 class (class 1)" in tuning.sentences[0]


@pytest.mark.parametrize("held", ["precision", "recall"])
def test_a_floor_with_confidence_holds_on_endless_images(held):
    """With these scores, the precision and recall of any threshold are known."""

    def holds(seed, confidence):
        dataset = scored(150, ((0.3, 1), (0, 0.7)), seed=seed)
        goal = Goal(confidence=confidence, **{f"min_{held}": 0.75})
        score = Search(Run(dataset, Settings(method="none")), goal).best().score
        tp, fp = np.clip([(1 - score) / 0.7, (0.7 - score) / 0.7], 0, 1)
        return (tp / (tp + fp) if held == "precision" else tp) >= 0.75

    assert sum(holds(seed, 0.95) for seed in range(60)) >= 54
    assert sum(holds(seed, None) for seed in range(60)) <= 45


@pytest.mark.parametrize(("images", "met"), [(10, False), (25, False), (250, True)])
def test_few_images_promise_little(images, met):
    tuning = tune(scored(images, CONFIDENT), min_precision=0.95, confidence=0.95)
    assert (tuning.metrics["precision"], tuning.met) == (1, met)
    assert tuning.summary.startswith("There are too few images to promise") != met


@pytest.mark.parametrize(("images", "met"), [(4, False), (5, True)])
def test_a_bound_takes_five_images(images, met):
    assert tune(scored(images, *[CONFIDENT] * 8), min_precision=0.6).met == met


@pytest.mark.parametrize("goal", [{}, {"min_precision": 0.8}, {"min_recall": 0.7}])
@pytest.mark.parametrize("seed", range(3))
def test_scores_by_class_equal_the_best_of_every_combination(goal, seed):
    ranges = ((0.3, 1), (0, 0.7)), ((0.1, 0.6), (0, 0.5)), ((0.5, 1), (0.3, 0.9))
    dataset, cuts = scored(30, *ranges, seed=seed), np.arange(1, 100, dtype=np.float32) / 100
    found = dataset.candidates
    by_class_and_place = np.lexsort((found.boxes[:, 0], found.labels))
    above = found.scores[by_class_and_place].reshape(3, 2, 30, 1) > cuts
    tp, fp = (a[:, None, None] + b[:, None] + c for a, b, c in above.sum(axis=2).swapaxes(0, 1))
    precision, recall = tp / np.maximum(tp + fp, 1), tp / 90
    best = {
        "F1": (2 * tp / (tp + fp + 90)).max(),
        "recall": recall[precision >= 0.8].max(),
        "precision": precision[recall >= 0.7].max(),
    }
    tuning = tune(dataset, Settings(method="none"), per_class=True, confidence=None, **goal)
    assert tuning.metrics[tuning.objective] == pytest.approx(best[tuning.objective])


def coco(data):
    return load(data / "coco" / "yolov8n", data / "coco" / "instances.json")


def test_a_floor_holds_on_the_half_that_tuning_never_saw(data):
    dataset, held = coco(data), 0
    for seed in range(8):
        order = np.random.default_rng(seed).permutation(len(dataset))
        seen, unseen = (dataset.take(np.sort(half)) for half in np.array_split(order, 2))
        best = Search(Run(seen, Settings()), Goal(min_precision=0.85)).best()
        held += evaluate(unseen, best, ap_over="kept").metrics["precision"] >= 0.85
    assert held >= 7


def test_scores_by_class_never_promise_less_than_one_score(data):
    pooled, by_class = (tune(coco(data), min_precision=0.9, per_class=k) for k in (False, True))
    assert pooled.met and by_class.met
    assert pooled.settings.iou > 0.25  # 0.1 clears the floor at a lower score, by luck
    assert by_class.metrics["recall"] >= pooled.metrics["recall"]


def test_a_floor_is_not_met_by_keeping_nothing(data):
    half, classes = coco(data).part(0, 103), Settings(only_classes=["person", "car", "chair"])
    assert not tune(half, classes, each_class=True, min_precision=0.9).met
    only_false = dataset_of(*[([[50, 0, 59, 9, 0.5, 0]], [[0, 0, 9, 9, 0]])] * 6)
    assert not tune(only_false, min_precision=0.5, confidence=None).met


def test_the_promise_is_about_new_cameras(data):
    dataset = load(data / "crowd" / "yolox", data / "crowd" / "instances.json")
    tuning = tune(dataset, min_precision=0.9)
    assert "On 7 new groups of images" in tuning.summary and "by itself" in tuning.summary
    camera, counts = np.array([image.name.partition("_")[0] for image in dataset.images]), 0
    hardest = dataset.take(np.flatnonzero(camera == "MOT17-09"))
    assert evaluate(hardest, tuning.settings).metrics["precision"] >= 0.9
    for name in np.unique(camera):
        seen, new = (dataset.take(np.flatnonzero((camera == name) == k)) for k in (0, 1))
        best = Search(Run(seen, Settings(), tuning.scoring), tuning.goal).best()
        metrics = evaluate(new, best, **vars(tuning.scoring)).metrics
        counts += np.array([metrics["tp"], metrics["fp"]])
    assert counts[0] / counts.sum() >= 0.9
    assert (
        "MOT17-09 has a precision of" in tune(dataset, min_precision=0.9, confidence=None).summary
    )


def test_tuning_starts_from_the_settings_of_the_model():
    predict = replace(crowded(), origin=Origin(preset="Ultralytics predict"))
    assert tune(predict).start.iou == 0.7
    assert tune(predict).before == evaluate(predict, tune(predict).start).metrics
    detr = replace(crowded(), origin=Origin(nms_free=True))
    assert tune(detr).settings.method == "none"
