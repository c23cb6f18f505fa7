"""CSV and text, as programs, spreadsheets and people write them."""

import pytest

import nmsviewer as nv
from nmsviewer.io import load_source
from nmsviewer.model import AmbiguousInput
from tests.io.reading.samples import rows_of, said, warned
from tests.io.reading.test_misreads import answers

HEADER = "image,class,score,x1,y1,x2,y2\n"
BODY = "007.jpg,café,0.9,10.5,20,1110.25,220\nb_2.jpg,traffic light,0.125,5,6,70,1080\n"
CLEAN = HEADER + BODY
ROWS = {
    "007": [("café", 0.9, 10.5, 20, 1110.25, 220)],
    "b_2": [("traffic light", 0.125, 5, 6, 70, 1080)],
}
CONTINENTAL = CLEAN.replace(",", ";").replace(".", ",").replace(",jpg", ".jpg")
SPELLINGS = {
    "clean": CLEAN,
    "another heading of images": CLEAN.replace("image", "picture"),
    "name over image names": CLEAN.replace("image", "name"),
    "predicted": CLEAN.replace("class,score", "pred_class,Predicted score"),
    "x y x2 y2": CLEAN.replace("x1,y1", "x,y"),
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "bom": CLEAN.encode("utf-8-sig"),
    "utf-16": CLEAN.replace(",", "\t").encode("utf-16"),
    "windows-1252": CLEAN.encode("cp1252"),
    "macos accents": CLEAN.replace("é", "e\u0301"),
    "no suffixes": CLEAN.replace(".jpg", ""),
    "semicolons": CLEAN.replace(",", ";"),
    "spaces": CLEAN.replace(",", "  "),
    "space after comma": CLEAN.replace(",", ", "),
    "decimal commas": CONTINENTAL,
    "thousands points": CONTINENTAL.replace("1110", "1.110").replace("1080", "1.080"),
    "thousands commas": CLEAN.replace("1110.25", '"1,110.25"').replace("1080", '"1,080"'),
    "percentages": CLEAN.replace("0.9", "90%").replace("0.125", "12.5%"),
    "quoted": "".join('"' + line.replace(",", '","') + '"\n' for line in CLEAN.splitlines()),
    "title": "sep=,\nDetections of 3 May 2024,,,,,,\n\n" + CLEAN,
    "other names": "File Name,Label,Conf.,XMin (px),YMin (px),XMax (px),YMax (px)\n" + BODY,
    "from zero": "image,class,score,x0,y0,x1,y1\n" + BODY,
    "index column": "".join(f"{k or ''},{line}\n" for k, line in enumerate(CLEAN.splitlines())),
    "empty rows": CLEAN.replace("\n", "\n,,,,,,\n \n"),
    "trailing separators": CLEAN.replace("\n", ",\n"),
    "comment": HEADER + "# c.jpg,cat,0.5,1,2,3,4\n" + BODY,
    "total": CLEAN + "Total,,1.025,15.5,26,1180.25,1300\n",
    "two files joined": CLEAN.replace("b_2", HEADER + "b_2"),
}


@pytest.mark.parametrize("batch", [1, 10_000])
@pytest.mark.parametrize("spelling", SPELLINGS)
def test_every_spelling_gives_the_clean_result(write, spelling, batch):
    """Also with a file before it, since later files take a quicker way."""
    path = write("c/2.CSV", SPELLINGS[spelling])
    if batch > 1:
        write("c/1.csv", SPELLINGS[spelling])
    rows = rows_of(nv.load(path.parent), "candidates")
    assert rows == {image: boxes * (1 + (batch > 1)) for image, boxes in ROWS.items()}


def test_a_long_file_keeps_its_rows_and_line_numbers(write):
    lines = [f"{k % 50:03}.jpg,kind {k % 7},0.5,{k},0,{k + 1},1\n" for k in range(40_000)]
    lines[39_000] = "000.jpg,kind 0,nan,0,0,1,1\n"
    dataset = nv.load(write("long.csv", HEADER + "".join(lines)))
    starts = dataset.candidates.boxes[:, 0].astype(int)
    assert sorted(starts) == [k for k in range(40_000) if k != 39_000]
    assert (dataset.candidates.labels == starts % 7).all()
    assert (dataset.image(49).candidates.boxes[:, 0] % 50 == 49).all()
    assert "1 unusable row" in warned(dataset) and "line 39002" in warned(dataset)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("x1,y1,x2,y2,score\nabout 10,2,3,4,1\n", "line 2: x1 is 'about 10', not a number"),
        ("x1,y1,x2,y2,score\n1,2,3,4,1,9\n", "line 2: 6 columns, where others have 5"),
        ("x1;y1;x2;y2;score\n1;2;1,200;400;1\n", "line 2: the comma in 1,200 may mark"),
        ("x1,y1,x2,y2,score,score\n1,2,3,4,0.5,0.6\n", "score twice"),
        ("a.jpg\nb.jpg\n", "line 1: expected a box"),
        ("1 2 3 4 5 6 7 8 9 10 11\n", "candidates_columns="),
    ],
)
def test_what_cannot_be_read_is_named(write, text, cause):
    with pytest.raises(nv.InputError, match=f"bad.csv.*{cause}"):
        nv.load(write("bad.csv", text))


@pytest.mark.parametrize(
    ("columns", "line"),
    [
        ("class score x y w h", "cat 0.5 10 20 30 40"),
        ("Score, h, w, cy, cx, class", "0.5 40 30 40 25 cat"),
        ("_ y1 x1 y2 x2 class _ score", "99 20 10 60 40 cat x 0.5"),
        ("image class score x1 y1 w h", "a cat 0.5 10 20 30 40"),
    ],
)
def test_columns_in_any_order(write, columns, line):
    dataset = nv.load(write("a.txt", line), candidates_columns=columns)
    assert rows_of(dataset, "candidates") == {"a": [("cat", 0.5, 10, 20, 40, 60)]}


@pytest.mark.parametrize(
    "columns", ["class x y w", "x y w h h", "x y x2 h", "klass x y w h", "x y w h"]
)
def test_wrong_columns_name_the_option(write, columns):
    with pytest.raises(nv.InputError, match="truth_columns="):
        nv.load(None, write("a.txt", "cat 1 2 3 4"), truth_columns=columns)


def test_score_second_or_last_is_the_users_choice(write):
    with pytest.raises(AmbiguousInput, match="candidates_columns=") as question:
        nv.load(write("a.txt", "0 0.5 0.5 0.2 0.4 0.9"), image_size=100)
    readings = [rows_of(load_source(r.source), "candidates")["a"] for r in question.value.readings]
    assert readings[:2] == [[("class 0", 0.9, 40, 30, 60, 70)], [("class 0", 0.5, 30, -25, 70, 65)]]


def test_two_unclear_roles_are_asked_about_at_once(write):
    by_role = write("c/a.txt", "cat 0.9 10 10 50 50"), write("t/a.txt", "cat 10 10 50 50")
    with pytest.raises(AmbiguousInput, match=r"candidates_columns=.*truth_columns=") as question:
        nv.load(*by_role)
    widths = {
        (dataset.candidates.xywh[0, 2], dataset.truth.xywh[0, 2])
        for reading in question.value.readings
        for dataset in answers(*by_role, truth_columns=reading.source.truth_columns)
    }
    assert widths == {(40, 40), (40, 50), (50, 40), (50, 50)}


def test_the_only_convention_that_fits_is_taken_and_said(write):
    dataset = nv.load(write("a.txt", "cat 0.9 100 80 20 30"))
    assert rows_of(dataset, "candidates")["a"] == [("cat", 0.9, 100, 80, 120, 110)]
    assert "class score x y w h" in said(dataset)


def test_the_image_size_can_decide_it(write):
    dataset = nv.load(write("a.txt", "cat 0.9 70 70 95 95"), image_size=(100, 100))
    assert "x1 y1 x2 y2" in said(dataset)


def test_one_reversed_row_does_not_turn_corners_into_sizes(write):
    with pytest.raises(AmbiguousInput):
        nv.load(write("a.txt", "cat 0.9 10 10 50 50\n" * 9 + "cat 0.9 50 50 10 10\n"))


def test_normalised_x_and_y_in_a_header_may_be_centres(write):
    with pytest.raises(AmbiguousInput, match="cx cy"):
        nv.load(None, write("a.csv", "class,x,y,w,h\n0,0.5,0.5,0.2,0.2"), image_size=100)
    centres = write("b.csv", "class,x,y,w,h\n0,0.8,0.8,0.4,0.4\n0,0.9,0.9,0.2,0.2\n0,.7,.7,.6,.6")
    assert nv.load(None, centres, image_size=100).truth.boxes[0] == pytest.approx(
        [60, 60, 100, 100]
    )


def test_yolo_text_with_decimal_commas(write):
    dataset = nv.load(None, write("a.txt", "0 0,5 0,500 0,2 0,4\r\n"), image_size=100)
    assert rows_of(dataset, "truth")["a"] == [("class 0", 40, 30, 60, 70)]


def test_normalised_boxes_need_a_size(write):
    path = write("a.txt", "0 0.5 0.5 0.2 0.4")
    with pytest.raises(nv.InputError, match=r"images=.*image_size="):
        nv.load(None, path)
    small = nv.load(None, path, truth_columns="class x y w h", truth_units="pixels")
    assert small.truth.xywh.tolist() == [[0.5, 0.5, 0.2, 0.4]]


@pytest.mark.parametrize(
    "line",
    [
        "0 0.4 0.3 0.6 0.3 0.5 0.7",
        "0 0.4 0.5 0.5 0.3 0.6 0.5 0.5 0.7",
        "0 0.5 0.5 0.2 0.4 0.45 0.35 2 0 0 0",
    ],
    ids=["triangle", "oriented box", "keypoints"],
)
def test_polygons_become_boxes_among_plain_rows(write, line):
    dataset = nv.load(None, write("a.txt", f"0 0.5 0.5 0.2 0.4\n{line}"), image_size=100)
    assert rows_of(dataset, "truth")["a"] == [("class 0", 40, 30, 60, 70)] * 2


@pytest.mark.parametrize("line", ["0 0.8 0.8 0.9 0.8 0.85 0.9 0.9", "0 0.85 0.85 0.1 0.1 0.9 17"])
def test_a_polygon_or_a_track_keeps_its_score(write, line):
    dataset = nv.load(write("a.txt", f"{line}\n" * 3), image_size=100)
    assert rows_of(dataset, "candidates")["a"] == [("class 0", 0.9, 80, 80, 90, 90)] * 3


def test_difficult_objects_and_images_with_no_boxes(write):
    marked = nv.load(None, write("a.txt", "dining table 90 90 9 9 difficult\ncat 80 80 9 9"))
    assert marked.truth.difficult.tolist() == [True, False]
    assert marked.classes.names == ("cat", "dining table")
    listed = nv.load(None, write("t.csv", "path,x1,y1,x2,y2,class\na.jpg,1,2,3,4,cat\nb.jpg,,,,,"))
    assert rows_of(listed, "truth") == {"a": [("cat", 1, 2, 3, 4)], "b": []}
    assert not warned(listed)


def test_mot_truth_ignores_look_alikes_and_lists_empty_frames(write):
    truth = "1,1,10,10,5,9,1,1,1\n1,2,30,10,5,9,0,7,1\n1,3,50,10,5,9,0,3,1\n3,1,12,10,5,9,1,1,1\n"
    found = "2,-1,10,10,5,9,37.5\n1,-1,10,10,5,9,-0.5\n9,-1,10,10,5,9,1\n"
    dataset = nv.load(write("det/det.txt", found), write("gt/gt.txt", truth))
    assert [info.id for info in dataset.images] == [1, 2, 3]
    assert dataset.truth.crowd.tolist() == [False, True, False]
    assert dataset.candidates.scores.tolist() == [-0.5, 37.5]
    assert dataset.unlabelled == ("000009",)


@pytest.mark.parametrize(
    "text",
    [
        "width,height,bbox_x,bbox_y,bbox_width,bbox_height\n640,480,10,20,30,40",
        "x,y,x1,y1,x2,y2\n25,40,10,20,40,60",
    ],
)
def test_the_box_is_found_among_other_sizes_and_places(write, text):
    assert nv.load(None, write("a.csv", text)).truth.boxes.tolist() == [[10, 20, 40, 60]]


def test_only_sensible_readings_are_offered(write):
    with pytest.raises(AmbiguousInput) as question:
        nv.load(write("a.txt", "cat 0.9 10 20 100 120"), images=write("a.png", (200, 200)))
    offered = [reading.source.candidates_columns for reading in question.value.readings]
    assert offered == [f"class score {box}" for box in ("x1 y1 x2 y2", "x y w h", "cx cy w h")]


def test_percentages_are_offered_as_scores(write):
    with pytest.raises(AmbiguousInput, match="_columns='class score x1 y1 x2 y2'"):
        nv.load(write("a.txt", "cat 95.5 10 20 60 70"), image_size=70)


def test_names_may_start_with_a_number(write):
    names = write("names.txt", "1 peso\n5 peso\n10 peso\n")
    dataset = nv.load(None, write("a.txt", "1 0.5 0.5 0.2 0.4"), names=names, image_size=(9.0, 9.0))
    assert rows_of(dataset, "truth")["a"][0][0] == "5 peso"


def test_a_known_images_stem_is_no_part_of_the_class_after_it(write):
    images = write("i/street.png", (100, 100)).parent
    write("i/yard.png", (100, 100))
    rows = "street traffic light 0.9 70 70 95 95\nyard cat 0.8 60 60 90 90\n"
    assert rows_of(nv.load(write("all.txt", rows), images=images), "candidates") == {
        "street.png": [("traffic light", 0.9, 70, 70, 95, 95)],
        "yard.png": [("cat", 0.8, 60, 60, 90, 90)],
    }


def test_a_question_about_both_roles_reads_each_file_once(write, opened):
    by_role = write("c/a.txt", "cat 0.9 10 10 50 50"), write("t/a.txt", "cat 10 10 50 50")
    opened.clear()
    with pytest.raises(AmbiguousInput, match=r"candidates_columns=.*truth_columns="):
        nv.load(*by_role)
    # Each is also opened for a look at its ends, which tells whether nmsviewer wrote it.
    assert sorted(path for path in opened if path.suffix == ".txt") == sorted(by_role * 2)


def test_a_stray_quote_costs_its_row_and_leaves_the_separator(write):
    rows = [f"a.jpg\tbig dog\t0.9\t{k}\t10\t{k + 9}\t20" for k in range(5)]
    rows[2] = f'""{rows[2]}'
    dataset = nv.load(write("a.tsv", "\n".join(["image\tclass\tscore\tx1\ty1\tx2\ty2", *rows])))
    assert [image.name for image in dataset.images] == ["a.jpg"]
    assert len(dataset.candidates) == 4 and "line 4" in dataset.notices[0].text
