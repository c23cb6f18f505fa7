"""Tables with more in a row than one box, with columns of unknown names, or with a bad row."""

import numpy as np
import pytest

import nmsviewer as nv
from nmsviewer.io import discover
from nmsviewer.model import AmbiguousInput
from tests.io.reading.samples import rows_of, said, warned

POINTS = np.random.default_rng(0).uniform([0.2, 0.3, 0], [0.4, 0.7, 1], (17, 3))


def pose(points, end=""):
    return f"0 0.3 0.5 0.2 0.4 {' '.join(f'{v:.3f}' for v in points.ravel())} {end}\n"


def test_kpt_shape_tells_keypoints_from_a_polygon(write):
    labels = write("labels/a.txt", pose(POINTS[:, :2])).parent
    write("data.yaml", "kpt_shape: [17, 2]\nnames: [goat]")
    dataset = nv.load(None, labels, image_size=1000)
    assert rows_of(dataset, "truth") == {"a": [("goat", 200, 300, 400, 700)]}


@pytest.mark.parametrize(("end", "score"), [("", 1), ("0.8", 0.8), ("0.8 12", 0.8)])
def test_predicted_keypoints_need_no_shape(write, end, score):
    dataset = nv.load(write("a.txt", pose(POINTS, end)), image_size=1000)
    assert rows_of(dataset, "candidates") == {"a": [("class 0", score, 200, 300, 400, 700)]}


def test_labelled_keypoints_are_found_as_truth(write, tmp_path):
    labels = write("labels/a.txt", pose(np.c_[POINTS[:, :2], np.full(17, 2)])).parent
    assert discover([tmp_path]).truth == labels


@pytest.mark.parametrize("corners", range(4, 40))
def test_a_polygon_is_not_taken_for_keypoints(write, corners):
    turn = np.linspace(0, 2 * np.pi, corners, endpoint=False)
    points = (0.5 + 0.1 * np.c_[np.cos(turn), np.sin(turn)]).round(4)
    file = write("a.txt", f"0 {' '.join(map(str, points.ravel()))} 0.9")
    boxes = nv.load(file, image_size=1, candidates_units="normalised").candidates.boxes
    assert boxes[0] == pytest.approx([*points.min(axis=0), *points.max(axis=0)])


@pytest.mark.parametrize(
    ("text", "rows"),
    [
        (
            "patientId,PredictionString\naa11,0.5 10 20 100 120 0.25 1 2 3 4\nbb22,\n",
            {"aa11": [("object", 0.5, 10, 20, 110, 140), ("object", 0.25, 1, 2, 4, 6)], "bb22": []},
        ),
        (
            "image_name,domain,PredString\naa11,3,10 20 60 70;1 2 3 4\nbb22,4,no_box\n",
            {"aa11": [("object", 1, 10, 20, 60, 70), ("object", 1, 1, 2, 3, 4)], "bb22": []},
        ),
        (
            "ImageId,PredictionString\n1e5,/m/01 0.5 10 20 60 70\n",
            {"1e5": [("/m/01", 0.5, 10, 20, 60, 70)]},
        ),
        (
            'image_id,width,height,bbox,source\nab12,1024,1024,"[800.0, 200.0, 50.0, 30.0]",f1\n',
            {"ab12": [("object", 1, 800, 200, 850, 230)]},
        ),
        (
            "file,box,label,conf\nab12,(800,200,50,30),cup,0.5\n",
            {"ab12": [("cup", 0.5, 800, 200, 850, 230)]},
        ),
    ],
)
def test_boxes_in_one_cell(write, text, rows):
    assert rows_of(nv.load(write("t.csv", text)), "candidates") == rows


def test_a_cell_that_fits_corners_and_sizes_is_asked_about(write):
    with pytest.raises(AmbiguousInput, match=r"x1 y1 x2 y2.*x y w h"):
        nv.load(write("t.csv", 'image,bbox\na.jpg,"[10, 20, 40, 60]"\n'))


def test_supervisions_frames_are_images(write):
    rows = "".join(f"10,10,60,80,2,0.9,,car,{frame}\n" for frame in range(3))
    header = "x_min,y_min,x_max,y_max,class_id,confidence,tracker_id,class_name,frame_index\n"
    assert [info.id for info in nv.load(write("t.csv", header + rows)).images] == [0, 1, 2]


@pytest.mark.parametrize(
    ("header", "asked"), [("filename,cell_type", "class"), ("scan,label", "image")]
)
def test_an_unread_column_that_could_be_it_is_asked_about(write, header, asked):
    rows = "s0,big,200,400,100,300,1\ns1,small,20,60,30,70,0\n"
    file = write("t.csv", f"{header},xmin,xmax,ymin,ymax,iscrowd\n{rows}")
    with pytest.raises(AmbiguousInput, match=f"no column is known to be the {asked},") as raised:
        nv.load(None, file)
    dataset = nv.load(None, file, truth_columns=raised.value.advice.options[0].value)
    assert (len(dataset), dataset.classes.names) == (2, ("big", "small"))
    assert dataset.truth.crowd.tolist() == [True, False]


def test_columns_that_could_not_be_it_are_not(write):
    rows = "0,1,a,5,0.25,1,2,3,4\n1,2,a,6,0.75,1,2,3,4\n"
    assert len(nv.load(None, write("t.csv", f",id,camera,track_id,blur,x1,y1,x2,y2\n{rows}"))) == 1


@pytest.mark.parametrize("place", [0, 1, 3])
@pytest.mark.parametrize("header", ["image,class,score,x1,y1,x2,y2\n", ""])
@pytest.mark.parametrize(
    "bad",
    [
        "a.jpg,cat,0.9,about 10,10,50,50",
        "a.jpg,cat,high,10,10,50,50",
        "a.jpg,cat,tabby,0.9,10,10,50,50",
        'a.jpg,"cat,0.9,10,10,50,50',
        "a.jpg,cat,0.9,10,10",
        ",cat,0.9,10,10,50,50",
    ],
)
def test_one_bad_row_is_left_out_and_named(write, bad, header, place):
    rows = ['a.jpg,"cat",0.9,10,10,50,50'] * 3
    rows.insert(place, bad)
    columns = None if header else "image class score x1 y1 x2 y2"
    dataset = nv.load(write("t.csv", header + "\n".join(rows)), candidates_columns=columns)
    assert rows_of(dataset, "candidates") == {"a": [("cat", 0.9, 10, 10, 50, 50)] * 3}
    assert f"t.csv, line {place + 1 + bool(header)}" in warned(dataset)


def test_a_bad_first_file_does_not_set_the_width(write):
    write("t/a.txt", "0 0.5 0.5 0.2")
    write("t/b.txt", "0 0.5 0.5 0.2 0.2")
    dataset = nv.load(None, write("t/c.txt", "0 0.5 0.5 0.2 0.2").parent, image_size=100)
    assert len(dataset.truth) == 2 and "a.txt, line 1" in warned(dataset)


@pytest.mark.parametrize(
    "rows", [["17,cat", "17,dog", "18,cat"], ["left,0", "left,1", "right,0"]], ids=["ids", "stems"]
)
def test_a_column_called_name_may_be_the_image(write, rows):
    text = "name,label,score,x1,y1,x2,y2\n" + "".join(f"{row},0.9,1,1,9,9\n" for row in rows)
    with pytest.raises(AmbiguousInput, match="image, but name could be") as raised:
        nv.load(path := write("c.csv", text))
    dataset = nv.load(path, **dict(raised.value.advice.options[:1]))
    assert (len(dataset.images), len(dataset.classes)) == (2, 2)


def test_a_score_under_an_unknown_heading_is_not_lost(write):
    rows = "a.jpg;cat;0,25;1;1;9;9\nb.jpg;dog;0,75;1;1;9;9\n"
    dataset = nv.load(write("c.csv", "image;class;det_score;x1;y1;x2;y2\n" + rows))
    assert dataset.candidates.scores.tolist() == [0.25, 0.75]
    with pytest.raises(AmbiguousInput) as raised:
        nv.load(path := write("d.csv", "Bild;Klasse;Konfidenz;x1;y1;x2;y2\n" + rows))
    dataset = nv.load(path, **dict(raised.value.advice.options[:1]))
    assert dataset.candidates.scores.tolist() == [0.25, 0.75]


def boxes_by_name(dataset):
    offsets, boxes = dataset.candidates.offsets, dataset.candidates.boxes
    return {
        image.name: sorted(boxes[offsets[k] : offsets[k + 1], 0].tolist())
        for k, image in enumerate(dataset.images)
    }


@pytest.mark.parametrize(
    ("header", "cells", "expected"),
    [
        ("image", ["b.jpg", "", "", "a.jpg", ""], {"b.jpg": [0, 1, 2], "a.jpg": [3, 4]}),
        ("image", ["b.jpg", "b.jpg", "", "a.jpg"], {"b.jpg": [0, 1], "a.jpg": [3]}),
        (
            "folder,image",
            ["r,a.jpg", "l/,a.jpg", "r,r/b.jpg"],
            {"r/a.jpg": [0], "l/a.jpg": [1], "r/b.jpg": [2]},
        ),
        (
            "folder,image",
            ["r,a.jpg", ",", ",b.jpg", "l,a.jpg", ","],
            {"r/a.jpg": [0, 1], "r/b.jpg": [2], "l/a.jpg": [3, 4]},
        ),
    ],
)
def test_merged_cells_and_a_column_of_folders(write, header, cells, expected):
    rows = [f"{cell},cat,0.9,{k},20,40,60" for k, cell in enumerate(cells)]
    dataset = nv.load(write("c.csv", "\n".join([f"{header},class,score,x1,y1,x2,y2", *rows])))
    assert boxes_by_name(dataset) == expected
    assert ("merged cells" in said(dataset)) == (cells[1] in ("", ","))


def test_merged_cells_keep_each_image_s_size(write):
    rows = ["a.jpg,640,480,0.1,0.25,0.5,0.5", ",,,0.5,0.5,1,1", "b.jpg,100,100,0.1,0.2,0.3,0.4"]
    path = write("t.csv", "\n".join(["image,image_width,image_height,x1,y1,x2,y2", *rows]))
    expected = [[64, 120, 320, 240], [320, 240, 640, 480], [10, 20, 30, 40]]
    assert nv.load(None, path).truth.boxes == pytest.approx(np.array(expected))


@pytest.mark.parametrize("cell", ["[50 300 120 340]", "(50 300)", "50 300 120 340"])
def test_a_list_in_a_cell_is_not_one_number_with_its_thousands_apart(write, cell):
    with pytest.raises(nv.InputError):
        nv.load(write("c.csv", f"image,score,x1,y1,x2,y2\na.jpg,0.9,10,20,110,{cell}\n"))


def test_long_rows_under_unknown_headings_are_not_taken_for_polygons(write):
    path = write("a.txt", "a b c d e f g h i j k\n0 0.1 0.1 0.5 0.1 0.5 0.5 0.3 0.6 0.1 0.5\n")
    with pytest.raises(AmbiguousInput, match="no four headings are known"):
        nv.load(None, path, image_size=100)
