import sys
from functools import partial
from threading import Event

import numpy as np
import pytest
from PIL import Image
from PySide6.QtCore import Qt
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QComboBox, QLineEdit, QMessageBox, QSpinBox

from nmsviewer.inference.onnx_model import OnnxModel
from tests.inference.test_detect import NAMES, tiny_model
from tests.inference.test_recognition import MODELS


@pytest.fixture
def form(user, tmp_path):
    """The Open sheet, filled in for an image of a red square."""
    image = Image.new("RGB", (128, 128))
    image.paste((255, 0, 0), (32, 0, 64, 32))
    image.save(tmp_path / "square.png")
    tiny_model(tmp_path / "tiny.onnx", "yolov8", NAMES)
    user.menu("Open…")
    user.fill("photos", tmp_path / "square.png")
    user.fill("model or candidates", tmp_path / "tiny.onnx")
    user.fill("save candidates in", tmp_path / "out")
    return user.dialog


def test_what_a_model_finds_is_opened(user, form):
    assert not user.find("open").isEnabled()
    user.press("detect")
    assert "forward pass" in user.read("detection")
    assert "the best 1 of" in user.read("preview caption")
    user.press("open")
    assert user.now.result.outcome.boxes.tolist() == [[32, 0, 64, 32]]
    assert user.now.result.title_of(0) == "red 0.90"


@pytest.mark.parametrize("way", ["Run a Model", "File of Candidates"])
def test_a_second_model_of_the_same_name_becomes_a_in_a_folder_of_its_own(
    user, form, tmp_path, way
):
    form.findChild(QLineEdit, "save candidates in").clear()
    user.press("detect")
    user.press("open")
    (tmp_path / "old").mkdir()
    tiny_model(old := tmp_path / "old" / "tiny.onnx", "yolov8", NAMES)
    user.other_model(way, old)
    if way == "Run a Model":
        user.fill("model or candidates", old)
    user.press("detect")
    user.press("open")
    assert user.read("side a").startswith("old-tiny-")
    assert not user.read("side b").startswith("old-tiny-")


def test_checkpoints_of_one_name_are_offered_a_folder_each(user, form, tmp_path):
    form.findChild(QLineEdit, "save candidates in").clear()
    for run in ("run1", "run2", "elsewhere/run1", "run1"):
        if not (model := tmp_path / run / "weights" / "best.onnx").exists():
            model.parent.mkdir(parents=True)
            tiny_model(model, "yolov8", NAMES)
        user.fill("model or candidates", model)
        user.press("detect")
    folders = sorted(file.parent.name for file in tmp_path.glob("square-candidates/*/square.npz"))
    assert [name[:-6] for name in folders] == ["run1-best-", "run1-best-", "run2-best-"]


@pytest.mark.parametrize("answer", [QMessageBox.Yes, QMessageBox.No])
def test_other_files_are_replaced_only_after_a_yes(user, form, tmp_path, answer):
    (tmp_path / "out").mkdir()
    np.savez(file := tmp_path / "out" / "square.npz", boxes=[[0, 0, 9, 9]])
    asked = user.reply(answer)
    user.press("detect")
    assert len(asked) == 1
    assert ("scores" in np.load(file)) == (answer == QMessageBox.Yes)


def test_an_unknown_model_has_its_example_behind_a_button(user, form, qapp):
    user.fill("model or candidates", MODELS / "per-level-heads.onnx")
    user.press("detect")
    assert "not those of a known head" in user.read("detection")
    assert "import" not in user.read("detection")
    user.press("copy example")
    assert qapp.clipboard().text().startswith("import cv2")


def test_the_chosen_preparation_is_used(user, form):
    form.findChild(QComboBox, "colour order").setCurrentText("BGR")
    user.press("detect")
    user.press("open")
    assert user.now.result.title_of(0) == "blue 0.90"


def test_tiles_are_recorded(user, form, tmp_path):
    form.findChild(QSpinBox, "tile").setValue(100)
    user.press("detect")
    assert len(np.load(tmp_path / "out" / "square.npz")["tiles"]) == 5


@pytest.mark.parametrize("answer", [QMessageBox.Yes, QMessageBox.No])
def test_a_checkpoint_is_loaded_only_after_a_yes(user, form, tmp_path, monkeypatch, answer):
    monkeypatch.setitem(sys.modules, "ultralytics", None)
    (model := tmp_path / "best.pt").touch()
    user.fill("model or candidates", model)
    asked = user.reply(answer)
    user.press("detect")
    assert len(asked) == 1
    assert user.sees("detection") == (answer == QMessageBox.Yes)
    assert answer == QMessageBox.No or "pip install ultralytics" in user.read("detection")


@pytest.mark.parametrize("way", ["button", "escape", "closing"])
def test_cancelling_does_not_wait_for_the_model(user, form, tmp_path, monkeypatch, way):
    entered, released, forward = Event(), Event(), OnnxModel.forward

    def slow(*arguments):
        entered.set()
        released.wait(20)
        return forward(*arguments)

    monkeypatch.setattr(OnnxModel, "forward", slow)
    before = user.now.dataset
    user.find("detect").click()
    assert entered.wait(20)
    escape = partial(QTest.keyClick, form, Qt.Key_Escape)
    {"button": user.find("stop").click, "escape": escape, "closing": form.close}[way]()
    assert form.isVisible() == (way != "closing")
    assert user.window.busy
    released.set()
    user.wait()
    assert user.now.dataset is before
    assert not (tmp_path / "out").exists()
