"""The four workspaces, the class menu, and classes that keep their names."""

from dataclasses import replace

from PySide6.QtTest import QTest
from PySide6.QtWidgets import QWidget

import nmsviewer as nv
from nmsviewer.gui.app.window import data_title
from nmsviewer.gui.state.computations import STEP_VIEW
from nmsviewer.gui.state.opened import Opened
from nmsviewer.io import from_arrays
from nmsviewer.io.common.files import sample_source
from nmsviewer.model import Advice, Notice, Option, Source

BOXES = [[0, 0, 9, 9], [20, 0, 29, 9], [40, 0, 49, 9]]


def animals(*names):
    """One image with a box of each class, which finds its object."""
    labels = list(range(len(names)))
    boxes = BOXES[: len(names)]
    return from_arrays(None, boxes, [0.5] * len(names), labels, truth=(boxes, labels), names=names)


def test_a_workspace_is_built_when_first_shown_and_panels_fold(launch):
    user = launch(animals("cat"))
    assert not any(user.window.findChild(QWidget, name) for name in ("heat map", "lessons"))
    user.tab("Tune")
    assert [user.sees(name) for name in ("heat map", "score", "canvas")] == [True, True, False]
    user.menu("Left Panel")
    user.menu("Right Panel")
    user.menu("Photo")
    assert [user.sees(name) for name in ("score", "F1", "canvas")] == [False, False, True]


def test_learn_gives_back_the_settings_the_class_and_undo(launch):
    user = launch(animals("cat", "dog"))
    user.slide("iou", 0.33)
    user.choose("class filter", "dog")
    user.tab("Learn")
    assert user.now.lesson
    user.find("lessons").setCurrentRow(user.find("lessons").count() - 2)
    user.wait()
    assert user.now[STEP_VIEW].settings.iou == 0.33
    user.slide("iou", 0.9)
    user.tab("Photo")
    assert (user.now.settings.iou, user.read("counts")) == (
        0.33,
        "Kept 1 = TP 1 + FP 0 + ignored 0",
    )
    for _ in ("the class", "the NMS IoU"):
        user.menu("Undo")
    assert user.now.settings == nv.Settings()


def test_without_truth_each_workspace_offers_to_add_it(launch):
    user = launch(replace(sample_source(), truth=None))
    for workspace in ("Photo", "Errors", "Tune"):
        user.tab(workspace)
        assert user.sees("add truth")
    user.answer(sample_source().truth)
    user.press("add truth")
    assert (user.sees("heat map"), user.sees("add truth")) == (True, False)


def test_the_class_menu_governs_the_image_the_lists_and_the_status(launch):
    user = launch(animals("cat", "dog", "hen"))
    user.tab("Boxes")
    before = user.pixels().tobytes()
    user.choose("class filter", "dog")
    assert [row[0] for row in user.rows("candidates")] == ["dog"]
    user.tab("Images")
    assert user.rows("images")[0][1] == "1"
    assert "→  1 that count" in user.read("funnel")
    assert user.pixels().tobytes() != before


def test_the_classes_that_count_are_searched_ticked_and_shown_in_force(launch):
    user = launch(animals("cat", "dog", "hen"))
    user.choose("class filter", "Several…")
    QTest.keyClicks(user.find("search classes"), "DO")
    assert user.rows("classes that count") == [["dog", "1"]]
    user.click_row("classes that count", 0, x=10)
    assert user.find("class filter").currentText() == "dog"
    assert user.read("objects") == "Ground truth 1 = TP 1 + FN 0"


def test_advice_with_a_value_has_a_button_that_follows_it(launch):
    options = Option("clip", True), Option("only_classes", ["dog"])
    notices = [Notice("Odd.", True, code="odd", advice=Advice("Set {}.", one)) for one in options]
    user = launch(replace(animals("cat", "dog"), notices=tuple(notices)))
    user.press("follow advice")
    user.press("follow advice")
    assert user.read("scored").startswith("1 of 2 classes (dog)")
    assert "clipped to the image" in user.read("scored") and not user.sees("more in force")
    assert user.find("class filter").currentText() == "dog"
    assert not user.sees("message")
    user.tab("Errors")  # which has no metrics to say so
    assert user.read("more in force") == "In force: clipped to the image"


def test_saved_settings_follow_their_classes_names_to_other_data(launch):
    settings = nv.Settings(class_score={"cat": 0.4, "dog": 0.6}, only_classes=["cat"])
    user = launch(animals("cat", "dog"), settings=settings)
    saved = dict.fromkeys(("settings", "baseline"), user.now.saved_settings)
    user.window.commands.opener.show(Opened(animals("dog", "hen"), saved))
    user.wait()
    assert user.now.settings == user.now.baseline == nv.Settings(class_score={0: 0.6})
    assert "lacks: cat" in user.read("message")
    assert "All classes count" in user.read("message")


def test_the_data_is_named_after_its_model_and_its_folder(tmp_path):
    source = Source(candidates=tmp_path / "yolox.npz", truth=tmp_path / "crowd/annotations/a.json")
    assert data_title(replace(animals("cat"), source=source)) == "yolox on crowd, 1 image"


def test_the_title_leaves_out_the_checksum_of_a_models_folder(tmp_path):
    (folder := tmp_path / "yard-candidates" / "run1-best-3fa9c1").mkdir(parents=True)
    source = Source(candidates=folder, truth=tmp_path / "yard/a.json")
    assert data_title(replace(animals("cat"), source=source)) == "run1-best on yard, 1 image"


def test_the_hint_says_when_no_nms_runs(user):
    user.choose("method", "None")
    assert "no box is removed" in user.read("hint")


def test_the_first_screen_says_what_to_try_and_has_one_map(user):
    assert "drag NMS IoU" in user.read("hint")
    papers = nv.evaluate(user.now.dataset, nv.Settings(score=0)).metrics["AP"]
    assert user.read("AP") == f"{papers:.3f}"
    user.tab("Tune")
    assert user.read("AP") == f"{papers:.3f}"
