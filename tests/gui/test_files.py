import errno
import json
import os
import shutil
from xml.etree import ElementTree

import numpy as np
import pytest
from PIL import Image
from PySide6.QtCore import Qt
from PySide6.QtWidgets import QLabel, QMenu

import nmsviewer as nv
from nmsviewer.gui.state import opened
from nmsviewer.io import from_arrays
from nmsviewer.io.common.files import sample_source
from nmsviewer.model import Source
from nmsviewer.present.looks import PILE_COLOURS
from nmsviewer.runtime import task


@pytest.fixture
def folder(tmp_path):
    return shutil.copytree(sample_source().truth.parent, tmp_path / "data")


def source_in(folder):
    return Source(
        candidates=folder / "candidates", truth=folder / "truth.json", images=folder / "images"
    )


def submenu(user, title):
    menu = next(m for m in user.window.findChildren(QMenu) if m.title().replace("&", "") == title)
    menu.aboutToShow.emit()
    return menu.actions()


def test_images_candidates_and_truth_open_one_after_another(user, folder):
    for part, path in (
        ("photos", "images"),
        ("model or candidates", "candidates"),
        ("ground truth", "truth.json"),
    ):
        user.menu("Open…")
        user.fill(part, folder / path)
        user.press("open")
        assert user.sees("AP") == (part == "ground truth")
    assert user.now.loaded.source == source_in(folder)


def test_dropped_truth_joins_dropped_candidates(user, folder):
    expected = user.read("AP")
    user.drop(folder / "candidates")
    assert not user.sees("AP")
    user.drop(folder / "truth.json")
    assert user.read("AP") == expected


def test_a_bad_file_is_named_and_what_was_open_stays(launch, folder):
    user = launch(source_in(folder))
    before = user.now.dataset, user.read("funnel")
    (folder / "cut.json").write_text('{"images": [')
    user.menu("Open…", folder / "cut.json")
    user.press("saved file")
    assert "cut.json" in user.read("message")
    assert (user.now.dataset, user.read("funnel")) == before


def test_an_unexpected_error_is_shown_and_the_work_is_kept(user, folder, monkeypatch):
    user.slide("iou", 0.6)
    monkeypatch.setattr(opened, "load_asking", lambda _: 1 / 0)
    user.drop(folder)
    assert "ZeroDivisionError" in user.read("message")
    assert user.now.result.settings.iou == 0.6


def test_a_long_load_shows_progress_and_can_be_cancelled(user, folder, monkeypatch, qtbot):
    def endless(_):
        while True:
            task.report("Reading", 1, 2)

    monkeypatch.setattr(opened, "load_asking", endless)
    before = user.now.dataset
    user.window.commands.opener.open(folder)
    qtbot.waitUntil(lambda: user.sees("cancel") and "reading" in user.read("activity"))
    user.press("cancel")
    assert user.now.dataset is before
    assert not user.sees("cancel")


def test_an_image_that_vanished_leaves_its_boxes(launch, folder):
    user = launch(source_in(folder))
    user.now.dataset.images[1].path.unlink()
    user.menu("Next Image")
    assert user.now.dataset.images[1].name in user.now.background.problem
    assert any(map(user.count_pixels, PILE_COLOURS))


def test_a_project_comes_back_from_the_recent_files_of_a_new_window(launch, folder):
    user = launch(source_in(folder))
    user.slide("iou", 0.62)
    user.press("more")
    user.choose("protocol", "VOC")
    user.tab("Images")
    user.click_row("images", 2)
    user.menu("Save Project", folder / "work")
    user.menu("Dark")
    shown = user.read("AP")
    user.window.close()

    user = launch()
    submenu(user, "Open Recent")[0].trigger()
    user.wait()
    assert (user.now.settings.iou, user.now.image, user.read("AP")) == (0.62, 2, shown)
    assert user.window.windowTitle().startswith("work.json")


def test_saved_settings_open_onto_other_data(user, tmp_path):
    user.choose("method", "DIoU")
    user.menu("Save Settings", tmp_path / "settings.json")
    user.menu("Reset Settings")
    user.drop(tmp_path / "settings.json")
    assert user.find("method").currentText() == "DIoU"


def test_kept_boxes_are_exported_but_never_over_an_input(launch, folder):
    user = launch(source_in(folder))
    truth = (folder / "truth.json").read_bytes()
    user.menu("Kept Boxes as COCO", folder / "truth.json")
    assert "truth.json" in user.read("message")
    assert (folder / "truth.json").read_bytes() == truth
    user.menu("Kept Boxes as COCO", folder / "kept.json")
    kept = json.loads((folder / "kept.json").read_text())
    assert len(kept) == nv.evaluate(user.now.dataset).metrics["kept"]


def test_the_canvas_and_the_plots_are_saved_as_png_and_svg(user, tmp_path):
    user.export_image(tmp_path / "picture.svg")
    texts = [element.text or "" for element in ElementTree.parse(tmp_path / "picture.svg").iter()]
    assert any(text.startswith("+") for text in texts)
    for name in ("curve.png", "curve.svg"):
        user.answer(tmp_path / name)
        submenu(user, "Plot")[0].trigger()
        user.wait()
    assert "Recall" in (tmp_path / "curve.svg").read_text()
    accent = list(bytes.fromhex(user.now.theme.accent[1:]))
    assert (np.array(Image.open(tmp_path / "curve.png").convert("RGB")) == accent).all(axis=2).any()


def test_a_class_name_is_never_taken_for_markup(launch):
    name, box = "<b>x</b>", [0, 0, 50, 50]
    user = launch(
        from_arrays(None, [box, box], [0.9, 0.8], [0, 0], truth=[[*box, 0]], names=[name])
    )
    user.click_at(25, 25)
    assert name in user.read("explanation")
    for label in user.window.findChildren(QLabel):
        assert name not in label.text() or label.textFormat() == Qt.PlainText
    user.tab("Boxes")
    assert "&lt;b&gt;x" in user.find("candidates").model().index(0, 0).data(Qt.ToolTipRole)


def test_a_full_disk_is_reported_until_a_save_succeeds(user, tmp_path, monkeypatch):
    def full(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    path = tmp_path / "settings.json"
    user.menu("Save Settings", path)
    before = path.read_bytes()
    user.slide("iou", 0.6)
    with monkeypatch.context() as disk:
        disk.setattr(os, "fsync", full)
        user.menu("Save Settings", path)
    assert "No space left" in user.read("message")
    assert (user.read("status"), path.read_bytes()) == ("", before)
    user.menu("Save Settings", path)
    assert not user.sees("message")


def test_messages_name_the_windows_controls(user, tmp_path):
    np.savez(tmp_path / "a.npz", boxes=[[0, 0, 9, 9]], scores=[0.9])
    user.drop(tmp_path / "a.npz")
    assert not user.sees("message")
    user.menu("Kept Boxes as YOLO", tmp_path / "kept")
    assert user.read("message").endswith("“Image size” (File > Open).")
