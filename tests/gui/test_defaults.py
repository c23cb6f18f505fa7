"""What the window starts from, what it asks at loading, and that it agrees with `eval`."""

import json

import pytest
from PIL import Image
from PySide6.QtWidgets import QAbstractButton

import nmsviewer as nv
from nmsviewer.cli import main
from nmsviewer.io.project import open_settings
from nmsviewer.model import Goal, Source
from tests.scenes import dataset_of

HEADER = "image,class,score,x1,y1,x2,y2\n"


def write_set(folder, truth_class, model_classes):
    """Write one image with an object for each of `model_classes`, and a perfect box on each."""
    boxes = [f"{50 * k},0,{50 * k + 40},40" for k in range(len(model_classes))]
    truth = "".join(f"a.png,{truth_class},{box}\n" for box in boxes)
    found = "".join(f"a.png,{c},0.9,{box}\n" for c, box in zip(model_classes, boxes, strict=True))
    (folder / "t.csv").write_text(HEADER.replace("score,", "") + truth)
    (folder / "c.csv").write_text(HEADER + found)
    return Source(candidates=folder / "c.csv", truth=folder / "t.csv")


def pick(user, words):
    offers = user.dialog.findChildren(QAbstractButton, "reading")
    (offer,) = (one for one in offers if words in one.accessibleName().lower())
    offer.click()
    user.wait()
    user.press("open")


@pytest.mark.parametrize(
    ("candidates", "truth", "ap"),
    [
        ("coco/yolov8n", "coco/instances.json", "0.383"),
        ("crowd/yolox", "crowd/instances.json", "0.374"),
        ("aerial/eight-views", "aerial/truth", "0.639"),
    ],
)
def test_real_data_gets_the_figures_of_eval(launch, data, capsys, candidates, truth, ap):
    source = Source(candidates=data / candidates, truth=data / truth)
    user = launch(source)
    main(["eval", "--candidates", str(source.candidates), "--truth", str(source.truth), "--json"])
    report = json.loads(capsys.readouterr().out)
    for name in ("precision", "recall", "F1", "AP"):
        assert user.read(name) == f"{report['metrics'][name]:.3f}"
    assert user.read("AP") == ap
    assert report["scored"].lower().endswith(user.read("scored").lower())
    assert not user.sees("message")


def test_ap_is_over_all_scores_unless_the_kept_boxes_are_chosen(launch):
    boxes = [[0, 0, 9, 9], [20, 0, 29, 9]]
    found = [[*boxes[0], 0.9, 0], [*boxes[1], 0.1, 0]]
    user = launch(dataset_of((found, [[*box, 0] for box in boxes])))
    assert (user.read("recall"), user.read("AP")) == ("0.500", "1.000")
    user.press("more")
    user.choose("ap_over", "The kept boxes")
    assert (user.read("AP"), user.read("scored")) == ("0.505", "AP over the kept boxes")


def test_the_cap_follows_the_whole_set_until_it_is_chosen(launch):
    boxes = [[20 * k, 0, 20 * k + 9, 9] for k in range(120)]
    dense = [[*box, 0.9, 0] for box in boxes], [[*box, 0] for box in boxes]
    user = launch(dataset_of((dense[0][:1], dense[1][:1]), dense))
    assert user.read("AP") == "1.000"
    user.choose("scope", "This image")
    assert "No cap" in user.read("scored")
    user.choose("scope", "All images")
    user.press("more")
    user.type("eval_cap", "100")
    assert user.read("AP") == f"{84 / 101:.3f}"  # a recall of 101 / 121 reaches 84 of 101 points
    user.menu("Reset Settings")
    assert user.read("AP") == "1.000"


def test_other_data_starts_from_its_own_settings(user, tmp_path):
    user.slide("iou", 0.6)
    source = write_set(tmp_path, "cat", ["cat"] * 200)
    user.drop(source.candidates, source.truth)
    assert user.now.settings == nv.Settings(method="none")
    assert "No NMS" in user.read("scored")


def test_a_settings_file_carries_the_class_map_and_the_goal(launch, tmp_path):
    source = write_set(tmp_path, "car", ["car", "van"])
    user = launch(source, goal=Goal(min_precision=0.8))
    assert user.read("recall") == "0.500"
    user.menu("Thresholds by Class")
    user.type("class map", "van=car")
    assert (user.read("recall"), user.window.isWindowModified()) == ("1.000", True)
    user.menu("Save Settings", tmp_path / "settings.json")
    assert open_settings(tmp_path / "settings.json").class_map == (("van", "car"),)

    user = launch(source)
    user.drop(tmp_path / "settings.json")
    assert (user.read("recall"), user.now.goal) == ("1.000", Goal(min_precision=0.8))


@pytest.mark.parametrize("typed", [False, True])
def test_classes_that_do_not_pair_are_asked_about(user, tmp_path, typed):
    source = write_set(tmp_path, "Fahrzeug", ["car"] * 5)
    user.drop(source.candidates, source.truth)
    assert "Fahrzeug" in user.read("question")
    if typed:
        user.fill("class map", "car=car")
        user.choose("class of car", "Fahrzeug")
        user.press("open")
    else:
        pick(user, "the same")
    assert user.read("counts") == "Kept 5 = TP 5 + FP 0 + ignored 0"


@pytest.mark.parametrize(("answer", "precision"), [("leave", "1.000"), ("no object", "0.333")])
def test_unlabelled_images_are_asked_about(user, tmp_path, answer, precision):
    for folder in ("images", "labels"):
        (tmp_path / folder).mkdir()
    for name in "abc":
        Image.new("RGB", (100, 100)).save(tmp_path / "images" / f"{name}.png")
    (tmp_path / "labels" / "a.txt").write_text("0 0.5 0.5 0.2 0.2\n")
    rows = "".join(f"{name}.png,0,0.9,40,40,60,60\n" for name in "abc")
    (tmp_path / "c.csv").write_text(HEADER + rows)
    user.drop(tmp_path / "c.csv", tmp_path / "labels", tmp_path / "images")
    pick(user, answer)
    assert user.read("precision") == precision
    assert ("1 of 3 images" in user.read("scored")) == (answer == "leave")


def test_boxes_that_miss_the_image_and_every_object_are_asked_about(user, tmp_path):
    source = write_set(tmp_path, "cat", ["cat"] * 40)
    source.candidates.write_text(HEADER + "a.png,cat,0.9,5000,5000,5040,5040\n")
    Image.new("RGB", (2000, 50)).save(tmp_path / "a.png")
    user.drop(source.candidates, source.truth, tmp_path / "a.png")
    pick(user, "as they are")
    assert user.read("counts") == "Kept 1 = TP 0 + FP 1 + ignored 0"
