import base64
import io
import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from nmsviewer.io.open import open_saved
from nmsviewer.io.project import SavedSettings, save_settings, saved_kind
from nmsviewer.io.scenes import (
    Lesson,
    open_lesson,
    photo_of,
    save_lesson,
)
from nmsviewer.model import InputError, Scoring, Settings
from nmsviewer.model.scene import Scene, SceneBox, SceneObject

SAVED = Path(__file__).parents[1] / "saved" / "scene-1.json"
SCENE = Scene(
    (640, 480),
    ("猫", 'a"b'),
    (SceneBox((10, 20, 110.5, 220), 0.9, 1), SceneBox((-5, 25, 100, 200), 0.4, 0)),
    (SceneObject((12, 22, 108, 218), 1, "cat"), SceneObject((300, 300, 400, 400), 0)),
)
SETTINGS = Settings(method="diou", iou=0.4, classes="agnostic", class_score={1: 0.3})
AS_DRAWN = Scoring(eval_cap=100, clip=False, ap_over="kept")
WORDS = {"title": "Two cats", "text": "They overlap.", "try_this": "Drag one."}


def open_scene(path):
    contents = open_saved(path)
    return contents.scene, contents.settings


def plain(scene):
    return Lesson("", "", "", scene, SETTINGS, Scoring())


def png(width, height):
    Image.new("1", (width, height)).save(file := io.BytesIO(), "PNG")
    return base64.b64encode(file.getvalue()).decode()


@pytest.fixture
def edited(tmp_path):
    """The saved scene, with some of its keys changed in a text editor."""

    def edit(encoding="utf-8", **changes):
        document = json.loads(SAVED.read_bytes()) | changes
        path = tmp_path / "edited.json"
        path.write_text(json.dumps(document, ensure_ascii=False), encoding)
        return path

    return edit


@pytest.mark.parametrize("scene", [SCENE, Scene()])
def test_a_scene_comes_back_as_it_was_saved(tmp_path, scene):
    save_lesson(tmp_path / "scene.json", plain(scene))
    assert open_scene(tmp_path / "scene.json") == (scene, SETTINGS)
    assert saved_kind(tmp_path / "scene.json") == "scene"


def test_numpy_numbers_are_saved(tmp_path):
    scene = Scene(boxes=(SceneBox(tuple(np.float32([1, 2, 3, 4])), np.float32(0.5)),))
    save_lesson(tmp_path / "scene.json", plain(scene))
    assert open_scene(tmp_path / "scene.json")[0] == scene


def test_a_scene_of_format_version_1_still_opens():
    assert open_scene(SAVED) == (SCENE, SETTINGS)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_three_keys_make_a_saved_scene_a_lesson(edited, encoding):
    path = edited(encoding, **WORDS)
    lesson = open_lesson(path)
    assert (lesson.title, lesson.text, lesson.try_this) == tuple(WORDS.values())
    assert (lesson.scene, lesson.settings, lesson.scoring) == (SCENE, SETTINGS, AS_DRAWN)
    assert open_saved(path).lesson and not open_saved(SAVED).lesson


def test_a_lesson_with_a_photo_comes_back_from_one_file(tmp_path):
    photo = photo_of(np.full((480, 640, 3), (200, 40, 10), np.uint8))
    words = {"question": "なぜ", "answer": "لأن", "controls": ("iou",), "metrics": ()}
    scoring = Scoring(match_iou=0.7)
    lesson = Lesson("猫", "", "", replace(SCENE, photo=photo), SETTINGS, scoring, **words)
    save_lesson(tmp_path / "lesson.json", lesson)
    opened = open_lesson(tmp_path / "lesson.json")
    assert opened == lesson
    assert (opened.shown_controls, opened.shown_metrics) == (("iou",), ())
    assert opened.scene.dataset().images[0].pixels[479, 639] == pytest.approx((200, 40, 10), abs=3)


def test_a_file_with_only_some_of_the_words_is_a_lesson(edited):
    path = edited(question="Why?")
    assert open_saved(path).lesson
    assert (open_lesson(path).title, open_lesson(path).question) == ("", "Why?")


def test_with_one_class_a_box_need_not_name_it(edited):
    path = edited(classes=["cat"], objects=[], boxes=[{"box": [0, 0, 5, 5], "score": 1}])
    assert open_scene(path)[0].boxes == (SceneBox((0, 0, 5, 5), 1, 0),)


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"boxes": [{"box": [0, 0, 5], "score": 1, "class": "猫"}]}, r"length 4.*boxes\[0\]"),
        ({"boxes": [{"box": [9, 0, 5, 5], "score": 1, "class": "猫"}]}, r"boxes\[0\].*reversed"),
        ({"boxes": [{"box": [0, 0, 5, 5], "class": "猫"}]}, r"score.*boxes\[0\]"),
        ({"boxes": [{"box": [0, 0, 5, 5], "score": float("nan"), "class": "猫"}]}, "score"),
        ({"boxes": [{"box": [0, 0, 5, 5], "score": 1, "class": "dog"}]}, r'boxes\[0\]: "class"'),
        ({"boxes": [{"box": [0, 0, 5, 5], "score": 1}]}, r'boxes\[0\]: "class"'),
        ({"boxes": [{"box": [0, 0, 5, 5], "score": 1, "class": "猫"}] * 10_001}, "10000"),
        ({"objects": [{"box": [0, 0, 5, 5], "class": "猫", "figure": "cow"}]}, "not 'cow'"),
        ({"objects": []} | {"show": "ranking"}, 'needs "objects"'),
        ({"classes": ["猫", "猫"]}, "given twice"),
        ({"size": [0, 10]}, "size"),
        ({"settings": {"iou": 5}}, "iou must be between"),
        ({"tilte": "x"}, "unknown field `tilte`"),
        ({"controls": ["iou", "nms"]}, "controls: each is one of .*not 'nms'"),
        ({"metrics": ["TN"]}, "metrics: each is one of .*not 'TN'"),
        ({"photo": "cat.jpg"}, "base64.*photo"),
        ({"photo": "/9j/AAAA"}, "photo: not a JPEG.*damaged"),
        ({"photo": png(64, 48)}, "size: the photo is 64 x 48"),
        ({"photo": png(4001, 4000)}, "photo.*pixels"),
        ({"version": 99}, "newer"),
    ],
)
def test_a_mistake_is_named_with_its_file_and_place(edited, changes, cause):
    with pytest.raises(InputError, match=f"edited.json: .*{cause}"):
        open_lesson(edited(**WORDS | changes))


def test_other_saved_files_are_no_scenes(tmp_path):
    save_settings(tmp_path / "settings.json", SavedSettings(SETTINGS))
    with pytest.raises(InputError, match="not a scene file"):
        open_lesson(tmp_path / "settings.json")


def test_a_scene_that_could_not_be_opened_is_not_written(edited):
    path = edited()
    with pytest.raises(InputError, match="reversed"):
        save_lesson(path, plain(Scene(boxes=(SceneBox((9, 9, 0, 0), 0.5),))))
    assert open_scene(path) == (SCENE, SETTINGS)


def test_older_scenes_are_scored_as_they_were_and_a_new_one_as_it_was_saved(tmp_path):
    for name in ("scene-1.json", "scene-v2.json"):
        assert open_lesson(SAVED.with_name(name)).scoring == AS_DRAWN
    save_lesson(tmp_path / "new.json", plain(SCENE))
    assert open_lesson(tmp_path / "new.json").scoring == Scoring()
