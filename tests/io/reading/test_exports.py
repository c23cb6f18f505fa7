"""What labelling tools export and scripts dump, and names of files that are not the images."""

import json

import pytest

import nmsviewer as nv
from nmsviewer.io import discover, load_source
from nmsviewer.io.project import SavedSettings, save_settings
from nmsviewer.model import AmbiguousInput
from tests.io.reading.test_misreads import answers

CORNERS = [[110, 120, 130, 160], [210, 220, 250, 280]]
CAT, DOG = (
    {"label": label, "conf": 0.5, "xyxy": box}
    for label, box in zip(("cat", "dog"), CORNERS, strict=True)
)


def names(dataset):
    return [image.name for image in dataset.images]


def opened(folder):
    return load_source(discover([folder]))


def matches(write, heading):
    return write("found.csv", f"{heading},x,y,w,h\na.png,110,120,20,40\nb.png,210,220,40,60\n")


@pytest.mark.parametrize("heading", ["template", "source", "name", "type"])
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


@pytest.mark.parametrize(
    "content",
    [
        {"model": "m", "conf": 0.25, "images": [{"file": "a.jpg", "detections": [CAT, DOG]}]},
        {"image": {"name": "a.jpg", "width": 640}, "names": ["cat"], "objects": [CAT, DOG]},
        {"name": "run 3", "detections": {"a.jpg": [CAT, DOG]}},
        {"a.jpg": {"width": 640, "height": 480, "predictions": [CAT, DOG]}},
        [{"image": "a.jpg", "confidence": 0.1, "output": {"results": [CAT, DOG]}}],
    ],
)
def test_records_are_found_at_any_depth(write, content):
    dataset = nv.load(write("found.json", content))
    assert (names(dataset), dataset.classes.names) == (["a.jpg"], ("cat", "dog"))
    assert dataset.candidates.boxes.tolist() == CORNERS
    assert dataset.candidates.scores.tolist() == [0.5, 0.5]
    assert not any(notice.warning for notice in dataset.notices)


def test_a_video_may_start_with_empty_frames(write):
    frames = [{"frame": k, "detections": [CAT] * (k == 8)} for k in range(1, 9)]
    dataset = nv.load(write("found.json", {"video": "v.mp4", "frames": frames}))
    assert dataset.candidates.offsets.tolist() == [0] * 8 + [1]
    assert not any(notice.warning for notice in dataset.notices)


@pytest.mark.parametrize(
    "content", [[{"detections": [CAT]}, {"detections": [DOG]}], {"0": [CAT], "1": [DOG]}]
)
def test_lists_that_name_no_image_are_not_joined_unasked(write, content):
    assert [len(dataset) for dataset in answers(write("found.json", content))] == [2, 1]


@pytest.mark.parametrize("extra", [{}, {"time": 0.1}])
def test_a_folder_may_have_a_file_of_detections_for_each_image(write, tmp_path, extra):
    for name, found in {"a": [CAT], "b": [], "c": [CAT, DOG]}.items():
        write(f"named/{name}.json", extra | {"image": f"{name}.jpg", "detections": found})
        write(f"bare/{name}.json", extra | {"detections": found})
    for dataset in (opened(tmp_path / "named"), opened(tmp_path / "bare")):
        assert dataset.candidates.offsets.tolist() == [0, 1, 1, 3]
        assert not any(notice.warning for notice in dataset.notices)


def test_a_record_s_box_may_be_under_an_unknown_key(write):
    found = [{"label": "cat", "conf": 0.5, "location": box} for box in CORNERS]
    assert answers(write("a.json", {"detections": found}))[0].candidates.boxes.tolist() == CORNERS


@pytest.mark.parametrize(
    "text",
    [
        json.dumps({"detections": [CAT], "truth": [DOG]}),
        json.dumps([{"image": "a.jpg", "detections": [CAT | {"image": "crop.jpg"}]}]),
        json.dumps({"a.jpg": [CAT], "b.jpg": [DOG]}).replace("b.jpg", "a.jpg"),
    ],
)
def test_nesting_that_would_lose_something_is_refused(write, text):
    with pytest.raises(nv.InputError) as raised:
        nv.load(write("found.json", text))
    assert not isinstance(raised.value, AmbiguousInput) and "found.json" in str(raised.value)


def test_edge_impulse_s_export(write, tmp_path):
    boxes = {
        "a.jpg": [{"label": "cat", "x": 110, "y": 120, "width": 20, "height": 40}],
        "b.jpg": [],
    }
    fields = {"category": "testing", "label": {"type": "label", "label": "7"}}
    for name in boxes:
        write(f"testing/{name}", (300, 300))
    for folder, start in (("", "testing/"), ("testing/", "")):
        files = [{"path": start + k, **fields, "boundingBoxes": own} for k, own in boxes.items()]
        write(f"{folder}info.labels", json.dumps({"version": 1, "files": files}))
    by_name = {"version": 1, "type": "bounding-box-labels", "boundingBoxes": boxes}
    path = write("testing/bounding_boxes.labels", json.dumps(by_name))
    for dataset in (opened(tmp_path), nv.load(None, path)):
        assert (names(dataset), dataset.classes.names) == (["a.jpg", "b.jpg"], ("cat",))
        assert dataset.truth.boxes.tolist() == CORNERS[:1] and not dataset.notices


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


@pytest.mark.parametrize("lines", ["???\ncat\n", "background:0,0,0::\ncat:9,9,9::\n", "item {\n}"])
def test_other_label_maps_name_no_classes(write, lines):
    write("labelmap.txt", lines)
    labels = write("a.txt", "0 0.5 0.5 0.2 0.2\n").parent
    assert nv.load(None, labels, image_size=100).classes.names == ("class 0",)


def test_our_own_files_need_no_mention(write, tmp_path):
    write("found.json", {"a.jpg": [CAT]})
    write("report.json", {"settings": {}, "scoring": {}, "scored": "1 image"})
    write("other.json", {"settings": {}})
    save_settings(tmp_path / "tuned.json", SavedSettings(nv.Settings()))
    assert discover([tmp_path]).passed_over == (tmp_path / "other.json",)
