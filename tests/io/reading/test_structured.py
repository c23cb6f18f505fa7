"""The particulars of JSON, XML and NumPy files."""

import json

import numpy as np
import pytest

import nmsviewer as nv
from nmsviewer.io import load_source
from nmsviewer.model import AmbiguousInput
from tests.io.reading.samples import coco, results, rows_of, said, warned

A, B = [0, 0, 10, 10], [50, 50, 10, 10]


def ap(dataset):
    return nv.evaluate(dataset).metrics["AP"]


def test_annotation_id_zero_counts(write):
    truth = coco([(1, 1, A), (1, 1, B)])
    truth["annotations"][0]["id"] = 0
    dataset = nv.load(
        write("r.json", results((1, 1, A, 0.9), (1, 1, B, 0.8))), write("t.json", truth)
    )
    assert ap(dataset) == pytest.approx(1)


def test_an_object_marked_ignore_counts_as_in_pycocotools(write):
    truth = coco([(1, 1, A), (1, 1, B)], iscrowd=0.0)
    truth["annotations"][1]["ignore"] = 1
    dataset = nv.load(write("r.json", results((1, 1, A, 0.9))), write("t.json", truth))
    assert ap(dataset) == pytest.approx(51 / 101)
    assert "`ignore` is set on 1 object" in said(dataset)


def test_one_folder_gives_its_coco_truth_to_one_side_and_its_results_to_the_other(write):
    write("t.json", coco([(1, 1, A), (1, 1, B)]))
    folder = write("r.json", results((1, 1, A, 0.9))).parent
    dataset = nv.load(folder, folder)
    assert (len(dataset.candidates), len(dataset.truth)) == (1, 2)


def test_area_is_the_files_or_else_the_boxs(write):
    truth = coco([(1, 1, A), (1, 1, B)])
    truth["annotations"][0] |= {"area": 33, "iscrowd": True}
    loaded = nv.load(None, write("t.json", truth)).truth
    assert (loaded.area.tolist(), loaded.crowd.tolist()) == ([33, 100], [True, False])


def test_a_long_list_is_read_whole_whatever_its_strings_hold(write):
    rows = results(*((k % 3, 1, [k, 0, 1, 1], 0.5) for k in range(60)))
    for row in rows[30:]:
        row["note"] = "}, {" * 60
    assert sorted(nv.load(write("r.json", rows)).candidates.boxes[:, 0]) == list(range(60))
    rows[45]["bbox"] = [1, 2]
    dataset = nv.load(write("r.json", rows))
    assert len(dataset.candidates) == 59 and "r.json, item 46" in warned(dataset)


def test_null_is_a_missing_number_and_nan_stays_in_a_name(write):
    names = ["a, NaN, b", '"[Infinity]\\', ": -Infinity }"]
    boxes = [[1, 2, 3, 4]] * 3 + [[None, 2, 3, 4], [None, 2, None, 4]]
    content = {"labels": names + names[:2], "boxes": boxes, "scores": [0.5] * 5}
    dataset = nv.load(write("a.json", content))
    assert dataset.classes.names == tuple(sorted(names))
    assert len(dataset.candidates) == 3 and "2 unusable rows" in warned(dataset)


@pytest.mark.parametrize(("number", "word"), [("NaN", "NaN"), ("-Infinity", "Infinity")])
@pytest.mark.parametrize(
    "text",
    [
        '[{"bbox": [1, 2, 3, 4], "score": 1, "note": "猫猫猫"},\n{"bbox": [1, %s, 3, 4]}]',
        '{"annotations": [\n{"bbox": [1, %s, 3, 4]}]}',
        '{"scores": [1],\n"boxes": [[1,%s, 3, 4]]}',
    ],
)
def test_what_python_writes_for_nan_is_refused_with_its_place(write, text, number, word):
    place = f"line 2, column {14 + number.index(word)}"
    with pytest.raises(nv.InputError, match=f"a.json: {place} has {word}, .* Write null"):
        nv.load(write("a.json", text % number))


def test_only_a_class_without_a_name_is_unnamed(write):
    path = write("a.npz", {"boxes": [[1, 2, 3, 4]] * 2, "scores": [1, 1], "labels": [0, 3]})
    bare, named = nv.load(path), nv.load(path, names=write("n.txt", "0: cat\n3: class 3"))
    assert (bare.classes.names, bare.classes.unnamed) == (("class 0", "class 3"), {0, 3})
    assert (named.classes.names, named.classes.unnamed) == (("cat", "class 3"), set())


def test_bad_json_is_placed_by_line(write):
    with pytest.raises(nv.InputError, match=r"r.json: .*line 3"):
        nv.load(write("r.json", '[\n{"bbox": [1, 2, 3, 4]},\noops]'))


def test_empty_results_miss_everything(write):
    dataset = nv.load(write("r.json", []), write("t.json", coco([(1, 1, A)])))
    assert nv.evaluate(dataset).metrics["fn"] == 1
    assert "no boxes in the candidates" in warned(dataset)


def test_plain_json_for_several_images(write):
    one = {"Boxes": [[1, 2, 3, 4]], "Scores": ["0.5"], "Labels": [7]}
    rows = {"a": [("class 7", 0.5, 1, 2, 3, 4)], "b": []}
    none = {"boxes": [], "scores": []}
    assert rows_of(nv.load(write("m.json", {"a.jpg": one, "b": none})), "candidates") == rows
    listed = [one | {"file_name": "a.jpg"}, none | {"image_id": "b"}]
    assert rows_of(nv.load(write("l.json", listed)), "candidates") == rows


def test_a_list_of_boxes_may_hold_sizes(write):
    path = write("a.npz", {"boxes": [[50, 60, 5, 6]], "scores": [0.5]})
    with pytest.raises(nv.InputError, match="candidates_columns="):
        nv.load(path)
    assert nv.load(path, candidates_columns="x y w h").candidates.boxes.tolist() == [
        [50, 60, 55, 66]
    ]


def test_labelme_shapes(write):
    shapes = {
        "rectangle": [[60, 10], [20, 40]],
        "polygon": [[1, 5], [9, 2], [4, 8]],
        "circle": [[10, 10], [13, 14]],
        "point": [[1, 1]],
    }
    listed = [{"label": "cat", "shape_type": k, "points": points} for k, points in shapes.items()]
    dataset = nv.load(None, write("a.json", {"shapes": listed}))
    assert dataset.truth.boxes.tolist() == [[20, 10, 60, 40], [1, 2, 9, 8], [5, 5, 15, 15]]
    assert dataset.truth.area[0] == 1200
    assert "left out (1)" in said(dataset)


def test_voc_is_read_as_written_and_without_parts(write):
    box = "<bndbox><xmin>{}</xmin><ymin>0</ymin><xmax>10</xmax><ymax>10,5</ymax></bndbox>"
    text = (
        '<?xml version="1.0" encoding="utf-8"?>\r\n<Annotation><object><name> person </name>'
        f"<part><name>head</name>{box.format(4)}</part><difficult>1</difficult>{box.format(0)}"
        "</object></Annotation>"
    )
    dataset = nv.load(None, write("a.xml", text.encode("utf-16")))
    assert rows_of(dataset, "truth") == {"a": [("person", 0, 0, 10, 10.5)]}
    assert dataset.truth.difficult.tolist() == [True]


def test_cvat_polygons_and_tracks(write):
    box = 'xtl="10" ytl="20" xbr="50" ybr="40"'
    text = f"""<annotations><image name="a.jpg"><tag label="day"/>
        <box label="x" {box} rotation="90"/><ellipse label="x" cx="9" cy="9" rx="4" ry="2"/>
        <polygon label="x" points="1,5;9,2;4,8"/><points label="x" points="1,1"/></image>
        <track label="y"><box frame="3" {box} outside="0"/><box frame="4" {box} outside="1"/>
        </track></annotations>"""
    assert rows_of(nv.load(None, write("t.xml", text)), "truth") == {
        "a": [("x", 20, 10, 40, 50), ("x", 5, 7, 13, 11), ("x", 1, 2, 9, 8)],
        "frame_000003": [("y", 10, 20, 50, 40)],
        "frame_000004": [],
    }


def test_cvat_lists_the_frames_that_no_track_visits(write):
    text = """<annotations><meta><task><size>4</size><start_frame>10</start_frame>
        <stop_frame>25</stop_frame><frame_filter>step=5</frame_filter></task></meta>
        <track id="7" label="y"><box frame="15" xtl="1" ytl="2" xbr="5" ybr="4"/></track>
        </annotations>"""
    dataset = nv.load(None, write("t.xml", text))
    assert [i.name for i in dataset.images] == [f"frame_0000{k}" for k in (10, 15, 20, 25)]
    assert dataset.truth.tracks.tolist() == [7]


def test_cvats_coco_has_its_rotation_applied(write):
    truth = coco([(1, 1, [50, 90, 100, 20])], attributes={"occluded": False, "rotation": 90.0})
    assert nv.load(None, write("t.json", truth)).truth.boxes.tolist() == [[90, 50, 110, 150]]


def test_labelme_groups_are_one_object(write):
    parts = [("sofa", 0, 10), ("cat", 0, 20), ("sofa", 0, 150), ("sofa", 1, 30), ("sofa", None, 40)]
    shapes = [
        {"label": label, "group_id": group, "points": [[x, 10], [x + 40, 10], [x, 90]]}
        for label, group, x in [*parts, ("__ignore__", None, 60)]
    ]
    assert rows_of(nv.load(None, write("a.json", {"shapes": shapes})), "truth")["a"] == [
        ("sofa", 10, 10, 190, 90),
        ("cat", 20, 10, 60, 90),
        ("sofa", 30, 10, 70, 90),
        ("sofa", 40, 10, 80, 90),
    ]


def test_voc_corners_are_put_in_order(write):
    box = "<bndbox><xmin>60</xmin><ymin>10</ymin><xmax>20</xmax><ymax>40</ymax></bndbox>"
    dataset = nv.load(None, write("a.xml", f"<annotation><object>{box}</object></annotation>"))
    assert dataset.truth.boxes.tolist() == [[20, 10, 60, 40]]
    assert "a.xml, object 1" in said(dataset)


@pytest.mark.parametrize("dtype", ["<f2", ">f4", "<f8"])
@pytest.mark.parametrize("order", ["C", "F"])
def test_npy_reads_as_numpy_wrote_it(write, dtype, order):
    rows = np.array([[1, 2, 30, 40, 0.5], [5, 6, 70, 80, 0.25]], dtype, order=order)
    found = nv.load(write("a.npy", rows)).candidates
    assert np.array_equal(np.column_stack([found.boxes, found.scores]), rows)


def test_compressed_npz_and_empty_files(write, tmp_path):
    write("c/b.npz", {"boxes": [], "scores": [], "labels": []})
    np.savez_compressed(tmp_path / "c/a.npz", boxes=[[0.1, 2, 3, 4]], scores=[1], labels=[5.0])
    dataset = nv.load(tmp_path / "c")
    assert rows_of(dataset, "candidates") == {"a": [("class 5", 1, 0.1, 2, 3, 4)], "b": []}
    assert dataset.candidates.xywh[0, 0] == 0.1


@pytest.mark.parametrize(
    ("arrays", "cause"),
    [
        ({"boxes": np.ones((2, 3)), "scores": [1, 1]}, "boxes must be N x 4"),
        ({"boxes": np.ones((2, 4)), "scores": [1]}, "2 boxes, but scores"),
        ({"first": [1], "second": [2]}, "expected boxes, scores and labels, but has first, second"),
        ({"boxes": np.array([{}]), "scores": [1]}, "Pickled objects are never loaded"),
    ],
)
def test_wrong_arrays_are_named(write, arrays, cause):
    with pytest.raises(nv.InputError, match=f"a.npz.*{cause}"):
        nv.load(write("a.npz", arrays))


def test_end_to_end_output_leaves_its_letterbox(write):
    path = write("a.npy", np.float32([[[64, 192, 128, 256, 0.5, 3], [0, 0, 0, 0, 0, 0]]]))
    with pytest.raises(nv.InputError, match=r"a.npy.*input_size="):
        nv.load(path, image_size=(320, 160), head="end-to-end")
    dataset = nv.load(path, image_size=(320, 160), head="end-to-end", input_size=640)
    assert rows_of(dataset, "candidates") == {"a": [("class 3", 0.5, 32, 16, 64, 48)]}


def test_a_tensor_that_fits_several_heads_is_the_users_choice(write):
    path = write("a.npy", np.float32([[[100, 300, 40, 50, 0.5, 0.5, 0]] * 9]))
    with pytest.raises(AmbiguousInput, match="head=") as question:
        nv.load(path, image_size=(640, 320), input_size=640)
    tops = {load_source(r.source).candidates.boxes[0, 1] for r in question.value.readings}
    assert tops == {275, 275 - 160}  # padded below, or above and below


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("n.txt", "\ufeffno\r\n\r\n20 mph\r\n"),
        ("n.txt", "1: 20 mph\n0: no\n"),
        ("data.yaml", "nc: 2\nnames: [no, '20 mph']"),
        ("data.yaml", "names:\n  1: 20 mph\n  0: no\n"),
        ("n.json", '{"0": "no", "1": "20 mph"}'),
        ("n.json", json.dumps(coco([], categories={9: "20 mph", 4: "no"}))),
    ],
)
def test_files_of_names(write, name, text):
    labels = write("a.txt", "1 0.5 0.5 0.2 0.2")
    dataset = nv.load(None, labels, names=write(name, text), image_size=9)
    assert dataset.classes.names == ("no", "20 mph")
    assert dataset.truth.labels.tolist() == [1]


ONE_BOX = {"boxes": [[0, 0, 9, 9]], "scores": [0.9], "labels": [1]}


@pytest.mark.parametrize("name", ["a.npz", "a.json"])
def test_names_are_a_list_of_classes_only_beside_indices(write, name):
    beside_ids = nv.load(write(name, ONE_BOX | {"names": ["cat", "dog"]}))
    assert beside_ids.classes.names == ("class 1",)
    assert "label_kind" in said(beside_ids)
    indexed = nv.load(write(name, ONE_BOX | {"names": ["cat", "dog"], "label_kind": "Index"}))
    assert rows_of(indexed, "candidates")["a"][0][0] == "dog"


def test_an_unknown_label_kind_is_refused(write):
    with pytest.raises(nv.InputError, match=r"a\.npz: label_kind must be .* not 'indices'"):
        nv.load(write("a.npz", ONE_BOX | {"label_kind": "indices"}))
