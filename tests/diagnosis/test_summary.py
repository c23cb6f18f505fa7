from dataclasses import asdict

import pytest

from nmsviewer.diagnosis.causes import diagnose
from nmsviewer.diagnosis.explanation import explain
from nmsviewer.diagnosis.summary import summarise
from nmsviewer.evaluation import evaluate, prepare
from nmsviewer.model import METHODS, Scoring, Settings
from tests.diagnosis.misses import HERE, MISSES, alone, awkward_dataset, awkward_settings, people
from tests.scenes import dataset_of


def explained(scene):
    return explain(MISSES[scene].dataset, MISSES[scene].settings)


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


def test_clipping_is_advised_until_it_is_used():
    image = MISSES["off frame"].dataset
    [notice] = explain(image).notices
    assert (notice.code, notice.advice.options) == ("off_frame", (("clip", True),))
    assert explain(image, clip=True).notices == ()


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
    assert (best.extra_tp, best.extra_fp) == (
        after["tp"] - before["tp"],
        after["fp"] - before["fp"],
    )
    assert best.f1 == pytest.approx(after["F1"])
    assert after["F1"] > before["F1"]
