"""The tiles' controls and lines appear with tiled candidates, and only then."""

import nmsviewer as nv
from nmsviewer.diagnosis.errors import close_calls
from nmsviewer.evaluation import Run
from nmsviewer.gui.canvas.evidence import evidence_for
from nmsviewer.gui.state.results import Selection
from nmsviewer.present.looks import TILE_EDGE


def test_without_tiles_there_are_no_such_controls(user):
    assert not any(map(user.sees, ("in tiles", "tile_iou", "show tiles")))


def test_the_first_stage_is_switched_on_and_the_tiles_are_drawn(launch):
    found = {
        "boxes": [[10, 10, 110, 110], [10, 10, 110, 90], [10, 10, 110, 100]],
        "scores": [0.9, 0.8, 0.7],
        "tiles": [[0, 0, 300, 300], [200, 0, 500, 300], [0, 0, 500, 300]],
        "tile": [0, 0, 2],
    }
    user = launch(nv.load([found], image_size=(500, 300)), settings=nv.Settings(method="none"))
    assert len(user.now.result.outcome.keep) == 3 and not user.sees("tile_iou")
    user.press("in tiles")
    assert user.now.result.outcome.keep.tolist() == [0, 2]
    user.slide("tile_iou", 0.85)
    assert len(user.now.result.outcome.keep) == 3
    assert user.count_pixels(TILE_EDGE) > 300
    user.press("show tiles")
    assert user.count_pixels(TILE_EDGE) == 0


def cut_in_two():
    """One object, with a box for the whole of it and one for its part in the first tile."""
    whole, part = [80, 0, 260, 50], [80, 0, 141, 50]
    found = {
        "boxes": [part, whole],
        "scores": [0.8, 0.9],
        "tiles": [[0, 0, 141, 100], [120, 0, 300, 100], [0, 0, 300, 100]],
        "tile": [0, 2],
    }
    return nv.load([found], [{"boxes": [whole]}], image_size=(300, 100))


def test_the_gallery_offers_the_remedy_for_a_tile_seam(launch):
    user = launch(cut_in_two(), workspace="errors")
    assert "IoS" in user.read("error remedy") and "TP +0, FP -1" in user.read("error remedy")
    assert user.read("apply") == "Apply"
    user.press("apply")
    assert user.now.settings.overlap == "ios" and len(user.now.result.outcome.keep) == 1


def test_export_starts_at_sahi_and_other_targets_say_that_they_cut_no_tiles(launch):
    user = launch(cut_in_two())
    user.menu("Settings as Code")
    assert "get_sliced_prediction" in user.find("code").toPlainText()
    assert "does not cut" not in user.read("export notes")
    user.choose("target", "Ultralytics")
    assert "does not cut" in user.read("export notes")


def past_the_edge():
    """Two boxes that run out of their tile, and the first one's twin within that tile."""
    found = {
        "boxes": [[0, 0, 200, 100], [0, 0, 100, 60], [0, 0, 200, 80]],
        "scores": [0.9, 0.8, 0.7],
        "tiles": [[0, 0, 100, 100], [0, 0, 300, 100]],
        "tile": [0, 1, 0],
    }
    return nv.load([found], image_size=(300, 100))


def formula_of(user, row):
    user.window.state.set(selected=Selection("candidate", row))
    user.wait()
    return evidence_for(user.now.explanation, closest_call=True).pair.formulas()[0][2]


def test_the_formula_has_the_boxes_and_the_threshold_of_the_stage_that_decided(launch):
    user = launch(past_the_edge(), settings=nv.Settings(tile_iou=0.7, iou=0.5))
    assert formula_of(user, 1) == "6,000 / 10,000 = 0.60 > 0.50"
    assert formula_of(user, 2) == "16,000 / 20,000 = 0.80 > 0.70"
    user.slide("iou", 0.79)
    assert formula_of(user, 0) == "6,000 / 10,000 = 0.60 ≤ 0.79"


def test_close_calls_are_of_the_boxes_that_reach_the_method():
    dataset = past_the_edge()
    for iou, rows in ((0.62, [1]), (0.9, [])):
        settings = nv.Settings(tile_iou=0.7, iou=iou)
        calls = close_calls(Run(dataset, settings))
        assert calls.row.tolist() == rows


def test_the_status_line_counts_the_first_stage(launch):
    user = launch(past_the_edge(), settings=nv.Settings(tile_iou=0.7, top_k=1))
    assert "3 candidates  →  2 after NMS in tiles  →  1 in the top k" in user.read("funnel")
