"""A generated model finds bright red squares, but only in the input that it was built for."""

from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import nmsviewer as nv
from nmsviewer.cli import main
from nmsviewer.heads.letterbox import Preprocessing
from nmsviewer.inference.detector import Prediction
from nmsviewer.inference.preparation import best_way, usual_ways
from nmsviewer.model import AmbiguousInput, InputError
from tests.inference.test_detect import IMAGE, save_model
from tests.io.test_known_heads import cells, quiet_table

RED = {
    "0-1": np.float32([1, 0, 0]),
    "0-255": np.float32([255, 0, 0]),
    "imagenet": (np.float32([1, 0, 0]) - [0.485, 0.456, 0.406]) / [0.229, 0.224, 0.225],
}
WAYS = [f"{colours} {values}" for colours in ("rgb", "bgr") for values in RED]


def model_for(*ways, metadata=None):
    """Each cell of 32 x 32 scores 0.9 if its colour is red in one of these ways."""
    reds = [RED[way.split()[1]][:: -1 if "bgr" in way else 1] for way in ways]
    nodes = """
        colour = AveragePool <kernel_shape = [32, 32], strides = [32, 32]> (images)
        gap = Sub (colour, reds)
        distance = ReduceL1 <axes = [1]> (gap)
        least = ReduceMin <axes = [0]> (distance)
        is_red = Less (least, near)
        score = Where (is_red, high, zero)
        flat = Reshape (score, flat_shape)
        scores = Concat <axis = 2> (silence, flat)
        output = Concat <axis = 1> (boxes, scores)"""
    constants = {
        "reds": np.float32(reds)[:, :, None, None],
        **{k: np.float32(v) for k, v in {"near": 0.05, "high": 0.9, "zero": 0}.items()},
        "flat_shape": np.int64([1, 1, 16]),
        "silence": np.zeros((1, 1, 320), np.float32),
        "boxes": quiet_table(cells(128, 128), 0).T[None],
    }
    return save_model(
        "m.onnx", f"({IMAGE}) => (float[1, 5, 336] output)", nodes, constants, metadata
    )


@pytest.fixture(autouse=True)
def squares(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("images").mkdir()
    for k in range(3):
        image = Image.new("RGB", (128, 128))
        image.paste((255, 0, 0), (32 * k, 0, 32 * k + 32, 32))
        image.save(f"images/{k}.png")


def found():
    saved = np.load("out/1.npz")
    return saved["boxes"].tolist(), str(saved["prepare"])


@pytest.mark.parametrize("way", WAYS)
def test_the_way_that_finds_the_objects_is_used_said_and_recorded(way):
    summary = nv.detect(model_for(way), "images", "out").summary
    assert found() == ([[32, 0, 64, 32]], f"{way} centre")
    assert f'"{way} centre", the clear winner of 6 ways, on 3 images' in summary


def test_a_tie_is_a_question_and_each_answer_works():
    Image.new("RGB", (128, 128), (255, 0, 0)).save("images/0.png")
    Image.new("RGB", (128, 128), (0, 0, 255)).save("images/2.png")
    Image.open("images/1.png").convert("L").save("images/1.png")
    model = model_for("bgr 0-255")
    with pytest.raises(AmbiguousInput) as question:
        nv.detect(model, "images", "out")
    assert not Path("out").exists()
    offers = dict.fromkeys(question.value.advice.options)
    assert set(offers) == {("prepare", "rgb 0-255 centre"), ("prepare", "bgr 0-255 centre")}
    for _, way in offers:
        assert "as you chose" in nv.detect(model, "images", way, prepare=way).summary
        assert len(nv.load(way).candidates) == 16


def test_a_model_that_says_is_believed_unless_the_user_says_otherwise():
    model = model_for("bgr 0-1", metadata={"stride": "32"})
    assert "as the model says" in nv.detect(model, "images", "out").summary
    assert found() == ([], "rgb 0-1 centre")
    with pytest.raises(InputError, match="did not make with these options"):
        nv.detect(model, "images", "out", prepare="bgr")
    nv.detect(model, "images", "out", prepare="BGR stretch", overwrite=True)
    assert found() == ([[32, 0, 64, 32]], "bgr 0-1 stretch")


def test_what_the_user_leaves_open_is_tried_and_the_export_repeats_the_choice(capsys):
    model_for("bgr imagenet")
    assert main(["detect", "m.onnx", "images", "-o", "out", "--prepare", "top-left"]) == 0
    assert found()[1] == "bgr imagenet top-left"
    export = "export onnx --model m.onnx -o nms.onnx --candidates out --images images"
    assert main(export.split()) == 0
    said = " ".join(capsys.readouterr().out.split())
    assert "BGR from 0 to 255, less a mean of 103.53, 116.28, 123.675" in said
    assert "at the top left" in said


@pytest.mark.parametrize("words", ["rgb bgr", "hsv", "0-1 imagenet"])
def test_other_words_are_refused(words):
    with pytest.raises(InputError, match="at most one word of each: rgb, bgr; 0-1"):
        nv.detect(model_for("rgb 0-1"), "images", "out", prepare=words)


def test_a_way_that_is_unsure_of_half_of_a_crowd_does_not_lose_to_one_that_finds_less():
    def predict(pixels, how):
        rows = {"rgb 0-1 centre": 20, "bgr 0-1 centre": 6}.get(how.words, 0)
        # The first 9 boxes lie in the middle, and so are found again in the mirror.
        boxes = [[40 * (k < 9), 9 * k, 20 + 40 * (k < 9), 9 * k + 8] for k in range(rows)]
        width = np.float32([pixels.shape[1] / 100, 1] * 2)
        return Prediction(np.reshape(boxes, (-1, 4)) * width, np.ones(rows), np.zeros(rows, int))

    images = [np.zeros((200, 100, 3), np.uint8)] * 3
    assert best_way(predict, usual_ways(Preprocessing(), ""), images)[0].words == "rgb 0-1 centre"


def test_confident_boxes_that_the_mirror_does_not_confirm_do_not_win():
    random = np.random.default_rng(0)

    def predict(pixels, how):
        if how.words == "bgr 0-1 centre":
            return Prediction(np.float32([[40, 0, 60, 20]]), np.float32([0.6]), np.zeros(1, int))
        corners = random.integers(0, 60, (60, 2)).astype(np.float32)
        return Prediction(
            np.c_[corners, corners + 9], random.uniform(0.9, 1, 60), np.zeros(60, int)
        )

    images = [np.zeros((100, 100, 3), np.uint8)] * 3
    assert best_way(predict, usual_ways(Preprocessing(), ""), images)[0].words == "bgr 0-1 centre"
