"""Counts, lists and numbers as they read in a sentence, and results that print themselves."""

import math
from collections.abc import Iterable
from importlib import import_module
from itertools import islice

import numpy as np


def pluralize(count: int, noun: str) -> str:
    """Return a count with its noun: '1 box', '2,000 boxes'."""
    plural = "es" if noun.endswith(("x", "s")) else "s"
    return f"{count:,} {noun}{'' if count == 1 else plural}"


def join_first(things: Iterable[object], most: int = 3) -> str:
    """Return the first few things as 'a, b, c, ...'."""
    first = [str(thing)[:80] for thing in islice(things, most + 1)]
    return ", ".join(first[:most] + ["..."] * (len(first) > most))


def join_with_and(things: Iterable[object]) -> str:
    """Return some things as 'a, b and c'."""
    *first, last = map(str, things)
    return f"{', '.join(first)} and {last}" if first else last


def format_number(value: float) -> str:
    """Return two decimals or, below 0.1, two significant digits: 0.85, 0.05, 0.0012."""
    return _trimmed(value, _decimals(value))


def format_metric(value: float, decimals: int = 3) -> str:
    """Return a metric with its decimals or, from a thousand up, without: 0.205, 84,600."""
    return f"{value:z,.{0 if abs(value) >= 1000 else decimals}f}"


def format_threshold(threshold: float) -> str:
    """Return a threshold as it was typed: 0.50, 0.655."""
    return _trimmed(threshold, len(np.format_float_positional(threshold).partition(".")[2]))


def format_compared(value: float, threshold: float) -> str:
    """Return `value` with the digits that show on which side of `threshold` it lies."""
    decimals = _decimals(value)
    while _side(round(value, decimals), threshold) != _side(value, threshold):
        decimals += 1
    return _trimmed(value, decimals)


def format_compared_score(score: float, threshold: float) -> str:
    """Like `format_compared` for a score, which meets its threshold in float32."""
    tied = np.float32(score) == np.float32(threshold)
    return format_threshold(threshold) if tied else format_compared(float(score), threshold)


def _side(value: float, threshold: float) -> int:
    return (value > threshold) - (value < threshold)


def _decimals(value: float) -> int:
    return min(1 - math.floor(math.log10(abs(value))), 9) if 0 < abs(value) < 0.1 else 2


def _trimmed(value: float, decimals: int) -> str:
    whole, _, fraction = f"{value:z.{max(decimals, 2)}f}".partition(".")
    return f"{whole}.{fraction.rstrip('0'):0<2}"


class ShowsItself:
    """A result that `nmsviewer.notebook.results` lays out. That is imported only to show one."""

    def __repr__(self) -> str:
        return str(import_module("nmsviewer.notebook.results").as_text(self))

    def _repr_html_(self) -> str:
        return str(import_module("nmsviewer.notebook.results").as_html(self))
