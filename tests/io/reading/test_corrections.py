"""Boxes that are misread as written give the figures of a clean file, or a question."""

import numpy as np
import pytest

import nmsviewer as nv
from nmsviewer.model.geometry import to_corners
from tests.io.reading.samples import coco, results, warned

XYWH = np.array([[30 + 90 * (k % 4), 25 + 55 * (k // 4), 40, 24] for k in range(12)], float)
X, Y, W, H = XYWH.T
XYXY = np.c_[X, Y, X + W, Y + H]
CENTRES = np.c_[X + W / 2, Y + H / 2, W, H]
SIZE = (400, 200)


@pytest.fixture
def truth(write):
    content = coco([(1, 1, box) for box in XYWH.tolist()])
    content["images"][0] |= {"width": SIZE[0], "height": SIZE[1]}
    return write("t.json", content)


@pytest.fixture
def arrays(write):
    return lambda boxes, name="1": write(
        f"c/{name}.npz", {"boxes": boxes, "scores": [0.9] * len(boxes)}
    )


def table(write, name, boxes):
    rows = "".join(f"1.jpg,{x},{y},{w},{h},0.9\n" for x, y, w, h in boxes)
    return write(name, "image,x,y,width,height,confidence\n" + rows)


def found(dataset):
    return nv.evaluate(dataset).metrics["tp"]


def heading(dataset):
    return "; ".join(notice.heading for notice in dataset.notices if notice.heading)


@pytest.mark.parametrize(
    ("boxes", "read_as"),
    [
        (XYWH, "x y w h"),
        (CENTRES, "cx cy w h"),
        (XYXY[:, [1, 0, 3, 2]], "y1 x1 y2 x2"),
        (XYXY / (SIZE * 2), "normalised"),
    ],
)
def test_arrays_in_another_layout(arrays, truth, boxes, read_as):
    dataset = nv.load(arrays(boxes), truth)
    np.testing.assert_allclose(dataset.candidates.boxes, XYXY, atol=1e-4)
    assert f"candidates read as {read_as}" in heading(dataset)


def test_two_close_boxes_prove_that_normalised_y_comes_first(arrays, write):
    content = coco([(1, 1, box) for box in XYWH[1:3].tolist()])
    content["images"][0] |= {"width": SIZE[0], "height": SIZE[1]}
    dataset = nv.load(arrays((XYXY[1:3] / (SIZE * 2))[:, [1, 0, 3, 2]]), write("t.json", content))
    np.testing.assert_allclose(dataset.candidates.boxes, XYXY[1:3], atol=1e-4)


def test_the_users_columns_and_units_stand(arrays, truth):
    assert not found(nv.load(arrays(CENTRES), truth, candidates_columns="x y w h"))
    assert not found(nv.load(arrays(XYXY / (SIZE * 2)), truth, candidates_units="pixels"))


@pytest.mark.parametrize("role", ["candidates", "truth"])
def test_centres_are_proven_by_many_objects_and_asked_about_for_few(write, role):
    def paths(count):
        right = table(write, "right.csv", XYWH[:count])
        return {"candidates": right, "truth": right, role: table(write, "c.csv", CENTRES[:count])}

    dataset = nv.load(**paths(12))
    assert getattr(dataset, role).boxes.tolist() == XYXY.tolist()
    assert f"{role} read as cx cy w h" in heading(dataset)
    with pytest.raises(nv.InputError, match=f"half their size.*{role}_columns="):
        nv.load(**paths(2))
    for columns, objects in (("cx cy", 2), ("x y", 0)):
        answer = {f"{role}_columns": f"image {columns} w h score"}
        assert found(nv.load(**paths(2), **answer)) == objects


def test_fractions_beside_pixels_need_a_size_but_beside_fractions_none(write, arrays):
    fractions = XYXY / (SIZE * 2)
    with pytest.raises(nv.InputError, match="image_size="):
        nv.load(arrays(fractions), table(write, "t.csv", XYWH))
    assert found(nv.load([{"boxes": fractions, "scores": [1] * 12}], [{"boxes": fractions}])) == 12


@pytest.mark.parametrize("seed", range(5))
def test_a_really_bad_model_is_scored_as_it_is(arrays, truth, seed):
    corner = np.random.default_rng(seed).uniform(0, (340, 160), (30, 2))
    boxes = np.c_[corner, corner + np.array([50, 30])].astype(np.float32)
    assert nv.load(arrays(boxes), truth).candidates.boxes.tolist() == boxes.tolist()


def test_covering_no_object_is_a_question_only_outside_the_image(arrays, truth):
    assert "no candidate covers any object" in warned(nv.load(arrays([[0, 0, 9, 9]]), truth))
    with pytest.raises(nv.InputError, match=r"far outside.*candidates_units='pixels'"):
        nv.load(arrays(XYXY * 5), truth)
    assert not found(nv.load(arrays(XYXY * 5), truth, candidates_units="pixels"))


def test_truth_follows_images_that_were_resized_if_the_candidates_do(write, arrays, truth):
    images = write("p/1.jpg", (200, 50)).parent
    small = XYXY * [0.5, 0.25, 0.5, 0.25]
    dataset = nv.load(arrays(small), truth, images)
    assert dataset.truth.boxes.tolist() == small.tolist() and dataset.images[0].size == (200, 50)
    assert "truth scaled to 1 resized image" in heading(dataset)
    assert found(nv.load(arrays(XYXY), truth, images)) == 12


def test_an_image_that_was_turned_after_labelling_is_a_question(write, arrays, truth):
    turned = np.c_[200 - Y - H, X, 200 - Y, X + W]
    paths = arrays(turned[:6]), truth, write("p/1.jpg", (200, 400)).parent
    with pytest.raises(nv.InputError, match=r"1\.jpg is 200 x 400.*truth_units='pixels'"):
        nv.load(*paths)
    assert nv.load(*paths, truth_units="pixels").truth.boxes.tolist() == XYXY.tolist()


@pytest.mark.parametrize(("numbers", "rule"), [((1, 2), "COCO id"), ((2, 1), "their name")])
def test_the_boxes_choose_between_ids_and_names(write, numbers, rule):
    boxes = [[10, 10, 20, 20], [60, 60, 20, 20]]
    content = coco([(1, 1, boxes[0]), (2, 1, boxes[1])], images=(1, 2))
    content["images"][0]["file_name"], content["images"][1]["file_name"] = "2.jpg", "1.jpg"
    rows = results(*((n, 1, box, 0.9) for n, box in zip(numbers, boxes, strict=True)))
    dataset = nv.load(write("r.json", rows), write("t.json", content))
    assert found(dataset) == 2 and rule in heading(dataset)


def test_degrees_in_one_file_decide_for_all(arrays):
    boxes = np.array([[50, 50, 40, 10, 80.0], [50, 50, 40, 10, 3.0]])
    arrays(boxes[:1], "a")
    dataset = nv.load(arrays(boxes[1:], "b").parent)
    boxes[:, 4] = np.radians(boxes[:, 4])
    np.testing.assert_allclose(dataset.candidates.corners, to_corners(boxes), atol=1e-9)
    assert "read as degrees" in heading(dataset)
    arrays(boxes[:1], "a")
    assert not heading(nv.load(arrays(boxes[1:], "b").parent))
