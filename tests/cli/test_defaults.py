"""With no option but the paths, the figures are the right ones."""

import json
import re
import shutil
from pathlib import Path

import numpy as np
import pytest

import nmsviewer as nv

FAKE = "formats/cocoapi-fakebbox100/instances_val2014"


def files(data, candidates, truth):
    return ["--candidates", data / candidates, "--truth", data / truth]


@pytest.mark.parametrize(
    ("candidates", "truth", "f1", "ap"),
    [
        ("coco/yolov8n", "coco/instances.json", 0.5511, 0.3828),
        ("crowd/yolox", "crowd/instances.json", 0.7078, 0.3737),
        ("dense/yolox", "dense/instances.json", 0.3748, 0.0946),
        ("aerial/eight-views", "aerial/truth", None, 0.6394),
        (f"{FAKE}_fakebbox100_results.json", f"{FAKE}_100.json", None, 0.5046),
    ],
)
def test_real_data(cli, data, candidates, truth, f1, ap):
    done = cli("eval --json", files(data, candidates, truth))
    metrics = json.loads(done.out)["metrics"]
    assert round(metrics["AP"], 4) == ap
    assert f1 is None or round(metrics["F1"], 4) == f1
    assert "warning" not in done.err
    assert nv.evaluate(nv.load(data / candidates, data / truth)).metrics == metrics


def test_ships_are_not_cut_off_by_the_cap(cli, data):
    ships = files(data, "aerial/eight-views", "aerial/truth"), "--only-classes ship"
    report = cli.json("eval", *ships)
    kept = cli.json("eval", *ships, "--ap-over kept")
    assert report["metrics"]["AP"] > round(kept["metrics"]["AP"], 3) == 0.613
    assert report["scoring"]["eval_cap"] is None
    assert "no cap (one image has 525 of class ship)" in report["scored"]
    capped = cli.json("eval", *ships, "--eval-cap 100")
    assert capped["metrics"]["AP"] < 0.32 and "capped at 100" in capped["scored"]


def test_the_score_threshold_decides_only_the_counts(cli):
    usual, strict = (cli.json("eval sample", flags)["metrics"] for flags in ("", "--score 0.9"))
    kept = cli.json("eval sample --score 0.9 --ap-over kept")["metrics"]
    everything = cli.json("eval sample --score -1 --ap-over kept")["metrics"]
    assert strict["tp"] == kept["tp"] < usual["tp"]
    assert strict["AP"] == usual["AP"] == everything["AP"] > kept["AP"]


def changed_copy(folder, copy, change):
    Path(copy).mkdir()
    for file in folder.glob("*.npz"):
        arrays = dict(np.load(file))
        np.savez(Path(copy, file.name), **arrays | change(arrays))


def test_the_gate_on_ap_goes_by_the_boxes_and_not_by_the_scale_of_the_scores(cli, data):
    def shifted(arrays):
        sizes = arrays["boxes"][:, 2:] - arrays["boxes"][:, :2]
        return {
            "boxes": arrays["boxes"] + 0.02 * np.tile(sizes, 2),
            "scores": arrays["scores"] ** 0.5,
        }

    changed_copy(data / "coco/yolov8n", "worse", shifted)
    changed_copy(data / "coco/yolov8n", "timid", lambda arrays: {"scores": arrays["scores"] / 2})
    baseline = ["--against", data / "coco/yolov8n", "--truth", data / "coco/instances.json"]
    worse = cli.run("compare --candidates worse --json --require AP>=-0.005", baseline)
    assert worse.code == 1
    assert json.loads(worse.out)["difference"]["AP"]["value"] < -0.01
    assert re.search(r"A \(yolov8n\) is better than B \(worse\) in (F1|AP)", worse.out)
    timid = cli.json("compare --candidates timid --require AP>=-0.005", baseline)
    assert timid["difference"]["AP"] == {"value": 0, "interval": [0, 0]}


def test_the_heading_says_when_most_classes_have_no_objects(cli):
    truth = json.loads(Path("sample/truth.json").read_text())
    truth["annotations"] = [one for one in truth["annotations"] if one["category_id"] == 1]
    Path("oranges.json").write_text(json.dumps(truth))
    assert "3 classes have no objects" in cli.json("eval sample --truth oranges.json")["scored"]
    assert "no objects" not in cli.json("eval sample")["scored"]
    cli("run sample --only-classes 1 -o found.json")
    assert (
        "no objects" not in cli.json("eval --candidates found.json --truth oranges.json")["scored"]
    )


def test_the_offered_class_map_covers_a_rare_class(cli, data):
    truth = data / "coco/instances.json"
    cli("run --score 0.05 -o found.csv --truth", truth, "--candidates", data / "coco/yolov8n")
    found = (
        Path("found.csv").read_text().replace(",person,", ",walker,").replace(",dog,", ",puppy,")
    )
    rows = (line.split(",") for line in found.replace(",toaster,", ",grill,").splitlines())
    Path("renamed.csv").write_text("\n".join(",".join(row[:1] + row[2:]) for row in rows))
    said = cli.refusal("eval --candidates renamed.csv --truth", truth)
    assert "--class-map walker=person,puppy=dog." in said and "toaster" in said
    mapped = "eval --candidates renamed.csv --class-map walker=person,puppy=dog --truth"
    assert re.search("no candidates are of class [^;]*toaster", cli.json(mapped, truth)["scored"])


def test_a_model_that_was_interrupted_is_level_with_itself_and_passes_no_gate(cli):
    shutil.copytree("sample/candidates", "some")
    min(Path("some").glob("*.npz")).unlink()
    pair = "--truth sample/truth.json --candidates some --against sample/candidates"
    report = cli.json("compare", pair)
    assert report["a"]["metrics"] == report["b"]["metrics"]
    assert report["scored"].startswith("5 of 6 images (1 not run)")
    for command in (f"compare {pair}", f"eval {pair.partition(' --against')[0]}"):
        gated = cli.run(command, "--require F1>=0")
        assert gated.code == 1 and "until there are candidates for 1 image" in gated.err


@pytest.fixture
def people_only(here):
    Path("truth.csv").write_text("image,class,x1,y1,x2,y2\na,person,0,0,9,9\n")
    Path("found.csv").write_text(
        "image,class,score,x1,y1,x2,y2\na,person,.9,0,0,9,9\na,car,.8,20,0,29,9\n"
    )
    return "--truth truth.csv --candidates found.csv"


def test_a_class_that_the_truth_does_not_know_is_left_out_unless_it_is_named(cli, people_only):
    report = cli.json("eval", people_only)
    assert (report["metrics"]["kept"], report["metrics"]["precision"]) == (1, 1)
    assert "1 of 2 classes (person)" in report["scored"]
    named = cli.json("eval --only-classes person,car", people_only)
    assert named["metrics"]["precision"] == 0.5


def test_run_keeps_the_classes_that_the_truth_does_not_know(cli, people_only):
    cli("run -o kept.csv", people_only)
    assert "car" in Path("kept.csv").read_text()


def test_finished_detections_get_no_second_nms_unless_it_is_asked_for(cli, data):
    finished = files(data, f"{FAKE}_fakebbox100_results.json", f"{FAKE}_100.json")
    report = cli.json("eval --score 0.5", finished)
    assert report["settings"]["method"] == "none" and "no NMS" in report["scored"]
    assert cli.json("eval --iou 0.6", finished)["settings"]["method"] == "standard"
    assert "standard" in cli("run -o kept.json", finished).out


def with_origin(**origin):
    changed_copy(Path("sample/candidates"), "model", lambda _: {"origin": json.dumps(origin)})
    return "--candidates model --truth sample/truth.json"


def test_a_model_starts_from_the_settings_of_its_framework(cli):
    model = with_origin(preset="Ultralytics predict")
    settings = cli.json("eval --score 0.4", model)["settings"]
    assert (settings["score"], settings["iou"], settings["best_class"]) == (0.4, 0.7, True)
    assert cli.json("eval --preset mmdetection-faster-r-cnn", model)["settings"]["iou"] == 0.5
    both = cli.json("compare --against sample/candidates", model)
    assert (both["a"]["settings"]["iou"], both["b"]["settings"]["iou"]) == (0.5, 0.7)


def test_an_nms_free_model_gets_no_nms_in_any_command(cli):
    model = with_origin(nms_free=True)
    assert cli.json("tune", model)["settings"]["method"] == "none"
    assert "candidates; none, " in cli("run -o kept.json", model).out


class TestMergedGroups:
    @pytest.fixture
    def merged(self, here):
        Path("t.csv").write_text(
            "image,class,x1,y1,x2,y2\n"
            "a,pedestrian,0,0,9,9\na,pedestrian,20,0,29,9\na,car,40,0,49,9\n"
        )
        Path("c.csv").write_text(
            "image,class,score,x1,y1,x2,y2\n"
            "a,person,.9,0,0,9,9\na,person,.7,20,0,29,9\na,car,.8,40,0,49,9\n"
        )
        return "--candidates c.csv --truth t.csv --groups person,pedestrian --merge-groups"

    @pytest.mark.parametrize(
        ("flags", "tp"), [("", 3), ("--only-classes person", 2), ("--class-score person=0.75", 2)]
    )
    def test_either_name_means_the_merged_class(self, cli, merged, flags, tp):
        assert cli.json("eval", merged, flags)["metrics"]["tp"] == tp

    def test_tuned_settings_remember_the_merge(self, cli, merged):
        cli("tune -o tuned.json", merged)
        again = cli.json("eval --candidates c.csv --truth t.csv --settings tuned.json")
        assert again["metrics"]["tp"] == 3

    def test_the_kept_boxes_match_the_truth_with_no_further_option(self, cli, merged):
        cli("run -o kept.csv", merged)
        assert cli.json("eval --candidates kept.csv --truth t.csv")["metrics"]["tp"] == 3
