"""The lists beside the image: of the images, and of its candidates."""

import numpy as np

from nmsviewer.evaluation import MatchStatus, Run
from nmsviewer.gui.panels.panel import Panel
from nmsviewer.gui.state.results import Selection
from nmsviewer.gui.state.snapshot import Snapshot
from nmsviewer.gui.state.store import State
from nmsviewer.gui.text import FATE_TITLES
from nmsviewer.gui.widgets import ui
from nmsviewer.gui.widgets.table import TableView, ViewColumn
from nmsviewer.model import Array, Fate


def counts_by_image(run: Run) -> dict[str, Array]:
    """Return each image's boxes and, with ground truth, its errors, by their titles."""
    kept = np.diff(run.kept.offsets)
    if (truth := run.dataset.truth) is None:
        return {"Candidates": np.diff(run.dataset.candidates.offsets), "Kept": kept}
    objects = truth.objects_by_image
    tp = run.kept.count_by_image(run.matches.status == MatchStatus.TP)
    fp = run.kept.count_by_image(run.matches.status == MatchStatus.FP)
    counts = {"Objects": objects, "Kept": kept, "TP": tp, "FP": fp, "Ignored": kept - tp - fp}
    return counts | {"FN": objects - tp, "Count error": tp + fp - objects}


class ImageList(Panel):
    """Lists the images. Choosing one shows it."""

    def __init__(self, state: State) -> None:
        super().__init__(state)
        self._table = TableView("images", "Images")
        self._table.chosen.connect(lambda image: state.set(image=image))
        self.setLayout(ui.column(self._table))
        self.follow(self._fill, "dataset", "image_order")
        self.follow(self._mark, "current", "playing")

    def _mark(self, now: Snapshot) -> None:
        # To scroll at every frame would cost more than to draw the frame.
        self._table.mark(None if now.playing else now.image)

    def _fill(self, now: Snapshot) -> None:
        images, truth = now.dataset.images, now.dataset.truth
        counts = (
            np.diff(now.dataset.candidates.offsets) if truth is None else truth.objects_by_image
        )
        widest = f"{counts.max(initial=0):,}"
        self._table.fill(
            ViewColumn("Image", np.arange(len(images)), show=lambda i: images[i].name),
            ViewColumn("Boxes" if truth is None else "Objects", counts, "count", widest),
            order=np.array(now.image_order) if now.image_order else None,
        )


class CandidateTable(Panel):
    """Lists every candidate of the image and its fate, linked to the canvas both ways."""

    def __init__(self, state: State) -> None:
        super().__init__(state)
        self._table = TableView("candidates", "Candidates")
        self._table.chosen.connect(self._select)
        self.setLayout(ui.column(self._table, margin=4))
        self.follow(self._fill, "table_result")
        self.follow(self._mark, "selected")

    def _select(self, candidate: int) -> None:
        if (result := self.state.now.table_result) and not self.state.now.playing:
            rows = result.dataset.candidates.ids
            self.state.set(selected=Selection("candidate", int(rows[candidate])))

    def _mark(self, now: Snapshot, *, scroll: bool = True) -> None:
        result, selection = now.table_result, now.selected
        of_another_model = now.models and selection and selection.on_baseline
        if result and selection and selection.kind == "candidate" and not of_another_model:
            self._table.mark(result.candidate_at(selection.row), scroll=scroll)
        else:
            self._table.mark(None)

    def _fill(self, now: Snapshot) -> None:
        if now.table_result is None:
            self._table.fill()
            return
        candidates, outcome = now.table_result.dataset.candidates, now.table_result.outcome
        name_of, labels = now.table_result.dataset.classes.names.__getitem__, candidates.labels
        by = np.where(outcome.by >= 0, candidates.ids[outcome.by], -1)
        fates, a = {"Fate": outcome.fate}, now.table_result.baseline
        if a and a.dataset is now.table_result.dataset:
            fates = {"Fate in A": a.outcome.fate, "Fate in B": outcome.fate}
        self._table.fill(
            ViewColumn("Class", labels, show=name_of),
            ViewColumn("#", candidates.ids, "id", str(len(labels))),
            ViewColumn("Score", candidates.scores, "ratio"),
            *(
                ViewColumn(title, fate, widest="suppressed", show=FATE_TITLES.__getitem__)
                for title, fate in fates.items()
            ),
            ViewColumn(
                "By #", by, "id", str(len(labels)), lambda row: "–" if row < 0 else str(row)
            ),
            ViewColumn("Overlap", outcome.overlap, "ratio"),
            order=np.flatnonzero((outcome.fate != Fate.FILTERED.value) | outcome.filtered_last),
        )
        self._mark(now, scroll=False)
