"""The sentence that leads the workspace, the change that it suggests, and each cause's gain."""

from functools import partial

import numpy as np
from PySide6.QtCore import Qt, Signal
from PySide6.QtWidgets import QWidget

from nmsviewer.diagnosis.close_calls import MARGIN
from nmsviewer.diagnosis.explanation import Suggestion
from nmsviewer.diagnosis.summary import Summary, summarise
from nmsviewer.gui.errors.findings import ERROR_CAUSES, MISS, Findings
from nmsviewer.gui.errors.items import Cause
from nmsviewer.gui.state.store import State
from nmsviewer.gui.state.worker import Worker
from nmsviewer.gui.text import tooltip
from nmsviewer.gui.widgets import ui
from nmsviewer.model.text import pluralize


class Headline(QWidget):
    """Says whose the misses are, with a button that makes the change to try first."""

    weighed = Signal(object, str)
    """What mending each `Cause` would gain, in words, and what those figures mean."""

    def __init__(self, state: State) -> None:
        super().__init__()
        self._state = state
        self._suggestion: Suggestion | None = None
        # It runs NMS about ten times, so it waits for the gallery, and for the slider to rest.
        self._worker = Worker(self, state, "Weighing the causes", delay=200)
        self._text = ui.label(wrap=True, name="error summary")
        font = self._text.font()
        font.setPointSizeF(1.1 * font.pointSizeF())
        self._text.setFont(font)
        self._text.setMinimumHeight(2 * self._text.fontMetrics().lineSpacing() + 4)
        self._text.setAlignment(Qt.AlignmentFlag.AlignVCenter)
        self._try = ui.button("try suggestion", "Try It", self._apply, role="primary")
        # It is disabled as soon as it is clicked, which would hand the focus to a card.
        self._try.setFocusPolicy(Qt.FocusPolicy.TabFocus)
        self._worker.cancelled.connect(self.clear)
        self.setLayout(ui.row((self._text, 1), self._try, spacing=14))

    def clear(self) -> None:
        """Say nothing."""
        self._worker.drop()
        self._text.setText("")
        self._text.setEnabled(True)
        self._try.hide()
        self.weighed.emit({}, "")

    def show_findings(self, findings: Findings, label: int | None) -> None:
        """Sum up the findings about class `label`, or about all."""
        dataset = findings.dataset
        images = pluralize(len(dataset), "image")
        scope = images if label is None else f"{dataset.classes.names[label]}, in {images}"
        if findings.diagnosis is None:
            kept = np.count_nonzero((label is None) | (findings.outcome.labels == label))
            self._text.setText(
                f"{scope} · {pluralize(int(kept), 'box')} kept. Below are the close calls: the "
                f"boxes whose score or overlap is within {MARGIN} of its threshold."
            )
            return
        if not self._text.text():
            self._text.setText(f"{scope} · Weighing the causes…")
        self._text.setEnabled(False)
        self._try.setEnabled(False)
        settings, goal = findings.choices.settings, self._state.now.goal
        show = partial(self._show, scope, findings.choices.scoring.match_iou, label)
        work = partial(summarise, dataset, settings, findings.diagnosis, goal, label)
        self._worker.submit(work, show)

    def _show(self, scope: str, match_iou: float, label: int | None, summary: Summary) -> None:
        self._suggestion = summary.suggestion
        self._text.setText(f"{scope} · {summary.sentence}")
        self._text.setToolTip(tooltip(summary.sentence))
        self._text.setEnabled(True)
        self._try.setEnabled(True)
        self._try.setVisible(summary.suggestion is not None)
        self._try.setToolTip(tooltip(summary.suggestion.title) if summary.suggestion else "")
        metric = "mAP" if label is None else "AP"
        notes = {cause: _gain(summary, cause, metric) for cause in ERROR_CAUSES}
        about = f"Under each count: what mending it alone adds to {metric}@{match_iou:g} and recall"
        self.weighed.emit(notes, about)

    def _apply(self) -> None:
        if self._suggestion:
            self._state.edit(settings=self._suggestion.settings, scoring=self._suggestion.scoring)


def _gain(summary: Summary, cause: Cause, metric: str) -> str:
    gain = summary.gains["misses" if cause.kind == MISS else "false_positives"][cause.name]
    if gain["mAP"] is None:
        return ""
    recall = f"  recall {gain['recall']:+.3f}" if cause.kind == MISS else ""
    return f"{metric} {gain['mAP']:+z.3f}{recall}"
