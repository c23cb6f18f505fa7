"""`nmsviewer sweep`: the metrics over a grid of thresholds."""

from argparse import ArgumentParser, Namespace
from dataclasses import replace
from pathlib import Path

import numpy as np

from nmsviewer.cli import options, terminal
from nmsviewer.cli.job import open_job, requested_goal
from nmsviewer.cli.results import print_table
from nmsviewer.evaluation import Run
from nmsviewer.gui.app.launch import save_heat_map
from nmsviewer.io.common.atomic import Guard
from nmsviewer.io.writers import write_table
from nmsviewer.model import Advice, Array, Goal, InputError, Option, Settings
from nmsviewer.model.settings import parameter_title
from nmsviewer.model.text import join_first
from nmsviewer.present.sentences import describe_scored
from nmsviewer.present.tables import Column, Table
from nmsviewer.tuning.grid import Grid
from nmsviewer.tuning.objective import Star
from nmsviewer.tuning.search import Search, cells_that_meet
from nmsviewer.tuning.sweep import HEAT_METRICS, Sweep, chosen_grid, sweep_grid

_COLUMNS = 10
_METRICS = {name.lower(): name for name in HEAT_METRICS}


def add_arguments(parser: ArgumentParser) -> None:
    options.add_output(
        parser, "OUT", "OUT.csv for every metric, or OUT.png for a heat map", ".csv", ".png"
    )
    parser.add_argument(
        "--metric",
        type=lambda text: _METRICS.get(text.lower(), text),
        choices=HEAT_METRICS,
        metavar="NAME",
        help="the metric to print or draw: %(choices)s (default: the goal's, or F1)",
    )
    parser.add_argument(
        "--scores",
        type=options.grid,
        metavar="LIST",
        help="score thresholds, as 0.1,0.25 or FIRST:LAST:STEP (default: 100 over their range)",
    )
    axis = parser.add_mutually_exclusive_group().add_argument
    axis("--ious", type=options.grid, metavar="LIST", help="NMS IoUs (default 0.05:0.95:0.05)")
    axis("--sigmas", type=options.grid, metavar="LIST", help="sigmas, for the Gaussian methods")
    parser.add_argument(
        "--class", type=options.class_key, dest="only", metavar="CLASS", help="one class only"
    )
    options.add_goal(parser)
    options.add_evaluation(parser)


def run(arguments: Namespace) -> None:
    job, output = open_job(arguments), arguments.output
    goal = requested_goal(arguments) or job.project.goal
    metric = arguments.metric or goal.target
    if metric in ("AP50", "AP75") and job.run.scoring.protocol != "coco":
        raise InputError(
            f"{metric} is one of COCO's metrics",
            advice=Advice("Under VOC, use {}.", Option("metric", "AP")),
        )
    ids, only = job.run.dataset.classes.ids, arguments.only
    if only is not None and not (found := job.run.dataset.classes.find(only)):
        raise InputError(f"--class {only}: the data's class ids are {join_first(ids, 12)}")
    if only is not None and found[-1] not in (job.run.settings.only_classes or ids):
        advice = Advice("Add it to {}.", Option("only_classes"))
        raise InputError(f"Class {only} is not among the classes that count", advice=advice)
    if output and output.suffix.lower() == ".png":
        job.guard.check(output, "picture")
    axes = {"score": arguments.scores, "iou": arguments.ious, "sigma": arguments.sigmas}
    with terminal.progress():
        label = None if only is None else ids.index(found[-1])
        cells = chosen_grid(job.run, **axes)
        grid = sweep_grid(job.run, cells, label).with_cost(goal)
        if metric not in grid.metrics:
            advice = Advice("Set {}.", Option("miss_cost"))
            raise InputError("The cost needs that of a miss", advice=advice)
        meets = _meets(job.run, cells, goal, label)
        is_whole = only is None and not any(axes.values())
        best = _best(job.run, grid, metric, goal, meets, is_whole)
    terminal.notify(grid.notices)
    terminal.say(describe_scored(job.run))
    if output is None:
        _print_grid(grid, metric, job.run.settings, meets)
    elif output.suffix.lower() == ".png":
        save_heat_map(output, grid, metric, job.run.settings, best, meets, job.guard)
    else:
        _write_metrics(output, grid, meets, job.guard)
    _print_best(best, metric, grid.axis, goal)
    if output:
        terminal.tell(f"Wrote {output}")


def _write_metrics(path: Path, grid: Sweep, meets: Array | None, guard: Guard) -> None:
    scores, steps = np.meshgrid(grid.scores, grid.values)
    columns = ({grid.axis: steps} if grid.axis else {}) | {"score": scores} | grid.metrics
    columns |= {} if meets is None else {"meets_goal": meets}
    rows = zip(*(column.ravel().tolist() for column in columns.values()), strict=True)
    write_table(path, list(columns), rows, guard)


def _print_grid(grid: Sweep, metric: str, settings: Settings, meets: Array | None) -> None:
    stride = -(-len(grid.scores) // _COLUMNS)
    part = f" (one in {stride}; -o writes them all)" if stride > 1 else ""
    terminal.say(f"{_title(metric)} by score threshold{part}")
    axis = parameter_title(grid.axis, settings) if grid.axis else ""
    steps = Column(axis, "", [f"{value:g}" if grid.axis else "" for value in grid.values])
    values = (
        grid.metrics[metric] if meets is None else np.where(meets, grid.metrics[metric], np.nan)
    )
    cells = zip(grid.scores[::stride], values[:, ::stride].T, strict=True)
    print_table(Table([steps, *(Column(f"{score:g}", "", of, "ratio") for score, of in cells)]))
    if meets is not None:
        terminal.say("A dash marks the thresholds that miss the goal's limits.")
    print()


def _meets(run: Run, grid: Grid, goal: Goal, label: int | None) -> Array | None:
    """Return which cells keep the goal's limits, if it has any."""
    if label is not None:
        run = Run(run.dataset.scoring_one_class(label), run.settings, run.scoring)
    return cells_that_meet(run, grid, goal) if goal.limits else None


def _best(
    run: Run, grid: Sweep, metric: str, goal: Goal, meets: Array | None, is_whole: bool
) -> Star | None:
    """Return the best cell. Of the whole grid, for a metric that `tune` serves, it is `tune`'s."""
    if not goal.limits and metric in ("F1", "count_error"):
        goal = Goal(count=metric == "count_error")
    if is_whole and metric == goal.target and grid.metrics["tp"].any():
        return Search(run, replace(goal, per_class=False, each_class=False)).star()
    return grid.star(metric, run.settings, meets)


def _print_best(best: Star | None, metric: str, axis: str | None, goal: Goal) -> None:
    if best:
        flags = (f"--{name} {getattr(best.settings, name):g}" for name in ("score", axis) if name)
        terminal.say(f"Best {_title(metric)}: {best.value:.4f} at {' '.join(flags)}")
    elif goal.limits:
        terminal.say(f"No thresholds of this grid give {goal}.")
    else:
        terminal.say(f"{metric} is undefined all over this grid.")


def _title(metric: str) -> str:
    """Return the name of a sweep's metric. Its AP and AR depend on the score, unlike `eval`'s."""
    return f"{metric} of the kept boxes" if metric.startswith(("AP", "AR")) else metric
