"""The pages with a histogram, whose bars open their crops."""

from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from nmsviewer.diagnosis.ceiling import neighbour_overlaps, recall_ceiling
from nmsviewer.gui.errors.close_calls import KEPT
from nmsviewer.gui.errors.filters import Subset
from nmsviewer.gui.errors.findings import MISS, Choices, Findings
from nmsviewer.gui.errors.items import Items
from nmsviewer.gui.errors.page import Page
from nmsviewer.gui.plots.histogram import Histogram
from nmsviewer.gui.state.store import State
from nmsviewer.gui.state.worker import Worker
from nmsviewer.gui.text import format_metric, title_of
from nmsviewer.gui.widgets import ui
from nmsviewer.model import METHODS, Array, Dataset
from nmsviewer.model.text import pluralize

_CEILING = (
    "The ceiling is the recall of a perfect one-to-one choice among the candidates. "
    "It rises only with a better detector, or other scoring, such as clipping to the image."
)


class _HistogramPage(Page):
    """A histogram over a line that describes it, or the bar that is pointed at."""

    def __init__(self, state: State, histogram: Histogram, hint: str, *above: ui.Item) -> None:
        super().__init__(state)
        self._histogram = histogram
        line = ui.ElidedLabel("histogram hint", "muted")
        self.set_parts(*above, (histogram, 1), line)
        histogram.pointed.connect(lambda bar: line.setText(hint if bar is None else self._say(bar)))
        histogram.chosen.connect(self._open)
        state.watch(lambda now: histogram.set_theme(now.theme), "theme")

    def _span(self, bar: int) -> str:
        low, high = self._histogram.edges[bar : bar + 2]
        return f"{low:.2f} to {high:.2f}"

    def _say(self, bar: int) -> str:
        raise NotImplementedError

    def _open(self, bar: int) -> None:
        raise NotImplementedError


def _class_id(findings: Findings, label: int | None) -> int | None:
    return None if label is None else findings.dataset.classes.ids[label]


class _Limits(NamedTuple):
    ceiling: float | None
    overlaps: Array
    """For each object; 0 for one that is ignored."""


def _measure(dataset: Dataset, choices: Choices, label: int | None) -> _Limits:
    truth = dataset.require_truth()
    overlaps = np.zeros(len(truth))
    overlaps[~truth.ignored] = neighbour_overlaps(dataset, choices.settings)
    if label is not None:
        dataset = replace(dataset, truth=truth.take(np.flatnonzero(truth.labels == label)))
    return _Limits(recall_ceiling(dataset, choices.scoring), overlaps)


class OverlapsPage(_HistogramPage):
    """Shows the recall that the candidates allow, and how much the objects overlap."""

    title = "Overlaps"

    def __init__(self, state: State) -> None:
        title = "Overlaps between ground-truth objects"
        histogram = Histogram("overlaps", title, "Overlap with the nearest other object", "Objects")
        hint = (
            "Objects that overlap another, with the missed ones in colour. Click a bar to see them."
        )
        line = ui.ElidedLabel("ceiling", "heading")
        super().__init__(state, histogram, hint, line, ui.label(_CEILING, "muted", wrap=True))
        self._line, self._worker = line, Worker(self, state)
        self._asked: object = None
        self._limits: _Limits | None = None

    def draw(self, findings: Findings, label: int | None) -> None:
        dataset, (settings, scoring) = findings.dataset, findings.choices
        asked = dataset, label, scoring, settings.classes, settings.groups, settings.overlap
        if asked != self._asked:
            self._asked, self._limits = asked, None
            self._worker.submit(partial(_measure, dataset, findings.choices, label), self._take)
        truth = dataset.require_truth()
        ceiling, overlaps = self._limits or _Limits(None, np.zeros(len(truth)))
        assert findings.diagnosis is not None
        missed = findings.diagnosis.matches.missed
        counted = ~truth.ignored & (label is None or truth.labels == label)
        recall = 1 - missed[counted].mean() if counted.any() else None
        self._line.setText(
            f"Recall is {format_metric(recall)}, of a ceiling of {format_metric(ceiling)}"
        )
        shown = counted & (overlaps > 0)  # the zeros would dwarf the rest
        self._histogram.draw(overlaps[shown], missed[shown], self.state.now.theme.second)
        thresholded = "iou" in METHODS[settings.method].parameters
        iou = settings.class_iou.get(_class_id(findings, label), settings.iou)
        self._histogram.draw_threshold(title_of("iou", settings), iou if thresholded else None)

    def _take(self, limits: _Limits) -> None:
        self._limits = limits
        self.refresh()

    def _say(self, bar: int) -> str:
        objects, missed = self._histogram.counts[bar], self._histogram.coloured_counts[bar]
        return f"Overlap {self._span(bar)}: {pluralize(objects, 'object')}, {missed:,} missed"

    def _open(self, bar: int) -> None:
        if self._limits is None:
            return
        overlaps = self._limits.overlaps
        in_bar = (self._histogram.bar_of(overlaps) == bar) & (overlaps > 0)

        def holds(items: Items) -> Array:
            starts = items.dataset.require_truth().offsets[items.columns.image]
            held: Array = items.is_object & np.isin(starts + items.columns.row, in_bar.nonzero())
            return held

        self.narrowed.emit({"kind": MISS, "subset": Subset(f"overlap {self._span(bar)}", holds)})


class ScoresPage(_HistogramPage):
    """Shows the scores of the kept boxes."""

    title = "Scores"

    def __init__(self, state: State) -> None:
        histogram = Histogram("scores", "Scores of the kept boxes", "Score", "Kept boxes")
        super().__init__(state, histogram, "Click a bar to see its boxes.")

    def draw(self, findings: Findings, label: int | None) -> None:
        outcome, settings = findings.outcome, findings.choices.settings
        scores = outcome.scores if label is None else outcome.scores[outcome.labels == label]
        self._histogram.draw(scores, np.ones(len(scores), bool), self.state.now.theme.accent)
        score = settings.class_score.get(_class_id(findings, label), settings.score)
        self._histogram.draw_threshold("Score threshold", score)

    def _say(self, bar: int) -> str:
        return f"Score {self._span(bar)}: {pluralize(self._histogram.counts[bar], 'kept box')}"

    def _open(self, bar: int) -> None:
        inner = self._histogram.edges[1:-1]

        def holds(items: Items) -> Array:
            held: Array = np.searchsorted(inner, items.columns.score, "right") == bar
            return held

        self.narrowed.emit({"kind": KEPT, "subset": Subset(f"score {self._span(bar)}", holds)})
