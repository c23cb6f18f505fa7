"""Comparing on one canvas, A and B in every table, and the pictures that are taken away."""

import csv
from dataclasses import replace
from xml.etree import ElementTree

import numpy as np
import pytest
from PIL import Image
from PySide6.QtCore import Qt
from PySide6.QtGui import QGuiApplication

import nmsviewer as nv
from nmsviewer.gui.state.results import Selection
from nmsviewer.present import looks
from nmsviewer.present.sheet import colour_span, within_noise
from tests.scenes import dataset_of

# B's higher NMS IoU keeps a duplicate in the first image and the last. Its higher score loses the
# faint box of the first.
TWICE = [[0, 0, 100, 100, 0.9, 0], [0, 0, 100, 70, 0.8, 0]]
ONE = [[0, 0, 100, 100, 0]]
DATA = dataset_of(
    ([*TWICE, [200, 0, 300, 100, 0.3, 0]], [*ONE, [200, 0, 300, 100, 0]]),
    (TWICE[:1], ONE),
    (TWICE, ONE),
)
A, B = nv.Settings(), nv.Settings(score=0.5, iou=0.8)


@pytest.fixture
def both(launch):
    return launch(DATA, settings=B, baseline=A)


def test_one_canvas_shows_what_each_side_alone_keeps_and_a_key_flips(both):
    assert not both.sees("baseline canvas")
    false = "unshared false positives: A 0, B 1"
    assert both.legend() == ["1 shared", "1 only A", "1 only B", false]
    assert both.read("funnel").startswith("This image, B:  3 candidates  →  2 above")
    assert min(map(both.count_pixels, looks.SIDE_COLOURS.values())) > 500
    both.menu("Flip")
    assert both.legend() == ["2 kept", "1 suppressed", "2 truth"]
    assert both.read("funnel").startswith("This image, A:  3 candidates  →  2 kept")
    assert both.read("coverage").startswith("B: 3 images")
    both.click_at(50, 70)
    assert both.read("explanation").startswith("A: class 0 0.80 was suppressed")
    assert "\nB: class 0 0.80 was kept" in both.read("explanation")
    both.menu("Flip")
    assert "1 missed" in both.legend()
    both.menu("Flip")
    both.slide("iou", 0.9)
    assert "1 only B" in both.legend()  # the slider is B's, so A alone would not show its effect


@pytest.mark.parametrize(("method", "only_a", "only_b"), [("wbf", 1, 1), ("none", 0, 1)])
def test_without_truth_photo_and_errors_count_the_same_differences(launch, method, only_a, only_b):
    """Fusion moves a box by so little that it still pairs with A's."""
    data = replace(dataset_of((TWICE, [])), truth=None)
    user = launch(data, settings=nv.Settings(method=method), baseline=A)
    assert [f"{only_a} only A" in user.legend(), f"{only_b} only B" in user.legend()] == [only_a, 1]
    assert user.read("next difference") == f"Next Difference ({only_a + only_b})"
    user.tab("Errors")
    assert f"only A keeps {only_a}, and only B {only_b}" in user.read("error summary")
    user.choose("error kind", "Differences")
    assert user.find("gallery").model().rowCount() == only_a + only_b


def test_side_by_side_shares_one_zoom(both):
    both.tab("Side by Side")
    both.menu("Zoom In")
    scale = both.find("canvas").view.scale
    assert both.find("baseline canvas").view.scale == pytest.approx(scale, rel=0.01)
    both.menu("Compare")
    assert not both.sees("baseline canvas")


def test_a_difference_is_drawn_with_the_box_that_removed_it(launch, tmp_path):
    user = launch(dataset_of((TWICE, [])), settings=B, baseline=B)
    assert "move a slider" in user.read("hint")
    user.slide("iou", 0.5)
    assert "move a slider" not in user.read("hint")
    user.menu("Next Difference")
    for view in ("Difference", "Side by Side"):
        user.tab(view)
        user.export_image(tmp_path / f"{view}.svg")
        texts = {one.text for one in ElementTree.parse(tmp_path / f"{view}.svg").iter()}
        assert {"only A: class 0 0.80", "winner in B: class 0 0.90"} <= texts
        assert "= 7,000 / 10,000 = 0.70 > 0.50" in texts
    assert "= 7,000 / 10,000 = 0.70 ≤ 0.80" in texts


def test_a_miss_that_b_recovers_says_so_and_its_caption_fits(launch):
    user = launch(image=1)
    user.window.resize(1366, 730)
    user.window.state.set(selected=Selection("object", 6))
    user.wait()
    user.menu("Compare")
    text = user.find("explanation")
    assert text.heightForWidth(text.width()) <= text.parentWidget().height()
    assert b"missed orange" in user.picture(".svg")
    user.press("apply")
    assert b"missed in A, found in B" in user.picture(".svg")


def test_next_difference_keeps_the_box_that_removed_it_in_view(launch):
    large, part = [100, 100, 500, 400, 0.9, 0], [110, 110, 140, 140, 0.8, 0]
    user = launch(dataset_of(([large, part], [])), settings=nv.Settings(overlap="ios"), baseline=A)
    user.menu("Next Difference")
    view = user.find("canvas").view
    ((x1, y1, x2, y2),) = view.boxes([large[:4]])
    assert user.now.selected.row == 1
    assert 0 <= x1 < x2 <= view.width and 0 <= y1 < y2 <= view.height


def test_one_side_alone_tags_its_own_boxes_and_tints_nothing(both, tmp_path):
    both.tab("A")
    at = both.on_screen(250, 50)
    assert bytes(both.pixels()[at.y(), at.x()]) == looks.rgb(looks.BLANK)
    both.export_image(tmp_path / "a.svg")
    assert "only A" in {one.text for one in ElementTree.parse(tmp_path / "a.svg").iter()}


def test_next_difference_goes_through_all_images_and_round(both):
    seen = []
    for _ in range(4):
        both.menu("Next Difference")
        seen.append((both.now.image, both.read("explanation")[:15]))
    first = 0, "B: class 0 0.80"
    assert seen == [first, (0, "A: class 0 0.30"), (2, "B: class 0 0.80"), first]
    both.menu("Previous Difference")
    assert both.read("next difference") == "Next Difference (3 of 3)"


def test_the_tables_and_the_causes_give_a_b_and_the_change(both, tmp_path):
    a, b = (nv.evaluate(DATA, settings).metrics for settings in (A, B))
    both.tab("Tune")
    both.tab("AP and AR")
    expected = [f"{a['AP']:.3f}", f"{b['AP']:.3f}", f"{b['AP'] - a['AP']:+z.3f}"]
    assert both.rows("summary")[0][2:] == expected
    both.tab("By Class")
    assert both.rows("per class")[0][1:4] == ["4", "A 4\nB 3\n-1", "A 0\nB 2\n+2"]
    both.answer(tmp_path / "classes.csv")
    both.press("save as csv")
    (row,) = csv.DictReader((tmp_path / "classes.csv").read_text("utf-8-sig").splitlines())
    assert [row[f"FP, {side}"] for side in ("A", "B", "B − A")] == ["0", "2", "2"]

    both.tab("Errors")
    assert both.window.focusWidget() is both.find("gallery")
    assert both.find("false positives: duplicate").note == "0 → 2 (+2)"
    assert "Missed 0 → 1 (+1).  False positives 0 → 2 (+2)" in both.read("about the gains")
    assert (both.read("lost errors"), both.read("new errors")) == ("1 lost", "2 FP new")
    both.tab("Images")
    assert [row[4] for row in both.rows("image table")] == ["A 0\nB 1\n+1", "0", "A 0\nB 1\n+1"]
    both.tab("Confusion")
    assert both.rows("confusion") == [["", "0→2"], ["0→1", "4→3"]]


def test_an_exported_picture_is_the_photo_at_its_own_size_over_a_legend(user, tmp_path):
    photo = Image.open(user.now.current.images[0].path)
    user.menu("Dim the Image")
    user.export_image(tmp_path / "whole.svg")
    texts = [one.text for one in ElementTree.parse(tmp_path / "whole.svg").iter() if one.text]
    assert {"17 kept", "1-citrus.jpg", "0.25"} <= {*texts}
    assert any(text.startswith("820 suppressed (fanned out") for text in filter(None, texts))

    user.menu("Image…", tmp_path / "bare.png")
    for option in ("picture legend", "picture caption"):
        user.press(option)
    user.press("copy picture")
    assert QGuiApplication.clipboard().image().size().toTuple() == photo.size
    user.press("save picture")
    apart = np.abs(np.array(Image.open(tmp_path / "bare.png").convert("RGB"), int) - photo)
    assert np.median(apart) < 3


def test_an_exported_comparison_has_both_sides(both, tmp_path):
    both.tab("Side by Side")
    both.menu("Image…", tmp_path / "both.png")
    both.press("picture legend")
    both.type("picture width", "9000")
    assert both.find("picture width").value() == 6000
    assert both.read("picture size").endswith("the largest")
    both.type("picture width", "400")
    both.press("save picture")
    left, right = np.array_split(np.array(Image.open(tmp_path / "both.png").convert("RGB")), 2, 1)
    for half, side in ((left, "A"), (right, "B")):
        has = {
            k: (half == [*looks.rgb(c)]).all(axis=2).any() for k, c in looks.SIDE_COLOURS.items()
        }
        assert has == {"A": side == "A", "B": side == "B"}


def test_the_heat_maps_colours_go_to_the_plateau():
    cells = np.append(np.linspace(0, 0.9, 20), np.linspace(0.9, 0.94, 80))
    low, high = colour_span("F1", cells)
    assert 0.9 < low < 0.92 and high == 0.94


@pytest.mark.parametrize("metric", ["precision", "recall", "F1"])
def test_within_noise_is_one_standard_error_of_a_resampling(metric):
    tp, fp, fn = np.random.default_rng(0).multinomial(1000, [0.7, 0.1, 0.2], 20_000).T
    drawn = tp / {"precision": tp + fp, "recall": tp + fn, "F1": tp + (fp + fn) / 2}[metric]
    cells = drawn.mean() - drawn.std() * np.array([[0, 0.95, 1.05]])
    counts = {k: np.full((1, 3), n) for k, n in (("tp", 700), ("fp", 100), ("fn", 200))}
    assert within_noise(metric, {metric: cells, **counts}).tolist() == [[True, True, False]]


def test_help_opens_the_manual(user):
    user.menu("Manual")
    user.choose("manual page", "A tour of the window")
    assert "Before" in user.find("manual").toPlainText()
    user.key(Qt.Key_Escape)
