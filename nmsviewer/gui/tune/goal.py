"""The goal: the form that edits it, the search for its thresholds, and what that found."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial
from operator import attrgetter
from typing import Any

import numpy as np
from PySide6.QtCore import Qt
from PySide6.QtWidgets import QWidget

from nmsviewer.deploy import TARGETS
from nmsviewer.deploy.tuning import tune_for
from nmsviewer.gui.panels.panel import Panel
from nmsviewer.gui.state.fields import Field, on_request
from nmsviewer.gui.state.snapshot import SETTINGS_OF, Snapshot
from nmsviewer.gui.state.store import State
from nmsviewer.gui.text import worded
from nmsviewer.gui.tune.tables import TAG, tag_on_show
from nmsviewer.gui.widgets import ui
from nmsviewer.gui.widgets.numbers import NumberBox
from nmsviewer.gui.widgets.table import TableView, ViewColumn
from nmsviewer.model import OPTIONS, Goal, Notice, Settings
from nmsviewer.model.goal import CONFIDENCE, LIMITS
from nmsviewer.model.slices import only_in
from nmsviewer.present.sentences import setting_title
from nmsviewer.present.tables import format_cell, metric_title
from nmsviewer.tuning.tune import Tuning
from nmsviewer.tuning.verdict import NO_CONFIDENCE

_AIMS = {
    None: "Best F1",
    "min_precision": "Precision at least",
    "min_recall": "Recall at least",
    "max_fp_per_image": "FP per image at most",
    "max_fp_per_hour": "FP per hour at most",
    "miss_cost": "Least cost; a miss is worth",
    "count": "Least count error",
}
"""The field of `Goal` that each entry of the menu sets."""
_FIRST_VALUES = {
    "min_precision": 0.9,
    "min_recall": 0.9,
    "max_fp_per_image": 1,
    "max_fp_per_hour": 100,
    "miss_cost": 3,
}
_LARGEST = 1e9


def _number_box(name: str, title: str, changed: ui.Changed) -> NumberBox:
    box = NumberBox(title, _AIMS[name], OPTIONS[name].help)
    box.setRange(0.001 if name == "miss_cost" else 0, 1 if name.startswith("min") else _LARGEST)
    box.show_value(_FIRST_VALUES[name])
    box.valueChanged.connect(changed)
    return box


class GoalForm(Panel):
    """A menu of aims, any further limits, and the options that apply to them."""

    def __init__(self, state: State) -> None:
        super().__init__(state)
        edit = self._edit
        self._aim = ui.ComboBox("goal", "Goal", "What to tune for.", _AIMS, self._start_anew)
        # A choice with the mouse is followed by typing its number. Arrow keys stay in the menu.
        once = Qt.ConnectionType.SingleShotConnection
        self._aim.view().pressed.connect(
            lambda: self._aim.activated.connect(self._type_value, once)
        )
        self._values = {name: _number_box(name, "floor", edit) for name in _FIRST_VALUES}
        self._limits = {name: _number_box(name, name, edit) for name in LIMITS}
        self._also = {
            name: ui.CheckBox(f"also {name}", f"And {_in_line(name)}", "Limits combine.", edit)
            for name in LIMITS
        }
        tip = "Leave a margin, so that the floor also holds on new images of the same kind."
        self._sure = ui.CheckBox(
            "hold on new images", "On new images too, with confidence", tip, edit
        )
        self._confidence = NumberBox("confidence", "Confidence", tip)
        self._confidence.setRange(0.5, 0.9999)
        self._sure.show_value(True)
        self._confidence.show_value(CONFIDENCE)
        self._confidence.valueChanged.connect(edit)
        tip = "A pooled floor lets a common camera hide a bad one."
        self._each_slice = ui.CheckBox("each slice", "In every slice", tip, self._slice)
        tip = "A pooled floor lets a common class hide a bad one."
        self._each_class = ui.CheckBox(
            "each class", "In every class, and not only pooled", tip, edit
        )
        tip = "Give each common class its own score threshold. This overfits small sets."
        self._per_class = ui.CheckBox("tune per class", "Score thresholds by class", tip, edit)
        targets = {None: "For any stack"} | {k: f"For {one.title}" for k, one in TARGETS.items()}
        tip = "Search only the settings that this stack's exported code can run."
        self._target = ui.ComboBox("tune for", "Export target", tip, targets, edit)
        self._in_words = ui.Note("goal in words")
        rows = [ui.row((self._aim, 1), *self._values.values())]
        rows += [ui.row((self._also[name], 1), self._limits[name]) for name in LIMITS]
        rows += [ui.row((self._sure, 1), self._confidence)]
        options = self._each_slice, self._each_class, self._per_class, self._target
        self.setLayout(ui.column(*rows, *options, self._in_words, spacing=4))
        state.watch(self._show, "goal", "dataset", "scoring", TAG)

    def _slice(self, is_on: bool) -> None:
        self.state.adjust_scoring(by=tag_on_show(self.state.now) if is_on else None)

    def _start_anew(self, aim: str | None) -> None:
        for box in self._also.values():
            box.show_value(False)
        self._edit(aim)

    def _type_value(self) -> None:
        if box := self._values.get(self._aim.value):
            box.setFocus(Qt.FocusReason.TabFocusReason)

    def _edit(self, _: object) -> None:
        aim = self._aim.value
        goal: dict[str, Any] = {"count": aim == "count", "for_": self._target.value}
        goal["per_class"] = self._per_class.isChecked() and aim != "count"
        goal |= {k: box.value() for k, box in self._limits.items() if self._also[k].isChecked()}
        if aim in self._values:
            goal[aim] = self._values[aim].value()
        if goal.keys() & LIMITS:
            goal["confidence"] = self._confidence.value() if self._sure.isChecked() else None
            goal["each_class"] = self._each_class.isChecked() and aim != "count"
        self.state.set(goal=Goal(**goal))
        self._show(self.state.now)

    def _show(self, now: Snapshot) -> None:
        goal, has_floor = now.goal, bool(now.goal.limits)
        is_timed = bool(now.dataset.frame_rate) or goal.max_fp_per_hour is not None
        aim = _aim_of(goal, self._aim.value)
        self._aim.offer({k: v for k, v in _AIMS.items() if is_timed or k != "max_fp_per_hour"})
        self._aim.show_value(aim)
        for name, box in self._values.items():
            box.setVisible(name == aim)
            if name == aim:
                box.show_value(getattr(goal, name))
        for name, box in self._limits.items():
            value = None if name == aim else getattr(goal, name)
            self._also[name].setVisible(aim not in (None, name) and self._aim.findData(name) >= 0)
            self._also[name].show_value(value is not None)
            box.setVisible(value is not None)
            box.show_value(box.value() if value is None else value)
        if has_floor:
            self._sure.show_value(goal.confidence is not None)
        if goal.confidence:
            self._confidence.show_value(goal.confidence)
        self._target.show_value(goal.for_)
        self._each_class.show_value(goal.each_class)
        self._per_class.show_value(goal.per_class)
        for part in (self._sure, self._confidence):
            part.setVisible(has_floor)
        self._confidence.setEnabled(goal.confidence is not None)
        tag = (now.scoring.by or tag_on_show(now)) if has_floor else None
        self._each_slice.setVisible(tag is not None)
        self._each_slice.setText(f"In every {(tag or '').replace('&', '&&')}, and not only pooled")
        self._each_slice.show_value(now.scoring.by is not None)
        by_class = len(now.settings.only_classes or now.dataset.classes) > 1 and not goal.count
        self._each_class.setVisible(goal.each_class or (by_class and has_floor))
        self._per_class.setVisible(goal.per_class or by_class)
        self._in_words.say(f"Tuning aims for {goal}." if aim else "", "muted")


def _in_line(name: str) -> str:
    title = _AIMS[name]
    return title if title.startswith("FP") else title.lower()


def _aim_of(goal: Goal, shown: str | None) -> str | None:
    """Return the entry of the menu for a goal. Of several limits, the one `shown` stays."""
    if goal.count or goal.miss_cost:
        return "count" if goal.count else "miss_cost"
    limited = [name for name in LIMITS if getattr(goal, name) is not None]
    return shown if shown in limited else next(iter(limited), None)


class GoalDialog(ui.Dialog):
    """The goal's form, for the workspaces other than Tune. It stays open."""

    def __init__(self, parent: QWidget, state: State) -> None:
        super().__init__(parent, "Goal", 380)
        self._state = state
        tune = ui.button("go to tune", "Go to Tune", self._go_to_tune, role="primary")
        self.set_parts(GoalForm(state), ui.STRETCH, action=tune)

    def _go_to_tune(self) -> None:
        self.close()
        self._state.leave_learn("tune")


_METRICS = ("precision", "recall", "F1")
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
        self._verdict = ui.Note("verdict")
        self._table = TableView("before and after", "Before and after tuning", sortable=False)
        self._classes = TableView("class thresholds", "Thresholds by class")
        self._evidence = ui.label(role="muted", wrap=True, name="tuning")
        self.setLayout(ui.column(self._verdict, self._table, self._classes, self._evidence))

    def show_tunings(self, before: Snapshot, tunings: Mapping[str, Tuning]) -> None:
        """Show each side's tuning. `before` is the snapshot that the search began from."""
        prefix = {side: f"{side}: " if before.baseline else "" for side in tunings}
        failures = [prefix[side] + _failure(one) for side, one in tunings.items() if not one.met]
        unchanged = "Nothing" if len(failures) == len(tunings) else "Only the other side"
        missed = "\n".join([*failures, f"{unchanged} was changed."])
        tuned = f"Tuned for {tunings['B'].goal}{only_in(before.loaded)}, on {before.coverage}."
        self._verdict.say(missed if failures else tuned, "bad" if failures else "heading")
        self._fill_table(tunings)
        self._fill_classes(before, tunings, prefix)
        lines = [
            prefix[k] + s
            for k, one in tunings.items()
            for s in (*map(worded, one.notices), *one.details)
        ]
        self._evidence.setText("\n\n".join(lines))

    def _fill_table(self, tunings: Mapping[str, Tuning]) -> None:
        names = [*dict.fromkeys(k for one in tunings.values() for k in one.settings.parameters)]
        goal = tunings["B"].goal
        metrics = [*dict.fromkeys([*_METRICS, *goal.metrics, *["count_bias"] * goal.count])]
        named = [{setting_title(name, one.settings) for one in tunings.values()} for name in names]
        titles = [
            *(own.pop() if len(own) == 1 else "NMS overlap" for own in named),
            *map(metric_title, metrics),
        ]

        def column(title: str, settings: Settings, values: Mapping[str, Any]) -> ViewColumn:
            thresholds = (format_cell(settings.parameters.get(k), "threshold") for k in names)
            cells = [*thresholds, *(format_cell(values[name]) for name in metrics)]
            return ViewColumn(title, np.array(cells), "ratio", "00.000")

        columns = [ViewColumn.of_texts("", titles)]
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
                if tuning.met and id in settings.class_score:
                    score = settings.class_score[id]
                    names.append(prefix[side] + classes.names[label])
                    rows.append((score, metrics["precision"][label], metrics["recall"][label]))
        score, precision, recall = np.reshape(rows, (-1, 3)).T
        self._classes.fill(
            ViewColumn.of_texts("Class", names),
            ViewColumn("Score", score, "threshold"),
            ViewColumn("Precision", precision, "ratio"),
            ViewColumn("Recall", recall, "ratio"),
        )
        self._classes.fit_rows(min(len(rows), _MOST_CLASSES))
        self._classes.setVisible(bool(rows))


@dataclass(frozen=True, eq=False)
class _Press:
    """One press of Tune, for the sides "B" or "AB". Pressing again searches again."""

    sides: str


_PRESS = Field[_Press | None](None, attrgetter("scope", "scoring", "goal"))


def _tune(now: Snapshot) -> tuple[Snapshot, dict[str, Tuning]]:
    """Return the snapshot that the search began from, and each side's tuning."""
    press = now[_PRESS]
    assert press
    return now, {side: tune_for(now.to_search(side), now.goal) for side in press.sides}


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
        self._result = TuningResult()
        top = ui.row(ui.label("Goal", "heading"), ui.STRETCH, self._both, self._tune)
        parts = top, GoalForm(state), self._result
        self.setLayout(ui.column(*parts, ui.STRETCH, margin=10))
        state.watch(self._apply, _TUNINGS)  # also if the user has gone to another workspace
        self.follow(self._show_result, _TUNINGS)
        state.watch(self._age, "settings", "baseline")

    def _age(self, now: Snapshot) -> None:
        """Cancel a search that began from other settings, and grey out its result."""
        is_current = (now.baseline, now.settings) == self._expected
        if now[_TUNINGS.status].waiting and not is_current:
            self.state.set({_PRESS: None})
        self._result.setEnabled(is_current)
        self._both.setVisible(now.baseline is not None)
        self._tune.setText("Tune B" if now.baseline else "Tune")
        ui.set_role(self._tune, "" if now.baseline else "primary")

    def _start(self, sides: str) -> None:
        self._expected = self.state.now.baseline, self.state.now.settings
        self.state.set({_PRESS: _Press(sides)})

    def _apply(self, now: Snapshot) -> None:
        """Apply the tunings that meet their floor."""
        if (found := now[_TUNINGS]) is None:
            return
        met = {side: one.settings for side, one in found[1].items() if one.met}
        self._expected = met.get("A", now.baseline), met.get("B", now.settings)
        self._result.setEnabled(True)
        self.state.edit(**{SETTINGS_OF[side]: settings for side, settings in met.items()})

    def _show_result(self, now: Snapshot) -> None:
        if found := now[_TUNINGS]:
            self._result.show_tunings(*found)
        self._result.setVisible(found is not None)
