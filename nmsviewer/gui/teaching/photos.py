"""Putting a photo behind a scene, and cropping an image and its boxes into a scene."""

from dataclasses import replace

import numpy as np
from PIL import Image

from nmsviewer.gui.state.results import ImageResult
from nmsviewer.io import read_image
from nmsviewer.io.scenes import photo_of
from nmsviewer.model import Array, Candidates, InputError, Truth
from nmsviewer.model.geometry import smallest_rectangles
from nmsviewer.model.outcome import PREFILTERED
from nmsviewer.model.scene import Box, Photo, Scene, SceneBox, SceneObject

MOST_BOXES = 1000
_SIDES = (800, 1600)
"""The range of a photo's longer side: enough pixels to place boxes by, in a small file."""


def with_photo(scene: Scene, pixels: Array) -> Scene:
    """Return a scene on a photo, with its boxes scaled alike, so that no overlap changes."""
    photo = _fitted(pixels)[0]
    scale = min(new / old for new, old in zip(photo.size, scene.size, strict=True))
    boxes = tuple(replace(det, box=_box(det.box, scale)) for det in scene.boxes)
    objects = tuple(replace(gt, box=_box(gt.box, scale)) for gt in scene.objects)
    tiles = tuple(_box(tile, scale) for tile in scene.tiles)
    return Scene(photo.size, scene.classes, boxes, objects, photo, tiles)


def cut(result: ImageResult, region: Box) -> Scene:
    """Return a region of an image as a scene, with the boxes and objects centred in it.

    Only the candidates that reached NMS are taken, and no ignore regions. No box is clipped.
    A rotated box that is no rectangle becomes the smallest one around it.
    """
    dataset = result.dataset
    if (pixels := read_image(dataset.images[0])) is None:
        raise InputError("There is no image to cut: open the images too.")
    x1, y1, x2, y2 = np.clip(np.round(region), 0, pixels.shape[1::-1] * 2).astype(int).tolist()
    if x2 <= x1 or y2 <= y1:
        raise InputError("None of the image is in view.")
    photo, scale = _fitted(pixels[y1:y2, x1:x2])

    def inside(boxes: Array) -> Array:
        centres = (boxes[:, :2] + boxes[:, 2:]) / 2
        within: Array = ((centres >= (x1, y1)) & (centres <= (x2, y2))).all(axis=1)
        return within

    dets, truth = dataset.candidates, dataset.truth
    names: dict[str, int] = {}

    def placed(table: Candidates | Truth, row: int) -> tuple[Box, int, float]:
        own = names.setdefault(dataset.classes.names[table.labels[row]], len(names))
        # Upright candidates are matched with the truth's hulls, so the scene gets those.
        box, angle = _unturned(table, row) if dets.is_rotated else (table.boxes[row], 0)
        return _box(box - (x1, y1, x1, y1), scale), own, angle

    taken = np.flatnonzero(inside(dets.boxes) & ~np.isin(result.outcome.fate, PREFILTERED))
    found = np.flatnonzero(inside(truth.boxes) & ~truth.ignored) if truth else taken[:0]
    if (count := max(len(taken), len(found))) > MOST_BOXES:
        raise InputError(
            f"This view has {count:,} boxes, and a cut takes up to {MOST_BOXES:,}. "
            "Zoom in, or raise the score."
        )
    boxes, objects = [], []
    for i in taken.tolist():
        box, label, angle = placed(dets, i)
        boxes.append(SceneBox(box, float(dets.scores[i]), label, angle=angle))
    for box, label, angle in (placed(truth, i) for i in found if truth):
        objects.append(SceneObject(box, label, angle=angle))
    return Scene(photo.size, tuple(names) or Scene.classes, tuple(boxes), tuple(objects), photo)


def _unturned(table: Candidates | Truth, row: int) -> tuple[Array, float]:
    """Return a box as a scene holds it: x1 y1 x2 y2, and the degrees by which that is turned."""
    if table.corners is None:
        return table.boxes[row], 0
    centre, size, (angle,) = np.split(smallest_rectangles(table.corners[[row]])[0], [2, 4])
    degrees = round(float(np.degrees(angle)), 2)  # as many digits as its field has room for
    return np.concatenate([centre - size / 2, centre + size / 2]), degrees


def _fitted(pixels: Array) -> tuple[Photo, float]:
    """Return the pixels as a photo whose longer side is within `_SIDES`, and by what scale."""
    image = Image.fromarray(pixels)
    scale = float(np.clip(max(image.size), *_SIDES)) / max(image.size)
    width, height = (max(round(side * scale), 1) for side in image.size)
    return photo_of(np.asarray(image.resize((width, height)))), scale


def _box(box: Box | Array, scale: float) -> Box:
    x1, y1, x2, y2 = (float(value) * scale for value in box)
    return x1, y1, x2, y2
