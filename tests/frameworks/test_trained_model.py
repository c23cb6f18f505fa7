"""A model that really detects: our figures against Ultralytics', and a floor in exported code."""

import runpy
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import nmsviewer as nv
from nmsviewer.cli import main
from nmsviewer.io.project import open_settings
from nmsviewer.model.settings import PRESETS
from tests.frameworks import framework, shapes

torch = framework("torch")
ultralytics = framework("ultralytics")

FLOOR = 0.9


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    """A folder with the model, the candidates of two splits, and settings tuned on one."""
    folder = tmp_path_factory.mktemp("shapes")
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(folder)
        shapes.train(folder / "best.pt")
        ultralytics.YOLO("best.pt").export(format="onnx", imgsz=shapes.WIDTH, simplify=False)
        for seed, split in enumerate(("val", "new"), 1):
            shapes.write_split(folder, split, 200, seed)
            assert main(["detect", "best.pt", f"images/{split}", "-o", f"found-{split}"]) == 0
        tune = f"tune --candidates found-val --truth val.yaml --per-class --min-precision {FLOOR}"
        assert main([*tune.split(), "-o", "tuned.json"]) == 0
    return folder


@pytest.fixture(autouse=True)
def _in_its_folder(trained, monkeypatch):
    monkeypatch.chdir(trained)


def test_default_figures_are_those_of_ultralytics_val(tmp_path):
    model = ultralytics.YOLO("best.pt")
    theirs = model.val(data="val.yaml", rect=False, plots=False, workers=0, project=tmp_path).box
    dataset = nv.load("found-val", "val.yaml")
    assert theirs.map > 0.3
    assert nv.evaluate(dataset).metrics["AP"] == pytest.approx(theirs.map, abs=0.01)
    # Our default is `predict`'s, which gives a box its best class alone. `val` gives it all.
    alike = nv.evaluate(dataset, PRESETS["Ultralytics val"]).metrics
    assert (alike["AP"], alike["AP50"]) == pytest.approx((theirs.map, theirs.map50), abs=0.01)


def photos(split):
    return sorted(Path("images", split).iterdir())


def in_ultralytics(code, split):
    exec(code.replace('"images"', f'"images/{split}"'), scope := {})
    return [result.boxes.data.numpy() for result in scope["results"]]


def in_function(array):
    def run(code, split):
        exec(code, scope := {})
        files = map(np.load, sorted(Path(f"found-{split}").glob("*.npz")))
        inputs = ([array(file[key]) for key in ("boxes", "scores", "labels")] for file in files)
        return [np.column_stack(scope["suppress"](*image)) for image in inputs]

    return run


PAD = (shapes.WIDTH - shapes.HEIGHT) // 2


def first_outputs(model, split):
    session = framework("onnxruntime").InferenceSession(model)
    for path in photos(split):
        padded = np.pad(Image.open(path), ((PAD, PAD), (0, 0), (0, 0)), constant_values=114)
        yield session.run(None, {"images": np.float32([padded.transpose(2, 0, 1) / 255])})[0]


def in_onnx_script(code, split):
    Path("build.py").write_text(code)
    runpy.run_path("build.py")
    nms = framework("onnxruntime").InferenceSession("nms.onnx")
    for output in first_outputs("best.onnx", split):
        centres, sides = output[0, :2].T - np.float32([0, PAD]), output[0, 2:4].T
        boxes = np.hstack([centres - sides / 2, centres + sides / 2])
        yield np.column_stack(nms.run(None, {"boxes": boxes[None], "scores": output[:, 4:]}))


def in_onnx_model(_, split):
    return [rows - [0, PAD, 0, PAD, 0, 0] for rows in first_outputs("out.onnx", split)]


def precision(found, split):
    """By the textbook: each box, best first, takes the free object that it overlaps most."""
    box_iou, tp, total = framework("torchvision.ops").box_iou, 0, 0
    for rows, path in zip(found, photos(split), strict=True):
        objects = np.loadtxt(f"labels/{split}/{path.stem}.txt", ndmin=2)
        centres, sides = (objects[:, k : k + 2] * [shapes.WIDTH, shapes.HEIGHT] for k in (1, 3))
        corners = np.hstack([centres - sides / 2, centres + sides / 2])
        ious = box_iou(torch.tensor(np.float64(rows[:, :4])), torch.tensor(corners)).numpy()
        ious *= rows[:, 5:] == objects[:, 0]
        for row in ious:
            if row.max() >= 0.5:
                ious[:, row.argmax()], tp = 0, tp + 1
        total += len(rows)
    assert tp > 200
    return tp / total


@pytest.mark.parametrize(
    ("target", "run"),
    [
        ("ultralytics", in_ultralytics),
        ("torchvision", in_function(torch.tensor)),
        ("opencv", in_function(np.array)),
        ("onnx", in_onnx_script),
        ("onnx --model best.onnx -o out.onnx", in_onnx_model),
    ],
)
def test_a_floor_tuned_by_class_holds_in_the_exported_code(capsys, target, run):
    command = f"export {target} --settings tuned.json --candidates found-val --truth val.yaml"
    assert open_settings(Path("tuned.json")).settings.class_score
    assert main(command.split()) == 0
    code, said = capsys.readouterr()
    promised = float(said.split("has precision ")[1][:6])
    assert precision(run(code, "val"), "val") == pytest.approx(promised, abs=0.002)
    assert min(promised, precision(run(code, "new"), "new")) >= FLOOR
