"""The status line: how many boxes each stage leaves, and the work in progress."""

import numpy as np
from PySide6.QtCore import QTimer
from PySide6.QtWidgets import QStatusBar

from nmsviewer.gui.state.snapshot import Snapshot
from nmsviewer.gui.state.store import State
from nmsviewer.gui.text import format_duration, tooltip
from nmsviewer.gui.widgets import ui
from nmsviewer.model import Fate
from nmsviewer.model.text import pluralize

_QUIET_MS = 300
_FUNNEL = (
    "Candidates are all the boxes that the detector gave. Those above the score threshold go into "
    "non-maximum suppression (NMS), which keeps the best of each pile."
)


def funnel(now: Snapshot) -> str:
    """Return how many candidates each stage leaves, if it removes any, and the time of NMS."""
    if (result := now.result) is None or result.dataset.classes != now.dataset.classes:
        return ""
    title = "This image"
    if result.baseline:
        result = result.baseline if now.side == "A" else result
        title = "This image, A" if now.side == "A" else "This image, B"
    outcome = result.outcome
    fate = outcome.fate
    stages, left = [pluralize(len(fate), "candidate")], len(fate)
    for removed, words in (
        (fate == Fate.NOT_BEST_CLASS.value, "of the best class"),
        ((fate == Fate.FILTERED.value) & ~outcome.filtered_last, "that count"),
        (fate == Fate.LOW_SCORE.value, "above the score"),
        (outcome.in_tile, "after NMS in tiles"),
        (fate == Fate.TOP_K.value, "in the top k"),
    ):
        if count := int(np.count_nonzero(removed)):
            left -= count
            stages.append(f"{left:,} {words}")
    if outcome.filtered_last.any():
        stages.append(f"{len(outcome.keep) + outcome.filtered_last.sum():,} after NMS")
    stages.append(f"{len(outcome.keep):,} kept")
    reused = ", reused" if result.reused else ""
    took = f"    |    NMS {format_duration(result.seconds)}{reused}" if result.seconds else ""
    return f"{title}:  {'  →  '.join(stages)}{took}"


class StatusLine(QStatusBar):
    """Shows the funnel of counts, the last status, and the progress of any long work."""

    def __init__(self, state: State) -> None:
        super().__init__(sizeGripEnabled=False)
        self._state = state
        self._funnel, self._said = ui.ElidedLabel("funnel"), ui.ElidedLabel("status", "muted")
        self._funnel.setToolTip(tooltip(_FUNNEL))
        self._doing, self._bar = ui.label(name="activity"), ui.ProgressBar()
        self._bar.setFixedWidth(110)
        cancel = ui.button("cancel", "Cancel", self._cancel, "Stop this work.")
        cancel.setStyleSheet("padding: 0 8px")
        self._activity = ui.holding(ui.row(self._doing, self._bar, cancel))
        self._activity.hide()
        self.addWidget(ui.holding(ui.row((self._funnel, 3), (self._said, 2), self._activity)), 1)
        self.setContentsMargins(10, 0, 6, 0)
        self.setMinimumHeight(self.fontMetrics().height() + 12)

        self._quiet = QTimer(self, singleShot=True, interval=_QUIET_MS)
        self._quiet.timeout.connect(self._activity.show)
        state.watch(lambda now: self._funnel.setText(funnel(now)), "result", "side")
        state.watch(lambda now: self._said.setText(now.status or ""), "status")
        state.watch(self._show_activity, "activities")

    def _cancel(self) -> None:
        for activity in list(self._state.now.activities.values())[-1:]:
            activity.cancel()

    def _show_activity(self, now: Snapshot) -> None:
        if not now.activities:
            self._quiet.stop()
            self._activity.hide()
            return
        if self._activity.isHidden() and not self._quiet.isActive():
            self._quiet.start()
        activity = list(now.activities.values())[-1]
        self._doing.setText(activity.text[:60])
        self._bar.show_progress(activity.done, activity.total)
