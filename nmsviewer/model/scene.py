"""A few boxes on a blank image or a photo: what the sandbox edits and the lessons show."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from nmsviewer.model.arrays import Array, counts_to_offsets
from nmsviewer.model.boxes import Candidates, Truth
from nmsviewer.model.classes import Classes
from nmsviewer.model.dataset import Dataset, ImageInfo
from nmsviewer.model.geometry import hulls, to_corners
from nmsviewer.model.source import Annotation

Box = tuple[float, float, float, float]
"""x1 y1 x2 y2."""

SILHOUETTES = ("person", "bicycle", "cat", "dog", "tie", "ball", "ship")


@dataclass(frozen=True)
class SceneBox:
    """A candidate of a scene."""

    box: Box
    score: float
    label: int = 0
    tile: int = 0
    """If the scene has tiles, the one in which it was found."""
    angle: float = 0
    """In degrees, clockwise, by which `box` is turned about its centre."""


@dataclass(frozen=True)
class SceneObject:
    """A ground truth object of a scene."""

    box: Box
    label: int = 0
    silhouette: str | None = None
    """One of `SILHOUETTES`: the silhouette that fills the box."""
    angle: float = 0


Turnable = SceneBox | SceneObject | Annotation


def corners_of(items: Sequence[Turnable]) -> Array:
    """Return the corners of boxes or objects as they are turned, N x 4 x 2."""
    boxes = np.array([item.box for item in items], float).reshape(-1, 4)
    low, high, angles = boxes[:, :2], boxes[:, 2:], np.radians([item.angle for item in items])
    return to_corners(np.column_stack([(low + high) / 2, high - low, angles]))


def hulls_of(items: Sequence[Turnable]) -> Array:
    """Return the upright xyxy box around each box or object, N x 4."""
    if any(item.angle for item in items):
        return hulls(corners_of(items))
    return np.array([item.box for item in items], float).reshape(-1, 4)


@dataclass(frozen=True)
class Photo:
    """The image behind a scene's boxes."""

    file: bytes = field(repr=False)
    """The contents of its JPEG or PNG file."""
    pixels: Array = field(repr=False, compare=False)
    """Height x width x 3 uint8."""

    @property
    def size(self) -> tuple[int, int]:
        """Width and height."""
        return self.pixels.shape[1], self.pixels.shape[0]


@dataclass(frozen=True)
class Scene:
    """A drawn image. A label is a position in `classes`, and that class's id too."""

    size: tuple[int, int] = (800, 500)
    classes: tuple[str, ...] = ("object",)
    boxes: tuple[SceneBox, ...] = ()
    objects: tuple[SceneObject, ...] = ()
    photo: Photo | None = None
    """The picture behind the boxes, which is as large as the scene."""
    tiles: tuple[Box, ...] = ()
    scored: bool = True
    """Whether the objects are ground truth. Otherwise they are only drawn."""

    @property
    def is_rotated(self) -> bool:
        return any(item.angle for item in self.boxes + self.objects)

    def dataset(self) -> Dataset:
        """Return a dataset of one image, whose `candidates.ids` are positions in `boxes`."""
        candidates = Candidates.ranked(
            hulls_of(self.boxes),
            np.array([det.score for det in self.boxes]),
            np.array([det.label for det in self.boxes]),
            counts_to_offsets([len(self.boxes)]),
            corners=corners_of(self.boxes) if self.is_rotated else None,
        )
        tiles = np.array(self.tiles, np.float32) if self.tiles else None
        if tiles is not None:
            tile = np.array([det.tile for det in self.boxes], np.int32)[candidates.ids]
            candidates = replace(candidates, tile=tile, tile_boxes=tiles[tile])
        truth = Truth.plain(
            hulls_of(self.objects),
            np.array([gt.label for gt in self.objects]),
            counts_to_offsets([len(self.objects)]),
            corners=corners_of(self.objects) if self.is_rotated else None,
        )
        pixels = self.photo.pixels if self.photo else None
        return Dataset(
            (ImageInfo("scene", 0, size=self.size, pixels=pixels, tiles=tiles),),
            Classes(tuple(range(len(self.classes))), self.classes),
            candidates,
            truth if self.objects and self.scored else None,
        )
