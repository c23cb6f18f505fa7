"""Reading images with Pillow: their sizes and their pixels, upright and as RGB."""

import base64
import io
import json
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

import numpy as np
from PIL import ExifTags, Image, ImageOps

from nmsviewer.io.common import limits
from nmsviewer.io.common.data_yaml import is_data_yaml, split_images
from nmsviewer.io.common.files import IMAGE_FORMATS, Decoder, images_under
from nmsviewer.io.common.video import frame_name, is_video, is_video_file, open_video
from nmsviewer.model import Advice, Array, ImageInfo, InputError, Option

GIVE_SIZE = Advice("Set {}, or else {}.", Option("images"), Option("image_size"))

_FORMATS = ("JPEG", "PNG", "WEBP", "BMP", "TIFF", "AVIF", "JPEG2000")
_QUARTER_TURNS = (5, 6, 7, 8)
_DEEP_MODES = ("I", "F", "I;16", "I;16L", "I;16B", "I;16N")


def allow_large_images() -> None:
    """Lift Pillow's limit on pixels for this whole process, so that only our own applies.

    Pillow warns at 89 million pixels and refuses at 179 million; we read up to 200 million. Every
    command calls this. A program that imports nmsviewer, or calls `show`, keeps its own limit.
    """
    Image.MAX_IMAGE_PIXELS = None


def list_images(
    path: Path, decoder: Decoder | None = None, split: str | None = None
) -> list[ImageInfo]:
    """Return the images of a folder, the frames of a video, a data.yaml's split, or one image."""
    if is_video_file(path):
        frames = range(1, len(open_video(path)) + 1)
        return [ImageInfo(frame_name(n), n, path, frame=n) for n in frames]
    if is_data_yaml(path):
        files = split_images(path, decoder or Decoder(), split)
    elif path.is_file():
        files = {path.name: path}
    else:
        files = {name: path / name for name in images_under(path)}
    return [ImageInfo(name, number, file) for number, (name, file) in enumerate(files.items())]


def read_image(info: ImageInfo) -> Array | None:
    """Return an image or a frame upright, as height x width x 3 uint8. None if it has no file."""
    if info.pixels is not None or info.path is None:
        return info.pixels
    if is_video(info.path.name):
        return open_video(info.path).read(info.frame or 1)
    with open_image(info.path) as image:
        ImageOps.exif_transpose(image, in_place=True)
        return _rgb(image)


def read_reduced(info: ImageInfo, reduction: float) -> tuple[Array, tuple[int, int]]:
    """Return an image's pixels, up to `reduction` times smaller, and its full width and height.

    The image must have a file or pixels.
    """
    if info.path and info.pixels is None and reduction >= 2 and not is_video(info.path.name):
        with open_image(info.path) as image:
            size = _upright_size(image)
            width, height = (max(int(length / reduction), 1) for length in image.size)
            image.draft(None, (width, height))  # only a JPEG can be decoded small
            return pixels_of(image), size
    pixels = read_image(info)
    assert pixels is not None
    return pixels, (pixels.shape[1], pixels.shape[0])


def decode_image(contents: bytes, name: str, max_pixels: int) -> Array:
    """Return the image in a file's contents upright, as height x width x 3 uint8."""
    with _decoding(io.BytesIO(contents), name, max_pixels) as image:
        return pixels_of(image)


def image_size_of(info: ImageInfo) -> tuple[int, int] | None:
    """Return an image's width and height when upright, without decoding it."""
    if info.size is not None:
        return info.size
    if info.pixels is not None:
        return info.pixels.shape[1], info.pixels.shape[0]
    return None if info.path is None else size_of_file(info.path)


def size_of_file(path: Path) -> tuple[int, int]:
    """Return the width and height of an image file or a video when upright."""
    if is_video(path.name):
        return open_video(path).size
    with open_image(path) as image:
        return _upright_size(image)


def size_on_disk(path: Path | None) -> tuple[int, int] | None:
    """Like `size_of_file`, but None for no file or a damaged one, which is reported when shown."""
    with suppress(InputError):
        return size_of_file(path) if path else None
    return None


def _upright_size(image: Image.Image) -> tuple[int, int]:
    if image.format == "TIFF":  # Pillow turns these itself
        return image.size
    # A PNG's own getexif decodes every pixel to look for EXIF after them.
    turned = Image.Image.getexif(image).get(ExifTags.Base.Orientation) in _QUARTER_TURNS
    return (image.height, image.width) if turned else image.size


def pixels_of(image: Image.Image | Array) -> Array:
    """Return an image in memory as height x width x 3 uint8. Channels may come first."""
    if isinstance(image, Image.Image):
        limits.check(image.width * image.height, limits.MAX_PIXELS, "pixels", "image")
        return _rgb(ImageOps.exif_transpose(image))
    pixels = image[0] if image.ndim == 4 and len(image) == 1 else np.atleast_3d(image)
    if pixels.shape[-1] not in (1, 3, 4) and len(pixels) in (1, 3, 4):
        pixels = np.moveaxis(pixels, 0, -1)
    shaped = image.ndim > 1 and pixels.ndim == 3 and pixels.shape[2] in (1, 3, 4)
    if not (shaped and pixels.size and pixels.dtype.kind in "buif"):
        raise InputError(
            f"image: expected height x width numbers with 1, 3 or 4 channels, not {image.shape}"
        )
    limits.check(pixels.shape[0] * pixels.shape[1], limits.MAX_PIXELS, "pixels", "image")
    pixels = _eight_bits(pixels)
    return _rgb(Image.fromarray(pixels[..., 0] if pixels.shape[2] == 1 else pixels))


@contextmanager
def open_image(path: Path) -> Iterator[Image.Image]:
    """Open an image's file, or the image that LabelMe stores inside its own."""
    with limits.reading(path):
        limits.checked_size(path)
        with path.open("rb") as file, _decoding(file, path, limits.MAX_PIXELS) as image:
            yield image


@contextmanager
def _decoding(file: BinaryIO, name: object, max_pixels: int) -> Iterator[Image.Image]:
    try:
        if isinstance(name, Path) and name.suffix.lower() == ".json":
            file = io.BytesIO(base64.b64decode(json.loads(Decoder().read(name))["imageData"]))
        with Image.open(file, formats=_FORMATS) as image:
            limits.check(image.width * image.height, max_pixels, "pixels", name)
            yield image
    except (Image.DecompressionBombError, Image.DecompressionBombWarning) as error:
        cause = f"{name}: over Pillow's limit on pixels, which PIL.Image.MAX_IMAGE_PIXELS sets"
        raise InputError(cause, code="limit") from error
    except (InputError, MemoryError):
        raise
    except Exception as error:  # Pillow's decoders raise nearly anything on damaged files
        raise InputError(f"{name}: not a {IMAGE_FORMATS} image, or a damaged one") from error


def _rgb(image: Image.Image) -> Array:
    if image.mode in _DEEP_MODES:
        image = Image.fromarray(_eight_bits(np.asarray(image)))
    elif image.has_transparency_data:
        white = Image.new("RGBA", image.size, "white")
        image = Image.alpha_composite(white, image.convert("RGBA"))
    return np.asarray(image if image.mode == "RGB" else image.convert("RGB"))


def _eight_bits(pixels: Array) -> Array:
    """Scale from the range that the values use: 12-bit data in 16 bits would be nearly black."""
    if pixels.dtype == np.uint8:
        return pixels
    values = np.nan_to_num(pixels.astype(np.float32), copy=False, posinf=0, neginf=0)
    low, high = min(float(values.min()), 0), float(values.max())
    if low == 0 and high <= 255:
        high = 1 if high <= 1 else 255
    values -= low
    values *= 255 / ((high - low) or 1)
    return np.rint(values, out=values).astype(np.uint8)
