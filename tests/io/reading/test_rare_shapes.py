"""Shapes and folders that few files have, each with its right result."""

import json

import numpy as np
import pytest

import nmsviewer as nv
from nmsviewer.io import discover
from nmsviewer.model import AmbiguousInput, Source
from tests.io.reading import samples
from tests.io.reading.samples import SIZE, expected, rows_of, said
from tests.io.reading.test_misreads import answers, counts, is_boat

SPOTS = [(60 + 70 * k, 90, 30, 40) for k in range(30)]
"""x y w h of objects that do not overlap."""
TRUTH = "image,x,y,w,h\n" + "".join(f"a,{x},{y},{w},{h}\n" for x, y, w, h in SPOTS)


@pytest.mark.parametrize(("objects", "found"), [(3, 3), (30, 12)])
@pytest.mark.parametrize("suffix", ["csv", "json"])
def test_centres_are_asked_about_where_few_objects_are_found(write, suffix, objects, found):
    truth = write("t.csv", "\n".join(TRUTH.replace("x,y", "left,top").split()[: objects + 1]))
    boxes = [[x + w / 2, y + h / 2, w, h] for x, y, w, h in SPOTS[:found]]
    table = "image,x,y,w,h\n" + "".join(f"a,{x},{y},{w},{h}\n" for x, y, w, h in boxes)
    records = [{"image": "a", "bbox": box} for box in boxes]
    path = write(f"c.{suffix}", table if suffix == "csv" else records)
    with pytest.raises(nv.InputError, match="half their size"):
        nv.load(path, truth)
    dataset = nv.load(path, truth, candidates_columns="image cx cy w h")
    assert counts(dataset) == (found, 0, objects - found)


def test_a_normalised_bbox_in_json_may_have_a_centre(write):
    path = write("a.json", [{"score": 0.9, "bbox": [0.5, 0.5, 0.2, 0.4]}])
    boxes = [one.candidates.boxes[0].tolist() for one in answers(path, image_size=100)]
    assert boxes == [[50, 50, 70, 90], [40, 30, 60, 70]]


def test_a_bbox_beside_an_angle_is_a_question(write):
    path = write("a.csv", 'image,bbox,angle_radians\na.png,"[200, 150, 160, 24]",0.7')
    with pytest.raises(AmbiguousInput, match="image cx cy w h angle"):
        nv.load(path, image_size=400)
    assert is_boat(nv.load(path, candidates_columns="image cx cy w h angle").candidates)


def test_a_tracking_benchmarks_rows_are_not_offered_as_one_image(write):
    with pytest.raises(nv.InputError, match="a row for each frame") as raised:
        nv.load(None, write("groundtruth.txt", "367,101,41,16\n366,103,45,16"))
    assert not isinstance(raised.value, AmbiguousInput)


def test_a_column_that_names_each_box_is_said_to(write):
    rows = "".join(f"{k // 2}_{k % 2},1,2,3,4\n" for k in range(120))
    with pytest.raises(AmbiguousInput, match="may name boxes and not images"):
        nv.load(write("c.csv", "ID,x1,y1,x2,y2\n" + rows))


@pytest.mark.parametrize(
    ("outline", "box"),
    [
        ({"name": "polygon", "all_points_x": [1, 9, 4], "all_points_y": [5, 2, 8]}, [1, 2, 9, 8]),
        ({"name": "circle", "cx": 10, "cy": 20, "r": 5}, [5, 15, 15, 25]),
        (
            {"name": "ellipse", "cx": 9, "cy": 9, "rx": 4, "ry": 2, "theta": np.pi / 2},
            [7, 5, 11, 13],
        ),
    ],
)
def test_vias_outlines(write, outline, box):
    image = {"filename": "a.jpg", "regions": [{"shape_attributes": outline}]}
    assert nv.load(None, write("via.json", {"a": image})).truth.boxes.tolist() == [box]


@pytest.mark.parametrize(
    ("value", "box"),
    [
        ({"points": [[5, 20], [20, 20], [10, 60]], "polygonlabels": ["cup"]}, [10, 20, 40, 60]),
        (
            {"x": 50, "y": 50, "radiusX": 10, "radiusY": 5, "ellipselabels": ["cup"]},
            [80, 45, 120, 55],
        ),
    ],
)
def test_label_studios_outlines(write, value, box):
    result = {"original_width": 200, "original_height": 100, "value": value}
    task = {"data": {"image": "a.jpg"}, "annotations": [{"result": [result]}]}
    truth = nv.load(None, write("e.json", json.dumps([task]))).truth
    assert truth.boxes[0].tolist() == pytest.approx(box)


def test_a_folder_with_its_labels_in_two_formats(write, tmp_path):
    samples.as_voc(write, "t", False)
    folder = samples.as_labelme(write, "t", False)
    dataset = nv.load(None, folder)
    assert rows_of(dataset, "truth") == expected("truth") and "and not a.xml" in said(dataset)
    (folder / "a.json").unlink()
    (folder / "b.xml").rename(folder / "c.xml")
    with pytest.raises(nv.InputError, match="Save them all in one format"):
        nv.load(None, folder)
    wholes = samples.as_coco(write, "two", False), samples.as_csv(write, "two", False)
    assert {one.source.truth for one in answers(None, tmp_path / "two")} == set(wholes)


def test_dropped_files_of_both_sides_keep_their_roles(write):
    found, truth = samples.as_csv(write, ".", True), samples.as_coco(write, ".", False)
    images = [write(f"{image}.jpg", SIZE) for image in "ab"]
    source = Source(candidates=found, truth=truth, images=found.parent)
    assert discover([truth, found, *images]) == source


def test_scores_in_the_fifth_column_are_no_angles_in_any_file(write):
    write("c/a.npz", {"boxes": [[640.1, 3.3, 640.1, 9.7, 0.5]], "scores": [0.5]})
    folder = write("c/b.npz", {"boxes": [[1, 2, 30, 40, 0.25]], "scores": [0.25]}).parent
    with pytest.raises(nv.InputError, match=r"a\.npz: .* look like x1 y1 x2 y2 score"):
        nv.load(folder)


@pytest.mark.parametrize("key", ["confidence", "conf"])
def test_a_coco_file_may_call_its_scores_confidence(tmp_path, key):
    rows = [{"image_id": 1, "category_id": 1, "bbox": [k, 0, 9, 9], key: k / 4} for k in (3, 1)]
    file = tmp_path / "found.json"
    file.write_text(json.dumps({"images": [{"id": 1, "file_name": "a.jpg"}], "annotations": rows}))
    assert nv.load(file).candidates.scores.tolist() == [0.75, 0.25]


def test_each_image_may_list_its_detections(tmp_path):
    box = {"label": "cat", "confidence": 0.5, "xyxy": [1, 2, 30, 40]}
    images = [{"filename": f"{k}.jpg", "detections": [box] * k} for k in range(3)]
    (file := tmp_path / "found.json").write_text(json.dumps(images))
    dataset = nv.load(file)
    assert [image.name for image in dataset.images] == ["1.jpg", "2.jpg"]
    assert dataset.candidates.offsets.tolist() == [0, 1, 3]
    assert dataset.candidates.boxes.tolist() == [box["xyxy"]] * 3
    file.write_text(json.dumps([{"name": "a.jpg", "detections": [box | {"name": "cat"}]}]))
    with pytest.raises(nv.InputError):
        nv.load(file)
