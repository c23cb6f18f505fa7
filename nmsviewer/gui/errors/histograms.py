"""The pages with a histogram, whose bars open their crops."""

from dataclasses import replace
from operator import attrgetter
from typing import NamedTuple

import numpy as np

from nmsviewer.diagnosis.ceiling import neighbour_overlaps, recall_ceiling
from nmsviewer.evaluation.matching import require_truth
from nmsviewer.gui.errors.filters import OpenCrops, Predicate
from nmsviewer.gui.errors.findings import KEPT, MISS, Findings
from nmsviewer.gui.errors.items import Items
from nmsviewer.gui.errors.pages import FindingsPage
from nmsviewer.gui.plots.histogram import Histogram
from nmsviewer.gui.state.fields import Computation
from nmsviewer.gui.state.snapshot import Snapshot
from nmsviewer.gui.state.store import State
from nmsviewer.gui.text import format_metric, title_of
from nmsviewer.gui.widgets import ui
from nmsviewer.model import METHODS, Array
from nmsviewer.model.text import pluralize

_CEILING = (
    "The ceiling is the recall of a perfect one-to-one choice among the candidates. "
    "It rises only with a better detector, or other scoring, such as clipping to the image."
)


class _HistogramPage(FindingsPage):
    """A histogram over a line that describes it, or the bar that is pointed at."""

    def __init__(
        self, state: State, open_crops: OpenCrops, histogram: Histogram, hint: str, *above: ui.Item
    ) -> None:
        super().__init__(state, open_crops)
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
    return None if label is None else findings.setup.dataset.classes.ids[label]


class _Limits(NamedTuple):
    ceiling: float | None
    overlaps: Array
    """For each object; 0 for one that is ignored."""


def _measure(now: Snapshot) -> _Limits:
    dataset, truth, label = now.dataset, require_truth(now.dataset), now.class_filter
    overlaps = np.zeros(len(truth))
    overlaps[~truth.ignored] = neighbour_overlaps(dataset, now.settings)
    if label is not None:
        dataset = replace(dataset, truth=truth.take(np.flatnonzero(truth.labels == label)))
    return _Limits(recall_ceiling(dataset, now.scoring_in_force), overlaps)


_OF_LIMITS = attrgetter(
    "dataset",
    "class_filter",
    "scoring_in_force",
    "settings.classes",
    "settings.groups",
    "settings.overlap",
)
_LIMITS = Computation(_measure, _OF_LIMITS, subject=_OF_LIMITS)


class OverlapsPage(_HistogramPage):
    """Shows the recall that the candidates allow, and how much the objects overlap."""

    title = "Overlaps"
    truth = True

    def __init__(self, state: State, open_crops: OpenCrops) -> None:
        title = "Overlaps between ground-truth objects"
        histogram = Histogram("overlaps", title, "Overlap with the nearest other object", "Objects")
        hint = (
            "Objects that overlap another, with the missed ones in colour. Click a bar to see them."
        )
        line = ui.ElidedLabel("ceiling", "heading")
        super().__init__(
            state, open_crops, histogram, hint, line, ui.label(_CEILING, "muted", wrap=True)
        )
        self._line = line
        self.follow(self.refresh, _LIMITS)

    def draw(self, findings: Findings, label: int | None) -> None:
        settings, truth = findings.setup.settings, require_truth(findings.setup.dataset)
        ceiling, overlaps = self.state.now[_LIMITS] or _Limits(None, np.zeros(len(truth)))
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

    def _say(self, bar: int) -> str:
        objects, missed = self._histogram.counts[bar], self._histogram.coloured_counts[bar]
        return f"Overlap {self._span(bar)}: {pluralize(objects, 'object')}, {missed:,} missed"

    def _open(self, bar: int) -> None:
        if (limits := self.state.now[_LIMITS]) is None:
            return
        overlaps = limits.overlaps
        in_bar = (self._histogram.bar_of(overlaps) == bar) & (overlaps > 0)

        def holds(items: Items) -> Array:
            starts = require_truth(items.dataset).offsets[items.columns.image]
            held: Array = items.is_object & np.isin(starts + items.columns.row, in_bar.nonzero())
            return held

        self.open_crops(kind=MISS, subset=Predicate(f"overlap {self._span(bar)}", holds))


class ScoresPage(_HistogramPage):
    """Shows the scores of the kept boxes."""

    title = "Scores"
    truth = False

    def __init__(self, state: State, open_crops: OpenCrops) -> None:
        histogram = Histogram("scores", "Scores of the kept boxes", "Score", "Kept boxes")
        super().__init__(state, open_crops, histogram, "Click a bar to see its boxes.")

    def draw(self, findings: Findings, label: int | None) -> None:
        outcome, settings = findings.outcome, findings.setup.settings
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

        self.open_crops(kind=KEPT, subset=Predicate(f"score {self._span(bar)}", holds))
