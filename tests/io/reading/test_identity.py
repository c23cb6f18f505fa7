"""A class and an image stay themselves, whatever their numbers look like."""

import numpy as np
import pytest

import nmsviewer as nv
from nmsviewer.io import discover, load_source
from nmsviewer.io.common.files import Decoder
from nmsviewer.io.common.raw_boxes import NO_LABEL, ImageRef, RawBoxes
from nmsviewer.io.loading.build import build_dataset
from nmsviewer.io.loading.image_index import ImageIndex
from nmsviewer.io.loading.match_images import match_images
from nmsviewer.model import Source
from nmsviewer.runtime.task import Cancelled, Task
from tests.io.reading.samples import coco, results, said, warned

SPOTS = [[10, 10, 20, 20], [40, 40, 20, 20], [70, 70, 20, 20]]
YOLO = ["0.2 0.2 0.2 0.2", "0.5 0.5 0.2 0.2", "0.8 0.8 0.2 0.2"]
PETS = {1: "cat", 2: "dog", 3: "bird"}
SCORED = {"candidates_columns": "class cx cy w h score"}
HEADER = "image,class,score,x,y,w,h\n"


def counts(dataset):
    metrics = nv.evaluate(dataset, nv.Settings(method="none", score=0)).metrics
    return metrics["tp"], metrics["fp"], metrics["fn"]


def indices(dataset):
    known = dataset.classes.by_id.values()
    return {c.name or c.id: c.model_index for c in known if c.model_index is not None}


def codes(dataset):
    return {notice.code for notice in dataset.notices}


def yolo(*labels, score=""):
    return "".join(f"{label} {box} {score}\n" for label, box in zip(labels, YOLO, strict=False))


def found(*labels):
    return results(*((1, label, box, 0.9) for label, box in zip(labels, SPOTS, strict=False)))


@pytest.fixture
def pets(write):
    return write("t.json", coco([(1, id, SPOTS[id - 1]) for id in PETS], categories=PETS))


def test_an_npz_tells_its_models_indices(write, pets):
    arrays = {"boxes": [[10, 10, 30, 30]], "scores": [0.9], "labels": [2], "label_kind": "index"}
    dataset = nv.load(write("1.npz", arrays | {"names": ["bird", "fox", "cat"]}), pets)
    assert indices(dataset) == {"bird": 0, "cat": 2} and counts(dataset) == (1, 0, 2)


def test_yolo_text_tells_them_too(write, pets):
    candidates = write("1.txt", yolo(0, 1, score=0.9))
    assert indices(nv.load(candidates, pets, **SCORED)) == {"cat": 0, "dog": 1, "bird": 2}
    assert indices(nv.load(candidates, image_size=100, **SCORED)) == {0: 0, 1: 1}


@pytest.mark.parametrize("option", ["names", "candidates_names"])
def test_category_ids_tell_none_until_the_models_classes_are_listed(write, pets, option):
    candidates = write("r.json", found(1, 2, 3))
    assert indices(nv.load(candidates, pets)) == {}
    dataset = nv.load(candidates, pets, **{option: write("n.txt", "bird\ncat\ndog")})
    assert indices(dataset) == {"bird": 0, "cat": 1, "dog": 2} and counts(dataset) == (3, 0, 0)


def test_a_list_that_lacks_a_detected_class_is_not_the_models(write, pets):
    candidates = write("r.csv", HEADER + "1.jpg,cat,0.9,10,10,20,20\n1.jpg,dog,0.9,40,40,20,20")
    assert indices(nv.load(candidates, pets, names=write("n.txt", "bird\ncat"))) == {}


def test_a_name_pairs_with_the_twin_that_has_objects(write):
    truth = write("t.json", coco([(1, 1, SPOTS[0])], categories={0: "cup", 1: "cup"}))
    assert counts(nv.load(write("r.csv", HEADER + "1.jpg,cup,0.9,10,10,20,20"), truth)) == (1, 0, 0)
    dataset = nv.load(
        write("1.txt", yolo(0, score=0.9)), truth, names=write("n.txt", "cup"), **SCORED
    )
    assert counts(dataset) == (1, 0, 0) and dataset.classes.model_index == {1: 0}


@pytest.mark.parametrize("place", ["export/classes.txt", "export/labels/classes.txt"])
def test_the_truth_keeps_its_own_order(write, tmp_path, place):
    write(place, "apple\nkiwi\npear")
    write("export/labels/a.txt", yolo(0, 1, 2))
    write("export/images/a.png", (100, 100))
    candidates = write("predict/a.txt", yolo(2, 0, 1, score=0.9)).parent
    given = Source(candidates=candidates, names=write("model.yaml", "names: [kiwi, pear, apple]"))
    dataset = load_source(discover([tmp_path / "export"], given=given))
    assert counts(dataset) == (3, 0, 0)
    assert indices(dataset) == {"kiwi": 0, "pear": 1, "apple": 2}


def test_a_labelling_tools_order_is_not_the_models(write, tmp_path):
    write("classes.txt", "apple\nkiwi")
    write("labels/a.txt", yolo(1))
    write("images/a.png", (100, 100))
    write("found.csv", HEADER + "a.png,kiwi,0.9,10,10,20,20")
    dataset = load_source(discover([tmp_path]))
    assert counts(dataset) == (1, 0, 0) and indices(dataset) == {}


def test_each_side_may_have_its_own_names(write):
    dataset = nv.load(
        write("c/a.txt", yolo(1, 0, score=0.9)),
        write("t/a.txt", yolo(0, 1)),
        candidates_names=write("model.txt", "dog\ncat"),
        truth_names=write("labels.txt", "cat\ndog"),
        image_size=100,
        **SCORED,
    )
    assert counts(dataset) == (2, 0, 0) and indices(dataset) == {"dog": 0, "cat": 1}


@pytest.mark.parametrize(("labels", "shifted"), [((1, 2), True), ((0, 1), False)])
def test_the_objects_tell_whether_ids_count_from_one(write, labels, shifted):
    names = write("data.yaml", "names: [cat, dog, bird]")
    truth = write("labels/1.txt", yolo(0, 1)).parent
    dataset = nv.load(write("r.json", found(*labels)), truth, names=names, image_size=100)
    assert counts(dataset) == (2, 0, 0) and ("classes_renumbered" in codes(dataset)) == shifted
    assert indices(dataset) == {}  # ids may come from a model of any order


def test_barcodes_are_names(write):
    rows = "a.jpg,4006381333931,0.9,10,10,20,20\na.jpg,{},0.9,40,40,20,20"
    candidates = write("c.csv", HEADER + rows.format("0012345678905"))
    dataset = nv.load(candidates, write("t.csv", HEADER + rows.format("4006381333932")))
    assert dataset.classes.find("0012345678905") and counts(dataset) == (1, 0, 1)


def test_open_images_opens_as_it_comes(write, tmp_path):
    rows = "ImageID,LabelName,{},XMin,XMax,YMin,YMax\n00e1,/m/0cmf2,{},0.1,0.5,0.2,0.8\n"
    write("validation-annotations-bbox.csv", rows.format("Confidence", 1))
    write("out.csv", rows.format("Score", 0.9))
    write("class-descriptions-boxable.csv", "/m/02wbm,Food\n/m/0cmf2,Airplane\n")
    write("images/00e1.jpg", (100, 100))
    dataset = load_source(discover([tmp_path]))
    assert dataset.source.candidates.name == "out.csv" and counts(dataset) == (1, 0, 0)
    assert dataset.classes.names == ("Airplane",) and indices(dataset) == {}


@pytest.mark.parametrize("header", [HEADER, ""])
@pytest.mark.parametrize(
    "ids",
    [
        ["b6ab77fd7", "34e210500", "7215e4093"],
        ["1e3", "1000", "01000"],
        ["1.1", "1.10", "1.100"],
        ["inf", "nan", "Infinity"],
        ["12345678901234567890", "12345678901234567891", "7"],
        ["a.jpg", "a.png", "b/a.png"],
    ],
)
def test_images_never_merge(write, ids, header):
    rows = [f"{id},cat,0.9,{k}0,10,9,9\n" for k, id in enumerate(ids, 1)]
    columns = None if header else "image class score x y w h"
    files = write("c.csv", header + "".join(rows)), write("t.csv", header + "".join(rows[::-1]))
    dataset = nv.load(*files, candidates_columns=columns, truth_columns=columns)
    assert sorted(info.name for info in dataset.images) == sorted(ids)
    assert len({info.id for info in dataset.images}) == 3 and counts(dataset) == (3, 0, 0)


def test_an_id_far_down_a_long_file_stays_text(write):
    rows = "7,cat,0.9,10,10,20,20\n" * 60_000 + "7e0,cat,0.9,1,1,9,9\n007,cat,0.9,1,1,9,9\n"
    assert {i.name for i in nv.load(write("c.csv", HEADER + rows)).images} == {"7", "7e0", "007"}


def test_another_folder_is_another_image(write):
    rows = HEADER + "left/1.jpg,cat,0.9,10,10,20,20\n{}/2.jpg,cat,0.9,10,10,20,20"
    dataset = nv.load(
        write("c.csv", rows.format("right")),
        write("t.csv", rows.format("left")),
        unlabelled="empty",
    )
    assert len(dataset) == 3 and counts(dataset) == (1, 1, 1)


def test_a_stem_of_two_photos_is_warned_of_and_the_remedy_works(write):
    write("images/a.jpg", (100, 100))
    images = write("images/a.png", (100, 100)).parent
    labels = write("one/a.txt", yolo(0)).parent
    assert "shared_stem" in codes(nv.load(None, labels, images, image_size=100))
    dataset = nv.load(None, write("two/a.png.txt", yolo(0)).parent, images)
    assert [len(dataset.image(k).truth) for k in range(2)] == [0, 1]


@pytest.mark.parametrize("renamed", ["3fa9c2d1-yard_1.jpg", f"yard_1_jpg.rf.{'0a' * 16}.jpg"])
def test_images_pair_past_what_a_labelling_tool_added(write, renamed):
    truth = coco([(1, 1, SPOTS[0])], images=(1, 2))
    truth["images"][0]["file_name"] = renamed
    candidates = write("c.csv", HEADER + "yard_1.jpg,cat,0.9,10,10,20,20")
    assert counts(nv.load(candidates, write("t.json", truth))) == (1, 0, 0)


@pytest.mark.parametrize("tile", ["7_0_1_500_0_1000_500", "7_0_0_512_512", "7__1__0___824"])
def test_tiles_are_called_tiles(write, tile):
    images = write("images/7.png", (100, 100)).parent
    with pytest.raises(nv.InputError, match="look like tiles"):
        nv.load(write(f"predict/{tile}.txt", yolo(0, score=0.9)).parent, None, images, **SCORED)


def test_images_are_measured_for_scoring(write):
    table = write("t.csv", HEADER + "a.png,cat,0.9,10,10,20,20")
    assert nv.load(table, table, write("i/a.png", (64, 48)).parent).images[0].size == (64, 48)


def test_regions_tracks_and_ignore_if_unmatched_classes_reach_the_dataset():
    refs = [ImageRef("b", exhaustive=frozenset({7})), ImageRef("a")]
    boxes = np.array([[0, 0, 9, 9], [50, 50, 90, 90], [0, 0, 9, 9]], float)
    truth = RawBoxes(
        refs,
        np.array([0, 1, 1]),
        boxes,
        labels=np.array([7, NO_LABEL, 3]),
        any_class=np.array([False, True, False]),
        tracks=np.array([11, -1, 12]),
        visibility=np.array([0.5, np.nan, 1]),
    )
    candidates = RawBoxes(
        [ImageRef("a"), ImageRef("b")],
        np.array([0, 0, 1, 1]),
        np.full((4, 4), [60.0, 60, 70, 70]),
        scores=np.array([0.9, 0.8, 0.2, 0.7]),
        labels=np.array([7, 9, 7, 3]),
    )
    images = ImageIndex(None, None, Decoder())
    truth = match_images(truth, "truth", images, None)
    candidates = match_images(candidates, "candidates", images, truth)
    dataset = build_dataset(images, {"truth": truth, "candidates": candidates}, {}, None)
    assert [dataset.classes.ids[label] for label in dataset.truth.labels] == [3, 7, 9, 7]
    assert dataset.truth.crowd.tolist() == [False, True, True, False]
    assert dataset.truth.tracks.tolist() == [12, -1, -1, 11]
    assert dataset.truth.visibility[[0, 3]].tolist() == [1, 0.5]
    assert dataset.candidates.ignore_if_unmatched.tolist() == [False, False, True, False]
    assert counts(dataset) == (0, 1, 2)


def test_a_scan_names_what_it_passes_over(write, tmp_path):
    write("labels.json", {"of": "an unknown tool"})
    with pytest.raises(nv.InputError, match=r"No boxes were recognised in labels\.json"):
        discover([tmp_path])
    write("found.csv", HEADER + "a.png,kiwi,0.9,10,10,20,20")
    write("boxes.pkl", "")
    assert "Passed over 2 paths: boxes.pkl, labels.json" in warned(
        load_source(discover([tmp_path]))
    )
    assert "Passed over" not in said(nv.load(tmp_path / "found.csv"))


def test_a_folder_asks_which_model(write, tmp_path):
    for name in ("gt", "gt-small"):
        write(f"{name}.json", coco([(1, 1, SPOTS[0])]))
    for name in ("large", "nano", "nano-small"):
        write(f"{name}.json", found(1))
    with pytest.raises(nv.InputError, match="more than one model") as raised:
        discover([tmp_path])
    pairs = [(r.source.candidates.stem, r.source.truth.stem) for r in raised.value.readings]
    assert sorted(pairs) == [("large", "gt"), ("nano", "gt"), ("nano-small", "gt-small")]
    assert {option.name for option in raised.value.advice.options} == {"candidates"}


def test_thousands_of_classes_keep_their_places(write):
    categories = {3 * k + 1: f"kind {k}" for k in range(20_000)}
    truth = coco([(1, id, SPOTS[0]) for id in list(categories)[-5:]], categories=categories)
    arrays = {"boxes": np.tile([10, 10, 30, 30], (20_000, 1)), "scores": np.full(20_000, 0.9)}
    candidates = write("1.npz", arrays | {"labels": np.arange(20_000), "label_kind": "index"})
    dataset = nv.load(candidates, write("t.json", truth))
    assert dataset.classes.model_index == {id: k for k, id in enumerate(categories)}


def test_loading_can_be_cancelled_once_the_files_are_read(write, pets):
    def cancel_at_the_last_step(what, done, total):
        if what == "Measuring images":
            task.cancel()

    with Task(cancel_at_the_last_step) as task, pytest.raises(Cancelled):
        nv.load(write("r.json", found(1, 2)), pets)
