"""`nmsviewer report`, judged by the other commands and by reading the page."""

import base64
import io
import json
import re
import shlex
import shutil
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import nmsviewer as nv
from nmsviewer.evaluation import Run
from nmsviewer.io.project import Against, Project, SavedSettings, save_project, save_settings
from nmsviewer.model import Goal, Scoring, Source
from nmsviewer.model.dataset import Origin
from nmsviewer.report.analysis import ReportRequest
from nmsviewer.report.page import write_report
from tests.pages import Page, save_files, words

MARKUP = "<script>alert(1)</script>{{7*7}}\"'&"


def report(cli, *parts):
    cli("report", *parts, "-o out.html")
    return Page(Path("out.html"))


def write_coco(names, objects, boxes, images=("a.png",), size=(200, 100)):
    """Objects are (image, class, xywh), and boxes have a score too. Ids are not positions."""
    truth = {
        "images": [
            {"id": 7 + k, "file_name": name, "width": size[0], "height": size[1]}
            for k, name in enumerate(images)
        ],
        "categories": [{"id": 3 + 2 * k, "name": name} for k, name in enumerate(names)],
        "annotations": [
            {"id": k + 1, "image_id": 7 + image, "category_id": 3 + 2 * label, "bbox": box}
            for k, (image, label, box) in enumerate(objects)
        ],
    }
    found = [
        {"image_id": 7 + image, "category_id": 3 + 2 * label, "bbox": box, "score": score}
        for image, label, box, score in boxes
    ]
    Path("truth.json").write_text(json.dumps(truth))
    Path("found.json").write_text(json.dumps(found))
    return "--candidates found.json --truth truth.json"


def pixels_of(element):
    return np.asarray(Image.open(io.BytesIO(base64.b64decode(element.get("href").split(",")[1]))))


def test_the_numbers_are_those_of_eval_and_explain(cli):
    flags = "sample --score 0.1 --iou 0.3 --match-iou 0.6"
    page, metrics = report(cli, flags), cli.json("eval", flags)["metrics"]
    (row,) = page.table("table[@id='overall']").values()
    assert [row[name] for name in ("TP", "FP", "FN")] == [
        str(metrics[name]) for name in ("tp", "fp", "fn")
    ]
    assert (row["F1"], row["mAP@0.5:0.95"]) == (f"{metrics['F1']:.3f}", f"{metrics['AP']:.3f}")
    assert f"finds {metrics['tp']} of {metrics['tp'] + metrics['fn']}" in words(page.all("h1")[0])
    why = cli.json("explain", flags)
    counts = [n for kind in ("misses", "false_positives") for n in why[kind].values() if n]
    assert sorted(int(b.text) for b in page.all("div[@class='cause']//b")) == sorted(counts)
    dot = page.all("section[@id='curves']//circle")[0]
    assert float(dot.get("cx")) / 320 == pytest.approx(metrics["recall"], abs=1e-3)
    assert 1 - float(dot.get("cy")) / 220 == pytest.approx(metrics["precision"], abs=1e-3)


def test_the_page_needs_no_network_script_or_qt():
    program = (
        "import sys; from nmsviewer.cli import main;"
        "sys.exit(main('report sample -o out.html'.split()) or 'PySide6' in sys.modules)"
    )
    subprocess.run([sys.executable, "-c", program], check=True)
    page = Page(Path("out.html"))
    links = [one.get(key) for one in page.root.iter() for key in ("href", "src") if one.get(key)]
    assert {link[0] for link in links} == {"#", "d"} and not page.all("script")
    assert all(page[link[1:]] is not None for link in links if link[0] == "#")


@pytest.mark.parametrize(
    "flags",
    [
        "sample",
        "sample --preset ultralytics-predict --protocol voc07 --clip --tune",
        "sample --method soft-gaussian --sigma 0.2 --min-recall 0.8 --each-class",
        "sample --method none --score=-1e-05 --count",
        "sample --method wbf --overlap ios",
        "--candidates sample/candidates",
        "project.json --iou 0.4",
        "sample --settings goal.json --eval-cap none",
        "sample --min-precision 0.9 --confidence none --ap-over kept",
        "sample --against-settings old.json --min-precision 0.9",
    ],
)
def test_the_command_makes_the_same_page_again(cli, here, sample, monkeypatch, flags):
    first, *_, last = (*sample.classes.ids, 99)
    settings = nv.Settings(score=0.1, class_score={first: 0.3}, groups=[[first, last]], top_k=900)
    save_project(here / "project.json", Project(sample.source, settings, Scoring(match_iou=0.6)))
    old = nv.Settings(method="diou", class_iou={first: 0.2})
    save_settings(here / "old.json", SavedSettings(old))
    save_settings(here / "goal.json", SavedSettings(old, Goal(min_recall=0.5)))
    page = report(cli, flags)
    for saved in ("project.json", "old.json", "goal.json"):
        (here / saved).unlink()
    monkeypatch.chdir(shutil.copytree("sample", "elsewhere"))
    save_files(page, Path())
    cli(shlex.split(page["again"].text)[1:])
    assert Path("out.html").read_bytes() == (here / "out.html").read_bytes()


def test_the_command_runs_when_the_folder_held_a_file_that_was_not_read(cli, monkeypatch):
    shutil.copytree("sample", "data")
    Path("data/boxes.pkl").touch()
    page = report(cli, "data")
    assert "boxes.pkl" in Path("out.html").read_text("utf-8")
    monkeypatch.chdir("data")
    cli(shlex.split(page["again"].text)[1:])


def test_the_command_keeps_the_class_map_and_awkward_names(cli, here):
    names = ["traffic light", "x-ray", "a,b=c", "-x", "3"]
    objects = [(0, k, [50 * k, 0, 40, 40]) for k in range(5)]
    write_coco(names, objects, [(0, (k + 1) % 5, box, 0.9) for _, k, box in objects])
    source = Source(
        candidates=Path("found.json").rename("it's $A.json"),
        truth=Path("truth.json"),
        class_map=(("x-ray", "traffic light"),),
    )
    settings = nv.Settings(groups=[[3, 9]], only_classes=[3, 7], class_score={3: 0.1, 7: 0.95})
    save_project(here / "p.json", Project(source, settings, Scoring()))
    page, before = report(cli, "p.json"), Path("out.html").read_bytes()
    assert [*page.table("table[@class='by-class']")] == ["traffic light", "a,b=c"]
    cli(shlex.split(page["again"].text)[1:])
    assert Path("out.html").read_bytes() == before


def test_the_heading_says_what_was_scored(cli):
    flags = "sample --clip --eval-cap none"
    assert cli.json("eval", flags)["scored"] in report(cli, flags).text("scored")


def test_saved_settings_are_reported_as_they_are_and_advised_by_their_goal(cli):
    cli("tune sample --min-precision 0.9 --confidence none -o tuned.json")
    page = report(cli, "sample --settings tuned.json --score 0.95")
    assert page.table("section[@id='settings']//table")["Score"]["candidates"] == "0.95"
    assert "precision floor of 0.9" in page.text("causes") and page.all("path[@class='outside']")


def test_the_command_undoes_the_datas_own_settings(tmp_path, sample):
    dataset = replace(sample, origin=Origin(preset="Ultralytics predict"))
    request = ReportRequest([Run(dataset, nv.Settings(), name="m")])
    write_report(tmp_path / "out.html", request)
    command = Page(tmp_path / "out.html").text("again")
    assert all(flag in command for flag in ("--iou 0.5", "--no-best-class", "--max-det none"))


@pytest.mark.parametrize("home", ["alice", "bob"])
def test_the_page_holds_no_absolute_path(cli, here, monkeypatch, home):
    folder = shutil.copytree("sample", here / "alice/sample")
    for variable in ("HOME", "USERPROFILE"):
        monkeypatch.setenv(variable, str(here / home))
    for image in (folder / "images").iterdir():
        image.write_bytes(image.read_bytes()[:2000])
    (folder / "boxes.pkl").touch()
    older = shutil.copytree(folder / "candidates", here / "older")
    page = report(cli, folder, *(["--against", older] if home == "alice" else []))
    assert "images/" in page.text("warnings") and "boxes.pkl" in page.text("warnings")
    for name in (here.name, "alice"):
        assert not re.findall(f".{{0,40}}{name}.{{0,40}}", Path("out.html").read_text("utf-8"))


def test_an_image_named_by_its_absolute_path_shows_its_name_alone(cli):
    objects, names = [(k, 0, [0, 0, 9, 9]) for k in (0, 1)], ["/home/al/a.png", "C:\\al\\b.png"]
    page = report(cli, write_coco(["cat"], objects, [(0, 0, [50, 50, 9, 9], 0.1)], names))
    assert {words(one) for one in page.all("figcaption/span")} == {"a.png", "b.png"}
    assert "/home/al" not in Path("out.html").read_text("utf-8")


def test_users_text_stays_text(cli):
    objects, boxes = [(0, 0, [10, 10, 40, 40])], [(0, 0, [120, 10, 40, 40], 0.9)]
    page = report(cli, write_coco([MARKUP], objects, boxes, ['"><b id="x">.png']))
    assert not page.all("script") and page["x"] is None
    assert MARKUP in page.table("table[@class='by-class']")
    assert words(page.all("figcaption/span")[0]) == '"><b id="x">.png'
    assert page.all("polygon[@class='fn']") and not page.all("image")


def test_a_crops_box_lies_on_its_object(cli):
    pixels = np.zeros((100, 200, 3), np.uint8)
    pixels[0:30, 140:200] = 255
    Image.fromarray(pixels).save("a.png")
    flags = write_coco(["cat"], [(0, 0, [140, 0, 60, 30])], [(0, 0, [0, 50, 9, 9], 0.01)])
    (crop,) = report(cli, flags, "--images a.png").all("div[@class='crops ']//svg")
    corners = np.array([p.split(",") for p in crop[-1][-1].get("points").split()], float)
    white = np.argwhere(pixels_of(crop[0])[..., 0] > 160)[:, ::-1]
    assert corners[[0, 2]] == pytest.approx(np.array([white.min(0), white.max(0) + 1]), abs=1.5)


def test_the_floors_region_and_the_star_are_where_tune_has_them(cli, sample):
    tuned = nv.tune(sample, min_precision=0.9, confidence=None)
    page = report(cli, "sample --min-precision 0.9 --confidence none")
    outside = np.zeros_like(tuned.meets)

    def in_cells(points):
        return (points - (0, 220)) / (320, -220) * outside.shape[::-1]

    for run in page.all("path[@class='outside']")[0].get("d").split("M")[1:]:
        corners = np.array([p.split(",") for p in run.removesuffix("z").split()], float)
        (first, row), _, (end, _), _ = np.rint(in_cells(corners)).astype(int)
        outside[row, first:end] = True
    assert outside.any() and (outside == ~tuned.meets).all()
    spikes = page.all("polygon[@class='star']")[0].get("points").split()
    column, row = in_cells(np.array([p.split(",") for p in spikes], float).mean(axis=0)).astype(int)
    assert tuned.grid[row * outside.shape[1] + column] == tuned.settings


def test_a_failed_floor_comes_before_all_else(cli):
    page = report(cli, "sample --min-recall 0.99")
    assert page.text("verdict").index("Floor not met.") < page.text("verdict").index(" finds ")


def test_without_truth_it_counts_the_kept_boxes(cli):
    page = report(cli, "--candidates sample/candidates --images sample/images")
    cli("run --candidates sample/candidates --images sample/images -o kept.json")
    assert f"keeps {len(json.loads(Path('kept.json').read_text()))} boxes" in page.text("verdict")
    assert page.all("image") and page["metrics"] is None
    assert "ground truth" in cli.refusal("report --candidates sample/candidates --tune -o x.html")


@pytest.mark.parametrize("flags", ["--score 5", "--method none --protocol voc"])
@pytest.mark.parametrize("objects", [[(0, 1, [0, 0, 9, 9])], [(0, 0, [1e7, -1e7, 1e6, 0])]])
def test_nothing_found_is_a_report_too(cli, flags, objects):
    Image.new("RGB", (200, 100)).save("a.png")
    data = write_coco(["cat", "dog"], objects, [(0, 0, [50, 50, 9, 9], 0.9)])
    assert "finds 0 of 1 object" in report(cli, data, "--images a.png", flags).text("verdict")
    assert "finds 0 of" in report(cli, data, "--only-classes cat", flags).text("verdict")


def test_a_damaged_image_is_a_warning(cli):
    for image in Path("sample/images").iterdir():
        image.write_bytes(image.read_bytes()[:2000])
    assert "images" in words(
        report(cli, "sample").all("section[@id='warnings']/p[@class='warning']")[0]
    )


def test_it_is_small_whatever_the_data(cli):
    rng = np.random.default_rng(0)
    Image.fromarray(rng.integers(0, 2, (224, 224, 3), np.uint8) * 255).save("a.png")
    names = [f"{k}{'<' * 2000}" for k in range(1500)]
    objects = [(0, k % 1500, [*rng.uniform(22, 30, 2), 170, 170]) for k in range(3000)]
    boxes = [(0, k, [*rng.uniform(0, 60, 2), 170, 170], rng.random()) for k in range(1500)]
    page = report(cli, write_coco(names, objects, boxes, size=(224, 224)), "--images a.png")
    assert "100 most common of 1,500 classes" in page.text("metrics")
    most_crops, largest = 15 * 6 + 2 * 12, max(len(one.get("href")) for one in page.all("image"))
    assert Path("out.html").stat().st_size + most_crops * largest < 10e6


def test_an_input_is_never_replaced_but_an_earlier_report_is(cli):
    before = Path("sample/truth.json").read_bytes()
    Path("link.html").symlink_to("sample/truth.json")
    assert "part of the input" in cli.refusal("report sample -o link.html")
    assert ".html" in cli.refusal("report sample -o sample/truth.json")
    assert Path("sample/truth.json").read_bytes() == before
    for _ in range(2):
        cli("report sample -o sample/images/report.html")


def test_two_real_models(cli, data):
    flags = (
        data / "coco",
        "--candidates",
        data / "coco/yolov8n",
        "--against",
        data / "coco/yolox",
        "--only-classes person --min-precision 0.9 --confidence none",
    )
    page, compared = report(cli, *flags), cli.json("compare", *flags)
    assert words(page.all("h1")[0]) == compared["summary"]
    recall = compared["difference"]["recall"]
    shown = page.table("table[@id='differences']")["Recall"]["B − A"].replace("−", "-")
    assert shown == "{:+.3f} {:+.3f} to {:+.3f}".format(recall["value"], *recall["interval"])
    for key in ("gained", "lost"):
        assert f"{key.title()}: {compared[key]} objects" in page.text("comparison")
    assert len(page.all("section[@id='comparison']//image")) == 24


def test_a_projects_goal_and_baseline_are_reported(cli, here, sample):
    against = Against(None, nv.Settings(method="none"))
    saved = Project(sample.source, nv.Settings(), Scoring(), goal=Goal(count=True), against=against)
    save_project(here / "project.json", saved)
    page = report(cli, "project.json")
    assert "least count error" in page.text("verdict")
    assert "Count error" in page.table("table[@id='differences']")


def test_rotated_boxes_are_drawn_rotated(tmp_path):
    found = {"boxes": [[50, 50, 40, 40, np.pi / 4]], "scores": [0.9], "labels": [0]}
    truth = {"boxes": [[200, 50, 40, 40, np.pi / 4]], "labels": [0]}
    model = Run(nv.load({"a": found}, truth={"a": truth}), nv.Settings(), name="m")
    write_report(tmp_path / "out.html", ReportRequest([model]))
    for kind in ("fn", "fp"):
        (box,) = Page(tmp_path / "out.html").all(f"figure//polygon[@class='{kind}']")
        corners = np.array([p.split(",") for p in box.get("points").split()], float)
        assert np.abs(corners - 112).min(axis=1) == pytest.approx(0, abs=0.2)  # a diamond
