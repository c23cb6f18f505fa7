"""The goal, and the search for the thresholds that best meet it."""

from dataclasses import replace
from functools import partial
from typing import Any

from nmsviewer.deploy import TARGETS
from nmsviewer.deploy.tuning import tune_for
from nmsviewer.gui.panels.advice import AdviceButtons
from nmsviewer.gui.panels.panel import Panel
from nmsviewer.gui.state.snapshot import SETTINGS_OF, Snapshot
from nmsviewer.gui.state.store import State
from nmsviewer.gui.state.worker import Worker
from nmsviewer.gui.text import worded
from nmsviewer.gui.tune.one_class import goal_of, narrowed, not_exported
from nmsviewer.gui.tune.result import TuningResult
from nmsviewer.gui.widgets import ui
from nmsviewer.gui.widgets.numbers import NumberBox
from nmsviewer.model import Goal, Settings
from nmsviewer.model.goal import CONFIDENCE
from nmsviewer.tuning.tune import Tuning

_AIMS = {
    "Best F1": (False, None),
    "Best recall, with precision at least": (False, "precision"),
    "Best precision, with recall at least": (False, "recall"),
    "Least count error": (True, None),
    "Least count error, precision at least": (True, "precision"),
    "Least count error, recall at least": (True, "recall"),
}
"""Each aim's `Goal.count` and `Goal.held`."""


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
        goal, has_floor = now.goal, now.goal.constraint is not None
        self._aim.show_value(
            next(k for k, v in _AIMS.items() if v == (goal.count, goal.constraint))
        )
        if has_floor:
            self._floor.show_value(goal.floor)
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


class GoalPanel(Panel):
    """The goal, the buttons that tune for it, and the result."""

    def __init__(self, state: State) -> None:
        super().__init__(state)
        self.setProperty("role", "strip")
        self._worker = Worker(self, state, "Tuning")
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
        state.watch(self._reset, "scope", "scoring", "class_filter", "goal")
        state.watch(self._age, "settings", "pinned")
        self.follow(self._warn, "settings", "class_filter")

    def _reset(self, now: Snapshot) -> None:
        self._worker.drop()
        self._result.hide()

    def _age(self, now: Snapshot) -> None:
        """Cancel a search that began from other settings, and grey out its result."""
        is_current = (now.pinned, now.settings) == self._expected
        if self._worker.busy and not is_current:
            self._worker.cancel()
        self._result.setEnabled(is_current)
        self._both.setVisible(now.pinned is not None)
        self._tune.setText("Tune B" if now.pinned else "Tune")
        ui.set_role(self._tune, "" if now.pinned else "primary")

    def _warn(self, now: Snapshot) -> None:
        """Offer to leave out the classes that the menu hides."""
        notices = not_exported(now)
        self._notice.setText(" ".join(map(worded, notices)))
        self._notice.setVisible(bool(notices))
        self._advice.offer(notices)

    def _start(self, sides: str) -> None:
        now = self.state.now
        options = now.scoring_in_force, goal_of(now)
        self._expected = now.pinned, now.settings
        self._result.hide()
        self._worker.submit(
            lambda: {side: tune_for(*narrowed(now, side), *options) for side in sides},
            partial(self._finish, now),
        )

    def _finish(self, before: Snapshot, tunings: dict[str, Tuning]) -> None:
        """Apply the tunings that meet their floor."""
        now, only = self.state.now, before.settings.only_classes
        met = {k: replace(one.settings, only_classes=only) for k, one in tunings.items() if one.met}
        self._expected = met.get("A", now.pinned), met.get("B", now.settings)
        self.state.edit(**{SETTINGS_OF[side]: settings for side, settings in met.items()})
        self._result.show_tunings(before, tunings)
        self._result.setEnabled(True)
