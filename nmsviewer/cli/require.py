"""`--require`: conditions on the metrics, which decide the exit code."""

import operator
import re
from argparse import ArgumentParser, ArgumentTypeError
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from nmsviewer.cli import options, terminal
from nmsviewer.evaluation import Evaluation
from nmsviewer.evaluation.protocols import protocol_of
from nmsviewer.model import Classes, Dataset, Scoring
from nmsviewer.model.text import format_compared, join_first, pluralize

FAILED = 1

_COUNTED = "kept tp fp fn precision recall F1 accuracy count_error count_bias"
_METRICS = {name.lower(): name for name in (*_COUNTED.split(), *protocol_of(Scoring()).metrics)}
_TESTS = {
    ">=": operator.ge,
    "<=": operator.le,
    "==": operator.eq,
    ">": operator.gt,
    "<": operator.lt,
}
_FORM = re.compile(rf"(?:(.+):)?\s*(\w+)\s*({'|'.join(_TESTS)})\s*(\S+)\s*")


class Requirement(NamedTuple):
    """A condition such as `person:recall>=0.5`."""

    text: str
    only: int | str | None
    """The class that it is on, if any."""
    metric: str
    test: str
    limit: float

    def value_in(self, evaluation: Evaluation, classes: Classes) -> float:
        """Return its metric; NaN where that is undefined."""
        if self.only is None:
            value = evaluation.metrics.get(self.metric)
            return np.nan if value is None else value
        if not (ids := classes.find(self.only)) or self.metric not in evaluation.per_class:
            return np.nan
        return evaluation.per_class[self.metric][classes.ids.index(ids[-1])].item()  # type: ignore[no-any-return]


def add_require(parser: ArgumentParser, text: str) -> None:
    """Add --require, with `text` as an example in its help."""
    parser.add_argument(
        "--require",
        type=_parse,
        action="append",
        default=[],
        metavar='"..."',
        help=f"exit with 1 unless this holds, such as {text}; can be repeated",
    )


def warn_of_absent_classes(requirements: Sequence[Requirement], classes: Classes) -> None:
    """Name each class that a requirement is on and the data lacks, as a misspelt one is."""
    for only in dict.fromkeys(one.only for one in requirements):
        if only is not None and not classes.find(only):
            known = join_first(classes.names, 5)
            terminal.tell(
                f"warning: --require is on {only}, which is not among the classes: {known}"
            )


def check(
    requirements: Sequence[Requirement], values: Sequence[float], dataset: Dataset
) -> list[dict[str, Any]]:
    """Return each requirement with its value and whether it is met, as the JSON has them.

    None is met if a model was not run on every image: the missing ones might have failed it.
    """
    return [
        {
            "requirement": one.text,
            "value": None if np.isnan(value) else value,
            # Rounded, because 0.3 − 0.2 is under 0.1.
            "met": not dataset.not_run and bool(_TESTS[one.test](round(value, 12), one.limit)),
        }
        for one, value in zip(requirements, values, strict=True)
    ]


def failures(requirements: Sequence[Requirement], checked: Sequence[dict[str, Any]]) -> list[str]:
    """Return a sentence for each requirement on B minus A that is not met."""
    return [
        f"REQUIREMENT NOT MET: {one.text} (B minus A is {_shown(row['value'], one.limit)})."
        for one, row in zip(requirements, checked, strict=True)
        if not row["met"]
    ]


def exit_code(
    requirements: Sequence[Requirement],
    checked: Sequence[dict[str, Any]],
    dataset: Dataset,
    subject: str = "it",
) -> int:
    """Say how each requirement fared, after all other output, and return the exit code."""
    terminal.flush()
    for one, row in zip(requirements, checked, strict=True):
        value = _shown(row["value"], one.limit)
        result = "met" if row["met"] else "FAILED"
        terminal.tell(f"{result}: {row['requirement']} ({subject} is {value})")
    if requirements and dataset.not_run:
        images = f"{pluralize(len(dataset.not_run), 'image')} ({join_first(dataset.not_run)})"
        terminal.tell(f"No requirement is met until there are candidates for {images}.")
    return 0 if all(row["met"] for row in checked) else FAILED


def _shown(value: float | None, limit: float) -> str:
    """Return a value with enough digits that one just short of the limit does not read as it."""
    if value is None:
        return "undefined"
    if round(value, 4) == limit != round(value, 12):
        return format_compared(value, limit)
    return terminal.format_cell(value)


def _parse(text: str) -> Requirement:
    if not (form := _FORM.fullmatch(text)):
        raise ArgumentTypeError(f'expected one such as "precision>=0.9", in quotes, not {text!r}')
    only, name, test, limit = form.groups()
    if (metric := _METRICS.get(re.sub("^map", "ap", name.lower()))) is None:
        raise ArgumentTypeError(f"{name} is not one of {', '.join(_METRICS.values())}")
    return Requirement(text, only and options.class_key(only), metric, test, options.number(limit))
