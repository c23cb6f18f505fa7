"""Choose thresholds, and say how much of the gain would hold on other images."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from nmsviewer.evaluation import Evaluation, evaluate, prepare
from nmsviewer.evaluation.metrics import unlabelled_classes
from nmsviewer.model import METHODS, Array, Dataset, Goal, Notice, Scoring, Settings
from nmsviewer.model.settings import EvalCap, parameter_noun
from nmsviewer.model.text import format_compared, format_threshold, join_first, pluralize
from nmsviewer.runtime import task
from nmsviewer.tuning.bootstrap import MIN_IMAGES, has_enough_units, resampling_units
from nmsviewer.tuning.cross_validation import HeldOut, cross_validate
from nmsviewer.tuning.grid import Grid
from nmsviewer.tuning.search import MIN_OBJECTS, Search


@dataclass(frozen=True)
class Tuning:
    """The result of `tune`."""

    settings: Settings
    metrics: dict[str, Any]
    """What `evaluate` gives for `settings`."""
    before: dict[str, Any]
    """What it gives for the settings that tuning started from."""
    goal: Goal
    met: bool
    """Whether the floor holds as it was asked for. If not, `settings` come as near as any."""
    gain: float | None
    """In `objective`, on images that had no say in the thresholds. None with too few images."""
    interval: tuple[float, float] | None
    """The gain's 95% interval."""
    sentences: tuple[str, ...]
    """The verdict, which says so if the floor is not met; then the details and the evidence."""
    notices: tuple[Notice, ...]
    per_class: dict[str, Array] = field(compare=False, repr=False)
    grid: Grid = field(compare=False, repr=False)
    meets: Array = field(compare=False, repr=False)
    """Which cells of `grid` meet the floor, pooled over the classes, as (values, scores)."""

    @property
    def objective(self) -> str:
        """The metric that was improved: `F1`, `recall`, `precision` or `count_error`."""
        return self.goal.target

    @property
    def summary(self) -> str:
        """All the sentences."""
        return " ".join(self.sentences)

    @property
    def details(self) -> tuple[str, ...]:
        """The sentences after those on a missed floor and on the chosen thresholds."""
        return self.sentences[1 if self.met else 2 :]

    @property
    def within_noise(self) -> bool:
        """Whether the gain cannot be told from 0."""
        return self.interval is None or self.interval[0] <= 0 <= self.interval[1]


def tune(
    dataset: Dataset,
    settings: Settings | None = None,
    *,
    min_precision: float | None = None,
    min_recall: float | None = None,
    count: bool = False,
    each_class: bool = False,
    confidence: float | None = None,
    per_class: bool = False,
    protocol: str = "coco",
    match_iou: float = 0.5,
    eval_cap: EvalCap = "auto",
    clip: bool | None = None,
    ap_over: str = "all",
) -> Tuning:
    """Return the score threshold and NMS IoU (or the method's own axis) that serve a goal best.

    The goal is the best F1; at a floor on precision or recall, the best of the other; or with
    `count` the least count error. `each_class` makes the floor hold for every class, and
    `confidence` on new images with that probability. `per_class` gives common classes their own
    thresholds. The other `settings` stay in force, and scoring is as in `evaluate`.
    """
    goal = Goal(
        min_precision=min_precision,
        min_recall=min_recall,
        count=count,
        each_class=each_class,
        confidence=confidence,
        per_class=per_class,
    )
    scoring = Scoring(
        protocol=protocol, match_iou=match_iou, eval_cap=eval_cap, clip=clip, ap_over=ap_over
    )
    dataset, settings, notices = prepare(dataset, settings)
    search, unit = Search(dataset, settings, scoring, goal), resampling_units(dataset)
    best, enough = search.best(), has_enough_units(unit, search.objects)
    with task.without_progress():
        before, after = (evaluate(dataset, one, **vars(scoring)) for one in (settings, best))
    held_out = cross_validate(search, settings, goal, unit) if enough else None
    failure = _failure(dataset, goal, search, best, after, enough)
    sentences = (
        *filter(None, [failure]),
        _choice(goal, best, before, after),
        *([] if failure else _promise(dataset, goal, search, best, after)),
        *_class_thresholds(best, goal),
        *(_evidence(goal, before, not failure, held_out) if held_out else [_too_few(dataset)]),
    )
    return Tuning(
        best,
        after.metrics,
        before.metrics,
        goal,
        met=not failure,
        gain=held_out.gain if held_out else None,
        interval=held_out.interval if held_out else None,
        sentences=sentences,
        notices=(*notices, *unlabelled_classes(dataset, before)),
        per_class=after.per_class,
        grid=search.grid,
        meets=search.meets(),
    )


def _failure(
    dataset: Dataset, goal: Goal, search: Search, best: Settings, after: Evaluation, enough: bool
) -> str | None:
    """Return the sentence that says how the floor is missed, or None if it is met."""
    floor = f"a {goal.held} of {format_threshold(goal.floor)}"
    promise = f"{floor} with {100 * (goal.confidence or 0):g}% confidence"
    if goal.confidence and not enough:
        return f"There are too few images to promise {promise}."
    if goal.each_class:
        names = [dataset.classes.names[label] for label in search.short_classes(best)]
        missed = f"{pluralize(len(names), 'class')} ({join_first(names, 5)})"
        wanted = promise if goal.confidence else floor
        return f"None of the thresholds tried reach {wanted} for {missed}." if names else None
    if goal.held is None or (assured := search.assured(best)) >= goal.floor:
        return None
    if goal.confidence and (after.metrics[goal.held] or 0) >= goal.floor:
        most = f"the most that can be promised is {format_compared(assured, goal.floor)}"
        return f"There are too few images to promise {promise}: {most}."
    return f"None of the thresholds tried reach {floor}, and these come nearest."


def _choice(goal: Goal, best: Settings, before: Evaluation, after: Evaluation) -> str:
    moves = [
        f"{_title(name)} goes from {_shown(before.metrics[name])} to {_shown(after.metrics[name])}"
        for name in filter(None, (goal.held, goal.target))
    ]
    varied = filter(None, ("score", METHODS[best.method].axis))
    cell = [f"{parameter_noun(k, best)} at {format_threshold(vars(best)[k])}" for k in varied]
    if best.class_score:
        cell[0] = "score thresholds by class"
    return f"With {' and '.join(cell)}, {' and '.join(moves)} on these images."


def _promise(
    dataset: Dataset, goal: Goal, search: Search, best: Settings, after: Evaluation
) -> Iterator[str]:
    if goal.confidence:
        least = goal.floor if goal.each_class else np.floor(1000 * search.assured(best)) / 1000
        whose = "each class's " * goal.each_class
        yield (
            f"On new images of the same kind, {whose}{goal.held} is {least:.3f} or more, "
            f"with {100 * goal.confidence:g}% confidence."
        )
    by_class = after.per_class
    silent = np.flatnonzero((by_class["objects"] > 0) & (by_class["tp"] + by_class["fp"] == 0))
    if goal.each_class and len(silent):
        names = join_first((dataset.classes.names[label] for label in silent), 5)
        yield f"To hold the floor, no box is kept of {pluralize(len(silent), 'class')} ({names})."


def _class_thresholds(best: Settings, goal: Goal) -> Iterator[str]:
    count = len({*best.class_score, *best.class_iou})
    have = "has thresholds of its" if count == 1 else "have thresholds of their"
    own = f"{pluralize(count, 'class')} {have}"
    if goal.per_class or goal.each_class:
        yield f"{own} own." if count else "No class gains from thresholds of its own."
    elif count:
        yield f"{own} own, which stay in force."
    if goal.per_class and not goal.each_class:
        yield f"A class with fewer than {MIN_OBJECTS} objects is not tuned apart."


def _evidence(goal: Goal, before: Evaluation, met: bool, held_out: HeldOut) -> Iterator[str]:
    low, high = held_out.interval
    # A gain in the count error is a fall.
    sign = -1 if goal.count else 1
    least, most = sorted((sign * low, sign * high))
    change = f"{sign * held_out.gain:+z.3f} (95% interval {least:+z.3f} to {most:+z.3f})"
    stricter = goal.confidence or goal.each_class
    if low <= 0 <= high:
        verdict = "That is within noise."
    elif low > 0:
        verdict = "That is more than noise."
    elif goal.held and (stricter or (before.metrics[goal.held] or 0) < goal.floor):
        verdict = "That is the price of the floor."
    else:
        verdict = (
            f"That is a real drop: the current settings have the better {_title(goal.target)}."
        )
    yield f"Cross-validated over images, {_title(goal.target)} changes by {change}. {verdict}"
    if met and held_out.held < goal.floor:
        held = format_compared(held_out.held, goal.floor)
        remedy = "" if goal.confidence else ". For a margin, tune with a confidence of 0.95"
        yield f"On the images held out, {goal.held} was {held}, under the floor{remedy}."


def _too_few(dataset: Dataset) -> str:
    is_video = resampling_units(dataset)[-1] + 1 < len(dataset)
    return (
        "There are too few images to tell a gain from luck: cross-validation takes "
        f"{MIN_IMAGES} {'runs of frames' if is_video else 'images'} that hold an object."
    )


def _title(metric: str) -> str:
    return "the count error" if metric == "count_error" else metric


def _shown(value: float | None) -> str:
    return "undefined" if value is None else f"{value:.3f}"
