"""The command line: arguments and printing.

A command is a row of `COMMANDS`, and a module of that name with `add_arguments` and `run`.
`run` returns the exit code, or None for 0.
"""

import argparse
import os
import signal
import sys
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from difflib import get_close_matches
from importlib import import_module
from pathlib import Path
from typing import NoReturn

from nmsviewer import __version__
from nmsviewer.cli import terminal
from nmsviewer.model import InputError
from nmsviewer.model.messages import as_flag

COMMANDS = {
    "view": "open the window (the default); with nothing to open, on the sample",
    "run": "suppress the candidates and write the kept boxes",
    "eval": "print precision, recall, F1 and AP",
    "sweep": "evaluate a grid of score thresholds and NMS IoUs",
    "tune": "find the best thresholds, and how much of the gain is real",
    "compare": "set a model beside a baseline, and tell the difference from noise",
    "explain": "say why objects are missed, and why false positives appear",
    "report": "write one HTML page of the results, for someone who installs nothing",
    "export": "print the settings as code for another stack",
    "detect": "run a model on images or a video, and save its candidates from before NMS",
    "check": "run your own NMS against ours, and say where it first goes wrong",
    "sample": "copy the bundled sample into a folder",
}

BAD_INPUT = 2
INTERRUPTED, PIPE_CLOSED, TERMINATED = 130, 141, 143  # as a shell reports these signals

_OVERVIEW = """\
Inspect non-maximum suppression: what it keeps, what it removes, and what that costs.

commands:
{commands}

examples:
  nmsviewer
  nmsviewer path/to/folder
  nmsviewer --images images --candidates candidates --truth instances.json
  nmsviewer eval path/to/folder --method soft-gaussian --score 0.1

nmsviewer COMMAND --help describes a command. The arguments below are those of view."""


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise InputError(f"{message} (see {self.prog} --help)")


def main(argv: Sequence[str] | None = None) -> int:
    """Run the command in `argv`, and return the exit code."""
    terminal.accept_any_text()
    try:
        with _raising_on_sigterm():
            code = _run(list(sys.argv[1:] if argv is None else argv))
        terminal.flush()
    except KeyboardInterrupt as interrupt:
        return TERMINATED if isinstance(interrupt, _Terminated) else INTERRUPTED
    except BrokenPipeError:
        terminal.discard_output()
        return PIPE_CLOSED
    except InputError as error:
        return _refuse(error.worded(as_flag))
    except MemoryError:
        return _refuse("there is not enough memory for this input")
    except OSError as error:
        terminal.discard_output()
        return _refuse(f"{error.filename or 'cannot go on'}: {error.strerror or error}")
    return code


class _Terminated(KeyboardInterrupt):
    """SIGTERM, raised like Ctrl-C so that unfinished files are removed."""


@contextmanager
def _raising_on_sigterm() -> Iterator[None]:
    def terminate(*_: object) -> None:
        raise _Terminated

    if threading.current_thread() is not threading.main_thread():
        yield
        return
    handler = signal.signal(signal.SIGTERM, terminate)
    try:
        yield
    finally:
        signal.signal(signal.SIGTERM, handler)


def _run(words: list[str]) -> int:
    name = _command_in(words)
    command = import_module(f"{__name__}.{name or 'view'}")  # only one, to start quickly
    parser = _parser(name)
    command.add_arguments(parser)
    try:
        arguments = parser.parse_intermixed_args(words[1:] if name else words)
    except SystemExit:  # it has printed the help or the version
        return 0
    from nmsviewer.io.common.images import allow_large_images  # not before --help, which is quick

    allow_large_images()
    return command.run(arguments) or 0


def _command_in(words: list[str]) -> str | None:
    if words[:1] == ["sample"] and Path("sample").is_dir():  # the usual name of the sample's copy
        names_folder = len(words) > 1 and not words[1].startswith("-")
        return "sample" if names_folder or words[1:] in (["-h"], ["--help"]) else None
    if not words or words[0] in COMMANDS:
        return words[0] if words else None
    if words[0].isalpha() and not os.path.lexists(words[0]):
        near = get_close_matches(words[0].lower(), COMMANDS, 1)
        hint = f"did you mean {near[0]}?" if near else f"the commands are {', '.join(COMMANDS)}"
        raise InputError(f"{words[0]} is no command, file or folder: {hint}")
    return None


def _parser(name: str | None) -> _Parser:
    if name:
        description = f"{COMMANDS[name][0].upper()}{COMMANDS[name][1:]}."
        return _Parser(f"nmsviewer {name}", description=description, allow_abbrev=False)
    commands = "\n".join(f"  {name:9}{summary}" for name, summary in COMMANDS.items())
    parser = _Parser(
        "nmsviewer",
        "%(prog)s [COMMAND] [PATH] [options]",
        _OVERVIEW.format(commands=commands),
        formatter_class=argparse.RawDescriptionHelpFormatter,
        allow_abbrev=False,
    )
    parser.add_argument("--version", action="version", version=f"nmsviewer {__version__}")
    return parser


def _refuse(message: str) -> int:
    terminal.tell(f"nmsviewer: error: {message}")
    return BAD_INPUT
