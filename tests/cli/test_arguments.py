import shutil
from argparse import ArgumentParser
from dataclasses import fields, replace
from pathlib import Path

import pytest

import nmsviewer as nv
from nmsviewer.cli import COMMANDS, options
from nmsviewer.io.common.files import resource
from nmsviewer.io.project import (
    Project,
    SavedSettings,
    save_project,
    save_settings,
    settings_from_dict,
)
from nmsviewer.model import Scoring, Settings, Source

SAVED = Settings(score=0.4, iou=0.6, class_score={1: 0.5, 2: 0.6}, best_class=True, max_det=9)


def settings_of(cli, *arguments):
    return settings_from_dict(cli.json("eval", *arguments)["settings"])


@pytest.fixture
def project(sample):
    source = replace(sample.source, class_map=(("lime", "lemon"),))
    settings = Settings(iou=0.3, groups=[[1, 4]])
    save_project(Path("project.json"), Project(source, settings, Scoring(protocol="voc")))


@pytest.fixture
def handed_over(cli, monkeypatch):
    """What the window is given."""
    calls = []

    def view(read, **_):
        calls.append(read())
        return 0

    monkeypatch.setattr("nmsviewer.gui.app.launch.view", view)
    return lambda *arguments: cli(*arguments) and calls.pop()


def test_version(cli):
    assert cli("--version").out == f"nmsviewer {nv.__version__}\n"


@pytest.mark.parametrize("command", COMMANDS)
def test_each_command_is_listed_and_has_help(cli, command):
    assert f"\n  {command} " in cli("--help").out
    assert cli(command, "-h").out.startswith(f"usage: nmsviewer {command} ")


@pytest.mark.parametrize("kind", [Source, Settings, Scoring])
def test_every_field_is_a_flag(cli, kind):
    words = cli("eval --help").out.replace(",", " ").split()
    names = [field.name for field in fields(kind) if field.compare and field.name != "edits"]
    assert {f"--{name.replace('_', '-')}" for name in names} <= set(words)


def test_every_setting_arrives(cli):
    assert settings_of(
        cli,
        "sample --score -1 --iou .3 --method DIoU --overlap ios --classes cross-class --beta 0.6",
        "--cross-iou 0.8 --groups 1,2 --groups 3,4 --class-score 1=0.4,2=0.5 --class-score 3=0.6",
        "--class-iou 4=0.1 --sigma 2 --best-class --top-k 500 --max-det 20",
    ) == Settings(
        score=-1, iou=0.3, method="diou", overlap="ios", classes="cross-class", beta=0.6,
        cross_iou=0.8, groups=[[1, 2], [3, 4]], class_score={1: 0.4, 2: 0.5, 3: 0.6},
        class_iou={4: 0.1}, sigma=2, best_class=True, top_k=500, max_det=20,
    )  # fmt: skip


def test_flags_go_on_top_of_saved_settings_wherever_they_stand(cli):
    save_settings(Path("saved.json"), SavedSettings(SAVED))
    assert settings_of(cli, "sample --settings saved.json") == SAVED
    assert settings_of(
        cli,
        "--score 0.25 --class-score 2=0.1 --settings saved.json",
        "--no-best-class sample --max-det none",
    ) == Settings(score=0.25, iou=0.6, class_score={1: 0.5, 2: 0.1})


def test_a_preset_is_a_starting_point(cli):
    settings = settings_of(cli, "sample --preset ultralytics-predict --score 0.4")
    assert (settings.score, settings.iou, settings.max_det) == (0.4, 0.7, 300)


def test_a_folder_means_the_files_in_it(cli):
    assert cli.json("eval sample") == cli.json(
        "eval --candidates sample/candidates --truth sample/truth.json"
    )


def test_a_flag_replaces_what_the_folder_holds(cli):
    cli("run sample --score 0.9 -o kept.json")
    replaced = cli.json("eval sample --candidates kept.json")["metrics"]
    assert replaced == cli.json("eval sample --score 0.9 --ap-over kept")["metrics"]


def test_a_flag_chooses_among_several_sets_in_a_folder(cli):
    expected = cli.json("eval sample")
    shutil.copytree("sample/candidates", "sample/predictions")
    assert "Use --candidates" in cli.refusal("eval sample")
    assert cli.json("eval sample --candidates sample/predictions") == expected


@pytest.mark.usefixtures("project")
def test_a_project_gives_files_settings_and_scoring(cli):
    flags = "sample --iou 0.3 --groups 1,4 --protocol voc"
    assert cli.json("eval project.json --score 0.5") == cli.json(
        "eval", flags, "--score 0.5 --class-map lime=lemon"
    )
    assert cli.json("eval project.json --class-map lime=lime") == cli.json("eval", flags)


def test_the_last_of_a_repeated_flag_counts(cli):
    assert "score > 0.30" in cli("eval . --score 0.1 --iou 0.4 --score=0.3").out


@pytest.mark.parametrize(
    ("flags", "warning"),
    [
        ("--method soft-gaussian --iou 0.3", "soft-gaussian has no such setting. Leave out --iou"),
        ("--protocol voc --eval-cap 5", "voc scores every box. Leave out --eval-cap"),
        ("--method none --classes agnostic", "none has no such setting. Leave out --classes"),
        ("--class-score kiwi=0.4", "the data lacks: kiwi"),
        ("--only-classes 1 --class-score orange=0.3,lemon=0.4", "its own threshold (lemon)"),
        ("--sigma 1", "Leave out --sigma"),
        ("--cross-iou 0.9", "Set --classes cross-class, or leave out --cross-iou"),
        (
            "--class-score 0=0.4 --groups 1,9",
            "the data lacks: 0, 9. It has 1 (orange), 2 (lemon), 3",
        ),
    ],
)
def test_a_setting_that_changes_nothing_is_pointed_out(cli, flags, warning):
    assert warning in cli("eval sample", flags).err
    assert "warning" not in cli("eval sample --iou 0.3 --class-score 1=0.4").err


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("evl sample", "did you mean eval?"),
        ("eval", "needs candidates. Set --candidates"),
        ("eval sample/images", "found no candidates"),
        ("eval --candidates sample/candidates", "needs ground truth. Set --truth"),
        ("eval no/such", f"{Path('no/such')}: "),
        ("eval sample --truth gone.json", "gone.json"),
        ("eval sample --truth sample/README.md", "README.md"),
        ("eval sample --settings sample/truth.json", "not a settings file"),
        ("eval sample --sco 0.3", "unrecognized arguments: --sco"),
        ("--screensh out.png", "unrecognized arguments: --screensh"),
        ("eval sample --score 0,3", "--score: expected a number such as 0.25, not '0,3'"),
        ("eval sample --score nan", "score must be a finite number"),
        ("eval sample --iou 1.5", "iou must be between 0 and 1"),
        ("eval sample --method best", "--method: invalid choice"),
        ("eval sample --top-k 0", "top_k must be"),
        ("eval sample --groups lemon,,lime", "a class's id or name"),
        ("eval sample --only-classes kiwi", "which has 1 (orange)"),
        ("eval sample --groups 1,2 --groups 2,3", "must not share"),
        ("eval sample --merge-groups", "Set --groups, or leave out --merge-groups"),
        ("eval sample --class-score 0.4", "such as 1=0.4"),
        ("eval sample --image-size 0x5", "such as 640 or 640x480"),
        ("eval sample --head yolov99", "yolov99"),
        ("eval sample --truth=", "expected a path"),
        ("run sample", "required: -o"),
        ("sweep sample -o heat.gif", "expected a .csv or .png file"),
        ("sweep sample -o no/heat.csv", "the folder of no/heat.csv does not exist"),
        ("sweep sample --scores 0:1:1e-9", "at most 1,001 steps"),
        ("sweep sample --scores 0:1:0", "FIRST:LAST:STEP"),
        ("sweep sample --scores 0:nan:1", "FIRST:LAST:STEP"),
        ("sweep sample --ious 2", "iou must be between"),
        ("sweep sample --metric ap50 --protocol voc", "one of COCO's"),
        ("sweep sample --class 7", "class ids are 1, 2, 3, 4"),
        ("tune sample --count --miss-cost 2", "one thing to make least"),
        ("tune sample --min-precision 90", "precision"),
        ("explain sample --image nothing", "such as 1-citrus.jpg"),
        ("export tensorflow", "invalid choice"),
        ("detect gone.onnx sample/images -o out", "gone.onnx"),
    ],
)
def test_bad_input_gets_one_message(cli, arguments, cause):
    assert cause in cli.refusal(arguments)


def test_a_scene_is_sent_to_the_window(cli):
    assert "opens in the window" in cli.refusal("eval", resource("lessons/4-crowd.json"))


def test_a_range_lands_on_the_numbers_that_one_would_type():
    assert options.grid("0.1:0.7:0.1") == [0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7]
    assert options.grid("0.5:0.59:0.05") == [0.5, 0.55]


@pytest.mark.parametrize("arguments", ["", "view"])
def test_with_no_path_the_window_gets_the_bundled_sample(handed_over, arguments):
    opened = handed_over(arguments)
    assert opened.dataset.source.truth == resource("sample/truth.json")
    assert opened.changes["settings"] == Settings()


def test_input_flags_become_a_source():
    options.add_input(parser := ArgumentParser())
    flags = parser.parse_args(
        ["--images", "a", "--input-size", "416", "--truth-units", "normalized"]
    )
    assert options.with_flags(Source(), flags) == Source(
        images=Path("a"), input_size=(416, 416), truth_units="normalised"
    )


def test_the_window_gets_the_files_and_the_flags(handed_over):
    opened = handed_over("sample --score 0.4 --truth-units pixels --match-iou 0.7")
    assert opened.dataset.source.truth.samefile("sample/truth.json")
    assert opened.dataset.source.truth_units == "pixels"
    assert opened.changes["settings"] == Settings(score=0.4)
    assert opened.changes["scoring"] == Scoring(match_iou=0.7)


@pytest.mark.usefixtures("project")
def test_the_windows_flags_go_on_top_of_the_saved_file(handed_over):
    changes = handed_over("project.json --score 0.1 --match-iou 0.6").changes
    assert changes["settings"] == Settings(score=0.1, iou=0.3, groups=[[1, 4]])
    assert changes["scoring"] == Scoring(protocol="voc", match_iou=0.6)
    changes = handed_over(resource("lessons/13-thresholds.json"), "--overlap ios").changes
    assert changes["settings"] == Settings(score=0.1, iou=0.9, overlap="ios")
