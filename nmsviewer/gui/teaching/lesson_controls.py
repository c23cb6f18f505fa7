"""The controls that a lesson names, and no others."""

from collections.abc import Callable
from typing import Any

from PySide6.QtCore import Qt

from nmsviewer.gui.panels.controls import labels_of, slider_for
from nmsviewer.gui.panels.panel import Panel
from nmsviewer.gui.state.snapshot import Snapshot
from nmsviewer.gui.state.store import State
from nmsviewer.gui.text import CHOICES, title_of
from nmsviewer.gui.widgets import ui
from nmsviewer.gui.widgets.numbers import CountBox, LabeledSlider, NumberBox
from nmsviewer.io.scenes import CONTROLS
from nmsviewer.model import PARAMETERS, Scoring

_Field = ui.ComboBox | ui.CheckBox | CountBox | NumberBox


class LessonControls(Panel):
    """Shows a control for each of the lesson's `shown_controls` that is in force."""

    def __init__(self, state: State) -> None:
        super().__init__(state)
        self._fields = {name: self._field(name) for name in CONTROLS if name not in PARAMETERS}
        self._sliders: dict[str, LabeledSlider] = {
            name: slider_for(state, name) for name in PARAMETERS
        }
        self._rows = {}
        for name, field in self._fields.items():
            title = "" if isinstance(field, ui.CheckBox) else field.accessibleName()
            self._rows[name] = ui.holding(ui.row((ui.label(title), 1), (field, 2)))
        self.setLayout(ui.column(*self._rows.values(), *self._sliders.values(), margin=10))
        self.follow(self._show, "settings", "scoring_in_force", "lesson", "draft", "scene")

    def _field(self, name: str) -> _Field:
        adjust: Callable[..., None]
        adjust = self.state.adjust_scoring if hasattr(Scoring, name) else self.state.adjust

        def changed(value: Any) -> None:
            adjust(**{name: value})

        if name in CHOICES:
            return ui.ComboBox(*labels_of(name), CHOICES[name], changed)
        if name == "best_class":
            return ui.CheckBox(*labels_of(name), changed)
        if name == "match_iou":
            box = NumberBox(*labels_of(name), changed)
            box.setAlignment(Qt.AlignmentFlag.AlignLeft)
            box.setMaximumWidth(self.maximumWidth())  # as wide as the fields around it
            return box
        return CountBox(*labels_of(name), changed)

    def _show(self, now: Snapshot) -> None:
        shown = lesson.shown_controls if (lesson := now.as_lesson) else ()
        for name, field in self._fields.items():
            values = now.scoring_in_force if hasattr(Scoring, name) else now.settings
            field.show_value(getattr(values, name))
            self._rows[name].setVisible(name in shown)
        for name, slider in self._sliders.items():
            slider.show_value(getattr(now.settings, name))
            slider.title.setText(title_of(name, now.settings))
            slider.setVisible(name in shown and name in now.settings.parameters)
