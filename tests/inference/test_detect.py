"""Tiny models, built here, whose classes are a red and a blue square of 32 x 32 pixels."""

import json
import re
import sys

import numpy as np
import onnx
import onnxruntime
import pytest
from PIL import Image

from nmsviewer.evaluation import evaluate
from nmsviewer.inference import detect
from nmsviewer.inference.onnx_model import count_flops
from nmsviewer.io import load, load_source
from nmsviewer.model import InputError, Settings
from nmsviewer.model.defaults import starting_settings
from nmsviewer.runtime.task import Cancelled, Task

NAMES = {"names": "{0: 'red', 1: 'blue'}", "stride": "32"}
SQUARES = {"red": ([64, 0, 64, 64], (255, 0, 0)), "blue": ([192, 64, 64, 64], (0, 0, 255))}


def save_model(path, signature, nodes, constants, metadata=None):
    model = onnx.parser.parse_model(
        f'<ir_version: 8, opset_import: ["" : 17]> tiny {signature} {{ {nodes} }}'
    )
    for name, value in constants.items():
        model.graph.initializer.append(onnx.numpy_helper.from_array(np.asarray(value), name))
    onnx.helper.set_model_props(model, metadata or {})
    onnx.save(model, path)
    return path


def tiny_model(path, head, metadata=None, shape="1, 3, 128, 128"):
    """One convolution scores the colour of each 32 x 32 cell. The finer levels score nothing."""
    anchors = 3 if head == "yolov5" else 1
    cells = [
        (x, y, stride)
        for stride in (8, 16, 32)
        for _, y, x in np.ndindex(anchors, 128 // stride, 128 // stride)
    ]
    rows = [[(x + 0.5) * s, (y + 0.5) * s, s, s] for x, y, s in cells]
    fixed = np.float32([[0.5, 0.5, 0, 0]] * len(cells) if head == "yolox" else rows).T
    if head != "yolov8":
        objectness = 1 if head == "yolov6" else 0.9999
        fixed = np.vstack([fixed, np.full((1, len(cells)), objectness, np.float32)])
    colours = np.float32([[1, -1, -1], [-1, -1, 1]]) * 0.9 / 32**2
    if head.startswith("yolox"):
        colours = colours[:, ::-1] / 255
    nodes = f"""
        colour = Conv <strides = [32, 32]> (images, weights)
        positive = Relu (colour)
        flat = Reshape (positive, flat_shape)
        scores = Concat <axis = 2> (silence, flat)
        table = Concat <axis = 1> (fixed, scores)
        output = Transpose <perm = {[0, 1, 2] if head == "yolov8" else [0, 2, 1]}> (table)"""
    constants = {
        "weights": np.tile(colours[:, :, None, None], (1, 1, 32, 32)),
        "flat_shape": np.int64([1, 2, 16]),
        "silence": np.zeros((1, 2, len(cells) - 16), np.float32),
        "fixed": fixed[None],
    }
    signature = f"(float[{shape}] images) => (float[1, A, B] output)"
    return save_model(path, signature, nodes, constants, metadata)


@pytest.fixture
def images(tmp_path):
    """256 x 128: halved to fit the network, and padded."""
    (folder := tmp_path / "images").mkdir()
    photo = Image.new("RGB", (256, 128))
    photo.save(folder / "empty.png")
    for (x, y, width, height), colour in SQUARES.values():
        photo.paste(colour, (x, y, x + width, y + height))
    photo.save(folder / "squares.png")
    return folder


def truth_with(tmp_path, **ids):
    document = {
        "images": [{"id": 1, "file_name": "squares.png"}, {"id": 2, "file_name": "empty.png"}],
        "categories": [{"id": id, "name": name} for name, id in ids.items()],
        "annotations": [
            {"id": k + 1, "image_id": 1, "category_id": ids[name], "bbox": box}
            for k, (name, (box, _)) in enumerate(SQUARES.items())
        ],
    }
    (path := tmp_path / "truth.json").write_text(json.dumps(document))
    return path


@pytest.fixture
def run(tmp_path, images):
    def run(family="yolov8", metadata=None, shape="1, 3, 128, 128", **options):
        model = tiny_model(tmp_path / "tiny.onnx", family, metadata, shape)
        return detect(model, images, tmp_path / "out", **options)

    return run


def codes(detection):
    return [notice.code for notice in detection.notices]


def assert_found_the_squares(detection):
    file = np.load(detection.source.candidates / "squares.npz")
    np.testing.assert_allclose(file["boxes"], [[64, 0, 128, 64], [192, 64, 256, 128]], atol=1e-3)
    np.testing.assert_allclose(file["scores"], [0.9, 0.9], atol=1e-3)
    assert file["labels"].tolist() == [0, 1]


@pytest.mark.parametrize("family", ["yolov5", "yolov6", "yolov8", "yolox"])
def test_the_layout_and_size_come_from_the_model(run, family):
    detection = run(family)
    assert_found_the_squares(detection)
    assert family in detection.summary.lower()
    dataset = load_source(detection.source)
    assert [photo.path.name for photo in dataset.images] == ["empty.png", "squares.png"]


def test_an_ambiguous_layout_is_asked_about_unless_the_names_settle_it(run):
    with pytest.raises(InputError, match="head='yolov8' or head='yolox-decoded'"):
        run("yolox-decoded")
    assert_found_the_squares(run("yolox-decoded", head="yolox-decoded"))
    assert_found_the_squares(run("yolox-decoded", NAMES, overwrite=True))


@pytest.mark.parametrize(
    ("family", "forced"),
    [("yolov5", "yolov8"), ("yolov8", "yolox"), ("yolov8", "detr"), ("yolox", "yolox-decoded")],
)
def test_a_head_that_plainly_does_not_fit_is_refused(run, tmp_path, family, forced):
    with pytest.raises(InputError, match=r"tiny\.onnx: .*head=") as refusal:
        run(family, head=forced)
    assert refusal.value.code == "wrong_head" and not (tmp_path / "out").exists()
    assert_found_the_squares(run(family, head=refusal.value.advice.options[0].value))


def test_a_dynamic_model_takes_its_size_from_its_metadata_or_the_user(run):
    shape = "batch, 3, height, width"
    with pytest.raises(InputError, match="Set input_size="):
        run(shape=shape)
    assert_found_the_squares(run(shape=shape, input_size=(128, 128)))
    detection = run(shape=shape, metadata={"imgsz": "[128, 128]"}, overwrite=True)
    assert_found_the_squares(detection)
    assert f"{2 * (2 * 4 * 4) * (3 * 32 * 32) / 1000:.2f} kFLOPs" in detection.summary


@pytest.mark.parametrize(
    ("metadata", "ids"),
    [
        (None, {"red": 1, "blue": 2}),  # as written, index 1 would be red
        (None, {"red": 0, "blue": 5}),
        ({"names": "{0: 'class0', 1: 'class1'}"}, {"red": 1, "blue": 2}),
        (NAMES, {"red": 9, "green": 1, "blue": 0}),
    ],
)
def test_the_output_pairs_with_coco_truth_through_a_plain_load(run, tmp_path, metadata, ids):
    dataset = load(run(metadata=metadata).source.candidates, truth=truth_with(tmp_path, **ids))
    assert evaluate(dataset, Settings()).metrics["F1"] == 1
    assert [notice.text for notice in dataset.notices if notice.warning] == []


def test_labels_are_ids_unless_the_file_says_otherwise(tmp_path):
    def best_class(**keys):
        np.savez(tmp_path / "squares.npz", boxes=[[0, 0, 9, 9]], scores=[0.9], labels=[1], **keys)
        dataset = load(tmp_path / "squares.npz", truth=truth_with(tmp_path, red=1, blue=2))
        return dataset.classes.names[dataset.candidates.labels[0]]

    assert (best_class(), best_class(label_kind="index")) == ("red", "blue")


def test_a_names_file_overrides_the_model_and_must_fit_it(run, tmp_path):
    (names := tmp_path / "names.txt").write_text("rouge\nbleu\n")
    assert load_source(run(metadata=NAMES, names=names).source).classes.names == ("rouge", "bleu")
    names.write_text("rouge\nbleu\nvert\n")
    with pytest.raises(InputError, match=r"names\.txt: 3 class names.* 2 classes"):
        run(names=names)


def test_a_model_with_its_own_nms_is_read_and_remarked_on(tmp_path, images):
    picks = np.float32([[[32, 32, 64, 64, 0.9, 0], [96, 64, 128, 96, 0.9, 1], [0] * 6]])
    signature = "(float16[1, 3, 128, 128] images) => (float[1, 3, 6] output)"
    metadata = {"args": "{'nms': True}"}
    model = save_model(
        tmp_path / "m.onnx", signature, "output = Identity (p)", {"p": picks}, metadata
    )
    detection = detect(model, images / "squares.png", tmp_path / "out")
    assert_found_the_squares(detection)
    assert "model_suppresses" in codes(detection)


def test_the_speed_report(run):
    summary = run().summary
    times = {stage: float(ms) for stage, ms in re.findall(r"  (\w.*?) +([\d.]+) ms", summary)}
    assert list(times) == ["preprocessing", "forward pass", "decoding", "NMS", "total"]
    assert times.pop("total") == pytest.approx(sum(times.values()), abs=0.03)
    assert "on CPU" in summary


def test_flops_count_groups_transposed_convolutions_and_products(tmp_path):
    nodes = """
        a = Conv <group = 2> (x, w1)
        b = ConvTranspose <strides = [2, 2]> (a, w2)
        c = MatMul (b, w3)
        d = Flatten (c)
        y = Gemm <transB = 1> (d, w4)"""
    shapes = {"w1": (6, 2, 3, 3), "w2": (6, 5, 2, 2), "w3": (12, 7), "w4": (3, 5 * 12 * 7)}
    weights = {name: np.zeros(shape, np.float32) for name, shape in shapes.items()}
    path = save_model(
        tmp_path / "m.onnx", "(float[1, 4, H, W] x) => (float[1, 3] y)", nodes, weights
    )
    multiply_adds = 6 * 6 * 6 * 2 * 9 + 6 * 6 * 6 * 5 * 4 + 5 * 12 * 7 * 12 + 3 * 420
    assert count_flops(path, "x", (1, 4, 8, 8)) == 2 * multiply_adds


def test_progress_is_reported_and_a_cancelled_run_keeps_what_is_done(run, tmp_path):
    seen = []

    def watch(what, done, total):
        seen.append((done, total))
        if done == 1:
            task.cancel()

    with Task(watch) as task, pytest.raises(Cancelled):
        run()
    assert seen[-2:] == [(0, 2), (1, 2)]
    assert [path.name for path in (tmp_path / "out").iterdir()] == ["empty.npz"]


@pytest.mark.parametrize("cancel_at", [None, 15])
def test_photos_that_run_two_at_a_time_each_get_their_own_boxes(run, images, tmp_path, cancel_at):
    squares = {f"{k:02}": [64 * (k % 4), 64 * (k // 4 % 2)] for k in range(24)}
    for name, (x, y) in squares.items():
        photo = Image.new("RGB", (256, 128))
        photo.paste((255, 0, 0), (x, y, x + 64, y + 64))
        photo.save(images / f"{name}.png")
    (images / "12.png").write_text("not a picture")
    del squares["12"]
    if cancel_at:
        task = Task(lambda what, done, total: done == cancel_at and task.cancel())
        with task, pytest.raises(Cancelled):
            run(metadata=NAMES)
        assert 6 < len(list((tmp_path / "out").iterdir())) < cancel_at

    assert codes(run(metadata=NAMES)) == ["unreadable_images"]
    for name, (x, y) in squares.items():
        saved = np.load(tmp_path / "out" / f"{name}.npz")
        assert saved["boxes"][saved["scores"] > 0.5].tolist() == [[x, y, x + 64, y + 64]]


def test_damaged_photos_and_other_files_are_reported(run, images, tmp_path):
    run()
    (images / "empty.png").write_text("not a picture")
    assert codes(run()) == ["unreadable_images"]
    assert codes(run(metadata=NAMES, overwrite=True)) == ["unreadable_images", "other_files"]
    assert (tmp_path / "out" / "empty.npz").exists()
    (images / "squares.png").unlink()
    with pytest.raises(InputError, match=r"empty\.png"):
        run(overwrite=True)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"metadata": {"task": "classify"}}, "its task is classify"),
        ({"input_size": (64, 64)}, "only takes 128x128"),
        ({"shape": "1, 128, 128, 3"}, r"takes images of shape.*\[1, 128, 128, 3\]"),
        ({"shape": "1, 3, H, W", "input_size": (64, 64)}, "failed at 64x64"),
        ({"shape": "1, 3, H, W", "input_size": (10**6, 10**6)}, "outside the limit"),
        ({"head": "yolov5"}, "Check head="),
    ],
)
def test_a_model_that_cannot_be_used_is_named(run, options, message, capfd):
    with pytest.raises(InputError, match=rf"tiny\.onnx: .*{message}"):
        run(**options)
    assert capfd.readouterr().err == ""


def test_other_files_are_not_models(tmp_path, images):
    (tmp_path / "best.pth").write_bytes(b"PK\x03\x04 weights")
    with pytest.raises(InputError, match=r"best\.pth: not an ONNX model.*export it"):
        detect(tmp_path / "best.pth", images, tmp_path / "out")
    with pytest.raises(InputError, match=r"absent\.onnx: no such"):
        detect(tmp_path / "absent.onnx", images, tmp_path / "out")


@pytest.mark.parametrize(("model", "package"), [("a.pt", "ultralytics"), ("a/b", "transformers")])
def test_without_its_library_a_model_says_what_to_install(images, monkeypatch, model, package):
    monkeypatch.setitem(sys.modules, package, None)
    monkeypatch.chdir(images.parent)
    (images.parent / "a.pt").touch()
    with pytest.raises(InputError, match=f"pip install {package}"):
        detect(model, images, "out")


def test_a_checkpoint_is_never_taken_from_a_folder(images, tmp_path):
    (tmp_path / "best.pt").touch()
    with pytest.raises(InputError, match="name a file in it"):
        detect(tmp_path, images, tmp_path / "out")


def test_the_accelerator_that_is_offered_is_asked_for(run, monkeypatch):
    offered = [f"{name}ExecutionProvider" for name in ("Tensorrt", "CUDA", "Azure", "CPU")]
    asked, session = [], onnxruntime.InferenceSession

    def on_the_cpu(path, options, providers):
        asked.extend(providers)
        return session(path, options, providers[-1:])

    monkeypatch.setattr(onnxruntime, "get_available_providers", lambda: offered)
    monkeypatch.setattr(onnxruntime, "InferenceSession", on_the_cpu)
    assert "on CPU" in run().summary  # the one that the session really uses
    assert asked == offered[1::2]


def constant_model(path, inputs, metadata=None, **outputs):
    """A model that returns the same arrays for every image."""
    types = {"f": "float", "i": "int64"}
    listed = [f"{types[a.dtype.kind]}{list(a.shape)} {name}" for name, a in outputs.items()]
    nodes = " ".join(f"{name} = Identity (c_{name})" for name in outputs)
    constants = {f"c_{name}": array for name, array in outputs.items()}
    return save_model(path, f"({inputs}) => ({', '.join(listed)})", nodes, constants, metadata)


IMAGE = "float[1, 3, 128, 128] images"
PICKS = np.float32([[[32, 32, 64, 64, 0.9, 0], [96, 64, 128, 96, 0.9, 1]]])
QUERIES = np.float32([[[0.375, 0.25, 0.25, 0.5], [0.875, 0.75, 0.25, 0.5]]])
LOGITS = np.log(np.float32([[[9, 1e-9, 1], [1e-9, 9, 1]]]))
BY_IMAGE = np.insert(np.tile(PICKS[0][:, [0, 1, 2, 3, 5, 4]], (2, 1)), 0, [0, 0, 1, 1], axis=1)
V2 = {
    "labels": np.int64([[0, 1]]),
    "boxes": np.float32([[[32, 0, 64, 64], [96, 64, 128, 128]]]),
    "scores": PICKS[..., 4],
}


@pytest.mark.parametrize(
    ("inputs", "outputs"),
    [
        ("float[4, 3, 128, 128] images", {"output": PICKS.repeat(4, axis=0)}),
        ("float[2, 3, 128, 128] images", {"output": BY_IMAGE}),
        (IMAGE, {"output": np.dstack([QUERIES, PICKS[..., 4:]])}),
        (f"{IMAGE}, int64[1, 2] orig_target_sizes", V2),
    ],
    ids=["fixed batch", "yolov7", "rtdetr", "rtdetrv2"],
)
def test_other_layouts_are_recognised(tmp_path, images, inputs, outputs):
    metadata = {"names": "['red', 'blue', 'green']"}
    model = constant_model(tmp_path / "m.onnx", inputs, metadata, **outputs)
    assert_found_the_squares(detect(model, images, tmp_path / "out"))


def test_a_detr_is_asked_about_unless_its_config_lies_beside_it(tmp_path, images):
    inputs = f"{IMAGE}, int64[1, 64, 64] pixel_mask"
    model = constant_model(tmp_path / "m.onnx", inputs, logits=LOGITS, pred_boxes=QUERIES)
    with pytest.raises(InputError, match="more than one way") as question:
        detect(model, images, tmp_path / "out")
    answers = {
        head: detect(model, images, tmp_path / head, head=head)
        for _, head in question.value.advice.options
    }
    assert_found_the_squares(answers["detr"])
    config = {"model_type": "detr", "id2label": {"1": "blue", "0": "red"}}
    (tmp_path / "config.json").write_text(json.dumps(config))
    assert_found_the_squares(detection := detect(model, images, tmp_path / "out"))
    assert load_source(detection.source).classes.names == ("red", "blue")
    assert starting_settings(load_source(detection.source), to_score=False).method == "none"


def test_a_data_yaml_gives_the_images_the_truth_and_missing_names(tmp_path, images):
    (val := tmp_path / "set" / "images" / "val").mkdir(parents=True)
    (labels := tmp_path / "set" / "labels" / "val").mkdir(parents=True)
    (images / "squares.png").rename(val / "squares.png")
    images.rename(val.parent / "train")
    (labels / "squares.txt").write_text("0 0.375 0.25 0.25 0.5\n1 0.875 0.75 0.25 0.5\n")
    (data := tmp_path / "data.yaml").write_text("path: set\nval: images/val\nnames: [red, blue]")
    detection = detect(tiny_model(tmp_path / "m.onnx", "yolov8"), data, tmp_path / "out")
    assert [path.name for path in (tmp_path / "out").iterdir()] == ["squares.npz"]
    assert codes(detection) == []
    assert evaluate(load_source(detection.source), Settings()).metrics["tp"] == 2


def test_without_the_extra_it_says_what_to_install(run, monkeypatch):
    monkeypatch.setitem(sys.modules, "onnxruntime", None)
    with pytest.raises(InputError, match=r"onnx extra.*pip install"):
        run()


def origin_of(detection):
    return json.loads(str(np.load(detection.source.candidates / "squares.npz")["origin"]))


@pytest.mark.parametrize(
    ("family", "options", "preset"),
    [
        ("yolov8", {}, "Ultralytics predict"),
        ("yolov5", {}, "YOLOv5 detect"),
        ("yolox", {}, None),
        ("yolov8", {"tile": 128}, "SAHI"),
    ],
)
def test_each_file_records_its_framework_head_and_input_size(run, family, options, preset):
    expected = {"preset": preset, "head": family, "input_size": [128, 128], "nms_free": False}
    expected["tiling"] = [options["tile"], 0.2] if options else None
    assert origin_of(run(family, **options)) == expected


def test_a_model_that_picks_its_boxes_needs_no_nms_unless_it_runs_on_tiles(tmp_path, images):
    model = constant_model(tmp_path / "m.onnx", IMAGE, {"end2end": "True"}, output=PICKS)
    assert origin_of(detect(model, images, tmp_path / "whole"))["nms_free"]
    assert not origin_of(detect(model, images, tmp_path / "tiled", tile=128))["nms_free"]


@pytest.mark.parametrize(("family", "iou"), [("yolov8", 0.7), ("yolov5", 0.45)])
def test_a_model_starts_from_its_frameworks_iou(run, family, iou):
    assert starting_settings(load_source(run(family).source)).iou == iou


def test_no_file_holds_a_path(run, tmp_path):
    with np.load(run(metadata=NAMES).source.candidates / "squares.npz") as file:
        assert not [key for key in file if tmp_path.name in str(file[key])]
