"""The key under the image: kept = TP + FP + ignored, and FN, each beside a box as it is drawn."""

import numpy as np
from PySide6.QtGui import QColor, QPainter, QPixmap
from PySide6.QtWidgets import QLabel, QWidget

from nmsviewer.evaluation import MatchStatus
from nmsviewer.gui.canvas.boxes import by_outcome, shown_objects
from nmsviewer.gui.render.painter import BoxPainter
from nmsviewer.gui.render.viewport import Projection
from nmsviewer.gui.state.snapshot import Snapshot
from nmsviewer.gui.widgets import ui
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


class Key(QWidget):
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
