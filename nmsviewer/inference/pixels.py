"""Pixels as models are trained on them: read and resized as OpenCV does."""

from functools import lru_cache

import numpy as np
from PIL import Image, ImageOps

from nmsviewer.io.common.files import is_image
from nmsviewer.io.common.images import _opened, read_image
from nmsviewer.io.common.raw_boxes import Size
from nmsviewer.io.readers.letterbox import Preprocessing
from nmsviewer.model import Array, ImageInfo
from nmsviewer.runtime.jit import kernel

_PADDING = 114
_ONE = 2048  # OpenCV's weights are whole numbers, out of this


def read_pixels(info: ImageInfo) -> Array:
    """Return an image upright, as RGB uint8. Unlike on screen, 16 bits keep their high byte,
    and transparency is dropped."""
    if info.pixels is None and info.path and is_image(info.path.name):
        with _opened(info.path) as image:
            ImageOps.exif_transpose(image, in_place=True)
            if image.mode.startswith("I;16"):
                return np.dstack([(np.asarray(image) >> 8).astype(np.uint8)] * 3)
            if image.mode not in ("I", "F"):  # OpenCV has no 8-bit reading of these
                opaque = image.convert("RGBA") if image.mode == "P" else image
                return np.asarray(opaque if opaque.mode == "RGB" else opaque.convert("RGB"))
    pixels = read_image(info)
    assert pixels is not None
    return pixels


def prepare(pixels: Array, how: Preprocessing, size: Size, channels: int = 3) -> Array:
    """Return an image as a network's input: 1 x channels x height x width, float32."""
    box = how.letterbox((pixels.shape[1], pixels.shape[0]), size)
    (left, top), (width, height) = box.corner, box.size
    if channels == 1:
        pixels = np.asarray(Image.fromarray(pixels).convert("L"))[..., None]
    if how.antialias and channels == 3:
        scaled = np.asarray(Image.fromarray(pixels).resize(box.size, Image.Resampling.BILINEAR))
    else:
        scaled = resize(pixels, box.size)
    planes = np.full((channels, size[1], size[0]), _PADDING, np.uint8)
    ordered = scaled[..., ::-1] if how.bgr else scaled
    planes[:, top : top + height, left : left + width] = ordered.transpose(2, 0, 1)
    mean, std = np.array([how.mean, how.std], np.float32)[:, :channels, None, None]
    batch: Array = planes[None] - mean
    batch /= std
    return batch


def describe_input(how: Preprocessing, channels: int = 3) -> str:
    """Return in words what `prepare` does to an image."""
    colours = "grey" if channels == 1 else "BGR" if how.bgr else "RGB"
    if any(how.mean) or len(set(how.std)) > 1:
        mean, std = (", ".join(f"{v:g}" for v in part[:channels]) for part in (how.mean, how.std))
        values = f"from 0 to 255, less a mean of {mean} and divided by {std}"
    else:
        values = f"from 0 to {255 / how.std[0]:g}"
    if how.fit == "stretch":
        return f"{colours} {values}, stretched to fit"
    place = "centred" if how.fit == "centre" else "at the top left"
    return f"{colours} {values}, resized to fit, {place} on a grey of {_PADDING} in 255"


def resize(pixels: Array, size: Size) -> Array:
    """Return uint8 pixels resized as by OpenCV's `INTER_LINEAR`, which does not smooth first."""
    height, width, channels = pixels.shape
    if (width, height) == size:
        return pixels
    source = np.ascontiguousarray(pixels).view()
    source.flags.writeable = False  # one type, and so one compilation
    resized = np.empty((size[1], size[0], channels), np.uint8)
    rows, columns = _neighbours(height, size[1]), _neighbours(width, size[0], channels)
    buffer = np.empty((2, size[0] * channels), np.int32)
    _interpolate(source.reshape(height, -1), rows, columns, buffer, resized.reshape(size[1], -1))
    return resized


@lru_cache(32)
def _neighbours(old: int, new: int, channels: int = 1) -> Array:
    """Return for each new value the old ones before and after it, and the weight of the latter."""
    places = ((np.arange(new) + 0.5) * (old / new) - 0.5).astype(np.float32)
    before = np.floor(places)
    weights = np.rint((places - before) * _ONE)
    pair = np.clip([before, before + 1], 0, old - 1).astype(np.int64)
    positions = (pair[..., None] * channels + np.arange(channels)).reshape(2, -1)
    # Unsigned, since numba checks a signed index for being negative at every use.
    return np.array([*positions, weights.repeat(channels)], np.uint32)


@kernel
def _interpolate(source: Array, rows: Array, columns: Array, buffer: Array, resized: Array) -> None:
    upper, lower = buffer[0], buffer[1]
    for y in range(len(resized)):
        above, below, down = source[rows[0, y]], source[rows[1, y]], np.int32(rows[2, y])
        row = resized[y]
        for x in range(len(row)):
            left, right, across = columns[0, x], columns[1, x], np.int64(columns[2, x])
            upper[x] = (above[left] * (_ONE - across) + above[right] * across) >> 4
            lower[x] = (below[left] * (_ONE - across) + below[right] * across) >> 4
        for x in range(len(row)):  # a loop of its own, which the compiler can vectorise
            # The shifts round where OpenCV does.
            row[x] = ((upper[x] * (_ONE - down) >> 16) + (lower[x] * down >> 16) + 2) >> 2
