"""The Errors workspace: the causes above, and below them the gallery or another page."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
from PySide6.QtCore import QTimer
from PySide6.QtGui import QKeySequence, QShortcut, QShowEvent
from PySide6.QtWidgets import QStackedWidget, QTabBar, QWidget

from nmsviewer.diagnosis.errors import error_table
from nmsviewer.gui.errors.confusion import ConfusionPage
from nmsviewer.gui.errors.detail import FIXES, SELECTED, Detail, Fix, apply_fix, apply_marks
from nmsviewer.gui.errors.filters import FILTER, FilterBar, narrow
from nmsviewer.gui.errors.findings import FINDINGS, Findings, same_images, track_changes
from nmsviewer.gui.errors.gallery import Gallery
from nmsviewer.gui.errors.pages import ClassesPage, ImagesPage, OverlapsPage, ScoresPage
from nmsviewer.gui.errors.summary import CauseCards, ChangeButtons, Headline
from nmsviewer.gui.panels.panel import Panel
from nmsviewer.gui.platform import DELETE_KEYS
from nmsviewer.gui.state.snapshot import Reveal, Snapshot
from nmsviewer.gui.state.store import State
from nmsviewer.gui.widgets import ui
from nmsviewer.gui.widgets.table import SaveTable
from nmsviewer.model.dataset import Mark


class ErrorsWorkspace(Panel):
    """Shows every error of all the images or, without ground truth, the close calls."""

    def __init__(self, state: State, save_table: SaveTable) -> None:
        super().__init__(state)
        track_changes(state)
        self._save_table, open_crops = save_table, self._open_crops
        self._tabs, self._stack = QTabBar(drawBase=False, expanding=False), QStackedWidget()
        self._export = ui.button("export errors", "Export CSV…", self._export_page)
        self._browser = _Browser(state)
        kinds = ImagesPage, ConfusionPage, OverlapsPage, ClassesPage, ScoresPage
        self._pages = {tab: kind(state, open_crops) for tab, kind in enumerate(kinds, 1)}

        ui.named(self._tabs, "error views", "Views of the errors")
        self._tabs.addTab("Gallery")
        self._stack.addWidget(self._browser)
        for page in self._pages.values():
            self._tabs.addTab(page.title)
            self._stack.addWidget(page)
        changes = ChangeButtons(state, open_crops)
        tip = "Add the objects marked as unlabelled, and ignore the labels marked as wrong."
        marks = ui.button("apply marks", "Apply Marks", partial(apply_marks, state), tip)
        bar = ui.row(self._tabs, ui.STRETCH, changes, marks, self._export, spacing=14)
        top = ui.column(Headline(state), CauseCards(state, open_crops), bar, spacing=8)
        self.setLayout(ui.column(top, (self._stack, 1), margin=10, spacing=8))
        self._tabs.currentChanged.connect(self._show_page)
        self._subject: object = None
        state.watch(self._start_afresh, "dataset")
        state.watch(lambda now: marks.setVisible(bool(now.marks)), "marks")
        self.follow(self._offer_pages, FINDINGS, FINDINGS.status)

    def showEvent(self, event: QShowEvent) -> None:
        super().showEvent(event)
        QTimer.singleShot(0, self, self._focus_gallery)  # once the tab order is settled

    def _focus_gallery(self) -> None:
        if self._browser.gallery.isVisible():
            self._browser.gallery.setFocus()

    def _start_afresh(self, now: Snapshot) -> None:
        has_truth = now.dataset.truth is not None
        if self._subject != same_images(now) or now[FILTER].subset:
            self._subject = same_images(now)
            narrow(self.state)
        for tab, page in self._pages.items():
            self._tabs.setTabVisible(tab, page.truth in (None, has_truth))
        if not self._tabs.isTabVisible(self._tabs.currentIndex()):
            self._tabs.setCurrentIndex(0)

    def _offer_pages(self, now: Snapshot) -> None:
        self._tabs.setEnabled(now[FINDINGS] is not None)
        if now[FINDINGS.status].problem:  # the gallery says what it is
            self._tabs.setCurrentIndex(0)
        self._show_page(self._tabs.currentIndex())

    def _show_page(self, tab: int) -> None:
        self._stack.setCurrentIndex(tab)
        findings = self.state.now[FINDINGS]
        has_errors = findings is not None and findings.errors is not None
        self._export.setVisible(self._pages[tab].cells is not None if tab else has_errors)

    def _open_crops(self, **choices: Any) -> None:
        narrow(self.state, **choices)
        self._tabs.setCurrentIndex(0)
        self._browser.gallery.setFocus()

    def _export_page(self) -> None:
        """Save the table that is in sight or, from the gallery, every error and mark."""
        now, page = self.state.now, self._pages.get(self._tabs.currentIndex())
        if page and page.cells:
            self._save_table(page.title.lower(), page.cells())
        elif findings := now[FINDINGS]:
            self._save_table("errors", _errors_with_marks(findings, now.marks))


def _errors_with_marks(findings: Findings, marks: frozenset[Mark]) -> Iterator[list[object]]:
    """Yield a header, a row for each error, and one for each mark whose error has gone."""
    assert findings.errors is not None
    header, rows = error_table(findings.run.dataset, findings.errors)
    given = findings.items.marked(np.arange(len(findings.errors)), marks)
    yield [*header, "mark"]
    for index, row in enumerate(rows):
        yield [*row, given[index].kind if index in given else None]
    for mark in sorted(marks - set(given.values())):
        known = {"image": mark.image, "class": mark.class_name}
        cells = known | dict(zip(("x1", "y1", "x2", "y2"), mark.box, strict=True))
        yield [*map(cells.get, header), mark.kind]


class _Browser(QWidget):
    """The gallery between its filters and the selected item, which it opens in Photo."""

    def __init__(self, state: State) -> None:
        super().__init__()
        self._state = state
        self._remedied: int | None = None
        """The key of a miss to keep in sight: another in its place would look like a failure."""
        self._bar, self.gallery = FilterBar(state), Gallery(state)
        detail = Detail(state, self._open, self._hold_selected, self._fix)
        self.gallery.opened.connect(self._open)
        for fix in FIXES.values():
            for key in DELETE_KEYS if fix.key in DELETE_KEYS else [fix.key]:
                QShortcut(QKeySequence(key), self).activated.connect(partial(self._fix, fix))
        self.setLayout(ui.row((ui.column(self._bar, (self.gallery, 1)), 1), detail, spacing=8))
        state.watch(self._refilter, FILTER)
        state.watch(self._fill, FINDINGS)
        state.watch(lambda now: None if now[FINDINGS] else self._fill(now), FINDINGS.status)
        state.watch(lambda now: self._fill(now) if now[FILTER].marked else None, "marks")

    def _refilter(self, now: Snapshot) -> None:
        self._remedied = None
        self._fill(now, from_top=True)

    def _fix(self, fix: Fix) -> None:
        apply_fix(self._state, fix, self.gallery.chosen)
        self.gallery.setFocus()

    def _hold_selected(self) -> None:
        self._remedied = item.key if (item := self._state.now[SELECTED]) else None
        self.gallery.setFocus()

    def _fill(self, now: Snapshot, *, from_top: bool = False) -> None:
        items, rows = None, np.zeros(0, int)
        if findings := now[FINDINGS]:
            items = findings.items
            rows = now[FILTER].rows(items, now.marks, self._remedied)
            self._bar.show_filter(items, len(rows))
        self._bar.setHidden(findings is None)
        self.gallery.fill(items, rows, _why_empty(now), from_top=from_top)

    def _open(self) -> None:
        if item := self._state.now[SELECTED]:
            self._state.set(
                workspace="photo",
                image=item.image,
                selected=item.selection,
                reveal=Reveal(item.cell.box),
                stepping=False,
            )


def _why_empty(now: Snapshot) -> str:
    what = "close calls" if now.dataset.truth is None else "errors"
    if now[FINDINGS] is None:
        return now[FINDINGS.status].in_words(f"Finding the {what}…")
    return "Nothing passes these filters." if now[FILTER].narrows else f"No {what}."
