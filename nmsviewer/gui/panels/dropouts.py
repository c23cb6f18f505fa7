"""Beside a video: where objects are lost from one frame to the next, each a click away."""

from dataclasses import dataclass

import numpy as np

from nmsviewer.diagnosis.dropouts import LONGEST_GAP, find_dropouts, find_flickers, has_tracks
from nmsviewer.evaluation import Run
from nmsviewer.evaluation.causes import MISS, MISS_CAUSES
from nmsviewer.gui.panels.panel import Panel
from nmsviewer.gui.state.fields import Computation, Field
from nmsviewer.gui.state.results import Selection
from nmsviewer.gui.state.snapshot import Reveal, Snapshot
from nmsviewer.gui.state.store import State
from nmsviewer.gui.text import cause_title
from nmsviewer.gui.widgets import ui
from nmsviewer.gui.widgets.table import TableView, ViewColumn
from nmsviewer.model import Array
from nmsviewer.model.dataset import Frames
from nmsviewer.model.text import pluralize
from nmsviewer.present.tables import from_a_to_b

_ALL = -1


@dataclass(frozen=True, eq=False)
class _Listed:
    """A row for each dropout: of an object or, without tracks, of a candidate."""

    kind: str
    image: Array
    row: Array
    """The object's or the candidate's position in its image's input, as in a `Selection`."""
    box: Array
    cause: Array
    columns: tuple[ViewColumn, ...]


def _list(run: Run) -> _Listed:
    dataset = run.dataset
    truth, candidates = dataset.truth, dataset.candidates
    if truth is not None and truth.tracks is not None and has_tracks(dataset):
        kind, gaps = "object", find_dropouts(run)
        rows, cause = gaps.row - truth.offsets[gaps.image], run.diagnosis.miss_cause[gaps.row]
        boxes = truth.boxes[gaps.row]
        names = np.array([cause_title(name) for name in MISS_CAUSES])
        own = ViewColumn("Cause", names[cause]), ViewColumn("Track", truth.tracks[gaps.row], "id")
    else:
        kind, gaps = "candidate", find_flickers(run)
        rows, cause = candidates.ids[gaps.row], np.full(len(gaps.row), MISS["suppressed"])
        boxes, labels = candidates.boxes[gaps.row], candidates.labels[gaps.row]
        own = (
            ViewColumn("Class", np.array(dataset.classes.names, str)[labels]),
            ViewColumn("Score", candidates.scores[gaps.row], "ratio", show="{:.2f}".format),
        )
    frame = ViewColumn("Frame", Frames.of(dataset).number[gaps.image], "id", "000000")
    columns = *own, frame, ViewColumn("Frames lost", gaps.frames, "count")
    return _Listed(kind, gaps.image, rows, boxes, cause, columns)


# It is quiet, since the banner already says what is wrong with the settings.
_DROPOUTS = Computation(
    lambda now: {side: _list(run) for side, run in now.runs.items()},
    lambda now: now.runs,
    quiet=True,
    grace_ms=1500,
    delay=200,
)
_CAUSE = Field(_ALL)


class Dropouts(Panel):
    """Lists the dropouts by cause. Choosing one shows its frame, with the object selected."""

    def __init__(self, state: State) -> None:
        super().__init__(state)
        self._summary = ui.label(wrap=True, name="dropout summary")
        tip = "List only the dropouts with one cause."
        self._causes = ui.ComboBox(
            "dropout cause", "Cause", tip, {}, lambda cause: state.set({_CAUSE: cause})
        )
        self._table = TableView("dropouts", "Dropouts")
        self._table.chosen.connect(self._go)
        self.setLayout(ui.column(self._summary, self._causes, (self._table, 1), margin=8))
        self.follow(self._show, _DROPOUTS, _CAUSE)
        self.follow(self._show_status, _DROPOUTS.status)

    def _show_status(self, now: Snapshot) -> None:
        status = now[_DROPOUTS.status]
        ui.fade(self._table, status.stale)
        self._summary.setDisabled(status.stale)
        if now[_DROPOUTS] is None:
            self._summary.setText("Looking through the frames…" if status.waiting else "")

    def _show(self, now: Snapshot) -> None:
        sides, chosen = now[_DROPOUTS] or {}, now[_CAUSE]
        listed = sides.get("B")
        self._causes.setVisible(listed is not None and listed.kind == "object")
        self._table.mark(None)
        if listed is None:
            self._table.fill()
            return
        rows = np.arange(len(listed.row))
        counts = np.bincount(listed.cause, minlength=len(MISS_CAUSES))
        options = {
            cause: f"{meaning} ({counts[cause]:,})"
            for cause, meaning in enumerate(MISS_CAUSES.values())
            if counts[cause] or cause == chosen
        }
        self._causes.offer({_ALL: f"All causes ({len(rows):,})"} | options)
        self._causes.show_value(chosen)
        summary = _summary(listed.kind, counts, now.class_name or "all classes")
        if a := sides.get("A"):
            summary = f"B: {summary} From A to B: {from_a_to_b(len(a.row), len(rows))}."
        self._summary.setText(summary)
        if listed.kind == "object" and chosen != _ALL:
            rows = rows[listed.cause[rows] == chosen]
        self._table.fill(*listed.columns, order=rows)

    def _go(self, index: int) -> None:
        if listed := (self.state.now[_DROPOUTS] or {}).get("B"):
            self.state.set(image=int(listed.image[index]))
            selected = Selection(listed.kind, int(listed.row[index]))
            self.state.set(selected=selected, reveal=Reveal(listed.box[index]))


def _summary(kind: str, counts: Array, classes: str) -> str:
    if kind == "object":
        return (
            f"{pluralize(int(counts.sum()), 'dropout')} ({classes}): an object is found in one "
            f"frame and missed in the next. NMS causes {counts[MISS['suppressed']]:,} of them."
        )
    return (
        f"{pluralize(int(counts.sum()), 'likely dropout')} ({classes}): a kept box is suppressed "
        f"in the next frame, and is back within {LONGEST_GAP} frames."
    )
