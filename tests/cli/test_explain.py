import csv
from collections import Counter
from pathlib import Path

import nmsviewer as nv
from nmsviewer.diagnosis.explanation import explain


def test_it_leads_with_the_summary_and_python_gives_the_same(cli):
    report = cli.json("explain sample --iou 0.3")
    lines = cli("explain sample --iou 0.3").out.splitlines()
    assert (lines[0], lines[3]) == (report["scored"], report["summary"])
    found = explain(nv.load("sample/candidates", truth="sample/truth.json"), nv.Settings(iou=0.3))
    for key in ("summary", "misses", "false_positives", "gains"):
        assert getattr(found, key) == report[key]


def test_the_csv_has_a_row_for_each_error_and_can_be_written_again(cli):
    cli("explain sample -o errors.csv")
    report = cli.json("explain sample --score 0.1 -o errors.csv")
    rows = [*csv.DictReader(Path("errors.csv").read_text().splitlines())]
    for kind, key in (("FN", "misses"), ("FP", "false_positives")):
        assert Counter(row["cause"] for row in rows if row["kind"] == kind) == Counter(report[key])


def test_a_crowd_is_advised_to_clip_and_warned_off_costly_remedies(cli, data):
    crowd = "--candidates", data / "crowd/yolox", "--truth", data / "crowd/instances.json"
    _, out, _ = cli("explain", *crowd, "--no-clip --image MOT17-04_000001")
    assert "Remedy: Clip boxes and ground truth to the image (TP +34, FP -31" in out
    assert "Not worth its cost: Raise the NMS IoU to 0.884 (TP +35, FP +910" in out
    assert cli.json("explain", *crowd)["misses"]["off_frame"] == 0


def test_the_advice_serves_the_goal_of_the_settings(cli):
    cli("tune sample --min-precision 0.9 --confidence none -o tuned.json")
    assert "precision floor of 0.9" in cli.json("explain sample --settings tuned.json")["summary"]


def test_a_remedy_is_costed_with_the_classes_merged(cli, data):
    flags = data / "../inputs/merge-groups", "--class-map person=pedestrian --score 0.99"
    before = cli.json("eval", *flags)["metrics"]
    cli("explain", *flags, "-o errors.csv")
    image = next(csv.DictReader(Path("errors.csv").read_text().splitlines()))["image"]
    remedy = cli.json("explain", *flags, "--image", image)["image"][0]["remedies"][0]
    after = cli.json("eval", *flags, f"--score {remedy['settings']['score']}")["metrics"]
    assert after["tp"] - before["tp"] == remedy["extra_tp"] > 0
