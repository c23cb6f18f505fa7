"""`nmsviewer check`: someone's own NMS, against ours."""

import json
from argparse import ArgumentParser, Namespace
from contextlib import closing
from dataclasses import replace
from pathlib import Path

from nmsviewer.checking.calling import IsolatedFunction
from nmsviewer.checking.function import check_calls
from nmsviewer.checking.kept import check_kept
from nmsviewer.checking.result import Check
from nmsviewer.cli import options, terminal
from nmsviewer.cli.job import Job, open_job
from nmsviewer.cli.require import FAILED
from nmsviewer.cli.results import print_table
from nmsviewer.evaluation import Run
from nmsviewer.evaluation.align import align
from nmsviewer.io import load_source
from nmsviewer.io.common.atomic import Guard, write_atomically
from nmsviewer.model import Advice, InputError, Option, Settings, Source
from nmsviewer.present.sentences import describe_run

_LONGEST_TIMEOUT = 86_400


def add_arguments(parser: ArgumentParser) -> None:
    parser.usage = "%(prog)s FILE.py:FUNCTION [PATH] [options]\n"
    parser.usage += "       %(prog)s [PATH] --kept PATH [options]"
    flag = parser.add_argument
    text = "your NMS, as function(boxes, scores, iou), which returns the indices kept"
    flag("function", nargs="?", metavar="FILE.py:FUNCTION", help=text)
    text = "in place of a function, the boxes that your program kept under the settings"
    flag("--kept", type=options.path, metavar="PATH", help=text)
    text = "the columns of --kept, if it is a table that does not name them"
    flag("--kept-columns", metavar='"..."', help=text)
    text = "stop a call of the function after so long (default %(default)s)"
    flag("--timeout", type=options.number, default=10, metavar="SECONDS", help=text)
    flag("--show", action="store_true", help="open a difference in the step-through")
    options.add_output(parser, "OUT", "draw a difference, as OUT.svg or OUT.png", ".svg", ".png")
    options.add_json(parser)
    options.add_input(parser, "a folder of data, or a project; by default, generated boxes")
    options.add_settings(parser)


def run(arguments: Namespace) -> int:
    """Run the command. A difference fails it."""
    file, _, name = (arguments.function or "").rpartition(":")
    has_function = file.lower().endswith(".py") and bool(name)
    if has_function == bool(arguments.kept) or (arguments.path and not has_function):
        raise InputError("give either your function, as in my_nms.py:nms, or data and --kept")
    if arguments.function and not has_function:
        arguments.path = options.path(arguments.function)
    job = _job(arguments)
    guard = job.guard if job else Guard(overwrite=arguments.overwrite)
    if job and arguments.kept:
        result, guard = _check_kept(job, arguments), guard.including([arguments.kept])
    else:
        result = _check_function(options.path(file), name, job, arguments.timeout)
    _print(result, job if arguments.kept else None, as_json=arguments.json)
    if arguments.output and not result.ok:
        write_atomically(arguments.output, result.draw().encode(arguments.output.suffix), guard)
        terminal.tell(f"Wrote {arguments.output}")
    if arguments.show and not result.ok:
        terminal.flush()
        result.show()
    return 0 if result.ok else FAILED


def _job(arguments: Namespace) -> Job | None:
    """Load the data, if there is any to check on."""
    if arguments.path or arguments.kept or options.given(arguments, Source):
        return open_job(arguments, needs_truth=False, to_score=False)
    starts = [name for name in ("settings", "preset") if getattr(arguments, name)]
    if idle := [*starts, *options.given(arguments, Settings)]:
        advice = Advice("Give data too, or leave out {}.", Option(idle[0]))
        raise InputError("Generated boxes have their own settings", advice=advice)
    return None


def _check_function(file: Path, name: str, job: Job | None, seconds: float) -> Check:
    if not file.is_file():
        raise InputError(f"{file}: no such file")
    if not 0 < seconds <= _LONGEST_TIMEOUT:
        raise InputError(f"--timeout must be above 0 and at most a day, not {seconds:g}")
    with terminal.progress(), closing(IsolatedFunction(file, name, seconds)) as call:
        return check_calls(call, job.run if job else None)


def _check_kept(job: Job, arguments: Namespace) -> Check:
    own = Source(candidates=arguments.kept, candidates_columns=arguments.kept_columns)
    with terminal.progress():
        theirs = load_source(job.project.source.with_model(own), compared=True)
        # An image that the program wrote no file for is one in which it kept nothing.
        theirs = replace(theirs, truth=None, not_run=job.run.loaded.not_run)
        theirs, ours = align(theirs, job.run.loaded)
        return check_kept(Run(ours, job.run.settings), theirs)


def _print(result: Check, job: Job | None, *, as_json: bool) -> None:
    if as_json:
        keys = "ok", "summary", "mistake", "boxes", "scores", "iou", "kept", "expected"
        report = {key: getattr(result, key) for key in keys}
        print(json.dumps(report, indent=2, default=lambda array: array.tolist()))
        return
    if job:
        terminal.say(describe_run(job.run))
    terminal.say(result.summary)
    if not result.ok and len(table := result.table()):
        print(f"\nAt an NMS IoU of {result.iou:g}:")
        print_table(table)
