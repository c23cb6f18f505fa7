"""The headline metrics, and what they cover."""

from collections.abc import Callable, Mapping
from operator import itemgetter
from typing import Any

import numpy as np
from PySide6.QtWidgets import QGridLayout

from nmsviewer.evaluation import Evaluation
from nmsviewer.gui.panels.panel import Panel
from nmsviewer.gui.state.snapshot import Snapshot
from nmsviewer.gui.state.store import State
from nmsviewer.gui.text import ap_title, format_metric, format_threshold, tooltip
from nmsviewer.gui.widgets import ui
from nmsviewer.io.scenes import METRICS
from nmsviewer.present.sentences import describe_scored

_NO_TRUTH = "Metrics need ground truth."
_TILES = {
    "precision": ("Precision", "TP / (TP + FP): the share of the kept boxes that are right."),
    "recall": ("Recall", "TP / (TP + FN): the share of the ground truth that is found."),
    "F1": ("F1", "The harmonic mean of precision and recall."),
    "accuracy": ("Accuracy", "TP / (TP + FP + FN)"),
    "AP": ("AP", "Average precision: the area under the PR curve, as papers report it."),
}


def metrics_of(evaluation: Evaluation, label: int | None) -> Mapping[str, Any]:
    """Return the metrics of one class or, with None, of all. Undefined ones are None."""
    if label is None:
        return evaluation.metrics
    values = {name: of_class[label].item() for name, of_class in evaluation.per_class.items()}
    return {name: None if np.isnan(value) else value for name, value in values.items()}


def why_no_metrics(now: Snapshot) -> str:
    """Return what to say in place of the metrics, if anything."""
    if now.dataset.truth is None:
        return _NO_TRUTH
    return "Working it out…" if now.stale else ""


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
        self.follow(self._show, "metrics", "class_filter", "stale", "scope", "draft", "workspace")

    def _show(self, now: Snapshot) -> None:
        self.setEnabled(not now.stale)
        result, chosen = now.metrics, now.class_filter
        scoring = result.scoring if result else now.scoring_in_force
        covers = f"{now.coverage}, match IoU {format_threshold(scoring.match_iou)}"
        self._covers.setText(covers[0].upper() + covers[1:])
        self._titles["AP"].setText(ap_title(scoring, mean=chosen is None))
        metrics = metrics_of(result.report.evaluation, chosen) if result else {}
        pinned = metrics_of(result.pinned.evaluation, chosen) if result and result.pinned else {}
        shown = lesson.shown_metrics if (lesson := now.as_lesson) else METRICS
        for column, name in enumerate(_TILES):
            self._grid.setColumnStretch(column, (3 if name == "AP" else 2) * (name in shown))
            self._titles[name].setVisible(name in shown)
            self._values[name].setVisible(name in shown)
            self._values[name].setText(format_metric(metrics.get(name)))
            self._show_change(self._changes[name], metrics.get(name), pinned.get(name))
            self._changes[name].setVisible(bool(pinned) and name in shown)
        kept, objects = _counts(metrics, pinned) if result else (" ", "")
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
            self._heading = describe_scored(now.loaded, now.settings, now.scoring_in_force)
        dataset, how = now.loaded, self._heading.partition("; ")[2]
        left_out = dataset.unlabelled or dataset.not_run or now.settings.only_classes
        # With nothing left out, the line above the metrics has said what they cover.
        return self._heading if left_out and now.all_images else how[:1].upper() + how[1:]

    @staticmethod
    def _show_change(line: ui.ElidedLabel, new: float | None, old: float | None) -> None:
        change = None if new is None or old is None else round(new - old, 3)
        line.setText("" if change is None else f"{change:+.3f}" if change else "as A")
        ui.set_role(line, "muted" if not change else "good" if change > 0 else "bad")


def _counts(metrics: Mapping[str, Any], pinned: Mapping[str, Any]) -> tuple[str, str]:
    """Return the kept boxes and the objects as sums, each term with any change from A."""

    def term(title: str, count: Callable[[Mapping[str, Any]], int]) -> str:
        change = int(count(metrics) - count(pinned)) if pinned else 0
        return f"{title} {int(count(metrics)):,}" + (f" ({change:+,})" if change else "")

    tp, fp, fn = (term(name.upper(), itemgetter(name)) for name in ("tp", "fp", "fn"))
    ignored = term("ignored", lambda of: of["kept"] - of["tp"] - of["fp"])
    return (
        f"Kept {int(metrics['kept']):,} = {tp} + {fp} + {ignored}",
        f"Ground truth {int(metrics['tp'] + metrics['fn']):,} = {tp} + {fn}",
    )
