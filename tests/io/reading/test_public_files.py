"""The shapes of public files that were misread, or were asked about badly. Values are made up."""

import pytest

import nmsviewer as nv
from nmsviewer.model import AmbiguousInput
from tests.io.reading.samples import warned
from tests.io.reading.test_misreads import answers, counts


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


def test_a_row_with_no_coordinates_is_an_empty_image(write):
    path = write("t.csv", "patientId,x,y,width,height,Target\np,,,,,0\nq,1,2,3,4,1\nr,,,,,0\n")
    for meaning in ("_", "class"):
        dataset = nv.load(None, path, truth_columns=f"image x y w h {meaning}")
        assert (len(dataset), len(dataset.truth), warned(dataset)) == (3, 1, "")
    with pytest.raises(AmbiguousInput, match=r"the image, but patientId could be\. "):
        nv.load(None, path)
    assert [(len(one), len(one.truth)) for one in answers(None, path)] == [(3, 1), (1, 1)]


def test_a_score_with_no_coordinates_is_damage(write):
    path = write("c.csv", "image,score,x,y,w,h\na,0.9,1,2,3,4\na,0.8,,,,")
    assert "line 3" in warned(nv.load(path))


@pytest.mark.parametrize(
    ("ends", "rest"),
    [(["EXIT", "NO. 5, MAIN ST", "62-03"], ""), ([0.9, 0.8], "score "), (["ship"] * 2, "class ")],
)
def test_four_corners_are_offered_and_dots_take_any_more_columns(write, ends, rest):
    path = write("a.csv", "".join(f"377,117,463,117,465,130,378,130,{end}\n" for end in ends))
    assert offers(path) == [f"x1 y1 x2 y2 x3 y3 x4 y4 {rest}..."]
    [dataset] = answers(path)
    assert dataset.candidates.boxes.tolist() == [[377, 117, 465, 130]] * len(ends)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ('0 5 827 52 874 7 1 0 0 "Biker"\n0 5 827 52 874 8 0 0 1 "Biker"', "no usual layout"),
        ("video0,000000,0,0,4,4,0,0\nvideo0,000000,0,4,2,6,1,1", "no usual layout"),
        ("frame,x,y,vx,vy,seen,conf\n1,256,258,-1.5,0.5,True,0.9", "no four headings"),
    ],
)
def test_nothing_is_offered_where_nothing_fits(write, text, cause):
    with pytest.raises(nv.InputError, match=cause) as raised:
        nv.load(write("a.txt", text))
    assert [option.value for option in raised.value.advice.options] == [None]


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("c.json", [{"class": "car", "confidence": 0.8, "bbox": [50, 40, 80, 60]}]),
        ("c.csv", 'class,confidence,bbox\ncar,0.8,"[50, 40, 80, 60]"'),
    ],
)
def test_a_bbox_may_have_a_centre(write, name, content):
    boxes = [one.candidates.boxes[0].tolist() for one in answers(write(name, content))]
    assert boxes == [[50, 40, 80, 60], [50, 40, 130, 100], [10, 10, 90, 70]]


def test_a_cell_headed_xyxy_holds_corners(write):
    path = write("c.csv", 'image,xyxy\na.jpg,"[50, 40, 80, 60]"')
    assert nv.load(path).candidates.boxes.tolist() == [[50, 40, 80, 60]]


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("c.json", [{"frame": 0, "found": [{"bbox": [1, 2, 3, 4]}]}], "`bbox` lies deeper"),
        ("c.json", {"images": [{"annotations": []}]}, "`annotations` lies deeper"),
        ("c.csv", 'image,score,shape\na.jpg,0.9,"POLYGON ((1 1, 9 1, 9 9, 5 9, 1 1))"', "WKT"),
        ("a.xml", "<annotation><object><polygon/></object></annotation>", "no <bndbox>"),
    ],
)
def test_a_shape_that_is_not_read_is_named(write, name, content, cause):
    with pytest.raises(nv.InputError, match=cause):
        nv.load(write(name, content))


def test_dont_care_is_a_region_in_any_table(write):
    truth = write("t.txt", "0 -1 DontCare 0 0 50 50\n0 4 Car 60 0 90 30\n1 -1 DontCare 0 0 9 9")
    found = write("c.csv", "frame,class,score,x1,y1,x2,y2\n0,Car,1,5,5,9,9\n0,Car,1,60,0,90,30")
    dataset = nv.load(found, truth, truth_columns="frame track class x1 y1 x2 y2")
    assert (counts(dataset), dataset.classes.names) == ((1, 0, 0), ("Car",))
    assert "DontCare regions ignored" in [notice.heading for notice in dataset.notices]


def test_few_answers_are_offered_and_the_likeliest_first(write):
    kinds = ("car", "bus")
    rows = [f"{k % 3},{k // 3},{kinds[k % 2]},0.{k + 1},1,2,3,4" for k in range(9)]
    path = write("c.csv", "\n".join(["Nr. pista,fotograma,Tipo_objeto,confianza,x,y,w,h", *rows]))
    assert offers(path)[0] == "_ image class score x y w h" and len(offers(path)) == 5
    with pytest.raises(AmbiguousInput, match=r"but Tipo_objeto or Nr\. pista could be"):
        nv.load(path)


def test_what_an_images_boxes_share_is_no_score(write):
    rows = [f"{k // 2}.jpg,43.{k // 2 + 1},{k},2,3,4" for k in range(4)]
    dataset = nv.load(write("c.csv", "\n".join(["image,longitude,x,y,w,h", *rows])))
    assert "no scores" in warned(dataset)
