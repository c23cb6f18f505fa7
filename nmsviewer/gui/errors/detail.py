"""The selected item, large: its boxes, why it is there, and what would help."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

from PySide6.QtCore import QPointF, QRectF, QSize, Qt
from PySide6.QtGui import QColor, QPainter, QPaintEvent, QPolygonF
from PySide6.QtWidgets import QWidget

from nmsviewer.diagnosis.remedies import Remedy, remedies, seam_remedies
from nmsviewer.gui.errors.crops import CropLoader, CropRequest, draw_badge, draw_box, draw_crop
from nmsviewer.gui.errors.findings import FINDINGS, MISS, same_images
from nmsviewer.gui.errors.fixes import FIXES, Fix
from nmsviewer.gui.errors.items import GONE, Item, Outline, Shift
from nmsviewer.gui.panels.caption import RemedyList, remedy_search
from nmsviewer.gui.panels.panel import Panel
from nmsviewer.gui.state.fields import Computation, Field
from nmsviewer.gui.state.results import ImageResult, explain
from nmsviewer.gui.state.snapshot import Snapshot
from nmsviewer.gui.state.store import State
from nmsviewer.gui.widgets import ui
from nmsviewer.present.looks import BLANK

_PICTURE = 280, 160
_NO_SEAM_REMEDY = "Neither IoS nor merging mends this one. Try tiles that overlap more."

SELECTED = Field[Item | None](None, same_images)
"""The gallery's selected item."""


def _explain(now: Snapshot) -> str:
    item, findings = now[SELECTED], now[FINDINGS]
    assert item and findings
    side = findings.of_a if findings.of_a and item.selection.on_baseline else findings
    run, selection = side.run.image(item.image), replace(item.selection, on_baseline=False)
    result = replace(
        ImageResult.of(run), matches=None if run.dataset.truth is None else run.matches
    )
    text = explanation.text if (explanation := explain(result, selection)) else ""
    if item.change == Shift.GAINED:
        return f"A misses it ({item.cause.title}). B: {text}"
    return f"A finds it. B: {text}" if item.change == Shift.LOST else text


_WHY = Computation(
    _explain,
    lambda now: now[SELECTED],
    subject=lambda now: (item := now[SELECTED]) and item.key,
    when=lambda now: now[SELECTED],
)


def _mendable(now: Snapshot) -> object:
    """Return what the remedies depend on, if the selected item is of a kind that has any."""
    item = now[SELECTED]
    if item and item.change not in GONE and (item.kind == MISS or item.cause.name == "tile_seam"):
        return item, now.goal
    return None


def _find_remedies(now: Snapshot) -> list[Remedy]:
    """Return the remedies that are worth their cost, or else the one with the fewest FPs."""
    item, findings = now[SELECTED], now[FINDINGS]
    assert item and findings
    find = remedies if item.kind == MISS else seam_remedies
    found = find(findings.run, item.image, item.selection.row, now.goal)
    worthwhile = [one for one in found if one.worthwhile]
    return worthwhile or sorted(found, key=lambda one: one.extra_fp)[:1]


_REMEDIES = remedy_search(_find_remedies, _mendable, delay=150)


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

    def _request(self, item: Item) -> CropRequest:
        size = self._size * self.devicePixelRatioF()
        return CropRequest(item.info, item.bounds, size.width(), size.height())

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
        draw_box(painter, QPolygonF(swatch.adjusted(3, 3, -3, -3)), outline.look)
        painter.setPen(QColor(self._state.now.theme.text))
        room = QRectF(34, y, self.width() - 34, swatch.height())
        elide = self.fontMetrics().elidedText
        painter.drawText(
            room, elide(outline.title, Qt.TextElideMode.ElideMiddle, int(room.width()))
        )


class Detail(Panel):
    """Shows the selected item, its remedies, and the corrections of the truth that apply to it."""

    def __init__(
        self,
        state: State,
        open_in_photo: Callable[[], None],
        before_remedy: Callable[[], None],
        correct: Callable[[Fix], None],
    ) -> None:
        super().__init__(state)
        self._before_remedy = before_remedy
        self._picture = _Picture(state)
        self._remedies = RemedyList("error remedy", self._apply, narrow=True)
        self._place = ui.ElidedLabel("error image", "muted")
        why = ui.label(wrap=True, name="error explanation")
        self._fixes = {
            name: ui.button(name, f"{fix.title} ({fix.key})", partial(correct, fix), fix.tip)
            for name, fix in FIXES.items()
        }
        self._open = ui.button("open in photo", "Open in Photo", open_in_photo, "Or press Enter.")
        body = ui.holding(ui.column(self._picture, self._place, why, self._remedies, ui.STRETCH))
        buttons = ui.row(self._open, ui.column(*self._fixes.values()))
        self.setLayout(ui.column((ui.scrolling(body), 1), buttons))
        self.setFixedWidth(ui.font_scaled(_PICTURE[0]) + 12)  # with room for a scroll bar
        self.follow(self._show, SELECTED)
        self.follow(lambda now: why.setText(now[_WHY] or ""), _WHY)
        self.follow(self._show_remedies, _REMEDIES, _REMEDIES.status)

    def _show(self, now: Snapshot) -> None:
        item = now[SELECTED]
        self._picture.show_item(item)
        self._place.setText(_place(item) if item else "")
        self._open.setVisible(item is not None)
        for name, button in self._fixes.items():
            button.setVisible(bool(item and FIXES[name].changes([item])))

    def _show_remedies(self, now: Snapshot) -> None:
        if (item := now[SELECTED]) and item.kind != MISS:
            self._remedies.show_search(now, _REMEDIES, busy_text="", empty_text=_NO_SEAM_REMEDY)
        else:
            self._remedies.show_search(now, _REMEDIES)

    def _apply(self, remedy: Remedy) -> None:
        self._before_remedy()
        self.state.adopt(remedy.settings, remedy.scoring)


def _place(item: Item) -> str:
    size = (f"{side:.0f}" if side >= 10 else f"{side:.2g}" for side in item.size)
    return f"{item.info.name} · {' × '.join(size)}"
