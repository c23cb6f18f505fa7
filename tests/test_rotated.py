"""Rotated boxes across the seams: matching, sweeps, diagnosis, steps, and files out and in."""

from dataclasses import replace

import numpy as np
import pytest
import shapely

import nmsviewer as nv
from nmsviewer.diagnosis.errors import CLOSE_CALLS, close_calls
from nmsviewer.diagnosis.gains import neighbour_overlaps
from nmsviewer.diagnosis.remedies import remedies
from nmsviewer.evaluation import Run, match
from nmsviewer.io.loading.from_arrays import from_arrays
from nmsviewer.io.writers import write_kept
from nmsviewer.model import Scoring
from nmsviewer.model.geometry import hulls, to_corners
from nmsviewer.suppression import suppress_dataset
from nmsviewer.suppression.steps import Trace, decays_of
from nmsviewer.tuning.comparison import compare_methods
from tests.polygons import overlap_matrix, rotated_boxes

SIZE = (150, 120)
ALL = nv.Settings(method="none", score=0)


def scene(seed=0, images=3, upright=(), **options):
    random, sides = np.random.default_rng(seed), {"candidates": {}, "truth": {}}
    for name in "cab"[:images]:
        boxes = rotated_boxes(random, 120, side=150)
        sides["truth"][name] = {"boxes": boxes[:40], "labels": random.integers(0, 2, 40)}
        sides["candidates"][name] = {
            "boxes": boxes[40:],
            "labels": random.integers(0, 2, 80),
            "scores": random.uniform(0.1, 1, 80),
        }
    for image in (image for role in upright for image in sides[role].values()):
        image["boxes"] = hulls(to_corners(image["boxes"]))
    return nv.load(**sides, image_size=SIZE, names=["ship", "small car"], **options)


def codes(dataset):
    return {notice.code for notice in dataset.notices}


@pytest.mark.parametrize("protocol", ["coco", "voc", "voc07"])
@pytest.mark.parametrize("clip", [False, True])
@pytest.mark.parametrize("least", [0.1, 0.5])
def test_matching_is_by_polygon(protocol, clip, least):
    image = scene(images=1)
    det, gt = image.candidates, image.truth
    ious = overlap_matrix(det.corners, gt.corners, within=SIZE if clip else None)
    ious *= det.labels[:, None] == gt.labels
    expected, taken = [], np.zeros(len(gt), bool)
    for row in ious:
        best = (row * ~taken if protocol == "coco" else row).argmax()
        expected.append(best if row[best] >= least and not taken[best] else -1)
        taken[best] |= expected[-1] >= 0
    scoring = Scoring(protocol=protocol, match_iou=least, clip=clip)
    assert match(image, suppress_dataset(image, ALL), scoring).object.tolist() == expected
    assert taken.sum() > 5


def test_sizes_are_those_of_the_polygons():
    thin = {"boxes": [[100, 100, 150, 5, 0.8]], "scores": [0.9]}
    metrics = nv.evaluate(nv.load([thin], [thin])).metrics
    assert (metrics["APs"], metrics["APl"]) == (pytest.approx(1), None)


@pytest.mark.parametrize("protocol", ["coco", "voc"])
@pytest.mark.parametrize("side", ["truth", "candidates"])
def test_with_one_side_rotated_matching_is_upright(side, protocol):
    mixed, upright = scene(upright=[side]), scene(upright=["truth", "candidates"])
    ours, expected = (nv.evaluate(d, ALL, protocol=protocol).metrics for d in (mixed, upright))
    assert ours == pytest.approx(expected)
    assert ours != nv.evaluate(scene(), ALL, protocol=protocol).metrics
    assert "matched_upright" in codes(mixed)


@pytest.mark.parametrize("overlap", ["iou", "ios", "probiou", "hull"])
def test_a_sweep_gives_what_each_run_does(overlap):
    dataset, settings, ious = scene(), nv.Settings(overlap=overlap), [0.02, 0.3, 0.6]
    swept = nv.sweep(dataset, settings, scores=[0.25], ious=ious)
    for column, iou in enumerate(ious):
        metrics = nv.evaluate(dataset, replace(settings, iou=iou), ap_over="kept").metrics
        for name in ("kept", "tp", "AP"):
            assert swept.metrics[name].ravel()[column] == pytest.approx(metrics[name])


def test_diagnosis_does_not_change_when_the_scene_is_turned():
    """Hulls do change, so any overlap that was measured on them would show."""
    dataset, turn = scene(), np.array([[0.8, 0.6], [-0.6, 0.8]])
    settings, results = nv.Settings(iou=0.3), []
    for matrix in (np.eye(2), turn):
        sides = {"candidates": {}, "truth": {}}
        for k in range(len(dataset)):
            det, gt = dataset.image(k).candidates, dataset.image(k).truth
            boxes = {"boxes": det.corners @ matrix, "scores": det.scores, "labels": det.labels}
            sides["candidates"][k] = boxes
            sides["truth"][k] = {"boxes": gt.corners @ matrix, "labels": gt.labels}
        turned = nv.load(**sides)
        why, calls = (
            nv.explain(turned, settings),
            close_calls(Run(turned, settings)),
        )
        neighbours = neighbour_overlaps(Run(turned, settings)).round(4).tolist()
        tuned = nv.tune(turned, settings).settings
        results.append((why.misses, why.false_positives, calls.row.tolist(), neighbours, tuned))
        assert why.misses["suppressed"]
        assert len(set(calls.cause)) == len(CLOSE_CALLS)
    assert results[0] == results[1]


def test_the_comparison_leaves_out_methods_that_refuse():
    rows = compare_methods(Run(scene(images=1), nv.Settings()))
    methods = {row.settings.method for row in rows}
    assert methods == {"none", "standard", "fast", "soft-linear", "soft-gaussian", "matrix"}


def test_steps_and_decays_show_polygon_overlaps():
    image, settings = scene(images=1), nv.Settings(method="soft-gaussian", classes="agnostic")
    ious = overlap_matrix(image.candidates.corners, image.candidates.corners)
    trace = Trace(image, settings)
    step = trace[3]
    np.testing.assert_allclose(step.overlaps[1:], ious[step.pick, step.queue[1:]], atol=1e-6)
    last = int(trace.outcome.keep[trace.outcome.by[trace.outcome.keep] >= 0][-1])
    decays = decays_of(image, settings, last)
    assert [d.overlap for d in decays] == pytest.approx([ious[d.by, last] for d in decays], 1e-5)
    assert decays[-1].after == trace.outcome.scores[trace.outcome.keep == last]


def test_nms_within_tiles_is_refused():
    tiled = {"boxes": [[9, 9, 8, 2, 1]], "scores": [0.9], "tiles": [[0, 0, 20, 20]], "tile": [0]}
    dataset = nv.load([tiled])
    assert len(suppress_dataset(dataset, nv.Settings()).keep) == 1
    with pytest.raises(nv.InputError) as caught:
        suppress_dataset(dataset, nv.Settings(tile_iou=0.7))
    assert caught.value.code == "needs_upright"


@pytest.mark.parametrize("name", ["yolo", "Task1", "kept.json", "kept.csv"])
def test_kept_boxes_come_back_from_each_format(tmp_path, name):
    dataset = scene()
    kept = suppress_dataset(dataset, nv.Settings())
    for _ in range(2):  # earlier results are replaced
        write_kept(tmp_path / name, dataset, kept)
    back = nv.load(tmp_path / name, image_size=SIZE, names=dataset.classes.names)
    assert [image.id for image in back.images] == ["a", "b", "c"]
    np.testing.assert_allclose(back.candidates.corners, kept.corners, atol=1e-4)
    np.testing.assert_array_equal(back.candidates.scores, kept.scores)
    names = np.array(back.classes.names)[back.candidates.labels]
    assert names.tolist() == np.array(dataset.classes.names)[kept.labels].tolist()
    upright = nv.load(tmp_path / name, image_size=SIZE, upright=True)
    np.testing.assert_allclose(upright.candidates.boxes, kept.boxes, atol=1e-4)
    assert upright.candidates.corners is None
    assert "made_upright" in codes(upright)


@pytest.mark.parametrize("row", ["1 2 9 3 8 7 0 6 ship 0", "0 .1 .2 .9 .3 .8 .7 0 .6"])
def test_rotated_labels_are_not_written_over(tmp_path, row):
    (tmp_path / "a.txt").write_text(row)
    with pytest.raises(nv.InputError) as caught:
        write_kept(tmp_path, dataset := scene(), suppress_dataset(dataset, ALL))
    assert caught.value.code == "output_exists"


def test_results_of_tiles_go_back_unless_the_truth_is_of_tiles(tmp_path):
    rows = ["P1__0.5__100___20 0.9 0 0 8 2 7 6 -1 4", "P1__1024__100___20 0.8 0 0 8 2 7 6 -1 4"]
    (results := tmp_path / "Task1_ship.txt").write_text("\n".join(rows))
    whole = nv.load(results)
    assert whole.candidates.corners[:, 1].tolist() == [[216, 44], [108, 22]]
    assert whole.candidates.boxes.tolist() == [[198, 40, 216, 52], [99, 20, 108, 26]]
    (tmp_path / "labels").mkdir()
    (tmp_path / "labels" / "P1__1024__100___20.txt").write_text("0 0 8 2 7 6 -1 4 ship 0")
    assert nv.evaluate(nv.load(results, tmp_path / "labels")).metrics["tp"] == 1


def test_yolo_rows_are_rotated_only_if_every_polygon_has_four_corners(tmp_path):
    rows = "0 .1 .2 .9 .3 .8 .7 0 .6\n1 .5 .5 .2 .4\n0 .1 .1 .5 .5 .5 .1 .1 .4\n"
    (path := tmp_path / "a.txt").write_text(rows)
    dataset = nv.load(None, path, image_size=(100, 10))
    areas = shapely.area(shapely.polygons(dataset.truth.corners))
    assert areas == pytest.approx([330, 80, 160])
    assert "not_convex" in codes(dataset)
    path.write_text(rows + "0 .1 .1 .5 .1 .6 .3 .5 .5 .1 .4\n")
    assert nv.load(None, path, image_size=(100, 10)).truth.corners is None


def test_cvat_turns_a_box_clockwise_about_its_centre(tmp_path):
    (xml := tmp_path / "a.xml").write_text(
        '<annotations><image name="a.jpg"><box label="x" xtl="0" ytl="0" xbr="4" ybr="2"/>'
        '<box label="x" xtl="10" ytl="20" xbr="50" ybr="30" rotation="30"/></image></annotations>'
    )
    (coco := tmp_path / "a.json").write_text(
        '{"annotations": [{"image_id": 1, "category_id": 1, "bbox": [0, 0, 4, 2]}, {"image_id": 1,'
        '"category_id": 1, "bbox": [10, 20, 40, 10], "attributes": {"rotation": 30}}]}'
    )
    expected = to_corners(np.array([[2, 1, 4, 2, 0], [30, 25, 40, 10, np.pi / 6]]))
    for path in (xml, coco):
        np.testing.assert_allclose(nv.load(None, path).truth.corners, expected)


def test_an_angle_of_unknown_unit_is_not_dropped_in_silence(tmp_path):
    (path := tmp_path / "a.csv").write_text("cx,cy,w,h,angle,score\n20,20,10,4,0.5,0.9\n")
    with pytest.raises(nv.InputError, match="may be an angle"):
        nv.load(path)


@pytest.mark.parametrize("shape", [lambda boxes: boxes, to_corners])
def test_show_takes_rotated_boxes_and_truth_as_a_pair(shape):
    boxes = np.array([[50, 50, 40, 6, 0.7], [20, 20, 10, 4, 2]])
    image = from_arrays(None, shape(boxes), [0.5, 0.9], [3, 1], truth=(shape(boxes), [3, 1]))
    np.testing.assert_allclose(image.candidates.corners, to_corners(boxes)[::-1])
    np.testing.assert_allclose(image.truth.corners, to_corners(boxes))


@pytest.mark.parametrize("overlap", ["hull", "probiou"])
def test_a_ship_lost_to_its_neighbour_is_offered_the_polygons_iou(overlap):
    ships = np.array([[50, 50, 60, 8, 0.8], [57, 43, 60, 8, 0.8]])
    dataset = from_arrays(None, ships, [0.9, 0.8], truth=(ships, [0, 0]))
    offered = remedies(Run(dataset, nv.Settings(iou=0.03, overlap=overlap)), 0, 1)
    (remedy,) = (one for one in offered if one.settings.overlap == "iou")
    assert (remedy.settings.iou, remedy.extra_tp, remedy.extra_fp) == (0.03, 1, 0)
