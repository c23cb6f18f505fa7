"""`nmsviewer compare`: a model, B, against a baseline, A, on the same images."""

from argparse import ArgumentParser, Namespace
from dataclasses import replace
from typing import Any

from nmsviewer.cli import options, require, terminal
from nmsviewer.cli.job import open_pair, requested_goal, saved_goal
from nmsviewer.cli.results import (
    explain_intervals,
    floor_failure,
    print_json,
    print_table,
    slices_as_json,
    thresholds_column,
)
from nmsviewer.deploy import TARGETS
from nmsviewer.deploy.tuning import tune_for
from nmsviewer.evaluation import Run
from nmsviewer.evaluation.agreement import Agreement
from nmsviewer.io.project import settings_to_dict
from nmsviewer.model import Goal
from nmsviewer.model.text import pluralize
from nmsviewer.present.sentences import comparison_verdict, describe_scored, gained_and_lost
from nmsviewer.present.tables import (
    LEADING,
    Column,
    Table,
    common_classes,
    difference_table,
    latency_columns,
    metric_column,
    metric_columns,
    slice_difference_table,
)
from nmsviewer.tuning.bootstrap import Difference
from nmsviewer.tuning.comparison import Comparison, compare_models, shown_metrics
from nmsviewer.tuning.tune import Tuning

_MOST_CLASSES = 15


def add_arguments(parser: ArgumentParser) -> None:
    parser.usage = "%(prog)s [PATH] --against PATH [options]"
    options.add_against(parser)
    options.add_goal(parser, "give each model its own best thresholds; a goal implies it", TARGETS)
    require.add_require(parser, '"F1>=-0.01", on B minus A')
    options.add_json(parser)
    options.add_evaluation(parser)


def run(arguments: Namespace) -> int:
    goal = requested_goal(arguments)
    a, b = (job.run for job in open_pair(arguments, needs_truth=bool(goal or arguments.require)))
    if b.dataset.truth is None:
        _print_agreement(a, b, as_json=arguments.json)
        return 0
    with terminal.progress():
        tunings = {"A": tune_for(a, goal), "B": tune_for(b, goal)} if goal else {}
        if tunings:
            a = a.changed(tunings["A"].settings, tunings["B"].scoring)
            b = b.changed(tunings["B"].settings, tunings["B"].scoring)
        comparison = compare_models(a, b, in_force := goal or saved_goal(arguments))
    terminal.notify(dict.fromkeys((*a.evaluation.notices, *b.evaluation.notices)))
    checks = require.check(arguments.require, b, goal or Goal(), baseline=a)

    sentences = [f"REQUIREMENT NOT MET: {one}." for one in checks if not one.met]
    sentences.append(comparison_verdict(comparison, in_force))
    failures = [
        f"FLOOR NOT MET by {k}. {floor_failure(t)}" for k, t in tunings.items() if not t.met
    ]
    if failures:
        sentences = [*failures, "So the two cannot be ranked, and no requirement is met."]
        checks = [one._replace(met=False) for one in checks]
    if arguments.json:
        summary = {"summary": " ".join(sentences)}
        print_json(
            b, _as_json(comparison, tunings, goal or Goal()) | summary | require.as_json(checks)
        )
    else:
        for sentence in sentences:
            terminal.say(sentence)
        _print_comparison(comparison, goal)
        for letter, tuning in tunings.items():
            print()
            terminal.say(f"{letter}: {' '.join(tuning.details)}")
    code = require.exit_code(checks, b.dataset)
    return require.FAILED if failures else code


def _print_agreement(a: Run, b: Run, *, as_json: bool) -> None:
    with terminal.progress():
        agreement = Agreement.of(a, b)
    if as_json:
        scores = {"score_change": agreement.score_change, "best_score": agreement.best_score}
        sides = {"a": _side(a), "b": _side(b), "summary": " ".join(agreement.sentences)}
        print_json(b, sides | {"agreement": agreement.counts | scores})
        return
    for sentence in agreement.sentences:
        terminal.say(sentence)
    terminal.say("With no ground truth, this cannot say which of the two is right.")
    print()
    terminal.say(describe_scored(b))
    kept = metric_column("kept", [len(run.outcome.keep) for run in (a, b)])
    print_table(Table([*_named_sides(a, b), kept, *latency_columns((a, b))]))


def _side(run: Run) -> dict[str, Any]:
    latency = {"latency": run.dataset.latency._asdict()} if run.dataset.latency else {}
    return {"name": run.name, "settings": settings_to_dict(run.settings)} | latency


def _named_sides(*runs: Run) -> list[Column]:
    names = Column("model", "", [run.name for run in runs])
    return [Column("", "", "AB"), names, thresholds_column(run.settings for run in runs)]


def _as_json(comparison: Comparison, tunings: dict[str, Tuning], goal: Goal) -> dict[str, Any]:
    def plain(difference: dict[str, Difference]) -> dict[str, Any]:
        return {k: one._asdict() for k, one in difference.items() if k != "cost" or goal.miss_cost}

    report: dict[str, Any] = {}
    for key, side in (("a", comparison.a), ("b", comparison.b)):
        metrics = {"metrics": goal.with_cost(side.evaluation.metrics)}
        report[key] = _side(side) | metrics | slices_as_json(side, goal)
        report[key] |= {"met": tunings[key.upper()].met} if tunings else {}
    classes = comparison.b.dataset.classes
    rows = zip(classes.ids, classes.names, comparison.by_class, strict=True)
    return report | {
        "difference": plain(comparison.difference),
        "per_class": [{"id": id, "class": name, "difference": plain(of)} for id, name, of in rows],
        "gained": len(comparison.gained),
        "lost": len(comparison.lost),
    }


def _print_comparison(comparison: Comparison, goal: Goal | None) -> None:
    if goal:
        terminal.say(f"Each is tuned on these images for {goal}.")
    metrics, runs = shown_metrics(goal), (comparison.a, comparison.b)
    print()
    terminal.say(describe_scored(comparison.b))
    sides = [
        *_named_sides(*runs),
        *metric_columns(
            dict.fromkeys((*LEADING, *metrics)),
            [(goal or Goal()).with_cost(run.evaluation.metrics) for run in runs],
        ),
        *latency_columns(runs),
    ]
    print_table(Table(sides))
    if comparison.b.scoring.by:
        print()
        print_table(slice_difference_table(comparison, goal or Goal()))

    labels = common_classes(comparison.b)
    rows = [-1, *(labels[:_MOST_CLASSES] if len(labels) > 1 else ())]
    names, *others = (
        difference_table(comparison).only("class", "objects", *metrics).take(rows).columns
    )
    print()
    print_table(Table([replace(names, key="B minus A"), *others]))
    if len(labels) > _MOST_CLASSES:
        print(f"... and {pluralize(len(labels) - _MOST_CLASSES, 'class')} more, in --json")
    print()
    explain_intervals(comparison.difference.values())
    terminal.say(gained_and_lost(comparison))
