"""The promises of `tune`, and of the commands that tune."""

import json
import re
from pathlib import Path

import pytest

from nmsviewer.io.project import open_settings
from nmsviewer.model import Goal

UNMET = "--min-recall 0.9 --max-det 2"


def test_a_floor_that_is_not_met_fails_and_leaves_the_earlier_file(cli):
    code, out, _ = cli.run("tune sample -o t.json", UNMET)
    assert code == 1 and out.startswith("FLOOR NOT MET") and not Path("t.json").exists()
    cli("tune sample -o t.json")
    earlier = Path("t.json").read_text()
    code, out, err = cli.run("tune sample -o t.json --json", UNMET)
    assert code == 1 and not json.loads(out)["met"] and "t.json was not written" in err
    assert Path("t.json").read_text() == earlier


def test_the_advice_on_too_few_images_works(cli):
    code, out, _ = cli.run("tune sample --min-precision 0.95")
    assert code == 1 and "set --confidence to none" in out.splitlines()[0]
    report = cli.json("tune sample --min-precision 0.95 --confidence none")
    assert report["met"] and report["metrics"]["precision"] >= 0.95


def test_saved_settings_keep_their_goal_and_flags_go_on_top(cli):
    cli("tune sample --min-precision 0.99 --confidence none -o t.json")
    cli("tune sample --settings t.json --per-class -o again.json")
    expected = Goal(min_precision=0.99, confidence=None, per_class=True)
    assert open_settings(Path("again.json")).goal == expected
    assert cli.json("tune sample --settings t.json --count")["objective"] == "count_error"


def test_a_comparison_under_an_unmet_floor_meets_no_requirement(cli):
    command = "compare sample --against sample/candidates --require fp>=-9"
    code, out, err = cli.run(command, UNMET)
    assert code == 1 and out.startswith("FLOOR NOT MET by A") and "FAILED: fp>=-9" in err
    assert not json.loads(cli.run(command, UNMET, "--json").out)["requirements"][0]["met"]
    assert "met: fp>=-9" in cli(command, "--tune").err


@pytest.mark.parametrize(("metric", "goal"), [("F1", ""), ("count_error", "--count")])
@pytest.mark.parametrize("start", ["", "--score 0.333 --iou 0.77", "--method soft-gaussian"])
def test_sweep_and_tune_name_the_same_cell(cli, metric, goal, start):
    flags = re.search(r"Best .* at (.*)", cli("sweep sample --metric", metric, start).out)[1]
    assert re.search(f"tuned +{flags} ", cli("tune sample", goal, start).out)


def test_a_sweep_says_that_its_ap_is_of_the_kept_boxes(cli):
    out = cli("sweep sample --metric AP --scores 0.6 --ious 0.5").out
    kept = cli.json("eval sample --score 0.6 --iou 0.5 --ap-over kept")["metrics"]["AP"]
    assert f"Best AP of the kept boxes: {kept:.4f}" in out


def test_variants_are_tuned_for_the_goal(cli):
    report = cli.json("tune sample --min-precision 0.99 --confidence none --variants")
    rows = {row["variant"]: row for row in report["variants"]}
    assert rows["standard"]["met"] and rows["standard"]["recall"] <= report["metrics"]["recall"]
    assert "floor not met" in cli.run("tune sample --variants", UNMET).out


def test_tuning_for_a_target_saves_what_the_target_runs(cli):
    report = cli.json("tune sample --for ultralytics -o t.json")
    assert report["settings"]["best_class"]  # as Ultralytics' predict has it
    assert open_settings(Path("t.json")).goal == Goal(for_="ultralytics")
    assert cli.json("eval sample --settings t.json")["metrics"] == report["metrics"]
