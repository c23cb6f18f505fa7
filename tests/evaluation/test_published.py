"""Metrics that others computed, from the files that they computed them on."""

import json
import re
from functools import cache

import pytest

from nmsviewer import Settings, evaluate
from nmsviewer.io import load
from tests.evaluation.reference import COCO_METRICS
from tests.evaluation.scenes import UNSUPPRESSED

load_once = cache(load)


@pytest.mark.parametrize("number", range(12))
def test_runs_of_torchvision_and_pycocotools(data, number):
    run = json.loads((data / "expected.json").read_text())[number]
    dataset = load_once(data / run["candidates"], data / run["truth"])
    metrics = evaluate(dataset, Settings(**run["settings"]), ap_over="kept", clip=False).metrics
    ours = {name: metrics[name] for name in run["expected"]}
    assert ours == pytest.approx(run["expected"], rel=0, abs=1e-9)


def test_the_table_of_cocoapi(data):
    folder = data / "formats" / "cocoapi-fakebbox100"
    table = (folder / "val2014_fake_eval_res.txt").read_text().partition("type=bbox")[2]
    published = re.findall(r"\] = (\S+)", table)[:12]
    dataset = load(
        folder / "instances_val2014_fakebbox100_results.json", folder / "instances_val2014_100.json"
    )
    metrics = evaluate(dataset, UNSUPPRESSED).metrics
    assert [f"{metrics[name]:.3f}" for name in COCO_METRICS] == published
    assert metrics["AP"] == pytest.approx(0.504581, abs=5e-7)


def figures_of_files(folder, annotations, boxes):
    truth = {
        "images": [{"id": 1, "file_name": "a.jpg", "width": 100, "height": 100}],
        "categories": [{"id": 1, "name": "thing"}],
        "annotations": [{"image_id": 1, "category_id": 1, "area": 100} | a for a in annotations],
    }
    results = [{"image_id": 1, "category_id": 1, "bbox": box, "score": 0.9} for box in boxes]
    (folder / "truth.json").write_text(json.dumps(truth))
    (folder / "results.json").write_text(json.dumps(results))
    return evaluate(load(folder / "results.json", folder / "truth.json")).metrics


A, B = [0, 0, 10, 10], [50, 50, 10, 10]


def test_an_annotation_with_id_0_can_be_found(tmp_path):
    annotations = [{"id": 0, "bbox": A}, {"id": 1, "bbox": B}]
    assert figures_of_files(tmp_path, annotations, [A, B])["AP"] == 1


def test_the_ignore_key_has_no_effect_as_in_pycocotools(tmp_path):
    annotations = [{"id": 1, "bbox": A}, {"id": 2, "bbox": B, "ignore": 1, "iscrowd": 0}]
    assert figures_of_files(tmp_path, annotations, [A])["AP"] == pytest.approx(51 / 101)
