"""Running any model on overlapping tiles of an image, cut as SAHI cuts them."""

import math
from dataclasses import dataclass, replace
from numbers import Integral, Real
from typing import Self

import numpy as np

from nmsviewer.inference.detector import Detector, Prediction, Stopwatch
from nmsviewer.model import Advice, Array, Dataset, InputError, Option
from nmsviewer.model.dataset import Origin
from nmsviewer.model.geometry import Size, is_rotated
from nmsviewer.runtime import task

DEFAULT_OVERLAP = 0.2
MAX_TILES = 10_000


@dataclass(frozen=True)
class Tiling:
    """Square tiles of `side` pixels, each sharing a fraction `overlap` with the next."""

    side: int
    overlap: float = DEFAULT_OVERLAP

    def __post_init__(self) -> None:
        if isinstance(self.side, bool) or not (isinstance(self.side, Integral) and self.side > 0):
            advice = Advice("Set {} to a whole number of pixels, such as 640.", Option("tile"))
            cause = f"{self.side!r} is not the side of a tile"
            raise InputError(cause, code="invalid_option", advice=advice)
        if not (isinstance(self.overlap, Real) and 0 <= self.overlap < 1):
            advice = Advice("Set {} to a fraction below 1, such as 0.2.", Option("tile_overlap"))
            cause = f"tiles cannot overlap by {self.overlap!r}"
            raise InputError(cause, code="invalid_option", advice=advice)

    @classmethod
    def of(cls, dataset: Dataset) -> Self | None:
        """Return how a dataset's images were cut, or None if no tiling gives their tiles."""
        if dataset.origin and dataset.origin.tiling:
            return cls(*dataset.origin.tiling)
        cut = [i.tiles for i in dataset.images if i.tiles is not None and len(i.tiles) > 1]
        if not cut:
            return None
        # Files that record no tiling show it in their tiles, of which the last is the whole image.
        side = max(int((tiles[0, 2:] - tiles[0, :2]).max()) for tiles in cut)
        step = max(
            np.diff(np.unique(tiles[:-1, k])).max(initial=0) for tiles in cut for k in (0, 1)
        )
        shown = math.ceil(100 * (side - step) / side) / 100 if 0 < step <= side else 0
        for tiling in (cls(side), cls(side, shown)) if side > 0 else ():
            if all(tiling._gives(tiles) for tiles in cut):
                return tiling
        return None

    def _gives(self, tiles: Array) -> bool:
        """Return whether this tiling cuts an image into `tiles`, of which the last is all of it."""
        return all(
            np.array_equal(np.unique(tiles[:-1, axis::2], axis=0), self._spans(int(length)))
            for axis, length in enumerate(tiles[-1, 2:])
        )

    def tiles(self, size: Size) -> Array:
        """Return x1 y1 x2 y2 of the tiles, row by row. The last is the whole image."""
        columns, rows = map(self._spans, size)
        if (count := len(columns) * len(rows)) > MAX_TILES:
            raise InputError(
                f"an image of {size[0]}x{size[1]} would have {count:,} tiles, over the limit of "
                f"{MAX_TILES:,}",
                code="limit",
                advice=Advice("Raise {} or lower {}.", Option("tile"), Option("tile_overlap")),
            )
        slices = [(x1, y1, x2, y2) for y1, y2 in rows for x1, x2 in columns] if count > 1 else []
        return np.array([*slices, (0, 0, *size)], np.int32)

    def predict(self, model: Detector, pixels: Array, stopwatch: Stopwatch) -> Prediction:
        """Return the model's candidates on every tile, in the whole image's pixels."""
        tiles = self.tiles((pixels.shape[1], pixels.shape[0]))
        parts = []
        for x1, y1, x2, y2 in tiles:
            task.current().check()
            parts.append(model.predict(pixels[y1:y2, x1:x2], stopwatch))
        filled = [part for part in parts if len(part.scores)] or parts  # which show the shape
        boxes, scores, labels = (np.concatenate([part[k] for part in filled]) for k in range(3))
        tile = np.repeat(np.arange(len(tiles), dtype=np.int32), [len(p.scores) for p in parts])
        if boxes.ndim == 3:
            boxes += tiles[tile, None, :2]
        elif is_rotated(boxes):
            boxes[:, :2] += tiles[tile, :2]
        else:
            boxes += np.tile(tiles[tile, :2], 2)
        return Prediction(boxes, scores, labels, tiles, tile)

    def origin(self, model: Detector) -> Origin:
        """Return the origin of tiled candidates. Tiles overlap, so every model's need NMS."""
        tiling = int(self.side), float(self.overlap)
        return replace(model.origin, preset="SAHI", nms_free=False, tiling=tiling)

    def _spans(self, length: int) -> list[tuple[int, int]]:
        """Return where each tile starts and ends on one axis. The last ends at the edge."""
        step, last = self.side - int(self.overlap * self.side), max(0, length - self.side)
        return [(start, min(start + self.side, length)) for start in (*range(0, last, step), last)]
