"""`nmsviewer eval`: the metrics of one set of settings."""

from argparse import ArgumentParser, Namespace
from typing import Any

import numpy as np

from nmsviewer.cli import options, require, terminal
from nmsviewer.cli.job import Job, open_job, print_heading, print_report
from nmsviewer.evaluation import Evaluation, confusion_matrix, evaluate_settings
from nmsviewer.evaluation.confusion import confusion_cells
from nmsviewer.io.writers import write_table
from nmsviewer.model import Array
from nmsviewer.suppression import suppress_dataset

_AT_MATCH_IOU = ("kept", "tp", "fp", "fn", "precision", "recall", "F1", "accuracy")
_BY_CLASS = ("objects", "kept", "tp", "fp", "fn", "precision", "recall", "F1", "AP")
_VOC = {"voc": "VOC, all points", "voc07": "VOC, 11 points"}


def add_arguments(parser: ArgumentParser) -> None:
    """Add this command's arguments."""
    parser.add_argument("--per-class", action="store_true", help="add the metrics of each class")
    parser.add_argument("--confusion", action="store_true", help="add what is taken for what")
    options.add_output(parser, "OUT.csv", "write the metrics of each class", ".csv")
    require.add_require(parser, '"precision>=0.9" or "person:recall>=0.5"')
    options.add_json(parser)
    options.add_evaluation(parser)


def run(arguments: Namespace) -> int:
    """Run the command."""
    job = open_job(arguments)
    with terminal.progress():
        evaluation = evaluate_settings(job.dataset, job.settings, job.scoring)
        cells = matrix = None
        if arguments.confusion:
            judged = job.dataset, suppress_dataset(job.dataset, job.settings), job.scoring
            cells = None if arguments.json else confusion_cells(*judged)
            matrix = confusion_matrix(*judged) if arguments.json else None
    terminal.notify(evaluation.notices)
    require.warn_of_absent_classes(arguments.require, job.dataset.classes)
    values = [one.value_in(evaluation, job.dataset.classes) for one in arguments.require]
    checked = require.check(arguments.require, values, job.dataset)
    header, classes = ("id", "class", *_BY_CLASS), _class_rows(job, evaluation)
    if arguments.output:
        write_table(arguments.output, header, classes, job.guard)

    if arguments.json:
        report: dict[str, Any] = {"metrics": evaluation.metrics}
        if arguments.per_class:
            report["per_class"] = [dict(zip(header, row, strict=True)) for row in classes]
        if matrix is not None:
            report["confusion"] = {
                "ids": [*job.dataset.classes.ids, None],
                "counts": matrix.tolist(),
            }
        report |= {"requirements": checked} if checked else {}
        print_report(job, job.project.settings, report)
        return require.exit_code(arguments.require, checked, job.dataset)

    _print_metrics(job, evaluation.metrics)
    if arguments.per_class:
        print()
        terminal.print_table(header, [(str(row[0]), *row[1:]) for row in classes], "><")
    if cells is not None:
        _print_confusions(job, cells.true, cells.predicted, cells.counts)
    return require.exit_code(arguments.require, checked, job.dataset)


def _print_metrics(job: Job, metrics: dict[str, Any]) -> None:
    def section(title: str, *lines: list[str]) -> None:
        print(f"\n{title}")
        for names in lines:
            terminal.print_table(names, [[metrics[name] for name in names]], "")

    print_heading(job)
    section(f"At match IoU {job.scoring.match_iou:g}", list(_AT_MATCH_IOU))
    section("Counting: TP + FP less the objects, in the mean image", ["count_error", "count_bias"])
    precisions, recalls = ([n for n in metrics if n.startswith(kind)] for kind in ("AP", "AR"))
    if job.scoring.protocol in _VOC:
        section(_VOC[job.scoring.protocol], precisions)
    else:
        section("COCO, IoU 0.50 to 0.95", precisions, recalls)


def _class_rows(job: Job, evaluation: Evaluation) -> list[list[Any]]:
    classes = job.dataset.classes
    columns = (evaluation.per_class[name].tolist() for name in _BY_CLASS)
    rows = zip(classes.ids, classes.names, *columns, strict=True)
    return [[None if value != value else value for value in row] for row in rows]


def _print_confusions(job: Job, true: Array, predicted: Array, counts: Array) -> None:
    """Print a list, largest first, which is readable where a matrix of 80 classes would not."""
    names = (*job.dataset.classes.names, "(background)")
    order = [k for k in np.argsort(-counts, kind="stable") if true[k] != predicted[k]]
    rows = [(names[true[k]], names[predicted[k]], counts[k]) for k in order]
    print()
    terminal.print_table(("true class", "found as", "count"), rows, "<<")
