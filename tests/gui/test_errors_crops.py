"""Crops show the right pixels, and cost little."""

import numpy as np
import pytest
from PIL import ExifTags, Image
from PySide6.QtCore import QObject

from nmsviewer.gui.errors.crops import CropLoader, CropRequest, cut_crops
from nmsviewer.gui.state.store import State
from nmsviewer.gui.state.worker import Worker, close_workers
from nmsviewer.io.common import images
from nmsviewer.model import ImageInfo


def photo(path, box, turned=False):
    """Save a blue photo of 1600 x 1200 with a red box."""
    pixels = np.full((1200, 1600, 3), (0, 0, 255), np.uint8)
    x1, y1, x2, y2 = np.maximum(box, 0)
    pixels[y1:y2, x1:x2] = 255, 0, 0
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = 6 if turned else 1
    Image.fromarray(np.rot90(pixels) if turned else pixels).save(path, exif=exif)
    return ImageInfo(path.name, 1, path)


@pytest.mark.parametrize(
    "box", [(700, 300, 1000, 900), (1580, 1170, 1590, 1195), (-200, 0, 300, 99)]
)
@pytest.mark.parametrize(("name", "turned"), [("a.jpg", False), ("a.jpg", True), ("a.png", False)])
def test_the_box_lies_in_the_crop_where_its_region_says(qapp, tmp_path, box, name, turned):
    info = photo(tmp_path / name, box, turned)
    [crop] = cut_crops(info, [CropRequest(info, box, 140, 100)])
    pixels = np.array(crop.pixels.constBits()).reshape(100, 140, 4)
    ys, xs = np.nonzero(pixels[..., 2] > 128)
    left, top, width = crop.region.left, crop.region.top, crop.region.width
    expected = (np.maximum(box, 0) - np.array([left, top] * 2)) * 140 / width
    assert [xs.min(), ys.min(), xs.max() + 1, ys.max() + 1] == pytest.approx(expected, abs=2)


def test_a_damaged_image_gives_a_blank_crop_and_the_reason(qapp, tmp_path):
    (path := tmp_path / "a.jpg").write_text("no image")
    info = ImageInfo("a.jpg", 1, path)
    [crop] = cut_crops(info, [CropRequest(info, (0, 0, 900, 900), 100, 100)])
    assert crop.pixels is None and "a.jpg" in crop.problem


def test_an_image_is_decoded_once_and_small_and_the_cache_is_bounded(qtbot, tmp_path, monkeypatch):
    decoded, pixels_of = [], images.pixels_of
    monkeypatch.setattr(images, "pixels_of", lambda i: decoded.append(i.size) or pixels_of(i))
    info, owner = photo(tmp_path / "a.jpg", (0, 0, 9, 9)), QObject()
    loader = CropLoader(owner, State(), megabytes=1)
    requests = [CropRequest(info, (x, 0, x + 400, 400), 100, 100) for x in range(30)]
    loader.want(requests)
    qtbot.waitUntil(lambda: not owner.findChild(Worker).busy)
    close_workers(owner)
    assert decoded == [(400, 300)]
    assert [loader.get(request) is not None for request in requests] == [False] * 5 + [True] * 25
