"""A model gets the pixels that OpenCV would give it."""

import cv2
import numpy as np
import pytest
from PIL import Image

from nmsviewer.heads.letterbox import Preprocessing
from nmsviewer.inference.preparation import network_input, read_pixels
from nmsviewer.model import ImageInfo

NOISE = np.random.default_rng(0).integers(0, 256, (60, 90, 4), np.uint8)


@pytest.mark.parametrize("kind", ["12-bit", "RGBA", "LA", "P", "L", "turned"])
def test_an_image_is_read_as_opencv_reads_it(tmp_path, kind):
    path, image, exif = tmp_path / "a.png", Image.fromarray(NOISE), Image.Exif()
    if kind == "12-bit":
        image = Image.fromarray(NOISE[..., 0].astype(np.uint16) * 16)
    elif kind == "turned":
        exif[0x0112] = 6
    else:
        image = image.convert(kind)
    image.save(path, exif=exif)
    expected = cv2.imread(str(path))[..., ::-1]
    np.testing.assert_array_equal(read_pixels(ImageInfo("a.png", 0, path)), expected)


@pytest.mark.parametrize("size", [(45, 30), (64, 43), (13, 7), (200, 133), (1, 1)])
def test_resizing_is_opencvs(size):
    pixels = NOISE[..., :3]
    [planes] = network_input(pixels, Preprocessing("stretch", std=(1, 1, 1)), size)
    difference = planes.transpose(1, 2, 0) - cv2.resize(pixels, size)
    assert not difference.any()
