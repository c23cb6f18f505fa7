"""Reading changes nothing in the caller's process, not even for a moment."""

import subprocess
import sys

import numpy as np
import pytest
from PIL import Image

from nmsviewer.io import IMAGE_SUFFIXES, read_image
from nmsviewer.io.common.images import allow_large_images
from nmsviewer.model import ImageInfo, InputError

PROGRAM = """
import sys, types, warnings
import numba, numpy  # these add filters of their own
from PIL import Image

class Watched(types.ModuleType):
    def __setattr__(self, name, value):
        assert name not in ("MAX_IMAGE_PIXELS", "filters"), f"{name} was set"
        super().__setattr__(name, value)

Image.MAX_IMAGE_PIXELS = 60 * 40
warnings.simplefilter("error", Image.DecompressionBombWarning)
filters = list(warnings.filters)
Image.__class__ = Watched

import nmsviewer as nv
from nmsviewer.io import from_arrays, image_size_of, read_image

warnings.__class__ = Watched  # catch_warnings sets `filters`
for info in nv.load(None, images=sys.argv[1]).images:
    assert image_size_of(info) == (60, 40) and read_image(info).shape == (40, 60, 3)
    assert len(from_arrays(info.path, [[1, 2, 3, 4]], [0.5]).candidates) == 1
    print(info.name)
assert warnings.filters == filters
"""


def test_images_open_with_pillows_settings_untouched(tmp_path):
    image = Image.new("RGB", (60, 40), "teal")
    for suffix in IMAGE_SUFFIXES:
        image.save(tmp_path / f"{suffix[1:]}{suffix}")
    image.save(tmp_path / "lzw.tif", compression="tiff_lzw")
    image.save(tmp_path / "lossless.webp", lossless=True)
    done = subprocess.run([sys.executable, "-c", PROGRAM, tmp_path], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert sorted(done.stdout.split()) == sorted(path.name for path in tmp_path.iterdir())


@pytest.mark.parametrize("suffix", IMAGE_SUFFIXES)
def test_the_callers_limit_applies_until_large_images_are_allowed(tmp_path, monkeypatch, suffix):
    Image.new("RGB", (60, 40), "teal").save(path := tmp_path / f"a{suffix}")
    monkeypatch.setattr(Image, "MAX_IMAGE_PIXELS", 10)
    with pytest.raises(InputError, match=rf"a\{suffix}: over Pillow's limit.*MAX_IMAGE_PIXELS"):
        read_image(ImageInfo("a", 0, path))
    allow_large_images()
    assert read_image(ImageInfo("a", 0, path)).shape == (40, 60, 3)


@pytest.mark.parametrize("compression", ["raw", "tiff_lzw"])
@pytest.mark.parametrize("mode", ["1", "L", "P", "RGB", "CMYK"])
def test_a_tiff_has_the_pixels_that_pillow_gives(tmp_path, mode, compression):
    pixels = np.random.default_rng(0).integers(0, 256, (5, 9, 3), np.uint8)
    Image.fromarray(pixels).convert(mode).save(path := tmp_path / "a.tif", compression=compression)
    with Image.open(path) as image:
        assert np.array_equal(read_image(ImageInfo("a", 0, path)), image.convert("RGB"))
