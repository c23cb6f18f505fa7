"""The page with a row for each slice, such as each camera: the worst first."""

from dataclasses import replace

from nmsviewer.evaluation import Run
from nmsviewer.gui.state.fields import Computation, Field
from nmsviewer.gui.state.snapshot import Snapshot
from nmsviewer.gui.state.store import State
from nmsviewer.gui.tune.tables import TablePage
from nmsviewer.gui.widgets import ui
from nmsviewer.gui.widgets.table import SaveTable, TableView, ViewColumn
from nmsviewer.model import OPTIONS, Dataset
from nmsviewer.model.slices import selected, tags_of
from nmsviewer.model.source import Where
from nmsviewer.model.text import pluralize
from nmsviewer.present.tables import Table, slice_table
from nmsviewer.tuning.search import Search

_HOW = (
    "The worst for the goal comes first, and a click goes to that slice. Own are the thresholds "
    "that would suit the slice best, fitted to its images alone, so their gain is an upper limit."
)
_LEFT_OUT = ("images", "tp", "fp", "fn", "AP")
"""The CSV has these columns too."""
TAG = Field[str | None](None)
"""The tag that was chosen to look at. The goal has its own, in the scoring."""


def tag_on_show(now: Snapshot) -> str | None:
    """Return the tag of the table: the one chosen here, if the images have it."""
    return now[TAG] if now[TAG] and now[TAG] in tags_of(now.loaded) else now.slice_tag


def _others(now: Snapshot) -> Where:
    """Return the conditions in force but for any on the tag, so that all its values stay listed."""
    tag = (tag_on_show(now) or "").casefold()
    return tuple(one for one in now.loaded.where if one[0].casefold() != tag)


def _whole(now: Snapshot) -> Dataset:
    return now.loaded.unfiltered


def _tabulate(now: Snapshot) -> Table:
    scoring = replace(now.scoring_in_force, by=tag_on_show(now))
    run = Run(selected(_whole(now), _others(now)), now.to_search().settings, scoring)
    plain = replace(now.goal, each_class=False, per_class=False, confidence=None)
    own_best = Search(run, plain).best_of_slices() if run.truth.objects_by_image.any() else {}
    return slice_table(run, now.goal, own_best)


_SLICES = Computation(
    _tabulate,
    lambda now: (_others(now), now.settings, now.scoring_in_force, now.goal),
    subject=lambda now: (_whole(now), tag_on_show(now)),
    when=lambda now: tag_on_show(now) and now.dataset.truth is not None,
    quiet=True,
    title="Slices",
    delay=120,
)


class SlicesPage(TablePage):
    """Each slice's figures, its own best thresholds and their gain. Choosing a row goes there."""

    def __init__(self, state: State, save: SaveTable) -> None:
        table = TableView("slices", "Figures by slice")
        super().__init__(state, table, lambda name, _: self._save(save, name))
        self._by = ui.ComboBox("slice tag", "Slice by", OPTIONS["by"].help, {}, self._choose_tag)
        self._by.setMinimumContentsLength(12)
        self._top.insertWidget(0, ui.label("Slice by"))
        self._top.insertWidget(1, self._by)
        self._below.addWidget(ui.label(_HOW, "muted", wrap=True))
        table.chosen.connect(self._go_to)
        self.follow(self._show, _SLICES, _SLICES.status, TAG, "loaded", "scoring", "baseline")

    def _save(self, save: SaveTable, name: str) -> None:
        if (table := self.state.now[_SLICES]) is not None:
            save(name, [[*table.keys], *table.rows])

    def _choose_tag(self, tag: str) -> None:
        self.state.set({TAG: tag})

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
        if table is None or status.problem:
            self._table.fill()
            idle = (
                "Working it out…" if tag_on_show(now) else "Choose a tag that several images share."
            )
            self._about.setText(status.problem or idle)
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
