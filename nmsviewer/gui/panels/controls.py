"""The two menus and two sliders and, one click away, the rest of the settings."""

from collections.abc import Callable
from typing import Any, cast

from PySide6.QtCore import Qt
from PySide6.QtGui import QStandardItemModel

from nmsviewer.gui.panels.panel import Panel
from nmsviewer.gui.state.snapshot import Snapshot
from nmsviewer.gui.state.store import State
from nmsviewer.gui.text import tooltip
from nmsviewer.gui.widgets import ui
from nmsviewer.gui.widgets.numbers import CountBox, LabeledSlider, NumberBox
from nmsviewer.model import METHODS, OPTIONS, PARAMETERS, Scoring
from nmsviewer.model.defaults import COCO_CAP
from nmsviewer.model.settings import PRESETS, why_idle
from nmsviewer.present.sentences import setting_title, settings_phrases
from nmsviewer.suppression.inputs import can_run

_LIMITS = {"any": (-1e12, 1e12), "positive": (0.001, 1e6)}
_ANY_WIDTH = 10_000
_FOR_ROTATED = ("probiou", "hull")
_IN_TILES = "Suppress within each tile, as the model does under SAHI, and then across them."
_ROTATED_IN_TILES = "It clips boxes to their tile, and has no meaning for rotated boxes."
_NMS_FIELDS = "method", "classes", "overlap", "top_k", "max_det", "best_class"
_SCORING_FIELDS = "protocol", "match_iou", "eval_cap", "ap_over", "clip"

OptionField = ui.ComboBox | ui.CheckBox | CountBox | NumberBox


class Controls(Panel):
    """A control for each setting, with a slider for each row of `PARAMETERS` that is in force."""

    def __init__(
        self, state: State, edit_classes: Callable[[], None], choose_classes: Callable[[], None]
    ) -> None:
        super().__init__(state)
        self._fields = fields = {k: field_for(state, k) for k in (*_NMS_FIELDS, *_SCORING_FIELDS)}
        self._method, self._overlap = (cast(ui.ComboBox, fields[k]) for k in ("method", "overlap"))
        self._sliders = {name: slider_for(state, name) for name in PARAMETERS}
        self._in_tiles = ui.CheckBox("in tiles", "NMS in each tile first", "", self._use_tiles)
        self._tile_iou = slider_for(state, "tile_iou")
        tip = "Edit classes' own thresholds and groups."
        by_class = ui.button("thresholds by class", "Thresholds by Class…", edit_classes, tip)
        tip = "Keep, score and export only some classes."
        only = ui.button("only_classes", "Classes That Count…", choose_classes, tip)
        self._menus = ui.form(self._method, fields["classes"])
        self._limits = ui.form(self._overlap, fields["top_k"], fields["max_det"])
        nms = self._limits, fields["best_class"], only, by_class
        *labelled, clip = (fields[name] for name in _SCORING_FIELDS)
        scoring = ui.label("Scoring", "heading"), ui.form(*labelled), clip
        tip = "Overlap, caps, classes and scoring."
        self._folded = ui.label(role="muted", wrap=True, name="more in force")
        sliders = ui.column(*self._sliders.values(), self._in_tiles, self._tile_iou)
        more = ui.fold("more", "More", tip, self._folded, ui.holding(ui.column(*nms, *scoring)))
        self.setLayout(ui.column(self._menus, sliders, more, spacing=8))
        state.watch(self._span_scores, "loaded")
        state.watch(self._show, "settings", "scoring_in_force", "loaded", "scene")

    def _use_tiles(self, used: bool) -> None:
        self.state.adjust(tile_iou=PRESETS["SAHI"].tile_iou if used else None)

    def _span_scores(self, now: Snapshot) -> None:
        scores = now.loaded.candidates.scores
        low, high = float(scores.min(initial=0)), float(scores.max(initial=1))
        self._sliders["score"].set_span(low, high)

    def _offer_for_shapes(self, now: Snapshot) -> None:
        """Offer the overlaps, and enable the methods, that have a meaning for these boxes."""
        candidates, settings = now.current.candidates, now.settings
        overlaps = {
            name: title
            for name, title in OPTIONS["overlap"].choices.items()
            if candidates.is_rotated or name == settings.overlap or name not in _FOR_ROTATED
        }
        self._overlap.offer(overlaps)
        self._place_overlap(in_sight=candidates.is_rotated)
        shape = "rotated boxes" if candidates.is_rotated else "ProbIoU"
        for index, method in enumerate(METHODS.values()):
            item = cast(QStandardItemModel, self._method.model()).item(index)
            item.setEnabled(able := can_run(method, candidates, settings))
            reason = f"It is defined by upright sides, and has no meaning for {shape}."
            item.setToolTip(tooltip(method.help if able else reason))

    def _place_overlap(self, *, in_sight: bool) -> None:
        """Put the overlap among the menus, or else first under More."""
        places = (self._limits, 0), (self._menus, 2)
        (old, old_row), (new, new_row) = places if in_sight else places[::-1]
        for column in (0, 1):
            if (item := old.itemAtPosition(old_row, column)) and (widget := item.widget()):
                old.removeWidget(widget)
                new.addWidget(widget, new_row, column)

    def _show(self, now: Snapshot) -> None:
        settings, method = now.settings, METHODS[now.settings.method]
        in_force = settings.parameters
        self._offer_for_shapes(now)
        for name, slider in self._sliders.items():
            slider.show_value(getattr(settings, name))
            slider.title.setText(setting_title(name, settings))
            slider.setEnabled(name in in_force)
            # With no parameter of the method's own, the usual second slider keeps its place.
            slider.setVisible(name in in_force or (name == "iou" and not method.parameters))
        in_tiles = settings.tile_iou is not None
        self._in_tiles.setVisible(in_tiles or now.loaded.candidates.tile is not None)
        rotated = now.current.candidates.is_rotated
        self._in_tiles.setEnabled(in_tiles or not rotated)
        self._in_tiles.setToolTip(tooltip(_ROTATED_IN_TILES if rotated else _IN_TILES))
        self._in_tiles.show_value(in_tiles)
        self._tile_iou.setVisible(in_tiles)
        self._tile_iou.show_value(settings.tile_iou or 0)
        for name, field in self._fields.items():
            field.show_value(value_in_force(now, name))
            field.setEnabled(not why_idle(name, settings, now.scoring))
        self._method.setToolTip(tooltip(method.help))
        self._folded.setText(_out_of_sight(now))
        self._folded.setVisible(bool(self._folded.text()))


def slider_for(state: State, name: str) -> LabeledSlider:
    """Return the slider of a number among the settings."""

    def changed(value: float, gesture: object) -> None:
        state.adjust(gesture, **{name: value})

    spec, span = OPTIONS[name], PARAMETERS[name].span if name in PARAMETERS else (0, 1)
    return LabeledSlider(name, spec.title, spec.help, changed, span, _LIMITS.get(spec.kind, (0, 1)))


def field_for(state: State, name: str) -> OptionField:
    """Return the menu, the check box or the number box of a setting, or of the scoring."""
    adjust: Callable[..., None] = state.adjust_scoring if hasattr(Scoring, name) else state.adjust

    def changed(value: Any) -> None:
        adjust(**{name: value})

    spec = OPTIONS[name]
    if spec.kind == "choice":
        return ui.ComboBox(name, spec.title, spec.help, spec.choices, changed)
    if spec.kind == "flag":
        return ui.CheckBox(name, spec.title, spec.help, changed)
    if spec.kind == "cap":
        return CountBox(name, spec.title, f"{spec.help} Type 0 for no limit.", changed)
    box = NumberBox(name, spec.title, spec.help, changed)
    box.setAlignment(Qt.AlignmentFlag.AlignLeft)
    box.setMaximumWidth(_ANY_WIDTH)  # as wide as the fields around it
    return box


def value_in_force(now: Snapshot, name: str) -> Any:
    """Return what the control of a setting, or of the scoring, shows."""
    return getattr(now.scoring_in_force if hasattr(Scoring, name) else now.settings, name)


def _out_of_sight(now: Snapshot) -> str:
    """Return a line on the settings under More that are in force, so none works unseen."""
    settings, scoring = now.settings, now.scoring_in_force
    in_sight = {"method", "classes", "tile_iou", *PARAMETERS}
    if settings.overlap == "iou" or now.current.candidates.is_rotated:
        in_sight.add("overlap")
    phrases = settings_phrases(settings, now.loaded.classes)
    cap = f"{scoring.eval_cap:,}" if scoring.eval_cap else "none"
    parts = [
        *(phrase for name, phrase in phrases.items() if name not in in_sight),
        scoring.protocol != Scoring.protocol and OPTIONS["protocol"].choices[scoring.protocol],
        scoring.match_iou != Scoring.match_iou and f"match IoU {scoring.match_iou:g}",
        scoring.protocol == "coco" and scoring.eval_cap != COCO_CAP and f"COCO's cap: {cap}",
        scoring.ap_over == "kept" and "AP over the kept boxes",
        scoring.clip and "clipped to the image",
    ]
    text = ", ".join(str(part) for part in parts if part)
    return text and f"In force: {text}"
