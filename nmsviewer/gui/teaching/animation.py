"""The step-through as an animated GIF."""

from io import BytesIO

from PIL import Image
from PySide6.QtGui import QColor, QImage, QPainter

from nmsviewer.gui.canvas.boxes import paint_step
from nmsviewer.gui.render.background import Background
from nmsviewer.gui.render.figure import paint_figure, text_width
from nmsviewer.gui.render.painter import BoxPainter
from nmsviewer.gui.render.viewport import Projection
from nmsviewer.model import Dataset, Settings
from nmsviewer.model.scene import Scene
from nmsviewer.present.looks import (
    CLASS_COLOURS,
    FAINT_LABEL,
    FALSE_POSITIVE,
    SHARED,
    SUBJECT,
    Theme,
    on_light,
    rgb,
)
from nmsviewer.present.steps import BOARD_HEIGHT, StepSequence, StepView, draw_board
from nmsviewer.runtime import task

_MOST_FRAMES = 100
"""Twenty-five picks. A longer sequence then jumps to its end."""
_MARGIN = 12
_FRAME_MS, _LAST_FRAME_MS = 700, 2500


def animate(
    dataset: Dataset,
    settings: Settings,
    background: Background,
    scene: Scene | None,
    view: Projection,
    theme: Theme,
) -> bytes:
    """Return the steps of NMS on a one-image dataset as a GIF file."""
    sequence = StepSequence(dataset, settings)
    size = view.width, view.height + BOARD_HEIGHT + 2 * _MARGIN
    rendered = background.render(view, 1, theme)
    light = scene is not None and scene.photo is None and theme.light
    positions = [*range(min(sequence.last, _MOST_FRAMES)), sequence.last]

    def draw(step_view: StepView) -> Image.Image:
        image = QImage(*size, QImage.Format.Format_RGBX8888)
        image.fill(QColor(theme.window))
        with QPainter(image) as qt:
            qt.drawImage(0, 0, rendered)
            painter = BoxPainter(qt, view, 1, large=scene is not None, light=light)
            if scene:
                painter.silhouettes(scene)
            paint_step(painter, step_view)
            qt.fillRect(image.rect().adjusted(0, view.height, 0, 0), QColor(theme.window))
            qt.translate(_MARGIN, view.height + _MARGIN)
            paint_figure(qt, draw_board(step_view, view.width - 2 * _MARGIN, theme, text_width))
        return Image.frombytes("RGB", size, bytes(image.constBits()), "raw", "RGBX")

    # With one palette for all frames, the file stores only what changes.
    palette = _palette([draw(sequence.at(0)), draw(sequence.at(sequence.last))], theme, light)
    frames = []
    for done, position in enumerate(positions):
        task.report("Drawing", done, len(positions))
        frame = draw(sequence.at(position))
        frames.append(frame.quantize(palette=palette, dither=Image.Dither.NONE))
    file, durations = BytesIO(), [_FRAME_MS] * (len(frames) - 1) + [_LAST_FRAME_MS]
    frames[0].save(file, "GIF", save_all=True, append_images=frames[1:], duration=durations, loop=0)
    return file.getvalue()


def _palette(samples: list[Image.Image], theme: Theme, light: bool) -> Image.Image:
    exact = [*CLASS_COLOURS, FALSE_POSITIVE, SHARED, SUBJECT, FAINT_LABEL]
    exact += [on_light(colour) for colour in exact if light]
    exact += [theme.text, theme.bad, theme.muted, theme.window, theme.selected, theme.accent]
    width, height = samples[0].size
    stacked = Image.new("RGB", (width, height * len(samples)))
    for index, sample in enumerate(samples):
        stacked.paste(sample, (0, height * index))
    palette = stacked.quantize(255 - len(exact))
    channels = [value for colour in exact for value in rgb(colour)]
    palette.putpalette(channels + (palette.getpalette() or []))
    return palette
