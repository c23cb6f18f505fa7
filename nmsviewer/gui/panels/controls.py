"""The two menus and two sliders and, one click away, the rest of the settings."""

from collections.abc import Callable
from typing import Any, cast

from PySide6.QtCore import Qt
from PySide6.QtGui import QStandardItemModel

from nmsviewer.gui.panels.panel import Panel
from nmsviewer.gui.state.snapshot import Snapshot
from nmsviewer.gui.state.store import State
from nmsviewer.gui.text import CHOICES, title_of, tooltip
from nmsviewer.gui.widgets import ui
from nmsviewer.gui.widgets.numbers import CountBox, LabeledSlider, NumberBox
from nmsviewer.model import METHODS, PARAMETERS, Scoring
from nmsviewer.model.defaults import COCO_CAP
from nmsviewer.model.settings import PRESETS
from nmsviewer.model.text import join_first, pluralize
from nmsviewer.suppression.inputs import can_run

_LIMITS = {"any": (-1e12, 1e12), "fraction": (0, 1), "positive": (0.001, 1e6)}
_FOR_ROTATED = ("probiou", "hull")
_TIPS = {
    "classes": "Per class: classes never meet. Agnostic: all are one. Cross-class: another class "
    "suppresses at its own threshold.",
    "overlap": "Divide the intersection by the union, or by the smaller box to catch nested boxes. "
    "Rotated boxes can also be compared as Gaussians (ProbIoU), or by their upright hulls.",
    "best_class": "Of candidates with identical coordinates, keep only the best class.",
    "in_tiles": "Suppress within each tile, as the model does under SAHI, and then across them.",
    "rotated_in_tiles": "It clips boxes to their tile, and has no meaning for rotated boxes.",
    "tile_iou": "Within a tile, a box goes if it overlaps a better one of its class by more.",
    "top_k": "Only this many of an image's best candidates enter suppression; 0 for no limit.",
    "max_det": "Only this many of an image's best boxes are kept; 0 for no limit.",
    "eval_cap": "COCO's AP counts only this many boxes for each image and class; 0 for no limit.",
    "ap_over": "Papers give AP over all scores. Over the kept boxes, it falls as the score rises.",
    "protocol": "Whose rules to follow for matching and for AP.",
    "match_iou": "A kept box is a true positive if it overlaps the ground truth by at least this.",
    "clip": "Clip the boxes and the ground truth to the image before matching them.",
}


class Controls(Panel):
    """A control for each setting, with a slider for each row of `PARAMETERS` that is in force."""

    def __init__(
        self, state: State, edit_classes: Callable[[], None], choose_classes: Callable[[], None]
    ) -> None:
        super().__init__(state)
        self._method, self._classes, self._overlap = (
            ui.ComboBox(*labels_of(name), CHOICES[name], self._setter(name))
            for name in ("method", "classes", "overlap")
        )
        self._sliders = {name: slider_for(state, name) for name in PARAMETERS}
        self._in_tiles = ui.CheckBox(
            "in tiles", "NMS in each tile first", _TIPS["in_tiles"], self._use_tiles
        )
        self._tile_iou = LabeledSlider(
            *labels_of("tile_iou"), lambda iou, drag: state.adjust(drag, tile_iou=iou)
        )
        caps = [CountBox(*labels_of(name), self._setter(name)) for name in ("top_k", "max_det")]
        best_class = ui.CheckBox(*labels_of("best_class"), self._setter("best_class"))
        self._others: list[ui.ComboBox | CountBox | ui.CheckBox]
        self._others = [self._method, self._classes, self._overlap, *caps, best_class]
        protocol = ui.ComboBox(
            *labels_of("protocol"), CHOICES["protocol"], self._scorer("protocol")
        )
        match_iou = NumberBox(*labels_of("match_iou"), self._scorer("match_iou"))
        match_iou.setAlignment(Qt.AlignmentFlag.AlignLeft)
        match_iou.setMaximumWidth(self.maximumWidth())  # as wide as the fields around it
        self._eval_cap = CountBox(*labels_of("eval_cap"), self._scorer("eval_cap"))
        ap_over = ui.ComboBox(*labels_of("ap_over"), CHOICES["ap_over"], self._scorer("ap_over"))
        clip = ui.CheckBox(*labels_of("clip"), self._scorer("clip"))
        self._scoring: list[ui.ComboBox | NumberBox | CountBox | ui.CheckBox]
        self._scoring = [protocol, match_iou, self._eval_cap, ap_over, clip]
        tip = "Edit classes' own thresholds and groups."
        by_class = ui.button("thresholds by class", "Thresholds by Class…", edit_classes, tip)
        tip = "Keep, score and export only some classes."
        only = ui.button("only_classes", "Classes That Count…", choose_classes, tip)
        self._menus, self._limits = (
            ui.form(self._method, self._classes),
            ui.form(self._overlap, *caps),
        )
        nms = self._limits, best_class, only, by_class
        scoring = ui.label("Scoring", "heading"), ui.form(*self._scoring[:-1]), clip
        tip = "Overlap, caps, classes and scoring."
        self._folded = ui.label(role="muted", wrap=True, name="more in force")
        sliders = ui.column(*self._sliders.values(), self._in_tiles, self._tile_iou)
        more = ui.fold("more", "More", tip, self._folded, ui.holding(ui.column(*nms, *scoring)))
        self.setLayout(ui.column(self._menus, sliders, more, spacing=8))
        state.watch(self._span_scores, "loaded")
        state.watch(self._show, "settings", "scoring_in_force", "loaded", "scene")

    def _setter(self, field: str) -> Callable[[Any], None]:
        return lambda value: self.state.adjust(**{field: value})

    def _scorer(self, field: str) -> Callable[[Any], None]:
        return lambda value: self.state.adjust_scoring(**{field: value})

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
            for name, title in CHOICES["overlap"].items()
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
            slider.title.setText(title_of(name, settings))
            slider.setEnabled(name in in_force)
            # With no parameter of the method's own, the usual second slider keeps its place.
            slider.setVisible(name in in_force or (name == "iou" and not method.parameters))
        in_tiles = settings.tile_iou is not None
        self._in_tiles.setVisible(in_tiles or now.loaded.candidates.tile is not None)
        rotated = now.current.candidates.is_rotated
        self._in_tiles.setEnabled(in_tiles or not rotated)
        self._in_tiles.setToolTip(tooltip(_TIPS["rotated_in_tiles" if rotated else "in_tiles"]))
        self._in_tiles.show_value(in_tiles)
        self._tile_iou.setVisible(in_tiles)
        self._tile_iou.show_value(settings.tile_iou or 0)
        for control in self._others:
            control.show_value(getattr(settings, control.objectName()))
        for scoring in self._scoring:
            scoring.show_value(getattr(now.scoring_in_force, scoring.objectName()))

        suppresses = method.run is not None
        self._method.setToolTip(tooltip(method.help))
        self._classes.setEnabled(suppresses)
        self._overlap.setEnabled(suppresses)
        self._eval_cap.setEnabled(now.scoring.protocol == "coco")
        self._folded.setText(_out_of_sight(now))
        self._folded.setVisible(bool(self._folded.text()))


def slider_for(state: State, name: str) -> LabeledSlider:
    """Return the slider of one of `PARAMETERS`."""

    def changed(value: float, gesture: object) -> None:
        state.adjust(gesture, **{name: value})

    spec = PARAMETERS[name]
    return LabeledSlider(name, spec.title, spec.help, changed, spec.span, _LIMITS[spec.domain])


def labels_of(name: str) -> tuple[str, str, str]:
    """Return the object name, label and tooltip of a setting's control."""
    return name, title_of(name), _TIPS.get(name, "")


def _out_of_sight(now: Snapshot) -> str:
    """Return a line on the settings under More that are in force, so none works unseen."""
    settings, scoring, classes = now.settings, now.scoring_in_force, now.loaded.classes
    only = [
        name
        for k, name in zip(classes.ids, classes.names, strict=True)
        if k in settings.only_classes
    ]
    own = len({*settings.class_score, *settings.class_iou})
    cap = f"{scoring.eval_cap:,}" if scoring.eval_cap else "none"
    hides_overlap = settings.overlap != "iou" and not now.current.candidates.is_rotated
    parts = [
        only and f"only {join_first(only, 3)}",
        hides_overlap and f"overlap by {settings.plain_overlap_name}",
        settings.best_class and "best class only",
        settings.top_k and f"top {settings.top_k:,}",
        settings.max_det and f"at most {settings.max_det:,} boxes",
        own and f"own thresholds for {pluralize(own, 'class')}",
        settings.groups and pluralize(len(settings.groups), "group"),
        scoring.protocol != Scoring.protocol and CHOICES["protocol"][scoring.protocol],
        scoring.match_iou != Scoring.match_iou and f"match IoU {scoring.match_iou:g}",
        scoring.protocol == "coco" and scoring.eval_cap != COCO_CAP and f"COCO's cap: {cap}",
        scoring.ap_over == "kept" and "AP over the kept boxes",
        scoring.clip and "clipped to the image",
    ]
    text = ", ".join(str(part) for part in parts if part)
    return text and f"In force: {text}"
