"""Warnings about classes and flags, and what comes of following them."""

import re

import pytest


def test_one_class_under_two_names(cli, here):
    boxes = [f"{k}.jpg,{{}},10,20,40,60" for k in range(24)]
    names = ["pedestrian", "people", "pedestrian", "car"] * 6
    truth = [box.format(name) for box, name in zip(boxes, names, strict=True)]
    found = [row.replace("pedestrian", "person").replace("people", "person") for row in truth]
    (here / "t.csv").write_text("image,class,x1,y1,x2,y2\n" + "\n".join(truth))
    (here / "c.csv").write_text("image,class,x1,y1,x2,y2,score\n" + ",0.9\n".join([*found, ""]))
    command = "eval --candidates c.csv --truth t.csv --method none"
    said = cli.run(command).err
    same, apart = re.findall(r"--class-map [\w=,]*\w", said)
    assert "(pedestrian, people, person)" in said and "--candidates-names" not in said
    merged = "--groups person,pedestrian,people --merge-groups"
    found = [cli.json(command, flags)["metrics"]["tp"] for flags in (same, merged, apart)]
    assert found == [24, 24, 6]
    assert "warning" not in cli(command, same).err


def test_two_names_beside_a_region_that_is_ignored_for_every_class(cli, here):
    (here / "annotations").mkdir()
    objects = [f"{50 * k},20,30,40,1,1,0,0" for k in range(4)]
    (here / "annotations/a.txt").write_text("\n".join([*objects, "500,500,90,90,0,0,0,0"]))
    found = [f"a.jpg,person,0.9,{50 * k},20,30,40" for k in range(4)]
    (here / "c.csv").write_text("\n".join(["image,class,score,x,y,w,h", *found]))
    assert "person=pedestrian" in cli.run("eval --candidates c.csv --truth annotations").err


def test_a_merged_group_counts_and_a_class_that_the_truth_lacks_does_not(cli, here):
    (here / "t.csv").write_text("image,class,x,y,w,h\na.jpg,pedestrian,10,20,30,40")
    found = "a.jpg,person,0.9,10,20,30,40\na.jpg,kite,0.9,90,20,30,40"
    (here / "c.csv").write_text(f"image,class,score,x,y,w,h\n{found}")
    command = "eval --candidates c.csv --truth t.csv --groups person,pedestrian --merge-groups"
    for flags in ("", "--only-classes person,pedestrian"):
        metrics = cli.json(command, flags)["metrics"]
        assert (metrics["tp"], metrics["fp"]) == (1, 0)


@pytest.mark.parametrize(
    ("flags", "warning"),
    [
        ("--only-classes 0 --class-score 0=0.3,2=0.5", "its own threshold (2)"),
        ("--names n.txt --only-classes 0 --class-iou cat=0.3,dog=0.5", "its own threshold (dog)"),
        ("--image-size 640", "leave out --image-size"),
        ("--match-iou 0.7", "leave out --match-iou"),
    ],
)
def test_idle_flags_in_an_export_with_no_data(cli, here, flags, warning):
    (here / "n.txt").write_text("cat\ndog")
    assert warning in cli("export torchvision", flags).err
    assert "leave" not in cli("export torchvision --only-classes 0,2 --class-score 2=0.5").err
