"""Thresholds reach the right class, on data whose ids, indices and orders all differ."""

import ast
import configparser
import json
import sys
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest

import nmsviewer as nv
from nmsviewer.cli import main
from nmsviewer.deploy import TARGETS, export, runnable
from nmsviewer.model import Classes, ClassInfo, Goal, Scoring, Settings
from tests.scenes import generated_dataset

MODEL_NAMES = ["person", "bicycle", "car"]
TUNED = Settings(class_score={"car": 0.6, "person": 0.4})


@pytest.fixture
def street(tmp_path, monkeypatch):
    """To the truth a car is 0 and a person 1. To the model they are 2 and 0."""
    monkeypatch.chdir(tmp_path)
    (tmp_path / "candidates").mkdir()
    boxes = [[10, 10, 50, 90], [60, 10, 120, 50]]
    found = {"boxes": boxes, "scores": [0.5, 0.7], "labels": [0, 2]}
    np.savez("candidates/a.npz", **found, label_kind="index", names=MODEL_NAMES)
    truth = {
        "images": [{"id": 1, "file_name": "a.jpg", "width": 200, "height": 100}],
        "categories": [{"id": id, "name": n} for id, n in enumerate(["car", "person", "tram"])],
        "annotations": [{"id": 1, "image_id": 1, "category_id": 1, "bbox": [10, 10, 40, 80]}],
    }
    (tmp_path / "truth.json").write_text(json.dumps(truth))
    return nv.load("candidates", "truth.json")


def named(*names, indices=()):
    classes = Classes.from_names(dict(zip((1, 3, 7), names, strict=True)), dict(indices))
    return replace(generated_dataset(0), classes=classes)


def sections(code):
    parser = configparser.ConfigParser()
    parser.read_string(code)
    return {name: dict(parser[name]) for name in parser.sections()}


def deepstream_scores(code):
    return {
        name.removeprefix("class-attrs-"): float(keys["pre-cluster-threshold"])
        for name, keys in sections(code).items()
        if name != "property"
    }


def warnings(exported):
    return [notice.code for notice in exported.notices if notice.warning]


@pytest.fixture
def in_ultralytics(monkeypatch):
    def run(code, names=MODEL_NAMES):
        model = SimpleNamespace(names=dict(enumerate(names)), predict=lambda *_, **__: [])
        monkeypatch.setitem(sys.modules, "ultralytics", SimpleNamespace(YOLO=lambda _: model))
        exec(code, found := {})
        return found

    return run


@pytest.mark.parametrize("how", ["ids", "names", "saved"])
def test_thresholds_go_to_the_models_indices(street, how, in_ultralytics):
    by_id = Settings(class_score={0: 0.6, 1: 0.4})
    given = {
        "ids": (by_id, street),
        "names": (TUNED, street),
        "saved": (by_id.with_records(street.classes), None),
    }[how]
    for target in ("ultralytics", "opencv"):
        exported = export(target, *given)
        assert in_ultralytics(exported.code)["CLASS_SCORE"] == {2: 0.6, 0: 0.4}
        assert warnings(exported) == []
    scores = deepstream_scores(export("deepstream", *given).code)
    assert scores == {"all": 0.25, "2": 0.6, "0": 0.4}


def test_deepstream_gets_each_classes_thresholds_and_shuts_out_the_rest(street):
    settings = replace(TUNED, class_iou={"car": 0.7}, only_classes=["car"])
    assert sections(export("deepstream", settings, street).code) == {
        "property": {"cluster-mode": "2"},
        "class-attrs-all": {"pre-cluster-threshold": "1.1", "nms-iou-threshold": "0.5"},
        "class-attrs-2": {"pre-cluster-threshold": "0.6", "nms-iou-threshold": "0.7"},
    }


def test_a_class_that_the_model_lacks_is_left_out(street):
    exported = export("deepstream", Settings(class_score={"tram": 0.1, "car": 0.6}), street)
    assert deepstream_scores(exported.code) == {"all": 0.25, "2": 0.6}
    assert "class_not_in_model" in [notice.code for notice in exported.notices]
    with pytest.raises(nv.InputError, match="tram"):
        export("deepstream", Settings(only_classes=["tram"]), street)


@pytest.mark.parametrize(
    ("key", "dataset"), [(3, named(*"abc")), (3, named("", "", "")), (ClassInfo(3, "b"), None)]
)
def test_an_unknown_index_is_a_question(key, dataset):
    with pytest.raises(nv.InputError, match="candidates_names"):
        export("deepstream", Settings(class_score={key: 0.4}), dataset)


def test_a_number_given_with_no_data_is_the_models_index():
    code = export("deepstream", Settings(class_score={3: 0.4})).code
    assert deepstream_scores(code) == {"all": 0.25, "3": 0.4}


def test_a_renamed_class_keeps_the_models_name_and_index(street, in_ultralytics):
    dataset = nv.load("candidates", "truth.json", class_map={"person": "walker"})
    code = export("ultralytics", Settings(class_score={"walker": 0.4}), dataset).code
    assert in_ultralytics(code, ["car", "person"])["CLASS_SCORE"] == {1: 0.4}


def test_merged_classes_are_suppressed_as_one_or_refused(street, in_ultralytics):
    dataset = nv.load("candidates", "truth.json", class_map={"person": "car"})
    settings = Settings(class_score={"car": 0.6})
    suppress = in_ultralytics(export("opencv", settings, dataset).code)["suppress"]
    boxes = np.array([[0, 0, 9, 9], [0, 0, 9, 10], [50, 0, 59, 9], [0, 0, 9, 11]])
    _, scores, _ = suppress(boxes, np.array([0.875, 0.75, 0.5, 0.375]), np.array([2, 0, 0, 1]))
    assert scores.tolist() == [0.875, 0.375]
    with pytest.raises(nv.InputError, match="cannot suppress them as one"):
        export("deepstream", settings, dataset)
    assert export("ultralytics", Settings(classes="agnostic"), dataset).code


def test_the_indices_of_a_nameless_model_are_right_or_asked_for(data, capsys):
    paths = ["--candidates", data / "dense/yolox", "--truth", data / "dense/instances.json"]
    code = main([*map(str, ["export", "deepstream", *paths, "--only-classes", "bus,truck"])])
    out, err = capsys.readouterr()
    assert "--candidates-names" in err if code else set(deepstream_scores(out)) == {"all", "5", "7"}


def test_functions_take_ids_where_no_index_is_known(in_ultralytics):
    code = export("opencv", Settings(class_score={"b": 0.4}), named(*"abc")).code
    assert in_ultralytics(code)["CLASS_SCORE"] == {3: 0.4}
    assert "ids" in code


def test_settings_that_name_no_class_need_no_index():
    assert deepstream_scores(export("deepstream", Settings(), named(*"abc")).code) == {"all": 0.25}


def test_ultralytics_prefers_the_names_in_the_model(street, in_ultralytics):
    known, unknown = export("ultralytics", TUNED, street), export("ultralytics", TUNED)
    for exported in (known, unknown):
        assert in_ultralytics(exported.code, ["Car", "Person"])["CLASS_SCORE"] == {0: 0.6, 1: 0.4}
    assert in_ultralytics(known.code, "012")["CLASS_SCORE"] == {2: 0.6, 0: 0.4}
    with pytest.raises(ValueError, match=r"no class '(car|person)'"):
        in_ultralytics(unknown.code, "012")
    assert unknown.settings.class_score == TUNED.class_score


@pytest.mark.parametrize("data", ["", "--candidates results.json --truth truth.json"])
def test_the_advice_to_give_the_models_names_works(street, tmp_path, capsys, data):
    results = [{"image_id": 1, "category_id": 1, "bbox": [10, 10, 40, 80], "score": 0.5}]
    (tmp_path / "results.json").write_text(json.dumps(results))
    (tmp_path / "names.txt").write_text("\n".join(MODEL_NAMES))
    command = f"export deepstream --class-score car=0.6,person=0.4 {data}".split()
    main(command)
    flag = capsys.readouterr().err.rpartition("Set ")[2].split()[0]
    assert main([*command, flag, "names.txt"]) == 0
    out, err = capsys.readouterr()
    assert deepstream_scores(out) == {"all": 0.25, "2": 0.6, "0": 0.4}
    assert "not known" not in err + out


@pytest.mark.parametrize("target", TARGETS)
def test_class_names_stay_text_in_any_encoding(target):
    odd = ["a\nraise SystemExit\r[property]", "\"\"\"'''\\", "piéton 猫 {x}\0\u2028=1+1"]
    settings = Settings(class_score={1: 0.1, 3: 0.2, 7: 0.3}, only_classes=[1, 3, 7])
    settings = runnable(target, named(*"ABC"), settings, Scoring(), Goal()).settings
    datasets = (named(*names, indices={1: 0, 3: 1, 7: 2}) for names in (odd, "ABC"))
    code, plain = (export(target, settings, dataset).code for dataset in datasets)
    assert code.isascii()
    assert len(code.splitlines()) == len(plain.splitlines())
    if target == "deepstream":
        assert sections(code) == sections(plain)
    else:
        meaning = ast.dump(ast.parse(plain))
        for letter, name in zip("ABC", odd, strict=True):
            meaning = meaning.replace(f"value={letter!r}", f"value={name!r}")
        assert ast.dump(ast.parse(code)) == meaning
