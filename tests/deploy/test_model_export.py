"""Models with generated, constant outputs get the NMS inside, and are judged by our suppression."""

import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
import pytest
from onnx import TensorProto, helper, numpy_helper
from PIL import Image

import nmsviewer as nv
from nmsviewer.cli import main
from nmsviewer.deploy import Refusal, model_export
from nmsviewer.deploy.model_export import export_model
from nmsviewer.heads.known_heads import HEADS, decode, known_outputs
from nmsviewer.inference import detect
from nmsviewer.inference.detector import Overrides
from nmsviewer.model import InputError, Settings

WIDTH, HEIGHT = SIZE = 96, 64
CELLS = sum((WIDTH // stride) * (HEIGHT // stride) for stride in (8, 16, 32))
NAMES = ["person", "bicycle", "car", "bus"]
EVERYTHING = Settings(
    score=0.1,
    iou=0.4,
    groups=[[0, 2]],
    class_score={1: 0.3, 3: 0.02},
    class_iou={3: 0.7},
    only_classes=[0, 2, 3],
    best_class=True,
    top_k=60,
    max_det=25,
)
CASES = [
    Settings(),
    Settings(score=0, iou=0.6),
    Settings(score=1),
    Settings(score=1, best_class=True, classes="agnostic"),
    Settings(score=0.01, classes="agnostic", class_score={0: 0.5}),
    Settings(score=0.01, class_iou={0: 0.1, 2: 0.8}),
    Settings(method="none", only_classes=[1], max_det=5),
    Settings(score=0.05, groups=[[1, 3]], class_iou={1: 0.2, 3: 0.2}),
    EVERYTHING,
]


def outputs_of(name, rows=None):
    """What a model with this head might give: boxes in piles, for four classes."""
    layout, form, random = HEADS[name].layout, HEADS[name].form, np.random.default_rng(0)
    rows = max(layout.anchors, default=0) * CELLS or 80 if rows is None else rows
    boxes = np.hstack([random.uniform(20, 60, (rows, 2)), random.uniform(15, 30, (rows, 2))])
    if layout.box == "xyxy":
        boxes[:, 2:] += boxes[:, :2]
    if not layout.anchors and layout.class_column:
        boxes[1::4] = boxes[::4]
    if layout.units != "pixels":
        boxes /= SIZE * 2 if layout.units == "normalised" else 25
        boxes -= layout.units == "strides"
    scores = random.random((rows, 4)) ** 3
    if layout.activation:
        scores = random.normal(-1, 2, (rows, 4 + (layout.activation == "softmax")))
    least = 1 if layout.objectness == "one" else 0.5
    parts = [boxes, *([random.uniform(least, 1, (rows, 1))] if layout.objectness else []), scores]
    if layout.class_column:
        parts = [boxes, scores[:, :1], random.integers(0, 4, (rows, 1))]
    if layout.box_from:
        parts = [np.zeros((rows, 1)), boxes, parts[2], parts[1]]
    if layout.extras:
        parts.append(random.uniform(20, 60, (rows, 32 if layout.extras == "masks" else 6)))
    if name == "rtdetrv2":
        labels, scores = parts[2].T.astype(np.int64), np.float32(parts[1].T)
        return {"labels": labels, "boxes": np.float32([boxes]), "scores": scores}
    if names := {"logits": ("logits", "pred_boxes"), "dets": ("labels", "dets")}.get(form):
        return dict(zip(names, (np.float32([scores]), np.float32([boxes])), strict=True))
    if form != "table":
        scores = scores.T if form == "class rows" else scores
        return {"a": np.float32([scores]), "b": np.float32([boxes])}
    table = np.float32(np.hstack(parts))
    return {"output": table if layout.box_from else (table.T if layout.transposed else table)[None]}


def save_model(path, outputs, opset=17, batch=1, **metadata):
    constants = [numpy_helper.from_array(array, name) for name, array in outputs.items()]
    graph = helper.make_graph(
        [helper.make_node("Constant", [], [each.name], value=each) for each in constants],
        "constant",
        [helper.make_tensor_value_info("images", TensorProto.FLOAT, [batch, 3, HEIGHT, WIDTH])],
        [helper.make_tensor_value_info(c.name, c.data_type, c.dims) for c in constants],
    )
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", opset)], ir_version=8)
    helper.set_model_props(model, metadata)
    onnx.save(model, path)
    return path


def detections_of(path):
    onnx.checker.check_model(path, full_check=True)
    blank = np.zeros((1, 3, HEIGHT, WIDTH), np.float32)
    session = onnxruntime.InferenceSession(path)
    assert [output.name for output in session.get_outputs()] == ["detections"]
    return session.run(None, {"images": blank})[0]


def our_rows(outputs, head, settings):
    kept = nv.suppress(*decode(known_outputs(outputs).joined(outputs), head, SIZE, SIZE), settings)
    return np.column_stack([kept.boxes, kept.scores, kept.labels])


def assert_gives_our_boxes(folder, head, settings, outputs=None, **model):
    outputs = outputs or outputs_of(head)
    path = save_model(folder / "model.onnx", outputs, **model)
    export_model(path, folder / "out.onnx", settings, overrides=Overrides(head))
    ours = our_rows(outputs, head, settings)
    np.testing.assert_allclose(detections_of(folder / "out.onnx"), ours, atol=1e-4)
    return len(ours)


@pytest.mark.parametrize("head", [name for name in HEADS if not HEADS[name].layout.rotated])
@pytest.mark.parametrize("settings", [Settings(), EVERYTHING])
def test_every_head_gives_our_boxes(tmp_path, head, settings):
    assert assert_gives_our_boxes(tmp_path, head, settings) > 5


def test_a_rotated_head_is_refused(tmp_path):
    path = save_model(tmp_path / "model.onnx", outputs_of("yolov8"))
    with pytest.raises(nv.InputError, match="rotated"):
        export_model(path, tmp_path / "out.onnx", Settings(), overrides=Overrides("yolov8-obb"))


@pytest.mark.parametrize("head", ["yolox", "end-to-end"])
@pytest.mark.parametrize("settings", CASES)
def test_every_setting_gives_our_boxes(tmp_path, head, settings):
    assert bool(assert_gives_our_boxes(tmp_path, head, settings)) == (settings.score < 1)


@pytest.mark.parametrize("opset", [9, 11, 12, 13, 18, 21])
@pytest.mark.parametrize("head", ["yolov8", "detr", "end-to-end"])
def test_every_opset_gives_our_boxes(tmp_path, head, opset):
    assert assert_gives_our_boxes(tmp_path, head, EVERYTHING, opset=opset, batch="any")


@pytest.mark.parametrize(
    ("head", "outputs"),
    [
        ("yolov8", {"detections": outputs_of("yolov8")["output"]}),
        ("yolov8", {"turned": outputs_of("yolov8")["output"].transpose(0, 2, 1)}),
        ("yolov7-end-to-end", outputs_of("yolov7-end-to-end", rows=0)),
    ],
)
def test_unusual_outputs(tmp_path, head, outputs):
    assert_gives_our_boxes(tmp_path, head, EVERYTHING, outputs)


def test_boxes_of_negative_size_are_dropped_as_on_loading(tmp_path):
    rows = [[30, 10, 20, 40, 0.9, 0], [10, 40, 20, 10, 0.8, 0], [10, 10, 20, 40, 0.5, 0]]
    model = save_model(tmp_path / "model.onnx", {"output": np.float32([rows])})
    export_model(model, tmp_path / "out.onnx", Settings(), overrides=Overrides("end-to-end"))
    assert detections_of(tmp_path / "out.onnx").tolist() == rows[2:]


@pytest.fixture
def street(tmp_path, monkeypatch):
    """A model with no names, and its candidates under the ids 1, 2, 3 and 6 of the truth."""
    monkeypatch.chdir(tmp_path)
    (tmp_path / "images").mkdir()
    Image.new("RGB", (2 * WIDTH, 3 * HEIGHT)).save("images/a.png")
    save_model("model.onnx", outputs_of("yolov8"))
    detect("model.onnx", "images", "detected", head="yolov8")

    def save(ids):
        found = np.load("detected/a.npz")
        labels = np.array(ids)[found["labels"]]
        np.savez("a.npz", boxes=found["boxes"], scores=found["scores"], labels=labels)
        categories = [{"id": id, "name": name} for id, name in zip(ids, NAMES, strict=True)]
        images = [{"id": 1, "file_name": "a.png"}]
        truth = {"images": images, "categories": categories, "annotations": []}
        (tmp_path / "truth.json").write_text(json.dumps(truth))
        return nv.load("a.npz", "truth.json", images="images")

    return save


def export_cars(folder, dataset):
    settings, model = Settings(only_classes=["car"]), folder / "model.onnx"
    written = export_model(
        model, folder / "out.onnx", settings, dataset, overrides=Overrides("yolov8")
    )
    return {notice.code: notice.warning for notice in written.notices}


def test_the_summary_says_how_to_prepare_the_input(tmp_path, street):
    files = tmp_path / "model.onnx", tmp_path / "out.onnx"
    written = export_model(*files, Settings(), street([1, 2, 3, 6]), overrides=Overrides("yolov8"))
    assert "RGB from 0 to 1, resized to fit, centred" in written.summary


def test_an_unknown_index_is_a_question_that_the_models_names_answer(tmp_path, street):
    dataset = street([6, 3, 1, 2])
    with pytest.raises(InputError, match="candidates_names"):
        export_cars(tmp_path, dataset)
    save_model("model.onnx", outputs_of("yolov8"), names=str(dict(enumerate(NAMES))))
    said = export_cars(tmp_path, dataset)
    assert "same_candidates" in said and not any(said.values())
    assert set(detections_of("out.onnx")[:, 5]) == {2}


def test_a_model_that_did_not_make_the_candidates_is_not_written(tmp_path, street):
    save_model("model.onnx", outputs_of("yolov8"), names=str(dict(enumerate(NAMES[::-1]))))
    with pytest.raises(Refusal, match="not those of the loaded candidates"):
        export_cars(tmp_path, street([1, 2, 3, 6]))
    assert not (tmp_path / "out.onnx").exists()


def test_a_wrong_graph_is_caught_with_no_images_and_the_earlier_file_stays(street, monkeypatch):
    command = ["export", "onnx", "--model", "model.onnx", "-o", "out.onnx", "--head", "yolov8"]
    assert main(command) == 0
    good, right = Path("out.onnx").read_bytes(), model_export.detections
    monkeypatch.setattr(
        model_export, "detections", lambda *a: right(*a[:-1], replace(a[-1], iou=0.3))
    )
    assert main(command) == 1
    assert Path("out.onnx").read_bytes() == good


def test_the_model_holds_no_path_and_does_not_claim_to_be_ultralytics(tmp_path):
    stated = {"author": "Ultralytics", "task": "detect", "description": f"Trained on {tmp_path}"}
    path = save_model(tmp_path / "model.onnx", outputs_of("yolov8"), license="AGPL-3.0", **stated)
    model = onnx.load(path)
    model.graph.node[0].doc_string = str(tmp_path)
    model.graph.node[0].metadata_props.add(key="stack_trace", value=str(tmp_path))
    onnx.save(model, path)
    export_model(path, tmp_path / "out.onnx", Settings(), overrides=Overrides("yolov8"))
    keys = {entry.key for entry in onnx.load(tmp_path / "out.onnx").metadata_props}
    assert keys == {"license", "nmsviewer_nms"}
    assert str(tmp_path).encode() not in (tmp_path / "out.onnx").read_bytes()


def test_tiled_candidates_are_no_failure_of_the_model(street, capsys):
    detect("model.onnx", "images", "tiled", head="yolov8", tile=HEIGHT)
    command = "export onnx --model model.onnx -o out.onnx --head yolov8 --images images"
    assert main([*command.split(), "--candidates", "tiled"]) == 0
    said = capsys.readouterr().err
    assert "come from tiles" in said and "gives our boxes" in said


def test_the_images_of_a_data_yaml_check_the_model(street, tmp_path, capsys):
    (tmp_path / "data.yaml").write_text("val: images")
    command = "export onnx --model model.onnx -o out.onnx --head yolov8 --images data.yaml"
    assert main(command.split()) == 0
    assert "on 1 image, the model gives our boxes" in capsys.readouterr().err


def test_the_command_names_what_onnx_cannot_express(street, capsys):
    command = "export onnx --model model.onnx -o out.onnx --head yolov8 --images images"
    assert main([*command.split(), "--candidates", "detected", "--method", "wbf"]) == 1
    said = capsys.readouterr().err
    assert "--head" not in said
    assert "cannot express method wbf" in said and "tune --for onnx" in said
    assert not Path("out.onnx").exists()


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        ("opencv --model model.onnx -o out.onnx", "target onnx"),
        ("onnx --model model.onnx", "--output"),
        ("onnx -o out.onnx", "--model"),
        ("onnx --model model.onnx -o model.onnx", "never overwritten"),
        ("onnx --model model.onnx -o out.onnx --class-score 4=0.5", "end at 3"),
        ("onnx --model model.onnx -o out.onnx --only-classes car", "--candidates-names"),
        ("onnx --model batch.onnx -o out.onnx", "batch of 1"),
    ],
)
def test_refusals_write_nothing(street, tmp_path, capsys, flags, cause):
    save_model("batch.onnx", outputs_of("yolov8"), batch=2)
    before = (tmp_path / "model.onnx").read_bytes()
    assert main(["export", *flags.split(), "--head", "yolov8"]) != 0
    assert cause in capsys.readouterr().err
    assert not (tmp_path / "out.onnx").exists()
    assert (tmp_path / "model.onnx").read_bytes() == before


def test_detect_refuses_a_model_with_our_nms_inside(street, tmp_path):
    export_cars(tmp_path, dataset := nv.load("detected", names=NAMES, images="images"))
    with pytest.raises(InputError, match="original model"):
        detect(tmp_path / "out.onnx", dataset.images[0].path, tmp_path / "again")


def test_nms_is_not_added_twice(street, tmp_path):
    export_cars(tmp_path, nv.load("detected", names=NAMES, images="images"))
    with pytest.raises(InputError, match="already"):
        export_model(
            tmp_path / "out.onnx",
            tmp_path / "2.onnx",
            Settings(),
            overrides=Overrides("end-to-end"),
        )
