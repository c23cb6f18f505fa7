"""From a model to its deployed code: `detect`, per-class `tune`, saved settings, `export`.

The models have seeded weights, and the truth is generated from their own boxes. It has other
classes than the model, under other ids and in another order.
"""

import json
import runpy
import shutil
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import nmsviewer as nv
from nmsviewer.cli import main
from nmsviewer.io.project import open_settings
from nmsviewer.suppression import suppress_dataset
from tests.frameworks import framework

torch = framework("torch")
torchvision = framework("torchvision")
ultralytics = framework("ultralytics")

SIDE = 160
MODEL_NAMES = ["person", "bicycle", "piéton", "car"]
TRUTH_IDS = {"car": 1, "tram": 2, "piéton": 5, "person": 9}
REAL_FROM = {"car": 0.3, "piéton": 0.45, "person": 0.6}
"""The score from which a class's boxes are objects, so that each needs its own threshold."""


def make_images(folder):
    """Wide ones, which `rect` would pad differently, at a size that needs no resampling."""
    folder.mkdir()
    random = np.random.default_rng(0)
    for k in range(24):
        blocks = random.integers(0, 256, (12, 20, 3), np.uint8)
        Image.fromarray(blocks.repeat(8, 0).repeat(8, 1)).save(folder / f"{k:02}.png")


def pixels_of(path):
    return torch.tensor(np.array(Image.open(path))).permute(2, 0, 1) / 255


def calibrate(network, run):
    """Fit the batch norms to the images: with their initial statistics, every score is alike."""
    for module in network.modules():
        if isinstance(module, torch.nn.BatchNorm2d):
            module.momentum = 1.0
            module.train()
    with torch.no_grad():
        run()
    network.eval()


def make_yolo(folder, config, **export):
    torch.manual_seed(0)
    network = (
        framework("ultralytics.nn.tasks")
        .DetectionModel(config, nc=len(MODEL_NAMES), verbose=False)
        .eval()
    )
    network.names, network.args = dict(enumerate(MODEL_NAMES)), {"imgsz": SIDE, "task": "detect"}
    images = torch.stack([pixels_of(path) for path in sorted((folder / "images").iterdir())])
    padded = torch.nn.functional.pad(images, (0, 0, 32, 32), value=114 / 255)
    head = network.model[-1]
    spread = (0.05, 0.25) if head.reg_max > 1 else (0.005, 0.13)  # of boxes, and of scores
    for name in ("cv2", "cv3", "one2one_cv2", "one2one_cv3"):
        for level in getattr(head, name, None) or ():
            torch.nn.init.normal_(level[-1].weight, std=spread[name.endswith("3")])
            # Small boxes, by YOLOv8's bins or by YOLO26's plain distances, and few high scores.
            sizes = -0.6 * torch.arange(16.0).repeat(4) if head.reg_max > 1 else torch.ones(4)
            level[-1].bias.data = torch.full((4,), -3.0) if name.endswith("3") else sizes
    calibrate(network, lambda: network(padded))
    torch.save({"model": network, "train_args": network.args}, folder / "best.pt")
    ultralytics.YOLO(folder / "best.pt").export(format="onnx", imgsz=SIDE, simplify=False, **export)


def make_truth(folder):
    dataset = nv.load(folder / "candidates")
    objects = []
    for image, rows in enumerate(our_boxes(dataset, nv.Settings(iou=0.3, best_class=True))):
        for x1, y1, x2, y2, score, index in rows.tolist():
            if score > REAL_FROM.get(name := MODEL_NAMES[int(index)], 2):
                box = {"bbox": [x1, y1, x2 - x1, y2 - y1], "category_id": TRUTH_IDS[name]}
                objects.append({"id": len(objects) + 1, "image_id": image, **box})
    truth = {
        "images": [{"id": k, "file_name": f"{k:02}.png"} for k in range(len(dataset))],
        "categories": [{"id": id, "name": name} for name, id in TRUTH_IDS.items()],
        "annotations": objects,
    }
    (folder / "truth.json").write_text(json.dumps(truth))


def tune(folder, *flags):
    make_truth(folder)
    data = ["--candidates", folder / "candidates", "--truth", folder / "truth.json"]
    assert (
        main([*map(str, ["tune", *data, "--per-class", *flags, "-o", folder / "tuned.json"])]) == 0
    )
    assert len(set(open_settings(folder / "tuned.json").settings.class_score.values())) >= 2
    return folder


def our_boxes(dataset, settings):
    """Each image's x1 y1 x2 y2 score class. The class goes by its name, not by `model_index`."""
    outcome = suppress_dataset(dataset, settings.resolved(dataset.classes)[0])
    indices = [MODEL_NAMES.index(dataset.classes.names[label]) for label in outcome.labels]
    rows = np.column_stack([outcome.boxes, outcome.scores, indices])
    return np.split(rows, outcome.offsets[1:-1])


def promised(**changes):
    dataset = nv.load("candidates", "truth.json")
    settings = open_settings(Path("tuned.json")).settings.resolved(dataset.classes)[0]
    return our_boxes(dataset, nv.Settings(**vars(settings) | changes))


def assert_same_boxes(found, expected, *, clip=False):
    assert sum(map(len, expected)) > 50
    for theirs, ours in zip(found, expected, strict=True):
        if clip:
            ours[:, :4] = ours[:, :4].clip(0, [SIDE, 96, SIDE, 96])
        assert len(theirs) == len(ours)
        # Scores that differ in the last digits may swap places.
        distance = np.abs(np.asarray(theirs)[:, None] - ours) * [1, 1, 1, 1, 50, 1]
        assert not len(ours) or distance.max(axis=2).min(axis=0).max() < 0.1


def yolo_folder(tmp_path_factory, config, flags, **export):
    folder = tmp_path_factory.mktemp("yolo")
    make_images(folder / "images")
    make_yolo(folder, config, **export)
    detect = ["detect", folder / "best.onnx", folder / "images", "-o", folder / "candidates"]
    assert main([*map(str, detect)]) == 0
    return tune(folder, *flags)


@pytest.fixture(scope="module")
def yolov8(tmp_path_factory):
    return yolo_folder(tmp_path_factory, "yolov8n.yaml", ["--best-class"])


@pytest.fixture(scope="module")
def yolo26(tmp_path_factory):
    return yolo_folder(tmp_path_factory, "yolo26n.yaml", ["--method", "none"], nms=False)


@pytest.fixture(scope="module")
def retinanet(tmp_path_factory):
    """Its candidates are saved as the manual says: NMS at an IoU of 1, and no cap."""
    folder = tmp_path_factory.mktemp("retinanet")
    make_images(folder / "images")
    torch.manual_seed(0)
    loose = {"score_thresh": 0.05, "nms_thresh": 1.0, "detections_per_img": 30_000}
    detection = torchvision.models.detection
    backbone = torch.nn.Sequential(torch.nn.Conv2d(3, 32, 16, 16), torch.nn.BatchNorm2d(32))
    backbone.out_channels = 32
    anchors = detection.anchor_utils.AnchorGenerator(((24, 32, 48),), ((1.0,),))
    model = detection.RetinaNet(backbone, 4, 96, SIDE, anchor_generator=anchors, **loose).eval()
    for layer in model.head.classification_head.modules():
        if isinstance(layer, torch.nn.Conv2d):
            torch.nn.init.kaiming_normal_(layer.weight)
    torch.nn.init.constant_(model.head.classification_head.cls_logits.bias, -2)
    paths = sorted((folder / "images").iterdir())
    calibrate(model, lambda: model([*map(pixels_of, paths)]))
    (folder / "candidates").mkdir()
    with torch.no_grad():
        for path, found in zip(paths, model([*map(pixels_of, paths)]), strict=True):
            np.savez(
                folder / "candidates" / path.stem, **found, label_kind="index", names=MODEL_NAMES
            )
    return tune(folder)


@pytest.fixture
def exported(request, tmp_path, monkeypatch, capsys):
    """Enter a copy of a model's folder, export its saved settings, and run the code."""

    def run(model, target, flags=""):
        shutil.copytree(request.getfixturevalue(model), tmp_path, dirs_exist_ok=True)
        monkeypatch.chdir(tmp_path)
        capsys.readouterr()
        assert main(["export", target, "--settings", "tuned.json", *flags.split()]) == 0
        out, err = capsys.readouterr()
        assert "not known" not in err
        Path("deployed.py").write_text(out, encoding="cp1252")
        return err if "--model" in flags else runpy.run_path("deployed.py")

    return run


@pytest.mark.parametrize(
    ("flags", "changes"),
    [
        ("", {}),
        ("--candidates candidates --truth truth.json", {}),
        (
            "--only-classes person,car --max-det 5",
            {"only_classes": ["person", "car"], "max_det": 5},
        ),
    ],
)
def test_ultralytics_predicts_our_boxes(exported, flags, changes):
    results = exported("yolov8", "ultralytics", flags)["results"]
    found = [result.boxes.data.numpy() for result in results]
    assert_same_boxes(found, promised(**changes), clip=True)


def test_ultralytics_filters_its_clipped_boxes(exported):
    results = exported("yolov8", "ultralytics", "--min-size 20 --zone 0,0,1,0,0,1")["results"]
    expected = []
    for rows in promised():
        x1, y1, x2, y2 = rows[:, :4].clip(0, [SIDE, 96, SIDE, 96]).T
        is_inside = (x1 + x2) / 2 / SIDE + (y1 + y2) / 2 / 96 < 1
        expected.append(rows[is_inside & (np.maximum(x2 - x1, y2 - y1) >= 20)])
    assert_same_boxes([result.boxes.data.numpy() for result in results], expected, clip=True)


@pytest.mark.parametrize("best_class", [False, True])
def test_ultralytics_runs_the_nms_free_head(exported, best_class):
    flags = "--best-class" if best_class else "--no-best-class"
    results = exported("yolo26", "ultralytics", f"{flags} --candidates candidates")["results"]
    found = [result.boxes.data.numpy() for result in results]
    assert_same_boxes(found, promised(best_class=best_class), clip=True)


def raw_candidates():
    """As the model gave them, with its own indices for labels."""
    files = map(np.load, sorted(Path("candidates").glob("*.npz")))
    return [(file["boxes"], file["scores"], file["labels"]) for file in files]


@pytest.mark.parametrize("model", ["yolov8", "retinanet"])
@pytest.mark.parametrize(("target", "array"), [("torchvision", torch.tensor), ("opencv", np.array)])
def test_the_functions_keep_our_boxes(exported, model, target, array):
    suppress = exported(model, target)["suppress"]
    found = [np.column_stack(suppress(*map(array, image))) for image in raw_candidates()]
    assert_same_boxes(found, promised())


def in_onnxruntime(path):
    """The first output for each image, padded as Ultralytics does."""
    session = framework("onnxruntime").InferenceSession(path)
    for image in sorted(Path("images").iterdir()):
        padded = torch.nn.functional.pad(pixels_of(image), (0, 0, 32, 32), value=114 / 255)
        yield session.run(None, {"images": padded[None].numpy()})[0]


def test_the_onnx_script_keeps_our_boxes(exported):
    exported("yolov8", "onnx")
    nms, found = framework("onnxruntime").InferenceSession("nms.onnx"), []
    for output in in_onnxruntime("best.onnx"):
        boxes = torchvision.ops.box_convert(torch.tensor(output[0, :4].T), "cxcywh", "xyxy")
        boxes = boxes.numpy() - np.float32([0, 32, 0, 32])
        found.append(
            np.column_stack(nms.run(None, {"boxes": boxes[None], "scores": output[:, 4:]}))
        )
    assert_same_boxes(found, promised())


@pytest.mark.parametrize("model", ["yolov8", "yolo26"])
def test_the_model_with_nms_inside_gives_our_boxes(exported, model):
    said = exported(model, "onnx", "--model best.onnx -o out.onnx --images images")
    found = [rows - np.float32([0, 32, 0, 32, 0, 0]) for rows in in_onnxruntime("out.onnx")]
    assert_same_boxes(found, promised())
    assert "gives our boxes" in said


@pytest.mark.parametrize(
    "changes", [{}, {"method": "standard", "overlap": "iou", "only_classes": ["piéton", "car"]}]
)
def test_sahi_gives_our_boxes(yolov8, tmp_path, monkeypatch, changes):
    framework("sahi")
    monkeypatch.chdir(tmp_path)
    shutil.copy(yolov8 / "best.pt", tmp_path)
    blocks = np.random.default_rng(1).integers(0, 256, (40, 40, 3), np.uint8)
    Image.fromarray(blocks.repeat(8, 0).repeat(8, 1)).save("large.png")
    nv.detect("best.pt", "large.png", "tiled", tile=SIDE, tile_overlap=0.5)
    dataset = nv.load("tiled")
    sahi = {"score": 0.3, "tile_iou": 0.6, "method": "merge", "overlap": "ios", "best_class": True}
    settings = nv.Settings(**sahi | changes)
    exported = nv.export("sahi", settings, dataset)
    assert "limitation" not in [notice.code for notice in exported.notices]
    Path("sliced.py").write_text(exported.code)
    found = runpy.run_path("sliced.py")["predict"]("large.png")
    rows = [[*one.bbox.to_xyxy(), one.score.value, one.category.id] for one in found]
    found, (ours,) = np.array(rows), our_boxes(dataset, settings)
    if settings.method == "merge":  # the same boxes survive, but SAHI grows a few of them less
        distance = np.abs(found[:, None, :4] - ours[:, :4]).max(axis=2).min(axis=0)
        assert (distance < 0.1).mean() > 0.8
        assert "export_caveat" in [notice.code for notice in exported.notices]
        found[:, :4] = ours[:, :4] = 0
    assert_same_boxes([found], [ours])
