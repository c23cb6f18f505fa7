"""The text of an argument, as a value. Ranges are checked by whatever takes the value."""

from argparse import ArgumentTypeError
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from decimal import Decimal
from pathlib import Path

from nmsviewer.formats.loading import parse_size

MAX_STEPS = 1001


@contextmanager
def _expecting(form: str, text: str) -> Iterator[None]:
    try:
        yield
    except (ValueError, ArithmeticError, RuntimeError):
        raise ArgumentTypeError(f"expected {form}, not {text!r}") from None


def path(text: str) -> Path:
    with _expecting("a path", text):
        if not text:  # an unset shell variable must not mean the current folder
            raise ValueError
        return Path(text).expanduser()


def output_file(*suffixes: str) -> Callable[[str], Path]:
    """A slip in the name is refused now, not after the work."""

    def checked(text: str) -> Path:
        if (file := path(text)).suffix.lower() not in suffixes:
            raise ArgumentTypeError(f"expected a {' or '.join(suffixes)} file, not {text!r}")
        if not file.parent.is_dir():
            raise ArgumentTypeError(f"the folder of {text} does not exist")
        return file

    return checked


def number(text: str) -> float:
    with _expecting("a number such as 0.25", text):
        return float(text)


def whole(text: str) -> int:
    with _expecting("a whole number", text):
        return int(text)


def cap(text: str) -> int | None:
    with _expecting("a whole number, or none", text):
        return None if text.lower() == "none" else int(text)


def class_ids(text: str) -> list[int]:
    with _expecting("class ids such as 1,2", text):
        return [int(part) for part in text.split(",")]


def class_values(text: str) -> list[tuple[int, float]]:
    with _expecting("a class id and a threshold such as 1=0.4", text):
        pairs = (part.split("=") for part in text.split(","))
        return [(int(class_id), float(value)) for class_id, value in pairs]


def size(text: str) -> tuple[int, int] | None:
    with _expecting("a size in pixels such as 640 or 640x480", text):
        return parse_size(text, "size")


def grid(text: str) -> list[float]:
    """Steps are counted in decimal, so that 0.1:0.3:0.1 ends on the 0.3 that a user would type."""
    form = f"numbers such as 0.1,0.25 or FIRST:LAST:STEP, with at most {MAX_STEPS:,} steps"
    with _expecting(form, text):
        if ":" not in text:
            return [float(part) for part in text.split(",")]
        first, last, step = map(Decimal, text.split(":"))
        if not 0 <= (steps := (last - first) / step) < MAX_STEPS:
            raise ValueError
        return [float(first + k * step) for k in range(int(steps) + 1)]
