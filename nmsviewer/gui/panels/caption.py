"""Under the image: the key to the boxes or, for a box, what happened to it and what would help."""

from functools import partial

from PySide6.QtCore import Qt
from PySide6.QtGui import QResizeEvent
from PySide6.QtWidgets import QStackedWidget

from nmsviewer.diagnosis.remedies import Remedy, remedies
from nmsviewer.gui.canvas.key import Key
from nmsviewer.gui.panels.panel import Panel
from nmsviewer.gui.panels.remedies import RemedyList
from nmsviewer.gui.state.snapshot import Snapshot
from nmsviewer.gui.state.store import State
from nmsviewer.gui.widgets import ui
from nmsviewer.io.common.files import sample_source

_HINT = "Hover or click a box to see its fate. Click again to go down a pile."
_FIRST_HINT = (
    "NMS keeps the best box of each pile and suppresses the rest. Drag NMS IoU, or click a box."
)
_NO_BOXES = "No candidates yet. Drop them here, or use File > Detect with a Model."
_PAUSE = "Pause on a miss to see what brings it back."
_MARGIN = 9


class Caption(Panel):
    """Shows the image's counts as a key or, for a box, its explanation."""

    def __init__(self, state: State) -> None:
        super().__init__(state)
        self.setProperty("role", "strip")
        self._key, self._hint = Key(), ui.ElidedLabel("hint")
        self._text = ui.label(wrap=True, name="explanation")
        self._text.setAlignment(Qt.AlignmentFlag.AlignTop)
        self._pages = QStackedWidget()
        self._pages.addWidget(ui.holding(ui.column(self._key, self._hint, ui.STRETCH, spacing=5)))
        self._pages.addWidget(ui.scrolling(self._text))
        self.setLayout(ui.column(self._pages, _Remedies(state), margin=_MARGIN))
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


class _Remedies(RemedyList):
    """Offers the settings that bring the selected object back."""

    def __init__(self, state: State) -> None:
        super().__init__(state, "remedy", delay=50)
        self._asked: object = None
        self.chosen.connect(self._apply)
        self.hide()
        state.watch(self._follow, "explanation", "selected", "track", "playing", "goal")

    def _follow(self, now: Snapshot) -> None:
        about, asked = now.explanation, None
        if about and about.missed and about.selection == now.selected and not now.between_frames:
            result = about.result
            dataset = now.pinned_dataset if about.selection.pinned else now.dataset
            aim = now.goal, now.class_filter
            asked = (dataset, result.settings, result.scoring, now.image, about.object, *aim)
        # From a followed object's first miss on, or the image would change size with each frame.
        keeps_room = now.track is not None and (asked is not None or not self.isHidden())
        self.setMinimumHeight(self.full_height() if keeps_room else 0)
        self.setVisible(asked is not None or keeps_room)
        if asked is None:
            self.clear(_PAUSE if now.playing else "")
        elif asked != self._asked:
            self.search(partial(remedies, *asked))
        self._asked = asked

    def _apply(self, remedy: Remedy) -> None:
        now = self._state.now
        of_another_model = now.models and now.selected and now.selected.pinned
        settings = {"pinned" if of_another_model else "settings": remedy.settings}
        self._state.edit(**settings, scoring=remedy.scoring or now.scoring)
