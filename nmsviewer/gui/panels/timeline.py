"""The ways from one image to another: the pager above the canvas, and a video's timeline below."""

import time
from collections.abc import Sequence
from contextlib import suppress
from functools import partial
from operator import attrgetter

import numpy as np
from PySide6.QtCore import QRectF, QSignalBlocker, Qt, QTimer, Signal
from PySide6.QtGui import (
    QColor,
    QHideEvent,
    QKeySequence,
    QMouseEvent,
    QPainter,
    QPaintEvent,
    QPixmap,
    QShortcut,
)
from PySide6.QtWidgets import QAbstractButton, QApplication, QComboBox, QWidget

from nmsviewer.evaluation import MatchStatus, Run
from nmsviewer.gui.panels.panel import Panel
from nmsviewer.gui.panels.switches import SIDES, STAGES, show_stage, stage_of
from nmsviewer.gui.render.viewport import Viewport
from nmsviewer.gui.state.fields import Computation, Field
from nmsviewer.gui.state.results import object_of_track
from nmsviewer.gui.state.snapshot import Snapshot
from nmsviewer.gui.state.store import State
from nmsviewer.gui.theme import icon
from nmsviewer.gui.widgets import ui
from nmsviewer.gui.widgets.numbers import JumpingSlider
from nmsviewer.gui.widgets.table import TableView
from nmsviewer.io.common.video import open_video, video_of
from nmsviewer.model import Array, Dataset, InputError
from nmsviewer.model.dataset import Frames
from nmsviewer.present.looks import FALSE_POSITIVE, MISSED, TRUE_POSITIVE, letters_on
from nmsviewer.present.tables import from_a_to_b

_INSET = 8
"""Half of a slider's handle, so that each bar stands over its place on a slider below."""
_BARS_HEIGHT = 40


class FrameBars(QWidget):
    """Shows counts for each frame and a line at the current one. A click or a drag picks one."""

    picked = Signal(int)
    held = Signal(bool)

    def __init__(self, name: str, title: str) -> None:
        super().__init__()
        ui.named(self, name, title)
        self.setFixedHeight(_BARS_HEIGHT)
        self._series: Sequence[tuple[Array, str]] = ()
        self._bars = QPixmap()
        self._frames, self._current, self._ink, self._most, self._letter = 1, 0, "#000000", 1, ""

    def show_counts(self, series: Sequence[tuple[Array, str]], most: int, letter: str) -> None:
        """Stack counts, each with its colour, up to `most`. `letter` names their side."""
        self._series, self._most, self._letter, self._bars = series, most, letter, QPixmap()
        self.update()

    def point_at(self, index: int, frames: int, colour: str) -> None:
        """Put the line at one of so many frames."""
        self._current, self._frames, self._ink = index, frames, colour
        self.update()

    def paintEvent(self, event: QPaintEvent) -> None:
        if self._bars.size() != self.size() * self.devicePixelRatioF():
            self._draw_bars()
        with QPainter(self) as painter:
            painter.drawPixmap(0, 0, self._bars)
            x = _INSET + self._current * self._step()
            painter.fillRect(QRectF(x - 1, 0, 2, self.height()), QColor(self._ink))
            painter.setBackgroundMode(Qt.BGMode.OpaqueMode)
            painter.setBackground(QColor(letters_on(self._ink)))
            painter.drawText(self.rect(), Qt.AlignmentFlag.AlignRight, self._letter)

    def mousePressEvent(self, event: QMouseEvent) -> None:
        self.held.emit(True)
        self.mouseMoveEvent(event)

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        index = round((event.position().x() - _INSET) / self._step())
        self.picked.emit(min(max(index, 0), self._frames - 1))

    def mouseReleaseEvent(self, event: QMouseEvent) -> None:
        self.held.emit(False)

    def _step(self) -> float:
        return max(self.width() - 2 * _INSET, 1) / max(self._frames - 1, 1)

    def _draw_bars(self) -> None:
        self._bars = QPixmap(self.size() * self.devicePixelRatioF())
        self._bars.setDevicePixelRatio(self.devicePixelRatioF())
        self._bars.fill(Qt.GlobalColor.transparent)
        if not self._series:
            return
        tops = np.cumsum([counts for counts, _ in self._series], axis=0)
        # Where frames share a column of pixels, the highest shows.
        columns = np.rint(np.arange(tops.shape[1]) * self._step())
        lefts, firsts = np.unique(columns, return_index=True)
        heights = (
            np.maximum.reduceat(tops, firsts, axis=1) * (_BARS_HEIGHT - 2) / max(self._most, 1)
        )
        width = int(np.clip(np.ceil(self._step()), 1, 2 * _INSET))
        with QPainter(self._bars) as painter:
            painter.setPen(Qt.PenStyle.NoPen)
            for row, (_, colour) in zip(heights[::-1].tolist(), self._series[::-1], strict=True):
                painter.setBrush(QColor(colour))
                bars = zip((lefts + _INSET - width // 2).tolist(), row, strict=True)
                painter.drawRects([QRectF(x, _BARS_HEIGHT - high, width, high) for x, high in bars])


_USUAL_RATE = 25.0
_TICK_MS = 8
_LONGEST_SKIP = 0.5
"""In seconds. Where decoding itself cannot keep up, skipping further would only stall."""
_COLOURS = {
    "kept": TRUE_POSITIVE, "FP": FALSE_POSITIVE, "FN": MISSED,
    "found": TRUE_POSITIVE, "missed": MISSED,
}  # fmt: skip

Track = tuple[int, int]
"""A sequence, and a track's id within it."""
Counts = dict[str, Array]
_TRACK = Field[Track | None](None, attrgetter("dataset"))
"""`Snapshot.track`, with its sequence."""


def _count_by_frame(now: Snapshot, run: Run) -> Counts:
    """Return each frame's kept boxes or, with truth, its errors, or what becomes of one track."""
    dataset, kept, truth, track = run.dataset, run.kept, run.dataset.truth, now[_TRACK]
    if truth is None:
        return {"kept": np.diff(kept.offsets)}
    matches = run.matches
    if track:
        sequence = Frames.of(dataset).sequence[truth.image]
        own = (sequence == track[0]) & (truth.tracks == track[1])
        found = truth.count_by_image(own & (matches.found_by >= 0))
        return {"found": found, "missed": truth.count_by_image(own & matches.missed)}
    false = matches.status == MatchStatus.FP
    return {"FP": kept.count_by_image(false), "FN": truth.count_by_image(matches.missed)}


_COUNTS = Computation(
    lambda now: {side: _count_by_frame(now, run) for side, run in now.runs.items()},
    lambda now: (now.runs, now[_TRACK]),
    subject=lambda now: (now.dataset, now[_TRACK]),
    quiet=True,  # the banner already says what is wrong with the settings
    grace_ms=1500,
    delay=120,
)


class Timeline(Panel):
    """Plays and scrubs the frames. A selected object with a track stays selected as they change."""

    def __init__(self, state: State) -> None:
        super().__init__(state)
        ui.named(self, "timeline", "Timeline")
        self.setProperty("role", "strip")
        self._frames, self._times = Frames.of(state.now.dataset), np.zeros(1)
        self._seen, self._holding = state.now.current, False
        """The frame last seen, and whether the timeline itself is changing the selection."""
        self._origin, self._played = 0.0, -1
        """The clock's time at which the first frame was due, and the last frame that it chose."""
        self._timer = QTimer(self, interval=_TICK_MS, timerType=Qt.TimerType.PreciseTimer)
        self._timer.timeout.connect(self._tick)
        self._play = ui.icon_button("play video", "Play or pause (Space)", "play", self._toggle)
        self._space = QShortcut(QKeySequence(Qt.Key.Key_Space), self)
        self._space.activated.connect(self._toggle)
        if isinstance(application := QApplication.instance(), QApplication):
            application.focusChanged.connect(self._share_space)
        self._slider = JumpingSlider()
        self._bars = {
            "A": FrameBars("frame counts of a", "A's counts for each frame"),
            "B": FrameBars("frame counts", "Counts for each frame"),
        }
        ui.named(self._slider, "frame", "Frame", "Drag to any frame.")
        self._slider.valueChanged.connect(lambda image: state.set(image=image))
        self._slider.sliderPressed.connect(self._hold)
        self._slider.sliderReleased.connect(self._hold)
        for bars in self._bars.values():
            bars.picked.connect(self._slider.setValue)
            bars.held.connect(self._slider.setSliderDown)
        self._place, self._key = ui.ElidedLabel("frame place"), ui.label(name="frame key")
        self._key.setTextFormat(Qt.TextFormat.RichText)  # it holds only our own words
        self._stop = ui.button("stop following", "Stop Following", self._let_go)
        above = ui.row(self._play, (self._place, 1), self._key, self._stop)
        self.setLayout(ui.column(above, *self._bars.values(), self._slider, margin=4, spacing=0))
        self.follow(self._reset, "dataset")
        self.follow(self._show_counts, _COUNTS, "theme")
        self.follow(self._show_place, _COUNTS, _TRACK, "current", "theme")
        self.follow(lambda now: self._place.setDisabled(now[_COUNTS.status].stale), _COUNTS.status)
        self.follow(self._follow_object, "current", "selected", "explanation")

    def hideEvent(self, event: QHideEvent) -> None:
        super().hideEvent(event)
        self._timer.stop()
        self._play.setIcon(icon("play"))
        self.state.set(playing=False)

    def _share_space(self, _: QWidget | None, focused: QWidget | None) -> None:
        """Leave Space to a control that it presses, opens or ticks."""
        ticks = isinstance(focused, TableView) and any(
            c.ticked is not None for c in focused.columns
        )
        self._space.setEnabled(not (ticks or isinstance(focused, QAbstractButton | QComboBox)))

    def _reset(self, now: Snapshot) -> None:
        self._frames = frames = Frames.of(now.dataset)
        # A stretch of frames that is left out takes a second at most.
        steps = np.clip(np.diff(frames.number) / (rate := _rate(now.dataset)), 1 / rate, 1)
        self._times = np.append(0, np.cumsum(steps))
        self._set_track(None)

    def _toggle(self) -> None:
        if self._timer.isActive():
            self._timer.stop()
        else:
            self._played = -1
            self._timer.start()
            if self.state.now.image == len(self._times) - 1:
                self.state.set(image=0)
        self._play.setIcon(icon("pause" if self._timer.isActive() else "play"))
        self._hold()

    def _tick(self) -> None:
        """Once the frame is on show, go to the one that is due: those between are dropped."""
        now, clock, times = self.state.now, time.monotonic(), self._times
        if now.image != self._played or self._slider.isSliderDown():
            self._origin, self._played = clock - times[now.image], now.image
        if now.image == len(times) - 1:
            self._toggle()
        elif _is_on_show(now):
            self._origin = max(self._origin, clock - times[now.image + 1] - _LONGEST_SKIP)
            due = int(np.searchsorted(times, clock - self._origin, "right")) - 1
            if due > now.image:
                self._played = due
                self.state.set(image=due)

    def _show_counts(self, now: Snapshot) -> None:
        sides, colours = now[_COUNTS] or {}, {k: now.theme.shade(c) for k, c in _COLOURS.items()}
        most = max(
            (int(np.sum([*one.values()], axis=0).max()) for one in sides.values()), default=1
        )
        for side, bars in self._bars.items():
            series = [(values, colours[k]) for k, values in sides.get(side, {}).items()]
            bars.show_counts(series, most, side if "A" in sides else "")
        self._bars["A"].setVisible("A" in sides)
        counts = sides.get("B", {})
        # A track is found or missed, so its totals are worth reading. Other counts have a key.
        totals = {n: f" in {c.sum():,}" if "found" in counts else "" for n, c in counts.items()}
        keys = (f'<font color="{colours[n]}">■</font> {n}{totals[n]}' for n in counts)
        self._key.setText(" &nbsp;".join(keys) + "&nbsp;")

    def _show_place(self, now: Snapshot) -> None:
        with QSignalBlocker(self._slider):
            self._slider.setMaximum(len(now.dataset) - 1)
            self._slider.setValue(now.image)
        for bars in self._bars.values():
            bars.point_at(now.image, len(now.dataset), now.theme.text)
        frame = now.current.images[0].frame
        sides = now[_COUNTS] or {}
        a, b = ({k: int(of[now.image]) for k, of in sides.get(s, {}).items()} for s in "AB")
        self._stop.setVisible(now.track is not None)
        if now.track is not None:
            what = f"track {now.track}" + "".join(f" is {n}" for n, count in b.items() if count)
            what += "".join(f" in B, and {n} in A" for n, count in a.items() if count)
        elif a:
            what = "from A to B, " + ", ".join(f"{k} {from_a_to_b(a[k], b[k])}" for k in b)
        else:
            what = ", ".join(f"{count:,} {name}" for name, count in b.items())
        place = "No frame" if frame is None else f"Frame {frame:,}"
        self._place.setText(f"{place}: {what}" if what else place)

    def _follow_object(self, now: Snapshot) -> None:
        """Keep the selection on one track, until the user selects something else or nothing."""
        moved, self._seen = now.current is not self._seen, now.current
        if self._holding:
            return
        if now.selected and now.selected.kind == "object":
            self._set_track(self._track_of(now.selected.row))
        elif now.selected:  # a candidate stands for the object that it found
            about = now.explanation
            if about and about.selection == now.selected and about.result.dataset is now.current:
                self._set_track(self._track_of(about.object))
        elif moved:
            if (track := now[_TRACK]) and self._frames.sequence[now.image] != track[0]:
                self._set_track(None)
            self._hold()
        elif not now.playing and object_of_track(now.current, now.track):
            self._set_track(None)

    def _track_of(self, row: int) -> Track | None:
        now = self.state.now
        tracks = None if now.current.truth is None else now.current.truth.tracks
        if tracks is None or row < 0 or tracks[row] < 0:
            return None
        return int(self._frames.sequence[now.image]), int(tracks[row])

    def _hold(self) -> None:
        """Select the followed object, unless the frames move: its remedies would take too long."""
        now, playing = self.state.now, self._timer.isActive() or self._slider.isSliderDown()
        self._holding = True
        self.state.set(playing=playing)
        if followed := object_of_track(now.current, now.track):
            self.state.set(selected=None if playing else followed)
        self._holding = False

    def _set_track(self, track: Track | None) -> None:
        self.state.set({_TRACK: track}, track=track[1] if track else None)

    def _let_go(self) -> None:
        self._set_track(None)
        self.state.set(selected=None, hovered=None)


def _rate(dataset: Dataset) -> float:
    with suppress(InputError):  # the canvas says so
        if path := video_of(dataset.images[0]):
            return open_video(path).rate
    return _USUAL_RATE


def _is_on_show(now: Snapshot) -> bool:
    has_pixels = now.background is not None and now.background.info is now.current.images[0]
    return has_pixels and (now.result is None or now.result.dataset is now.current)


class Pager(Panel):
    """Above the canvas: Previous and Next, the image's name, and what is drawn on it."""

    def __init__(self, state: State, viewport: Viewport) -> None:
        super().__init__(state)
        self._turns = {
            -1: ui.icon_button("previous image", "Previous image", "left", partial(state.turn, -1)),
            1: ui.icon_button("next image", "Next image", "right", partial(state.turn, 1)),
        }
        self._place, self._name = ui.label(name="place"), ui.ElidedLabel("image name", "muted")
        whole = ui.icon_button("fit", "Fit the image", "fit", viewport.fit)
        self._stages = ui.Segments("stage", "Stage of NMS", STAGES, partial(show_stage, state))
        self._sides = ui.Segments("side", "Side", SIDES, lambda side: state.set(side=side))
        tip = "List the images, this image's classes and boxes, and a video's dropouts (Ctrl+])."
        self._lists = ui.button("show lists", "Lists", partial(state.fold, "right"), tip)
        self._lists.setCheckable(True)
        turning = self._turns[-1], self._place, self._turns[1], (self._name, 1)
        self.setLayout(layout := ui.row(*turning, whole, self._stages, self._sides, self._lists))
        layout.setContentsMargins(6, 2, 6, 2)
        whole.setVisible(viewport.zoom != 1)
        viewport.changed.connect(lambda: whole.setVisible(viewport.zoom != 1))
        self.follow(self._show, "current", "image_order")
        self.follow(self._show_switches, "layers", "side", "baseline", "workspace", "lists")

    def _show_switches(self, now: Snapshot) -> None:
        self._stages.show_value(stage_of(now))
        self._stages.setVisible(not (now.shows_difference or now.stepping))
        self._lists.setVisible(now.workspace == "photo")
        self._lists.setChecked(now.lists)
        self._sides.show_value(now.side)
        self._sides.setVisible(now.baseline is not None)

    def _show(self, now: Snapshot) -> None:
        order = now.image_order or ()
        order = order if now.image in order else tuple(range(len(now.dataset)))
        self._place.setText(f"Image {order.index(now.image) + 1:,} of {len(order):,}")
        self._name.setText(now.current.images[0].name)
        for steps, button in self._turns.items():
            button.setEnabled(now.image_after(steps) is not None)
