import json
from pathlib import Path

import numpy as np
import pytest

import nmsviewer as nv
from nmsviewer.evaluation.align import align
from nmsviewer.io.project import SavedSettings, save_settings

HEADER = "image,class,score,x1,y1,x2,y2\n"
TRUTH = "--truth gt.csv --unlabelled empty"
PAIR = f"{TRUTH} --candidates new.csv --against old.csv"


@pytest.fixture(autouse=True)
def two_models(here):
    """Each has an image and a class of its own, which move the others' positions."""
    Path("gt.csv").write_text(
        "image,class,x1,y1,x2,y2\nb,dog,0,0,9,9\nb,cat,20,0,29,9\nc,dog,0,0,9,9\n"
    )
    Path("old.csv").write_text(HEADER + "a,ant,.9,0,0,9,9\nb,cat,.3,20,0,29,9\nc,dog,.2,0,0,9,9\n")
    Path("new.csv").write_text(HEADER + "b,dog,.9,0,0,9,9\nc,dog,.8,0,0,9,9\nd,bee,.5,0,0,9,9\n")


@pytest.mark.parametrize("flags", ["", "--class-score dog=0.1", "--only-classes dog"])
def test_each_side_is_what_eval_gives(cli, flags):
    report = cli.json("compare", PAIR, flags)
    for key, name in (("a", "old.csv"), ("b", "new.csv")):
        alone = cli.json(f"eval {TRUTH} --candidates {name}", flags)["metrics"]
        assert report[key]["name"] == name
        for metric in ("tp", "fp", "fn", "AP"):
            assert report[key]["metrics"][metric] == alone[metric]
    for metric in ("recall", "AP"):
        change = report["b"]["metrics"][metric] - report["a"]["metrics"][metric]
        assert report["difference"][metric] == {"value": pytest.approx(change), "interval": None}


def test_an_ignored_region_covers_a_class_that_only_the_baseline_has(cli):
    Path("kitti").mkdir()
    rows = ("Car 0 0 0 0 0 9 9", "Cyclist 0 0 0 20 0 29 9", "DontCare 0 0 0 50 0 90 40")
    Path("kitti/b.txt").write_text("".join(f"{row} 1 1 1 1 1 1 1\n" for row in rows))
    Path("old.csv").write_text(HEADER + "b,Car,.9,0,0,9,9\nb,Cyclist,.8,55,5,70,20\n")
    Path("new.csv").write_text(HEADER + "b,Car,.9,0,0,9,9\nb,Car,.8,55,5,70,20\n")
    report = cli.json("compare --truth kitti --candidates new.csv --against old.csv")
    for side in "ab":
        assert [report[side]["metrics"][name] for name in ("tp", "fp", "fn")] == [1, 0, 1]


def test_each_side_keeps_its_own_tiles():
    one = {"boxes": [[0, 0, 9, 9]], "scores": [0.9], "labels": [0]}
    tiled = nv.load([one | {"tiles": [[0, 0, 9, 9], [0, 0, 20, 20]], "tile": [0]}], [one])
    a, b = align(tiled, nv.load([one], [one]))
    assert len(a.images[0].tiles) == 2 and b.images[0].tiles is None


def test_a_rotated_model_and_an_upright_one_are_matched_alike(cli, tmp_path):
    # The two share a hull, but a fifth of their area.
    ship, across = "0 20 20 0 100 80 80 100", "80 0 100 20 20 100 0 80"
    for folder in ("labelTxt", "rotated", "upright"):
        (tmp_path / folder).mkdir()
    (tmp_path / "labelTxt" / "a.txt").write_text(f"{ship} ship 0\n")
    corners = np.array(across.split(), float).reshape(1, 4, 2)
    for folder, boxes in (("rotated", corners), ("upright", [[0, 0, 100, 100]])):
        np.savez(tmp_path / folder / "a.npz", boxes=boxes, scores=[0.9], labels=["ship"])
    for b, a in (("rotated", "upright"), ("upright", "rotated")):
        done = cli(f"compare --truth labelTxt --candidates {b} --against {a}")
        assert "are level in F1, 1.000" in done.out and "both matched by upright" in done.out


def test_a_tie_has_no_leader(cli):
    report = cli.json("compare", TRUTH, "--candidates new.csv --against new.csv")
    assert "are level in F1" in report["summary"]


def test_an_absent_class_is_warned_of_once(cli):
    assert cli("compare --only-classes dog,kiwi", PAIR).err.count("kiwi") == 1


@pytest.mark.parametrize(("of_a", "of_b"), [("none", "standard"), ("standard", "none")])
def test_advice_is_judged_by_the_settings_of_its_own_side(cli, of_a, of_b):
    apart = "".join(f"b,dog,.9,{x},0,{x + 9},9\n" for x in range(0, 240, 20))
    Path("old.csv").write_text(HEADER + apart)
    save_settings(Path("a.json"), SavedSettings(nv.Settings(method=of_a)))
    said = cli(f"compare --against-settings a.json --method {of_b}", PAIR).err
    assert ("A: The candidates look already suppressed" in said) == (of_a != "none")


def test_gained_and_lost_count_objects(cli):
    report = cli.json("compare", PAIR)
    assert (report["gained"], report["lost"]) == (2, 1)
    by_class = {row["class"]: row["difference"]["recall"]["value"] for row in report["per_class"]}
    assert by_class == {"ant": None, "bee": None, "cat": -1, "dog": 1}
    assert "old.csv" in cli("compare", PAIR).out.splitlines()[4]
    assert "In brackets" not in cli("compare", PAIR).out  # too few images for an interval


def test_each_side_can_have_its_own_thresholds(cli):
    tuned = cli.json("compare --tune", PAIR)
    assert tuned["a"]["settings"]["score"] < 0.2
    assert tuned["b"]["settings"]["score"] == 0.25  # which is already its best
    cli("tune", TRUTH, "--candidates old.csv -o a.json")
    saved = cli.json("compare --against-settings a.json", PAIR)
    assert saved["a"]["settings"] == tuned["a"]["settings"] != saved["b"]["settings"]


@pytest.mark.parametrize(
    ("command", "requirement", "code"),
    [
        ("eval", "recall>=0.6", 0),
        ("eval", "Recall >= 0.7", 1),
        ("eval", "dog:recall>=1", 0),
        ("eval", "cat:recall>0", 1),
        ("eval", "cat:precision>=0", 1),
        ("eval", "kiwi:recall>=0", 1),
        ("eval", "count_error<=1", 0),
        ("eval", "mAP50>0.1", 0),
        ("compare", "recall>=0.3", 0),
        ("compare", "cat:recall>=-0.5", 1),
    ],
)
def test_a_requirement_decides_the_exit_code_after_the_output(cli, command, requirement, code):
    flags = PAIR if command == "compare" else f"{TRUTH} --candidates new.csv"
    result = cli.run(command, flags, "--require fp>=-9 --require", [requirement])
    assert result.code == code and "precision" in result.out
    assert (f"FAILED: {requirement}" in result.err) == bool(code)


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        ("eval sample --require precision", "in quotes"),
        ("eval sample --require speed>1", "not one of"),
        ("compare sample", "Set --against"),
    ],
)
def test_bad_requests_are_refused(cli, flags, words):
    assert words in cli.refusal(flags)


def test_a_failed_requirement_says_that_it_is_on_the_difference(cli):
    _, out, err = cli.run("compare", PAIR, "--require precision>=0.9")
    assert out.startswith("REQUIREMENT NOT MET: precision>=0.9 (B minus A is 0")
    assert "(B minus A is " in err


def test_a_requirement_on_a_misspelt_class_names_the_classes(cli):
    said = cli.run("compare", PAIR, "--require dgo:recall>=0").err
    assert "dgo, which is not among the classes: cat, dog, bee, ant" in said


def test_a_value_just_short_of_its_limit_is_not_rounded_to_it(cli):
    said = cli.run("eval", TRUTH, "--candidates new.csv --require recall>=0.6667").err
    assert "FAILED: recall>=0.6667 (it is 0.66667)" in said


def test_counters_are_compared_by_their_count_error_on_the_classes_named(cli):
    said = cli("compare --count --only-classes dog", PAIR).out
    assert said.startswith("B (new.csv) leads in count error, 0.000 against 0.250")
    assert "4 images, 1 of 4 classes (dog)" in said and said.count("count_error") == 2


def test_tuned_models_each_say_how_far_to_trust_it(cli):
    said = cli("compare", PAIR, "--tune").out
    assert "A: There are too few images" in said and "B: There are too few images" in said


@pytest.mark.parametrize("command", ["tune", "compare --against old.csv --tune"])
def test_a_project_is_tuned_for_its_goal_unless_flags_give_one(cli, command):
    project = {"format": "nmsviewer-project", "version": 3, "goal": {"min_recall": 0.9}}
    project["source"] = {"candidates": "new.csv", "truth": "gt.csv", "unlabelled": "empty"}
    Path("project.json").write_text(json.dumps(project))
    assert "reach a recall of 0.9" in cli.run(command, "project.json").out
    assert "reach a recall" not in cli.json(command, "project.json --count")["summary"]


def test_with_no_truth_it_says_how_far_two_models_agree(cli, here):
    scores = np.linspace(0.305, 0.905, 7)
    for name, lower_by in (("fp32", 0), ("int8", 0.1)):
        rows = (f"a,{30 * k},0,{30 * k + 20},20,{s - lower_by:.3f}" for k, s in enumerate(scores))
        extra = f"a,0,50,20,70,{0.01 + 9 * lower_by}"
        (here / f"{name}.csv").write_text("\n".join(["image,x1,y1,x2,y2,score", *rows, extra]))
    found = cli.json("compare --candidates int8.csv --against fp32.csv --score 0.25")["agreement"]
    assert [found[key] for key in ("both", "only_a", "only_b")] == [6, 1, 1]
    assert found["score_change"]["median"] == pytest.approx(-0.1, abs=1e-6)
    assert 0.2 < found["best_score"] < 0.205
    assert "ground truth" in cli.refusal("compare --candidates int8.csv --against fp32.csv --tune")
