"""Mistakes that would give plausible, wrong metrics."""

import numpy as np
import pytest

import nmsviewer as nv
from nmsviewer.io import load_source
from nmsviewer.io.common.files import sample_source
from tests.io.reading.samples import coco, results, warned

A = [0, 0, 10, 10]


def piles(count, each):
    """Generated boxes, `each` of them nearly the same."""
    left = np.arange(count) // each * 20 + np.arange(count) % each * 0.1
    boxes = np.column_stack([left, left * 0, left + 10, left * 0 + 10])
    return {"boxes": boxes, "scores": np.linspace(0.9, 0.1, count)}


def test_the_sample_gives_no_warning():
    assert not warned(load_source(sample_source()))


def test_already_suppressed(write):
    assert "already suppressed" in warned(nv.load(write("a.npz", piles(30, each=1))))
    assert not warned(nv.load(write("a.npz", piles(30, each=3))))


@pytest.mark.parametrize(
    ("counts", "capped"),
    [((300, 41), True), ((64, 64, 64, 12), True), ((301, 300), False), ((63, 63, 63), False)],
)
def test_capped(write, counts, capped):
    paths = [write(f"c/{k}.npz", piles(count, each=3)) for k, count in enumerate(counts)]
    assert ("look capped" in warned(nv.load(paths[0].parent))) == capped


def test_one_object_proves_no_shift_but_names_tell_it(write):
    truth = write("t.json", coco([(1, 0, A)], categories={0: "cat", 1: "dog"}))
    dataset = nv.load(write("r.json", results((1, 1, A, 0.9))), truth)
    assert nv.evaluate(dataset).metrics["AP"] == 0
    remapped = nv.load(dataset.source.candidates, truth, names=write("n.txt", "1: cat\n2: dog"))
    assert nv.evaluate(remapped).metrics["AP"] == pytest.approx(1)
    assert not warned(remapped)


def test_indices_taken_for_ids(write):
    truth = write("t.json", coco([(1, 30, A)], categories={10: "a", 20: "b", 30: "c"}))
    assert nv.evaluate(nv.load(write("r.json", results((1, 2, A, 0.9))), truth)).metrics["tp"] == 1


def test_boxes_far_outside_the_image(write):
    truth = write("t.json", coco([(1, 1, A)]))
    far = nv.load(write("r.json", results((1, 1, [400, 300, 50, 50], 0.9))), truth)
    assert "far outside the image, as in 1.jpg (100 x 100)" in warned(far)
    assert not warned(nv.load(write("r.json", results((1, 1, [-5, 80, 50, 50], 0.9))), truth))


def test_an_image_of_another_size_than_its_labels(write):
    dataset = nv.load(None, write("t.json", coco([(1, 1, A)])), write("p/1.jpg", (50, 50)).parent)
    assert "1.jpg is 50 x 50, but its boxes were made for 100 x 100" in warned(dataset)


def test_candidates_that_cover_no_object(write):
    truth = write("t.json", coco([(1, 1, [9 * k, 0, 8, 8]) for k in range(10)]))
    dataset = nv.load(write("r.json", results((1, 1, [0, 50, 8, 8], 0.9))), truth)
    assert "no candidate covers any object" in warned(dataset)


def test_unusable_rows_are_counted_by_cause(write):
    rows = [
        (A, 0.9),
        ([None, 0, 1, 1], 0.9),
        ([0, 0, 1e39, 1], 0.9),
        ([5, 5, -1, 1], 0.9),
        (A, 1e39),
    ]
    found = results(*((1, 1, *row) for row in rows), (1, 1.5, A, 0.9))
    with pytest.raises(nv.InputError, match="most rows of the candidates are unusable"):
        nv.load(write("r.json", found))
    dataset = nv.load(write("r.json", found + found[:1] * 5))
    assert len(dataset.candidates) == 6
    for count, cause, box in [
        ("2 unusable rows", "a coordinate", 2),
        ("1 unusable row", "reversed corners", 4),
        ("1 unusable row", "a score", 5),
        ("1 unusable row", "no class", 6),
    ]:
        [line] = [line for line in warned(dataset).splitlines() if cause in line]
        assert count in line and f"r.json, box {box} of image 1" in line


def test_no_scores(write):
    dataset = nv.load(write("a.txt", "cat 90 90 9 9\ndog 70 70 9 9\nA 70 70 9 9\nb 70 70 9 9"))
    assert dataset.candidates.scores.tolist() == [1] * 4
    assert "no scores" in warned(dataset)


def test_low_scoring_boxes_in_the_padding_are_usual(write):
    boxes = [[0, 0, 9, 9], [0, -50, 90, -10]]
    faint = write("a.npz", {"boxes": boxes, "scores": [0.9, 0.01]})
    assert not warned(nv.load(faint, image_size=100))
    sure = write("a.npz", {"boxes": boxes, "scores": [0.9, 0.8]})
    assert "far outside" in warned(nv.load(sure, image_size=100))
