"""A reading is taken unasked only on evidence, and nothing that could change it is passed over."""

import numpy as np
import pytest

import nmsviewer as nv
from nmsviewer.model import AmbiguousInput
from tests.io.reading.samples import coco, results, said
from tests.io.reading.test_misreads import answers, counts, is_boat

SPOTS = [(60 + 70 * k, 90 + 11 * k, 30, 40) for k in range(12)]
"""x y w h of objects that do not overlap."""
TRUTH = coco([(1, 1, list(spot)) for spot in SPOTS])
TRUTH["images"][0] |= {"width": 1000, "height": 600}
TURNED = [120, 138, 160, 24]
"""x y w h of the box that, turned by 0.7 radians, is `BOAT`."""


def lines(template):
    values = ({"x": x, "y": y, "w": w, "h": h} for x, y, w, h in SPOTS)
    return "\n".join(
        template.format(**v, cx=v["x"] + 15, cy=v["y"] + 20, x2=v["x"] + 30, y2=v["y"] + 40)
        for v in values
    )


RARE = {
    "centres in pixels": "0.9 {cx} {cy} {w} {h}",
    "the box first": "{x} {y} {w} {h} 0.9",
    "corners, which could be sizes": "{x} {y} {x2} {y2} 0.9 1",
}


@pytest.mark.parametrize("layout", RARE)
def test_the_truth_proves_the_layout_of_the_candidates(write, layout):
    dataset = nv.load(write("1.txt", lines(RARE[layout])), write("t.json", TRUTH))
    assert counts(dataset) == (12, 0, 0)
    assert "candidates read as" in " ".join(notice.heading for notice in dataset.notices)


def test_the_candidates_prove_the_layout_of_the_truth(write):
    found = write("c.csv", "image,class,score,x,y,w,h\n" + lines("a,cat,0.9,{x},{y},{w},{h}"))
    dataset = nv.load(found, write("a.txt", lines("cat {x} {y} {x2} {y2}")))
    assert counts(dataset) == (12, 0, 0) and "truth as class x1 y1 x2 y2" in said(dataset)


@pytest.mark.parametrize("template", ["{x} {y} {w} {h} 0.9", "{x} {y} {w} {h}"])
@pytest.mark.parametrize("truth", [None, TRUTH | {"annotations": TRUTH["annotations"][:1]}])
def test_the_only_layout_that_fits_is_no_evidence(write, template, truth):
    with pytest.raises(AmbiguousInput, match="x y w h"):
        nv.load(write("1.txt", lines(template)), truth and write("t.json", truth))


def test_headings_that_are_not_known_overrule_a_convention(write):
    path = write(
        "a.csv", "Art;Wert;MitteX;MitteY;Breite;Hoehe\n" + lines("a;0.9;{cx};{cy};{w};{h}")
    )
    assert list(SPOTS[0]) in [one.candidates.xywh[0].tolist() for one in answers(path)]


@pytest.mark.parametrize("header", ["", "class,score,x,y,w,h\n"])
@pytest.mark.parametrize("line", ["# frame {}", "--- Camera {} ---", "Processing in/{}.jpg ..."])
def test_lines_between_the_rows_may_name_their_images(write, header, line):
    text = header + "".join(f"{line.format(k)}\ncat,0.9,50,60,5,6\n" for k in (1, 2))
    with pytest.raises(nv.InputError, match="names an image for the boxes below"):
        nv.load(write("c.csv", text))


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("c.json", [{"image_id": 1, "category_id": 1, "bbox": TURNED, "score": 1, "angle": 0.7}]),
        ("a.json", {"boxes": [[120, 138, 280, 162]], "scores": [0.9], "angles": [0.7]}),
        ("a.npz", {"boxes": [[120, 138, 280, 162]], "scores": [0.9], "theta": [0.7]}),
        (
            "a.xml",
            "<annotation><object><name>boat</name><bndbox><xmin>120</xmin><ymin>138</ymin><xmax>280"
            "</xmax><ymax>162</ymax><angle>0.7</angle></bndbox></object></annotation>",
        ),
    ],
)
def test_a_field_of_angles_is_a_question(write, name, content):
    turned = [is_boat(dataset.candidates) for dataset in answers(write(name, content))]
    assert turned == [True] + [False] * 4


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("a.npz", {"boxes": [[1, 1, 9, 9]] * 2, "scores": [1, 1], "frame": [1, 2]}, "several"),
        ("a.json", {"boxes": [[1, 1, 9, 9]], "scores": [1], "polys": [[1] * 8]}, "rotated"),
        ("a.json", [{"image_id": 1, "bbox": [1, 1, 9, 9], "rbox": [5, 5, 8, 8, 1]}], "rotated"),
        ("a.json", [{"file": "a.jpg", "xyxy": [1, 1, 9, 9], "poly": [1] * 8}], "rotated"),
    ],
)
def test_a_field_that_is_not_read_is_skipped_only_on_request(write, name, content, cause):
    with pytest.raises(AmbiguousInput, match=cause):
        nv.load(path := write(name, content))
    [dataset] = answers(path)
    assert dataset.candidates.boxes[0, :2].tolist() == [1, 1]


def test_a_frame_beside_cocos_keys_makes_an_image(write):
    rows = [row | {"frame": k} for k in (1, 2) for row in results((1, 1, [50, 50, 9, 9], 0.9))]
    assert len(nv.load(write("c.json", rows))) == 2


def test_an_images_name_may_lie_in_an_object_of_its_own(write):
    rows = [{"image": {"name": f"{k}.jpg"}, "xyxy": [1, 1, 9, 9], "score": 0.5} for k in "ab"]
    assert [image.name for image in nv.load(write("c.json", rows)).images] == ["a.jpg", "b.jpg"]


def test_files_that_repeat_frame_numbers_are_of_different_videos(write):
    for name in ("north", "south"):
        path = write(f"logs/{name}.csv", "frame,score,x1,y1,x2,y2\n1,1,1,1,9,9\n2,1,1,1,9,9")
    names = [image.name for image in nv.load(path.parent).images]
    assert names == ["north_1", "north_2", "south_1", "south_2"]


def test_a_trackers_classes_are_not_taken_for_mots_people(write):
    path = write("c.txt", "1,1,50,60,20,30,0.9,2,-1\n1,2,51,60,20,30,0.8,7,-1\n")
    assert answers(path)[0].classes.ids == (2, 7)


def test_any_table_can_be_described(write):
    path = write(
        "t.csv", "7,north,12,0.7,150,200,24,160\n7,south,12,0,9,9,9,9\n8,south,3,0,9,9,9,9"
    )
    dataset = nv.load(None, path, truth_columns="image image track angle cy cx h w")
    assert [image.name for image in dataset.images] == ["north_7", "south_7", "south_8"]
    assert is_boat(dataset.truth) and dataset.truth.tracks.tolist() == [12, 12, 3]


@pytest.mark.parametrize(("place", "excused"), [("MOT20-01", True), ("MOT17-02", False)])
def test_only_mot20_excuses_a_pram(write, place, excused):
    truth = write(f"{place}/gt/gt.txt", "1,1,10,10,20,40,1,1,1\n1,2,100,10,20,40,0,6,1\n")
    found = write("det.txt", "1,-1,100,10,20,40,0.9,-1,-1,-1")
    assert counts(nv.load(found, truth)) == (0, 0 if excused else 1, 1)


def moving(kind, first, write, role):
    """Write four frames of one object that jumps, numbered from `first`."""
    frames = [(first + k, 50 * k) for k in range(4)]
    if kind == "mot":
        end = "0.9,-1,-1,-1" if role == "det" else "1,1,1"
        return write(f"{role}.txt", "".join(f"{n},1,{x},100,30,40,{end}\n" for n, x in frames))
    if kind == "csv":
        rows = "".join(f"{n},0.9,{x},100,30,40\n" for n, x in frames)
        return write(f"{role}.csv", "frame,score,x,y,w,h\n" + rows)
    for n, x in frames:
        path = write(f"{role}/frame_{n:04}.npz", {"boxes": [[x, 100, x + 30, 140]], "scores": [1]})
    return path.parent


@pytest.mark.parametrize("with_images", [None, 0, 1])
@pytest.mark.parametrize(("first_found", "first_true"), [(0, 0), (0, 1), (1, 0), (1, 1)])
@pytest.mark.parametrize("kinds", [("mot", "csv"), ("csv", "mot"), ("csv", "csv"), ("npz", "mot")])
def test_frames_pair_however_each_side_counts(write, kinds, first_found, first_true, with_images):
    images = None
    if with_images is not None:
        # Files of boxes are named after the files of the frames, where there are any.
        first = first_found if kinds[0] == "npz" else with_images
        for k in range(4):
            images = write(f"i/frame_{first + k:04}.png", (300, 200)).parent
    found, truth = (
        moving(kinds[0], first_found, write, "det"),
        moving(kinds[1], first_true, write, "gt"),
    )
    dataset = nv.load(found, truth, images)
    assert counts(dataset) == (4, 0, 0)
    assert all(bool(image.path) == bool(images) for image in dataset.images)


def test_the_boxes_show_that_frames_count_from_zero_where_frame_0_has_none(write):
    found = moving("mot", 0, write, "det")
    found.write_text(found.read_text().partition("\n")[2])
    truth = moving("mot", 1, write, "gt")
    assert counts(nv.load(found, truth)) == (3, 0, 1)
    assert counts(nv.load(found, truth, candidates_first_frame=1)) == (0, 3, 4)


@pytest.mark.parametrize("last, shifted", [(40, False), (39, True)])
def test_boxes_that_lead_a_pan_keep_their_frames_if_they_reach_the_last_one(write, last, shifted):
    found = "".join(f"{k},-1,{2 * k + 2},9,60,60,0.9,-1,-1,-1\n" for k in range(1, last + 1))
    truth = "".join(f"{k},1,{2 * k},9,60,60,1,1,1\n" for k in range(1, 41))
    dataset = nv.load(write("det.txt", found), write("gt.txt", truth))
    assert ("frames_shifted" in [notice.code for notice in dataset.notices]) == shifted
    assert counts(dataset) == (last, 0, 40 - last)


def test_a_clip_may_start_at_any_frame(write):
    found, truth = moving("csv", 1, write, "det"), moving("mot", 301, write, "gt")
    assert counts(nv.load(found, truth, truth_first_frame=301)) == (4, 0, 0)


def test_names_and_numbers_are_paired_as_the_boxes_suggest(write):
    kinds = np.array([("dog", 1), ("hen", 0)] * 6)
    rows = zip(lines("{x},{y},{w},{h}").splitlines(), kinds, strict=True)
    texts = [(f"a,{name},{box}", f"a,{number},{box}") for box, (name, number) in rows]
    paths = [
        write(f"{role}.csv", "\n".join(["image,class,x,y,w,h", *own]))
        for role, own in zip("tc", zip(*texts, strict=True), strict=True)
    ]
    for ordered in (paths, paths[::-1]):
        dataset = answers(*ordered)[0]
        assert (dataset.classes.names, counts(dataset)) in [
            (names, (12, 0, 0)) for names in (("dog", "hen"), ("hen", "dog"))
        ]


def test_two_spellings_of_a_class_are_a_question_with_no_truth_too(write):
    path = write("c.csv", "class,score,x1,y1,x2,y2\ndog,0.9,1,1,9,9\ndog.,0.8,1,1,9,9")
    assert [len(dataset.classes) for dataset in answers(path)] == [1, 2]
