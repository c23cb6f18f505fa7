"""The selected item, large: its boxes, why it is there, and what would help."""

from collections.abc import Callable
from functools import partial

from PySide6.QtCore import QPointF, QRectF, QSize, Qt, Signal
from PySide6.QtGui import QColor, QPainter, QPaintEvent, QPolygonF
from PySide6.QtWidgets import QWidget

from nmsviewer.diagnosis.remedies import Remedy, remedies, seam_remedies
from nmsviewer.gui.errors.crops import CropLoader, Request
from nmsviewer.gui.errors.findings import MISS, Choices, Findings
from nmsviewer.gui.errors.items import GONE, Change, Item, Outline
from nmsviewer.gui.errors.marking import mark_for
from nmsviewer.gui.errors.painting import draw_badge, draw_box, draw_crop
from nmsviewer.gui.panels.remedies import RemedyList
from nmsviewer.gui.state.results import ImageRunner
from nmsviewer.gui.state.selection import Selection, explain
from nmsviewer.gui.state.snapshot import Snapshot
from nmsviewer.gui.state.store import State
from nmsviewer.gui.state.worker import Worker
from nmsviewer.gui.theme import BLANK
from nmsviewer.gui.widgets import ui
from nmsviewer.model import Dataset

_PICTURE = 280, 160
_NO_SEAM_REMEDY = "Neither IoS nor merging mends this one. Try tiles that overlap more."
_MARK_BUTTONS = {"wrong_label": "Label Is Wrong", "unlabelled": "Is Unlabelled"}


class _Picture(QWidget):
    """A large crop, with a key to its boxes beneath."""

    def __init__(self, state: State) -> None:
        super().__init__()
        self._state = state
        self._item: Item | None = None
        self._crops = CropLoader(self, state, megabytes=16)
        self._crops.loaded.connect(self.update)
        ui.named(self, "large crop", "The selected crop")

    def show_item(self, item: Item | None) -> None:
        self._item = item
        self._crops.want([self._request(item)] if item else [])
        self.setFixedHeight(
            self._size.height() + self._line * len(item.outlines if item else ()) + 4
        )
        self.update()

    @property
    def _size(self) -> QSize:
        return QSize(*map(ui.font_scaled, _PICTURE))

    @property
    def _line(self) -> int:
        return self.fontMetrics().height() + 3

    def _request(self, item: Item) -> Request:
        size = self._size * self.devicePixelRatioF()
        return Request(item.info, item.bounds, size.width(), size.height())

    def paintEvent(self, event: QPaintEvent) -> None:
        if (item := self._item) is None:
            return
        place, crop = QRectF(QPointF(), self._size), self._crops.get(self._request(item))
        with QPainter(self) as painter:
            draw_crop(painter, place, item.outlines, crop)
            if crop and crop.problem:
                draw_badge(painter, place, "The image cannot be read", "white", top=False)
            for line, outline in enumerate(item.outlines):
                self._draw_key(painter, place.bottom() + 6 + line * self._line, outline)

    def _draw_key(self, painter: QPainter, y: float, outline: Outline) -> None:
        swatch = QRectF(0, y, 26, self._line - 3)
        painter.fillRect(swatch, QColor(BLANK))
        draw_box(painter, QPolygonF(swatch.adjusted(3, 3, -3, -3)), outline, 2)
        painter.setPen(QColor(self._state.now.theme.text))
        room = QRectF(34, y, self.width() - 34, swatch.height())
        elide = self.fontMetrics().elidedText
        painter.drawText(
            room, elide(outline.title, Qt.TextElideMode.ElideMiddle, int(room.width()))
        )


class Detail(QWidget):
    """Shows one item, and marks it."""

    remedied = Signal()
    """Comes just before a remedy changes the settings."""

    def __init__(self, state: State, open_in_photo: Callable[[], None]) -> None:
        super().__init__()
        self._state, self._runner = state, ImageRunner()
        self._item: Item | None = None
        self._findings: Findings | None = None
        self._explainer = Worker(self, state)
        self._picture = _Picture(state)
        self._remedies = RemedyList(state, "error remedy", delay=150, narrow=True)
        self._remedies.chosen.connect(self._apply)
        self._place = ui.ElidedLabel("error image", "muted")
        self._why = ui.label(wrap=True, name="error explanation")
        tip = "Put this error down to the ground truth (M). Its file is never changed."
        self._mark = ui.button("mark", "Mark", self.toggle_mark, tip)
        self._mark.setCheckable(True)
        self._open = ui.button("open in photo", "Open in Photo", open_in_photo, "Or press Enter.")
        parts = self._picture, self._place, self._why, self._remedies, ui.STRETCH
        self._body = ui.holding(ui.column(*parts))
        self.setLayout(ui.column((ui.scrolling(self._body), 1), ui.row(self._open, self._mark)))
        self.setFixedWidth(ui.font_scaled(_PICTURE[0]) + 12)  # with room for a scroll bar
        self._show_item(None, None)
        state.watch(self._show_mark, "marks")
        state.watch(lambda _: self._find_remedies(self._findings, self._item), "goal")

    def show_item(self, findings: Findings | None, item: Item | None) -> None:
        """Show an item of some findings, or nothing."""
        same_item = item and self._item and item.key == self._item.key
        if not same_item:
            self._why.setText("")
        if not same_item or findings is not self._findings:
            self._show_item(findings, item)

    def toggle_mark(self) -> None:
        """Mark the item, or take its mark away."""
        if self._item and (mark := mark_for(self._item)):
            self._state.edit(marks=self._state.now.marks ^ {mark})

    def _show_item(self, findings: Findings | None, item: Item | None) -> None:
        self._findings, self._item = findings, item
        self._picture.show_item(item)
        self._find_remedies(findings, item)
        self._place.setText(_place(item) if item else "")
        self._open.setVisible(item is not None)
        self._show_mark(self._state.now)
        if findings and item:
            image = findings.dataset.image(item.image)
            work = partial(self._explain, image, findings.choices, item.selection)
            self._explainer.submit(work, lambda why: self._why.setText(_lead(item) + why))
        else:
            self._explainer.drop()

    def _find_remedies(self, findings: Findings | None, item: Item | None) -> None:
        self._remedies.clear()
        if findings and item and item.change not in GONE:
            aim = self._state.now.goal, self._state.now.class_filter
            asked = findings.dataset, *findings.choices, item.image, item.row, *aim
            if item.kind == MISS:
                self._remedies.search(lambda: _best(remedies(*asked)))
            elif item.cause.name == "tile_seam":
                self._remedies.search(lambda: _best(seam_remedies(*asked)), "", _NO_SEAM_REMEDY)

    def _apply(self, remedy: Remedy) -> None:
        self.remedied.emit()
        scoring = remedy.scoring or self._state.now.scoring
        self._state.edit(settings=remedy.settings, scoring=scoring)

    def _explain(self, image: Dataset, choices: Choices, selection: Selection) -> str:
        *_, result = self._runner.run(image, *choices, None)
        explanation = explain(result, selection)
        return explanation.text if explanation else ""

    def _show_mark(self, now: Snapshot) -> None:
        mark = mark_for(self._item) if self._item else None
        self._mark.setVisible(mark is not None)
        if mark:
            self._mark.setText(f"{_MARK_BUTTONS[mark.kind]} (M)")
            self._mark.setChecked(mark in now.marks)


def _best(offered: list[Remedy]) -> list[Remedy]:
    """Return the remedies that are worth their cost, or else the one with the fewest FPs."""
    worthwhile = [one for one in offered if one.worthwhile]
    return worthwhile or sorted(offered, key=lambda one: one.extra_fp)[:1]


def _lead(item: Item) -> str:
    """Return what A does with an object that only one side finds."""
    if item.change == Change.GAINED:
        return f"A misses it ({item.cause.title}). B: "
    return "A finds it. B: " if item.change == Change.LOST else ""


def _place(item: Item) -> str:
    size = (f"{side:.0f}" if side >= 10 else f"{side:.2g}" for side in item.size)
    return f"{item.info.name} · {' × '.join(size)}"
