import csv
import json
import sys
from dataclasses import replace

import numpy as np
import pytest
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval

from nmsviewer.evaluation import evaluate
from nmsviewer.io import load
from nmsviewer.io.common.atomic import Guard, labels_in
from nmsviewer.io.writers import write_kept, write_table
from nmsviewer.model import Classes, ImageInfo, InputError, Settings, Source
from nmsviewer.suppression import suppress_dataset
from tests.scenes import dataset_of


def write(path, dataset, **settings):
    write_kept(path, dataset, suppress_dataset(dataset, Settings(**settings)))
    return path


def rows_of(path):
    with path.open(newline="", encoding="utf-8-sig") as file:
        return list(csv.reader(file))


@pytest.fixture
def pets():
    found = [[10, 20, 30, 60, 0.9, 1], [11, 20, 31, 60, 0.8, 1], [50.5, 0, 100, 25, 0.7, 0]]
    return replace(
        dataset_of((found, []), ([], [])),
        images=(ImageInfo("val/a.b.jpg", 42, size=(100, 200)), ImageInfo("empty.png", "x")),
        classes=Classes((3, 17), ("=1+1", 'a"b,\n猫')),
    )


def test_coco_results(tmp_path, pets):
    assert json.loads(write(tmp_path / "kept.JSON", pets).read_text()) == [
        {"image_id": 42, "category_id": 17, "bbox": [10, 20, 20, 40], "score": 0.9},
        {"image_id": 42, "category_id": 3, "bbox": [50.5, 0, 49.5, 25], "score": 0.7},
    ]
    assert json.loads(write(tmp_path / "none.json", pets, score=1).read_text()) == []


def test_csv_keeps_names_as_text(tmp_path, pets):
    assert rows_of(write(tmp_path / "kept.csv", pets)) == [
        ["image", "class_id", "class_name", "score", "x1", "y1", "x2", "y2"],
        ["val/a.b.jpg", "17", 'a"b,\n猫', "0.9", "10.0", "20.0", "30.0", "60.0"],
        ["val/a.b.jpg", "3", "'=1+1", "0.7", "50.5", "0.0", "100.0", "25.0"],
    ]


@pytest.mark.parametrize("stem", ["aux", "NUL", "com1.rf.3", "why?"])
def test_a_name_that_windows_forbids_still_gets_its_file(tmp_path, pets, stem):
    pets = replace(pets, images=(replace(pets.images[0], name=f"{stem}.jpg"), pets.images[1]))
    notices = write_kept(tmp_path, pets, suppress_dataset(pets, Settings()))
    (file,) = (path for path in tmp_path.iterdir() if path.stem not in ("classes", "empty"))
    assert len(file.read_text().splitlines()) == 2
    if file.stem == stem:  # Windows 11 allows most of these too
        assert notices == []
    else:
        assert sys.platform == "win32" and f"{stem}.txt is {file.name}" in notices[0].cause


def test_yolo_text(tmp_path, pets):
    folder = write(tmp_path / "runs" / "kept", pets)
    assert {path.name: path.read_text("utf-8") for path in folder.iterdir()} == {
        "a.b.txt": "1 0.2 0.2 0.2 0.2 0.9\n0 0.7525 0.0625 0.495 0.125 0.7\n",
        "empty.txt": "",
        "classes.txt": '=1+1\na"b, 猫\n',
    }


def test_yolo_text_has_the_models_indices_and_no_names_that_contradict_them(tmp_path, pets):
    known = replace(pets, classes=replace(pets.classes, model_index={3: 5, 17: 2}))
    assert np.loadtxt(write(tmp_path, known) / "a.b.txt")[:, 0].tolist() == [2, 5]
    assert not (tmp_path / "classes.txt").exists()
    write(tmp_path, pets)
    with pytest.raises(InputError, match=r"classes\.txt exists"):
        write(tmp_path, known)
    write_kept(tmp_path, known, suppress_dataset(known, Settings()), Guard(overwrite=True))
    assert (tmp_path / "classes.txt").read_text().splitlines()[5] == "=1+1"


def test_yolo_text_needs_sizes_and_writes_nothing_without(tmp_path, pets):
    with pytest.raises(InputError, match=r"a\.jpg\. Set images=, or else image_size="):
        write(
            tmp_path / "kept", replace(pets, images=(ImageInfo("a.jpg", 0), ImageInfo("b.jpg", 1)))
        )
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize(
    ("names", "files"),
    [
        (["a/1.jpg", "b\\1.jpg"], ["a_1.txt", "b_1.txt"]),
        (["../../up.jpg", "/root.jpg"], ["root.txt", "up.txt"]),
    ],
)
def test_each_image_gets_its_own_file_inside_the_folder(tmp_path, pets, names, files):
    images = tuple(ImageInfo(name, k, size=(9, 9)) for k, name in enumerate(names))
    folder = write(tmp_path / "kept", replace(pets, images=images))
    assert sorted(path.name for path in folder.iterdir()) == sorted([*files, "classes.txt"])


def test_images_that_would_share_a_file_are_refused(tmp_path, pets):
    images = ImageInfo("a.jpg", 0, size=(9, 9)), ImageInfo("a.png", 1, size=(9, 9))
    with pytest.raises(InputError, match=r"a\.jpg and a\.png"):
        write(tmp_path / "kept", replace(pets, images=images))


@pytest.mark.parametrize("suffix", [".txt", ".mp4", ".MOV", ".h5", ".7z", ".jsonl", ".parquet"])
def test_another_format_is_not_taken_for_a_folder(tmp_path, pets, suffix):
    with pytest.raises(InputError, match="COCO results"):
        write(tmp_path / f"kept{suffix}", pets)
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize("name", ["score-0.5", "kept.v2", "best.pt_kept", "2024.03.01"])
def test_a_folder_may_have_a_dot_in_its_name(tmp_path, pets, name):
    assert (write(tmp_path / name, pets) / "a.b.txt").is_file()


@pytest.mark.parametrize(
    ("name", "label"),
    [
        ("a.b.txt", b"0 0.5 0.5 0.2 0.2\n"),
        ("other.TXT", b"\r\n0 .5 .5 1e-1 0.2\r\n"),
        ("a.b.txt", b"3 0.1 0.1 0.9 0.1 0.5 0.9"),
        ("a.b.txt", b"0 0.5 0.5 0.2 0.2 1\n"),  # a track id
        ("a.b.txt", b"0 0.5 0.5 0.2 0.2 7.0\n"),
        ("a.b.txt", b"0 0.512345 0.5 0.2 0.0213456 0.87654\n"),  # as Ultralytics predicts
        ("a.b.txt", b"684,8,273,116,0,0,0,0"),
        ("a.b.txt", "dog 1 2 30 40".encode("utf-16")),
    ],
)
def test_other_labels_are_replaced_only_by_agreement(tmp_path, pets, name, label):
    (tmp_path / name).write_bytes(label)
    assert labels_in(tmp_path) == [tmp_path / name]
    with pytest.raises(InputError, match="no earlier output") as caught:
        write(tmp_path, pets)
    assert caught.value.code == "output_exists"
    assert {path.name: path.read_bytes() for path in tmp_path.iterdir()} == {name: label}
    write_kept(tmp_path, pets, suppress_dataset(pets, Settings()), Guard(overwrite=True))
    assert (tmp_path / "a.b.txt").read_text().endswith(" 0.7\n")


def test_text_is_not_put_above_the_labels_of_a_split(tmp_path, pets):
    write(tmp_path / "earlier", pets)
    write(tmp_path, pets)
    (tmp_path / "val").mkdir()
    (tmp_path / "val" / "mine.txt").write_text("0 0.5 0.5 0.2 0.2\n")
    with pytest.raises(InputError, match=r"no earlier output.*\(val/mine\.txt"):
        write(tmp_path, pets)


@pytest.mark.parametrize("name", ["a.npz", "a.NPY", "a.xml"])
def test_text_is_not_mixed_into_boxes_of_another_format(tmp_path, pets, name):
    (tmp_path / name).write_bytes(b"boxes")
    with pytest.raises(InputError, match=f"no earlier output.*{name}"):
        write(tmp_path, pets)
    assert [path.name for path in tmp_path.iterdir()] == [name]


def test_an_earlier_output_is_replaced(tmp_path, pets):
    pets = replace(pets, classes=Classes((3, 17), ("cat", "traffic light")))
    (tmp_path / "classes.txt").write_text("Cat\ntraffic light\n")
    assert labels_in(tmp_path) == labels_in(tmp_path / "absent") == []
    assert labels_in(write(tmp_path, pets)) == [tmp_path / "a.b.txt"]
    assert (write(tmp_path, pets, score=0.8) / "a.b.txt").read_text().count("\n") == 1


@pytest.mark.parametrize("output", ["truth.json", "labels"])
def test_the_input_is_left_alone(tmp_path, pets, output):
    (tmp_path / "labels").mkdir()
    (tmp_path / "truth.json").write_text("truth")
    source = Source(candidates=tmp_path / "labels", truth=tmp_path / "truth.json")
    with pytest.raises(InputError, match="the input"):
        write(tmp_path / output, replace(pets, source=source))
    assert (tmp_path / "truth.json").read_text() == "truth"
    assert list((tmp_path / "labels").iterdir()) == []


def test_a_table_guards_text_but_not_numbers(tmp_path):
    row = ["+1", "-a", "@x", " =1", "\tb", -0.5, np.float32(0.1), None, float("nan")]
    write_table(path := tmp_path / "table.csv", ["=h"], [row])
    assert rows_of(path) == [["'=h"], ["'+1", "'-a", "'@x", "' =1", "'\tb", "-0.5", "0.1", "", ""]]
    assert path.read_bytes().isascii()


@pytest.mark.parametrize("method", ["standard", "soft-gaussian", "vote"])
def test_pycocotools_scores_the_file_as_we_score_the_boxes(tmp_path, data, method):
    truth = data / "coco" / "instances-10-images.json"
    dataset = load(data / "coco" / "yolox-10-images.json", truth)
    coco = COCO(truth)
    results = coco.loadRes(str(write(tmp_path / "kept.json", dataset, method=method, score=0.05)))
    reference = COCOeval(coco, results, "bbox")
    reference.evaluate(), reference.accumulate(), reference.summarize()
    ours = evaluate(dataset, Settings(method=method, score=0.05), ap_over="kept").metrics["AP"]
    assert ours == pytest.approx(reference.stats[0], abs=1e-12)


@pytest.mark.parametrize("output", ["kept.json", "kept.csv", "kept"])
def test_what_is_written_opens_again_with_the_same_metrics(tmp_path, data, output):
    truth = data / "coco" / "instances-10-images.json"
    dataset = load(data / "coco" / "yolox-10-images.json", truth)
    again = load(write(tmp_path / output, dataset), truth)
    expected = evaluate(dataset, Settings(), ap_over="kept").metrics
    assert evaluate(again, Settings(method="none", score=0)).metrics == pytest.approx(expected)


def test_yolo_text_keeps_the_models_own_class_numbers(tmp_path):
    categories = [{"id": id, "name": name} for id, name in enumerate(["pets", "cat", "dog"])]
    images = [{"id": 1, "file_name": "a.jpg", "width": 100, "height": 100}]
    truth = {"images": images, "categories": categories, "annotations": []}
    (tmp_path / "truth.json").write_text(json.dumps(truth))
    (tmp_path / "data.yaml").write_text("names: [dog, cat]")
    (tmp_path / "a.txt").write_text(rows := "0 0.5 0.5 0.5 0.5 0.9\n1 0.5 0.5 0.25 0.25 0.8\n")
    dataset = load(
        tmp_path / "a.txt",
        tmp_path / "truth.json",
        names=tmp_path / "data.yaml",
        candidates_columns="class cx cy w h score",
    )
    write_kept(tmp_path / "out", dataset, suppress_dataset(dataset, Settings()))
    assert (tmp_path / "out/a.txt").read_text() == rows


def test_checking_a_folder_reads_each_label_file_once(tmp_path, pets, opened):
    write(tmp_path, pets)
    write(tmp_path / "val", pets)
    opened.clear()
    Guard().check_label_folder(tmp_path)
    assert sorted(opened) == sorted(tmp_path.rglob("*.txt")) != []
