"""The exported code is run in its own library, and judged by our suppression."""

import runpy
from dataclasses import replace
from itertools import product

import numpy as np
import onnxruntime
import pytest

import nmsviewer as nv
from nmsviewer.deploy import TARGETS, Refusal, export, runnable
from nmsviewer.model import METHODS, Goal, Scoring, Settings
from tests.frameworks import framework
from tests.scenes import generated_dataset

# ONNX Runtime and OpenCV round differently from us only for a pair exactly at the threshold.
EVERYTHING = Settings(
    score=0.02,
    iou=0.45,
    groups=[[1, 2]],
    class_score={1: 0.3, 3: 0.01},
    class_iou={3: 0.7},
    best_class=True,
    top_k=60,
    max_det=12,
)
ZONE = "0.1,0.1 0.9,0.15 0.85,0.95 0.5,0.4 0.05,0.9"
CASES = [
    Settings(),
    Settings(score=0.001, iou=0.65),
    Settings(score=0.01, iou=0.3, classes="agnostic"),
    Settings(score=0.01, iou=1, classes="agnostic"),
    Settings(score=0.01, method="none", max_det=20),
    Settings(score=0.01, best_class=True),
    Settings(score=0.01, top_k=25),
    Settings(score=0.01, max_det=5),
    Settings(score=0.1, class_score={1: 0.01, 3: 0.5}),
    Settings(score=0.1, class_score={1: 0.01, 3: 0.5}, classes="agnostic"),
    Settings(score=0.01, class_iou={1: 0.8, 2: 0.2}, groups=[[2, 3]]),
    Settings(score=0.01, iou=0.4, classes="cross-class", cross_iou=0.4),
    Settings(score=1),
    Settings(score=1, classes="agnostic"),
    EVERYTHING,
    replace(EVERYTHING, classes="agnostic"),
    Settings(score=0.01, only_classes=[1, 3], classes="agnostic"),
    replace(EVERYTHING, only_classes=[1, 3], top_k=20, max_det=5),
]


def generated_candidates(seed):
    """Boxes in piles, many of them under several classes, and no two scores alike."""
    random = np.random.default_rng(seed)
    corners = random.uniform(-50, 200, (8, 2)).repeat(10, axis=0)
    boxes = np.hstack([corners, corners + 80]) + random.uniform(-20, 20, (80, 4))
    rows, labels = np.nonzero(random.random((80, 4)) < 0.4)
    return np.float32(boxes[rows]), np.float32(random.random(len(rows)) ** 2), labels


@pytest.fixture(params=["generated", "real"])
def images(request):
    if request.param == "generated":
        return [generated_candidates(seed) for seed in range(3)]
    folder = request.getfixturevalue("data") / "coco" / "yolox"
    files = [np.load(folder / f"{image:012}.npz") for image in (5001, 338304, 458054)]
    return [(file["boxes"], file["scores"], file["labels"]) for file in files]


@pytest.fixture
def run(tmp_path, monkeypatch):
    def run(code):
        monkeypatch.chdir(tmp_path)
        (tmp_path / "exported.py").write_text(code, encoding="utf-8")
        return runpy.run_path("exported.py")

    return run


def in_onnx(boxes, scores, labels, **others):
    """A model gives each box once, with a score for every class."""
    distinct, column = np.unique(boxes, axis=0, return_inverse=True)
    matrix = np.zeros((1, 91, len(distinct)), np.float32)
    matrix[0, labels, column] = scores
    session = onnxruntime.InferenceSession("nms.onnx")
    return session.run(None, {"boxes": distinct[None], "scores": matrix, **others})


def assert_same(result, outcome):
    for found, expected in zip(
        result, (outcome.boxes, outcome.scores, outcome.labels), strict=True
    ):
        np.testing.assert_array_equal(found, expected)


@pytest.mark.parametrize("settings", CASES)
def test_the_opencv_code_keeps_our_boxes(run, images, settings):
    exported = export("opencv", nearest("opencv", settings))
    suppress = run(exported.code)["suppress"]
    for image in images:
        assert_same(suppress(*image), nv.suppress(*image, exported.settings))
        if not dropped("opencv", settings):
            assert_same(suppress(*image), nv.suppress(*image, settings))


@pytest.mark.parametrize("settings", CASES)
def test_the_torchvision_code_keeps_our_boxes(run, images, settings):
    framework("torchvision")
    torch = framework("torch")
    exported = export("torchvision", nearest("torchvision", settings))
    suppress = run(exported.code)["suppress"]
    for image in images:
        promised = exported.settings if dropped("torchvision", settings) else settings
        assert_same(suppress(*map(torch.tensor, image)), nv.suppress(*image, promised))


@pytest.mark.parametrize("settings", CASES)
def test_the_onnx_model_keeps_our_boxes(run, images, settings):
    import onnx

    exported = export("onnx", nearest("onnx", settings))
    onnx.checker.check_model(run(exported.code)["model"], full_check=True)
    for image in images:
        promised = exported.settings if dropped("onnx", settings) else settings
        assert_same(in_onnx(*image), nv.suppress(*image, promised))


@pytest.mark.parametrize("target", ["opencv", "torchvision", "onnx"])
@pytest.mark.parametrize(("least", "zone"), [(85, None), (None, ZONE), (85, ZONE)])
def test_the_code_filters_as_we_do(run, images, target, least, zone):
    settings, size = Settings(score=0.01, max_det=40, min_size=least, zone=zone), (400, 300)
    array = framework("torch").tensor if target == "torchvision" else np.asarray
    module, kept = run(export(target, settings).code), 0
    for image in images:
        outcome = nv.suppress(*image, settings, image_size=size)
        if target == "onnx":
            found = in_onnx(*image, **{"image_size": np.float32(size)} if zone else {})
        else:
            found = module["suppress"](*map(array, image), *[size] if zone else [])
        assert_same(found, outcome)
        kept += len(outcome.keep) * outcome.filtered_last.any()
    assert kept


@pytest.mark.parametrize("target", ["opencv", "torchvision", "onnx"])
def test_code_that_is_scored_with_clipping_clips_after_its_filters(run, images, target):
    settings, size = Settings(score=0.01, min_size=70), (200, 150)
    array = framework("torch").tensor if target == "torchvision" else np.asarray
    module = run(export(target, settings, scoring=Scoring(clip=True)).code)
    for image in images:
        outcome = nv.suppress(*image, settings)
        clipped = np.float32(outcome.boxes.clip(0, size * 2))
        if target == "onnx":
            found = in_onnx(*image, image_size=np.float32(size))
        else:
            found = module["suppress"](*map(array, image), size)
        assert_same(found, replace(outcome, boxes=clipped))
        assert (clipped != outcome.boxes).any()


@pytest.mark.parametrize("method", ["soft-linear", "soft-gaussian"])
@pytest.mark.parametrize("settings", [CASES[0], CASES[2], CASES[8], CASES[12], EVERYTHING])
def test_opencv_soft_nms_agrees_to_within_its_whole_number_boxes(run, images, settings, method):
    exported = export("opencv", nearest("opencv", replace(settings, method=method, sigma=0.3)))
    suppress = run(exported.code)["suppress"]
    for image in images:
        outcome, (_, scores, labels) = nv.suppress(*image, exported.settings), suppress(*image)
        np.testing.assert_allclose(scores, outcome.scores, atol=2e-3)
        assert sorted(labels) == sorted(outcome.labels)


def dropped(target, settings):
    """What the target cannot express: the refusal of a choice, or the notes on defaults."""
    try:
        return [n.cause for n in export(target, settings).notices if n.code == "limitation"]
    except Refusal as refusal:
        assert f"tune --for {target}" in refusal.cause
        return [refusal.cause]


DATASET = generated_dataset(0)


def nearest(target, settings):
    return runnable(target, DATASET, settings, Scoring(), Goal()).settings


ALL, CONFIGS = set(TARGETS), {"ultralytics", "mmdetection", "deepstream", "sahi"}


@pytest.mark.parametrize(
    ("changes", "word", "unable"),
    [
        ({"method": "diou"}, "diou", ALL),
        ({"method": "wbf"}, "wbf", ALL),
        ({"method": "soft-gaussian"}, "soft-gaussian", ALL - {"opencv", "mmdetection"}),
        ({"overlap": "ios"}, "ios", ALL - {"sahi"}),
        ({"method": "merge"}, "merge", ALL - {"sahi"}),
        ({"tile_iou": 0.6}, "tile_iou", ALL - {"sahi"}),
        ({"classes": "cross-class"}, "cross-class", ALL),
        ({"classes": "agnostic"}, "agnostic", {"deepstream"}),
        ({"groups": [[1, 2]]}, "groups", ALL - {"opencv", "torchvision", "onnx"}),
        ({"class_score": {1: 0.5}}, "class_score", {"mmdetection", "sahi"}),
        ({"class_iou": {1: 0.6}}, "class_iou", {"ultralytics", "mmdetection", "sahi"}),
        ({"class_iou": {1: 0.6}, "classes": "agnostic"}, "class_iou", ALL - {"deepstream"}),
        ({"best_class": True}, "best_class", {"mmdetection"}),
        ({"best_class": False}, "best_class", {"ultralytics", "sahi"}),
        ({"only_classes": [1]}, "only_classes", {"mmdetection"}),
        ({"top_k": 100}, "top_k 100", CONFIGS),
        ({"max_det": 100}, "max_det 100", {"deepstream", "sahi"}),
        ({"score": -1}, "outside 0 to 1", ALL - {"torchvision", "mmdetection"}),
    ],
)
def test_each_target_names_what_it_cannot_express(changes, word, unable):
    notes = {target: " ".join(dropped(target, Settings(**changes))) for target in TARGETS}
    assert {target for target in TARGETS if word in notes[target]} == unable


@pytest.mark.parametrize(
    "settings",
    [
        Settings(sigma=2, beta=3, cross_iou=0.1),
        Settings(method="none", overlap="ios", classes="cross-class", groups=[[1, 2]]),
        Settings(groups=[[1]], class_score={1: 0.25}, class_iou={2: 0.5}),
    ],
)
def test_a_setting_that_has_no_effect_is_no_loss(settings):
    assert [dropped(target, settings) for target in ALL - {"ultralytics", "sahi"}] == [[]] * 5


@pytest.mark.parametrize("target", TARGETS)
def test_without_a_note_nothing_changes_and_what_is_left_is_expressible(target):
    image = generated_candidates(0)
    for method, base in product(METHODS, CASES):
        settings = replace(base, method=method)
        fitted = nearest(target, settings)
        assert dropped(target, fitted) == []
        if not dropped(target, settings):
            assert np.array_equal(
                nv.suppress(*image, fitted).keep, nv.suppress(*image, settings).keep
            )


def test_torchvision_models_are_offered_only_settings_that_they_take():
    code = export("torchvision", Settings(score=0.3, max_det=50)).code
    assert "score_thresh=0.3, nms_thresh=0.5, detections_per_img=50" in code
    assert "nms_thresh" not in export("torchvision", Settings(classes="agnostic")).code


def test_an_unknown_target_lists_the_known_ones():
    with pytest.raises(nv.InputError, match="ultralytics, torchvision"):
        export("tensorrt", Settings())
