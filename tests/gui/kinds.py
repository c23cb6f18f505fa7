"""Generated data of the kinds in which features meet. Each has a second model to compare with."""

from dataclasses import replace

import numpy as np
from PIL import Image

from nmsviewer.io.common.files import sample_source
from nmsviewer.model import Source
from nmsviewer.model.geometry import to_corners
from tests.videos import write_passing, write_video

SIZE = (500, 300)
TILES = [[0, 0, 300, 300], [200, 0, 500, 300], [0, 0, *SIZE]]


def sample(folder):
    source = sample_source()
    return source, source


def video(folder):
    candidates, truth = write_passing(folder)
    other = folder / "other.txt"
    other.write_text("".join(candidates.read_text().splitlines(keepends=True)[::3]))
    source = Source(candidates=candidates, truth=truth, images=write_video(folder / "clip.mp4", 24))
    return source, replace(source, candidates=other)


def tiles(folder, rotated=False):
    """Four images of eight objects, with three candidates on each object from each model."""
    random = np.random.default_rng(0)
    for name in ("images", "labels", "new", "old"):
        (folder / name).mkdir()
    for image in "dbca":
        Image.new("RGB", SIZE, "grey").save(folder / "images" / f"{image}.png")
        objects = random.uniform([60, 60, 30, 15, 0], [440, 240, 90, 40, 3 * rotated], (8, 5))
        labels = np.arange(8) % 3
        places = to_corners(objects) if rotated else objects[:, :4].reshape(8, 2, 2)
        rows = np.column_stack([labels, (places / SIZE).reshape(8, -1)])
        np.savetxt(folder / "labels" / f"{image}.txt", rows, "%g")
        for model in ("new", "old"):
            boxes = objects.repeat(3, 0) + random.normal(0, [3, 3, 2, 2, 0.05], (24, 5))
            centres, halves = boxes[:, :2], boxes[:, 2:4] / 2
            np.savez(
                folder / model / f"{image}.npz",
                boxes=boxes if rotated else np.hstack([centres - halves, centres + halves]),
                scores=random.uniform(0.05, 1, 24),
                labels=labels.repeat(3),
                tiles=TILES,
                tile=np.where(np.arange(24) % 3, centres[:, 0] > 250, 2),
            )
    source = Source(candidates=folder / "new", truth=folder / "labels", images=folder / "images")
    return source, replace(source, candidates=folder / "old")


def rotated_tiles(folder):
    return tiles(folder, rotated=True)


KINDS = [sample, video, tiles, rotated_tiles]
