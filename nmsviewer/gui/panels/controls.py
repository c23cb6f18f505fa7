"""The two menus and two sliders and, one click away, the rest of the settings."""

from collections.abc import Callable
from typing import Any, cast

from PySide6.QtCore import Qt
from PySide6.QtGui import QKeyEvent, QStandardItemModel
from PySide6.QtWidgets import QAbstractSpinBox, QWidget

from nmsviewer.gui.panels.panel import Panel
from nmsviewer.gui.state.computations import (
    BY_CLASS,
    FORECASTS,
    owner_of,
    span_of,
    threshold_of,
    with_threshold,
)
from nmsviewer.gui.state.snapshot import Snapshot
from nmsviewer.gui.state.store import State
from nmsviewer.gui.text import tooltip
from nmsviewer.gui.widgets import ui
from nmsviewer.gui.widgets.numbers import CountBox, LabeledSlider, NumberBox
from nmsviewer.model import METHODS, OPTIONS, PARAMETERS, Scoring
from nmsviewer.model.defaults import COCO_CAP
from nmsviewer.model.settings import PRESETS, why_idle
from nmsviewer.present.looks import FALSE_POSITIVE, MISSED, TRUE_POSITIVE
from nmsviewer.present.sentences import setting_title, settings_phrases
from nmsviewer.suppression.inputs import can_run

_LIMITS = {"any": (-1e12, 1e12), "positive": (0.001, 1e6)}
_ANY_WIDTH = 10_000
_FOR_ROTATED = ("probiou", "hull")
_IN_TILES = "Suppress within each tile, as the model does under SAHI, and then across them."
_ROTATED_IN_TILES = "It clips boxes to their tile, and has no meaning for rotated boxes."
_KEPT = {"kept": ("kept boxes", TRUE_POSITIVE)}
_ERRORS = {"missed": ("missed", MISSED), "false": ("false positives", FALSE_POSITIVE)}
"""The fields of a `Forecast` that the tracks show, without ground truth and with it."""
_CURVES = "The curve on each track shows what this image would have with that slider there."
_PLAIN = {
    "score": "How sure the detector must be. A box at or under this score is dropped before NMS.",
    "iou": "How much two boxes may overlap before NMS removes the one with the lower score. IoU is "
    "the area that they share over the area of both: 0 if they are apart, 1 if they are the same.",
}
_NMS_FIELDS = "method", "classes", "overlap", "top_k", "max_det", "min_size", "best_class"
_SCORING_FIELDS = "protocol", "match_iou", "eval_cap", "ap_over", "clip"

OptionField = ui.ComboBox | ui.CheckBox | CountBox | NumberBox


class Controls(Panel):
    """A control for each setting, with a slider for each row of `PARAMETERS` that is in force."""

    def __init__(
        self, state: State, edit_classes: Callable[[], None], draw_zone: Callable[[], None]
    ) -> None:
        super().__init__(state)
        self._fields = fields = {k: field_for(state, k) for k in (*_NMS_FIELDS, *_SCORING_FIELDS)}
        self._method, self._overlap = (cast(ui.ComboBox, fields[k]) for k in ("method", "overlap"))
        self._offered_for: object = None
        self._sliders = {name: slider_for(state, name) for name in PARAMETERS}
        self._in_tiles = ui.CheckBox("in tiles", "NMS in each tile first", "", self._use_tiles)
        self._tile_iou = slider_for(state, "tile_iou")
        tip = "Edit classes' own thresholds and groups."
        by_class = ui.button("thresholds by class", "Thresholds by Class…", edit_classes, tip)
        tip = (
            "Click its corners on the photo. Only boxes and objects with their centre in it count."
        )
        self._zone = ui.button("draw zone", "Draw a Zone", draw_zone, tip)
        self._no_zone = ui.button("clear zone", "Clear", lambda: state.adjust(zone=None))
        zone = ui.row((self._zone, 1), self._no_zone)
        self._menus = ui.form(self._method, fields["classes"])
        self._limits = ui.form(
            self._overlap, fields["top_k"], fields["max_det"], fields["min_size"]
        )
        nms = self._limits, zone, fields["best_class"], by_class
        *labelled, clip = (fields[name] for name in _SCORING_FIELDS)
        scoring = ui.label("Scoring", "heading"), ui.form(*labelled), clip
        tip = "Overlap, caps, a least size, a zone, classes and scoring."
        self._folded = ui.label(role="muted", wrap=True, name="more in force")
        self._key = ui.label(role="muted", name="slider key")
        self._key.setTextFormat(Qt.TextFormat.RichText)  # it holds only our own words
        self._key.setToolTip(tooltip(_CURVES))
        self._share = ui.button("share thresholds", "Use the Shared Thresholds", self._drop_own)
        parts = self._key, self._share, self._in_tiles, self._tile_iou
        sliders = ui.column(*self._sliders.values(), *parts, spacing=3)
        more = ui.fold("more", "More", tip, self._folded, ui.holding(ui.column(*nms, *scoring)))
        self.setLayout(ui.column(self._menus, sliders, more, spacing=8))
        state.watch(self._span_scores, "loaded")
        state.watch(self._show, "settings", "scoring_in_force", "loaded", "scene", "workspace")
        self.follow(
            self._show_curves, "review", *FORECASTS.values(), "theme", "workspace", "dataset"
        )

    def keyPressEvent(self, event: QKeyEvent) -> None:
        """After Enter in a number, give the keys back to the photo: 1, 2 and 3 are its stages."""
        photo = self.window().findChild(QWidget, "canvas")
        is_enter = event.key() in (Qt.Key.Key_Return, Qt.Key.Key_Enter)
        is_typed = is_enter and isinstance(self.focusWidget(), QAbstractSpinBox)
        if is_typed and photo and photo.isVisible():
            photo.setFocus()
        else:
            super().keyPressEvent(event)

    def _drop_own(self) -> None:
        now, changes = self.state.now, {}
        for name, field in BY_CLASS.items():
            own = getattr(now.settings, field)
            changes[field] = {id: own[id] for id in own if id != owner_of(now, name)}
        self.state.adjust(**changes)

    def _show_curves(self, now: Snapshot) -> None:
        kinds = _KEPT if now.dataset.truth is None else _ERRORS
        colours = {field: now.theme.shade(colour) for field, (_, colour) in kinds.items()}
        keys = (
            f'<font color="{colours[k]}">■</font>&nbsp;{words}' for k, (words, _) in kinds.items()
        )
        self._key.setText(f"In this image: &nbsp;{' &nbsp;'.join(keys)}")
        has_curves = now.workspace == "photo" and not now.reviewing
        self._key.setVisible(has_curves)
        for name, slider in self._sliders.items():
            counts = forecast._asdict() if (forecast := now[FORECASTS[name]]) else {}
            slider.keep_room_for_curves(has_curves)
            slider.show_curves([(counts[k], colours[k]) for k in colours if counts])

    def _use_tiles(self, used: bool) -> None:
        self.state.adjust(tile_iou=PRESETS["SAHI"].tile_iou if used else None)

    def _span_scores(self, now: Snapshot) -> None:
        self._sliders["score"].set_span(*span_of(now, "score"))

    def _offer_for_shapes(self, now: Snapshot) -> None:
        """Offer the overlaps, and enable the methods, that have a meaning for these boxes."""
        candidates, settings = now.current.candidates, now.settings
        if self._offered_for == (candidates.is_rotated, settings.overlap):
            return
        self._offered_for = candidates.is_rotated, settings.overlap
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
            slider.setVisible(name in in_force)
            if name in in_force:
                slider.show_value(threshold_of(now, name))
                slider.title.setText(_slider_title(now, name))
                slider.setEnabled(_governs_any(now, name))
        self._share.setVisible(
            any(owner_of(now, k) in getattr(settings, field) for k, field in BY_CLASS.items())
        )
        self._zone.setEnabled(now.can_draw_zone)
        self._no_zone.setVisible(settings.zone is not None)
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
        self._method.setToolTip(
            tooltip(f"The kind of non-maximum suppression (NMS). {method.help}")
        )
        self._folded.setText(_out_of_sight(now))
        self._folded.setVisible(bool(self._folded.text()))


def _slider_title(now: Snapshot, name: str) -> str:
    """Return a slider's title, with the classes that it is for unless it is for all."""
    title, owner = setting_title(name, now.settings), owner_of(now, name)
    if owner is not None:
        classes = now.dataset.classes
        return f"{title}, {classes.names[classes.ids.index(owner)]}"
    has_exceptions = name in BY_CLASS and getattr(now.settings, BY_CLASS[name])
    return f"{title}, other classes" if has_exceptions else title


def _governs_any(now: Snapshot, name: str) -> bool:
    """Return whether a slider moves anything: every class may have a threshold of its own."""
    if name not in BY_CLASS or owner_of(now, name) is not None:
        return True
    own = getattr(now.settings, BY_CLASS[name])
    return not own or not {*(now.settings.only_classes or now.dataset.classes.ids)} <= own.keys()


def slider_for(state: State, name: str) -> LabeledSlider:
    """Return the slider of a number among the settings."""

    def changed(value: float, gesture: object) -> None:
        state.edit(gesture, settings=with_threshold(state.now, name, value))

    spec, span = OPTIONS[name], PARAMETERS[name].span if name in PARAMETERS else (0, 1)
    tip = _PLAIN.get(name, spec.help)
    return LabeledSlider(name, spec.title, tip, changed, span, _LIMITS.get(spec.kind, (0, 1)))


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
    if spec.kind in ("cap", "pixels"):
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
    in_sight = {"method", "classes", "only_classes", "tile_iou", *PARAMETERS}
    if settings.overlap == "iou" or now.current.candidates.is_rotated:
        in_sight.add("overlap")
    phrases = settings_phrases(settings, now.loaded.classes)
    cap = f"{scoring.eval_cap:,}" if scoring.eval_cap else "none"
    parts = [
        *(phrase for name, phrase in phrases.items() if name not in in_sight),
        scoring.protocol != Scoring.protocol and OPTIONS["protocol"].choices[scoring.protocol],
    ]
    of_scoring = [
        scoring.match_iou != Scoring.match_iou and f"match IoU {scoring.match_iou:g}",
        scoring.protocol == "coco" and scoring.eval_cap != COCO_CAP and f"COCO's cap: {cap}",
        scoring.ap_over == "kept" and "AP over the kept boxes",
        scoring.clip and "clipped to the image",
    ]
    if now.workspace == "errors" or now.scene:  # elsewhere the metrics say how they are scored
        parts += filter(None, of_scoring)
    text = ", ".join(str(part) for part in parts if part)
    return text and f"In force: {text}"
