"""Other people's files give other people's figures."""

import json
import re

import pytest

FINISHED = "--method none --score 0"
COCO = ("AP", "AP50", "AP75", "APs", "APm", "APl", "AR1", "AR10", "AR100", "ARs", "ARm", "ARl")


def voc_percentages(cli, *arguments):
    """All points, and 11 points."""
    runs = (cli.json("eval", *arguments, FINISHED, "--protocol", name) for name in ("voc", "voc07"))
    return tuple(round(100 * run["metrics"]["AP"], 2) for run in runs)


@pytest.mark.parametrize("number", range(12))
def test_torchvision_and_pycocotools(cli, data, number):
    run = json.loads((data / "expected.json").read_text())[number]
    flags = [f"--{name.replace('_', '-')}={value}" for name, value in run["settings"].items()]
    files = "--candidates", data / run["candidates"], "--truth", data / run["truth"]
    metrics = cli.json("eval", *files, flags, "--ap-over kept --no-clip --eval-cap 100")["metrics"]
    expected = run["expected"]
    assert {name: metrics[name] for name in expected} == pytest.approx(expected, abs=1e-9)


def test_cocoapi(cli, data):
    folder = data / "formats/cocoapi-fakebbox100"
    table = (folder / "val2014_fake_eval_res.txt").read_text().split("type=bbox")[1]
    published = re.findall(r"\] = (\S+)", table)[:12]
    metrics = cli.json(
        "eval --candidates",
        folder / "instances_val2014_fakebbox100_results.json",
        "--truth",
        folder / "instances_val2014_100.json",
        FINISHED,
    )["metrics"]
    assert [f"{metrics[name]:.3f}" for name in COCO] == published
    assert round(metrics["AP"], 6) == 0.504581


def test_cartucho(cli, data):
    folder = data / "formats/cartucho-map"
    metrics = cli.json(
        ["eval", "--candidates", folder / "detection-results", "--truth", folder / "ground-truth"],
        ["--candidates-columns", "class score x1 y1 x2 y2", "--truth-columns", "class x1 y1 x2 y2"],
        FINISHED,
        "--protocol voc",
    )["metrics"]
    assert round(100 * metrics["AP"], 3) == 31.048


@pytest.mark.parametrize(("suffix", "box"), [("", "x y w h"), ("_rel", "cx cy w h")])
def test_padilla_object_detection_metrics(cli, data, suffix, box):
    folder = data / "formats/padilla-odm"
    assert voc_percentages(
        cli,
        [
            "--candidates",
            folder / f"detections{suffix}",
            "--candidates-columns",
            f"class score {box}",
        ],
        ["--truth", folder / f"groundtruths{suffix}", "--truth-columns", f"class {box}"],
        "--image-size 200x200 --match-iou 0.3",
    ) == (24.57, 26.84)


BOXES = {"abs_xywh": "x y w h", "abs_xyx2y2": "x1 y1 x2 y2", "rel_xcycwh": "cx cy w h"}
LAYOUTS = [f"{kind}_{box}" for kind in ("classid", "classname") for box in BOXES] + ["coco_format"]


@pytest.mark.parametrize("truth", ["gts_vocpascal_format", "gts_coco_format"])
@pytest.mark.parametrize("layout", LAYOUTS)
def test_padilla_toy_in_every_layout(cli, data, layout, truth):
    folder = data / "formats/padilla-toy"
    flags = ["--candidates", folder / f"dets_{layout}", "--truth", folder / truth]
    flags += ["--images", folder / "images"]
    if box := BOXES.get(layout.partition("_")[2]):
        flags += ["--candidates-columns", f"class score {box}"]
    if layout.startswith("classid"):
        flags += ["--names", folder / "voc.names"]
    assert voc_percentages(cli, flags) == (89.58, 88.64)
    strict = (58.33, 56.82) if "rel" in layout else (50.97, 49.24)
    assert voc_percentages(cli, flags, "--match-iou 0.75") == strict
