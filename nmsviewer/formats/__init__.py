"""Reading and writing files."""

from nmsviewer.formats.discovery import discover
from nmsviewer.formats.files import IMAGE_SUFFIXES
from nmsviewer.formats.in_memory import from_arrays
from nmsviewer.formats.loading import load, load_source
from nmsviewer.formats.photos import photo_size, read_photo
from nmsviewer.formats.readers import BOX_SUFFIXES

__all__ = [
    "BOX_SUFFIXES",
    "IMAGE_SUFFIXES",
    "discover",
    "from_arrays",
    "load",
    "load_source",
    "photo_size",
    "read_photo",
]
