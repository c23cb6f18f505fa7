"""Under the image: the key to the boxes or, for a box, what happened to it and what would help."""

from collections.abc import Callable
from functools import partial

import numpy as np
from PySide6.QtCore import Qt
from PySide6.QtGui import QColor, QPainter, QPixmap, QResizeEvent
from PySide6.QtWidgets import QLabel, QStackedWidget, QWidget

from nmsviewer.diagnosis.remedies import Remedy, remedies
from nmsviewer.evaluation import MatchStatus, Run
from nmsviewer.gui.canvas.boxes import by_outcome, shown_objects
from nmsviewer.gui.panels.panel import Panel
from nmsviewer.gui.render.painter import BoxPainter
from nmsviewer.gui.render.viewport import Projection
from nmsviewer.gui.state.fields import Computation, Selector
from nmsviewer.gui.state.snapshot import Snapshot
from nmsviewer.gui.state.store import State
from nmsviewer.gui.widgets import ui
from nmsviewer.io.common.files import sample_source
from nmsviewer.model.text import pluralize
from nmsviewer.present.looks import BLANK, THEMES, Look, class_colour

_ENTRIES = {
    Look.TP: ("hits", "True positives: kept boxes that found an object."),
    Look.FP: ("false positives", "False positives: kept boxes that found none."),
    Look.IGNORED: ("ignored", "Kept boxes that are neither TP nor FP, such as those on a crowd."),
    Look.FN: ("missed", "False negatives: objects that no kept box found."),
    Look.REGION: ("regions", "Crowd regions and difficult objects, which need not be found."),
}
_WIDTH, _HEIGHT, _RATIO = 26, 20, 2
_BOX = np.array([[3, 3, _WIDTH - 3, _HEIGHT - 3]])
_LONGEST_NAME = 24


class CountsKey(QWidget):
    """Counts the outcomes of the image on show, for the class in the class menu."""

    def __init__(self) -> None:
        super().__init__()
        self._kept = ui.label(name="kept count")
        self._swatches = {look: QLabel() for look in _ENTRIES}
        self._counts = {look: ui.label(name=name) for look, (name, _) in _ENTRIES.items()}
        self._colouring: object = None
        self._terms: dict[Look, QWidget] = {}
        self._kept.setParent(self)
        for look, (name, tip) in _ENTRIES.items():
            self._swatches[look].setObjectName(f"{name} swatch")
            row = ui.row(self._swatches[look], self._counts[look], spacing=5)
            if look in (Look.FP, Look.IGNORED):
                row.insertWidget(0, ui.label("+"))
            if look in (Look.IGNORED, Look.FN):
                row.addSpacing(14)
            self._terms[look] = ui.holding(row)
            self._terms[look].setToolTip(tip)
            self._terms[look].setParent(self)

    def wrap(self, width: int) -> int:
        """Place the terms in as many lines as `width` calls for, and return their height."""
        line, x, y = max(_HEIGHT, self._kept.sizeHint().height()), 0, 0
        for term in (self._kept, *self._terms.values()):
            if not term.isVisibleTo(self):
                continue
            own = term.sizeHint().width()
            if x and x + own > width:
                x, y = 0, y + line + 2
            term.setGeometry(x, y, own, line)
            x += own + 5
        self.setFixedHeight(y + line)
        return y + line

    def show_counts(self, now: Snapshot) -> None:
        """Show the counts of the snapshot's result, or nothing without ground truth."""
        result, chosen = now.result, now.class_filter
        self.setVisible(result is not None and result.matches is not None)
        if result is None or result.matches is None or result.dataset.truth is None:
            return
        self.setEnabled(
            now.scene is not None or now.between_frames or result.dataset is now.current
        )
        truth, labels = result.dataset.truth, np.arange(len(result.dataset.classes))
        classes = np.ones(len(labels), bool) if chosen is None else labels == chosen
        statuses = result.matches.status[classes[result.outcome.labels]]
        counts, objects = np.bincount(statuses, minlength=3), shown_objects(truth, classes)
        regions = int(np.count_nonzero(objects & truth.ignored))
        name = "" if chosen is None else f", {now.dataset.classes.names[chosen][:_LONGEST_NAME]}"
        self._kept.setText(f"This image{name}: {len(statuses):,} kept =")
        self._counts[Look.TP].setText(f"{counts[MatchStatus.TP]:,} TP")
        self._counts[Look.FP].setText(f"{counts[MatchStatus.FP]:,} FP")
        self._counts[Look.IGNORED].setText(f"{counts[MatchStatus.IGNORED]:,} ignored")
        self._counts[Look.FN].setText(f"{np.count_nonzero(objects & result.matches.missed):,} FN")
        self._counts[Look.REGION].setText(pluralize(regions, "ignore region"))
        self._terms[Look.REGION].setVisible(regions > 0)

        colours = [class_colour(label) for label in labels[classes][:3]]
        colouring = now.light_ground, [] if by_outcome(result, now.layers) else colours
        if colouring != self._colouring:
            self._colouring = colouring
            for look, swatch in self._swatches.items():
                swatch.setPixmap(_swatch(look, *colouring))


def _swatch(look: Look, light: bool, class_colours: list[str]) -> QPixmap:
    """Return a small box as the canvas draws it. A TP is split among any `class_colours`."""
    pixmap = QPixmap(_WIDTH * _RATIO, _HEIGHT * _RATIO)
    pixmap.setDevicePixelRatio(_RATIO)
    pixmap.fill(QColor(THEMES["light"].field if light else BLANK))
    with QPainter(pixmap) as qt:
        painter = BoxPainter(qt, Projection(1, 0, 0, _WIDTH, _HEIGHT), _RATIO, light=light)
        painter.mark(_BOX, look)
        for index, colour in enumerate(class_colours if look is Look.TP else []):
            qt.setClipRect(index * _WIDTH // len(class_colours), 0, _WIDTH, _HEIGHT)
            painter.outline(_BOX, colour)
    return pixmap


_MOST_REMEDIES = 3
_SPACING = 4
_LOOKING = "Looking for settings that bring it back…"
_NO_REMEDY = "No setting that suits its cause brings it back."


def remedy_search(
    find: Callable[[Snapshot], list[Remedy]], error: Selector, delay: int
) -> Computation[list[Remedy]]:
    """Declare a search by `find`. `error` picks out what it depends on, or None for no search."""
    return Computation(find, error, subject=error, when=error, title="Trying remedies", delay=delay)


class RemedyList(QWidget):
    """Lists the first few remedies of a search. A `narrow` list has each button below its text."""

    def __init__(self, name: str, apply: Callable[[Remedy], None], *, narrow: bool = False) -> None:
        super().__init__()
        self._apply, self._offered = apply, list[Remedy]()
        self._note = ui.label(role="muted", wrap=True, name=f"{name} note")
        self._texts = [ui.label(wrap=True, name=name) for _ in range(_MOST_REMEDIES)]
        self._rows, self._buttons = [], []
        for index, text in enumerate(self._texts):
            button = ui.button(
                "apply", "Apply", partial(self._choose, index), "Use these settings."
            )
            self._buttons.append(button)
            if narrow:
                self._rows.append(
                    ui.holding(ui.column(text, ui.row(button, ui.STRETCH), spacing=3))
                )
            else:
                self._rows.append(ui.holding(ui.row(button, (text, 1), spacing=9)))
        self.setLayout(ui.column(self._note, *self._rows, spacing=6 if narrow else _SPACING))

    def full_height(self) -> int:
        """Return the height of a full list of two-line remedies, with their buttons beside."""
        row = max(self._buttons[0].sizeHint().height(), 2 * self._note.fontMetrics().lineSpacing())
        return _MOST_REMEDIES * (row + _SPACING)

    def show_search(
        self,
        now: Snapshot,
        search: Computation[list[Remedy]],
        *,
        idle_text: str = "",
        busy_text: str = _LOOKING,
        empty_text: str = _NO_REMEDY,
    ) -> None:
        """List what `search` has found, or else show the text for its status."""
        found, status = now[search], now[search.status]
        if status.cancelled:
            note = "The search was cancelled."
        else:
            note = busy_text if status.waiting else idle_text if found is None else empty_text
        offered = found or []
        self._offered = offered[:_MOST_REMEDIES]
        self._note.setText(note)
        self._note.setVisible(not offered)
        for index, row in enumerate(self._rows):
            row.setVisible(index < len(offered))
        scope = "all images and classes" if len(now.dataset.classes) > 1 else "all images"
        for remedy, text, button in zip(self._offered, self._texts, self._buttons, strict=False):
            verdict = "" if remedy.worthwhile else f"{remedy.verdict}. "
            cost = f"TP {remedy.extra_tp:+,}, FP {remedy.extra_fp:+,}"
            text.setText(f"{verdict}{remedy.description}. Over {scope}: {cost}")
            ui.set_role(text, "" if remedy.worthwhile else "muted")
            button.setText("Apply" if remedy.worthwhile else "Apply Anyway")

    def _choose(self, index: int) -> None:
        self._apply(self._offered[index])


_HINT = "Hover or click a box to see its fate. Click again to go down a pile."
_FIRST_HINT = (
    "NMS keeps the best box of each pile and suppresses the rest. Drag NMS IoU, or click a box."
)
_NO_BOXES = "No candidates yet. Drop them here, or use File > Detect with a Model."
_PAUSE = "Pause on a miss to see what brings it back."
_MARGIN = 9


def _selected_miss(now: Snapshot) -> object:
    """Return what the remedies depend on, if a missed object is selected."""
    about = now.explanation
    if not (about and about.missed and about.selection == now.selected) or now.between_frames:
        return None
    image = about.result.run
    return image.dataset, image.settings, image.scoring, about.selection, now.goal, now.class_filter


def _find_remedies(now: Snapshot) -> list[Remedy]:
    about = now.explanation
    assert about
    image = about.result.run  # its settings may still be those from before a change
    dataset = now.baseline_dataset if about.selection.on_baseline else now.dataset
    run = Run(dataset, image.settings, image.scoring)
    return remedies(run, now.image, about.object, now.goal, now.class_filter)


_REMEDIES = remedy_search(_find_remedies, _selected_miss, 50)


class Caption(Panel):
    """Shows the image's counts as a key or, for a box, its explanation."""

    def __init__(self, state: State) -> None:
        super().__init__(state)
        self.setProperty("role", "strip")
        self._key, self._hint = CountsKey(), ui.ElidedLabel("hint")
        self._text = ui.label(wrap=True, name="explanation")
        self._text.setAlignment(Qt.AlignmentFlag.AlignTop)
        self._pages = QStackedWidget()
        self._pages.addWidget(ui.holding(ui.column(self._key, self._hint, ui.STRETCH, spacing=5)))
        self._pages.addWidget(ui.scrolling(self._text))
        self._remedies = RemedyList("remedy", self._apply)
        self._remedies.hide()
        self.setLayout(ui.column(self._pages, self._remedies, margin=_MARGIN))
        self.follow(self._show_remedies, _REMEDIES, _REMEDIES.status, "track", "playing")
        self.follow(
            self._show_key, "result", "current", "layers", "class_filter", "theme", "presenting"
        )
        self.follow(self._show_explanation, "explanation")

    def resizeEvent(self, event: QResizeEvent) -> None:
        self._fit()

    def _fit(self) -> None:
        """Keep one height for the key and the explanation, so that hovering moves nothing."""
        line, width = self._text.fontMetrics().lineSpacing(), self.width() - 2 * _MARGIN
        key = 0 if self._key.isHidden() else self._key.wrap(width)
        self._pages.setFixedHeight(max(3 * line + 2, key + line + 8))

    def _show_key(self, now: Snapshot) -> None:
        is_sample = now.loaded.source == sample_source()
        has_boxes = len(now.loaded.candidates) or now.scene
        self._hint.setText(_FIRST_HINT if is_sample else _HINT if has_boxes else _NO_BOXES)
        ui.set_role(self._hint, "" if is_sample else "muted")
        self._key.show_counts(now)
        self._fit()

    def _show_explanation(self, now: Snapshot) -> None:
        self._text.setText(now.explanation.text if now.explanation else "")
        self._pages.setCurrentIndex(now.explanation is not None)

    def _show_remedies(self, now: Snapshot) -> None:
        listed, is_asked = self._remedies, _selected_miss(now) is not None
        # From a followed object's first miss on, or the image would change size with each frame.
        keeps_room = now.track is not None and (is_asked or not listed.isHidden())
        listed.setMinimumHeight(listed.full_height() if keeps_room else 0)
        listed.setVisible(is_asked or keeps_room)
        listed.show_search(now, _REMEDIES, idle_text=_PAUSE if now.playing else "")

    def _apply(self, remedy: Remedy) -> None:
        now = self.state.now
        of_another_model = now.models and now.selected and now.selected.on_baseline
        self.state.adopt(remedy.settings, remedy.scoring, "A" if of_another_model else "B")
