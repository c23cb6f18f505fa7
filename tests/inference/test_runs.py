"""Functions as models, tiles, and going on after an interruption."""

import json
import sys
from dataclasses import replace

import numpy as np
import pytest
from PIL import Image

from nmsviewer.inference import detect
from nmsviewer.inference.tiling import Tiling
from nmsviewer.io import load
from nmsviewer.model import InputError
from tests.io.test_atomic import room_for


class Brightest:
    """A model that finds the brightest pixel, and is interrupted after `limit` calls."""

    def __init__(self, score=0.5, limit=None):
        self.score, self.limit, self.calls = score, limit, 0

    def __call__(self, pixels):
        if self.calls == self.limit:
            raise KeyboardInterrupt
        self.calls += 1
        y, x = np.nonzero(pixels[..., 0] == 255)
        return np.column_stack([x, y, x + 1, y + 1]), [self.score] * len(x), [1] * len(x)


def save_dot(path, x, y=20):
    image = Image.new("RGB", (100, 60))
    image.putpixel((x, y), (255, 0, 0))
    image.save(path)


@pytest.fixture
def folders(tmp_path):
    (images := tmp_path / "images").mkdir()
    for k in range(6):
        save_dot(images / f"{k}.png", 10 * k)
    return images, tmp_path / "out"


def saved(folder, key):
    return [np.load(path)[key].tolist() for path in sorted(folder.iterdir())]


def test_a_function_is_a_model(folders):
    detect(Brightest(), *map(str, folders), names=["dash", "dot"])
    dataset = load(folders[1])
    assert dataset.candidates.boxes.tolist() == [[x, 20, x + 1, 21] for x in range(0, 60, 10)]
    assert {dataset.classes.names[label] for label in dataset.candidates.labels} == {"dot"}


@pytest.mark.parametrize(
    ("returned", "message"),
    [
        (None, "must return boxes, scores and labels"),
        ({"boxes": [], "scores": []}, "must return boxes, scores and labels"),
        (([[0, 0, 1, 1]], [0.5, 0.4], [0]), "N scores"),
        (([[0, 0, 1, 1]], [0.5], [0.5]), "class indices"),
        (([[0, 0, 1, 1]], [0.5], ["cat"]), "labels must be numbers"),
    ],
)
def test_what_a_function_returns_is_checked(folders, returned, message):
    with pytest.raises(InputError, match=message):
        detect(lambda pixels: returned, *folders)
    assert not folders[1].exists()


def interrupt(model, folders, **options):
    with pytest.raises(KeyboardInterrupt):
        detect(model, *folders, **options)


def test_an_interrupted_run_goes_on(folders):
    interrupt(Brightest(limit=4), folders)
    assert saved(folders[1], "scores") == [[0.5]] * 4
    detect(model := Brightest(), *folders)
    assert model.calls == 1 + 2  # one image is run again, as a check
    assert saved(folders[1], "boxes") == [[[x, 20, x + 1, 21]] for x in range(0, 60, 10)]


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


@pytest.mark.parametrize(
    ("score", "options"), [(0.25, {}), (0.5, {"names": ["a", "b"]}), (0.5, {"tile": 200})]
)
def test_other_weights_or_options_replace_files_only_by_agreement(folders, score, options):
    detect(Brightest(), *folders)
    before = contents(folders[1])
    with pytest.raises(InputError, match=r"did not make.*overwrite=True"):
        detect(Brightest(score), *folders, **options)
    assert contents(folders[1]) == before
    detect(Brightest(score), *folders, **options, overwrite=True)
    assert not set(contents(folders[1]).values()) & set(before.values())
    detect(model := Brightest(score), *folders, **options)
    assert model.calls == 1


@pytest.mark.parametrize("name", ["0.npz", "of-another-image.npz"])
def test_a_folder_of_truth_is_left_alone(folders, name):
    folders[1].mkdir()
    np.savez(folders[1] / name, boxes=[[0, 0, 9, 9]], labels=[1])
    before = contents(folders[1])
    with pytest.raises(InputError, match=name):
        detect(Brightest(), *folders)
    assert contents(folders[1]) == before


def test_an_interrupted_overwrite_deletes_nothing_and_is_never_read_as_one_model(folders):
    detect(Brightest(), *folders)
    interrupt(Brightest(0.25, limit=3), folders, overwrite=True)
    assert saved(folders[1], "scores") == [[0.25]] * 2 + [[0.5]] * 4
    with pytest.raises(InputError):
        load(folders[1])
    detect(Brightest(0.25), *folders, overwrite=True)
    assert load(folders[1]).candidates.scores.tolist() == [0.25] * 6


@pytest.mark.skipif(sys.platform == "win32", reason="uses a POSIX limit")
def test_a_full_disk_loses_nothing(folders):
    detect(Brightest(), *folders)
    before = contents(folders[1])
    with room_for(100), pytest.raises(InputError, match="cannot be written"):
        detect(Brightest(0.25), *folders, overwrite=True)
    assert contents(folders[1]) == before


def test_changed_images_and_empty_files_are_run_again(folders):
    images, out = folders
    detect(Brightest(), *folders)
    save_dot(images / "3.png", 77)
    (out / "4.npz").write_bytes(b"")
    (out / "._4.npz").write_bytes(b"macOS keeps a file's attributes here")
    detect(Brightest(), *folders)
    (out / "._4.npz").unlink()
    assert [boxes[0][0] for boxes in saved(out, "boxes")] == [0, 10, 20, 77, 40, 50]


def test_a_file_saved_before_there_was_an_origin_gets_one(folders):
    detect(Brightest(), *folders)
    with np.load(file := folders[1] / "0.npz") as whole:
        arrays = {key: whole[key] for key in whole if key != "origin"}
    np.savez(file, **arrays)
    detect(Brightest(), *folders)
    assert "origin" in np.load(file)


def test_a_model_that_fails_at_once_leaves_the_earlier_files(folders):
    detect(Brightest(), *folders)
    with pytest.raises(InputError):
        detect(lambda pixels: None, *folders)
    assert saved(folders[1], "scores") == [[0.5]] * 6


def test_each_tile_that_holds_an_object_finds_it_in_the_images_pixels(folders):
    save_dot(image := folders[0] / "0.png", 55, 45)
    detect(Brightest(), image, folders[1], tile=50, tile_overlap=0.5)
    file = np.load(folders[1] / "0.npz")
    rows = [[x, y, x + 50, y + 50] for y in (0, 10) for x in (0, 25, 50)]
    assert file["tiles"].tolist() == [*rows, [0, 0, 100, 60]]
    assert file["tile"].tolist() == [1, 2, 4, 5, 6]
    assert file["boxes"].tolist() == [[55, 45, 56, 46]] * 5


def test_the_tiling_is_recorded_even_where_the_tiles_do_not_show_it(folders):
    detect(Brightest(), *folders, tile=80, tile_overlap=0.35)  # two tiles across, at any overlap
    assert Tiling.of(load(folders[1])) == Tiling(80, 0.35)


@pytest.mark.parametrize(("side", "overlap"), [(30, 0.2), (30, 0.5), (40, 0.35), (25, 0.0)])
def test_files_that_record_no_tiling_show_it_in_their_tiles(folders, side, overlap):
    detect(Brightest(), *folders, tile=side, tile_overlap=overlap)
    assert Tiling.of(replace(load(folders[1]), origin=None)) == Tiling(side, overlap)


@pytest.mark.parametrize("name", ["visdrone", "mot17"])
def test_the_tiles_are_those_that_sahi_cut(data, name):
    for image in json.loads((data / "tiles" / f"{name}.json").read_text())["images"]:
        path = (data / "tiles" / name / image["file_name"]).with_suffix(".npz")
        tiles = Tiling(640).tiles((image["width"], image["height"]))
        assert tiles.tolist() == np.load(path)["tiles"].tolist()


@pytest.mark.parametrize(
    "options", [{"tile": 0}, {"tile": 6.5}, {"tile": 64, "tile_overlap": 1}, {"tile": 1}]
)
def test_impossible_tiles_are_refused(tmp_path, options):
    Image.new("RGB", (200, 200)).save(tmp_path / "a.png")
    with pytest.raises(InputError, match="tile") as error:
        detect(Brightest(), tmp_path / "a.png", tmp_path / "out", **options)
    assert error.value.advice


def test_a_model_that_finds_nothing_gets_a_warning(folders):
    notices = detect(lambda pixels: ([], [], []), *folders).notices
    assert [notice.code for notice in notices if notice.warning] == ["no_candidates"]


def test_options_without_effect_get_a_warning(folders):
    notices = detect(Brightest(), *folders, tile_overlap=0.5, input_size=64).notices
    assert [notice.code for notice in notices if notice.warning] == ["no_effect"] * 2
