"""Printing results: headings, tables and JSON."""

import json
from collections.abc import Iterable, Mapping
from dataclasses import asdict
from typing import Any

from tabulate import tabulate

from nmsviewer.cli.terminal import printable, say
from nmsviewer.evaluation import Run
from nmsviewer.io.project import settings_to_dict
from nmsviewer.model import METHODS, Goal, Notice, Option, Settings
from nmsviewer.model.goal import metric_noun
from nmsviewer.model.messages import as_flag
from nmsviewer.present.sentences import describe_run, describe_scored, offered_tag
from nmsviewer.present.tables import CellKind, Column, Table, format_cell, slice_table
from nmsviewer.tuning.bootstrap import Difference
from nmsviewer.tuning.search import OwnBest
from nmsviewer.tuning.tune import Tuning


def print_heading(run: Run) -> None:
    """Print a result's first two lines: what was scored, and the settings of NMS."""
    say(describe_scored(run))
    say(describe_run(run))


def print_json(run: Run, report: dict[str, Any]) -> None:
    """Print a command's JSON: the settings, the scoring, the heading, and then `report`."""
    start = {"settings": settings_to_dict(run.settings), "scoring": asdict(run.scoring)}
    print(json.dumps(start | {"scored": describe_scored(run)} | report, indent=2, allow_nan=False))


def print_slices(run: Run, goal: Goal, own_best: Mapping[str, OwnBest] | None = None) -> None:
    """Print the figures of each slice or, if the images plainly form groups, offer them."""
    if run.scoring.by:
        print(f"\nBy {printable(run.scoring.by)}, the worst first")
        print_table(slice_table(run, goal, own_best))
        if own_best:
            say(f"The gain is in {metric_noun(goal.target)}, at that slice's own best thresholds.")
    elif offer := offered_tag(run):
        print()
        say(f"{offer[1]} {as_flag(Option('by', offer[0]))} gives figures for each.")


def slices_as_json(run: Run, goal: Goal) -> dict[str, Any]:
    """Return the part of a command's JSON that gives each slice's metrics, if there are slices."""
    slices = {name: goal.with_cost(one.metrics) for name, one in run.slices.items()}
    return {"slices": slices} if slices else {}


def print_table(table: Table) -> None:
    """Print aligned columns under their keys: text to the left, and numbers to the right."""
    kinds = [column.kind for column in table.columns]
    lines = [[printable(cell) for cell in map(format_value, row, kinds)] for row in table.rows]
    header = [*map(printable, table.keys)]
    sides = ["left" if kind == "text" else "right" for kind in kinds]
    print(
        tabulate(
            [header, *lines],
            (),
            "plain",
            colalign=sides,
            disable_numparse=True,
            preserve_whitespace=True,
        )
    )


def format_value(value: Any, kind: CellKind | None = None) -> str:
    """Return a cell in ASCII, with four decimals. A difference has a star if it is not noise."""
    if not isinstance(value, Difference):
        return format_cell(value, kind, decimals=4, dash="-")
    change, interval = value
    if change is None or interval is None:
        return "-" if change is None else f"{change:+z.3f}".ljust(22)
    star = " " if value.within_noise else "*"
    return f"{change:+z.3f}{star}({interval[0]:+z.3f} {interval[1]:+z.3f})"


def explain_intervals(differences: Iterable[Difference | None]) -> None:
    """Say how `format_value` shows an interval, if any of these has one."""
    if any(one and one.interval for one in differences):
        say("In brackets is the 95% interval, and * marks one that leaves out 0.")


def threshold_flags(settings: Settings) -> str:
    """Return the thresholds that tuning chooses, as flags: "--score 0.25 --iou 0.5"."""
    names = filter(None, ("score", METHODS[settings.method].axis))
    return " ".join(as_flag(Option(name, getattr(settings, name))) for name in names)


def thresholds_column(rows: Iterable[Settings]) -> Column:
    """Return the `threshold_flags` of each of some settings."""
    return Column("thresholds", "", [*map(threshold_flags, rows)])


def floor_failure(tuning: Tuning) -> str:
    """Return why a tuning's floor is not met, with the flag that would meet it."""
    return Notice(tuning.sentences[0], code="floor", advice=tuning.advice).worded(as_flag)
