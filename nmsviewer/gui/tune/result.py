"""What a tuning found: a sentence, before and after, and each class's thresholds."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from PySide6.QtWidgets import QWidget

from nmsviewer.gui.state.snapshot import Snapshot
from nmsviewer.gui.text import format_metric, format_threshold, title_of, worded
from nmsviewer.gui.tune.one_class import caveat
from nmsviewer.gui.widgets import ui
from nmsviewer.gui.widgets.table import Column, Table
from nmsviewer.model import Notice, Settings
from nmsviewer.tuning.tune import Tuning
from nmsviewer.tuning.verdict import NO_CONFIDENCE

_METRICS = {"precision": "Precision", "recall": "Recall", "F1": "F1"}
_COUNTS = {"count_error": "Count error", "count_bias": "Count bias"}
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
        self._table = Table("before and after", "Before and after tuning", sortable=False)
        self._classes = Table("class thresholds", "Thresholds by class")
        self._evidence = ui.label(role="muted", wrap=True, name="tuning")
        parts = self._table, self._classes, self._evidence
        self.setLayout(ui.column(self._verdict, *parts))

    def show_tunings(self, before: Snapshot, tunings: Mapping[str, Tuning]) -> None:
        """Show the tunings, by the letter of their side, that began from `before`."""
        prefix = {side: f"{side}: " if before.pinned else "" for side in tunings}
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
        self.show()

    def _fill_table(self, tunings: Mapping[str, Tuning]) -> None:
        names = [*dict.fromkeys(k for one in tunings.values() for k in one.settings.parameters)]
        metrics = _METRICS | (_COUNTS if tunings["B"].goal.count else {})
        named = [{title_of(name, one.settings) for one in tunings.values()} for name in names]
        titles = [
            *(own.pop() if len(own) == 1 else "NMS overlap" for own in named),
            *metrics.values(),
        ]

        def column(title: str, settings: Settings, values: Mapping[str, Any]) -> Column:
            thresholds = (format_threshold(settings.parameters.get(k, np.nan)) for k in names)
            cells = [*thresholds, *(format_metric(values[name]) for name in metrics)]
            return Column(title, np.array(cells), widest="00.000")

        columns = [Column("", np.array(titles), text=True)]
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
            Column("Class", np.array(names, object), text=True),
            Column("Score", score, format_threshold),
            Column("Precision", precision, format_metric),
            Column("Recall", recall, format_metric),
        )
        self._classes.fit_rows(min(len(rows), _MOST_CLASSES))
        self._classes.setVisible(bool(rows))
