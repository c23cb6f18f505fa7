"""Lay cut-out slices on a background. The boxes are exact: they come from the cut-outs' masks."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
from PIL import Image, ImageFilter

from nmsviewer.model import Array
from sample.photo import Slice

Colour = tuple[int, int, int]

UNLABELLED = -1


@dataclass(frozen=True)
class Placement:
    slice: Slice
    x: float
    y: float
    size: float
    """Roughly its diameter."""
    turn: float = 0
    stretch: float = 1
    tint: tuple[float, float, float] = (1, 1, 1)


@dataclass(frozen=True)
class Composition:
    picture: Image.Image
    boxes: Array
    """Around each whole slice, the parts that are covered or outside the frame included."""
    labels: Array


def backdrop(size: tuple[int, int], centre: Colour, corner: Colour) -> Image.Image:
    """A surface lit from above."""
    light = Image.radial_gradient("L").point(lambda v: v * v // 255)
    mask = light.resize(size, Image.Resampling.BILINEAR)
    return Image.composite(Image.new("RGB", size, corner), Image.new("RGB", size, centre), mask)


def compose(background: Image.Image, placements: Iterable[Placement]) -> Composition:
    picture, boxes, labels = background.copy(), [], []
    for placement in placements:
        sprite = _sprite(placement)
        left, top = round(placement.x - sprite.width / 2), round(placement.y - sprite.height / 2)
        mask = sprite.getchannel("A")
        _cast_shadow(picture, mask, left, top)
        picture.paste(sprite, (left, top), mask)
        solid = mask.point(lambda v: 255 * (v >= 128)).getbbox()
        boxes.append(np.add(solid or 0, (left, top, left, top)))
        labels.append(placement.slice.label)
    return Composition(picture, np.array(boxes, float), np.array(labels))


def _sprite(placement: Placement) -> Image.Image:
    side = placement.size * 1.08  # a cut-out has a margin
    size = round(side * placement.stretch), round(side / placement.stretch)
    sprite = placement.slice.picture.resize(size, Image.Resampling.LANCZOS)
    gains = (*placement.tint, 1)
    sprite = sprite.point([min(255, round(v * gain)) for gain in gains for v in range(256)])
    return sprite.rotate(placement.turn, Image.Resampling.BICUBIC, expand=placement.stretch != 1)


def _cast_shadow(picture: Image.Image, mask: Image.Image, left: int, top: int) -> None:
    blur = 0.022 * mask.width
    margin = round(3 * blur)
    shadow = mask.crop((-margin, -margin, mask.width + margin, mask.height + margin))
    shadow = shadow.filter(ImageFilter.GaussianBlur(blur)).point(lambda v: v // 2)
    corner = left - margin + round(0.5 * blur), top - margin + round(0.9 * blur)
    picture.paste((25, 18, 12), corner, shadow)
