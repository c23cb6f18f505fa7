"""Edits of the ground truth stay with their objects, and the edited truth is written for others."""

import json
from dataclasses import replace

import numpy as np
import pytest
from pycocotools.coco import COCO

import nmsviewer as nv
from nmsviewer.diagnosis.review import next_image, offers_at
from nmsviewer.evaluation import Run
from nmsviewer.io import load_source
from nmsviewer.io.truth_writers import write_truth
from nmsviewer.model import Source
from nmsviewer.model.edits import edited, with_changes, with_review
from nmsviewer.model.source import Annotation, ImageEdits
from tests.gui import kinds
from tests.scenes import dataset_of

HEADER = "image,class,x1,y1,x2,y2"
ROWS = ["a.jpg,car,0,0,40,40", "a.jpg,van,50,0,90,40", "b.jpg,van,0,0,40,40"]
VAN, NEW = Annotation("van", (50, 0, 90, 40)), Annotation("van", (5, 50, 45, 90))
EDITS = (ImageEdits("a.jpg", removed=(VAN,)), ImageEdits("b.jpg", added=(NEW,)))


def objects(dataset):
    truth, names = dataset.truth, dataset.classes.names
    rows = zip(truth.image, truth.labels, truth.boxes.tolist(), strict=True)
    return sorted((dataset.images[k].name, names[label], box[0]) for k, label, box in rows)


@pytest.mark.parametrize(
    ("rows", "class_map"),
    [
        (ROWS, None),
        (ROWS[::-1], None),
        (ROWS, (("van", "car"),)),
        ([ROWS[0], "a.jpg,van,50.04,0,90,40.03", ROWS[2]], None),
        ([ROWS[0], ROWS[2], "b.jpg,van,5,50,45,90"], None),
    ],
    ids=["as made", "in another order", "mapped", "rounded", "mended in the file"],
)
def test_edits_follow_their_objects(write, rows, class_map):
    truth = write("truth.csv", "\n".join([HEADER, *rows]))
    before, van = truth.read_bytes(), "car" if class_map else "van"
    dataset = load_source(Source(truth=truth, edits=EDITS, class_map=class_map))
    assert objects(dataset) == [("a.jpg", "car", 0), ("b.jpg", van, 0), ("b.jpg", van, 5)]
    assert truth.read_bytes() == before


def test_taking_out_an_added_object_leaves_the_file_s_own(write):
    dataset = load_source(Source(truth=write("truth.csv", "\n".join([HEADER, *ROWS]))))
    added = edited(dataset, EDITS[1:])
    assert objects(edited(added, with_changes(added, [("b.jpg", NEW, None)]))) == objects(dataset)


def test_a_class_that_was_not_looked_for_has_no_false_positives(write):
    boxes = write("boxes.csv", f"{HEADER},score\n" + "\n".join(f"{row},0.9" for row in ROWS))
    dataset = load_source(Source(candidates=boxes))
    false_positives = [
        nv.evaluate(edited(dataset, with_review(dataset, 0, [VAN], classes))).metrics["fp"]
        for classes in (["van"], [])
    ]
    assert false_positives == [0, 1]


def test_the_next_image_comes_from_each_slice_in_turn(write):
    names = [f"cam{camera}/{frame}.jpg" for camera in "ABC" for frame in range(20)]
    rows = "\n".join(f"{name},car,0,0,9,9,0.9" for name in names)
    dataset, chosen = load_source(Source(candidates=write("b.csv", f"{HEADER},score\n{rows}"))), []
    images = dataset.images
    for _ in range(9):
        image = next_image(dataset, "folder")
        chosen.append(images[image].name)
        dataset = edited(dataset, with_review(dataset, image, [NEW], []))
    assert all(len({name[:4] for name in chosen[k : k + 3]}) == 3 for k in (0, 3, 6))
    assert len({name[5:] for name in chosen}) > 4


def test_pycocotools_reads_the_edited_truth(data, tmp_path):
    source = Source(candidates=data / "dense/yolov8n", truth=data / "dense/instances.json")
    dataset = load_source(source)
    name = dataset.images[3].name
    write_truth(tmp_path / "out.json", edited(dataset, (ImageEdits(name, added=(NEW,)),)))

    def listed(path):
        coco = COCO(path)
        return {
            (
                coco.imgs[one["image_id"]]["file_name"],
                coco.cats[one["category_id"]]["name"],
                *np.round(one["bbox"], 2).tolist(),
                one["iscrowd"],
            )
            for one in coco.anns.values()
        }

    assert listed(tmp_path / "out.json") == listed(source.truth) | {(name, "van", 5, 50, 40, 40, 0)}


@pytest.mark.parametrize("rotated", [False, True])
def test_yolo_labels_are_written_as_they_were_read(tmp_path, rotated):
    source, _ = kinds.tiles(tmp_path, rotated=True)
    if not rotated:
        for file in source.truth.iterdir():
            file.write_text("0 0.5 0.5 0.25 0.125\n2 0.25 0.75 0.1 0.2\n")
    write_truth(tmp_path / "out", load_source(replace(source, candidates=None)))
    for file in source.truth.iterdir():
        assert np.loadtxt(tmp_path / "out" / file.name) == pytest.approx(np.loadtxt(file), abs=1e-5)


def test_rotated_objects_keep_their_corners_in_coco(tmp_path):
    dataset = load_source(kinds.rotated_tiles(tmp_path)[0])
    write_truth(tmp_path / "out.json", dataset)
    written = json.loads((tmp_path / "out.json").read_text())["annotations"]
    corners = np.reshape([one["segmentation"] for one in written], (-1, 4, 2))
    assert corners == pytest.approx(dataset.truth.corners)
    again = load_source(replace(dataset.source, truth=tmp_path / "out.json"))
    assert again.truth.corners == pytest.approx(dataset.truth.corners)
    assert nv.evaluate(again).metrics == nv.evaluate(dataset).metrics


def test_a_file_s_objects_count_in_place_of_labels_made_from_nothing(write):
    truth = write("truth.csv", "\n".join([HEADER, *ROWS]))
    made = ImageEdits("a.jpg", added=(NEW,), reviewed=True, from_nothing=True)
    dataset = load_source(Source(truth=truth, edits=(made,)))
    assert objects(dataset) == objects(load_source(Source(truth=truth)))
    assert "labels_unused" in [notice.code for notice in dataset.notices]


def test_corrections_are_no_ground_truth_once_their_file_has_gone(write):
    boxes = write("boxes.csv", f"{HEADER},score\n" + "\n".join(f"{row},0.9" for row in ROWS))
    assert load_source(Source(candidates=boxes, edits=EDITS)).truth is None


def test_a_click_on_bare_ground_takes_no_huge_faint_box():
    dataset = dataset_of(([[0, 0, 900, 900, 0.002, 0], [400, 0, 440, 40, 0.002, 0]], []))
    run = Run(dataset, nv.Settings())
    offered = [offers_at(run, point, [VAN], rotated=False) for point in ((450, 450), (420, 20))]
    assert [[one.box for one in some] for some in offered] == [[], [(400, 0, 440, 40)]]
