"""Under the image: the legend and, for a box, what happened to it and what would help."""

from collections.abc import Callable
from functools import partial

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QStackedWidget, QWidget

from nmsviewer.diagnosis.remedies import Remedy, remedies
from nmsviewer.evaluation import Run
from nmsviewer.gui.panels.panel import Panel
from nmsviewer.gui.panels.sides import NextDifference
from nmsviewer.gui.panels.switches import Legend, stage_of
from nmsviewer.gui.state.fields import Computation, Selector
from nmsviewer.gui.state.snapshot import Snapshot
from nmsviewer.gui.state.store import State
from nmsviewer.gui.widgets import ui
from nmsviewer.io.common.files import sample_source
from nmsviewer.model.slices import describe_where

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
    """Lists a search's best remedies. If `narrow`, only the first, with its button below it."""

    def __init__(self, name: str, apply: Callable[[Remedy], None], *, narrow: bool = False) -> None:
        super().__init__()
        self._apply, self._offered = apply, list[Remedy]()
        self._note = ui.label(role="muted", wrap=True, name=f"{name} note")
        self._texts = [
            ui.label(wrap=True, name=name) for _ in range(1 if narrow else _MOST_REMEDIES)
        ]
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
        self._offered = offered = (found or [])[: len(self._texts)]
        self._note.setText(note)
        self._note.setVisible(not offered)
        for index, row in enumerate(self._rows):
            row.setVisible(index < len(offered))
        scope = describe_where(now.dataset.where) if now.dataset.where else "all images"
        scope += " and all classes" if len(now.dataset.classes) > 1 else ""
        for remedy, text, button in zip(self._offered, self._texts, self._buttons, strict=False):
            verdict = "" if remedy.worthwhile else f"{remedy.verdict}. "
            cost = f"TP {remedy.extra_tp:+,}, FP {remedy.extra_fp:+,}"
            text.setText(f"{verdict}{remedy.description}. Over {scope}: {cost}")
            ui.set_role(text, "" if remedy.worthwhile else "muted")
            button.setText("Apply" if remedy.worthwhile else "Apply Anyway")

    def _choose(self, index: int) -> None:
        self._apply(self._offered[index])


_HINTS = {
    "before": "These are the detector's boxes before NMS: a pile on each object.",
    "both": "NMS kept the bold boxes. Each thin box was removed by the bold box of its colour, and "
    "“+5” counts them.",
    "after": "These are the boxes that NMS kept.",
}
_NO_NMS = "The variant is None, so no box is removed for overlapping another."
_DIFFERENCE = "Each bold box is kept by one side alone, and the faint ones by both."
_FLIP = "X flips between A and B, and D goes to the next difference."
_SAME = "A and B are the same so far. Now move a slider: it changes B, and A stays as it is."
_POINT = "Point at a box to see what happened to it, and turn the wheel to zoom in."
_STACKS = "Removed boxes that the bold line would hide are fanned out like cards. Point at a pile."
_TRY = "Try this: drag NMS IoU to the left to lose slices, and to the right to get duplicates."
_NO_BOXES = "No candidates yet. Drop them here, or press Open and choose a model."
_PAUSE = "Pause on a miss to see what brings it back."


def _selected_miss(now: Snapshot) -> object:
    """Return what the remedies depend on, if a missed object is selected."""
    about = now.explanation
    if not (about and about.missed and about.selection == now.selected) or now.between_frames:
        return None
    image = about.result.run
    return image.dataset, image.settings, image.scoring, about.selection, now.goal


def _find_remedies(now: Snapshot) -> list[Remedy]:
    about = now.explanation
    assert about
    image = about.result.run  # its settings may still be those from before a change
    dataset = now.baseline_dataset if about.selection.on_baseline else now.dataset
    run = Run(dataset, image.settings, image.scoring)
    return remedies(run, now.image, about.object, now.goal)


_REMEDIES = remedy_search(_find_remedies, _selected_miss, 50)


class Caption(Panel):
    """Shows the legend, over a hint or the explanation of a box."""

    def __init__(self, state: State) -> None:
        super().__init__(state)
        self.setProperty("role", "strip")
        self._hint, self._text = (ui.label(wrap=True, name=n) for n in ("hint", "explanation"))
        self._pages = QStackedWidget()
        for text in (self._hint, self._text):
            text.setAlignment(Qt.AlignmentFlag.AlignTop)
            self._pages.addWidget(ui.scrolling(text))
        self._remedies = RemedyList("remedy", self._apply)
        self._remedies.hide()
        self._next = NextDifference(state)
        words = ui.row((self._pages, 1), self._next)
        self.setLayout(layout := ui.column(Legend(state), words, self._remedies, spacing=4))
        layout.setContentsMargins(9, 4, 9, 4)
        self.follow(self._show_remedies, _REMEDIES, _REMEDIES.status, "track", "playing")
        hinted = "loaded", "layers", "settings", "baseline", "side", "presenting"
        self.follow(self._show_hint, *hinted)
        self.follow(self._show_explanation, "explanation")
        self.follow(self._keep_room, "explanation", "selected", "track", *hinted)

    def _show_hint(self, now: Snapshot) -> None:
        what = _DIFFERENCE if now.shows_difference else _HINTS[stage_of(now)]
        step = _STACKS if stage_of(now) == "both" and not now.scene else _POINT
        step = _TRY if now.loaded.source == sample_source() else step
        if now.settings.method == "none" and not now.baseline:
            what, step = _NO_NMS, _POINT
        if now.baseline:
            step = _SAME if now.baseline == now.settings and not now.models else _FLIP
        has_boxes = len(now.loaded.candidates) or now.scene
        self._hint.setText(f"{what}\n{step}" if has_boxes else _NO_BOXES)
        self._next.setVisible(now.baseline is not None)
        self._pages.setVisible(not (now.presenting and now.scene))  # a lesson has its own words

    def _keep_room(self, now: Snapshot) -> None:
        """Keep one height, so that hovering moves nothing. A selected miss may need more."""
        height = (3 if now.scene or now.baseline else 2) * self._text.fontMetrics().lineSpacing()
        if _selected_miss(now) and now.track is None and not now.scene:
            height = max(height, self._text.heightForWidth(self.width() * 3 // 4))
        self._pages.setFixedHeight(height + 4)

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
