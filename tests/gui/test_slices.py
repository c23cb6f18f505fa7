"""The bar of images, the table by slice and the zone, judged by the Python API."""

import json
from dataclasses import replace

import pytest
from PySide6.QtCore import Qt

import nmsviewer as nv
from nmsviewer.io.project import open_project
from nmsviewer.model import Source
from nmsviewer.model.slices import selected
from tests.tuning.test_slices import CAMERAS, SIZE


def f1(dataset, *settings):
    return f"{nv.evaluate(dataset, *settings).metrics['F1']:.3f}"


def test_the_worst_slice_comes_first_and_a_click_goes_there(launch):
    user = launch(CAMERAS, workspace="tune")
    user.tab("Slices")
    slices = nv.evaluate(CAMERAS, by="prefix").slices
    order = sorted(slices, key=lambda name: slices[name]["F1"])
    rows = user.rows("slices")
    assert [(row[0], row[4]) for row in rows] == [(k, f"{slices[k]['F1']:.3f}") for k in order]
    user.click_row("slices", 0)
    worst = selected(CAMERAS, (("prefix", order[0]),))
    assert (user.find("scope").currentText(), user.read("F1")) == (order[0], f1(worst))
    assert user.rows("slices") == rows
    user.press("tune")
    assert f"{user.now.settings.score:.2f}" == rows[0][6]  # its own best score
    user.tab("Errors")
    assert user.read("missed total") == str(nv.evaluate(worst, user.now.settings).metrics["fn"])
    user.choose("scope", "All images")
    assert len(user.now.dataset) == 36


def test_the_slices_can_be_saved_only_once_there_are_some(launch, tmp_path):
    user = launch(CAMERAS, workspace="tune")
    user.tab("Slices")
    user.window.state.open(replace(CAMERAS))
    assert not user.find("save as csv").isEnabled()
    user.wait()
    user.answer(tmp_path / "slices.csv")
    user.press("save as csv")
    assert len((tmp_path / "slices.csv").read_text().splitlines()) == 1 + len(user.rows("slices"))


def test_a_limit_is_held_in_every_slice(launch):
    user = launch(CAMERAS, workspace="errors")
    user.press("edit goal")
    user.choose("goal", "FP per image at most")
    user.press("hold on new images")
    user.press("each slice")
    user.press("go to tune")
    goal = user.now.goal, user.now.scoring
    user.choose("scope", "cam1")
    assert "on the images with prefix=cam1" in user.read("standing")
    user.choose("scope", "All images")
    user.tab("Slices")
    over = [m["fp_per_image"] > 1 for m in nv.evaluate(CAMERAS, by="prefix").slices.values()]
    assert [row[1] for row in user.rows("slices")].count("missed") == sum(over) > 0
    user.choose("slice tag", "folder")
    assert len(user.rows("slices")) == 1 and (user.now.goal, user.now.scoring) == goal
    button = user.find("edit goal")
    assert button.text() == "≤ 1 FP per image, each slice"
    assert button.width() >= button.sizeHint().width()
    user.tab("Heat Map")
    assert "That misses the limit of 1 FP per image: cam" in user.read("standing")
    user.press("tune")
    tuned = nv.tune(CAMERAS, max_fp_per_image=1, confidence=None, by="prefix")
    assert user.now.settings == tuned.settings == user.find("heat map").star.settings


def test_the_table_names_its_side_while_comparing(launch):
    user = launch(CAMERAS, baseline=nv.Settings(iou=0.7), workspace="tune")
    user.tab("Slices")
    assert user.read("about the table").startswith("B only: 6 slices")


def test_a_zone_is_drawn_scored_shared_with_a_and_undone(launch):
    user = launch(CAMERAS, baseline=nv.Settings(iou=0.7))
    before = user.pixels().copy()
    user.menu("Draw a Zone")
    for corner in ((26, 24), (234, 24), (130, 216)):
        user.click_at(*corner)
    assert user.now.settings.zone is None
    user.click_at(26, 24)
    zone = user.now.settings.zone
    assert [*zone] == [pytest.approx(xy, abs=0.01) for xy in ((0.1, 0.1), (0.9, 0.1), (0.5, 0.9))]
    user.press("more")
    user.type("min_size", "90")
    settings = nv.Settings(zone=zone, min_size=90)
    assert user.read("F1") == f1(CAMERAS, settings) != f1(CAMERAS)
    assert user.now.baseline == replace(settings, iou=0.7)
    outside = user.on_screen(SIZE[0] - 2, SIZE[1] - 2)
    assert user.pixels()[outside.y(), outside.x()].sum() < before[outside.y(), outside.x()].sum()

    user.press("draw zone")
    user.click_at(50, 50)
    user.key(Qt.Key_Escape)
    user.press("clear zone")
    user.menu("Undo")
    assert user.now.settings == settings


def test_a_zone_is_left_out_where_sizes_are_unknown(launch):
    bare = replace(CAMERAS, images=tuple(replace(image, size=None) for image in CAMERAS.images))
    user = launch(bare, settings=nv.Settings(zone="0,0 1,0 0,1"))
    assert user.read("F1") == f1(bare) and "zone is left out" in user.now.message.text
    assert not user.action("Draw a Zone").isEnabled()


def test_typed_conditions_and_own_tags_are_saved_and_exported(user, tmp_path):
    names = [image.name for image in user.now.loaded.images]
    rows = (f"{name},{'day' if k % 2 else 'night'}" for k, name in enumerate(names))
    (tmp_path / "tags.csv").write_text("\n".join(["image,light", *rows]))
    user.choose("scope", "Other Tags…")
    user.dialog.findChild(type(user.find("only where")), "your own tags").setText(
        str(tmp_path / "tags.csv")
    )
    user.wait()
    user.type("only where", "light=dusk")
    assert "The values of light are night, day" in user.read("images chosen")
    user.type("only where", "light=day; frame=:4")
    user.choose("slice by", "light")
    assert [image.name for image in user.now.dataset.images] == names[1:4:2]
    user.press("close")

    user.menu("Kept Boxes as COCO", tmp_path / "kept.json")
    assert {row["image_id"] for row in json.loads((tmp_path / "kept.json").read_text())} == {2, 4}
    user.menu("Save Project As", tmp_path / "p.json")
    project = open_project(tmp_path / "p.json")
    assert (project.source.where, project.scoring.by) == (user.now.loaded.where, "light")
    shown = user.read("F1")
    user.menu("Open the Sample")
    user.drop(tmp_path / "p.json")
    assert (user.read("F1"), len(user.now.dataset)) == (shown, 2)
    user.choose("scope", "All images")
    assert user.now.loaded.source == replace(project.source, where=None) != Source()
