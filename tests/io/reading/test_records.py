"""The formats that list records, and annotations that cannot be used."""

import json
from contextlib import suppress
from random import Random

import pytest

import nmsviewer as nv
from nmsviewer.io import discover, load_source
from nmsviewer.model import AmbiguousInput
from tests.io.reading.samples import coco, results, rows_of, warned

CORNERS = {"x1": 10, "y1": 20, "x2": 40, "y2": 60}
SIZES = {"x": 10, "y": 20, "width": 30, "height": 40}
CENTRE = {"center_x": 0.25, "center_y": 0.4, "width": 0.3, "height": 0.4}
STUDIO = {"original_width": 200, "original_height": 100}
PERCENT = SIZES | {"x": 5, "width": 15, "rotation": 0, "rectanglelabels": ["cup"]}
REGION = {"shape_attributes": SIZES | {"name": "rect"}, "region_attributes": {"kind": "cup"}}
VIA = {"a.jpg9": {"filename": "a.jpg", "regions": [REGION]}}
RESULT = [STUDIO | {"from_name": "label", "value": PERCENT}]
TASK = {"data": {"image": "/data/upload/1/a.jpg"}}
APART = [
    STUDIO | {"id": "r", "from_name": "box", "value": SIZES | {"x": 5, "width": 15}},
    {"id": "r", "from_name": "label", "value": {"labels": ["cup"]}},
]
CUP = {"category": "cup", "box2d": CORNERS}
LANE = {"category": "lane", "poly2d": []}

TRUTH = {
    "bdd100k": [{"name": "a.jpg", "labels": [CUP, LANE]}],
    "bdd100k, by image": {"name": "a", "frames": [{"objects": [CUP]}]},
    "scalabel": {"frames": [{"name": "a.jpg", "labels": [CUP]}]},
    "label studio": [TASK | {"annotations": [{"result": RESULT}] * 2}],
    "label studio, labels apart": [TASK | {"annotations": [{"result": APART}]}],
    "label studio, min": [{"image": "/data/local-files/?d=a.jpg", "label": [STUDIO | PERCENT]}],
    "via 2": VIA,
    "via 1": {"a.jpg9": {"filename": "a.jpg", "regions": {"0": REGION}}},
    "via project": {"_via_settings": {}, "_via_img_metadata": VIA},
    "create ml": [
        {
            "image": "a.jpg",
            "annotations": [{"label": "cup", "coordinates": SIZES | {"x": 25, "y": 40}}],
        }
    ],
    "hugging face": {
        "file_name": "a.jpg",
        "objects": {"bbox": [[10, 20, 30, 40]], "category": ["cup"]},
    },
    "flat": [{"filename": "a.jpg", "class": "cup"} | CORNERS],
}
FOUND = {"class_id": 0, "name": "cup", "confidence": 0.5}
CANDIDATES = {
    "bdd100k": [{"name": "a.jpg", "category": "cup", "score": 0.5, "box2d": [10, 20, 40, 60]}],
    "label studio": [TASK | {"annotations": [], "predictions": [{"score": 0.5, "result": RESULT}]}],
    "darknet": [
        {"frame_id": 1, "filename": "a.jpg", "objects": [FOUND | {"relative_coordinates": CENTRE}]}
    ],
    "megadetector": {
        "images": [
            {
                "file": "a.jpg",
                "detections": [{"category": "1", "conf": 0.5, "bbox": [0.1, 0.2, 0.3, 0.4]}],
            },
            {"file": "b.jpg", "failure": "Failure image access"},
        ],
        "detection_categories": {"1": "cup"},
    },
    "flat": [{"image": "a.jpg", "label": "cup", "score": "0.5"} | SIZES],
    "flat, box in an object": [FOUND | {"image": "a.jpg", "box": CORNERS}],
    "flat, box in a list": [
        {"image": "a.jpg", "label": "cup", "conf": 0.5, "xyxy": [10, 20, 40, 60]}
    ],
    "sahi": [results(("a", 0, [10, 20, 30, 40], 0.5))[0] | {"category_name": "cup"}],
}
CASES = [
    pytest.param(role, content, id=f"{role}: {name}")
    for role, table in (("truth", TRUTH), ("candidates", CANDIDATES))
    for name, content in table.items()
]


def load_as(role, path):
    return nv.load(**{"candidates": None, role: path}, image_size=100)


@pytest.mark.parametrize(("role", "content"), CASES)
def test_each_format_opens_in_its_role(write, tmp_path, role, content):
    path = write("export.json", json.dumps(content, indent=1))
    assert getattr(discover([tmp_path]), role) == path
    score = [0.5] if role == "candidates" else []
    assert rows_of(load_as(role, path), role) == {"a": [("cup", *score, 10, 20, 40, 60)]}


def with_a_wrong_value(value, random):
    if not (isinstance(value, dict | list) and value) or random.random() < 0.15:
        return random.choice([None, "x", "", [], {}, [[1]], 1e300, -1, True, {"a": 1}])
    key = random.choice(list(value) if isinstance(value, dict) else range(len(value)))
    changed = value.copy()
    changed[key] = with_a_wrong_value(value[key], random)
    return changed


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(("role", "content"), CASES)
def test_a_value_of_any_type_anywhere_is_never_a_crash(write, role, content):
    random, loaded = Random(0), 0
    for _ in range(25):
        with suppress(nv.InputError):
            path = write("a.json", json.dumps(with_a_wrong_value(content, random)))
            loaded += bool(load_as(role, path).images)
    assert loaded


def test_via_csv_lists_an_image_without_regions(write):
    shape = json.dumps(REGION["shape_attributes"]).replace('"', '""')
    text = (
        "#filename,file_size,region_count,region_shape_attributes,region_attributes\n"
        f'a.jpg,9,1,"{shape}","{{""kind"":{{""cup"":true}}}}"\nb.jpg,9,0,"{{}}","{{}}"\n'
    )
    dataset = nv.load(None, write("via.csv", text))
    assert rows_of(dataset, "truth") == {"a": [("cup", 10, 20, 40, 60)], "b": []}


def test_label_studio_turns_a_box_about_its_corner(write):
    result = [STUDIO | {"value": PERCENT | {"x": 50, "rotation": 90}}]
    dataset = nv.load(None, write("e.json", [TASK | {"annotations": [{"result": result}]}]))
    assert dataset.truth.boxes[0].tolist() == pytest.approx([60, 20, 100, 50])


def test_oriented_results_become_upright(write):
    row = {"image_id": "a", "category_id": 1, "score": 0.5, "rbox": [25, 40, 30, 40, 0]}
    dataset = nv.load(write("p.json", [row | {"poly": [10, 30, 30, 20, 40, 50, 20, 60]}]))
    assert rows_of(dataset, "candidates") == {"a": [("class 1", 0.5, 10, 20, 40, 60)]}


def test_supervisions_frames_stay_apart(write):
    row = {"x_min": 10.0, "y_min": 20.0, "x_max": 40.0, "y_max": 60.0, "tracker_id": ""}
    row |= {"class_id": 0, "confidence": 0.5, "class_name": "cup"}
    dataset = nv.load(write("d.json", [row | {"frame_index": k} for k in range(2)]))
    assert rows_of(dataset, "candidates") == {k: [("cup", 0.5, 10, 20, 40, 60)] for k in "01"}


def test_json_lines_with_a_broken_line_and_a_broken_record(write):
    row = {"image": "a.jpg", "label": "cup", "score": 0.5} | CORNERS
    lines = [json.dumps(row), '{"image": "a.jp', json.dumps(row | {"x2": None}), json.dumps(row)]
    dataset = nv.load(write("d.jsonl", "\r\n".join(lines)))
    assert len(dataset.candidates) == 2
    assert "2 unusable" in warned(dataset) and "d.jsonl, line 2" in warned(dataset)


def test_a_folder_whose_first_image_has_no_objects(write, tmp_path):
    write("t/0.json", [{"image": "0.jpg", "annotations": []}])
    write("t/a.json", TRUTH["create ml"])
    write("c/0.json", [])
    write("c/a.json", [FOUND | {"box": None}, FOUND | {"box": CORNERS}])
    dataset = nv.load(tmp_path / "c", tmp_path / "t")
    assert rows_of(dataset, "truth") == {"0": [], "a": [("cup", 10, 20, 40, 60)]}
    assert rows_of(dataset, "candidates") == {"0": [], "a": [("cup", 0.5, 10, 20, 40, 60)]}


def test_four_numbers_that_may_be_corners_or_sizes_are_the_users_choice(write):
    row = {"image": "a.jpg", "label": "cup", "confidence": 0.5}
    with pytest.raises(AmbiguousInput) as question:
        nv.load(write("d.json", [row | {"bbox": [10, 20, 40, 60]}]))
    boxes = [load_source(r.source).candidates.boxes[0].tolist() for r in question.value.readings]
    assert boxes == [[10, 20, 40, 60], [10, 20, 50, 80], [-10, -10, 30, 50]]
    only_sizes = nv.load(write("d.json", [row | {"bbox": [50, 20, 30, 40]}]))
    assert rows_of(only_sizes, "candidates") == {"a": [("cup", 0.5, 50, 20, 80, 60)]}


@pytest.mark.parametrize("ids", [["007", "7"], ["1e5", "100000"], ["12e345", "12e346"]])
@pytest.mark.parametrize("key", ["bbox", "xyxy"])
def test_ids_that_look_like_numbers_stay_distinct(write, ids, key):
    rows = [{"image_id": id, "category_id": 1, "score": 0.5, key: [1, 2, 30, 40]} for id in ids]
    assert len(nv.load(write("d.json", rows)).images) == 2


@pytest.mark.parametrize("kind", [int, str])
def test_barcodes_are_classes(write, kind):
    one, other = 4006381333931, 4006381333932
    box = [0, 0, 10, 10]
    truth = coco([(1, one, box), (1, other, box)], categories={one: "pen", other: "ink"})
    dataset = nv.load(write("r.json", results((1, kind(other), box, 0.9))), write("t.json", truth))
    assert dataset.classes.names == (str(one), str(other))
    assert dataset.candidates.labels.tolist() == [1]


@pytest.mark.parametrize(
    "fault", [{"bbox": None}, {"bbox": [1, 2]}, {"bbox": "wide"}, {"image_id": [1]}]
)
def test_one_unusable_coco_annotation_is_left_out(write, fault):
    truth = coco([(1, 1, [k, 0, 9, 9]) for k in range(3)])
    found = results(*((1, 1, [k, 0, 9, 9], 0.5) for k in range(3)))
    truth["annotations"][1] |= fault
    found[0] |= fault
    dataset = nv.load(write("r.json", found), write("t.json", truth))
    assert (dataset.truth.boxes[:, 0].tolist(), len(dataset.candidates)) == ([0, 2], 2)
    assert "t.json, annotation 2" in warned(dataset) and "r.json, item 1" in warned(dataset)


def test_a_file_with_nothing_usable_is_refused(write):
    with pytest.raises(nv.InputError, match=r"t\.json, annotation 1.*bbox"):
        nv.load(None, write("t.json", coco([(1, 1, None)])))


VOC = "<object><name>a</name><bndbox><xmin>{}</xmin>"
VOC += "<ymin>2</ymin><xmax>30</xmax><ymax>40</ymax></bndbox></object>"
CVAT = '<box label="a" xtl="{}" ytl="2" xbr="30" ybr="40"/>'
LABELME = '{{"label": "a", "points": [[{}, 2], [30, 40]]}}'


@pytest.mark.parametrize(
    ("name", "around", "item", "between", "place"),
    [
        ("a.xml", "<annotation>%s</annotation>", VOC, "", "object 2"),
        ("a.xml", '<annotations><image name="a">%s</image></annotations>', CVAT, "", "shape 2"),
        ("a.json", '{"shapes": [%s]}', LABELME, ",", "shape 2"),
        ("gt.txt", "%s", "1,1,{},2,29,38,1,1,1", "\n", "line 2"),
        ("gt.txt", "%s", "{},1,1,2,29,38,1,1,1", "\n", "line 2"),
        ("a.txt", "%s", "{},2,29,38,1,4,0,0", "\n", "line 2"),
        ("a.csv", "%s", "a.jpg,{},2,30,40,object,99,99", "\n", "line 2"),
        ("a.txt", "a.jpg\n3\n%s", "{} 2 29 38 0 0 0 0 0 0", "\n", "line 4"),
        ("a.txt", "%s", "Car 0 0 0 {} 2 30 40 0 0 0 0 0 0 0", "\n", "line 2"),
        ("a.txt", "%s", "{} 2 30 2 30 40 1 40 ship 0", "\n", "line 2"),
    ],
)
@pytest.mark.parametrize("wrong", ['"x"', "1,1,1"])
def test_one_unusable_annotation_is_left_out(write, name, around, item, between, place, wrong):
    wrong = wrong.strip('"') if name.endswith("xml") else wrong
    text = around % between.join(item.format(value) for value in (1, wrong, 1))
    dataset = nv.load(None, write(name, text))
    assert dataset.truth.boxes.tolist() == [[1, 2, 30, 40]] * 2
    assert f"{name}, {place}" in warned(dataset)
