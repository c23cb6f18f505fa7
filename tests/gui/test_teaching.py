from dataclasses import replace

import numpy as np
import pytest
from PIL import Image
from PySide6.QtCore import Qt
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QMessageBox

import nmsviewer as nv
from nmsviewer.gui.state.computations import STEP_VIEW
from nmsviewer.io.scenes import Stage, lessons
from nmsviewer.lessons import draw_svg
from nmsviewer.lessons.drawing import SceneRun
from nmsviewer.present.steps import Phase


@pytest.mark.parametrize("variant", ["Standard", "Soft, Gaussian"])
def test_stepping_goes_through_the_five_lines_and_ends_at_the_result(user, variant):
    user.choose("method", variant)
    user.menu("Step Through")
    phases, screens = [], []
    for _ in range(6):
        phases.append(user.now[STEP_VIEW].phase)
        screens.append(user.pixels().tobytes())
        user.press("step forward")
    assert phases == [*Phase, Phase.PICK]
    assert len(set(screens)) == 6
    user.press("step back")
    assert user.pixels().tobytes() == screens[-1]

    QTest.keyClick(user.find("step"), Qt.Key_End)
    user.wait()
    assert np.array_equal(user.now[STEP_VIEW].step.kept, user.now.result.outcome.keep)


def test_play_advances_until_paused(user, qtbot):
    user.menu("Step Through")
    user.press("play or pause")
    qtbot.waitUntil(lambda: user.now[STEP_VIEW].position >= 2)
    user.press("play or pause")
    paused = user.now[STEP_VIEW].position
    qtbot.wait(800)
    assert user.now[STEP_VIEW].position == paused


def test_the_gif_has_a_frame_for_each_step(user, tmp_path):
    user.menu("3 ")
    user.menu("Step Through")
    user.answer(tmp_path / "steps.gif")
    user.press("save gif")
    with Image.open(tmp_path / "steps.gif") as gif:
        assert gif.n_frames == user.now[STEP_VIEW].last + 1 == 9


def test_boxes_can_be_drawn_moved_resized_rescored_and_saved(user, tmp_path):
    user.menu("Sandbox")
    user.drag((620, 50), (720, 150))
    user.drag((670, 100), (670, 300))
    user.drag((720, 350), (760, 400))
    user.slide("box score", 0.6)
    user.choose("box class", "dog")
    drawn = user.now.scene.boxes[2]
    assert drawn.box == pytest.approx((620, 250, 760, 400), abs=2)
    assert (drawn.score, drawn.label) == (0.6, 1)

    assert "3 kept" in user.read("funnel")
    user.drag((540, 380), (420, 330))
    assert "2 kept" in user.read("funnel")
    user.menu("Undo")
    assert "3 kept" in user.read("funnel")

    scene = user.now.scene
    user.menu("Save Scene", tmp_path / "scene.json")
    user.tab("Photo")
    user.drop(tmp_path / "scene.json")
    assert user.now.scene == scene
    user.click_at(700, 300)
    user.menu("Delete Box")
    assert user.now.scene.boxes == scene.boxes[:2]


def test_every_lesson_opens_and_leaving_restores_the_work(user):
    user.slide("iou", 0.33)
    user.menu("Next Image")
    user.menu("1 ")
    for lesson in lessons():
        assert lesson.title in user.read("lesson title")
        assert user.now.result.settings == lesson.settings
        user.press("next lesson")
    user.tab("Photo")
    assert (user.now.settings, user.read("place")) == (nv.Settings(iou=0.33), "Image 2 of 6")


def test_the_ranked_list_grows_a_detection_at_a_time(user):
    user.menu("10 ")
    user.press("start over")
    for length in range(1, 11):
        user.press("next detection")
        assert len(user.rows("ranking")) == length
    assert user.rows("ranking")[-1][-2:] == ["0.7532", "0.7286"]


def test_the_ranked_list_grows_between_scores_that_are_close(user):
    user.menu("10 ")
    scene = user.now.scene
    boxes = (replace(box, score=0.9 + k / 10_000) for k, box in enumerate(scene.boxes))
    user.window.state.edit(scene=replace(scene, boxes=tuple(boxes)))
    user.press("start over")
    for length in range(11):
        assert len(user.rows("ranking")) == length
        user.press("next detection")


def test_the_ranked_list_empties_when_the_last_object_is_deleted(user):
    user.menu("10 ")
    user.press("next detection")
    assert user.rows("ranking")
    user.window.state.edit(scene=replace(user.now.scene, objects=()))
    user.wait()
    assert not user.rows("ranking")


def test_while_presenting_the_drawing_has_the_whole_ranked_list(user):
    user.menu("10 ")
    table = user.find("ranking")
    user.menu("Present")
    svg = draw_svg(SceneRun.of(user.now.lesson, user.now.current), user.now.lesson).svg
    assert not table.isVisible() and (svg.count(">TP<"), svg.count(">FP<")) == (5, 5)
    user.menu("Present")
    assert table.isVisible()


def test_the_first_trap_is_worked_out_only_with_the_answer(user):
    user.menu("3 ")
    while user.now.stage != Stage.ANSWER:
        assert "37,400" not in user.find("drawing").accessibleDescription()
        user.key(Qt.Key_PageDown)
    assert user.find("drawing").accessibleDescription().endswith("37,400, for an IoU of 0.55")


def test_a_lessons_settings_do_not_follow_to_data_that_is_opened_from_it(user):
    user.slide("iou", 0.33)
    user.menu("10 ")
    user.menu("Open the Sample")
    assert (user.now.settings, user.now.scoring.protocol) == (nv.Settings(iou=0.33), "coco")


def test_the_arrow_keys_step_at_once(user):
    user.menu("Step Through")
    user.key(Qt.Key_Right, Qt.Key_Right)
    assert user.now[STEP_VIEW].position == 2


def test_the_arrow_keys_still_step_after_a_click_on_the_picture(user, qtbot):
    user.window.activateWindow()
    qtbot.waitUntil(user.window.isActiveWindow)
    user.menu("Step Through")
    user.find("canvas").setFocus()
    user.key(Qt.Key_Right, Qt.Key_Right, Qt.Key_Left)
    assert user.now[STEP_VIEW].position == 1


def test_an_unsaved_sandbox_is_not_lost_without_a_question(user, tmp_path):
    asked = user.reply(QMessageBox.Cancel)
    user.menu("Sandbox")
    user.menu("Save Scene", tmp_path / "scene.json")
    user.press("add box")
    user.tab("Photo")
    user.drop(tmp_path / "scene.json")
    user.menu("Quit")
    user.menu("Sandbox")
    assert (len(asked), len(user.now.scene.boxes), user.window.isVisible()) == (2, 3, True)

    user.menu("Save Scene", tmp_path / "scene.json")
    user.menu("Quit")
    assert (len(asked), user.window.isVisible()) == (2, False)
