"""The photo, its model-labelled slices, and cut-outs of the whole ones."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
from PIL import Image

from nmsviewer.model import Array

PHOTO = Path("/usr/share/palapeli/collection/citrus-fruits.jpg")  # Debian's palapeli-data
CLASSES = ("orange", "lemon", "lime", "grapefruit")

Box = tuple[float, float, float, float]

WHOLE: dict[str, tuple[str, Box]] = {
    "orange": ("orange", (544, 493, 913, 859)),
    "lemon": ("lemon", (486, 83, 710, 304)),
    "thick lemon": ("lemon", (780, 58, 1024, 297)),
    "lime": ("lime", (620, 249, 871, 494)),
    "pale lime": ("lime", (232, 41, 487, 277)),
    "dark lime": ("lime", (1020, 16, 1254, 252)),
    "ringed lime": ("lime", (110, 632, 367, 888)),
    "pink grapefruit": ("grapefruit", (193, 263, 627, 682)),
    "pale grapefruit": ("grapefruit", (852, 238, 1263, 666)),
}
CUT_BY_THE_FRAME: list[tuple[str, Box]] = [
    ("orange", (0, 74, 253, 441)),
    ("orange", (1092, 598, 1350, 890)),
    ("lemon", (0, 441, 201, 690)),
    ("lemon", (357, 681, 604, 890)),
    ("lemon", (873, 661, 1093, 890)),
    ("lemon", (1208, 147, 1350, 384)),
    ("lemon", (59, 0, 313, 119)),
    ("lime", (630, 0, 865, 126)),
]
# Slices whose centre is well outside the frame. They need not be found.
SLIVERS: list[tuple[str, Box]] = [
    ("orange", (338, 0, 630, 87)),
    ("orange", (872, 0, 1140, 67)),
    ("orange", (0, 680, 125, 890)),
    ("lime", (1257, 384, 1350, 618)),
    ("lime", (0, 0, 58, 84)),
    ("grapefruit", (1184, 0, 1350, 147)),
    ("grapefruit", (625, 856, 864, 890)),
]

# Where a neighbour lies over a whole slice's rim, in degrees clockwise from the right.
_COVERED = {"lemon": 46, "thick lemon": 58, "dark lime": 35}
_WHITE = 215  # the light table: no channel of a rind is this bright


@dataclass(frozen=True)
class Slice:
    label: int
    picture: Image.Image
    """RGBA, centred in a square."""


def cut_slices() -> dict[str, Slice]:
    photo = Image.open(PHOTO).convert("RGB")
    return {
        name: Slice(CLASSES.index(kind), _cut_out(photo, box, _COVERED.get(name)))
        for name, (kind, box) in WHOLE.items()
    }


def _cut_out(photo: Image.Image, box: Box, covered: float | None) -> Image.Image:
    x1, y1, x2, y2 = box
    x, y, half = round((x1 + x2) / 2), round((y1 + y2) / 2), round(max(x2 - x1, y2 - y1) * 0.54)
    picture = photo.crop((x - half, y - half, x + half, y + half))
    darkest = np.asarray(picture).min(axis=2).astype(float)

    down, across = np.mgrid[-half:half, -half:half] + 0.5
    distance = np.hypot(across, down)
    angle = np.arctan2(down, across)
    series = _fit_outline(darkest, x2 - x1, y2 - y1)
    outline = _harmonics(angle) @ series
    if covered is not None:
        picture = _mend_rim(picture, angle, distance / outline, series, np.radians(covered))
    inside = np.clip((outline - 2.5 - distance) / 1.5, 0, 1)  # a margin leaves the glare behind
    hole = np.clip((darkest - 140) / 60, 0, 1) * np.clip((0.3 * half - distance) / 6, 0, 1)
    picture.putalpha(Image.fromarray((255 * inside * (1 - hole)).astype(np.uint8)))
    return picture


def _mend_rim(
    picture: Image.Image, angle: Array, depth: Array, series: Array, covered: float
) -> Image.Image:
    """Paint over the covered stretch of rim with the stretch beside it. `depth` is 1 at the rim."""
    beside = angle - 0.75
    radius = depth * (_harmonics(beside) @ series)
    rows, columns = (
        (picture.width / 2 + radius * wave(beside)).astype(int).clip(0, picture.width - 1)
        for wave in (np.sin, np.cos)
    )
    patch = Image.fromarray(np.asarray(picture)[rows, columns])
    weight = np.clip((0.42 - abs(angle - covered)) / 0.12, 0, 1) * np.clip(12 * depth - 10, 0, 1)
    return Image.composite(patch, picture, Image.fromarray((255 * weight).astype(np.uint8)))


def _fit_outline(darkest: Array, width: float, height: float) -> Array:
    """The slice's radius as a Fourier series of the angle.

    A ray from the centre measures the radius where it meets the light table. Where slices touch
    it meets a neighbour instead, so rays far from the last fit are left out of the next.
    """
    half = len(darkest) // 2
    angles = np.linspace(-np.pi, np.pi, 360, endpoint=False)
    steps = np.arange(0.75 * half, half - 1, 0.5)
    rows, columns = (
        (half + np.outer(wave(angles), steps)).astype(int) for wave in (np.sin, np.cos)
    )
    white = darkest[rows, columns] > _WHITE
    measured = np.where(white.any(axis=1), steps[white.argmax(axis=1)], np.inf)

    ellipse = 0.5 / np.hypot(np.cos(angles) / width, np.sin(angles) / height)
    basis, radius = _harmonics(angles), ellipse
    for tolerance in (0.07, 0.04, 0.02, 0.015):
        trusted = np.abs(measured - radius) < tolerance * half
        weight = np.where(trusted, 1, 0.1)
        target = np.where(trusted, measured, ellipse)
        series: Array = np.linalg.lstsq(basis * weight[:, None], target * weight)[0]
        radius = basis @ series
    return series


def _harmonics(angles: Array) -> Array:
    phases = angles[..., None] * np.arange(7)
    return np.concatenate([np.cos(phases), np.sin(phases[..., 1:])], axis=-1)
