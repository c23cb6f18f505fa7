"""A class keeps its identity from the flags, through a saved file, to other data."""

import json
from pathlib import Path

import pytest

import nmsviewer as nv
from nmsviewer import Settings
from nmsviewer.io.project import SavedSettings, open_settings, save_settings
from nmsviewer.model import Classes, ClassInfo

HEADER = "image,class,score,x1,y1,x2,y2\n"


def write_data(*more):
    rows = [f"a.jpg,{name},0.5,{100 * k},0,{100 * k + 50},50\n" for k, name in enumerate(more)]
    Path("det.csv").write_text(HEADER + "".join(rows))
    Path("gt.csv").write_text((HEADER + "".join(rows)).replace("score,", "").replace("0.5,", ""))
    return "--candidates det.csv --truth gt.csv"


def kept_by_class(cli, *flags):
    rows = cli.json("eval --per-class", *flags)["per_class"]
    return {row["class"]: row["kept"] for row in rows}


def test_names_and_ids_mean_the_same(cli):
    by_id = cli.json("eval sample --class-score 3=0.9 --class-iou 1=0.2 --groups 2,3")
    flags = "--class-score lime=0.9 --class-iou Orange=0.2 --groups lemon,lime"
    assert cli.json("eval sample", flags) == by_id != cli.json("eval sample")


def test_python_takes_names_and_warns_of_those_that_the_data_lacks(sample):
    named = nv.evaluate(sample, Settings(class_score={"lime": 0.9, "kiwi": 0.1}))
    assert named.metrics == nv.evaluate(sample, Settings(class_score={3: 0.9})).metrics
    assert [notice.code for notice in named.notices] == ["absent_class"]
    with pytest.raises(nv.InputError, match="ids alone"):
        nv.suppress([[0, 0, 1, 1]], [1], settings=Settings(class_score={"lime": 0.9}))


def test_a_saved_threshold_stays_with_its_name_when_the_ids_move(cli):
    data = write_data("car", "person")
    cli("tune --class-score person=0.9 -o s.json", data)
    assert json.loads(Path("s.json").read_text())["classes"][0]["name"] == "person"
    write_data("car", "person", "bus")
    assert kept_by_class(cli, data, "--settings s.json") == {"bus": 1, "car": 1, "person": 0}
    for flag in ("person=0.1", "2=0.1"):
        assert kept_by_class(cli, data, "--settings s.json --class-score", flag)["person"] == 1


def test_a_saved_threshold_does_not_move_to_the_class_that_took_its_id(cli):
    data = write_data("car", "person")
    cli("tune --class-score person=0.9 -o s.json", data)
    write_data("car", "truck")
    assert kept_by_class(cli, data, "--settings s.json") == {"car": 1, "truck": 1}
    assert "the data lacks: person" in cli("eval --settings s.json", data).err


def test_a_saved_record_comes_back_whole():
    classes = Classes.from_names({4: "a, b", 9: "", 12: "7"}, {4: 1, 12: 0})
    settings = Settings(class_score={4: 0.1, 9: 0.2}, groups=[[4, 12]], only_classes=[4, 9, 12])
    save_settings(Path("s.json"), SavedSettings(settings.with_records(classes)))
    opened = open_settings(Path("s.json")).settings
    assert ClassInfo(4, "a, b", 1) in opened.class_score
    assert opened.resolved(classes) == (settings, ())


@pytest.mark.parametrize(
    ("key", "ids"),
    [
        (7, [7]),
        ("7", [12]),
        (4006381333931, [3]),
        ("Traffic_Light", [7]),
        (ClassInfo(5, "cat"), [5]),
        (ClassInfo(7, "cat"), []),
        (ClassInfo(7), [7]),
    ],
)
def test_what_a_key_means(key, ids):
    classes = Classes.from_names({3: "4006381333931", 5: "", 7: "traffic light", 12: "7"})
    assert classes.find(key) == ids
