"""Each command's output replaces an earlier one of its own kind, and nothing else."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from nmsviewer.io.common.files import resource
from nmsviewer.io.project import Against, Project, save_project
from nmsviewer.model import Scoring, Settings, Source
from tests.inference.test_detect import NAMES, tiny_model

LESSON = min(resource("lessons").glob("*.json"))
GRID = "--scores 0.2,0.4 --ious 0.5"
COMMANDS = {
    "run sample -o out.json": "--score 0.6",
    "run sample -o out.csv": "--score 0.6",
    "tune sample -o out.json": "--only-classes 1",
    "eval sample -o out.csv": "--score 0.6",
    "explain sample -o out.csv": "--score 0.6",
    f"sweep sample {GRID} -o out.csv": "--match-iou 0.9",
    f"sweep sample {GRID} -o out.png": "--metric recall",
    "report sample -o out.html": "--score 0.6",
    "sample --screenshot out.png": "--score 0.6",
}


def files_in(folder):
    return {path: path.read_bytes() for path in Path(folder).rglob("*") if path.is_file()}


def save_a_project(path, baseline=None):
    source = Source(candidates=Path("sample/candidates"), truth=Path("sample/truth.json"))
    against = baseline and Against(Source(candidates=Path(baseline)), Settings())
    save_project(Path(path), Project(source, Settings(), Scoring(), against=against))


@pytest.mark.parametrize(("command", "change"), COMMANDS.items())
def test_a_users_file_needs_overwrite_and_an_earlier_output_does_not(cli, command, change):
    out = Path(command.split()[-1])
    if out.suffix == ".png":
        Image.new("RGB", (9, 9)).save(out)
    else:
        own = {".csv": "image,class,x1,y1,x2,y2\r\n", ".html": "<!doctype html>\n<p>Notes"}
        out.write_text(own.get(out.suffix) or Path("sample/truth.json").read_text())
    before = out.read_bytes()
    code, _, err = cli.run(command)
    assert (code, out.read_bytes()) == (2, before)
    assert f"{out} exists" in err
    assert "--overwrite" in err
    cli(command, "--overwrite")
    assert (first := out.read_bytes()) != before
    cli(command, change)
    assert out.read_bytes() != first


@pytest.mark.parametrize("command", ["tune", "run"])
def test_a_project_is_not_replaced(cli, command):
    save_a_project("project.json")
    before = files_in(".")
    assert cli.run(command, "sample -o project.json").code == 2
    assert cli.run(command, "project.json -o project.json --overwrite").code == 2
    assert files_in(".") == before


@pytest.mark.parametrize(
    ("first", "second"),
    [
        ("tune sample -o out.json", "run sample -o out.json"),
        ("run sample -o out.json", "tune sample -o out.json"),
        ("run sample -o out.csv", "eval sample -o out.csv"),
        ("eval sample -o out.csv", "explain sample -o out.csv"),
        (["report", LESSON, "-o", "out.html"], "report sample -o out.html"),
    ],
)
def test_an_output_of_another_kind_is_not_replaced(cli, first, second):
    cli(first)
    before = files_in(".")
    assert cli.run(second).code == 2
    assert files_in(".") == before


@pytest.mark.parametrize("output", ["sample/truth.json", "baseline.json"])
def test_an_input_is_not_replaced_even_with_overwrite(cli, output):
    cli("run sample -o baseline.json")
    save_a_project("project.json", "baseline.json")
    before = files_in(".")
    assert "part of the input" in cli.refusal("run project.json --overwrite -o", output)
    assert files_in(".") == before


def test_truth_that_was_not_read_is_not_replaced(cli):
    before = files_in(".")
    assert "exists" in cli.refusal("run --candidates sample/candidates -o sample/truth.json")
    assert files_in(".") == before


@pytest.mark.parametrize("row", ["0 0.5 0.5 0.2 0.2", "0 0.5 0.5 0.2 0.2 3"])
def test_a_folder_of_yolo_truth_needs_overwrite(cli, row):
    Path("labels").mkdir()
    for image in Path("sample/images").iterdir():
        Path(f"labels/{image.stem}.txt").write_text(f"{row}\n")
    before = files_in("labels")
    assert "--overwrite" in cli.refusal("run sample -o labels")
    assert files_in("labels") == before
    cli("run sample -o labels --overwrite")
    cli("run sample -o labels --score 1")
    assert not any(Path(file).read_bytes() for file in before)


def test_the_labels_of_a_data_yaml_are_input(cli):
    shutil.copytree("sample/images", "set/images")
    Path("set/labels").mkdir()
    for image in Path("set/images").iterdir():
        Path(f"set/labels/{image.stem}.txt").write_text("0 0.5 0.5 0.2 0.2\n")
    Path("set/data.yaml").write_text("val: images\nnames: [thing]")
    before = files_in("set")
    command = "run --candidates sample/candidates --truth set/data.yaml -o set/labels --overwrite"
    assert "input" in cli.refusal(command, "--class-map 1=thing")
    assert files_in("set") == before


def test_detect_leaves_a_folder_of_truth_alone(cli):
    tiny_model("tiny.onnx", "yolov8", NAMES)
    image = min(Path("sample/images").iterdir())
    Path("truth").mkdir()
    np.savez(f"truth/{image.stem}.npz", boxes=[[0, 0, 9, 9]], labels=[1])
    before = files_in("truth")
    assert "--overwrite" in cli.refusal("detect tiny.onnx", image, "-o truth")
    assert files_in("truth") == before
    cli("detect tiny.onnx", image, "-o truth --overwrite")
    assert files_in("truth") != before


@pytest.mark.parametrize("out", ["out.json", "out.csv", "out"])
@pytest.mark.parametrize(
    "merge", ["--groups person,pedestrian --merge-groups", "--class-map person=pedestrian"]
)
def test_merged_classes_read_back(cli, out, merge):
    Path("c.csv").write_text(
        "image,class,score,x1,y1,x2,y2\na,person,.9,10,10,50,90\na,pedestrian,.8,11,10,50,90\n"
        "a,person,.7,200,10,240,90\na,car,.6,300,10,400,60\n"
    )
    Path("t.csv").write_text(
        "image,class,x1,y1,x2,y2\na,pedestrian,10,10,50,90\na,pedestrian,200,10,240,90\n"
        "a,car,300,10,400,60\n"
    )
    truth = "--truth t.csv --image-size 500x100"
    cli("run --candidates c.csv", truth, merge, "-o", out)
    metrics = cli.json("eval --method none --candidates", out, truth)["metrics"]
    assert (metrics["tp"], metrics["fp"]) == (3, 0)


def test_the_truth_is_exported_with_its_edits_and_never_over_its_file(cli, here, sample):
    added = {"class_name": "lime", "box": [1, 2, 30, 40]}
    source = {"truth": "sample/truth.json", "edits": [{"image": "1-citrus.jpg", "added": [added]}]}
    project = {"format": "nmsviewer-project", "version": 3, "source": source, "settings": {}}
    (here / "project.json").write_text(json.dumps(project))
    cli("export truth project.json -o out.json")
    assert len(json.loads((here / "out.json").read_text())["annotations"]) == len(sample.truth) + 1
    assert "input" in cli.refusal("export truth project.json -o sample/truth.json --overwrite")
