"""Short ways to make the widgets and layouts that every panel uses."""

from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import Any, cast

from PySide6.QtCore import QSignalBlocker, QSize, Qt
from PySide6.QtGui import QFont, QFontMetricsF
from PySide6.QtWidgets import (
    QApplication,
    QBoxLayout,
    QCheckBox,
    QComboBox,
    QDialog,
    QFileDialog,
    QGridLayout,
    QLabel,
    QLayout,
    QMessageBox,
    QProgressBar,
    QPushButton,
    QScrollArea,
    QTabBar,
    QTabWidget,
    QToolButton,
    QWidget,
)
from superqt import QCollapsible, QElidingLabel

from nmsviewer.gui.text import tooltip
from nmsviewer.gui.theme import icon

_SMALL_DIGIT = 7.7
_FRAME = QSize(16, 48)
STRETCH = None
Answer = QMessageBox.StandardButton
Part = QWidget | QLayout | tuple[QWidget | QLayout, int] | None
Changed = Callable[[Any], object]
"""Called with a control's new value when the user changes it. `show_value` never calls it."""


def font_scaled(pixels: int) -> int:
    """Return a length that was chosen for a small font, up to a quarter more for a larger one."""
    digit = QFontMetricsF(QApplication.font()).horizontalAdvance("0")
    return round(pixels * min(max(digit / _SMALL_DIGIT, 1), 1.25))


def resized(font: QFont, times: float) -> QFont:
    """Return a font that is so many times as large."""
    other = QFont(font)
    other.setPointSizeF(times * font.pointSizeF())
    return other


def fitted(size: QSize, window: QWidget) -> QSize:
    """Return `size`, shrunk if need be so that the window and its frame fit the screen."""
    if QApplication.platformName() == "offscreen":  # its screen is made up, and small
        return size
    return size.boundedTo(window.screen().availableSize() - _FRAME)


def row(*items: Part, margin: int = 0, spacing: int = 6) -> QBoxLayout:
    """Return a layout from left to right. An item may be paired with its stretch factor."""
    return _box(QBoxLayout.Direction.LeftToRight, items, margin, spacing)


def column(*items: Part, margin: int = 0, spacing: int = 6) -> QBoxLayout:
    """Return a layout from top to bottom, with items as for `row`."""
    return _box(QBoxLayout.Direction.TopToBottom, items, margin, spacing)


def _box(
    direction: QBoxLayout.Direction, items: tuple[Part, ...], margin: int, spacing: int
) -> QBoxLayout:
    layout = QBoxLayout(direction)
    layout.setContentsMargins(margin, margin, margin, margin)
    layout.setSpacing(spacing)
    for item in items:
        child, stretch = item if isinstance(item, tuple) else (item, 0)
        if child is None:
            layout.addStretch(1)
        elif isinstance(child, QLayout):
            layout.addLayout(child, stretch)
        else:
            layout.addWidget(child, stretch)
    return layout


def form(*fields: QWidget) -> QGridLayout:
    """Return a layout with each field beside its accessible name."""
    layout = QGridLayout()
    layout.setSpacing(6)
    layout.setColumnStretch(1, 1)
    for line, field in enumerate(fields):
        layout.addWidget(title := label(field.accessibleName()), line, 0)
        title.setToolTip(field.toolTip())
        layout.addWidget(field, line, 1)
    return layout


def holding(layout: QLayout) -> QWidget:
    """Return a plain widget with this layout."""
    widget = QWidget()
    widget.setLayout(layout)
    return widget


def discard(widgets: Iterable[QWidget]) -> None:
    """Hide widgets at once, and delete them when it is safe: one may be handling a click."""
    for widget in widgets:
        widget.hide()
        widget.deleteLater()


def scrolling(widget: QWidget) -> QScrollArea:
    """Return an area in which a widget scrolls up and down."""
    area = QScrollArea(widgetResizable=True)
    area.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
    area.setFocusPolicy(Qt.FocusPolicy.NoFocus)
    area.setWidget(widget)
    return area


def named(widget: QWidget, name: str, title: str, tip: str = "") -> None:
    """Give a widget its `name` for programs, its `title` for screen readers, and a tooltip."""
    widget.setObjectName(name)
    widget.setAccessibleName(title)
    if tip:
        widget.setToolTip(tooltip(tip))


def set_role(widget: QWidget, role: str) -> None:
    """Choose a look from the style sheet."""
    if widget.property("role") != role:
        widget.setProperty("role", role)
        widget.style().polish(widget)


def fade(widget: QWidget, stale: bool) -> None:
    """Grey a widget like a disabled one, but let it keep the focus and be scrolled."""
    set_role(widget, "stale" if stale else "")
    QWidget.update(widget)  # before PySide6 6.10, a table's own `update` needs an index


def label(text: str = "", role: str = "", *, wrap: bool = False, name: str = "") -> QLabel:
    """Return a label of plain text. `role` chooses its look, and `name` is its object name."""
    widget = QLabel(text, textFormat=Qt.TextFormat.PlainText, wordWrap=wrap)
    widget.setProperty("role", role)
    widget.setObjectName(name)
    if wrap:
        widget.setTextInteractionFlags(Qt.TextInteractionFlag.TextSelectableByMouse)
        widget.setMinimumWidth(1)  # or one long word would widen the window
    return widget


def button(
    name: str, text: str, clicked: Callable[[], object], tip: str = "", role: str = ""
) -> QPushButton:
    """Return a push button. `name` is its object name, and `role` chooses its look."""
    widget = QPushButton(text, autoDefault=False)
    named(widget, name, text, tip)
    widget.setProperty("role", role)
    widget.clicked.connect(lambda: clicked())
    return widget


def icon_button(name: str, title: str, look: str, clicked: Callable[[], object]) -> QToolButton:
    """Return a button that shows only the icon `look`, with `title` as its tooltip."""
    widget = QToolButton()
    widget.setIcon(icon(look))
    named(widget, name, title, title)
    widget.clicked.connect(lambda: clicked())
    return widget


def tabs(name: str, pages: Mapping[str, QWidget]) -> QTabWidget:
    """Return a tab widget with these pages, by title."""
    widget = QTabWidget()
    widget.setObjectName(name)
    widget.tabBar().setAccessibleName(name.title())
    for title, page in pages.items():
        widget.addTab(page, title)
    return widget


def fold(name: str, title: str, tip: str, note: QWidget, content: QWidget) -> QCollapsible:
    """Return a button that shows and hides `content`. The `note` between them stays in sight."""
    widget = QCollapsible(title, expandedIcon=icon("down"), collapsedIcon=icon("right"))
    widget.setDuration(0)
    widget.addWidget(content)
    cast(QBoxLayout, widget.layout()).insertWidget(1, note)
    for layout in filter(None, (widget.layout(), widget.content().layout())):
        layout.setContentsMargins(0, 0, 0, 0)
        layout.setSpacing(2)
    named(widget.toggleButton(), name, title, tip)
    widget.toggleButton().setProperty("role", "fold")
    content.hide()  # folding alone would leave it within reach of the Tab key
    widget.toggleButton().pressed.connect(content.show)
    widget.toggled.connect(content.setVisible)
    return widget


def ask_for_path(
    parent: QWidget, title: str, start: str, kinds: str = "", *, folder: bool
) -> Path | None:
    """Ask for an existing folder, or a file of these `kinds`. Return None if it is cancelled."""
    if folder:
        name = QFileDialog.getExistingDirectory(parent, title, start)
    else:
        name, _ = QFileDialog.getOpenFileName(parent, title, start, kinds)
    return Path(name) if name else None


def agrees(parent: QWidget, title: str, question: str, no: Answer = Answer.Cancel) -> bool:
    """Ask a question in plain text, and return whether the answer is Yes. Enter presses `no`."""
    return QMessageBox.question(parent, title, tooltip(question), Answer.Yes | no, no) == Answer.Yes


class Dialog(QDialog):
    """A dialog with a title. Without a `height` it fits its contents, and `width` is its least."""

    def __init__(self, parent: QWidget, title: str, width: int, height: int = 0) -> None:
        super().__init__(parent)
        self.setWindowTitle(title)
        if height:
            self.resize(fitted(QSize(font_scaled(width), height), self))
        else:
            self.setMinimumWidth(font_scaled(width))

    def set_parts(self, *parts: Part, action: QWidget | None = None) -> None:
        """Lay the dialog out from top to bottom, over a Close button and any other `action`."""
        buttons = row(action, STRETCH, button("close", "Close", self.close))
        self.setLayout(column(*parts, buttons, margin=12))

    def open_once(self) -> None:
        """Show the dialog over its window, and delete it when it closes."""
        self.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        self.open()


class Note(QLabel):
    """A few lines of plain text that come and go, such as a result or an error."""

    def __init__(self, name: str = "") -> None:
        super().__init__(textFormat=Qt.TextFormat.PlainText, wordWrap=True)
        self.setObjectName(name)
        self.setTextInteractionFlags(Qt.TextInteractionFlag.TextSelectableByMouse)
        self.setMinimumWidth(1)  # or one long word would widen the window
        self.hide()

    def say(self, text: str, role: str = "") -> None:
        """Show a text in the look that `role` chooses. An empty text takes no room."""
        self.setText(text)
        set_role(self, role)
        self.setVisible(bool(text))


class CheckBox(QCheckBox):
    """A check box with an object name and a tooltip."""

    def __init__(self, name: str, text: str, tip: str, changed: Changed | None = None) -> None:
        super().__init__(text)
        named(self, name, text, tip)
        if changed:
            self.toggled.connect(changed)

    def show_value(self, value: bool) -> None:
        """Show a value without calling back."""
        with QSignalBlocker(self):
            self.setChecked(value)


class ComboBox(QComboBox):
    """A menu of values, each with a title."""

    def __init__(
        self,
        name: str,
        title: str,
        tip: str,
        options: Mapping[Any, str],
        changed: Changed | None = None,
    ) -> None:
        super().__init__()
        named(self, name, title, tip)
        self.setSizeAdjustPolicy(self.SizeAdjustPolicy.AdjustToMinimumContentsLengthWithIcon)
        self.setMinimumContentsLength(6)
        self.setMaxVisibleItems(20)
        self._options: dict[Any, str] = {}
        self.offer(options)
        if changed:
            self.currentIndexChanged.connect(lambda _: changed(self.value))

    @property
    def value(self) -> Any:
        """The chosen value. Qt's `currentData` would turn a tuple into a list."""
        return [*self._options, None][self.currentIndex()]

    def offer(self, options: Mapping[Any, str]) -> None:
        """Replace the values, without calling back."""
        if [*options.items()] == [*self._options.items()]:  # refilling would disturb an open menu
            return
        self._options = dict(options)
        with QSignalBlocker(self):
            self.clear()
            for value, title in options.items():
                self.addItem(title, value)

    def show_value(self, value: object) -> None:
        """Show a value without calling back."""
        with QSignalBlocker(self):
            self.setCurrentIndex([*self._options].index(value) if value in self._options else -1)


class Segments(QTabBar):
    """A few values in a row, each with a title and a tooltip. One of them is chosen."""

    def __init__(
        self, name: str, title: str, options: Mapping[str, tuple[str, str]], changed: Changed
    ) -> None:
        super().__init__(drawBase=False, usesScrollButtons=False)
        named(self, name, title)
        self._values = [*options]
        for text, tip in options.values():
            self.setTabToolTip(self.addTab(text), tooltip(tip))
        self.currentChanged.connect(lambda index: changed(self._values[index]))

    def show_value(self, value: str) -> None:
        """Show a value without calling back."""
        with QSignalBlocker(self):
            self.setCurrentIndex(self._values.index(value))


class ElidedLabel(QElidingLabel):
    """One line of plain text that is shortened in its middle to fit, and never resizes anything."""

    def __init__(self, name: str = "", role: str = "", text: str = "") -> None:
        super().__init__(text, textFormat=Qt.TextFormat.PlainText, objectName=name)
        self.setElideMode(Qt.TextElideMode.ElideMiddle)
        self.setProperty("role", role)

    def sizeHint(self) -> QSize:
        return QSize(1, self.fontMetrics().height() + 2)

    minimumSizeHint = sizeHint


class ElidedLine(ElidedLabel):
    """Like `ElidedLabel`, for words whose start matters most. Its tooltip has all of them."""

    def __init__(self, name: str = "", role: str = "") -> None:
        super().__init__(name, role)
        self.setElideMode(Qt.TextElideMode.ElideRight)

    def setText(self, text: str) -> None:
        super().setText(text)
        self.setToolTip(text and tooltip(text))


class ProgressBar(QProgressBar):
    """A thin bar without text."""

    def __init__(self) -> None:
        super().__init__(textVisible=False)
        self.setAccessibleName("Progress")

    def show_progress(self, done: int, total: int) -> None:
        """Show the share that is done. With a `total` of 0, show only that work goes on."""
        self.setMaximum(1000 if total else 0)  # Qt's own counts end at 2**31
        self.setValue(round(1000 * done / max(total, 1)))
