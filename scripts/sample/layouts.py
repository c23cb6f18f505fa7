"""Where the slices go in the generated scenes that ship."""

import math
from collections.abc import Iterator, Sequence

import numpy as np
from numpy.random import Generator

from sample.compose import Colour, Composition, Placement, backdrop, compose
from sample.photo import Slice

SIZE = (1350, 890)
_SIZES = (1.25, 0.95, 0.88, 1.5)  # of each class, relative to the others


def shipped_scenes(slices: dict[str, Slice]) -> dict[str, Composition]:
    random = np.random.default_rng(4)
    every = list(slices.values())
    scenes: dict[str, tuple[Colour, Colour, Iterator[Placement]]] = {
        "pairs": ((226, 240, 246), (176, 205, 222), _pairs(slices)),
        "rows": ((250, 246, 238), (226, 214, 196), _rows(slices, random)),
        "spiral": ((38, 92, 112), (14, 44, 62), _spiral(slices, random)),
        "heap": (
            (253, 234, 230),
            (238, 196, 194),
            scatter(every, random, SIZE, 215, 22, 0.66, 1.2, True),
        ),
        "carpet": (
            (232, 244, 236),
            (188, 216, 202),
            scatter(every, random, SIZE, 175, 46, 0.74, 0.6),
        ),
    }
    return {
        name: compose(backdrop(SIZE, centre, corner), placements)
        for name, (centre, corner, placements) in scenes.items()
    }


def _pairs(slices: dict[str, Slice]) -> Iterator[Placement]:
    """Few enough to follow one by one. Standard NMS loses the lower slice of each pair."""
    for name, x, y, size, turn in (
        ("pink grapefruit", 270, 270, 390, 180),
        ("thick lemon", 670, 215, 189, 160),
        ("lemon", 735, 219, 240, 50),
        ("dark lime", 1065, 210, 225, 240),
        ("lime", 1123, 215, 225, 120),
        ("pale lime", 215, 680, 250, 300),
        ("orange", 550, 630, 330, 340),
        ("orange", 635, 635, 330, 180),
        ("pale grapefruit", 1090, 625, 380, 100),
    ):
        yield Placement(slices[name], x, y, size, turn)


def _rows(slices: dict[str, Slice], random: Generator) -> Iterator[Placement]:
    """Each row closes up from left to right, so it shows where NMS starts to lose slices."""
    for names, y, size in (
        (("lime", "dark lime", "ringed lime"), 160, 205),
        (("orange",), 440, 285),
        (("lemon", "thick lemon"), 725, 220),
    ):
        count = round((SIZE[0] - 120 - size) / (0.53 * size))
        gaps = np.linspace(0.82, 0.24, count)
        along = np.concatenate([[0], np.cumsum(gaps)]) / gaps.sum()
        for k, x in enumerate(60 + size / 2 + along * (SIZE[0] - 120 - size)):
            yield Placement(slices[names[k % len(names)]], x, y, size, random.uniform(0, 360))


def _spiral(slices: dict[str, Slice], random: Generator) -> Iterator[Placement]:
    """One long fan that winds outwards, from the smallest fruit to the largest."""
    runs = (
        (("lime", "ringed lime", "dark lime"), 9),
        (("lemon", "thick lemon"), 9),
        (("orange",), 8),
        (("pale grapefruit", "pink grapefruit"), 6),
    )
    pieces = [slices[names[k % len(names)]] for names, count in runs for k in range(count)]
    angle = 2.2
    for k, piece in enumerate(pieces):
        size = 145 + 3 * k
        across, down = 47 * angle, 29 * angle
        x, y = 610 + across * math.cos(angle + 1.2), 440 + down * math.sin(angle + 1.2)
        yield Placement(piece, x, y, size, random.uniform(0, 360))
        speed = math.hypot(across * math.sin(angle + 1.2), down * math.cos(angle + 1.2))
        angle += 0.48 * size / speed


def scatter(
    slices: Sequence[Slice],
    random: Generator,
    frame: tuple[int, int],
    size: float,
    count: int,
    spacing: float,
    inset: float = 0.3,
    packed: bool = False,
) -> Iterator[Placement]:
    """Up to `count` slices, their centres at least `spacing` of the touching distance apart.

    Centres stay `inset` radii inside the frame. `packed` slices gather in the middle. Large
    slices go first, so that none is buried.
    """
    labels = np.array([piece.label for piece in slices])
    chances = 1 / np.bincount(labels)[labels] / np.take(_SIZES, labels)
    placed: list[Placement] = []
    for index in random.choice(len(slices), count, p=chances / chances.sum()):
        piece = slices[index]
        radius = size * _SIZES[piece.label] * random.uniform(0.88, 1.12) / 2
        spots = random.uniform(inset * radius, np.subtract(frame, inset * radius), (1500, 2))
        for other in placed:
            distance = np.hypot(*(spots - (other.x, other.y)).T)
            spots = spots[distance > spacing * (radius + other.size / 2)]
        if len(spots):
            from_centre = np.hypot(*(spots / frame - 0.5).T)
            x, y = spots[from_centre.argmin() if packed else 0]
            placed.append(Placement(piece, x, y, 2 * radius, random.uniform(0, 360)))
    yield from sorted(placed, key=lambda placement: -placement.size)
