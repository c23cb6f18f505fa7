"""Classes pair rightly, or there are no figures."""

import json

import numpy as np
import pytest

import nmsviewer as nv
from nmsviewer.evaluation.align import align
from nmsviewer.io import load_source
from nmsviewer.io.loading.numbering import COCO_IDS, COCO_NAMES, VOC_NAMES
from nmsviewer.model import AmbiguousInput
from tests.io.reading.samples import coco, results

STREET = {1: "person", 2: "bicycle", 3: "car", 6: "bus", 8: "truck"}
IN_COCO = {1: 0, 2: 1, 3: 2, 6: 5, 8: 7}


def spot(k):
    return [20 * k, 10, 15, 15]


def truth_of(write, ids, categories):
    objects = [(1, id, spot(k)) for k, id in enumerate(ids)]
    return write("t.json", coco(objects, categories=categories))


def model_of(write, labels, **more):
    boxes = [[20 * k, 10, 20 * k + 15, 25] for k in range(len(labels))]
    return write("1.npz", {"boxes": boxes, "scores": [0.9] * len(labels), "labels": labels} | more)


def table_of(write, file, names, score=""):
    rows = [f"1.jpg,{name},{20 * k},10,15,15{score}" for k, name in enumerate(names)]
    return write(file, "\n".join([f"image,class,x,y,w,h{score and ',score'}", *rows]))


def counts(dataset, **settings):
    metrics = nv.evaluate(dataset, nv.Settings(**settings), clip=False).metrics
    return metrics["tp"], metrics["fp"], metrics["fn"]


def heading(dataset):
    return "; ".join(notice.heading for notice in dataset.notices if notice.heading)


@pytest.mark.parametrize("step", [-1, 1])
@pytest.mark.parametrize("spare", [{}, {0: "none", 4: "fox"}])
def test_ids_off_by_one_are_shifted(write, step, spare):
    ids = [1, 2, 3] * 3
    truth = truth_of(write, ids, {1: "ant", 2: "bee", 3: "fly"} | spare)
    dataset = nv.load(model_of(write, [id + step for id in ids]), truth)
    assert counts(dataset) == (9, 0, 0) and "in the candidates" in heading(dataset)


def test_one_mistaken_class_is_no_shift(write):
    truth = truth_of(write, [1] * 6, {1: "sheep", 2: "cow"})
    dataset = nv.load(model_of(write, [2] * 6 + [1]), truth)
    assert counts(dataset) == (0, 7, 6) and not heading(dataset)


@pytest.mark.parametrize("others", [[], [4, 79]])
@pytest.mark.parametrize("kind", ["index", "id"])
def test_a_nameless_coco_model_meets_a_few_of_its_classes(write, others, kind):
    ids = [*STREET] * 3
    labels = [IN_COCO[id] for id in ids] + others
    dataset = nv.load(model_of(write, labels, label_kind=kind), truth_of(write, ids, STREET))
    assert counts(dataset) == (15, 0, 0) and "COCO's 80 classes" in heading(dataset)
    assert {id: dataset.classes.model_index[id] for id in STREET} == IN_COCO


def test_an_index_that_two_numberings_give_differently_is_unknown(write):
    model = model_of(write, [0, 1, 2], label_kind="index")
    dataset = nv.load(model, truth_of(write, [1, 2, 3], STREET))
    assert counts(dataset) == (3, 0, 0) and dataset.classes.model_index == {1: 0, 2: 1, 3: 2}


def test_category_ids_tell_no_index_until_the_models_classes_are_named(write):
    files = model_of(write, [6, 8]), truth_of(write, [6, 8], STREET)
    assert nv.load(*files).classes.model_index == {}
    named = nv.load(*files, candidates_names=write("n.txt", "\n".join(COCO_NAMES)))
    assert named.classes.model_index == IN_COCO


def test_vocs_names_pair_with_cocos_both_ways(write):
    voc, in_coco = ["sofa", "motorbike", "tvmonitor"], ["couch", "motorcycle", "tv"]
    labels = [VOC_NAMES.index(name) for name in voc]
    model = model_of(write, labels, label_kind="index", names=VOC_NAMES)
    dataset = nv.load(model, table_of(write, "t.csv", in_coco))
    assert counts(dataset) == (3, 0, 0) and "sofa as couch" in heading(dataset)
    assert counts(dataset, only_classes=["sofa"]) == counts(dataset, only_classes=["couch"])
    [own] = dataset.classes.model_classes(dataset.classes.find("couch")[0])
    assert (own.name, own.model_index) == ("sofa", 17)
    files = table_of(write, "c.csv", in_coco, ",0.9"), table_of(write, "t.csv", voc)
    assert counts(nv.load(*files)) == (3, 0, 0)


PEOPLE = {
    "coco": lambda write: truth_of(write, [1] * 20, {1: "person"}),
    "names": lambda write: table_of(write, "t.csv", ["person"] * 20),
    "numbers": lambda write: table_of(write, "t.csv", [0] * 20),
    "yolo": lambda write: (
        (
            write(
                "t/1.txt", "".join(f"0 {k / 50 + 0.0075} 0.0175 0.015 0.015\n" for k in range(20))
            )
        ).parent
    ),
    "no classes": lambda write: write(
        "t.csv", "image,x,y,w,h\n" + "".join(f"1.jpg,{20 * k},10,15,15\n" for k in range(20))
    ),
}


@pytest.mark.parametrize("truth", PEOPLE)
@pytest.mark.parametrize("names", [{}, {"names": COCO_NAMES}], ids=["nameless", "named"])
def test_only_people_count_on_a_truth_of_people(write, truth, names):
    model = model_of(write, [0] * 20 + [2, 56, 79], label_kind="index", **names)
    assert counts(nv.load(model, PEOPLE[truth](write), image_size=1000)) == (20, 0, 0)


def test_a_declared_class_with_no_objects_still_gives_false_positives(write):
    assert counts(nv.load(model_of(write, [1, 3, 70]), truth_of(write, [1], STREET))) == (1, 1, 0)


def test_a_numbering_that_nothing_proves_is_a_question(write):
    categories = {1: "ant", 2: "bee", 3: "fly", 4: "moth"}
    ids = [1, 2, 3, 4] * 6
    files = model_of(write, [1, 4, 2, 3] * 6), truth_of(write, ids, categories)
    with pytest.raises(nv.InputError, match="candidates_names=") as raised:
        nv.load(*files)
    assert raised.value.code == "classes_disagree"
    names = write("n.txt", "1: ant\n2: fly\n3: moth\n4: bee")
    assert counts(nv.load(*files, candidates_names=names)) == (24, 0, 0)
    assert counts(nv.load(*files, class_map={2: 2, 3: 3, 4: 4})) == (6, 18, 18)


def test_a_weak_model_is_scored(write):
    ids, labels = np.random.default_rng(0).integers(1, 9, (2, 150)).tolist()
    truth = truth_of(write, ids, {id: f"kind{id}" for id in range(1, 9)})
    right = sum(a == b for a, b in zip(ids, labels, strict=True))
    assert counts(nv.load(model_of(write, labels), truth))[0] == right


@pytest.mark.parametrize(
    ("truth", "found", "apart"),
    [
        (["pedestrian", "people", "car"], ["person", "person", "car"], 3),
        (["cat", "Cat"], ["cat", "cat"], 3),
        (["pedestrian"], ["person"], 0),
    ],
)
def test_one_class_under_two_names_is_a_question_with_both_answers(write, truth, found, apart):
    files = table_of(write, "c.csv", found * 3, ",0.9"), table_of(write, "t.csv", truth * 3)
    with pytest.raises(AmbiguousInput, match="class_map=") as raised:
        nv.load(*files)
    answers = [counts(load_source(reading.source))[0] for reading in raised.value.readings]
    assert answers == [3 * len(truth), apart]


def test_names_that_pair_with_nothing_offer_an_encoding(write):
    write("labels/classes.txt", "貓\n狗\n".encode("cp950"))
    truth = write("labels/1.txt", "0 0.075 0.175 0.15 0.15\n1 0.275 0.175 0.15 0.15").parent
    found = table_of(write, "c.csv", "貓狗", ",0.9")
    with pytest.raises(AmbiguousInput, match="encoding="):
        nv.load(found, truth, image_size=100)
    assert counts(nv.load(found, truth, image_size=100, encoding="cp950")) == (2, 0, 0)


def test_a_merged_class_is_found_and_saved_by_any_members_name(write):
    model = model_of(write, [0, 1, 2], label_kind="index", names=["car", "van", "bus"])
    dataset = nv.load(model, truth_of(write, [3, 3, 6], STREET), class_map={"van": "car"})
    assert counts(dataset) == (3, 0, 0) and counts(dataset, class_score={"van": 0.95}) == (1, 0, 2)
    assert [own.model_index for own in dataset.classes.model_classes(3)] == [0, 1]
    saved = nv.Settings(only_classes=["van"]).with_records(dataset.classes)
    assert saved.only_classes == (dataset.classes.by_id[3],)


def test_coco_ids_meet_yolo_labels_with_no_names(write):
    labels = [0, 15, 56, 79] * 2
    rows = (f"{label} {k / 50 + 0.0075} 0.0175 0.015 0.015\n" for k, label in enumerate(labels))
    found = results(*((1, COCO_IDS[label], spot(k), 0.9) for k, label in enumerate(labels)))
    files = write("r.json", found), write("t/1.txt", "".join(rows)).parent
    assert counts(nv.load(*files, image_size=1000)) == (8, 0, 0)


def test_the_lists_are_cocos_own(data):
    categories = json.loads((data / "coco/instances.json").read_text())["categories"]
    assert {c["id"]: c["name"] for c in categories} == dict(zip(COCO_IDS, COCO_NAMES, strict=True))


def test_real_candidates_score_alike_however_their_classes_are_written(data):
    folder, truth = data / "coco/yolov8n", data / "coco/instances.json"
    right = nv.evaluate(nv.load(folder, truth)).metrics["AP"]
    images = {path.stem: dict(np.load(path)) for path in folder.glob("*.npz")}
    for renumber in (lambda ids: ids + 1, lambda ids: np.searchsorted(COCO_IDS, ids)):
        arrays = {stem: one | {"labels": renumber(one["labels"])} for stem, one in images.items()}
        assert nv.evaluate(nv.load(arrays, truth)).metrics["AP"] == right


def test_two_models_are_compared_on_the_images_that_both_were_run_on(data):
    models = ("dense/yolov8n", "tiles/visdrone")
    pair = align(*(nv.load(data / model, data / "dense/instances.json") for model in models))
    assert [(len(one), len(one.not_run)) for one in pair] == [(13, 2), (13, 2)]
    whole, tiled = (nv.evaluate(one, nv.Settings(only_classes=["car"])) for one in pair)
    assert tiled.metrics["F1"] > whole.metrics["F1"]


def test_cocos_ids_are_not_taken_for_visdrones(data, write):
    files = data / "dense/yolox", data / "dense/annotations"
    with pytest.raises(AmbiguousInput, match="number their classes differently"):
        nv.load(*files)
    lines = (f"{id}: {name}" for id, name in zip(COCO_IDS, COCO_NAMES, strict=True))
    with pytest.raises(AmbiguousInput, match="pedestrian") as raised:
        nv.load(*files, candidates_names=write("n.txt", "\n".join(lines)))
    classes = load_source(raised.value.readings[0].source).classes
    assert classes.find("person") == [1] and classes.model_index[classes.find("bus")[0]] == 5


def test_an_ordinary_data_yaml_has_no_notes(write):
    write("images/val/1.png", (100, 100))
    write("labels/val/1.txt", "1 0.075 0.175 0.15 0.15")
    truth = write("data.yaml", "val: images/val\nnames: [cat, dog]")
    dataset = nv.load(model_of(write, [1], label_kind="index", names=["cat", "dog"]), truth)
    assert counts(dataset) == (1, 0, 0) and not dataset.notices
