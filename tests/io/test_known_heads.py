import json

import numpy as np
import pytest

from nmsviewer import InputError
from nmsviewer.heads.known_heads import HEADS, decode, fitting_heads, input_size_of
from nmsviewer.io import load, load_source
from nmsviewer.model import AmbiguousInput
from nmsviewer.model.geometry import box_iou

IMAGE = "000000458054"


def cells(width, height, anchors=1, strides=(8, 16, 32)):
    return [
        (x, y, stride)
        for stride in strides
        for _ in range(anchors)
        for y in range(height // stride)
        for x in range(width // stride)
    ]


def quiet_table(grid, scores):
    """What a detector gives for nothing: a small box on each cell, and no scores."""
    return np.float32([[(x + 0.5) * s, (y + 0.5) * s, s, s] + [0] * scores for x, y, s in grid])


def assert_decodes_to(result, boxes, scores, labels):
    np.testing.assert_allclose(result[0], boxes, atol=1e-3)
    np.testing.assert_allclose(result[1], scores, atol=1e-6)
    assert result[2].tolist() == labels


@pytest.mark.parametrize("turned", [False, True])
def test_yolov8_gives_every_class_of_a_box_and_undoes_the_letterbox(turned):
    table = quiet_table(cells(64, 64), 3)
    table[5] = [32, 32, 20, 10, 0.9, 0.0009, 0.2]
    tensor = table[None] if turned else table.T[None]
    assert "yolov8" in fitting_heads(tensor)
    # 128 x 64 is halved, and lies 16 below the top.
    assert_decodes_to(
        decode(tensor, "yolov8", (128, 64)), [[44, 22, 84, 42]] * 2, [0.9, 0.2], [0, 2]
    )


def test_yolov5_multiplies_by_objectness():
    table = quiet_table(cells(64, 64, anchors=3), 3)
    table[7] = [32, 32, 10, 20, 0.5, 0, 0.8]
    assert fitting_heads(table[None]) == ["yolov5"]
    assert_decodes_to(decode(table[None], "yolov5", (64, 128)), [[22, 44, 42, 84]], [0.4], [1])


def test_yolox_is_decoded_on_its_grid_and_padded_below():
    grid = cells(96, 64)
    table = np.zeros((len(grid), 7), np.float32)
    table[grid.index((2, 1, 16))] = [0.5, -0.25, np.log(2), 0, 0.5, 0.6, 0]
    assert fitting_heads(table[None], (96, 64)) == ["yolox"]
    result = decode(table[None], "yolox", (192, 100), (96, 64))
    assert_decodes_to(result, [[48, 8, 112, 40]], [0.3], [0])
    with pytest.raises(InputError, match="Set input_size="):
        decode(table[None], "yolox", (192, 100))
    with pytest.raises(InputError, match="Check input_size="):
        decode(table[None], "yolox", (192, 100), (64, 64))


def test_end_to_end_rows_lose_their_padding_and_need_the_input_size():
    tensor = np.zeros((1, 300, 6), np.float32)
    tensor[0, :2] = [[10, 170, 30, 200, 0.9, 0], [0, 160, 640, 480, 0.5, 0]]
    assert fitting_heads(tensor) == ["end-to-end"]
    result = decode(tensor, "end-to-end", (1280, 640), (640, 640))
    assert_decodes_to(result, [[20, 20, 60, 80], [0, 0, 1280, 640]], [0.9, 0.5], [0, 0])
    with pytest.raises(InputError, match="Set input_size="):
        decode(tensor, "end-to-end", (1280, 640))


@pytest.mark.parametrize(
    ("size", "strides"),
    [
        ((640, 384), (8, 16, 32)),
        ((384, 640), (8, 16, 32)),
        ((800, 512), (8, 16, 32)),  # as many rows as 640 x 640
        ((256, 256), (8, 16, 32, 64)),
        ((160, 96), (4, 8, 16, 32)),
    ],
)
def test_the_input_size_is_found_under_the_boxes(size, strides):
    assert input_size_of(quiet_table(cells(*size, strides=strides), 2).T[None], "yolov8") == size


def test_boxes_larger_than_the_input_are_not_taken_for_corners():
    table = quiet_table(cells(64, 64), 1)
    table[:, 2:4] *= 15  # as a YOLOv8 gives them where it has seen no object
    assert fitting_heads(table.T[None]) == ["yolov8"]


def test_both_readings_are_offered_where_both_fit():
    assert fitting_heads(quiet_table(cells(64, 64), 3)[None]) == ["yolov8", "yolox-decoded"]


def test_rows_with_nan_are_passed_on_to_be_counted():
    table = quiet_table(cells(64, 64), 1)
    table[0, 4], table[1] = np.nan, [np.nan, 4, 8, 8, 0.5]
    boxes, scores, _ = decode(table.T[None], "yolov8", (64, 64))
    assert np.isnan([scores[0], boxes[1, 0]]).all()


@pytest.mark.parametrize(
    "tensor",
    [
        np.zeros((2, 7, 84), np.float32),  # a batch
        np.zeros((1, 3, 80, 80, 85), np.float32),
        np.zeros((1, 7, 84), np.int32),
        np.zeros(6),
    ],
)
def test_other_tensors_fit_no_head(tensor):
    assert fitting_heads(tensor) == []
    for head in HEADS:
        with pytest.raises(InputError, match="Check head="):
            decode(tensor, head, (64, 64), (64, 64))


def test_other_columns_do_not_pass_for_scores():
    assert fitting_heads(np.random.default_rng(0).normal(0, 20, (1, 116, 84))) == []
    angles = np.linspace(-0.7, 2.3, 2100, dtype=np.float32)[:, None]
    assert fitting_heads(dense(lambda table: np.hstack([table, angles]))) == ["yolov8-obb"]
    normalised_pose = dense(lambda table: with_keypoints(table / [320, 320, 320, 320, 1, 1, 1]))
    assert not any("v8" in head for head in fitting_heads(normalised_pose))


def dense(change=lambda table: table):
    """YOLOv8's output at 320 for the box 160 80 240 160, of class 2, in an image of 640 x 320."""
    table = quiet_table(grid := cells(320, 320), 3)
    table[grid.index((12, 17, 8))] = [100, 140, 40, 40, 0, 0, 0.9]
    return np.float32(change(table)).T[None]


def corners(table):
    return np.hstack([table[:, :2] - table[:, 2:4] / 2, table[:, :2] + table[:, 2:4] / 2])


def with_keypoints(table):
    return np.hstack([table, np.tile(np.insert(table[:, :2], 2, 0.5, axis=1), 4)])


def queries(*best):
    table = np.random.default_rng(0).uniform(0.1, 0.4, (1, 300, 4 + len(best))).astype(np.float32)
    table[0, :, 4:] = 0
    table[0, 7] = [0.3125, 0.375, 0.125, 0.25, *best]
    return table


def padded(*row):
    return np.float32([[row] + [[0] * len(row)] * 299])


MASKS = np.random.default_rng(0).normal(size=(2100, 32))
OUTPUTS = {
    "yolov6": dense(lambda table: np.insert(table, 4, 1, axis=1).T),
    "yolov8-seg": dense(lambda table: np.hstack([table, MASKS])),
    "yolov8-pose": dense(with_keypoints),
    "yolov8-normalised": dense(lambda table: table / [320, 320, 320, 320, 1, 1, 1]),
    "deepstream": dense(lambda t: np.column_stack([t[:, :4], t[:, 6], t[:, 4:].argmax(1)]).T),
    "deepstream-corners": dense(lambda t: np.c_[corners(t), t[:, 6], t[:, 4:].argmax(1)].T),
    "end-to-end": padded(80, 120, 120, 160, 0.9, 2),
    "end-to-end-normalised": padded(0.25, 0.375, 0.375, 0.5, 0.9, 2),
    "yolov7-end-to-end": np.float32([[0, 80, 120, 120, 160, 2, 0.9]]),
    "rtdetr": queries(0.9, 2),
    "rtdetr-scores": queries(0, 0, 0.9, *[0] * 77),
}


def is_the_box(dataset):
    best = dataset.candidates
    found = [*best.boxes[0], best.scores[0], dataset.classes.ids[best.labels[0]]]
    return np.allclose(found, [160, 80, 240, 160, 0.9, 2], atol=1e-3)


@pytest.mark.parametrize("head", OUTPUTS)
@pytest.mark.parametrize("input_size", [None, 320])
def test_a_saved_output_is_read_or_every_answer_to_the_question_loads(tmp_path, head, input_size):
    np.save(path := tmp_path / "a.npy", OUTPUTS[head])
    given = {"image_size": (640, 320), "input_size": input_size}
    assert is_the_box(load(path, **given | {"head": head, "input_size": 320}))
    try:
        datasets = [load(path, **given)]
    except AmbiguousInput as question:
        assert "end-to-end" in head and not input_size
        datasets = [load_source(reading.source) for reading in question.readings]
        offered = [(name, value or 320) for name, value in question.advice.options]
        followed = [load(path, **given | {name: value}) for name, value in offered]
        assert any(map(is_the_box, followed))
    assert any(map(is_the_box, datasets))


def test_an_image_with_no_boxes_does_not_choose_the_head(tmp_path):
    np.save(tmp_path / "a.npy", np.zeros((1, 300, 6), np.float32))
    np.save(tmp_path / "b.npy", OUTPUTS["end-to-end-normalised"])
    assert is_the_box(load(tmp_path, image_size=(640, 320), input_size=320))


@pytest.mark.parametrize("head", ["detr", "detr-sigmoid"])
def test_logits_beside_boxes_are_a_detr_whose_activation_is_asked_for(tmp_path, head):
    logits = np.full((1, 300, 4), -30, np.float32)
    logits[..., 3], logits[0, 7, 2] = 0, np.log(9)
    np.savez(path := tmp_path / "a.npz", logits=logits, pred_boxes=queries())
    with pytest.raises(AmbiguousInput, match=f"head='{head}'"):
        load(path, image_size=(640, 320))
    dataset = load(path, image_size=(640, 320), head=head)
    assert is_the_box(dataset)
    assert len(dataset.candidates.scores) == (1 if head == "detr" else 301)


@pytest.mark.parametrize("head", ["yolo-nas", "ppyoloe", "rf-detr"])
def test_saved_boxes_and_scores_are_decoded_unasked(tmp_path, head):
    table = dense()[0].T
    boxes, scores = corners(table)[None], table[None, :, 4:]
    stretched = np.where(scores[..., 2:] > 0, np.float32([80, 80, 120, 160]), boxes)
    logits = np.where(queries(0, 0, 1)[..., 4:], np.log(9), -30).astype(np.float32)
    arrays = {
        "yolo-nas": {"boxes": boxes, "scores": scores},
        "ppyoloe": {"tmp_1": scores.transpose(0, 2, 1), "tmp_0": stretched},
        "rf-detr": {"dets": queries(), "labels": logits},
    }
    np.savez(tmp_path / "a.npz", **arrays[head])
    dataset = load(tmp_path / "a.npz", image_size=(640, 320))
    assert dataset.origin.head == head and is_the_box(dataset)


@pytest.mark.parametrize("shape", [(21,), (1, 21), (2100,)])
def test_a_column_of_scores_does_not_make_a_list_of_boxes_a_head(tmp_path, shape):
    boxes = np.tile(np.float32([10, 20, 50, 90]), (*shape, 1))
    np.savez(tmp_path / "a.npz", boxes=boxes, scores=np.full((*shape, 1), 0.5))
    dataset = load(tmp_path / "a.npz", image_size=(640, 320))
    assert dataset.origin is None and dataset.candidates.boxes[0].tolist() == [10, 20, 50, 90]


def test_rows_that_are_no_grid_are_asked_about_though_one_head_fits(tmp_path):
    np.save(tmp_path / "a.npy", dense()[..., :2000])
    with pytest.raises(AmbiguousInput, match="head='yolov8'") as question:
        load(tmp_path / "a.npy", image_size=(640, 320), input_size=320)
    assert is_the_box(load_source(question.value.readings[0].source))


def test_a_saved_output_is_not_decoded_by_a_head_that_it_contradicts(tmp_path):
    np.save(tmp_path / "a.npy", dense())
    with pytest.raises(InputError, match=r"a\.npy: .*Use head='yolov8'"):
        load(tmp_path / "a.npy", image_size=(640, 320), head="yolov8-normalised")


def test_saved_levels_are_refused_with_their_names(tmp_path):
    np.savez(tmp_path / "a.npz", cls_8=np.full((1, 64, 80), 0.1), dis_8=np.ones((1, 64, 32)))
    with pytest.raises(InputError, match="has cls_8, dis_8"):
        load(tmp_path / "a.npz", image_size=(64, 64))


def test_rotated_boxes_are_judged_over_all_images(tmp_path):
    np.savez(tmp_path / "00.npz", boxes=[[70, 35, 120, 40, 0.1]], scores=[0.1])
    with pytest.raises(InputError, match="x1 y1 x2 y2 score"):
        load(tmp_path)
    for k in range(1, 20):
        np.savez(tmp_path / f"{k:02}.npz", boxes=[[200, 90, 60, 20, 0.5]], scores=[0.9])
    found = load(tmp_path).candidates
    assert len(found) == 20
    np.testing.assert_allclose(found.corners[0].mean(axis=0), [70, 35])
    x, y = found.corners[0, 1] - found.corners[0, 0]
    np.testing.assert_allclose([np.hypot(x, y), np.arctan2(y, x)], [120, 0.1])


def test_mmdeploy_has_the_score_after_each_box(tmp_path):
    dets = np.float32([[[60, 60, 90, 90, 0.8], [10, 10, 50, 50, 0.9]]])
    np.savez(tmp_path / "a.npz", dets=dets, labels=[[1, 3]])
    dataset = load(tmp_path / "a.npz")
    found, ids = dataset.candidates, np.array(dataset.classes.ids)
    assert_decodes_to(
        (found.boxes, found.scores, ids[found.labels]), dets[0, ::-1, :4], [0.9, 0.8], [3, 1]
    )


def test_an_unknown_head_lists_the_known_ones():
    with pytest.raises(InputError, match=r"yolov5, .*yolov8, .*yolox"):
        decode(np.zeros((1, 6)), "yolo", (64, 64))


@pytest.mark.parametrize(("folder", "head"), [("yolox", "yolox"), ("yolov8n", "yolov8")])
def test_real_heads_decode_to_their_published_candidates(data, folder, head):
    tensor = np.load(data / "raw-heads" / folder / f"{IMAGE}.npy")
    expected = np.load(data / "coco" / folder / f"{IMAGE}.npz")
    categories = json.loads((data / "coco" / "instances.json").read_text())["categories"]
    ids = sorted(category["id"] for category in categories)
    assert fitting_heads(tensor) == [head]
    if head == "yolov8":
        table = tensor[0].T
        best = np.c_[table[:, 4:].max(axis=1), table[:, 4:].argmax(axis=1)]
        assert fitting_heads(np.c_[table[:, :4], best]) == ["deepstream"]
        assert fitting_heads(np.c_[corners(table), best]) == ["deepstream-corners"]
        assert fitting_heads(np.c_[corners(table), table[:, 4:]]) == []
    indices = [ids.index(label) for label in expected["labels"]]
    assert_decodes_to(
        decode(tensor, head, (640, 426)), expected["boxes"], expected["scores"], indices
    )


def test_the_real_yolov5_head_puts_its_boxes_where_yolov8_does(data):
    tensor = np.load(data / "raw-heads" / "yolov5n" / f"{IMAGE}.npy")
    assert fitting_heads(tensor) == ["yolov5"]
    boxes, scores, _ = decode(tensor, "yolov5", (640, 426))
    others = np.load(data / "coco" / "yolov8n" / f"{IMAGE}.npz")["boxes"]
    assert box_iou(boxes[scores > 0.1], others).max(axis=1).min() > 0.8
