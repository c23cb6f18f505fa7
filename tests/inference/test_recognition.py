"""Models with the outputs of public exports, and made-up values, are read rightly or refused.

Those in models/ give the same constants for every image.
"""

import json
from pathlib import Path

import numpy as np
import onnxruntime
import pytest
from PIL import Image

import nmsviewer as nv
from nmsviewer.cli import main
from nmsviewer.deploy.model_export import export_model
from nmsviewer.model import AmbiguousInput, InputError
from tests.inference.test_detect import IMAGE, constant_model, save_model
from tests.io.test_known_heads import cells, corners, quiet_table

MODELS = Path(__file__).parent / "models"
MUGS = [[40, 60, 200, 300], [330, 100, 600, 220]]
RANDOM = np.random.default_rng(0)


@pytest.fixture(autouse=True)
def quay(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("images").mkdir()
    Image.new("L", (640, 480)).save("images/quay.png")


def boxes_in(folder="out"):
    return np.unique(np.load(f"{folder}/quay.npz")["boxes"].round(2), axis=0).tolist()


@pytest.mark.parametrize(
    ("file", "head", "prepared", "method"),
    [
        ("rf-detr", "rf-detr", "rgb imagenet stretch", "none"),
        ("nas", "yolo-nas", "rgb 0-1 centre", "standard"),
        ("paddle", "ppyoloe", "rgb 0-1 stretch", "standard"),
    ],
)
def test_separate_boxes_and_scores_are_read_and_exported(file, head, prepared, method):
    result = nv.detect(model := MODELS / f"{file}.onnx", "images", "out")
    assert boxes_in() == MUGS
    assert f'"{prepared}"' in result.summary and np.load("out/quay.npz")["prepare"] == prepared
    dataset = nv.load("out", images="images")
    assert dataset.origin.head == head
    assert nv.export("opencv", None, dataset).settings.method == method
    written = export_model(model, Path("nms.onnx"), nv.Settings(), dataset)
    assert [notice.code for notice in written.notices][-2:] == ["same_boxes", "same_candidates"]
    for target in ("ultralytics", "sahi"):
        with pytest.raises(InputError, match="cannot run"):
            nv.export(target, None, dataset)


def test_paddle_is_told_the_factors_of_the_height_and_the_width():
    table = quiet_table(cells(128, 128), 2)
    table[7] = [64, 32, 64, 32, 0, 0.9]
    nodes = """
        factors = Gather <axis = 1> (scale_factor, x_y_x_y)
        boxes = Div (in_input, factors)
        scores = Identity (by_class)"""
    constants = {
        "x_y_x_y": np.int64([1, 0, 1, 0]),
        "in_input": corners(table)[None],
        "by_class": table[:, 4:].T[None],
    }
    outputs = "float[1, 336, 4] boxes, float[1, 2, 336] scores"
    save_model("m.onnx", f"({IMAGE}, float[1, 2] scale_factor) => ({outputs})", nodes, constants)
    nv.detect("m.onnx", "images", "out")
    assert boxes_in() == [[160, 60, 480, 180]]
    assert (
        "`scale_factor` as" in export_model(Path("m.onnx"), Path("n.onnx"), nv.Settings()).summary
    )
    feed = {"images": np.zeros((1, 3, 128, 128), "f"), "scale_factor": np.float32([[0.5, 0.25]])}
    [rows] = onnxruntime.InferenceSession("n.onnx").run(None, feed)
    np.testing.assert_allclose(rows, [[128, 32, 384, 96, 0.9, 1]])


def with_a_box(anchors=1, classes=3):
    """Rows of cx cy w h and scores, with the box 160 80 480 240 of the image in the last class."""
    table = quiet_table(grid := cells(128, 128, anchors), classes)
    table[grid.index((2, 1, 32)), [0, 1, 2, 3, -1]] = 64, 48, 64, 32, 0.9
    return table


V5 = np.insert(with_a_box(3), 4, 0.99, axis=1)[None]
V8 = with_a_box()
LEVELS = (16, 8, 4)


def best_class(table):
    return np.c_[table[:, 4:].max(axis=1), table[:, 4:].argmax(axis=1)]


def fractions(*shape):
    return RANDOM.uniform(0.001, 0.6, shape)


def model_with(outputs, inputs=IMAGE, metadata=None):
    arrays = {k: v.astype("f") if v.dtype.kind == "f" else v for k, v in outputs.items()}
    return constant_model("m.onnx", inputs, metadata, **arrays)


READ = {
    "deepstream": {"output": np.c_[V8[:, :4], best_class(V8)][None]},
    "deepstream-corners": {"output": np.c_[corners(V8), best_class(V8)][None]},
    "deepstream-corners of YOLOv5": {
        "output": np.c_[corners(V5[0]), best_class(with_a_box(3))][None]
    },
    "yolov5 with its grids": {"output": V5} | {f"p{n}": np.ones((1, 3, n, n, 8)) for n in LEVELS},
    "yolov8-seg with its prototypes": {
        "output0": np.c_[V8, RANDOM.normal(size=(336, 32))].T[None],
        "output1": np.ones((1, 32, 32, 32)),
    },
    "yolo-nas as DAMO-YOLO orders it": {"a": V8[None, :, 4:], "b": corners(V8)[None]},
    "yolo-nas with four classes": {"a": with_a_box(1, 4)[None, :, 4:], "b": corners(V8)[None]},
}


@pytest.mark.parametrize("name", READ)
def test_a_head_is_known_by_all_its_outputs(name):
    nv.detect(model_with(READ[name]), "images", "out")
    assert nv.load("out").origin.head == name.split()[0]
    assert boxes_in() == [[160, 80, 480, 240]]
    export_model(Path("m.onnx"), Path("nms.onnx"), nv.Settings())
    blank = {"images": np.zeros((1, 3, 128, 128), "f")}
    [rows] = onnxruntime.InferenceSession("nms.onnx").run(None, blank)
    assert rows[:, :4].tolist() == [[32, 32, 96, 64]]


def test_a_model_that_takes_bytes_gets_them():
    nv.detect(model_with(READ["deepstream"], "uint8[1, 3, 128, 128] images"), "images", "out")
    assert np.load("out/quay.npz")["prepare"] == "rgb 0-255 centre"


PICKED = np.array([[32.0, 32, 96, 64], [8, 8, 40, 30]])
REFUSED = {
    "classifier": {"scores": fractions(1, 1000)},
    "segmentation": {"mask": fractions(1, 1, 128, 128)},
    "segmentation with no channel": {"mask": fractions(1, 128, 128)},
    "one level of scores": {"scores": fractions(1, 256, 80) ** 8},
    "all levels of scores": {"scores": fractions(1, 336, 80)},
    "NanoDet-Plus": {
        "output": np.dstack([fractions(1, 340, 80), RANDOM.normal(size=(1, 340, 32))])
    },
    "SCRFD": {f"out{k}_{n}": fractions(2 * n * n, k) for k in (1, 4, 10) for n in LEVELS},
    "RTMDet": {f"out{k}_{n}": fractions(1, k, n, n) for k in (80, 4) for n in LEVELS},
    "FCOS's distances": {"output": np.dstack([fractions(1, 336, 4) * 9, fractions(1, 336, 3)])},
    "YOLOv5 undecoded": {"output": fractions(1, 1008, 8)},
    "YOLOv5 normalised": {"output": V5 / [128, 128, 128, 128, 1, 1, 1, 1]},
    "YOLOv5-face": {"output": np.dstack([V5[..., :5], np.tile(V5[..., :2], 5), V5[..., -1:]])},
    "YOLOv9 with its auxiliary head": {"output0": V8.T[None], "main": V8.T[None]},
    "YOLOv8 with corners": {"output": np.c_[corners(V8), V8[:, 4:]].T[None]},
    "YOLOP": {"det_out": V5, "drive": fractions(1, 2, 128, 128), "lane": fractions(1, 2, 128, 128)},
    "centres beside scores": {"boxes": V8[None, :, :4], "scores": V8[None, :, 4:]},
    "SSD": {"scores": fractions(1, 708, 2), "boxes": fractions(1, 708, 4).cumsum(axis=2) / 2},
    "Caffe's SSD": {"detection_out": np.array([[[[0, 1, 0.9, 0.1, 0.1, 0.5, 0.5]]]])},
    "YOLO-NAS-Pose": {"a": corners(V8)[None], "b": V8[None, :, -1:], "c": fractions(1, 336, 17, 2)},
    "a DETR with angles": {
        "pred_boxes": fractions(1, 100, 4),
        "logits": fractions(1, 100, 3),
        "angles": fractions(1, 100, 1),
    },
    "torchvision": {"boxes": PICKED, "labels": np.int64([1, 2]), "scores": fractions(2)},
    "MMDeploy": {"dets": np.c_[PICKED, fractions(2)][None], "labels": np.int64([[1, 2]])},
    "Paddle with NMS": {"rows": np.c_[[0, 1], fractions(2), PICKED], "count": np.int64([2])},
    "YOLO-NAS with NMS": {"flat": np.c_[[0, 0], PICKED, fractions(2), [1, 2]]},
    "YOLOv6 with NMS": {
        "num_dets": np.int64([[2]]),
        "boxes": PICKED[None],
        "scores": fractions(1, 2),
        "labels": np.int64([[1, 2]]),
    },
}


@pytest.mark.parametrize("name", REFUSED)
def test_other_models_are_refused_with_all_their_outputs(name):
    outputs = REFUSED[name]
    with pytest.raises(InputError, match="not those of a known head") as refusal:
        nv.detect(model_with(outputs), "images", "out")
    assert all(f"{key} {list(array.shape)}" in str(refusal.value) for key, array in outputs.items())
    assert not Path("out").exists()


def test_a_model_with_no_box_for_a_blank_image_is_judged_by_its_first_boxes():
    """Its rows are image, class, score, x1 y1 x2 y2, and it has one only for a dark image."""
    nodes = """
        mean = ReduceMean <keepdims = 0> (images)
        dark = Less (mean, limit)
        output = Compress <axis = 0> (rows, dark)"""
    constants = {"limit": np.float32([0.2]), "rows": np.float32([[0, 1, 0.9, 32, 32, 96, 64]])}
    save_model("m.onnx", f"({IMAGE}) => (float[N, 7] output)", nodes, constants)
    with pytest.raises(InputError, match="not those of a known head"):
        nv.detect("m.onnx", "images", "out")


@pytest.mark.parametrize(
    ("model", "said"),
    [
        (MODELS / "per-level-heads.onnx", "cls_32 [1, 100, 80], dist_8 [1, 1600, 32]"),
        (MODELS / "yolov5-raw-grids.onnx", "export it with the decoding"),
        ("m.onnx", "gives scores [1, 9]"),
    ],
)
def test_a_refusal_ends_with_a_program_that_runs(model, said, capsys):
    model_with({"scores": fractions(1, 9)}, "uint8[2, 96, 128, 3] x, float[1, 2] im_shape")
    assert main(["detect", str(model), "images", "-o", "out"]) == 2
    refusal, program = capsys.readouterr().err.split("\n\n")
    assert said in refusal and len(program.splitlines()) == 10
    exec(program, {})
    assert "0 candidates" in capsys.readouterr().out
    exec(program.replace("[], [], []", f"{MUGS}, [0.9, 0.8], [0, 0]"), {})
    assert boxes_in() == MUGS


@pytest.mark.parametrize(("last", "first"), [(9, "detr"), (-9, "rtdetr-logits")])
def test_detr_is_offered_first_if_its_last_class_is_no_object(last, first):
    outputs = {"logits": np.float32([[[-3, -4, last]] * 5]), "pred_boxes": fractions(1, 5, 4)}
    with pytest.raises(AmbiguousInput, match=f"more than one way: {first} is for") as question:
        nv.detect(model_with(outputs), "images", "out")
    assert question.value.advice.options[0].value == first


@pytest.mark.parametrize("tile", [None, 400])
@pytest.mark.parametrize(
    "box", [[50, 40, 20, 60, np.pi / 2], [[80, 30], [80, 50], [20, 50], [20, 30]]], ids=str
)
def test_a_function_may_return_rotated_boxes(box, tile):
    def bright_corner(pixels):
        return ([box], [0.9], [0]) if pixels[0, 0, 0] else ([], [], [])

    image = Image.new("L", (640, 480))
    image.putpixel((240, 80) if tile else (0, 0), 255)
    image.save("images/lit.png")
    nv.detect(bright_corner, "images", "out", tile=tile)
    dataset = nv.load("out")
    assert dataset.candidates.is_rotated
    expected = [260, 110, 320, 130] if tile else [20, 30, 80, 50]
    np.testing.assert_allclose(dataset.candidates.boxes, [expected], atol=1e-3)
    assert main(["run", "--candidates", "out", "-o", "kept.json"]) == 0


def test_a_padded_detr_has_boxes_in_fractions_of_the_padded_image():
    """The model's box is 0.25 wide, and as high as the share of the input that is the image."""
    nodes = """
        mask = Cast <to = 1> (pixel_mask)
        share = ReduceMean <keepdims = 0> (mask)
        pred_boxes = Mul (share, box)
        logits = Identity (classes)"""
    constants = {"box": np.float32([[[2 / 3, 0.5, 1 / 3, 1]]]), "classes": np.float32([[[3, 0]]])}
    outputs = "float[1, 1, 2] logits, float[1, 1, 4] pred_boxes"
    save_model(
        "m.onnx", f"({IMAGE}, int64[1, 128, 128] pixel_mask) => ({outputs})", nodes, constants
    )
    with pytest.raises(AmbiguousInput, match="head='detr'"):
        nv.detect("m.onnx", "images", "out")
    config = {
        "model_type": "detr",
        "do_normalize": False,
        "do_pad": True,
        "size": {"max_height": 128, "max_width": 128},
        "pad_size": {"height": 128, "width": 128},
    }
    Path("config.json").write_text(json.dumps(config))
    nv.detect("m.onnx", "images", "out")
    assert boxes_in() == [[240, 0, 400, 480]]
    written = export_model(Path("m.onnx"), Path("nms.onnx"), nv.Settings())
    assert "padded with 0" in written.summary
