"""`nmsviewer eval`: the metrics of one set of settings."""

from argparse import ArgumentParser, Namespace
from typing import Any

from nmsviewer.cli import options, require, terminal
from nmsviewer.cli.job import open_job
from nmsviewer.cli.results import (
    print_heading,
    print_json,
    print_slices,
    print_table,
    slices_as_json,
)
from nmsviewer.evaluation import Run, confusion_matrix
from nmsviewer.io.writers import write_table
from nmsviewer.model import Goal
from nmsviewer.present.tables import LEADING, Table, class_table, confusion_table, metric_columns

_AT_MATCH_IOU = ("kept", "tp", "fp", "fn", "precision", "recall", "F1", "accuracy")
_VOC = {"voc": "VOC, all points", "voc07": "VOC, 11 points"}


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("--per-class", action="store_true", help="add the metrics of each class")
    parser.add_argument("--confusion", action="store_true", help="add what is taken for what")
    options.add_output(parser, "OUT.csv", "write the metrics of each class", ".csv")
    require.add_require(parser, '"precision>=0.9", "fp_per_image<=1" or "person:recall>=0.5"')
    options.add_flag(parser, "miss_cost")
    options.add_json(parser)
    options.add_evaluation(parser)


def run(arguments: Namespace) -> int:
    job = open_job(arguments)
    dataset, report = job.run.dataset, dict[str, Any]()
    goal = Goal(miss_cost=arguments.miss_cost) if "miss_cost" in arguments else job.project.goal
    with terminal.progress():
        report |= slices_as_json(job.run, goal)  # first, so that the slices and the whole share NMS
        evaluation, confusions = job.run.evaluation, None
        classes = class_table(job.run).only("id", "class", "objects", "kept", *LEADING)
        if arguments.per_class:
            report["per_class"] = [
                dict(zip(classes.keys, row, strict=True)) for row in classes.rows
            ]
        if arguments.confusion and arguments.json:
            counts = confusion_matrix(job.run).tolist()
            report["confusion"] = {"ids": [*dataset.classes.ids, None], "counts": counts}
        elif arguments.confusion:
            confusions = confusion_table(job.run)
    terminal.notify(evaluation.notices)
    checks = require.check(arguments.require, job.run, goal)
    if arguments.output:
        write_table(arguments.output, classes.keys, classes.rows, job.guard)

    if arguments.json:
        print_json(
            job.run,
            {"metrics": goal.with_cost(evaluation.metrics)} | report | require.as_json(checks),
        )
    else:
        _print_metrics(job.run, goal)
        for table in (classes if arguments.per_class else None, confusions):
            if table is not None:
                print()
                print_table(table)
        print_slices(job.run, goal)
    return require.exit_code(checks, dataset)


def _print_metrics(run: Run, goal: Goal) -> None:
    metrics = goal.with_cost(run.evaluation.metrics)

    def section(title: str, *lines: list[str]) -> None:
        print(f"\n{title}")
        for names in lines:
            print_table(Table(metric_columns(names, [metrics])))

    print_heading(run)
    section(f"At match IoU {run.scoring.match_iou:g}", list(_AT_MATCH_IOU))
    section("False alarms", [n for n in ("fp_per_image", "fp_per_hour", "cost") if n in metrics])
    section("Counting: TP + FP less the objects, in the mean image", ["count_error", "count_bias"])
    precisions, recalls = ([n for n in metrics if n.startswith(kind)] for kind in ("AP", "AR"))
    if run.scoring.protocol in _VOC:
        section(_VOC[run.scoring.protocol], precisions)
    else:
        section("COCO, IoU 0.50 to 0.95", precisions, recalls)
