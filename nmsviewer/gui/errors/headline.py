"""The sentence that leads the workspace, and the buttons that count what has changed."""

from functools import partial

import numpy as np
from PySide6.QtCore import Qt

from nmsviewer.diagnosis.close_calls import MARGIN
from nmsviewer.diagnosis.summary import Summary, summarise
from nmsviewer.gui.errors.filters import FILTER, OpenCrops, narrow
from nmsviewer.gui.errors.findings import FINDINGS
from nmsviewer.gui.errors.items import Shift
from nmsviewer.gui.panels.panel import Panel
from nmsviewer.gui.state.fields import Computation
from nmsviewer.gui.state.snapshot import Snapshot
from nmsviewer.gui.state.store import State
from nmsviewer.gui.text import tooltip
from nmsviewer.gui.widgets import ui
from nmsviewer.model.text import pluralize

_CHANGE_TIPS = {
    Shift.MENDED: "Show the errors that the last change took away. A drag is one change.",
    Shift.NEW: "Show the errors that the last change brought. A drag is one change.",
    Shift.GAINED: "Show the objects that only B finds.",
    Shift.LOST: "Show the objects that only A finds.",
}
_AGAINST_A = Shift.GAINED, Shift.LOST


def _weigh(now: Snapshot) -> tuple[Summary, int | None]:
    """Return the summary, and the class that it is about."""
    findings, label = now[FINDINGS], now.class_filter
    assert findings and findings.diagnosis
    dataset, settings, _ = findings.setup
    return summarise(dataset, settings, findings.diagnosis, now.goal, label), label


SUMMARY = Computation(
    _weigh,
    lambda now: (now[FINDINGS], now.class_filter, now.goal),
    when=lambda now: (findings := now[FINDINGS]) and findings.diagnosis,
    title="Weighing the causes",
    delay=200,  # it runs NMS about ten times, so it waits for the gallery and for the slider
)


class Headline(Panel):
    """Says whose the misses are, with a button that makes the change to try first."""

    def __init__(self, state: State) -> None:
        super().__init__(state)
        self._text = ui.label(wrap=True, name="error summary")
        font = self._text.font()
        font.setPointSizeF(1.1 * font.pointSizeF())
        self._text.setFont(font)
        self._text.setMinimumHeight(2 * self._text.fontMetrics().lineSpacing() + 4)
        self._text.setAlignment(Qt.AlignmentFlag.AlignVCenter)
        self._try = ui.button("try suggestion", "Try It", self._apply, role="primary")
        # It is disabled as soon as it is clicked, which would hand the focus to a card.
        self._try.setFocusPolicy(Qt.FocusPolicy.TabFocus)
        self.setLayout(ui.row((self._text, 1), self._try, spacing=14))
        self.follow(self._show, FINDINGS, FINDINGS.status, SUMMARY, SUMMARY.status, "class_filter")

    def _show(self, now: Snapshot) -> None:
        findings, waiting = now[FINDINGS], now[SUMMARY.status].waiting
        summary, label = now[SUMMARY] or (None, now.class_filter)
        images = pluralize(len(now.dataset), "image")
        scope = images if label is None else f"{now.dataset.classes.names[label]}, in {images}"
        if summary:
            sentence = summary.sentence
        elif findings and findings.diagnosis is None:
            kept = np.count_nonzero((label is None) | (findings.outcome.labels == label))
            sentence = (
                f"{pluralize(int(kept), 'box')} kept. Below are the close calls: the "
                f"boxes whose score or overlap is within {MARGIN} of its threshold."
            )
        else:
            sentence = "Weighing the causes…" if waiting else ""
        self.setEnabled(not (waiting or now[FINDINGS.status].stale))
        self._text.setText(sentence and f"{scope} · {sentence}")
        self._text.setToolTip(tooltip(sentence) if summary else "")
        suggestion = summary.suggestion if summary else None
        self._try.setVisible(suggestion is not None)
        self._try.setToolTip(tooltip(suggestion.title) if suggestion else "")

    def _apply(self) -> None:
        if (weighed := self.state.now[SUMMARY]) and (suggestion := weighed[0].suggestion):
            self.state.adopt(suggestion.settings, suggestion.scoring)


class ChangeButtons(Panel):
    """Counts the errors mended and new, or the objects gained and lost. Each opens its crops."""

    def __init__(self, state: State, open_crops: OpenCrops) -> None:
        super().__init__(state)
        self._open_crops, self._title = open_crops, ui.label(role="muted")
        self._buttons = {}
        for change, tip in _CHANGE_TIPS.items():
            name = f"{change.name.lower()} errors"
            self._buttons[change] = button = ui.button(name, "", partial(self._choose, change), tip)
            button.setCheckable(True)
            button.setAccessibleName(name.capitalize())
        self.setLayout(ui.row(self._title, *self._buttons.values()))
        state.watch(self._show, FINDINGS, FILTER, "class_filter")

    def _show(self, now: Snapshot) -> None:
        findings, label, chosen = now[FINDINGS], now.class_filter, now[FILTER].change
        self.setHidden(findings is None or findings.against is None)
        if findings is None:
            return
        columns, against_a = findings.items.columns, findings.against == "A"
        changes = columns.change if label is None else columns.change[columns.label == label]
        self._title.setText("B against A:" if against_a else "Last change:")
        for change, button in self._buttons.items():
            button.setText(f"{np.count_nonzero(changes == change):,} {change.name.lower()}")
            button.setVisible((change in _AGAINST_A) == against_a)
            button.setChecked(change == chosen)
        if chosen and (chosen in _AGAINST_A) != against_a:  # its button has gone
            narrow(self.state)

    def _choose(self, change: Shift) -> None:
        self._open_crops(change=change if self._buttons[change].isChecked() else None)
