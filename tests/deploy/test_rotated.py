"""Exports of settings for rotated boxes."""

import numpy as np
import pytest

import nmsviewer as nv
from nmsviewer.deploy import TARGETS
from nmsviewer.model import Goal
from nmsviewer.model.settings import PRESETS


def harbour(seed):
    """Generated boats of one size, so that none lies within another."""
    random = np.random.default_rng(seed)
    boxes = np.column_stack(
        [
            random.uniform(0, 200, (300, 2)),
            np.tile([60, 14], (300, 1)),
            random.normal(0.7, 0.2, 300),
        ]
    ).astype(np.float32)
    return {"boxes": boxes, "scores": random.random(300), "labels": random.integers(0, 3, 300)}


def run(exported, image):
    exec(exported.code, scope := {})
    return scope["suppress"](*(np.array(image[key]) for key in ("boxes", "scores", "labels")))[0]


@pytest.mark.parametrize("changes", [{}, {"classes": "agnostic"}, {"class_iou": {1: 0.1}}])
def test_opencv_keeps_our_boxes(changes):
    image, settings = harbour(0), nv.Settings(iou=0.3, **changes)
    exported = nv.export("opencv", settings, nv.load([image]))
    keep = nv.suppress(*image.values(), settings).keep
    assert 20 < len(keep) < 200 and np.array_equal(run(exported, image), image["boxes"][keep])


def test_opencv_drops_nested_boxes_so_it_is_held_to_no_floor():
    boxes = [[50, 50, 80, 40, 0.5], [50, 50, 20, 8, 0.5], [200, 50, 20, 8, 0.5]]
    image = {"boxes": boxes, "scores": [0.9, 0.8, 0.7], "labels": [0, 0, 0]}
    exported = nv.export("opencv", nv.Settings(), nv.load([image]))
    assert len(run(exported, image)) == 2
    assert any("lies within" in notice.text for notice in exported.notices)
    with pytest.raises(nv.InputError, match="lies within"):
        nv.export("opencv", nv.Settings(), nv.load([image]), goal=Goal(min_recall=0.5))


def test_ultralytics_runs_fast_nms_on_probiou():
    dataset = nv.load([harbour(1)])
    exported = nv.export("ultralytics", nv.Settings(class_score={1: 0.5}), dataset)
    assert (exported.settings.method, exported.settings.overlap) == ("fast", "probiou")
    assert "result.obb.conf" in exported.code
    assert "-obb" in nv.export("ultralytics", nv.Settings(), dataset).code
    for data in (dataset, None):
        notices = nv.export("ultralytics", PRESETS["Ultralytics OBB"], data).notices
        assert not any("method" in notice.text or "overlap" in notice.text for notice in notices)


@pytest.mark.parametrize("target", sorted(TARGETS.keys() - {"opencv", "ultralytics"}))
def test_the_other_targets_take_upright_boxes(target):
    exported = nv.export(target, nv.Settings(), nv.load([harbour(2)]))
    assert exported.settings.overlap == "hull"
    assert any("rotated boxes" in n.text for n in exported.notices)


def test_sahi_refuses_rotated_boxes_on_tiles_with_advice_that_works():
    tiles = [[0, 0, 128, 128], [102, 0, 230, 128], [0, 0, 230, 128]]
    image = harbour(3) | {"tiles": tiles, "tile": np.arange(300) % 3}
    with pytest.raises(nv.InputError, match=r"^SAHI .* use upright="):
        nv.export("sahi", nv.Settings(), nv.load([image]))
    assert nv.export("sahi", nv.Settings(), nv.load([image], upright=True)).settings.tile_iou
