"""Pieces of generated code that the targets share. It is all ASCII, to be valid in any encoding."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from textwrap import wrap

from nmsviewer.model import Settings

NO_CAP = 30_000
"""Stands for no cap, where a target needs a number. Ultralytics lets no more boxes into NMS."""


@dataclass(frozen=True)
class ClassLegend:
    """What the class numbers in generated code stand for."""

    names: Mapping[int, str] = field(default_factory=dict)
    known: bool = False
    """The numbers are known to be the model's indices."""
    remark: str = ""
    """Says beside the code where the numbers come from."""

    def comment(self, number: int) -> str:
        """Return a class's name as a comment. It is quoted and escaped, so it stays one."""
        return f"# {self.names[number]!a}" if number in self.names else ""


def lines(*parts: str | None) -> str:
    """Return the parts, one under another, leaving out those that are None."""
    return "".join(f"{part}\n" for part in parts if part is not None)


def when(condition: object, *parts: str) -> str | None:
    """Return the parts as lines if `condition` holds, and otherwise None."""
    return "\n".join(parts) if condition else None


def paragraph(text: str) -> str | None:
    """Return our own text as lines of comment; None if it is empty."""
    return when(text, *(f"# {line}" for line in wrap(text, 96)))


def table(
    constant: str,
    by_class: Mapping[int, float],
    legend: ClassLegend,
    key: Callable[[int], str] = str,
) -> str | None:
    """Return a Python dictionary with one class a line; None if it would be empty."""
    rows = (f"    {key(k)}: {v},  {legend.comment(k)}".rstrip() for k, v in by_class.items())
    return when(by_class, f"{constant} = {{", *rows, "}")


def listing(
    constant: str, classes: Iterable[int], legend: ClassLegend, key: Callable[[int], str] = str
) -> str | None:
    """Return a Python list with one class a line; None if it would be empty."""
    rows = [f"    {key(k)},  {legend.comment(k)}".rstrip() for k in classes]
    return when(rows, f"{constant} = [", *rows, "]")


_IN_ZONE = """\
    x, y, inside = x / width, y / height, False
    for (x1, y1), (x2, y2) in zip(ZONE, ZONE[1:] + ZONE[:1]):
        if y1 != y2:  # a point inside has an odd number of edges to its right
            is_left = x < x1 + (y - y1) * ((x2 - x1) / (y2 - y1))
            inside = inside ^ (((y1 > y) != (y2 > y)) & is_left)"""


def filter_function(settings: Settings) -> str | None:
    """Return `min_size` and `zone` as a function `counts`, of numbers, arrays or tensors."""
    if not settings.has_filters:
        return None
    tests = ["((w >= MIN_SIZE) | (h >= MIN_SIZE))"] if settings.min_size else []
    tests += ["inside"] if settings.zone else []
    return lines(
        when(settings.min_size, f"MIN_SIZE = {settings.min_size}  # the longer side, in pixels"),
        when(settings.zone, f"ZONE = {list(settings.zone or ())}  # in fractions of the image"),
        "\n",
        f"def counts(x, y, w, h{', width, height' if settings.zone else ''}):",
        '    """Says whether to keep the box with this centre and these sides, after NMS."""',
        when(settings.zone, _IN_ZONE),
        f"    return {' & '.join(tests)}",
    ).rstrip()


def filter_call(settings: Settings, box: str, size: str) -> str:
    """Return a call of `counts`, given code for a box's x y w h and for the image's size."""
    return f"counts({box}, {size})" if settings.zone else f"counts({box})"


UPRIGHT = "(x1 + x2) / 2, (y1 + y2) / 2, x2 - x1, y2 - y1"
"""The centre and the sides of a box whose corners are x1, y1, x2 and y2."""
