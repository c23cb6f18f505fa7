"""Any format pairs with any other, and what we write reads back."""

import numpy as np
import pytest

import nmsviewer as nv
from nmsviewer.io.writers import write_kept
from nmsviewer.suppression import suppress_dataset
from tests.io.reading import samples
from tests.io.reading.samples import NAMES, SIZE, WRITERS, expected, rows_of, warned

EVERYTHING = nv.Settings(method="none", score=0)


@pytest.fixture
def options(write):
    images = [write(f"photos/{image}.jpg", SIZE) for image in "ab"]
    return {"images": images[0].parent, "names": write("names.txt", "\n".join(NAMES))}


@pytest.mark.parametrize("as_truth", WRITERS)
@pytest.mark.parametrize("as_candidates", WRITERS)
def test_every_pairing_gives_the_same_scene(write, options, as_candidates, as_truth):
    if as_candidates is samples.as_yolo:
        options["candidates_columns"] = "class cx cy w h score"  # three rows could be either
    dataset = nv.load(as_candidates(write, "c", True), as_truth(write, "t", False), **options)
    assert rows_of(dataset, "candidates") == expected("candidates")
    assert rows_of(dataset, "truth") == expected("truth")
    assert dataset.classes.names == tuple(NAMES)
    assert [info.path.name for info in dataset.images] == ["a.jpg", "b.jpg"]
    assert not warned(dataset)


@pytest.mark.parametrize("name", ["kept.json", "kept.csv", "kept"])
def test_kept_boxes_read_back(write, options, tmp_path, name):
    truth = samples.as_coco(write, "t", False)
    dataset = nv.load(samples.as_csv(write, "c", True), truth, options["images"])
    write_kept(tmp_path / name, dataset, suppress_dataset(dataset, EVERYTHING))
    columns = "class cx cy w h score" if name == "kept" else None
    again = nv.load(tmp_path / name, truth, options["images"], candidates_columns=columns)
    assert rows_of(again, "candidates") == expected("candidates")


def test_a_class_that_looks_like_a_formula_reads_back(write, tmp_path):
    dataset = nv.load(write("a.json", {"boxes": [[0, 0, 9, 9]], "scores": [1], "labels": ["=1+1"]}))
    write_kept(tmp_path / "kept.csv", dataset, suppress_dataset(dataset, EVERYTHING))
    assert nv.load(tmp_path / "kept.csv").classes.names == ("=1+1",)


def test_each_part_opens_alone(write, options):
    info = nv.load(None, images=options["images"] / "a.jpg")
    assert (len(info), len(info.candidates), info.truth) == (1, 0, None)
    truth = nv.load(None, samples.as_voc(write, "t", False))
    assert (len(truth), len(truth.candidates), len(truth.truth)) == (2, 0, 3)
    bare = nv.load(write("c.npz", {"boxes": [[1, 2, 3, 4]], "scores": [0.5]}))
    assert rows_of(bare, "candidates") == {"c": [("object", 0.5, 1, 2, 3, 4)]}


def test_candidates_rank_by_score_then_file_order(write):
    boxes = [[k, 0, k + 1, 1] for k in range(4)]
    found = nv.load(write("a.npz", {"boxes": boxes, "scores": [0.2, 0.9, 0.2, 0.9]})).candidates
    assert found.ids.tolist() == found.boxes[:, 0].tolist() == [1, 3, 0, 2]
    assert found.xywh is None


def test_the_files_own_widths_are_kept(write):
    boxes = [[0.1, 0.7, 0.2, 100.000000001], [1e5 + 0.3, 2.2, 3.3, 4.4]]
    path = write("r.json", samples.results((1, 1, boxes[0], 0.1), (1, 1, boxes[1], 0.9)))
    assert nv.load(path).candidates.xywh.tolist() == boxes[::-1]
    assert nv.load(None, path).truth.xywh.tolist() == boxes


def test_many_files_and_rows_keep_their_images(write):
    for image in range(12):
        boxes = np.tile([image, 0, 50, 50], (image % 4, 1))
        labels = [f"kind {image}"] * len(boxes)
        path = write(f"c/{image}.npz", {"boxes": boxes, "scores": boxes[:, 3], "labels": labels})
    assert rows_of(nv.load(path.parent), "candidates") == {
        str(k): [(f"kind {k}", 50, k, 0, 50, 50)] * (k % 4) for k in range(12)
    }
