"""Only images that were labelled and run count."""

import json
import shutil

import numpy as np
import pytest

import nmsviewer as nv
from nmsviewer.cli import main
from nmsviewer.io import load_source
from nmsviewer.io.common.images import read_image
from nmsviewer.model import AmbiguousInput
from tests.io.reading.samples import coco, results

A = [0, 0, 10, 10]
LABEL = "0 0.05 0.05 0.1 0.1"
FOUND = {"boxes": [A], "scores": [0.9], "labels": [0], "label_kind": "index", "names": ["cat"]}


def counts(dataset):
    metrics = nv.evaluate(dataset).metrics
    return metrics["tp"], metrics["fp"], metrics["fn"]


def headings(dataset):
    return [notice.heading for notice in dataset.notices if notice.heading]


@pytest.fixture
def yolo_set(write):
    """Ten images with a box in each, of which some are labelled."""

    def make(labelled, suffix=".jpg"):
        for k in range(10):
            write(f"images/val/{k}{suffix}", (100, 100))
            candidates = write(f"model/{k}.npz", FOUND).parent
        for k in range(labelled):
            write(f"labels/val/{k}.txt", LABEL)
        return candidates, write("data.yaml", "val: images/val\nnames: [cat]")

    return make


@pytest.mark.parametrize("truth", ["data.yaml", "labels/val"])
def test_a_tenth_of_the_images_may_be_empty_and_more_are_a_question(yolo_set, tmp_path, truth):
    paths = yolo_set(labelled=8)[0], tmp_path / truth, tmp_path / "images/val"
    with pytest.raises(AmbiguousInput, match=r"2 of 10 images.*unlabelled='skip'") as asked:
        nv.load(*paths)
    skipped, empty = (load_source(reading.source) for reading in asked.value.readings)
    assert (counts(skipped), skipped.unlabelled) == ((8, 0, 0), ("8.jpg", "9.jpg"))
    assert (counts(empty), empty.unlabelled) == ((8, 2, 0), ())
    yolo_set(labelled=9)
    assert counts(nv.load(*paths)) == (9, 1, 0)
    assert "1 image with no labels taken as empty" in headings(nv.load(*paths))
    assert counts(nv.load(*paths, unlabelled="skip")) == (9, 0, 0)


def test_an_empty_file_of_labels_says_that_its_image_is_empty(yolo_set, write):
    for k in range(5, 10):
        write(f"labels/val/{k}.txt")
    assert counts(nv.load(*yolo_set(labelled=5))) == (5, 5, 0)


@pytest.mark.parametrize("only_people", [False, True])
@pytest.mark.parametrize("model", ["yolov8n", "yolox"])
def test_a_half_labelled_export_is_a_question(data, write, model, only_people):
    truth = json.loads((data / "coco/instances.json").read_text())
    if only_people:
        truth["annotations"] = [one for one in truth["annotations"] if one["category_id"] == 1]
    done = {image["id"] for image in truth["images"][::2]}
    truth["annotations"] = [one for one in truth["annotations"] if one["image_id"] in done]
    paths = data / "coco" / model, write("half.json", json.dumps(truth))
    with pytest.raises(AmbiguousInput, match="never labelled") as asked:
        nv.load(*paths)
    skipped, empty = (load_source(reading.source) for reading in asked.value.readings)
    assert len(empty) == len(truth["images"])
    with_objects = {one["image_id"] for one in truth["annotations"]}
    truth["images"] = [image for image in truth["images"] if image["id"] in with_objects]
    assert counts(skipped) == counts(nv.load(paths[0], write("done.json", json.dumps(truth))))


@pytest.mark.parametrize("name", ["person", "car", "dining table", "clock", "hair drier"])
def test_images_that_really_lack_the_truths_one_class_are_empty(data, write, name):
    truth = json.loads((data / "coco/instances.json").read_text())
    [id] = [category["id"] for category in truth["categories"] if category["name"] == name]
    truth["annotations"] = [one for one in truth["annotations"] if one["category_id"] == id]
    dataset = nv.load(data / "coco/yolov8n", write("one.json", json.dumps(truth)))
    assert len(dataset) == len(truth["images"])


def test_an_ordinary_data_yaml_prints_no_notes(yolo_set, write, capsys):
    write("model/from_train.npz", FOUND)
    candidates, data_yaml = yolo_set(labelled=9)
    for k in range(10):
        write(f"model/{k}.npz", FOUND | {"boxes": [A, A], "scores": [0.9, 0.8], "labels": [0, 0]})
    assert main(["eval", str(data_yaml), "--candidates", str(candidates)]) == 0
    printed = capsys.readouterr()
    assert printed.err == "" and "1 image outside the `val` split left out" in printed.out


def test_run_keeps_the_boxes_of_unlabelled_images_and_asks_nothing(yolo_set, tmp_path, capsys):
    candidates, data_yaml = yolo_set(labelled=2)
    out = tmp_path / "kept.json"
    assert main(["run", str(data_yaml), "--candidates", str(candidates), "-o", str(out)]) == 0
    assert len(json.loads(out.read_text())) == 10
    assert "label" not in "".join(capsys.readouterr()).replace(str(tmp_path), "")
    for one_side in (nv.load(candidates, None, data_yaml), nv.load(None, data_yaml)):
        assert len(one_side) == 10 and not headings(one_side)


@pytest.mark.parametrize("suffix", [".avif", ".jp2"])
def test_avif_and_jpeg_2000_images_count(yolo_set, suffix):
    dataset = nv.load(*yolo_set(labelled=10, suffix=suffix))
    assert counts(dataset) == (10, 0, 0)
    np.testing.assert_allclose(read_image(dataset.images[0])[50, 50], (0, 128, 128), atol=3)


def test_an_image_that_cannot_be_measured_is_left_out_with_its_candidates(yolo_set, write):
    paths = yolo_set(labelled=10)
    write("images/val/3.jpg", "not an image")
    assert counts(nv.load(*paths)) == (9, 0, 0)
    assert "1 image of unknown size left out" in headings(nv.load(*paths))


def test_an_image_with_no_array_file_was_not_run_but_one_with_no_row_was(write):
    truth = write("t.json", coco([(k, 1, A) for k in (1, 2, 3)], images=(1, 2, 3)))
    write("c/1.npz", FOUND)
    arrays = nv.load(write("c/2.npz", {"boxes": np.zeros((0, 4)), "scores": []}).parent, truth)
    assert (counts(arrays), arrays.not_run) == ((1, 0, 1), ("3.jpg",))
    rows = nv.load(write("r.json", results((1, 1, A, 0.9))), truth)
    assert (counts(rows), rows.not_run) == ((1, 0, 2), ())
    assert headings(rows) == ["2 images with no candidates"]


def test_a_truth_that_lists_its_images_does_not_cover_the_others(write):
    candidates = write("r.json", results((1, 1, A, 0.9), (2, 1, A, 0.9)))
    truth = write("t.json", coco([(1, 1, A)]))
    dataset = nv.load(candidates, truth)
    assert (counts(dataset), dataset.unlabelled) == ((1, 0, 0), ("2",))
    assert counts(nv.load(candidates, truth, unlabelled="empty")) == (1, 1, 0)


def test_candidates_of_other_images_get_no_figures(write, yolo_set):
    candidates = write("c/other.npz", FOUND).parent
    for truth in (write("t.json", coco([(1, 1, A)])), yolo_set(labelled=10)[1]):
        with pytest.raises(nv.InputError, match=r"No image of the candidates \(other\)"):
            nv.load(candidates, truth)


def test_a_folder_of_two_runs_is_refused_and_apple_doubles_are_no_run(write):
    write("c/a.npz", FOUND | {"made_from": "one 9x9 01"})
    write("c/._a.npz", b"\0\5\x16\7")
    folder = write("c/b.npz", FOUND | {"made_from": "one 9x9 02"}).parent
    assert len(nv.load(folder)) == 2
    write("c/b.npz", FOUND | {"made_from": "two 9x9 02"})
    with pytest.raises(nv.InputError, match=r"a\.npz and .*b\.npz were made by different models"):
        nv.load(folder)


def test_yolo_labels_for_three_photos_of_a_crowd(data, write, tmp_path):
    crowd = data / "crowd"
    whole = nv.load(crowd / "yolox", crowd / "instances.json", crowd / "images")
    (tmp_path / "three").mkdir()
    for k in range(3):
        image = whole.image(k)
        stem, xywh = image.images[0].name.removesuffix(".jpg"), image.truth.xywh
        rows = np.c_[xywh[:, :2] + xywh[:, 2:] / 2, xywh[:, 2:]] / (image.images[0].size * 2)
        text = "\n".join(f"0 {x} {y} {w} {h}" for x, y, w, h in rows[~image.truth.ignored])
        labels = write(f"labels/{stem}.txt", text).parent
        shutil.copy(crowd / "yolox" / f"{stem}.npz", tmp_path / "three")
    rest = {"truth": labels, "images": crowd / "images"}
    rest["truth_names"] = write("n.txt", "person")
    rest["candidates_names"] = write("m.txt", "1: person")
    with pytest.raises(AmbiguousInput, match="36 of 39 images"):
        nv.load(crowd / "yolox", **rest)
    figures = counts(nv.load(crowd / "yolox", **rest, unlabelled="skip"))
    assert figures == counts(nv.load(tmp_path / "three", **rest)) and figures[0]


def test_a_mot_file_starts_at_its_first_labelled_frame(data):
    part = data / "video" / "frames-301-350"
    dataset = nv.load(part / "yolox", part / "gt.txt")
    assert [image.frame for image in dataset.images] == list(range(301, 351))
    assert nv.evaluate(dataset).metrics["count_error"] == pytest.approx(21.4, abs=0.05)
