"""File > Export > Report."""

import shlex
import shutil
from dataclasses import replace

import pytest

from nmsviewer.cli import main
from nmsviewer.gui.state.opened import Models
from nmsviewer.io import load
from nmsviewer.io.common.files import sample_source
from nmsviewer.model import Goal, Source
from tests.pages import Page, save_files


@pytest.fixture
def folder(tmp_path):
    return shutil.copytree(sample_source().truth.parent, tmp_path / "sample")


def assert_the_command_makes_it_again(path, folder, monkeypatch):
    page, before = Page(path), path.read_bytes()
    monkeypatch.chdir(folder)
    save_files(page, folder)
    assert main(shlex.split(page["again"].text)[1:]) == 0
    assert (folder / path.name).read_bytes() == before
    return page


def test_the_report_has_the_windows_settings(launch, tmp_path, folder, monkeypatch):
    user = launch()
    user.slide("score", 0.4)
    user.window.state.set(scoring=replace(user.now.scoring, match_iou=0.7))
    user.menu("Report…", tmp_path / "out.html")
    page = assert_the_command_makes_it_again(tmp_path / "out.html", folder, monkeypatch)
    assert "--score 0.4 --match-iou 0.7" in page.text("again")


def test_the_report_has_the_comparison(user, tmp_path, folder, monkeypatch):
    user.menu("Compare")
    user.slide("iou", 0.9)
    user.menu("Report…", tmp_path / "out.html")
    page = assert_the_command_makes_it_again(tmp_path / "out.html", folder, monkeypatch)
    assert [*page.table("section[@id='settings']//table")["NMS IoU"].values()] == ["0.50", "0.90"]


def test_the_report_has_the_goal_and_the_second_model(user, tmp_path, folder, monkeypatch):
    b = load(folder / "candidates", truth=folder / "truth.json", images=folder / "images")
    older = shutil.copytree(b.source.candidates, folder / "older")
    models = Models.load(Source(candidates=older), b)
    changes = {"baseline": user.now.settings, "goal": Goal(min_precision=0.9)}
    user.window.state.set(models=models, loaded=models.b, **changes)
    user.menu("Report…", tmp_path / "out.html")
    page = assert_the_command_makes_it_again(tmp_path / "out.html", folder, monkeypatch)
    assert "A older" in page.text("verdict") and "precision of 0.9" in page.text("verdict")


def test_a_lesson_is_exported_as_it_is_set(user, tmp_path):
    user.menu("Cut This View to the Sandbox")
    user.slide("iou", 0.65)
    user.menu("Lesson as a Page…", tmp_path / "out.html")
    (slider,) = Page(tmp_path / "out.html").all("input[@name='iou']")
    assert slider.get("data-texts").split()[int(slider.get("value"))] == "0.65"
