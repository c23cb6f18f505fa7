"""The drawings beside the lessons' scenes. Their numbers are judged in tests/test_lessons.py."""

from dataclasses import replace

import pytest
import shapely
from PySide6.QtCore import QPoint, Qt
from PySide6.QtTest import QTest

import nmsviewer as nv
from nmsviewer.evaluation import prepare
from nmsviewer.io.scenes import NEED_OBJECTS, lessons
from nmsviewer.lessons import draw_svg
from nmsviewer.lessons.drawing import SceneRun
from nmsviewer.model.scene import Scene, SceneBox, SceneObject
from nmsviewer.present.looks import THEMES
from nmsviewer.present.pair import pair_of

DRAWN = {lesson.show: lesson for lesson in reversed(lessons()) if lesson.show != "boxes"}
LEFT, RIGHT = (0, 0, 90, 90), (200, 0, 290, 90)
PETS = Scene(
    classes=("cat", "dog", "tie"),
    boxes=(SceneBox(RIGHT, 0.9, 1),),
    objects=(SceneObject(LEFT, 0), SceneObject(RIGHT, 1)),
)


def open_drawing(user, show):
    user.window.commands.navigator.open_lesson(DRAWN[show])
    user.wait()
    user.wait()  # the layouts follow, a level at a time
    user.pixels("drawing")  # its buttons are laid out as it is painted
    return user.find("drawing")


def formulas(user):
    return user.find("drawing").accessibleDescription()


def picture_of(show, scene, only_classes=(), **scoring):
    lesson, settings = DRAWN[show], nv.Settings(only_classes=only_classes)
    scoring = replace(lesson.scoring, **scoring)
    lesson = replace(lesson, scene=scene, settings=settings, scoring=scoring, select=None)
    return draw_svg(SceneRun.of(lesson, prepare(scene.dataset(), settings)[0]), lesson)


def test_each_drawing_is_on_show_at_once_in_either_theme(user):
    for theme in THEMES.values():
        user.window.state.set(theme=theme)
        for show in DRAWN:
            open_drawing(user, show)
            assert " = " in formulas(user), show
            assert user.count_pixels(theme.text, "drawing") > 100, show


def test_each_drawing_outlasts_a_scene_without_boxes(user):
    for show in DRAWN:
        open_drawing(user, show)
        before = user.pixels("drawing").copy()
        user.window.state.edit(scene=replace(user.now.scene, boxes=()), selected=None)
        user.wait()
        assert user.now.message is None, show
        assert show == "cost" or user.pixels("drawing").tobytes() != before.tobytes(), show


def test_the_overlap_follows_a_box_that_is_dragged(user):
    open_drawing(user, "overlap")
    assert formulas(user).endswith("71,500 / 109,700 = 0.65 > 0.50")
    user.drag((70, 115), (30, 85))
    assert formulas(user).endswith("≤ 0.50")


def test_the_counts_follow_the_score(user):
    open_drawing(user, "counts")
    user.slide("score", 0.5)
    assert "Recall = TP / (TP + FN) = 2 / (2 + 2) = 0.500" in formulas(user)


@pytest.mark.parametrize("show", ["thresholds", "map"])
def test_a_click_puts_a_cell_in_force_and_can_be_undone(user, show):
    drawing = open_drawing(user, show)
    before, (area, choice) = (user.now.settings, user.now.scoring), drawing.buttons[7]
    QTest.mouseClick(drawing, Qt.LeftButton, pos=area.center().toPoint())
    user.wait()
    assert choice not in before and choice in (user.now.settings, user.now.scoring)
    assert user.now.result.matches.missed.sum() == {"thresholds": 0, "map": 3}[show]
    user.menu("Undo")
    assert (user.now.settings, user.now.scoring) == before


def test_the_pointer_chooses_the_class_of_the_confusion_matrix(user):
    drawing = open_drawing(user, "confusion")
    before, centre = user.pixels("drawing").copy(), QPoint(drawing.width() // 2, 150)
    QTest.mouseMove(user.window.windowHandle(), drawing.mapTo(user.window, centre))
    user.wait()
    assert (user.pixels("drawing") != before).any()


def test_rotated_pairs_have_the_areas_of_their_polygons(user):
    open_drawing(user, "rotated")
    user.choose("overlap", "IoU")
    assert user.now.result.matches.missed.sum() == 0
    result, others = user.now.result, range(1, len(user.now.scene.boxes))
    polygons = shapely.polygons(result.dataset.candidates.corners)
    areas = [pair_of(result.run, other, 0).shared for other in others]
    assert areas == pytest.approx(shapely.area(shapely.intersection(polygons[0], polygons[1:])))
    assert min(areas) == 0 < max(areas)


@pytest.mark.parametrize(("scores", "eval_cap"), [((0.9, 0.9), 100), ((0.8, 0.9), 1)])
def test_the_ten_curves_give_cocos_ap_with_equal_scores_and_under_a_cap(user, scores, eval_cap):
    boxes = tuple(map(SceneBox, (LEFT, RIGHT), scores))
    scene = Scene(boxes=boxes, objects=(SceneObject(LEFT),))
    expected = nv.evaluate(scene.dataset(), eval_cap=eval_cap).metrics["AP"]
    assert picture_of("map", scene, eval_cap=eval_cap).description.endswith(f"= {expected:.3f}")


def test_the_area_leaves_out_the_objects_of_classes_that_do_not_count(user):
    assert "(1) / 1 = 1.0000" in picture_of("ranking", PETS, [1]).description


def test_the_costs_name_only_the_objects_that_count(user):
    svg = picture_of("one-to-one", PETS, [1]).svg
    assert "dog 1" in svg and "cat 1" not in svg


def test_nothing_is_matched_and_drawn_if_no_object_counts(user):
    for show in NEED_OBJECTS:
        assert picture_of(show, PETS, [2]) is None, show
    lesson = replace(DRAWN["one-to-one"], scene=PETS, settings=nv.Settings(only_classes=[2]))
    user.window.commands.navigator.open_lesson(lesson)
    user.wait()
    assert user.now.message is None and not formulas(user)
