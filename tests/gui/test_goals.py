"""The goals of the Tune workspace, on generated data."""

import numpy as np
import pytest
from PySide6.QtCore import QPointF, Qt
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QApplication

import nmsviewer as nv
from nmsviewer.model import Goal

FLOOR = "Precision at least"


def generated(images=40):
    """Classes 2 and 5, of which 5 has the more confident false positives."""
    random, found, truth = np.random.default_rng(3), {}, {}
    for image in range(images):
        corners = np.array([[60.0 * k, 0] for k in range(14)])
        boxes, labels = np.hstack([corners, corners + 40]), np.tile([2, 5], 7)
        real = np.arange(14) < random.integers(3, 11)
        scores = np.where(real, random.uniform(0.3, 1, 14), random.uniform(0, labels / 7))
        found[f"{image:02}"] = {"boxes": boxes, "scores": scores, "labels": labels}
        truth[f"{image:02}"] = {"boxes": boxes[real], "labels": labels[real]}
    return nv.load(found, truth=truth)


@pytest.fixture
def user(launch):
    user = launch(generated(), settings=nv.Settings())
    user.tab("Tune")
    return user


def star(user):
    return user.find("heat map").star.settings


def test_the_star_is_where_tuning_goes_for_each_goal(user):
    def check(**goal):
        start, marked = user.now.settings, star(user)
        user.press("tune")
        assert user.now.settings == nv.tune(user.now.loaded, start, **goal).settings
        assert marked == user.now.settings
        return marked.score

    assert not user.sees("floor")
    user.choose("goal", FLOOR)
    sure = check(min_precision=0.9)
    assert "95% confidence" in user.read("heat key")
    user.press("hold on new images")
    assert check(min_precision=0.9, confidence=None) < sure
    user.press("tune per class")
    promised = user.read("heat readout")
    check(min_precision=0.9, confidence=None, per_class=True)
    assert promised.startswith(f"★ Best {user.read('recall')} ") and "by class" in promised
    user.choose("goal", "Least count error")
    assert user.find("heat metric").currentText() == "Count error"
    check(count=True)


def test_the_cells_that_miss_the_floor_are_grey(user):
    def is_grey(score):
        plot = user.find("heat map")
        at = plot.mapFromScene(plot.plotItem.vb.mapViewToScene(QPointF(100 * score + 0.5, 3.5)))
        return np.ptp(user.pixels("heat map")[at.y(), at.x()]) < 40

    assert not is_grey(0.2)
    user.choose("goal", FLOOR)
    user.press("hold on new images")
    for score in (0.2, 0.8):
        precision = nv.evaluate(user.now.loaded, nv.Settings(score=score)).metrics["precision"]
        assert is_grey(score) == (precision < 0.9) == (score == 0.2)


def test_the_colour_bar_has_numbers_where_few_cells_meet_the_floor(launch):
    user = launch(goal=Goal(min_precision=0.9))
    user.tab("Tune")
    margin = user.pixels("heat map")[:, -30:].astype(int)
    lettered = (np.abs(margin - margin[0, -1]).max(axis=2) > 60).any(axis=1)
    assert lettered.sum() > 20


def test_a_floor_in_every_class_lists_their_thresholds(user):
    user.choose("goal", FLOOR)
    user.type("floor", "0.8")
    user.press("each class")
    user.press("tune")
    settings = user.now.settings
    listed = {row[0]: float(row[1]) for row in user.rows("class thresholds")}
    names = dict(zip(user.now.loaded.classes.ids, user.now.loaded.classes.names, strict=True))
    assert listed == {names[id]: score for id, score in settings.class_score.items()} != {}
    assert (nv.evaluate(user.now.loaded, settings).per_class["precision"] >= 0.8).all()


def test_a_floor_that_cannot_be_promised_is_said_first(launch):
    user = launch(generated(4))
    user.tab("Tune")
    user.choose("goal", FLOOR)
    assert user.read("heat readout") == "No thresholds meet the floor."
    user.press("tune")
    assert user.read("verdict").startswith("There are too few images to promise")
    assert user.now.settings == nv.Settings()
    assert "clear “On new images too”" in user.read("verdict")
    user.press("hold on new images")
    user.press("tune")
    assert f"{user.now.settings.score:.2f}" == user.rows("before and after")[0][2] != "0.25"


def test_a_point_of_the_counts_opens_its_image(user):
    dataset = user.now.loaded
    objects = np.diff(dataset.truth.offsets)
    boxes = np.add.reduceat(dataset.candidates.scores > 0.25, dataset.candidates.offsets[:-1])
    user.tab("Counts")
    assert f"Count error {np.abs(boxes - objects).mean():.3f}" in user.read("count readout")
    plot, point = user.find("count plot"), (objects[7], boxes[7])
    at = plot.mapFromScene(plot.plotItem.vb.mapViewToScene(QPointF(*map(float, point))))
    QTest.mouseMove(user.window.windowHandle(), plot.viewport().mapTo(user.window, at))
    QTest.mouseClick(plot.viewport(), Qt.LeftButton, pos=at)
    user.wait()
    assert user.now.workspace == "photo"
    assert (objects[user.now.image], boxes[user.now.image]) == point


def test_variants_that_keep_the_same_boxes_are_within_noise(user):
    user.tab("Variants")
    user.press("try every variant")
    verdicts = {row[0]: row[7] for row in user.rows("variants")}
    assert verdicts.pop("Standard") == "current"
    assert set(verdicts.values()) == {"within noise"}  # no two boxes overlap


def test_the_class_in_the_menu_is_the_only_one_exported(user):
    user.choose("class filter", user.now.loaded.classes.names[1])
    user.press("tune")
    user.menu("Settings as Code")
    user.choose("target", "OpenCV")
    code = user.find("code").toPlainText()
    assert "ONLY_CLASSES = [\n    5," in code and f"SCORE = {user.now.settings.score}" in code


def test_limits_combine_and_a_miss_has_a_cost(user):
    user.choose("goal", "FP per image at most")
    user.type("floor", "1.5")
    user.press("also min_recall")
    user.type("min_recall", "0.5")
    assert user.read("edit goal") == "2 limits"
    assert "misses the limit of 1.5 FP per image" in user.read("standing")
    marked = star(user)
    user.press("tune")
    expected = nv.tune(user.now.loaded, nv.Settings(), max_fp_per_image=1.5, min_recall=0.5)
    assert marked == user.now.settings == expected.settings
    assert "That meets" in user.read("standing")

    user.choose("goal", "Least cost; a miss is worth")
    assert user.find("heat metric").currentText() == "Cost per image"
    user.press("tune")
    tuned = nv.tune(user.now.loaded, expected.settings, miss_cost=3)
    assert user.read("standing") == f"The cost per image is {tuned.metrics['cost']:.3f}."


def test_the_report_is_of_the_class_in_the_menu(user, tmp_path):
    user.choose("class filter", user.now.loaded.classes.names[1])
    user.choose("goal", FLOOR)
    user.press("hold on new images")
    user.press("tune")
    user.menu("Report…", tmp_path / "report.html")
    verdict = (tmp_path / "report.html").read_text(encoding="utf-8").partition("<h2")[0]
    assert user.read("precision") in verdict and user.read("recall") in verdict


def test_the_variants_fit_a_small_screen(user):
    user.window.resize(1350, 720)
    user.tab("Variants")
    user.press("try every variant")
    table = user.find("variants")
    for view, column in (("Gain", 7), ("AP and time", 9)):
        user.choose("variant columns", view)
        assert not table.isColumnHidden(column)
        assert table.horizontalScrollBar().maximum() == 0
        assert table.columnWidth(0) >= table.sizeHintForColumn(0)


def test_a_goal_chosen_with_the_mouse_takes_the_number_typed_next(launch, qtbot):
    user = launch(workspace="tune")
    menu = user.find("goal")
    menu.showPopup()
    entry = menu.model().index(menu.findData("min_precision"), 0)
    qtbot.wait(QApplication.doubleClickInterval())  # or the menu takes it for its opening click
    QTest.mouseClick(
        menu.view().viewport(), Qt.LeftButton, pos=menu.view().visualRect(entry).center()
    )
    QTest.keyClicks(user.window.focusWidget(), "0.85\r")
    assert user.now.goal.min_precision == 0.85
