"""The commands that fill the sandbox: a copy of a lesson, a cut of an image, or a photo."""

from dataclasses import replace
from functools import partial

from PySide6.QtCore import QObject, QPointF
from PySide6.QtWidgets import QWidget

from nmsviewer.gui.app.preferences import Preferences
from nmsviewer.gui.app.save import Unsaved
from nmsviewer.gui.canvas.canvas import Canvas
from nmsviewer.gui.state.snapshot import NO_WORDS, Snapshot
from nmsviewer.gui.state.store import State
from nmsviewer.gui.state.worker import Worker
from nmsviewer.gui.teaching.lessons import LessonNavigator
from nmsviewer.gui.teaching.photos import cut, with_photo
from nmsviewer.io import read_image
from nmsviewer.io.scenes import Lesson
from nmsviewer.model import Array, ImageInfo
from nmsviewer.model.scene import Scene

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
