"""The metrics beside the image: the headline figures, and the curves."""

from collections.abc import Callable, Mapping
from operator import itemgetter
from typing import Any

import numpy as np
import pyqtgraph as pg
from PySide6.QtCore import Qt
from PySide6.QtWidgets import QGridLayout

from nmsviewer.evaluation import Curve, Run
from nmsviewer.gui.panels.panel import Panel
from nmsviewer.gui.state.computations import METRICS, why_no_metrics
from nmsviewer.gui.state.snapshot import Snapshot
from nmsviewer.gui.state.store import State
from nmsviewer.gui.text import tooltip
from nmsviewer.gui.theme import faded
from nmsviewer.gui.widgets import ui
from nmsviewer.gui.widgets.plot import Plot
from nmsviewer.io import scenes
from nmsviewer.model import Array
from nmsviewer.model.text import format_threshold
from nmsviewer.present.looks import Theme
from nmsviewer.present.sentences import describe_scored
from nmsviewer.present.tables import format_cell, metric_title

_QUARTERS = [[(value, f"{value:g}") for value in (0, 0.25, 0.5, 0.75, 1)]]
_NONE: Array = np.zeros(0)


def _steps(x: Array, y: Array) -> tuple[Array, Array]:
    """Return a staircase from x = 0, on which each y holds up to its x."""
    return np.repeat(np.append(0, x), 2)[1:-1], np.repeat(y, 2)


def _key_html(entries: list[tuple[str, str, str]]) -> str:
    """Return a plot's key, from each entry's mark, text and colour."""
    span = '<span style="color: {2}">{0}&nbsp;{1}</span>'
    return " &nbsp; ".join(span.format(*entry) for entry in entries)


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
        self._key = self.add_key()
        self.setRange(xRange=(0, 1.02), yRange=(0, 1.04), padding=0)
        for side in ("left", "bottom"):
            self.getAxis(side).setTicks(_QUARTERS)

    def set_theme(self, theme: Theme) -> None:
        """Take a theme's colours."""
        super().set_theme(theme)
        self.current.paint_in(theme.accent, theme, "o")
        self.baseline.paint_in(theme.second, theme, "s")

    def show_key(self, comparing: bool) -> None:
        """Name the lines or, while comparing, the two sides."""
        theme = self.theme
        if comparing:
            entries = [("■", "A", theme.second), ("●", "B", theme.accent)]
        else:
            entries = [("━", "interpolated", theme.accent), ("●", "threshold", theme.accent)]
        entries.insert(1 + comparing, ("─", "raw", theme.muted))
        self._key.setText(_key_html(entries))


class ScorePlot(Plot):
    """Precision, recall and F1 against the score threshold."""

    def __init__(self) -> None:
        super().__init__("score curves", "Metrics against the score", "Score threshold", " ")
        self._lines = [self.add_curve() for _ in range(3)]
        self._threshold = pg.InfiniteLine()
        self.addItem(self._threshold)
        self._key = self.add_key()
        self.setYRange(0, 1.04, padding=0)
        self.getAxis("left").setTicks(_QUARTERS)

    def set_theme(self, theme: Theme) -> None:
        """Take a theme's colours."""
        super().set_theme(theme)
        looks = (
            ("╌", "precision", theme.second, Qt.PenStyle.DashLine),
            ("┈", "recall", theme.good, Qt.PenStyle.DotLine),
            ("━", "F1", theme.accent, Qt.PenStyle.SolidLine),
        )
        for line, (*_, colour, style) in zip(self._lines, looks, strict=True):
            line.setPen(colour, width=2, style=style)
        self._threshold.setPen(theme.muted)
        self._key.setText(_key_html([look[:3] for look in looks]))

    def draw(self, curve: Curve | None, score: float) -> None:
        """Draw the three lines, and mark the threshold `score`."""
        scores = curve.scores.astype(float) if curve else _NONE
        low, high = scores.min(initial=0), scores.max(initial=1)
        metrics = (curve.precision, curve.recall, curve.f1) if curve else [_NONE] * 3
        # A threshold keeps the scores above it, so each point holds down to the next score.
        x = np.repeat(np.append(scores, low), 2)[1:-1]
        for line, values in zip(self._lines, metrics, strict=True):
            line.setData(x, np.repeat(values, 2))
        self.setXRange(low, high + 0.02 * (high - low), padding=0)
        self._threshold.setValue(score)


_TILES = {
    "precision": ("Precision", "TP / (TP + FP): the share of the kept boxes that are right."),
    "recall": ("Recall", "TP / (TP + FN): the share of the ground truth that is found."),
    "F1": ("F1", "The harmonic mean of precision and recall."),
    "accuracy": ("Accuracy", "TP / (TP + FP + FN)"),
    "AP": ("AP", "Average precision: the area under the PR curve, as papers report it."),
}


class MetricTiles(Panel):
    """Shows the headline metrics and, while comparing, how B's differ from A's."""

    def __init__(self, state: State) -> None:
        super().__init__(state)
        self._grid = grid = QGridLayout()
        grid.setSpacing(0)
        self._titles = {name: ui.label(title, "muted") for name, (title, _) in _TILES.items()}
        self._values = {name: ui.ElidedLabel(name, "metric") for name in _TILES}
        self._changes = {name: ui.ElidedLabel(f"{name} change") for name in _TILES}
        for index, (name, (_, tip)) in enumerate(_TILES.items()):
            tile = (self._titles[name], self._values[name], self._changes[name])
            for line, widget in enumerate(tile):
                widget.setToolTip(tooltip(tip))
                grid.addWidget(widget, line, index)
        self._covers = ui.ElidedLabel("coverage", "heading")
        self._kept, self._objects = ui.label(wrap=True, name="counts"), ui.ElidedLabel("objects")
        tip = (
            "An ignored box lies on a crowd region or a difficult object: it is neither TP nor FP."
        )
        self._kept.setToolTip(tooltip(tip))
        self._scored = ui.label(role="muted", wrap=True, name="scored")
        self._described: object = None
        self._heading = ""
        lines = self._kept, self._objects, self._scored
        self.setLayout(ui.column(self._covers, grid, *lines, margin=10, spacing=3))
        shown_for = "class_filter", "scope", "draft", "workspace"
        self.follow(self._show, METRICS, METRICS.status, *shown_for)

    def _show(self, now: Snapshot) -> None:
        self.setEnabled(not now[METRICS.status].stale)
        result, chosen = now[METRICS] or {}, now.class_filter
        scoring = result["B"].scoring if result else now.scoring_in_force
        covers = f"{now.coverage}, match IoU {format_threshold(scoring.match_iou)}"
        self._covers.setText(covers[0].upper() + covers[1:])
        self._titles["AP"].setText(metric_title("AP", scoring, mean=chosen is None))
        by_side = {side: run.evaluation.of_class(chosen) for side, run in result.items()}
        metrics, baseline = by_side.get("B", {}), by_side.get("A", {})
        shown = lesson.shown_metrics if (lesson := now.as_lesson) else scenes.METRICS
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

    def _what_was_scored(self, now: Snapshot) -> str:
        """Return the heading of `eval`. It reads all the truth, so a drag reuses the last one."""
        asked = now.dataset, now.settings.method, now.scoring_in_force
        if asked != self._described:
            self._described = asked
            self._heading = describe_scored(Run(now.loaded, now.settings, now.scoring_in_force))
        dataset, how = now.loaded, self._heading.partition("; ")[2]
        left_out = dataset.unlabelled or dataset.not_run or now.settings.only_classes
        # With nothing left out, the line above the metrics has said what they cover.
        return self._heading if left_out and now.all_images else how[:1].upper() + how[1:]

    @staticmethod
    def _show_change(line: ui.ElidedLabel, new: float | None, old: float | None) -> None:
        change = None if new is None or old is None else round(new - old, 3)
        line.setText("" if change is None else f"{change:+.3f}" if change else "as A")
        ui.set_role(line, "muted" if not change else "good" if change > 0 else "bad")


def _counts(metrics: Mapping[str, Any], baseline: Mapping[str, Any]) -> tuple[str, str]:
    """Return the kept boxes and the objects as sums, each term with any change from A."""

    def term(title: str, count: Callable[[Mapping[str, Any]], int]) -> str:
        change = int(count(metrics) - count(baseline)) if baseline else 0
        return f"{title} {int(count(metrics)):,}" + (f" ({change:+,})" if change else "")

    tp, fp, fn = (term(name.upper(), itemgetter(name)) for name in ("tp", "fp", "fn"))
    ignored = term("ignored", lambda of: of["kept"] - of["tp"] - of["fp"])
    return (
        f"Kept {int(metrics['kept']):,} = {tp} + {fp} + {ignored}",
        f"Ground truth {int(metrics['tp'] + metrics['fn']):,} = {tp} + {fn}",
    )


class Curves(Panel):
    """The PR curve above the metrics by score. While comparing, it draws A's PR curve too."""

    def __init__(self, state: State) -> None:
        super().__init__(state)
        self._curve, self._by_score = PrecisionRecallPlot(), ScorePlot()
        self.setLayout(ui.column((self._curve, 3), (self._by_score, 2), margin=10))
        state.watch(self._restyle, "theme")
        self.follow(self._draw, METRICS, "class_filter", "theme")
        self.follow(self._fade, METRICS.status)

    def _restyle(self, now: Snapshot) -> None:
        self._curve.set_theme(now.theme)
        self._by_score.set_theme(now.theme)

    def _fade(self, now: Snapshot) -> None:
        for plot in (self._curve, self._by_score):
            plot.plotItem.setOpacity(0.45 if now[METRICS.status].stale else 1)

    def _draw(self, now: Snapshot) -> None:
        result, label = now[METRICS] or {}, now.class_filter
        for side, line in (("A", self._curve.baseline), ("B", self._curve.current)):
            curve, point, score = None, None, now.settings.score
            if run := result.get(side):
                curve, point = run.ranked.curve(label), _point(run, label)
                class_id = None if label is None else run.dataset.classes.ids[label]
                score = run.settings.class_score.get(class_id, run.settings.score)
            line.draw(curve, score, point)
            if side == "B":
                self._by_score.draw(curve, score)
        self._curve.show_key(comparing="A" in result)


def _point(run: Run, label: int | None) -> tuple[float, float] | None:
    metrics = run.evaluation.of_class(label)
    point = metrics["recall"], metrics["precision"]
    return None if None in point else point
