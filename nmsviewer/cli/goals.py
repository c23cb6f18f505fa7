"""The flags of a tuning goal, and the goal that they or a saved file ask for."""

from argparse import SUPPRESS, ArgumentParser, Namespace
from dataclasses import replace
from functools import partial

from nmsviewer.cli import options, terminal
from nmsviewer.deploy import TARGETS
from nmsviewer.io.open import open_saved
from nmsviewer.io.project import open_settings
from nmsviewer.model import Goal, Notice
from nmsviewer.model.goal import CONFIDENCE
from nmsviewer.tuning.tune import Tuning


def add_goal(
    parser: ArgumentParser, tune_help: str | None = None, *, with_target: bool = False
) -> None:
    """Add the flags of a `Goal` and, where tuning is optional, --tune."""
    group = parser.add_argument_group("goal of tuning (by default, the best F1)")
    flag = partial(group.add_argument, default=SUPPRESS)
    if tune_help:
        flag("--tune", action="store_true", help=tune_help)
    floor = partial(group.add_mutually_exclusive_group().add_argument, default=SUPPRESS)
    for held, raised in (("precision", "recall"), ("recall", "precision")):
        floor(
            f"--min-{held}",
            type=options.number,
            metavar="X",
            help=f"the best {raised} at this {held}",
        )
    flag("--count", action="store_true", help="the least count error in an image, on average")
    flag("--each-class", action="store_true", help="hold the floor for every class")
    text = (
        f"hold the floor on new images with this probability (default {CONFIDENCE}), "
        "or none for these images only"
    )
    flag("--confidence", type=options.optional_number, metavar="X", help=text)
    flag("--per-class", action="store_true", help="give common classes their own score thresholds")
    if with_target:
        text = "search only what this target of export can run: %(choices)s"
        flag("--for", dest="for_", type=str.lower, choices=TARGETS, metavar="TARGET", help=text)


def requested_goal(arguments: Namespace) -> Goal | None:
    """Return the goal of the flags, or None if they ask for no tuning.

    A floor or --count starts a new goal. The other flags go on top of the saved one.
    """
    flags = options.given(arguments, Goal)
    if flags.keys() & {"min_precision", "min_recall", "count"}:
        return Goal(**flags)
    return replace(saved_goal(arguments), **flags) if flags or "tune" in arguments else None


def saved_goal(arguments: Namespace) -> Goal:
    """Return the goal that --settings holds, or PATH if it is a project, or else the best F1."""
    saved = open_saved(arguments.path) if arguments.path else None
    of_settings = open_settings(arguments.settings).goal if arguments.settings else None
    goal = of_settings or (saved and saved.goal) or Goal()
    if goal != Goal():
        terminal.tell(f"note: The saved goal is {goal}.")
    return goal


def failure(tuning: Tuning) -> str:
    """Return why a tuning's floor is not met, with the flag that would meet it."""
    return Notice(tuning.sentences[0], code="floor", advice=tuning.advice).worded(terminal.as_flag)
