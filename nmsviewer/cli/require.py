"""`--require`: conditions on the metrics, which decide the exit code."""

import operator
import re
from argparse import ArgumentParser, ArgumentTypeError
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from nmsviewer.cli import options, terminal
from nmsviewer.cli.results import format_value
from nmsviewer.evaluation import Run
from nmsviewer.evaluation.protocols import protocol_of
from nmsviewer.model import Array, Dataset, Goal, Scoring
from nmsviewer.model.slices import only_in
from nmsviewer.model.text import format_compared, join_first, pluralize
from nmsviewer.present.tables import COUNTS

FAILED = 1

_COUNTED = "kept tp fp fn precision recall F1 accuracy count_error count_bias"
_COUNTED += " fp_per_image fp_per_hour cost"
_METRICS = {name.lower(): name for name in (*_COUNTED.split(), *protocol_of(Scoring()).metrics)}
_NEEDS = {"cost": "--miss-cost", "fp_per_hour": "a video"}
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
    """The class that the condition is on, if any."""
    metric: str
    test: str
    limit: float

    def values_in(self, run: Run, goal: Goal) -> Array:
        """Return the metric of all the images, and then of each slice; NaN where undefined."""
        classes, label = run.dataset.classes, None
        evaluations = [run.evaluation, *run.slices.values()]
        if self.only is not None:
            if not (ids := classes.find(self.only)):
                return np.full(len(evaluations), np.nan)
            label = classes.ids.index(ids[-1])
        values = [goal.with_cost(one.of_class(label)).get(self.metric) for one in evaluations]
        return np.array(values, float)


class Checked(NamedTuple):
    """A requirement, with the value that was found."""

    requirement: Requirement
    value: float
    met: bool
    subject: str
    """What the value is of: "it" or "B minus A", and the slice if it is a slice's."""

    def __str__(self) -> str:
        value, limit = self.value, self.requirement.limit
        is_count = self.requirement.metric in COUNTS
        shown = (
            "undefined" if np.isnan(value) else format_value(value, "count" if is_count else None)
        )
        if round(value, 4) == limit != round(value, 12):  # a near miss must not read as the limit
            shown = format_compared(value, limit)
        return f"{self.requirement.text} ({self.subject} is {shown})"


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


def check(
    requirements: Sequence[Requirement], run: Run, goal: Goal, baseline: Run | None = None
) -> list[Checked]:
    """Test each requirement on `run`, or on its difference from `baseline`.

    Under `by`, it is tested in each slice where it is defined, and the worst is given.
    None is met if a model was not run on every image: the missing ones might have failed it.
    """
    classes, checks = run.dataset.classes, []
    for only in dict.fromkeys(one.only for one in requirements):
        if only is not None and not classes.find(only):
            known = join_first(classes.names, 5)
            terminal.tell(
                f"warning: --require is on {only}, which is not among the classes: {known}"
            )
    for one in requirements:
        if one.metric in _NEEDS and one.metric not in goal.with_cost(run.evaluation.metrics):
            terminal.tell(f"warning: {one.metric} is undefined without {_NEEDS[one.metric]}")
        values = one.values_in(run, goal) - (one.values_in(baseline, goal) if baseline else 0)
        holds = _TESTS[one.test](values.round(12), one.limit)  # unrounded, 0.3 − 0.2 is under 0.1
        worst = 0 if np.isnan(values[1:]).all() else 1 + _worst(one, values[1:])
        subject = "B minus A" if baseline else "it"
        subject = f"in {[*run.slices][worst - 1]}, {subject}" if worst else subject
        met = bool(holds[worst]) and not run.dataset.not_run
        checks.append(Checked(one, float(values[worst]), met, subject))
    return checks


def _worst(requirement: Requirement, values: Array) -> int:
    """Return the position of the value that comes nearest to failing, or fails by most."""
    room = values - requirement.limit
    return int(np.nanargmin({">": room, "<": -room, "=": -np.abs(room)}[requirement.test[0]]))


def as_json(checks: Sequence[Checked]) -> dict[str, Any]:
    """Return the part of a command's JSON that gives the requirements, if there are any."""
    rows = [
        {"requirement": one.text, "value": None if np.isnan(value) else value, "met": met}
        for one, value, met, _ in checks
    ]
    return {"requirements": rows} if rows else {}


def exit_code(checks: Sequence[Checked], dataset: Dataset) -> int:
    """Say how each requirement fared, after all other output, and return the exit code."""
    terminal.flush()
    for one in checks:
        terminal.tell(f"{'met' if one.met else 'FAILED'}{only_in(dataset)}: {one}")
    if checks and dataset.not_run:
        images = f"{pluralize(len(dataset.not_run), 'image')} ({join_first(dataset.not_run)})"
        terminal.tell(f"No requirement is met until there are candidates for {images}.")
    return 0 if all(one.met for one in checks) else FAILED


def _parse(text: str) -> Requirement:
    if not (form := _FORM.fullmatch(text)):
        raise ArgumentTypeError(f'expected one such as "precision>=0.9", in quotes, not {text!r}')
    only, name, test, limit = form.groups()
    if (metric := _METRICS.get(re.sub("^map", "ap", name.lower()))) is None:
        raise ArgumentTypeError(f"{name} is not one of {', '.join(_METRICS.values())}")
    return Requirement(text, only and options.class_key(only), metric, test, options.number(limit))
