"""`nmsviewer tune`: the best thresholds, with the evidence for them."""

from argparse import ArgumentParser, Namespace
from dataclasses import replace

import numpy as np

from nmsviewer.cli import options, terminal
from nmsviewer.cli.job import open_job, requested_goal, saved_goal
from nmsviewer.cli.require import FAILED
from nmsviewer.cli.results import (
    explain_intervals,
    floor_failure,
    print_heading,
    print_json,
    print_slices,
    print_table,
    thresholds_column,
)
from nmsviewer.deploy import TARGETS
from nmsviewer.deploy.tuning import tune_for
from nmsviewer.evaluation import Run
from nmsviewer.io.project import SavedSettings, save_settings, settings_to_dict
from nmsviewer.model import Goal, Option
from nmsviewer.model.messages import as_flag
from nmsviewer.present.tables import (
    LEADING,
    Column,
    Table,
    class_table,
    metric_column,
    metric_columns,
)
from nmsviewer.tuning.comparison import MethodResult, compare_methods
from nmsviewer.tuning.tune import Tuning

_EVIDENCE = ("before", "objective", "met", "gain", "interval", "within_noise", "summary")


def add_arguments(parser: ArgumentParser) -> None:
    options.add_goal(parser, targets=TARGETS)
    text = "add every variant, each at its own best for the goal"
    parser.add_argument("--variants", action="store_true", help=text)
    options.add_output(
        parser, "SETTINGS.json", "save the settings, for --settings or the window", ".json"
    )
    options.add_json(parser)
    options.add_evaluation(parser)


def run(arguments: Namespace) -> int:
    """Run the command. A floor that is not met fails it, and nothing is saved."""
    goal, job = requested_goal(arguments) or saved_goal(arguments), open_job(arguments)
    if output := arguments.output:
        job.guard.check(output, "settings")
    with terminal.progress():
        tuning = tune_for(job.run, goal)
        start = job.run.changed(tuning.start, tuning.scoring)
        variants = [*compare_methods(start, tuning.goal)] if arguments.variants else []
    terminal.notify(notice for notice in tuning.notices if notice not in job.run.notices)
    if output and tuning.met:
        saved = tuning.settings.with_records(job.run.dataset.classes)
        scoring = job.project.scoring
        if tuning.scoring.clip:  # so that code exported without the data clips too
            scoring = replace(scoring, clip=True)
        tuned_for = tuning.goal, scoring, job.project.source.class_map
        save_settings(output, SavedSettings(saved, *tuned_for), job.guard)
        terminal.tell(f"Wrote {output}")
    if arguments.json:
        _print_json(start, tuning, variants)
    else:
        _print_tuning(start, tuning)
        _print_variants(variants, start.settings.method, tuning.goal)
    if output and not tuning.met:
        terminal.flush()
        terminal.tell(f"{output} was not written, since the floor is not met.")
    return 0 if tuning.met else FAILED


def _print_json(start: Run, tuning: Tuning, variants: list[MethodResult]) -> None:
    report = {name: getattr(tuning, name) for name in ("metrics", *_EVIDENCE)}
    if tuning.slices:
        report["slices"] = tuning.slices
        report["own_best"] = {
            name: {"settings": settings_to_dict(settings), tuning.objective: value, "met": met}
            for name, (settings, value, met) in tuning.own_best.items()
        }
    if variants:
        report["variants"] = [
            {"variant": _variant_name(row), "settings": settings_to_dict(row.settings)}
            | {"met": row.met}
            | {tuning.objective: row.value, "F1": row.f1}
            | {"AP": row.ap, "seconds": row.seconds, "comparisons": row.comparisons}
            | {"gain": row.gain and row.gain._asdict()}
            for row in variants
        ]
    if not tuning.met:
        terminal.tell(f"FAILED: {floor_failure(tuning)}")
    print_json(start.changed(tuning.settings), report)


def _print_tuning(start: Run, tuning: Tuning) -> None:
    best, goal = tuning.settings, tuning.goal
    terminal.say(tuning.sentences[0] if tuning.met else f"FLOOR NOT MET. {floor_failure(tuning)}")
    print()
    print_heading(start)
    metrics = dict.fromkeys((*LEADING, *goal.metrics, *(["count_bias"] if goal.count else [])))
    columns = [
        Column("", "", ["before", "tuned" if tuning.met else "nearest"]),
        thresholds_column([tuning.start, best]),
        *metric_columns(metrics, [tuning.before, tuning.metrics]),
    ]
    print_table(Table(columns))
    if best.class_score or goal.each_class:
        classes = class_table(tuning.run).only(
            "id", "class", "score", "objects", "tp", "fp", "precision", "recall"
        )
        own = np.isin(classes["id"].values, [*best.class_score])
        has_floor = goal.each_class & (tuning.per_class["objects"] > 0)
        print()
        print_table(classes.take(np.flatnonzero(own | has_floor)))
    print()
    for sentence in tuning.details:
        terminal.say(sentence)
    print_slices(tuning.run, goal, tuning.own_best)


def _variant_name(variant: MethodResult) -> str:
    name, value = variant.change
    return value if name == "method" else as_flag(Option(name, value))


def _print_variants(variants: list[MethodResult], current: str, goal: Goal) -> None:
    if not variants:
        return
    gains = [one.gain if one.gain and one.met else "" for one in variants]
    columns = [
        Column("variant", "", [*map(_variant_name, variants)]),
        thresholds_column(one.settings for one in variants),
        metric_column(goal.target, [one.value if one.met else "floor not met" for one in variants]),
        Column(f"{goal.target} over {current}", "", gains, "difference"),
        metric_column("AP", [one.ap for one in variants]),
        Column("NMS ms", "", [f"{one.seconds * 1e3:.1f}" for one in variants], "ratio"),
        Column("overlaps", "", [one.comparisons for one in variants], "count"),
    ]
    print()
    print_table(Table(columns))
    explain_intervals(one.gain for one in variants)
