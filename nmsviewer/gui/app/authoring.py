"""The commands that fill the sandbox: a copy of a lesson, a cut of an image, or a photo."""

from dataclasses import replace
from functools import partial

import numpy as np
from PIL import Image
from PySide6.QtCore import QObject, QPointF
from PySide6.QtWidgets import QWidget

from nmsviewer.gui.app.preferences import Preferences
from nmsviewer.gui.app.save import Unsaved
from nmsviewer.gui.canvas.canvas import Canvas
from nmsviewer.gui.state.results import ImageResult
from nmsviewer.gui.state.snapshot import NO_WORDS, Snapshot
from nmsviewer.gui.state.store import State
from nmsviewer.gui.state.worker import Worker
from nmsviewer.gui.teaching.lessons import LessonNavigator
from nmsviewer.io import read_image
from nmsviewer.io.scenes import Lesson, photo_of
from nmsviewer.model import Array, Candidates, Fate, ImageInfo, InputError, Truth
from nmsviewer.model.geometry import smallest_rectangles
from nmsviewer.model.scene import Box, Photo, Scene, SceneBox, SceneObject

_IMAGES = "Images (*.jpg *.jpeg *.png *.webp *.bmp *.tif *.tiff)"


def can_cut(now: Snapshot) -> bool:
    """Return whether an image of the user's is on the canvas."""
    return now.scene is None and now.workspace in ("photo", "learn")


class Authoring(QObject):
    """Fills the sandbox. Each command is one edit, which Undo takes back."""

    def __init__(
        self,
        window: QWidget,
        state: State,
        preferences: Preferences,
        navigator: LessonNavigator,
        unsaved: Unsaved,
    ) -> None:
        super().__init__(window)
        self._window, self._state, self._preferences = window, state, preferences
        self._navigator, self._unsaved = navigator, unsaved
        self._worker = Worker(self, state, "Reading the image")

    def edit_copy(self) -> None:
        """Put the open lesson, as it now is, in the sandbox."""
        if (lesson := self._state.now.as_lesson) is None:
            return

        def edit() -> None:
            self._fill(lesson)
            self._state.set(writing=True, saved_scene=self._state.now.sandbox)

        self._unsaved.settle_sandbox(edit)

    def cut_view(self, canvas: Canvas) -> None:
        """Put the part of the image that is in view in the sandbox, with its boxes."""
        now, view = self._state.now, canvas.view
        if now.result is None or now.result.dataset is not now.current:
            return
        start, end = (view.to_image(QPointF(*at)) for at in ((0, 0), (view.width, view.height)))

        def fill(scene: Scene) -> None:
            # The cut has applied the limits on the whole image, and has other class ids.
            named = replace(now.saved_settings, only_classes=(), top_k=None, tile_iou=None)
            settings = named.resolved(scene.dataset().classes)[0]
            lesson = replace(NO_WORDS, scene=scene, settings=settings, scoring=now.scoring)
            self._unsaved.settle_sandbox(partial(self._fill, lesson))

        region = start.x(), start.y(), end.x(), end.y()
        self._worker.submit(partial(cut, now.result, region), fill)

    def ask_for_photo(self) -> None:
        """Ask for an image file, and put it behind the sandbox's boxes."""
        if path := self._preferences.ask_for_path(self._window, "Photo", _IMAGES, folder=False):
            self._worker.submit(partial(read_image, ImageInfo(path.name, 0, path)), self._put_photo)

    def _put_photo(self, pixels: Array | None) -> None:
        now = self._state.now
        if pixels is not None and now.scene and now.in_sandbox:
            self._state.edit(scene=with_photo(now.scene, pixels))

    def _fill(self, lesson: Lesson) -> None:
        self._navigator.open_sandbox()
        self._state.edit(
            draft=lesson, scene=lesson.scene, settings=lesson.settings, scoring=lesson.scoring
        )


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
    return Scene(photo.size, scene.classes, boxes, objects, photo, tiles, scene.scored)


def cut(result: ImageResult, region: Box) -> Scene:
    """Return a region of an image as a scene, with the boxes and objects centred in it.

    The best of those that score too low fill it up to `MOST_BOXES`. No ignore region is taken,
    and no box is clipped.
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

    taken = np.flatnonzero(inside(dets.boxes) & result.outcome.reached_method)
    found = np.flatnonzero(inside(truth.boxes) & ~truth.ignored) if truth else taken[:0]
    if (count := max(len(taken), len(found))) > MOST_BOXES:
        raise InputError(
            f"This view has {count:,} boxes, and a cut takes up to {MOST_BOXES:,}. "
            "Zoom in, or raise the score."
        )
    low = np.flatnonzero(inside(dets.boxes) & (result.outcome.fate == Fate.LOW_SCORE))
    boxes, objects = [], []
    for i in np.append(taken, low)[:MOST_BOXES].tolist():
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
