"""A data.yaml chooses the images, and leads to their labels."""

import pytest

import nmsviewer as nv
from nmsviewer.io import discover, load_source
from nmsviewer.io.common.data_yaml import split_images
from nmsviewer.io.common.files import Decoder, resource
from nmsviewer.io.project import Project, open_project, save_project
from nmsviewer.model import Scoring, Source

LABEL = "0 0.5 0.5 0.2 0.2"
SPLITS = {
    "path": ("cfg/data.yaml", "path: ../d\nval: images/val"),
    "path from above": ("cfg/data.yaml", "path: d\nval: images/val"),
    "stale path": ("d/data.yaml", "path: /content/dataset\nval: images/val"),
    "Roboflow": ("d/data.yaml", "val: ../images/val"),
    "Windows": ("d/data.yaml", "validation: images\\val"),
    "text": ("d/data.yaml", "val: val.txt"),
    "list": ("d/data.yaml", "val: [images/val/b.png, images/val/c.png]"),
}


@pytest.fixture
def candidates(write):
    """Image a is for training, and c has no objects."""
    for name in ("train/a", "val/b", "val/c"):
        write(f"d/images/{name}.png", (200, 100))
    for name in ("train/a", "val/b"):
        write(f"d/labels/{name}.txt", LABEL)
    write("d/labels/val/c.txt")
    write("d/val.txt", "./images/val/b.png\r\nimages/val/c.png\r\n")
    for name in "abc":
        path = write(f"found/{name}.txt", f"{LABEL} 0.9")
    return path.parent


def test_val_may_lie_on_two_drives(write, tmp_path):
    here, there = write("d/images/a.png", (200, 100)), resource("sample") / "images"
    write("d/labels/a.txt", LABEL)
    if here.drive == there.drive:
        pytest.skip("needs the temporary folder and the package on two of Windows' drives")
    images = split_images(write("d/data.yaml", f"val: ['{there}', images]"), Decoder())
    assert images == {path.as_posix(): path for path in [here, *there.iterdir()]}
    assert len(nv.load(None, tmp_path / "d/data.yaml", unlabelled="empty")) == len(images)


@pytest.mark.parametrize(("place", "text"), SPLITS.values(), ids=SPLITS)
def test_val_chooses_the_images(write, tmp_path, candidates, place, text):
    path = write(place, f"train: images/train\n{text}\nnames: [cat]")
    assert list(split_images(path, Decoder()).values()) == [
        tmp_path / f"d/images/val/{n}.png" for n in "bc"
    ]
    for dataset in (
        nv.load(candidates, path),
        nv.load(candidates, tmp_path / "d/labels", path, names=path),
        load_source(discover([path], given=Source(candidates=candidates))),
    ):
        metrics = nv.evaluate(dataset).metrics
        assert (len(dataset), metrics["tp"], metrics["fp"], metrics["fn"]) == (2, 1, 1, 0)
        assert dataset.classes.names == ("cat",)
        assert dataset.truth.boxes.tolist() == [[80, 40, 120, 60]]


def test_a_project_reopens_the_same_images(write, tmp_path, candidates, monkeypatch):
    path = write("d/data.yaml", "val: val.txt\nnames: [cat]")
    monkeypatch.chdir(tmp_path)
    source = discover([path.relative_to(tmp_path)], given=Source(candidates=candidates))
    save_project(tmp_path / "p.json", Project(source, nv.Settings(), Scoring()))
    monkeypatch.chdir(candidates)
    dataset = load_source(open_project(tmp_path / "p.json").source)
    assert [info.name for info in dataset.images] == ["b.png", "c.png"]


@pytest.mark.parametrize(
    ("text", "cause"),
    [("val: elsewhere", "`val: elsewhere` is not found"), ("names: [cat]", "expected `val:`")],
)
def test_a_split_that_is_not_there_is_named(write, text, cause):
    with pytest.raises(nv.InputError, match=f"data.yaml: {cause}"):
        nv.load(None, write("data.yaml", text))


def test_its_names_number_what_ultralytics_val_writes(write):
    write("d/images/val/b.png", (200, 100))
    write("d/labels/val/b.txt", "1 0.5 0.5 0.2 0.2")
    truth = write("d/data.yaml", "val: images/val\nnames: [cat, dog]")
    found = '[{"image_id": "b", "category_id": 2, "bbox": [80, 40, 40, 20], "score": 0.9}]'
    dataset = nv.load(write("predictions.json", found), truth)
    assert nv.evaluate(dataset).metrics["tp"] == 1 and dataset.classes.names == ("cat", "dog")
