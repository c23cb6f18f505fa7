"""The form that edits the goal, in Tune and in a dialog of its own."""

from typing import Any

from PySide6.QtWidgets import QWidget

from nmsviewer.deploy import TARGETS
from nmsviewer.gui.panels.panel import Panel
from nmsviewer.gui.state.snapshot import Snapshot
from nmsviewer.gui.state.store import State
from nmsviewer.gui.tune.slices import TAG, tag_on_show
from nmsviewer.gui.widgets import ui
from nmsviewer.gui.widgets.numbers import NumberBox
from nmsviewer.model import OPTIONS, Goal
from nmsviewer.model.goal import CONFIDENCE, LIMITS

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
        self._in_words = ui.label(role="muted", wrap=True, name="goal in words")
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

    def _edit(self, _: object) -> None:
        aim = self._aim.currentData()
        goal: dict[str, Any] = {"count": aim == "count", "for_": self._target.currentData()}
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
        aim = _aim_of(goal, self._aim.currentData())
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
        self._in_words.setText(f"Tuning aims for {goal}.")
        self._in_words.setVisible(aim is not None)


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
    """The form, for the workspaces that lack it. It stays open."""

    def __init__(self, parent: QWidget, state: State) -> None:
        super().__init__(parent, "Goal", 380)
        self._state = state
        tune = ui.button("go to tune", "Go to Tune", self._go_to_tune, role="primary")
        buttons = ui.row(tune, ui.STRETCH, ui.button("close", "Close", self.close))
        self.setLayout(ui.column(GoalForm(state), ui.STRETCH, buttons, margin=12))

    def _go_to_tune(self) -> None:
        self.close()
        self._state.leave_learn("tune")
