"""The thresholds that serve a goal best, overall or class by class, on any choice of folds."""

import math
from copy import copy
from dataclasses import replace
from typing import NamedTuple, Self

import numpy as np

from nmsviewer.evaluation import Run
from nmsviewer.model import METHODS, Array, Goal, Settings
from nmsviewer.model.goal import LOWER_IS_BETTER
from nmsviewer.tuning.grid import Grid, grid_counts
from nmsviewer.tuning.objective import Star, Units
from nmsviewer.tuning.standing import Tally, require_objects

_TRIALS, _TIGHTENINGS, _MOST_PLANS = 6, 30, 500
PRICES = np.concatenate([[0], np.geomspace(0.002, 100, 160)])
"""What one FP may cost, in TP."""


class OwnBest(NamedTuple):
    """The thresholds that would serve one slice best, on its own images."""

    settings: Settings
    value: float
    """The goal's target there."""
    met: bool


class Search:
    """Counts the grid once, unit by unit, so that leaving a fold out is only a different sum.

    A table is (units, stats, columns, cells), with the units and columns of `tally`. A plan is a
    cell for each column, all in one row of the grid.
    """

    def __init__(self, run: Run, goal: Goal, *, coarse: bool = False) -> None:
        require_objects(run)
        dataset, current = run.dataset, run.settings
        self._current, self._goal = current, goal
        self.tally = tally = Tally(run, goal)
        self._objective, self._pooled = tally.objective, tally.pooled
        base = replace(current, class_score={}) if goal.per_class or goal.each_class else current
        unit = tally.partition.unit
        # Most candidates score under 0.01, so they are only run if the best lies down there.
        for low_scores in (goal.each_class and goal.min_recall is not None, True):
            self.grid = (
                Grid.coarse(dataset, base) if coarse else Grid.fine(dataset, base, low_scores)
            )
            if goal.each_class:  # a class with no object must be able to keep nothing
                top = math.ceil(dataset.candidates.scores.max(initial=1))
                self.grid = replace(self.grid, scores=np.union1d(self.grid.scores, [top]))
            objects = tally.objects_by_image if goal.count else None
            what = f"Trying {METHODS[base.method].title if coarse else 'thresholds'}"
            self._table = grid_counts(run, self.grid, unit, tally.column, what, objects)
            best = self._best_cell(self._table, tally.units)
            is_high = self.grid[best].score > 0.01 and self._table[:, 0, :, best].any()
            if coarse or low_scores or is_high:
                break

    def starting_from(self, current: Settings) -> Self:
        """Return this search with other current settings. Of equal cells, the nearest wins."""
        search = copy(self)
        search._current = current
        return search

    def best(self, without: int | None = None) -> Settings:
        """Return the best settings on every fold but one."""
        tally = self.tally
        rows = np.unique(tally.partition.unit[tally.partition.fold != without])
        table, units = self._table[rows], tally.units.take(rows)
        overall = self._best_cell(table, units)
        if self._goal.each_class:
            return self._best_for_each_class(table, units, overall, rows)
        if not (self._goal.per_class and len(tally.apart)):
            return self.grid[overall]

        # The table treats classes as independent. Where they compete, or share a cap, it is only
        # a guide, so its favourites are run until one does as it promised.
        trials = [self._current, self.grid[overall]]
        for plan in self._best_plans(table, units, overall)[:_TRIALS]:
            trials.append(self._settings(plan, plan[-1]))
            real = tally.by_unit(trials[-1])[rows].sum(axis=(0, 2))
            if (real == _counts_of(table, plan[None]).sum(axis=(0, 2))).all():
                break
        counts = np.stack([tally.by_unit(one)[rows].sum(axis=2) for one in trials], axis=2)
        best = int(self._objective.best_first(counts, units)[0])
        # Scores by class need a wider margin, which can cost more than they gain.
        loss, short = self._objective.loss(counts, units), self._objective.shortfall(counts, units)
        if self._goal.confidence and (short[best] > 0 or loss[best] > loss[1]):
            return self.grid[overall]
        return trials[best]

    def star(self) -> Star | None:
        """Return what `tune` chooses, or None if that does not keep the limits."""
        reached = self.tally.standing(best := self.best())
        return Star(best, reached.metrics[self._goal.target]) if reached.met else None

    def meets(self) -> Array:
        """Return which cells of the grid keep the limits, pooled over classes: (values, scores)."""
        short = self._pooled.shortfall(self._table.sum(axis=2), self.tally.units)
        return np.reshape(short == 0, (len(self.grid.values), -1))

    def is_reachable(self) -> bool:
        """Return whether some cell keeps the limits, pooled over classes, on these images alone."""
        plain = self._pooled.without_margin()
        return not plain.shortfall(self._table.sum(axis=2), self.tally.units).all()

    def best_of_slices(self) -> dict[str, OwnBest]:
        """Return the best cell for each slice that has objects, with no margin for new images."""
        plain, distances = self._pooled.without_margin(), self.grid.distances(self._current)
        found = {}
        for position, name in enumerate(self.tally.partition.slices):
            rows = np.flatnonzero(self.tally.units.slices == position)
            counts, units = self._table[rows].sum(axis=2), self.tally.units.take(rows)
            if units.objects.any():
                cell = int(plain.best_first(counts, units, distances)[0])
                value = plain.pooled(self._goal.target, counts, units)[cell]
                met = not plain.shortfall(counts, units)[cell]
                found[name] = OwnBest(self.grid[cell], float(value), met)
        return found

    def _best_cell(self, table: Array, units: Units) -> int:
        goal, grid, counts = self._goal, self.grid, table.sum(axis=2)
        order = self._pooled.best_first(counts, units, grid.distances(self._current))
        if not (goal.confidence and grid.axis) or goal.target in LOWER_IS_BETTER:
            return int(order[0])
        # Luck decides which row just clears the floor, so of the cells within a standard error of
        # the best, the one in the row nearest the current one wins.
        target = self._pooled.pooled(goal.target, counts, units)[order]
        error = math.sqrt(target[0] ** 2 * (1 - target[0]) / max(counts[:, 0, order[0]].sum(), 1))
        is_met = self._pooled.shortfall(counts, units)[order] == 0
        away = np.abs(grid.values[order // len(grid.scores)] - getattr(self._current, grid.axis))
        return int(order[np.where(is_met & (target >= target[0] - error), away, np.inf).argmin()])

    def _rows(self, overall: int) -> Array:
        """Return the cells as (rows, scores), each in order of nearness to `overall`."""
        row, column = divmod(overall, len(self.grid.scores))
        rows = np.argsort(np.abs(self.grid.values - self.grid.values[row]), kind="stable")
        scores = np.argsort(np.abs(self.grid.scores - self.grid.scores[column]), kind="stable")
        cells: Array = np.add.outer(rows * len(scores), scores)
        return cells

    def _best_plans(self, table: Array, units: Units, overall: int) -> Array:
        """Return the best plan of each row, the best first."""
        totals = table.sum(axis=0)

        def ranked(plans: Array) -> Array:
            return self._objective.best_first(_counts_of(table, plans), units)

        plans = []
        for cells in self._rows(overall):
            tp, fp = totals[..., cells]
            priced, first = np.unique(plans_by_price(tp, fp), axis=0, return_index=True)
            best = ranked(cells[priced])[0]
            near = cells[np.vstack([priced[best], plans_near(tp, fp, PRICES[first[best]])])]
            plans.append(near[ranked(near)[0]])
        best_first: Array = np.array(plans)[ranked(np.array(plans))]
        return best_first

    def _best_for_each_class(
        self, table: Array, units: Units, overall: int, unit_rows: Array
    ) -> Settings:
        """Give each class its best score that meets the floor, at the NMS IoU that suits all."""
        rows, width = self._rows(overall), len(self.grid.scores)
        distances, columns = self.grid.distances(self.grid[overall]), range(len(self.tally.apart))
        rankings, short = [], []
        for column in columns:
            counts, own = table[:, :, column], self.tally.units_of(column).take(unit_rows)
            short.append(self._objective.shortfall(counts, own))
            if own.objects.any():
                order = self._objective.best_first(counts, own, distances)
            else:  # a score that only just keeps no box here would keep some on new images
                order = np.arange(len(self.grid))[::-1]
            by_row = order[np.argsort(order // width, kind="stable")].reshape(-1, width)
            rankings.append(by_row[rows[:, 0] // width])
        plans = np.transpose([ranking[:, 0] for ranking in rankings])
        missed = np.array(short)[columns, plans].sum(axis=1)
        row = np.lexsort((self._objective.loss(_counts_of(table, plans), units), missed))[0]

        # Where classes compete or share a cap, the table is only a guide: a class that falls
        # short in a real run takes its next best score on the stricter side.
        choices = [ranking[row] for ranking in rankings]
        stricter = -1 if [limit.metric for limit in self._goal.limits] == ["recall"] else 1
        for _ in range(_TIGHTENINGS):
            settings = self._settings(np.array([cells[0] for cells in choices]), rows[row, 0])
            moved = False
            for column in np.flatnonzero(self.tally.class_shortfalls(settings, unit_rows)).tolist():
                cells = choices[column]
                rest = cells[((cells - cells[0]) * stricter > 0) & (short[column][cells] == 0)]
                if len(rest):
                    choices[column], moved = rest, True
            if not moved:
                break
        return settings

    def _settings(self, plan: Array, shared: int) -> Settings:
        """Return the settings of the cell `shared`, with the plan's scores as `class_score`."""
        ids, settings = self.tally.run.dataset.classes.ids, self.grid[shared]
        scores = {ids[label]: self.grid[plan[k]].score for k, label in enumerate(self.tally.apart)}
        own = {id: score for id, score in scores.items() if score != settings.score}
        return replace(settings, class_score=own)


def cells_that_meet(run: Run, grid: Grid, goal: Goal) -> Array:
    """Return which cells of any grid keep the goal's limits, pooled, as (values, scores)."""
    tally = Tally(run, replace(goal, each_class=False, per_class=False))
    ascending, places = np.unique(grid.scores, return_inverse=True)
    grid, unit = replace(grid, scores=ascending), tally.partition.unit
    counts = grid_counts(run, grid, unit, tally.column, "Checking the limits").sum(axis=2)
    meets = tally.pooled.shortfall(counts, tally.units).reshape(len(grid.values), -1) == 0
    return np.asarray(meets[:, places])


def _counts_of(table: Array, plans: Array) -> Array:
    """Return the counts of each plan, pooled over its columns, as (units, stats, plans)."""
    counts = np.zeros((len(plans), *table.shape[:2]), int)
    for column, cells in enumerate(plans.T):
        # Many plans share a cell, and reading one out of the table is what takes the time.
        distinct, place = np.unique(cells, return_inverse=True)
        counts += np.ascontiguousarray(np.moveaxis(table[:, :, column, distinct], 2, 0))[place]
    return np.moveaxis(counts, 0, 2)


def plans_by_price(tp: Array, fp: Array) -> Array:
    """Return a plan for each of `PRICES`, in which every class takes the score that pays best.

    `tp` and `fp` are (columns, scores), and the plans are (plans, columns) of positions among the
    scores. Only a plan that no other beats in both TP and FP can be the best for a goal.
    """
    plans: Array = np.argmax(tp - PRICES[:, None, None] * fp, axis=2)
    return plans


def plans_near(tp: Array, fp: Array, price: float) -> Array:
    """Return the unbeaten plans that pay best at `price`.

    They include those that no price gives, which use up the last few FP that a floor allows.
    """
    plans, total_tp, total_fp = np.zeros((1, 0), int), np.zeros(1, int), np.zeros(1, int)
    for class_tp, class_fp in zip(tp, fp, strict=True):
        scores = _unbeaten(class_tp, class_fp)
        total_tp = np.add.outer(total_tp, class_tp[scores]).ravel()
        total_fp = np.add.outer(total_fp, class_fp[scores]).ravel()
        kept = _unbeaten(total_tp, total_fp)
        losses = price * total_fp[kept] - total_tp[kept]
        kept = kept[np.argsort(losses, kind="stable")[:_MOST_PLANS]]
        earlier, score = np.divmod(kept, len(scores))
        plans = np.column_stack([plans[earlier], scores[score]])
        total_tp, total_fp = total_tp[kept], total_fp[kept]
    return plans


def _unbeaten(tp: Array, fp: Array) -> Array:
    """Return the choices that have more TP than any with as few FP."""
    order = np.lexsort((-tp, fp))
    unbeaten: Array = order[np.diff(np.maximum.accumulate(tp[order]), prepend=-1) > 0]
    return unbeaten
