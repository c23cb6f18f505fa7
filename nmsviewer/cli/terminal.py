"""Results go to standard output; notices and progress go to standard error."""

import io
import os
import shutil
import sys
import textwrap
import unicodedata
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress

from nmsviewer.model import Notice
from nmsviewer.model.messages import as_flag
from nmsviewer.runtime.task import Task

_UNSAFE = ("Cc", "Cs", "Zl", "Zp")  # controls, undecodable bytes and line breaks
_BAR = "{desc} {percentage:3.0f}% |{bar}| {remaining} left"


def accept_any_text() -> None:
    """Write UTF-8 to a file or a pipe, and to a terminal an escape for what it lacks."""
    sys.stdout, sys.stderr = sys.stdout or io.StringIO(), sys.stderr or io.StringIO()  # if closed
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            chosen = stream.isatty() or "PYTHONIOENCODING" in os.environ
            stream.reconfigure(encoding=None if chosen else "utf-8", errors="backslashreplace")


def flush() -> None:
    """Flush the output, to meet a closed pipe or a full disk while it can be handled."""
    print(end="", flush=True)


def discard_output() -> None:
    """Silence a stream that has failed, since Python flushes once more on exit."""
    for stream in (sys.stdout, sys.stderr):
        try:
            stream.flush()
        except OSError:
            os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())


def printable(text: str) -> str:
    """Return `text` with escapes for what would start a new line or command the terminal."""
    return "".join(ascii(c)[1:-1] if unicodedata.category(c) in _UNSAFE else c for c in text)


def tell(message: str) -> None:
    """Print one line to standard error."""
    with suppress(OSError):  # with nobody listening, the results still count
        print(printable(message), file=sys.stderr)


def notify(notices: Iterable[Notice]) -> None:
    """Print notices to standard error."""
    for notice in notices:
        tell(f"{'warning' if notice.warning else 'note'}: {notice.worded(as_flag)}")


def say(text: str, indent: str = "") -> None:
    """Print a paragraph, wrapped only on a terminal."""
    columns = min(max(shutil.get_terminal_size().columns, 40), 100)
    width = columns - len(indent) if sys.stdout.isatty() else sys.maxsize
    lines = textwrap.wrap(printable(text), width, break_long_words=False, break_on_hyphens=False)
    print(*(indent + line for line in lines), sep="\n")


@contextmanager
def progress(delay: float = 0.5) -> Iterator[None]:
    """Show a bar on a terminal after `delay` seconds. If the work ends early, stop its threads."""
    from tqdm import tqdm

    def show(what: str, done: int, total: int) -> None:
        if what != bar.desc or done < bar.n:
            bar.n = bar.last_print_n = 0
        bar.desc, bar.total = what, max(total, done, 1)
        bar.update(done - bar.n)

    bar = tqdm(disable=None, delay=delay, leave=False, miniters=0, bar_format=_BAR)
    with bar, Task(None if bar.disable else show) as task:
        try:
            yield
        finally:
            task.cancel()
