"""The random scenes that the detector learns from."""

import math
from collections.abc import Sequence

import numpy as np
from numpy.random import Generator
from PIL import Image

from nmsviewer.model import Array
from sample import photo
from sample.compose import UNLABELLED, Colour, Composition, Placement, backdrop, compose
from sample.layouts import scatter
from sample.photo import Slice

# The detector is never told what this slice is, so it has real doubts.
HELD_OUT = "pale lime"


def draw_scene(slices: dict[str, Slice], random: Generator) -> Composition:
    if random.random() < 0.16:
        return _the_photo(random)
    return _generated([piece for name, piece in slices.items() if name != HELD_OUT], random)


def _the_photo(random: Generator) -> Composition:
    """At about half its size, mirrored or not."""
    picture = Image.open(photo.PHOTO).convert("RGB")
    kinds, corners = zip(*photo.WHOLE.values(), *photo.CUT_BY_THE_FRAME, strict=True)
    labels = np.array([*map(photo.CLASSES.index, kinds)])
    labels[list(photo.WHOLE).index(HELD_OUT)] = UNLABELLED
    boxes = np.array(corners, float)
    if random.random() < 0.5:
        picture = picture.transpose(Image.Transpose.FLIP_LEFT_RIGHT)
        boxes[:, [0, 2]] = picture.width - boxes[:, [2, 0]]
    scale = random.uniform(0.38, 0.55)
    small = picture.resize((round(picture.width * scale), round(picture.height * scale)))
    return Composition(small, boxes * scale, labels)


def _generated(slices: Sequence[Slice], random: Generator) -> Composition:
    """Small, with slices of any tint and shape, from well apart to almost hidden."""
    frame, size = (560, 400), random.uniform(75, 125)
    count, spacing = int(random.integers(6, 30)), random.uniform(0.6, 1)
    fans = random.choice([0, 0.6])
    placements = []
    for spot in scatter(slices, random, frame, size, count // 2 if fans else count, spacing, 0):
        step = np.exp(1j * random.uniform(0, math.tau)) * random.uniform(0.22, 0.6) * spot.size
        for k in range(random.integers(2, 5) if random.random() < fans else 1):
            x, y = spot.x + k * step.real, spot.y + k * step.imag
            red, green, blue = random.normal(1, (0.03, 0.03, 0.1)) * random.normal(1, 0.06)
            turn, stretch = random.uniform(0, 360), math.exp(random.normal(0, 0.03))
            tint = red, green, blue
            placements.append(Placement(spot.slice, x, y, spot.size, turn, stretch, tint))
    centre = np.clip(random.choice([70, 215, 250]) + random.normal(0, 22, 3), 0, 255)
    background = backdrop(frame, _colour(centre), _colour(centre * random.uniform(0.65, 1)))
    return compose(background, placements)


def _colour(values: Array) -> Colour:
    red, green, blue = (round(value) for value in values)
    return red, green, blue
