from dataclasses import replace

import numpy as np
import pytest
from pyqtgraph import PlotCurveItem
from PySide6.QtCore import QPoint, Qt
from PySide6.QtGui import QColor
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QWidget

import nmsviewer as nv
from nmsviewer.gui.panels.panel import Panel
from nmsviewer.gui.state.store import State
from nmsviewer.model import METHODS
from nmsviewer.present import looks
from tests.scenes import dataset_of

# Two people at IoU 0.6, each with a perfect box, and a false box of another class on the first.
PAIR = dataset_of(
    (
        [[0, 0, 100, 200, 0.9, 0], [25, 0, 125, 200, 0.8, 0], [2, 2, 98, 190, 0.4, 1]],
        [[0, 0, 100, 200, 0], [25, 0, 125, 200, 0]],
    )
)


def test_the_iou_slider_moves_the_boxes_the_metrics_and_the_curve(launch):
    user = launch(PAIR)
    assert (user.read("recall"), user.read("AP")) == ("0.500", "0.505")
    assert user.count_pixels(looks.MISSED) > 0
    curve = user.pixels("pr curve")

    user.slide("iou", 0.7)
    assert (user.read("recall"), user.read("AP")) == ("1.000", "1.000")
    assert user.count_pixels(looks.MISSED) == 0
    assert "3 kept" in user.read("funnel")
    assert not np.array_equal(user.pixels("pr curve"), curve)


def test_the_canvas_follows_during_a_drag_which_undoes_as_one_step(user):
    slider, kept = user.slider("score"), []
    QTest.mousePress(slider, Qt.LeftButton, pos=QPoint(20, slider.height() // 2))
    for x in (60, slider.width() - 22, slider.width() - 12):
        QTest.mouseMove(slider, QPoint(x, slider.height() // 2))
        user.wait()
        kept.append(len(user.now.result.outcome.keep))
    QTest.mouseRelease(slider, Qt.LeftButton)
    assert kept[0] > kept[1] > kept[2]

    dragged = user.now.settings
    user.menu("Undo")
    assert user.now.settings == nv.Settings()
    assert not user.action("Undo").isEnabled()
    user.menu("Redo")
    assert user.now.settings == dragged


@pytest.mark.parametrize("typed", ["0.001", "0,001"])
def test_a_threshold_can_be_typed_exactly(user, typed):
    user.type("score value", typed)
    assert user.now.settings.score == 0.001
    assert user.find("score value").text() == "0.001"


def test_the_score_slider_runs_no_nms_where_a_prefix_suffices(user):
    user.slide("score", 0.1)
    for score in (0.9, 0.02):
        user.slide("score", score)
        candidates = user.now.current.candidates
        expected = nv.suppress(
            candidates.boxes, candidates.scores, candidates.labels, user.now.settings
        )
        assert user.now.result.reused
        assert np.array_equal(user.now.result.outcome.fate, expected.fate)


def test_each_variant_shows_what_evaluate_gives_and_only_its_own_controls(user):
    for method in METHODS.values():
        user.choose("method", method.title)
        expected = nv.evaluate(user.now.dataset, nv.Settings(method=method.name)).metrics
        assert user.read("AP") == f"{expected['AP']:.3f}"
        for name in ("iou", "sigma", "beta"):
            assert (user.sees(name) and user.find(name).isEnabled()) == (name in method.parameters)


def test_classes_compete_when_the_menu_says_so(launch):
    user = launch(PAIR)
    assert user.read("show false") == "1 false positive"
    assert user.count_pixels(looks.FALSE_POSITIVE) > 0
    user.choose("classes", "Cross-class")
    assert user.count_pixels(looks.FALSE_POSITIVE) == 0
    user.slide("cross_iou", 0.95)
    assert user.read("show false") == "1 false positive"


def test_metrics_for_one_image_one_class_and_another_protocol(user):
    user.menu("Next Image")
    user.choose("scope", "This image")
    user.choose("class filter", "lime")
    user.press("more")
    user.choose("protocol", "VOC")
    user.type("match_iou", "0.8")
    dataset = user.now.dataset
    per_class = nv.evaluate(dataset.image(1), protocol="voc", match_iou=0.8).per_class
    assert user.read("AP") == f"{per_class['AP'][dataset.classes.names.index('lime')]:.3f}"


def test_a_preset_shows_what_it_sets_out_of_sight_and_reset_clears_it(user):
    user.menu("Ultralytics predict")
    assert "at most 300 boxes" in user.read("more in force")
    user.press("more")
    user.type("max_det", "3")
    assert "3 kept" in user.read("funnel")
    user.menu("Reset Settings")
    assert user.now.settings == nv.Settings()


def test_a_preset_leaves_the_classes_that_count(launch):
    user = launch(settings=nv.Settings(only_classes=[2]))
    user.menu("Ultralytics predict")
    assert (user.now.settings.max_det, [*user.now.settings.only_classes]) == (300, [2])


def test_choosing_a_class_or_hiding_a_layer_removes_boxes(launch):
    user = launch(PAIR)
    assert user.count_pixels(looks.FALSE_POSITIVE) > 0
    user.choose("class filter", "class 0")
    assert user.count_pixels(looks.FALSE_POSITIVE) == 0
    assert user.count_pixels(looks.TRUE_POSITIVE) > 0
    for layer in ("kept", "suppressed"):
        user.press(f"show {layer}")
    assert user.count_pixels(looks.TRUE_POSITIVE) == 0


def test_thresholds_and_groups_by_class(launch):
    user = launch(PAIR)
    user.menu("Thresholds by Class")
    user.type_in_cell("class thresholds", 0, 3, "0,7")
    user.type_in_cell("class thresholds", 0, 4, "People")
    user.type_in_cell("class thresholds", 1, 4, "people")
    assert [row[3:] for row in user.rows("class thresholds")] == [
        ["0.70", "People"],
        ["", "people"],
    ]
    assert user.now.settings == nv.Settings(class_iou={0: 0.7}, groups=[[0, 1]])
    assert user.read("counts") == "Kept 2 = TP 2 + FP 0 + ignored 0"

    user.type_in_cell("class thresholds", 1, 2, "high")
    assert "not a number" in user.read("class problem")


def test_it_works_without_ground_truth(launch):
    user = launch(replace(PAIR, truth=None))
    assert not user.sees("AP")
    user.tab("Boxes")
    assert [row[3] for row in user.rows("candidates")] == ["kept", "suppressed", "kept"]


def test_settings_that_cannot_run_give_a_message_that_goes_with_them(launch):
    user = launch(
        dataset_of(([[0, 0, 9, 9, -1, 0], [0, 0, 9, 9, 3, 0]], [])), settings=nv.Settings(score=-2)
    )
    user.choose("method", "Soft, linear")
    assert "negative" in user.read("message")
    user.choose("method", "Standard")
    assert not user.sees("message")
    assert "1 kept" in user.read("funnel")


def test_the_list_starts_scrolled_to_the_image_on_show(launch):
    user = launch(dataset_of(*[([[0, 0, 9, 9, 0.9, 0]], [])] * 99), image=70)
    user.tab("Images")
    images = user.find("images")
    assert images.viewport().rect().contains(images.visualRect(images.model().index(70, 0)))


def test_a_classs_own_score_fades_the_curves_of_both_a_and_b(launch):
    settings = nv.Settings(iou=0.7, class_score={0: 0.85})
    user = launch(PAIR, settings=settings, baseline=settings)
    user.choose("class filter", "class 0")
    curves = [item for item in user.find("pr curve").items() if isinstance(item, PlotCurveItem)]
    for colour in (user.now.theme.second, user.now.theme.accent):
        [solid] = [curve for curve in curves if curve.opts["pen"].color() == QColor(colour)]
        solid_recall, _ = solid.getData()
        assert solid_recall.max() == 0.5  # the second person scores 0.8


def test_watching_a_name_that_is_no_field_is_refused(qapp):
    state = State()
    for watch in (state.watch, Panel(state).follow):
        with pytest.raises(ValueError, match="'setings'"):
            watch(print, "scoring", "setings")


def test_more_unfolds_to_its_full_height_and_hides_its_controls_again(user):
    assert not user.sees("clip")
    for _ in range(2):
        user.press("more")
        content = user.find("clip").parentWidget()
        assert content.parentWidget().maximumHeight() >= content.sizeHint().height()
        user.press("more")
        assert not user.sees("clip")


def test_a_number_goes_on_after_a_visit_to_another_window_and_a_click_replaces_it(user, qtbot):
    def activate(window):
        window.activateWindow()
        qtbot.waitUntil(window.isActiveWindow)
        user.wait()

    box, other = user.find("iou value"), QWidget()
    qtbot.addWidget(other)
    activate(user.window)
    QTest.mouseClick(box.lineEdit(), Qt.LeftButton)
    user.wait()
    QTest.keyClicks(box, "0.4")
    other.show()
    activate(other)
    activate(user.window)
    user.key(Qt.Key_5, Qt.Key_Return)
    assert user.now.settings.iou == 0.45
