"""What labelling tools export, and names of files that are not the images."""

import pytest

import nmsviewer as nv
from nmsviewer.io import discover, load_source
from nmsviewer.io.project import SavedSettings, save_settings
from tests.io.reading.test_misreads import answers

CORNERS = [[110, 120, 130, 160], [210, 220, 250, 280]]


def names(dataset):
    return [image.name for image in dataset.images]


def opened(folder):
    return load_source(discover([folder]))


def matches(write, heading):
    return write("found.csv", f"{heading},x,y,w,h\na.png,110,120,20,40\nb.png,210,220,40,60\n")


@pytest.mark.parametrize("heading", ["template", "source", "type"])
def test_file_names_under_an_unknown_heading_are_asked_about(write, heading):
    each, *_, whole = answers(matches(write, heading))
    assert (names(each), names(whole)) == (["a.png", "b.png"], ["found"])


def test_file_names_are_the_images_only_if_those_hold_the_boxes(write, tmp_path):
    for name in ("a.png", "b.png"):
        write(f"photos/{name}", (300, 300))
        write(f"templates/{name}", (40, 60))
    path = matches(write, "template")
    assert names(nv.load(path, images=tmp_path / "photos")) == ["a.png", "b.png"]
    as_classes = answers(path, images=tmp_path / "templates")[1]
    assert (len(as_classes), as_classes.classes.names) == (1, ("a.png", "b.png"))


def test_either_side_proves_the_other_s_column_of_images(write):
    unknown = matches(write, "shot")
    known = write("known.csv", unknown.read_text().replace("shot", "image"))
    assert names(nv.load(unknown, known)) == names(nv.load(known, unknown)) == ["a.png", "b.png"]


@pytest.mark.parametrize("cell", ['"[{}, {}, {}, {}]"', "({}, {}, {}, {})", "{} {} {} {}"])
def test_four_numbers_in_a_cell_are_offered_as_the_box(write, cell):
    rows = "".join(f"a.jpg,{cell.format(*box)},cat\n" for box in CORNERS)
    corners, sizes, centres = answers(write("t.csv", f"image,place,label\n{rows}"))
    assert corners.candidates.boxes.tolist() == CORNERS
    assert sizes.candidates.boxes[0].tolist() == [110, 120, 240, 280]
    assert centres.candidates.boxes[0].tolist() == [45, 40, 175, 200]


@pytest.mark.parametrize("labels", ["", "obj_train_data/"])
@pytest.mark.parametrize("listed", ["obj.names", "_darknet.labels", "labelmap.txt"])
def test_side_files_are_no_labels(write, tmp_path, labels, listed):
    for name in ("a", "test"):
        write(f"{labels}{name}.jpg", (100, 100))
        write(f"{labels}{name}.txt", "1 0.5 0.5 0.2 0.2\n")
    write("train.txt", "data/obj/a.jpg\ndata/obj/my test.jpg\n")
    write("val.txt", "a\ntest\n")
    write("obj.data", "classes = 2\ntrain = data/train.txt\n")
    write(listed, "cat\nsea dog\n")
    for dataset in (opened(tmp_path), nv.load(None, tmp_path, tmp_path)):
        assert (len(dataset), len(dataset.truth)) == (2, 2) and not dataset.notices
        assert dataset.classes.names == ("cat", "sea dog")


@pytest.mark.parametrize(
    "lines", ["???\ncat\n", "background\ncat\n", "background:0,0,0::\ncat:9,9,9::\n", "item {\n}"]
)
def test_other_label_maps_name_no_classes(write, lines):
    write("labelmap.txt", lines)
    labels = write("a.txt", "0 0.5 0.5 0.2 0.2\n").parent
    assert nv.load(None, labels, image_size=100).classes.names == ("class 0",)


def test_our_own_files_need_no_mention(write, tmp_path):
    write("found.json", [{"image": "a.jpg", "conf": 0.5, "xyxy": CORNERS[0]}])
    write("report.json", {"settings": {}, "scoring": {}, "scored": "1 image"})
    write("other.json", {"settings": {}})
    save_settings(tmp_path / "tuned.json", SavedSettings(nv.Settings()))
    assert discover([tmp_path]).passed_over == (tmp_path / "other.json",)
