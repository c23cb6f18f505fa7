"""The Errors workspace. It computes the findings, and hands them to its parts."""

from collections.abc import Callable, Iterable
from functools import partial
from typing import Any

from PySide6.QtWidgets import QStackedWidget, QTabBar

from nmsviewer.gui.errors.browser import Browser
from nmsviewer.gui.errors.cards import CauseCards
from nmsviewer.gui.errors.changes import Baseline, ChangeButtons
from nmsviewer.gui.errors.close_calls import CLOSE_CAUSES, KEPT
from nmsviewer.gui.errors.confusion import ConfusionPage
from nmsviewer.gui.errors.findings import ERROR_CAUSES, Choices, Finder, Findings
from nmsviewer.gui.errors.headline import Headline
from nmsviewer.gui.errors.histograms import OverlapsPage, ScoresPage
from nmsviewer.gui.errors.marking import marked_error_table
from nmsviewer.gui.errors.page import Page
from nmsviewer.gui.errors.tables import ClassesPage, ImagesPage
from nmsviewer.gui.panels.panel import Panel
from nmsviewer.gui.state.snapshot import Snapshot
from nmsviewer.gui.state.store import State
from nmsviewer.gui.state.worker import Worker, describe
from nmsviewer.gui.widgets import ui


class ErrorsWorkspace(Panel):
    """Shows every error of all the images or, without ground truth, the close calls."""

    def __init__(
        self, state: State, save_table: Callable[[str, Iterable[list[object]]], None]
    ) -> None:
        super().__init__(state)
        self._save_table = save_table
        self._finder, self._baseline = Finder(), Baseline(state)
        self._findings: Findings | None = None
        self._worker = Worker(self, state, "Finding errors", grace_ms=1500, delay=30)
        self._headline = Headline(state)
        self._error_cards = CauseCards(state, ERROR_CAUSES)
        self._call_cards = CauseCards(state, CLOSE_CAUSES)
        self._call_cards.show_notes({cause: cause.meaning for cause in CLOSE_CAUSES})
        self._tabs, self._stack = QTabBar(drawBase=False, expanding=False), QStackedWidget()
        self._changes = ChangeButtons()
        self._export = ui.button("export errors", "Export CSV…", self._export_page)
        self._browser = Browser(state)
        self._with_truth = ConfusionPage(state), OverlapsPage(state)
        self._without_truth = (classes := ClassesPage(state)), ScoresPage(state)
        self._pages: list[Page] = [ImagesPage(state), *self._with_truth, *self._without_truth]

        ui.named(self._tabs, "error views", "Views of the errors")
        self._tabs.addTab("Gallery")
        self._stack.addWidget(self._browser)
        for page in self._pages:
            self._tabs.addTab(page.title)
            self._stack.addWidget(page)
            page.narrowed.connect(self._open_crops)
        bar = ui.row(self._tabs, ui.STRETCH, self._changes, self._export, spacing=14)
        top = ui.column(self._headline, self._error_cards, self._call_cards, bar, spacing=8)
        self.setLayout(ui.column(top, (self._stack, 1), margin=10, spacing=0))

        self._tabs.currentChanged.connect(self._show_page)
        for cards in (self._error_cards, self._call_cards):
            cards.chosen.connect(lambda cause: self._open_crops({"cause": cause}))
        self._headline.weighed.connect(self._error_cards.show_notes)
        self._changes.chosen.connect(lambda change: self._open_crops({"change": change}))
        self._browser.filtered.connect(self._show_filter)
        classes.opened.connect(self._open_class)
        self._worker.cancelled.connect(lambda: self._clear("Cancelled. Change a setting to go on."))
        self._worker.stale.connect(self._headline.setDisabled)
        state.watch(self._start_afresh, "dataset")
        self.follow(self._ask, "dataset", "settings", "scoring_in_force", "pinned")
        self.follow(self._show_class, "class_filter", "goal")
        self.follow(lambda _: self._refresh_pages(), "theme")

    @property
    def _cards(self) -> CauseCards:
        return self._call_cards if self.state.now.dataset.truth is None else self._error_cards

    def _start_afresh(self, now: Snapshot) -> None:
        has_truth = now.dataset.truth is not None
        self._worker.drop()
        self._clear("Finding the errors…" if has_truth else "Finding the close calls…")
        self._browser.narrow()
        self._error_cards.setVisible(has_truth)
        self._call_cards.setVisible(not has_truth)
        for index, page in enumerate(self._pages, 1):
            applies = page not in (self._without_truth if has_truth else self._with_truth)
            self._tabs.setTabVisible(index, applies)

    def _clear(self, why: str) -> None:
        self._findings = None
        for page in self._pages:
            page.findings = None
        self._tabs.setCurrentIndex(0)
        self._tabs.setEnabled(False)
        self._headline.clear()
        self._cards.clear()
        self._changes.hide()
        self._browser.clear(why)
        self._show_page(0)

    def _ask(self, now: Snapshot) -> None:
        choices, before = Choices(now.settings, now.scoring_in_force), self._baseline.reference(now)
        work = partial(self._finder.find, now.dataset, choices, before)
        self._worker.submit(work, self._show, lambda error: self._clear(describe(error)))

    def _show(self, findings: Findings) -> None:
        other_buttons = self._findings and self._findings.is_against_a != findings.is_against_a
        if other_buttons and self._browser.filter.change:
            self._browser.narrow()
        self._findings = findings
        self._tabs.setEnabled(True)
        self._changes.setVisible(findings.reference is not None)
        self._browser.show_findings(findings)
        for page in self._pages:
            page.findings = findings
        self._show_class(self.state.now)
        self._show_page(self._tabs.currentIndex())

    def _show_class(self, now: Snapshot) -> None:
        if findings := self._findings:
            self._cards.show_counts(findings.items, now.class_filter)
            self._changes.show_counts(findings, now.class_filter)
            self._headline.show_findings(findings, now.class_filter)
            self._refresh_pages()

    def _refresh_pages(self) -> None:
        for page in self._pages:
            page.refresh()

    def _show_page(self, index: int) -> None:
        self._stack.setCurrentIndex(index)
        has_errors = self._findings is not None and self._findings.errors is not None
        self._export.setVisible(self._pages[index - 1].cells() is not None if index else has_errors)

    def _show_filter(self) -> None:
        self._cards.show_chosen(self._browser.filter.cause)
        self._changes.show_chosen(self._browser.filter.change)

    def _open_crops(self, choices: dict[str, Any]) -> None:
        self._browser.narrow(**choices)
        self._tabs.setCurrentIndex(0)
        self._browser.gallery.setFocus()

    def _open_class(self, label: int) -> None:
        self.state.set(class_filter=label)
        self._open_crops({"kind": KEPT})

    def _export_page(self) -> None:
        """Save the table that is in sight or, from the gallery, every error and mark."""
        now, findings, index = self.state.now, self._findings, self._tabs.currentIndex()
        cells: Iterable[list[object]]
        if index:
            name, cells = self._pages[index - 1].title, list(self._pages[index - 1].cells() or ())
        else:
            assert findings is not None and findings.errors is not None
            name, cells = "errors", marked_error_table(findings.items, findings.errors, now.marks)
        self._save_table(name.lower(), cells)
