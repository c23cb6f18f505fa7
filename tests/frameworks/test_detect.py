"""`detect` and the recipes of docs/candidates.md, against each library's own boxes."""

import re
import runpy
import shlex
import shutil
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import pytest
from PIL import Image, ImageOps

from nmsviewer import Settings, export, load, suppress
from nmsviewer.deploy.model_export import EmbeddableModel
from nmsviewer.inference import detect
from nmsviewer.inference.detector import Overrides
from nmsviewer.inference.tiling import Tiling
from nmsviewer.io.common.files import sample_source
from nmsviewer.model import Fate, InputError
from nmsviewer.model.settings import PRESETS
from tests.frameworks import framework

MANUAL = (Path(__file__).parents[2] / "docs" / "candidates.md").read_text(encoding="utf-8")
NAMES = {0: "zebra", 1: "apple", 2: "mug"}
SIZE = 480, 300


def recipes(heading):
    section = MANUAL.partition(f"\n## {heading}\n")[2].partition("\n## ")[0]
    return re.findall(r"```\w+\n(.*?)```", section, re.S)


@pytest.fixture(scope="module")
def photo(tmp_path_factory):
    path = tmp_path_factory.mktemp("photos") / "photo.jpg"
    Image.open(min(sample_source().images.iterdir())).convert("RGB").resize(SIZE).save(path)
    return path


@pytest.fixture(scope="module")
def checkpoint(tmp_path_factory, photo):
    """Return the .pt of a seeded model whose scores are spread, and depend on the photo."""
    torch, tasks = framework("torch"), framework("ultralytics.nn.tasks")
    folder = tmp_path_factory.mktemp("checkpoints")

    def make(name):
        if (path := folder / f"{name}.pt").exists():
            return path
        torch.manual_seed(0)
        kinds = {"seg": tasks.SegmentationModel, "pose": tasks.PoseModel, "obb": tasks.OBBModel}
        kind = kinds.get(name.partition("-")[2], tasks.DetectionModel)
        kind = tasks.RTDETRDetectionModel if name.startswith("rtdetr") else kind
        module = kind(f"{name}.yaml", nc=len(NAMES), verbose=False)
        module.names = NAMES
        # Untrained, the signal fades away, unless batch normalisation learns its scale.
        module.train(not name.startswith("rtdetr"))  # which would need labels
        for layer in module.modules():
            if isinstance(layer, torch.nn.BatchNorm2d):
                layer.train().momentum = 1
                torch.nn.init.constant_(layer.weight, 0.3)
        pixels = np.array(ImageOps.pad(Image.open(photo), (192, 192), color=(114,) * 3))
        with torch.no_grad():
            for key, weights in module.named_parameters():
                if re.search(r"cv3\.\d\.2\.|dec_score_head", key):
                    weights.fill_(-4) if key.endswith("bias") else weights.mul_(12)
            seen = torch.from_numpy(pixels).permute(2, 0, 1) / 255
            module(torch.stack([seen, seen.flip(2), seen.mT, torch.rand_like(seen)]))
        task = {"seg": "segment", "pose": "pose", "obb": "obb"}.get(
            name.partition("-")[2], "detect"
        )
        torch.save({"model": module.eval(), "train_args": {"imgsz": 192, "task": task}}, path)
        return path

    return make


def assert_same(file, boxes, scores, labels, floor, pixels=1.0):
    """Theirs, which have a box's best class, are all among ours; and we have no box beside them."""
    ours = np.load(file)
    assert len(scores) >= 5
    assert np.ptp(scores) > 0.02
    clipped, boxes = (np.clip(values, 0, SIZE * 2) for values in (ours["boxes"], boxes))
    near = np.abs(clipped[:, None] - boxes).max(axis=2) < pixels
    same = near & (ours["labels"][:, None] == labels)
    same &= np.abs(ours["scores"][:, None] - scores) < 2e-3
    assert same.any(axis=0).all()
    assert near.any(axis=1)[ours["scores"] > floor + 2e-3].all()


def assert_as_ultralytics(model, photo, out, kind="YOLO", **options):
    detect(model, photo, out)
    predict = getattr(framework("ultralytics"), kind)(str(model)).predict
    found = predict(photo, conf=0.02, iou=1.0, max_det=30000, rect=False, **options)[
        0
    ].boxes.numpy()
    assert np.load(out / "photo.npz")["names"].tolist() == list(NAMES.values())
    floor = 1 if "-seg" in str(model) else 0.02  # it drops boxes whose masks are empty
    assert_same(out / "photo.npz", found.xyxy, found.conf, found.cls, floor)


@pytest.mark.parametrize("name", ["yolov8n", "yolo26n", "yolov8n-pose", "yolov8n-seg"])
@pytest.mark.parametrize("exported", [False, True])
def test_an_ultralytics_model_gives_its_own_boxes(checkpoint, photo, tmp_path, name, exported):
    model = checkpoint(name)
    if exported:
        model = framework("ultralytics").YOLO(model).export(format="onnx", simplify=False)
    assert_as_ultralytics(model, photo, tmp_path, imgsz=192)


@pytest.mark.parametrize("options", [{"batch": 3}, {"nms": False}], ids=str)
def test_a_fixed_batch_and_an_nms_free_export(checkpoint, photo, tmp_path, options):
    path = checkpoint("yolo26n")
    copy = shutil.copy(path, tmp_path)
    model = framework("ultralytics").YOLO(copy).export(format="onnx", simplify=False, **options)
    assert_as_ultralytics(model, photo, tmp_path / "out")


def assert_same_rotated(ours, theirs):
    assert len(ours.keep) == len(theirs) >= 5
    apart = np.linalg.norm(ours.corners[:, None, :, None] - theirs.xyxyxyxy[:, None], axis=-1)
    same = (apart.min(axis=3).max(axis=2) < 1) & (ours.labels[:, None] == theirs.cls)
    assert (same & (np.abs(ours.scores[:, None] - theirs.conf) < 2e-3)).any(axis=0).all()


@pytest.mark.parametrize("name", ["yolov8n-obb", "yolo26n-obb"])
@pytest.mark.parametrize("exported", [False, True])
def test_an_obb_model_keeps_its_own_boxes(checkpoint, photo, tmp_path, name, exported):
    yolo, model = framework("ultralytics").YOLO, checkpoint(name)
    if exported:
        model = yolo(model).export(format="onnx", simplify=False)
    settings = replace(PRESETS["Ultralytics OBB"], score=0.02, iou=0.3)
    theirs = (
        yolo(str(model)).predict(photo, conf=0.02, iou=0.3, rect=False, imgsz=192)[0].obb.numpy()
    )
    detect(model, photo, tmp_path)
    found = load(candidates=tmp_path).candidates
    ours = suppress(found.corners, found.scores, found.labels, settings)

    assert np.count_nonzero(ours.fate == Fate.SUPPRESSED) >= 5
    assert_same_rotated(ours, theirs)


@pytest.mark.usefixtures("project")
@pytest.mark.parametrize(
    "changes",
    [{}, {"classes": "agnostic"}, {"class_score": {1: 0.03}, "only_classes": [0, 1], "max_det": 9}],
    ids=str,
)
def test_the_code_for_an_obb_model_keeps_the_boxes_that_it_promises(checkpoint, changes):
    shutil.copy(checkpoint("yolov8n-obb"), "best.pt")
    detect("best.pt", "images", "candidates")
    dataset = load("candidates")
    exported = export("ultralytics", Settings(score=0.01, iou=0.7, **changes), dataset)
    Path("deployed.py").write_text(exported.code)
    (result,) = runpy.run_path("deployed.py")["results"]
    found = dataset.candidates
    ours = suppress(found.corners, found.scores, found.labels, exported.settings)
    assert_same_rotated(ours, result.obb.numpy())


def test_an_obb_model_runs_on_tiles_and_takes_no_nms(checkpoint, photo, tmp_path):
    model = (
        framework("ultralytics")
        .YOLO(checkpoint("yolov8n-obb"))
        .export(format="onnx", simplify=False)
    )
    detect(model, photo, tmp_path / "tiled", tile=200)
    tiled = np.load(tmp_path / "tiled" / "photo.npz")
    x, y, *_ = tile = tiled["tiles"][4].tolist()
    Image.open(photo).crop(tile).save(tmp_path / "cut.png")
    detect(model, tmp_path / "cut.png", tmp_path / "cut")
    alone = np.load(tmp_path / "cut" / "cut.npz")["boxes"]
    assert min(x, y, len(alone)) > 0
    assert tiled["boxes"][tiled["tile"] == 4] == pytest.approx(
        np.add(alone, [x, y, 0, 0, 0]), abs=1e-3
    )
    assert load(candidates=tmp_path / "tiled").candidates.is_rotated
    with pytest.raises(InputError, match="rotated"):
        EmbeddableModel(Path(model), Overrides()).with_nms(Settings())


def test_rt_detr_gives_its_own_boxes(checkpoint, photo, tmp_path):
    assert_as_ultralytics(checkpoint("rtdetr-l"), photo, tmp_path, "RTDETR", imgsz=192)


def assert_as_transformers(file, name, photo, floor):
    torch, transformers = framework("torch"), framework("transformers")
    processor = transformers.AutoImageProcessor.from_pretrained(name)
    module = transformers.AutoModelForObjectDetection.from_pretrained(name)
    with torch.no_grad():
        output = module(**processor(Image.open(photo), return_tensors="pt"))
    (found,) = processor.post_process_object_detection(output, floor, [SIZE[::-1]])
    assert np.load(file)["names"].tolist() == [
        *map(module.config.id2label.get, range(module.config.num_labels))
    ]
    assert_same(file, *(found[key].numpy() for key in ("boxes", "scores", "labels")), floor, 0.2)


def test_the_real_detr_gives_its_own_boxes(photo, tmp_path):
    name = "facebook/detr-resnet-50"
    try:
        framework("huggingface_hub").hf_hub_download(name, "model.safetensors")
    except Exception as error:
        pytest.skip(f"{name} cannot be fetched from the hub: {type(error).__name__}")
    detect(name, photo, tmp_path)
    assert_as_transformers(tmp_path / "photo.npz", name, photo, 0.05)
    assert len(load(tmp_path).candidates.scores) == len(np.load(tmp_path / "photo.npz")["scores"])


@pytest.mark.parametrize("family", ["Detr", "ConditionalDetr"])
def test_a_hugging_face_folder_and_its_onnx_export(photo, tmp_path, family):
    torch, transformers = framework("torch"), framework("transformers")
    torch.manual_seed(0)
    backbone = transformers.ResNetConfig(
        embedding_size=8, hidden_sizes=[8] * 4, depths=[1] * 4, out_features=["stage4"]
    )
    config = getattr(transformers, f"{family}Config")(
        backbone_config=backbone,
        id2label=NAMES,
        d_model=32,
        encoder_layers=1,
        decoder_layers=1,
        num_queries=20,
        init_std=0.2,
    )
    module = transformers.AutoModelForObjectDetection.from_config(config).eval()
    module.save_pretrained(folder := tmp_path / "model")
    size = {"shortest_edge": 160, "longest_edge": 400}
    getattr(transformers, f"{family}ImageProcessor")(size=size).save_pretrained(folder)
    torch.onnx.export(
        module,
        (torch.zeros(1, 3, 160, 256),),
        folder / "model.onnx",
        input_names=["pixel_values"],
        output_names=["logits", "pred_boxes"],
        dynamic_axes={"pixel_values": {2: "height", 3: "width"}},
        dynamo=False,
    )
    for model in (folder, folder / "model.onnx"):
        detect(model, photo, out := tmp_path / f"out{model.suffix}")
        assert_as_transformers(out / "photo.npz", folder, photo, 0.05)


def test_a_detr_that_pads_gives_back_the_box_that_it_would_be_trained_on(photo, tmp_path):
    torch, transformers = framework("torch"), framework("transformers")
    processor = transformers.DetrImageProcessor(
        size={"max_height": 160, "max_width": 160}, pad_size={"height": 160, "width": 160}
    )
    box = {"bbox": [120, 60, 240, 180], "category_id": 0, "area": 1}
    labelled = processor(Image.open(photo), annotations={"image_id": 0, "annotations": [box]})
    backbone = transformers.ResNetConfig(
        embedding_size=8, hidden_sizes=[8] * 4, depths=[1] * 4, out_features=["stage4"]
    )
    sizes = {"d_model": 32, "encoder_layers": 1, "decoder_layers": 1, "num_queries": 2}
    config = transformers.DetrConfig(backbone_config=backbone, id2label=NAMES, **sizes)
    module = transformers.AutoModelForObjectDetection.from_config(config).eval()
    last = module.bbox_predictor.layers[-1]
    last.weight.data.zero_()
    last.bias.data = torch.as_tensor(labelled["labels"][0]["boxes"][0]).logit()
    for part in (module, processor):
        part.save_pretrained(folder := tmp_path / "model")
    torch.onnx.export(
        module,
        (torch.zeros(1, 3, 160, 160),),
        folder / "model.onnx",
        output_names=["logits", "pred_boxes"],
        dynamo=False,
    )
    for model in (folder, folder / "model.onnx"):
        detect(model, photo, out := tmp_path / f"out{model.suffix}")
        assert np.load(out / "photo.npz")["boxes"][0] == pytest.approx([120, 60, 360, 240], abs=0.1)


def test_tiles_are_cut_as_sahi_cuts_them():
    slices = framework("sahi.slicing").get_slice_bboxes
    random = np.random.default_rng(0)
    for _ in range(500):
        width, height, side = random.choice(
            [64, 100, 128, *random.integers(20, 500, 4)], 3
        ).tolist()
        overlap = random.choice([0, 0.2, 0.29, 0.5, 0.7])
        expected = slices(height, width, side, side, False, overlap, overlap)
        whole = [[0, 0, width, height]] * (len(expected) > 1)
        assert Tiling(side, overlap).tiles((width, height)).tolist() == expected + whole


@pytest.fixture
def project(tmp_path, photo, monkeypatch):
    monkeypatch.chdir(tmp_path)
    shutil.copytree(photo.parent, "images")
    Path("labels").mkdir()
    Path("labels/photo.txt").write_text("1 0.5 0.5 0.2 0.2\n")
    Path("data.yaml").write_text(f"train: images\nval: images\nnames: {list(NAMES.values())}\n")


@pytest.mark.usefixtures("project")
def test_the_ultralytics_recipes_give_candidates_from_before_nms(checkpoint, tmp_path):
    command_line = framework("ultralytics.cfg")
    runs = f"project={tmp_path}/runs/detect"  # its default is fixed on import
    shutil.copy(checkpoint("yolov8n"), "best.pt")
    predict, view, validate = "".join(recipes("Ultralytics")).splitlines()
    command_line.entrypoint(f"{predict} {runs}")
    command_line.entrypoint(f"{validate} {runs} plots=False")
    words = shlex.split(view)[1:]
    best = load(**{flag[2:]: value for flag, value in zip(words[::2], words[1::2], strict=True)})
    detect("best.pt", "images", "ours")
    labels = np.array(best.classes.ids)[best.candidates.labels]
    assert_same("ours/photo.npz", best.candidates.boxes, best.candidates.scores, labels, 0.001)
    every = load(next(Path("runs").rglob("predictions.json")), "data.yaml", names="data.yaml")
    assert len(every.candidates.boxes) > len(np.unique(every.candidates.boxes, axis=0))
    assert sorted(every.classes.names) == sorted(NAMES.values())


@pytest.mark.usefixtures("project")
def test_the_torchvision_recipe_gives_candidates_that_replay_its_nms(monkeypatch):
    torch, models = framework("torch"), framework("torchvision.models.detection")
    build = partial(models.fasterrcnn_resnet50_fpn, weights_backbone=None, num_classes=4)

    def seeded(weights, **options):  # the recipe's weights would be a download
        torch.manual_seed(0)
        return build(min_size=128, rpn_post_nms_top_n_test=60, **options)

    monkeypatch.setattr(models, "fasterrcnn_resnet50_fpn", seeded)
    exec(*recipes("torchvision"), names := {})
    found = load("candidates").candidates
    kept = suppress(found.boxes, found.scores, found.labels, Settings(score=0.05, iou=0.5))
    heads = names["model"].roi_heads
    heads.score_thresh, heads.nms_thresh = 0.05, 0.5
    with torch.no_grad():
        (usual,) = names["model"]([names["decode_image"]("images/photo.jpg") / 255])
    assert 0 < len(usual["boxes"]) < len(found.boxes)
    assert sorted(kept.boxes.tolist()) == sorted(usual["boxes"].tolist())


def test_the_mmdetection_recipe_keeps_the_rest_of_the_model(tmp_path):
    (tmp_path / "my_config.py").write_text(
        "model = dict(type='RetinaNet', test_cfg=dict(min_bbox_size=0, score_thr=0.05,"
        " nms=dict(type='nms', iou_threshold=0.5)))\ntest_evaluator = dict(type='CocoMetric')\n"
    )
    (tmp_path / "candidates.py").write_text(*recipes("MMDetection 3"))
    config = framework("mmengine").Config.fromfile(tmp_path / "candidates.py")
    assert (config.model.type, config.model.test_cfg.min_bbox_size) == ("RetinaNet", 0)
    assert (config.model.test_cfg.nms.iou_threshold, config.model.test_cfg.score_thr) == (1, 0.001)
    assert config.test_evaluator == {"type": "CocoMetric", "outfile_prefix": "./candidates"}
