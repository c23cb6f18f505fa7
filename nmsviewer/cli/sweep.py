"""`nmsviewer sweep`: the metrics over a grid of thresholds."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

import numpy as np

from nmsviewer.cli import options, terminal
from nmsviewer.cli.job import Job, open_job
from nmsviewer.gui.app.launch import save_heat_map
from nmsviewer.io.writers import write_table
from nmsviewer.model import Advice, InputError, Notice, Option, Settings
from nmsviewer.model.settings import parameter_title
from nmsviewer.model.text import join_first
from nmsviewer.tuning.sweep import HEAT_METRICS, LOWER_IS_BETTER, Sweep, sweep_class

_COLUMNS = 10
_METRICS = {name.lower(): name for name in HEAT_METRICS}


def add_arguments(parser: ArgumentParser) -> None:
    """Add this command's arguments."""
    options.add_output(
        parser, "OUT", "OUT.csv for every metric, or OUT.png for a heat map", ".csv", ".png"
    )
    parser.add_argument(
        "--metric",
        type=lambda text: _METRICS.get(text.lower(), text),
        choices=HEAT_METRICS,
        default="F1",
        metavar="NAME",
        help="the metric to print or draw: %(choices)s (default F1)",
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
    options.add_evaluation(parser)


def run(arguments: Namespace) -> None:
    """Run the command."""
    job, output, metric = open_job(arguments), arguments.output, arguments.metric
    if metric in ("AP50", "AP75") and job.scoring.protocol != "coco":
        raise InputError(
            f"{metric} is one of COCO's metrics",
            advice=Advice("Under VOC, use {}.", Option("metric", "AP")),
        )
    ids, only = job.dataset.classes.ids, arguments.only
    if only is not None and not (found := job.dataset.classes.find(only)):
        raise InputError(f"--class {only}: the data's class ids are {join_first(ids, 12)}")
    if only is not None and found[-1] not in (job.settings.only_classes or ids):
        advice = Advice("Add it to {}.", Option("only_classes"))
        cause = f"Class {only} is not among the classes that count."
        terminal.notify([Notice(cause, warning=True, code="no_effect", advice=advice)])
    axes = {name: getattr(arguments, name) for name in ("scores", "ious", "sigmas")}
    with terminal.progress():
        label = None if only is None else ids.index(found[-1])
        grid = sweep_class(job.dataset, job.settings, job.scoring, label, **axes)
    terminal.notify(grid.notices)
    if output is None:
        _print_grid(grid, metric, job.settings)
    elif output.suffix.lower() == ".png":
        save_heat_map(output, grid, metric, job.settings, job.guard)
    else:
        _write_metrics(output, grid, job)
    _print_best(grid, metric)
    if output:
        terminal.tell(f"Wrote {output}")


def _write_metrics(path: Path, grid: Sweep, job: Job) -> None:
    scores, steps = np.meshgrid(grid.scores, grid.values)
    columns = ({grid.axis: steps} if grid.axis else {}) | {"score": scores} | grid.metrics
    rows = zip(*(column.ravel().tolist() for column in columns.values()), strict=True)
    write_table(path, list(columns), rows, job.guard)


def _print_grid(grid: Sweep, metric: str, settings: Settings) -> None:
    stride = -(-len(grid.scores) // _COLUMNS)
    part = f" (one in {stride}; -o writes them all)" if stride > 1 else ""
    terminal.say(f"{metric} by score threshold{part}")
    header = [
        parameter_title(grid.axis, settings) if grid.axis else "",
        *(f"{score:g}" for score in grid.scores[::stride]),
    ]
    labels = [f"{value:g}" if grid.axis else "" for value in grid.values]
    rows = zip(labels, *grid.metrics[metric][:, ::stride].T, strict=True)
    terminal.print_table(header, rows)
    print()


def _print_best(grid: Sweep, metric: str) -> None:
    cells = grid.metrics[metric]
    if np.isnan(cells).all():
        terminal.say(f"{metric} is undefined all over this grid.")
        return
    best = np.nanargmin(cells) if metric in LOWER_IS_BETTER else np.nanargmax(cells)
    row, column = np.unravel_index(best, cells.shape)
    place = f"--score {grid.scores[column]:g}"
    place += f" --{grid.axis} {grid.values[row]:g}" if grid.axis else ""
    terminal.say(f"Best {metric}: {cells[row, column]:.4f} at {place}")
