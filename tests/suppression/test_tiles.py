import json
from dataclasses import replace

import numpy as np
import pytest

import nmsviewer as nv
from nmsviewer import Fate, Settings
from nmsviewer.model import METHODS
from nmsviewer.model.settings import PRESETS
from nmsviewer.present.explain_box import explain_box
from nmsviewer.suppression import raise_score, suppress_dataset
from nmsviewer.suppression.steps import Trace
from tests import reference
from tests.scenes import dataset_of, generated_dataset

TILES = np.float32([[0, 0, 140, 250], [100, 0, 250, 250], [0, 0, 250, 250]])


def tiled(image, tile):
    candidates = replace(image.candidates, tile=np.int32(tile), tile_boxes=TILES[tile])
    return replace(image, images=(replace(image.images[0], tiles=TILES),), candidates=candidates)


def generated(seed):
    image = generated_dataset(seed, images=1, objects=14)
    image = replace(
        image,
        candidates=replace(image.candidates, ids=np.arange(len(image.candidates), dtype=np.int32)),
    )
    return tiled(image, np.random.default_rng(seed).integers(0, 3, len(image.candidates)))


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("seed", range(4))
def test_it_equals_nms_in_each_tile_then_clipping_then_the_method(method, seed):
    image = generated(seed)
    det, survivors = image.candidates, []
    for tile in range(3):
        rows = np.flatnonzero(det.tile == tile)
        within = Settings(score=0.1, iou=0.6)
        kept, _ = reference.suppress(det.boxes[rows], det.scores[rows], det.labels[rows], within)
        survivors += [rows[box.index] for box in kept]
    rows = np.sort(np.int64(survivors))
    edges = TILES[det.tile[rows]]
    clipped = det.boxes[rows].clip(edges[:, [0, 1, 0, 1]], edges[:, [2, 3, 2, 3]])
    after = Settings(score=0.1, method=method, iou=0.3, classes="agnostic", top_k=12)
    kept, _ = reference.suppress(clipped, det.scores[rows], det.labels[rows], after)

    outcome = suppress_dataset(image, replace(after, tile_iou=0.6))
    assert outcome.keep.tolist() == [rows[box.index] for box in kept]
    np.testing.assert_allclose(outcome.boxes.ravel(), [v for b in kept for v in b.corners], 1e-5)
    assert set(np.flatnonzero(outcome.in_tile)) == set(
        np.flatnonzero(det.scores > np.float32(0.1))
    ) - set(rows)
    assert (outcome.fate[outcome.in_tile] == Fate.SUPPRESSED).all()
    assert (det.tile[outcome.by[outcome.in_tile]] == det.tile[outcome.in_tile]).all()


@pytest.mark.parametrize("method", ["standard", "soft-linear"])
def test_the_shortcuts_and_the_steps_know_of_the_tile_stage(method):
    image, settings = generated(2), Settings(score=0.3, tile_iou=0.5, method=method)
    outcome = suppress_dataset(image, settings)
    assert outcome.in_tile.any()
    raised = raise_score(suppress_dataset(image, replace(settings, score=0)), image, settings)
    np.testing.assert_equal((raised.keep, raised.in_tile), (outcome.keep, outcome.in_tile))
    cell = nv.sweep(image, settings, scores=[0.1, 0.3], ious=[0.3, 0.5]).metrics["AP"][1, 1]
    assert cell == nv.evaluate(image, settings, ap_over="kept").metrics["AP"]
    assert not any(outcome.in_tile[step.queue].any() for step in Trace(image, settings))


def test_a_fragment_is_put_down_to_the_seam_and_its_remedy_works():
    whole, part = [80, 0, 260, 50], [80, 0, 141, 50]
    faint = [0, 60, 20, 90]  # so that a higher score threshold is no remedy
    boxes = [[*whole, 0.9, 0], [*part, 0.8, 0], [*part, 0.7, 0], [*faint, 0.3, 0]]
    image = tiled(dataset_of((boxes, [[*whole, 0], [*faint, 0]])), [2, 0, 0, 0])
    settings = Settings(tile_iou=0.7)
    explained = nv.explain(image, settings)
    assert explained.false_positives["tile_seam"] == 1 and "FP -1" in explained.summary
    assert nv.evaluate(image, replace(settings, overlap="ios")).metrics["fp"] == 0
    assert "within its tile" in explain_box(image, settings, suppress_dataset(image, settings), 2)


def test_candidates_without_tiles_get_a_warning():
    assert nv.evaluate(generated_dataset(0), PRESETS["SAHI"]).notices[0].code == "no_tiles"


@pytest.mark.parametrize("folder", ["visdrone", "mot17"])
def test_the_counts_are_sahis(data, folder):
    dataset = nv.load(data / "tiles" / folder, data / "tiles" / f"{folder}.json")
    methods, checked = {"none": "none", "NMS": "standard", "GREEDYNMM": "merge"}, 0
    for run in json.loads((data / "tiles" / "expected.json").read_text()):
        asked, expected = run["settings"], run["expected"]
        if (run["candidates"], asked["use"]) != (folder, "tiles+whole") or asked["merge"] == "NMM":
            continue
        overlap = asked.get("metric", "iou").lower()
        settings = replace(PRESETS["SAHI"], method=methods[asked["merge"]], overlap=overlap)
        metrics = nv.evaluate(dataset, settings, clip=False).metrics
        for name in ("kept", "tp", "fp", "fn"):
            assert metrics[name] == expected[name], asked
        seams = nv.explain(dataset, settings, clip=False).false_positives["tile_seam"]
        # Not exact: a fragment may be a duplicate first, and SAHI grows a few merged boxes less.
        assert abs(seams - expected["fp_fragments"]) <= 2, asked
        checked += 1
    assert checked == 5
