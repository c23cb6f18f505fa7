"""The step-through: the algorithm, the queue and a player's controls, and the same as a GIF."""

from collections.abc import Callable
from functools import partial
from io import BytesIO

from PIL import Image
from PySide6.QtCore import QSignalBlocker, QTimer
from PySide6.QtGui import QColor, QImage, QKeySequence, QPainter, QPaintEvent, QShortcut, QShowEvent
from PySide6.QtWidgets import QWidget

from nmsviewer.gui.canvas.steps import paint_step
from nmsviewer.gui.panels.panel import Panel
from nmsviewer.gui.render.figure import paint_figure, text_width
from nmsviewer.gui.render.painter import BoxPainter
from nmsviewer.gui.render.viewport import Background, Projection
from nmsviewer.gui.state.computations import STEP_VIEW
from nmsviewer.gui.state.snapshot import Layers, Snapshot
from nmsviewer.gui.state.store import State
from nmsviewer.gui.theme import icon
from nmsviewer.gui.widgets import ui
from nmsviewer.gui.widgets.numbers import JumpingSlider
from nmsviewer.model import METHODS, Dataset, Settings
from nmsviewer.model.scene import Scene
from nmsviewer.present.looks import FAINT_LABEL, PILE_COLOURS, SHARED, SUBJECT, Theme, on_light, rgb
from nmsviewer.present.steps import BOARD_HEIGHT, StepSequence, StepView, draw_board
from nmsviewer.runtime import task
from nmsviewer.suppression.steps import can_step

_STEP_MS = 700


class _Board(QWidget):
    def __init__(self, state: State) -> None:
        super().__init__()
        self._state = state
        ui.named(self, "board", "The algorithm and the queue of scores")
        state.watch(self._follow, STEP_VIEW, "theme", "presenting")

    def _follow(self, now: Snapshot) -> None:
        self.setFixedHeight(round(BOARD_HEIGHT * now.magnification))
        step_view = now[STEP_VIEW]
        self.setAccessibleDescription(step_view.narration if step_view else "")
        self.update()

    def paintEvent(self, event: QPaintEvent) -> None:
        now = self._state.now
        if step_view := now[STEP_VIEW]:
            room = self.width() / now.magnification
            with QPainter(self) as qt:
                board = draw_board(step_view, room, now.theme, text_width)
                paint_figure(qt, board, now.magnification)


class Stepper(Panel):
    """Shows the algorithm and its queue, with controls to play, step and scrub."""

    def __init__(self, state: State, save_gif: Callable[[], None]) -> None:
        super().__init__(state)
        self.setProperty("role", "strip")
        self._timer = QTimer(self, interval=_STEP_MS)
        self._timer.timeout.connect(lambda: self._go(state.now.step + 1, playing=True))
        self._play = ui.icon_button("play or pause", "Play or pause", "play", self._toggle)
        self._scrub = JumpingSlider()
        ui.named(self._scrub, "step", "Step", "Drag to any step.")
        self._scrub.valueChanged.connect(self._go)
        back = ui.icon_button("step back", "Step back", "left", lambda: self._step(-1))
        forward = ui.icon_button("step forward", "Step forward", "right", lambda: self._step(1))
        for key, by in (("Left", -1), ("Right", 1)):
            QShortcut(QKeySequence(key), self).activated.connect(partial(self._step, by))
        gif = ui.button("save gif", "Save GIF…", save_gif, "Save these steps, as now zoomed.")
        buttons = ui.row(back, self._play, forward, (self._scrub, 1), gif)
        self._player = ui.holding(ui.column(_Board(state), buttons, spacing=2))
        self._cannot = ui.label(role="muted", wrap=True)
        self.setLayout(ui.column(self._player, self._cannot, margin=9))
        state.watch(lambda _: self._set_playing(False), "stepping", "image", "lesson")
        state.watch(lambda now: gif.setVisible(not now.presenting), "presenting")
        state.watch(self._offer, "settings")
        self.follow(self._show, STEP_VIEW)

    def showEvent(self, event: QShowEvent) -> None:
        super().showEvent(event)
        self._scrub.setFocus()  # so that Home and End go to the first step and the last

    def _toggle(self) -> None:
        playing = not self._timer.isActive()
        step = self.state.now.step
        self._go(
            0 if playing and step >= self._scrub.maximum() else step + playing, playing=playing
        )

    def _set_playing(self, playing: bool) -> None:
        if not playing:
            self._timer.stop()
        elif not self._timer.isActive():
            self._timer.start()
        self._play.setIcon(icon("pause" if playing else "play"))

    def _step(self, by: int) -> None:
        self._go(self.state.now.step + by)

    def _go(self, position: int, *, playing: bool = False) -> None:
        self._set_playing(playing and position < self._scrub.maximum())
        self.state.set(step=min(max(position, 0), self._scrub.maximum()))

    def _offer(self, now: Snapshot) -> None:
        possible = can_step(now.settings)
        self._player.setVisible(possible)
        self._cannot.setVisible(not possible)
        title = METHODS[now.settings.method].title
        self._cannot.setText(
            f"The variant {title} does not pick boxes one by one. Choose a greedy or soft one."
        )
        if not possible:
            self._set_playing(False)

    def _show(self, now: Snapshot) -> None:
        if step_view := now[STEP_VIEW]:
            step = min(now.step, step_view.last)
            with QSignalBlocker(self._scrub):
                self._scrub.setMaximum(step_view.last)
                self._scrub.setValue(step)
            self.state.set(step=step)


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
    rendered = background.render(view, 1, theme, Layers().dimming)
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
    exact = [*PILE_COLOURS, SHARED, SUBJECT, FAINT_LABEL]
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
