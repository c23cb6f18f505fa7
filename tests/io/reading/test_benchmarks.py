"""The benchmarks' own files, with their own rules for what is ignored."""

import json
from random import Random

import numpy as np
import pytest

import nmsviewer as nv
from nmsviewer.io import discover, load_source
from tests.io.reading.samples import coco, results, rows_of, said, warned

EVERY_BOX = nv.Settings(method="none", score=0)
HEADER = "image,class,score,x,y,w,h\n"


def counts(dataset):
    metrics = nv.evaluate(dataset, EVERY_BOX).metrics
    return metrics["tp"], metrics["fp"], metrics["fn"]


def opened(folder):
    return load_source(discover([folder]))


def codes(dataset):
    return {notice.code for notice in dataset.notices}


def test_crowdhuman_ignores_masks_and_flagged_people(write, tmp_path):
    people = [
        {"tag": "person", "fbox": [10, 20, 30, 40], "vbox": [10, 20, 30, 30], "extra": {}},
        {"tag": "mask", "fbox": [100, 100, 80, 80], "vbox": [100, 100, 80, 80]},
        {"tag": "person", "fbox": [200, 20, 30, 40], "extra": {"ignore": 1}},
        {"tag": "person", "fbox": [300, 20, 30, 40], "head_attr": {"ignore": 1}},
    ]
    boxes = [[10, 20, 30, 40], [110, 110, 20, 20], [140, 140, 20, 20], [400, 0, 9, 9]]
    found = [{"box": box, "score": 0.9, "tag": 1} for box in boxes]
    truth = [{"ID": "1,aa", "gtboxes": people}, {"ID": "2,bb", "gtboxes": []}]
    write("annotation_val.odgt", "\n".join(map(json.dumps, truth)))
    write("dump.json", json.dumps({"ID": "1,aa", "dtboxes": found}) + "\n")
    dataset = opened(tmp_path)
    assert [image.name for image in dataset.images] == ["1,aa", "2,bb"]
    assert dataset.truth.boxes[0].tolist() == [10, 20, 40, 60]
    assert dataset.truth.visibility[0] == 0.75
    assert counts(dataset) == (1, 1, 1)
    assert "benchmark_differs" in codes(dataset)


VISDRONE = "800,500,50,90,1,4,0,0\n400,900,27,49,1,1,0,1,\n550,250,200,120,0,0,0,0\n"


def test_visdrone_regions_excuse_every_class(write, tmp_path):
    write("annotations/f0.txt", "")
    write("annotations/f1.txt", VISDRONE)
    rows = ["f1,4,0.8,800,500,50,90", "f1,1,0.8,400,900,27,49", "f1,4,0.9,560,260,40,30"]
    dataset = nv.load(write("det.csv", HEADER + "\n".join(rows)), tmp_path / "annotations")
    assert counts(dataset) == (2, 0, 0)
    assert len(dataset.classes.names) == 10 and not warned(dataset).count("unusable")


@pytest.mark.parametrize("first", [0, 1])
def test_visdrone_results_open_with_their_folder(write, tmp_path, first):
    write("annotations/f1.txt", VISDRONE)
    rows = f"800,-1,5,9,0.3,{first},-1,-1\n400,900,27,49,0.8,{first},-1,-1\n"
    write("results/f1.txt", rows + f"800,500,50,90,0.9,{first + 3},-1,-1\n")
    assert counts(opened(tmp_path)) == (2, 1, 0)


def test_visdrone_objects_half_inside_the_union_of_regions_need_not_be_found(write):
    regions = "0,0,13,99,0,0,0,0\n17,0,50,99,0,0,0,0\n100,0,13,99,0,0,0,0\n101,0,12,99,0,0,0,0\n"
    truth = nv.load(None, write("a.txt", "10,10,10,10,1,4,0,0\n110,10,10,10,1,4,0,0\n" + regions))
    assert truth.truth.difficult[~truth.truth.crowd].tolist() == [True, False]


def test_real_visdrone_has_every_object_of_its_files(data):
    folder = data / "dense/annotations"
    rows = np.vstack([np.loadtxt(p, delimiter=",", usecols=range(6)) for p in folder.iterdir()])
    dataset = nv.load(None, folder, data / "dense/images")
    assert np.count_nonzero(~dataset.truth.crowd) == np.isin(rows[:, 5], range(1, 11)).sum()
    assert not warned(dataset)


def test_sku110k_and_its_results(write, tmp_path):
    rows = ["test_0.jpg,120,2527,225,2764,object,2448,3264", "test_1.jpg,5,9,50,90,object,60,99"]
    write("annotations/annotations_test.csv", "\n".join([*rows, "Total,125,2536,275,2854,,,"]))
    header = "image_id,x1,y1,x2,y2,confidence,hard_score\n"
    write("results/detections_output.csv", header + "test_0.jpg,120,2527,225,2764,0.9,0.8")
    dataset = opened(tmp_path)
    assert [image.size for image in dataset.images] == [(2448, 3264), (60, 99)]
    assert counts(dataset) == (1, 0, 1)


WIDER = """0--Fair/fair_1.jpg
3
300 200 14 18 2 0 0 0 0 0 
410 120 23 30 1 0 0 1 2 0 
52 126 30 41 0 0 0 0 1 0 
0--Fair/fair_2.jpg
0
0 0 0 0 0 0 0 0 0 0 
1--Ball/ball_1.jpg
1
78 220 17 22 2 0 0 0 1 0 
"""  # noqa: W291 - as the benchmark writes it


def test_wider_face_with_invalid_faces_and_an_image_without_any(write, tmp_path):
    truth = write("wider_face_val_bbx_gt.txt", WIDER)
    write("pred/0--Fair/fair_1.txt", "fair_1\n2\n300 200 14 18 0.9\n410 120 23 30 0.8\n")
    write("pred/0--Fair/fair_2.txt", "0--Fair/fair_2.jpg\n1\n1 2 30 40 0.5\n")
    write("pred/1--Ball/ball_1.txt", "ball_1\n0\n")
    dataset = nv.load(tmp_path / "pred", truth)
    rows = rows_of(dataset, "truth")
    assert rows["0--Fair/fair_1"][0] == ("face", 300, 200, 314, 218)
    assert len(rows) == 3 and rows["0--Fair/fair_2"] == []
    assert counts(dataset) == (1, 1, 2) and not warned(dataset)


def test_wider_faces_folders_of_events_are_one_model(write, tmp_path):
    write("wider_face_val_bbx_gt.txt", WIDER)
    write("pred/0--Fair/fair_1.txt", "fair_1\n1\n300 200 14 18 0.9\n")
    write("pred/1--Ball/ball_1.txt", "ball_1\n1\n78 220 17 22 0.9\n")
    for name in ("0--Fair/fair_1", "0--Fair/fair_2", "1--Ball/ball_1"):
        write(f"images/{name}.jpg", (500, 300))
    source = discover([tmp_path])
    assert (source.candidates.name, source.images.name) == ("pred", "images")
    assert counts(load_source(source)) == (2, 0, 1)


def kitti(label, box, score=""):
    return f"{label} 0.00 0 -1.58 {box} 1.65 1.67 3.64 -0.65 1.71 46.70 -1.59 {score}\n"


def test_kitti_excuses_dontcare_and_neighbouring_classes(write, tmp_path):
    objects = {"Car": "10 10 60 50", "Van": "100 10 160 50", "DontCare": "200 10 300 90"}
    write("training/label_2/000000.txt", "".join(kitti(*item) for item in objects.items()))
    write("training/label_2/000001.txt", kitti("DontCare", "1 1 9 9"))
    write("training/calib/000000.txt", "P0: " + "7.07e+02 0.0 " * 6)
    found = [("Car", "10 10 60 50"), ("Car", "100 10 160 50"), ("Cyclist", "210 20 230 60")]
    found += [("Car", "400 10 450 50")]
    write("results/data/000000.txt", "".join(kitti(*item, 0.9) for item in found))
    dataset = opened(tmp_path)
    assert counts(dataset) == (1, 1, 1)  # the van was not found as a van
    assert "DontCare" not in dataset.classes.names


def test_dota_labels_and_results(write, tmp_path):
    rows = "100 50 140 60 135 80 95 70 ship 0\n300 330 290 320 310 300 320 310 ship 1\n"
    write("labelTxt/Q0.txt", "imagesource:Made\ngsd:null\n")
    write("labelTxt/Q1.txt", "imagesource:Made\r\ngsd:0.3\r\n" + rows)
    write("out/Task1_ship.txt", "Q1 0.9 100 50 140 60 135 80 95 70\n")
    write("out/Task1_small-vehicle.txt", "Q1 0.8 1 1 9 1 9 9 1 9\nQ0 0.8 1 1 9 1 9 9 1 9\n")
    dataset = opened(tmp_path)
    assert rows_of(dataset, "truth")["Q1"][0] == ("ship", 95, 50, 140, 80)
    assert (len(dataset.candidates), counts(dataset)) == (3, (1, 0, 0))  # the truth has only ships


def test_real_dota_has_every_object_of_its_files(data):
    dataset = nv.load(None, data / "aerial/truth")
    assert (len(dataset.images), len(dataset.truth.boxes)) == (16, 1784)


@pytest.mark.parametrize(
    ("given", "read"),
    [([0.25, 1, -1, None], [0.25, 1, np.nan, np.nan]), ([1, 4], None), (["full", [2]], None)],
)
def test_coco_converted_from_mot_keeps_its_visibility(write, given, read):
    row = {"image_id": 1, "category_id": 1, "bbox": [0, 0, 9, 9]}
    rows = [row | {"visibility": value} for value in given]
    text = json.dumps({"images": [{"id": 1, "file_name": "a.jpg"}], "annotations": rows})
    np.testing.assert_equal(nv.load(None, write("truth.json", text)).truth.visibility, read)


def test_mot_keeps_tracks_and_visibility_and_tells_of_mot17det(write):
    text = "1,7,10,10,20,40,1,1,0.25\n1,9,50,10,20,40,1,1,1\n2,7,12,10,20,40,1,1,0.75\n"
    dataset = nv.load(None, write("gt.txt", text))
    assert dataset.truth.tracks.tolist() == [7, 9, 7]
    assert dataset.truth.visibility.tolist() == [0.25, 1, 0.75]
    assert not dataset.truth.crowd.any()
    assert "MOT17Det" in said(dataset) and "1 of 3" in said(dataset)


def federated_scene(seed):
    random = Random(seed)
    images, classes = [30, 10, 20, 50, 40, 60], [7, 3, 12, 5]

    def box():
        return [random.randrange(60), random.randrange(60), *random.sample(range(20, 40), 2)]

    objects = [(random.choice(images), random.choice(classes), box()) for _ in range(20)]
    truth = coco(objects, images, {k: f"thing {k}" for k in classes}, area=900)
    for category in truth["categories"]:
        category["frequency"] = "f"
    for image in truth["images"]:
        present = {k for id, k, _ in objects if id == image["id"]}
        image["coco_url"] = "val2017/" + image.pop("file_name")
        image["neg_category_ids"] = [
            k for k in classes if k not in present and random.random() < 0.5
        ]
        image["not_exhaustive_category_ids"] = [k for k in present if random.random() < 0.3]
    near = [(id, k, [x + random.randrange(5), y, w, h]) for id, k, (x, y, w, h) in objects]
    stray = [(random.choice(images), random.choice(classes), box()) for _ in range(60)]
    return truth, results(*((*found, round(random.random(), 5)) for found in near + stray))


@pytest.mark.parametrize(("seed", "ap"), [(0, 0.55872519), (1, 0.32683361), (2, 0.34363994)])
def test_lvis_gives_the_ap_of_its_own_package(write, seed, ap):
    """The figures are those of `lvis` 0.5.3 on these generated scenes."""
    truth, found = federated_scene(seed)
    dataset = nv.load(write("results.json", found), write("truth.json", truth))
    assert nv.evaluate(dataset, EVERY_BOX).metrics["AP"] == pytest.approx(ap)
    assert dataset.images[0].name == "10.jpg"


@pytest.mark.parametrize(
    ("name", "text", "box"),
    [
        ("a.txt", "run_1\n2\n0 0.5 0.5 0.2 0.2\n1 0.5 0.5 0.2 0.2", [40, 40, 60, 60]),
        ("a.txt", "cat 0.1 0 0.5 0 0.6 0.2 0.6 0.4 0.5 0.5 0.1 0.5 0.1 0.2", [10, 0, 60, 50]),
        (
            "a.txt",
            "x1,y1,x2,y2,score,class,occluded,truncated\n10,20,40,60,1,4,0,0",
            [10, 20, 40, 60],
        ),
        ("a.txt", "1,-1,10,20,30,40,1,-1,-1,-1", [10, 20, 40, 60]),
    ],
)
def test_look_alikes_stay_what_they_are(write, name, text, box):
    dataset = nv.load(None, write(name, text), image_size=100)
    assert dataset.truth.boxes[0].tolist() == pytest.approx(box)
    assert "benchmark_differs" not in codes(dataset)
