"""The part of an image that shows some boxes, for the gallery of errors and for reports."""

import numpy as np
from PIL import Image

from nmsviewer.model.geometry import Size
from nmsviewer.present.figure import Rect
from nmsviewer.present.looks import BLANK

_CONTEXT = 1.25
"""How many times as large as its boxes a crop is, where they come nearest to filling it."""


def region_around(bounds: Rect, aspect: float, least_height: float = 0) -> Rect:
    """Return a region `aspect` times as wide as it is high, with `bounds` in its middle."""
    height = max(_CONTEXT * max(bounds.width / aspect, bounds.height), least_height) or 1
    x, y = bounds.centre
    return Rect(x - aspect * height / 2, y - height / 2, x + aspect * height / 2, y + height / 2)


def kept_within(region: Rect, bounds: Rect, image_size: Size) -> Rect:
    """Shrink and move a region so that it leaves the image only as far as `bounds` do."""
    margin = 0.02 * region.height  # or a box on the image's edge would lose a side
    low = np.minimum(np.array(bounds[:2]) - margin, 0)
    high = np.maximum(np.array(bounds[2:]) + margin, image_size)
    sides = np.array([region.width, region.height])
    sides *= min(((high - low) / sides).max(), 1)
    corner, spare = region.centre - sides / 2, high - low - sides
    corner = np.where(spare < 0, low + spare / 2, corner.clip(low, high - sides))
    return Rect.around([corner, corner + sides])


def cut_region(image: Image.Image, image_size: Size, region: Rect, size: Size) -> Image.Image:
    """Return a region of an image at `size`, blank where the region lies outside the image.

    `region` and `image_size` are at full size, even if `image` was decoded smaller.
    """
    picture, corners = Image.new("RGB", size, BLANK), np.reshape(region, (2, 2))
    inside = corners.clip(0, image_size)
    place = np.rint((inside - corners[0]) * size / (corners[1] - corners[0])).astype(int)
    if (place[1] > place[0]).all():
        source = Rect.around(inside / image_size * image.size)
        part = image.resize((place[1] - place[0]).tolist(), box=source, reducing_gap=2)
        picture.paste(part, place[0].tolist())
    return picture
