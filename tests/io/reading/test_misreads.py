"""Files that could pass for something else: each is read rightly, or is a question."""

import numpy as np
import pytest

import nmsviewer as nv
from nmsviewer.io import load_source
from nmsviewer.model import AmbiguousInput
from tests.io.reading.samples import coco, results, rows_of, said

ALL = nv.Settings(method="none", score=0)
BOX = [20, 30, 20, 40]
BOAT = [[146.54, 89.28], [268.92, 192.36], [253.46, 210.72], [131.08, 107.64]]
"""The corners of cx 200, cy 150, w 160, h 24, turned clockwise by 0.7 radians."""


def counts(dataset):
    metrics = nv.evaluate(dataset, ALL).metrics
    return metrics["tp"], metrics["fp"], metrics["fn"]


def answers(*paths, **options):
    """Return the dataset that each answer to the question gives."""
    with pytest.raises(AmbiguousInput) as raised:
        nv.load(*paths, **options)
    return [load_source(reading.source) for reading in raised.value.readings]


def is_boat(table):
    return table.corners is not None and np.allclose(table.corners[0], BOAT, atol=0.01)


@pytest.mark.parametrize("second", ["", " 7"])
def test_track_ids_are_not_scores(write, second):
    write("labels/yard_1.txt", "0 0.25 0.5 0.25 0.5 1\n0 0.75 0.5 0.25 0.5 2\n")
    labels = write("labels/yard_2.txt", f"0 0.5 0.5 0.25 0.5{second}\n").parent
    found = nv.load(labels, image_size=80).candidates
    assert found.boxes.tolist() == [[10, 20, 30, 60], [50, 20, 70, 60], [30, 20, 50, 60]]
    assert found.scores.tolist() == [1, 1, 1]


def test_keras_yolo_lines(write):
    path = write("val.txt", "my data/a.jpg 12,20,30,41,1 1,2,9,8,0\nmy data/b.jpg 8,15,26,33,2\n")
    dataset = nv.load(None, path)
    assert (len(dataset), dataset.truth.labels.tolist()) == (2, [1, 0, 2])
    assert dataset.truth.boxes[0].tolist() == [12, 20, 30, 41]


def test_a_keypoint_is_not_taken_for_the_score(write):
    points = np.random.default_rng(0).uniform([0.2, 0.3], [0.4, 0.7], (17, 2)).round(4)
    path = write("a.txt", f"0 0.3 0.5 0.2 0.4 {' '.join(map(str, points.ravel()))}")
    first = answers(path, image_size=100)[0].candidates
    assert (first.boxes.tolist(), first.scores.tolist()) == ([[20, 30, 40, 70]], [1])


def test_y_may_come_first_in_a_list_of_boxes(write):
    path = write("a.json", {"boxes": [[30, 20, 70, 40]], "scores": [0.9]})
    found = nv.load(path, candidates_columns="y1 x1 y2 x2").candidates
    assert found.boxes.tolist() == [[20, 30, 40, 70]]


def test_voc_results_have_their_class_in_the_files_name(write):
    write("out/comp4_det_test_crack.txt", "000011 0.5 400 200 550 400\n")
    folder = write("out/comp4_det_test_dent.txt", "000011 0.75 60 200 210 400\n").parent
    assert rows_of(nv.load(folder), "candidates") == {
        "000011": [("dent", 0.75, 60, 200, 210, 400), ("crack", 0.5, 400, 200, 550, 400)]
    }


@pytest.mark.parametrize("videos", [["a.mp4"], ["a.mp4", "b.mp4"]])
def test_each_frame_of_each_video_is_an_image(write, videos):
    rows = [f"{video},{frame},crab,0.8,10,5,18,12" for video in videos for frame in (1, 2, 3)]
    path = write("c.csv", "\n".join(["video,frame,class,confidence,x1,y1,x2,y2", *rows]))
    assert len(nv.load(path)) == 3 * len(videos)


def test_a_camera_may_split_an_image(write):
    rows = [f"1,{camera},cat,0.8,10,5,18,12" for camera in ("north", "south")]
    path = write("c.csv", "\n".join(["frame,camera,class,score,x1,y1,x2,y2", *rows]))
    assert [len(dataset) for dataset in answers(path)] == [2, 1]


def test_a_score_under_an_unknown_heading_is_a_question(write):
    path = write("c.csv", "image,class,certainty,x1,y1,x2,y2\na.jpg,cat,0.25,1,1,9,9\n")
    assert [dataset.candidates.scores.tolist() for dataset in answers(path)] == [[0.25], [1]]


@pytest.mark.parametrize("heading", ["angle", "r"])
def test_an_angle_of_unknown_unit_is_a_question(write, heading):
    path = write("c.csv", f"image,cx,cy,w,h,{heading},conf\na.png,200,150,160,24,0.7,0.9\n")
    assert [is_boat(dataset.candidates) for dataset in answers(path)] == [True] + [False] * 4


def test_rotated_truth_stays_rotated(write):
    turned = "<cx>200</cx><cy>150</cy><w>160</w><h>24</h><angle>0.7</angle>"
    files = {
        "a.csv": f"image,x1,y1,x2,y2,x3,y3,x4,y4\na.png,{','.join(map(str, np.ravel(BOAT)))}",
        "a.xml": f"<annotation><object><robndbox>{turned}</robndbox></object></annotation>",
        "a.json": {"shapes": [{"label": "boat", "shape_type": "rotation", "points": BOAT}]},
    }
    for name, content in files.items():
        assert is_boat(nv.load(None, write(name, content)).truth), name


def test_a_whole_row_is_no_comment(write):
    path = write("c.csv", "image,class,score,x1,y1,x2,y2\n#1.jpg,C#,0.5,1,2,3,4\nb.jpg,C,1,1,2,3,4")
    assert [image.name for image in nv.load(path).images] == ["#1.jpg", "b.jpg"]


def test_normalised_rows_may_give_their_images_size(write):
    path = write("a.csv", "path,xmin,ymin,xmax,ymax,width,height\na.jpg,0.1,0.5,0.4,0.9,200,200")
    assert nv.load(path).candidates.boxes.tolist() == [[20, 100, 80, 180]]


def test_the_class_is_not_the_plates_text(write):
    rows = "1,plate,0.9,1,2,3,4,AB 123\n2,plate,0.9,1,2,3,4,CD 456"
    path = write("a.csv", f"frame,object_class,confidence,x1,y1,x2,y2,plate_text\n{rows}")
    assert nv.load(path).classes.names == ("plate",)


@pytest.mark.parametrize("listed", [True, False])
def test_mot_text_may_have_its_own_classes(write, listed):
    truth = write("gt/gt.txt", "".join(f"1,{k},{70 * k},50,50,40,1,{k},1.0\n" for k in (1, 2, 3)))
    names = ("car", "truck", "bus") if listed else (1, 2, 3)
    if listed:
        write("gt/labels.txt", "\n".join(names))
    rows = [f"1,{name},0.9,{70 * k},50,50,40" for k, name in enumerate(names, 1)]
    found = write("pred.csv", "\n".join(["frame,class,score,x,y,w,h", *rows]))
    assert counts(nv.load(found, truth)) == (3, 0, 0)
    if listed:
        classless = write("det.txt", "1,-1,140,50,50,40,0.9,-1,-1,-1")
        assert counts(nv.load(classless, truth)) == (1, 0, 2)


@pytest.mark.parametrize(("first_found", "first_true"), [(0, 1), (0, 0), (1, 1)])
def test_mot_frames_may_count_from_zero(write, first_found, first_true):
    def rows(first, end):
        return "".join(f"{first + k},1,{40 * k},100,30,40,{end}\n" for k in range(4))

    found = write("det.txt", rows(first_found, "0.9,-1,-1,-1"))
    assert counts(nv.load(found, write("gt.txt", rows(first_true, "1,1,1")))) == (4, 0, 0)


def test_cvat_counts_a_videos_frames_from_zero(data):
    folder = data.parent / "inputs/cvat-video-from-zero"
    dataset = nv.load(folder / "candidates", folder / "annotations.xml", folder / "yard.mp4")
    assert counts(dataset) == (10, 0, 0)


def test_open_images_figures_say_that_they_do_not_follow_its_rules(write):
    text = "ImageID,LabelName,XMin,XMax,YMin,YMax,IsGroupOf\na1,/m/01g317,0.1,0.3,0.1,0.5,0"
    dataset = nv.load(None, write("t.csv", text), image_size=100)
    assert "not by Open Images' rules" in [notice.heading for notice in dataset.notices]


def test_only_what_a_coco_truth_lists_counts(write):
    truth = coco([(1, 1, BOX), (2, 1, BOX), (1, 9, BOX)], categories={1: "cat"})
    dataset = nv.load(write("c.json", results((1, 1, BOX, 0.9))), write("t.json", truth))
    assert counts(dataset) == (1, 0, 0) and "does not list" in said(dataset)


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("c.json", results((1, 1, [200, 150, 160, 24, -40.1], 0.9)), "look rotated"),
        ("c.txt", "a.jpg\ncat 0.9 50 60 5 6\nb.jpg\ncat 0.9 50 60 5 6\n", "names an image"),
        ("c.txt", "0.9 50 60 5 6 cat", "no usual layout"),
    ],
)
def test_a_refusal_names_the_cause(write, name, content, cause):
    with pytest.raises(nv.InputError, match=cause):
        nv.load(write(name, content))


def test_a_label_without_its_image_is_left_out_with_its_candidates(write):
    for name in "abc":
        labels = write(f"labels/{name}.txt", "0 0.5 0.5 0.2 0.2").parent
    for name in "ab":
        images = write(f"images/{name}.png", (50, 50)).parent
    assert len(nv.load(None, labels, images).truth) == 2
    for name in "abc":
        found = write(f"found/{name}.npz", {"boxes": [[20, 20, 30, 30]], "scores": [0.9]}).parent
    assert counts(nv.load(found, labels, images)) == (2, 0, 0)


@pytest.mark.parametrize("others", [{}, {"score": 0.9}, {"image_id": 1, "score": 0.9}])
@pytest.mark.parametrize("kinds", [["cat", "cat"], ["cat", "dog"]])
def test_a_bbox_is_not_cocos_beside_an_unknown_field_of_text(write, kinds, others):
    path = write("a.json", [{"object": kind, "bbox": [20, 30, 40, 70], **others} for kind in kinds])
    first = answers(path)[0]
    assert first.candidates.boxes.tolist() == [[20, 30, 40, 70]] * 2
    assert [first.classes.names[label] for label in first.candidates.labels] == kinds


def test_a_bare_bbox_is_a_question(write):
    read = answers(write("a.json", [{"bbox": [20, 30, 40, 70], "score": 0.9}]))
    assert [one.candidates.boxes[0, 2] for one in read] == [40, 60, 40]


def test_boxes_inside_a_record_are_not_dropped_silently(write):
    path = write("a.json", [{"class": "cat", "bbox": BOX, "parts": [{"bbox": BOX}]}])
    assert any("nested under `parts`" in notice.text for notice in answers(path)[0].notices)


CENTRED = {"x": 30, "y": 50, "width": 20, "height": 40, "confidence": 0.9, "class": "cat"}


@pytest.mark.parametrize("is_wrapped", [False, True])
@pytest.mark.parametrize("count", [1, 2])
def test_roboflow_gives_centres(write, is_wrapped, count):
    records = [CENTRED | {"detection_id": f"id-{k}"} for k in range(count)]
    response = {"image": {"width": 99, "height": 99}, "predictions": records}
    dataset = nv.load(write("a.json", response if is_wrapped else records))
    assert (len(dataset), dataset.candidates.boxes.tolist()) == (1, [[20, 30, 40, 70]] * count)


def test_x_and_y_of_an_unknown_writer_are_proved_or_asked_about(write):
    table = f"{','.join(CENTRED)}\n30,50,20,40,0.9,cat\n"
    short = write("short.csv", table.replace("width,height", "w,h"))
    for path in (write("a.json", [CENTRED]), write("a.csv", table), short):
        read = [one.candidates.boxes[0].tolist() for one in answers(path)]
        assert read == [[20, 30, 40, 70], [30, 50, 50, 90]]
    records = [CENTRED | {"x": 30 + 50 * k} for k in range(3)]
    rows = "".join(f"cat,{20 + 50 * k},30,{40 + 50 * k},70\n" for k in range(3))
    truth = write("truth/c.csv", f"class,x1,y1,x2,y2\n{rows}")
    assert counts(nv.load(write("c.json", records), truth)) == (3, 0, 0)
    at_edge = nv.load(write("b.json", [CENTRED | {"x": 0}]))
    assert at_edge.candidates.boxes.tolist() == [[0, 50, 20, 90]]


def test_a_first_column_that_counts_up_is_offered_as_the_image(tmp_path):
    np.savetxt(path := tmp_path / "found.txt", [[k, 50, 60, 20, 40, 0.9] for k in (1, 2, 2, 5, 10)])
    first = answers(path)[0]
    assert [image.name for image in first.images] == ["1", "2", "5", "10"]
    assert first.candidates.boxes[0].tolist() == [50, 60, 70, 100]
