"""Writing a lesson in the sandbox, and presenting one."""

import re
from dataclasses import replace

import numpy as np
import pytest
from PIL import Image
from PySide6.QtCore import Qt
from PySide6.QtGui import QKeySequence
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QComboBox, QMessageBox, QScrollArea

from nmsviewer.gui.render.labeller import Labeller
from nmsviewer.gui.state.computations import STEP_VIEW
from nmsviewer.gui.teaching.lessons import STARTER
from nmsviewer.io.scenes import CONTROLS, lessons, open_lesson, save_lesson
from nmsviewer.model.scene import Scene, SceneBox

WORDS = {"title": "两只猫", "text": "قطتان\n<b>a</b>", "question": "למה?", "answer": "重なり"}
PILE = tuple(SceneBox((100 + k, 100, 400 + k, 400), 0.9 - k / 100) for k in range(30))


def drop_lesson(user, tmp_path, **parts):
    save_lesson(tmp_path / "own.json", replace(STARTER, **parts))
    user.drop(tmp_path / "own.json")


def focus(user, qtbot):
    user.window.activateWindow()
    qtbot.waitUntil(user.window.isActiveWindow)


def test_a_lesson_is_written_without_json_and_comes_back_whole(user, tmp_path):
    Image.new("RGB", (800, 500), "#204060").save(tmp_path / "photo.png")
    user.menu("Sandbox")
    user.choose("draws", "Ground truth")
    user.drag((200, 110), (460, 370))
    user.choose("figure", "Cat")
    assert user.read("objects") == "Ground truth 1 = TP 1 + FN 0"
    user.press("write")
    for key, text in WORDS.items():
        user.find(f"edit {key}").insertPlainText(text)
    user.answer(tmp_path / "photo.png")
    user.press("photo")
    assert user.now.background.levels and user.window.isWindowModified()
    user.menu("Undo")
    user.menu("Undo")
    assert (user.now.scene.photo, user.find("edit answer").toPlainText()) == (None, "")
    user.menu("Redo")
    user.menu("Redo")

    written = user.now.as_lesson
    user.menu("Save Scene", tmp_path / "mine.json")
    assert not user.window.isWindowModified()
    assert open_lesson(tmp_path / "mine.json") == written
    assert written.scene.objects[0].box == pytest.approx((200, 110, 460, 370), abs=2)
    user.drop(tmp_path / "mine.json")
    assert (user.read("lesson text"), user.sees("answer")) == (WORDS["text"], False)
    user.press("go on")
    assert (user.read("question"), user.sees("answer")) == (WORDS["question"], False)
    user.press("go on")
    assert user.read("answer") == WORDS["answer"]


def test_a_copy_is_edited_and_not_replaced_without_a_question(user):
    asked = user.reply(QMessageBox.Cancel)
    user.tab("Learn")
    user.menu("Edit a Copy")
    assert user.now.as_lesson == lessons()[0] and not user.window.isWindowModified()
    QTest.keyClicks(user.find("edit title"), "Bn ")
    user.menu("2 ")
    user.menu("Edit a Copy")
    user.menu("Sandbox")
    assert (len(asked), user.read("lesson title")) == (1, f"Bn {lessons()[0].title}")


def test_a_cut_has_the_images_outcome_and_a_zoomed_one_fewer_objects(user):
    before = user.now.result
    user.menu("Cut This View")
    after, scene = user.now.result, user.now.scene
    assert np.array_equal(after.outcome.scores, before.outcome.scores)
    assert np.array_equal(after.matches.status, before.matches.status)
    assert min(box.score for box in scene.boxes) < before.settings.score
    user.tab("Photo")
    for _ in range(3):
        user.menu("Zoom In")
    user.menu("Cut This View")
    assert 0 < len(user.now.scene.objects) < len(scene.objects)
    user.menu("Undo")
    assert user.now.scene == scene


def test_a_lesson_shows_only_its_controls_and_metrics(user, tmp_path):
    scene = replace(lessons()[1].scene, scored=True)
    drop_lesson(user, tmp_path, title="T", scene=scene, controls=("iou",), metrics=("recall",))
    names = ("iou", "score", "method", "more", "recall", "AP", "counts", "add box")
    assert [name for name in names if user.sees(name)] == ["iou", "recall"]
    user.slide("iou", 1)
    assert len(user.now.result.outcome.keep) == len(scene.boxes)


def test_page_down_goes_through_the_steps_the_move_and_the_answer_and_page_up_back(
    user, qtbot, tmp_path
):
    drop_lesson(
        user, tmp_path, text="A", question="Why?", answer="So.", steps=True, move={"iou": 0.1}
    )
    focus(user, qtbot)

    def screens(key):
        for _ in range(12):
            user.key(key)
            words = [name for name in ("lesson text", "question", "answer") if user.sees(name)]
            yield (words[-1], user.now.settings.iou) if words else user.now[STEP_VIEW].position

    asked = [("question", 0.5), ("question", 0.1)]
    assert [*screens(Qt.Key_PageDown)] == [*range(9), *asked, ("answer", 0.1)]
    assert [*screens(Qt.Key_PageUp)] == [*asked[::-1], *range(8, -1, -1), ("lesson text", 0.5)]


def test_a_move_is_recorded_in_the_sandbox_and_saved(user, tmp_path):
    user.menu("Sandbox")
    user.slide("iou", 0.1)
    user.press("write")
    user.press("with a move")
    user.press("write")
    user.slide("iou", 0.5)
    user.menu("Save Scene", tmp_path / "mine.json")
    assert open_lesson(tmp_path / "mine.json").move["iou"] == 0.1
    user.press("go on")
    assert len(user.now.result.outcome.keep) == 1


def test_doing_what_each_exercise_says_gives_what_its_answer_is_about(user):
    """tests/test_lessons.py judges each answer under the lesson's move."""
    names = {"Variant": "method", "NMS IoU": "iou", "Match IoU": "match_iou"}
    user.tab("Learn")
    for lesson in (lesson for lesson in lessons() if lesson.move):
        user.window.commands.navigator.open_lesson(replace(lesson, steps=False))
        user.wait()
        user.press("go on")
        orders = r"(?:Set|Raise|Lower|and) ([A-Z][\w ]+?) to (?:“(.+?)”|(\d(?:\.\d+)?))"
        for title, choice, number in re.findall(orders, user.read("try this")):
            name = names.get(title, title.lower())
            if isinstance(user.find(name), QComboBox):
                user.choose(name, choice)
            elif user.slider(name):
                user.slide(name, float(number))
            else:
                user.type(name, number)
        moved = lesson.changed(lesson.move)
        assert (user.now.result.settings, user.now.scoring) == (moved.settings, moved.scoring)
        user.press("go on")
        assert user.read("answer") == lesson.answer


def test_the_course_is_presented_with_the_keyboard_alone(user, qtbot):
    user.menu("2 ")
    focus(user, qtbot)
    small = user.find("lesson text").fontInfo().pixelSize()
    user.key(Qt.Key_F11)
    assert user.window.isFullScreen() and not user.sees("lessons")
    assert user.find("lesson text").fontInfo().pixelSize() > small
    left = user.now.scene.boxes[0].box[0]
    user.key(Qt.Key_B, Qt.Key_Right, Qt.Key_Escape)
    assert (user.now.scene.boxes[0].box[0], user.now.selected) == (left + 5, None)
    user.key(Qt.Key_Escape)
    assert not user.window.isFullScreen() and user.sees("lessons")
    assert user.find("lesson text").fontInfo().pixelSize() == small


def test_page_down_goes_through_the_whole_course_and_each_screen_fits_a_projector(user, qtbot):
    user.tab("Learn")
    focus(user, qtbot)
    user.key(Qt.Key_F11)
    user.window.setFixedSize(1280, 720)
    for number, lesson in enumerate(lessons(), 1):
        steps = [("board", "")] * 9 * lesson.steps  # both such lessons have two picks
        asked = [("try this", lesson.try_this)] * (2 if lesson.move else 1)
        for name, words in [
            ("lesson text", lesson.text),
            *steps,
            *asked,
            ("answer", lesson.answer),
        ]:
            user.wait()
            assert user.read("lesson title") == f"{number}. {lesson.title}"
            assert not words or user.read(name) == words
            assert user.find(name).visibleRegion().boundingRect() == user.find(name).rect()
            areas = [area for area in user.window.findChildren(QScrollArea) if area.isVisible()]
            assert not any(area.verticalScrollBar().maximum() for area in areas), lesson.title
            assert user.find("canvas").width() > 700 and user.find("canvas").height() > 300
            assert user.sees("drawing") == (
                lesson.show == "code" or (bool(words) and lesson.show != "boxes")
            )
            user.key(Qt.Key_PageDown)
    user.key(*[Qt.Key_PageUp] * (3 + bool(lessons()[-1].move)))
    assert user.read("answer") == lessons()[-2].answer
    user.key(*[Qt.Key_PageUp] * (2 + bool(lessons()[-2].move)))
    assert user.read("lesson text") == lessons()[-2].text


def test_page_up_shows_the_screens_of_page_down_in_reverse_from_lesson_to_lesson(user, qtbot):
    user.tab("Learn")
    focus(user, qtbot)

    def after(key):
        user.key(key)
        now = user.now
        words = [name for name in ("lesson text", "question", "answer") if user.sees(name)]
        return user.read("lesson title"), words, now.stepping, now.step, now.settings, now.selected

    screens = [after(Qt.Key_PageUp)]  # the first lesson has none before it
    while user.now.lesson != lessons()[4]:
        screens.append(after(Qt.Key_PageDown))
    assert any(stepping for _, _, stepping, *_ in screens)
    assert [after(Qt.Key_PageUp) for _ in screens[1:]] == screens[-2::-1]


def test_the_menu_of_controls_stays_open_for_several_ticks(user):
    user.menu("Sandbox")
    user.press("write")
    menu, before = user.find("shown controls").menu(), {*user.now.as_lesson.shown_controls}
    menu.popup(user.window.pos())
    for action in menu.actions()[:2]:
        QTest.mouseClick(menu, Qt.LeftButton, pos=menu.actionGeometry(action).center())
        assert menu.isVisible()
    menu.setActiveAction(menu.actions()[2])
    QTest.keyClick(menu, Qt.Key_Space)
    assert menu.isVisible()
    assert before ^ {*user.now.as_lesson.shown_controls} == {*CONTROLS[:3]}
    QTest.keyClick(menu, Qt.Key_Escape)
    assert not menu.isVisible()


def test_labels_of_other_boxes_stay_off_a_lessons_pair_and_off_a_pile(user, monkeypatch, tmp_path):
    written = []
    monkeypatch.setattr(Labeller, "write", lambda _, box, text, *a, **k: written.append(text))

    def labels():
        written.clear()
        user.pixels()
        return written

    user.menu("2 ")
    user.click_at(*lessons()[1].scene.boxes[1].box[:2])
    assert "dog 0.61" in labels() and "IoU 0.38 with the 0.61" not in labels()
    user.menu("Edit a Copy")
    user.click_at(*lessons()[1].scene.boxes[1].box[:2])
    assert "IoU 0.38 with the 0.61" in labels()
    drop_lesson(user, tmp_path, title="A pile", scene=Scene(boxes=PILE))
    assert labels() == ["object 0.90  +29"]


def test_each_item_of_the_learn_menu_has_a_key_of_its_own(user):
    menu = user.action("Sandbox").parent()
    items = [action.text() for action in menu.actions() if action.text()]
    keys = {QKeySequence.mnemonic(text).toString() for text in items} - {""}
    assert len(keys) == len(items)


def test_a_small_window_has_room_for_the_scene_and_the_whole_key(user):
    user.menu("2 ")
    user.window.resize(720, 560)
    for _ in range(6):  # the layouts follow, a level at a time
        user.wait()
    assert user.find("canvas").height() > 250
    for name in ("kept", "suppressed"):
        switch = user.find(f"show {name}")
        assert switch.visibleRegion().boundingRect().width() >= switch.sizeHint().width()
