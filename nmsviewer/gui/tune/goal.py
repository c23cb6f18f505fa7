"""The search for the thresholds that best meet the goal, and what the search found."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial
from operator import attrgetter
from typing import Any

import numpy as np
from PySide6.QtWidgets import QWidget

from nmsviewer.deploy.tuning import tune_for
from nmsviewer.gui.panels.panel import Panel
from nmsviewer.gui.state.fields import Field, on_request
from nmsviewer.gui.state.snapshot import SETTINGS_OF, Snapshot
from nmsviewer.gui.state.store import State
from nmsviewer.gui.text import worded
from nmsviewer.gui.tune.goal_form import GoalForm
from nmsviewer.gui.widgets import ui
from nmsviewer.gui.widgets.table import TableView, ViewColumn
from nmsviewer.model import Notice, Settings
from nmsviewer.model.slices import only_in
from nmsviewer.present.sentences import setting_title
from nmsviewer.present.tables import format_cell, metric_title
from nmsviewer.tuning.tune import Tuning
from nmsviewer.tuning.verdict import NO_CONFIDENCE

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
        tuned = f"Tuned for {tunings['B'].goal}{only_in(before.loaded)}, on {before.coverage}."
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
                if tuning.met and id in settings.class_score:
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
