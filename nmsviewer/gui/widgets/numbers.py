"""Entering numbers."""

from collections.abc import Callable, Sequence
from typing import cast

import numpy as np
from PySide6.QtCore import QEvent, QLocale, QObject, QPointF, QSignalBlocker, Qt, QTimer
from PySide6.QtGui import (
    QColor,
    QFocusEvent,
    QKeyEvent,
    QKeySequence,
    QMouseEvent,
    QPainter,
    QPaintEvent,
    QPolygonF,
    QValidator,
)
from PySide6.QtWidgets import QAbstractSpinBox, QDoubleSpinBox, QSlider, QSpinBox, QStyle, QWidget

from nmsviewer.gui.theme import faded
from nmsviewer.gui.widgets import ui
from nmsviewer.model import Array
from nmsviewer.model.text import format_threshold

_STEPS = 1000
_HANDLE = 16
_CURVE_HEIGHT = 24
_BY_MOUSE = Qt.FocusReason.MouseFocusReason
_EDITING = [QKeySequence.StandardKey[name] for name in ("SelectAll", "Copy", "Cut", "Paste")]


class _Typing(QObject):
    """Has a click select a box's number, and leaves letters to the menus, as in N and Ctrl+Z."""

    def eventFilter(self, watched: QObject, event: QEvent) -> bool:
        is_click = isinstance(event, QFocusEvent) and event.reason() == _BY_MOUSE
        if is_click and event.type() == QEvent.Type.FocusIn:
            box = cast(QAbstractSpinBox, watched)
            QTimer.singleShot(0, box, box.selectAll)  # once the click has put the cursor
        if event.type() != QEvent.Type.ShortcutOverride or not isinstance(event, QKeyEvent):
            return False
        is_letter = Qt.Key.Key_A <= event.key() <= Qt.Key.Key_Z
        return is_letter and not any(map(event.matches, _EDITING))


def _set_up(box: QSpinBox | QDoubleSpinBox, name: str, title: str, tip: str) -> None:
    """Make a box plain to look at, and silent until its number is typed in full."""
    ui.named(box, name, title, tip)
    box.installEventFilter(_Typing(box))
    box.setKeyboardTracking(False)
    box.setButtonSymbols(box.ButtonSymbols.NoButtons)
    box.setCorrectionMode(box.CorrectionMode.CorrectToNearestValue)


class NumberBox(QDoubleSpinBox):
    """A number, from 0 to 1 unless its range is set. It takes a decimal point or comma."""

    def __init__(self, name: str, title: str, tip: str, changed: ui.Changed | None = None) -> None:
        super().__init__(decimals=6, singleStep=0.01, maximum=1)
        _set_up(self, name, title, tip)
        self.setLocale(QLocale.c())
        self.setAlignment(Qt.AlignmentFlag.AlignRight)
        self._fit()
        if changed:
            self.valueChanged.connect(changed)

    def _fit(self) -> None:
        self.setFixedWidth(self.fontMetrics().horizontalAdvance("0.00000") + 18)

    def changeEvent(self, event: QEvent) -> None:
        if event.type() == QEvent.Type.FontChange and self.minimumWidth() == self.maximumWidth():
            self._fit()
        super().changeEvent(event)

    def textFromValue(self, value: float) -> str:
        text = format_threshold(value)
        return text.removesuffix(".00") if value >= 1000 else text

    def validate(self, text: str, position: int) -> tuple[QValidator.State, str, int]:
        return super().validate(text.replace(",", "."), position)

    def show_value(self, value: float) -> None:
        """Show a value without calling back."""
        with QSignalBlocker(self):
            self.setValue(value)


class CountBox(QSpinBox):
    """A whole number or None, which is shown as "no limit" and typed as 0."""

    def __init__(self, name: str, title: str, tip: str, changed: ui.Changed) -> None:
        super().__init__(minimum=0, maximum=10**9)
        _set_up(self, name, title, tip)
        self.setSpecialValueText("no limit")
        self.setMinimumWidth(60)
        self.valueChanged.connect(lambda value: changed(value or None))

    def show_value(self, value: int | None) -> None:
        """Show a value without calling back."""
        with QSignalBlocker(self):
            self.setValue(min(round(value or 0), self.maximum()))


class JumpingSlider(QSlider):
    """A slider on which a click on the groove goes there, and can go on as a drag."""

    def __init__(self) -> None:
        super().__init__(Qt.Orientation.Horizontal)
        self.gesture: object = None
        """Stands for the drag in progress, so that its changes undo as one."""

    def mousePressEvent(self, event: QMouseEvent) -> None:
        self.gesture = object()
        span, x = self.width() - _HANDLE, round(event.position().x()) - _HANDLE // 2
        handle = QStyle.sliderPositionFromValue(self.minimum(), self.maximum(), self.value(), span)
        if event.button() == Qt.MouseButton.LeftButton and abs(x - handle) > _HANDLE // 2:
            self.setValue(QStyle.sliderValueFromPosition(self.minimum(), self.maximum(), x, span))
        super().mousePressEvent(event)

    def mouseReleaseEvent(self, event: QMouseEvent) -> None:
        super().mouseReleaseEvent(event)
        self.gesture = None


class LabeledSlider(QWidget):
    """A slider with exact entry. `changed` gets the value, and the drag that it is part of."""

    def __init__(
        self,
        name: str,
        title: str,
        tip: str,
        changed: Callable[[float, object], object],
        span: tuple[float, float] = (0, 1),
        limits: tuple[float, float] = (0, 1),
    ) -> None:
        super().__init__()
        ui.named(self, name, title, tip)
        self._changed, self._span = changed, span
        self.title = ui.ElidedLabel(text=title)
        self._box = NumberBox(f"{name} value", title, tip, lambda v: changed(v, None))
        with QSignalBlocker(self._box):
            self._box.setRange(*limits)
        self._slider = JumpingSlider()
        self._slider.setAccessibleName(title)
        self._slider.setRange(0, _STEPS)
        self._slider.setSingleStep(10)
        self._slider.setPageStep(50)
        self._slider.valueChanged.connect(self._slid)
        self.curves: Sequence[tuple[Array, str]] = ()
        self._bands: list[tuple[QPolygonF, QColor]] = []
        self._layout = ui.column(ui.row((self.title, 1), self._box), self._slider, spacing=0)
        self.setLayout(self._layout)

    def keep_room_for_curves(self, kept: bool) -> None:
        """Leave space above the track, or none."""
        self._layout.setSpacing(_CURVE_HEIGHT - 7 if kept else 0)

    def show_curves(self, curves: Sequence[tuple[Array, str]]) -> None:
        """Stack counts on the track, each with its colour. They are at even steps along it."""
        self.curves, self._bands = curves, []
        self.update()
        if not curves:
            return
        tops = np.cumsum([counts for counts, _ in curves], axis=0)
        # The ends of a slider give counts so large that, to scale, they would flatten the rest.
        most = max(min(tops.max(), 4 * np.median(tops[-1]) + 12), 1)
        xs = np.linspace(0, 1, tops.shape[1])
        ys = np.sqrt(np.vstack([0 * xs, tops]) / most).clip(0, 1)
        for low, high, (_, colour) in zip(ys, ys[1:], curves, strict=False):
            outline = map(QPointF, [*xs, *xs[::-1]], [*high, *low[::-1]])
            self._bands.append((QPolygonF([*outline]), faded(colour, 0.75)))

    def paintEvent(self, event: QPaintEvent) -> None:
        track = self._slider.geometry()
        with QPainter(self) as painter:
            painter.setRenderHint(QPainter.RenderHint.Antialiasing)
            painter.setPen(Qt.PenStyle.NoPen)
            painter.translate(track.left() + _HANDLE / 2, track.center().y() - 1)
            painter.scale(track.width() - _HANDLE, -_CURVE_HEIGHT)
            for band, colour in self._bands:
                painter.setBrush(colour)
                painter.drawPolygon(band)

    def set_span(self, low: float, high: float) -> None:
        """Set the range that the slider covers. The box takes anything within the limits."""
        self._span = low, high
        self.show_value(self._box.value())

    def show_value(self, value: float) -> None:
        """Show a value without calling back."""
        low, high = self._span
        self._box.show_value(value)
        with QSignalBlocker(self._slider):
            self._slider.setValue(round(min(max((value - low) / (high - low), 0), 1) * _STEPS))

    def _slid(self, position: int) -> None:
        low, high = self._span
        value = round(low + position * (high - low) / _STEPS, 3)
        self._changed(max(value, self._box.minimum()), self._slider.gesture)
