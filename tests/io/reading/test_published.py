"""Other people's files give the metrics that were published for them."""

import json
import re

import numpy as np
import pytest

import nmsviewer as nv
from nmsviewer.io import read_image
from nmsviewer.model.geometry import box_iou
from tests.io.reading.samples import rows_of, said, warned

FINISHED = nv.Settings(method="none", score=0)
IMAGE = "000000458054"


def percent(dataset, protocol, match_iou=0.5):
    metrics = nv.evaluate(dataset, FINISHED, protocol=protocol, match_iou=match_iou).metrics
    return round(100 * metrics["AP"], 2)


def test_cocoapi(data):
    folder = data / "formats/cocoapi-fakebbox100"
    dataset = nv.load(*(next(folder.glob(name)) for name in ("*results.json", "*_100.json")))
    table = (folder / "val2014_fake_eval_res.txt").read_text().split("type=bbox")[1]
    published = [float(value) for value in re.findall(r"\] = (\S+)", table)[:12]]
    metrics = nv.evaluate(dataset, FINISHED).metrics
    names = "AP AP50 AP75 APs APm APl AR1 AR10 AR100 ARs ARm ARl"
    assert [round(metrics[name], 3) for name in names.split()] == published
    assert metrics["AP"] == pytest.approx(0.504581, abs=1e-6)
    assert dataset.already_suppressed


def test_cartucho(data):
    folder = data / "formats/cartucho-map"
    dataset = nv.load(
        folder / "detection-results",
        folder / "ground-truth",
        candidates_columns="class score x1 y1 x2 y2",
        truth_columns="class x1 y1 x2 y2",
    )
    assert percent(dataset, "voc") == 31.05


@pytest.mark.parametrize("suffix", ["", "_rel"])
def test_padilla_odm(data, suffix):
    by_role = (
        data / f"formats/padilla-odm/{role}{suffix}" for role in ("detections", "groundtruths")
    )
    dataset = nv.load(*by_role, image_size="200x200")
    assert (percent(dataset, "voc", 0.3), percent(dataset, "voc07", 0.3)) == (24.57, 26.84)


@pytest.mark.parametrize("truth", ["gts_vocpascal_format", "gts_coco_format"])
@pytest.mark.parametrize(
    "layout",
    [
        "coco_format",
        *(
            f"class{by}_{box}"
            for by in ("id", "name")
            for box in ("abs_xywh", "abs_xyx2y2", "rel_xcycwh")
        ),
    ],
)
def test_padilla_toy(data, layout, truth):
    toy = data / "formats/padilla-toy"
    columns = "class score x y w h" if layout.endswith("xywh") else None
    dataset = nv.load(
        toy / f"dets_{layout}", toy / truth, names=toy / "voc.names", candidates_columns=columns
    )
    assert (percent(dataset, "voc"), percent(dataset, "voc07")) == (89.58, 88.64)
    if truth == "gts_vocpascal_format":
        strict = (58.33, 56.82) if "rel" in layout else (50.97, 49.24)
        assert (percent(dataset, "voc", 0.75), percent(dataset, "voc07", 0.75)) == strict


def test_three_labelling_tools_agree(data):
    voc, cvat, labelme = (
        nv.load(None, data / f"formats/padilla-database/{tool}_format")
        for tool in ("pascalvoc", "cvat", "labelme")
    )
    boxes = [{k: sorted(v) for k, v in rows_of(d, "truth").items()} for d in (voc, cvat, labelme)]
    assert boxes[0] == boxes[1]
    assert len(boxes[2]) == 10 and boxes[2].items() <= boxes[0].items()
    assert read_image(labelme.images[0]).shape == (500, 486, 3)


def test_mot_agrees_with_its_conversion_to_coco(data):
    sequence = data / "formats/mot/MOT17-02-FRCNN"
    ours = nv.load(sequence / "det", sequence / "gt/gt.txt", sequence / "img1")
    theirs = nv.load(None, data / "crowd/instances.json").part(0, 4).truth
    assert ours.images[0].size == (1920, 1080)
    assert np.array_equal(ours.truth.xywh - [1, 1, 0, 0], theirs.xywh)  # they count pixels from 0
    assert np.array_equal(ours.truth.crowd, theirs.crowd)


def test_yolo_polygons_give_the_boxes_of_the_box_labels(data):
    folder = data / "formats/yolo-coco-val"
    boxes, polygons = (
        nv.load(None, folder / labels, folder / "images").image(1).truth.boxes
        for labels in ("labels", "labels-seg")
    )
    assert polygons == pytest.approx(boxes, abs=1.5)


@pytest.mark.parametrize("model", ["yolox", "yolov8n"])
def test_raw_heads_decode_to_the_candidates(data, model):
    rest = data / "coco/instances.json", data / f"coco/images/{IMAGE}.jpg"
    ours = nv.load(data / "raw-heads" / model, *rest).candidates
    theirs = nv.load(data / "coco" / model / f"{IMAGE}.npz", *rest).candidates
    assert np.array_equal(ours.labels, theirs.labels)
    assert ours.boxes == pytest.approx(theirs.boxes, abs=0.01)


def test_the_yolov5_head_finds_the_objects(data):
    rest = data / "coco/instances.json", data / f"coco/images/{IMAGE}.jpg"
    dataset = nv.load(data / "raw-heads/yolov5n", *rest)
    assert "YOLOv5" in said(dataset)
    assert np.median(box_iou(dataset.truth.boxes, dataset.candidates.boxes).max(axis=1)) > 0.8


def test_coco_ids_meet_yolo_labels_through_the_names(data):
    folder, candidates = data / "formats/yolo-coco-val", data / "coco/yolox"
    info = folder / "images/val2017/000000000139.jpg"
    yolo = nv.load(candidates, folder / "labels", folder / "images", names=folder / "config.yaml")
    coco = nv.load(candidates, data / "coco/instances.json", info)
    assert nv.evaluate(yolo.image(0)).metrics["tp"] == nv.evaluate(coco).metrics["tp"] > 0
    assert "COCO's category ids" in " ".join(notice.heading for notice in yolo.notices)


def test_real_candidates_give_the_expected_metrics_and_no_warning(data):
    run = json.loads((data / "expected.json").read_text())[1]
    dataset = nv.load(data / run["candidates"], data / run["truth"], data / "coco/images")
    metrics = nv.evaluate(dataset, nv.Settings(**run["settings"]), ap_over="kept").metrics
    assert {name: metrics[name] for name in run["expected"]} == pytest.approx(
        run["expected"], abs=1e-9
    )
    assert not warned(dataset)


def test_real_candidates_saved_as_ultralytics_does_need_no_options(data, write):
    real = nv.load(data / "coco/yolov8n", data / "coco/instances.json").part(0, 8)
    for index, info in enumerate(real.images):
        found = real.image(index).candidates
        low, high = found.boxes[:, :2] / info.size, found.boxes[:, 2:] / info.size
        rows = np.column_stack([found.labels, (low + high) / 2, high - low, found.scores])
        text = "".join(" ".join(f"{value:g}" for value in row) + "\n" for row in rows)
        path = write(f"labels/{info.name[:-4]}.txt", text)
    ours = nv.load(path.parent, data / "coco/instances.json").candidates
    assert np.array_equal(ours.labels, real.candidates.labels)
    assert np.abs(ours.boxes - real.candidates.boxes).max() < 0.01
