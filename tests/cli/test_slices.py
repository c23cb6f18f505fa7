"""Tags, subsets and limits on the command line, from files to the exported code."""

import json
import re
import runpy
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import nmsviewer as nv
from nmsviewer.io.project import Project, SavedSettings, open_project, save_project, save_settings
from nmsviewer.model import Goal, Scoring
from tests.videos import write_video

ZONE = "0,0.4 1,0.4 1,1 0,1"


def names(**options):
    dataset = nv.load("sample/candidates", "sample/truth.json", "sample/images", **options)
    return [image.name for image in dataset.images]


def write_tags(sample, text="image,light\n{rows}\n", row="{name},{light}"):
    lights = ["day", "day", "night", "Day", "night", "dusk"]
    rows = (row.format(name=i.name, light=x) for i, x in zip(sample.images, lights, strict=True))
    Path("tags.csv").write_text(text.format(rows="\n".join(rows)))


@pytest.mark.parametrize(
    ("where", "rows"),
    [
        ({"light": "day"}, [0, 1, 3]),
        ({"LIGHT": "Night,dusk"}, [2, 4, 5]),
        ({"light": ["night", "dusk"], "frame": "4:"}, [4, 5]),
        ({"light": "d*", "frame": "2:4"}, [1, 3]),
        ({"name": "2-pairs"}, [1]),
    ],
)
def test_where_chooses_images(sample, where, rows):
    write_tags(sample)
    assert names(tags="tags.csv", where=where) == [sample.images[k].name for k in rows]


@pytest.mark.parametrize(
    ("text", "row"),
    [
        ("Lighting, by hand\n\nFile name;Light\n{rows}\n;\n", "{name} ; {light}"),
        ("\ufeffimage\tlight\r\n{rows}", "images/{name}\t{light}"),
        (",image,light\n{rows}", ',"{name}","{light}"'),
    ],
)
def test_tags_as_a_spreadsheet_saves_them(sample, text, row):
    write_tags(sample, text, row)
    assert len(names(tags="tags.csv", where={"light": "day"})) == 3


@pytest.mark.parametrize(
    ("text", "flags", "words"),
    [
        ("{rows}", "", "first row must name the columns"),
        ("image,light\nnobody.jpg,day", "", "no name in its first column"),
        ("image,light\n{rows}\n2-pairs.jpg,night", "", "has two sets of tags"),
        ("image,light\n{rows}", "--by lihgt", "no tag 'lihgt'. They have"),
        ("image,light\n{rows}", "--where light=noon", "The values of light are day, night, dusk"),
        ("image,light\n{rows}", "--split test", "Only a data.yaml has splits"),
    ],
)
def test_bad_tags_are_refused(cli, sample, text, flags, words):
    write_tags(sample, text)
    assert words in cli.refusal("eval sample --tags tags.csv", flags)


def test_a_coco_record_gives_tags_and_by_equals_where(cli):
    truth = json.loads(Path("sample/truth.json").read_text())
    for k, image in enumerate(truth["images"]):
        image |= {"camera": k % 2} if k else {}
    Path("sample/truth.json").write_text(json.dumps(truth))
    slices = cli.json("eval sample --by camera")["slices"]
    assert [*slices] == ["0", "1", "(none)"]
    for value, metrics in slices.items():
        assert cli.json("eval sample --where", [f"camera={value}"])["metrics"] == metrics
    assert cli("eval sample --where camera=1").out.startswith("3 of 6 images (camera=1)")

    worst = min(slices, key=lambda value: slices[value]["F1"])
    assert cli("eval sample --by camera").out.splitlines()[-3].split()[0] == worst
    floor = f"F1>={slices[worst]['F1'] + 0.001}"
    assert cli.run("eval sample --require", floor).code == 0
    code, _, err = cli.run("eval sample --by camera --require", floor)
    assert code == 1 and f"in {worst}, it is" in err


def test_a_project_and_a_report_keep_the_subset(cli, sample):
    write_tags(sample)
    dataset = nv.load(
        "sample/candidates", "sample/truth.json", tags="tags.csv", where={"light": "day,night"}
    )
    settings = nv.Settings(min_size=150, zone=ZONE)
    save_project(Path("p.json"), Project(dataset.source, settings, Scoring(by="light")))
    assert open_project(Path("p.json")).settings == settings
    report = cli.json("eval p.json")
    assert report["slices"] == nv.evaluate(dataset, settings, by="light").slices
    cli("report p.json --max-fp-per-image 3 --confidence none -o page.html")
    page = Path("page.html").read_text()
    assert "By light, the worst first" in page and "<th>dusk" not in page
    for flag in ("--where light=day,night", "--by light", "--min-size 150", "--max-fp-per-image 3"):
        assert flag in page


@pytest.fixture
def project(sample):
    """Writes p.json, with at most 1 FP per image in each light."""
    write_tags(sample)
    source = nv.load("sample/candidates", "sample/truth.json", tags="tags.csv").source
    goal, settings = Goal(max_fp_per_image=1, confidence=None), nv.Settings(score=0.8)
    save_project(Path("p.json"), Project(source, settings, Scoring(by="light"), goal=goal))


@pytest.mark.parametrize(
    "command",
    [
        "tune",
        "explain",
        "export opencv",
        "eval --require tp>0",
        "compare --against sample/candidates",
    ],
)
def test_a_verdict_names_the_images_that_it_covers(cli, project, command):
    said = " ".join("".join(cli(command, "p.json --where light=night")[1:]).split())
    assert "on the images with light=night" in said
    assert "every slice" not in said and "1 slices" not in said
    assert "light=" not in "".join(cli(command, "p.json")[1:])


def test_a_refused_export_says_what_fails(cli, project):
    code, _, err = cli.run("export opencv p.json --score 0.05")
    assert code == 1 and "misses the limit of 1 FP per image: " in err and "--for" not in err
    code, _, err = cli.run("export onnx p.json --min-size 9 --model m.onnx -o out.onnx")
    assert code == 1 and "--min-size none --zone none" in err and "--for" not in err
    _, out, err = cli("export opencv p.json --clip")
    assert "labels, image_size):" in out and "truth was clipped too" in " ".join(err.split())


def test_a_comparison_says_which_side_meets_the_goal(cli, project):
    save_settings(Path("loose.json"), SavedSettings(nv.Settings(score=0.05)))
    summary = cli.json("compare p.json --against-settings loose.json")["summary"]
    assert re.match(r"A \(.*\) misses the limit of 1 FP per image: .* B \(.*\) meets the", summary)
    assert summary.endswith("So only B meets the goal.")


def test_a_limit_that_is_met_without_a_margin(cli, project):
    summary = cli.json("explain p.json --where light=night --confidence 0.95")["summary"]
    assert "these settings meet the limit" in summary and "too few for a margin" in summary


def test_a_floor_is_not_claimed_where_there_are_no_objects(cli, data):
    goal = "--by prefix --min-recall 0.3 --min-size 300 --confidence none"
    report = cli.json("tune", data / "crowd", goal)
    empty = [name for name, one in report["slices"].items() if not one["tp"] + one["fn"]]
    assert f"each of the {7 - len(empty)} slices" in report["summary"]
    assert f"With no object in {', '.join(empty)}, the floor is not tested" in report["summary"]


def test_a_required_count_is_tested_in_each_slice(cli, project):
    report = cli.json("eval p.json")
    most = max(one["fn"] for one in report["slices"].values())
    assert most < report["metrics"]["fn"]
    assert [cli.run(f"eval p.json --require fn<={n}").code for n in (most, most - 1)] == [0, 1]


def test_a_mistyped_value_and_a_forgotten_table_are_named(cli, project):
    assert "warning: No image has the light nihgt" in cli("eval p.json --where light=day,nihgt").err
    assert "No image" not in cli("eval p.json --where light=day,NIGHT").err
    cli("tune p.json -o s.json")
    assert "set --tags to that file" in cli.refusal("export opencv sample --settings s.json")


def test_a_report_does_not_repeat_what_tuning_left_alone(cli, project):
    cli("tune p.json -o s.json")
    cli("report p.json --settings s.json --tune -o page.html")
    page = Path("page.html").read_text()
    assert "recall stays at" in page and "before tuning" not in page


def test_a_split_of_a_data_yaml(cli):
    for split, count in (("val", 1), ("test", 2)):
        for kind in ("images", "labels"):
            Path("set", kind, split).mkdir(parents=True)
        for k in range(count):
            Image.new("RGB", (20, 20)).save(f"set/images/{split}/{split}{k}.png")
            Path(f"set/labels/{split}/{split}{k}.txt").write_text("0 0.5 0.5 0.5 0.5")
    Path("set/data.yaml").write_text("val: images/val\ntest: images/test\nnames: [cat]")
    found = nv.detect(lambda _: ([[5, 5, 15, 15]], [0.9], [0]), "set/data.yaml", "a", split="test")
    assert found.source.split == "test"
    for path in ("set/data.yaml", "set"):
        assert cli.json("eval", path, "--candidates a --split test")["metrics"]["tp"] == 2
    assert "expected `train:`" in cli.refusal("eval set/data.yaml --candidates a --split train")

    report = cli.json("compare set/data.yaml --split test --candidates a --against a")
    assert report["b"]["latency"]["images"] == 2
    assert "ms an image" in cli("compare set/data.yaml --split test --candidates a --against a").out


def test_a_video_has_false_alarms_by_the_hour(cli):
    write_video("clip.mp4", frames=10)
    Path("gt.txt").write_text("".join(f"{n},1,10,10,20,20,1,1,1\n" for n in range(1, 11)))
    Path("det.txt").write_text("1,-1,10,10,20,20,0.9,-1,-1,-1\n2,-1,90,50,20,20,0.8,-1,-1,-1\n")
    flags = "--images clip.mp4 --truth gt.txt --candidates det.txt"
    assert cli.json("eval", flags)["metrics"]["fp_per_hour"] == 25 * 3600 / 10
    code, _, err = cli.run("eval", flags, "--require fp_per_hour<=100")
    assert code == 1 and "(it is 9,000)" in err
    for goal, row in [("--miss-cost 3", "Cost"), ("--max-fp-per-hour 1e4 --confidence none", "FP")]:
        cli("report", flags, "--against det.txt -o out.html", goal)
        assert f"{row} per image" in Path("out.html").read_text("utf-8").split('"differences"')[1]


def test_the_heat_map_of_a_goal_has_tunes_star(cli):
    for goal in ("--miss-cost 3", "--max-fp-per-image 1 --min-recall 0.5 --confidence none"):
        tuned = cli.json("tune sample", goal)["settings"]
        out = cli("sweep sample", goal).out
        assert out.endswith("at --score {score} --iou {iou}\n".format(**tuned))
    assert "A dash marks" in out
    assert cli.run("eval sample --miss-cost 3 --require cost<=6").code == 1  # (18 + 3 x 7) / 6
    assert cli.run("eval sample --miss-cost 3 --require cost<=6.5").code == 0


def test_the_exported_code_keeps_the_limit_in_every_camera(cli, data):
    crowd = data / "crowd"
    goal = "--by prefix --max-fp-per-image 1 --min-size 60"
    promised = cli.json("tune", crowd, goal, ["--zone", ZONE], "-o tuned.json")
    Path("nms.py").write_text(cli("export opencv", crowd, "--settings tuned.json").out)
    suppress = runpy.run_path("nms.py")["suppress"]
    Path("kept").mkdir()
    for file in (crowd / "yolox").iterdir():
        with np.load(file) as raw, Image.open(crowd / "images" / f"{file.stem}.jpg") as photo:
            boxes, scores, labels = suppress(raw["boxes"], raw["scores"], raw["labels"], photo.size)
        assert ((boxes >= 0) & (boxes <= photo.size * 2)).all()
        np.savez(f"kept/{file.name}", boxes=boxes, scores=scores, labels=labels)
    flags = "--candidates kept --settings tuned.json --method none --score 0"
    slices = cli.json("eval", crowd, flags)["slices"]
    assert len(slices) == 7
    for name, metrics in slices.items():
        assert metrics["fp_per_image"] <= 1
        for count in ("kept", "tp", "fp", "fn"):
            assert metrics[count] == promised["slices"][name][count]
    code, _, err = cli.run("export deepstream", crowd, "--settings tuned.json")
    assert code == 1 and "cannot express min_size 60 or a zone" in err
