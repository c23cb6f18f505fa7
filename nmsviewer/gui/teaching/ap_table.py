"""From a ranked list to AP: a table that grows with the curve as the score threshold falls."""

from functools import partial
from operator import attrgetter

import numpy as np
from PySide6.QtWidgets import QHeaderView

from nmsviewer.evaluation.curves import RankedBox, ranked_list
from nmsviewer.gui.panels.panel import Panel
from nmsviewer.gui.state.fields import Computation
from nmsviewer.gui.state.selection import Selection
from nmsviewer.gui.state.snapshot import Snapshot
from nmsviewer.gui.state.store import State
from nmsviewer.gui.text import format_metric
from nmsviewer.gui.widgets import ui
from nmsviewer.gui.widgets.table import Column, Table
from nmsviewer.suppression import suppress_dataset


def _rank(now: Snapshot) -> list[RankedBox]:
    return ranked_list(
        now.current, suppress_dataset(now.current, now.settings), now.scoring_in_force
    )


_RANKING = Computation(
    _rank,
    attrgetter("current", "settings", "scoring_in_force"),
    subject=attrgetter("lesson"),
    when=attrgetter("scene"),
    grace_ms=400,
)


class RankingPanel(Panel):
    """Lists the kept boxes by score, with buttons that take in one more or one fewer."""

    def __init__(self, state: State) -> None:
        super().__init__(state)
        self.setProperty("role", "strip")
        self._table = Table("ranking", "The ranked list", sortable=False)
        self._table.chosen.connect(self._select)
        tip = "Lower the score to take in one more."
        more = ui.button("next detection", "Next Detection", partial(self._step, 1), tip, "primary")
        tip = "Raise the score to leave out the last."
        fewer = ui.button("one fewer", "One Fewer", partial(self._step, -1), tip)
        again = ui.button(
            "start over", "Start Over", self._rewind, "Raise the score above every box."
        )
        self.setLayout(ui.column(self._table, ui.row(again, fewer, more, ui.STRETCH), margin=9))
        self.follow(self._fill, _RANKING)
        self.follow(self._fit, "presenting")

    def _fit(self, now: Snapshot) -> None:
        """Make room for five rows in the font of the window, which is larger while presenting."""
        table = self._table
        table.ensurePolished()
        table.verticalHeader().setDefaultSectionSize(table.fontMetrics().height() + 7)
        table.fit_rows(5)
        table.setMinimumHeight(60)  # for a small screen

    def _fill(self, now: Snapshot) -> None:
        rows = now[_RANKING] or []

        def values(name: str) -> np.ndarray:
            return np.array([getattr(one, name) for one in rows])

        ranks = [f"{rank}. {'TP' if one.is_tp else 'FP'}" for rank, one in enumerate(rows, 1)]
        self._table.fill(
            Column("Rank", np.array(ranks), text=True),
            Column("Score", values("score"), format_metric),
            Column("Precision", values("precision"), format_metric),
            Column("Recall", values("recall"), format_metric),
            Column("AP, 11 points", values("ap_11_points"), "{:.4f}".format),
            Column("AP, all points", values("ap_all_points"), "{:.4f}".format),
        )
        self._table.horizontalHeader().setSectionResizeMode(QHeaderView.ResizeMode.Stretch)
        self._table.mark(len(rows) - 1 if rows else None)

    def _select(self, index: int) -> None:
        now = self.state.now
        if ranking := now[_RANKING]:
            row = int(now.current.candidates.rows[ranking[index].candidate])
            self.state.set(selected=Selection("candidate", row))

    def _rewind(self) -> None:
        self._step(-len(self.state.now.current.candidates))

    def _step(self, by: int) -> None:
        """Lower the score threshold past `by` boxes, to about half way between two scores."""
        now = self.state.now
        scores = np.unique(now.current.candidates.scores)[::-1]
        above = np.count_nonzero(scores > np.float32(now.settings.score))
        taken = np.clip(above + by, 0, len(scores))
        high, low = [1.0, *scores.tolist(), 0.0][taken : taken + 2]
        middle = round((high + low) / 2, 3)
        self.state.adjust(score=middle if low <= np.float32(middle) < high else low)
