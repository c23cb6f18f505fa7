"""Which image is which, and which class."""

import pytest

import nmsviewer as nv
from tests.io.reading.samples import coco, results, rows_of, said, warned

A = [0, 0, 10, 10]
PETS = {1: "cat", 5: "dog"}


def found(label=1):
    return {"boxes": [[0, 0, 10, 10]], "scores": [0.9], "labels": [label]}


def truth_naming(write, **files):
    truth = coco([(id, 1, A) for id in files.values()], images=())
    truth["images"] = [{"id": id, "file_name": name} for name, id in files.items()]
    return write("t.json", truth)


def images_with_candidates(dataset):
    return [info.id for k, info in enumerate(dataset.images) if dataset.image(k).candidates]


@pytest.mark.parametrize(
    ("in_truth", "file"),
    [
        ("val/one.v2.jpg", "one.v2.npz"),
        ("C:\\data\\One.JPG", "one.npz"),
        ("one.jpg", "one.jpg.npz"),
        ("a/1.jpg", "a_1.npz"),
        ("a/other.jpg", "a/other.npz"),
        ("cafe\u0301.jpg", "café.npz"),
        ("000139.jpg", "139.npz"),
        ("COCO_val2014_000042.jpg", "42.npz"),
    ],
)
def test_images_match_by_stem_or_id(write, tmp_path, in_truth, file):
    write(f"c/{file}", found())
    dataset = nv.load(tmp_path / "c", truth_naming(write, **{in_truth: 42, "b/other.jpg": 7}))
    assert (dataset.not_run, images_with_candidates(dataset)) == (("b/other.jpg",), [42])


def test_names_come_before_ids(write):
    truth = truth_naming(write, **{"2.jpg": 1, "1.jpg": 2})
    assert images_with_candidates(nv.load(write("c/1.npz", found()), truth)) == [2]
    rows = results((1, 1, A, 0.9))
    assert images_with_candidates(nv.load(write("r.json", rows), truth)) == [1]
    rows[0]["file_name"] = "1.jpg"
    assert images_with_candidates(nv.load(write("r.json", rows), truth)) == [2]


def test_ultralytics_ids_are_stems(write):
    truth = truth_naming(write, **{"0050.jpg": 1, "street.jpg": 2})
    dataset = nv.load(write("r.json", results((50, 1, A, 0.9), ("street", 1, A, 0.9))), truth)
    assert images_with_candidates(dataset) == [1, 2]
    assert "matched by the number" in said(dataset)


def test_a_stem_that_two_labelled_images_share_is_refused(write):
    truth = truth_naming(write, **{"a/x.jpg": 1, "b/x.jpg": 2})
    with pytest.raises(nv.InputError, match=r"any of several with one stem \(x\)"):
        nv.load(write("c/x.npz", found()).parent, truth)


def test_one_file_goes_with_one_image_whatever_its_name(write):
    dataset = nv.load(write("dump.npz", found()), images=write("street.png", (30, 20)))
    assert [info.name for info in dataset.images] == ["street.png"]
    assert len(dataset.candidates) == 1 and "one of each" in said(dataset)


def test_voc_files_match_by_their_own_name_or_else_the_one_inside(write):
    text = "<annotation><filename>inside.jpg</filename></annotation>"
    truth = write("t/outside.xml", text).parent
    for stem in ("outside", "inside"):
        assert len(nv.load(write(f"{stem}/{stem}.npz", found()).parent, truth)) == 1


def test_beside_images_yolo_labels_cover_only_those(write):
    truth = write("t/1.txt", "1 0.05 0.05 0.1 0.1").parent
    for id in (1, 2):
        images = write(f"p/val/000{id}.jpg", (100, 100)).parents[1]
    candidates = write("r.json", results(*((id, 1, A, 0.9) for id in (1, 2, 3))))
    with pytest.raises(nv.InputError, match=r"no labels for 1 of 2 images \(val/0002.jpg\)"):
        nv.load(candidates, truth, images)
    dataset = nv.load(candidates, truth, images, unlabelled="skip")
    assert ([info.id for info in dataset.images], dataset.unlabelled) == (
        [1],
        ("3", "val/0002.jpg"),
    )


def test_images_that_match_nothing_are_warned_of(write):
    images = write("p/a.jpg", (20, 20)).parent
    assert "none matches any boxes" in warned(
        nv.load(write("c/b.npz", found()).parent, None, images)
    )
    write("c/a.npz", found())
    assert "1 image with no matching image file (b)" in warned(
        nv.load(images.parent / "c", None, images)
    )


def class_found(write, candidates, categories=PETS, **options):
    truth = write("t.json", coco([], categories=categories))
    dataset = nv.load(candidates, truth, image_size=100, **options)
    return rows_of(dataset, "candidates")["1"][0][0], said(dataset)


def test_npz_labels_are_ids_and_yolo_labels_are_indices(write):
    assert class_found(write, write("1.npz", found(1)))[0] == "cat"
    assert class_found(write, write("1.txt", "1 0.9 50 50 9 9"))[0] == "dog"


def test_labels_that_fit_only_one_way_are_read_that_way(write):
    assert class_found(write, write("1.txt", "5 0.9 50 50 9 9"))[0] == "dog"
    assert class_found(write, write("1.json", found(0)))[0] == "cat"


def test_a_names_file_makes_classes_match_by_name(write):
    names = write("names.txt", "Dog\nbird\nCat")
    assert class_found(write, write("1.txt", "2 0.9 50 50 9 9"), names=names)[0] == "cat"
    assert class_found(write, write("1.npz", found(0)), names=names)[0] == "dog"
    assert class_found(write, write("1.txt", "1 0.9 50 50 9 9"), names=names)[0] == "bird"


@pytest.mark.parametrize("names", ["cat\ndog", "1: cat\n2: dog"])
def test_ids_from_one_meet_yolo_labels_through_the_names(write, names):
    truth = write("t/1.txt", "0 0.05 0.05 0.1 0.1\n1 0.55 0.55 0.1 0.1").parent
    candidates = write("r.json", results((1, 1, A, 0.9), (1, 2, [50, 50, 10, 10], 0.9)))
    assert "shifted by 1" in said(nv.load(candidates, truth, image_size=100))
    dataset = nv.load(candidates, truth, names=write("n.txt", names), image_size=100)
    assert nv.evaluate(dataset).metrics["tp"] == 2
    assert "Class numbers counted from" in said(dataset)


def test_a_list_of_classes_among_the_labels_is_theirs(write):
    write("c/classes.txt", "dog\ncat")
    assert class_found(write, write("c/1.txt", "0 0.9 50 50 9 9").parent)[0] == "dog"


def test_names_against_numbers_need_a_names_file(write):
    truth = write("t/1.txt", "cat 50 50 9 9\ndog 70 70 9 9")
    with pytest.raises(nv.InputError, match="names="):
        nv.load(write("1.npz", found()), truth)


def test_candidates_without_labels_meet_every_object(write):
    candidates = write("1.npz", {"boxes": [[0, 0, 10, 10]], "scores": [0.9]})
    one = nv.load(candidates, write("t.json", coco([(1, 5, A)], categories=PETS)))
    assert (one.classes.ids, one.classes.names, warned(one)) == ((5,), ("dog",), "")
    both = coco([(1, 5, A), (1, 1, [50, 50, 9, 9])], categories=PETS)
    two = nv.load(candidates, write("t.json", both))
    assert nv.evaluate(two).metrics["tp"] == 1 and "All classes count as one" in said(two)
