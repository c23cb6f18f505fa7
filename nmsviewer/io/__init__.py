"""Reading and writing files."""

from nmsviewer.io.common.files import IMAGE_SUFFIXES, sample_source
from nmsviewer.io.common.images import image_size_of, read_image
from nmsviewer.io.loading.discover import discover
from nmsviewer.io.loading.from_arrays import from_arrays
from nmsviewer.io.loading.load import load, load_source
from nmsviewer.model import Dataset

__all__ = [
    "IMAGE_SUFFIXES",
    "discover",
    "from_arrays",
    "image_size_of",
    "load",
    "load_source",
    "read_image",
    "sample",
]


def sample() -> Dataset:
    """Return the bundled sample: six images of citrus slices, with candidates and ground truth.

    Example:
        >>> len(nv.sample())
        6
    """
    return load_source(sample_source())
