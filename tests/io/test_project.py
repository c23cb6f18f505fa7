import json
import shutil
from dataclasses import replace
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from nmsviewer.io.project import (
    Project,
    SavedSettings,
    open_project,
    open_settings,
    save_project,
    save_settings,
    saved_kind,
)
from nmsviewer.model import Goal, InputError, Scoring, Settings, Source
from tests.links import link

FIXTURES = Path(__file__).resolve().parents[1] / "saved"

SETTINGS = Settings(
    score=0.001,
    iou=0.65,
    method="soft-linear",
    overlap="ios",
    classes="cross-class",
    cross_iou=0.8,
    groups=[[1, 2]],
    class_score={1: 0.4, 10: 0.3},
    class_iou={3: 0.7},
    sigma=0.3,
    beta=0.6,
    best_class=True,
    top_k=1000,
    max_det=300,
)


def project_in(folder):
    source = Source(
        candidates=folder / "runs" / "candidates",
        truth=folder.parent / "labels" / "vérité.json",
        images=folder / "images",
        names=folder / "data.yaml",
        candidates_columns="class cx cy w h score",
        truth_columns="class x1 y1 x2 y2",
        candidates_units="normalised",
        truth_units="pixels",
        image_size=(1920, 1080),
        upright=True,
        head="yolov8",
        input_size=(640, 384),
        class_map=(("2", "1"),),
    )
    scoring = Scoring(protocol="voc", match_iou=0.75, eval_cap=300, clip=False)
    return Project(source, replace(SETTINGS, groups=()), scoring, "街角.jpg")


def edited(tmp_path, kind, change):
    document = json.loads((FIXTURES / f"{kind}-v1.json").read_text())
    change(document)
    (path := tmp_path / "edited.json").write_text(json.dumps(document))
    return path


def test_the_files_of_format_version_1_open_for_ever():
    assert open_settings(FIXTURES / "settings-v1.json") == SavedSettings(SETTINGS)
    assert open_project(FIXTURES / "project-v1.json") == project_in(FIXTURES)


def test_settings_come_back_with_their_kind_and_version(tmp_path):
    saved = SavedSettings(SETTINGS, Goal(min_recall=0.8), Scoring(match_iou=0.7), (("van", "car"),))
    save_settings(path := tmp_path / "s.json", saved)
    document = json.loads(path.read_text())
    assert (document["format"], document["version"]) == ("nmsviewer-settings", 3)
    assert open_settings(path) == saved


def test_a_project_moves_with_its_files(tmp_path, monkeypatch):
    (tmp_path / "here" / "work").mkdir(parents=True)
    monkeypatch.chdir(tmp_path)
    save_project(Path("here/work/p.json"), project_in(Path("here/work")))
    shutil.move("here", "there")
    assert open_project(Path("there/work/p.json")) == project_in(tmp_path / "there" / "work")


def test_a_project_saved_through_a_link_finds_its_files(tmp_path):
    (tmp_path / "far" / "away").mkdir(parents=True)
    link(tmp_path / "near", tmp_path / "far" / "away")
    project = Project(Source(candidates=tmp_path / "boxes.json"), Settings(), Scoring())
    save_project(tmp_path / "near" / "p.json", project)
    assert open_project(tmp_path / "near" / "p.json") == project
    assert open_project(tmp_path / "far" / "away" / "p.json") == project


def test_a_project_keeps_to_a_link_in_its_own_folder(tmp_path):
    (tmp_path / "work").mkdir()
    link(tmp_path / "work" / "data", tmp_path)
    source = Source(images=tmp_path / "work" / "data" / "images")
    save_project(path := tmp_path / "work" / "p.json", Project(source, Settings(), Scoring()))
    assert json.loads(path.read_text())["source"] == {"images": "data/images"}


def test_a_project_among_its_inputs_is_saved_again_but_replaces_none(tmp_path):
    (boxes := tmp_path / "boxes.json").write_text("[]")
    project = Project(Source(candidates=tmp_path), Settings(), Scoring())
    save_project(tmp_path / "p.json", project)
    save_project(tmp_path / "p.json", replace(project, image="b.jpg"))
    assert open_project(tmp_path / "p.json").image == "b.jpg"
    with pytest.raises(InputError, match="part of the input"):
        save_project(boxes, project)
    assert boxes.read_text() == "[]"


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-be"])
def test_a_file_saved_by_a_windows_editor_opens(tmp_path, encoding):
    document = json.loads((FIXTURES / "project-v1.json").read_text())
    text = json.dumps(document, indent="\t", ensure_ascii=False, sort_keys=True)
    text = "\ufeff" * (encoding == "utf-16-be") + text  # Python alone leaves the mark out
    (path := tmp_path / "p.json").write_bytes(text.replace("\n", "\r\n").encode(encoding))
    assert saved_kind(path) == "project"
    assert open_project(path) == project_in(tmp_path)


def test_absent_fields_take_their_defaults(tmp_path):
    path = edited(tmp_path, "settings", lambda d: d.update(settings={"iou": 0.6}))
    assert open_settings(path).settings == Settings(iou=0.6)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda d: d.update(version=4, novelty=1), "format version 4.*upgrade"),
        (lambda d: d.pop("version"), '"version" must be'),
        (lambda d: d.pop("format"), 'needs "format": "nmsviewer-project"'),
        (lambda d: d.update(format="nmsviewer-scene"), "but has 'nmsviewer-scene'"),
        (lambda d: d.update(zoom=2), "unknown field `zoom`"),
        (lambda d: d.pop("source"), "missing required field `source`"),
        (lambda d: d.update(image=3), r"Expected `str \| null`.*\$\.image"),
        (lambda d: d["settings"].update(treshold=1), "settings: .*unknown field `treshold`"),
        (lambda d: d["settings"].update(iou=1.5), "iou must be between 0 and 1"),
        (lambda d: d["settings"].update(iou="0,5"), "iou must be a finite number"),
        (lambda d: d["settings"].update(score=float("nan")), "score must be a finite number"),
        (lambda d: d["settings"].update(groups=[[1.5]]), "whole-number id, not 1.5"),
        (lambda d: d["scoring"].update(protocol="kitti"), "protocol must be one of"),
        (lambda d: d["source"].update(labels="x"), r"unknown field `labels` - at `\$\.source`"),
        (lambda d: d["source"].update(image_size=[1]), "image_size"),
        (lambda d: d["source"].update(truth=7), r"Expected `str.*\$\.source\.truth"),
    ],
)
def test_a_fault_is_named_with_its_file(tmp_path, change, message):
    with pytest.raises(InputError, match=rf"edited\.json: .*{message}"):
        open_project(edited(tmp_path, "project", change))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('{\n"format": "nmsviewer-settings",\n"version": 1,,', "line 3"),
        ('{"format": "nmsviewer-settings", "version": 3}', "missing required field `settings`"),
        ("[" * 100_000, "nested too deeply"),
        ("[1, 2]", "not a settings file"),
        ("", "not valid JSON"),
    ],
    ids=range(5),
)
def test_damaged_json_is_named(tmp_path, text, message):
    (path := tmp_path / "s.json").write_text(text)
    with pytest.raises(InputError, match=rf"s\.json: .*{message}"):
        open_settings(path)


_VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=4),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text("1-a"), inner, max_size=2),
    max_leaves=5,
)


@given(st.data(), st.sampled_from(["source", "settings", "scoring"]), _VALUES)
def test_any_value_anywhere_gives_a_project_or_an_input_error(tmp_path, draws, part, value):
    def change(document):
        document[part][draws.draw(st.sampled_from(sorted(document[part])))] = value

    try:
        assert open_project(edited(tmp_path, "project", change)).image == "街角.jpg"
    except InputError as error:
        assert "edited.json" in str(error)


def test_the_kind_of_a_file(tmp_path):
    (tmp_path / "coco.json").write_text('{"images": [], "format": "coco"}')
    (tmp_path / "cut.json").write_bytes((FIXTURES / "project-v1.json").read_bytes()[:80])
    assert saved_kind(FIXTURES / "settings-v1.json") == "settings"
    assert saved_kind(tmp_path / "cut.json") == "project"
    assert [saved_kind(tmp_path / name) for name in ("coco.json", "absent", ".")] == [None] * 3
