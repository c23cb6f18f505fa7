"""Each row on files in ../shared/inputs/README.md, with the right answer that it gives."""

import json
import shlex

import pytest

import nmsviewer as nv
from nmsviewer.cli import main
from nmsviewer.io import discover, load_source
from nmsviewer.model import AmbiguousInput
from nmsviewer.suppression import suppress_dataset

EVERY_BOX = "--method none --score 0"


@pytest.fixture
def enter(data, monkeypatch):
    return lambda folder: monkeypatch.chdir(data.parent / "inputs" / folder)


@pytest.fixture
def evaluated(enter, capsys):
    def evaluated(folder, arguments):
        enter(folder)
        assert main(["eval", *shlex.split(arguments), "--json"]) == 0, capsys.readouterr().err
        return json.loads(capsys.readouterr().out)

    return evaluated


@pytest.mark.parametrize(
    ("folder", "candidates", "truth", "more", "tp"),
    [
        ("tensorflow-y-first", "b", "truth.json", "", 2),
        ("tensorflow-y-first", "a", "truth.json", "", 2),
        ("tensorflow-y-first", "a", "truth.json", "--candidates-columns 'y1 x1 y2 x2'", 2),
        ("voc-comp4-results", "results", "Annotations", "", 6),
        ("four-corners-csv", "c.csv", "t.csv", "", 2),
        ("csv-angle-column", "angle_radians.csv", "labelTxt", "", 3),
        *(
            ("csv-angle-column", file, "labelTxt", f"--candidates-columns '{columns}'", 3)
            for file in ("r.csv", "angle.csv")
            for columns in ["image class cx cy w h angle score"]
        ),
        ("voc-robndbox", "Task1", "xml", "", 3),
        ("labelme-rotation-shape", "Task1", "truth", "--match-iou 0.95", 3),
        ("mot-own-classes", "pred.csv", "gt/gt.txt", "", 12),
        ("cvat-video-from-zero", "candidates", "annotations.xml", "--images yard.mp4", 10),
        ("cvat-video-from-zero", "candidates", "annotations.xml", "", 10),
        ("mot-frames-from-zero", "det.txt", "gt.txt", "", 10),
        ("mot-frames-from-zero", "det.txt", "gt.txt", "--candidates-first-frame 0", 10),
        ("names-big5", "pred.csv", "labels", "--images images --encoding cp950", 2),
    ],
)
def test_every_object_is_found(evaluated, folder, candidates, truth, more, tp):
    report = evaluated(folder, f"--candidates {candidates} --truth {truth} {more} {EVERY_BOX}")
    assert [report["metrics"][name] for name in ("tp", "fp", "fn")] == [tp, 0, 0]


@pytest.mark.parametrize(("more", "tp"), [("", 3), ("--only-classes person", 2)])
@pytest.mark.parametrize(
    "merge", ["--groups person,pedestrian --merge-groups", "--class-map person=pedestrian"]
)
def test_two_classes_as_one(evaluated, merge, more, tp):
    report = evaluated("merge-groups", f"--candidates c.csv --truth t.csv {merge} {more}")
    assert report["metrics"]["tp"] == tp


def test_a_row_that_starts_with_a_hash_is_no_comment(evaluated):
    report = evaluated("hash-rows", f"--candidates c.csv --truth t.csv {EVERY_BOX}")
    assert report["scored"].startswith("2 images") and report["metrics"]["tp"] == 2


def test_open_images_figures_say_whose_rules_they_follow(evaluated):
    arguments = "--truth oi.csv --candidates oid.csv --image-size 1024x768"
    assert "not by Open Images' rules" in evaluated("open-images-rules", arguments)["scored"]


@pytest.mark.parametrize("labels", ["labels_ids", "labels", "labels_cars"])
def test_track_ids_that_come_and_go(enter, labels):
    enter("track-ids-come-and-go")
    found = nv.load(labels, images="yard.mp4").candidates
    assert found.scores.tolist() == [1] * 8
    assert found.boxes[0] == pytest.approx([10, 100, 40, 140], abs=0.01)


@pytest.mark.parametrize(("file", "boxes"), [("val.txt", 3), ("val_many.txt", 6)])
def test_keras_yolo_lines(enter, file, boxes):
    enter("keras-yolo-lines")
    dataset = nv.load(file)
    assert (len(dataset), len(dataset.candidates)) == (3, boxes)
    m1 = dataset.image([image.name.endswith("m1.jpg") for image in dataset.images].index(True))
    assert m1.candidates.boxes[0].tolist() == [120, 200, 300, 410]
    assert m1.classes.ids[m1.candidates.labels[0]] == 1


@pytest.mark.parametrize(("file", "kept"), [("log4.csv", 3), ("log2.csv", 6)])
def test_the_image_is_the_video_and_the_frame(enter, file, kept):
    enter("csv-video-and-frame")
    assert len(suppress_dataset(nv.load(file), nv.Settings()).boxes) == kept


def test_normalised_boxes_beside_their_images_size(enter):
    enter("csv-normalised-with-size")
    assert nv.load("a.csv").candidates.boxes[0].tolist() == [20, 100, 80, 180]


def test_the_class_is_object_class(enter):
    enter("csv-class-heading")
    assert nv.load("a.csv").classes.names == ("plate",)


def test_an_ankle_is_not_the_score(enter):
    enter("pose-17-xy-no-score")
    with pytest.raises(AmbiguousInput, match="keypoints") as raised:
        nv.load("labels", images="images")
    assert set(load_source(raised.value.readings[0].source).candidates.scores) == {1}


@pytest.mark.parametrize(
    ("folder", "paths", "cause"),
    [
        ("csv-angle-column", ("r.csv", "labelTxt"), "may be an angle.*cx cy w h angle score"),
        ("names-big5", ("pred.csv", "labels", "images"), "encoding=.*cp950"),
        ("coco-bbox-five-numbers", ("results.json", "truth.json"), "look rotated"),
        ("label-studio-video", ("candidates", "export.json", "yard.mp4"), "video tasks are not"),
        ("yaml-aliases", ("c.csv", "data.yaml"), "aliases is over the limit"),
    ],
)
def test_a_question_or_a_refusal_names_the_cause(enter, folder, paths, cause):
    enter(folder)
    with pytest.raises(nv.InputError, match=cause):
        nv.load(*paths)


def test_a_manifest_is_said_to_be_passed_over(data):
    with pytest.raises(nv.InputError, match=r"recognised in output\.manifest"):
        discover([data.parent / "inputs/sagemaker-manifest"])
