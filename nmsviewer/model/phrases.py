"""Pieces of messages."""

from collections.abc import Iterable
from itertools import islice


def counted(count: int, noun: str) -> str:
    """'1 box', '2,000 boxes'."""
    plural = "es" if noun.endswith(("x", "s")) else "s"
    return f"{count:,} {noun}{'' if count == 1 else plural}"


def some(things: Iterable[object], most: int = 3) -> str:
    """'a, b, c, ...'."""
    first = [str(thing)[:80] for thing in islice(things, most + 1)]
    return ", ".join(first[:most] + ["..."] * (len(first) > most))
