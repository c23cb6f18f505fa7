"""The files of format version 3 in tests/saved/ open for ever, whole."""

from dataclasses import replace

from nmsviewer.io.project import SavedSettings, open_project, open_settings
from nmsviewer.model import Goal, Scoring
from tests.io.test_saved_v2 import PROJECT, SAVED, SETTINGS

CLASS_MAP = (("van", "car"),)
GOAL = Goal(min_precision=0.9, confidence=0.95, per_class=True, for_="opencv")
SCORING = Scoring(ap_over="kept")


def test_tuned_settings():
    saved = open_settings(SAVED / "settings-v3.json")
    assert saved == SavedSettings(SETTINGS, GOAL, SCORING, CLASS_MAP)


def test_a_project():
    source = replace(PROJECT.source, class_map=CLASS_MAP, unlabelled="skip")
    expected = replace(PROJECT, source=source, scoring=SCORING, goal=GOAL)
    assert open_project(SAVED / "project-v3.json") == expected
