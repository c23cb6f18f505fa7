"""The flags of a tuning goal, and the goal that they or a saved file ask for."""

from argparse import SUPPRESS, ArgumentParser, Namespace
from functools import partial

from nmsviewer.cli import options, terminal
from nmsviewer.io.open import open_saved
from nmsviewer.model import Goal


def add_goal(parser: ArgumentParser, tune_help: str | None = None) -> None:
    """Add a flag for each field of `Goal` and, where tuning is optional, --tune."""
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
    text = "hold the floor on new images with this probability, such as 0.95"
    flag("--confidence", type=options.number, metavar="X", help=text)
    flag("--per-class", action="store_true", help="give common classes their own thresholds")


def requested_goal(arguments: Namespace) -> Goal | None:
    """Return the goal of the flags, or with --tune alone the saved one; None for no tuning."""
    flags = options.given(arguments, Goal)
    if flags:
        return Goal(**flags)
    return saved_goal(arguments) if "tune" in arguments else None


def saved_goal(arguments: Namespace) -> Goal:
    """Return the goal that PATH holds if it is a project, or else the best F1."""
    saved = open_saved(arguments.path) if arguments.path else None
    goal = (saved and saved.goal) or Goal()
    if goal != Goal():
        terminal.tell(f"note: The goal is the project's: {goal}.")
    return goal
