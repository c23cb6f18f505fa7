"""The metrics beside the image: the headline figures, and the PR curve."""

from collections.abc import Callable, Mapping
from operator import attrgetter, itemgetter
from typing import Any

import numpy as np
import pyqtgraph as pg
from PySide6.QtWidgets import QGridLayout

from nmsviewer.evaluation import Curve, Run
from nmsviewer.gui.panels.panel import Panel
from nmsviewer.gui.state.computations import METRICS, why_no_metrics
from nmsviewer.gui.state.fields import Computation
from nmsviewer.gui.state.snapshot import Snapshot
from nmsviewer.gui.state.store import State
from nmsviewer.gui.text import tooltip
from nmsviewer.gui.theme import faded
from nmsviewer.gui.widgets import ui
from nmsviewer.gui.widgets.plot import Plot
from nmsviewer.model import Array, Goal
from nmsviewer.model.text import format_threshold, pluralize
from nmsviewer.present.looks import Theme
from nmsviewer.present.sentences import describe_scored, standing_of
from nmsviewer.present.tables import format_cell, metric_title

_QUARTERS = [[(value, f"{value:g}") for value in (0, 0.25, 0.5, 0.75, 1)]]
_NONE: Array = np.zeros(0)


def _steps(x: Array, y: Array) -> tuple[Array, Array]:
    """Return a staircase from x = 0, on which each y holds up to its x."""
    return np.repeat(np.append(0, x), 2)[1:-1], np.repeat(y, 2)


class _PrecisionRecall:
    """The lines of one set of settings."""

    def __init__(self, plot: Plot) -> None:
        self._beyond, self._raw, self._interpolated = (plot.add_curve() for _ in range(3))
        self._point = pg.ScatterPlotItem(size=10, pxMode=True, useCache=False, antialias=True)
        plot.addItem(self._point)

    def paint_in(self, colour: str, theme: Theme, symbol: str) -> None:
        self._beyond.setPen(faded(colour, 0.35), width=2)
        self._raw.setPen(faded(theme.muted, 0.8), width=1)
        self._interpolated.setPen(colour, width=2)
        self._style = {"brush": colour, "pen": pg.mkPen(theme.window, width=1.5), "symbol": symbol}

    def draw(self, curve: Curve | None, score: float, point: tuple[float, float] | None) -> None:
        recall, raw, envelope, scores = (
            (curve.recall, curve.precision, curve.envelope, curve.scores) if curve else [_NONE] * 4
        )
        x, y = _steps(recall, envelope)
        cut = 2 * int(np.count_nonzero(scores > np.float32(score)))
        self._raw.setData(recall, raw)
        self._interpolated.setData(x[:cut], y[:cut])
        self._beyond.setData(x[max(cut - 1, 0) :], y[max(cut - 1, 0) :])
        self._point.setData(pos=[point] if point else [], **self._style)


class PrecisionRecallPlot(Plot):
    """The PR curves of the `current` and the `baseline` settings, faint past the threshold."""

    def __init__(self) -> None:
        super().__init__("pr curve", "Precision against recall", "Recall", "Precision")
        self.baseline, self.current = _PrecisionRecall(self), _PrecisionRecall(self)
        self.setRange(xRange=(0, 1.02), yRange=(0, 1.04), padding=0)
        for side in ("left", "bottom"):
            self.getAxis(side).setTicks(_QUARTERS)

    def set_theme(self, theme: Theme) -> None:
        """Take a theme's colours."""
        super().set_theme(theme)
        self.current.paint_in(theme.accent, theme, "o")
        self.baseline.paint_in(theme.second, theme, "s")


_TILES = {
    "precision": "Precision: the share of the kept boxes that are right. TP / (TP + FP).",
    "recall": "Recall: the share of the objects that are found. TP / (TP + FN).",
    "F1": "F1 is high only if precision and recall both are: it is their harmonic mean.",
    "accuracy": "TP / (TP + FP + FN)",
    "AP": "Average precision: the area under the curve of precision against recall, as papers "
    "report it. mAP is its mean over the classes, and the numbers after @ are the match IoUs.",
}
_HEADLINE = ("counts", "precision", "recall", "F1", "AP")
_COVERS = (
    "What the figures cover. A kept box finds an object if their IoU, the area that they share "
    "over the area of both, reaches the match IoU."
)
_COUNTS = (
    "A true positive (TP) is a kept box that found an object, and a false positive (FP) one that "
    "found none. A false negative (FN) is an object that was missed. An ignored box lies on a "
    "crowd region or a difficult object, and counts neither way."
)
_CURVE = (
    "Precision against recall, as the score threshold falls from left to right. The dot is at the "
    "threshold in force. The thin line is the raw precision, and the bold one its interpolation."
)


_STANDING = Computation(
    lambda now: standing_of(now.runs_in_scope["B"], now.goal),
    attrgetter("runs_in_scope", "goal"),
    subject=attrgetter("loaded", "goal"),
    when=lambda now: now.goal != Goal() and now.scope.truth is not None and not now.scene,
    quiet=True,
    delay=60,
)


class MetricTiles(Panel):
    """Shows the headline metrics and, while comparing, how B's differ from A's."""

    def __init__(self, state: State, margin: int = 0) -> None:
        super().__init__(state)
        self._grid = grid = QGridLayout()
        grid.setSpacing(0)
        self._titles = {name: ui.label(metric_title(name), "muted") for name in _TILES}
        self._values = {name: ui.ElidedLabel(name, "metric") for name in _TILES}
        self._changes = {name: ui.ElidedLabel(f"{name} change") for name in _TILES}
        for index, (name, tip) in enumerate(_TILES.items()):
            tile = (self._titles[name], self._values[name], self._changes[name])
            for line, widget in enumerate(tile):
                widget.setToolTip(tooltip(tip))
                grid.addWidget(widget, line, index)
        self._covers = ui.ElidedLabel("coverage", "heading")
        self._kept, self._objects = (ui.label(wrap=True, name=n) for n in ("counts", "objects"))
        self._covers.setToolTip(tooltip(_COVERS))
        for label in (self._kept, self._objects):
            label.setToolTip(tooltip(_COUNTS))
        self._scored = ui.label(role="muted", wrap=True, name="scored")
        self._described: object = None
        self._heading = ""
        self._standing = ui.label(wrap=True, name="standing")
        lines = self._standing, self._kept, self._objects, self._scored
        self.setLayout(ui.column(self._covers, grid, *lines, margin=margin, spacing=2))
        shown_for = "scope", "draft", "workspace"
        self.follow(self._show, METRICS, METRICS.status, *shown_for)
        self.follow(self._show_standing, _STANDING)

    def _show(self, now: Snapshot) -> None:
        self.setEnabled(not now[METRICS.status].stale)
        result = now[METRICS] or {}
        scoring = result["B"].scoring if result else now.scoring_in_force
        covers = f"{now.coverage}, match IoU {format_threshold(scoring.match_iou)}"
        self._covers.setText(f"B: {covers}" if now.baseline else covers[0].upper() + covers[1:])
        self._titles["AP"].setText(metric_title("AP", scoring, mean=now.class_filter is None))
        by_side = {side: run.evaluation.metrics for side, run in result.items()}
        metrics, baseline = by_side.get("B", {}), by_side.get("A", {})
        shown = lesson.shown_metrics if (lesson := now.as_lesson) else _HEADLINE
        for column, name in enumerate(_TILES):
            self._grid.setColumnStretch(
                column, 0 if name not in shown else 3 if name == "AP" else 2
            )
            self._titles[name].setVisible(name in shown)
            self._values[name].setVisible(name in shown)
            self._values[name].setText(format_cell(metrics.get(name)))
            self._show_change(self._changes[name], metrics.get(name), baseline.get(name))
            self._changes[name].setVisible(bool(baseline) and name in shown)
        kept, objects = _counts(metrics, baseline) if result else (" ", "")
        self._kept.setText(kept)
        self._objects.setText(objects)
        for line in (self._kept, self._objects):
            line.setVisible("counts" in shown)
        self._scored.setText(self._what_was_scored(now) if result else why_no_metrics(now))
        self._scored.setVisible(now.scene is None)

    def _show_standing(self, now: Snapshot) -> None:
        text, is_met = now[_STANDING] or ("", True)
        self._standing.setText(text)
        self._standing.setVisible(bool(text))
        ui.set_role(self._standing, "" if not now.goal.limits else "good" if is_met else "bad")

    def _what_was_scored(self, now: Snapshot) -> str:
        """Return the heading of `eval`. It reads all the truth, so a drag reuses the last one."""
        asked = now.dataset, now.settings.method, now.scoring_in_force
        if asked != self._described:
            self._described = asked
            self._heading = describe_scored(Run(now.loaded, now.settings, now.scoring_in_force))
        dataset, how = now.loaded, self._heading.partition("; ")[2]
        left_out = (
            dataset.where or dataset.unlabelled or dataset.not_run or now.settings.only_classes
        )
        # The line above the metrics says what they cover, but not what is left out.
        if left_out and now.all_images:
            return self._heading.removeprefix(f"{pluralize(len(dataset), 'image')}, ")
        return how[:1].upper() + how[1:]

    @staticmethod
    def _show_change(line: ui.ElidedLabel, new: float | None, old: float | None) -> None:
        change = None if new is None or old is None else round(new - old, 3)
        line.setText("" if change is None else f"{change:+.3f}" if change else "as A")
        ui.set_role(line, "muted" if not change else "good" if change > 0 else "bad")


def _counts(metrics: Mapping[str, Any], baseline: Mapping[str, Any]) -> tuple[str, str]:
    """Return the kept boxes and the objects as sums, each term with any change from A."""

    def term(title: str, count: Callable[[Mapping[str, Any]], int]) -> str:
        change = int(count(metrics) - count(baseline)) if baseline else 0
        text = f"{title} {int(count(metrics)):,}" + (f" ({change:+,})" if change else "")
        return text.replace(" ", "\N{NO-BREAK SPACE}")

    tp, fp, fn = (term(name.upper(), itemgetter(name)) for name in ("tp", "fp", "fn"))
    ignored = term("ignored", lambda of: of["kept"] - of["tp"] - of["fp"])
    return (
        f"Kept {int(metrics['kept']):,} = {tp} + {fp} + {ignored}",
        f"Ground truth {int(metrics['tp'] + metrics['fn']):,} = {tp} + {fn}",
    )


class Curves(Panel):
    """The PR curve and, while comparing, that of A too."""

    def __init__(self, state: State) -> None:
        super().__init__(state)
        self._curve = PrecisionRecallPlot()
        self.setToolTip(tooltip(_CURVE))
        self._curve.setMaximumHeight(ui.font_scaled(320))
        self.setLayout(ui.column((self._curve, 1000), ui.STRETCH))
        state.watch(lambda now: self._curve.set_theme(now.theme), "theme")
        self.follow(self._draw, METRICS, "theme")
        self.follow(self._fade, METRICS.status)

    def _fade(self, now: Snapshot) -> None:
        self._curve.plotItem.setOpacity(0.45 if now[METRICS.status].stale else 1)

    def _draw(self, now: Snapshot) -> None:
        result, label = now[METRICS] or {}, now.class_filter
        for side, line in (("A", self._curve.baseline), ("B", self._curve.current)):
            curve, point, score = None, None, now.settings.score
            if run := result.get(side):
                curve, point = run.ranked.curve(), _point(run)
                class_id = None if label is None else run.dataset.classes.ids[label]
                score = run.settings.class_score.get(class_id, run.settings.score)
            line.draw(curve, score, point)


def _point(run: Run) -> tuple[float, float] | None:
    metrics = run.evaluation.metrics
    point = metrics["recall"], metrics["precision"]
    return None if None in point else point
