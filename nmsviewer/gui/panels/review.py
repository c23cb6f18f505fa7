"""The strip above the photo during a review, and the line on how sure the labels so far are."""

from collections.abc import Callable
from dataclasses import replace

from nmsviewer.diagnosis.review import sureness
from nmsviewer.gui.canvas.editor import selected_item
from nmsviewer.gui.panels.panel import Panel
from nmsviewer.gui.state.fields import Computation
from nmsviewer.gui.state.snapshot import Snapshot
from nmsviewer.gui.state.store import State
from nmsviewer.gui.widgets import ui
from nmsviewer.model.edits import edits_by_image, unedited
from nmsviewer.model.text import pluralize

_HOW = (
    "Click the middle of a missed object to take the model's box, and again for its next. Point at "
    "a box and press X to reject it, C for another class, or I to ignore that region. Drag to "
    "adjust a box, or with Shift to draw one."
)
_FLATTERED = (
    "These labels start from the model's boxes. That flatters its AP at high IoUs, and each missed "
    "object that you did not add flatters its F1 and favours the score that you started from."
)


class ReviewStrip(Panel):
    """Says how to label, with the class and the buttons. `focus` hands the keys to the photo."""

    def __init__(self, state: State, focus: Callable[[], None]) -> None:
        super().__init__(state)
        self._focus, self._title = focus, ui.ElidedLabel("under review", "heading")
        tip = "The class of the selected box, and of the boxes that you draw."
        self._class = ui.ComboBox("review class", "Class", tip, {}, self._choose_class)
        self._class.setMinimumContentsLength(12)
        tip = "Every object in this image has its box. Count it, and go on. (Enter)"
        done = ui.button("image done", "Done, Next", self._finish, tip, "primary")
        tip = "Leave this image for later. It does not count until it is done."
        stop = ui.button("stop review", "Stop", state.stop_review, tip)
        top = ui.row((self._title, 1), self._class, done, stop)
        self.setLayout(ui.column(top, ui.label(_HOW, "muted", wrap=True), margin=6, spacing=2))
        self.follow(self._show, "annotations", "selected", "current", "drawn_class")
        self.follow(lambda now: focus() if now.reviewing else None, "current")

    def _finish(self) -> None:
        self.state.finish_image()
        self._focus()

    def _choose_class(self, name: str) -> None:
        now = self.state.now
        self.state.set(drawn_class=name)
        if now.review and now.selected and now.selected.row < len(labels := [*now.annotations]):
            row = now.selected.row
            labels[row] = replace(labels[row], class_name=name, ignored=False)
            self.state.edit(review=replace(now.review, objects=tuple(labels)))
        self._focus()

    def _show(self, now: Snapshot) -> None:
        classes, labels = now.loaded.classes, now.annotations
        objects = pluralize(sum(not one.ignored for one in labels), "object")
        done = sum(one.reviewed for one in edits_by_image(unedited(now.loaded), now.edits).values())
        of_all = f"{done:,} of {pluralize(len(unedited(now.loaded)), 'image')} done"
        self._title.setText(f"Reviewing {now.current.images[0].name}: {objects}. {of_all}")
        counting = now.settings.only_classes or classes.ids
        named = zip(classes.ids, classes.names, strict=True)
        self._class.offer({classes.key_of(id): name for id, name in named if id in counting})
        own = getattr(selected_item(now), "class_name", "")
        self._class.show_value(own or now.new_class)


def has_own_labels(now: Snapshot) -> bool:
    """Return whether all the ground truth comes from the user's review."""
    return now.dataset.truth is not None and unedited(now.loaded).truth is None


_SURENESS = Computation(
    lambda now: sureness(now.runs["B"]),
    lambda now: (now.dataset, replace(now.settings, score=0, iou=0), now.scoring_in_force),
    subject=lambda now: unedited(now.loaded),
    when=has_own_labels,
    quiet=True,
    delay=150,
)


class LabelsSoFar(Panel):
    """Says how sure the thresholds are on the user's own labels, and offers to make more."""

    def __init__(self, state: State) -> None:
        super().__init__(state)
        self._line = ui.label(wrap=True, name="sureness")
        self._more = ui.button("review more", "Review More Images", state.start_review)
        note = ui.label(_FLATTERED, "muted", wrap=True)
        self.setLayout(ui.column(self._line, note, self._more, spacing=4))
        self.follow(self._show, _SURENESS, "review", "workspace", "baseline")

    def _show(self, now: Snapshot) -> None:
        found = now[_SURENESS]
        self._line.setText(str(found or ""))
        ui.set_role(self._line, "good" if found and found.is_settled else "")
        self._more.setVisible(not (now.reviewing or now.baseline))
