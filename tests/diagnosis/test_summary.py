from dataclasses import asdict, replace

import pytest

from nmsviewer.deploy.tuning import tune
from nmsviewer.diagnosis.explanation import explain, explain_run
from nmsviewer.diagnosis.remedies import remedies
from nmsviewer.evaluation import Run, evaluate
from nmsviewer.io import load
from nmsviewer.model import METHODS, Goal, Settings
from tests.diagnosis.misses import (
    AWAY,
    HERE,
    MISSES,
    alone,
    awkward_dataset,
    awkward_settings,
    people,
)


def explained(scene):
    return explain(MISSES[scene].dataset, MISSES[scene].settings, clip=False)


def test_the_sentence_shares_out_the_misses_and_says_what_to_try():
    assert explained("neighbour").summary == (
        "1 of 2 objects is missed: 1 lost to NMS, 0 to the score threshold and 0 to the detector; "
        "for a better F1, first raise the NMS IoU to 0.70 (TP +1, FP +0, F1 0.667 to 1.000)."
    )
    assert "1 lost to NMS (1 of them to a cap" in explained("max_det").summary


@pytest.mark.parametrize(
    ("scene", "title"),
    [
        ("low score", "Lower the score threshold to 0.15"),
        ("max_det", "Remove the caps"),
        ("off frame", "Clip boxes and ground truth to the image"),
    ],
)
def test_the_suggestion_follows_the_cause(scene, title):
    assert explained(scene).suggestion.title == title


def test_nothing_is_suggested_where_nothing_helps():
    assert explained("no candidate").suggestion is None
    assert explain(alone([*HERE, 0.9, 0])).summary == "No object is missed, with 0 FP."
    assert (
        explain(people([[*HERE, 0.9, 0]], [])).summary == "There is no object to find, with 1 FP."
    )


def test_objects_that_run_off_the_frame_are_found_with_no_option():
    assert explain(MISSES["off frame"].dataset).summary == "No object is missed, with 0 FP."


def test_only_the_classes_that_count_are_explained():
    image = people([[*HERE, 0.9, 1]], [[*HERE, 0]])
    found = explain(image, Settings(only_classes=["dog"]))
    assert (sum(found.misses.values()), found.false_positives["background"]) == (0, 1)


@pytest.mark.parametrize("method", METHODS)
def test_a_suggestion_does_what_it_says(method):
    seed = [*method.encode()]
    dataset, settings = awkward_dataset(seed), awkward_settings(seed, method, "agnostic")
    best, before = explain(dataset, settings).suggestion, evaluate(dataset, settings).metrics
    after = evaluate(dataset, best.settings, **asdict(best.scoring)).metrics
    assert (best.after.tp - best.before.tp, best.after.fp - best.before.fp) == (
        after["tp"] - before["tp"],
        after["fp"] - before["fp"],
    )
    assert best.after.metrics["F1"] == pytest.approx(after["F1"])
    assert after["F1"] > before["F1"]


def test_advice_keeps_the_floor_that_was_tuned_for(data):
    dataset = load(data / "coco/yolov8n", truth=data / "coco/instances.json")
    tuned = tune(dataset, min_precision=0.9)

    def precision(settings):
        return evaluate(dataset, settings).metrics["precision"]

    assert precision(explain(dataset, tuned.settings).suggestion.settings) < 0.9
    found = explain_run(Run(dataset, tuned.settings), tuned.goal)
    assert found.suggestion is None and "within the precision floor of 0.9" in found.summary

    strict = replace(tuned.settings, score=0.9)
    better = explain_run(Run(dataset, strict), tuned.goal).suggestion
    assert better.settings.score < 0.9 and precision(better.settings) >= 0.9


def test_a_remedy_that_breaks_the_floor_says_so():
    image = people([[*AWAY, 0.9, 1], [*AWAY, 0.21, 0], [*HERE, 0.2, 0]], [[*HERE, 0], [*AWAY, 1]])
    asked = Run(image, Settings()), 0, 0
    assert remedies(*asked)[0].worthwhile
    [remedy] = remedies(*asked, Goal(min_precision=0.9, confidence=None))
    assert remedy.verdict == "Breaks the precision floor of 0.9, with 0.67"


def test_a_missed_floor_is_met_before_anything_else():
    image = people([[*HERE, 0.9, 0], [*AWAY, 0.3, 0]], [[*HERE, 0]])
    found = explain_run(Run(image, Settings()), Goal(min_precision=0.9, confidence=None))
    assert "to meet the precision floor of 0.9, first raise the score threshold" in found.summary
