"""`nmsviewer compare`: a model, B, against a baseline, A, on the same images."""

from argparse import ArgumentParser, Namespace
from typing import Any

import numpy as np

from nmsviewer.cli import options, require, terminal
from nmsviewer.cli.goals import add_goal, failure, requested_goal
from nmsviewer.cli.job import (
    describe_thresholds,
    open_pair,
    print_report,
)
from nmsviewer.deploy.tuning import tune_for
from nmsviewer.io.project import settings_to_dict
from nmsviewer.model import Goal
from nmsviewer.model.text import pluralize
from nmsviewer.tuning.bootstrap import Difference
from nmsviewer.tuning.compare_models import Comparison, Side, compare_models, shown_metrics
from nmsviewer.tuning.tune import Tuning

_COLUMNS = ("tp", "fp", "fn", "precision", "recall", "F1", "AP")
_MOST_CLASSES = 15


def add_arguments(parser: ArgumentParser) -> None:
    """Add this command's arguments."""
    parser.usage = "%(prog)s [PATH] --against PATH [options]"
    options.add_against(parser)
    add_goal(parser, "give each model its own best thresholds; a goal implies it", with_target=True)
    require.add_require(parser, '"F1>=-0.01", on B minus A')
    options.add_json(parser)
    options.add_evaluation(parser)


def run(arguments: Namespace) -> int:
    """Run the command."""
    goal, jobs = requested_goal(arguments), open_pair(arguments)
    with terminal.progress():
        tunings = (
            [tune_for(job.dataset, job.settings, job.scoring, goal) for job in jobs] if goal else []
        )
        settings = [one.settings for one in tunings or jobs]
        a, b = (Side(job.name, job.dataset, its) for job, its in zip(jobs, settings, strict=True))
        comparison = compare_models(a, b, (tunings or jobs)[1].scoring)
    of_a, of_b = comparison.evaluations
    terminal.notify(dict.fromkeys((*of_a.notices, *of_b.notices)))
    classes = b.dataset.classes
    require.warn_of_absent_classes(arguments.require, classes)
    values = [r.value_in(of_b, classes) - r.value_in(of_a, classes) for r in arguments.require]
    checked = require.check(arguments.require, values, b.dataset)

    failures = [
        f"FLOOR NOT MET by {k}. {failure(t)}"
        for k, t in zip("AB", tunings, strict=False)
        if not t.met
    ]
    sentences = [*require.failures(arguments.require, checked), comparison.verdict(goal)]
    if failures:
        sentences = [*failures, "So the two cannot be ranked, and no requirement is met."]
        checked = [row | {"met": False} for row in checked]
    if arguments.json:
        report = _as_json(comparison, tunings) | {"summary": " ".join(sentences)}
        report |= {"requirements": checked} if checked else {}
        print_report(jobs[1], b.settings, report)
    else:
        _print_comparison(comparison, sentences, goal, jobs[1].heading)
        _print_evidence(tunings)
    code = require.exit_code(arguments.require, checked, b.dataset, "B minus A")
    return require.FAILED if failures else code


def _print_evidence(tunings: list[Tuning]) -> None:
    for letter, tuning in zip("AB", tunings, strict=False):
        print()
        terminal.say(f"{letter}: {' '.join(tuning.details)}")


def _as_json(comparison: Comparison, tunings: list[Tuning]) -> dict[str, Any]:
    def plain(difference: dict[str, Difference]) -> dict[str, Any]:
        return {name: one._asdict() for name, one in difference.items()}

    report: dict[str, Any] = {}
    for k, (key, side) in enumerate((("a", comparison.a), ("b", comparison.b))):
        settings = settings_to_dict(side.settings)
        metrics = comparison.evaluations[k].metrics
        report[key] = {"name": side.name, "settings": settings, "metrics": metrics}
        report[key] |= {"met": tunings[k].met} if tunings else {}
    classes = comparison.b.dataset.classes
    rows = zip(classes.ids, classes.names, comparison.by_class, strict=True)
    return report | {
        "difference": plain(comparison.difference),
        "per_class": [{"id": id, "class": name, "difference": plain(of)} for id, name, of in rows],
        "gained": len(comparison.gained),
        "lost": len(comparison.lost),
    }


def _print_comparison(
    comparison: Comparison, sentences: list[str], goal: Goal | None, heading: str
) -> None:
    for sentence in sentences:
        terminal.say(sentence)
    if goal:
        terminal.say(f"Each is tuned on these images for {goal}.")
    metrics = shown_metrics(goal)
    columns = [*dict.fromkeys((*_COLUMNS, *metrics))]
    sides = zip("AB", (comparison.a, comparison.b), comparison.evaluations, strict=True)
    rows = [
        (letter, side.name, describe_thresholds(side.settings), *map(of.metrics.get, columns))
        for letter, side, of in sides
    ]
    print()
    terminal.say(heading)
    terminal.print_table(("", "model", "thresholds", *columns), rows, "<<<")

    objects = comparison.evaluations[1].per_class["objects"]
    names = comparison.b.dataset.classes.names
    labels = np.argsort(-objects, kind="stable")[: np.count_nonzero(objects)]
    parts = [("all", objects.sum(), comparison.difference)]
    if len(labels) > 1:
        parts += [(names[k], objects[k], comparison.by_class[k]) for k in labels[:_MOST_CLASSES]]
    print()
    terminal.print_table(
        ("B minus A", "objects", *metrics),
        [
            (name, count, *(terminal.format_difference(of[k]) for k in metrics))
            for name, count, of in parts
        ],
    )
    if len(labels) > _MOST_CLASSES:
        print(f"... and {pluralize(len(labels) - _MOST_CLASSES, 'class')} more, in --json")
    print()
    terminal.explain_intervals(comparison.difference.values())
    gained, lost = len(comparison.gained), len(comparison.lost)
    terminal.say(f"Objects found only by B: {gained:,}. Found only by A: {lost:,}.")
