"""Labelling images in the window, and keeping the labels."""

import json
import signal
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
from PIL import Image
from PySide6.QtCore import Qt
from PySide6.QtWidgets import QMessageBox

import nmsviewer as nv
from nmsviewer.cli import main
from nmsviewer.model import Source
from tests.gui import kinds

KEPT, FALSE = [20, 20, 80, 120], [300, 20, 360, 120]
FAINT, LOOSE = [120, 150, 180, 250], [100, 130, 200, 270]


@pytest.fixture
def source(tmp_path):
    """Three like photos, each with a right box, a false one, and two faint ones on one object."""
    for folder in ("images", "boxes"):
        (tmp_path / folder).mkdir()
    for name in "abc":
        Image.new("RGB", (400, 300), "grey").save(tmp_path / "images" / f"{name}.png")
        boxes, scores = [KEPT, FALSE, FAINT, LOOSE, KEPT], [0.9, 0.3, 0.1, 0.05, 0.02]
        np.savez(tmp_path / "boxes" / name, boxes=boxes, scores=scores, labels=[0, 0, 0, 0, 1])
    return Source(candidates=tmp_path / "boxes", images=tmp_path / "images")


@pytest.fixture
def user(launch, source):
    user = launch(source)
    user.press("start review")
    return user


def boxes(user):
    return [[round(x) for x in one.box] for one in user.now.annotations]


def label_rightly(user):
    user.hover(10, 290)  # a pointer that stays where it was sends no event
    user.hover(330, 70)
    user.key(Qt.Key_X)
    user.click_at(150, 200)
    user.key(Qt.Key_Return)


def test_a_click_takes_the_best_removed_candidate_and_another_the_next(user):
    assert boxes(user) == [KEPT, FALSE]
    for expected in (FAINT, LOOSE, FAINT):
        user.click_at(150, 200)
        assert boxes(user) == [KEPT, FALSE, expected]
    user.menu("Undo")
    assert boxes(user)[-1] == LOOSE


def test_keys_act_on_the_box_under_the_pointer(user):
    user.hover(50, 70)
    user.key(Qt.Key_C)
    user.hover(330, 70)
    user.key(Qt.Key_I)
    user.drag((250, 200), (300, 280))
    user.key(Qt.Key_Return)
    truth = user.now.dataset.truth
    assert truth.labels[~truth.ignored].tolist() == [1, 1]
    assert truth.boxes[~truth.ignored] == pytest.approx(
        np.array([KEPT, [250, 200, 300, 280]]), abs=1
    )
    assert truth.boxes[truth.ignored].tolist() == [FALSE, FALSE]


def test_only_finished_images_count_and_tuning_works_on_them(user):
    assert user.now.dataset.truth is None
    label_rightly(user)
    user.click_at(150, 200)
    assert len(user.now.dataset) == 1 and "2 objects in 1 image" in user.read("sureness")
    user.press("stop review")
    user.tab("Tune")
    user.press("tune")
    assert 0.05 <= user.now.settings.score < 0.1


def test_every_image_comes_up_once_and_undo_reopens_the_last(user):
    seen = []
    for _ in range(3):
        seen.append(user.now.current.images[0].name)
        label_rightly(user)
    assert sorted(seen) == ["a.png", "b.png", "c.png"] and not user.sees("image done")
    user.menu("Undo")
    assert (len(user.now.dataset), boxes(user)) == (2, [KEPT, FAINT])


def test_the_commands_obey_a_saved_project(user, tmp_path, capsys):
    label_rightly(user)
    project = tmp_path / "project.json"
    user.menu("Save Project", project)
    assert main(["eval", str(project), "--json"]) == 0
    metrics = json.loads(capsys.readouterr().out)["metrics"]
    assert [metrics[key] for key in ("tp", "fp", "fn")] == [1, 1, 1]
    assert main(["run", str(project), "-o", str(tmp_path / "kept.json")]) == 0
    assert len(json.loads((tmp_path / "kept.json").read_text())) == 2 * 3
    user.menu("Ground Truth as COCO", tmp_path / "truth.json")
    written = json.loads((tmp_path / "truth.json").read_text())
    assert [one["bbox"] for one in written["annotations"]] == [
        [20, 20, 60, 100],
        [120, 150, 60, 100],
    ]


def test_labels_are_unsaved_work_and_are_forgotten_once_given_up(user, launch, source):
    label_rightly(user)
    asked = user.reply(QMessageBox.Discard)
    user.window.commands.opener.open_sample()
    user.wait()
    assert len(asked) == 1
    user.drop(source.images, source.candidates)
    assert len(user.now.dataset) == 3 and not user.now.edits


@pytest.mark.parametrize("kind", [kinds.video, kinds.rotated_tiles])
def test_the_kept_boxes_of_frames_and_rotated_boxes_become_their_truth(launch, kind, tmp_path):
    (tmp_path / "data").mkdir()
    user = launch(replace(kind(tmp_path / "data")[0], truth=None))
    user.menu("Review Images")
    user.key(Qt.Key_Return, Qt.Key_Return)
    dataset = user.now.dataset
    metrics = nv.evaluate(dataset, user.now.settings, match_iou=0.99).metrics
    assert (len(dataset), metrics["F1"]) == (2, 1)
    assert dataset.truth.is_rotated == (kind is kinds.rotated_tiles)


KILLED_IN_A_REVIEW = """
import os, signal, sys
from pathlib import Path
from PySide6.QtCore import QSettings, Qt
from PySide6.QtTest import QTest
from nmsviewer.gui.app.application import open_window, wait_until_idle
from nmsviewer.gui.state.opened import open_source
from nmsviewer.model import Source

folder = Path(sys.argv[1])
QSettings.setPath(QSettings.IniFormat, QSettings.UserScope, str(folder / "config"))
source = Source(candidates=folder / "boxes", images=folder / "images")
window = open_window(open_source(source), remember=True)
wait_until_idle(window)
for key in (Qt.Key_R, Qt.Key_Return):
    QTest.keyClick(window.focusWidget() or window, key)
    wait_until_idle(window)
QTest.keyClick(window.focusWidget(), Qt.Key_Return)
os.kill(os.getpid(), signal.SIGKILL)
"""


@pytest.mark.skipif(not hasattr(signal, "SIGKILL"), reason="needs SIGKILL")
def test_a_killed_window_loses_no_finished_image(launch, source, tmp_path):
    killed = subprocess.run([sys.executable, "-c", KILLED_IN_A_REVIEW, tmp_path], timeout=120)
    assert killed.returncode == -signal.SIGKILL
    user = launch(source)
    assert user.now.dataset.truth.boxes.tolist() == [KEPT, FALSE] * 2
    assert user.window.isWindowModified()


def test_with_no_truth_the_gallery_holds_what_only_one_side_keeps(launch, source):
    user = launch(source, workspace="errors")
    user.menu("Compare")
    user.slide("score", 0.5)
    assert "only A keeps 3, and only B 0" in user.read("error summary")
    user.choose("error kind", "Differences")
    assert user.find("gallery").model().rowCount() == 3
    assert user.read("error explanation")


def test_an_unfinished_image_is_kept_and_saved_but_does_not_count(user, launch, tmp_path):
    user.click_at(150, 200)
    user.press("stop review")
    assert user.now.dataset.truth is None and user.window.isWindowModified()
    user.press("start review")
    user.drag((250, 200), (300, 280))
    assert len(boxes(user)) == 4
    user.menu("Save Project", tmp_path / "project.json")
    again = launch()
    again.drop(tmp_path / "project.json")
    again.press("start review")
    assert boxes(again)[:3] == [KEPT, FALSE, FAINT] and len(boxes(again)) == 4
    again.key(Qt.Key_Return)
    assert len(again.now.dataset.truth) == 4 and len(again.now.edits) == 1


def test_quitting_asks_about_an_unfinished_image(user):
    user.click_at(150, 200)
    asked = user.reply(QMessageBox.Cancel)
    assert not user.window.close() and len(asked) == 1


def test_images_accepted_as_they_came_settle_nothing(user):
    user.key(*[Qt.Key_Return] * 3)
    assert "nearly the model's own boxes" in user.read("sureness")


def test_a_truth_that_joins_later_says_that_it_takes_the_labels_place(user, tmp_path):
    label_rightly(user)
    rows = "".join(f"{name}.png,0,200,200,250,250\n" for name in "abc")
    (tmp_path / "truth.csv").write_text(f"image,class,x1,y1,x2,y2\n{rows}")
    user.drop(tmp_path / "truth.csv")
    assert len(user.now.dataset.truth) == 3 and len(user.now.edits) == 1
    assert "1 image that you labelled" in user.now.message.notices[-1].text


def test_comparing_keeps_the_unfinished_image(user):
    user.click_at(150, 200)
    user.menu("Compare")
    user.menu("Compare")
    user.menu("Review Images")
    assert boxes(user) == [KEPT, FALSE, FAINT]


def test_opening_another_model_keeps_the_unfinished_image(user, source):
    label_rightly(user)
    user.click_at(150, 200)
    user.tab("Tune")
    user.tab("Models")
    user.menu("Folder of Candidates", source.candidates)
    assert user.now.models and len(user.now.dataset) == 1
    user.menu("Compare")
    user.menu("Review Images")
    assert boxes(user) == [KEPT, FALSE, FAINT]


def test_a_review_starts_on_the_whole_image(launch, source):
    user = launch(source)
    user.menu("Zoom In")
    user.menu("Correct This Image")
    corners = user.on_screen(1, 1), user.on_screen(399, 299)
    assert all(map(user.find("canvas").rect().contains, corners))
