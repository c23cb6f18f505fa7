"""The one wording of settings, which the command line, the window and the report share."""

import nmsviewer as nv
from nmsviewer.evaluation import Run
from nmsviewer.model import Classes, Settings
from nmsviewer.present.sentences import (
    describe_method,
    describe_scored,
    settings_in_force,
    settings_phrases,
)

CLASSES = Classes(tuple(range(30)), tuple(f"c{id}" for id in range(30)))


def test_a_line_names_a_few_classes_and_counts_more():
    few, many = Settings(only_classes=[1, 2, 3]), Settings(only_classes=range(4))
    assert settings_phrases(few, CLASSES)["only_classes"] == "only c1, c2, c3"
    assert settings_phrases(many, CLASSES)["only_classes"] == "only 4 classes"
    assert settings_in_force(many, CLASSES)["only_classes"] == "c0, c1, c2, c3"


def test_a_sides_line_starts_with_its_thresholds_and_tells_of_those_by_class():
    settings = Settings(
        method="soft-gaussian", sigma=0.3, classes="cross-class", class_score={1: 0.4}, top_k=9
    )
    assert describe_method(settings).split(" · ") == [
        "Soft, Gaussian",
        "score > 0.25",
        "sigma 0.30",
        "cross-class IoU 0.70",
        "own scores for 1 class",
    ]


def test_a_class_with_no_name_goes_by_its_id():
    boxes = {"boxes": [[10 * k, 0, 10 * k + 9, 9] for k in range(60)], "labels": [1] * 60}
    dataset = nv.load([boxes | {"scores": [0.9] * 60}], [boxes])
    assert "one image has 60 of class 1)" in describe_scored(Run(dataset))
