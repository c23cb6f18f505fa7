"""`nmsviewer tune`: the best thresholds, with the evidence for them."""

from argparse import ArgumentParser, Namespace

from nmsviewer.cli import options, terminal
from nmsviewer.cli.goals import add_goal, requested_goal, saved_goal
from nmsviewer.cli.job import (
    Job,
    describe,
    describe_thresholds,
    open_job,
    print_report,
)
from nmsviewer.io.project import SavedSettings, save_settings, settings_to_dict
from nmsviewer.tuning.compare_methods import MethodResult, compare_methods
from nmsviewer.tuning.tune import Tuning, tune

_METRICS = ("tp", "fp", "fn", "precision", "recall", "F1", "AP")
_EVIDENCE = ("before", "objective", "met", "gain", "interval", "within_noise", "summary")


def add_arguments(parser: ArgumentParser) -> None:
    """Add this command's arguments."""
    add_goal(parser)
    flag = parser.add_argument
    flag("--variants", action="store_true", help="add every method, each at its own best F1")
    options.add_output(
        parser, "SETTINGS.json", "save the settings, for --settings or the window", ".json"
    )
    options.add_json(parser)
    options.add_evaluation(parser)


def run(arguments: Namespace) -> None:
    """Run the command."""
    goal, job = requested_goal(arguments) or saved_goal(arguments), open_job(arguments)
    with terminal.progress():
        tuning = tune(job.dataset, job.settings, **vars(goal), **vars(job.scoring))
        wanted = arguments.variants
        variants = list(compare_methods(job.dataset, job.settings, job.scoring)) if wanted else []
    terminal.notify(notice for notice in tuning.notices if notice.code == "unlabelled_classes")
    if output := arguments.output:
        saved = job.with_groups(tuning.settings).with_records(job.loaded.classes)
        tuned_for = goal, job.scoring, job.project.source.class_map
        save_settings(output, SavedSettings(saved, *tuned_for), job.guard)
        terminal.tell(f"Wrote {output}")
    if arguments.json:
        _print_json(job, tuning, variants)
    else:
        _print_tuning(job, tuning)
        _print_variants(variants, job.settings.method)


def _print_json(job: Job, tuning: Tuning, variants: list[MethodResult]) -> None:
    report = {name: getattr(tuning, name) for name in ("metrics", *_EVIDENCE)}
    if variants:
        report["variants"] = [
            {"settings": settings_to_dict(job.with_groups(row.settings)), "F1": row.f1}
            | {"AP": row.ap, "seconds": row.seconds, "overlaps": row.comparisons}
            | {"gain": row.gain and row.gain._asdict()}
            for row in variants
        ]
    if not tuning.met:
        terminal.tell(f"warning: {tuning.summary}")
    print_report(job, job.with_groups(tuning.settings), report)


def _print_tuning(job: Job, tuning: Tuning) -> None:
    best, goal = tuning.settings, tuning.goal
    verdict, *details = tuning.sentences
    terminal.say(verdict if tuning.met else f"FLOOR NOT MET. {verdict}")
    print()
    terminal.say(describe(job))
    columns = (*_METRICS, *(("count_error", "count_bias") if goal.count else ()))
    sides = ("before", job.settings, tuning.before), ("tuned", best, tuning.metrics)
    rows = [(name, describe_thresholds(its), *map(of.get, columns)) for name, its, of in sides]
    terminal.print_table(("", "thresholds", *columns), rows, "<<")
    if own := {*best.class_score, *best.class_iou}:
        _print_classes(job, tuning, own)
    print()
    for sentence in details:
        terminal.say(sentence)


def _print_classes(job: Job, tuning: Tuning, own: set[int]) -> None:
    best, classes, by_class = tuning.settings, job.dataset.classes, tuning.per_class
    columns = ("objects", "tp", "fp", "precision", "recall")
    rows = [
        (
            str(id),
            name,
            f"{best.class_score.get(id, best.score):g}",
            f"{best.class_iou.get(id, best.iou):g}" if "iou" in best.parameters else None,
            *(by_class[key][label] for key in columns),
        )
        for label, (id, name) in enumerate(zip(classes.ids, classes.names, strict=True))
        if id in own or (tuning.goal.each_class and by_class["objects"][label])
    ]
    print()
    terminal.print_table(("id", "class", "score", "NMS IoU", *columns), rows, "><")


def _print_variants(variants: list[MethodResult], current: str) -> None:
    if not variants:
        return
    rows = [
        (
            one.settings.method,
            describe_thresholds(one.settings),
            one.f1,
            terminal.format_difference(one.gain) if one.gain else "",
            one.ap,
            f"{one.seconds * 1e3:.1f}",
            one.comparisons,
        )
        for one in variants
    ]
    print()
    gain = f"F1 over {current}"
    terminal.print_table(
        ("method", "thresholds", "F1", gain, "AP", "NMS ms", "overlaps"), rows, "<<"
    )
    terminal.explain_intervals(one.gain for one in variants)
