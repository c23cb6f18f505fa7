import csv
import re
from dataclasses import replace

import pytest
from PySide6.QtCore import QPointF, Qt
from PySide6.QtGui import QGuiApplication
from PySide6.QtTest import QTest

import nmsviewer as nv
from nmsviewer.gui.state.results import Selection
from nmsviewer.model import METHODS
from tests.gui.test_controls import PAIR


def test_a_click_on_the_heat_map_sets_the_sliders_to_the_cell_it_described(user):
    user.tab("Tune")
    plot = user.find("heat map")
    at = plot.mapFromScene(plot.plotItem.vb.mapViewToScene(QPointF(60.5, 13.5)))
    QTest.mouseMove(user.window.windowHandle(), plot.viewport().mapTo(user.window, at))
    QTest.mouseClick(plot.viewport(), Qt.LeftButton, pos=at)
    user.wait()
    assert (user.now.settings.score, user.now.settings.iou) == (0.6, 0.7)
    assert user.read("heat readout") == f"{user.read('F1')} at score 0.60, NMS IoU 0.70"


@pytest.mark.parametrize("leaves_by", ["mouse", "keys"])
def test_the_heat_maps_heading_forgets_a_cell_that_the_pointer_has_left(user, leaves_by):
    user.tab("Tune")
    plot, window = user.find("heat map"), user.window
    QTest.mouseMove(window.windowHandle(), plot.mapTo(window, plot.rect().center()))
    assert not user.read("heat readout").startswith("★")
    if leaves_by == "keys":
        user.menu("Photo")
    menu = user.find("class filter")
    QTest.mouseMove(window.windowHandle(), menu.mapTo(window, menu.rect().center()))
    user.choose("class filter", "lime")
    user.menu("Tune")
    assert user.read("heat readout").startswith("★ Best")


def test_tuning_reaches_the_best_cell_and_can_be_undone(user):
    user.tab("Tune")
    before, best = user.read("F1"), re.search(r"Best (\S+)", user.read("heat readout"))[1]
    user.press("tune")
    assert user.read("F1") == best > before
    assert "too few" in user.read("tuning").lower()
    user.menu("Undo")
    assert user.read("F1") == before


def test_a_floor_that_cannot_be_met_changes_nothing(launch):
    user = launch(settings=nv.Settings(max_det=1))
    user.tab("Tune")
    user.choose("goal", "Recall at least")
    user.press("tune")
    assert "Nothing was changed" in user.read("verdict")
    assert user.now.settings == nv.Settings(max_det=1)


def test_the_tables_agree_with_evaluate_and_save_as_csv(user, tmp_path):
    metrics = nv.evaluate(user.now.dataset).metrics
    user.tab("Tune")
    user.tab("By Class")
    assert sum(int(row[2]) for row in user.rows("per class")) == metrics["tp"]
    user.tab("AP and AR")
    user.answer(tmp_path / "metrics.csv")
    user.press("save as csv")
    with (tmp_path / "metrics.csv").open(encoding="utf-8-sig") as file:
        saved = {row["Metric"]: row["All scores"] for row in csv.DictReader(file)}
    assert (len(saved), float(saved["AP75"])) == (12, metrics["AP75"])


def test_a_row_of_the_variants_applies_its_settings(user):
    user.tab("Tune")
    user.tab("Variants")
    user.press("try every variant")
    rows = user.rows("variants")
    assert len(rows) == len(METHODS) + 3 and rows[-1][0] == "Classes: Cross-class"
    user.click_row("variants", 3)
    assert (user.find("method").currentText(), user.read("F1")) == (rows[3][0], rows[3][4])


def test_exported_code_follows_the_settings(user):
    user.menu("Settings as Code")
    user.choose("target", "OpenCV")
    user.slide("iou", 0.437)
    user.press("copy")
    assert "0.437" in QGuiApplication.clipboard().text()
    user.choose("method", "Weighted fusion")
    assert "cannot express" in user.read("export notes")


def test_tuning_and_its_tables_obey_the_class_menu(user):
    user.choose("class filter", "lime")
    user.tab("Tune")
    best = re.search(r"Best (\S+)", user.read("heat readout"))[1]
    user.press("tune")
    lime = nv.evaluate(user.now.loaded, replace(user.now.settings, only_classes=["lime"])).metrics
    assert user.read("F1") == best == user.rows("before and after")[-1][-1] == f"{lime['F1']:.3f}"
    user.tab("AP and AR")
    assert user.rows("summary")[0][2] == user.read("AP") == f"{lime['AP']:.3f}"
    user.tab("Variants")
    user.press("try every variant")
    user.click_row("variants", 0)
    assert user.read("F1") == user.rows("variants")[0][4]


def test_while_comparing_remedies_stay_to_be_tried_in_turn(launch):
    user = launch(PAIR)
    user.window.state.set(selected=Selection("object", 1))
    user.wait()
    offered = user.read("remedy")
    user.menu("Compare")
    user.press("apply")
    assert user.now.settings != user.now.baseline
    assert user.read("remedy") == offered
