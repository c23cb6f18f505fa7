"""`nmsviewer tune`: the best thresholds, with the evidence for them."""

from argparse import ArgumentParser, Namespace
from dataclasses import replace

from nmsviewer.cli import options, terminal
from nmsviewer.cli.goals import add_goal, failure, requested_goal, saved_goal
from nmsviewer.cli.job import Job, describe_thresholds, open_job, print_heading, print_report
from nmsviewer.cli.require import FAILED
from nmsviewer.deploy.tuning import tune_for
from nmsviewer.io.project import SavedSettings, save_settings, settings_to_dict
from nmsviewer.model import Goal
from nmsviewer.tuning.compare_methods import MethodResult, compare_methods
from nmsviewer.tuning.tune import Tuning

_METRICS = ("tp", "fp", "fn", "precision", "recall", "F1", "AP")
_EVIDENCE = ("before", "objective", "met", "gain", "interval", "within_noise", "summary")


def add_arguments(parser: ArgumentParser) -> None:
    """Add this command's arguments."""
    add_goal(parser, with_target=True)
    flag = parser.add_argument
    flag(
        "--variants",
        action="store_true",
        help="add every method, each at its own best for the goal",
    )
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
        tuning = tune_for(job.dataset, job.settings, job.scoring, goal)
        rivals = compare_methods(job.dataset, tuning.start, tuning.scoring, tuning.goal)
        variants = list(rivals) if arguments.variants else []
    terminal.notify(notice for notice in tuning.notices if notice not in job.loaded.notices)
    if output and tuning.met:
        saved = tuning.settings.with_records(job.loaded.classes)
        tuned_for = tuning.goal, job.project.scoring, job.project.source.class_map
        save_settings(output, SavedSettings(saved, *tuned_for), job.guard)
        terminal.tell(f"Wrote {output}")
    job = replace(job, settings=tuning.start, scoring=tuning.scoring)
    if arguments.json:
        _print_json(job, tuning, variants)
    else:
        _print_tuning(job, tuning)
        _print_variants(variants, job.settings.method, tuning.goal)
    if output and not tuning.met:
        terminal.flush()
        terminal.tell(f"{output} was not written, since the floor is not met.")
    return 0 if tuning.met else FAILED


def _print_json(job: Job, tuning: Tuning, variants: list[MethodResult]) -> None:
    report = {name: getattr(tuning, name) for name in ("metrics", *_EVIDENCE)}
    if variants:
        report["variants"] = [
            {"settings": settings_to_dict(row.settings), "met": row.met}
            | {tuning.objective: row.value, "F1": row.f1}
            | {"AP": row.ap, "seconds": row.seconds, "overlaps": row.comparisons}
            | {"gain": row.gain and row.gain._asdict()}
            for row in variants
        ]
    if not tuning.met:
        terminal.tell(f"FAILED: {failure(tuning)}")
    print_report(job, tuning.settings, report)


def _print_tuning(job: Job, tuning: Tuning) -> None:
    best, goal = tuning.settings, tuning.goal
    terminal.say(tuning.sentences[0] if tuning.met else f"FLOOR NOT MET. {failure(tuning)}")
    print()
    print_heading(job)
    columns = (*_METRICS, *(("count_error", "count_bias") if goal.count else ()))
    sides = (
        ("before", tuning.start, tuning.before),
        ("tuned" if tuning.met else "nearest", best, tuning.metrics),
    )
    rows = [(name, describe_thresholds(its), *map(of.get, columns)) for name, its, of in sides]
    terminal.print_table(("", "thresholds", *columns), rows, "<<")
    if best.class_score or goal.each_class:
        _print_classes(job, tuning)
    print()
    for sentence in tuning.details:
        terminal.say(sentence)


def _print_classes(job: Job, tuning: Tuning) -> None:
    best, classes, by_class = tuning.settings, job.dataset.classes, tuning.per_class
    columns = ("objects", "tp", "fp", "precision", "recall")
    rows = [
        (
            str(id),
            name,
            f"{best.class_score.get(id, best.score):g}",
            *(by_class[key][label] for key in columns),
        )
        for label, (id, name) in enumerate(zip(classes.ids, classes.names, strict=True))
        if id in best.class_score or (tuning.goal.each_class and by_class["objects"][label])
    ]
    print()
    terminal.print_table(("id", "class", "score", *columns), rows, "><")


def _print_variants(variants: list[MethodResult], current: str, goal: Goal) -> None:
    if not variants:
        return
    rows = [
        (
            one.settings.method,
            describe_thresholds(one.settings),
            one.value if one.met else "floor not met",
            terminal.format_difference(one.gain) if one.gain and one.met else "",
            one.ap,
            f"{one.seconds * 1e3:.1f}",
            one.comparisons,
        )
        for one in variants
    ]
    print()
    gain = f"{goal.target} over {current}"
    terminal.print_table(
        ("method", "thresholds", goal.target, gain, "AP", "NMS ms", "overlaps"), rows, "<<"
    )
    terminal.explain_intervals(one.gain for one in variants)
