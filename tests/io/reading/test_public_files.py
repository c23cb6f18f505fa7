"""The shapes of public files that were misread, or were asked about badly. Values are made up."""

import pytest

import nmsviewer as nv
from nmsviewer.model import AmbiguousInput
from tests.io.reading.samples import warned
from tests.io.reading.test_misreads import counts


def offers(path, **options):
    with pytest.raises(AmbiguousInput) as raised:
        nv.load(path, **options)
    return [reading.source.candidates_columns for reading in raised.value.readings]


def test_mots_confidence_of_minus_one_is_no_score(write):
    found = write("run.txt", "1,3,10,10,20,40,-1,-1,-1,-1\n1,4,90,10,20,40,-1,-1,-1,-1")
    dataset = nv.load(found, write("gt.txt", "1,1,10,10,20,40,1,-1,-1,-1"))
    assert counts(dataset) == (1, 1, 0) and "no scores" in warned(dataset)


def test_mot_rows_without_a_class_are_people_only_in_the_benchmark(write):
    truth = write("gt.txt", "1,1,10,10,20,40,1,0,1\n1,2,90,10,20,40,1,1,1")
    rows = "1,-1,10,10,20,40,0.9,-1,-1,-1\n1,-1,90,10,20,40,0.8,-1,-1,-1"
    assert counts(nv.load(write("det.txt", rows), truth)) == (2, 0, 0)
    assert nv.load(write("det.txt", rows)).classes.names == ("object",)
    assert nv.load(write("MOT17-02/det/det.txt", rows)).classes.names == ("person",)


@pytest.mark.parametrize(("second", "classes"), [("1,0,1", [1, 0]), ("0,7,1", [1])])
def test_mot_labels_are_the_same_objects_as_candidates(write, second, classes):
    path = write("gt.txt", f"1,1,10,10,20,40,1,1,1\n1,2,90,10,20,40,{second}")
    dataset = nv.load(path)
    assert [dataset.classes.ids[label] for label in dataset.candidates.labels] == classes
    assert counts(nv.load(path, path)) == (len(classes), 0, 0)


@pytest.mark.parametrize(("ends", "scores"), [((0, 1), [1, 1]), ((0.25, 1), [1, 0.25])])
def test_dotas_difficult_is_no_score(write, ends, scores):
    path = write("a.txt", "".join(f"1 1 9 1 9 9 1 9 ship {end}\n" for end in ends))
    assert nv.load(path).candidates.scores.tolist() == scores


@pytest.mark.parametrize(
    ("owners", "names"),
    [
        ([("Train", 1, "a"), ("Test", 2, "a")], ["Test/a.jpg", "Train/a.jpg"]),
        ([("Train", 1, "a"), ("Train", 2, "a")], ["1/a.jpg", "2/a.jpg"]),
        ([("Train", 1, "a"), ("Test", 2, "b")], ["a.jpg", "b.jpg"]),
    ],
)
def test_a_cvat_project_may_repeat_an_images_name(write, owners, names):
    box = '<box label="cat" xtl="1" ytl="1" xbr="9" ybr="9"/>'
    image = '<image subset="{}" task_id="{}" name="{}.jpg">{}</image>'
    images = "".join(image.format(*owner, box) for owner in owners)
    dataset = nv.load(path := write("a.xml", f"<annotations>{images}</annotations>"), path)
    assert [image.name for image in dataset.images] == names and counts(dataset) == (2, 0, 0)
