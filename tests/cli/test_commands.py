"""Each command prints or writes what the functions behind it give."""

import csv
import json
import re
from itertools import pairwise
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval

import nmsviewer as nv
from nmsviewer.cli import main
from nmsviewer.deploy import TARGETS, export
from nmsviewer.io.project import SavedSettings, save_settings
from nmsviewer.model import METHODS
from tests.inference.test_detect import NAMES, tiny_model


def printed_figures(out):
    """Each name in a table of one row, with the figure below it."""
    lines = [line.split() for line in out.splitlines()]
    tables = (
        zip(a, b, strict=True)
        for a, b in pairwise(lines)
        if a[:1] in (["kept"], ["fp_per_image"], ["count_error"], ["AP"], ["AR1"])
    )
    return {name: value for table in tables for name, value in table}


def read_csv(path):
    with Path(path).open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def test_pycocotools_gives_the_kept_boxes_the_figures_that_eval_prints(cli):
    cli("run sample --method soft-linear --score 0.1 -o kept.json")
    metrics = cli.json("eval sample --method soft-linear --score 0.1 --ap-over kept")["metrics"]
    truth = COCO("sample/truth.json")
    judge = COCOeval(truth, truth.loadRes("kept.json"), "bbox")
    judge.evaluate()
    judge.accumulate()
    judge.summarize()
    assert [metrics[name] for name in ("AP", "AP50", "AP75")] == pytest.approx(judge.stats[:3])


def test_run_needs_no_truth_and_says_how_many_it_wrote(cli):
    out = cli("run --candidates sample/candidates -o kept.csv").out
    assert f"Wrote {len(read_csv('kept.csv'))} kept boxes to kept.csv" in out


def test_a_merged_group_is_evaluated_and_written_as_one_class(cli):
    flags = "sample --groups 2,3 --merge-groups"
    report = cli.json("eval --per-class", flags)
    assert [row["class"] for row in report["per_class"]] == ["orange", "lemon", "grapefruit"]
    assert report == cli.json("eval --per-class sample --class-map lime=lemon")
    cli("run -o kept.json", flags)
    assert {row["category_id"] for row in json.loads(Path("kept.json").read_text())} == {1, 2, 4}


@pytest.mark.parametrize("protocol", ["coco", "voc", "voc07"])
def test_eval_prints_every_figure(cli, sample, protocol):
    metrics = nv.evaluate(sample, protocol=protocol, match_iou=0.7).metrics
    flags = f"eval sample --match-iou 0.7 --protocol {protocol}"
    assert cli.json(flags)["metrics"] == metrics
    printed = printed_figures(cli(flags).out)
    assert {name: None if text == "-" else float(text) for name, text in printed.items()} == (
        pytest.approx(metrics, abs=5e-5)
    )


def test_the_classes_and_the_confusions_add_up(cli):
    report = cli.json("eval sample --per-class --confusion -o classes.csv")
    for name in ("kept", "tp", "fp", "fn"):
        assert sum(row[name] for row in report["per_class"]) == report["metrics"][name]
        assert sum(int(row[name]) for row in read_csv("classes.csv")) == report["metrics"][name]
    counts = np.array(report["confusion"]["counts"])
    assert report["confusion"]["ids"] == [1, 2, 3, 4, None]
    assert counts[:4].sum(axis=1).tolist() == [row["objects"] for row in report["per_class"]]
    assert re.search(
        rf"\(background\) +lemon +{counts[4, 1]}\n", cli("eval sample --confusion").out
    )


def test_notices_stay_out_of_the_json(cli):
    _, out, err = cli("eval sample --method none --iou 0.3 --json")
    assert json.loads(out)["metrics"]["kept"] > 1000
    assert "Leave out --iou" in err


@pytest.mark.parametrize(
    ("method", "flags", "axis", "rows"),
    [
        ("standard", "--ious 0.3:0.5:0.1", "iou", 6),
        ("soft-gaussian", "--sigmas 0.2,1", "sigma", 4),
        ("none", "", None, 2),
    ],
)
def test_each_row_of_a_sweep_is_an_evaluation(cli, sample, method, flags, axis, rows):
    cli("sweep sample --scores 0.2,0.6 -o grid.csv --method", method, flags)
    table = read_csv("grid.csv")
    assert len(table) == rows
    for row in table:
        place = {name: float(row[name]) for name in ("score", axis) if name}
        metrics = nv.evaluate(sample, nv.Settings(method=method, **place), ap_over="kept").metrics
        assert [float(row[name]) for name in ("F1", "AP", "fp")] == pytest.approx(
            [metrics[name] for name in ("F1", "AP", "fp")]
        )


def test_a_sweep_of_one_class(cli):
    cli("sweep sample --scores 0.3 --ious 0.6 --class 2 -o lemon.csv")
    lemon = cli.json("eval sample --score 0.3 --iou 0.6 --per-class")["per_class"][1]
    assert float(read_csv("lemon.csv")[0]["F1"]) == pytest.approx(lemon["F1"])
    assert "not among the classes that count" in cli.refusal(
        "sweep sample --class 2 --only-classes 1"
    )


def test_a_sweep_names_the_overlap_that_it_varies(cli):
    assert "NMS IoS" in cli("sweep sample --scores 0.3 --ious 0.6 --overlap ios").out


def test_the_best_cell_is_given_as_flags_that_reach_it(cli):
    out = cli("sweep sample --scores 0.1:0.9:0.2 --ious 0.2,0.6,0.9").out
    best, flags = re.search(r"Best F1: (\S+) at (.*)", out).groups()
    assert best == max(re.findall(r"0\.\d{4}", out))
    assert best == f"{cli.json('eval sample', flags)['metrics']['F1']:.4f}"
    assert "at --score 0.9" in cli("sweep sample --scores 0.1,0.9 --metric fp_per_image").out
    assert "undefined all over" in cli("sweep sample --scores 2 --metric precision").out


@pytest.mark.usefixtures("qapp")
def test_a_heat_map_is_a_picture_of_the_chosen_figure(cli):
    for metric in ("precision", "recall"):
        cli(f"sweep sample --scores 0.1:0.9:0.2 --ious 0.3,0.6 --metric {metric} -o {metric}.png")
    precision, recall = (np.asarray(Image.open(f"{name}.png")) for name in ("precision", "recall"))
    assert (precision != recall).any(axis=2).mean() > 0.3


@pytest.mark.parametrize("flags", ["", "--per-class", "--groups 2,3 --merge-groups"])
def test_tuned_settings_give_the_tuned_figures(cli, flags):
    tuned = cli.json("tune sample -o tuned.json", flags)
    assert tuned["metrics"]["F1"] > tuned["before"]["F1"]
    again = cli.json("eval sample --settings tuned.json")
    assert (again["settings"], again["metrics"]) == (tuned["settings"], tuned["metrics"])


def test_tune_prints_its_thresholds_its_evidence_and_the_variants(cli):
    report = cli.json("tune sample --per-class --variants")
    out = cli("tune sample --per-class --variants").out
    assert "--score {score} --iou {iou} ".format(**report["settings"]) in out
    assert all(sentence in out for sentence in report["summary"].split(". "))
    assert re.search(rf"orange +{report['settings']['class_score']['1']} ", out)
    others = ["--overlap ios", "--classes agnostic", "--classes cross-class"]
    assert [row["variant"] for row in report["variants"]] == [*METHODS, *others]
    for row in report["variants"]:
        assert re.search(rf"^{row['variant']} .* {row['F1']:.4f} ", out, re.MULTILINE)


def test_explain_accounts_for_every_error(cli):
    report, metrics = cli.json("explain sample"), cli.json("eval sample")["metrics"]
    assert sum(report["misses"].values()) == metrics["fn"]
    assert sum(report["false_positives"].values()) == metrics["fp"]
    assert sum(report["blame"].values()) == report["misses"]["suppressed"]
    assert sum(report["overlaps"]) == metrics["tp"] + metrics["fn"]
    assert report["recall"] == metrics["recall"] < report["ceiling"]
    out = cli("explain sample").out
    for cause, count in (*report["misses"].items(), *report["false_positives"].items()):
        assert re.search(rf"  {cause} +{count}  ", out)
    assert f"ceiling is {report['ceiling']:.4f}" in out


def test_explain_ranks_images_by_objects_lost_to_nms(cli):
    report = cli.json("explain sample --iou 0.1")
    lost = [row["objects"] for row in report["lost_to_nms"]]
    assert len(lost) > 2 and lost == sorted(lost, reverse=True)
    assert sum(lost) == report["misses"]["suppressed"]


@pytest.mark.parametrize("image", ["2-pairs.jpg", "2-pairs", "2"])
def test_explain_gives_each_miss_of_an_image_its_remedies(cli, image):
    misses, out = (
        cli.json("explain sample --image", image)["image"],
        cli("explain sample --image", image).out,
    )
    assert [miss["class"] for miss in misses] == ["lemon", "lime", "orange"]
    for miss in misses:
        assert miss["explanation"] in out and miss["remedies"][0]["description"] in out


@pytest.mark.parametrize("command", ["eval --per-class --confusion", "explain", "sweep"])
def test_truth_without_objects_leaves_figures_undefined(cli, command):
    truth = json.loads(Path("sample/truth.json").read_text()) | {"annotations": []}
    Path("sample/truth.json").write_text(json.dumps(truth))
    assert "nan" not in cli(command, "sample").out.lower()
    assert cli.json("eval sample")["metrics"]["recall"] is None


@pytest.mark.parametrize("target", TARGETS)
def test_export_prints_the_code_alone(cli, target):
    exported = export(target, nv.Settings(iou=0.6))
    _, out, err = cli("export", target, "--iou 0.6")
    assert out.strip() == exported.code.strip()
    assert all(notice.text in err for notice in exported.notices)


def test_export_takes_saved_settings_and_with_data_gives_the_figures(cli):
    save_settings(Path("saved.json"), SavedSettings(nv.Settings(iou=0.35)))
    assert "0.35" in cli("export opencv saved.json").out
    assert "F1" in cli("export opencv --settings saved.json sample").err


def test_detect_ends_with_a_command_that_opens_its_output(cli):
    tiny_model(Path("model.onnx"), "yolov8", NAMES)
    Image.new("RGB", (32, 32), "red").save("red.png")
    out = cli("detect model.onnx red.png -o found").out
    assert "FLOPs" in out
    cli("run -o kept.csv", out.splitlines()[-1].partition("nmsviewer")[2])
    assert {row["class_name"] for row in read_csv("kept.csv")} == {"red"}


@pytest.mark.usefixtures("qapp")
@pytest.mark.parametrize(
    ("command", "output"),
    [
        ("run sample", "sample/truth.json"),
        ("run sample --settings saved.json", "saved.json"),
        ("tune sample", "sample/truth.json"),
        ("tune sample --settings saved.json", "saved.json"),
        ("sweep sample --scores 0.5 --ious 0.5", "sample/images/extra.png"),
    ],
)
def test_no_input_is_overwritten(cli, command, output):
    save_settings(Path("saved.json"), SavedSettings(nv.Settings()))
    Image.new("RGB", (8, 8)).save("sample/images/extra.png")
    before = Path(output).read_bytes()
    assert "never overwritten" in cli.refusal(command, "-o", output)
    assert Path(output).read_bytes() == before


@pytest.mark.parametrize("folder", ["sample", "sample/candidates", "sample/images"])
def test_results_can_be_written_among_the_data_again_and_again(cli, folder):
    before = cli("eval sample")
    for _ in range(2):
        cli("run sample -o", f"{folder}/kept.csv")
        cli("run sample -o", f"{folder}/kept.json")
        cli("eval sample --per-class -o", f"{folder}/classes.csv")
        cli("sweep sample --scores 0.5 --ious 0.5 -o", f"{folder}/grid.csv")
    assert cli("eval sample").out == before.out
    kept = f"{folder}/kept.csv"
    assert "never overwritten" in cli.refusal("run --candidates", kept, "-o", kept)


def test_finished_detections_need_no_warning_under_method_none(cli):
    cli("run sample -o kept.json")
    command = "eval --candidates kept.json --truth sample/truth.json"
    assert "already suppressed" in cli(command).err
    assert "already suppressed" not in cli(command, "--method none").err


@pytest.mark.parametrize("stream", ["stdout", "stderr"])
def test_a_closed_stream_spoils_nothing(cli, monkeypatch, stream):
    with monkeypatch.context() as closed:
        closed.setattr(f"sys.{stream}", None)
        result = cli("eval sample")
    assert "note:" not in result.out
    assert ("F1" in result.out) == (stream == "stderr")


@pytest.mark.parametrize("scope", ["", "--class 1"])
def test_a_sweep_warns_of_an_idle_axis(cli, scope):
    err = cli(f"sweep sample {scope} --sigmas 0.5 --scores 0.1").err
    assert "does not read sigma" in err


def test_sweep_and_tune_agree_on_scores_in_percent(cli, here):
    for path in (here / "sample" / "candidates").iterdir():
        arrays = dict(np.load(path))
        np.savez(path, **arrays | {"scores": arrays["scores"] * 100})
    tuned = cli.json("tune sample")
    assert tuned["settings"]["score"] > 1
    assert f"Best F1: {tuned['metrics']['F1']:.4f}" in cli("sweep sample").out


def test_run_warns_of_candidates_with_no_scores(here, capsys):
    (here / "found.csv").write_text("image,x1,y1,x2,y2\na.jpg,1,2,30,40\n")
    assert main(["run", "--candidates", "found.csv", "-o", "kept.csv"]) == 0
    assert "no scores" in capsys.readouterr().err
