"""A YOLO dataset whose classes are some of the model's, in another order."""

import json
import re
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

MODEL = ["person", "bicycle", "car"]
DATASET = ["car", "person"]
OBJECTS = [(DATASET[k % 2], [40 * k, 10, 40 * k + 20, 30]) for k in range(24)]
WIDTH, HEIGHT = 1000, 40


@pytest.fixture(autouse=True)
def project(here):
    for folder in ("images/val", "labels/val", "named", "unnamed"):
        Path(folder).mkdir(parents=True)
    Image.new("RGB", (WIDTH, HEIGHT)).save("images/val/a.png")
    rows = [
        f"{DATASET.index(name)} {(box[0] + 10) / WIDTH} 0.5 {20 / WIDTH} 0.5\n"
        for name, box in OBJECTS
    ]
    Path("labels/val/a.txt").write_text("".join(rows))
    Path("data.yaml").write_text(f"val: images/val\nnames: {DATASET}\n")
    arrays = {
        "boxes": [box for _, box in OBJECTS],
        "scores": [0.5] * len(OBJECTS),
        "labels": [MODEL.index(name) for name, _ in OBJECTS],
        "label_kind": "index",
    }
    np.savez("unnamed/a.npz", **arrays)
    np.savez("named/a.npz", **arrays, names=MODEL)
    lines = [f"a.png,{name},0.5,{','.join(map(str, box))}\n" for name, box in OBJECTS]
    Path("det.csv").write_text("image,class,score,x1,y1,x2,y2\n" + "".join(lines))
    results = [
        {"image_id": "a", "category_id": DATASET.index(n), "bbox": [*b[:2], 20, 20], "score": 0.5}
        for n, b in OBJECTS
    ]
    Path("det.json").write_text(json.dumps(results))


@pytest.fixture
def saved(cli):
    cli("tune --candidates named --truth data.yaml --only-classes person -o saved.json")
    return "--settings saved.json"


def exported_indices(result):
    return re.findall(r"\[class-attrs-(\d+)\]", result.out)


@pytest.mark.parametrize("candidates", ["det.csv", "det.json"])
@pytest.mark.parametrize(
    "truth",
    ["--truth data.yaml", "data.yaml", "--truth labels/val --images images --names data.yaml"],
)
def test_the_order_of_data_yaml_is_not_taken_for_the_models(cli, candidates, truth):
    command = "export deepstream", truth, "--only-classes person --candidates", candidates
    assert "index for the class person is not known" in cli.refusal(*command)
    told = cli(*command, "--candidates-names data.yaml")
    assert exported_indices(told) == [str(DATASET.index("person"))]


def test_saved_indices_serve_where_the_data_tells_none(cli, saved):
    result = cli("export deepstream --candidates det.csv --truth data.yaml", saved)
    assert exported_indices(result) == [str(MODEL.index("person"))]


def test_saved_classes_go_by_index_on_candidates_without_names(cli, saved):
    cli("run --candidates unnamed -o kept.json --score 0.1", saved)
    kept = json.loads(Path("kept.json").read_text())
    assert [row["category_id"] for row in kept] == [MODEL.index("person")] * 12


def test_classes_saved_without_names_go_by_index_on_named_data(cli):
    cli("run --candidates unnamed -o own --image-size 1000x40")  # as truth in the model's numbers
    rows = [line.rpartition(" ")[0] for line in Path("own/a.txt").read_text().splitlines()]
    Path("own/a.txt").write_text("\n".join(rows))
    cli("tune --candidates unnamed --truth own --images images --only-classes 0 -o saved.json")
    data = "--candidates named --truth data.yaml --settings saved.json --score 0.1"
    rows = cli.json("eval --per-class", data)["per_class"]
    assert [row["class"] for row in rows if row["kept"]] == ["person"]


def test_labels_without_names_are_told_to_get_the_truths(cli):
    Path("data.yaml").rename("mine.yaml")
    command = "eval --candidates named --truth labels/val --images images"
    assert "with --truth-names:" in cli.refusal(command)
    assert cli.json(command, "--truth-names mine.yaml")["metrics"]["F1"] == 1


def test_category_ids_stand_unless_the_names_are_listed_by_id(cli):
    for name, id in (("t.json", 1), ("c.json", 2)):
        row = {"id": 1, "image_id": 1, "category_id": id, "bbox": [0, 0, 9, 9], "score": 0.5}
        categories = [{"id": 1, "name": "car"}, {"id": 2, "name": "van"}]
        truth = {"images": [{"id": 1}], "annotations": [row], "categories": categories}
        Path(name).write_text(json.dumps(truth if id == 1 else [row]))
    command = "eval --candidates c.json --truth t.json --candidates-names names.txt"
    Path("names.txt").write_text("person\nbicycle\nbus\ncar")
    rows = cli.json(command, "--per-class")["per_class"]
    assert [row["class"] for row in rows if row["kept"]] == ["van"]
    Path("names.txt").write_text("1: person\n2: car")
    assert cli.json(command)["metrics"]["tp"] == 1
