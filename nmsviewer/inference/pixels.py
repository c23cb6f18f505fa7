"""Pixels as models are trained on them: read and resized as OpenCV does."""

import numpy as np
from PIL import Image, ImageOps

from nmsviewer.heads.letterbox import Preprocessing
from nmsviewer.inference.detector import library
from nmsviewer.io.common.files import is_image
from nmsviewer.io.common.images import open_image, read_image
from nmsviewer.model import Array, ImageInfo
from nmsviewer.model.geometry import Size

_PADDING = 114


def read_pixels(info: ImageInfo) -> Array:
    """Return an image upright, as RGB uint8.

    Unlike on screen, 16 bits keep their high byte, and transparency is dropped.
    """
    if info.pixels is None and info.path and is_image(info.path.name):
        with open_image(info.path) as image:
            ImageOps.exif_transpose(image, in_place=True)
            if image.mode.startswith("I;16"):
                return np.dstack([(np.asarray(image) >> 8).astype(np.uint8)] * 3)
            if image.mode not in ("I", "F"):  # OpenCV has no 8-bit reading of these
                opaque = image.convert("RGBA") if image.mode == "P" else image
                return np.asarray(opaque if opaque.mode == "RGB" else opaque.convert("RGB"))
    pixels = read_image(info)
    assert pixels is not None
    return pixels


def network_input(pixels: Array, how: Preprocessing, size: Size, channels: int = 3) -> Array:
    """Return an image as a network's input: 1 x channels x height x width, float32."""
    box = how.letterbox((pixels.shape[1], pixels.shape[0]), size)
    (left, top), (width, height) = box.corner, box.size
    if channels == 1:
        pixels = np.asarray(Image.fromarray(pixels).convert("L"))[..., None]
    if how.antialias and channels == 3:
        scaled = np.asarray(Image.fromarray(pixels).resize(box.size, Image.Resampling.BILINEAR))
    else:
        cv2 = library("cv2", "Resizing a model's input needs OpenCV", "opencv-python-headless")
        scaled = cv2.resize(pixels, box.size).reshape(height, width, channels)
    planes = np.full((channels, size[1], size[0]), _PADDING, np.uint8)
    ordered = scaled[..., ::-1] if how.bgr else scaled
    planes[:, top : top + height, left : left + width] = ordered.transpose(2, 0, 1)
    by_colour = np.array([how.mean, how.std], np.float32)[:, :channels, None, None]
    mean, std = by_colour[:, ::-1] if how.bgr else by_colour
    batch: Array = planes[None] - mean
    batch /= std
    return batch


def describe_input(how: Preprocessing, channels: int = 3) -> str:
    """Return in words what `network_input` does to an image."""
    colours = "grey" if channels == 1 else "BGR" if how.bgr else "RGB"
    if any(how.mean) or len(set(how.std)) > 1:
        parts = (part[:channels][:: -1 if how.bgr else 1] for part in (how.mean, how.std))
        mean, std = (", ".join(f"{value:g}" for value in part) for part in parts)
        values = f"from 0 to 255, less a mean of {mean} and divided by {std}"
    else:
        values = f"from 0 to {255 / how.std[0]:g}"
    if how.fit == "stretch":
        return f"{colours} {values}, stretched to fit"
    place = "centred" if how.fit == "centre" else "at the top left"
    return f"{colours} {values}, resized to fit, {place} on a grey of {_PADDING} in 255"
