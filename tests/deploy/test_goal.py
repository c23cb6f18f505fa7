"""Exported code meets the goal that was tuned for, or is not written."""

from dataclasses import replace

import pytest

import nmsviewer as nv
from nmsviewer.cli import main
from nmsviewer.deploy import TARGETS, Refusal
from nmsviewer.model import Goal, Settings
from nmsviewer.model.dataset import Origin
from tests.scenes import generated_dataset


@pytest.fixture
def coco(data):
    return [
        "--candidates",
        str(data / "coco/yolov8n"),
        "--truth",
        str(data / "coco/instances.json"),
    ]


def test_a_floor_tuned_by_class_holds_in_every_target_or_is_refused(coco, tmp_path):
    (names := tmp_path / "names.txt").write_text("\n".join(nv.load(coco[1], coco[3]).classes.names))
    dataset = nv.load(coco[1], coco[3], candidates_names=names)
    tuned = nv.tune(dataset, nv.Settings(), min_precision=0.8, per_class=True)
    for target in TARGETS.keys() - {"sahi"}:
        exported = nv.export(target, tuned, dataset)
        clip = target == "ultralytics"
        metrics = nv.evaluate(dataset, exported.settings, clip=clip, ap_over="kept").metrics
        assert exported.metrics == metrics and metrics["precision"] >= 0.8
        assert bool(exported.settings.class_score) == (target != "mmdetection")
    with pytest.raises(Refusal, match="tiles"):
        nv.export("sahi", tuned, dataset)


def test_the_saved_goal_is_met_with_data_and_refused_without(coco, tmp_path, capsys):
    saved = ["--settings", str(tmp_path / "tuned.json")]
    assert main(["tune", *coco, "--per-class", "--min-precision", "0.8", "-o", saved[1]]) == 0
    assert main(["export", "mmdetection", *saved, *coco]) == 0
    said = capsys.readouterr().err
    assert "tuned again" in said and float(said.split("has precision ")[1][:6]) >= 0.8
    for target, flags in [("mmdetection", []), ("opencv", [*coco, "--score", "0.01"])]:
        assert main(["export", target, *saved, *flags]) == 1
        out, err = capsys.readouterr()
        assert not out and (f"tune --for {target}" in err) == (not flags)


def test_what_was_tuned_for_a_target_needs_no_data_to_export(coco):
    dataset = nv.load(coco[1], coco[3])
    tuned = nv.tune(dataset, nv.Settings(method="diou"), min_precision=0.8, for_="ultralytics")
    assert nv.export("ultralytics", tuned).settings == tuned.settings


@pytest.mark.parametrize("target", ["deepstream", "mmdetection"])
def test_code_that_cannot_clip_is_held_to_the_figures_of_unclipped_boxes(data, target):
    crowd = data / "crowd"
    dataset = nv.load(crowd / "yolox", crowd / "instances.json", crowd / "images")
    tuned = nv.tune(dataset, max_fp_per_image=1, confidence=None)
    assert tuned.scoring.clip
    assert nv.evaluate(dataset, tuned.settings, clip=False).metrics["fp_per_image"] > 1
    exported = nv.export(target, tuned, dataset)
    metrics = nv.evaluate(dataset, exported.settings, clip=False, ap_over="kept").metrics
    assert exported.metrics == metrics and metrics["fp_per_image"] <= 1
    assert "not_clipped" in [notice.code for notice in exported.notices]
    with pytest.raises(Refusal, match="the floor cannot be checked"):
        nv.export(target, replace(tuned, settings=Settings()))


def test_a_goal_that_cannot_be_met_gives_no_code():
    with pytest.raises(Refusal, match=r"reach a recall of 1.*Nothing was exported.$"):
        nv.export("opencv", Settings(), generated_dataset(0), goal=Goal(min_recall=1))


def made_by(head, nms_free):
    origin = Origin(head=head, input_size=(320, 192), nms_free=nms_free)
    return replace(generated_dataset(0), origin=origin)


@pytest.mark.parametrize("head", ["end-to-end", "rtdetr"])
def test_an_nms_free_head_is_run_at_its_size_and_takes_no_nms(head):
    code = nv.export("ultralytics", None, made_by(head, True)).code
    assert "max_det=300, rect=False, imgsz=[192, 320], nms=False" in code
    with pytest.raises(Refusal, match="NMS-free"):
        nv.export("ultralytics", Settings(), made_by(head, True))


def test_no_nms_on_a_raw_head_does_not_choose_the_other_head():
    code = nv.export("ultralytics", Settings(method="none"), made_by("yolov8", False)).code
    assert "iou=1.0" in code and ", nms=False" not in code


def test_finished_detections_do_not_turn_off_the_nms_that_made_them():
    finished = replace(generated_dataset(0), already_suppressed=True)
    with pytest.raises(Refusal, match="have had their NMS"):
        nv.export("ultralytics", None, finished)
    assert nv.export("opencv", None, finished).settings.method == "none"


def test_code_from_a_tuned_file_clips_as_the_tuning_did(data, tmp_path, capsys):
    crowd, tuned = data / "crowd", str(tmp_path / "tuned.json")
    files = "--candidates", crowd / "yolox", "--truth", crowd / "instances.json"
    assert main(["tune", *map(str, files), "--images", str(crowd / "images"), "-o", tuned]) == 0
    capsys.readouterr()
    assert main(["export", "opencv", "--settings", tuned]) == 0
    assert "image_size" in capsys.readouterr().out


@pytest.mark.parametrize("head", ["yolox", "detr", "rf-detr"])
def test_ultralytics_code_is_refused_for_a_model_that_it_cannot_load(head):
    dataset = replace(nv.sample(), origin=Origin(head=head))
    with pytest.raises(Refusal, match="cannot run"):
        nv.export("ultralytics", Settings(), dataset)
