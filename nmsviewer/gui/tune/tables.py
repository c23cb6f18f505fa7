"""The pages that are one table: by class, COCO's twelve metrics, and by slice."""

from collections.abc import Iterable
from dataclasses import replace

import numpy as np
from PySide6.QtWidgets import QWidget

from nmsviewer.evaluation import Run
from nmsviewer.gui.panels.panel import Panel
from nmsviewer.gui.state.computations import METRICS, why_no_metrics
from nmsviewer.gui.state.fields import Computation, Field
from nmsviewer.gui.state.snapshot import Snapshot
from nmsviewer.gui.state.store import State
from nmsviewer.gui.widgets import ui
from nmsviewer.gui.widgets.table import SaveTable, TableView, ViewColumn
from nmsviewer.model import OPTIONS
from nmsviewer.model.slices import selected, tags_of
from nmsviewer.model.source import Where
from nmsviewer.model.text import pluralize
from nmsviewer.present.sentences import describe_method
from nmsviewer.present.tables import LEADING, Table, class_table, slice_table
from nmsviewer.tuning.search import Search

_SUMMARY = {
    "AP": "Average precision, over match IoUs 0.50 to 0.95",
    "AP50": "Average precision, at a match IoU of 0.50",
    "AP75": "Average precision, at a match IoU of 0.75",
    "APs": "Average precision, of small objects, up to 32 × 32",
    "APm": "Average precision, of medium objects",
    "APl": "Average precision, of large objects, from 96 × 96",
    "AR1": "Average recall, with 1 box for each image and class",
    "AR10": "Average recall, with 10 boxes",
    "AR100": "Average recall, with as many as COCO's cap",
    "ARs": "Average recall, of small objects",
    "ARm": "Average recall, of medium objects",
    "ARl": "Average recall, of large objects",
}


class TablePage(Panel):
    """A table, under any `controls`, a line on what it covers, and a button that saves it."""

    def __init__(
        self, state: State, save: SaveTable, table: TableView, *controls: QWidget, note: str = ""
    ) -> None:
        super().__init__(state)
        self._table, self._about = table, ui.ElidedLine("about the table", "muted")
        name = table.objectName().replace(" ", "-")
        as_csv = ui.button("save as csv", "Save as CSV…", lambda: save(name, self.cells()))
        as_csv.setEnabled(False)
        table.model().modelReset.connect(lambda: as_csv.setEnabled(bool(table.columns)))
        top = ui.row(*controls, (self._about, 1), as_csv, spacing=10)
        self.setLayout(ui.column(top, (table, 1), below := ui.Note(), margin=10))
        below.say(note, "muted")

    def cells(self) -> Iterable[list[object]]:
        """Return the header and the rows of the CSV."""
        return self._table.cells()


class _MetricsPage(TablePage):
    """A table that follows the newest metrics."""

    def __init__(self, state: State, save: SaveTable, table: TableView) -> None:
        super().__init__(state, save, table)
        self.follow(self._show, METRICS, METRICS.status)

    def _show(self, now: Snapshot) -> None:
        ui.fade(self._table, now[METRICS.status].stale)
        if (result := now[METRICS]) is None:
            self._table.fill()
            self._about.setText(why_no_metrics(now))
        else:
            self._fill(result["B"], result.get("A"))
            how = "A, B and the change" if "A" in result else describe_method(result["B"].settings)
            self._about.setText(f"{now.coverage} · {how}")

    def _fill(self, run: Run, a: Run | None) -> None:
        """Fill the table from B's run and, while comparing, A's."""
        raise NotImplementedError


class ClassMetrics(_MetricsPage):
    """The metrics of each class that counts."""

    def __init__(self, state: State, save: SaveTable) -> None:
        super().__init__(state, save, TableView("per class", "Metrics by class"))

    def _fill(self, run: Run, a: Run | None) -> None:
        by_class, ids = class_table(run), run.dataset.classes.ids
        order = np.argsort(-run.evaluation.per_class["objects"], kind="stable")
        counting = np.isin(ids, list(run.settings.only_classes or ids))
        self._table.fill(
            ViewColumn.of(by_class["class"]),
            ViewColumn.of(by_class["objects"]),
            *(
                ViewColumn.of(by_class[k], widest="A 0.000", of_a=a and a.evaluation.per_class[k])
                for k in LEADING
            ),
            order=order[counting[order]],
        )


class ProtocolMetrics(_MetricsPage):
    """COCO's twelve metrics, or VOC's one."""

    def __init__(self, state: State, save: SaveTable) -> None:
        table = TableView("summary", "The protocol's metrics", sortable=False)
        super().__init__(state, save, table)

    def _fill(self, run: Run, a: Run | None) -> None:
        coco = run.scoring.protocol == "coco"
        meanings = _SUMMARY if coco else {"AP": "Average precision at the match IoU"}
        values, *of_a = (
            np.array([side.evaluation.metrics[name] for name in meanings], float)
            for side in filter(None, (run, a))
        )
        over = "Kept boxes" if run.scoring.ap_over == "kept" else "All scores"
        self._table.fill(
            ViewColumn.of_texts("Meaning", meanings.values()),
            ViewColumn.of_texts("Metric", meanings, widest="AR1000"),
            *ViewColumn(over, values, "ratio", of_a=of_a[0] if a else None).apart(),
        )


_HOW = (
    "The worst for the goal comes first, and a click goes to that slice. Own are the thresholds "
    "that would suit the slice best, fitted to its images alone, so their gain is an upper limit."
)
_NO_TAG = "Choose a tag that several images share."
_LEFT_OUT = ("images", "tp", "fp", "fn", "AP")
"""The columns of the slices that only the CSV has."""
TAG = Field[str | None](None)
"""The tag that the Slices page shows. The tag that the goal holds by is `Scoring.by`."""


def tag_on_show(now: Snapshot) -> str | None:
    """Return the tag of the table: the one chosen here, if the images have it."""
    return now[TAG] if now[TAG] and now[TAG] in tags_of(now.loaded) else now.slice_tag


def _others(now: Snapshot) -> Where:
    """Return the conditions in force but for any on the tag, so that all its values stay listed."""
    tag = (tag_on_show(now) or "").casefold()
    return tuple(one for one in now.loaded.where if one[0].casefold() != tag)


def _tabulate(now: Snapshot) -> Table:
    scoring = replace(now.scoring_in_force, by=tag_on_show(now))
    run = Run(selected(now.loaded.unfiltered, _others(now)), now.to_search().settings, scoring)
    plain = replace(now.goal, each_class=False, per_class=False, confidence=None)
    own_best = Search(run, plain).best_of_slices() if run.truth.objects_by_image.any() else {}
    return slice_table(run, now.goal, own_best)


_SLICES = Computation(
    _tabulate,
    lambda now: (_others(now), now.settings, now.scoring_in_force, now.goal),
    subject=lambda now: (now.loaded.unfiltered, tag_on_show(now)),
    when=lambda now: tag_on_show(now) and now.dataset.truth is not None,
    quiet=True,
    title="Slices",
    delay=120,
)


class SlicesPage(TablePage):
    """Each slice's figures, its own best thresholds and their gain. Choosing a row goes there."""

    def __init__(self, state: State, save: SaveTable) -> None:
        by = ui.ComboBox(
            "slice tag", "Slice by", OPTIONS["by"].help, {}, lambda tag: state.set({TAG: tag})
        )
        by.setMinimumContentsLength(12)
        table = TableView("slices", "Figures by slice")
        super().__init__(state, save, table, ui.label("Slice by"), by, note=_HOW)
        self._by = by
        table.chosen.connect(self._go_to)
        self.follow(self._show, _SLICES, _SLICES.status, TAG, "loaded", "scoring", "baseline")

    def cells(self) -> Iterable[list[object]]:
        table = self.state.now[_SLICES]
        return [] if table is None else [[*table.keys], *table.rows]

    def _go_to(self, row: int) -> None:
        now = self.state.now
        if (table := now[_SLICES]) is not None:
            column = table.columns[0]
            self.state.choose_images((*_others(now), (column.key, column.values[row])))

    def _show(self, now: Snapshot) -> None:
        table, status = now[_SLICES], now[_SLICES.status]
        self._by.offer({tag: tag for tag in tags_of(now.loaded)})
        self._by.show_value(tag_on_show(now))
        ui.fade(self._table, status.stale)
        if table is None:
            self._table.fill()
            self._about.setText(status.in_words("Working it out…", _NO_TAG))
            return
        side = "B only: " if now.baseline else ""
        self._about.setText(f"{side}{pluralize(len(table), 'slice')}. Goal: {now.goal.title}.")
        first, *others = table.columns
        names, chosen = [*first.values], dict(now.loaded.where).get(first.key)
        self._table.fill(
            ViewColumn.of(first, widest=max(names, key=len)[:24]),
            *(ViewColumn.of(one, widest="missed") for one in others if one.key not in _LEFT_OUT),
        )
        self._table.mark(names.index(chosen) if chosen in names else None, scroll=False)
