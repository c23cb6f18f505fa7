"""The files of format version 2 in tests/saved/ open for ever, whole."""

import json
from dataclasses import replace
from pathlib import Path

from nmsviewer.io.project import Against, Project, SavedSettings, open_project, open_settings
from nmsviewer.io.scenes import open_lesson
from nmsviewer.model import ClassInfo, Goal, Scoring, Settings, Source
from nmsviewer.model.dataset import Mark
from nmsviewer.model.scene import SceneBox, SceneObject

SAVED = Path(__file__).resolve().parents[1] / "saved"
CAR, WALKER = ClassInfo(3, "car", 2), ClassInfo(9, "piéton", 0)
SETTINGS = Settings(
    overlap="probiou", tile_iou=0.6, only_classes=[CAR, WALKER], class_score={WALKER: 0.4}
)
PROJECT = Project(
    Source(candidates=SAVED / "b", truth=SAVED / "data.yaml", encoding="cp1251"),
    SETTINGS,
    Scoring(eval_cap=100, clip=True),
    marks=frozenset({Mark("a.jpg", "wrong_label", "car", (1, 2, 30, 40))}),
    goal=Goal(min_precision=0.9, confidence=0.95),
    against=Against(Source(candidates=SAVED / "a"), Settings(score=0.3, class_iou={CAR: 0.7})),
)


def test_settings():
    assert open_settings(SAVED / "settings-v2.json") == SavedSettings(SETTINGS)


def test_a_project():
    assert open_project(SAVED / "project-v2.json") == PROJECT


def test_merged_groups_become_a_class_map_that_the_marks_follow(tmp_path):
    document = json.loads((SAVED / "project-v2.json").read_text()) | {"merge_groups": True}
    document["settings"] |= {"groups": [[3, 9]], "class_score": {"3": 0.6, "9": 0.4}}
    document["marks"][0]["class_name"] = "car + piéton"
    (path := tmp_path / "merged.json").write_text(json.dumps(document))
    project = open_project(path)
    assert project.source.class_map == (("piéton", "car"),)
    assert project.settings == replace(SETTINGS, only_classes=[CAR], class_score={CAR: 0.6})
    assert project.marks == PROJECT.marks


def test_a_lesson():
    lesson = open_lesson(SAVED / "scene-v2.json")
    assert (lesson.title, lesson.question, lesson.answer) == ("Boats", "Why?", "Hulls overlap.")
    assert (lesson.controls, lesson.scene.photo.size) == (("iou",), (16, 10))
    assert lesson.scene.boxes == (SceneBox((1, 2, 12, 6), 0.9, angle=30),)
    assert lesson.scene.objects == (SceneObject((1, 2, 12, 6), 0, "ship", 30),)
