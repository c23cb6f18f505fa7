"""The goal, the search for the thresholds that best meet it, and what the search found."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import partial
from operator import attrgetter
from typing import Any

import numpy as np
from PySide6.QtWidgets import QWidget

from nmsviewer.deploy import TARGETS
from nmsviewer.deploy.tuning import tune_for
from nmsviewer.gui.panels.notices import AdviceButtons
from nmsviewer.gui.panels.panel import Panel
from nmsviewer.gui.state.fields import Field, on_request
from nmsviewer.gui.state.snapshot import SETTINGS_OF, Snapshot
from nmsviewer.gui.state.store import State
from nmsviewer.gui.text import worded
from nmsviewer.gui.tune.one_class import caveat, goal_of, narrowed, not_exported
from nmsviewer.gui.widgets import ui
from nmsviewer.gui.widgets.numbers import NumberBox
from nmsviewer.gui.widgets.table import TableView, ViewColumn
from nmsviewer.model import Goal, Notice, Settings
from nmsviewer.model.goal import CONFIDENCE
from nmsviewer.present.sentences import setting_title
from nmsviewer.present.tables import format_cell, metric_title
from nmsviewer.tuning.tune import Tuning
from nmsviewer.tuning.verdict import NO_CONFIDENCE

_METRICS, _COUNTS = ("precision", "recall", "F1"), ("count_error", "count_bias")
_MOST_CLASSES = 8


def _failure(tuning: Tuning) -> str:
    cause = tuning.sentences[0]
    if tuning.advice == NO_CONFIDENCE:
        return f"{cause} To hold the floor on these images only, clear “On new images too”."
    return worded(Notice(cause, code="floor", advice=tuning.advice))


class TuningResult(QWidget):
    """Shows the tuning of B, or of A and B. A floor that failed comes first."""

    def __init__(self) -> None:
        super().__init__()
        self._verdict = ui.label(wrap=True, name="verdict")
        self._table = TableView("before and after", "Before and after tuning", sortable=False)
        self._classes = TableView("class thresholds", "Thresholds by class")
        self._evidence = ui.label(role="muted", wrap=True, name="tuning")
        parts = self._table, self._classes, self._evidence
        self.setLayout(ui.column(self._verdict, *parts))

    def show_tunings(self, before: Snapshot, tunings: Mapping[str, Tuning]) -> None:
        """Show the tunings, by the letter of their side, that began from `before`."""
        prefix = {side: f"{side}: " if before.baseline else "" for side in tunings}
        failures = [prefix[side] + _failure(one) for side, one in tunings.items() if not one.met]
        unchanged = "Nothing" if len(failures) == len(tunings) else "Only the other side"
        missed = "\n".join([*failures, f"{unchanged} was changed."])
        tuned = f"Tuned for {tunings['B'].goal}, on {before.coverage}."
        self._verdict.setText(missed if failures else tuned)
        ui.set_role(self._verdict, "bad" if failures else "heading")
        self._fill_table(tunings)
        self._fill_classes(before, tunings, prefix)
        # The tables say what the sentence on the choice does.
        lines = [
            prefix[k] + s
            for k, one in tunings.items()
            for s in (*map(worded, one.notices), *one.details)
        ]
        self._evidence.setText("\n\n".join(filter(None, [*lines, caveat(before)])))

    def _fill_table(self, tunings: Mapping[str, Tuning]) -> None:
        names = [*dict.fromkeys(k for one in tunings.values() for k in one.settings.parameters)]
        metrics = _METRICS + _COUNTS if tunings["B"].goal.count else _METRICS
        named = [{setting_title(name, one.settings) for one in tunings.values()} for name in names]
        titles = [
            *(own.pop() if len(own) == 1 else "NMS overlap" for own in named),
            *map(metric_title, metrics),
        ]

        def column(title: str, settings: Settings, values: Mapping[str, Any]) -> ViewColumn:
            thresholds = (format_cell(settings.parameters.get(k), "threshold") for k in names)
            cells = [*thresholds, *(format_cell(values[name]) for name in metrics)]
            return ViewColumn(title, np.array(cells), "ratio", "00.000")

        columns = [ViewColumn("", np.array(titles))]
        for side, tuning in tunings.items():
            old, new = "Before", "After" if tuning.met else "Nearest"
            if len(tunings) > 1:
                old, new = f"{side} was", f"{side} now" if tuning.met else f"{side} near"
            columns += [
                column(old, tuning.start, tuning.before),
                column(new, tuning.settings, tuning.metrics),
            ]
        self._table.fill(*columns)
        self._table.fit_rows(len(titles))

    def _fill_classes(
        self, before: Snapshot, tunings: Mapping[str, Tuning], prefix: Mapping[str, str]
    ) -> None:
        classes, names, rows = before.dataset.classes, [], []
        for side, tuning in tunings.items():
            settings, metrics = tuning.settings, tuning.per_class
            for label in np.argsort(-metrics["objects"], kind="stable"):
                id = classes.ids[label]
                is_shown = before.class_filter in (None, label)
                if is_shown and tuning.met and id in settings.class_score:
                    score = settings.class_score[id]
                    names.append(prefix[side] + classes.names[label])
                    rows.append((score, metrics["precision"][label], metrics["recall"][label]))
        score, precision, recall = np.reshape(rows, (-1, 3)).T
        self._classes.fill(
            ViewColumn("Class", np.array(names, object)),
            ViewColumn("Score", score, "threshold"),
            ViewColumn("Precision", precision, "ratio"),
            ViewColumn("Recall", recall, "ratio"),
        )
        self._classes.fit_rows(min(len(rows), _MOST_CLASSES))
        self._classes.setVisible(bool(rows))


_AIMS = {
    "Best F1": (False, None),
    "Best recall, with precision at least": (False, "precision"),
    "Best precision, with recall at least": (False, "recall"),
    "Least count error": (True, None),
    "Least count error, precision at least": (True, "precision"),
    "Least count error, recall at least": (True, "recall"),
}
"""Each aim's `Goal.count`, and the metric that has a floor."""


class GoalForm(Panel):
    """Edits the goal. An option appears only where it applies."""

    def __init__(self, state: State) -> None:
        super().__init__(state)
        edit, aims = self._edit, {title: title for title in _AIMS}
        self._aim = ui.ComboBox("goal", "Goal", "What to tune for.", aims, edit)
        self._floor = NumberBox("floor", "Floor", "The least that is acceptable.", edit)
        self._floor.show_value(0.9)
        tip = "Leave a margin, so that the floor also holds on new images of the same kind."
        self._sure = ui.CheckBox(
            "hold on new images", "On new images too, with confidence", tip, edit
        )
        self._confidence = NumberBox("confidence", "Confidence", tip)
        self._confidence.setRange(0.5, 0.9999)
        self._sure.show_value(True)
        self._confidence.show_value(CONFIDENCE)
        self._confidence.valueChanged.connect(edit)
        tip = "A pooled floor lets a common class hide a bad one."
        self._each_class = ui.CheckBox(
            "each class", "In every class, and not only pooled", tip, edit
        )
        tip = "Give each common class its own score threshold. This overfits small sets."
        self._per_class = ui.CheckBox("tune per class", "Score thresholds by class", tip, edit)
        targets = {None: "For any stack"} | {k: f"For {one.title}" for k, one in TARGETS.items()}
        tip = "Search only the settings that this stack's exported code can run."
        self._target = ui.ComboBox("tune for", "Export target", tip, targets, edit)
        rows = ui.row((self._aim, 1), self._floor), ui.row((self._sure, 1), self._confidence)
        self.setLayout(ui.column(*rows, self._each_class, self._per_class, self._target))
        state.watch(self._show, "goal", "dataset", "class_filter")

    def _edit(self, _: object) -> None:
        count, held = _AIMS[self._aim.currentText()]
        goal: dict[str, Any] = {"count": count, "for_": self._target.currentData()}
        goal["per_class"] = self._per_class.isChecked() and not count
        if held:
            goal[f"min_{held}"] = self._floor.value()
            goal["confidence"] = self._confidence.value() if self._sure.isChecked() else None
            goal["each_class"] = self._each_class.isChecked() and not count
        self.state.set(goal=Goal(**goal))

    def _show(self, now: Snapshot) -> None:
        goal, has_floor = now.goal, bool(now.goal.limits)
        held = next((limit.metric for limit in goal.limits if limit.is_floor), None)
        self._aim.show_value(next(k for k, v in _AIMS.items() if v == (goal.count, held)))
        if has_floor:
            self._floor.show_value(goal.limits[0].value)
            self._sure.show_value(goal.confidence is not None)
        if goal.confidence:
            self._confidence.show_value(goal.confidence)
        self._target.show_value(goal.for_)
        self._each_class.show_value(goal.each_class)
        self._per_class.show_value(goal.per_class)
        for part in (self._floor, self._sure, self._confidence):
            part.setVisible(has_floor)
        self._confidence.setEnabled(goal.confidence is not None)
        several = len(now.settings.only_classes or now.dataset.classes) > 1
        by_class = several and now.class_filter is None and not goal.count
        self._each_class.setVisible(goal.each_class or (by_class and has_floor))
        self._per_class.setVisible(goal.per_class or by_class)
        for box in (self._each_class, self._per_class):
            box.setEnabled(now.class_filter is None)


@dataclass(frozen=True, eq=False)
class _Press:
    """One press of Tune, for the sides "B" or "AB". Pressing again searches again."""

    sides: str


_PRESS = Field[_Press | None](None, attrgetter("scope", "scoring", "class_filter", "goal"))


def _tune(now: Snapshot) -> tuple[Snapshot, dict[str, Tuning]]:
    """Return the snapshot that the search began from, and each side's tuning."""
    press = now[_PRESS]
    assert press
    return now, {side: tune_for(narrowed(now, side), goal_of(now)) for side in press.sides}


_TUNINGS = on_request(_tune, _PRESS, "Tuning")


class GoalPanel(Panel):
    """The goal, the buttons that tune for it, and the result."""

    def __init__(self, state: State) -> None:
        super().__init__(state)
        self.setProperty("role", "strip")
        self._expected: tuple[Settings | None, ...] = ()
        """The settings of A and B that the search began from, or that it gave."""
        tip = "Search the thresholds, and apply the best. Undo takes it back."
        self._tune = ui.button("tune", "Tune", partial(self._start, "B"), tip, "primary")
        tip = "Give A and B each their own best thresholds."
        self._both = ui.button("tune both", "Tune Both", partial(self._start, "AB"), tip, "primary")
        self._notice = ui.label(role="bad", wrap=True, name="class menu note")
        self._advice = AdviceButtons(state)
        self._result = TuningResult()
        top = ui.row(ui.label("Goal", "heading"), ui.STRETCH, self._both, self._tune)
        parts = self._notice, self._advice, top, GoalForm(state), self._result
        self.setLayout(ui.column(*parts, ui.STRETCH, margin=10))
        state.watch(self._apply, _TUNINGS)  # also if the user has gone to another workspace
        self.follow(self._show_result, _TUNINGS)
        state.watch(self._age, "settings", "baseline")
        self.follow(self._warn, "settings", "class_filter")

    def _age(self, now: Snapshot) -> None:
        """Cancel a search that began from other settings, and grey out its result."""
        is_current = (now.baseline, now.settings) == self._expected
        if now[_TUNINGS.status].waiting and not is_current:
            self.state.set({_PRESS: None})
        self._result.setEnabled(is_current)
        self._both.setVisible(now.baseline is not None)
        self._tune.setText("Tune B" if now.baseline else "Tune")
        ui.set_role(self._tune, "" if now.baseline else "primary")

    def _warn(self, now: Snapshot) -> None:
        """Offer to leave out the classes that the menu hides."""
        notices = not_exported(now)
        self._notice.setText(" ".join(map(worded, notices)))
        self._notice.setVisible(bool(notices))
        self._advice.offer(notices)

    def _start(self, sides: str) -> None:
        self._expected = self.state.now.baseline, self.state.now.settings
        self.state.set({_PRESS: _Press(sides)})

    def _apply(self, now: Snapshot) -> None:
        """Apply the tunings that meet their floor."""
        if (found := now[_TUNINGS]) is None:
            return
        only = now.settings.only_classes
        met = {
            k: replace(one.settings, only_classes=only) for k, one in found[1].items() if one.met
        }
        self._expected = met.get("A", now.baseline), met.get("B", now.settings)
        self._result.setEnabled(True)
        self.state.edit(**{SETTINGS_OF[side]: settings for side, settings in met.items()})

    def _show_result(self, now: Snapshot) -> None:
        if found := now[_TUNINGS]:
            self._result.show_tunings(*found)
        self._result.setVisible(found is not None)
