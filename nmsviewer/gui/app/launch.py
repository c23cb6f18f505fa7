"""The ways into the window. Qt is imported only once it is known to be able to start."""

import sys
import threading
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from nmsviewer.gui.platform import check_display, use_offscreen
from nmsviewer.gui.state.opened import Opened, Read
from nmsviewer.io import from_arrays
from nmsviewer.io.common.atomic import NO_INPUTS, Guard, write_atomically
from nmsviewer.model import AmbiguousInput, Array, Dataset, InputError, Settings
from nmsviewer.model.defaults import starting_settings
from nmsviewer.model.messages import Advice, Option
from nmsviewer.tuning.objective import Star
from nmsviewer.tuning.sweep import Sweep

if TYPE_CHECKING:
    from nmsviewer.gui.app.window import Window

_WITHOUT_DISPLAY = Advice("{} and the other commands need none.", Option("screenshot", "OUT.png"))


def show(
    image: Any,
    boxes: Any,
    scores: Any,
    labels: Any = None,
    settings: Settings | None = None,
    *,
    truth: Any = None,
    names: Any = None,
    block: bool = True,
) -> "Window":
    """Open the window on one image's candidates, and return it.

    Each array may be a list, a NumPy array or a tensor. Call this from the main thread.

    Args:
        image: A path, an (H, W, 3) array, a PIL image, or None for a blank ground.
        boxes: (N, 4) as x1, y1, x2, y2 in pixels, or rotated boxes as for `suppress`.
        scores: (N,) one for each box.
        labels: (N,) class ids. Without them, all boxes are of one class.
        settings: The settings to start from. By default, those that suit the boxes.
        truth: The objects, for the metrics: (M, 4) boxes, (M, 5) with the class last, or a pair
            of boxes and labels.
        names: The classes' names, as a list or as a mapping from class id to name.
        block: Wait until the window closes. With False, return at once; the caller then runs
            Qt's event loop, as `%gui qt` does in IPython.

    Returns:
        The window. Its `busy` is false once all that it shows is up to date.

    Raises:
        InputError: An argument cannot be used, or there is no display.

    Example:
        >>> boxes = [[10, 10, 60, 60], [12, 12, 62, 62]]
        >>> window = nv.show(None, boxes, [0.9, 0.8], truth=boxes[:1], block=False)
        >>> window.close()
        True
    """
    if not isinstance(settings, Settings | None):
        raise InputError(f"settings must be a Settings, not {type(settings).__name__}")
    dataset = from_arrays(image, boxes, scores, labels, truth=truth, names=names)
    return show_image(dataset, settings or starting_settings(dataset, to_score=False), block=block)


def show_image(image: Dataset, settings: Settings, steps: str = "", *, block: bool) -> "Window":
    """Like `show`, for a dataset. With a message about its `steps`, open the step-through."""
    if threading.current_thread() is not threading.main_thread():
        raise InputError("A window can only be opened from the main thread", code="other_thread")
    _prepare()
    from nmsviewer.gui.app import application
    from nmsviewer.gui.state.snapshot import Message

    opened = Opened(image, {"settings": settings})
    window = application.open_window(opened, remember=block, asks=False)
    if steps:
        window.commands.navigator.open_image()
        window.state.set(message=Message(steps, error=False))
    if block:
        application.run(window)
    return window


def view(
    read: Read,
    *,
    screenshot: Path | None = None,
    guard: Guard = NO_INPUTS,
    workspace: str | None = None,
    resume: bool = False,
) -> int:
    """Open the window on what `read` loads, or only save a `screenshot`. Return the exit status.

    With `resume`, what was open last time then takes its place.
    """
    if screenshot and screenshot.suffix.lower() != ".png":
        raise InputError(f"{screenshot}: a screenshot is a .png file")
    question = None
    try:
        opened = read()
    except AmbiguousInput as error:
        if screenshot or not (error.readings or error.source):
            raise
        opened, question = Opened(), error

    _prepare(offscreen=screenshot is not None, advice=_WITHOUT_DISPLAY)
    from nmsviewer.gui.app import application, export_image

    window = application.open_window(opened, remember=not screenshot, workspace=workspace)
    try:
        if question:
            opener = window.commands.opener
            opener.refuse(question, lambda answer: opener.load(partial(read, answer)))
        if screenshot is None:
            if resume:
                window.commands.opener.open_last()
            else:  # the command was typed here, so file dialogs start here
                window.preferences.put("folder", str(Path.cwd()))
            application.run(window)
            return 0
        application.wait_until_idle(window)
        now = window.state.now
        if now.message and now.message.error:
            raise InputError(now.message.text)
        guard = guard.including(now.guard.inputs)
        write_atomically(screenshot, export_image.png(window.grab().toImage()), guard)
        _warn_without_fonts(screenshot)
        return 0
    finally:
        window.close_without_asking()


def save_heat_map(
    path: Path,
    sweep: Sweep,
    metric: str,
    settings: Settings,
    star: Star | None,
    meets: Array | None,
    guard: Guard,
) -> None:
    """Write a sweep's heat map as PNG or SVG, with no display."""
    _prepare(offscreen=True)
    from nmsviewer.gui.app import application, export_image

    application.ensure_application()
    contents = export_image.render_heat_map(sweep, metric, settings, star, meets, path.suffix)
    write_atomically(path, contents, guard)
    if path.suffix.lower() == ".png":
        _warn_without_fonts(path)


def _warn_without_fonts(path: Path) -> None:
    from nmsviewer.gui.app import application

    if not application.has_fonts():
        cause = f"{path} has no letters, because no font is installed."
        print(f"warning: {cause} On Debian or Ubuntu, install fonts-dejavu-core.", file=sys.stderr)


def _prepare(*, offscreen: bool = False, advice: Advice | None = None) -> None:
    """Check that Qt can start, unless it is running already."""
    widgets = sys.modules.get("PySide6.QtWidgets")
    if widgets is None or widgets.QApplication.instance() is None:
        if offscreen:
            use_offscreen()
        check_display(advice)
