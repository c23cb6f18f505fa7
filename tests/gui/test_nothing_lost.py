"""Unsaved work, files in the way, and ways to get stuck."""

import shutil
import threading
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from threading import Event
from unittest.mock import Mock
from xml.etree import ElementTree

import pytest
from PIL import Image
from PySide6.QtGui import QCloseEvent
from PySide6.QtWidgets import QApplication, QMessageBox

import nmsviewer as nv
from nmsviewer.gui.state import opened
from nmsviewer.io import from_arrays
from nmsviewer.io.common.files import sample_source
from nmsviewer.io.project import Against, Project, open_project, save_project
from nmsviewer.model import Goal, Scoring, Source
from nmsviewer.model.dataset import Mark

MARKS = frozenset({Mark("1-citrus.jpg", "wrong_label", "lime", (1.5, 2.0, 30.0, 40.0))})


@pytest.fixture
def source(tmp_path):
    folder = shutil.copytree(sample_source().truth.parent, tmp_path / "data")
    return Source(candidates=folder / "candidates", truth=folder / "truth.json")


def test_unsaved_settings_are_not_lost_by_opening_or_quitting(launch, source, tmp_path):
    user = launch(source)
    asked = user.reply(QMessageBox.Cancel)
    assert not user.window.isWindowModified()
    user.slide("iou", 0.6)
    assert user.window.isWindowModified()
    user.menu("Open the Sample")
    user.tab("Learn")
    user.menu("Quit")
    assert (len(asked), user.window.state.work.loaded.source) == (2, source)

    user.reply(QMessageBox.Save)
    user.menu("Quit")  # the file dialog is cancelled
    user.menu("Quit", source.truth)  # an input, which is refused
    assert user.window.isVisible()
    user.menu("Quit", tmp_path / "work.json")
    assert not user.window.isVisible()
    assert open_project(tmp_path / "work.json").settings.iou == 0.6


ROUTES = {
    "close button": lambda window: QApplication.sendEvent(window.windowHandle(), QCloseEvent()),
    "close": lambda window: window.close(),
}


@pytest.mark.parametrize("route", ROUTES)
def test_closing_asks_and_saves(launch, source, tmp_path, route):
    user = launch(source)
    asked = user.reply(QMessageBox.Cancel)
    user.slide("iou", 0.6)
    ROUTES[route](user.window)
    user.wait()
    assert (len(asked), user.window.isVisible()) == (1, True)

    asked = user.reply(QMessageBox.Save)
    user.answer(tmp_path / "work.json")
    ROUTES[route](user.window)
    assert (len(asked), user.window.isVisible()) == (1, False)
    assert open_project(tmp_path / "work.json").settings.iou == 0.6


@pytest.mark.parametrize(
    ("may_ask", "answer", "stopped"),
    [(True, QMessageBox.Cancel, True), (True, QMessageBox.Discard, False), (False, None, True)],
)
def test_logging_out_waits_for_unsaved_work(launch, source, may_ask, answer, stopped):
    user = launch(source)
    manager = Mock(allowsInteraction=lambda: may_ask)  # Python cannot make a QSessionManager
    user.window.commit_data(manager)
    assert not manager.cancel.called

    user.slide("iou", 0.6)
    asked = user.reply(answer)
    user.window.commit_data(manager)
    assert manager.cancel.called == stopped
    if not stopped:
        assert user.window.close()
    assert len(asked) == may_ask


@pytest.fixture
def project(source, tmp_path):
    """A project with every kind of work in it, and a copy of its model as the baseline."""
    baseline = shutil.copytree(source.candidates, tmp_path / "baseline")
    settings = nv.Settings(iou=0.6, class_score={"lime": 0.4}, only_classes=["lime", "orange"])
    against = Against(replace(source, candidates=baseline), replace(settings, iou=0.3))
    work = {"marks": MARKS, "goal": Goal(min_precision=0.8), "against": against}
    save_project(tmp_path / "work.json", Project(source, settings, Scoring(), **work))
    return tmp_path / "work.json"


@pytest.mark.parametrize(
    "gone", [["baseline"], ["candidates"], ["truth"], ["truth", "candidates", "baseline"]]
)
def test_a_project_opens_without_some_files_and_is_whole_once_they_are_found(
    user, source, project, tmp_path, gone
):
    user.drop(project)
    whole = user.read("F1"), user.read("F1 change"), user.now.settings, user.now.baseline
    places = vars(source) | {"baseline": tmp_path / "baseline"}
    moved = {part: places[part].rename(tmp_path / f"moved-{places[part].name}") for part in gone}

    user.drop(project)
    assert (user.now.marks, user.window.isWindowModified()) == (MARKS, False)
    for part in gone:
        assert str(places[part]) in user.read(f"missing {part}")
    user.menu("Save Project")
    assert user.read("status").startswith("Saved")

    user.drop(project)
    for part, path in moved.items():
        user.answer(path)
        user.press(f"find {part} folder" if path.is_dir() else f"find {part}")
        assert not user.sees(f"missing {part}")
    assert (user.read("F1"), user.read("F1 change"), user.now.settings, user.now.baseline) == whole
    assert (user.now.marks, user.now.goal.min_precision) == (MARKS, 0.8)
    assert user.window.isWindowModified()


def test_a_project_is_not_saved_over_what_has_taken_its_place(user, project):
    user.drop(project)
    project.write_text('{"notes": "mine"}')
    user.menu("Save Project")
    assert "work.json" in user.read("message")
    assert project.read_text() == '{"notes": "mine"}'


def test_a_suffix_that_the_dialog_did_not_see_replaces_nothing_unasked(user, tmp_path):
    (path := tmp_path / "mine.json").write_text("[1]")
    for answer in (QMessageBox.Cancel, QMessageBox.Yes):
        asked = user.reply(answer)
        user.menu("Save Settings", tmp_path / "mine")
        assert (len(asked), path.read_text() == "[1]") == (1, answer == QMessageBox.Cancel)


def test_marks_stay_as_truth_is_added_and_come_back_with_the_project(launch, source, tmp_path):
    user = launch(replace(source, truth=None))
    asked = user.reply(QMessageBox.Discard)
    user.window.state.edit(marks=MARKS)
    user.drop(source.truth)
    assert (user.now.marks, user.window.isWindowModified()) == (MARKS, True)
    user.menu("Save Project", tmp_path / "work.json")
    user.menu("Open the Sample")
    assert not user.now.marks
    user.drop(tmp_path / "work.json")
    assert (user.now.marks, user.window.isWindowModified(), asked) == (MARKS, False, [])


def test_looking_around_the_sample_and_a_lesson_asks_nothing(user):
    asked = user.reply(QMessageBox.Cancel)
    user.slide("iou", 0.6)
    user.tab("Learn")
    user.slide("score", 0.6)
    user.menu("Quit")
    assert (asked, user.window.isVisible()) == ([], False)


def test_labels_are_replaced_only_after_a_yes(user, tmp_path):
    (tmp_path / "labels").mkdir()
    label, mine = tmp_path / "labels" / "1-citrus.txt", "0 0.5 0.5 0.2 0.2\n"
    label.write_text(mine)
    for answer in (QMessageBox.Cancel, QMessageBox.Yes):
        asked = user.reply(answer)
        user.menu("Kept Boxes as YOLO", label.parent)
        assert (len(asked), label.read_text() == mine) == (1, answer == QMessageBox.Cancel)


def test_yolo_text_names_the_indices_that_it_chose(user, tmp_path):
    (tmp_path / "a.csv").write_text("image,class,score,x1,y1,x2,y2\na.png,cat,0.9,1,1,9,9\n")
    Image.new("RGB", (20, 20)).save(tmp_path / "a.png")
    user.drop(tmp_path / "a.png")
    user.menu("Kept Boxes as YOLO", tmp_path / "kept")
    assert (tmp_path / "kept" / "a.txt").read_text().startswith("0 ")
    assert (tmp_path / "kept" / "classes.txt").read_text() == "cat\n"


def test_a_control_character_leaves_an_svg_valid(launch, tmp_path):
    user = launch(from_arrays(None, [[0, 0, 99, 99]], [0.9], [0], names=["a\x01b"]))
    user.export_image(tmp_path / "a.svg")
    assert "b 0.90" in "".join(ElementTree.parse(tmp_path / "a.svg").getroot().itertext())


def test_show_refuses_another_thread():
    with ThreadPoolExecutor() as pool, pytest.raises(nv.InputError, match="main thread"):
        pool.submit(nv.show, None, [[0, 0, 9, 9]], [0.9]).result()


def test_closing_does_not_wait_for_a_load_that_is_stuck(user, source, monkeypatch):
    released, ended = Event(), Event()
    monkeypatch.setattr(opened, "load_asking", lambda _: (released.wait(30), ended.set()))
    user.window.commands.opener.open(source)
    user.window.close()
    assert not ended.is_set()
    released.set()
    for thread in threading.enumerate():
        if thread.name == "nmsviewer-worker":
            thread.join()
