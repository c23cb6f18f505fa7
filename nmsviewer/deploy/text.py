"""Pieces of generated text that the targets share. It is all ASCII, to be valid in any encoding."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from textwrap import wrap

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
