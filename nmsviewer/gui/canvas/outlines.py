"""Draw any number of box outlines in about the same time.

An outline is a filled box minus a smaller one, and a filled box is four corners in a table of
differences. One running sum then gives each pixel the ink of all the outlines that cross it, which
shows density where lines drawn over each other would be a smear.
"""

import numpy as np
from PySide6.QtGui import QImage

from nmsviewer.gui.canvas.viewport import Projection
from nmsviewer.model import Array
from nmsviewer.suppression.compiled import kernel

# Each further thousand outlines in view makes one count for less, so that piles do not saturate.
_OUTLINES_PER_DIMMING = 1000


def render_outlines(
    view: Projection,
    ratio: float,
    boxes: Array,
    kinds: Array,
    labels: Array,
    inks: Array,
    *,
    bold: bool,
) -> QImage:
    """`inks[kind, label]` is red, green, blue and a weight, which is 0 to leave a box out."""
    width, height = round(view.width * ratio), round(view.height * ratio)
    differences = np.zeros((height + 1, width + 1, 4), np.int32)
    weighted = inks.astype(np.int32)
    weighted[..., :3] *= weighted[..., 3:]
    drawn = _add_outlines(
        differences,
        np.require(boxes, np.float32, ("C", "W")),
        np.require(kinds, np.uint8, ("C", "W")),
        np.require(labels, np.int32, ("C", "W")),
        weighted,
        (view.scale * ratio, view.dx * ratio, view.dy * ratio),
        round(ratio * (2 if bold else 1)),
    )
    image = QImage(width, height, QImage.Format.Format_ARGB32_Premultiplied)
    image.setDevicePixelRatio(ratio)
    pixels = np.frombuffer(image.bits(), np.uint32).reshape(height, width)
    most, half_way = (1.0, 0.0) if bold else (0.8, 3 + drawn / _OUTLINES_PER_DIMMING)
    columns = np.zeros(4 * (width + 1), np.int32)
    _sum_into_pixels(differences.reshape(height + 1, -1), columns, pixels, most, half_way)
    return image


def warm_up() -> None:
    """Compile or load the loops, so that the GUI thread never has to."""
    none = np.zeros(0)
    view = Projection(1.0, 0.0, 0.0, 1, 1)
    render_outlines(view, 1.0, np.zeros((0, 4)), none, none, np.zeros((1, 1, 4)), bold=False)


@kernel
def _add_outlines(
    differences: Array,
    boxes: Array,
    kinds: Array,
    labels: Array,
    inks: Array,
    transform: tuple[float, float, float],
    thickness: int,
) -> int:
    height, width = differences.shape[0] - 1, differences.shape[1] - 1
    scale, dx, dy = transform
    drawn = 0
    for i in range(len(boxes)):
        kind, label = kinds[i], labels[i]
        if inks[kind, label, 3] == 0:
            continue
        left, right = boxes[i, 0] * scale + dx, boxes[i, 2] * scale + dx + 1
        top, bottom = boxes[i, 1] * scale + dy, boxes[i, 3] * scale + dy + 1
        if right < 0 or bottom < 0 or left > width or top > height:
            continue
        drawn += 1
        for inset, sign in ((0, 1), (thickness, -1)):
            x1, x2 = int(min(max(left + inset, 0), width)), int(min(max(right - inset, 0), width))
            y1, y2 = int(min(max(top + inset, 0), height)), int(min(max(bottom - inset, 0), height))
            if x1 < x2 and y1 < y2:
                for channel in range(4):
                    ink = sign * inks[kind, label, channel]
                    differences[y1, x1, channel] += ink
                    differences[y1, x2, channel] -= ink
                    differences[y2, x1, channel] -= ink
                    differences[y2, x2, channel] += ink
    return drawn


@kernel
def _sum_into_pixels(
    differences: Array, columns: Array, pixels: Array, most: float, half_way: float
) -> None:
    """Opacity tends to `most`, and reaches half of it at a weight of `half_way`."""
    height, width = pixels.shape
    for y in range(height):
        for k in range(len(columns)):
            columns[k] += differences[y, k]
        red = green = blue = weight = 0
        for x in range(width):
            red += columns[4 * x]
            green += columns[4 * x + 1]
            blue += columns[4 * x + 2]
            weight += columns[4 * x + 3]
            pixel = 0
            if weight > 0:
                share = most / (weight + half_way)
                pixel = int(255 * weight * share) << 24 | int(red * share) << 16
                pixel |= int(green * share) << 8 | int(blue * share)
            pixels[y, x] = pixel
